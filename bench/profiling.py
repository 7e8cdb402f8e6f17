#!/usr/bin/env python3
"""What `weft profile` adds to the time of a program that does nothing but launch kernels of 100 microseconds.

Run it on Weft alone: OCL_ICD_VENDORS=$PWD/build/icd/ build/venv/bin/python bench/profiling.py
"""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyopencl as cl

WEFT = Path(__file__).resolve().parents[1] / "build/bin/weft"
SOURCE = """kernel void k(global float *a, int n) {
    float x = a[get_global_id(0)];
    for (int i = 0; i < n; i++) x = x * x * 0.5f + 0.25f;
    a[get_global_id(0)] = x;
}"""
ITEMS, KERNEL_SECONDS, LAUNCHES, ROUNDS = 16384, 100e-6, 4000, 11


def seconds_per_launch(steps: int) -> tuple[float, float]:
    """In a stream, and with a wait after each."""
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue, kernel = cl.CommandQueue(context), cl.Program(context, SOURCE).build().k
    buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(ITEMS, np.float32))
    kernel.set_args(buffer, np.int32(steps))

    def measure(batch: int) -> float:
        began = time.perf_counter()
        for _ in range(LAUNCHES // batch):
            for _ in range(batch):
                cl.enqueue_nd_range_kernel(queue, kernel, (ITEMS,), None)
            queue.finish()
        return (time.perf_counter() - began) / LAUNCHES

    measure(100)
    return measure(100), measure(1)


def main() -> None:
    steps = 50
    for _ in range(3):
        steps = max(1, round(steps * KERNEL_SECONDS / seconds_per_launch(steps)[0]))
    with tempfile.TemporaryDirectory() as folder:
        profile = [str(WEFT), "profile", "-o", f"{folder}/table"]
        prefixes = {
            "alone": [],
            "profile": profile,
            "with --trace and --html": [*profile, "--trace", f"{folder}/trace", "--html", f"{folder}/page"],
        }
        times: dict[str, list[list[float]]] = {name: [] for name in prefixes}
        for _ in range(ROUNDS):
            for name, prefix in prefixes.items():
                output = subprocess.check_output([*prefix, sys.executable, __file__, str(steps)])
                times[name].append([float(word) for word in output.split()])
    medians = {name: [statistics.median(column) for column in zip(*runs, strict=True)] for name, runs in times.items()}
    print(f"{'':24}{'in a stream':>22}{'waiting for each':>22}")
    for name, row in medians.items():
        pairs = zip(row, medians["alone"], strict=True)
        print(f"{name:24}" + "".join(f"{own * 1e6:11.1f} us {own / alone - 1:+7.1%}" for own, alone in pairs))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(*seconds_per_launch(int(sys.argv[1])))
    else:
        main()
