"""Kernels that reach each transformation of the vectoriser, in their first and their hot versions."""

import os
import subprocess
import sys
import time

import numpy as np
import pyopencl as cl
import pytest
from numpy.testing import assert_array_equal
from support import FLAGS, build, default_queue, from_device, launch, random_ints, sub_group_size, to_device, unset

VERSIONS = {
    "first": {"WEFT_HOT": "never"},
    "hot": {"WEFT_HOT": "now"},
    "hot-sse": {"WEFT_HOT": "now", "WEFT_CPU_LEVEL": "x86-64-v2"},
    "hot-wide": {"WEFT_HOT": "now", "WEFT_CPU_LANES": "32"},
    "scalar": {"WEFT_HOT": "never", "WEFT_VECTORIZE": "0"},
}


def check_grid_stride_loops():
    program = build("""
        kernel void k(global int *sums, global const int *data, uint n) {
            int sum = 0;
            for (uint i = get_global_id(0); i < n; i += get_global_size(0)) sum += data[i] * (int)(i & 3);
            sums[get_global_id(0)] = sum;
        }""")
    kernel, data = program.k, random_ints(50_000)
    for items, n in [(1024, 50_000), (1000, 49_999), (1024, 700), (5000, 0)]:
        padded = np.zeros(-(-max(n, 1) // items) * items, np.int32)
        padded[:n] = data[:n] * (np.arange(n) & 3)
        sums = launch(kernel, (items,), None, unset(items), data, np.uint32(n))
        assert_array_equal(sums, padded.reshape(-1, items).sum(0))


def check_rows_that_share_loads():
    program = build("""
        kernel void k(global int *c, global const int *a, global const int *b, int rows, int columns, int depth) {
            int x = get_global_id(0), y = get_global_id(1), sum = 0;
            if (x >= columns || y >= rows) return;
            for (int i = 0; i < depth; i++) sum += a[y * depth + i] * b[i * columns + x];
            c[y * columns + x] = sum;
        }""")
    kernel = program.k
    for rows, columns, depth in [(70, 45, 33), (64, 64, 64), (3, 5, 1)]:
        a, b = random_ints(rows, depth), random_ints(depth, columns)
        assert_array_equal(launch(kernel, (80, 80), (16, 16), unset(rows, columns), a, b, rows, columns, depth), a @ b)


def check_clamped_and_periodic_indices():
    program = build("""
        kernel void k(global int *out, global const int *in, int n, uint shift) {
            int i = get_global_id(0);
            out[i] = in[clamp(i - 37, 0, n - 41)] + 2 * in[(i + shift) % n] + 3 * in[(i + 5) & 63]
                   + 5 * in[i / 50] + 7 * in[(uchar)(i + 250)] + 11 * in[n - 1 - i] + 13 * in[(i ^ 5) % n];
        }""")
    kernel, data, i = program.k, random_ints(500), np.arange(500)
    for shift in (0, 499, 123):
        places = [(i - 37).clip(0, 459), (i + shift) % 500, (i + 5) & 63, i // 50, (i + 250) % 256, 499 - i]
        expected = sum(
            weight * data[at] for weight, at in zip([1, 2, 3, 5, 7, 11, 13], [*places, (i ^ 5) % 500], strict=False)
        )
        assert_array_equal(launch(kernel, (500,), None, unset(500), data, 500, np.uint32(shift)), expected)


def check_an_index_that_wraps_within_a_vector():
    program = build("""
        kernel void k(global int *out, global const int *in, uint start) {
            uint wrapped = start + (uint)get_global_id(0);
            out[get_global_id(0)] = wrapped >= start ? in[(ulong)wrapped - start] : -in[wrapped];
        }""")
    data = random_ints(128)
    result = launch(program.k, (128,), (64,), unset(128), data, np.uint32(2**32 - 45))
    assert_array_equal(result, np.concatenate([data[:45], -data[:83]]))


def check_vectors_of_four_words():
    program = build("""
        kernel void k(global int4 *out, global const int4 *in, global const int *order) {
            int i = get_global_id(0);
            int4 sum = in[i].wzyx + (int4)(vload3(i, (global const int *)in), 9);
            if (order[i] & 1) sum += in[order[i]];
            out[order[i]] = sum;
        }""")
    data, order = random_ints(100, 4), np.random.default_rng(3).permutation(100).astype(np.int32)
    expected = unset(100, 4)
    triples = np.column_stack([data.ravel()[:300].reshape(100, 3), np.full(100, 9)])
    expected[order] = data[:, ::-1] + triples + np.where(order[:, None] & 1, data[order], 0)
    assert_array_equal(launch(program.k, (100,), None, unset(100, 4), data, order), expected)


def check_stores_past_the_caches():
    kernel = build("kernel void k(global uint *out, uint skip) { out[get_global_id(0) + skip] = get_global_id(0); }").k
    queue = default_queue()
    count = queue.device.global_mem_cache_size // 4 + 1000
    buffer = cl.Buffer(queue.context, FLAGS.READ_WRITE, 4 * (count + 3))
    for skip in (0, 3):
        kernel(queue, (count,), None, buffer, np.uint32(skip))
        assert np.array_equal(from_device(buffer, np.uint32)[skip : skip + count], np.arange(count, dtype=np.uint32))


def check_narrow_groups():
    kernel = build("""
        kernel void k(global int *out) {
            local int board[64];
            int me = get_local_id(0) + get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_local_id(2));
            board[me] = 100 * get_global_id(2) + 10 * get_global_id(1) + get_global_id(0);
            barrier(CLK_LOCAL_MEM_FENCE);
            int last = get_local_size(0) * get_local_size(1) * get_local_size(2) - 1;
            out[get_global_id(0) + 6 * (get_global_id(1) + 8 * get_global_id(2))] = board[last - me];
        }""").k
    z, y, x = np.indices((4, 8, 6))
    for local in [(1, 8, 4), (2, 4, 2), (3, 4, 4)]:
        mirrored = [at // size * size + size - 1 - at % size for at, size in zip((x, y, z), local, strict=False)]
        expected = mirrored[0] + 10 * mirrored[1] + 100 * mirrored[2]
        assert_array_equal(launch(kernel, (6, 8, 4), local, unset(4, 8, 6)), expected)


def check_a_sub_group_meets_again_after_an_uneven_loop_with_barriers():
    source = """
        kernel __attribute__((intel_reqd_sub_group_size(SIZE))) void k(global int *out, int rounds) {
            int sum = 0, lane = get_sub_group_local_id();
            for (int round = 0; round < rounds; round++) {
                for (int i = 0; i < 3 + lane; i++) {
                    if (i < 3) barrier(CLK_LOCAL_MEM_FENCE);
                    sum += i;
                }
                sum += 1000 * sub_group_reduce_add(lane + round);
            }
            out[get_global_id(0)] = sum;
        }"""
    size = sub_group_size(8)
    expected = [3 * sum(range(3 + lane)) + 3000 * (sum(range(size)) + size) for lane in range(size)]
    kernel = build(source, f"-cl-std=CL3.0 -DSIZE={size}").k
    assert_array_equal(launch(kernel, (4 * size,), (2 * size,), unset(4 * size), 3), expected * 4)


def check_buffers_that_overlap_only_later():
    kernel = build("""
        kernel void k(global int *to, global const int *from) {
            int i = get_global_id(0);
            for (int round = 0; round < 3; round++) to[i] += from[i];
        }""").k
    data = random_ints(256)
    first, second = to_device(data), to_device(data)
    launch(kernel, (256,), None, first, second)
    launch(kernel, (256,), None, second, second)
    assert_array_equal(from_device(first), 4 * data)
    assert_array_equal(from_device(second), 8 * data)


def call_a_tree_too_large_to_inline():
    levels = [
        f"uint f{n}(uint x) {{ return x & 1 ? f{n - 1}(x * 3 + 1) : f{n - 1}(x / 2) + {n}; }}" for n in range(1, 19)
    ]
    source = "uint f0(uint x) { return x; }" + "".join(levels)
    source += "kernel void k(global uint *out) { out[get_global_id(0)] = f18(get_global_id(0)); }"

    def reference(n, x):
        return x if n == 0 else reference(n - 1, (x * 3 + 1) % 2**32) if x & 1 else reference(n - 1, x // 2) + n

    result = launch(build(source).k, (50,), None, np.zeros(50, np.uint32))
    assert_array_equal(result, [reference(18, x) for x in range(50)])


def print_floats():
    program = build(
        """
        kernel void k(global float *data, int n) {
            float x = data[get_global_id(0)], sum = 0;
            for (int i = 1; i < n; i++) sum += x * i + rsqrt(x + i) * sin(x) / (i + 0.3f) + pow(x, 0.3f) * exp(-x);
            data[get_global_id(0)] = sum;
        }""",
        "-cl-fast-relaxed-math",
    )
    print(launch(program.k, (333,), None, np.linspace(0.01, 9, 333, dtype=np.float32), 7).tobytes().hex())


def wait_for_a_hot_version():
    """Launches a kernel until the log, which goes to a file, shows its hot version; then changes what that knows."""
    kernel = build("""
        kernel void k(global int *out, int period) {
            int sum = 0;
            for (int i = 0; i < 100; i++) sum += (get_global_id(0) + i) % period;
            out[get_global_id(0)] = sum;
        }""").k

    def check(period):
        expected = ((np.arange(4096)[:, None] + np.arange(100)) % period).sum(1)
        assert_array_equal(launch(kernel, (4096,), (64,), unset(4096), period), expected)

    deadline = time.monotonic() + 100
    while b"hot version" not in os.pread(2, 4096, 0):
        assert time.monotonic() < deadline
        check(7)
    for period in (7, 7, 9, 7):
        check(period)


def run(names, stderr=subprocess.PIPE, **settings):
    environment = os.environ | settings | {"WEFT_VERIFY": "1", "WEFT_CACHE_MIB": "0"}
    command = [sys.executable, __file__, *names]
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, stderr=stderr, timeout=300, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("version", VERSIONS)
def test_transformations_keep_results(version):
    checks = [name for name in globals() if name.startswith("check_")]
    assert run(checks, **VERSIONS[version]).split() == [name.encode() for name in checks]


def test_code_size_stays_bounded_in_an_exponential_call_tree():
    assert run(["call_a_tree_too_large_to_inline"], WEFT_HOT="never")


def test_every_version_gives_the_same_bits():
    outputs = {run(["print_floats"], **VERSIONS[version]) for version in ("first", "hot", "hot-wide", "scalar")}
    assert len(outputs) == 1


def test_a_kernel_gets_hot_and_stays_right_when_its_argument_changes(tmp_path):
    with (tmp_path / "log").open("w+b") as log:
        run(["wait_for_a_hot_version"], stderr=log, WEFT_LOG="info", WEFT_HOT="auto")
    assert "hot version" in (tmp_path / "log").read_text()


@pytest.mark.isolated
def test_work_items_of_one_group_can_share_a_spin_lock():
    program = build("""
        kernel void k(volatile global int *counter, volatile global int *lock) {
            while (atomic_cmpxchg(lock, 0, 1)) {}
            *counter += 1;
            atomic_xchg(lock, 0);
        }""")
    assert_array_equal(launch(program.k, (256,), (64,), np.zeros(1, np.int32), np.zeros(1, np.int32)), [256])


@pytest.mark.isolated
def test_work_items_of_one_group_can_share_a_ticket_lock():
    program = build("""
        kernel void k(volatile global int *order, volatile global int *tickets) {
            int ticket = atomic_inc(tickets);
            while (tickets[1] != ticket) {}
            order[ticket] = ticket;
            atomic_inc(tickets + 1);
        }""")
    assert_array_equal(launch(program.k, (64,), (64,), unset(64), np.zeros(2, np.int32)), np.arange(64))


if __name__ == "__main__":
    for name in sys.argv[1:]:
        globals()[name]()
        print(name)
