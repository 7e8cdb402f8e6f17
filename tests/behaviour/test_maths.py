"""The maths built-ins against the C library's functions of long doubles, within the specification's limits."""

import ctypes
import os
import platform
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from elementwise import (
    REALS,
    apply,
    apply_all,
    assert_same_reals,
    sample_reals,
    special_reals,
    with_every_combination,
)
from numpy.testing import assert_allclose, assert_array_equal
from support import ON_GPU

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
every_real = pytest.mark.parametrize("real", REALS)

SAMPLES = int(os.environ.get("WEFT_TEST_MATHS_SAMPLES", "20000"))
PI = 4 * np.arctan(np.longdouble(1))


def from_libm(name):
    """Only for functions whose limit dwarfs the error of a double."""
    function = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)((name, ctypes.CDLL("libm.so.6")))
    return lambda x: np.array([function(value) for value in x.astype(float).tolist()], np.longdouble)


def sinpi(x):
    whole = np.rint(x)
    return np.where(x == whole, 0 * x, np.sin(PI * (x - whole)) * (1 - 2 * np.mod(whole, 2)))


def cospi(x):
    return sinpi(0.5 - np.mod(np.abs(x), 2)) + 0


def powr(x, y):
    return np.where(x < 0, np.nan, np.where(np.isnan(y * np.log(np.abs(x))), np.nan, np.power(np.abs(x), y)))


def rootn(x, n):
    root = np.power(np.abs(x), 1 / n)
    return np.where(np.mod(n, 2) == 1, np.copysign(root, x), np.where((n == 0) | (x < 0), np.nan, root))


def remainder(x, y):
    rest, divisor = np.where(np.isinf(y), np.abs(x) + 0 * x, np.fmod(np.abs(x), 2 * np.abs(y))), np.abs(y)
    rest = np.where(2 * rest >= 3 * divisor, rest - 2 * divisor, np.where(2 * rest > divisor, rest - divisor, rest))
    return np.where(np.signbit(x), -rest, rest)


# Each function's limit in ulp for floats and doubles, and its reference. A limit of 0 means correctly rounded.
UNARY = {
    "acos": (4, np.arccos),
    "acosh": (4, np.arccosh),
    "acospi": (5, lambda x: np.arccos(x) / PI),
    "asin": (4, np.arcsin),
    "asinh": (4, np.arcsinh),
    "asinpi": (5, lambda x: np.arcsin(x) / PI),
    "atan": (5, np.arctan),
    "atanh": (5, np.arctanh),
    "atanpi": (5, lambda x: np.arctan(x) / PI),
    "cbrt": (2, np.cbrt),
    "ceil": (0, np.ceil),
    "cos": (4, np.cos),
    "cosh": (4, np.cosh),
    "cospi": (4, cospi),
    "erf": (16, from_libm("erf")),
    "erfc": (16, from_libm("erfc")),
    "exp": (3, np.exp),
    "exp2": (3, np.exp2),
    "exp10": (3, lambda x: 10**x),
    "expm1": (3, np.expm1),
    "fabs": (0, np.abs),
    "floor": (0, np.floor),
    "log": (3, np.log),
    "log2": (3, np.log2),
    "log10": (3, np.log10),
    "log1p": (2, np.log1p),
    "logb": (0, from_libm("logb")),
    "rint": (0, np.rint),
    "round": (0, from_libm("round")),
    "rsqrt": (2, lambda x: 1 / np.sqrt(x)),
    "sin": (4, np.sin),
    "sinh": (4, np.sinh),
    "sinpi": (4, sinpi),
    "sqrt": (0.5, np.sqrt),
    "tan": (5, np.tan),
    "tanh": (5, np.tanh),
    "tanpi": (6, lambda x: sinpi(x) / cospi(x)),
    "tgamma": (16, from_libm("tgamma")),
    "trunc": (0, np.trunc),
}
BINARY = {
    "atan2": (6, np.arctan2),
    "atan2pi": (6, lambda x, y: np.arctan2(x, y) / PI),
    "copysign": (0, np.copysign),
    "fdim": (0.5, lambda x, y: np.where(x <= y, 0, x - y)),
    "fmod": (0, np.fmod),
    "hypot": (4, np.hypot),
    "pow": (16, np.power),
    "powr": (16, powr),
    "remainder": (0, remainder),
}
WITH_INTEGER = {
    "ldexp": (0, lambda x, n: np.ldexp(x, np.clip(n, -5000, 5000).astype(int))),
    "pown": (16, np.power),
    "rootn": (16, rootn),
}
HALF_LIMIT = 1


def real_arguments(real, count, samples=SAMPLES):
    dtype = REALS[real]
    return with_every_combination(
        [special_reals(dtype)] * count, [sample_reals(dtype, samples, seed) for seed in range(count)]
    )


def assert_within(limit, actual, reference, *arguments):
    """Zeros, infinities and NaNs must be exact."""
    exact = reference(*(array.astype(np.longdouble) for array in arguments))
    rounded, limits = exact.astype(actual.dtype), np.finfo(actual.dtype)
    special = (exact == 0) | ~np.isfinite(exact) | (limit == 0)
    assert_same_reals(actual[special], rounded[special], *(array[special] for array in arguments))

    beyond = np.ldexp(np.longdouble(1), limits.maxexp)
    exact = np.clip(exact, -beyond, beyond)
    unit = np.ldexp(np.longdouble(limits.eps), np.clip(np.frexp(exact)[1] - 1, limits.minexp, limits.maxexp - 1))
    errors = np.where(special, 0, np.abs(np.clip(actual.astype(np.longdouble), -beyond, beyond) - exact) / unit)
    worst = np.argmax(errors)
    print(f"{errors[worst]:.2f} ulp")
    if actual.dtype == np.float16:
        limit = min(limit, HALF_LIMIT)
    assert errors[worst] <= limit, f"{actual[worst]!r} for {exact[worst]} at {[array[worst] for array in arguments]}"


@every_real
@pytest.mark.parametrize("name", UNARY)
def test_unary_function_is_within_its_limit(name, real):
    (x,) = real_arguments(real, 1)
    limit, reference = UNARY[name]
    assert_within(limit, apply(real, f"{name}(x)", x), reference, x)


@every_real
@pytest.mark.parametrize("name", BINARY)
def test_binary_function_is_within_its_limit(name, real):
    x, y = real_arguments(real, 2)
    limit, reference = BINARY[name]
    assert_within(limit, apply(real, f"{name}(x, y)", x, y), reference, x, y)


@every_real
@pytest.mark.parametrize("name", WITH_INTEGER)
def test_function_of_an_integer_is_within_its_limit(name, real):
    random = np.random.default_rng(1)
    extremes = np.array([0, 1, -1, 2, -2, 3, -3, 2**24 + 1, 2**31 - 1, -(2**31)], np.int32)
    integers = (random.integers(-(2**31), 2**31, SAMPLES) >> random.integers(0, 31, SAMPLES)).astype(np.int32)
    x, n = with_every_combination(
        [special_reals(REALS[real]), extremes], [sample_reals(REALS[real], SAMPLES, 0), integers]
    )
    limit, reference = WITH_INTEGER[name]
    assert_within(limit, apply(real, f"{name}(x, y)", x, n), reference, x, n)


@every_real
def test_powers_near_the_ends_of_the_range_are_within_their_limit(real):
    random, dtype = np.random.default_rng(2), REALS[real]
    x = random.uniform(0.6, 1.5, SAMPLES).astype(dtype)
    y = (random.uniform(0.9, 1.05, SAMPLES) * random.choice([-1, 1], SAMPLES) * np.finfo(dtype).maxexp).astype(dtype)
    y = y / np.log2(x)
    assert_within(16, apply(real, "pow(x, y)", x, y), np.power, x, y)


@pytest.mark.parametrize("real", ["float", "double"])
def test_angles_near_multiples_of_a_right_angle_keep_their_precision(real):
    random = np.random.default_rng(3)
    x = (np.rint(2.0 ** random.uniform(0, 40, SAMPLES)) * PI / 2).astype(REALS[real])
    expressions = [(real, "sincos(x, &cosine)"), (real, "cosine"), (real, "tan(x)")]
    results = apply_all(expressions, x, declarations=f"{real} cosine;")
    for name, actual in zip(["sin", "cos", "tan"], results, strict=True):
        assert_within(UNARY[name][0], actual, UNARY[name][1], x)


@pytest.mark.parametrize("real", ["float", "double"])
def test_results_that_people_expect_to_be_exact_are_exact(real):
    n = np.arange(11).astype(REALS[real])
    expected = {
        "pow(0 * x + 2, x)": 2**n,
        "pow(0 * x + 10, x)": 10**n,
        "pow(x, 0 * x + 3)": n**3,
        "exp2(x)": 2**n,
        "log2(exp2(x))": n,
        "log10(pow(0 * x + 10, x))": n,
        "cbrt(x * x * x)": n,
        "hypot(3 * x, 4 * x)": 5 * n,
        "cos(0 * x) + erfc(0 * x) + exp(0 * x)": 3 + 0 * n,
    }
    results = apply_all([(real, expression) for expression in expected], n)
    for (expression, values), actual in zip(expected.items(), results, strict=True):
        assert_array_equal(actual, values, expression)


def rounded_fraction(value, dtype):
    limits = np.finfo(dtype)
    exponent = abs(value.numerator).bit_length() - value.denominator.bit_length()
    exponent -= abs(value) < Fraction(2) ** exponent
    place = max(exponent, limits.minexp) - limits.nmant
    return np.ldexp(np.longdouble(round(abs(value) / Fraction(2) ** place)), place) * (1 if value > 0 else -1)


@every_real
def test_fma_rounds_once(real):
    dtype = REALS[real]
    x, y, z = (sample_reals(dtype, SAMPLES // 4, seed) for seed in range(3))
    z[::3] = -(x * y)[::3]
    x, y, z = with_every_combination([special_reals(dtype)[::2]] * 3, [x, y, z])
    expected = x.astype(np.longdouble) * y + z
    for i in np.flatnonzero(np.isfinite(expected)):
        exact = Fraction(float(x[i])) * Fraction(float(y[i])) + Fraction(float(z[i]))
        if exact:
            expected[i] = rounded_fraction(exact, dtype)
    assert_same_reals(apply(real, "fma(x, y, z)", x, y, z), expected.astype(dtype), x, y, z)


@every_real
def test_numbers_are_taken_apart_exactly(real):
    x, y = real_arguments(real, 2)
    finite, dtype = np.isfinite(x), REALS[real]
    below_one = np.nextafter(dtype(1), dtype(0))
    expected = [
        (real, "frexp(x, &n)", np.frexp(x)[0]),
        ("int", "n", np.where(finite, np.frexp(x)[1], 0)),
        ("int", "isfinite(x) && x != 0 ? ilogb(x) : 0", np.where(finite & (x != 0), np.frexp(x)[1] - 1, 0)),
        ("int", "ilogb(x) == (x == 0 ? FP_ILOGB0 : isnan(x) ? FP_ILOGBNAN : INT_MAX)", ~finite | (x == 0)),
        (real, "modf(x, &whole)", np.modf(x)[0]),
        (real, "whole", np.trunc(x)),
        (real, "fabs(fract(x, &whole))", np.where(np.isinf(x), 0, np.minimum(x - np.floor(x), below_one))),
        (real, "whole", np.floor(x)),
        (real, "x == y ? y : nextafter(x, y)", np.where(x == y, y, np.nextafter(x, y))),
        (real, "remquo(x, y, &n)", remainder(x.astype(np.longdouble), y.astype(np.longdouble))),
        (real, "fmin(x, y) + 0", np.fmin(x, y) + 0),
        (real, "fmax(x, y) + 0", np.fmax(x, y) + 0),
        (real, "fabs(maxmag(x, y))", np.fmax(np.abs(x), np.abs(y))),
        (real, "fabs(minmag(x, y))", np.fmin(np.abs(x), np.abs(y))),
    ]
    results = apply_all([row[:2] for row in expected], x, y, declarations=f"int n; {real} whole;")
    for (_, expression, values), actual in zip(expected, results, strict=True):
        print(expression)
        assert_same_reals(actual, values, x, y)


@every_real
def test_fmin_and_fmax_ignore_a_signalling_nan(real):
    x = np.arange(-20, 20).astype(REALS[real])
    infinities = np.full_like(x, np.inf)
    y = (infinities.view(f"u{x.itemsize}") + 1).view(x.dtype)
    for actual in apply_all(
        [(real, f"{name}({order})") for name in ("fmin", "fmax") for order in ("x, y", "y, x")], x, y
    ):
        assert_array_equal(actual, x)


@pytest.mark.parametrize("real", ["float", "double"])
def test_lgamma_gives_the_logarithm_and_the_sign(real):
    x = np.random.default_rng(4).uniform(-20, 100, 2000).astype(REALS[real])
    logarithm, sign = apply_all([(real, "lgamma_r(x, &sign)"), ("int", "sign")], x, declarations="int sign;")
    tolerance = 100 * np.finfo(x.dtype).eps
    assert_allclose(logarithm, from_libm("lgamma")(x), rtol=tolerance, atol=tolerance)
    assert_array_equal(sign, np.sign(from_libm("tgamma")(x)))


@every_real
@pytest.mark.parametrize("width", [2, 3, 4])
def test_lengths_neither_overflow_nor_underflow(real, width):
    random, limits = np.random.default_rng(5), np.finfo(REALS[real])
    scales = 2.0 ** random.integers(limits.minexp - limits.nmant - 1, limits.maxexp - 2, (2000, width))
    scales[::2] = scales[::2, :1]
    vectors = (random.uniform(-1, 1, (2000, width)) * scales).astype(REALS[real])
    expressions = [(real, f"({real}{width})length(x)"), (real, "normalize(x)")]
    lengths, directions = apply_all(expressions, vectors.ravel(), width=width)
    exact = np.repeat(np.sqrt((vectors.astype(np.longdouble) ** 2).sum(axis=1)), width)
    assert_within(2.75, lengths, lambda x: exact, vectors.ravel())
    assert_within(2 + width, directions, lambda x: np.where(exact == 0, x, x / exact), vectors.ravel())


def test_native_functions_keep_about_twenty_bits():
    x = np.random.default_rng(6).uniform(0.01, 20, 5000).astype(np.float32)
    names = ["cos", "exp", "exp2", "exp10", "log", "log2", "log10", "rsqrt", "sin", "sqrt"]
    for name, actual in zip(names, apply_all([("float", f"native_{name}(x)") for name in names], x), strict=True):
        assert_allclose(actual, UNARY[name][1](x.astype(float)), rtol=4e-6, atol=4e-6 if ON_GPU else 1e-6, err_msg=name)


@pytest.mark.skipif(ON_GPU or platform.machine() != "x86_64", reason="levels are x86-64's")
@pytest.mark.skipif("WEFT_CPU_LEVEL" in os.environ, reason="the level is already chosen")
def test_all_of_this_holds_with_no_fused_multiply_add():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    environment = os.environ | {"WEFT_CPU_LEVEL": "x86-64-v2"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout
