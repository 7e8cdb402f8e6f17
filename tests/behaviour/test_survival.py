"""Bad disks, killed processes, forks at any moment, and hosts with unusual habits."""

import contextlib
import ctypes
import multiprocessing
import os
import resource
import signal
import socket
import threading
import time
from pathlib import Path

import pyopencl as cl
import pytest
from program_support import VALUE, build_bytes, compilers, failure, result, stop_compilers, value_of
from servers import Server, is_running, make_key, wait_until
from support import build_and_check, default_queue, exit_code, fork, new_queue
from test_spirv import assemble, program_of

pytestmark = [pytest.mark.isolated, pytest.mark.usefixtures("no_hot_versions")]

LIBC = ctypes.CDLL(None, use_errno=True)
FORKING = multiprocessing.get_context("fork")
CACHE = Path("cache/weft")
CLONE_NEWNS, CLONE_NEWUSER = 0x20000, 0x10000000
MS_RDONLY, MS_NOEXEC, MS_REMOUNT, MS_BIND, MS_REC, MS_PRIVATE = 1, 8, 32, 1 << 12, 1 << 14, 1 << 18
LACK = (cl.status_code.OUT_OF_RESOURCES, cl.status_code.OUT_OF_HOST_MEMORY)


def mount(folder, flags=0, options="", kind=b"tmpfs"):
    if LIBC.mount(kind, os.fsencode(folder), kind, ctypes.c_ulong(flags), options.encode()) != 0:
        pytest.skip(f"mounting is not allowed here: {os.strerror(ctypes.get_errno())}")


def mount_privately(folder, flags=0, options=""):
    """Put an empty file system there, which only this process and its children see."""
    user, group = os.geteuid(), os.getegid()
    if LIBC.unshare(CLONE_NEWNS) != 0:
        if LIBC.unshare(CLONE_NEWNS | CLONE_NEWUSER) != 0:
            pytest.skip(f"a mount namespace is not allowed here: {os.strerror(ctypes.get_errno())}")
        try:
            for name, text in [
                ("setgroups", "deny"),
                ("uid_map", f"{user} {user} 1"),
                ("gid_map", f"{group} {group} 1"),
            ]:
                Path("/proc/self", name).write_text(text)
        except OSError as error:
            pytest.skip(f"a user namespace is not allowed here: {error}")
    mount("/", MS_REC | MS_PRIVATE, kind=None)
    Path(folder).mkdir(exist_ok=True)
    mount(folder, flags, f"mode=700,{options}")


def is_cached(value):
    stop_compilers()
    assert value_of(VALUE, f"-DVALUE={value}") == value
    return not compilers()


def test_full_disk():
    mount_privately("cache", options="size=256k")
    assert not is_cached(1)
    with contextlib.suppress(OSError), open("cache/ballast", "wb", 0) as ballast:
        while ballast.write(bytes(4096)):
            pass
    before = set(CACHE.iterdir())
    assert not is_cached(2)
    assert set(CACHE.iterdir()) == before
    assert is_cached(1)
    os.unlink("cache/ballast")
    assert not is_cached(2)
    assert is_cached(2)


def test_read_only_home():
    mount_privately("home")
    os.environ["HOME"] = os.environ["TMPDIR"] = os.path.abspath("home")
    del os.environ["XDG_CACHE_HOME"]
    assert not is_cached(1)
    mount("home", MS_REMOUNT | MS_BIND | MS_RDONLY, kind=None)
    assert is_cached(1)
    assert not is_cached(2)


def test_no_home_and_no_working_directory():
    os.mkdir("gone")
    os.chdir("gone")
    os.rmdir("../gone")
    del os.environ["HOME"], os.environ["XDG_CACHE_HOME"], os.environ["TMPDIR"]
    assert value_of(VALUE, "-DVALUE=1 -I.") == 1


def test_cache_and_temporary_folder_forbid_execution():
    mount_privately("cache", MS_NOEXEC)
    os.environ["TMPDIR"] = os.path.abspath("cache")
    assert not is_cached(1)
    assert is_cached(1)


def test_32_processes_on_one_cold_cache():
    start = FORKING.Barrier(32)

    def work(value):
        start.wait()
        assert value_of(VALUE, f"-DVALUE={value}") == value

    processes = [fork(work, number % 2) for number in range(32)]
    assert [exit_code(process, None) for process in processes] == [0] * 32
    assert all(path.suffix == ".weft" for path in CACHE.iterdir())
    assert is_cached(0) and is_cached(1)


def build_through(script):
    """Build SPIR-V, for which the compiler runs a validator: a shell script can so act in the middle of a build."""
    Path("spirv-val").write_text(f"#!/bin/sh\n{script}\n")
    os.chmod("spirv-val", 0o755)
    os.environ["PATH"] = f"{os.getcwd()}:{os.environ['PATH']}"
    program_of(assemble("", "", "OpStore %out %one")).build()


def test_compiler_ends_with_an_application_that_is_killed_in_mid_build():
    process = fork(build_through, "echo $PPID $$ > started && mv started running && exec sleep 60")
    wait_until(Path("running").exists, "the build")
    process.kill()
    wait_until(lambda: not any(map(is_running, Path("running").read_text().split())), "its descendants to end")
    assert value_of(VALUE, "-DVALUE=1") == 1


def test_cache_stays_sound_wherever_its_writers_are_killed():
    values = range(10_000)

    def work():
        for value in values:
            value_of(VALUE, f"-DVALUE={value}")

    def files():
        return len(list(CACHE.glob("*")))

    for _ in range(4):
        before, process = files(), fork(work)
        while files() <= before:
            assert process.is_alive()
            os.sched_yield()
        process.kill()
        process.join()
    for value in values[: files() // 2 + 1]:
        assert value_of(VALUE, f"-DVALUE={value}") == value


def test_compiler_that_is_killed_in_mid_build():
    with pytest.raises(cl.Error, match="the compiler was ended by signal 9"):
        build_through("kill -KILL $PPID")
    assert value_of(VALUE, "-DVALUE=1") == 1


def test_hot_versions_do_not_pile_up_behind_a_stuck_compiler():
    os.environ["WEFT_HOT"] = "auto"

    def warm_up(value):
        slow = "kernel void k(global int *out) { for (volatile int i = 0; i < 10000000; i++) *out = VALUE; }"
        program = build_bytes(slow.encode(), options=f"-DVALUE={value}")
        assert result(program) == value
        return program

    def hot_threads():
        return sum(path.read_text() == "weft-hot\n" for path in Path("/proc/self/task").glob("*/comm"))

    build_bytes(VALUE.encode(), options="-DVALUE=0")
    foreground, program = set(compilers()), warm_up(0)
    (background,) = wait_until(lambda: result(program) == 0 and set(compilers()) - foreground, "a hot version")
    os.kill(background, signal.SIGSTOP)
    try:
        for value in range(1, 13):
            warm_up(value)
        assert hot_threads() <= 8
    finally:
        os.kill(background, signal.SIGKILL)


def compute_alone(offset):
    build_and_check(offset, new_queue())
    return offset


def test_pools_of_forked_workers_before_and_after_first_use():
    for offsets in ([1, 2, 3], [3, 4, 5]):
        with FORKING.Pool(2) as pool:
            assert pool.map(compute_alone, offsets) == offsets
        build_and_check(6)


def test_forked_child_is_refused_its_parents_objects_and_leaves_them_whole():
    queue, program = default_queue(), build_bytes(VALUE.encode(), options="-DVALUE=1")
    gate = cl.UserEvent(queue.context)
    pending = cl.enqueue_marker(queue, wait_for=[gate])

    def work():
        for call in (
            queue.finish,
            pending.wait,
            lambda: cl.Kernel(program, "k"),
            lambda: cl.CommandQueue(queue.context),
        ):
            with pytest.raises(cl.LogicError, match="INVALID_"):
                call()
        compute_alone(2)

    assert exit_code(fork(work), None) == 0
    gate.set_status(0)
    assert result(program) == 1


def test_host_that_collects_every_child_itself():
    def collect():
        while True:
            try:
                os.waitpid(-1, 0)
            except ChildProcessError:
                time.sleep(0.001)

    threading.Thread(target=collect, daemon=True).start()
    assert "crashed" in failure("#pragma clang __debug crash\n")
    assert value_of(VALUE, "-DVALUE=1") == 1
    os.kill(compilers()[0], signal.SIGKILL)
    wait_until(lambda: not compilers(), "the compiler to be collected")
    assert value_of(VALUE, "-DVALUE=2") == 2


def test_host_that_closes_all_descriptors_and_opens_others():
    assert value_of(VALUE, "-DVALUE=1") == 1
    os.closerange(3, 256)
    ends = [end for _ in range(8) for end in socket.socketpair()]

    def check_untouched():
        for end in ends:
            with pytest.raises(BlockingIOError):
                end.recv(1, socket.MSG_DONTWAIT)

    if (child := os.fork()) == 0:
        with contextlib.suppress(BaseException):
            check_untouched()
            os._exit(0)
        os._exit(1)
    assert os.waitpid(child, 0)[1] == 0
    assert value_of(VALUE, "-DVALUE=2") == 2
    stop_compilers()
    check_untouched()


def test_host_without_standard_streams_that_prints_anyway():
    def work():
        os.environ["WEFT_LOG"] = "debug"
        os.closerange(0, 3)
        for value in range(2):
            assert value_of(VALUE, f"-DVALUE='{value} + 0 * printf(\"text\")'") == value
        assert not any(os.path.lexists(f"/proc/self/fd/{stream}") for stream in range(3))

    assert exit_code(fork(work), None) == 0


def test_client_of_a_server_without_standard_streams(tmp_path):
    def work(server):
        os.environ.update(WEFT_DEVICES=server.device, WEFT_KEY_FILE=str(server.key))
        os.closerange(0, 3)
        assert value_of(VALUE, "-DVALUE='1 + 0 * printf(\"text\")'") == 1
        assert not any(os.path.lexists(f"/proc/self/fd/{stream}") for stream in range(3))

    with Server(make_key(tmp_path / "key")) as server:
        assert exit_code(fork(work, server), None) == 0


def test_host_that_would_die_of_sigpipe():
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    assert value_of(VALUE, "-DVALUE=1") == 1
    (compiler,) = compilers()
    os.kill(compiler, signal.SIGKILL)
    wait_until(lambda: not is_running(compiler), "the compiler to end")
    assert value_of(VALUE, "-DVALUE=2") == 2


def test_host_whose_timer_interrupts_every_system_call():
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.siginterrupt(signal.SIGALRM, True)
    signal.setitimer(signal.ITIMER_REAL, 0.0005, 0.0005)
    Path("value.h").write_text("#define VALUE 1\n" + "\n" * 1_000_000)
    assert value_of('#include "value.h"\n' + VALUE) == 1
    assert "crashed" in failure("#pragma clang __debug crash\n")
    signal.setitimer(signal.ITIMER_REAL, 0)


@contextlib.contextmanager
def limited(kind, amount):
    before = resource.getrlimit(kind)
    resource.setrlimit(kind, (amount, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(kind, before)


def test_few_descriptors_give_errors_and_never_another_header():
    for folder, value in [("first", 1), ("second", 2)]:
        os.mkdir(folder)
        Path(folder, "value.h").write_text(f"#define VALUE {value}\n")
    assert value_of(VALUE, "-DVALUE=0") == 0
    outcomes, ballast = [], []
    with limited(resource.RLIMIT_NOFILE, 64):
        with contextlib.suppress(OSError):
            while True:
                ballast.append(os.dup(0))
        for spare in range(4):
            try:
                outcomes.append(value_of("#include <value.h>\n" + VALUE, f"-I first -I second -DSPARE={spare}"))
            except cl.Error as error:
                outcomes.append(error.code)
            os.close(ballast.pop())
    assert outcomes[0] in LACK and outcomes[-1] == 1 and set(outcomes) <= {*LACK, 1}, outcomes


def test_little_address_space_gives_errors_and_no_lasting_harm():
    build_and_check(0)
    stop_compilers()
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    with limited(resource.RLIMIT_AS, pages * resource.getpagesize() + (4 << 20)):
        with pytest.raises(cl.Error, match="MEM_OBJECT_ALLOCATION_FAILURE"):
            cl.Buffer(default_queue().context, 0, 64 << 20)
        build_and_check(0)
        # The compiler inherits the limit, which may or may not be enough for it.
        with contextlib.suppress(cl.Error):
            build_and_check(1)
    stop_compilers()
    build_and_check(1)
