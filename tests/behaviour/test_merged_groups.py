"""Kernels of the shapes in which a GPU runs several groups in one block."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import build, launch, random_ints, unset

GROUP = 64
ITEMS = GROUP * 8 * 5
PROLOGUE = """kernel void k(global int *out, global const int *in, int n) {
    int i = get_global_id(0), l = get_local_id(0), g = get_group_id(0), v = in[i];
    local int a[64];
"""
IN = random_ints(ITEMS)
INDEX, ROWS, LIMIT = np.arange(ITEMS), IN.reshape(-1, GROUP), ITEMS - 77
LOCAL, GROUPS = INDEX % GROUP, INDEX // GROUP


def looped():
    out, value = unset(ITEMS), IN
    for k in range(4):
        runs, odd = k < LOCAL % 5, value % 2 == 1
        out, value = np.where(runs & ~odd, k, out), np.where(runs & odd, value + np.roll(IN, k), value)
    return out + value


SHAPES = {
    "ids": ("out[i] = v + 3 * g + get_num_groups(0) + get_global_size(0);", lambda: IN + 3 * GROUPS + ITEMS // 64 * 65),
    "guarded loads": (
        "if (i < n) out[i] = v + in[in[i + 5]];",
        lambda: np.where(INDEX < LIMIT, IN + IN[np.roll(IN, -5)], -1),
    ),
    "early return": (
        "if (v < 30) return; out[i] = v; if (v < 60) return; out[i] += g;",
        lambda: np.select([IN < 30, IN < 60], [-1, IN], IN + GROUPS),
    ),
    "branch in a shared branch": (
        "if (l & 1) { if (v > 50) v = in[i - 1]; } else if (g & 1) v = in[i + 1]; out[i] = v;",
        lambda: np.select(
            [(LOCAL % 2 == 1) & (IN > 50), (LOCAL % 2 == 0) & (GROUPS % 2 == 1)], [np.roll(IN, 1), np.roll(IN, -1)], IN
        ),
    ),
    "switch": (
        "switch (v & 3) { case 0: out[i] = g; break; case 1: out[i] = in[l]; case 2: out[i] += 7; }",
        lambda: np.choose(IN & 3, [GROUPS, IN[LOCAL] + 7, 6, -1]),
    ),
    "branch in a shared loop": (
        "for (int k = 0; k < l % 5; k++) { if (v & 1) v += in[i - k]; else out[i] = k; } out[i] += v;",
        looped,
    ),
    "barriers": (
        """a[l] = v;
        for (int d = 32; d; d /= 2) { barrier(CLK_LOCAL_MEM_FENCE); if (l < d) a[l] += a[l + d]; }
        barrier(CLK_LOCAL_MEM_FENCE);
        out[i] = a[0];""",
        lambda: ROWS.sum(1).repeat(GROUP),
    ),
    "own stores": (
        "if (l == 0) a[0] = g; barrier(CLK_LOCAL_MEM_FENCE); out[i] = v; out[i] += a[0];",
        lambda: IN + GROUPS,
    ),
}


@pytest.mark.isolated
def test_neighbouring_groups_keep_their_own_values():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WEFT_HOT", "now")
        for name, (body, expected) in SHAPES.items():
            out = launch(build(f"{PROLOGUE}{body}\n}}").k, (ITEMS,), (GROUP,), unset(ITEMS), IN.copy(), LIMIT)
            assert_array_equal(out, expected(), name)
