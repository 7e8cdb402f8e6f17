"""Runs commands as a user would who has set none of Weft's, the loader's or Python's variables."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PACKAGES = ROOT / "build/packages"
# What examples/two_queues.py and examples/kernel_from_binary.py print.
SUM_OF_SQUARES = str(sum(n * n for n in range(1_000_000)))
CUBES = str([n**3 for n in range(8)])


def run(*command: str | Path, folder: Path = Path("/"), status: int = 0, **settings: str) -> str:
    """Returns both streams, once the command has ended with that status."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("WEFT_", "OCL_", "PY"))}
    done = subprocess.run(
        command,
        cwd=folder,
        env=environment | settings,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=3600,
    )
    assert done.returncode == status, f"{command} ended with {done.returncode}:\n{done.stdout[-4000:]}"
    return done.stdout


def package(pattern: str) -> Path:
    (path,) = PACKAGES.glob(pattern)
    return path
