"""The bridge, over our own test driver (tests/driver) and over Debian's PoCL."""

import ctypes
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from numpy.testing import assert_array_equal
from support import FLAGS, exit_code, fork

BUILD = Path(__file__).resolve().parents[2] / "build"
OFFLINE = BUILD / "lib/liboffline.so"
POCL = "/etc/OpenCL/vendors/pocl.icd"
STATUS = cl.status_code
FAULT = STATUS.INVALID_OPERATION  # PyOpenCL would try again after a lack of resources
isolated = pytest.mark.isolated


def listed(devices):
    """The names that `weft devices` prints, and its complaints."""
    done = subprocess.run(
        [BUILD / "bin/weft", "devices"], env=os.environ | {"WEFT_DEVICES": devices}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return [line.split(maxsplit=2)[2].split(":")[0] for line in done.stdout.splitlines()], done.stderr


def open_queues(devices, properties=0):
    os.environ["WEFT_DEVICES"] = devices
    context = cl.Context(cl.get_platforms()[0].get_devices())
    return [cl.CommandQueue(context, device, properties) for device in context.devices]


def binary(middle=b"\0\xff\r\n"):
    body = b"OFFLINE" + middle
    return body + bytes([-sum(body) % 256])


def load(queue):
    return cl.Program(queue.context, [queue.device], [binary()]).build()


def upload(queue, array):
    return cl.Buffer(queue.context, FLAGS.COPY_HOST_PTR, hostbuf=array)


def download(queue, buffer, dtype=np.int32):
    array = np.empty(buffer.size // np.dtype(dtype).itemsize, dtype)
    cl.enqueue_copy(queue, array, buffer)
    return array


def misaligned(count, by=4):
    raw = np.zeros(4 * count + 128, np.uint8)
    start = -raw.ctypes.data % 64 + by
    return raw[start : start + 4 * count].view(np.int32)


def fail(name, code=FAULT, skipped=0):
    ctypes.CDLL(str(OFFLINE)).offline_fail(name.encode(), skipped, code)


def code_of(call, *arguments, **settings):
    with pytest.raises(cl.Error) as caught:
        call(*arguments, **settings)
    return caught.value.code


def final_status(event):
    while event.command_execution_status > 0:
        time.sleep(0.001)
    return event.command_execution_status


def test_library_icd_file_and_folder_name_the_same_device(tmp_path):
    folder = tmp_path / "my vendors"
    folder.mkdir()
    (folder / "board.icd").write_bytes(b"\xef\xbb\xbf " + bytes(OFFLINE) + b" \r\n")
    (folder / "broken.icd").write_text("libnothing.so")
    (tmp_path / "BOARD.ICD").write_bytes(bytes(OFFLINE))
    for target in (OFFLINE, folder / "board.icd", folder, tmp_path / "BOARD.ICD"):
        assert listed(f"bridge:{target}") == (["Offline"], "")


def test_weft_is_never_bridged_to_itself(tmp_path):
    copy = shutil.copy(BUILD / "lib/libweft.so", tmp_path / "librenamed.so")
    for target in (BUILD / "icd", BUILD / "lib/libweft.so", copy):
        names, complaint = listed(f"bridge:{target},bridge:{OFFLINE}")
        assert names == ["Offline"]
        assert complaint.endswith(" is Weft itself\n")


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("missing.icd", "does not exist"),
        ("empty.icd", "names no library"),
        ("nothing", "has no .icd file"),
        ("libnothing.so", "No such file"),
        ("libm.so.6", "is not an OpenCL driver"),
        ("libOpenCL.so.1", "is an ICD loader"),
    ],
)
def test_unusable_driver_gets_one_line_with_the_cause(tmp_path, monkeypatch, target, cause):
    monkeypatch.chdir(tmp_path)
    Path("empty.icd").write_text("\n")
    Path("nothing").mkdir()
    names, complaint = listed(f"bridge:{target},cpu")
    assert len(names) == 1
    assert cause in complaint
    assert complaint.count("\n") == 1


@isolated
def test_description_is_the_vendors_less_what_is_not_carried():
    device = open_queues(f"bridge:{OFFLINE}")[0].device
    assert (device.type, device.profile) == (cl.device_type.ACCELERATOR, "EMBEDDED_PROFILE")
    assert device.version.startswith("OpenCL 1.1 ")
    assert device.max_work_item_sizes == [64, 4, 2]
    assert not device.compiler_available
    assert not device.image_support
    extensions = set(device.extensions.split())
    assert {"cl_khr_byte_addressable_store", "cles_khr_int64", "cl_khr_command_buffer"} <= extensions
    assert not {"cl_khr_d3d10_sharing", "cl_acme_pipes", "cl_khr_fp64"} & extensions


@isolated
def test_device_without_a_compiler_takes_binaries_untouched():
    (queue,) = open_queues(f"bridge:{OFFLINE}")
    assert code_of(cl.Program(queue.context, "kernel void k() {}").build) == STATUS.COMPILER_NOT_AVAILABLE
    assert code_of(cl.Program, queue.context, [queue.device], [binary() + b"x"]) == STATUS.INVALID_BINARY
    program = load(queue)
    assert program.binaries == [binary()]
    assert sorted(program.kernel_names.split(";")) == ["add", "scale"]
    assert program.get_build_info(queue.device, cl.program_build_info.LOG) == "the board's log"
    kernel = program.add
    assert kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, queue.device) == 32
    assert code_of(kernel.get_arg_info, 0, cl.kernel_arg_info.NAME) == STATUS.KERNEL_ARG_INFO_NOT_AVAILABLE


@isolated
def test_argument_without_metadata_is_a_buffer_only_if_it_is_a_live_handle():
    (queue,) = open_queues(f"bridge:{OFFLINE}")
    scale, data, gone = load(queue).scale, upload(queue, np.ones(4, np.int64)), upload(queue, np.ones(4))
    stale_handle = gone.int_ptr
    gone.release()
    scale(queue, (4,), None, data, np.int64(stale_handle), cl.LocalMemory(8))
    assert_array_equal(download(queue, data, np.int64), stale_handle)
    assert code_of(scale, queue, (4,), None, data, np.int32(2), cl.LocalMemory(8)) == STATUS.INVALID_KERNEL_ARGS


def check_transfers(version):
    os.environ["OFFLINE_VERSION"] = version
    (queue,) = open_queues(f"bridge:{OFFLINE}")
    source, target, model = misaligned(6000), misaligned(6000, 12), np.arange(6000, dtype=np.int32)
    source[:] = model
    a, b, total = (cl.Buffer(queue.context, 0, source.nbytes) for _ in range(3))
    cl.enqueue_copy(queue, a, source)
    cl.enqueue_fill_buffer(queue, b, np.int32(5), 0, b.size)
    load(queue).add(queue, (6000,), None, total, a, b)
    box = {"region": (16, 3, 2), "buffer_origin": (8, 1, 1), "buffer_pitches": (40, 400), "host_pitches": (20, 100)}
    cl.enqueue_copy(queue, total, source, host_origin=(4, 0, 0), **box)
    model += 5
    model[:300].reshape(3, 10, 10)[1:3, 1:4, 2:6] = source[:50].reshape(2, 5, 5)[:, :3, 1:5]
    cl.enqueue_copy(queue, target, total)
    assert_array_equal(target, model)


@isolated
def test_opencl_1_0_driver_gets_aligned_memory_and_only_its_own_calls():
    check_transfers("1.0")


@isolated
def test_opencl_1_1_driver_gets_aligned_memory_and_only_its_own_calls():
    check_transfers("1.1")


@isolated
def test_opencl_1_2_driver_gets_aligned_memory_and_only_its_own_calls():
    check_transfers("1.2")


@isolated
def test_staged_read_is_not_overtaken_by_a_direct_one():
    (queue,) = open_queues(f"bridge:{OFFLINE}")
    first, second = (cl.Buffer(queue.context, 0, 256) for _ in range(2))
    for value, buffer in enumerate((first, second), 1):
        cl.enqueue_copy(queue, buffer, np.full(64, value, np.int32))
    host, gate = misaligned(80, 0), cl.UserEvent(queue.context)
    reads = [cl.enqueue_copy(queue, host[1:65], first, is_blocking=False, wait_for=[gate])]
    reads.append(cl.enqueue_copy(queue, host[:64], second, is_blocking=False))
    gate.set_status(0)
    cl.wait_for_events(reads)
    assert host[:65].tolist() == [2] * 64 + [1]


@isolated
def test_sub_buffer_must_have_the_vendors_alignment():
    (queue,) = open_queues(f"bridge:{OFFLINE}")
    scale, data = load(queue).scale, upload(queue, np.ones(256, np.int64))
    scale(queue, (2,), None, data.get_sub_region(1024, 16), np.int64(3), cl.LocalMemory(8))
    assert np.flatnonzero(download(queue, data, np.int64) == 3).tolist() == [128, 129]

    def launch_misaligned():
        scale(queue, (2,), None, data.get_sub_region(128, 16), np.int64(3), cl.LocalMemory(8))

    assert code_of(launch_misaligned) == STATUS.MISALIGNED_SUB_BUFFER_OFFSET


def use_sub_buffers(queue, data, sizes):
    scale, parts = load(queue).scale, [data.get_sub_region(0, 8 * size) for size in sizes]
    for part in parts:
        scale(queue, (1,), None, part, np.int64(-1), cl.LocalMemory(8)).wait()
    return parts


@isolated
def test_vendors_sub_buffer_goes_with_the_applications():
    (queue,) = open_queues(f"bridge:{OFFLINE}")
    data = upload(queue, np.ones(256, np.int64))
    for index, part in enumerate(use_sub_buffers(queue, data, range(1, 10))):
        assert ctypes.CDLL(str(OFFLINE)).offline_sub_buffer_count() == 9 - index
        part.release()
    assert download(queue, data, np.int64)[:2].tolist() == [-1, 1]


@isolated
def test_nvidias_sub_buffers_are_shared_and_go_newest_first():
    os.environ["OFFLINE_AS_NVIDIA"] = "1"
    (queue,) = open_queues(f"bridge:{OFFLINE}")
    data, driver = upload(queue, np.ones(256, np.int64)), ctypes.CDLL(str(OFFLINE))
    (lasting,) = use_sub_buffers(queue, data, [200])
    for sizes in ([1, 2, 1, 3], range(1, 101)):
        for part in use_sub_buffers(queue, data, sizes):
            assert driver.offline_sub_buffer_count() == 1 + len(set(sizes))
            part.release()
        assert driver.offline_sub_buffer_count() == 1
    assert download(queue, data, np.int64)[:2].tolist() == [-1, 1]
    lasting.release()
    data.release()
    assert driver.offline_allocated_bytes() == 0


@isolated
def test_nvidias_driver_makes_no_sub_buffer_during_a_transfer():
    os.environ["OFFLINE_AS_NVIDIA"] = "1"
    (queue,) = open_queues(f"bridge:{OFFLINE}")
    data, scale, ones = upload(queue, np.ones(256, np.int64)), load(queue).scale, np.ones(256, np.int64)
    cl.enqueue_migrate_mem_objects(queue, [data]).wait()
    ctypes.CDLL(str(OFFLINE)).offline_delay_waits(20_000)
    for count in range(1, 6):
        written = cl.enqueue_copy(queue, data, ones, is_blocking=False)
        time.sleep(0.005)
        scale(queue, (count,), None, data.get_sub_region(0, 8 * count), np.int64(2), cl.LocalMemory(4)).wait()
        written.wait()
    assert download(queue, data, np.int64)[:6].tolist() == [2, 2, 2, 2, 2, 1]


@isolated
def test_nvidias_driver_moves_a_box_that_ends_with_its_buffer():
    os.environ["OFFLINE_AS_NVIDIA"] = "1"
    (queue,) = open_queues(f"bridge:{OFFLINE}")
    for slices in (1, 3):
        expected = np.zeros((slices, 4, 100), np.uint8)
        data = upload(queue, expected.ravel()[:-40])
        cl.enqueue_migrate_mem_objects(queue, [data]).wait()
        expected[:, :, :60] = box = np.random.default_rng(1).integers(1, 256, (slices, 4, 60), np.uint8)
        where = {"buffer_origin": (0, 0), "host_origin": (0, 0), "buffer_pitches": (100, 400)}
        cl.enqueue_copy(queue, data, box, region=(60, 4, slices), **where)
        found = np.zeros_like(box)
        cl.enqueue_copy(queue, found, data, region=(60, 4, slices), **where)
        assert_array_equal(found, box)
        assert_array_equal(download(queue, data, np.uint8), expected.ravel()[:-40])


@isolated
def test_a_box_that_nvidias_driver_refuses_for_another_reason_fails():
    os.environ["OFFLINE_AS_NVIDIA"] = "1"
    (queue,) = open_queues(f"bridge:{OFFLINE}")
    data = upload(queue, np.zeros(360, np.uint8))
    cl.enqueue_migrate_mem_objects(queue, [data]).wait()
    where = {"buffer_origin": (0, 0), "host_origin": (0, 0), "buffer_pitches": (100, 400), "region": (60, 4)}
    ctypes.CDLL(str(OFFLINE)).offline_fail(b"clEnqueueWriteBufferRect", 0, cl.status_code.INVALID_VALUE)
    with pytest.raises(cl.Error):
        cl.enqueue_copy(queue, data, np.ones((4, 60), np.uint8), **where)


@isolated
def test_transfer_never_runs_beside_a_kernel_on_another_part_of_its_buffer():
    (first,) = open_queues(f"bridge:{OFFLINE}")
    second, scale = cl.CommandQueue(first.context), load(first).scale
    data = upload(first, np.ones(256, np.int64))
    worked, moved = data.get_sub_region(0, 1024), data.get_sub_region(1024, 1024)
    cl.enqueue_migrate_mem_objects(first, [data]).wait()
    ctypes.CDLL(str(OFFLINE)).offline_delay_waits(20_000)
    host = misaligned(256, 0)
    for ends in ((moved, host), (host, moved)):
        commands = [
            lambda: scale(first, (128,), None, worked, np.int64(2), cl.LocalMemory(8)),
            lambda ends=ends: cl.enqueue_copy(second, *ends, is_blocking=False),
        ]
        for order in (commands, commands[::-1]):
            cl.wait_for_events([command() for command in order])
    assert download(first, data, np.int64).tolist() == [16] * 128 + [0] * 128


@isolated
def test_full_device_moves_idle_buffers_out_and_frees_all_in_the_end():
    (queue,) = open_queues(f"bridge:{OFFLINE}")
    scale, buffers = load(queue).scale, [upload(queue, np.full(40_000, i, np.int64)) for i in range(8)]
    for buffer in buffers * 2:
        scale(queue, (40_000,), None, buffer, np.int64(3), cl.LocalMemory(8))
    for i, buffer in enumerate(buffers):
        assert_array_equal(download(queue, buffer, np.int64), 9 * i)
        buffer.release()
    assert ctypes.CDLL(str(OFFLINE)).offline_allocated_bytes() == 0


@isolated
def test_times_keep_the_vendors_duration_on_our_clock():
    (queue,) = open_queues(f"bridge:{OFFLINE}", cl.command_queue_properties.PROFILING_ENABLE)
    before = time.monotonic_ns()
    event = load(queue).scale(queue, (4,), None, upload(queue, np.ones(4, np.int64)), np.int64(2), cl.LocalMemory(8))
    event.wait()
    times = event.profile
    assert before <= times.queued <= times.submit <= times.start <= time.monotonic_ns()
    assert times.end - times.start == 700


@isolated
def test_failed_call_ends_its_event_and_dependants_and_spares_the_rest():
    board, cpu = open_queues(f"bridge:{OFFLINE},cpu")
    scale = load(board).scale
    calls = ("clCreateCommandQueue", "clEnqueueWriteBuffer", "clEnqueueNDRangeKernel", "clWaitForEvents", "command")
    for name in calls:
        data, spare, unused = (upload(board, np.ones(4, np.int64)) for _ in range(3))
        fail(name)
        failed = scale(board, (4,), None, data, np.int64(2), cl.LocalMemory(8))
        dependants = [cl.enqueue_fill_buffer(queue, unused, np.int8(0), 0, 8, [failed]) for queue in (board, cpu)]
        statuses = [final_status(event) for event in (failed, *dependants)]
        assert max(statuses) < 0, (name, statuses)
        scale(board, (4,), None, spare, np.int64(7), cl.LocalMemory(8)).wait()
        assert_array_equal(download(cpu, spare, np.int64), 7)


@isolated
def test_kernel_whose_input_never_arrived_is_not_run():
    (queue,) = open_queues(f"bridge:{OFFLINE}")
    scale, data, gate = load(queue).scale, upload(queue, np.ones(4, np.int64)), cl.UserEvent(queue.context)
    event = scale(queue, (4,), None, data, np.int64(2), cl.LocalMemory(8), wait_for=[gate])
    fail("clEnqueueWriteBuffer")
    gate.set_status(0)
    assert final_status(event) < 0
    assert ctypes.CDLL(str(OFFLINE)).offline_launch_count() == 0


@isolated
def test_what_a_failed_kernel_was_writing_is_an_error_until_overwritten():
    board, cpu = open_queues(f"bridge:{OFFLINE},cpu")
    scale, data = load(board).scale, upload(board, np.ones(4, np.int64))
    scale(board, (4,), None, data, np.int64(2), cl.LocalMemory(8)).wait()
    fail("command")
    assert final_status(scale(board, (4,), None, data, np.int64(2), cl.LocalMemory(8))) == FAULT
    for queue in (board, cpu):
        assert code_of(download, queue, data) < 0
    cl.enqueue_copy(cpu, data, np.full(4, 9, np.int64))
    assert_array_equal(download(board, data, np.int64), 9)


@isolated
def test_failed_read_leaves_the_data_on_the_device():
    (queue,) = open_queues(f"bridge:{OFFLINE}")
    data = upload(queue, np.ones(4, np.int64))
    load(queue).scale(queue, (4,), None, data, np.int64(2), cl.LocalMemory(8))
    fail("clEnqueueReadBuffer")
    assert code_of(download, queue, data) == FAULT
    assert_array_equal(download(queue, data, np.int64), 2)


@isolated
def test_lost_device_takes_only_its_own_data_with_it():
    board, cpu = open_queues(f"bridge:{OFFLINE},cpu")
    scale = load(board).scale
    only_there, other, on_host = (upload(board, np.ones(4, np.int64)) for _ in range(3))
    scale(board, (4,), None, only_there, np.int64(2), cl.LocalMemory(8)).wait()
    fail("command", STATUS.DEVICE_NOT_AVAILABLE)
    assert final_status(scale(board, (4,), None, other, np.int64(2), cl.LocalMemory(8))) < 0
    assert not board.device.available
    assert code_of(download, cpu, only_there) < 0
    assert_array_equal(download(cpu, on_host, np.int64), 1)


@isolated
def test_failures_of_set_up_calls_reach_the_caller():
    os.environ["WEFT_DEVICES"] = f"bridge:{OFFLINE}"
    fail("clCreateContext")
    assert code_of(open_queues, f"bridge:{OFFLINE}") == FAULT
    (queue,) = open_queues(f"bridge:{OFFLINE}")
    fail("clBuildProgram", STATUS.BUILD_PROGRAM_FAILURE)
    with pytest.raises(cl.Error, match="the board's log"):
        load(queue)
    program = load(queue)
    fail("clCreateKernel")
    assert code_of(cl.Kernel, program, "add") == STATUS.OUT_OF_RESOURCES
    assert cl.Kernel(program, "add").num_args == 3


@isolated
def test_forked_child_is_refused_a_driver_that_has_listed_its_devices():
    os.environ["WEFT_DEVICES"] = f"bridge:{OFFLINE},cpu"
    devices = cl.get_platforms()[0].get_devices()

    def child():
        assert code_of(cl.Context, devices[:1]) == STATUS.DEVICE_NOT_AVAILABLE
        assert cl.Context(devices[1:]).num_devices == 1

    assert exit_code(fork(child), 10) == 0
    assert cl.Context(devices[:1]).num_devices == 1


@isolated
def test_one_kernel_object_runs_on_the_cpu_and_on_a_binary_without_metadata():
    cpu, board = open_queues(f"cpu,bridge:{OFFLINE}")
    source = (
        "kernel void scale(global long *data, long factor, local char *unused) { data[get_global_id(0)] *= factor; }"
    )
    own = cl.Program(cpu.context, source).build(devices=[cpu.device]).binaries[0]
    scale = cl.Program(cpu.context, [board.device, cpu.device], [binary(), own]).build().scale
    data, done = upload(cpu, np.ones(4, np.int64)), []
    for queue, factor in ((board, 2), (cpu, 3), (board, 5)):
        done = [scale(queue, (4,), None, data, np.int64(factor), cl.LocalMemory(8), wait_for=done)]
    done[0].wait()
    assert_array_equal(download(cpu, data, np.int64), 30)


@pytest.fixture
def in_child():
    """Runs a function of this file in a process of its own, with more time than `isolated` gives PoCL's compiler."""

    def run(function):
        script = f"import sys; sys.path.append('..'); import test_bridge; test_bridge.{function.__name__}()"
        done = subprocess.run(
            [sys.executable, "-c", script], cwd=Path(__file__).parent, capture_output=True, text=True, timeout=200
        )
        assert done.returncode == 0, done.stderr

    return run


def check_constant_pointers():
    from graphs.devices import moved_bytes

    first, second = open_queues(f"bridge:{POCL},bridge:{POCL}")
    source = """kernel void k(global const int *kept, global const int *cast) {
                    ((global int *)cast)[get_global_id(0)] += kept[get_global_id(0)]; }"""
    kernel = cl.Program(first.context, source).build().k
    kept, cast = upload(first, np.ones(256, np.int32)), upload(first, np.zeros(16, np.int32))
    for queue in (first, second) * 2:
        kernel(queue, (16,), (16,), kept, cast).wait()
    assert moved_bytes(first.context)[:2].tolist() == [kept.size + 2 * cast.size] * 2
    assert_array_equal(download(first, cast), 4)


def test_const_pointer_is_sent_once_unless_the_kernel_casts_it_away(in_child):
    in_child(check_constant_pointers)


def check_vendors_macros():
    from graphs.devices import moved_bytes

    board, cpu = open_queues(f"bridge:{POCL},cpu")
    Path(os.environ["FOLDER"], "vendor.h").write_text("#define ON_POCL /* \n */ \\\r\n POCL_DEVICE_ADDRESS_BITS")
    source = """#include "vendor.h"
                kernel void k(global const int *data) {
                #pragma unroll
                    for (int i = 0; i < 1; i++) {
                    /* " */ # if CONDITION // it's /* no comment
                        ((global int *)data)[0] = 5;
                    #endif
                    }
                }"""
    for condition, writes in (("ON_POCL", True), ("UNKNOWN", False)):
        options = ["-I", os.environ["FOLDER"], f"-DCONDITION={condition}"]
        kernel = cl.Program(board.context, source).build(options, [board.device]).k
        data, before = upload(board, np.zeros(1, np.int32)), moved_bytes(board.context)[-1]
        kernel(board, (1,), (1,), data).wait()
        assert download(cpu, data) == 5 * writes
        assert moved_bytes(board.context)[-1] - before == data.size * writes


def test_write_that_only_the_vendors_macros_enable_is_seen(in_child, tmp_path, monkeypatch):
    monkeypatch.setenv("FOLDER", str(tmp_path))
    monkeypatch.setenv("PYOPENCL_NO_CACHE", "1")  # a binary has no source to prove anything from
    in_child(check_vendors_macros)


def check_host_pointer():
    (queue,) = open_queues(f"bridge:{POCL}")
    kernel = cl.Program(queue.context, "kernel void k(global int *a) { a[1] = 2 * a[0]; }").build().k
    host = misaligned(64, 0)
    buffer = cl.Buffer(queue.context, FLAGS.USE_HOST_PTR, hostbuf=host)
    for host[0] in (3, 5):
        kernel(queue, (1,), (1,), buffer).wait()
        assert host[1] == 2 * host[0]


def test_bridged_cpu_works_in_the_applications_memory(in_child):
    in_child(check_host_pointer)


def exit_with_launches_queued():
    (queue,) = open_queues(f"bridge:{POCL}")
    kernel = cl.Program(queue.context, "kernel void k(global int *a) { a[0] += 1; }").build().k
    path = Path(os.environ["COUNTER"])
    path.write_bytes(bytes(64))
    buffer = cl.Buffer(queue.context, FLAGS.USE_HOST_PTR, hostbuf=np.memmap(path, np.int32))
    for _ in range(200):
        kernel(queue, (1,), (1,), buffer)
    ctypes.CDLL(None).exit(0)


def test_exit_waits_until_the_driver_is_idle(in_child, tmp_path, monkeypatch):
    monkeypatch.setenv("COUNTER", str(tmp_path / "counter"))
    in_child(exit_with_launches_queued)
    assert np.fromfile(tmp_path / "counter", np.int32)[0] == 200


def check_compile_and_link():
    queues = open_queues(f"bridge:{POCL},cpu")
    context = queues[0].context
    with pytest.raises(cl.Error, match="undeclared"):
        cl.Program(context, "kernel void k() { oops; }").build(devices=[queues[0].device])
    main = """#include "pair.h"
              int twice(int x);
              kernel void k(global int *out, pair p, local int *slot, read_only image2d_t picture, sampler_t sampler) {
                  *slot = read_imagei(picture, sampler, (int2)(9, 1)).x;
                  *out += twice(p.a) + p.b + *slot; }"""
    units = [cl.Program(context, text) for text in (main, "int twice(int x) { return 2 * x; }")]
    for unit in units:
        unit.compile(headers=[("pair.h", cl.Program(context, "typedef struct { int a, b; } pair;"))])
    kernel = cl.link_program(context, units).k
    pixels = np.arange(32, dtype=np.int32).reshape(2, 4, 4)
    layout = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.SIGNED_INT32)
    picture = cl.create_image(context, FLAGS.READ_ONLY | FLAGS.COPY_HOST_PTR, layout, (4, 2), hostbuf=pixels)
    sampler = cl.Sampler(context, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.NEAREST)
    out = upload(queues[0], np.zeros(1, np.int32))
    for queue in queues:
        kernel(queue, (1,), (1,), out, np.array([100, 1000], np.int32), cl.LocalMemory(4), picture, sampler).wait()
    assert download(queues[0], out) == 2 * (200 + 1000 + pixels[1, 3, 0])


def test_one_program_compiles_and_links_for_pocl_and_the_cpu(in_child):
    in_child(check_compile_and_link)
