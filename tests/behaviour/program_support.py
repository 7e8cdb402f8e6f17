"""Helpers for the tests of programs, the compiler's process and the cache."""

import ctypes
import os
from pathlib import Path

import pyopencl as cl
import pytest
from support import default_queue, launch, unset

VALUE = "kernel void k(global int *out) { *out = VALUE; }"


def build_bytes(*strings, options=""):
    """Build the given strings as they are, which PyOpenCL's own call cannot."""
    opencl = ctypes.CDLL("libOpenCL.so.1")
    opencl.clCreateProgramWithSource.restype = ctypes.c_void_p
    texts = (ctypes.c_char_p * len(strings))(*strings)
    lengths = (ctypes.c_size_t * len(strings))(*map(len, strings))
    context = ctypes.c_void_p(default_queue().context.int_ptr)
    handle = opencl.clCreateProgramWithSource(context, len(strings), texts, lengths, None)
    program = cl._cl._Program.from_int_ptr(handle, retain=False)
    program.build(options.encode())
    return cl.Program(program)


def result(program, count=1):
    """What the kernel `k` writes to its one argument."""
    values = launch(cl.Kernel(program, "k"), (1,), None, unset(count)).tolist()
    return values[0] if count == 1 else values


def value_of(source, options=""):
    return result(build_bytes(source.encode(), options=options))


def failure(source, options="", code=cl.status_code.BUILD_PROGRAM_FAILURE):
    """The log of a build that must fail with that code."""
    with pytest.raises(cl.Error) as caught:
        build_bytes(source if isinstance(source, bytes) else source.encode(), options=options)
    assert caught.value.code == code
    return str(caught.value)


def from_binary(binary):
    queue = default_queue()
    return cl.Program(queue.context, [queue.device], [binary]).build()


def compilers():
    """The ids of this process's children that are compilers, zombies included."""
    found = []
    for status in Path("/proc").glob("[0-9]*/stat"):
        try:
            text = status.read_text()
        except OSError:
            continue
        if "(weft-compile)" in text and int(text.rpartition(")")[2].split()[1]) == os.getpid():
            found.append(int(status.parent.name))
    return found


def stop_compilers():
    cl.unload_platform_compiler(default_queue().device.platform)
    assert not compilers()
