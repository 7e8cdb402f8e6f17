"""What a program binary holds, read as docs/programs.md describes it, and that released formats still open."""

import io
import os
import struct
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from program_support import from_binary
from support import build, default_queue, launch, unset
from test_build import ON_X86, lose_the_compiler

pytestmark = pytest.mark.isolated
BINARIES = Path(__file__).with_name("binaries")


class Reader(io.BytesIO):
    def numbers(self, layout):
        return struct.unpack("<" + layout, self.read(struct.calcsize("<" + layout)))

    def block(self):
        return self.read(self.numbers("Q")[0] + 1)[:-1]


def written_arguments(source):
    """The names of the arguments that the one kernel is recorded as maybe writing through."""
    binary = Reader(build(source, "-cl-std=CL3.0").binaries[0])
    assert binary.numbers("8sII") == (b"WEFTPROG", 1, 4)
    assert binary.block().startswith(b"BC")
    kernels = Reader(binary.block())
    assert (kernels.numbers("I"), kernels.block(), kernels.block()) == ((1,), b"k", b"")
    arguments = [
        (kernels.numbers("6I"), kernels.block(), kernels.block()) for _ in range(kernels.numbers("4I2Q3I")[-1])
    ]
    return {name.decode() for fields, name, _ in arguments if fields[3]}


def test_only_arguments_that_are_never_written_count_as_read_only():
    helpers = """
        int *next(int *p) { return p + 1; }
        int get(const int *p) { return *p; }
        void put(const int *p) { *(int *)p = 1; }
        void redirect(int **place, int *p) { *place = p; }
        typedef struct { int *p; } box;"""
    for body, written in [
        ("*a = b[1] + get(next(c)) + vload2(0, b).x + (b == c);", "a"),
        ("put(next(next(b)));", "b"),
        ("int *p = a; for (int i = 0; i < *c; i++) { *p = i; p = b; }", "ab"),
        ("*(*c ? a : b) = 1;", "ab"),
        ("int *p; redirect(&p, b); *p = *c;", "b"),
        ("int *p = c, **q = &p; **q = *a;", "c"),
        ("box x = {a}, y = x; *y.p = *b;", "a"),
        ("*(global int *)((size_t)b + 4) = *a;", "b"),
        ("atomic_inc(a); vstore2((int2)*c, 0, b);", "ab"),
        ("frexp(1.0f, c);", "c"),
        ("*(global box *)a = *(global box *)b;", "a"),
        ("local int l[4]; async_work_group_copy(l, a, 4, 0); async_work_group_copy(b, l, 4, 0);", "b"),
    ]:
        kernel = f"kernel void k(global int *a, global int *b, global int *c) {{ {body} }}"
        assert written_arguments(helpers + kernel) == set(written), body


def check_released(path):
    line = np.array([(3, 7)], np.dtype([("scale", np.int8), ("offset", np.int64)], align=True))[0]
    kernel = from_binary(path.read_bytes()).k
    values = launch(kernel, (4,), (4,), unset(4), line, cl.LocalMemory(16), np.arange(4, dtype=np.int32))
    assert values.tolist() == [116, 113, 110, 110], path.name


def test_every_released_format_still_runs():
    paths = list(BINARIES.glob("*.bin"))
    assert paths
    for path in paths:
        check_released(path)


@ON_X86
def test_released_machine_code_runs_without_a_compiler(tmp_path):
    lose_the_compiler(tmp_path)
    os.environ["WEFT_DEVICES"] = "cpu"
    device = default_queue().device
    assert not device.compiler_available
    if device.driver_version != "0.1.0":
        pytest.skip("machine code serves only the version that made it")
    check_released(BINARIES / "version_1_x86-64.bin")
