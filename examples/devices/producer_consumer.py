"""One device makes batches of numbers while another sums them. No command copies a batch: it follows the kernels.

Try it with WEFT_DEVICES=cuda,cpu. Without a GPU, WEFT_DEVICES=cpu,cpu gives two devices.
"""

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void produce(global uint *batch, uint first)
{
    uint n = first + get_global_id(0);
    batch[get_global_id(0)] = popcount(n * n);
}

kernel void consume(global uint *totals, global const uint *batch)
{
    totals[get_global_id(0)] += batch[get_global_id(0)];
}
"""
BATCHES, SIZE = 64, 1 << 14

devices = cl.get_platforms()[0].get_devices()
context = cl.Context(devices)
making, summing = cl.CommandQueue(context, devices[0]), cl.CommandQueue(context, devices[-1])
print(f"From {making.device.name} to {summing.device.name}")
program = cl.Program(context, SOURCE).build()
produce, consume = program.produce, program.consume

sums = np.zeros(SIZE, np.uint32)
totals = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=sums)
batches = [cl.Buffer(context, cl.mem_flags.READ_WRITE, sums.nbytes) for _ in range(2)]
consumed: list[cl.Event] = []
for number in range(BATCHES):
    # While one buffer is summed, the other is filled.
    made = produce(making, (SIZE,), None, batches[number % 2], np.uint32(number * SIZE), wait_for=consumed[-2:-1])
    consumed.append(consume(summing, (SIZE,), None, totals, batches[number % 2], wait_for=[made]))

cl.enqueue_copy(summing, sums, totals)
print(f"The low words of the first {BATCHES * SIZE} squares have {sums.sum()} ones")
