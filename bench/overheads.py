#!/usr/bin/env python3
"""Compare what OpenCL runtimes cost apart from kernel code: start-up, builds, launches, transfers.

The first runtime is the subject. Each runs on its first device. Needs a C compiler and the OpenCL
headers and loader.
"""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path


def probe(program: Path, spec: str) -> dict[str, float]:
    """One run with a kernel that no cache holds, then one with the same kernel."""
    vendors, *settings = spec.split("=", 1)[1].split(";")
    if Path(vendors).is_dir():
        vendors += "/"  # for the CUDA toolkit's loader
    env = dict(os.environ, OCL_ICD_VENDORS=vendors, **dict(setting.split("=", 1) for setting in settings))
    salt = str(random.randrange(1, 2**30))
    figures: dict[str, float] = {}
    for mode in ("cold", "cached"):
        done = subprocess.run([program, mode, salt], env=env, capture_output=True, text=True, timeout=300)
        if done.returncode:
            sys.exit(f"{spec.split('=')[0]} ended with status {done.returncode}: {done.stderr.strip()[-200:]}")
        figures.update((name, float(value)) for name, value in map(str.split, done.stdout.splitlines()))
    return figures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtimes", nargs="+", metavar="NAME=ICD[;VAR=VALUE...]")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--need", default="", metavar="FIGURE=RATIO,...", help="least speed against the best peer")
    options = parser.parse_args()
    os.environ.pop("OCL_ICD_FILENAMES", None)  # the loader would put those drivers first

    samples: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as scratch:
        program = Path(scratch, "probe")
        source = Path(__file__).resolve().with_name("probe.c")
        subprocess.run(["cc", "-O2", source, "-o", program, "-lOpenCL"], check=True)
        for _ in range(options.rounds):
            for spec in options.runtimes:
                for figure, value in probe(program, spec).items():
                    samples[figure][spec].append(value)

    print(f"{'':20}" + "".join(f"{spec.split('=')[0]:>12}" for spec in options.runtimes) + "  vs best peer")
    ratios = {}
    for figure, taken in samples.items():
        subject, *peers = (statistics.median(taken[spec]) for spec in options.runtimes)
        ratios[figure] = min(peers, default=subject) / subject
        print(f"{figure:20}" + "".join(f"{value:12.2f}" for value in (subject, *peers)) + f"{ratios[figure]:13.2f}x")
    needs = dict(need.split("=") for need in options.need.split(",") if need)
    short = [f"{name} {ratios[name]:.2f}x<{least}" for name, least in needs.items() if ratios[name] < float(least)]
    if needs:
        print("short: " + (", ".join(short) or "none"))
    return int(bool(short))


if __name__ == "__main__":
    sys.exit(main())
