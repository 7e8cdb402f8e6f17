"""Runs kernels on an OpenCL device, in a process of its own so that a crash or a hang fails one kernel only."""

import ctypes
import mmap
import multiprocessing
import os
import resource
import signal
import tempfile
import warnings
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .machine import initial_contents
from .source import source
from .tree import Argument, Launch, Program

ANSWER_SECONDS = 120
ROOM_MIB = "GENERATED_ROOM_MIB"  # among the settings: how much longer than its contents the first buffer is
Buffers = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Case:
    source: str
    options: str
    launch: Launch
    arguments: tuple[Argument, ...]
    expected: Buffers

    @classmethod
    def of(cls, program: Program, expected: Buffers) -> "Case":
        return cls(source(program), program.options, program.launch, program.arguments, expected)


@dataclass(frozen=True)
class Failure:
    kind: str  # wrong, error, crash or hang
    details: str


def scalar_value(argument: Argument) -> Any:
    return initial_contents(argument).dtype.type(argument.value)


def fenced(contents: NDArray[Any], at_end: bool, unused: int) -> NDArray[Any]:
    """A copy that touches an inaccessible page, so that a lane that strays past that end faults."""
    page, size = mmap.PAGESIZE, contents.nbytes + unused
    room = -(-size // page) * page
    pages = np.frombuffer(mmap.mmap(-1, room + 2 * page, mmap.MAP_PRIVATE), np.uint8)
    for fence in (0, page + room):
        ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages.ctypes.data + fence), ctypes.c_size_t(page), 0)
    start = page + (room - size) * at_end
    copy = pages[start : start + size].view(contents.dtype)
    copy[: contents.size] = contents
    return copy


def compare(name: str, got: NDArray[Any], expected: NDArray[Any]) -> Failure | None:
    wrong = np.flatnonzero(got != expected)
    if not wrong.size:
        return None
    examples = ", ".join(f"[{place}] is {got[place]}, not {expected[place]}" for place in wrong[:3])
    return Failure("wrong", f"{name} differs in {wrong.size} of {got.size}: {examples}")


def serve(pipe: Connection, settings: dict[str, str], folder: str) -> None:
    os.dup2(os.open(Path(folder, "log"), os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.environ.update({"WEFT_CACHE_DIR": folder} | settings, XDG_CACHE_HOME=folder, PYOPENCL_NO_CACHE="1")
    warnings.simplefilter("ignore")
    import pyopencl as cl  # only now, as the runtime reads its settings once

    context = cl.Context([cl.get_platforms()[0].get_devices()[0]])
    queue = cl.CommandQueue(context)
    room = min(int(settings.get(ROOM_MIB, 0)) << 20, queue.device.max_mem_alloc_size * 7 // 8 >> 20 << 20)
    os.chdir(folder)  # some runtimes leave files behind when they crash

    def run(case: Case) -> Failure | None:
        kernel = cl.Kernel(cl.Program(context, case.source).build(case.options), "generated")
        buffers: dict[str, Any] = {}
        value: Any
        for place, argument in enumerate(case.arguments):
            if argument.type.space == "local":
                value = cl.LocalMemory(initial_contents(argument).nbytes)
            elif argument.same_as:
                value = buffers[argument.same_as]
            elif argument.type.space:
                at_end = argument.value % 4 != 1 and bool(buffers or not room)
                memory = fenced(initial_contents(argument), at_end, 0 if buffers else room)
                value = buffers[argument.name] = cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=memory)
            else:
                value = scalar_value(argument)
            kernel.set_arg(place, value)
        launch = case.launch
        cl.enqueue_nd_range_kernel(queue, kernel, launch.global_size, launch.local_size, launch.offset)
        for name, expected in case.expected.items():
            got = np.empty_like(expected)
            cl.enqueue_copy(queue, got, buffers[name])
            if failure := compare(name, got, expected):
                return failure
        return None

    while case := pipe.recv():
        try:
            pipe.send(run(case))
        except cl.Error as error:
            pipe.send(Failure("error", str(error)[:3000]))


class Worker:
    """One configuration of the runtime. Its process starts at first use, and again after any failure of its own."""

    def __init__(self, settings: dict[str, str]) -> None:
        self.settings = settings
        self.process: BaseProcess | None = None
        self.folder = tempfile.TemporaryDirectory(prefix="generated-", ignore_cleanup_errors=True)

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self.folder.cleanup()

    def stop(self) -> None:
        if self.process:
            self.process.kill()
            self.process.join()
            self.pipe.close()
            self.process = None

    def run(self, case: Case) -> Failure | None:
        if self.process is None:
            spawn = multiprocessing.get_context("spawn")
            self.pipe, theirs = spawn.Pipe()
            self.process = spawn.Process(target=serve, args=(theirs, self.settings, self.folder.name), daemon=True)
            self.process.start()
            theirs.close()
        log = Path(self.folder.name, "log")
        log.write_bytes(b"")
        try:
            self.pipe.send(case)
            if self.pipe.poll(ANSWER_SECONDS):
                failure: Failure | None = self.pipe.recv()
                if failure and failure.kind == "error":
                    return Failure("error", failure.details + log.read_text(errors="replace")[-1000:])
                return failure
            failure = Failure("hang", f"no answer in {ANSWER_SECONDS} s")
        except (EOFError, OSError):
            self.process.join(5)
            status = self.process.exitcode or 0
            cause = signal.Signals(-status).name if status < 0 else f"exit status {status}"
            failure = Failure("crash", f"{cause}\n{log.read_text(errors='replace')[-1000:]}".strip())
        self.stop()
        return failure
