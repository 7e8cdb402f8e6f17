#!/usr/bin/env python3
"""Measure a remote device over loopback beside bare TCP, with and without encryption, and behind added delay.

It starts its own servers from the tree in build/. Needs a C compiler and the OpenCL headers and loader.
"""

import argparse
import importlib
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

HERE = Path(__file__).resolve().parent
ADDED_ROUND_TRIP_MS = 10
# Each figure, with the one of bare TCP that it is held against.
FLOORS = {
    "launch_and_wait_us": "round_trip_us",
    "launch_and_read_us": "round_trip_us",
    "streamed_launch_us": "round_trip_us",
    "write_64MiB_ms": "transfer_64MiB_ms",
    "read_64MiB_ms": "transfer_64MiB_ms",
}


def figures_of(command: list[str | Path], **settings: str) -> dict[str, float]:
    output = subprocess.run(command, env=os.environ | settings, stdout=subprocess.PIPE, text=True, check=True).stdout
    return {name: float(value) for name, value in map(str.split, output.splitlines())}


def measure(scratch: Path, rounds: int) -> dict[tuple[str, str], float]:
    """The median of each figure, by its way and its name."""
    sys.path.append(str(HERE.parent / "tests/behaviour"))
    servers = importlib.import_module("servers")
    probe, wire, key = scratch / "probe", scratch / "wire", servers.make_key(scratch / "key")
    subprocess.run(["cc", "-O2", HERE / "probe.c", "-o", probe, "-lOpenCL"], check=True)
    subprocess.run(["cc", "-O2", HERE / "wire.c", "-o", wire], check=True)
    os.environ["WEFT_KEY_FILE"] = str(key)
    samples = defaultdict(list)
    with (
        servers.Server(key) as encrypted,
        servers.Server(key, "--plain") as plain,
        servers.Relay(encrypted) as near,
        servers.Relay(encrypted, delay=ADDED_ROUND_TRIP_MS / 2000) as far,
    ):
        for _ in range(rounds):
            for way, figures in {
                "tcp": figures_of([wire]),
                "tls": figures_of([probe, "cold", "1"], WEFT_DEVICES=encrypted.device),
                "plain": figures_of([probe, "cold", "1"], WEFT_DEVICES=plain.device, WEFT_REMOTE_PLAIN="1"),
                "near": figures_of([probe, "chain", "1"], WEFT_DEVICES=near.device),
                "far": figures_of([probe, "chain", "1"], WEFT_DEVICES=far.device),
            }.items():
                for name, value in figures.items():
                    samples[way, name].append(value)
    return {figure: statistics.median(values) for figure, values in samples.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    os.environ.pop("OCL_ICD_FILENAMES", None)  # the loader would put those drivers first
    os.environ.setdefault("OCL_ICD_VENDORS", f"{HERE.parent}/build/icd/")
    with tempfile.TemporaryDirectory() as scratch:
        medians = measure(Path(scratch), rounds)

    print(f"{'':20}{'bare TCP':>10}{'TLS':>18}{'--plain':>18}")
    for name, floor_name in FLOORS.items():
        floor = medians["tcp", floor_name]
        cells = (f"{medians[way, name]:11.2f}{medians[way, name] / floor:6.2f}x" for way in ("tls", "plain"))
        print(f"{name:20}{floor:10.2f}{''.join(cells)}")
    near, far = medians["near", "chain_and_read_ms"], medians["far", "chain_and_read_ms"]
    print(
        f"1,000 dependent launches and a read: {near:.1f} ms, and {far:.1f} ms with {ADDED_ROUND_TRIP_MS} ms added to"
        f" each round trip: {(far - near) / ADDED_ROUND_TRIP_MS:.2f} round trips more"
    )


if __name__ == "__main__":
    main()
