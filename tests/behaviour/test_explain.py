"""`weft explain`."""

import pytest
from test_cuda import ON_MOCK
from test_settings import WEFT, run

SOURCE = """\
#include "table.h"
kernel void lookup(global int *out, global const int *keys, global const int *table) {
    int i = get_global_id(0), key = keys[i];
    if (key > LIMIT)
        out[key] = fetch(table, key) * table[i];
}
kernel void plain(global int *out) { out[get_global_id(0)] = 1; }
"""


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "it's my kernels"
    folder.mkdir()
    (folder / "table.h").write_text("int fetch(global const int *table, int key) {\n    return table[key];\n}\n")
    (folder / "k.cl").write_bytes(b"\xef\xbb\xbf" + SOURCE.replace("\n", "\r\n").encode())
    return folder / "k.cl"


def explain(*arguments, **settings):
    return run(WEFT, "explain", *arguments, WEFT_CACHE_MIB="0", **settings)


def test_names_the_lines_of_divergent_branches_gathers_and_scatters(source):
    result = explain(source, "--options", "-DLIMIT=3", WEFT_CPU_LANES="4")
    assert (result.returncode, result.stderr) == (0, "")
    lookup, plain = ([line.strip() for line in part.splitlines()] for part in result.stdout.split("\n\n"))
    assert lookup[0] == "kernel lookup"
    assert lookup[1].startswith("width 4: 1 vector of 4 lanes")
    notes = [line.replace(f"{source.parent}/", "") for line in lookup if "line " in line]
    assert notes == ["line 4: branch diverges", "line 5: store is a scatter", "table.h, line 2: load is a gather"]
    assert plain[0] == "kernel plain"
    assert not [line for line in plain if "line " in line]


def test_says_why_a_kernel_is_not_vectorised(tmp_path):
    (tmp_path / "lock.cl").write_text("kernel void k(global int *lock) { while (atomic_cmpxchg(lock, 0, 1)); }")
    assert "width 1: one work-item at a time, because a loop waits" in explain(tmp_path / "lock.cl").stdout


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 1, "does not build"),
        (["--options=-DLIMIT=1", "--kernel", "other"], 1, 'no kernel "other"'),
        (["--options=-DLIMIT=1", "--local-size", "4096,2"], 1, "that local size"),
        (["--local-size", "16,"], 2, "no local size"),
        (["--kernel"], 2, "no value"),
        (["--colour"], 2, "unknown option"),
        (["second.cl"], 2, "one file"),
    ],
)
def test_a_bad_request_names_its_cause(source, arguments, status, cause):
    result = explain(source, *arguments)
    assert (result.returncode, result.stdout) == (status, "")
    assert cause in result.stderr.splitlines()[-1]


@pytest.mark.parametrize("settings", [ON_MOCK | {"WEFT_DEVICES": ""}, {"WEFT_DEVICES": "auto"}], ids=["gpu", "auto"])
def test_explains_for_the_cpu_whichever_device_comes_first(source, settings):
    result = explain(source, "--options=-DLIMIT=1", "--kernel=plain", **settings)
    assert (result.returncode, result.stderr) == (0, "")
    assert "lanes" in result.stdout


def test_a_missing_file_is_named(tmp_path):
    result = explain(tmp_path / "absent.cl")
    assert result.returncode == 1
    assert "absent.cl: No such file" in result.stderr


@pytest.mark.parametrize("counter", ["int", "uint", "ulong"])
def test_a_grid_stride_loop_sweeps_memory_whatever_its_counter(tmp_path, counter):
    (tmp_path / "k.cl").write_text(f"""
        kernel void k(global float *out, global const float *in, {counter} n) {{
            for ({counter} i = get_global_id(0); i < n; i += get_global_size(0)) out[i] = 2 * in[i];
        }}""")
    text = explain(tmp_path / "k.cl").stdout
    assert "sweep memory" in text
    assert "line " not in text
