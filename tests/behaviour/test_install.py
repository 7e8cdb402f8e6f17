"""make install and make uninstall, into a folder of the test's own."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def install(verb, **variables):
    return subprocess.run([ROOT / "tools/install", verb], env=os.environ | variables, capture_output=True, text=True)


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if not path.is_dir())


def test_a_staged_tree_is_registered_under_its_final_path_and_uninstalls_whole(tmp_path):
    where = {"DESTDIR": str(tmp_path), "PREFIX": "/opt/R&D tools/"}
    assert install("add", **where).returncode == 0
    assert (tmp_path / "etc/OpenCL/vendors/weft.icd").read_text() == "/opt/R&D tools/lib/libweft.so\n"
    unit = (tmp_path / "opt/R&D tools/lib/systemd/system/weft.service").read_text()
    assert 'ExecStart="/opt/R&D tools/bin/weft" serve' in unit
    assert install("remove", **where).returncode == 0
    assert not files_in(tmp_path)


def test_an_installed_tree_works_after_a_move(tmp_path):
    vendors = tmp_path / "vendors"
    assert install("add", PREFIX=str(tmp_path / "first"), VENDORS=str(vendors)).returncode == 0
    moved = (tmp_path / "first").rename(tmp_path / "second place")
    (vendors / "weft.icd").write_text(f"{moved}/lib/libweft.so\n")
    environment = os.environ | {"OCL_ICD_VENDORS": f"{vendors}/", "WEFT_CACHE_MIB": "0", "WEFT_LOG": "debug"}
    explain = [moved / "bin/weft", "explain", ROOT / "bench/kernels/triad.cl"]
    for command in (explain, [sys.executable, ROOT / "examples/poll_event.py"]):
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        assert f"starting {moved}/" in done.stderr


def test_uninstalling_leaves_the_registration_of_another_installation(tmp_path):
    for prefix in ("/one", "/two"):
        assert install("add", DESTDIR=str(tmp_path), PREFIX=prefix).returncode == 0
    assert install("remove", DESTDIR=str(tmp_path), PREFIX="/one").returncode == 0
    assert (tmp_path / "etc/OpenCL/vendors/weft.icd").read_text() == "/two/lib/libweft.so\n"


def test_a_relative_prefix_is_refused(tmp_path):
    done = install("add", DESTDIR=str(tmp_path), PREFIX="here")
    assert done.returncode == 1
    assert "absolute" in done.stderr
    assert not files_in(tmp_path)
