"""Writes a clip for the video pipeline without ffmpeg: a bright, striped ball crosses a chequered wall."""

import argparse
import sys

import numpy as np


def frame(number: int, width: int, height: int) -> bytes:
    y, x = np.ogrid[:height, :width]
    centre = width * (0.04 * number % 1.4 - 0.2)
    ball = (x - centre) ** 2 + (y - height / 2) ** 2 < (height / 8) ** 2
    luma = np.where(ball, 200 + 35 * (y // 4 % 2), 50 + 40 * ((x // 16 + y // 16) % 2))
    blue, red = np.where(ball, 100, 140)[::2, ::2], np.where(ball, 140, 120)[::2, ::2]
    return b"FRAME\n" + b"".join(plane.astype(np.uint8).tobytes() for plane in (luma, blue, red))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="example: make_clip.py --frames 100 > clip.y4m")
    for name, default in (("width", 1280), ("height", 720), ("frames", 100)):
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default {default}")
    options = parser.parse_args()
    if min(options.width, options.height, options.frames) < 1:
        parser.error("the width, the height and the frames must be 1 or more")
    if sys.stdout.isatty():
        parser.error("send the output to a file or a pipe")
    sys.stdout.buffer.write(f"YUV4MPEG2 W{options.width} H{options.height} F25:1 Ip C420jpeg\n".encode())
    for number in range(options.frames):
        sys.stdout.buffer.write(frame(number, options.width, options.height))


if __name__ == "__main__":
    main()
