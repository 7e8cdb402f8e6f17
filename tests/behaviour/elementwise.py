"""Applies an OpenCL C expression to arrays, and makes awkward numbers to apply it to."""

import numpy as np
from support import build, launch

INTEGERS = {
    "char": np.int8,
    "uchar": np.uint8,
    "short": np.int16,
    "ushort": np.uint16,
    "int": np.int32,
    "uint": np.uint32,
    "long": np.int64,
    "ulong": np.uint64,
}
REALS = {"half": np.float16, "float": np.float32, "double": np.float64}
TYPES = INTEGERS | REALS
NAMES = {np.dtype(dtype): name for name, dtype in TYPES.items()}


def apply_all(expressions, *arrays, width=1, declarations=""):
    """The values of (type, expression) pairs in x, y and z. A work-item takes `width` elements of each array."""
    suffix = width if width > 1 else ""
    outputs = [np.zeros(arrays[0].size, TYPES[result]) for result, _ in expressions]
    parameters = [f"global {NAMES[array.dtype]} *p{n}" for n, array in enumerate([*arrays, *outputs])]
    lines = ["size_t i = get_global_id(0);", declarations]
    for n, array in enumerate(arrays):
        load = f"vload{width}(i, p{n})" if suffix else f"p{n}[i]"
        lines.append(f"{NAMES[array.dtype]}{suffix} {'xyz'[n]} = {load};")
    for n, (_, expression) in enumerate(expressions, len(arrays)):
        lines.append(f"vstore{width}(({expression}), i, p{n});" if suffix else f"p{n}[i] = ({expression});")
    body = "\n".join(lines)
    source = f"#pragma OPENCL EXTENSION cl_khr_fp16 : enable\nkernel void k({', '.join(parameters)}) {{\n{body}\n}}"
    launch(build(source, "-cl-std=CL3.0").k, (arrays[0].size // width,), None, *arrays, *outputs)
    return outputs


def apply(result, expression, *arrays, **options):
    return apply_all([(result, expression)], *arrays, **options)[0]


def random_bits(dtype, count, seed):
    return np.frombuffer(np.random.default_rng(seed).bytes(count * np.dtype(dtype).itemsize), dtype).copy()


def edge_integers(dtype):
    limits = np.iinfo(dtype)
    powers = [sign * (1 << bit) + step for sign in (1, -1) for bit in range(65) for step in (-1, 0, 1)]
    return np.array(sorted({value for value in powers if limits.min <= value <= limits.max}), dtype)


def special_reals(dtype):
    limits = np.finfo(dtype)
    tiny = [limits.smallest_subnormal, 3 * limits.smallest_subnormal, limits.tiny / 2, limits.tiny, limits.eps]
    plain = [0, 0.25, 0.5, 1 - limits.epsneg, 1, 1 + limits.eps, 1.5, 2, 2.5, 3, 10, np.pi / 2, np.pi]
    huge = [1 / limits.eps - 1, 1 / limits.eps + 1, 2 / limits.eps, limits.max / 2, limits.max, np.inf]
    values = np.array(tiny + plain + huge, dtype)
    return np.concatenate([values, -values, np.array([np.nan], dtype)])


def sample_reals(dtype, count, seed):
    """Any bits, denormals, and numbers spread evenly over ranges in which the maths functions change."""
    random = np.random.default_rng(seed)
    ranges = [np.finfo(dtype).tiny, 1, 2, 10, 200, 1100, 6e4 if dtype == np.float16 else 2e6]
    share = count // (len(ranges) + 3)
    spread = [random.uniform(-1, 1, share) * bound for bound in ranges]
    near_one = 1 + random.uniform(-1, 1, share) * 2.0 ** random.integers(-20, 0, share)
    values = np.concatenate([*spread, near_one]).astype(dtype)
    values = np.concatenate([values, random_bits(dtype, count - values.size, seed)])
    return random.permutation(np.where(np.isnan(values), dtype(np.nan), values))


def with_every_combination(specials, samples):
    """Columns of arguments: every combination of the special values, and then the samples."""
    grids = np.meshgrid(*specials)
    return [np.concatenate([grid.ravel(), sample]) for grid, sample in zip(grids, samples, strict=True)]


def assert_same_reals(actual, expected, *arguments):
    """Equal in value and in the sign of zero. All NaNs count as one."""
    right = ((actual == expected) & (np.signbit(actual) == np.signbit(expected))) | (
        np.isnan(actual) & np.isnan(expected)
    )
    wrong = [(actual[i], expected[i], [array[i] for array in arguments]) for i in np.flatnonzero(~right)[:5]]
    assert not wrong, f"(result, expected, arguments): {wrong}"
