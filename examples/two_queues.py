"""One queue makes batches of numbers while another sums them. Events alone keep the two in step."""

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void produce(global ulong *batch, ulong first)
{
    ulong n = first + get_global_id(0);
    batch[get_global_id(0)] = n * n;
}

kernel void consume(global ulong *totals, global const ulong *batch)
{
    totals[get_global_id(0)] += batch[get_global_id(0)];
}
"""
BATCHES, SIZE = 100, 10_000

context = cl.create_some_context(interactive=False)
producer, consumer = cl.CommandQueue(context), cl.CommandQueue(context)
program = cl.Program(context, SOURCE).build()
produce, consume = program.produce, program.consume

totals = np.zeros(SIZE, np.uint64)
on_device = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=totals)
batches = [cl.Buffer(context, cl.mem_flags.READ_WRITE, totals.nbytes) for _ in range(2)]

consumed: list[cl.Event] = []
for number in range(BATCHES):
    # The two buffers take turns, so this one is free once the batch before last has been consumed.
    batch = batches[number % 2]
    produced = produce(producer, (SIZE,), None, batch, np.uint64(number * SIZE), wait_for=consumed[-2:-1])
    consumed.append(consume(consumer, (SIZE,), None, on_device, batch, wait_for=[produced]))

cl.enqueue_copy(consumer, totals, on_device)
print(f"The squares below {BATCHES * SIZE} add up to {totals.sum()}")
