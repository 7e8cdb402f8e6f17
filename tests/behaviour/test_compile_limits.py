"""Source past a limit is a build error that names the limit's setting, for the CPU and for PTX alike.

They run under a small limit on size, which they pass sooner. tests/limits has them under the default one.
"""

import os

import pyopencl as cl
import pytest
from excesses import (
    HUGE_CODE,
    HUGE_DATA,
    HUGE_UNROLLING,
    MACROS_WITHOUT_END,
    TOO_DEEP,
    TOO_LARGE,
    calls,
    doubling,
    kernel,
    loop,
    nested,
    write_headers,
)
from program_support import VALUE, build_bytes, failure, value_of
from ptx.compiler import CompileError, Compiler, Variant
from support import first_device

pytestmark = pytest.mark.isolated


@pytest.fixture(autouse=True)
def small_limit(monkeypatch):
    monkeypatch.setenv("WEFT_SOURCE_MIB", "2")


def check_refused(sources, setting):
    for name, source in sources.items():
        assert setting in failure(source), name
    assert value_of(VALUE, "-DVALUE=1") == 1


def test_macros_without_end():
    check_refused(dict([*MACROS_WITHOUT_END.items()][::2]), "WEFT_SOURCE_MIB")


def test_more_macros_without_end():
    check_refused(dict([*MACROS_WITHOUT_END.items()][1::2]), "WEFT_SOURCE_MIB")


def test_huge_data():
    check_refused(HUGE_DATA, "WEFT_SOURCE_MIB")


def test_huge_code():
    check_refused(HUGE_CODE, "WEFT_SOURCE_MIB")


def test_huge_unrolling_is_left_undone():
    for name, source in HUGE_UNROLLING.items():
        log = build_bytes(source.encode()).get_build_info(first_device(), cl.program_build_info.LOG)
        assert "ignored in function 'k'" in log and "WEFT_SOURCE_MIB" in log, name
        with Compiler() as compiler:
            compiler.generate(compiler.build(source)["k"], Variant())


def test_unrolling_whose_trips_only_the_caller_knows():
    count = "int count(int n) { int x = 0;" + loop("unroll 64", "n") * 3 + "x++; return x; }"
    assert value_of(kernel("x = count(x)", count)) == 27


def test_first_value_may_be_as_large_as_a_variable():
    def source(size):
        return kernel("x = pool.next", f"global struct {{ int next; char rest[{size} - 4]; }} pool = {{7}};")

    assert value_of(source(4 << 20), "-cl-std=CL3.0") == 7
    assert "first value of 'pool'" in failure(source("CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE + 4"), "-cl-std=CL3.0")


def test_source_that_nests_too_deeply():
    os.environ["WEFT_COMPILE_STACK_MIB"] = "32"
    check_refused(TOO_DEEP, "WEFT_COMPILE_STACK_MIB")


def test_overflow_after_parsing_names_the_stack():
    os.environ["WEFT_COMPILE_STACK_MIB"] = "16"
    assert "WEFT_COMPILE_STACK_MIB" in failure(kernel("x = x" + "+x" * 110_000))


def test_same_limits_for_ptx():
    for name in ["parentheses", "huge constant", "inlining for a barrier"]:
        with Compiler() as compiler, pytest.raises(CompileError, match=r"WEFT_(SOURCE|COMPILE_STACK)_MIB"):
            compiler.build((TOO_LARGE | TOO_DEEP)[name])


def test_includes_without_end(tmp_path):
    for source, error in write_headers(tmp_path).items():
        assert error in failure(source)


def test_text_and_options_count_together():
    half = " " * (1 << 20)
    assert value_of(VALUE + half, "-DVALUE=1") == 1
    assert "WEFT_SOURCE_MIB" in failure(VALUE + half, "-DVALUE=1" + half)
    assert "the options are so many" in failure(VALUE, "-DVALUE=1" + " -Wall" * 2000)


def test_settings_raise_the_limits():
    large, deep = kernel("M18", doubling(";", 18)), kernel("x = " + nested("(", "x", ")", 4000))
    assert "the size limit of 2 MiB" in failure(large)
    assert "<source>:2:" in failure(deep)
    os.environ |= {"WEFT_SOURCE_MIB": "32", "WEFT_COMPILE_STACK_MIB": "2048"}
    assert value_of(large) == value_of(deep) == 3


def test_what_only_looks_large_is_built():
    assert value_of(kernel(loop("unroll 1000000000", 8) + "x++")) == 11
    assert value_of(kernel(loop("unroll 1000", 2) * 3 + "x++")) == 11
    assert value_of(kernel("x = f20(x)", calls("", 20))) == 3 + 2**20
    assert value_of(kernel("x = " + nested("(", "x", ")", 2000))) == 3
    assert value_of(doubling("x") + kernel("\n#if 0\nM60\n#endif\nDROP(M60)", "#define DROP(x)")) == 3


def test_flood_of_warnings_is_cut_and_hides_no_error():
    flood = kernel("M13", doubling("x = 1 / 0;", 13))
    build_bytes(flood.encode())
    log = failure(flood + "unknown_type y;")
    assert log.count("warning:") <= 1000
    assert "further warnings and notes are left out" in log
    assert "error: unknown type name" in log


def test_log_is_cut():
    log = failure(kernel("M15", doubling('__asm__("");', 15)))
    assert len(log) < 1_100_000
    assert "the rest of the log is left out" in log
