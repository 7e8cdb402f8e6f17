"""`weft doctor` in broken set-ups, and `weft cache`."""

import os
import re
import shutil
import socket
import subprocess

import pytest
from servers import WEFT, Server, make_key, weft

BUILD = WEFT.parents[1]
LIBRARY = (BUILD / "lib/libweft.so").resolve()


@pytest.fixture
def doctor(tmp_path):
    """Runs it in a sound set-up, but for the settings given. None removes one."""

    def run(command=WEFT, **settings):
        environment = {"PATH": os.environ["PATH"], "HOME": tmp_path, "OCL_ICD_VENDORS": f"{BUILD}/icd/"} | settings
        environment = {name: str(value) for name, value in environment.items() if value is not None}
        return subprocess.run([command, "doctor"], env=environment, capture_output=True, text=True, timeout=100)

    return run


def diagnosis(result, verdict="problem"):
    """The last finding of that kind, with its advice."""
    assert result.returncode == (verdict == "problem"), result.stdout
    assert len(result.stderr.splitlines()) == result.returncode
    return re.findall(rf"^{verdict} .*\n(?: +-> .*\n)+", result.stdout, re.MULTILINE)[-1]


def follow(advice):
    subprocess.run(advice.splitlines()[1].split(": ", 1)[1], shell=True, check=True)


def compile_c(source, library):
    library.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=source, text=True, check=True)
    return library


def test_a_sound_set_up_passes(doctor):
    result = doctor()
    assert (result.returncode, result.stderr) == (0, "")
    assert re.search(r"^ok +device +cpu: .* ran a kernel$", result.stdout, re.MULTILINE)
    assert "warning" not in result.stdout


def test_a_broken_loader(doctor, tmp_path):
    (tmp_path / "libOpenCL.so.1").write_text("half a download")
    assert "no usable ICD loader" in diagnosis(doctor(LD_LIBRARY_PATH=tmp_path))


def test_a_vendors_folder_that_does_not_exist(doctor, tmp_path):
    assert f"names {tmp_path}/gone, which does not exist" in diagnosis(doctor(OCL_ICD_VENDORS=tmp_path / "gone"))


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (None, "no .icd file names Weft"),
        (b"", "is empty"),
        (b"/moved/libweft.so\n", "/moved/libweft.so: cannot open"),
        (b"%s\r\n" % LIBRARY, "CRLF"),
        (b"\xef\xbb\xbf%s\n" % LIBRARY, "byte order mark"),
        (b"%s \n" % LIBRARY, "white space"),
        (b"libm.so.6\n", "has no clGetExtensionFunctionAddress"),
    ],
    ids=["absent", "empty", "stale", "CRLF", "BOM", "space", "other library"],
)
def test_a_bad_icd_file_is_named_and_the_advice_mends_it(doctor, tmp_path, contents, cause):
    vendors = tmp_path / "it's $(here)"
    vendors.mkdir()
    if contents is not None:
        (vendors / "weft.icd").write_bytes(contents)
    found = diagnosis(doctor(OCL_ICD_VENDORS=f"{vendors}/"))
    assert cause in found
    follow(found)
    assert doctor(OCL_ICD_VENDORS=f"{vendors}/").returncode == 0


def test_a_conda_environment_with_its_own_vendors_folder(doctor, tmp_path):
    (tmp_path / "env/conda-meta").mkdir(parents=True)
    compile_c("int clGetPlatformIDs(void) { return -1001; }", tmp_path / "env/lib/libOpenCL.so.1")
    found = diagnosis(doctor(CONDA_PREFIX=tmp_path / "env", OCL_ICD_VENDORS=None))
    assert "conda environment's loader reads its own folder" in found
    follow(found)
    assert (tmp_path / "env/etc/OpenCL/vendors/weft.icd").read_text() == f"{LIBRARY}\n"


def test_a_loader_that_takes_only_a_folder(doctor, tmp_path):
    compile_c("int clGetPlatformIDs(void) { return -1001; }", tmp_path / "libOpenCL.so.1")
    found = diagnosis(doctor(LD_LIBRARY_PATH=tmp_path, OCL_ICD_VENDORS=BUILD / "icd/weft.icd"))
    assert "takes only a folder" in found
    command = found.split("under any loader: ")[1].splitlines()[0] + ' && cat "$OCL_ICD_VENDORS"/*.icd'
    assert subprocess.check_output(["sh", "-c", command], env={"TMPDIR": tmp_path}, text=True) == f"{LIBRARY}\n"


def test_a_stale_driver_in_the_list_of_khronos_loader(doctor):
    assert "libacme.so does not load" in diagnosis(doctor(OCL_ICD_FILENAMES=f"{LIBRARY}:libacme.so"), "warning")


def test_another_vendors_driver_that_crashes(doctor, tmp_path):
    source = "void *clGetExtensionFunctionAddress(void) { return *(void *volatile *)0; }"
    (tmp_path / "acme.icd").write_text(f"{compile_c(source, tmp_path / 'libacme.so')}\n")
    shutil.copy(BUILD / "icd/weft.icd", tmp_path)
    assert "acme.icd crashes with SIGSEGV" in diagnosis(doctor(OCL_ICD_VENDORS=f"{tmp_path}/"))


def test_another_vendors_stale_file_is_only_a_warning(doctor, tmp_path):
    (tmp_path / "acme.icd").write_text("libacme.so\n")
    shutil.copy(BUILD / "icd/weft.icd", tmp_path)
    assert "acme.icd does not load" in diagnosis(doctor(OCL_ICD_VENDORS=f"{tmp_path}/"), "warning")


@pytest.mark.parametrize(("compiler", "cause"), [(None, "No such file"), ("#!/bin/sh\nexit 3\n", "status 3")])
def test_a_missing_or_broken_compiler(doctor, tmp_path, compiler, cause):
    for folder, file in (("bin", WEFT), ("lib", LIBRARY)):
        (tmp_path / folder).mkdir()
        shutil.copy(file, tmp_path / folder)
    if compiler:
        (tmp_path / "bin/weft-compile").write_text(compiler)
        (tmp_path / "bin/weft-compile").chmod(0o755)
    found = diagnosis(doctor(tmp_path / "bin/weft", OCL_ICD_VENDORS=tmp_path / "lib/libweft.so"))
    assert f"{tmp_path}/bin/weft-compile" in found
    assert cause in found


def test_a_spirv_translator_that_does_not_work(doctor, tmp_path):
    (tmp_path / "llvm-spirv-22").symlink_to(shutil.which("false"))
    found = diagnosis(doctor(PATH=tmp_path), "warning")
    assert ("llvm-spirv-22" in found, "Install Khronos' translator" in found) == (True, True)


def test_a_cache_that_cannot_be_used(doctor, tmp_path):
    (tmp_path / "file").touch()
    assert "Not a directory" in diagnosis(doctor(WEFT_CACHE_DIR=tmp_path / "file/cache"))
    assert "HOME is not set" in diagnosis(doctor(HOME=None))
    (tmp_path / "open").mkdir()
    (tmp_path / "open").chmod(0o777)
    assert "another user can write it" in diagnosis(doctor(WEFT_CACHE_DIR=tmp_path / "open"))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"WEFT_CPU_THREADS": "many"}, "WEFT_CPU_THREADS=many: expected a number"),
        ({"WEFT_DEVICES": "cpu, gpu"}, "gpu: there is no such device"),
        ({"WEFT_DEVICES": "bridge:/absent/amd.icd"}, "/absent/amd.icd does not exist"),
        ({"WEFT_DEVICES": "auto:cpu+bridge:/absent/amd.icd"}, "Name a vendor's .icd file"),
        ({"WEFT_PLAN": __file__}, "line 1"),
        ({"WEFT_PLAN": __file__, "WEFT_DEVICES": "cpu"}, "only the auto device follows it"),
        ({"WEFT_CUDA_DRIVER": "/absent/libcuda.so.1"}, "/absent/libcuda.so.1"),
        ({"WEFT_CUDA_DRIVER": BUILD / "tests/libcuda-mock.so", "WEFT_DEVICES": "cuda:9"}, "no such card"),
    ],
)
def test_a_device_or_a_setting_that_cannot_be_used(doctor, settings, cause):
    assert cause in diagnosis(doctor(**settings))


def test_a_misspelt_setting(doctor):
    found = diagnosis(doctor(WEFT_DEVICE="cuda"), "warning")
    assert "WEFT_DEVICE is not a setting" in found
    assert "warning" not in doctor(WEFT_VERIFY="1", WEFT_DEVICE="", WEFT_DEVICES="cpu").stdout


def test_the_way_to_a_server(doctor, tmp_path):
    key, other_key = make_key(tmp_path / "key"), make_key(tmp_path / "other")
    with Server(key) as server, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nobody = f"remote:127.0.0.1:{closed.getsockname()[1]}"
        assert "Start weft serve" in diagnosis(doctor(WEFT_DEVICES=nobody, WEFT_KEY_FILE=key))
        assert "cannot open the key" in diagnosis(doctor(WEFT_DEVICES=server.device))
        assert "Copy the server's key" in diagnosis(doctor(WEFT_DEVICES=server.device, WEFT_KEY_FILE=other_key))
        assert re.search(
            r"ok +device +remote.* ran a kernel", doctor(WEFT_DEVICES=server.device, WEFT_KEY_FILE=key).stdout
        )
        key.chmod(0o644)
        assert "chmod 600" in diagnosis(doctor(WEFT_DEVICES=server.device, WEFT_KEY_FILE=key))


def test_the_cache_is_shown_and_cleared_of_its_own_files_only(tmp_path):
    cache = tmp_path / "my cache"
    assert "Entries  0\n" in weft("cache", WEFT_CACHE_DIR=cache).stdout
    assert (weft("cache", "clear", WEFT_CACHE_DIR=cache).returncode, cache.exists()) == (0, False)
    (tmp_path / "k.cl").write_text("kernel void k(global int *a) { *a = 1; }")
    weft("explain", tmp_path / "k.cl", WEFT_CACHE_DIR=cache)
    entries = list(cache.iterdir())
    own = {cache / "notes.weft", shutil.copy(entries[0], entries[0].with_suffix(".weft.saved"))}
    (cache / "notes.weft").touch()
    shown = weft("cache", WEFT_CACHE_DIR=cache, WEFT_CACHE_MIB=3).stdout
    assert (f"{cache}\nEntries  {len(entries)}\n" in shown, "3.00 MiB" in shown) == (True, True)
    assert weft("cache", "clear", WEFT_CACHE_DIR=cache).stdout.startswith(f"Removed {len(entries)} entries")
    assert set(cache.iterdir()) == own
