#!/usr/bin/env python3
"""Measure how time and memory grow with ten times the source, and with ten times the queued commands.

Each size runs in a fresh process on the first device, without a cache. Memory is the peak of that process and of its
compilers together.
"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyopencl as cl

STATEMENTS = {
    "arithmetic": "a = (a ^ b >> {i} % 31) * 5 + {i}; b += a;",
    "branches": "if ((a + {i}) % 5 == b % 3) data[id] = a; else b += a; a = a * 3 + data[(id + {i}) & 255];",
    "barriers": "board[id] = a; barrier(CLK_LOCAL_MEM_FENCE); a += board[(id + {i}) & 255]; b ^= a;",
}


def run_source(queue: cl.CommandQueue, kind: str, count: int) -> None:
    body = "\n".join(STATEMENTS[kind].format(i=i) for i in range(count))
    source = f"""kernel void k(global uint *data) {{
        local uint board[256]; uint id = get_global_id(0), a = data[id], b = id; {body} data[id] = a + b; }}"""
    data = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(256, np.uint32))
    cl.Program(queue.context, source).build().k(queue, (256,), (256,), data)


def run_commands(queue: cl.CommandQueue, _: str, count: int) -> None:
    data, gate = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 1024), cl.UserEvent(queue.context)
    cl.enqueue_marker(queue, wait_for=[gate])
    for i in range(count):
        cl.enqueue_fill_buffer(queue, data, np.array([i], np.int32), 0, 1024)
    gate.set_status(cl.command_execution_status.COMPLETE)


CASES: dict[str, tuple[Callable[[cl.CommandQueue, str, int], None], int]] = {
    "arithmetic": (run_source, 500),
    "branches": (run_source, 60),
    "barriers": (run_source, 30),
    "commands": (run_commands, 30_000),
}


def peak_mib(process: int) -> float:
    folder = Path("/proc", str(process))
    children = [int(word) for path in folder.glob("task/*/children") for word in path.read_text().split()]
    return int((folder / "status").read_text().split("VmHWM:")[1].split()[0]) / 1024 + sum(map(peak_mib, children))


def measure(kind: str, count: int) -> None:
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue = cl.CommandQueue(context)
    start = time.perf_counter()
    CASES[kind][0](queue, kind, count)
    queue.finish()
    print(time.perf_counter() - start, peak_mib(os.getpid()))


def main() -> None:
    environment = os.environ | {"WEFT_CACHE_MIB": "0", "PYOPENCL_NO_CACHE": "1"}
    for kind, (_, count) in CASES.items():
        commands = [[sys.executable, __file__, kind, str(size)] for size in (count, 10 * count)]
        small, large = (np.array(subprocess.check_output(c, env=environment).split(), float) for c in commands)
        seconds, memory = large / small
        print(f"{kind:12}{10 * count:7}: {large[0]:6.2f} s, {seconds:5.1f}x the time, {memory:4.1f}x the memory")


if __name__ == "__main__":
    if sys.argv[1:]:
        measure(sys.argv[1], int(sys.argv[2]))
    else:
        main()
