#!/usr/bin/env python3
"""Run both kernel suites under `weft check`, and compare its speed with Oclgrind's. Needs numpy and PyOpenCL.

Oclgrind would take hours, so both tools get only the first groups of each launch, and one thread. Oclgrind runs
without its search for races, which would slow it further. `--whole` instead runs each whole launch under `weft check`
alone, and checks its result.
"""

import argparse
import dataclasses
import json
import math
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from case import Case
from kernels import verify

HERE = Path(__file__).parent
OCLGRIND_SECONDS = 0.2


def cases(only: str | None) -> Iterator[tuple[str, str, Case]]:
    for suite in HERE, HERE / "more":
        for make in runpy.run_path(str(suite / "workloads.py"))["WORKLOADS"]:
            if not only or make.__name__ in only.split(","):
                yield make.__name__, (suite / "kernels" / f"{make.__name__}.cl").read_text(), make(1)


def first_groups(case: Case, count: int) -> Case:
    """About `count` groups of the case, whole rows first. Where the local size is open, a group is 64 work-items."""
    sizes = []
    for size, step in zip(case.global_size, case.local_size or (64, 1, 1), strict=False):
        sizes.append(min(size, count * step))
        count = max(1, count * step // size)
    return dataclasses.replace(case, global_size=tuple(sizes))


def serve(only: str | None, whole: bool, groups: dict[str, int]) -> None:
    """Print each kernel's groups, the seconds for its build and a launch of one group, and those for the launch."""
    import pyopencl as cl  # only in the process that a tool watches
    from launch import Launch

    queue = cl.CommandQueue(cl.Context(cl.get_platforms()[0].get_devices()[:1]))
    for name, source, case in cases(only):
        start = time.perf_counter()
        launch = Launch(queue, source, case)
        if whole:
            verify(launch.result(), np.asarray(case.expected(), float).ravel(), case)
            print(f"{name}: right", flush=True)
            continue

        def seconds(count: int, name: str = name, launch: Launch = launch, case: Case = case) -> float:
            launch.case = first_groups(case, count)
            if name == "grid_stride":  # fewer work-items would only share the same work
                launch.kernel.set_arg(len(case.args) - 1, np.uint32(500 * launch.case.global_size[0]))
            return launch.seconds()

        count, spent = 1, seconds(1)
        start_up = time.perf_counter() - start
        if groups:
            count, spent = groups[name], min(seconds(groups[name]) for _ in range(3))
        while not groups and spent < OCLGRIND_SECONDS and launch.case.global_size != case.global_size:
            count = math.ceil(count * min(16, 1.3 * OCLGRIND_SECONDS / spent))
            spent = seconds(count)
        print(json.dumps([name, count, start_up, spent]), flush=True)


def measure(tool: list[str], groups: dict[str, int]) -> dict[str, tuple[int, float, float]]:
    with tempfile.TemporaryDirectory() as cache:
        settings = {"OCLGRIND_NUM_THREADS": "1", "WEFT_CPU_THREADS": "1", "WEFT_CACHE_DIR": cache}
        command = [*tool, sys.executable, *sys.argv, "--serve", json.dumps(groups)]
        output = subprocess.run(command, env=os.environ | settings, stdout=subprocess.PIPE, text=True, check=False)
    if output.returncode:
        sys.exit(output.stdout)
    return {
        name: (count, start_up, spent) for name, count, start_up, spent in map(json.loads, output.stdout.splitlines())
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weft", default=str(HERE.parent / "build/bin/weft"), help="the command")
    parser.add_argument("--only", help="kernels, separated by commas")
    parser.add_argument("--whole", action="store_true")
    parser.add_argument("--serve", help=argparse.SUPPRESS)
    options = parser.parse_args()
    os.environ["PYOPENCL_NO_CACHE"] = "1"
    weft = [options.weft, "check", "--"]
    if options.serve:
        serve(options.only, options.whole, json.loads(options.serve))
        return
    if options.whole:
        sys.exit(subprocess.run([*weft, sys.executable, *sys.argv, "--serve", "{}"], check=False).returncode)

    theirs = measure(["oclgrind"], {})
    ours = measure(weft, {name: row[0] for name, row in theirs.items()})
    ratios = {name: theirs[name][2] / row[2] for name, row in ours.items()}
    print(f"{'':18}{'groups':>7}{'Oclgrind':>12}{'weft check':>12}{'ratio':>8}   start-up of each")
    for name, (count, start_up, spent) in ours.items():
        times = f"{1e3 * theirs[name][2]:9.1f} ms{1e3 * spent:9.3f} ms"
        print(f"{name:18}{count:7}{times}{ratios[name]:8.0f}{1e3 * theirs[name][1]:7.0f} ms{1e3 * start_up:6.0f} ms")
    least = min(ratios, key=ratios.__getitem__)
    print(f"geometric mean {statistics.geometric_mean(ratios.values()):.0f}, least {ratios[least]:.0f} ({least})")


if __name__ == "__main__":
    main()
