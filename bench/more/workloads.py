"""A second suite, of other kinds of kernel: it shows whether gains on the first carry over."""

import hashlib

import numpy as np
from case import Case, Out, floats, rng, side, words
from numpy.lib.stride_tricks import sliding_window_view

I32, U32, F32, U8 = np.int32, np.uint32, np.float32, np.uint8


def picture(n: int) -> np.ndarray:
    return rng().integers(0, 256, (n, n), dtype=U8)


def windows(pixels: np.ndarray) -> np.ndarray:
    return sliding_window_view(np.pad(pixels, 1, "edge"), (3, 3))


def fft(scale: int) -> Case:
    signal = floats(scale << 10, 1024, low=-1)

    def expected() -> np.ndarray:
        return np.fft.fft(signal.astype(float).view(complex)).view(float)

    return Case([Out(signal.size, F32), signal], (signal.size // 4,), (256,), expected, 1e-5)


def binary_search(scale: int) -> Case:
    table, keys = np.sort(words(100_000)), words(scale << 18) * U32(77)
    return Case([Out(keys.size, I32), table, keys, I32(table.size)], keys.shape, None, lambda: table.searchsorted(keys))


def string_search(scale: int) -> Case:
    text = rng().integers(97, 113, scale << 20, dtype=U8)
    patterns = text[1000:1040].reshape(8, 5)

    def expected() -> np.ndarray:
        return np.array([(sliding_window_view(text, 5) == pattern).all(1).sum() for pattern in patterns])

    return Case([Out(8, U32, fill=0), text, patterns, I32(8), I32(5), I32(text.size)], text.shape, (128,), expected)


def edit_distance(scale: int) -> Case:
    n = scale << 15
    letters, lengths = rng().integers(97, 103, (n, 32), dtype=U8), rng().integers(16, 33, n, dtype=I32)
    query = letters[0, :28]

    def expected() -> np.ndarray:
        row, out = np.tile(np.arange(29)[:, None], n), np.zeros(n)
        for i in range(32):
            above, row = row, np.full_like(row, i + 1)
            for j in range(28):
                row[j + 1] = np.minimum(np.minimum(above[j + 1], row[j]) + 1, above[j] + (letters[:, i] != query[j]))
            out = np.where(lengths == i + 1, row[-1], out)
        return out

    return Case([Out(n, I32), letters, lengths, query, I32(query.size)], (n,), (64,), expected)


def cheapest_path(scale: int) -> Case:
    cost = rng().integers(0, 10, (200, scale << 16), dtype=U8)

    def expected() -> np.ndarray:
        total = np.zeros((cost.shape[1] // 256, 256), int)
        for row in cost:
            wide = np.pad(total, ((0, 0), (1, 1)), "edge")
            total = np.minimum(np.minimum(wide[:, :-2], wide[:, 2:]), total) + row.reshape(total.shape)
        return total

    return Case([Out(cost.shape[1], I32), cost, I32(len(cost))], cost.shape[1:], (256,), expected)


def median(scale: int) -> Case:
    n = side(1536, scale)
    pixels = picture(n)
    return Case([Out(n * n, U8), pixels, I32(n), I32(n)], (n, n), (16, 16), lambda: np.median(windows(pixels), (2, 3)))


def sobel(scale: int) -> Case:
    n = side(1536, scale)
    pixels, weights = picture(n), np.outer([1.0, 2, 1], [-1, 0, 1])

    def expected() -> np.ndarray:
        return np.hypot(*(np.einsum("yxij,ij->yx", windows(pixels), w) for w in (weights, weights.T)))

    return Case([Out(n * n, F32), pixels, I32(n), I32(n)], (n, n), (16, 16), expected, 1e-6)


def bilateral(scale: int) -> Case:
    n = side(448, scale)
    pixels = floats(n, n)

    def expected() -> np.ndarray:
        near = sliding_window_view(np.pad(pixels.astype(float), 3, constant_values=100), (7, 7))
        squares = np.arange(-3, 4) ** 2
        weight = np.exp(-0.125 * (squares + squares[:, None]) - 20 * (near - pixels[..., None, None]) ** 2)
        return (weight * near).sum((2, 3)) / weight.sum((2, 3))

    return Case([Out(n * n, F32), pixels, I32(n), I32(3)], (n, n), (16, 16), expected, 1e-5)


def particles(scale: int) -> Case:
    edge = round(12 * scale ** (1 / 3)) * 4
    n, cells = edge**3, np.indices((edge,) * 3).reshape(3, -1).T
    place = floats(n, 4, high=0.2)
    place[:, :3] += 1.1 * cells
    steps = [step for step in np.indices((5,) * 3).reshape(3, -1).T - 2 if 0 < step @ step < 6]
    neighbours = np.stack([np.ravel_multi_index(tuple((cells + step).T), (edge,) * 3, "wrap") for step in steps])
    counts = rng().integers(40, len(steps) + 1, n, dtype=I32)

    def expected() -> np.ndarray:
        out = np.zeros((n, 4))
        for k, others in enumerate(neighbours):
            offset = (place[:, :3] - place[others, :3]).astype(float)
            square = (offset * offset).sum(1)
            out[:, :3] += offset * ((k < counts) * (square < 2.25**2) * 24 * (2 / square**7 - 1 / square**4))[:, None]
        return out

    arguments = [Out(4 * n, F32), place, neighbours.astype(I32), counts, F32(2.25)]
    return Case(arguments, (n,), (64,), expected, 1e-5, outliers=1e-4)


def ray_trace(scale: int) -> Case:
    n = side(512, scale)
    spheres = (floats(24, 4) * [6, 6, 4, 0.6] + [-3, -3, 6, 0.4]).astype(F32)
    centres, light = spheres[:, :3].astype(float), np.array([0.48, 0.6, -0.64])

    def unit(vectors: np.ndarray) -> np.ndarray:
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    def distances(origin: np.ndarray, direction: np.ndarray) -> np.ndarray:
        offset = centres - origin[:, None]
        middle = (offset * direction[:, None]).sum(2)
        square = middle**2 - (offset**2).sum(2) + spheres[:, 3] ** 2
        distance = middle - np.sqrt(np.abs(square))
        return np.where((square >= 0) & (distance > 0.01), distance, np.inf)

    def expected() -> np.ndarray:
        y, x = (np.indices((n, n)).reshape(2, -1) + 0.5) / n - 0.5
        direction, origin = unit(np.stack([x, y, np.ones(n * n)], 1)), np.zeros((n * n, 3))
        out, live = np.zeros(n * n), np.arange(n * n)
        for bounce in range(3):
            found = distances(origin, direction)
            hit = np.isfinite(found.min(1))
            live, found, direction = live[hit], found[hit], direction[hit]
            origin = origin[hit] + found.min(1)[:, None] * direction
            normal = unit(origin - centres[found.argmin(1)])
            out[live] += 0.5**bounce * (normal @ light).clip(0) * np.isinf(distances(origin, light[None]).min(1))
            direction = direction - 2 * (direction * normal).sum(1, keepdims=True) * normal
        return out

    return Case([Out(n * n, F32), spheres, I32(len(spheres)), I32(n)], (n, n), (8, 8), expected, 2e-3, outliers=0.005)


def kmeans(scale: int) -> Case:
    n = scale << 16
    points, centres = floats(n, 16), floats(32, 16, seed=1)

    def expected() -> np.ndarray:
        return np.stack([((points - centre.astype(float)) ** 2).sum(1) for centre in centres]).argmin(0)

    return Case([Out(n, I32), points, centres, I32(32), I32(16)], (n,), (128,), expected, outliers=1e-4)


def monte_carlo(scale: int) -> Case:
    n, steps = scale << 15, 48

    def expected() -> np.ndarray:
        state, draws = np.arange(n, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15), []
        for _ in range(2 * steps):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            draws.append(((state >> np.uint64(41)) + 0.5) / 2**23)
        normal = np.sqrt(-2 * np.log(draws[::2])) * np.cos(2 * np.pi * np.array(draws[1::2]))
        price = 100 * np.exp(0.03 * normal.cumsum(0))
        return (price.mean(0) - 100).clip(0) * (price.min(0) >= 80)

    return Case([Out(n, F32), I32(steps)], (n,), None, expected, 1e-4, outliers=1e-3)


def radix_pass(scale: int) -> Case:
    keys = words(scale << 18).reshape(-1, 256)

    def expected() -> np.ndarray:
        return np.take_along_axis(keys, (keys & 15).argsort(kind="stable"), 1)

    return Case([Out(keys.size, U32), keys], (keys.size,), (256,), expected)


def stencil_3d(scale: int) -> Case:
    n = side(192, scale, 3)
    heat = floats(n, n, n)

    def expected() -> np.ndarray:
        around = sum(np.roll(heat, step, axis) for step in (-1, 1) for axis in range(3))
        return np.pad((0.4 * heat + 0.1 * around)[1:-1, 1:-1, 1:-1], 1)

    return Case([Out(heat.size, F32, fill=0), heat, I32(n)], (n, n), (32, 4), expected, 1e-6)


def sha1(scale: int) -> Case:
    n = scale << 19

    def expected() -> np.ndarray:
        return np.frombuffer(b"".join(hashlib.sha1(i.to_bytes(4)).digest()[:4] for i in range(n)), ">u4")

    return Case([Out(n, U32)], (n,), (64,), expected)


def hash_lookup(scale: int) -> Case:
    bits, stored = 17, words(80_000) | U32(1)
    table = np.zeros((1 << bits, 2), U32)
    for key in stored.tolist():
        slot = key * 2654435761 % 2**32 >> 32 - bits
        while table[slot, 0]:
            slot = (slot + 1) % len(table)
        table[slot] = key, key >> 3
    keys = rng().choice(stored, scale << 20) + (floats(scale << 20) < 0.3).astype(U32)  # even keys are absent
    return Case([Out(keys.size, U32), table, keys, U32(bits)], keys.shape, (128,), lambda: (keys >> 3) * (keys & 1))


def gemv(scale: int) -> Case:
    n = side(4096, min(scale, 16))
    matrix, vector = floats(n, n), floats(n, seed=1)
    return Case([Out(n, F32), matrix, vector, I32(n)], (64 * n,), (64,), lambda: matrix @ vector.astype(float), 1e-5)


def convolution(scale: int) -> Case:
    n = side(64, scale)
    planes, weights = floats(32, n + 2, n + 2), floats(64, 32, 3, 3, low=-1, seed=1)

    def expected() -> np.ndarray:
        near = sliding_window_view(planes.astype(float), (3, 3), (1, 2))
        return np.einsum("cyxij,fcij->fyx", near, weights, optimize=True).clip(0)

    return Case([Out(64 * n * n, F32), planes, weights, I32(32), I32(n)], (n, n, 64), (16, 4, 1), expected, 1e-5)


WORKLOADS = [
    fft, binary_search, string_search, edit_distance, cheapest_path, median, sobel, bilateral, particles, ray_trace,
    kmeans, monte_carlo, radix_pass, stencil_3d, sha1, hash_lookup, gemv, convolution,
]  # fmt: skip
