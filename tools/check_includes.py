"""Checks that each folder of src/ includes only what lies below it in the design. Prints each line that does not."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCE = Path(__file__).resolve().parent.parent / "src"
# Beside its own headers and util/. Each folder of devices/ counts on its own.
MAY_INCLUDE = {
    "api": ("core/", "formats/"),
    "core": ("formats/",),
    "devices": ("core/", "formats/", "net/"),
    "compiler": ("formats/",),
    "formats": (),
    "net": ("formats/",),
    "server": ("formats/", "net/"),
    "cli": ("formats/", "net/", "server/"),
    "util": (),
}


def faults_of(path: Path) -> Iterator[str]:
    parts = path.parent.relative_to(SOURCE).parts
    own = "/".join(parts[: 2 if parts[0] == "devices" else 1])
    allowed = (f"{own}/", "util/", *MAY_INCLUDE[parts[0]])
    for number, line in enumerate(path.read_text().splitlines(), 1):
        found = re.match(r'\s*#\s*include "(.+)"', line)
        if found and (SOURCE / found[1]).exists() and not found[1].startswith(allowed):
            yield f"{path.relative_to(SOURCE.parent)}:{number}: {own} may not include {found[1]}"


if __name__ == "__main__":
    files = sorted(path for path in SOURCE.rglob("*") if path.suffix in (".c", ".h", ".cpp"))
    sys.exit("\n".join(fault for path in files for fault in faults_of(path)) or 0)
