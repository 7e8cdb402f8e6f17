"""Runs seeded random kernels on the first device, under each configuration, against a plain evaluator.

A configuration is parts joined by `+`, such as v3+lanes8+hot: a ceiling on the instruction set (v2, v3, v4), a
width (lanes1, lanes4, lanes8, lanes16, lanes32, or scalar for no vectoriser), hot, and unused room after one buffer
(large overflows the caches, huge passes 2 GiB). `default` has no part.
"""

import argparse
import collections
import functools
import itertools
import multiprocessing
import os
import tempfile
from collections.abc import Collection
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

from .generate import generate
from .machine import evaluate
from .plan import FEATURES
from .shrink import reproducer, shrink
from .worker import ROOM_MIB, Case, Failure, Worker

# Each level with the processor's flag that shows it.
LEVELS = {"v2": "sse4_2", "v3": "avx2", "v4": "avx512vl"}
WIDTHS = {f"lanes{n}": {"WEFT_CPU_LANES": str(n)} for n in (1, 4, 8, 16, 32)} | {"scalar": {"WEFT_VECTORIZE": "0"}}
PARTS = {level: {"WEFT_CPU_LEVEL": f"x86-64-{level}"} for level in LEVELS} | WIDTHS
PARTS |= {"hot": {"WEFT_HOT": "now"}, "default": {}}
PARTS |= {"large": {ROOM_MIB: "1024"}, "huge": {ROOM_MIB: "2100"}}
RUNS_PER_BATCH = 1000


def all_configurations() -> list[str]:
    flags = Path("/proc/cpuinfo").read_text().split()
    levels = [level for level, flag in LEVELS.items() if flag in flags] or [""]
    combinations = itertools.product(("", *WIDTHS), ("", "hot"), levels)
    plain = ["+".join(filter(None, (level, width, hot))) or "default" for width, hot, level in combinations]
    return [*plain, "hot+large", "huge", "hot+huge"]


def settings_of(configuration: str) -> dict[str, str]:
    settings = {"WEFT_VERIFY": "1", "WEFT_LOG": os.environ.get("WEFT_LOG", "error")}
    return settings | {name: value for part in configuration.split("+") for name, value in PARTS[part].items()}


def case_of(without: frozenset[str], seed: int) -> Case:
    return Case.of(*generate(seed, without))


def run_batch(cases: dict[int, Case], cache: str, configuration: str, seeds: list[int]) -> dict[int, Failure]:
    failures = {}
    with Worker(settings_of(configuration) | {"WEFT_CACHE_DIR": cache}) as worker:
        for seed in seeds:
            if failure := worker.run(cases[seed]):
                failures[seed] = failure
                print(f"seed {seed} under {configuration}: {failure.kind}: {failure.details}", flush=True)
    return failures


def run_all(seeds: range, configurations: list[str], each: int, without: frozenset[str], jobs: int) -> int:
    """Each seed runs under `each` of the configurations, spread evenly and moving on by one with every seed."""
    failed: dict[int, list[str]] = collections.defaultdict(list)
    batch = max(RUNS_PER_BATCH // each, 100)
    with ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as makers, ThreadPoolExecutor(jobs) as runners:
        for start in range(0, len(seeds), batch):
            some = seeds[start : start + batch]
            cases = dict(zip(some, makers.map(functools.partial(case_of, without), some, chunksize=5), strict=True))
            shares = collections.defaultdict(list)
            for seed, turn in itertools.product(some, range(each)):
                shares[configurations[(seed + turn * len(configurations) // each) % len(configurations)]].append(seed)
            # With one cache, what several configurations have in common is compiled once.
            with tempfile.TemporaryDirectory(prefix="generated-", ignore_cleanup_errors=True) as cache:
                results = list(runners.map(functools.partial(run_batch, cases, cache), shares, shares.values()))
            for configuration, failures in zip(shares, results, strict=True):
                for seed, failure in failures.items():
                    failed[seed].append(f"{configuration} ({failure.kind})")
            print(f"{start + len(some)} of {len(seeds)} kernels, under {each} of {len(configurations)} configurations")
    for seed, where in sorted(failed.items()):
        print(f"seed {seed} fails under {', '.join(where)}")
    print(f"generated: {len(seeds) - len(failed)} passed, {len(failed)} failed")
    return int(bool(failed))


def run_shrink(seed: int, configurations: list[str], without: frozenset[str], output: Path) -> int:
    program, expected = generate(seed, without)
    for configuration in configurations:
        with Worker(settings_of(configuration)) as worker:
            if not (failure := worker.run(Case.of(program, expected))):
                continue
            print(f"shrinking under {configuration}: {failure.kind}: {failure.details}", flush=True)

            def fails_alike(case: Case, kind: str = failure.kind, worker: Worker = worker) -> bool:
                again = worker.run(case)
                return again is not None and again.kind == kind

            program = shrink(program, fails_alike)
            case = Case.of(program, evaluate(program))
            output.write_text(reproducer(case, worker.settings))
            print(f"{describe(case)}\n{worker.run(case)}\nwrote {output}")
            return 0
    print(f"seed {seed} does not fail")
    return 1


def describe(case: Case) -> str:
    scalars = ", ".join(f"{given.name} = {given.value}" for given in case.arguments if not given.type.space)
    return f"// {case.launch}\n// options: {case.options}; {scalars}\n{case.source}"


def seed_range(text: str) -> range:
    first, _, end = text.rpartition(":")
    return range(int(first or 0), int(end))


def names_from(table: Collection[str], text: str) -> list[str]:
    if unknown := set(text.replace("+", ",").split(",")) - set(table):
        raise argparse.ArgumentTypeError(f"{', '.join(sorted(unknown))}: not one of {', '.join(table)}")
    return text.split(",")


def main() -> int:
    parser = argparse.ArgumentParser("python -m generated", description=__doc__)
    parser.add_argument("--seeds", type=seed_range, default=range(200), metavar="[FIRST:]END", help="default: 200")
    parser.add_argument(
        "--configurations",
        type=functools.partial(names_from, PARTS),
        default=all_configurations(),
        metavar="A,B",
        help="default: all that this machine has",
    )
    parser.add_argument("--rotate", type=int, metavar="N", help="run each kernel under N configurations, not under all")
    parser.add_argument(
        "--without",
        type=functools.partial(names_from, FEATURES),
        default=[],
        metavar="A,B",
        help=f"features to leave out, of: {', '.join(FEATURES)}",
    )
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--show", type=int, metavar="SEED", help="print the kernel and its launch")
    parser.add_argument("--shrink", type=int, metavar="SEED", help="shrink a failing kernel and write a reproducer")
    parser.add_argument("--output", type=Path, help="the reproducer's path; default: reproducer-SEED.py")
    options = parser.parse_args()

    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    without, configurations = frozenset(options.without), options.configurations
    if options.show is not None:
        print(describe(case_of(without, options.show)))
        return 0
    if options.shrink is not None:
        output = options.output or Path(f"reproducer-{options.shrink}.py")
        return run_shrink(options.shrink, configurations, without, output)
    each = min(options.rotate or len(configurations), len(configurations))
    return run_all(options.seeds, configurations, each, without, options.jobs)
