"""Runs every kind of test on the build in build/, and ends with one line that counts them all.

A runner that crashes, hangs or finds no test counts as a failure.
The one argument is `all`, or kinds separated by commas.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
RECORDED = BUILD / "recorded-programs"
CORES = len(os.sched_getaffinity(0))
GENERATED_KERNELS = 300
# The behaviour tests that are about whichever device comes first.
GPU_TOPICS = """atomics binary_format build build_options builtins collectives cuda examples gotos images kernels
maths merged_groups printf programs runtime spirv vectorizer vectorizer_edges video_example"""
REMOTE_TOPICS = "atomics binary_format build_options builtins collectives images kernels printf programs runtime spirv"
SANITIZERS = {"asan": "address,undefined", "tsan": "thread"}
SANITIZER_SETTINGS = {
    # GCC 12's ASan misreads the thread-local storage of a loaded library, and its leak check then crashes.
    "ASAN_OPTIONS": "allocator_may_return_null=1 intercept_tls_get_addr=0",
    "UBSAN_OPTIONS": "print_stacktrace=1",
    "TSAN_OPTIONS": "allocator_may_return_null=1 die_after_fork=0",
}


def count_closing_line(output: str) -> Counter[str]:
    """Reads a last line such as `3 failed, 20 passed, 1 error`."""
    counts: Counter[str] = Counter()
    for number, word in re.findall(r"(\d+) (passed|failed|skipped|error)", output.rstrip().rpartition("\n")[2]):
        counts[word.replace("error", "failed")] += int(number)
    return counts


def count_cmocka(output: str) -> Counter[str]:
    started, passed = (len(re.findall(rf"\[ +{word} +\]", output)) for word in ("RUN", "OK"))
    skipped = sum(map(int, re.findall(r"\[  SKIPPED \] (?:\S+: )?(\d+) test", output)))
    return Counter(passed=passed, skipped=skipped, failed=started - passed - skipped)


@dataclass
class Runner:
    name: str
    command: list[str | Path]
    count: Callable[[str], Counter[str]] = count_closing_line
    tree: Path = BUILD
    seconds: int = 1200
    settings: dict[str, str] = field(default_factory=dict)

    def execute(self) -> tuple[int | str, str]:
        """Runs it with an empty cache and none of the caller's settings. Returns its status and its output."""
        environment = {name: value for name, value in os.environ.items() if not name.startswith(("WEFT_", "OCL_"))}
        with tempfile.TemporaryDirectory(prefix="weft-test-") as cache, tempfile.TemporaryFile() as log:
            environment |= {} if "WEFT_DEVICES" in self.settings else {"CUDA_VISIBLE_DEVICES": ""}
            environment |= self.settings | {"OCL_ICD_VENDORS": f"{self.tree}/icd/", "XDG_CACHE_HOME": cache}
            environment |= {"PYTHONPATH": str(ROOT / "tests"), "OPENBLAS_NUM_THREADS": "1"}
            process = subprocess.Popen(
                self.command,
                cwd=ROOT,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=0,
            )
            status: int | str
            try:
                status = process.wait(self.seconds)
            except subprocess.TimeoutExpired:
                status = f"no end after {self.seconds} s"
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            log.seek(0)
            return status, log.read().decode(errors="replace")

    def run(self) -> Counter[str]:
        start = time.monotonic()
        status, output = self.execute()
        counts = self.count(output)
        if not counts["failed"] and (status != 0 or not counts.total()):
            counts["failed"] = 1
        report = f"{self.name:40} {counts['passed']:4} ok, {counts['failed']} not ok, {time.monotonic() - start:.1f} s"
        print(f"{output}\n{report} (status: {status})" if counts["failed"] else report, flush=True)
        return counts


def c_programs(folders: tuple[str, ...], tree: Path = BUILD) -> Iterator[Runner]:
    for source in sorted(source for folder in folders for source in (ROOT / "tests" / folder).glob("*.c")):
        program = tree / source.relative_to(ROOT).with_suffix("")
        # The sanitizers of gcc 12 cannot cope with the wider address randomisation of newer kernels.
        command: list[str | Path] = ["env", program] if tree == BUILD else ["setarch", "-R", program]
        yield Runner(str(program.relative_to(BUILD)), command, count_cmocka, tree, 300, SANITIZER_SETTINGS)


def sanitized_tree(name: str) -> Path:
    """Builds a tree of its own, which borrows the plain tree's compiler."""
    tree, sanitizers = BUILD / name, SANITIZERS[name]
    configure = ["cmake", "-S", str(ROOT), "-B", str(tree), "-G", "Ninja", f"-DWEFT_SANITIZE={sanitizers}"]
    for command in (configure, ["cmake", "--build", str(tree)]):
        subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=True)
    compiler = tree / "bin" / "weft-compile"
    compiler.parent.mkdir(exist_ok=True)
    compiler.unlink(missing_ok=True)
    compiler.symlink_to(Path("../../bin", compiler.name))
    return tree


def faults(extent: str, seconds: int) -> Iterator[Runner]:
    program = sanitized_tree("asan") / "tests" / "fail-in-turn"
    scenarios = os.environ.get("FAULT_SCENARIOS", "").replace(",", " ").split()
    command: list[str | Path] = [sys.executable, "tests/through_servers.py", "setarch", "-R", program, extent]
    yield Runner("tests/faults", [*command, *scenarios], seconds=seconds, settings=SANITIZER_SETTINGS)


def python(name: str, arguments: str) -> Iterator[Runner]:
    yield Runner(name, [sys.executable, *arguments.split()])


def behaviour() -> Iterator[Runner]:
    shutil.rmtree(RECORDED, ignore_errors=True)
    RECORDED.mkdir()
    command: list[str | Path] = [sys.executable, "-m", "pytest", "-q", "-n", str(min(CORES, 8))]
    yield Runner("pytest", command, settings={"RECORD_PROGRAMS": str(RECORDED)})


def ptx() -> Iterator[Runner]:
    """The kernels that `behaviour` has recorded. Without those it runs the tests itself."""
    recorded: list[str | Path] = ["--recorded", RECORDED] if RECORDED.is_dir() else []
    yield Runner("tests/ptx", [sys.executable, "-m", "ptx", "--seeds", "60", *recorded])


def on_gpu() -> Iterator[Runner]:
    files = " ".join(f"tests/behaviour/test_{topic}.py" for topic in GPU_TOPICS.split())
    for name, devices, arguments in (
        ("pytest", "cuda:0", f"-m pytest -q -n {min(CORES, 16)} {files}"),
        ("tests/generated", "cuda:0", f"-m generated --seeds {GENERATED_KERNELS} --configurations default,hot"),
        ("tests/graphs", "cuda,cpu", "-m graphs --seeds 1000"),
    ):
        yield Runner(f"{name} on {devices}", [sys.executable, *arguments.split()], settings={"WEFT_DEVICES": devices})


def through_servers() -> Iterator[Runner]:
    files = " ".join(f"tests/behaviour/test_{topic}.py" for topic in REMOTE_TOPICS.split())
    # That test changes the PATH of the process that compiles.
    tests = f"-m pytest -q -n {min(CORES, 8)} {files} --deselect tests/behaviour/test_spirv.py::test_crash"
    for name, arguments in (("pytest", tests), ("tests/graphs", "-m graphs --seeds 1000")):
        command = [sys.executable, "tests/through_servers.py", sys.executable, *arguments.split()]
        yield Runner(f"{name} through two servers", [*command])


KINDS: dict[str, Callable[[], Iterator[Runner]]] = {
    "unit": lambda: c_programs(("unit",)),
    "api": lambda: c_programs(("api",)),
    "behaviour": behaviour,
    "ptx": ptx,
    "generated": lambda: python("tests/generated", f"-m generated --seeds {GENERATED_KERNELS} --rotate 2"),
    "piglit": lambda: python("piglit's sample", "tests/outside/piglit.py --sample"),
    "gpu": on_gpu,
    "remote": through_servers,
    "fuzz": lambda: iter([Runner("tests/fuzz", ["tests/fuzz/run", "brief"])]),
    "asan": lambda: c_programs(("unit", "api"), sanitized_tree("asan")),
    "faults": lambda: faults("brief", 1200),
    "all-faults": lambda: faults("all", 7200),
    "tsan": lambda: c_programs(("unit", "api"), sanitized_tree("tsan")),
}


def main() -> int:
    # Debian's piglit takes 2 GB, so it runs only where it is asked for. Not even `all` needs a GPU.
    usual = [kind for kind in KINDS if kind not in ("gpu", "remote", "all-faults")]
    chosen = sys.argv[1] if len(sys.argv) > 1 else ",".join(kind for kind in usual if kind != "piglit")
    kinds = usual if chosen == "all" else chosen.split(",")
    if unknown := set(kinds) - set(KINDS):
        sys.exit(f"no such kind of test: {', '.join(unknown)}; there are {', '.join(KINDS)}")
    total: Counter[str] = Counter()
    for kind in kinds:
        try:
            with ThreadPoolExecutor(CORES) as pool:
                total += sum(pool.map(Runner.run, KINDS[kind]()), Counter())
        except subprocess.CalledProcessError as error:
            print(f"{error.output}\nthe {kind} tree does not build")
            total["failed"] += 1
    if total["skipped"]:
        print(f"Tests that do not apply here: {total['skipped']}")
    print(f"{total['passed']} passed, {total['failed']} failed")
    return int(total["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
