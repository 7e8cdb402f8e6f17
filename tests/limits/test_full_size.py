"""Under the default limits, each refusal takes less than 10 s of the processor's time and 2 GiB."""

import resource
from contextlib import contextmanager

import pytest
from excesses import DEEP, TOO_DEEP, TOO_LARGE, kernel, nested, write_headers
from program_support import VALUE, failure, stop_compilers
from ptx.compiler import CompileError, Compiler

DOUBLED_STRUCTS = "typedef char s0;" + "".join(f"typedef struct {{ s{i} a, b; }} s{i + 1};" for i in range(40))
CASES = {
    **{name: (source, "WEFT_SOURCE_MIB") for name, source in TOO_LARGE.items()},
    **{name: (source, "WEFT_COMPILE_STACK_MIB") for name, source in TOO_DEEP.items()},
    # These take seconds under any limit on size.
    "else-if chain": (kernel(nested("if (x) x++; else ", "x--")), "WEFT_COMPILE_STACK_MIB"),
    "long sum": (kernel("x = x" + " + x" * 3_000_000), "WEFT_COMPILE_S"),
    "dimensions": (kernel("int table" + "[1]" * 10 * DEEP), "which WEFT_"),
    "doubled struct": (kernel("s40 huge", DOUBLED_STRUCTS), "WEFT_COMPILE_SECONDS"),
}


def spent_by_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss << 10


@contextmanager
def brief_and_small():
    before = spent_by_children()[0]
    yield
    stop_compilers()
    seconds, memory = spent_by_children()
    print(f"{seconds - before:.1f} s; the most memory so far is {memory >> 20} MiB")
    assert seconds - before < 10
    assert memory < 2 << 30


@pytest.mark.parametrize("name", CASES)
def test_on_the_device(name):
    source, setting = CASES[name]
    with brief_and_small():
        assert setting in failure(source)


@pytest.mark.parametrize("name", CASES)
def test_for_ptx(name):
    source, setting = CASES[name]
    with brief_and_small(), Compiler() as compiler, pytest.raises(CompileError, match=setting):
        compiler.build(source)


def test_includes(tmp_path):
    for source, error in write_headers(tmp_path).items():
        with brief_and_small():
            assert error in failure(source)


@pytest.mark.parametrize("count", [5_000_000, 20_000_000])
def test_options(count):
    with brief_and_small():
        assert "WEFT_SOURCE_MIB" in failure(VALUE, "-Wall " * count)
