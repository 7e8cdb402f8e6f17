"""The wheel and the git URL, each in a fresh virtual environment outside the checkout."""

import re
import shutil
import sys
import zipfile

import pytest
from commands import ROOT, SUM_OF_SQUARES, package, run

PYOPENCL = ("pyopencl", "--constraint", ROOT / "tools/requirements.txt")
LIST = "import pyopencl; print(*(platform.name for platform in pyopencl.get_platforms()), sep='\\n')"


class Environment:
    def __init__(self, folder):
        self.home, self.folder = folder, folder / "an environment é"
        run(sys.executable, "-m", "venv", self.folder)
        shutil.copy(ROOT / "examples/two_queues.py", folder)

    def run(self, *command, **settings):
        path = f"{self.folder}/bin:/usr/bin:/bin"
        return run(*command, folder=self.home, PATH=path, XDG_CACHE_HOME=str(self.home / "cache"), **settings)

    def pip(self, *arguments):
        run(self.folder / "bin/python", "-m", "pip", *arguments)

    def platforms(self, **settings):
        return self.run("python", "-c", LIST, **settings).splitlines()

    def files(self):
        return {path for path in self.folder.rglob("*") if "__pycache__" not in path.parts and not path.is_dir()}

    def check_weft(self):
        """Another Weft may be registered on this machine, so the log must name this one's compiler."""
        assert "Weft" in self.platforms()
        nowhere = {"OPENCL_VENDOR_PATH": str(self.home / "no vendors")}
        output = self.run("python", "two_queues.py", WEFT_LOG="debug", **nowhere)
        assert SUM_OF_SQUARES in output
        assert f"starting {self.folder}/" in output
        assert "cpu" in self.run("weft", "devices")
        assert re.search(r"pyopencl/\.libs/libOpenCL.* offers .*Weft", self.run("weft", "doctor"))
        assert "produce" in self.run("weft", "profile", "--", "python", "two_queues.py")


@pytest.fixture
def environment(tmp_path):
    yield Environment(tmp_path)
    shutil.rmtree(tmp_path)


def test_the_wheel_joins_the_other_platforms_and_uninstalls_whole(environment):
    environment.pip("install", *PYOPENCL)
    platforms, files = environment.platforms(), environment.files()
    assert "Portable Computing Language" in platforms
    environment.pip("install", "--no-index", package("*.whl"))
    assert sorted(environment.platforms()) == sorted([*platforms, "Weft"])
    environment.check_weft()
    environment.pip("uninstall", "-y", "weft-opencl")
    assert environment.files() == files
    assert environment.platforms() == platforms


def test_the_wheel_may_come_first_and_outlives_a_reinstall_of_pyopencl(environment):
    environment.pip("install", "--no-index", package("*.whl"))
    assert "cpu" in environment.run("weft", "devices")
    environment.pip("install", *PYOPENCL)
    environment.pip("install", "--force-reinstall", "--no-deps", *PYOPENCL)
    environment.check_weft()


def test_the_programs_need_only_what_the_tag_promises(tmp_path):
    wheel = package("*.whl")
    promised = int(re.search(r"manylinux_2_(\d+)_", wheel.name)[1])
    with zipfile.ZipFile(wheel) as archive:
        programs = [archive.extract(name, tmp_path) for name in archive.namelist() if re.search("/(bin|lib)/", name)]
    needs = run("readelf", "--dynamic", "--version-info", *programs)
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))) == promised
    assert set(re.findall(r"Shared library: \[lib(.*?)\.so", needs)) <= {"c", "m", "z", "gcc_s", "weft"}
    assert set(re.findall(r"Library r\w*path: \[(.*)\]", needs)) == {"$ORIGIN/../lib"}


def test_the_git_url_installs_the_last_commit(environment):
    environment.pip("install", *PYOPENCL, f"git+{ROOT.as_uri()}")
    environment.check_weft()
