"""Loops with several ways in, which the compiler has to give a single one."""

import os
from random import Random

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import build, launch, unset

pytestmark = pytest.mark.isolated

ITEMS, LABELS, FUEL = 32, 5, 12


def random_steps(seed):
    """For each label: a factor, the bit of the value that decides, and where to go if that is set."""
    random = Random(seed)
    return [(random.randrange(3, 99, 2), random.randrange(5), random.randrange(LABELS)) for _ in range(LABELS)]


def source_of(name, steps, start):
    body = "".join(
        f"l{label}: v = v * {factor} + {label}; if ((--fuel > 0) & (v >> {bit})) goto l{target};\n"
        for label, (factor, bit, target) in enumerate(steps)
    )
    return f"""kernel void {name}(global uint *out) {{
        uint i = get_global_id(0), v = i;
        int fuel = {FUEL};
        if (i & 2) goto l{start};
        {body} out[i] = v {"+ get_sub_group_size() - sub_group_reduce_add(1)" if start % 2 else ""};
    }}"""


def walk(steps, start, item):
    value, fuel, label = item, FUEL, start if item & 2 else 0
    while label < LABELS:
        factor, bit, target = steps[label]
        value, fuel = (value * factor + label) % 2**32, fuel - 1
        label = target if fuel > 0 and value >> bit & 1 else label + 1
    return value


def check_mazes(hot):
    os.environ.update(WEFT_HOT=hot, WEFT_VERIFY="1")
    mazes = {f"k{seed}": (random_steps(seed), 1 + seed % (LABELS - 1)) for seed in range(24)}
    program = build("".join(source_of(name, *maze) for name, maze in mazes.items()), "-cl-std=CL3.0")
    for name, maze in mazes.items():
        out = launch(getattr(program, name), (ITEMS,), (ITEMS,), unset(ITEMS))
        assert_array_equal(out.view(np.uint32), [walk(*maze, item) for item in range(ITEMS)], name)


def test_first_versions_follow_every_jump():
    check_mazes("never")


def test_hot_versions_follow_every_jump():
    check_mazes("now")
