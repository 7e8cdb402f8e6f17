"""Passes the PTX of every test kernel through ptxas: those that the behaviour tests build, and generated ones."""

import argparse
import functools
import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from generated.run import case_of, seed_range

from .compiler import PTXAS, ROOT, CompileError, Compiler, Variant

VARIANTS = (
    Variant(75),
    Variant(90, plain=True, buffers=True, local_size=(32, 2, 1), group_multiple=4, textures=2**32 - 1),
    Variant(120, plain=True, max_group_size=256),
)


def recorded_programs(folder: Path) -> dict[str, tuple[str, str]]:
    return {path.name: json.loads(path.read_text()) for path in sorted(folder.iterdir())}


def behaviour_programs(selection: list[str]) -> dict[str, tuple[str, str]]:
    """Runs the behaviour tests, whose `build` leaves a file for each program that it has built."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pytest", "-q", *selection]
        subprocess.run(
            command, cwd=ROOT, env=os.environ | {"RECORD_PROGRAMS": folder}, capture_output=True, check=False
        )
        return recorded_programs(Path(folder))


def in_warps(source: str) -> str:
    return re.sub(r"intel_reqd_sub_group_size\(\w+\)", "intel_reqd_sub_group_size(32)", source)


def check(programs: dict[str, tuple[str, str]], jobs: int, job: int) -> list[bool]:
    """Takes every `jobs`th program, each for the next variant."""
    results = []
    for number, (name, (source, options)) in list(enumerate(programs.items()))[job::jobs]:
        with Compiler() as compiler:
            try:
                for kernel in compiler.build(in_warps(source), options).values():
                    compiler.generate(kernel, VARIANTS[number % len(VARIANTS)]).assemble()
                results.append(True)
            except CompileError as error:
                print(f"{name} fails for {VARIANTS[number % len(VARIANTS)]}:\n{error}", flush=True)
                results.append(False)
    return results


def main() -> int:
    parser = argparse.ArgumentParser("python -m ptx", description=__doc__)
    parser.add_argument("tests", nargs="*", default=["tests/behaviour"], help="arguments for pytest")
    parser.add_argument("--seeds", type=seed_range, default=range(300), metavar="[FIRST:]END", help="default: 300")
    parser.add_argument("--recorded", type=Path, help="RECORD_PROGRAMS of an earlier run of the behaviour tests")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    if not PTXAS:
        print("ptxas is not installed: 1 skipped")
        return 0

    programs = recorded_programs(options.recorded) if options.recorded else behaviour_programs(options.tests)
    if not programs:
        sys.exit("the behaviour tests built no program")
    for seed in options.seeds:
        case = case_of(frozenset(), seed)
        programs[f"seed {seed}"] = (case.source, case.options)
    with ThreadPoolExecutor(options.jobs) as pool:
        shares = pool.map(functools.partial(check, programs, options.jobs), range(options.jobs))
        results = [result for share in shares for result in share]
    print(f"ptx: {sum(results)} passed, {results.count(False)} failed")
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
