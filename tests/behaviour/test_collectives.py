"""Sub-group and work-group functions, and async copies, in groups whose last sub-group is short."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import build, launch, random_ints, sub_group_size, unset

TYPES = {"char": "i1", "ushort": "u2", "int": "i4", "ulong": "u8", "half": "f2", "float": "f4", "double": "f8"}
OPERATIONS = {"add": np.add, "min": np.minimum, "max": np.maximum}
COLLECTIVES = ["reduce", "scan_inclusive", "scan_exclusive"]
GROUP, GROUPS = 45, 3


def evaluate(expressions, values, name="int", size=None, condition="true"):
    """One row for each expression of the work-item's `x`, and -1 where `condition` does not hold."""
    attribute = f"__attribute__((intel_reqd_sub_group_size({size})))" if size else ""
    stores = "\n".join(f"out[{row} * get_global_size(0) + i] = {text};" for row, text in enumerate(expressions))
    source = f"""
        #pragma OPENCL EXTENSION cl_khr_fp16 : enable
        {attribute} kernel void k(global {name} *out, global {name} *in) {{
            size_t i = get_global_id(0);
            {name} x = in[i];
            if ({condition}) {{ {stores} }}
        }}"""
    out = unset(len(expressions), len(values)).astype(values.dtype)
    return launch(build(source, "-cl-std=CL3.0").k, (len(values),), (GROUP,), out, values)


def inputs(name="int"):
    return random_ints(GROUPS * GROUP, low=-9, high=30).astype(TYPES[name])


def runs(size):
    """The global ids in each run of `size` work-items of each group."""
    for group in np.arange(GROUPS * GROUP).reshape(GROUPS, GROUP):
        yield from np.split(group, range(size, GROUP, size))


def collect(collective, operation, values):
    scan = OPERATIONS[operation].accumulate(values, dtype=values.dtype)
    if collective == "scan_exclusive":
        limits = np.iinfo(values.dtype) if values.dtype.kind != "f" else None
        least, greatest = (limits.min, limits.max) if limits else (-np.inf, np.inf)
        scan = np.roll(scan, 1)
        scan[0] = {"add": 0, "min": greatest, "max": least}[operation]
    return np.full_like(scan, scan[-1]) if collective == "reduce" else scan


def check_collectives(prefix, name, size, active=None, **options):
    values = inputs(name)
    pairs = [(collective, operation) for collective in COLLECTIVES for operation in OPERATIONS]
    results = evaluate([f"{prefix}{one}_{other}(x)" for one, other in pairs], values, name, **options, size=size)
    for pair, row in zip(pairs, results, strict=True):
        for run in runs(size or GROUP):
            lanes = run if active is None else run[active(values[run])]
            if len(lanes):
                assert_array_equal(row[lanes], collect(*pair, values[lanes]), str(pair))


@pytest.mark.parametrize(("name", "size"), [("char", 32), ("int", 8), ("ulong", 16), ("half", 16), ("double", 8)])
def test_sub_groups_reduce_and_scan(name, size):
    check_collectives("sub_group_", name, sub_group_size(size))


@pytest.mark.parametrize(("name", "size"), [("ushort", 16), ("int", 32), ("float", 8), ("ulong", 8)])
def test_non_uniform_scans_skip_inactive_lanes(name, size):
    check_collectives("sub_group_non_uniform_", name, sub_group_size(size), lambda x: x > 12, condition="x > 12")


@pytest.mark.parametrize("name", ["int", "ulong", "half", "float"])
def test_work_groups_reduce_and_scan(name):
    check_collectives("work_group_", name, None)


def test_work_group_functions_follow_each_other_in_three_dimensions():
    source = """
        kernel void k(global int4 *out) {
            int i = get_local_linear_id(), sum = 0;
            for (int round = 0; round < 3; round++)
                sum += work_group_broadcast(work_group_scan_exclusive_add((long)i), round, 1, 2);
            out[i] = (int4)(sum, work_group_any(i == 59), work_group_all(i), work_group_all(i + 2));
        }"""
    out = launch(build(source, "-cl-std=CL3.0").k, (5, 4, 3), (5, 4, 3), unset(60, 4))
    assert_array_equal(out[:, 0], sum(sum(range(45 + step)) for step in range(3)))
    assert_array_equal(out[:, 1:] != 0, [[True, False, True]] * 60)


@pytest.mark.parametrize("size", [8, 16, 32])
def test_votes_ballots_and_clusters_see_only_active_lanes(size):
    values, size = inputs(), sub_group_size(size)
    models = {
        "get_sub_group_local_id()": lambda x, lanes: lanes,
        "sub_group_ballot(x & 1).x": lambda x, lanes: np.int64(((x & 1) << lanes).sum()).astype(np.int32),
        "sub_group_ballot_exclusive_scan(sub_group_ballot(1))": lambda x, lanes: np.arange(len(x)),
        "sub_group_ballot_find_msb(sub_group_ballot(1))": lambda x, lanes: lanes[-1],
        "!!sub_group_elect()": lambda x, lanes: lanes == lanes[0],
        "sub_group_broadcast_first(x)": lambda x, lanes: x[0],
        "!!sub_group_non_uniform_all_equal(x > 5) + 2 * !!sub_group_non_uniform_any(x <= 5)": lambda x, lanes: 1,
        "sub_group_non_uniform_scan_inclusive_xor(x)": lambda x, lanes: np.bitwise_xor.accumulate(x),
        "!!sub_group_non_uniform_scan_inclusive_logical_xor(x & 2)": lambda x, lanes: np.cumsum(x >> 1) & 1,
        "sub_group_clustered_reduce_mul(x, 4)": lambda x, lanes: [x[lanes // 4 == n // 4].prod() for n in lanes],
    }
    results = evaluate(list(models), values, size=size, condition="x > 5")
    for (text, model), row in zip(models.items(), results, strict=True):
        for run in runs(size):
            (lanes,) = np.nonzero(values[run] > 5)
            assert_array_equal(row[run[lanes]], model(values[run[lanes]], lanes), text)


@pytest.mark.parametrize(("name", "size"), [("int", 8), ("double", 16), ("float", 32)])
def test_shuffles_take_the_named_lane(name, size):
    values, size = inputs(name), sub_group_size(size)
    sources = {
        "sub_group_broadcast(x, 2)": lambda lane: lane * 0 + 2,
        "sub_group_shuffle(x, get_sub_group_local_id() / 3)": lambda lane: lane // 3,
        "sub_group_shuffle_xor(x, 5)": lambda lane: lane ^ 5,
        "sub_group_shuffle_up(x, 3)": lambda lane: lane - 3,
        "sub_group_shuffle_down(x, 1)": lambda lane: lane + 1,
        "sub_group_rotate(x, -3)": lambda lane: (lane - 3) % size,
        "sub_group_clustered_rotate(x, 1, 4)": lambda lane: lane // 4 * 4 + (lane + 1) % 4,
        f"fabs((double)intel_sub_group_shuffle_down(x + 9, -x - 9, {size // 2})) - 9": lambda lane: lane ^ size // 2,
    }
    for (text, source), row in zip(sources.items(), evaluate(list(sources), values, name, size), strict=True):
        for run in runs(size):
            lanes = source(np.arange(len(run)))
            defined = (lanes >= 0) & (lanes < len(run))
            assert_array_equal(row[run[defined]], values[run[lanes[defined]]], text)


def test_sub_groups_are_runs_of_the_linear_id():
    source = """
        __attribute__((intel_reqd_sub_group_size(SIZE))) kernel void k(global uint4 *out) {
            out[get_local_linear_id()] =
                (uint4)(get_sub_group_id(), get_sub_group_local_id(), get_sub_group_size(), get_num_sub_groups());
        }"""
    size = sub_group_size(8)
    out = launch(build(source, f"-cl-std=CL3.0 -DSIZE={size}").k, (3, 5, 6), (3, 5, 6), unset(90, 4))
    parts = np.split(np.arange(90), range(size, 90, size))
    assert_array_equal(out, [[i // size, i % size, len(parts[i // size]), len(parts)] for i in range(90)])


def test_block_reads_and_writes_stride_by_the_sub_group():
    source = """
        __attribute__((intel_reqd_sub_group_size(SIZE))) kernel void k(global uint *out, global uint *in) {
            uint offset = 4 * SIZE * get_sub_group_id();
            intel_sub_group_block_write4(out + offset, intel_sub_group_block_read4(in + offset).wzyx);
        }"""
    size = sub_group_size(8)
    values, kernel = random_ints(3, 4, size), build(source, f"-DSIZE={size}").k
    assert_array_equal(launch(kernel, (3 * size,), (3 * size,), unset(3, 4, size), values), values[:, ::-1])


@pytest.mark.parametrize(("name", "dtype", "width"), [("uchar", "u1", 1), ("short3", "i2", 4), ("double8", "f8", 8)])
def test_async_copies_gather_and_scatter_with_strides(name, dtype, width):
    source = f"""
        kernel void k(global {name} *out, global {name} *in) {{
            local {name} tile[50];
            event_t event = async_work_group_strided_copy(tile, in, 20, 3, 0);
            event = async_work_group_copy(tile + 20, in + 60, 30, event);
            wait_group_events(1, &event);
            event = async_work_group_strided_copy(out, tile, 50, 2, 0);
            wait_group_events(1, &event);
        }}"""
    values = random_ints(90, width).astype(dtype)
    expected = np.zeros((100, width), dtype)
    expected[::2] = np.concatenate([values[:60:3], values[60:]])
    assert_array_equal(launch(build(source).k, (7, 3), (7, 3), np.zeros_like(expected), values), expected)
