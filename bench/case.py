"""What a workload hands to the runner."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np


@dataclass
class Out:
    """The buffer that is checked. It starts as `fill`, or poisoned where that is None."""

    count: int
    dtype: type
    fill: int | None = None


@dataclass
class Image:
    """A read-only 2D RGBA UNORM_INT8 image; `pixels` has the shape (height, width, 4)."""

    pixels: np.ndarray


@dataclass
class Case:
    """One launch of the kernel `run` in kernels/<workload name>.cl."""

    args: Sequence[object]  # arrays become buffers, numpy scalars are passed by value
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    expected: Callable[[], np.ndarray]
    tolerance: float = 0.0  # allowed error, as a share of the largest expected value
    outliers: float = 0.0  # share of elements that may miss it (chaotic or tie-breaking results)


def rng() -> np.random.Generator:
    return np.random.default_rng(7)


def words(n: int) -> np.ndarray:
    return rng().integers(0, 2**32, n, dtype=np.uint32)


def floats(*shape: int, low: float = 0.0, high: float = 1.0, seed: int = 0) -> np.ndarray:
    values = np.random.default_rng(seed).random(shape, dtype=np.float32)
    return values * np.float32(high - low) + np.float32(low)


def side(base: int, scale: int, dims: int = 2) -> int:
    """Edge length, a multiple of 64, that makes the problem about `scale` times as large."""
    return round(base * scale ** (1 / dims) / 64) * 64
