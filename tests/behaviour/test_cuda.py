"""The CUDA device: on the mock driver of tests/cuda, or on a real card where WEFT_DEVICES names one."""

import contextlib
import ctypes
import itertools
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from numpy.testing import assert_array_equal
from support import COMPLETE, FLAGS, ON_GPU, call_extension, exit_code, fork, from_device, to_device

pytestmark = pytest.mark.isolated

ON_CARD = ON_GPU and "WEFT_CUDA_DRIVER" not in os.environ
MOCK = Path(os.environ.get("OCL_ICD_VENDORS", "build/icd")).resolve().parent / "tests" / "libcuda-mock.so"
ON_MOCK = {"WEFT_CUDA_DRIVER": str(MOCK), "CUDA_VISIBLE_DEVICES": "0,1"}
mock_only = pytest.mark.skipif(ON_CARD, reason="it steers the mock driver")
card_only = pytest.mark.skipif(not ON_CARD, reason="the mock driver runs no PTX")
U32 = np.uint32

# The one kernel that the mock driver knows.
STEP = """
kernel void advance(global uint *to, global const uint *from, uint value)
{
    size_t i = get_global_linear_id();
    to[i] = 3 * from[i] + value + get_global_offset(0) + get_global_offset(1) + get_global_offset(2);
}"""


def devices(names="cuda:0", **settings):
    os.environ.update(settings, WEFT_DEVICES=names)
    if not ON_CARD:
        os.environ.update(ON_MOCK)
    return cl.get_platforms()[0].get_devices()


def open_queues(names="cuda:0", properties=0, **settings):
    context = cl.Context(devices(names, **settings))
    return [cl.CommandQueue(context, device, properties) for device in context.devices]


def step_kernel(queue):
    return cl.Kernel(cl.Program(queue.context, STEP).build("-cl-std=CL3.0"), "advance")


def random_bytes(count, seed=0):
    return np.random.default_rng(seed).integers(0, 256, count, dtype=np.uint8)


def listed(**settings):
    """The names of the devices that a new process sees, and what it logs."""
    script = "import pyopencl as cl; print(*(d.name for d in cl.get_platforms()[0].get_devices()), sep='\\n')"
    environment = os.environ | ON_MOCK | {"WEFT_DEVICES": "", "WEFT_LOG": "info"} | settings
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True, check=True)
    return [name if name.startswith("Mock") else "cpu" for name in done.stdout.splitlines()], done.stderr


def has_loaded_driver():
    return "libcuda" in Path("/proc/self/maps").read_text()


@mock_only
def test_cards_come_before_the_cpu_and_follow_the_settings():
    assert listed()[0] == ["Mock card 0", "Mock card 1", "cpu"]
    assert listed(CUDA_VISIBLE_DEVICES="1")[0] == ["Mock card 1", "cpu"]
    assert listed(CUDA_VISIBLE_DEVICES="")[0] == ["cpu"]
    names, log = listed(WEFT_DEVICES="cpu,cuda:1,cuda:2,cuda:-1,cuda:")
    assert names == ["cpu", "Mock card 1"]
    assert log.count("ignoring") == 3


@mock_only
def test_a_broken_driver_leaves_the_cpu_and_is_asked_again():
    names, log = listed(WEFT_CUDA_DRIVER="/no/such/library.so")
    assert names == ["cpu"] and "/no/such/library.so" in log
    assert listed(MOCK_CUDA_FAIL="cuInit:1")[0] == ["cpu"]
    assert len(listed()[0]) == 3
    assert len(listed(MOCK_CUDA_FAIL="cuInit:1")[0]) == 3, "the cache answers"


def test_the_driver_is_loaded_by_the_first_context():
    [device] = devices()
    assert device.type == cl.device_type.GPU and device.warp_size_nv == 32
    assert device.compute_capability_major_nv >= 7 and "cl_nv_device_attribute_query" in device.extensions
    assert not has_loaded_driver()
    cl.Context([device])
    assert has_loaded_driver()


def check_step(queue):
    values = np.arange(64, dtype=U32)
    buffer = to_device(values, queue)
    step_kernel(queue)(queue, values.shape, None, buffer, buffer, U32(5)).wait()
    assert_array_equal(from_device(buffer, U32, queue), 3 * values + 5)


def test_a_child_can_use_cuda_only_if_its_parent_has_not():
    card, cpu = devices("cuda:0,cpu")

    def use(device):
        check_step(cl.CommandQueue(cl.Context([device])))

    def fall_back():
        assert not card.available
        with pytest.raises(cl.Error, match="DEVICE_NOT_AVAILABLE"):
            cl.Context([card])
        use(cpu)

    assert exit_code(fork(use, card), 10) == 0
    use(card)
    assert exit_code(fork(fall_back), 10) == 0
    use(card)


def test_the_applications_own_cuda_context_stays_current():
    devices()
    driver = ctypes.CDLL("libcuda.so.1" if ON_CARD else str(MOCK))
    own, current = ctypes.c_void_p(), ctypes.c_void_p()
    assert driver.cuInit(0) == 0 and driver.cuCtxCreate_v2(ctypes.byref(own), 0, 0) == 0
    [queue] = open_queues()
    check_step(queue)
    assert from_device(to_device(np.ones(1 << 20, np.int32), queue), queue=queue).all()
    assert driver.cuCtxPopCurrent_v2(ctypes.byref(current)) == 0 and current.value == own.value


def test_transfers_of_every_size_arrive_whole():
    [queue] = open_queues()
    buffer = cl.Buffer(queue.context, FLAGS.READ_WRITE, 40 << 20)
    sizes = [1, 255, 100_001, 256 << 10, (256 << 10) + 1, 1 << 20, (3 << 20) + 7, (33 << 20) + 1] + [200_003] * 12
    sent = [random_bytes(size, seed) for seed, size in enumerate(sizes)]
    received = [np.zeros_like(data) for data in sent]
    events = []
    for offset, (data, copy) in enumerate(zip(sent, received, strict=True)):
        events.append(cl.enqueue_copy(queue, buffer, data, dst_offset=offset, is_blocking=False))
        events.append(cl.enqueue_copy(queue, copy, buffer, src_offset=offset, is_blocking=False))
    queue.finish()
    assert all(np.array_equal(data, copy) for data, copy in zip(sent, received, strict=True))


def test_mapped_host_memory_is_ordered_with_staged_transfers():
    [queue] = open_queues()
    data = random_bytes(4 << 20)
    for _ in range(2):
        holder = cl.Buffer(queue.context, FLAGS.ALLOC_HOST_PTR, data.size)
        host, _ = cl.enqueue_map_buffer(queue, holder, cl.map_flags.WRITE, 0, data.shape, data.dtype)
        source, zeros, target = (to_device(contents, queue) for contents in (data, 0 * data, 0 * data))
        cl.enqueue_migrate_mem_objects(queue, [source, zeros, target])
        steps = [(host, source), (host[:99], zeros), (target, host), (host, source), (zeros, host[:99])]
        cl.wait_for_events([cl.enqueue_copy(queue, *ends, is_blocking=False) for ends in steps])
        assert np.array_equal(from_device(target, np.uint8, queue), np.concatenate([0 * data[:99], data[99:]]))
        assert np.array_equal(from_device(zeros, np.uint8, queue), np.concatenate([data[:99], 0 * data[99:]]))
        host.base.release(queue).wait()


def test_boxes_of_every_shape_arrive_whole():
    [queue] = open_queues()
    shapes = [(3, 1, 5), (7, 5, 1), (8, 3, 70), (6, 70, 3), (5000, 9, 2), (1000, 700, 3), (1_500_001, 2, 1)]
    for width, rows, slices in shapes:
        for row_gap, slice_gap in (0, 2), (2, 0), (3, 1):
            whole = slices, rows + slice_gap, width + row_gap
            pitches, region = (whole[2], whole[1] * whole[2]), (width, rows, slices)
            inside, data = np.s_[:, :rows, :width], random_bytes(whole)
            first, second = (to_device(np.zeros(whole, np.uint8), queue) for _ in range(2))
            box = {"region": region, "buffer_origin": (0, 0, 0), "host_origin": (0, 0, 0), "buffer_pitches": pitches}
            cl.enqueue_copy(queue, first, data, host_pitches=pitches, **box)
            ends = {"src_origin": (0, 0, 0), "dst_origin": (0, 0, 0), "src_pitches": pitches, "dst_pitches": pitches}
            cl.enqueue_copy(queue, second, first, region=region, **ends)
            packed, expected = np.empty(region[::-1], np.uint8), np.zeros(whole, np.uint8)
            cl.enqueue_copy(queue, packed, second, **box)
            expected[inside] = data[inside]
            assert np.array_equal(packed, data[inside])
            assert np.array_equal(from_device(second, np.uint8, queue), expected.ravel())


def test_fills_of_every_pattern_stay_in_their_range():
    [queue] = open_queues()
    for size in 1, 2, 4, 8, 16, 32, 64, 128:
        for pattern in random_bytes(size, size), np.full(size, 7, np.uint8), np.resize(random_bytes(2), size):
            for first, count in (0, 1), (1, 3), (2, 1000):
                expected = np.zeros(size * 1003, np.uint8)
                buffer = to_device(expected, queue)
                cl.enqueue_fill_buffer(queue, buffer, pattern, first * size, count * size)
                expected[first * size : (first + count) * size] = np.tile(pattern, count)
                assert_array_equal(from_device(buffer, np.uint8, queue), expected)


def test_a_fill_of_an_image_stays_in_its_box():
    [queue] = open_queues()
    expected = np.zeros((7, 9, 11, 4), U32)
    texels = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNSIGNED_INT32)
    image = cl.create_image(queue.context, FLAGS.COPY_HOST_PTR, texels, (11, 9, 7), hostbuf=expected)
    colour, result = np.array([1, 2, 3, 4], U32), np.empty_like(expected)
    cl.enqueue_fill_image(queue, image, colour, (1, 2, 1), (7, 3, 5))
    expected[1:6, 2:5, 1:8] = colour
    cl.enqueue_copy(queue, result, image, origin=(0, 0, 0), region=(11, 9, 7))
    assert_array_equal(result, expected)


def test_a_launch_of_any_shape_runs_each_item_once():
    [queue] = open_queues()
    kernel = step_kernel(queue)
    launches = [
        ((100_003,), None, None),
        ((70_000,), (1,), None),
        ((1, 140_001), (1, 2), (5, 1 << 40)),
        ((2, 1, 70_000), (2, 1, 1), (0, 0, 9)),
        ((37, 11, 130), (8, 2, 64), (1, 2, 3)),
        ((1, 1, 1000), None, None),
        ((2048, 3), (1024, 1), None),
    ]
    for size, local_size, offset in launches:
        values = np.arange(np.prod(size), dtype=U32)
        buffer = to_device(values, queue)
        kernel(queue, size, local_size, buffer, buffer, U32(1), global_offset=offset)
        assert_array_equal(from_device(buffer, U32, queue), 3 * values + U32((1 + sum(offset or ())) % 2**32))


def test_a_chain_keeps_its_order_across_queues_and_cards():
    queues = open_queues("cuda:0,cuda:0")
    out_of_order = cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    queues += [cl.CommandQueue(queues[0].context, queues[0].device, flags) for flags in (0, 0, 0, 0, out_of_order)]
    kernel, random = step_kernel(queues[0]), np.random.default_rng(1)
    for count in 16, 80_000:
        expected = np.arange(count, dtype=U32)
        buffer, host = to_device(expected, queues[0]), np.empty_like(expected)
        events = [cl.enqueue_marker(queues[0])]
        for value in range(2000 if count < 100 else 60):
            queue, other = (queues[index] for index in random.integers(0, len(queues), 2))
            events.append(kernel(queue, (count,), None, buffer, buffer, U32(value), wait_for=events[-1:]))
            expected = 3 * expected + U32(value)
            if random.random() < 0.2:
                events.append(cl.enqueue_copy(other, host, buffer, wait_for=events[-1:], is_blocking=False))
                events.append(cl.enqueue_copy(queue, buffer, host, wait_for=events[-1:], is_blocking=False))
        cl.enqueue_copy(queues[0], host, buffer, wait_for=events[-1:])
        assert_array_equal(host, expected)


def test_threads_share_a_card():
    [first] = open_queues()
    results = []

    def work():
        queue = cl.CommandQueue(first.context)
        for seed in range(3):
            check_step(queue)
            data = random_bytes(3 << 20, seed)
            buffer = cl.Buffer(queue.context, FLAGS.READ_WRITE, data.size)
            cl.enqueue_copy(queue, buffer, data)
            results.append(np.array_equal(from_device(buffer, np.uint8, queue), data))

    threads = [threading.Thread(target=work) for _ in range(5)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert results == [True] * 15


def test_commands_end_though_nobody_flushes_or_waits():
    [queue] = open_queues()
    kernel, buffer = step_kernel(queue), to_device(np.zeros(64, U32), queue)
    for pause in 0, 0.1:
        time.sleep(pause)
        events = [kernel(queue, (64,), None, buffer, buffer, U32(1)) for _ in range(700)]
        while events[-1].command_execution_status != COMPLETE:
            time.sleep(0.001)


def test_the_times_of_commands_are_in_order():
    [queue] = open_queues(properties=cl.command_queue_properties.PROFILING_ENABLE)
    data = np.zeros(1 << 18, U32)
    kernel, buffer = step_kernel(queue), to_device(data, queue)
    events = []
    for _ in range(20):
        events += [kernel(queue, data.shape, None, buffer, buffer, U32(1)), cl.enqueue_marker(queue)]
        events += [cl.enqueue_copy(queue, data[:size], buffer, is_blocking=False) for size in (4, data.size)]
    queue.finish()
    times = [event.profile for event in events]
    assert all(0 < each.queued <= each.submit <= each.start <= each.end for each in times)
    assert all(each.start < each.end for each in times[::4])
    assert all(earlier.end <= later.start for earlier, later in itertools.pairwise(times))


def test_svm_is_ordered_with_transfers_from_and_to_it():
    [queue] = open_queues()
    shared = cl.SVM(cl.csvm_empty(queue.context, 1000, U32))
    values, kernel = np.arange(1000, dtype=U32), step_kernel(queue)
    buffer, events = to_device(values, queue), []
    for _ in range(20):
        events.append(cl.enqueue_copy(queue, shared.mem, buffer, is_blocking=False))
        kernel(queue, values.shape, None, shared, shared, U32(1))
        events.append(cl.enqueue_copy(queue, buffer, shared.mem, is_blocking=False))
        values = 3 * values + 1
    assert_array_equal(from_device(buffer, U32, queue), values)
    with shared.map_ro(queue) as mapped:
        assert_array_equal(mapped, values)


def test_svm_is_shared_by_two_cards_and_the_cpu():
    queues = open_queues("cpu,cuda:0,cuda:0")
    context, expected = queues[0].context, np.full(1000, 5, U32)
    kernel, shared = step_kernel(queues[0]), cl.SVM(cl.csvm_empty(context, 1000, U32))
    wrapper, plain = cl.Buffer(context, FLAGS.USE_HOST_PTR, hostbuf=shared.mem), cl.Buffer(context, 0, 4000)
    events = [cl.enqueue_svm_memfill(queues[1], shared, U32(5))]
    for route in itertools.product(queues, repeat=3):
        for queue, ends in zip(route, [(plain, shared), (wrapper, plain), (shared, shared)], strict=True):
            events = [kernel(queue, expected.shape, None, *ends, U32(1), wait_for=events)]
            expected = 3 * expected + 1
    cl.wait_for_events(events)
    for queue in queues:
        with shared.map_ro(queue) as mapped:
            assert_array_equal(mapped, expected)
        assert_array_equal(from_device(wrapper, U32, queue), expected)


def record_steps(queue, kernel, first, second):
    """A command buffer that does `first = advance(first)` by way of `second`. Returns what enqueues and awaits it."""
    call, pointer = call_extension, ctypes.c_void_p
    commands = call("clCreateCommandBufferKHR", 1, ctypes.byref(pointer(queue.int_ptr)), 0, 0, result=pointer)
    kernel.set_args(second, first, U32(1))
    size, unordered = ctypes.byref(ctypes.c_size_t(first.size // 4)), (0, 0, 0, 0)
    assert call("clCommandNDRangeKernelKHR", commands, 0, 0, kernel.int_ptr, 1, 0, size, 0, *unordered) == 0
    ends = second.int_ptr, first.int_ptr, 0, 0, first.size
    assert call("clCommandCopyBufferKHR", commands, 0, 0, *ends, *unordered) == 0
    assert call("clFinalizeCommandBufferKHR", commands) == 0

    def run():
        assert call("clEnqueueCommandBufferKHR", 0, 0, commands, 0, 0, 0) == 0
        queue.finish()

    return run


def test_unified_memory_is_refused_where_no_device_has_it():
    """It would be memory of the host's, on which a card's kernel faults."""
    card, cpu = open_queues("cuda:0,cpu")
    alone, code = cl.Context([card.device]), ctypes.c_int()

    def allocate(kind, context, *device):
        arguments = context.int_ptr, *device, 0, 64, 0, ctypes.byref(code)
        call_extension(f"cl{kind}MemAllocINTEL", *arguments, result=ctypes.c_void_p)
        return code.value

    assert allocate("Host", alone) == allocate("Shared", alone, 0) == cl.status_code.INVALID_OPERATION
    for kind in ("Device", "Shared"):
        assert allocate(kind, card.context, card.device.int_ptr) == cl.status_code.INVALID_OPERATION
        assert allocate(kind, cpu.context, cpu.device.int_ptr) == 0
    assert allocate("Host", cpu.context) == 0


def test_a_command_buffer_fetches_its_inputs_at_every_run():
    queues = open_queues("cuda:0,cuda:0,cpu", WEFT_DEVICE_MIB="1")
    expected, kernel = np.arange(100_000, dtype=U32), step_kernel(queues[0])
    first, second = (to_device(expected, queues[0]) for _ in range(2))
    runs = [record_steps(queue, kernel, first, second) for queue in queues]
    for earlier, later in itertools.product(runs, repeat=2):
        earlier()
        on_card(queues[0], 900_000)  # which drives both buffers out, so that they get new addresses
        later()
        expected = 3 * (3 * expected + 1) + 1
    for queue in queues:
        assert_array_equal(from_device(first, U32, queue), expected)


@mock_only
def test_a_full_card_gives_up_spare_blocks_and_idle_buffers():
    [queue] = open_queues(MOCK_CUDA_MIB="16")
    kept = []
    for value in range(30):
        buffer = cl.Buffer(queue.context, FLAGS.READ_WRITE, (1 + value % 5) << 20)
        cl.enqueue_fill_buffer(queue, buffer, U32(value), 0, buffer.size)
        kept += [(value, buffer)] * (value % 2)
    assert all((from_device(buffer, U32, queue) == value).all() for value, buffer in kept)


def mock_variable(name, kind=ctypes.c_bool):
    return kind.in_dll(ctypes.CDLL(str(MOCK)), f"mock_{name}")


def on_card(queue, size):
    buffer = cl.Buffer(queue.context, FLAGS.READ_WRITE, size)
    cl.enqueue_fill_buffer(queue, buffer, U32(7), 0, size).wait()
    return buffer


@contextlib.contextmanager
def running_kernel(queue):
    """One that lasts as long as the block, and meanwhile keeps the watcher from giving memory back."""
    kernel, buffer = step_kernel(queue), on_card(queue, 64)
    mock_variable("is_held").value = True
    event = kernel(queue, (16,), None, buffer, buffer, U32(1))
    yield
    mock_variable("is_held").value = False
    event.wait()


def await_thread_that_frees():
    while not mock_variable("waiting_threads", ctypes.c_int).value:
        time.sleep(0.001)


@mock_only
def test_an_enqueue_does_not_wait_for_spare_blocks_to_be_freed():
    [queue] = open_queues(MOCK_CUDA_MIB="64")
    large, fresh = on_card(queue, 16 << 20), cl.Buffer(queue.context, FLAGS.READ_WRITE, 4096)
    with running_kernel(queue):
        large.release()
        cl.enqueue_fill_buffer(queue, fresh, U32(3), 0, fresh.size)
        await_thread_that_frees()
    assert_array_equal(from_device(fresh, U32, queue), 3)


@mock_only
def test_an_enqueue_does_not_wait_for_another_thread_to_unpin():
    [queue] = open_queues()
    holder = cl.Buffer(queue.context, FLAGS.ALLOC_HOST_PTR, 4 << 20)
    cl.enqueue_map_buffer(queue, holder, cl.map_flags.WRITE, 0, (1,), U32)[0].base.release(queue).wait()
    loader, handle = ctypes.CDLL("libOpenCL.so.1"), ctypes.c_void_p(holder.int_ptr)
    assert loader.clRetainMemObject(handle) == 0
    holder.release()
    releaser = threading.Thread(target=loader.clReleaseMemObject, args=[handle])  # PyOpenCL's would hold the GIL
    with running_kernel(queue):
        releaser.start()
        await_thread_that_frees()
        marker = cl.enqueue_marker(queue)
    releaser.join()
    assert marker.wait() is None and marker.command_execution_status == COMPLETE


@mock_only
def test_spare_blocks_make_way_for_code_and_private_memory():
    [queue] = open_queues(MOCK_CUDA_MIB="256")
    kernel, data = step_kernel(queue), on_card(queue, 64)
    kept = [on_card(queue, size << 20) for size in (128, 64, 32, 16, 8, 4, 2)]
    for _ in "module", "launch":
        on_card(queue, 3 << 19).release()
        kernel(queue, (16,), None, data, data, U32(1)).wait()
    assert_array_equal(from_device(data, U32, queue), 3 * (3 * 7 + 1) + 1)
    assert from_device(kept[-1], U32, queue).all()


@mock_only
def test_all_svm_together_fits_the_card():
    [queue] = open_queues(MOCK_CUDA_MIB="16")
    kept = [cl.csvm_empty(queue.context, 6 << 20, np.uint8) for _ in range(2)]
    with pytest.raises(cl.Error):
        cl.csvm_empty(queue.context, 6 << 20, np.uint8)
    kept.pop()
    assert cl.csvm_empty(queue.context, 6 << 20, np.uint8).size == 6 << 20


@mock_only
def test_the_application_may_capture_a_cuda_graph_meanwhile():
    devices()
    mock_variable("is_capturing").value = True
    [queue] = open_queues()
    check_step(queue)
    assert from_device(on_card(queue, 3 << 20), U32, queue).all()
    mode = ctypes.c_int(0)
    assert ctypes.CDLL(str(MOCK)).cuThreadExchangeStreamCaptureMode(ctypes.byref(mode)) == 0 and mode.value == 0


def test_a_fault_fails_what_depends_on_it_and_spares_the_cpu():
    card, twin, cpu = open_queues("cuda:0,cuda:0,cpu")
    kernel, values = step_kernel(card), np.arange(64, dtype=U32)
    only_on_card, also_on_host = to_device(values, card), to_device(values, card)
    kernel(card, (64,), None, only_on_card, also_on_host, U32(1)).wait()
    gate = cl.UserEvent(card.context)
    faulty = kernel(card, (64,), None, None, also_on_host, U32(1), wait_for=[gate])
    dependants = [cl.enqueue_marker(queue, wait_for=[faulty]) for queue in (card, twin, cpu)]
    gate.set_status(COMPLETE)
    for event in faulty, *dependants:
        with pytest.raises(cl.Error):
            event.wait()
        assert event.command_execution_status < 0
    assert [queue.device.available for queue in (card, twin, cpu)] == [False, False, True]
    for queue in card, cpu:
        with pytest.raises(cl.Error):
            from_device(only_on_card, U32, queue)
    assert_array_equal(from_device(also_on_host, U32, cpu), values)
    check_step(cl.CommandQueue(cl.Context([cpu.device])))


def survive_failure(order):
    def work(queue):
        check_step(queue)
        data = random_bytes(3 << 20)
        buffer = cl.Buffer(queue.context, FLAGS.READ_WRITE, data.size)
        cl.enqueue_copy(queue, buffer, data)
        assert np.array_equal(from_device(buffer, np.uint8, queue), data)

    devices()
    os.environ["MOCK_CUDA_FAIL"] = order
    with pytest.raises(cl.Error):
        work(*open_queues(properties=cl.command_queue_properties.PROFILING_ENABLE))
    del os.environ["MOCK_CUDA_FAIL"]
    work(*open_queues())


@mock_only
def test_a_failed_call_fails_one_command_and_the_card_goes_on():
    orders = "cuCtxCreate_v2:1 cuStreamCreate:3 cuStreamCreate:6 cuMemAlloc_v2:1 cuMemHostAlloc:1 cuMemHostAlloc:2"
    orders += " cuModuleLoadDataEx:1 cuLaunchKernel:1 cuMemcpyAsync:1 cuMemcpyAsync:2 cuMemcpyAsync:4 cuMemcpyAsync:7"
    orders += " cuEventCreate:1 cuEventRecord:2 cuEventSynchronize:2"
    for order in orders.split():
        assert exit_code(fork(survive_failure, order), 10) == 0, order


@card_only
def test_a_short_queue_is_not_held_up_by_a_long_one():
    [slow] = open_queues()
    quick = cl.CommandQueue(slow.context)
    source = "kernel void k(volatile global uint *flag) { while (!atomic_add(flag, 0)) continue; }"
    shared = cl.SVM(cl.csvm_empty(slow.context, 1, U32))
    cl.enqueue_svm_memfill(quick, shared, U32(0)).wait()
    release = step_kernel(quick)
    release(quick, (1,), None, shared, shared, U32(0)).wait()
    waiting = cl.Program(slow.context, source).build().k(slow, (1,), None, shared)
    release(quick, (1,), None, shared, shared, U32(1)).wait()
    waiting.wait()


@card_only
def test_the_texture_units_filter_as_the_cpu_does():
    card, cpu = open_queues("cuda:0,cpu")
    source = """kernel void k(global float4 *out, read_only image2d_t image, sampler_t sampler, float scale) {
        int i = get_global_id(0);
        out[i] = read_imagef(image, sampler, (float2)(i % 64 - 15.3f, i / 64 - 15.6f) / 32 * scale);
    }"""
    kernel, modes = cl.Program(card.context, source).build().k, cl.addressing_mode
    for pixels, channel_type in (random_bytes((16, 16, 4)), "UNORM_INT8"), (random_bytes((16, 16, 4)) / 255, "FLOAT"):
        texels = cl.ImageFormat(cl.channel_order.RGBA, getattr(cl.channel_type, channel_type))
        contents = pixels.astype(np.float32) if channel_type == "FLOAT" else pixels
        image = cl.create_image(card.context, FLAGS.READ_ONLY | FLAGS.COPY_HOST_PTR, texels, (16, 16), hostbuf=contents)
        for mode in modes.CLAMP, modes.CLAMP_TO_EDGE, modes.REPEAT, modes.MIRRORED_REPEAT:
            for normalized in (True, False) if mode in (modes.CLAMP, modes.CLAMP_TO_EDGE) else (True,):
                sampler, results = cl.Sampler(card.context, normalized, mode, cl.filter_mode.LINEAR), []
                for queue in card, cpu:
                    out = cl.Buffer(card.context, FLAGS.WRITE_ONLY, 64 * 64 * 16)
                    kernel(queue, (64 * 64,), None, out, image, sampler, np.float32(1 if normalized else 16))
                    results.append(from_device(out, np.float32, queue))
                np.testing.assert_allclose(*results, atol=2**-7)


def test_a_process_may_exit_with_work_under_way():
    devices()
    script = f"""if True:
        import sys; sys.path.insert(0, {str(Path(__file__).parent)!r})
        from test_cuda import *
        queue = cl.CommandQueue(cl.Context(devices()))
        kernel, buffer = step_kernel(queue), to_device(np.zeros(1 << 16, U32), queue)
        for i in range(3000):
            event = kernel(queue, (1 << 16,), None, buffer, buffer, U32(1))
            if i < 10:
                event.wait()
        ctypes.CDLL(None).exit(7)"""
    children = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(2)]
    assert [child.wait() for child in children] == [7, 7]
