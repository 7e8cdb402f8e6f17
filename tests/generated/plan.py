"""The choices that hold for a whole program: which features it uses, and how it is launched."""

import math
import os
from random import Random

from .tree import Launch

# A GPU has one size. It stands three times, so that a seed draws the same numbers there.
SUB_GROUP_SIZES = (32, 32, 32) if os.environ.get("WEFT_DEVICES", "").startswith("cuda") else (8, 16, 32)
# The share of programs that may use each. Leaving most features out of most programs makes the rest meet more often.
FEATURES = {
    "groups": 0.75,  # local ids and sizes; without them the local size may be left open
    "barriers": 0.7,
    "return-before-barrier": 0.3,  # common in real kernels, though the specification does not allow it
    "non-uniform": 0.2,
    "plain": 0.25,  # short and regular, as most real kernels are: the shapes that the optimisations look for
    "linear-ids": 0.15,
    "goto": 0.4,
    "switch": 0.5,
    "helpers": 0.4,
    "private": 0.5,
    "structs": 0.3,
    "pointers": 0.35,
    "vectors": 0.35,
    "floats": 0.4,
    "built-ins": 0.5,
    "aliasing": 0.3,
    "atomics": 0.3,
    "c11-atomics": 0.4,
    "sub-groups": 0.2,
    "sub-group-extensions": 0.6,
    "collectives": 0.15,
    "unoptimised": 0.04,
}
NEEDS = {
    "barriers": "groups",
    "return-before-barrier": "barriers",
    "non-uniform": "groups",
    "c11-atomics": "atomics",
    "sub-groups": "groups",
    "sub-group-extensions": "sub-groups",
    "collectives": "groups",
}

# For one, two and three dimensions: narrow, odd and roomy groups.
LOCAL_SIZES = (
    "1 2 3 5 7 8 13 16 17 24 31 32 32 33 48 64 64 64 65 96 128 128 256",
    "1x9 2x8 3x5 4x4 4x16 5x7 6x3 7x2 8x8 8x8 9x3 16x3 16x4 16x16 16x16 24x5 32x2 32x8 64x1 64x4",
    "1x1x6 2x2x2 2x3x5 3x1x4 4x4x4 7x3x2 8x2x3 8x4x4 16x2x2 16x4x1 32x1x2",
)


def choose_features(random: Random, without: frozenset[str]) -> set[str]:
    chosen: set[str] = set()
    for name, share in FEATURES.items():
        if random.random() < share and name not in without and NEEDS.get(name) in {None, *chosen}:
            chosen.add(name)
    if chosen & {"sub-groups", "collectives"}:
        chosen.discard("return-before-barrier")
    return chosen


def choose_launch(random: Random, features: set[str]) -> Launch:
    local = tuple(map(int, random.choice(random.choices(LOCAL_SIZES, (5, 3, 1))[0].split()).split("x")))
    most_items = random.choice((200, 300, 300, 800))
    whole = list(local)
    for dimension in random.sample(range(len(local)), len(local)):
        extra = random.choice((0, 1, 1, 2, 3)) * local[dimension]
        if "non-uniform" in features:
            extra = random.randint(0, extra + local[dimension])
        if math.prod(whole) // local[dimension] * (local[dimension] + extra) <= most_items:
            whole[dimension] += extra
    # The large offsets make the ids wrap in a narrower type in the middle of a vector.
    offsets = (0, 1, 3, 5, 16, 100, 123, 250, 32765, 65531, 2**31 - 3, 2**32 - 5) if random.random() < 0.3 else (0,)
    offset = tuple(random.choice(offsets) for _ in local)
    is_open = "groups" not in features and random.random() < 0.6
    sub_group_size = random.choice(SUB_GROUP_SIZES) if "sub-groups" in features else 0
    return Launch(tuple(whole), None if is_open else local, offset, sub_group_size)
