"""The cache and program binaries, which spare the compiler's work and never change a result."""

import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pyopencl as cl
import pytest
from program_support import VALUE, build_bytes, compilers, from_binary, result, stop_compilers, value_of
from support import first_device

pytestmark = [pytest.mark.isolated, pytest.mark.usefixtures("no_hot_versions")]

CACHE = Path("cache/weft")


def compiles(source, options, expected):
    """Whether getting that result needed the compiler."""
    stop_compilers()
    assert value_of(source, options) == expected
    return bool(compilers())


def test_only_a_new_program_is_compiled():
    assert compiles(VALUE, "-DVALUE=1", 1)
    assert not compiles(VALUE, "-DVALUE=1", 1)
    assert compiles(VALUE, "-DVALUE=2", 2)


def test_hit_keeps_the_log():
    for _ in range(2):
        with pytest.warns(cl.CompilerWarning):
            program = cl.Program(cl.Context([first_device()]), "#warning look here\n").build()
        assert "look here" in program.get_build_info(first_device(), cl.program_build_info.LOG)


def test_hit_checks_every_path_that_was_tried(tmp_path):
    source, options = "#include <value.h>\n" + VALUE, "-I first -I second"
    for folder in ["first", "second"]:
        (tmp_path / folder).mkdir()
    for path, value in [("second/value.h", 1), ("second/value.h", 2), ("first/value.h", 3)]:
        (tmp_path / path).write_text(f"#define VALUE {value}\n")
        os.utime(path, (1, 1))
        assert compiles(source, options, value)
        assert not compiles(source, options, value)
    (tmp_path / "first/value.h").unlink()
    assert value_of(source, options) == 2


def test_source_that_reads_the_clock_is_compiled_each_time():
    source = "#define JOIN(a, b) a##b\n#define VALUE sizeof(JOIN(__TI, ME__))\n" + VALUE
    assert compiles(source, "", 9)
    assert compiles(source, "", 9)


def test_damaged_files_are_replaced():
    assert compiles(VALUE, "-DVALUE=1", 1)
    for damage in [lambda data: data[: len(data) // 2], lambda data: b"", lambda data: data[:9] + b"\xa5" + data[10:]]:
        for path in CACHE.iterdir():
            path.write_bytes(damage(path.read_bytes()))
        assert compiles(VALUE, "-DVALUE=1", 1)
        assert not compiles(VALUE, "-DVALUE=1", 1)


def test_cache_that_others_can_write_is_not_used():
    assert compiles(VALUE, "-DVALUE=1", 1)
    for path in CACHE.iterdir():
        path.chmod(0o666)
    assert compiles(VALUE, "-DVALUE=1", 1)
    CACHE.chmod(0o777)
    before = set(CACHE.iterdir())
    assert compiles(VALUE, "-DVALUE=1", 1)
    assert compiles(VALUE, "-DVALUE=2", 2)
    assert set(CACHE.iterdir()) == before


def test_cache_that_cannot_grow():
    assert value_of(VALUE, "-DVALUE=1") == 1
    before = set(CACHE.iterdir())
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    assert build_bytes(VALUE.encode(), options="-DVALUE=2").num_kernels == 1
    assert set(CACHE.iterdir()) == before


def test_oldest_files_are_trimmed_and_foreign_ones_stay():
    os.environ["WEFT_CACHE_MIB"] = "1"
    CACHE.mkdir(0o700, parents=True)
    (CACHE / "notes.txt").write_text("mine")
    source = f'constant char text[] = "{"x" * 100_000}";' + VALUE
    for value in range(30):
        build_bytes(source.encode(), options=f"-DVALUE={value}")
    assert sum(path.stat().st_size for path in CACHE.iterdir()) <= 1 << 20
    assert (CACHE / "notes.txt").exists()
    stop_compilers()
    build_bytes(source.encode(), options="-DVALUE=29")
    assert not compilers()


def test_binary_is_frozen_at_its_first_query():
    early, late = (build_bytes(VALUE.encode(), options="-DVALUE=5") for _ in range(2))
    without_code = early.binaries[0]
    assert result(early) == result(late) == 5
    assert early.binaries[0] == without_code
    with_code = late.binaries[0]

    os.environ["WEFT_CACHE_MIB"] = "0"
    for binary, needs_compiler in [(with_code, False), (without_code, True)]:
        stop_compilers()
        program = from_binary(binary)
        assert result(program) == 5
        assert bool(compilers()) == needs_compiler
        assert program.binaries[0] == binary


def test_damaged_binary_is_refused():
    binary = bytes(build_bytes(VALUE.encode(), options="-DVALUE=5").binaries[0])
    places = range(0, len(binary), 97)
    flipped = [binary[:i] + bytes([binary[i] ^ 1]) + binary[i + 1 :] for i in places]
    for damaged in [*flipped, *(binary[: i + 1] for i in places if i + 1 < len(binary)), binary + b"\0"]:
        with pytest.raises(cl.Error, match="INVALID_BINARY"):
            from_binary(damaged)


WITHOUT_COMPILER = """
import sys
import pyopencl as cl
from program_support import VALUE, failure, from_binary, result, value_of
assert value_of(VALUE, "-DVALUE=1") == 1
assert result(from_binary(sys.stdin.buffer.read())) == 2
assert "weft-compile" in failure(VALUE, "-DVALUE=3", cl.status_code.COMPILER_NOT_AVAILABLE)
"""


def test_library_alone_runs_cached_programs_and_binaries(tmp_path):
    assert value_of(VALUE, "-DVALUE=1") == 1
    environment = dict(os.environ, OCL_ICD_VENDORS=f"{tmp_path}/", PYTHONPATH=str(Path(__file__).parent))
    os.environ["WEFT_CACHE_MIB"] = "0"
    program = build_bytes(VALUE.encode(), options="-DVALUE=2")
    assert result(program) == 2

    library = next(word for word in Path("/proc/self/maps").read_text().splitlines() if "libweft" in word)
    (tmp_path / "lib").mkdir()
    (tmp_path / "weft.icd").write_text(shutil.copy(library[library.index("/") :], str(tmp_path / "lib")) + "\n")
    subprocess.run([sys.executable, "-c", WITHOUT_COMPILER], input=program.binaries[0], env=environment, check=True)
