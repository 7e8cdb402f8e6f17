"""Runs Debian's piglit on the first OpenCL platform, and counts from its JSON, since its summary hides crashes."""

import argparse
import json
import os
import subprocess
import sys
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
SAMPLE_STEP = 10


def outcome(test: dict[str, Any]) -> str:
    """A test that died fails, whatever its parts had reported until then."""
    results = {test["result"], *(result for name, result in test["subtests"].items() if name != "__type__")}
    if test["returncode"] is not None and test["returncode"] < 0:
        results.add("crash")
    if bad := sorted(results - {"pass", "skip"}):
        return str(bad[0])
    return "pass" if "pass" in results else "skip"


def run(selection: list[str], folder: Path) -> dict[str, Any]:
    command = ["piglit", "run", "cl", str(folder), "--overwrite", "--all-concurrent", "--log-level", "dummy"]
    command += ["--timeout", "300", "--jobs", str(len(os.sched_getaffinity(0))), *selection]
    subprocess.run(command, env=os.environ | {"PIGLIT_COMPRESSION": "none"}, stdout=subprocess.DEVNULL, check=True)
    tests: dict[str, Any] = json.loads((folder / "results.json").read_text())["tests"]
    return tests


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", action="store_true", help=f"run every {SAMPLE_STEP}th test")
    parser.add_argument("--only", default="", metavar="TEXT", help="run the tests whose names hold this")
    parser.add_argument("--results", type=Path, default=HERE.parent.parent / "build" / "piglit")
    options = parser.parse_args()

    listing = subprocess.run(["piglit", "print-cmd", "--format", "{name}", "cl"], capture_output=True, check=True)
    names = sorted(name for name in listing.stdout.decode().splitlines() if options.only in name)
    names = names[:: SAMPLE_STEP if options.sample else 1]
    chosen = options.results.with_suffix(".txt")
    chosen.write_text("\n".join(names))
    tests = run(["--test-list", str(chosen)], options.results)

    faulty = tomllib.loads((HERE / "piglit_faults.toml").read_text())
    counts: Counter[str] = Counter()
    for name in names:
        result = outcome(tests[name]) if name in tests else "not run"
        if result == "fail" and name in faulty:
            print(f"{name}: not counted, as the test is at fault: {faulty[name]}")
            result = "skip"
        elif result not in ("pass", "skip"):
            print(f"{name}: {result}")
            result = "fail"
        counts[result] += 1
    print(f"Each test's output is in {options.results / 'results.json'}")
    print(f"piglit: {counts['pass']} passed, {counts['fail']} failed, {counts['skip']} skipped")
    return int(counts["fail"] > 0 or not counts["pass"])


if __name__ == "__main__":
    sys.exit(main())
