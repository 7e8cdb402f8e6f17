"""The examples, run as a user would."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
EXAMPLES = ROOT / "examples"


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_vortex_street_sheds_at_the_known_rate_and_writes_a_picture(tmp_path):
    picture = tmp_path / "a picture.png"
    output = output_of(ROOT / "build/examples/vortex_street", EXAMPLES / "vortex_street.cl", picture)
    assert "Check:   passed" in output
    assert picture.read_bytes().startswith(b"\x89PNG")
    assert picture.stat().st_size > 20_000, "so small a picture is all one colour"


def test_polled_event_completes_without_a_flush():
    assert "837799 has the longest Collatz chain, 524 steps" in output_of(sys.executable, EXAMPLES / "poll_event.py")


def test_two_queues_keep_in_step():
    total = sum(n * n for n in range(1_000_000))
    assert output_of(sys.executable, EXAMPLES / "two_queues.py").endswith(f"add up to {total}\n")


def test_binary_file_serves_a_later_process(tmp_path):
    first, second = (output_of(sys.executable, EXAMPLES / "kernel_from_binary.py", tmp_path / "k") for _ in range(2))
    assert first == f"Saved {tmp_path / 'k'}\n{second}"
    assert second.endswith("[0, 1, 8, 27, 64, 125, 216, 343]\n")
