"""The folds of `svm-train -v`."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator

import numpy as np

from .._base import Array


def libsvm_folds(Y: Array, count: int, seed: int) -> Array:
    """At seed 0, the folds that `svm-train -v` draws on Linux. Classes are in LibSVM's order."""
    if count >= len(Y):
        return np.arange(len(Y))
    draws = _glibc_rand(seed + 1)
    fold_of = np.empty(len(Y), dtype=int)
    for members in Y.T:
        rows = np.flatnonzero(members).tolist()
        for at in range(len(rows)):
            other = at + next(draws) % (len(rows) - at)
            rows[at], rows[other] = rows[other], rows[at]
        ends = np.arange(1, count + 1) * len(rows) // count
        fold_of[rows] = np.searchsorted(ends, np.arange(len(rows)), "right")
    return fold_of


def _glibc_rand(seed: int) -> Iterator[int]:
    """The numbers of C's rand() after srand(seed), without its process-wide state."""
    start = [seed * pow(16807, power, 2**31 - 1) % (2**31 - 1) for power in range(31)]
    state = deque(start[3:] + start[:3], maxlen=31)
    discard = 310
    while True:
        state.append((state[0] + state[-3]) % 2**32)
        discard -= 1
        if discard < 0:
            yield state[-1] >> 1
