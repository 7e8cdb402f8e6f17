"""Makes Weft, PoCL, Mesa's llvmpipe and numba generate code and run it, in this one process.

The arguments name them in the order of their first use. Each goes twice with new code, the second time with all the
others loaded, and then all go at once. After each first use it prints, as JSON, the files of LLVM that are mapped.
"""

import ctypes
import json
import re
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.int32]
COUNT = 256


def on_opencl(name: str, factor: int) -> Numbers:
    import pyopencl as cl

    (platform,) = (platform for platform in cl.get_platforms() if platform.name == name)
    queue = cl.CommandQueue(cl.Context(platform.get_devices(cl.device_type.CPU)[:1]))
    source = f"kernel void scale(global int *out) {{ out[get_global_id(0)] = get_global_id(0) * {factor}; }}"
    result = np.zeros(COUNT, np.int32)
    buffer = cl.Buffer(queue.context, cl.mem_flags.WRITE_ONLY, result.nbytes)
    cl.Program(queue.context, source).build().scale(queue, result.shape, None, buffer)
    cl.enqueue_copy(queue, result, buffer)
    return result


def on_llvmpipe(factor: int) -> Numbers:
    import opengl
    from opengl import gl

    compute_shader, storage_buffer, renderer, dynamic_read, all_barriers = 0x91B9, 0x90D2, 0x1F01, 0x88E9, 0xFFFFFFFF
    opengl.open_egl()
    assert re.match(rb"llvmpipe \(LLVM", gl("GetString", renderer, result=ctypes.c_char_p))
    source = f"""#version 430
        layout(local_size_x = {COUNT}) in;
        layout(std430, binding = 0) buffer Out {{ uint values[]; }};
        void main() {{ values[gl_GlobalInvocationID.x] = gl_GlobalInvocationID.x * {factor}u; }}"""
    text = ctypes.c_char_p(source.encode())
    gl("UseProgram", gl("CreateShaderProgramv", compute_shader, 1, ctypes.byref(text)))
    result = np.zeros(COUNT, np.int32)
    gl("BindBufferBase", storage_buffer, 0, opengl.generate("Buffer", storage_buffer))
    gl("BufferData", storage_buffer, result.nbytes, result, dynamic_read)
    gl("DispatchCompute", 1, 1, 1)
    gl("MemoryBarrier", all_barriers)
    gl("GetBufferSubData", storage_buffer, 0, result.nbytes, result)
    return result


def on_numba(factor: int) -> Numbers:
    import numba

    def scale(out: Numbers) -> None:
        for index in range(COUNT):
            out[index] = index * factor

    compiled, result = numba.njit(scale), np.zeros(COUNT, np.int32)
    compiled(result)
    assert compiled.nopython_signatures
    return result


USERS: dict[str, Callable[[int], Numbers]] = {
    "weft": lambda factor: on_opencl("Weft", factor),
    "pocl": lambda factor: on_opencl("Portable Computing Language", factor),
    "llvmpipe": on_llvmpipe,
    "numba": on_numba,
}


def check(name: str, factor: int) -> None:
    np.testing.assert_array_equal(USERS[name](factor), np.arange(COUNT) * factor, name)


def mapped_llvm() -> list[str]:
    return sorted(set(re.findall(r"/(lib(?:LLVM|llvmlite)[^/\n]*)$", Path("/proc/self/maps").read_text(), re.M)))


if __name__ == "__main__":
    order = sys.argv[1:]
    for name in order:
        check(name, 3)
        print(json.dumps(mapped_llvm()))
    for name in order:
        check(name, 5)
    with ThreadPoolExecutor(len(order)) as pool:
        list(pool.map(check, order, range(7, 7 + len(order))))
