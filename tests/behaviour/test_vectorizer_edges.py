"""Legal kernels at the edges of the vectoriser's reasoning, which the kernel generator does not reach."""

import itertools
import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import ON_GPU, build, launch, random_ints, require, unset

pytestmark = pytest.mark.isolated


def configure(hot="now", lanes=None):
    os.environ.update(WEFT_HOT=hot, WEFT_VERIFY="1")
    if lanes:
        os.environ["WEFT_CPU_LANES"] = str(lanes)


def test_a_failed_assumption_loads_nothing():
    configure(lanes=32)
    program = build("""kernel void k(global int *out, global const int *limits) {
        int i = get_global_id(0);
        if (i < limits[(size_t)(min(i, limits[1]) >> 6) << 32]) out[i] = i;
    }""")
    out = launch(program.k, (256,), None, unset(256), np.int32([200, 63]))
    assert_array_equal(out, np.where(np.arange(256) < 200, np.arange(256), -1))


def odd_rows_only(values):
    expected = unset(4, 64)
    expected[1::2] = values
    return expected


def test_rows_share_a_result_that_is_computed_lane_by_lane():
    configure(lanes=32)
    program = build("""kernel void k(global int *out, global const uint *in, global const int *wanted) {
        int x = get_global_id(0), at = get_global_id(1) * 64 + x;
        if (wanted[at]) {
            uint product;
            out[at] = __builtin_mul_overflow(in[0] + x, x, &product) ? 0 : product;
        }
    }""")
    out = launch(program.k, (64, 4), (64, 4), unset(4, 64), np.int32([5]), odd_rows_only(0) + 1)
    assert_array_equal(out, odd_rows_only((5 + np.arange(64)) * np.arange(64)))


def test_rows_share_a_load_in_a_function_that_is_not_inlined():
    configure(lanes=32)
    levels = [f"int f{n}(global int *in, int v) {{ return {f'f{n - 1}(in, ' * 8}v{')' * 8}; }}" for n in range(1, 5)]
    program = build(
        "int f0(global int *in, int v) { return (v ^ 1) + in[get_global_id(0)]; }"
        + "".join(levels)
        + """kernel void k(global int *out, global int *in, global const int *wanted) {
            int at = get_global_id(1) * 64 + get_global_id(0);
            if (wanted[at]) out[at] = f4(in, f4(in, 0));
        }"""
    )
    data = 2 * random_ints(64)
    out = launch(program.k, (64, 4), (64, 4), unset(4, 64), data, odd_rows_only(0) + 1)
    assert_array_equal(out, odd_rows_only(2 * 8**4 * data))


def test_a_local_variable_that_one_work_item_owns_is_not_uniform():
    configure(hot="never")
    program = build("""kernel void k(global int *out) {
        local int counter;
        int i = get_local_id(0), old = 0;
        if (i == 0) counter = out[0];
        barrier(CLK_LOCAL_MEM_FENCE);
        if (i < 1) old = counter;
        out[i] = 0;
        if (i == 0) counter = 7;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[i] = 10 * old + counter;
    }""")
    assert_array_equal(launch(program.k, (64,), (64,), unset(64)), [-3] + 63 * [7])


def test_restrict_holds_only_within_one_call():
    configure(lanes=1)
    program = build("""void step_once(global int *restrict to, global const int *restrict from) { *to = *from * 3 + 1; }
    kernel void k(global int *out, global const int *places) {
        global int *a = out + places[0], *b = out + places[1];
        for (int i = 0; i < 1000; i++) {
            step_once(a, b);
            global int *other = a; a = b; b = other;
        }
    }""")
    value = 0
    for _ in range(1000):
        value = (3 * value + 1) % 2**32
    assert launch(program.k, (1,), None, np.zeros(2, np.uint32), np.int32([0, 1]))[1] == value


def test_a_pointer_may_walk_down_past_the_start_of_a_private_array():
    configure(hot="never", lanes=8)
    program = build("""kernel void k(global int *out, int count) {
        int values[64], sum = 0;
        for (int i = 0; i < count; i++) values[i] = i + get_global_id(0);
        for (int *p = values + count - 1; p >= values; p -= 1 + (*p & 0x100)) sum += *p;
        out[get_global_id(0)] = sum;
    }""")
    assert_array_equal(launch(program.k, (16,), None, unset(16), 10), 45 + 10 * np.arange(16))


def test_names_of_the_c_library_are_free():
    configure(hot="never")
    program = build("""constant int weft_kernel_code[] = {1, 2}, memset[] = {10, 20};
    __attribute__((noinline)) int isdigit(int x) { return x + 100; }
    __attribute__((noinline)) float sinf(float x) { return x + 1000; }
    kernel void k(global int *out, int count) {
        int i = get_global_id(0);
        __builtin_memset(out + i, 0, count);
        out[i] += weft_kernel_code[i & 1] + memset[i & 1] + isdigit(i) + (int)sinf(0.0f);
    }""")
    assert_array_equal(launch(program.k, (2,), None, unset(2), 4), [1111, 1123])


def test_a_cold_function_may_share_a_callee_with_the_kernel():
    configure(hot="never")
    program = build(
        """__attribute__((noinline)) int pick(int x) {
            volatile int a[8];
            for (int i = 0; i < 8; i++) a[i] = i * x;
            return a[x & 7];
        }
        __attribute__((cold, noinline)) int rare(int x) { return pick(x) + 1; }
        kernel void k(global int *out) { int i = get_global_id(0); out[i] = pick(i) + rare(i); }""",
        "-g",
    )
    assert_array_equal(launch(program.k, (8,), None, unset(8)), 2 * np.arange(8) ** 2 + 1)


def check_conversions_out_of_range(lanes):
    require(not ON_GPU, "conversions that wrap: it saturates")
    configure(hot="never", lanes=lanes)
    program = build("""kernel void k(global uint *out, global const float *in) {
        int i = get_global_id(0);
        float x = in[i];
        vstore4((uint4)((uint)x, (uint)(double)x, (ulong)x, 0), i, out);
        ((global uchar *)out)[16 * i + 12] = x;
        ((global short *)out)[8 * i + 7] = x;
    }""")
    values = np.float32([-1, -300.5, 300.5, 70000, -70000, 0.5, -0.5, 3 * 2**30])
    out = launch(program.k, (8,), None, np.zeros((8, 4), np.uint32), values)
    wrapped = values.astype(np.int64)
    for column in range(3):
        assert_array_equal(out[:, column], wrapped % 2**32)
    assert_array_equal(out[:, 3], wrapped % 2**8 + (wrapped % 2**16 << 16))


def test_conversions_wrap_in_scalar_code():
    check_conversions_out_of_range(1)


def test_conversions_wrap_in_vector_code():
    check_conversions_out_of_range(8)


def test_a_private_array_keeps_a_large_alignment_across_barriers():
    configure(hot="never")
    program = build("""kernel void k(global int *out) {
        int values[3] __attribute__((aligned(2048)));
        volatile size_t address = (size_t)values;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = address % 2048;
    }""")
    assert_array_equal(launch(program.k, (8,), (8,), unset(8)), 0)


def check_lock(attribute):
    configure(hot="never")
    program = build(
        attribute
        + """ void lock(global int *mutex) {
            while (atomic_cmpxchg(mutex, 0, 1)) {}
            mem_fence(CLK_GLOBAL_MEM_FENCE);
        }
        kernel void k(global int *out, global int *state) {
            lock(state);
            int turn = state[1]++;
            mem_fence(CLK_GLOBAL_MEM_FENCE);
            atomic_xchg(state, 0);
            barrier(CLK_GLOBAL_MEM_FENCE);
            out[get_global_id(0)] = turn;
        }"""
    )
    assert_array_equal(np.sort(launch(program.k, (32,), (32,), unset(32), np.int32([0, 0]))), np.arange(32))


def test_what_is_read_under_a_lock_is_not_uniform():
    check_lock("")


def test_a_lock_is_noticed_in_a_function_that_forbids_inlining():
    check_lock("__attribute__((noinline))")


def test_a_long_chain_of_barriers_runs_in_order():
    configure(hot="never")
    step = "ring[i] = v; barrier(CLK_LOCAL_MEM_FENCE); v += ring[(i + 1) % 10]; barrier(CLK_LOCAL_MEM_FENCE);"
    program = build(f"""kernel void k(global int *out, int rounds) {{
        local int ring[10];
        int i = get_local_id(0), v = i;
        if (i >= 10) return;
        for (int round = 0; round < rounds; round++) {{ {step * 9} }}
        out[get_global_id(0)] = v;
    }}""")
    ring = np.arange(10)
    for _ in range(18):
        ring += np.roll(ring, -1)
    assert_array_equal(launch(program.k, (24,), (12,), unset(24), 2), 2 * [*ring, -1, -1])


def check_huge_kernel(hot, options):
    configure(hot, lanes=16)
    steps = range(1, 140)
    body = "".join(
        f"if ((a + {n}) % 5 == 0) b += in[a & 255]; a = a * 3 + b; if (a % 997 == {n}) break; " for n in steps
    )
    source = f"""kernel void k(global uint *out, global const uint *in) {{
        uint i = get_global_id(0), a = in[i], b = i;
        for (uint round = 0; round < 2 + i % 2; round++) {{ {body} }}
        out[i] = a ^ b;
    }}"""
    table = random_ints(256).view(np.uint32)

    def expected(i):
        a, b = int(table[i]), i
        for n in [*steps] * (2 + i % 2):
            b += int(table[a & 255]) * ((a + n) % 2**32 % 5 == 0)
            a = (a * 3 + b) % 2**32
            if a % 997 == n:
                break
        return (a ^ b) % 2**32

    out = launch(build(source, options).k, (256,), None, unset(256), table)
    assert_array_equal(out.view(np.uint32), [expected(i) for i in range(256)])


def test_a_huge_kernel_that_is_compiled_in_pieces_keeps_its_values_and_exits():
    check_huge_kernel("now", "")


def test_a_huge_kernel_keeps_valid_line_tables():
    check_huge_kernel("never", "-g")


def check_narrowing_stores(lanes):
    """The group leaves one lane of its last vector active."""
    configure(lanes=lanes)
    types = {"char": np.int8, "short": np.int16, "int": np.int32, "long": np.int64}
    count = lanes + 1
    for narrow, wide in itertools.combinations(types, 2):
        program = build(f"""kernel void k(global {narrow} *out, global const {wide} *in) {{
            out[get_local_id(0)] = in[get_local_id(0)];
        }}""")
        out = launch(program.k, (count,), (count,), np.full(32, -1, types[narrow]), np.arange(32, dtype=types[wide]))
        assert out.tolist() == [*range(count), *[-1] * (32 - count)], (narrow, wide)


def test_a_narrowing_store_after_four_lanes_spares_its_neighbours():
    check_narrowing_stores(4)


def test_a_narrowing_store_after_eight_lanes_spares_its_neighbours():
    check_narrowing_stores(8)


def test_a_narrowing_store_after_sixteen_lanes_spares_its_neighbours():
    check_narrowing_stores(16)
