"""Runs a kernel from a binary file. The first run, which finds no such file, builds it from source and saves it."""

import sys
from pathlib import Path

import numpy as np
import pyopencl as cl

SOURCE = "kernel void cube(global int *values) { int n = get_global_id(0); values[n] = n * n * n; }"

path = Path(sys.argv[1] if len(sys.argv) > 1 else "cube.bin")
context = cl.create_some_context(interactive=False)
if not path.exists():
    path.write_bytes(cl.Program(context, SOURCE).build().binaries[0])
    print(f"Saved {path}")

program = cl.Program(context, context.devices[:1], [path.read_bytes()]).build()
queue = cl.CommandQueue(context)
values = np.empty(8, np.int32)
on_device = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, values.nbytes)
program.cube(queue, values.shape, None, on_device)
cl.enqueue_copy(queue, values, on_device)
print(f"Cubes from {path}: {values.tolist()}")
