"""Runs each kernel of an OpenCL C file as common.h says, and prints what it leaves in `out`."""

import sys
from pathlib import Path

import numpy as np
import pyopencl as cl


def main(path):
    context = cl.Context(cl.get_platforms()[0].get_devices()[:1])
    queue = cl.CommandQueue(context)
    program = cl.Program(context, path.read_text()).build(["-cl-std=CL3.0", "-w", "-I", str(path.parent)])
    numbers = np.arange(64, dtype=np.int32)

    def upload(array):
        return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)

    for kernel in program.all_kernels():
        out, around, result = upload(numbers), upload(np.tile(numbers, 3)), np.empty_like(numbers)
        kernel(queue, (64,), (64,), out, around[256:512], upload(numbers), cl.LocalMemory(200), np.int32(64))
        cl.enqueue_copy(queue, result, out)
        print(kernel.function_name, *result, flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
