#!/usr/bin/env python3
"""Measure how compute-bound kernels speed up with the CPU device's threads, beside what the machine allows.

Each figure is throughput against one thread's. `threads` is one process with that many threads. `processes` is that
many one-thread processes at once, which share nothing and so show the machine's own ceiling. `shared` is two
processes that each have that many threads, together.
"""

import argparse
import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from kernels import Runtime

ROUND_SECONDS = 0.25


def throughput(runtimes: list[Runtime]) -> float:
    """Launches per second of all together."""
    end = time.perf_counter() + ROUND_SECONDS

    def rate(runtime: Runtime) -> float:
        samples = [runtime.ask("time")]
        while time.perf_counter() < end:
            samples.append(runtime.ask("time"))
        return 1 / float(statistics.mean(samples))

    with ThreadPoolExecutor(len(runtimes)) as pool:
        return sum(pool.map(rate, runtimes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("icd", help="for OCL_ICD_VENDORS")
    parser.add_argument("--only", default="mandelbrot,chacha,nbody", help="workload names, separated by commas")
    parser.add_argument("--scale", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    def start(threads: int) -> Runtime:
        return Runtime(f"weft={options.icd};WEFT_CPU_THREADS={threads};WEFT_HOT=now", "cpu", Path(__file__).parent)

    cores = len(os.sched_getaffinity(0))
    counts = [2**power for power in range(1, cores.bit_length())]
    singles = [start(1) for _ in range(counts[-1])]
    setups = {f"threads {count}": [start(count)] for count in counts}
    setups |= {f"processes {count}": singles[:count] for count in (1, *counts)}
    setups[f"shared {counts[-1]}"] = [*setups[f"threads {counts[-1]}"], start(counts[-1])]
    for name in options.only.split(","):
        for runtime in {runtime for setup in setups.values() for runtime in setup}:
            runtime.ask("load", name, options.scale)
        rounds = [{key: throughput(setup) for key, setup in setups.items()} for _ in range(options.rounds + 1)][1:]
        medians = {key: statistics.median(each[key] for each in rounds) for key in setups}
        one = medians.pop("processes 1")
        print(
            f"{name}, {1e3 / one:.1f} ms on one thread:", ", ".join(f"{k}: {v / one:.1f}" for k, v in medians.items())
        )


if __name__ == "__main__":
    main()
