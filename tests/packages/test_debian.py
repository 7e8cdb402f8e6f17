"""The Debian packages, in a fresh Debian 12 root made by debootstrap. It needs root. MIRROR names another mirror."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
from commands import CUBES, ROOT, SUM_OF_SQUARES, package, run

NAMES = ("weft-opencl-icd", "weft-compiler", "weft")
# The mounts and the processes end with their namespaces, so that nothing of this machine is ever removed with the root.
ENTER = """mount -t proc proc "$0/proc" && exec chroot "$0" \
env -i PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive "$@" """
ISOLATED = ("unshare", "--mount", "--pid", "--fork", "--kill-child")


class Machine:
    def __init__(self, root):
        self.root = root

    def as_root(self, script, status=0):
        return run(*ISOLATED, "sh", "-c", ENTER, self.root, "sh", "-ec", script, status=status)

    def as_user(self, script, status=0):
        (self.root / "tmp/script").write_text(f"set -e; test $(id -u) != 0; rm -rf ~/.cache; {script}")
        return self.as_root("su - user -c 'sh /tmp/script'", status)

    def have_only(self, *names):
        self.as_root(f"dpkg --purge {' '.join(name for name in NAMES if name not in names)}" if names != NAMES else ":")
        files = " ".join(f"/srv/{package(f'{name}_*.deb').name}" for name in names)
        self.as_root(f"apt-get install -y --no-install-recommends {files}")


@pytest.fixture(scope="module")
def machine():
    assert os.geteuid() == 0, "debootstrap needs root"
    # /tmp often allows no device files.
    with tempfile.TemporaryDirectory(prefix="debian-", dir=ROOT / "build") as folder:
        root = Path(folder)
        root.chmod(0o755)
        run(*ISOLATED, "debootstrap", "--variant=minbase", "bookworm", root, *os.environ.get("MIRROR", "").split())
        for file in (*(package(f"{name}_*.deb") for name in NAMES), *ROOT.glob("examples/*.py")):
            shutil.copy(file, root / "srv")
        (root / "srv/cube.cl").write_text("kernel void cube(global int *v) { int n = get_global_id(0); v[n] = n*n*n; }")
        fresh = Machine(root)
        fresh.as_root("useradd --create-home user")
        # Weft's packages come first, so that nothing else brings what they lack, nor PyOpenCL another driver.
        fresh.have_only(*NAMES)
        fresh.as_user("weft doctor && weft keygen")
        fresh.as_root("apt-get install -y --no-install-recommends python3-pyopencl")
        yield fresh


def test_lintian_finds_no_error():
    run("lintian", "--fail-on", "error", *(package(f"{name}_*.deb") for name in NAMES))


def test_a_user_runs_pyopencl_with_no_c_compiler_or_linker_installed(machine):
    machine.have_only(*NAMES)
    for pattern in ("cc", "gcc*", "clang*", "ld", "ld.[bgl]*", "as"):
        assert not list((machine.root / "usr/bin").glob(pattern))
    assert os.listdir(machine.root / "etc/OpenCL/vendors") == ["weft.icd"]
    assert SUM_OF_SQUARES in machine.as_user("python3 /srv/two_queues.py")


def test_the_runtime_alone_runs_binaries_from_weft_build(machine):
    machine.have_only(*NAMES)
    machine.as_user("weft build /srv/cube.cl -o cube.bin")
    machine.have_only("weft-opencl-icd")
    assert not list(machine.root.glob("usr/**/weft-compile"))
    assert CUBES in machine.as_user("python3 /srv/kernel_from_binary.py cube.bin")
    assert "COMPILER_NOT_AVAILABLE" in machine.as_user("python3 /srv/two_queues.py", status=1)


def test_the_manual_the_completions_and_a_disabled_unit_are_installed(machine):
    machine.have_only(*NAMES)
    for file in ("man/man1/weft.1.gz", "bash-completion/completions/weft", "zsh/vendor-completions/_weft"):
        assert (machine.root / "usr/share" / file).stat().st_size
    assert "ExecStart=/usr/bin/weft serve" in (machine.root / "lib/systemd/system/weft.service").read_text()
    assert not list(machine.root.glob("etc/systemd/**/weft*"))


def test_purging_leaves_nothing(machine):
    machine.have_only(*NAMES)
    machine.as_root(f"dpkg --purge --force-depends {' '.join(NAMES)}")
    assert not machine.as_root("find /etc /usr /var/lib -name '*weft*'")
