"""The one context that all graphs run in, its kernels, and Weft's count of the bytes that it has moved."""

import ctypes
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

CL_CONTEXT_MOVED_BYTES_WEFT = 0x57454601
SOURCE = """
kernel void mix_words(global uint *to, global const uint *from, uint from_size, uint salt)
{
    size_t i = get_global_id(0);
    to[i] = to[i] * 3 + from[i % from_size] + salt;
}

#ifdef __IMAGE_SUPPORT__
kernel void paint(write_only image2d_t to, global const uint *from, uint from_size)
{
    int2 place = (int2)(get_global_id(0), get_global_id(1));
    uint word = from[(place.y * get_image_width(to) + place.x) % from_size];
    write_imageui(to, place, convert_uint4(as_uchar4(word)));
}

kernel void sample(global uint *to, read_only image2d_t from)
{
    const sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
    int i = get_global_id(0), width = get_image_width(from);
    int2 place = (int2)(i % width, i / width % get_image_height(from));
    to[i] ^= as_uint(convert_uchar4(read_imageui(from, nearest, place)));
}
#endif
"""


def moved_bytes(context: Any) -> NDArray[np.int64]:
    """Into the memory of each device, and last into the host's. A memory that devices share counts for the first."""
    counts = np.zeros(context.num_devices + 1, np.int64)
    size, pointer = ctypes.c_size_t, ctypes.c_void_p
    # PyOpenCL's wheels bring a loader of their own, so the call goes through the context's dispatch table.
    table = ctypes.cast(context.int_ptr, ctypes.POINTER(ctypes.POINTER(pointer)))[0]
    get_context_info = ctypes.CFUNCTYPE(ctypes.c_int, pointer, ctypes.c_uint, size, pointer, pointer)(table[8])
    code = get_context_info(context.int_ptr, CL_CONTEXT_MOVED_BYTES_WEFT, counts.nbytes, counts.ctypes.data, None)
    if code:
        raise RuntimeError(f"the platform does not count moved bytes (error {code})")
    return counts


class Platform:
    def __init__(self) -> None:
        platforms = [platform for platform in cl.get_platforms() if platform.name == "Weft"]
        if not platforms:
            raise SystemExit("there is no platform called Weft; is OCL_ICD_VENDORS set?")
        self.devices = platforms[0].get_devices()
        self.context = cl.Context(self.devices)
        self.has_images = all(device.image_support for device in self.devices)
        self.alignment = max(device.mem_base_addr_align for device in self.devices) // 32
        program = cl.Program(self.context, SOURCE).build()
        names = ["mix_words", *(["paint", "sample"] if self.has_images else [])]
        self.kernels = {name: cl.Kernel(program, name) for name in names}
        self.domains = [self.find_domain(device) for device in self.devices]
        self.places_kernels = any(device.name.startswith("auto") for device in self.devices)

    def find_domain(self, device: Any) -> int:
        """The counter that moves when a buffer migrates to the device."""
        before = moved_bytes(self.context)
        buffer = cl.Buffer(self.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(1, np.uint32))
        cl.enqueue_migrate_mem_objects(cl.CommandQueue(self.context, device), [buffer]).wait()
        changed = np.flatnonzero(moved_bytes(self.context) - before)
        return int(changed[0]) if len(changed) else len(self.devices)
