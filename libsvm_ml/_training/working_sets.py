"""LibSVM solves the rows near the margin, and a check of all rows proves the others idle.

A solution depends on its support vectors alone. If every row outside the working set has a margin
of at least 1, the solution is optimal for all rows, by LibSVM's own stopping rule.
"""

from __future__ import annotations

import logging
import math
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from .._base import Array, Sparse, dense
from .._libsvm import Settings
from .._model import Solved
from .._runtime import MemoryGate, note_round
from .screens import Screen
from .sources import Solvers, Source, runs

MOST_ROWS = 0.5  # a subproblem with this share of the rows shares its checks' kernel values
_SEED_SHARE, _SEED_ROWS = 1 / 8, (400, 2500)
_SEED_REACH = 24  # times its rows; a seed says too little about more
_FEW_ROWS = 50  # that a sample has of each side, and that a set may always gain
_ROUGH_TOLERANCE = 0.1
# LibSVM gets this share of the tolerance, and the other rows may fall short of 1 by the rest.
_SOLVER_SHARE = 0.75
_NEARLY_DONE = 0.1  # with fewer violators for each support vector, the next round may be the last
# The first set has the violators among this share of the rows. Hard rows alone make a lopsided
# solution, so it also has some random rows for each support vector that the seed foretells.
_FIRST_SHARE, _ANCHORS = 0.6, 0.15
# For each support vector, a later set gains this many rows at most, and this many that are fine.
_GROWTH, _RESERVE = 0.6, 0.25
# Where there are too many violators, most are a lopsided round's doing. The true ones were near
# the margin in the round before too, so its margins count this much.
_MEMORY = 0.3
_FREE_ROUNDS = 4  # after these the set only grows, so that the rounds end
# With a larger share of support vectors, several rounds cost more than one on all rows: where a
# table of all rows is there already, and where it is not.
_LARGEST_SHARE_WITH_TABLE, _LARGEST_SHARE = 0.3, 0.55
_SHRINK_FROM_ITERATIONS = 2  # for each row, in a rough solve; with fewer, shrinking only costs


_log = logging.getLogger("libsvm_ml")


class WorkingSets(Source):
    """`inner` solves the sets, and subproblems below `fewest_rows` whole.

    The checks keep `kept_bytes` of kernel values. Subproblems with most of the rows have a screen
    in common, which takes the `shared` part of that, and each of the others has its own.
    """

    def __init__(
        self, inner: Source, *, fewest_rows: int, kept_bytes: float = 0, shared: float = 0
    ) -> None:
        super().__init__(inner.rows, inner.kernel, inner.budget)
        self._inner, self._fewest_rows = inner, fewest_rows
        self._shared = inner.screen(np.arange(len(inner.rows)), shared * kept_bytes)
        self._own_bytes = (1 - shared) * kept_bytes
        self._gate = MemoryGate(self._own_bytes, inner.crew)

    def solvers(self, sides: Array, settings: Settings) -> Solvers:
        counts = np.count_nonzero(sides, axis=1)
        for run in runs(counts >= self._fewest_rows):
            if counts[run.start] < self._fewest_rows:
                with closing(self._inner.solvers(sides[run], settings)) as solvers:
                    for part, solver in solvers:
                        start, stop, _ = part.indices(run.stop - run.start)
                        yield slice(run.start + start, run.start + stop), solver
                continue
            rows = np.flatnonzero(sides[run.start])
            shares = len(rows) >= MOST_ROWS * len(self.rows)
            nbytes = 0 if shares else min(self._own_bytes / 2, len(rows) ** 2.0)  # half its columns
            with (
                self._inner.crew.counting(1),
                self._gate.holding(nbytes),
                closing(
                    Rounds(
                        self._inner,
                        sides[run.start],
                        settings,
                        self._shared if shares else self._inner.screen(rows, nbytes),
                    )
                ) as rounds,
            ):
                yield run, rounds.solve

    def values(self, coef: Sparse, rho: Array, rows: Array) -> Array:
        return self._inner.values(coef, rho, rows)


class Rounds:
    """One subproblem's working sets: seed, solve, check, and repeat.

    It solves for any cost and any part of the rows, starting from the last solve's margins.
    The arrays here have an entry for each of the subproblem's own rows.
    """

    def __init__(self, source: Source, sides: Array, settings: Settings, screen: Screen) -> None:
        self._source, self._settings, self._rows = source, settings, np.flatnonzero(sides)
        self._signs = np.sign(sides[self._rows])
        self._screen = screen
        self._coef = self._margins = self._earlier_margins = np.zeros(len(self._rows))
        self._unchecked: Solved | None = None
        self._iterations = np.inf

    def close(self) -> None:
        del self._screen

    def solve(self, sides: Array, costs: Array) -> Solved:
        return Solved.stacked(list(map(self._solve, sides[:, self._rows], costs)))

    def _solve(self, sides: Array, cost: Array) -> Solved:
        present, tol, rounds = sides != 0, self._settings.tol, 0
        share = _LARGEST_SHARE_WITH_TABLE if self._screen.is_free else _LARGEST_SHARE
        largest = share * present.sum()
        if present.sum() > self._source.most_rows:  # all rows would be slower still
            largest = max(largest, self._source.most_rows)
        chosen = self._first_set(sides, cost, largest) if _has_both(sides) else None
        final = tol >= _ROUGH_TOLERANCE / 2
        while chosen is not None and chosen.sum() <= 1.5 * largest and _has_both(sides * chosen):
            solved = self._round(sides * chosen, cost, _SOLVER_SHARE * tol if final else None)
            if solved.capped:
                break
            slack = (1 - _SOLVER_SHARE) * tol if final else _ROUGH_TOLERANCE
            violators = self._violators(solved, present & ~chosen, 1 - slack, exactly=final)
            if final and not violators:
                return solved
            rounds += 1
            final |= rounds >= _FREE_ROUNDS or violators <= _NEARLY_DONE * solved.coef.nnz
            chosen = self._extended(chosen if rounds >= _FREE_ROUNDS else self._coef != 0, present)
        return self._round(sides, cost, tol)

    def _first_set(self, sides: Array, cost: Array, largest: float) -> Array | None:
        """From the last solve, or from a seed of random rows. None if it would be too large."""
        present, count = sides != 0, np.count_nonzero(sides)
        if self._coef.any():
            if np.count_nonzero(self._coef) > largest:
                return None
            self._check()
            return self._extended(present & (self._coef != 0), present, np.inf, 2 * _RESERVE)
        seed = random_rows(sides, int(np.clip(_SEED_SHARE * count, *_SEED_ROWS)))
        solved = self._round(sides * seed, cost, None)
        expected = expected_support(solved.coef.nnz, seed.sum(), count)
        if solved.capped or expected > largest:
            return None
        self._check()
        reach = min(count, _SEED_REACH * seed.sum())
        anchors = random_rows(sides, int(_ANCHORS * solved.coef.nnz * reach / seed.sum()))
        sample = random_rows(sides, int(_FIRST_SHARE * reach))
        most = 2 * _FIRST_SHARE * expected_support(solved.coef.nnz, seed.sum(), reach)
        return self._extended(anchors | (self._coef != 0), sample, most, 0)

    def _extended(
        self, chosen: Array, among: Array, most: float | None = None, reserve: float = _RESERVE
    ) -> Array:
        """With the worst violators, and the rows next nearest to the margin."""
        others, support = np.flatnonzero(among & ~chosen), int(np.count_nonzero(self._coef))
        most = (_GROWTH * support if most is None else most) + _FEW_ROWS
        violators = int(np.count_nonzero(self._margins[others] < 1))
        wanted = min(violators + reserve * support + _FEW_ROWS, most)
        # A set that has no table is many times slower than another round.
        room = self._source.most_rows - chosen.sum()
        wanted = min(wanted, room) if room > 0.03 * support else wanted
        rank = self._margins + self._earlier_margins * (_MEMORY if violators > most else 0)
        extended = chosen.copy()
        extended[others[np.argsort(rank[others], kind="stable")[: int(wanted)]]] = True
        return extended

    def _round(self, sides: Array, cost: Array, tol: float | None) -> Solved:
        """A rough one has no `tol`."""
        single = tol is None and bool(self._coef.any()) and self._screen.allows_single(self._coef)
        tol = tol or max(self._settings.tol, _ROUGH_TOLERANCE)
        settings = replace(self._settings, tol=tol, rough=single)
        has_table = np.count_nonzero(sides) <= self._source.most_rows  # else it saves kernel values
        if has_table and settings.shrink_from > 0 and self._iterations < _SHRINK_FROM_ITERATIONS:
            settings = replace(settings, shrink_from=np.inf)
        all_sides = np.zeros(len(self._source.rows), dtype=sides.dtype)
        all_sides[self._rows] = sides
        with self._source.crew.counting(-1):  # the source counts this thread itself
            solved = self._unchecked = self._source.solve_one(all_sides, cost, settings)
        self._coef = dense(solved.coef)[0, self._rows]
        # Iterations grow about with the digits asked for.
        digits = max(1, -math.log10(tol))
        self._iterations = solved.iterations[0] / max(1, int(np.count_nonzero(sides))) / digits
        note_round()
        _log.debug("working set of %d rows, to tol %g", np.count_nonzero(sides), tol)
        return solved

    def _check(self) -> float:
        """Bring the margins up to date; gives how far off they may be."""
        if self._unchecked is None:
            return 0.0
        sums, error = self._screen.sums(self._coef, self._rows)
        self._earlier_margins = self._margins
        self._margins, self._unchecked = self._signs * (sums - self._unchecked.rho[0]), None
        return error

    def _violators(self, solved: Solved, outside: Array, least: float, exactly: bool) -> int:
        error = self._check()
        if exactly and error:
            close = np.flatnonzero(outside & (np.abs(self._margins - least) <= error))
            values = self._source.values(solved.coef, solved.rho, self._rows[close])[0]
            self._margins[close] = self._signs[close] * values
        return int(np.count_nonzero(self._margins[outside] < least))


def random_rows(sides: Array, count: int) -> Array:
    """A mask of about `count` rows, always the same, with some of each side."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(sides))
    chosen = np.zeros(len(sides), dtype=bool)
    chosen[rows[:count]] = True
    for side in (sides[rows] > 0, sides[rows] < 0):
        chosen[rows[side][:_FEW_ROWS]] = True
    return chosen


def expected_support(support: int, sample: Any, rows: Any) -> float:
    """Of all rows, from that of a sample. The share falls with more rows, unless it is noise."""
    share = support / max(1, sample)
    return float(rows * share * (1 if share > 0.7 else (sample / max(1, rows)) ** 0.2))


def _has_both(sides: Array) -> bool:
    return bool(sides.min() < 0 < sides.max())
