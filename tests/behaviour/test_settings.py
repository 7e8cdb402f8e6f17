"""The `weft` command, the settings, and what a forked child inherits."""

import os
import subprocess
import sys
from pathlib import Path

import pyopencl as cl
import pytest
from support import build_and_check, default_queue, exit_code, fork, new_queue

WEFT = Path(os.environ["OCL_ICD_VENDORS"]).parent / "bin" / "weft"


def run(*command, **settings):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("WEFT_")}
    return subprocess.run(command, env=environment | settings, capture_output=True, text=True, timeout=60, check=False)


def test_devices_follow_the_settings():
    result = run(WEFT, "devices", WEFT_DEVICES="cpu, cpu", WEFT_CPU_THREADS="3", WEFT_CPU_LEVEL="x86-64-v2")
    assert (result.returncode, result.stderr) == (0, "")
    assert [("3 compute units, 128-bit" in line) for line in result.stdout.splitlines()] == [True, True]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("WEFT_CPU_THREADS", "0"),
        ("WEFT_CPU_THREADS", "-1"),
        ("WEFT_CPU_THREADS", "2x"),
        ("WEFT_CPU_THREADS", "9" * 30),
        ("WEFT_CPU_LEVEL", "x86-64-v"),
        ("WEFT_LOG", "%n%s"),
        ("WEFT_DEVICES", "cpu,abacus"),
    ],
)
def test_a_bad_setting_gets_one_line_and_is_ignored(name, value):
    result = run(WEFT, "devices", **{name: value})
    assert (result.returncode, result.stdout) == (0, run(WEFT, "devices").stdout)
    [line] = result.stderr.splitlines()
    assert name in line


def test_no_devices_is_a_failure_of_the_command():
    result = run(WEFT, "devices", WEFT_DEVICES="abacus")
    assert (result.returncode, result.stdout) == (1, "")
    assert "no devices" in result.stderr


@pytest.mark.parametrize("arguments", [[], ["frobnicate"], ["devices", "extra"]])
def test_wrong_usage_points_to_the_help(arguments):
    result = run(WEFT, *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert "--help" in result.stderr


def test_the_version_is_the_platforms():
    assert run(WEFT, "--version").stdout.split()[1] == cl.get_platforms()[0].version.split()[-1]


def test_every_setting_in_the_help_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs" / "settings.md").read_text()
    names = [word for word in run(WEFT, "--help").stdout.split() if word.startswith("WEFT_")]
    assert "WEFT_LOG" in names
    assert [name for name in names if f"`{name}`" not in manual] == []


def test_a_failed_call_is_explained_only_on_request():
    script = """
import contextlib, pyopencl as cl
with contextlib.suppress(cl.Error):
    cl.Buffer(cl.Context(cl.get_platforms()[0].get_devices()), cl.mem_flags.READ_WRITE, 1 << 60)
"""
    assert run(sys.executable, "-c", script).stderr == ""
    explained = run(sys.executable, "-c", script, WEFT_LOG="error").stderr
    assert "CL_INVALID_BUFFER_SIZE (-61) in clCreateBuffer:" in explained
    assert str(1 << 60) in explained


@pytest.mark.isolated
def test_a_forked_child_makes_new_contexts_but_cannot_use_inherited_ones():
    build_and_check(1)

    def child():
        with pytest.raises(cl.Error) as refusal:
            default_queue().finish()
        assert refusal.value.code == cl.status_code.INVALID_COMMAND_QUEUE
        build_and_check(2, new_queue())

    assert exit_code(fork(child), 12) == 0
    build_and_check(3)
