"""A client for the tests of servers. It counts on every device, and stays open between the orders on its input.

An order is a number of rounds. The answer is `right`, `wrong`, or `error` if OpenCL reported one. With an argument, it
carries out that one order, and its exit status says whether the answer was `right`.
"""

import os
import select
import subprocess
import sys

SOURCE = "kernel void add(global uint *sums, global const uint *by) { int i = get_global_id(0); sums[i] += by[i]; }"
ITEMS = 40000  # enough to travel as bulk data


class Client:
    """Runs this file, for a `with` block."""

    def __init__(self, devices, key, prefix=(), **settings):
        environment = os.environ | {"WEFT_DEVICES": devices, "WEFT_KEY_FILE": str(key), "PYOPENCL_NO_CACHE": "1"}
        environment |= {"OPENBLAS_NUM_THREADS": "1"} | {name: str(value) for name, value in settings.items()}
        pipe = subprocess.PIPE
        command = [*prefix, sys.executable, __file__]
        self.process = subprocess.Popen(command, env=environment, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0)

    def order(self, rounds):
        self.process.stdin.write(b"%d\n" % rounds)

    def answer(self, seconds=120):
        assert select.select([self.process.stdout], [], [], seconds)[0], "the client hangs"
        return self.process.stdout.readline().decode().strip() or self.process.stderr.read().decode()

    def count(self, rounds=1):
        self.order(rounds)
        return self.answer()

    def finish(self):
        """Lets it exit, and returns its standard error."""
        return self.process.communicate(timeout=60)[1].decode()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.__exit__(None, None, None)


def main():
    import numpy as np
    import pyopencl as cl

    context = cl.Context(cl.get_platforms()[0].get_devices())
    queues = [cl.CommandQueue(context, device) for device in context.devices]
    add = cl.Program(context, SOURCE).build().add
    random = np.random.default_rng(os.getpid())
    expected = np.zeros(ITEMS, np.uint32)
    sums = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=expected)
    steps = cl.Buffer(context, cl.mem_flags.READ_ONLY, expected.nbytes)

    def count(rounds):
        result = np.empty_like(expected)
        try:
            for queue in queues * rounds:
                values = random.integers(1, 1000, ITEMS, np.uint32)
                cl.enqueue_copy(queue, steps, values)
                for _ in range(20):
                    add(queue, (ITEMS,), None, sums, steps)
                    np.add(expected, values, out=expected)
                cl.enqueue_copy(queue, result, sums)
                if not np.array_equal(result, expected):
                    return "wrong"
        except cl.Error:
            return "error"
        return "right"

    if len(sys.argv) > 1:
        answer = count(int(sys.argv[1]))
        print(f"{answer} on {len(queues)} devices")
        sys.exit(answer != "right")
    for line in sys.stdin:
        print(count(int(line)), flush=True)


if __name__ == "__main__":
    main()
