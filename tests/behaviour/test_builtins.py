"""Integer, conversion, relational, selection, load and store built-ins, against Python's exact arithmetic."""

import math

import numpy as np
import pytest
from elementwise import (
    INTEGERS,
    REALS,
    TYPES,
    apply,
    apply_all,
    assert_same_reals,
    edge_integers,
    random_bits,
    sample_reals,
    special_reals,
    with_every_combination,
)
from numpy.testing import assert_array_equal
from support import build, launch

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

ROUNDINGS = {"": math.trunc, "_rte": round, "_rtz": math.trunc, "_rtp": math.ceil, "_rtn": math.floor}


def wrapped(values, dtype):
    return np.array([value % 2**64 for value in values], np.uint64).astype(dtype)


def saturated(value, dtype):
    return min(max(value, np.iinfo(dtype).min), np.iinfo(dtype).max)


@pytest.mark.parametrize("name", INTEGERS)
def test_integer_functions(name):
    dtype = INTEGERS[name]
    bits, limits = np.iinfo(dtype).bits, np.iinfo(dtype)
    edges = np.array([0, 1, 2, limits.max, limits.max - 1, limits.min, limits.min + 1, limits.max // 2 + 1], dtype)
    samples = [random_bits(dtype, 500, seed) >> (np.arange(500) * seed % bits).astype(dtype) for seed in range(3)]
    arrays = with_every_combination([edges] * 3, samples)

    def binary(x):
        return f"{x % 2**bits:0{bits}b}"

    def field(x, y, z):
        """`count` bits from `offset` on, which the kernel keeps within the type in the same way."""
        offset = y % bits
        return binary(x)[::-1][offset : offset + min(z % (2 * bits), bits - offset)][::-1]

    place = f"y & {bits - 1}, min((uint)z & {2 * bits - 1}, {bits} - ((uint)y & {bits - 1}))"
    functions = {
        "abs(x)": lambda x, y, z: abs(x),
        "abs_diff(x, y)": lambda x, y, z: abs(x - y),
        "add_sat(x, y)": lambda x, y, z: saturated(x + y, dtype),
        "sub_sat(x, y)": lambda x, y, z: saturated(x - y, dtype),
        "mad_sat(x, y, z)": lambda x, y, z: saturated(x * y + z, dtype),
        "hadd(x, y)": lambda x, y, z: (x + y) >> 1,
        "rhadd(x, y)": lambda x, y, z: (x + y + 1) >> 1,
        "mul_hi(x, y)": lambda x, y, z: x * y >> bits,
        "mad_hi(x, y, z)": lambda x, y, z: (x * y >> bits) + z,
        "clamp(x, min(y, z), max(y, z))": lambda x, y, z: sorted([x, y, z])[1],
        "clz(x)": lambda x, y, z: bits - len(binary(x).lstrip("0")),
        "ctz(x)": lambda x, y, z: bits - len(binary(x).rstrip("0")),
        "popcount(x)": lambda x, y, z: binary(x).count("1"),
        "rotate(x, y)": lambda x, y, z: int(binary(x)[y % bits :] + binary(x)[: y % bits], 2),
        "bitselect(x, y, z)": lambda x, y, z: x & ~z | y & z,
        "select(x, y, z)": lambda x, y, z: y if z else x,
        "bit_reverse(x)": lambda x, y, z: int(binary(x)[::-1], 2),
        f"bitfield_extract_unsigned(x, {place})": lambda *xyz: int("0" + field(*xyz), 2),
        f"bitfield_extract_signed(x, {place})": lambda *xyz: int("0" + field(*xyz)[:1] * bits + field(*xyz), 2),
        f"bitfield_insert(x, ({name})0, {place})": lambda x, y, z: x ^ int("0" + field(x, y, z), 2) << y % bits,
    }
    results = apply_all([(name, expression) for expression in functions], *arrays)
    for (expression, function), actual in zip(functions.items(), results, strict=True):
        assert_array_equal(actual, wrapped(map(function, *(array.tolist() for array in arrays)), dtype), expression)


def test_packed_dot_products_saturate():
    x, y = random_bits(np.uint32, 500, 0), random_bits(np.uint32, 500, 1)
    z = np.resize(np.array([0, 2**31 - 100, 100 - 2**31], np.int32), 500)
    products = (x.view(np.int8).astype(int) * y.view(np.uint8)).reshape(-1, 4).sum(axis=1)
    actual = apply("int", "dot_acc_sat_4x8packed_su_int(x, y, z)", x, y, z)
    assert_array_equal(actual, np.clip(products + z, -(2**31), 2**31 - 1))


def convertible_values(name):
    dtype = TYPES[name]
    if name in INTEGERS:
        return np.concatenate([edge_integers(dtype), random_bits(dtype, 200, 0)])
    edges = np.concatenate([edge_integers(np.int64), edge_integers(np.uint64)]).astype(dtype)
    # The middle between two halves, and its neighbours, show double rounding.
    ties = np.array([1 + 2**-11, 1 + 3 * 2**-11, 65520, 2**-25], dtype)
    near = [np.nextafter(values, dtype(end)) for values in (edges, ties) for end in (-np.inf, np.inf)]
    return np.concatenate([special_reals(dtype), edges, edges + dtype(0.5), ties, *near, sample_reals(dtype, 400, 0)])


def rounded_real(values, dtype, rounding):
    exact, limits = values.astype(np.longdouble), np.finfo(dtype)
    place = np.maximum(np.frexp(exact)[1] - 1, limits.minexp) - limits.nmant
    to_integer = {"_rtz": np.trunc, "_rtp": np.ceil, "_rtn": np.floor}.get(rounding, np.rint)
    result = np.ldexp(to_integer(np.ldexp(exact, -place)), place)
    most = limits.max if rounding in ("_rtz", "_rtn") else np.inf
    least = limits.min if rounding in ("_rtz", "_rtp") else -np.inf
    return np.where(np.isinf(exact), exact, np.clip(result, least, most)).astype(dtype)


@pytest.mark.parametrize("source", TYPES)
def test_conversions_to_reals_round_as_asked(source):
    x = convertible_values(source)
    cases = [(target, rounding) for target in REALS for rounding in ROUNDINGS]
    results = apply_all([(target, f"convert_{target}{rounding}(x)") for target, rounding in cases], x)
    for (target, rounding), actual in zip(cases, results, strict=True):
        print(target, rounding)
        assert_same_reals(actual, rounded_real(x, REALS[target], rounding), x)


@pytest.mark.parametrize("source", TYPES)
def test_conversions_to_integers_round_and_saturate(source):
    x = convertible_values(source)
    cases = [(target, mode, rounding) for target in INTEGERS for mode in ("", "_sat") for rounding in ROUNDINGS]
    results = apply_all([(target, f"convert_{target}{mode}{rounding}(x)") for target, mode, rounding in cases], x)
    bounded = np.clip(np.nan_to_num(x.astype(float)), -1e30, 1e30) if source in REALS else x
    for (target, mode, rounding), actual in zip(cases, results, strict=True):
        whole = [ROUNDINGS[rounding](value) for value in bounded.tolist()]
        limited = [saturated(value, INTEGERS[target]) for value in whole]
        fits = np.array([a == b for a, b in zip(whole, limited, strict=True)]) & ~np.isnan(x)
        defined = fits | bool(mode or source in INTEGERS)
        expected = wrapped(limited if mode else whole, INTEGERS[target])
        assert_array_equal(actual[defined], expected[defined], f"{target}{mode}{rounding}")


@pytest.mark.parametrize(("real", "integer"), [("half", "short"), ("float", "int"), ("double", "long")])
def test_vector_relations_give_masks_that_select_takes(real, integer):
    x, y = with_every_combination([special_reals(REALS[real])[1:]] * 2, [np.zeros(0, REALS[real])] * 2)
    relations = {
        "isless(x, y)": x < y,
        "isnotequal(x, y)": x != y,
        "islessgreater(x, y)": (x < y) | (x > y),
        "isunordered(x, y)": np.isnan(x) | np.isnan(y),
        "isnormal(x)": np.isfinite(x) & (np.abs(x) >= np.finfo(x.dtype).tiny),
        "signbit(x)": np.signbit(x),
        f"({integer}3)-any(isinf(x))": np.repeat(np.isinf(x).reshape(-1, 3).any(axis=1), 3),
        f"({integer}3)-all(isfinite(x))": np.repeat(np.isfinite(x).reshape(-1, 3).all(axis=1), 3),
    }
    expressions = [
        (real, f"select(x, y, isless(x, y) ^ ({integer})1)"),
        *((integer, relation) for relation in relations),
    ]
    selected, *results = apply_all(expressions, x, y, width=3)
    assert_same_reals(selected, np.where(x < y, y, x), x, y)
    for (relation, expected), actual in zip(relations.items(), results, strict=True):
        assert_array_equal(actual, -expected.astype(int), relation)


def test_shuffles_use_only_the_low_bits_of_their_mask():
    x, y, z = (random_bits(np.uint16, 80, seed).reshape(-1, 8) for seed in range(3))
    expressions = [("ushort", "shuffle(x.lo, z)"), ("ushort", "shuffle2(x, y, z)")]
    single, double = apply_all(expressions, x.ravel(), y.ravel(), z.ravel(), width=8)
    assert_array_equal(single, np.take_along_axis(x, z % 4, axis=1).ravel())
    assert_array_equal(double, np.take_along_axis(np.hstack([x, y]), z % 16, axis=1).ravel())


def test_vector_forms_repeat_scalars_and_write_through_pointers_of_every_space():
    source = """kernel void k(global float4 *parts, global float4 *wholes, global int4 *exponents) {
        float4 x = clamp(parts[0], -2.5f, 100.25f), whole;
        local int4 exponent;
        parts[0] = modf(x, wholes);
        parts[1] = fract(x, &whole) + whole;
        parts[2] = frexp(ldexp(x, 3), &exponent);
        *exponents = exponent;
    }"""
    x = np.array([-2.5, 0.75, 3.5, 100.25], np.float32)
    for standard in ("CL1.2", "CL3.0"):
        parts = np.array([[-7, 0.75, 3.5, 1000]] * 3, np.float32)
        wholes, exponents = np.zeros(4, np.float32), np.zeros(4, np.int32)
        launch(build(source, f"-cl-std={standard}").k, (1,), None, parts, wholes, exponents)
        assert_array_equal(parts, [np.modf(x)[0], x, np.frexp(x)[0]])
        assert_array_equal(wholes, np.trunc(x))
        assert_array_equal(exponents, np.frexp(x)[1] + 3)


def test_three_halves_are_packed_unless_aligned():
    source = """kernel void k(global half *packed, global half *aligned, constant half *in) {
        size_t i = get_global_id(0);
        vstore_half3_rtp(vloada_half3(i, in) + 0x1p-16f, i, packed + 1);
        vstorea_half3(convert_double3(vload_half3(i, in + 1)), i, aligned);
    }"""
    given = np.arange(1, 41).astype(np.float16)
    packed, aligned = np.zeros(32, np.float16), np.zeros((10, 4), np.float16)
    launch(build(source).k, (10,), None, packed, aligned, given)
    assert_array_equal(packed, [0, *np.nextafter(given, np.float16(np.inf)).reshape(10, 4)[:, :3].ravel(), 0])
    assert_array_equal(aligned, np.pad(given[1:31].reshape(10, 3), ((0, 0), (0, 1))))
