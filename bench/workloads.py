"""Kernels written as people write them for GPUs, each with an independent numpy reference."""

import math

import numpy as np
from case import Case, Image, Out, floats, rng, side, words

I32, U32, F32 = np.int32, np.uint32, np.float32


def triad(scale: int) -> Case:
    n = 16_000_003 * min(scale, 16)
    a, b = floats(n), floats(n, seed=1)
    return Case([Out(n, F32), a, b, F32(3), I32(n)], (-(-n // 256) * 256,), (256,), lambda: a + 3 * b, 1e-6)


def stencil(scale: int) -> Case:
    n = side(2048, scale)
    grid = floats(n, n)

    def expected() -> np.ndarray:
        out = grid.copy()
        out[1:-1, 1:-1] += grid[1:-1, :-2] + grid[1:-1, 2:] + grid[:-2, 1:-1] + grid[2:, 1:-1]
        out[1:-1, 1:-1] *= 0.2
        return out

    return Case([Out(n * n, F32), grid, I32(n), I32(n)], (n, n), (16, 16), expected, 1e-6)


def matmul_naive(scale: int) -> Case:
    n = side(576, scale, 3)
    a, b = floats(n, n), floats(n, n, seed=1)
    return Case([Out(n * n, F32), a, b, I32(n)], (n, n), (16, 16), lambda: a.astype(float) @ b, 1e-5)


def matmul_tiled(scale: int) -> Case:
    return matmul_naive(scale)


def reduce(scale: int) -> Case:
    keys = words(scale << 22)
    groups = keys.reshape(-1, 256)
    return Case([Out(len(groups), U32), keys], keys.shape, (256,), lambda: groups.sum(1, dtype=U32))


def scan(scale: int) -> Case:
    keys = words(scale << 22)
    return Case([Out(keys.size, U32), keys], keys.shape, (256,), lambda: keys.reshape(-1, 256).cumsum(1, dtype=U32))


def grid_stride(scale: int) -> Case:
    items = 16384 * min(scale, 16)
    a, b = floats(500, items), floats(500, items, seed=1)
    return Case([Out(items, F32), a, b, U32(a.size)], (items,), (128,), lambda: (a * b).sum(0, dtype=float), 1e-5)


def histogram(scale: int) -> Case:
    data = rng().integers(0, 256, scale << 23, dtype=np.uint8)
    return Case([Out(256, U32, fill=0), data], (data.size // 64,), (256,), lambda: np.bincount(data))


def transpose(scale: int) -> Case:
    n = side(2112, scale)
    grid = floats(n, n)
    return Case([Out(n * n, F32), grid, I32(n)], (n, n), (16, 16), lambda: grid.T)


def nbody(scale: int) -> Case:
    n = side(4096, scale * scale if scale > 1 else 1, 3)
    bodies = floats(n, 4)

    def expected() -> np.ndarray:
        out, wide = np.zeros((n, 4)), bodies.astype(float)
        for i in range(n):
            d = wide[:, :3] - wide[i, :3]
            out[i, :3] = (wide[:, 3] * ((d * d).sum(1) + 0.01) ** -1.5) @ d
        return out

    return Case([Out(4 * n, F32), bodies, I32(n)], (n,), (64,), expected, 1e-4)


def mandelbrot(scale: int) -> Case:
    n = side(1024, scale)

    def expected() -> np.ndarray:
        axis = 2.5 * np.arange(n) / n
        c = (axis[None, :] - 2 + 1j * (axis[:, None] - 1.25)).ravel()
        steps, live, z = np.zeros(n * n, I32), np.arange(n * n), np.zeros_like(c)
        for _ in range(200):
            steps[live] += 1
            z = z * z + c
            inside = z.real**2 + z.imag**2 < 4
            live, z, c = live[inside], z[inside], c[inside]
        return steps

    return Case([Out(n * n, I32), I32(n)], (n, n), None, expected, outliers=0.005)


def options(scale: int) -> Case:
    n = scale << 21
    spot, strike = floats(n, low=5, high=30), floats(n, low=1, high=100, seed=1)
    years = floats(n, low=0.25, high=10, seed=2)

    def expected() -> np.ndarray:
        erfc = np.vectorize(math.erfc)
        spread = 0.3 * np.sqrt(years.astype(float))
        d1 = (np.log(spot / strike) + 0.065 * years) / spread
        root = -math.sqrt(0.5)
        return 0.5 * (spot * erfc(d1 * root) - strike * np.exp(-0.02 * years) * erfc((d1 - spread) * root))

    return Case([Out(n, F32), spot, strike, years], (n,), None, expected, 1e-5)


def double_math(scale: int) -> Case:
    x = rng().uniform(0.1, 50, scale << 20)
    return Case(
        [Out(x.size, np.float64), x],
        x.shape,
        None,
        lambda: np.sin(x) * np.exp(-0.1 * x) + x**1.5 + np.arctan2(x, 2),
        1e-14,
    )


def spmv(scale: int) -> Case:
    rows = min(scale, 16) << 18
    lengths = rng().integers(1, 32, rows)
    start = np.concatenate([[0], lengths.cumsum()]).astype(I32)
    column = ((np.repeat(np.arange(rows), lengths) + rng().integers(-2000, 2000, start[-1])) % rows).astype(I32)
    value, x = floats(column.size), floats(rows, seed=1)
    return Case(
        [Out(rows, F32), start, column, value, x],
        (rows,),
        (128,),
        lambda: np.add.reduceat(value.astype(float) * x[column], start[:-1]),
        1e-5,
    )


def chacha(scale: int) -> Case:
    n, key = scale << 20, words(16)

    def expected() -> np.ndarray:
        s = np.repeat(key[:, None], n, 1)
        s[12] = np.arange(n)
        quarters = [(i, 4 + (i + d) % 4, 8 + (i + 2 * d) % 4, 12 + (i + 3 * d) % 4) for d in (0, 1) for i in range(4)]
        for a, b, c, d in quarters * 10:
            for total, add, mix, bits in ((a, b, d, 16), (c, d, b, 12), (a, b, d, 8), (c, d, b, 7)):
                s[total] += s[add]
                mixed = s[mix] ^ s[total]
                s[mix] = mixed << U32(bits) | mixed >> U32(32 - bits)
        return np.bitwise_xor.reduce(s)

    return Case([Out(n, U32), key], (n,), (64,), expected)


def blur_rgba(scale: int) -> Case:
    n = side(1024, scale)
    pixels = rng().integers(0, 256, (n, n, 4), dtype=np.uint8)
    weight = (np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]) / 256).astype(F32)

    def expected() -> np.ndarray:
        wide = np.pad(pixels, ((2, 2), (2, 2), (0, 0)), "edge").astype(F32)
        return np.rint(sum(weight[y, x] * wide[y : y + n, x : x + n] for y in range(5) for x in range(5)))

    return Case([Out(4 * n * n, np.uint8), pixels, weight, I32(n), I32(n)], (n, n), (16, 16), expected)


def image_resize(scale: int) -> Case:
    n = side(1024, scale)
    m = n * 3 // 4
    pixels = rng().integers(0, 256, (m, m, 4), dtype=np.uint8)

    def expected() -> np.ndarray:
        luma = pixels[..., :3] @ np.array([0.299, 0.587, 0.114]) / 255
        at = (np.arange(n) + 0.5) * 0.75 - 0.5
        low = np.floor(at).astype(int)
        part, first, second = at - low, low.clip(0, m - 1), (low + 1).clip(0, m - 1)
        rows = luma[first] * (1 - part[:, None]) + luma[second] * part[:, None]
        return rows[:, first] * (1 - part) + rows[:, second] * part

    return Case([Out(n * n, F32), Image(pixels), I32(n)], (n, n), (16, 16), expected, 5e-3)


def lattice(scale: int) -> Case:
    n = side(960, min(scale, 32))
    cells = floats(9, n, n, low=0.05, high=0.15)
    solid = (floats(n, n, seed=1) < 0.01).astype(np.uint8)

    def expected() -> np.ndarray:
        ex, ey = np.array([0, 1, 0, -1, 0, 1, -1, -1, 1]), np.array([0, 0, 1, 0, -1, 1, 1, -1, -1])
        weight = np.array([4 / 9] + [1 / 9] * 4 + [1 / 36] * 4)[:, None, None]
        f = np.stack([np.roll(cells[q], (ey[q], ex[q]), (0, 1)) for q in range(9)]).astype(float)
        rho = f.sum(0)
        ux, uy = np.tensordot(ex, f, 1) / rho, np.tensordot(ey, f, 1) / rho
        eu = 3 * (ex[:, None, None] * ux + ey[:, None, None] * uy)
        rest = weight * rho * (1 + eu + 0.5 * eu * eu - 1.5 * (ux * ux + uy * uy))
        return np.where(solid, 0, f + 1.2 * (rest - f))

    return Case([Out(cells.size, F32, fill=0), cells, solid, U32(n)], (n * n,), (64,), expected, 1e-5)


def bitonic(scale: int) -> Case:
    keys = words(scale << 20)
    return Case([Out(keys.size, U32), keys], keys.shape, (256,), lambda: np.sort(keys.reshape(-1, 256)))


def explicit_vectors(scale: int) -> Case:
    x = floats(scale << 21, low=-0.9, high=0.9)
    return Case([Out(x.size, F32), x], (x.size // 8,), None, lambda: np.polyval(1 / np.arange(1, 129), x), 1e-5)


WORKLOADS = [
    triad, stencil, matmul_naive, matmul_tiled, reduce, scan, grid_stride, histogram, transpose, nbody,
    mandelbrot, options, double_math, spmv, chacha, blur_rgba, image_resize, lattice, bitonic, explicit_vectors,
]  # fmt: skip
