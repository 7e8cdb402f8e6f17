"""`weft build`, and its binaries where there is no compiler."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from numpy.testing import assert_array_equal
from program_support import from_binary
from support import default_queue, from_device, to_device, unset
from test_cuda import ON_MOCK, STEP
from test_settings import WEFT

SOURCE = """\
#include "scale.h"
global int start = 7;
kernel void k(global int *out) { out[get_global_linear_id()] = start + SCALE * get_global_id(0) + OFFSET; }
"""
OPTIONS = ("--options", "-cl-std=CL3.0 -DOFFSET=1")
ON_X86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="levels are x86-64's")


def weft_build(*arguments, **options):
    return subprocess.run([WEFT, "build", *arguments], capture_output=True, check=False, **options)


def write_source(parent):
    folder = parent / "it's my kernels"
    folder.mkdir()
    (folder / "scale.h").write_text("#define SCALE 3 /* größer */")
    (folder / "k.cl").write_bytes(b"\xef\xbb\xbf" + SOURCE.replace("\n", "\r\n").encode())
    return folder / "k.cl"


def binary_of(source, *arguments):
    done = weft_build(source, "-o", "-", *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def lose_the_compiler(folder):
    """Has this process use a copy of the library that has no compiler beside it, and no cache."""
    built = Path(WEFT).parents[1]
    for name in ("lib/libweft.so", "bin/weft-cuda-probe"):
        (folder / name).parent.mkdir()
        shutil.copy(built / name, folder / name)
    (folder / "weft.icd").write_text(f"{folder / 'lib/libweft.so'}\n")
    os.environ.update(OCL_ICD_VENDORS=f"{folder}/", WEFT_CACHE_MIB="0")


def check_launch(binary, offset=0):
    out = to_device(unset(64))
    from_binary(binary).k(default_queue(), (64,), None, out, global_offset=(offset,))
    assert_array_equal(from_device(out), (8 + 3 * (np.arange(64) + offset)).astype(np.int32))


@pytest.mark.isolated
def test_a_binary_for_this_machine_runs_every_launch_without_a_compiler(tmp_path):
    binary = binary_of(write_source(tmp_path), *OPTIONS)
    lose_the_compiler(tmp_path)
    assert not default_queue().device.compiler_available
    check_launch(binary)
    check_launch(binary, offset=2**32)


@ON_X86
@pytest.mark.isolated
def test_code_runs_on_its_own_level_and_higher_ones_only(tmp_path):
    source = write_source(tmp_path)
    lower = binary_of(source, *OPTIONS, "-t", "aarch64,x86-64", "--target", "sm_80")
    higher = binary_of(source, *OPTIONS, "-t", "aarch64,x86-64-v3")
    lose_the_compiler(tmp_path)
    os.environ.update(WEFT_DEVICES="cpu", WEFT_CPU_LEVEL="x86-64-v2")
    check_launch(lower)
    with pytest.raises(cl.Error, match="OUT_OF_RESOURCES"):
        check_launch(higher)


@ON_X86
@pytest.mark.parametrize("narrow", ["char", "short", "int"])
def test_code_for_avx512_hides_truncations_from_masked_stores(tmp_path, narrow):
    """test_vectorizer_edges.py checks the results, but only a processor with AVX-512 can get them wrong."""
    source = tmp_path / "k.cl"
    source.write_text(f"kernel void k(global {narrow} *a, global long *b) {{ int i = get_local_id(0); a[i] = b[i]; }}")
    settings = os.environ | {"WEFT_LOG": "debug", "WEFT_PRINT_IR": "stores", "WEFT_CACHE_MIB": "0"}
    code = weft_build(source, "-t", "x86-64-v4", "-o", tmp_path / "k.bin", env=settings, text=True).stderr
    stores = re.findall(r"((?:.*\n){2}) +call void @llvm.masked.store", code)
    assert stores
    assert all("llvm.arithmetic.fence" in before for before in stores)


@ON_X86
@pytest.mark.isolated
def test_a_compiler_makes_what_the_binary_lacks(tmp_path):
    check_launch(binary_of(write_source(tmp_path), *OPTIONS, "-t", "aarch64"))


@pytest.mark.isolated
def test_ptx_of_an_older_architecture_runs_without_a_compiler(tmp_path):
    (tmp_path / "step.cl").write_text(STEP)
    binary = binary_of("step.cl", "--options", "-cl-std=CL3.0", "-t", "sm_70")
    lose_the_compiler(tmp_path)
    if os.environ.get("WEFT_DEVICES") != "cuda":
        os.environ.update(ON_MOCK, WEFT_DEVICES="cuda:0")
    values = to_device(np.arange(64, dtype=np.int32))
    from_binary(binary).advance(default_queue(), (64,), None, values, values, np.uint32(5))
    assert_array_equal(from_device(values), 3 * np.arange(64) + 5)


def test_inline_ptx_needs_all_targets_to_be_nvidias():
    source = b'kernel void k(global uint *p) { asm("mov.u32 %0, %%smid;" : "=r"(*p)); }'
    assert b"%smid" in weft_build("/dev/stdin", "-o", "-", "-t", "sm_90,sm_75", input=source).stdout
    assert weft_build("/dev/stdin", "-o", "-", "-t", "sm_90,aarch64", input=source).returncode == 1


def test_a_failure_says_why_and_leaves_the_files_alone(tmp_path):
    source, output = write_source(tmp_path), tmp_path / "k.bin"
    output.write_text("old")
    for arguments, status, words in [
        ((source, "-o", output), 1, b"OFFSET"),
        ((source, "-o", output), 1, bytes(source) + b":"),
        ((source, "-o", output, "--options", "-cl-nonsense"), 1, b"-cl-nonsense"),
        ((source, "-o", output, *OPTIONS, "-t", "aarch64,sm_61"), 2, b'"sm_61" is no target'),
        ((source, "-o", output, *OPTIONS, "-t", "sm_90,"), 2, b'"" is no target'),
        ((source, "-o", source, *OPTIONS), 2, b"would replace the source"),
        ((source, "-o", tmp_path / "absent/k.bin", *OPTIONS), 1, b"cannot write"),
        ((source, "-o", "/dev/full", *OPTIONS), 1, b"No space left"),
        ((source.parent, "-o", output), 1, b"Is a directory"),
        ((source,), 2, b"--output"),
    ]:
        done = weft_build(*arguments)
        assert (done.returncode, words in done.stderr) == (status, True), done.stderr
        assert output.read_text() == "old"
    assert weft_build(source, "-o", output, *OPTIONS).returncode == 0
    assert output.read_bytes().startswith(b"WEFTPROG")
    assert sorted(tmp_path.iterdir()) == [source.parent, output]
