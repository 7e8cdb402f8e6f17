"""The `auto` device, its plans and `weft place`, over the CPU and Debian's PoCL."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
WEFT = ROOT / "build/bin/weft"
POCL = "bridge:/etc/OpenCL/vendors/pocl.icd"

# Each kernel counts its launches on the CPU and on PoCL, whose compiler alone has the macro. `left` has thousands of
# times the work on PoCL, and `right` on the CPU.
PROGRAM = """
import sys, numpy as np, pyopencl as cl
SOURCE = '''
#ifdef POCL_DEVICE_ADDRESS_BITS
#define PLACE 1
#else
#define PLACE 0
#endif
void work(global uint *counts, uint steps)
{
    uint x = counts[2];
    for (uint i = 0; i < steps; i++)
        x = x * x + i;
    counts[2] = x;
    counts[PLACE]++;
}
kernel void left(global uint *counts, uint steps) { work(counts, PLACE ? steps : 1); }
kernel void right(global uint *counts, uint steps) { work(counts, PLACE ? 1 : steps); }
'''
launches, steps = map(int, (" ".join(sys.argv[1:]) or sys.stdin.read()).split())
context = cl.Context(cl.get_platforms()[0].get_devices(cl.device_type.GPU)[:1])
queue = cl.CommandQueue(context)
program = cl.Program(context, SOURCE).build()
program = cl.Program(context, context.devices, program.binaries).build()
kernels = [program.left, program.right]
counts = [np.zeros(3, np.uint32) for _ in kernels]
buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array) for array in counts]
for _ in range(launches):
    for kernel, buffer in zip(kernels, buffers):
        kernel(queue, (1,), None, buffer, np.uint32(steps)).wait()
for array, buffer in zip(counts, buffers):
    cl.enqueue_copy(queue, array, buffer)
print([array[:2].tolist() for array in counts])
"""
PYTHON = [sys.executable, "-c", PROGRAM]


def run(*command, devices=f"auto:{POCL}", plan=None, **options):
    settings = {"WEFT_DEVICES": devices or "", "WEFT_PLAN": str(plan or ""), "PYOPENCL_NO_CACHE": "1"}
    return subprocess.run(command, env=os.environ | settings, capture_output=True, text=True, timeout=200, **options)


def launches_under(plan, *arguments, **options):
    done = run(*PYTHON, *(arguments or ("3", "1")), plan=plan, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def saved(folder, text):
    (folder / "my plan").write_bytes(text.encode())
    return folder / "my plan"


@pytest.mark.parametrize(
    ("devices", "count", "members"),
    [("auto", 1, 1), (f"auto:{POCL}", 1, 2), (f"auto:cpu+{POCL}+{POCL}", 1, 3), (f"auto,{POCL},cpu", 3, 2)],
)
def test_members_are_listed_only_if_named_beside_it(devices, count, members):
    lines = run(WEFT, "devices", devices=devices).stdout.splitlines()
    assert len(lines) == count
    assert len(lines[0].partition("auto (")[2].partition("): ")[0].split(", ")) == members


def test_it_has_the_limits_that_all_members_meet():
    script = """
import pyopencl as cl
auto, *members = cl.get_platforms()[0].get_devices()
for name in "max_work_group_size local_mem_size max_mem_alloc_size image2d_max_width max_parameter_size".split():
    assert getattr(auto, name) == min(getattr(member, name) for member in members), name
assert set(auto.extensions.split()) == set.intersection(*(set(member.extensions.split()) for member in members))
assert auto.type != cl.device_type.CPU
"""
    done = run(sys.executable, "-c", script, devices=f"auto,cpu,{POCL}")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "text",
    [
        "weft-plan 1\nleft cpu\nright bridge\n",
        '\ufeff# caf\u00e9\r\nweft-plan 1\r\n\r\n\t"le\\x66t"  cpu# why\r\n* bridge:0',
        "left cuda:3\nright bridge\nabsent remote\n",
    ],
)
def test_a_plan_places_each_kernel(tmp_path, text):
    assert launches_under(saved(tmp_path, text)) == [[3, 0], [0, 3]]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("left cpu\nrihgt bridge\n", "weft: line 2 of WEFT_PLAN was not used: no program had a kernel rihgt\n"),
        ("left cpu\nright cpu\nunbuilt bridge\n", ""),
        ("left cpu\n* cpu\n", ""),
    ],
)
def test_a_misspelt_kernel_is_named_at_the_end(tmp_path, text, complaint):
    done = run(*PYTHON, "1", "1", devices=None, plan=saved(tmp_path, text))
    assert (done.returncode, done.stderr) == (0, complaint)


@pytest.mark.parametrize("plan", ["left bridge:0\nright bridge:1\n", "left bridge:0.1\nright bridge:1.0\n"])
def test_an_absent_entry_does_not_shift_the_labels_of_later_ones(tmp_path, plan):
    assert launches_under(saved(tmp_path, plan), devices=f"auto:bridge:/absent.icd+{POCL}") == [[3, 0], [0, 3]]


def test_labels_name_the_entry_where_one_has_several_devices(tmp_path):
    (tmp_path / "two").mkdir()
    for name in "a.icd", "b.icd":
        (tmp_path / "two" / name).symlink_to(POCL.removeprefix("bridge:"))
    done = run(WEFT, "place", "--json", "--", *PYTHON, "1", "1", devices=f"bridge:two,{POCL}", cwd=tmp_path)
    kernel = json.loads(done.stdout)["kernels"][0]
    assert list(kernel["total_ns"]) == ["cpu", "bridge:0.0", "bridge:0.1", "bridge:1.0"]
    assert None not in kernel["total_ns"].values()


def test_a_plan_alone_picks_the_device_and_runs_without_its_gpu(tmp_path):
    assert launches_under(saved(tmp_path, "left bridge\nright cuda:7\n"), devices=None) == [[3, 0], [3, 0]]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("left cpu\n\nright gpu\n", "line 3: the device must be"),
        ("# one\r\nleft\r\n", "line 2: expected a kernel and a device"),
        ("left cpu fast\n", "line 1: there is more than"),
        ('"left cpu\n', "line 1: a name in quotes"),
        ("left cpu\nright cpu\nleft cuda\n", "line 3: line 1 places the same kernel"),
        ("weft-plan 2\n", "line 1: this Weft reads only plans of version 1"),
        ("l\0e\0f\0t\0", "line 1: the file is not text"),
        pytest.param("#" * (2 << 20), "at most 1 MiB", id="too large"),
    ],
)
def test_a_bad_plan_is_named_with_its_line_and_ignored(tmp_path, text, complaint):
    done = run(WEFT, "devices", devices=None, plan=saved(tmp_path, text))
    assert done.returncode == 0 and "auto (" in done.stdout
    assert done.stderr.count("\n") == 1 and "my plan" in done.stderr and complaint in done.stderr


def test_a_plan_in_a_pipe_is_not_taken_for_an_empty_one():
    assert "it is a pipe" in run(WEFT, "devices", devices=None, plan="/dev/stdin", input="* cpu\n").stderr


def test_a_plan_of_version_1_keeps_working():
    assert launches_under(ROOT / "tests/behaviour/plans/version_1.plan") == [[0, 3], [3, 0]]


def test_without_a_plan_each_kernel_finds_its_device_and_no_launch_runs_twice():
    left, right = launches_under(None, "200", "10000000")
    assert sum(left) == sum(right) == 200
    assert 0 < left[1] < 50 and 0 < right[0] < 50


def test_place_measures_each_device_and_its_plan_is_followed(tmp_path):
    done = run(WEFT, "place", "--json", "--", *PYTHON, devices=POCL, input="8 20000000", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert [device["label"] for device in report["devices"]] == ["cpu", "bridge"]
    assert [(k["name"], k["calls"], k["device"]) for k in report["kernels"]] == [
        ("left", 8, "cpu"),
        ("right", 8, "bridge"),
    ]
    assert report["total_ns"] < min(device["total_ns"] for device in report["devices"])
    assert {"from": "right", "to": [None], "bytes": 12, "crosses": True}.items() <= next(
        flow for flow in report["flows"] if flow["from"] == "right"
    ).items()
    assert launches_under(tmp_path / "weft.plan") == [[3, 0], [0, 3]]


def test_min_gain_keeps_kernels_on_the_cpu(tmp_path):
    plan = tmp_path / "kept.plan"
    done = run(WEFT, "place", "--min-gain", "1e6", "-o", plan, "--", *PYTHON, "8", "20000000", devices=POCL)
    assert done.returncode == 0, done.stderr
    assert "of GPU time" in done.stdout and "frees 0 ns" not in done.stdout
    assert launches_under(plan) == [[3, 0], [3, 0]]


def test_place_outlives_a_hangup_under_nohup_and_says_how_to_use_the_plan(tmp_path):
    hang_up = ["sh", "-c", 'kill -HUP $PPID; exec "$@"', "sh"]
    done = run("nohup", WEFT, "place", "-o", "Ann's plan", *hang_up, *PYTHON, "1", "1", devices=POCL, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert shlex.split(done.stdout.split("set ")[-1]) == ["WEFT_PLAN=Ann's plan", f"WEFT_DEVICES=auto:{POCL}"]


@pytest.mark.parametrize(("script", "status", "cause"), [("exit 7", 7, "status 7"), ("true", 1, "ran no kernel")])
def test_place_keeps_the_old_plan_if_the_program_gives_none(tmp_path, script, status, cause):
    plan = saved(tmp_path, "left cpu\n")
    done = run(WEFT, "place", "-o", plan, "--", "sh", "-c", script, stdin=subprocess.DEVNULL)
    assert (done.returncode, done.stdout) == (status, "")
    assert done.stderr.count("\n") == 1 and cause in done.stderr
    assert plan.read_text() == "left cpu\n"
