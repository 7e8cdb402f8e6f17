"""The remote device, through real daemons on loopback. test_server.py has the listener, keys and broken connections."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pyopencl as cl
import pytest
from numpy.testing import assert_array_equal
from servers import Relay, Server, make_key, wait_until, weft
from support import AFFINE, FLAGS, call_extension, check_affine, from_device, launch, stdout_to, to_device, unset

pytestmark = pytest.mark.isolated

HERE = Path(__file__).parent
POCL = Path("/etc/OpenCL/vendors/pocl.icd")
needs_pocl = pytest.mark.skipif(not POCL.exists(), reason="PoCL is not installed")
MOCK_CARD = Path(os.environ.get("OCL_ICD_VENDORS", ".")).resolve().parent / "tests/libcuda-mock.so"
MIB = 1 << 20
SOURCE = """
kernel void step(global uint *words) { words[get_global_id(0)] = words[get_global_id(0)] * 3 + 1; }
kernel void spin(global volatile uint *words) { while (words[0] != 12345) words[1]++; }
kernel void stray(global uint *words, ulong far) { words[far] = 1; }
"""


@contextlib.contextmanager
def serving(count=1, **settings):
    key = Path("key").absolute()
    os.environ["WEFT_KEY_FILE"] = str(key if key.exists() else make_key(key))
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(Server(key, **settings)) for _ in range(count)]


def open_queues(*ends, properties=0):
    """A queue for each device, in one context."""
    os.environ["WEFT_DEVICES"] = ",".join(getattr(end, "device", end) for end in ends)
    # PyOpenCL would keep the interpreter's lock while Weft connects, and so stop a relay. ctypes lets go of it.
    loader, platform = ctypes.CDLL("libOpenCL.so.1"), ctypes.c_void_p()
    loader.clGetPlatformIDs(1, ctypes.byref(platform), None)
    loader.clGetDeviceIDs(platform, ctypes.c_ulong(cl.device_type.ALL), 0, None, ctypes.byref(ctypes.c_uint()))
    context = cl.Context(cl.get_platforms()[0].get_devices())
    assert len(context.devices) >= len(ends)
    return [cl.CommandQueue(context, device, properties) for device in context.devices]


def kernel_of(queue, name):
    return cl.Kernel(cl.Program(queue.context, SOURCE).build(), name)


def random_words(size):
    return np.random.default_rng(size).integers(0, 1 << 32, size // 4, np.uint32)


def pass_around(queues, size, rounds):
    """Has the queues take turns with one buffer, and returns it with what it must hold."""
    step, expected = kernel_of(queues[0], "step"), random_words(size)
    buffer = cl.Buffer(queues[0].context, FLAGS.READ_WRITE, size)
    event = cl.enqueue_copy(queues[0], buffer, expected)
    yield
    for turn in range(rounds):
        event = step(queues[turn % len(queues)], expected.shape, None, buffer, wait_for=[event])
        expected = expected * np.uint32(3) + np.uint32(1)
    event.wait()
    yield
    assert_array_equal(from_device(buffer, np.uint32, queues[0]), expected)


def test_a_program_that_asks_for_cpus_gets_remote_ones_where_there_is_no_local_one():
    with serving() as [server]:
        [queue] = open_queues(server)
        assert queue.device.platform.get_devices(cl.device_type.CPU) == [queue.device]
        assert not queue.device.platform.get_devices(cl.device_type.GPU)


def test_description_is_the_served_devices_less_pointers():
    with serving() as [server]:
        queue, local_queue = open_queues(server, "cpu")
        remote, local = queue.device, local_queue.device
        assert remote.version.startswith("OpenCL 3.0 ")
        check_affine(cl.Program(queue.context, AFFINE).build("-Werror -DOFFSET=__OPENCL_VERSION__"), 300, queue)
        for name in ("name", "max_compute_units", "max_work_group_size", "image2d_max_width", "double_fp_config"):
            assert getattr(remote, name) == getattr(local, name)
        assert "cl_khr_command_buffer" in remote.extensions
        assert remote.type == cl.device_type.ACCELERATOR and not remote.host_unified_memory
        assert remote.platform.get_devices(cl.device_type.CPU) == [local]
        assert f" at {server.address}: " in weft("devices").stdout
        assert not remote.svm_capabilities
        assert "cl_intel_unified_shared_memory" not in remote.extensions


def test_a_command_buffer_takes_no_command_on_pointers():
    with serving() as [server]:
        [queue] = open_queues(server)
        handle = ctypes.byref(ctypes.c_void_p(queue.int_ptr))
        commands = call_extension("clCreateCommandBufferKHR", 1, handle, 0, 0, result=ctypes.c_void_p)
        to, source = (ctypes.create_string_buffer(64) for _ in range(2))
        for name, arguments in ("Memcpy", (to, source, 64)), ("MemFill", (to, source, 4, 64)):
            code = call_extension(f"clCommandSVM{name}KHR", commands, 0, 0, *arguments, 0, 0, 0, 0)
            assert code == cl.status_code.INVALID_OPERATION
        assert call_extension("clReleaseCommandBufferKHR", commands) == 0


def test_servers_are_called_at_once_and_listed_in_order():
    """The first server is reached only once the second has a client."""
    with serving(WEFT_CPU_THREADS=3) as [first], serving(WEFT_CPU_THREADS=5) as [second]:
        first.process.send_signal(signal.SIGSTOP)
        threading.Thread(
            target=lambda: (second.await_log("connected"), first.process.send_signal(signal.SIGCONT))
        ).start()
        assert [queue.device.max_compute_units for queue in open_queues(first, second, first)] == [3, 5, 3]


def test_transfers_of_every_size_and_shape():
    with serving() as [server]:
        [queue] = open_queues(server)
        for size in (4, 64 << 10, (64 << 10) + 4, 3 * MIB):
            words = random_words(size)
            buffer = cl.Buffer(queue.context, FLAGS.READ_WRITE, size + 8)
            cl.enqueue_fill_buffer(queue, buffer, np.uint32(7), 0, buffer.size)
            cl.enqueue_copy(queue, buffer, words, dst_offset=4, is_blocking=False)
            assert_array_equal(from_device(buffer, np.uint32, queue), [7, *words, 7])
        for rows in (3, 600):
            grid, back = random_words(rows * 1024).view(np.uint8).reshape(rows, 1024), np.zeros((rows, 1024), np.uint8)
            box = {"host_origin": (8, 1), "buffer_origin": (4, 2), "region": (500, rows - 1)}
            box |= {"host_pitches": (1024,), "buffer_pitches": (512,)}
            cl.enqueue_copy(queue, buffer, grid, **box)
            cl.enqueue_copy(queue, back, buffer, **box)
            assert_array_equal(back[1:, 8:508], grid[1:, 8:508])
            assert not back[0].any() and not back[:, 508:].any()


def test_a_box_is_copied_between_sub_buffers_with_different_pitches():
    with serving() as [server]:
        [queue] = open_queues(server)
        expected = random_words(4096).view(np.uint8)
        parent = to_device(expected, queue)
        box = {"src_origin": (0,), "dst_origin": (0,), "region": (8, 4), "src_pitches": (16,), "dst_pitches": (32,)}
        cl.enqueue_copy(queue, parent.get_sub_region(1024, 1024), parent.get_sub_region(0, 1024), **box)
        expected[1024:1152].reshape(4, 32)[:, :8] = expected[:64].reshape(4, 16)[:, :8]
        assert_array_equal(from_device(parent, np.uint8, queue), expected)


def test_more_transfers_in_flight_than_the_worker_stages():
    with serving() as [server]:
        [queue] = open_queues(server)
        words, back = random_words(MIB), np.zeros((150, MIB // 4), np.uint32)
        step, buffer, gate = kernel_of(queue, "step"), to_device(words, queue), cl.UserEvent(queue.context)
        events = [cl.enqueue_marker(queue, wait_for=[gate])]
        for row in back:
            events.append(cl.enqueue_copy(queue, buffer, words, is_blocking=False))
            step(queue, words.shape, None, buffer)
            events.append(cl.enqueue_copy(queue, row, buffer, is_blocking=False))
        gate.set_status(cl.command_execution_status.COMPLETE)
        queue.finish()
        assert (back == words * np.uint32(3) + np.uint32(1)).all()


def test_enqueueing_needs_no_reply():
    with serving() as [server]:
        [queue] = open_queues(server)
        step, [worker] = kernel_of(queue, "step"), server.workers()
        os.kill(worker, signal.SIGSTOP)
        try:
            buffer = cl.Buffer(queue.context, FLAGS.READ_WRITE, 4)
            cl.enqueue_fill_buffer(queue, buffer, np.uint32(0), 0, 4)
            for _ in range(1000):
                last = step(queue, (1,), None, buffer)
            assert last.command_execution_status == cl.command_execution_status.SUBMITTED
        finally:
            os.kill(worker, signal.SIGCONT)
        assert from_device(buffer, np.uint32, queue)[0] == (3**1000 - 1) // 2 % 2**32


def test_a_running_kernel_holds_up_no_other_queue_nor_a_build():
    with serving(WEFT_CPU_THREADS=2) as [server]:
        [queue] = open_queues(server)
        other = cl.CommandQueue(queue.context)
        endless = kernel_of(queue, "spin")(queue, (1,), None, to_device(np.zeros(2, np.uint32), queue))
        check_affine(cl.Program(queue.context, AFFINE).build("-DOFFSET=4"), 4, other)
        assert endless.command_execution_status > 0


def test_only_missing_bytes_travel():
    with serving() as [server], Relay(server) as relay:
        remote, local = open_queues(relay, "cpu")
        step, words = kernel_of(remote, "step"), random_words(4 * MIB)
        buffer = to_device(words, remote)
        cl.enqueue_migrate_mem_objects(remote, [buffer]).wait()
        before = relay.carried
        step(local, (256,), None, buffer.get_sub_region(MIB, 1024)).wait()
        step(remote, (1,), None, buffer).wait()
        assert 1024 < relay.carried - before < 4096
        for part in (slice(MIB // 4, MIB // 4 + 256), slice(1)):
            words[part] = words[part] * np.uint32(3) + np.uint32(1)
        assert_array_equal(from_device(buffer, np.uint32, local), words)


def test_a_buffer_moves_between_servers_past_the_client():
    """The peers come in through the relays too, so the source's relay shows what the client's link carries."""
    with serving(2) as [source, target], Relay(source) as relay:
        queues = open_queues(relay, target)
        for size in (MIB, 16 * MIB):
            stages = pass_around(queues, size, 2)
            next(stages)
            before = relay.carried
            next(stages)
            assert relay.carried - before < size / 100
            next(stages, None)


def test_servers_that_cannot_reach_each_other_go_through_the_client():
    with serving(2) as servers, Relay(servers[0]) as first, Relay(servers[1]) as second:
        queues = open_queues(first, second)
        first.refuses = second.refuses = True
        # The first copy each way is relayed, and both at once must not wait for each other.
        step, words = kernel_of(queues[0], "step"), random_words(3 * MIB)
        buffers = [to_device(words, queue) for queue in queues]
        cl.wait_for_events([step(queue, words.shape, None, b) for queue, b in zip(queues, buffers, strict=True)])
        cl.wait_for_events([step(queue, words.shape, None, b) for queue, b in zip(queues[::-1], buffers, strict=True)])
        for buffer in buffers:
            assert_array_equal(from_device(buffer, np.uint32, queues[0]), words * np.uint32(9) + np.uint32(4))
        list(pass_around(queues, MIB, 5))


def run_graphs(*arguments):
    with serving(2) as [first, second]:
        environment = os.environ | {"WEFT_DEVICES": f"{first.device},{second.device},cpu"}
        subprocess.run([sys.executable, "-m", "graphs", *arguments], env=environment, cwd=HERE.parent, check=True)


def test_random_graphs_over_two_servers_and_the_host():
    run_graphs("--seeds", "10")


def test_random_graphs_with_large_buffers():
    run_graphs("--seeds", "8:10", "--scale", "300")


def test_the_devices_of_one_server_share_buffers_there():
    with serving(WEFT_DEVICES="cpu,cpu") as [server], Relay(server) as relay:
        stages = pass_around(open_queues(relay), MIB, 6)
        next(stages)
        before = relay.carried
        next(stages)
        assert relay.carried - before < MIB / 100
        next(stages, None)


def test_times_are_on_the_clients_clock():
    """The server's clock is a day ahead, where the machine lets a process have a clock of its own."""
    shifted = ["unshare", "--map-root-user", "--time", "--monotonic", "86400"]
    if subprocess.run([*shifted, "true"], capture_output=True).returncode:
        pytest.skip("no time namespaces")
    with serving(prefix=shifted) as [server]:
        [queue] = open_queues(server, properties=cl.command_queue_properties.PROFILING_ENABLE)
        step, words = kernel_of(queue, "step"), random_words(4 * MIB)
        buffer, times = cl.Buffer(queue.context, FLAGS.READ_WRITE, words.nbytes), [time.monotonic_ns()]
        events = [cl.enqueue_copy(queue, buffer, words, is_blocking=False)]
        events += [step(queue, words.shape, None, buffer) for _ in range(5)]
        events.append(cl.enqueue_copy(queue, words, buffer))
        for event in events:
            assert times[0] <= event.profile.queued <= event.profile.submit <= event.profile.start < event.profile.end
            times += [event.profile.start, event.profile.end]
        times.append(time.monotonic_ns())
        assert times == sorted(times)


def check_includes(folder, **settings):
    (folder / "my headers/more").mkdir(parents=True)
    (folder / "my headers/more/outer.h").write_bytes(
        b'\xef\xbb\xbf#pragma once\r\n#include "inner" /* a\r\n b */\r\nint f() { return A; }'
    )
    (folder / "my headers/more/inner").write_text('#ifndef A\n#define A 20\n#include "outer.h"\n#endif\n')
    (folder / "here.h").write_text("#define OFFSET f() + 3\n")
    source = (
        '#include <more/outer.h>\n/*\n#include "here.h"\n*/\n#include "more/outer.h"\n #  include "here.h"\n' + AFFINE
    )
    elsewhere = ["env", "--chdir=/"]
    with serving(prefix=elsewhere, **settings) as [server]:
        [queue] = open_queues(server)
        check_affine(cl.Program(queue.context, source).build(['-I "my headers"']), 23, queue)
        (folder / "here.h").write_text("#define OFFSET f() + 4\n")
        check_affine(cl.Program(queue.context, source).build(['-I "my headers"']), 24, queue)


def check_printf(folder, **settings):
    with serving(**settings) as [server]:
        [queue] = open_queues(server)
        program = cl.Program(queue.context, 'kernel void k(int n) { printf("line %d\\n", n); }').build()
        with stdout_to(folder / "printed"):
            for number in range(3):
                cl.Kernel(program, "k")(queue, (2,), None, np.int32(number)).wait()
        assert (folder / "printed").read_text() == "".join(f"line {number}\n" * 2 for number in range(3))
        assert "line 0" not in server.log


def test_includes_are_the_clients(tmp_path):
    check_includes(tmp_path)


@needs_pocl
def test_includes_are_the_clients_also_for_a_vendors_compiler(tmp_path):
    check_includes(tmp_path, WEFT_DEVICES=f"bridge:{POCL}")


def test_printf_appears_at_the_client(tmp_path):
    check_printf(tmp_path)


@needs_pocl
def test_printf_appears_at_the_client_also_from_a_vendors_driver(tmp_path):
    check_printf(tmp_path, WEFT_DEVICES=f"bridge:{POCL}")


def test_a_server_gets_only_the_files_that_a_build_may_need(tmp_path):
    """A computed name stands in for a server that asks for what it likes."""
    for name in ("work/own.h", "work/key", "work/table", "library/far.h", "home/table", "home/other.h"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("#define OFFSET 2\n")
    (tmp_path / "work/paths.h").write_text('#define PATH "../home/table"\n#include PATH\n')
    source = '/* 5" */ #define TABLE \\\r\n "table"\n#define TEXT(name) #name\n#define TEXT_OF(name) TEXT(name)\n'
    source += '#define UP ..\nconstant char word[] = "key";\n#include TEXT_OF(NAME)\n' + AFFINE
    with serving() as [server]:
        [queue] = open_queues(server)
        os.chdir("work")

        def build(name):
            return cl.Program(queue.context, source.replace("NAME", name)).build(["-D", "LIBRARY=../library"])

        for name in ("own.h", "table", "LIBRARY/far.h"):
            check_affine(build(name), 2, queue)
        for name in ("key", "UP/home/table", "UP/home/other.h", "LIBRARY/../home/other.h", "paths.h"):
            with pytest.raises(cl.Error, match="file not found"):
                build(name)


def test_reads_into_the_same_memory_keep_their_order():
    with serving() as [server]:
        [queue] = open_queues(server)
        step, words = kernel_of(queue, "step"), random_words(MIB // 8)
        first, second = to_device(words[:16] + np.uint32(1), queue), to_device(words, queue)
        for _ in range(200):
            host = np.zeros_like(words)
            step(queue, (16,), None, first)
            step(queue, words.shape, None, second)
            short_read = cl.enqueue_copy(queue, host[:16], first, is_blocking=False)
            cl.enqueue_copy(queue, host, second)
            short_read.wait()
            words = words * np.uint32(3) + np.uint32(1)
            assert_array_equal(host, words)


def test_a_killed_server_gives_errors_and_no_stale_bytes():
    with serving(2) as [doomed, spared]:
        queue, other, local = open_queues(doomed, spared, "cpu")
        step, spin, buffer = kernel_of(queue, "step"), kernel_of(queue, "spin"), to_device(random_words(MIB), queue)
        finished = to_device(random_words(MIB), queue)
        step(queue, (1,), None, finished).wait()
        running = spin(queue, (1,), None, buffer)
        waiting = step(other, (1,), None, buffer, wait_for=[running])
        threading.Timer(0.1, doomed.stop, [signal.SIGKILL]).start()
        for event in (running, waiting):
            with pytest.raises(cl.Error):
                event.wait()
            assert event.command_execution_status < 0
        for lost in (buffer, finished):
            for reader in (queue, other, local):
                with pytest.raises(cl.Error):
                    from_device(lost, queue=reader)
        with pytest.raises(cl.Error):
            cl.Program(queue.context, SOURCE + " ").build(devices=[queue.device])
        assert not queue.device.available
        for survivor in (other, local):
            with contextlib.suppress(cl.Error):
                survivor.finish()
            assert_array_equal(launch(step, (4,), None, unset(4), queue=survivor), -2)


def write_wildly():
    [queue] = open_queues(os.environ["WEFT_DEVICES"])
    buffer = to_device(unset(4), queue)
    kernel_of(queue, "stray")(queue, (1,), None, buffer, np.uint64(1 << 44))
    with pytest.raises(cl.Error):
        from_device(buffer, queue=queue)


def test_a_wild_write_touches_no_other_client():
    with serving() as [server]:
        stages = pass_around(open_queues(server), MIB, 50)
        next(stages)
        command = [sys.executable, "-c", "import test_remote; test_remote.write_wildly()"]
        vandal = subprocess.run(command, cwd=HERE, capture_output=True, text=True, check=True)
        assert f"lost a remote device: {server.address}" in vandal.stderr
        list(stages)
        wait_until(lambda: len(server.workers()) == 1, "the crashed worker to go")


def test_a_forked_child_gets_errors_and_the_parent_goes_on():
    with serving() as [server]:
        [queue] = open_queues(server)
        step = kernel_of(queue, "step")
        if not (child := os.fork()):
            with contextlib.suppress(cl.Error):
                from_device(to_device(unset(4), queue := cl.CommandQueue(cl.Context([queue.device]))), queue=queue)
                kernel_of(queue, "step")
                os._exit(1)
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
        assert_array_equal(launch(step, (4,), None, unset(4), queue=queue), -2)


def test_new_memory_of_a_card_is_cleared():
    """The mock card's allocations start as garbage."""
    with serving(WEFT_DEVICES="cuda:0", WEFT_CUDA_DRIVER=MOCK_CARD, CUDA_VISIBLE_DEVICES="0") as [server]:
        [queue] = open_queues(server)
        for size in (7, 3 * MIB):
            buffer = cl.Buffer(queue.context, FLAGS.READ_WRITE, size)
            cl.enqueue_copy(queue, buffer, np.ones(1, np.uint8))
            assert_array_equal(np.flatnonzero(from_device(buffer, np.uint8, queue)), [0])
