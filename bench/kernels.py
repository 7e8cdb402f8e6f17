#!/usr/bin/env python3
"""Time the same kernels on several OpenCL runtimes, in turn, and check every result.

The first runtime is the subject: its speed is given against each of the others and against the
fastest of them on each kernel. Needs numpy and PyOpenCL.
"""

import argparse
import importlib
import multiprocessing
import os
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from case import Case

ANSWER_SECONDS = 120
SAMPLE_SECONDS = 0.03
SPOT_CHECK_STEP = 61


def serve(pipe: Connection, vendors: str, kind: str, suite: Path) -> None:
    """Answer ("load", name, scale), ("result", step) and ("time",) on one runtime, in a process of its own."""
    vendors, *settings = vendors.split(";")
    os.environ.pop("OCL_ICD_FILENAMES", None)  # the loader would put those drivers first
    os.environ.update((setting.partition("=")[::2] for setting in settings), PYOPENCL_NO_CACHE="1")
    os.environ["OCL_ICD_VENDORS"] = f"{vendors}/" if Path(vendors).is_dir() else vendors  # for CUDA's loader
    warnings.simplefilter("ignore")
    import pyopencl as cl  # only now that the environment names the runtime
    from launch import Launch

    device = cl.get_platforms()[0].get_devices(getattr(cl.device_type, kind.upper()))[0]
    context = cl.Context([device])
    queue = cl.CommandQueue(context)
    workloads = load_suite(suite)
    while True:
        try:
            verb, *details = pipe.recv()
        except EOFError:
            return
        try:
            if verb == "load":
                name, scale = details
                launch = Launch(queue, (suite / "kernels" / f"{name}.cl").read_text(), workloads[name](scale))
                batch = 0
                pipe.send(None)
            elif verb == "result":
                pipe.send(launch.result()[:: details[0]])
            else:
                batch = batch or max(1, round(SAMPLE_SECONDS / min(launch.seconds(), launch.seconds())))
                pipe.send(launch.seconds(batch))
        except cl.Error as error:
            pipe.send(RuntimeError(str(error).splitlines()[0]))


class Runtime:
    """One runtime under test. Its process starts again after a crash or a hang."""

    def __init__(self, spec: str, kind: str, suite: Path) -> None:
        self.name, vendors = spec.split("=", 1)
        self.setup = (vendors, kind, suite)
        self.process: multiprocessing.process.BaseProcess | None = None

    def ask(self, *request: object) -> Any:
        if self.process is None:
            spawn = multiprocessing.get_context("spawn")
            self.pipe, theirs = spawn.Pipe()
            self.process = spawn.Process(target=serve, args=(theirs, *self.setup), daemon=True)
            self.process.start()
            theirs.close()
        try:
            self.pipe.send(request)
            if not self.pipe.poll(ANSWER_SECONDS):
                raise TimeoutError
            answer = self.pipe.recv()
        except (EOFError, OSError) as error:
            self.process.kill()
            self.process = None
            raise RuntimeError("hung" if isinstance(error, TimeoutError) else "crashed") from None
        if isinstance(answer, RuntimeError):
            raise answer
        return answer


def load_suite(folder: Path) -> dict[str, Callable[[int], Case]]:
    sys.path.insert(0, str(folder))
    return {make.__name__: make for make in importlib.import_module("workloads").WORKLOADS}


def verify(result: np.ndarray, expected: np.ndarray, case: Case, slack: float = 1) -> None:
    close = np.abs(result.astype(float) - expected) <= slack * case.tolerance * np.abs(expected).max()
    if 1 - close.mean() > case.outliers:
        raise RuntimeError(f"wrong in {np.count_nonzero(~close)} of {close.size} elements")


def measure(name: str, case: Case, runtimes: list[Runtime], scale: int, rounds: int) -> dict[str, float]:
    """Seconds per launch (the lower quartile of the rounds) on each runtime that got it right.

    Results are checked before the timing and again after it, when a runtime may have recompiled. At a
    scale too large for numpy, the second check is a spot check against the last runtime.
    """
    expected = np.asarray(case.expected(), float).ravel()
    samples: dict[Runtime, list[float]] = {runtime: [] for runtime in runtimes}

    def on_each(step: Callable[[Runtime], None]) -> None:
        for runtime in list(samples):
            try:
                step(runtime)
            except RuntimeError as error:
                print(f"  {name} on {runtime.name}: {error}")
                del samples[runtime]

    def check(runtime: Runtime) -> None:
        verify(runtime.ask("result", 1), expected, case)

    def spot_check(runtime: Runtime) -> None:
        reference = list(samples)[-1].ask("result", SPOT_CHECK_STEP).astype(float)
        verify(runtime.ask("result", SPOT_CHECK_STEP), reference, case, slack=10)

    def sample(runtime: Runtime) -> None:
        samples[runtime].append(runtime.ask("time"))
        time.sleep(0.01)  # lets its spinning workers go to sleep before the next runtime's turn

    on_each(lambda runtime: runtime.ask("load", name, 1))
    on_each(check)
    if scale > 1:
        on_each(lambda runtime: runtime.ask("load", name, scale))
    for _ in range(rounds):
        on_each(sample)
    on_each(check if scale == 1 else spot_check)
    return {runtime.name: sorted(taken)[len(taken) // 4] for runtime, taken in samples.items()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtimes", nargs="+", metavar="NAME=ICD[;VAR=VALUE...]", help="ICD: for OCL_ICD_VENDORS")
    parser.add_argument("--device", default="cpu", choices=["cpu", "gpu"])
    parser.add_argument("--scale", type=int, default=1, help="problem size factor; 64 suits a large GPU")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--only", help="workload names, separated by commas")
    parser.add_argument("--suite", type=Path, default=Path(__file__).resolve().parent)
    parser.add_argument("--need", type=float, default=0, help="fail under this mean speed against the fastest peer")
    options = parser.parse_args()

    runtimes = [Runtime(spec, options.device, options.suite) for spec in options.runtimes]
    subject, *peers = [runtime.name for runtime in runtimes]
    workloads = load_suite(options.suite)
    speeds: dict[str, dict[str, float]] = {peer: {} for peer in [*peers, "fastest"]}
    failed = []
    print(f"{'ms per launch':18}" + "".join(f"{name:>10}" for name in [subject, *peers]) + "  vs fastest")
    for name in options.only.split(",") if options.only else workloads:
        times = measure(name, workloads[name](1), runtimes, options.scale, options.rounds)
        row = f"{name:18}" + "".join(f"{times.get(n, float('nan')) * 1e3:10.3f}" for n in [subject, *peers])
        if subject not in times:
            failed.append(name)
        elif others := {peer: times[peer] for peer in peers if peer in times}:
            for peer, seconds in {**others, "fastest": min(others.values())}.items():
                speeds[peer][name] = seconds / times[subject]
            row += f"{speeds['fastest'][name]:11.2f}x"
        print(row, flush=True)

    means = {peer: statistics.geometric_mean(ratios.values()) for peer, ratios in speeds.items() if ratios}
    summary = [f"{mean:.2f}x {peer}" for peer, mean in means.items()]
    if speeds["fastest"]:
        worst = min(speeds["fastest"], key=speeds["fastest"].__getitem__)
        summary.append(f"worst {worst} {speeds['fastest'][worst]:.2f}x")
    print(f"{subject}, geometric mean speed: {', '.join(summary)}; failed: {', '.join(failed) or 'none'}")
    return int(bool(failed) or means.get("fastest", 0) < options.need)


if __name__ == "__main__":
    sys.exit(main())
