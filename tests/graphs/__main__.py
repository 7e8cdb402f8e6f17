"""Runs random command graphs on all the devices that WEFT_DEVICES names. It needs only numpy and PyOpenCL."""

import argparse
import faulthandler
import os
import sys

import pyopencl as cl

from .commands import enqueue_all
from .devices import Platform
from .graph import Graph

SECONDS_PER_GRAPH = 120


def seed_range(text: str) -> range:
    return range(*map(int, text.split(":")))


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m graphs", description=__doc__)
    parser.add_argument("--seeds", type=seed_range, default=range(100), help="a count, or FIRST:END (default: 100)")
    parser.add_argument("--scale", type=int, default=1, help="buffers have up to this many times 8 kB")
    parser.add_argument("--show", action="store_true", help="list the commands of each graph")
    arguments = parser.parse_args()
    # A bridged PoCL would compile each kernel again for each size of launch.
    os.environ.setdefault("POCL_WORK_GROUP_SPECIALIZATION", "0")
    platform = Platform()
    print("On", ", ".join(device.name for device in platform.devices), flush=True)
    failed = moved = least = most = 0
    for seed in arguments.seeds:
        faulthandler.dump_traceback_later(SECONDS_PER_GRAPH, exit=True)
        graph = Graph(platform, seed, arguments.scale)
        try:
            enqueue_all(graph)
            faults = graph.finish()
        except cl.Error as error:
            graph.open_gates()
            faults = [f"after line {len(graph.log)}: {error}"]
        if arguments.show:
            print(*(f"{number:3} {line}" for number, line in enumerate(graph.log, 1)), sep="\n")
        for fault in faults:
            print(f"seed {seed}: {fault}", flush=True)
        failed += bool(faults)
        moved += graph.moved_bytes().sum()
        least += graph.traffic.least.sum()
        most += graph.traffic.most.sum()
    faulthandler.cancel_dump_traceback_later()
    print(f"Moved {moved} bytes; the model needs from {least} to {most}")
    print(f"{len(arguments.seeds) - failed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
