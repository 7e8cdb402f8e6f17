"""Building programs: options, logs, includes, the forms that source text takes, linking and variables."""

import codecs
import os

import numpy as np
import pyopencl as cl
import pytest
from program_support import VALUE, build_bytes, failure, from_binary, result, value_of
from support import ON_GPU, build, default_queue, launch, unset

pytestmark = pytest.mark.isolated


def test_options_are_split_as_a_shell_would():
    for options, expected in [
        ("-DVALUE", 1),
        ("  -D \t VALUE=2\n", 2),
        ('-DVALUE="1 + 2"', 3),
        ("'-DVALUE=2 * 2'", 4),
        (r"-DVALUE=2\ +\ 3", 5),
        (r"-DVALUE=sizeof(\"12345\")", 6),
        ('''-DVALUE="'\\a'"''', 7),
        ("-DVALUE=1 -DVALUE=8 -Werror", 8),
        ("-DF(x)=x*x -DVALUE=F(3)", 9),
        ("-DA=1 -UA -DVALUE=sizeof(int[10])/4 -Dfloat=double", 10),
    ]:
        assert value_of("#ifdef A\n#error\n#endif\n" + VALUE, options) == expected, options


def test_bad_options_are_named():
    for options, words in [
        ("-no-such-option", "-no-such-option"),
        ("-load plugin.so", "-load"),
        ("-create-library", "-create-library"),
        ("-cl-std=CL9.9", "CL9.9"),
        ("-D", "a name"),
        ("-D=1", "a name"),
        ("-w -I", "a folder"),
        ('-I "open', "never closed"),
    ]:
        assert words in failure(VALUE, options, cl.status_code.INVALID_BUILD_OPTIONS)


def test_each_language_version_names_itself():
    source = "#define VALUE __OPENCL_C_VERSION__\n" + VALUE
    assert value_of(source) == 120
    for version in default_queue().device.opencl_c_all_versions:
        major, minor = version.version >> 22, version.version >> 12 & 1023
        assert value_of(source, f"-cl-std=CL{major}.{minor}") == 100 * major + 10 * minor
    assert value_of(source, "-cl-std=CL2.0") == 200


def test_pragmas_of_the_extensions_raise_no_warning():
    source = "#pragma OPENCL EXTENSION NAME : enable\n" + VALUE
    for name in ["cl_khr_fp64", "cl_khr_subgroup_ballot", "cl_intel_required_subgroup_size"]:
        assert value_of(source.replace("NAME", name), "-DVALUE=1 -Werror") == 1
    assert "cl_khr_absent" in failure(source.replace("NAME", "cl_khr_absent"), "-DVALUE=1 -Werror")


def test_log_points_at_the_line():
    assert "<source>:3:5: error: use of undeclared identifier 'missing'" in failure(
        "kernel void k() {\n\n    missing;}"
    )


def test_what_cannot_run_fails_in_the_build():
    for declarations, words in [
        ("int f(int);", "function 'f' is used but never defined"),
        ("extern constant int v; int f(int x) { return v; }", "variable 'v' is used but never defined"),
        ("int f(int x) { return x ? f(x - 1) : 0; }", "'f' is recursive"),
        ("int f(int); int g(int x) { return f(x); } int f(int x) { return x ? g(x - 1) : 0; }", "is recursive"),
        ('__asm__("nop"); int f(int x) { return x; }', "assembly at program scope"),
    ]:
        assert words in failure(declarations + VALUE, "-DVALUE=f(*out)")
    assert ON_GPU or "inline assembly" in failure('int f() { __asm__("nop"); return 1; }' + VALUE, "-DVALUE=f()")
    assert "32" in failure("__attribute__((intel_reqd_sub_group_size(5))) " + VALUE, "-DVALUE=1")


def test_function_that_no_kernel_reaches_may_be_incomplete():
    assert value_of("int f(int); int g(int x) { return f(x) + g(x); }" + VALUE, "-DVALUE=3") == 3


def test_functions_may_have_the_names_of_the_c_library():
    source = """
        int memcpy(int x) { return x + 1; }
        inline int memset(int x) { return x * 2; }
        typedef struct { int values[3000]; } block;
        kernel void k(global block *blocks) { blocks[0] = blocks[1]; blocks->values[0] = memset(memcpy(4)); }"""
    data = launch(build(source).k, (1,), None, np.arange(6000, dtype=np.int32))
    assert data[:3000].tolist() == [10, *range(3001, 6000)]


def test_source_as_people_save_it(tmp_path):
    clean = b"// sum\n#define VALUE 40 \\\n + 2\n" + VALUE.encode() + b"\n"
    for text in [
        codecs.BOM_UTF8 + clean,
        clean.replace(b"\n", b"\r\n"),
        clean.replace(b"\n", b"\r"),
        clean.replace(b"sum", "größe".encode("latin-1")),
        clean.replace(b"sum", "größe 和".encode()),
        clean.rstrip() + b" // end",
        clean + b"\0",
        clean + b"\x1a",
    ]:
        assert result(build_bytes(text, options="-Werror")) == 42
        assert result(build_bytes(b"int unused(void);\0", text, options="-Werror")) == 42
        (tmp_path / "saved.h").write_bytes(text)
        assert value_of('#include "saved.h"', "-Werror") == 42


def test_wide_text_gets_a_message_that_names_it(tmp_path):
    for encoding in ["utf-16", "utf-16-le", "utf-16-be", "utf-32"]:
        assert "UTF-16" in failure(VALUE.encode(encoding))
    (tmp_path / "wide.h").write_text(VALUE, encoding="utf-16")
    assert "wide.h:1:2: error: this text is encoded as UTF-16" in failure('#include "wide.h"')


def test_includes_are_searched_in_order(tmp_path):
    for folder, value in [(".", 1), ("first", 2), ("second", 3)]:
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "value.h").write_text(f"#define VALUE {value}\n")
        (tmp_path / folder / "outer.h").write_text('#include "value.h"\n')
    source = '#include "outer.h"\n' + VALUE
    assert value_of(source) == 1
    assert value_of(source, "-I absent -I first -Isecond") == 2
    assert value_of('#include "second/outer.h"\n' + VALUE, "-I first") == 3

    context = default_queue().context
    headers = [("./outer.h", '#include "sub/../value.h"'), ("value.h", "#define VALUE 4"), ("value.h", "#error")]
    unit = cl.Program(context, source)
    unit.compile("-I first", headers=[(name, cl.Program(context, text)) for name, text in headers])
    assert result(cl.link_program(context, [unit])) == 4


def test_pragma_once_knows_a_file_under_another_path(tmp_path):
    (tmp_path / "once.h").write_text("#pragma once\nconstant int VALUE = 6;\n")
    (tmp_path / "link.h").symlink_to("once.h")
    assert value_of(f'#include "once.h"\n#include "link.h"\n#include "{tmp_path}/once.h"\n' + VALUE) == 6


def test_only_plain_files_are_included(tmp_path):
    os.mkfifo(tmp_path / "pipe.h")
    (tmp_path / "folder.h").mkdir()
    for name in ["pipe.h", "folder.h", "absent.h"]:
        assert "file not found" in failure(f'#include "{name}"')


def compiled(source, options=""):
    return cl.Program(default_queue().context, source).compile(options)


def test_objects_and_libraries_link_from_their_binaries():
    queue = default_queue()

    def reloaded(program):
        return cl.Program(queue.context, [queue.device], program.binaries)

    twice = compiled("static int own(void) { return 2; } int twice(int x) { return own() * x; }", "-cl-opt-disable")
    table = compiled("constant int table[] = {5, 7};", "-g")
    library = cl.link_program(queue.context, [reloaded(twice), table], "-create-library")
    declarations = "int twice(int); extern constant int table[]; static int own(void) { return 1; }"
    main = compiled(declarations + VALUE, "-DVALUE=twice(table[own()])")
    assert result(from_binary(cl.link_program(queue.context, [main, reloaded(library)]).binaries[0])) == 14
    for inputs in [[main], [main, library, twice]]:
        with pytest.raises(cl.Error, match="LINK_PROGRAM_FAILURE"):
            cl.link_program(queue.context, inputs)


VARIABLES = """
    global int counter = 10;
    global int zeros[1000];
    const int primes[] = {2, 3, 5};
    global struct { char tag; int values[2]; global const int *prime; } record = {1, {20, 30}, primes + 2};
    global int *const alias = &counter;
    kernel void add(int amount) { static global int calls; *alias += amount; zeros[999] = ++calls; record.prime--; }
    kernel void k(global int *out) {
        out[0] = counter; out[1] = zeros[999]; out[2] = record.values[1]; out[3] = *record.prime;
        out[4] = record.prime - primes;
    }"""


def test_variables_are_shared_by_the_kernels_of_one_program():
    first = build(VARIABLES, "-cl-std=CL2.0")
    second = from_binary(first.binaries[0])
    assert first.get_build_info(default_queue().device, cl.program_build_info.GLOBAL_VARIABLE_TOTAL_SIZE) > 4000
    for amount in (1, 2):
        cl.Kernel(first, "add")(default_queue(), (1,), None, np.int32(amount))
    assert result(first, 5) == [13, 2, 30, 2, 0]
    assert result(second, 5) == [10, 0, 30, 5, 2]


def test_arguments_and_attributes_are_described():
    kernel = build(
        """
        typedef struct { char c; float4 v; } pair;
        __attribute__((reqd_work_group_size(2, 3, 1), vec_type_hint(uchar4)))
        kernel void k(global const float *restrict in, constant uint2 *table, pair p, write_only image2d_t image) {
            local int shared[100];
            shared[get_local_id(0)] = p.c;
            barrier(CLK_LOCAL_MEM_FENCE);
            write_imagei(image, (int2)0, shared[1]);
        }""",
        "-cl-kernel-arg-info",
    ).k
    info, qualifier = cl.kernel_arg_info, cl.kernel_arg_type_qualifier
    assert [kernel.get_arg_info(i, info.NAME) for i in range(4)] == ["in", "table", "p", "image"]
    assert [kernel.get_arg_info(i, info.TYPE_NAME) for i in range(4)] == ["float*", "uint2*", "pair", "image2d_t"]
    qualifiers = [kernel.get_arg_info(i, info.TYPE_QUALIFIER) for i in range(4)]
    assert qualifiers == [qualifier.CONST | qualifier.RESTRICT, qualifier.CONST, 0, 0]
    assert kernel.attributes == "vec_type_hint(uchar4) reqd_work_group_size(2,3,1)"
    assert kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, default_queue().device) == 400


def test_debugging_options_change_no_result():
    source = (
        "int f(int x) { return x * x; } kernel void k(global int *out) { out[get_global_id(0)] = f(get_global_id(0)); }"
    )
    for options in ["-g", "-cl-opt-disable", "-g -cl-opt-disable"]:
        assert launch(build(source, options).k, (37,), None, unset(37)).tolist() == [i * i for i in range(37)]
