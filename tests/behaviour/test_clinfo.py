"""clinfo asks every query that the reported version and extensions promise."""

import re
import subprocess


def test_clinfo_gets_an_answer_to_every_query():
    done = subprocess.run(["clinfo"], capture_output=True, text=True, check=True, timeout=120)
    assert re.search(r"Platform Name +Weft\n", done.stdout)
    assert not re.findall(r".*(?:: error |size mismatch).*", done.stdout)
    assert not done.stderr
