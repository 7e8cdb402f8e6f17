"""Images in kernels, against a model of the specification's conversion, addressing and filter rules."""

import functools
import itertools
import os

import numpy as np
import pyopencl as cl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import FLAGS, build, default_queue, launch, to_device

ORDER, TYPE, KIND = cl.channel_order, cl.channel_type, cl.mem_object_type
ADDRESS, FILTER = cl.addressing_mode, cl.filter_mode
ARGB, DEPTH, SRGBA, SBGRA, ABGR, UNORM_101010_2 = 0x10B7, 0x10BD, 0x10C1, 0x10C2, 0x10C3, 0x10E0

# The stored channels; L and I also give the other colours.
CHANNELS = {
    ORDER.R: "r", ORDER.A: "a", ORDER.RG: "rg", ORDER.RA: "ra", ORDER.RGB: "rgb", ORDER.RGBA: "rgba",
    ORDER.BGRA: "bgra", ARGB: "argb", ABGR: "abgr", ORDER.LUMINANCE: "L", ORDER.INTENSITY: "I",
    SRGBA: "rgba", SBGRA: "bgra",
}  # fmt: skip
STORAGE = {
    TYPE.UNORM_INT8: "u1", TYPE.UNORM_INT16: "u2", TYPE.SNORM_INT8: "i1", TYPE.SNORM_INT16: "i2",
    TYPE.UNSIGNED_INT8: "u1", TYPE.UNSIGNED_INT16: "u2", TYPE.UNSIGNED_INT32: "u4",
    TYPE.SIGNED_INT8: "i1", TYPE.SIGNED_INT16: "i2", TYPE.SIGNED_INT32: "i4", TYPE.HALF_FLOAT: "f2", TYPE.FLOAT: "f4",
}  # fmt: skip
PACKED = {
    TYPE.UNORM_SHORT_565: ("u2", [5, 6, 5]),
    TYPE.UNORM_SHORT_555: ("u2", [5, 5, 5]),
    TYPE.UNORM_INT_101010: ("u4", [10, 10, 10]),
    UNORM_101010_2: ("u4", [10, 10, 10, 2]),
}
NORMALISED = {TYPE.UNORM_INT8, TYPE.UNORM_INT16, TYPE.SNORM_INT8, TYPE.SNORM_INT16}
WIDTH, HEIGHT = 37, 5


def describe(kind, sizes, row_pitch=0, buffer=None):
    description = cl.ImageDescriptor()
    description.image_type, description.shape, description.pitches = kind, sizes, (row_pitch, 0)
    description.array_size, description.buffer = sizes[-1], buffer
    description.num_mip_levels = description.num_samples = 0
    return description


class Format:
    def __init__(self, order, channel_type):
        self.order, self.type = order, channel_type
        self.packed = PACKED.get(channel_type)
        self.dtype = np.dtype(self.packed[0] if self.packed else STORAGE[channel_type])
        self.count = 1 if self.packed else len(CHANNELS[order])
        self.is_real = bool(self.packed) or channel_type in NORMALISED or self.dtype.kind == "f"
        self.color = np.dtype("f4" if self.is_real else self.dtype.kind + "4")

    def __repr__(self):
        return f"order {self.order:#x}, type {self.type:#x}"

    def random(self, *shape):
        """Texels that survive a round trip: no unused bit is set, and -1.0 has its shorter code."""
        random, shape = np.random.default_rng(5), (*shape, self.count)
        if self.dtype.kind == "f":
            return random.normal(0, 50, shape).astype(self.dtype)
        limits = np.iinfo(self.dtype)
        low = limits.min + (self.type in NORMALISED and limits.min < 0)
        high = 2 ** sum(self.packed[1]) - 1 if self.packed else limits.max
        texels = random.integers(low, high, shape, self.dtype, endpoint=True)
        texels.reshape(-1, self.count)[:2] = [[low], [high]]
        return texels

    def decode(self, texels):
        values = texels.astype(np.float64)
        if self.packed:
            widths = np.array(self.packed[1])
            values = (texels.astype(np.int64) >> (widths.sum() - widths.cumsum()) & (2**widths - 1)) / (2**widths - 1)
        elif self.type in NORMALISED:
            values = np.maximum(values / np.iinfo(self.dtype).max, -1)
        colors = np.broadcast_to([0.0, 0, 0, 1], (*texels.shape[:-1], 4)).copy()
        for index, name in enumerate(CHANNELS[self.order]):
            for channel in {"L": "rgb", "I": "rgba"}.get(name, name):
                colors[..., "rgba".index(channel)] = values[..., index]
        if self.order in (SRGBA, SBGRA):
            coded = colors[..., :3]
            colors[..., :3] = np.where(coded <= 0.04045, coded / 12.92, ((coded + 0.055) / 1.055) ** 2.4)
        return colors

    def image(self, texels, kind=KIND.IMAGE2D):
        description = describe(kind, texels.shape[-2::-1])
        image_format = cl.ImageFormat(self.order, self.type)
        flags = FLAGS.READ_WRITE | FLAGS.COPY_HOST_PTR
        return cl.Image(default_queue().context, flags, image_format, desc=description, hostbuf=texels)


RGBA8, RG_FLOAT = Format(ORDER.RGBA, TYPE.UNORM_INT8), Format(ORDER.RG, TYPE.FLOAT)


def all_formats():
    listed = cl.get_supported_image_formats(default_queue().context, FLAGS.READ_WRITE, KIND.IMAGE2D)
    return [Format(one.channel_order, one.channel_data_type) for one in listed if one.channel_order in CHANNELS]


def read_back(image, like):
    texels = np.empty_like(like)
    cl.enqueue_copy(default_queue(), texels, image, origin=(0, 0), region=like.shape[1::-1])
    return texels


@functools.cache
def plain_kernels(color):
    name, suffix = {"f": ("float", "f"), "i": ("int", "i"), "u": ("uint", "ui")}[color.kind]
    program = build(f"""
        #define AT (int2)(get_global_id(0), get_global_id(1))
        #define COLOR colors[get_global_id(1) * get_global_size(0) + get_global_id(0)]
        kernel void load(global {name}4 *colors, read_only image2d_t image) {{
            COLOR = read_image{suffix}(image, AT);
        }}
        kernel void store(global {name}4 *colors, write_only image2d_t image) {{
            write_image{suffix}(image, AT, COLOR);
        }}""")
    return program.load, program.store


def check_round_trip(one):
    load, store = plain_kernels(one.color)
    texels = one.random(HEIGHT, WIDTH)
    colors = launch(load, (WIDTH, HEIGHT), None, np.zeros((HEIGHT, WIDTH, 4), one.color), one.image(texels))
    assert_allclose(colors, one.decode(texels), rtol=2e-7 if one.is_real else 0, err_msg=repr(one))
    target = one.image(np.zeros_like(texels))
    launch(store, (WIDTH, HEIGHT), None, colors, target)
    assert_array_equal(read_back(target, texels), texels, repr(one))


def test_every_format_reads_its_colours_and_writes_them_back():
    formats = all_formats()
    assert len(formats) > 80
    for one in formats:
        check_round_trip(one)


def test_writes_and_fills_saturate_alike():
    reals = [[2, -3, np.nan, 0.25], [np.inf, 0.501, -0.4, 0.75], [1e-3, 1, -1, -np.inf]]
    integers = [[2**31 - 1, -(2**31), 200, -200], [40000, -40000, 70000, 7], [0, 127, 128, 255]]
    for one in all_formats():
        colors = np.array(reals if one.is_real else integers).astype(one.color)
        blank = np.zeros((1, len(colors), one.count), one.dtype)
        written, filled = one.image(blank), one.image(blank)
        launch(plain_kernels(one.color)[1], (len(colors), 1), None, colors, written)
        for x, color in enumerate(colors):
            cl.enqueue_fill_image(default_queue(), filled, color, (x, 0), (1, 1))
        texels = read_back(written, blank)
        assert_array_equal(read_back(filled, blank), texels, repr(one))
        if one.order == ORDER.RGBA and not one.packed and one.dtype.kind != "f":
            limits = np.iinfo(one.dtype)
            scaled = np.nan_to_num(colors.astype(np.float64) * (limits.max if one.is_real else 1))
            assert_array_equal(texels[0], np.rint(scaled.clip(limits.min, limits.max)), repr(one))


def taps(coordinates, size, normalised, addressing, linear):
    """The indices and weights along one axis. Index `size` is the border."""
    if addressing == ADDRESS.REPEAT:
        coordinates = coordinates % 1
    elif addressing == ADDRESS.MIRRORED_REPEAT:
        coordinates = abs(coordinates - 2 * np.rint(coordinates / 2))
    coordinates = coordinates * (size if normalised else 1) - linear / 2
    first, part = np.floor(coordinates).astype(int), coordinates % 1 * linear
    for index, weight in ((first, 1 - part), (first + 1, part)):
        if addressing == ADDRESS.CLAMP:
            yield np.where((index >= 0) & (index < size), index, size), weight
        else:
            yield (index % size if addressing == ADDRESS.REPEAT else index.clip(0, size - 1)), weight


def sample(one, texels, points, layered, *sampler):
    colors = one.decode(np.pad(texels, [(0, 1)] * (texels.ndim - 1) + [(0, 0)]))
    sizes = texels.shape[-2::-1]
    axes = [list(taps(points[:, axis], size, *sampler)) for axis, size in enumerate(sizes)]
    if layered:
        axes[-1] = [(np.rint(points[:, len(sizes) - 1]).astype(int).clip(0, sizes[-1] - 1), np.ones(len(points)))]
    total = 0
    for corner in itertools.product(*axes):
        indices, weights = zip(*corner, strict=True)
        total += colors[indices[::-1]] * np.prod(weights, axis=0)[:, None]
    return total


SHAPES = {
    "image1d": (KIND.IMAGE1D, (7,), "x"),
    "image1d_array": (KIND.IMAGE1D_ARRAY, (3, 7), "xy"),
    "image2d": (KIND.IMAGE2D, (5, 7), "xy"),
    "image2d_array": (KIND.IMAGE2D_ARRAY, (3, 5, 7), "xyzw"),
    "image3d": (KIND.IMAGE3D, (3, 5, 7), "xyzw"),
}
CLAMPS, WRAPS = [ADDRESS.CLAMP_TO_EDGE, ADDRESS.CLAMP], [ADDRESS.REPEAT, ADDRESS.MIRRORED_REPEAT]
SAMPLERS = [*itertools.product([False, True], CLAMPS, [False, True]), *itertools.product([True], WRAPS, [False, True])]


@functools.cache
def sampling_kernel(shape, coordinate="float"):
    return build(f"""
        kernel void k(global float4 *out, global {coordinate}4 *at, read_only {shape}_t image, sampler_t sampler) {{
            out[get_global_id(0)] = read_imagef(image, sampler, at[get_global_id(0)].{SHAPES[shape][2]});
        }}""").k


def run_sampler(kernel, image, points, normalised, addressing, linear):
    sampler = cl.Sampler(default_queue().context, normalised, addressing, FILTER.LINEAR if linear else FILTER.NEAREST)
    return launch(kernel, (len(points),), None, np.zeros((len(points), 4), np.float32), points, image, sampler)


def check_sampling(shape, one, samplers):
    kind, sizes, _ = SHAPES[shape]
    texels = one.random(*sizes)
    for sampler in samplers:
        # Odd multiples of 1/64 are exact, and on no edge between texels.
        steps = 2 * np.random.default_rng(3).integers(-80, 80 if sampler[0] else 300, (203, 4)) + 1
        points = (steps / 64).astype(np.float32)
        actual = run_sampler(sampling_kernel(shape), one.image(texels, kind), points, *sampler)
        expected = sample(one, texels, points.astype(np.float64), "array" in shape, *sampler)
        assert_allclose(actual, expected, atol=1e-6 * abs(expected).max(), err_msg=f"{one}, sampler {sampler}")


@pytest.mark.parametrize("shape", SHAPES)
def test_every_sampler_follows_the_addressing_and_filter_rules(shape):
    check_sampling(shape, RGBA8, SAMPLERS)
    check_sampling(shape, RG_FLOAT, SAMPLERS)


@pytest.mark.parametrize("shape", SHAPES)
def test_integer_coordinates_clamp_to_the_edge_or_the_border(shape):
    kind, sizes, _ = SHAPES[shape]
    texels = RG_FLOAT.random(*sizes)
    points = np.random.default_rng(3).integers(-2, 9, (203, 4), np.int32)
    points[:2] = [[2**31 - 1], [-(2**31)]]
    for mode in CLAMPS:
        actual = run_sampler(sampling_kernel(shape, "int"), RG_FLOAT.image(texels, kind), points, False, mode, False)
        assert_array_equal(actual, sample(RG_FLOAT, texels, points.astype(float), "array" in shape, False, mode, False))


@pytest.mark.isolated
def test_wild_coordinates_stay_within_the_image():
    wild = [np.nan, np.inf, -np.inf, 3e38, -3e9, 2.0**31, -1e-30]
    points = np.array(list(itertools.product(wild, repeat=3)), np.float32)[:, [0, 1, 2, 2]].copy()
    image = RGBA8.image(np.full((3, 5, 7, 4), 255, np.uint8), KIND.IMAGE3D)
    for normalised, mode in itertools.product([False, True], [ADDRESS.NONE, ADDRESS.CLAMP_TO_EDGE, *WRAPS]):
        assert_array_equal(run_sampler(sampling_kernel("image3d"), image, points, normalised, mode, False), 1)


def test_writes_outside_the_image_are_dropped():
    memory = to_device(np.zeros((12, 8), np.float32))
    middle = memory.get_sub_region(128, 128)
    description = describe(KIND.IMAGE2D, (5, 4), 32, middle)
    image = cl.Image(default_queue().context, FLAGS.READ_WRITE, cl.ImageFormat(ORDER.R, TYPE.FLOAT), desc=description)
    kernel = build("""
        kernel void k(write_only image2d_t image) {
            write_imagef(image, (int2)(get_global_id(0), get_global_id(1)) - 4, (float4)(1));
        }""").k
    launch(kernel, (16, 12), None, image)
    result = np.empty((12, 8), np.float32)
    cl.enqueue_copy(default_queue(), result, memory)
    assert_array_equal(result, np.pad(np.ones((4, 5)), [(4, 4), (0, 3)]))


def test_a_depth_image_is_updated_in_place_and_describes_itself():
    kernel = build(
        """
        kernel void k(global int *facts, read_write image2d_array_depth_t image) {
            int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
            write_imagef(image, at, read_imagef(image, at) + at.z);
            atomic_work_item_fence(CLK_IMAGE_MEM_FENCE, memory_order_acq_rel, memory_scope_work_item);
            write_imagef(image, at, 2 * read_imagef(image, at));
            vstore2(get_image_dim(image), 0, facts);
            facts[2] = get_image_array_size(image);
            facts[3] = get_image_channel_order(image);
            facts[4] = get_image_channel_data_type(image);
        }""",
        "-cl-std=CL3.0",
    ).k
    one = Format(ORDER.R, TYPE.FLOAT)
    texels = one.random(3, 5, 7)
    one.order = DEPTH
    image = one.image(texels, KIND.IMAGE2D_ARRAY)
    assert_array_equal(launch(kernel, (7, 5, 3), None, np.zeros(5, np.int32), image), [7, 5, 3, DEPTH, TYPE.FLOAT])
    result = np.empty_like(texels)
    cl.enqueue_copy(default_queue(), result, image, origin=(0, 0, 0), region=(7, 5, 3))
    assert_array_equal(result, 2 * (texels + np.arange(3, dtype=np.float32)[:, None, None, None]))


def test_half_reads_and_writes_convert_through_any_format():
    kernel = build("""
        #pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void k(write_only image2d_t out, read_only image2d_t in) {
            int2 at = (int2)(get_global_id(0), get_global_id(1));
            write_imageh(out, at, read_imageh(in, at));
        }""").k
    texels, floats = RGBA8.random(HEIGHT, WIDTH), np.zeros((HEIGHT, WIDTH, 2), np.float32)
    target = RG_FLOAT.image(floats)
    launch(kernel, (WIDTH, HEIGHT), None, target, RGBA8.image(texels))
    assert_array_equal(read_back(target, floats), RGBA8.decode(texels)[..., :2].astype(np.float16))


def test_sub_group_blocks_clamp_their_reads_and_drop_their_writes_at_the_edges():
    kernel = build("""
        kernel void k(write_only image2d_t out, read_only image2d_t in) {
            intel_sub_group_block_write4(out, (int2)(4, 2), intel_sub_group_block_read4(in, (int2)(-8, -1)));
        }""").k
    texels = RGBA8.random(5, 7)
    expected = np.zeros_like(texels)
    target = RGBA8.image(expected)
    launch(kernel, (8,), (8,), target, RGBA8.image(texels))
    expected[2:, 1:] = np.pad(texels, [(1, 0), (2, 0), (0, 0)], "edge")[:3, :6]
    assert_array_equal(read_back(target, texels), expected)


@pytest.mark.isolated
def test_a_version_made_for_one_format_and_sampler_is_not_used_for_another():
    os.environ["WEFT_HOT"] = "now"
    for one in (RGBA8, Format(ORDER.R, TYPE.SNORM_INT8), Format(ORDER.RGBA, TYPE.HALF_FLOAT)):
        check_round_trip(one)
        check_sampling("image2d", one, [(False, ADDRESS.CLAMP, True), (True, ADDRESS.REPEAT, False)])
