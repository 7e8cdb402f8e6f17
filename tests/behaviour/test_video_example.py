"""The video pipeline and its two-stage companion, against numpy."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from test_settings import WEFT, run

PROGRAMS = WEFT.parents[1] / "examples"
MAKE_CLIP = Path(__file__).resolve().parents[2] / "examples/video/make_clip.py"
STAGES = ["to_rgb", "resize", "blur", "model_background", "defocus", "compose", "to_yuv"]


def make_clip(width, height, frames):
    command = [sys.executable, MAKE_CLIP, f"--width={width}", f"--height={height}", f"--frames={frames}"]
    return subprocess.run(command, capture_output=True, check=True).stdout


def planes_of(clip):
    header, rest = clip.split(b"\n", 1)
    width, height = (int(word[1:]) for word in header.split()[1:3])
    chroma = (height + 1) // 2, (width + 1) // 2
    for frame in np.frombuffer(rest, np.uint8).reshape(-1, 6 + width * height + 2 * chroma[0] * chroma[1]):
        luma, colours = np.split(frame[6:].astype(float), [width * height])
        yield luma.reshape(height, width), *colours.reshape(2, *chroma)


def halved(picture):
    return (picture[::2, ::2] + picture[1::2, ::2] + picture[::2, 1::2] + picture[1::2, 1::2]) / 4


def convolved(picture, weights, mode):
    padded = np.pad(picture, [[len(weights) // 2] * 2] * 2 + [[0, 0]], mode)
    return np.einsum("yxcji,ji->yxc", sliding_window_view(padded, weights.shape, (0, 1)), weights / weights.sum())


def expected_frames(clip):
    down, across = np.abs(np.ogrid[-12:13, -12:13][0]), np.abs(np.arange(-12, 13))
    aperture = np.clip(0.866 * 12 + 1 - np.maximum(down, 0.5 * down + 0.866 * across), 0, 1)
    model = None
    for luma, *chroma in planes_of(clip):
        height, width = (side // 4 * 4 for side in luma.shape)
        y = (luma[:height, :width] - 16) / 219
        u, v = ((plane.repeat(2, 0).repeat(2, 1)[:height, :width] - 128) / 224 for plane in chroma)
        rgb = np.dstack([y + 1.402 * v, y - 0.344136 * u - 0.714136 * v, y + 1.772 * u])
        sharp = halved(np.rint(255 * rgb.clip(0, 1))) / 255
        smooth = convolved(sharp, np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]), "edge")
        model = smooth if model is None else model
        step = (((smooth - model) ** 2).sum(2, keepdims=True) - 0.01).clip(0, 0.05) / 0.05
        motion, model = step * step * (3 - 2 * step), model + (smooth - model).clip(-0.004, 0.004)
        soft = convolved(np.dstack([smooth * (1 - motion), 1 - motion]), aperture, "constant")
        behind = (soft[..., :3] + 0.01 * sharp) / (soft[..., 3:] + 0.01)
        rows, columns = ((np.arange(side) + 0.5) / side - 0.5 for side in sharp.shape[:2])
        picture = (behind + (sharp - behind) * motion) * (1 - 0.6 * (rows[:, None] ** 2 + columns**2))[..., None]
        y = picture @ [0.299, 0.587, 0.114]
        blue, red = halved(picture[..., 2] - y), halved(picture[..., 0] - y)
        yield 16 + 219 * y, 128 + 224 * blue / 1.772, 128 + 224 * red / 1.402


def test_the_pipeline_agrees_with_numpy_through_pipes_at_an_odd_size():
    clip = make_clip(131, 70, 12)
    result = subprocess.run([PROGRAMS / "video_pipeline", "-", "-"], input=clip, capture_output=True, check=True)
    assert b"12 frames of 131x70" in result.stderr
    for made, expected in zip(planes_of(result.stdout), expected_frames(clip), strict=True):
        for plane, expected_plane in zip(made, expected, strict=True):
            np.testing.assert_allclose(plane, expected_plane, atol=0.75)


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "not YUV4MPEG2"),
        (b"\x89PNG\r\n", "not YUV4MPEG2"),
        (b"YUV4MPEG2 W16 H16 C444\n", "-pix_fmt yuv420p"),
        (b"YUV4MPEG2 W16 H16 C420p10\n", "-pix_fmt yuv420p"),
        (b"YUV4MPEG2 W99999999999 H16\n", "from 4 to 8192"),
    ],
)
def test_other_input_is_refused_before_the_output_is_touched(tmp_path, contents, cause):
    (tmp_path / "in").write_bytes(contents)
    (tmp_path / "out").write_text("earlier")
    result = run(PROGRAMS / "video_pipeline", tmp_path / "in", tmp_path / "out")
    assert (result.returncode, (tmp_path / "out").read_text()) == (1, "earlier")
    assert cause in result.stderr


def test_a_missing_device_leaves_the_output_alone(tmp_path):
    (tmp_path / "in").write_bytes(b"YUV4MPEG2 W16 H16\n")
    (tmp_path / "out").write_text("earlier")
    result = run(PROGRAMS / "video_pipeline", tmp_path / "in", tmp_path / "out", WEFT_DEVICES="none")
    assert (result.returncode, (tmp_path / "out").read_text()) == (1, "earlier")


def test_two_stages_agree_with_numpy():
    index = np.arange(128 * 4096)
    levels = ((index // 4096 % 101 + index % 7) / 100).reshape(128, -1).mean(1)
    means = []
    for step in range(3):
        levels[step] += 0.25
        means.append(np.exp(-((8 * (levels[:, None] - levels)) ** 2)).mean())
    output = run(PROGRAMS / "two_stages", "3", "128").stdout
    assert float(output.split()[-1]) == pytest.approx(np.mean(means), abs=2e-5)
