"""The widths that the cost model gives to kernels whose best one is known."""

import re
import sys
from pathlib import Path

import pytest
from test_settings import run

needs_avx512 = pytest.mark.skipif("avx512vl" not in Path("/proc/cpuinfo").read_text(), reason="it needs AVX-512")

SCRIPT = """
import sys, pyopencl as cl
queue = cl.CommandQueue(context := cl.create_some_context(False))
buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=bytes(16384)) for _ in range(2)]
cl.Program(context, sys.argv[1]).build().k(queue, (1024,), None, *buffers).wait()
"""


def first_width(source, level):
    settings = {"WEFT_DEVICES": "cpu", "WEFT_LOG": "info", "WEFT_HOT": "never", "WEFT_CACHE_MIB": "0"}
    result = run(sys.executable, "-c", SCRIPT, source, WEFT_CPU_LEVEL=level, PYOPENCL_NO_CACHE="1", **settings)
    assert result.returncode == 0, result.stderr
    return int(re.search(r"first version, (\d+) x 1", result.stderr)[1])


@pytest.mark.parametrize("element", ["double", "long"])
def test_contiguous_64_bit_elements_are_vectorised_with_short_vectors(element):
    source = f"kernel void k(global {element} *a, global {element} *b) {{ a[get_global_id(0)] = b[get_global_id(0)]; }}"
    assert first_width(source, "x86-64-v2") == 4


@needs_avx512
def test_gathers_of_whole_vectors_get_half_of_sixteen_lanes():
    source = """kernel void k(global float *a, global const float4 *b) {
        float4 sum = 0;
        for (int i = 0; i < 50; i++) {
            float4 v = b[(int)a[get_global_id(0)] + i];
            sum += v * v / dot(v, v + 1);
        }
        a[get_global_id(0)] = sum.x + sum.y + sum.z + sum.w;
    }"""
    assert first_width(source, "x86-64-v4") == 8


@needs_avx512
def test_long_code_on_many_full_vectors_is_not_widened_again():
    """Its scalar sum makes vectors seem to pay, but for the spills."""
    starts = "".join(f"uint16 v{i} = seed * {2 * i + 3};" for i in range(32))
    steps = "".join(f"v{i % 32} += v{(i + 7) % 32} ^ v{(i + 19) % 32}; n = n * 3 ^ {i};" for i in range(128))
    source = f"""kernel void k(global uint *a, global const uint16 *b) {{
        uint n = a[get_global_id(0)];
        uint16 seed = b[0] + n;
        {starts} {steps}
        seed = {" + ".join(f"v{i}" for i in range(32))};
        seed.lo += seed.hi;
        a[get_global_id(0)] = n + seed.s0 + seed.s1 + seed.s2 + seed.s3 + seed.s4 + seed.s5 + seed.s6 + seed.s7;
    }}"""
    assert first_width(source, "x86-64-v4") == 1
