"""Runs a command with the CPU devices of two servers on loopback as its only devices."""

import importlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path


def main() -> int:
    servers = importlib.import_module("behaviour.servers")
    with tempfile.TemporaryDirectory() as scratch:
        key = servers.make_key(Path(scratch, "key"))
        with servers.Server(key) as first, servers.Server(key) as second:
            settings = {"WEFT_DEVICES": f"{first.device},{second.device}", "WEFT_KEY_FILE": str(key)}
            return subprocess.run(sys.argv[1:], env=os.environ | settings).returncode


if __name__ == "__main__":
    sys.exit(main())
