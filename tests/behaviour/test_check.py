"""`weft check`. The kernels in checked/ say what is to be found in them."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
from test_settings import WEFT, run

FOLDER = Path(__file__).parent / "checked"
LAUNCH = [sys.executable, FOLDER / "launch.py"]
SEEDED = [
    (mark[1], number, mark[2], mark[3])
    for number, line in enumerate((FOLDER / "faults.cl").read_text().splitlines(), 1)
    if (mark := re.search(r"// (\w+) (\d+|group): (.*)", line))
]
OVERRUN = "kernel void k(global int *out) {\n    out[get_global_id(0) + 1] = 1;\n}"


def check(*arguments, **settings):
    return run(WEFT, "check", *arguments, WEFT_VERIFY="1", **settings)


def python(script):
    """The command for a script that can use support.py."""
    start = f"import sys; sys.path.insert(0, {str(FOLDER.parent)!r})\nfrom support import *\n"
    return [sys.executable, "-W", "ignore", "-c", start + script]


def findings_of(*command, **settings):
    result = check("--json", "--", *command, **settings)
    findings = json.loads(result.stdout.splitlines()[-1])["findings"]
    assert (result.returncode, "which" in result.stderr) == (int(bool(findings)), False), result.stderr
    return findings


@pytest.fixture(scope="module")
def seeded_findings():
    return findings_of(*LAUNCH, FOLDER / "faults.cl")


@pytest.mark.parametrize(("kernel", "line", "item", "message"), SEEDED, ids=[fault[0] for fault in SEEDED])
def test_finds_each_fault_once(seeded_findings, kernel, line, item, message):
    [finding] = [finding for finding in seeded_findings if finding["kernel"] == kernel]
    first = finding["work_items"][0]
    assert message in finding["message"]
    assert (first["file"], first["line"]) == (None, line)
    assert first["global_id"] == (None if item == "group" else [int(item)])


def test_every_faulty_kernel_has_its_mark():
    assert {fault[0] for fault in SEEDED} == set(re.findall(r"KERNEL\((\w+)", (FOLDER / "faults.cl").read_text()))


def test_sound_kernels_get_no_finding_and_give_the_same_results():
    plain, checked = run(*LAUNCH, FOLDER / "sound.cl"), check("--", *LAUNCH, FOLDER / "sound.cl")
    assert "item 5\n" in plain.stdout
    assert (checked.returncode, checked.stderr, checked.stdout) == (0, plain.stderr, plain.stdout)


def test_a_faulty_write_is_left_out_and_a_faulty_read_gives_zero():
    script = """
whole = to_device(unset(96))
program = build("kernel void k(global int *part) { int i = get_global_id(0); part[i] = 5 + part[i + 32]; }")
program.k(default_queue(), (64,), None, whole[128:256])
assert list(from_device(whole)) == [-1] * 32 + [5] * 32 + [-1] * 32
"""
    assert len(findings_of(*python(script))) == 1


def test_names_the_work_item_in_three_dimensions_with_an_offset_and_a_short_group():
    script = """
source = '''kernel void k(global int *out) {\r
    if (get_global_id(0) == 19 && get_global_id(1) == 26 && get_global_id(2) == 3)\r
\t\tout[-1] = 0;\t// é\r
}'''
kernel = build(source, "-cl-std=CL3.0").k
kernel(default_queue(), (10, 7, 4), (4, 4, 2), to_device(unset(1)), global_offset=(10, 20, 0))
default_queue().finish()
print("done")
"""
    result = check("--", *python(script.replace("\r", "\\r")))
    assert result.stdout.splitlines() == [
        "done",
        "",
        "kernel k, line 3: write outside the buffer 'out': 4 bytes at offset -4, but its size is 4",
        "  written by work-item (19,26,3), which is (1,2,1) in group (2,1,1)",
        "    line 3: out[-1] = 0; // é",
    ]
    assert (result.returncode, result.stderr) == (1, f"weft: found 1 fault in the kernels of {sys.executable}\n")


def test_a_fault_counts_once_over_threads_launches_builds_and_processes():
    script = f"for _ in range(3): launch(build({OVERRUN!r}).k, (4096,), (8,), unset(16))"
    assert len(findings_of("sh", "-c", '"$@" & "$@"; wait', "sh", *python(script))) == 1


@pytest.mark.parametrize(
    ("change", "count"), [(r"+ '\nconstant int unused = 0;'", 1), (".replace('] = ', '] += ')", 2)]
)
def test_builds_of_a_source_count_apart_only_if_the_faulty_line_differs(change, count):
    script = f"for text in {OVERRUN!r}, {OVERRUN!r} {change}: launch(build(text).k, (8,), None, unset(8))"
    assert len(findings_of(*python(script), PYOPENCL_NO_CACHE="1")) == count


def test_kernels_of_one_name_in_two_programs_count_apart():
    script = f"for text in '', 'kernel void other() {{}}': launch(build({OVERRUN!r} + text).k, (8,), None, unset(8))"
    assert len(findings_of(*python(script))) == 2


def test_names_an_included_file_and_keeps_its_name_text(tmp_path):
    folder = tmp_path / 'the "<b>\x1b[1m'
    folder.mkdir()
    (folder / "k.h").write_text(OVERRUN)
    command = python("launch(build('#include <k.h>', '-I', sys.argv[1]).k, (8,), None, unset(8))")
    [finding] = findings_of(*command, f"'{folder}'")
    assert [(item["file"], item["line"]) for item in finding["work_items"]] == [(f"{folder}/k.h", 2)]
    assert 'the "<b>?[1m/k.h, line 2: write' in check("--", *command, f"'{folder}'").stdout


@pytest.mark.parametrize(("options", "line"), [("", None), ("-g", 2)])
def test_checks_a_binary_that_holds_unchecked_code(tmp_path, options, line):
    save = f"""
program = build({OVERRUN!r}, {options!r})
launch(program.k, (8,), None, unset(9))
Path(sys.argv[1]).write_bytes(program.binaries[0])
"""
    load = """
program = cl.Program(default_queue().context, [first_device()], [Path(sys.argv[1]).read_bytes()]).build()
launch(program.k, (8,), None, unset(8))
"""
    assert run(*python(save), tmp_path / "k.bin").returncode == 0
    [finding] = findings_of(*python(load), tmp_path / "k.bin")
    assert [(item["line"], item["global_id"]) for item in finding["work_items"]] == [(line, [7])]


def test_an_application_that_files_binaries_by_driver_version_builds_again_and_gets_lines(tmp_path):
    script = f"""
cached = Path(sys.argv[1], first_device().driver_version)
if not cached.exists():
    cached.write_bytes(build({OVERRUN!r}).binaries[0])
program = cl.Program(default_queue().context, [first_device()], [cached.read_bytes()]).build()
launch(program.k, (8,), None, unset(int(sys.argv[2])))
"""
    assert run(*python(script), tmp_path, "9").returncode == 0
    assert [finding["work_items"][0]["line"] for finding in findings_of(*python(script), tmp_path, "8")] == [2]
    assert run(*python(script), tmp_path, "9").returncode == 0


def test_checks_linked_programs():
    script = """
context = default_queue().context
parts = ["void put(global int *p);\\nkernel void k(global int *out) { put(out); }",
         "\\n\\nvoid put(global int *p) { p[8] = 1; }"]
launch(cl.link_program(context, [cl.Program(context, part).compile() for part in parts]).k, (1,), None, unset(8))
"""
    assert [finding["work_items"][0]["line"] for finding in findings_of(*python(script))] == [3]


def test_checks_svm_and_null_buffers_and_allows_the_memory_of_the_host():
    script = """
queue = default_queue()
program = build('''kernel void inside(global int *p) { p[-4] = p[3]; }
                   kernel void past(global int *p) { p[4] = 1; }
                   kernel void follow(global int *global *p) { p[0][8] = p[1][100]; }''', "-cl-std=CL2.0")
shared, links, host = cl.fsvm_empty(queue.context, 8, np.int32), cl.fsvm_empty(queue.context, 2, np.uint64), unset(101)
links[:] = shared.ctypes.data, host.ctypes.data
program.inside(queue, (1,), None, cl.SVM(shared[4:]))
program.past(queue, (1,), None, cl.SVM(shared[4:]))
program.follow(queue, (1,), None, cl.SVM(links))
program.inside(queue, (1,), None, None)
queue.finish()
"""
    assert [(finding["kernel"], finding["message"]) for finding in findings_of(*python(script))] == [
        ("past", "write outside the buffer 'p': 4 bytes at offset 32, but its size is 32"),
        ("follow", "write outside an SVM allocation: 4 bytes at offset 32, but its size is 32"),
        ("inside", "read outside the buffer 'p': 4 bytes at the address 0xc"),
    ]


def test_a_launch_keeps_the_local_size_that_it_was_enqueued_with():
    script = """
queue = default_queue()
kernel = build("kernel void k(local int *shared) { shared[get_local_id(0)] = 1; }").k
gate = cl.UserEvent(queue.context)
kernel(queue, (8,), (8,), cl.LocalMemory(32), wait_for=[gate])
kernel(queue, (1,), (1,), cl.LocalMemory(4))
gate.set_status(COMPLETE)
queue.finish()
"""
    assert findings_of(*python(script)) == []


def test_follows_pointers_into_functions_that_are_too_large_to_inline():
    steps = "x = x * 3 + (x >> 7);" * 200
    calls = "".join(f"sum += large(own, sum, {i % 4}); sum += large(out, sum, {i});" for i in range(40))
    source = f"""int large(const int *p, int x, int i) {{ {steps}\nreturn x + p[i]; }}
        kernel void k(global int *out) {{ int own[4] = {{0}}, sum = 0; {calls} out[0] = sum; }}"""
    script = f"launch(build({source!r}, '-cl-std=CL2.0').k, (1,), None, unset(39))"
    assert [finding["message"] for finding in findings_of(*python(script))] == [
        "read outside the buffer 'out': 4 bytes at offset 156, but its size is 156"
    ]


def test_a_program_that_wants_gpus_gets_as_many_cpus():
    script = "print([device.type for device in cl.get_platforms()[0].get_devices(cl.device_type.GPU)])"
    assert check("--", *python(script), WEFT_DEVICES="cuda:0,cuda:1").stdout == "[2, 2]\n"


def test_passes_on_the_status_and_says_when_nothing_was_checked():
    result = check("--", "sh", "-c", "echo out; exit 7")
    assert (result.returncode, result.stdout) == (7, "out\n")
    assert "ran no kernel" in result.stderr


def test_findings_outlive_a_crash_and_can_go_to_a_file(tmp_path):
    script = f"launch(build({OVERRUN!r}).k, (8,), None, unset(8)); os.kill(os.getpid(), 9)"
    result = check("-o", tmp_path / "found", "--", *python(script), TMPDIR=str(tmp_path))
    assert (result.returncode, result.stdout) == (1, "")
    assert "which was ended by SIGKILL" in result.stderr
    assert "kernel k, line 2: write" in (tmp_path / "found").read_text()
    assert os.listdir(tmp_path) == ["found"]


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ([], 2, "program"),
        (["--", "/no/such"], 127, "cannot run"),
        (["-o", "/no/such/x", "--", "echo"], 1, "/no/such/x"),
    ],
)
def test_a_bad_request_names_its_cause(arguments, status, cause):
    result = check(*arguments)
    assert (result.returncode, result.stdout) == (status, "")
    [line] = result.stderr.splitlines()
    assert cause in line
