#!/usr/bin/env python3
"""Time CLBlast's and PyOpenCL's own kernels on the first device, and check their results.

Prints one "name value" line per figure. A first call's time is mostly the build.
"""

import ctypes
import time
from collections.abc import Callable

import numpy as np
import pyopencl as cl
import pyopencl.array as cla
from pyopencl.algorithm import RadixSort
from pyopencl.scan import InclusiveScanKernel

ROW_MAJOR, NO_TRANSPOSE = 101, 111
SECONDS = 1.5


def measure(queue: cl.CommandQueue, name: str, call: Callable[[], object]) -> None:
    samples: list[float] = []
    while len(samples) < 5 or sum(samples[1:]) < SECONDS:
        start = time.perf_counter()
        call()
        queue.finish()
        samples.append(time.perf_counter() - start)
    print(f"{name}_ms {sorted(samples[1:])[len(samples) // 4] * 1e3}\n{name}_first_ms {samples[0] * 1e3}", flush=True)


def blas_call(queue: cl.CommandQueue, routine: str, transposes: int, *arguments: int | float | cla.Array) -> None:
    """An array stands for its buffer and an offset of 0."""
    values: list[object] = [ROW_MAJOR, *[NO_TRANSPOSE] * transposes]
    for value in arguments:
        if isinstance(value, cla.Array):
            values += [ctypes.c_void_p(getattr(value.base_data, "int_ptr", 0)), ctypes.c_size_t(0)]
        else:
            values.append(ctypes.c_float(value) if isinstance(value, float) else ctypes.c_size_t(value))
    handle = ctypes.c_void_p(queue.int_ptr)
    if status := ctypes.CDLL("libclblast.so.1")[routine](*values, ctypes.byref(handle), None):
        raise RuntimeError(f"{routine} returned {status}")


def time_blas(queue: cl.CommandQueue) -> None:
    rng, n, m = np.random.default_rng(7), 1024, 4096
    a, b, big, x = (rng.random(shape, np.float32) for shape in [(n, n), (n, n), (m, m), (m,)])
    da, db, dbig, dx = (cla.to_device(queue, array) for array in (a, b, big, x))
    dc, dy = cla.zeros_like(da), cla.zeros_like(dx)
    measure(queue, "sgemm", lambda: blas_call(queue, "CLBlastSgemm", 2, n, n, n, 1.0, da, n, db, n, 0.0, dc, n))
    np.testing.assert_allclose(dc.get(), a @ b, rtol=1e-4)
    measure(queue, "sgemv", lambda: blas_call(queue, "CLBlastSgemv", 1, m, m, 1.0, dbig, m, dx, 1, 0.0, dy, 1))
    np.testing.assert_allclose(dy.get(), big @ x, rtol=1e-4)


def time_algorithms(queue: cl.CommandQueue) -> None:
    keys = np.random.default_rng(7).integers(0, 1 << 16, 1 << 22, dtype=np.int32)
    data, few = cla.to_device(queue, keys), cla.to_device(queue, keys[: 1 << 20])
    measure(queue, "reduction", lambda: cla.sum(data))
    assert cla.sum(data).get() == keys.sum(dtype=np.int32)

    sums = cla.empty_like(data)
    kernels: list[InclusiveScanKernel] = []

    def scan() -> None:
        kernels[:] = kernels or [InclusiveScanKernel(queue.context, keys.dtype, "a+b", neutral="0")]
        kernels[0](data, sums)

    measure(queue, "scan", scan)
    np.testing.assert_array_equal(sums.get(), keys.cumsum(dtype=np.int32))
    sorters: list[RadixSort] = []

    def sort() -> cla.Array:
        sorters[:] = sorters or [RadixSort(queue.context, "int *a", key_expr="a[i]", sort_arg_names=["a"])]
        result: cla.Array = sorters[0](few, key_bits=16)[0][0]
        return result

    measure(queue, "sort", sort)
    np.testing.assert_array_equal(sort().get(), np.sort(keys[: 1 << 20]))


def main() -> None:
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue = cl.CommandQueue(context)
    time_blas(queue)
    time_algorithms(queue)


if __name__ == "__main__":
    main()
