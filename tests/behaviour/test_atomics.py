"""Atomic functions, with many work-items of many groups on the same few addresses."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import ON_GPU, build, launch, random_ints, unset

COUNT, GROUP = 6000, 60


@pytest.mark.parametrize(("name", "dtype", "prefix"), [("int", "i4", "atomic"), ("ulong", "u8", "atom")])
def test_no_update_of_a_global_or_local_value_is_lost(name, dtype, prefix):
    source = f"""
        #pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
        #pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
        kernel void k(global {name} *out, global {name} *in, global int *tickets) {{
            local {name} sum;
            {name} x = in[get_global_id(0)];
            if (get_local_id(0) == 0) sum = 0;
            barrier(CLK_LOCAL_MEM_FENCE);
            {prefix}_add(&sum, x);
            barrier(CLK_LOCAL_MEM_FENCE);
            if (get_local_id(0) == 0) {prefix}_sub(&out[0], sum);
            {prefix}_min(&out[1], x);
            {prefix}_max(&out[2], x);
            {prefix}_xor(&out[3], x);
            tickets[get_global_id(0)] = {prefix}_inc(&out[4]);
            for ({name} seen = 0, expected = 1; seen != expected;)
                expected = seen, seen = {prefix}_cmpxchg(&out[5], expected, expected + 3);
        }}"""
    values, tickets = random_ints(COUNT, low=-1000, high=1000).astype(dtype), unset(COUNT)
    out = launch(build(source).k, (COUNT,), (GROUP,), np.zeros(6, dtype), values, tickets)
    reductions = [(-values).sum(), min(values.min(), 0), values.max(), np.bitwise_xor.reduce(values)]
    assert out.tolist() == [*map(int, reductions), COUNT, 3 * COUNT]
    assert_array_equal(np.sort(tickets), np.arange(COUNT))


@pytest.mark.parametrize(("name", "dtype"), [("uint", "u4"), ("long", "i8"), ("float", "f4"), ("double", "f8")])
def test_c11_functions_take_any_order_also_at_run_time(name, dtype):
    source = f"""
        #pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
        #pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
        kernel void k(global atomic_{name} *out, global {name} *in, int order) {{
            {name} x = in[get_global_id(0)];
            atomic_fetch_add_explicit(&out[0], x, order, memory_scope_device);
            atomic_fetch_max(&out[1], x);
            atomic_fetch_add(&out[3], atomic_exchange_explicit(&out[2], x, memory_order_acq_rel));
            {name} seen = atomic_load_explicit(&out[4], memory_order_relaxed);
            while (!atomic_compare_exchange_weak(&out[4], &seen, seen + 2)) {{}}
        }}"""
    kernel, values = build(source, "-cl-std=CL3.0").k, random_ints(COUNT).astype(dtype)
    for order in (0, 2, 3, 4, 5):
        out = launch(kernel, (COUNT,), (GROUP,), np.zeros(5, dtype), values, order)
        assert [out[0], out[1], out[2] + out[3], out[4]] == [values.sum(), values.max(), values.sum(), 2 * COUNT]


def test_half_atomics_leave_their_neighbours_alone_and_ignore_nan():
    source = """
        #pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(global atomic_half *out) {
            size_t i = get_global_id(0);
            atomic_fetch_add(&out[i % 3], (half)1);
        #ifdef __opencl_c_ext_fp16_global_atomic_min_max
            atomic_fetch_min(&out[3], i % 2 ? (half)NAN : -(half)(i % 100));
        #endif
        }"""
    out = launch(build(source, "-cl-std=CL3.0").k, (COUNT,), (GROUP,), np.zeros(5, np.float16))
    assert_array_equal(out, [2000, 2000, 2000, 0 if ON_GPU else -98, 0])


def test_no_subtraction_from_the_first_half_of_a_buffer_is_lost():
    source = """
        #pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(global atomic_half *out) { atomic_fetch_sub(out, (half)1); }"""
    out = launch(build(source, "-cl-std=CL3.0").k, (2000,), (50,), np.zeros(2, np.float16))
    assert_array_equal(out, [-2000, 0])


def test_one_work_item_wins_each_flag():
    source = """
        kernel void k(global atomic_int *winners, global atomic_flag *flags) {
            size_t i = get_global_id(0) % 7;
            if (!atomic_flag_test_and_set(&flags[i])) atomic_fetch_add(&winners[i], 1);
        }"""
    zeros = np.zeros(7, np.int32)
    assert_array_equal(launch(build(source, "-cl-std=CL3.0").k, (COUNT,), (GROUP,), zeros, zeros.copy()), 1)


def test_atomic_sums_of_floats_keep_denormals():
    source = """
        kernel void k(global atomic_float *out, global const float *operands) {
            size_t i = get_global_id(0) % 4;
            if (i == 3) atomic_fetch_sub(&out[i], operands[i]);
            else atomic_fetch_add_explicit(&out[i], operands[i], memory_order_relaxed, memory_scope_device);
        }"""
    least = np.finfo(np.float32).smallest_subnormal
    first, operands = np.float32([0, least, 0, least]), np.float32([least, 0, 1, least])
    out = launch(build(source, "-cl-std=CL3.0").k, (COUNT,), (GROUP,), first.copy(), operands)
    assert_array_equal(out, first + np.float32([1, 1, 1, -1]) * operands * np.float32(COUNT // 4))
