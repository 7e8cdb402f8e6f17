"""`weft profile`."""

import itertools
import json
import os
import re
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from servers import WEFT, Server, make_key, weft
from test_video_example import PROGRAMS, STAGES, make_clip

PRELUDE = '''
import os, signal, sys, numpy as np, pyopencl as cl
def begin(properties=0):
    global context, queue, program, buffer, step, churn
    context = cl.Context(cl.get_platforms()[0].get_devices())
    queue = cl.CommandQueue(context, context.devices[0], properties)
    program = cl.Program(context, """
        kernel void step(global int *a) { a[get_global_id(0)]++; }
        kernel void churn(global uint *a) { for (int i = 0; i < 1000000; i++) *a = *a * *a + i; }
        kernel void größe(global int *a) { *a = 1; }""").build()
    step, churn = cl.Kernel(program, "step"), cl.Kernel(program, "churn")
    buffer = cl.Buffer(context, 0, 4096)
def steps(count, **options):
    for _ in range(count):
        event = step(queue, (64,), None, buffer, **options)
    return event
'''
MARKUP = "</script><img src=x onerror=\"document.title='run'\"> \\ '& <!-- \x1b[31m\n"


def python(script):
    return [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]


def profile(command, *options, **settings):
    result = weft("profile", "--json", *options, "--", *command, **settings)
    assert result.stdout, result.stderr
    return result, json.loads(result.stdout.splitlines()[-1])


def calls(rows, field="calls"):
    return {row["name"]: row[field] for row in rows}


def slices_and_arrows(path):
    """Each arrow is the pair of slices that a viewer binds it to."""
    events = json.loads(path.read_text())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]

    def around(end):
        [found] = [s for s in slices if s["tid"] == end["tid"] and s["ts"] < end["ts"] < s["ts"] + s["dur"]]
        return found

    starts = {event["id"]: event for event in events if event["ph"] == "s"}
    return slices, [(around(starts[event["id"]]), around(event)) for event in events if event["ph"] == "f"]


def test_counts_and_times_agree_with_the_programs_own_events():
    result, report = profile(
        python("""
        begin(cl.command_queue_properties.PROFILING_ENABLE)
        cl.enqueue_copy(queue, buffer, np.zeros(1024, np.int32))
        events = [churn(queue, (1,), None, buffer) for _ in range(5)]
        steps(7)
        cl.enqueue_copy(queue, np.zeros(256, np.int32), buffer)
        print(*(event.profile.end - event.profile.start for event in events), end="")""")
    )
    assert (result.returncode, result.stderr, report["complete"]) == (0, "", True)
    times = sorted(map(int, result.stdout.splitlines()[0].split()))
    churn = next(row for row in report["kernels"] if row["name"] == "churn")
    assert [churn[f"{field}_ns"] for field in ("total", "min", "median", "max")] == [sum(times), *times[::2]]
    assert calls(report["kernels"]) == {"churn": 5, "step": 7}
    assert calls(report["kernels"], "work_items")["step"] == 7 * 64
    assert calls(report["transfers"], "bytes") == {"write buffer": 4096, "read buffer": 1024}
    assert calls(report["builds"])["program"] == 1
    commands = report["kernels"] + report["transfers"]
    assert sum(row["share"] for row in commands) == pytest.approx(1, abs=1e-4)
    [device] = report["devices"]
    assert device["busy_ns"] == sum(row["total_ns"] for row in commands)
    assert device["busy_ns"] + device["idle_ns"] == report["wall_ns"]


def test_a_queue_without_profiling_still_gives_no_times():
    result, _ = profile(python("begin(); event = steps(1); event.wait(); event.profile.end"))
    assert "PROFILING_INFO_NOT_AVAILABLE" in result.stderr


def test_the_example_has_one_call_of_each_stage_for_each_frame(tmp_path):
    (tmp_path / "in").write_bytes(make_clip(131, 70, 6))
    command = [WEFT, "profile", "-o", "/dev/stderr", PROGRAMS / "video_pipeline", tmp_path / "in", "-"]
    environment = {name: value for name, value in os.environ.items() if name != "OCL_ICD_VENDORS"}
    result = subprocess.run(command, env=environment, capture_output=True, check=True)
    assert result.stdout == subprocess.run(command[4:], capture_output=True, check=True).stdout
    for stage in [*STAGES, "write buffer", "read buffer"]:
        assert re.search(rf"^  {stage} +cpu +6 +[\d.]+ .?s +[\d.]+ .?s +[\d.]+%", result.stderr.decode(), re.MULTILINE)


@pytest.mark.parametrize(("end", "status"), [("os._exit(3)", 3), ("os.kill(os.getpid(), 9)", -signal.SIGKILL)])
def test_a_sudden_end_passes_through_and_loses_nothing(end, status):
    result, report = profile(
        python(f"begin(); steps(5).wait(); gate = cl.UserEvent(context); steps(2, wait_for=[gate]); {end}")
    )
    assert result.returncode == status
    assert (report["exit_status"], report["signal"]) == ((status, None) if status > 0 else (None, -status))
    assert [(row["calls"], row["unfinished"]) for row in report["kernels"]] == [(5, 2)]


def test_failed_commands_and_builds_are_counted_apart():
    _, report = profile(
        python("""
        begin()
        gate = cl.UserEvent(context)
        steps(1, wait_for=[gate])
        gate.set_status(-5)
        steps(1).wait()
        cl.Program(context, "nonsense").build()""")
    )
    assert [(row["calls"], row["failed"]) for row in report["kernels"]] == [(1, 1)]
    assert calls(report["builds"], "failed")["program"] == 1


def test_forked_and_started_processes_are_counted():
    _, report = profile(
        python(f"""
        begin(); steps(1).wait()
        if not os.fork():
            begin(); steps(10).wait(); os._exit(0)
        os.wait()
        steps(100).wait()
        os.execv(sys.executable, {python("begin(); steps(1000).wait()")!r})""")
    )
    assert (report["processes"], calls(report["kernels"])) == (3, {"step": 1111})


def test_a_long_run_is_counted_exactly_in_bounded_memory(tmp_path):
    result, report = profile(
        python("""
        begin()
        for _ in range(2):
            for _ in range(100):
                steps(1000).wait()
            print(open(f"/proc/{os.getppid()}/status").read().split("VmRSS:")[1].split()[0])"""),
        *("--html", tmp_path / "page", "--trace", "/dev/null"),
    )
    assert (report["complete"], calls(report["kernels"])) == (True, {"step": 200_000})
    assert report["devices"][0]["busy_ns"] == pytest.approx(report["kernels"][0]["total_ns"], rel=0.01)
    first, second = map(int, result.stdout.split()[:2])
    assert second < first + 3000, "KiB"
    blocks = page_data(tmp_path / "page")["blocks"]
    assert len(blocks) <= 60_000
    assert sum(block[4] for block in blocks) == 200_000 + sum(calls(report["builds"]).values())


def test_a_stopped_tool_does_not_hang_the_program_and_admits_the_loss():
    result, report = profile(
        python("""
        begin(); steps(1).wait()
        os.kill(os.getppid(), signal.SIGSTOP)
        try:
            steps(20000).wait()
        finally:
            os.kill(os.getppid(), signal.SIGCONT)""")
    )
    assert (result.returncode, report["complete"]) == (0, False)
    assert "records were lost" in result.stderr


def test_the_timeline_has_lanes_without_overlaps_and_arrows_between_devices(tmp_path):
    script = """
        begin()
        other = cl.CommandQueue(context, context.devices[1])
        cl.enqueue_copy(queue, buffer, np.zeros(1024, np.int32))
        first = churn(queue, (1,), None, buffer)
        step(other, (1024,), None, buffer, wait_for=[first]).wait()
        steps(1).wait()"""
    with Server(make_key(tmp_path / "key")) as server:
        devices = {"WEFT_DEVICES": f"cpu,{server.device}", "WEFT_KEY_FILE": server.key}
        _, report = profile(python(script), "--trace", tmp_path / "trace", **devices)
    there, back = sorted(report["migrations"], key=lambda row: row["name"])
    assert [(row["calls"], row["bytes"]) for row in (there, back)] == [(1, 4096)] * 2
    assert (there["name"].startswith("host to remote"), back["name"].endswith("to host")) == (True, True)

    slices, arrows = slices_and_arrows(tmp_path / "trace")
    for before, after in itertools.pairwise(sorted(slices, key=lambda s: (s["tid"], s["ts"]))):
        assert before["tid"] != after["tid"] or before["ts"] + before["dur"] <= after["ts"] + 1e-4
    names = {(source["name"], target["name"]) for source, target in arrows}
    assert {("write buffer", "churn"), ("churn", "step"), (there["name"], "step"), (back["name"], "step")} <= names
    for source, target in arrows:
        assert source["ts"] + source["dur"] <= target["ts"] + 0.003, "all devices are on one clock"
        assert 1000 * (target["ts"] + target["dur"]) <= report["wall_ns"]


def page_data(path):
    return json.loads(path.read_text().split('id="data">')[1].split("</script>")[0])


def test_names_stay_text_in_every_output(tmp_path):
    script = "begin(); cl.Kernel(program, 'größe')(queue, (1,), None, buffer).wait()"
    program = tmp_path / MARKUP.replace("/", "")
    program.symlink_to(Path(sys.executable).resolve())
    command = [program, *python(script)[1:], MARKUP, os.fsdecode(b"\xff\xc3")]
    paths = {"PYTHONHOME": sys.base_prefix, "PYTHONPATH": os.pathsep.join(sys.path)}
    _, report = profile(command, "--trace", tmp_path / "trace", "--html", tmp_path / "page", **paths)
    assert report["command"][-2:] == [MARKUP, "\ufffd\ufffd"]
    assert calls(report["kernels"]) == {"größe": 1}
    slices = {event["name"]: event for event in slices_and_arrows(tmp_path / "trace")[0]}
    assert str(program) in slices
    assert program.name.startswith(slices["größe"]["args"]["program"])
    assert page_data(tmp_path / "page")["report"] == report
    assert "<img" not in (tmp_path / "page").read_text()
    assert not re.search(r"https?:|src=\"|href=", (tmp_path / "page").read_text())
    table = weft("profile", *command, **paths).stdout
    assert ("\x1b" in table, "  größe  " in table) == (False, True)


def test_a_signal_for_the_tool_goes_to_the_program():
    script = "begin(); steps(3).wait(); signal.signal(15, lambda *_: os._exit(7)); os.kill(os.getppid(), 15); input()"
    reading, writing = os.pipe()
    result = subprocess.run([WEFT, "profile", *python(script)], stdin=reading, capture_output=True, timeout=60)
    os.close(reading), os.close(writing)
    assert result.returncode == 7
    assert re.search(rb"step +cpu +3 ", result.stdout)


@pytest.mark.parametrize("leaves_group", [False, True])
def test_a_signal_for_the_whole_group_reaches_the_program_once(leaves_group):
    script = f"""if True:
        import os
        from signal import *
        pthread_sigmask(SIG_BLOCK, watched := {{SIGINT, SIGTERM}})
        tool = os.getppid()
        if {leaves_group}:
            os.setpgid(0, 0)
        def comes_next(number):  # after any copy that the tool still has to pass on
            os.kill(tool, number)
            assert sigwait(watched) == number
        for _ in range(5):
            comes_next(SIGTERM)
            if not {leaves_group}:
                os.kill(tool, SIGSTOP)  # or two copies might merge
            os.killpg(tool, SIGINT)
            assert sigwait(watched) == SIGINT
            os.kill(tool, SIGCONT)
            comes_next(SIGTERM)
            comes_next(SIGINT)"""
    # A shell's background job inherits an ignored SIGINT, and the tool would leave it so.
    command = ["env", "--default-signal", WEFT, "profile", sys.executable, "-c", script]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, start_new_session=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(("vendors", "kept"), [("", ""), ("/chosen", "libacme.so")])
def test_no_driver_comes_ahead_of_weft_unless_vendors_are_chosen(vendors, kept):
    program = ["sh", "-c", 'echo "$OCL_ICD_FILENAMES"']
    result = weft("profile", *program, OCL_ICD_VENDORS=vendors, OCL_ICD_FILENAMES="libacme.so")
    assert result.stdout.splitlines()[0] == kept


def test_the_vendors_folder_suits_a_loader_that_adds_no_slash():
    result = weft("profile", "sh", "-c", 'cat "${OCL_ICD_VENDORS}weft.icd"', OCL_ICD_VENDORS="")
    assert result.stdout.splitlines()[0].endswith("/libweft.so")


def test_a_program_without_opencl_is_pointed_out():
    result, report = profile(["sh", "-c", "printf out; echo err >&2; exit 5"])
    assert (result.returncode, result.stdout.splitlines()[0], report["kernels"]) == (5, "out", [])
    assert result.stderr.startswith("err\nweft: sh ran nothing on Weft")


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--trace", "old", "--html", "new", "no such program"], 127, "cannot run no such program"),
        (["--trace", "old", "./old"], 126, "Permission denied"),
        (["--trace", "old", "--html", "absent/page", "touch", "ran"], 1, "cannot write absent/page"),
        (["--trace", "old", "--html", "./old", "touch", "ran"], 2, "cannot both go to"),
        (["--trace", "old"], 2, "takes a program"),
    ],
)
def test_a_bad_request_runs_nothing_and_keeps_old_files(tmp_path, monkeypatch, arguments, status, cause):
    monkeypatch.chdir(tmp_path)
    Path("old").write_text("earlier")
    result = weft("profile", *arguments)
    assert (result.returncode, result.stdout) == (status, "")
    [line] = result.stderr.splitlines()
    assert cause in line
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old": "earlier"}


def test_a_result_that_cannot_be_written_is_a_failure():
    result = weft("profile", "--html", "/dev/full", "true")
    assert result.returncode == 1
    assert "/dev/full" in result.stderr.splitlines()[0]


@pytest.mark.parametrize("name", ["old", "link", "new"])
def test_a_result_that_does_not_fit_leaves_the_old_file(tmp_path, name):
    (tmp_path / "old").write_text("earlier")
    (tmp_path / "link").symlink_to("old")
    command = ["sh", "-c", 'ulimit -f 4; exec "$@"', "sh", WEFT, "profile", "--html", name, "true"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert (result.returncode, "ran for" in result.stdout) == (1, True)
    assert re.search(f"cannot write (all of )?{name}", result.stderr)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old": "earlier", "link": "earlier"}


def test_a_replaced_file_keeps_its_links_and_permissions_though_the_pipe_is_closed(tmp_path):
    page, link = tmp_path / ("long" * 63), tmp_path / "link"
    page.write_text("earlier")
    page.chmod(0o640)
    link.symlink_to(page)
    reading, writing = os.pipe()
    os.close(reading)
    subprocess.run([WEFT, "profile", "--html", link, "true"], stdout=writing, stderr=writing, timeout=60)
    os.close(writing)
    assert (link.is_symlink(), page.stat().st_mode & 0o777, page.read_text()[-8:]) == (True, 0o640, "</html>\n")
    assert len(list(tmp_path.iterdir())) == 2


def test_a_result_follows_what_the_program_printed_to_the_same_file(tmp_path):
    with (tmp_path / "log").open("w") as log:
        subprocess.run([WEFT, "profile", "-o", log.name, "echo", "printed"], stdout=log, check=True, timeout=60)
    assert (tmp_path / "log").read_text().startswith("printed\n\necho printed\n")
