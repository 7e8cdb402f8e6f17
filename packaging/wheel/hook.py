"""Hatchling's build hook: builds Weft in build/, and puts its programs into the wheel under a tag that fits them.

The loader in PyOpenCL's wheel reads the .icd files in its own folder beside the system's, so weft.icd goes there. That
file gives the library's path from `$ORIGIN`, which `dlopen` replaces with the loader's folder.
"""

import os
import platform
import re
import shlex
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface  # type: ignore[import-not-found]

ROOT = Path(__file__).resolve().parents[2]
STAGE = ROOT / "build/wheel"
PARTS = ("bin/weft", "bin/weft-compile", "bin/weft-cuda-probe", "lib/libweft.so")
# A manylinux wheel may take these for granted.
EVERYWHERE = re.compile(r"lib(c|m|dl|rt|pthread|z|gcc_s)\.so\.\d|ld-linux-.*")


def run(*command: str | Path) -> None:
    subprocess.run(command, cwd=ROOT, check=True)


def output_of(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True, env=os.environ | {"LC_ALL": "C"})


def glibc_needed(program: Path) -> int:
    """The minor version of the oldest glibc that runs it. It must need no library that a machine may lack."""
    headers = output_of("objdump", "--private-headers", program)
    for library in re.findall(r"NEEDED +(\S+)", headers):
        if library != "libweft.so" and not EVERYWHERE.fullmatch(library):
            raise SystemExit(f"{program.name} needs {library}; build with CMAKE_FLAGS=-DWEFT_STATIC_LLVM=ON")
    return max(map(int, re.findall(r"GLIBC_2\.(\d+)", headers)))


class ProgramsHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        run("tools/configure", *shlex.split(os.environ.get("CMAKE_FLAGS", "")))
        run("cmake", "--build", "build", "--target", "shipped")
        glibc = max(glibc_needed(ROOT / "build" / part) for part in PARTS)
        build_data.update(pure_python=False, tag=f"py3-none-manylinux_2_{glibc}_{platform.machine()}")

        for part in PARTS:
            (STAGE / part).parent.mkdir(parents=True, exist_ok=True)
            run("strip", "--strip-unneeded", "-o", STAGE / part, ROOT / "build" / part)
            build_data["force_include"][str(STAGE / part)] = f"weft_opencl/{part}"
        build_data["force_include"][str(ROOT / "packaging/wheel/weft.icd")] = "pyopencl/.libs/weft.icd"
        build_data["shared_data"][str(ROOT / "build/share")] = "share"

        # Debian's notices refer to this file for the text of LLVM's licence.
        apache = Path("/usr/share/common-licenses/Apache-2.0")
        notices = output_of(ROOT / "packaging/notices") + (apache.read_text() if apache.exists() else "")
        (STAGE / "NOTICES").write_text(notices)
        build_data["extra_metadata"][str(STAGE / "NOTICES")] = "NOTICES"
