"""Weft in one process with other users of LLVM. POCL_ICD names the .icd file of another PoCL than Debian's."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
POCL = os.environ.get("POCL_ICD", "/etc/OpenCL/vendors/pocl.icd")
NAMES = ["weft", "pocl", "llvmpipe", "numba"]
# Each comes at each place twice, and each pair in both orders.
ORDERS = [names[first:] + names[:first] for names in (NAMES, NAMES[::-1]) for first in range(len(NAMES))]


def llvm_after_each(order, folder, **settings):
    """With no cache to answer for a compiler."""
    shutil.copy(ROOT / "build/icd/weft.icd", folder)
    if "pocl" in order:
        shutil.copy(POCL, folder / "pocl.icd")
    settings |= {"OCL_ICD_VENDORS": f"{folder}/", "XDG_CACHE_HOME": str(folder / "cache"), "WEFT_CACHE_MIB": "0"}
    settings |= {"PYOPENCL_NO_CACHE": "1", "PYTHONPATH": str(ROOT / "tests/behaviour"), "GALLIUM_DRIVER": "llvmpipe"}
    command = [sys.executable, Path(__file__).with_name("process.py"), *order]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.parametrize("order", ORDERS, ids="-".join)
def test_all_four_generate_code_in_one_process(order, tmp_path):
    mapped = llvm_after_each(order, tmp_path)[-1]
    assert "libllvmlite.so" in mapped
    assert any(name.startswith("libLLVM") for name in mapped)


def test_weft_brings_no_llvm_into_the_process(tmp_path):
    assert llvm_after_each(["weft"], tmp_path) == [[]]


def test_another_llvm_may_have_its_symbols_before_all_others(tmp_path):
    (mesas,) = llvm_after_each(["llvmpipe"], tmp_path)[0]
    assert llvm_after_each(["weft", "llvmpipe"], tmp_path, LD_PRELOAD=mesas) == [[mesas], [mesas]]
