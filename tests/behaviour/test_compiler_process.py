"""The compiler runs in processes of its own, whose end is never the application's."""

import os
import select
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from excesses import doubling
from program_support import VALUE, compilers, failure, stop_compilers, value_of
from support import build_and_check, exit_code, fork, new_queue

pytestmark = [pytest.mark.isolated, pytest.mark.usefixtures("no_hot_versions")]


def test_crash_is_an_error_with_a_log():
    for command in ["crash", "llvm_fatal_error"]:
        assert "error: the compiler" in failure(f"#pragma clang __debug {command}\n")
        assert value_of(VALUE, f"-DVALUE={len(command)}") == len(command)
    assert len(compilers()) == 1


def test_time_limit():
    os.environ |= {"WEFT_COMPILE_SECONDS": "1", "WEFT_SOURCE_MIB": "1024"}
    assert "WEFT_COMPILE_SECONDS" in failure(doubling("") + "M60")


def test_memory_limit():
    os.environ |= {"WEFT_COMPILE_MIB": "150", "WEFT_SOURCE_MIB": "1024"}
    assert "WEFT_COMPILE_MIB" in failure(doubling("x = x + 1;", 40) + "kernel void k(int x) { M40 }")
    assert value_of(VALUE, "-DVALUE=1") == 1


def test_one_process_serves_many_builds_and_keeps_nothing_of_them():
    assert value_of("#define KEPT\nint f(void) { return 1; }" + VALUE, "-DVALUE=f()") == 1
    first = compilers()
    assert value_of("#ifdef KEPT\n#error\n#endif\nint f(void) { return 2; }" + VALUE, "-DVALUE=f()") == 2
    assert compilers() == first
    stop_compilers()
    assert value_of(VALUE, "-DVALUE=3") == 3


def test_compiler_that_ended_while_idle_is_replaced():
    for value in range(3):
        assert value_of(VALUE, f"-DVALUE={value}") == value
        (compiler,) = compilers()
        os.kill(compiler, signal.SIGKILL)


def test_application_that_ignores_its_children():
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    assert "crashed" in failure("#pragma clang __debug crash\n")
    assert value_of(VALUE, "-DVALUE=1") == 1
    stop_compilers()


def test_compiler_keeps_no_file_of_the_application_open():
    reading, writing = os.pipe()
    os.set_inheritable(writing, True)
    assert value_of(VALUE, "-DVALUE=1") == 1
    os.close(writing)
    assert select.select([reading], [], [], 0)[0]


def test_application_without_standard_streams():
    def work():
        os.closerange(0, 3)
        build_and_check(1)

    assert exit_code(fork(work), 10) == 0


def test_forked_child_gets_a_compiler_of_its_own():
    build_and_check(1)
    own = compilers()
    assert exit_code(fork(lambda: build_and_check(2, new_queue())), 10) == 0
    build_and_check(3)
    assert compilers() == own


def test_more_threads_than_compilers():
    queues = [new_queue() for _ in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(build_and_check, range(8), queues))
    assert 1 <= len(compilers()) <= 4
