"""The choices that hold for a whole program: which features it uses, and how it is launched."""

import math
from random import Random

from .tree import Launch

# The share of programs that may use each. Leaving most features out of most programs makes the rest meet more often.
FEATURES = {
    "groups": 0.75,  # local ids and sizes; without them the local size may be left open
    "barriers": 0.7,
    "return-before-barrier": 0.3,  # common in real kernels, though the specification does not allow it
    "non-uniform": 0.2,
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

LOCAL_SIZES = (
    [(size,) for size in (1, 2, 3, 5, 7, 8, 13, 16, 17, 24, 31, 32, 32, 33, 48, 64, 64, 64, 65, 96, 128)],
    [
        (1, 9),
        (2, 8),
        (3, 5),
        (4, 4),
        (4, 16),
        (5, 7),
        (6, 3),
        (7, 2),
        (8, 8),
        (9, 3),
        (16, 4),
        (16, 16),
        (32, 2),
        (64, 1),
    ],
    [(1, 1, 6), (2, 2, 2), (2, 3, 5), (3, 1, 4), (4, 4, 4), (7, 3, 2), (8, 2, 3), (16, 2, 2), (32, 1, 2)],
)
MOST_ITEMS = 300


def choose_features(random: Random, without: frozenset[str]) -> set[str]:
    chosen: set[str] = set()
    for name, share in FEATURES.items():
        if random.random() < share and name not in without and NEEDS.get(name) in {None, *chosen}:
            chosen.add(name)
    if chosen & {"sub-groups", "collectives"}:
        chosen.discard("return-before-barrier")
    return chosen


def choose_launch(random: Random, features: set[str]) -> Launch:
    local = random.choice(random.choices(LOCAL_SIZES, (5, 3, 1))[0])
    whole = list(local)
    for dimension in random.sample(range(len(local)), len(local)):
        extra = random.choice((0, 1, 1, 2, 3)) * local[dimension]
        if "non-uniform" in features:
            extra = random.randint(0, extra + local[dimension])
        if math.prod(whole) // local[dimension] * (local[dimension] + extra) <= MOST_ITEMS:
            whole[dimension] += extra
    # The large offsets make the ids wrap in a narrower type in the middle of a vector.
    offsets = (0, 1, 3, 5, 16, 100, 123, 250, 32765, 65531, 2**31 - 3, 2**32 - 5) if random.random() < 0.3 else (0,)
    offset = tuple(random.choice(offsets) for _ in local)
    is_open = "groups" not in features and random.random() < 0.6
    sub_group_size = random.choice((8, 16, 32)) if "sub-groups" in features else 0
    return Launch(tuple(whole), None if is_open else local, offset, sub_group_size)
