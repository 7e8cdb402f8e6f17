#!/usr/bin/env python3
"""Turn the output of kernels.py, on standard input, into an SVG bar chart of its last column."""

import html
import math
import re
import sys

ROW, LEFT, TOP, OCTAVE = 20, 130, 44, 90
TICKS = (0.5, 1, 2, 4, 8, 16, 32)


def position(ratio: float) -> float:
    return round(LEFT + OCTAVE * math.log2(min(max(ratio, TICKS[0]), TICKS[-1]) / TICKS[0]), 1)


def main() -> None:
    rows = [(name, float(ratio)) for name, ratio in re.findall(r"^(\S+) [\d. na]+ ([\d.]+)x$", sys.stdin.read(), re.M)]
    if not rows:
        sys.exit("chart.py: the input has no row with a ratio; pipe kernels.py with two or more runtimes into it")
    width, bottom, one = position(TICKS[-1]) + 50, TOP + ROW * len(rows), position(1)
    print(f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {bottom + 10}" font-family="sans-serif"')
    print(' font-size="12"><rect width="100%" height="100%" fill="white"/>')
    print(f'<text x="{LEFT}" y="16" font-weight="bold">Speed against the faster peer on each kernel</text>')
    for tick in TICKS:
        print(f'<path d="M{position(tick)} {TOP - 4}V{bottom}" stroke="{"#333" if tick == 1 else "#ddd"}"/>')
        print(f'<text x="{position(tick)}" y="{TOP - 8}" text-anchor="middle">{tick}x</text>')
    for index, (name, ratio) in enumerate(sorted(rows, key=lambda row: -row[1])):
        y, end, colour = TOP + ROW * index, position(ratio), "#2a6fb0" if ratio >= 1 else "#c0452a"
        print(f'<text x="{LEFT - 8}" y="{y + 14}" text-anchor="end">{html.escape(name)}</text>')
        print(f'<path d="M{one} {y + 10}H{end}" stroke="{colour}" stroke-width="14"/>')
        print(f'<text x="{max(end, one) + 5}" y="{y + 14}">{ratio:.2f}</text>')
    print("</svg>")


if __name__ == "__main__":
    main()
