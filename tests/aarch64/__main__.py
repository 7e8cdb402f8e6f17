"""Cross-builds the runtime for AArch64, and runs generated kernels and the benchmark's checks on it under qemu-user.

The compiler is this machine's. Programs come in turn from source, from source with the hot version forced, and from a
binary of `weft build` with no compiler in reach.
"""

import argparse
import os
import shutil
import struct
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from generated.machine import initial_contents
from generated.run import case_of, seed_range
from generated.worker import compare, scalar_value
from numpy.typing import NDArray
from ptx.compiler import ROOT, block

sys.path.insert(0, str(ROOT / "bench"))
from case import Image, Out
from kernels import load_suite, verify

TREE = ROOT / "build/aarch64"
VALUE, BUFFER, LOCAL, SAME_BUFFER, IMAGE = range(5)
WAYS = ("source", "hot", "binary")


@dataclass(frozen=True)
class Launch:
    program: bytes
    options: str
    kernel: str
    arguments: Sequence[tuple[int, int, NDArray[Any]]]  # a kind, a number that goes with it, and the contents
    sizes: Sequence[Sequence[int] | None]  # offset, global and local
    is_binary: bool = False

    def __bytes__(self) -> bytes:
        data = block(self.program) + block(self.options.encode()) + block(self.kernel.encode())
        data += struct.pack("<II", self.is_binary, len(self.arguments))
        data += b"".join(struct.pack("<IQ", kind, n) + block(array.tobytes()) for kind, n, array in self.arguments)
        sizes = [size for row in self.sizes for size in (*(row or ()), 0, 0, 0)[:3]]
        return data + struct.pack("<I9Q", len(self.sizes[1] or ()), *sizes)


def output_of(command: Sequence[str | Path], given: bytes = b"", **settings: str) -> bytes:
    done = subprocess.run(
        command, input=given, capture_output=True, env=os.environ | settings, timeout=900, check=False
    )
    if done.returncode:
        raise RuntimeError(f"{command[0]} ended with {done.returncode}: {(done.stderr or done.stdout)[-2000:]!r}")
    return done.stdout


def cross_build() -> None:
    """Makes the tree, with this machine's compiler in it, and a copy of the library that has none."""
    output_of(["cmake", "-S", ROOT, "-B", TREE, "-G", "Ninja", "--toolchain", ROOT / "tools/aarch64.cmake"])
    output_of(["cmake", "--build", TREE, "--target", "aarch64-launch", "weft-cli"])
    (TREE / "bin/weft-compile").unlink(missing_ok=True)
    (TREE / "bin/weft-compile").symlink_to("../../bin/weft-compile")
    (TREE / "alone/lib").mkdir(parents=True, exist_ok=True)
    shutil.copy(TREE / "lib/libweft.so", TREE / "alone/lib")


def run(launch: Launch, way: str) -> dict[int, NDArray[Any]]:
    """The buffers after the launch, by the position of their argument."""
    settings = {"WEFT_CACHE_MIB": "0", "WEFT_LOG": "error", "WEFT_VERIFY": "1", "WEFT_DEVICES": "cpu"}
    if way == "binary":
        build = [str(ROOT / "build/bin/weft"), "build", "/dev/stdin", "-o", "-", "-t", "aarch64"]
        binary = output_of([*build, "--options", launch.options], launch.program, **settings)
        launch = replace(launch, program=binary, is_binary=True)
    library = TREE / ("alone/lib" if way == "binary" else "lib")
    qemu = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-E", f"LD_LIBRARY_PATH={library}"]
    data = output_of(
        [*qemu, TREE / "bin/aarch64-launch"], bytes(launch), WEFT_HOT="now" if way == "hot" else "never", **settings
    )
    buffers, at = {}, 0
    for position, (kind, _, array) in enumerate(launch.arguments):
        if kind == BUFFER:
            buffers[position] = np.frombuffer(data, array.dtype, array.size, at)
            at += array.nbytes
    return buffers


def check_generated(seed: int, way: str) -> None:
    case = case_of(frozenset(), seed)
    positions = {argument.name: position for position, argument in enumerate(case.arguments)}
    arguments = []
    for argument in case.arguments:
        if argument.same_as:
            arguments.append((SAME_BUFFER, positions[argument.same_as], np.empty(0)))
        elif argument.type.space:
            arguments.append((LOCAL if argument.type.space == "local" else BUFFER, 0, initial_contents(argument)))
        else:
            arguments.append((VALUE, 0, np.array(scalar_value(argument))))
    sizes = (case.launch.offset, case.launch.global_size, case.launch.local_size)
    buffers = run(Launch(case.source.encode(), case.options, "generated", arguments, sizes), way)
    for name, expected in case.expected.items():
        if failure := compare(name, buffers[positions[name]], expected):
            raise RuntimeError(failure.details)


def workload_argument(given: object) -> tuple[int, int, NDArray[Any]]:
    if isinstance(given, Out):
        return BUFFER, 0, np.full(given.count, 0x5A if given.fill is None else given.fill, given.dtype)
    if isinstance(given, Image):
        return IMAGE, given.pixels.shape[1], given.pixels
    return BUFFER if isinstance(given, np.ndarray) else VALUE, 0, np.array(given)


def check_workload(name: str, way: str) -> None:
    case = load_suite(ROOT / "bench")[name](1)
    source = (ROOT / f"bench/kernels/{name}.cl").read_bytes()
    arguments = [workload_argument(given) for given in case.args]
    buffers = run(Launch(source, "", "run", arguments, (None, case.global_size, case.local_size)), way)
    result = next(buffers[position] for position, given in enumerate(case.args) if isinstance(given, Out))
    verify(result, np.asarray(case.expected(), float).ravel(), case)


def main() -> int:
    parser = argparse.ArgumentParser("python -m aarch64", description=__doc__)
    parser.add_argument("--seeds", type=seed_range, default=range(300), metavar="[FIRST:]END", help="default: 300")
    parser.add_argument("--workloads", nargs="*", default=list(load_suite(ROOT / "bench")), help="default: all")
    options = parser.parse_args()
    cross_build()
    checks: list[Any] = [(check_generated, seed) for seed in options.seeds]
    checks += [(check_workload, name) for name in options.workloads]
    failed = 0
    for number, (check, subject) in enumerate(checks):
        way = WAYS[(subject if isinstance(subject, int) else number) % len(WAYS)]
        try:
            check(subject, way)
            print(f"{subject} from {way}: right", flush=True)
        except (RuntimeError, subprocess.TimeoutExpired) as error:
            print(f"{subject} from {way}: {error}", flush=True)
            failed += 1
    print(f"aarch64: {len(checks) - failed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
