"""Splits one array over all devices of a platform. Each works on a sub-buffer, at the same time as the others.

Try it with WEFT_DEVICES=cuda,cpu. Without a GPU, WEFT_DEVICES=cpu,cpu gives two devices.
"""

import numpy as np
import pyopencl as cl

SOURCE = """
kernel void collatz_steps(global uint *numbers)
{
    uint steps = 0;
    for (ulong n = numbers[get_global_id(0)]; n > 1; n = n % 2 ? 3 * n + 1 : n / 2)
        steps++;
    numbers[get_global_id(0)] = steps;
}
"""
COUNT = 1 << 20

devices = cl.get_platforms()[0].get_devices()
context = cl.Context(devices)
queues = [cl.CommandQueue(context, device) for device in devices]
kernel = cl.Program(context, SOURCE).build().collatz_steps

numbers = np.arange(COUNT, dtype=np.uint32)
whole = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=numbers)

# A sub-buffer begins at a multiple of the devices' alignment, which they give in bits.
unit = max(device.mem_base_addr_align for device in devices) // 32
share = -(-COUNT // len(devices) // unit) * unit
events = []
for queue, first in zip(queues, range(0, COUNT, share), strict=False):
    count = min(share, COUNT - first)
    part = whole.get_sub_region(4 * first, 4 * count)
    events.append(kernel(queue, (count,), None, part))
    print(f"{queue.device.name}: {first} to {first + count - 1}")

# One read gathers the parts from wherever they are.
cl.enqueue_copy(queues[0], numbers, whole, wait_for=events)
print(f"{numbers.argmax()} has the longest Collatz chain, {numbers.max()} steps")
