"""What memory holds if the commands run one after another, and how many bytes have to move for that.

Everything is counted in 32-bit words.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint32]
Indices = NDArray[np.intp]
ANYWHERE = -1


class Traffic:
    """Bounds on the bytes that move into each memory domain. The host's is the last."""

    def __init__(self, domains: int) -> None:
        self.host = domains - 1
        self.least = np.zeros(domains, np.int64)
        self.most = np.zeros(domains, np.int64)


@dataclass
class Values:
    """Words, of which only the `known` ones can be checked."""

    words: Words
    known: NDArray[np.bool_]

    @staticmethod
    def of(words: Words) -> "Values":
        return Values(words, np.ones(words.shape, bool))


class Contents:
    """One buffer or image.

    A word may move into a domain once for each time that it is written. It must, if a kernel or a map needs it in one
    domain and it was surely written in another. A transfer may run on its queue's device or on the host.
    """

    def __init__(self, traffic: Traffic, size: int) -> None:
        self.traffic = traffic
        self.words = np.zeros(size, np.uint32)
        self.known = np.zeros(size, bool)
        self.may_move = np.zeros((len(traffic.most), size), bool)
        self.must_move = self.may_move.copy()

    def get(self, indices: Indices) -> Values:
        return Values(self.words[indices], self.known[indices])

    def put(self, indices: Indices, values: Values) -> None:
        self.words[indices] = values.words
        self.known[indices] = values.known

    def note_read(self, span: slice, domain: int, surely: bool) -> None:
        may_move = self.may_move[:, span]
        detour = may_move[self.traffic.host] & (may_move[domain] | (not surely))
        for target, moving in ((self.traffic.host, detour), (domain, may_move[domain])):
            self.traffic.most[target] += 4 * np.count_nonzero(moving)
            may_move[target] &= ~moving
        if surely:
            self.traffic.least[domain] += 4 * np.count_nonzero(self.must_move[domain, span])
            self.must_move[domain, span] = False

    def note_write(self, span: slice, domain: int) -> None:
        self.may_move[:, span] = True
        self.must_move[:, span] = domain != ANYWHERE
        if domain != ANYWHERE:
            self.may_move[domain, span] = self.must_move[domain, span] = False
