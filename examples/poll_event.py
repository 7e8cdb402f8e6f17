"""Does other work while a kernel runs, polling its event. Weft starts work at once, so no flush is needed."""

import time

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void collatz(global uint *steps)
{
    uint count = 0;
    for (ulong n = get_global_id(0) + 1; n != 1; count++)
        n = n % 2 ? 3 * n + 1 : n / 2;
    steps[get_global_id(0)] = count;
}
"""

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context)
steps = np.empty(1_000_000, np.uint32)
on_device = cl.Buffer(context, cl.mem_flags.WRITE_ONLY, steps.nbytes)

event = cl.Program(context, SOURCE).build().collatz(queue, steps.shape, None, on_device)
polls = 0
while event.command_execution_status > cl.command_execution_status.COMPLETE:
    polls += 1
    time.sleep(0.001)

cl.enqueue_copy(queue, steps, on_device)
print(f"After {polls} polls: up to a million, {steps.argmax() + 1} has the longest Collatz chain, {steps.max()} steps")
