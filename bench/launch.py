"""A workload on a device. Only the process that serves one runtime imports this, and with it PyOpenCL."""

import time
from typing import Any

import numpy as np
import pyopencl as cl
from case import Case, Image, Out


class Launch:
    """A case with its program built and its buffers on the device."""

    def __init__(self, queue: cl.CommandQueue, source: str, case: Case) -> None:
        self.queue, self.case = queue, case
        self.kernel = cl.Kernel(cl.Program(queue.context, source).build(), "run")
        self.args = [self.upload(arg) for arg in case.args]
        self.kernel.set_args(*self.args)

    def upload(self, arg: object) -> Any:
        context, copied = self.queue.context, cl.mem_flags.COPY_HOST_PTR
        if isinstance(arg, Out):
            self.blank: np.ndarray = np.full(arg.count, 0x5A if arg.fill is None else arg.fill, arg.dtype)
            self.output = cl.Buffer(context, copied, hostbuf=self.blank)
            return self.output
        if isinstance(arg, Image):
            rgba = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNORM_INT8)
            shape = arg.pixels.shape[1::-1]
            make: Any = getattr(cl, "create_image", cl.Image)
            return make(context, cl.mem_flags.READ_ONLY | copied, rgba, shape, hostbuf=arg.pixels)
        if isinstance(arg, np.ndarray):
            return cl.Buffer(context, cl.mem_flags.READ_ONLY | copied, hostbuf=np.ascontiguousarray(arg))
        return arg

    def seconds(self, times: int = 1) -> float:
        start = time.perf_counter()
        for _ in range(times):
            cl.enqueue_nd_range_kernel(self.queue, self.kernel, self.case.global_size, self.case.local_size)
        self.queue.finish()
        return (time.perf_counter() - start) / times

    def result(self) -> np.ndarray:
        """What one launch makes of a blank output."""
        result = np.empty_like(self.blank)
        cl.enqueue_copy(self.queue, self.output, self.blank)
        self.seconds()
        cl.enqueue_copy(self.queue, result, self.output)
        return result
