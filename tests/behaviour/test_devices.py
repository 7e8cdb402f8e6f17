"""Several devices in one context: the CPU, and Debian's PoCL through the bridge, twice."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from graphs.devices import moved_bytes
from numpy.testing import assert_array_equal
from support import FLAGS

ROOT = Path(__file__).resolve().parents[2]
POCL = "bridge:/etc/OpenCL/vendors/pocl.icd"
THREE = f"cpu,{POCL},{POCL}"
SETTINGS = {"WEFT_DEVICES": THREE, "POCL_WORK_GROUP_SPECIALIZATION": "0"}
WORDS = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNSIGNED_INT32)
SOURCE = """
kernel void add(global uint *to, global const uint *from) { to[get_global_id(0)] += from[get_global_id(0)]; }
kernel void flatten(global uint4 *to, read_only image2d_t from)
{
    const sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
    int i = get_global_id(0), width = get_image_width(from);
    to[i] = read_imageui(from, nearest, (int2)(i % width, i / width));
}
"""
isolated = pytest.mark.isolated


def output_of(*command, **settings):
    environment = os.environ | SETTINGS | {"PYTHONPATH": str(ROOT / "tests")} | settings
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def open_queues(**settings):
    os.environ.update(SETTINGS, **settings)
    context = cl.Context(cl.get_platforms()[0].get_devices())
    return context, [cl.CommandQueue(context, device) for device in context.devices]


def contents(queue, buffer):
    words = np.empty(buffer.size // 4, np.uint32)
    cl.enqueue_copy(queue, words, buffer)
    return words


def test_random_graphs_match_the_model():
    assert output_of(sys.executable, "-m", "graphs", "--seeds", "40").endswith("40 passed, 0 failed\n")


def test_random_graphs_match_the_model_on_devices_that_are_too_small():
    output = output_of(sys.executable, "-m", "graphs", "--seeds", "10", "--scale", "60", WEFT_DEVICE_MIB="1")
    assert output.endswith("10 passed, 0 failed\n")


@pytest.mark.parametrize("language", ["c", "python"])
def test_the_examples_use_several_devices(language):
    def run(name):
        if language == "c":
            return output_of(ROOT / "build/examples" / name)
        return output_of(sys.executable, ROOT / "examples/devices" / f"{name}.py")

    lines = run("split_array").splitlines()
    assert len(lines) == 4 and lines[-1] == "837799 has the longest Collatz chain, 524 steps"
    ones = np.unpackbits((np.arange(1 << 20, dtype=np.uint32) ** 2).view(np.uint8)).sum()
    assert run("producer_consumer").endswith(f"have {ones} ones\n")


@isolated
def test_only_the_bytes_that_a_device_lacks_move():
    context, (cpu, first, second) = open_queues()
    add = cl.Program(context, SOURCE).build().add
    ones = cl.Buffer(context, FLAGS.COPY_HOST_PTR, hostbuf=np.ones(4096, np.uint32))
    sums = cl.Buffer(context, FLAGS.COPY_HOST_PTR, hostbuf=np.zeros(4096, np.uint32))
    halves = [sums.get_sub_region(8192 * i, 8192) for i in range(2)]
    for _ in range(5):
        cl.wait_for_events([add(first, (2048,), None, halves[0], ones), add(second, (2048,), None, halves[1], ones)])
    assert list(moved_bytes(context)) == [0, 16384 + 8192, 16384 + 8192, 0]
    for _ in range(2):
        assert_array_equal(contents(cpu, sums), 5)
    assert moved_bytes(context)[-1] == 16384

    before = moved_bytes(context)
    cl.enqueue_migrate_mem_objects(first, [sums], cl.mem_migration_flags.CONTENT_UNDEFINED).wait()
    assert_array_equal(moved_bytes(context), before)


@isolated
def test_more_buffers_than_fit_take_turns_on_a_device():
    context, (_, device, _) = open_queues(WEFT_DEVICE_MIB="1")
    add = cl.Program(context, SOURCE).build().add
    arrays = [np.full(100_000, i, np.uint32) for i in range(8)]
    buffers = [cl.Buffer(context, FLAGS.COPY_HOST_PTR, hostbuf=array) for array in arrays]
    for step in range(24):
        add(device, (100_000,), None, buffers[step % 8], buffers[(step + 3) % 8])
        arrays[step % 8] += arrays[(step + 3) % 8]
    for buffer, array in zip(buffers, arrays, strict=True):
        assert_array_equal(contents(device, buffer), array)

    large = cl.Buffer(context, FLAGS.COPY_HOST_PTR, hostbuf=np.zeros(300_000, np.uint32))
    add(device, (1,), None, large, buffers[1])
    with pytest.raises(cl.Error, match="EXEC_STATUS_ERROR"):
        contents(device, large)
    assert_array_equal(contents(device, large), 0)


@isolated
def test_images_of_each_shape_follow_the_commands():
    context, queues = open_queues()
    # PyOpenCL's public functions know neither arrays nor 1D images.
    kinds = cl.mem_object_type
    for kind, shape in [
        (kinds.IMAGE1D, (7,)),
        (kinds.IMAGE1D_ARRAY, (7, 5)),
        (kinds.IMAGE2D, (7, 5)),
        (kinds.IMAGE2D_ARRAY, (7, 5, 3)),
        (kinds.IMAGE3D, (7, 5, 3)),
    ]:
        is_array = kind in (kinds.IMAGE1D_ARRAY, kinds.IMAGE2D_ARRAY)
        description = cl.ImageDescriptor()
        description.image_type = kind
        description.shape = shape[:-1] if is_array else shape
        description.array_size = shape[-1] if is_array else 0
        description.pitches = (0, 0)
        description.num_mip_levels = description.num_samples = 0
        description.buffer = None
        image = cl.Image.__new__(cl.Image)
        cl.Image._custom_init(image, context, FLAGS.READ_WRITE, WORDS, description, None)
        expected = np.arange(4 * np.prod(shape), dtype=np.uint32).reshape(*shape[::-1], 4)
        zeros = (0,) * len(shape)
        cl._cl._enqueue_write_image(queues[1], image, zeros, shape, expected)
        for number, queue in enumerate([queues[2], queues[0], queues[1]]):
            origin, region = (number + 1, *zeros[1:]), (2, *(size - 1 for size in shape[1:]))
            cl.enqueue_fill_image(queue, image, np.full(4, number, np.uint32), origin, region).wait()
            expected[(*(slice(size) for size in region[:0:-1]), slice(number + 1, number + 3))] = number
        for queue in queues:
            found = np.zeros_like(expected)
            cl._cl._enqueue_read_image(queue, image, zeros, shape, found)
            assert_array_equal(found, expected)


@isolated
def test_an_image_in_a_window_of_host_memory_leaves_the_rest_alone():
    context, (cpu, device, _) = open_queues()
    flatten = cl.Program(context, SOURCE).build().flatten
    picture = np.arange(6 * 16 * 4, dtype=np.uint32).reshape(6, 16, 4)
    image = cl.create_image(context, FLAGS.USE_HOST_PTR, WORDS, (10, 6), (16 * 16,), picture)
    flat = cl.Buffer(context, FLAGS.READ_WRITE, 60 * 16)
    flatten(device, (60,), None, flat, image)
    assert_array_equal(contents(device, flat), picture[:, :10].ravel())
    picture[:, 10:] = 77
    cl.enqueue_fill_image(device, image, np.full(4, 5, np.uint32), (0, 0), (10, 6)).wait()
    flatten(cpu, (60,), None, flat, image)
    assert_array_equal(contents(cpu, flat), 5)
    assert_array_equal(picture[:, 10:], 77)


@isolated
def test_a_failed_user_event_fails_commands_on_all_devices_and_loses_nothing():
    context, queues = open_queues()
    add = cl.Program(context, SOURCE).build().add
    ones, sums = (cl.Buffer(context, FLAGS.COPY_HOST_PTR, hostbuf=np.ones(64, np.uint32)) for _ in range(2))
    add(queues[2], (64,), None, sums, ones).wait()
    events = [cl.UserEvent(context)]
    for queue in [*queues, *queues]:
        events.append(add(queue, (64,), None, sums, ones, wait_for=events[-1:]))
    events[0].set_status(-1)
    for queue in queues:
        queue.finish()
        assert_array_equal(contents(queue, sums), 2)
    assert all(event.command_execution_status < 0 for event in events)
