"""Programs from Debian, unchanged, on the OpenCL platform that OCL_ICD_VENDORS offers."""

import hashlib
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

WIDTH, HEIGHT = 320, 240
CLBLAST_TESTS = sorted(path.name for path in Path("/usr/bin").glob("clblast_test_*"))
# Half-precision tests that are wrong in CLBlast 1.5.3, and fail on Intel's runtime too.
CLBLAST_FAULTS = {
    "iHAMAX",  # takes the upper half of the 32-bit result for a buffer overflow
    "HAXPYBATCHED",  # adds two halves as integers, which makes its alpha a NaN
    "HGEMMBATCHED",  # likewise
}


@pytest.fixture
def run(tmp_path):
    """Runs a program in an empty home, and fails the test unless it ends with one of the statuses."""

    def run(*command, statuses=(0,), **settings):
        homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"), str(tmp_path))
        environment = os.environ | homes | settings
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, stdin=subprocess.DEVNULL, capture_output=True, timeout=1800
        )
        output = (done.stdout + done.stderr).decode(errors="replace")
        assert done.returncode in statuses, output[-5000:]
        return output

    return run


@pytest.mark.parametrize("program", CLBLAST_TESTS or ["clblast_test_xaxpy"])
def test_clblast(run, program):
    output = re.sub(r"\x1b\[\d*m", "", run(program, "-q", statuses=(0, 1)))
    results = re.findall(
        r"for the '(\w+)' routine.*?(\d+) test\(s\) passed.*?(\d+) test\(s\) failed", output, re.DOTALL
    )
    assert len(results) == output.count("Starting tests for"), output
    assert any(int(passed) for _, passed, _ in results), output
    assert {routine for routine, _, failed in results if int(failed)} <= CLBLAST_FAULTS, output


@pytest.mark.parametrize(
    ("mode", "algorithm", "kernels"), [("0", "md5", []), ("0", "md5", ["-O"]), ("1400", "sha256", ["-O"])]
)
def test_hashcat_finds_a_password(run, mode, algorithm, kernels):
    digest = hashlib.new(algorithm, b"weft7").hexdigest()
    options = ["--quiet", "--potfile-disable", "--backend-ignore-cuda", "-D", "1", "-a", "3", "-m", mode, *kernels]
    assert f"{digest}:weft7" in run("hashcat", *options, digest, "?l?l?l?l?d")


# Each OpenCL filter, a plain one that does the same, and the mean difference that their rounding and edges explain.
FFMPEG_FILTERS = {
    "avgblur": ("avgblur_opencl=3", "avgblur=3", 1),
    "convolution": (
        "convolution_opencl=0m=1 2 1 2 4 2 1 2 1:0rdiv=1/16",
        "convolution=0m=1 2 1 2 4 2 1 2 1:0rdiv=1/16",
        0.2,
    ),
    "dilation": ("dilation_opencl", "dilation", 0.1),
    "erosion": ("erosion_opencl", "erosion", 0.1),
    "nlmeans": ("nlmeans_opencl=s=5:p=3:r=5", "nlmeans=s=5:p=3:r=5", 0.5),
    "pad": ("pad_opencl=400:300:40:30", "pad=400:300:40:30", 0.1),
    "prewitt": ("prewitt_opencl", "prewitt", 1),
    "sobel": ("sobel_opencl", "sobel", 1),
    "transpose": ("transpose_opencl=clock", "transpose=clock", 0),
    "unsharp": ("unsharp_opencl", "unsharp", 0.5),
}


@pytest.mark.parametrize("name", FFMPEG_FILTERS)
def test_ffmpeg_filter_matches_the_plain_one(run, tmp_path, name):
    def frames(filters, *options):
        source = ["-f", "lavfi", "-i", f"testsrc2=size={WIDTH}x{HEIGHT}", "-frames:v", "3"]
        run("ffmpeg", "-y", *options, *source, "-vf", f"format=yuv420p,{filters}", "-f", "rawvideo", "frames")
        return np.fromfile(tmp_path / "frames", np.uint8).astype(int)

    on_device, plain, tolerance = FFMPEG_FILTERS[name]
    device = ["-init_hw_device", "opencl=device:0.0", "-filter_hw_device", "device"]
    result = frames(f"hwupload,{on_device},hwdownload,format=yuv420p", *device)
    assert np.abs(result - frames(plain)).mean() <= tolerance


def test_opencv_umat_matches_mat(run, tmp_path):
    script = Path(__file__).with_name("opencv_umat.py")
    settings = {"OPENCV_OPENCL_RAISE_ERROR": "1", "OPENCV_OPENCL_CACHE_DIR": str(tmp_path)}
    output = run("/usr/bin/python3", script, OPENCV_OPENCL_DEVICE=":CPU:0", **settings)
    # Where a kernel does not build, OpenCV says so and takes its plain path.
    assert "build log" not in output, output
    assert len(list(tmp_path.rglob("*.bin"))) >= 10, "OpenCV built hardly any program"


def test_darktable_builds_its_kernels_and_exports_like_its_plain_path(run, tmp_path):
    def export(name, *options):
        size = ["--width", str(WIDTH), "--height", str(HEIGHT)]
        output = run("darktable-cli", "in.png", f"{name}.png", *size, "--core", "--configdir", tmp_path, *options)
        run("ffmpeg", "-i", f"{name}.png", "-pix_fmt", "rgb24", "-f", "rawvideo", name)
        return np.fromfile(tmp_path / name, np.uint8).astype(int), output

    run("ffmpeg", "-f", "lavfi", "-i", f"mandelbrot=size={3 * WIDTH}x{3 * HEIGHT}", "-frames:v", "1", "in.png")
    plain, _ = export("plain", "--disable-opencl")

    # darktable notes a CPU device as disabled when it first sees it. The eighth number of its entry is that switch.
    export("first", "--conf", "opencl=TRUE")
    settings = tmp_path / "darktablerc"
    enabled, devices = re.subn(r"(?m)^(cldevice_v\d+_\w+=(?:\S+ ){7})1 ", r"\g<1>0 ", settings.read_text())
    assert devices, settings.read_text()
    settings.write_text(enabled)

    result, output = export("device", "--conf", "opencl=TRUE", "-d", "opencl", "-d", "perf")
    assert "FINALLY: opencl is AVAILABLE" in output, output[-5000:]
    assert "on GPU" in output and "couldn't" not in output, output[-5000:]
    assert np.abs(result - plain).mean() < 1
