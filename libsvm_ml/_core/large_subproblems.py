"""Working sets: LibSVM solves the rows near the margin, and a check proves the others idle.

A solution depends on its support vectors alone. If every row outside the working set has a margin
of at least 1, the solution is optimal for all rows, by LibSVM's own stopping rule.
"""

from __future__ import annotations

import math
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from .kernel_functions import Kernel, Rows
from .kernel_tables import OwnTables, Solvers, Source, runs
from .libsvm import Settings
from .merger import Solved
from .utils.arrays import Array, dense, slices
from .utils.workers import Crew, check_cancelled, note_round, thread_each

LARGE_ROWS = 2000  # smaller subproblems are solved whole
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
_LARGEST_SHARE = (
    0.55  # of support vectors; with more, several rounds cost more than one on all rows
)
_SHRINK_FROM_ITERATIONS = 2  # for each row, in a rough solve; with fewer, shrinking only costs

_VECTORS, _ROWS = 256, 1024  # of a tile of the check
_MOST_KEPT_BYTES = 640 * 2**20  # of one subproblem's kernel values, from check to check
_LARGEST_ERROR = 0.5  # with a larger error, margins would say too little
# Of the largest kernel value; distances that nearly cancel keep only 11 digits.
_SINGLE_PRECISION, _DOUBLE_PRECISION = 2.0**-23, 1e-10


class WorkingSets(Source):
    """`inner` solves the sets, and small subproblems whole."""

    def __init__(self, inner: OwnTables) -> None:
        super().__init__(inner.rows, inner.kernel, inner.budget)
        kept_bytes = min(_MOST_KEPT_BYTES, inner.spare_bytes / 8 / inner.budget.threads)
        self._inner, self._screen = inner, Screen(inner.rows, inner.kernel, inner.crew, kept_bytes)

    def solvers(self, sides: Array, settings: Settings) -> Solvers:
        is_large = np.count_nonzero(sides, axis=1) >= LARGE_ROWS
        for run in runs(is_large):
            if is_large[run.start]:
                with self._inner.crew.counting(1):
                    yield run, Rounds(self._inner, sides[run.start], settings, self._screen).solve
                continue
            with closing(self._inner.solvers(sides[run], settings)) as solvers:
                for part, solver in solvers:
                    yield slice(run.start + part.start, run.start + part.stop), solver


class Rounds:
    """One subproblem's working sets: seed, solve, check, and repeat.

    It solves for any cost and any part of the rows, starting from the last solve's margins.
    The arrays here have an entry for each of the subproblem's own rows.
    """

    def __init__(self, source: OwnTables, sides: Array, settings: Settings, screen: Screen) -> None:
        self._source, self._settings, self._rows = source, settings, np.flatnonzero(sides)
        self._signs = np.sign(sides[self._rows])
        self._screen, self._kept = screen, dict[int, Array]()
        self._coef = self._margins = self._earlier_margins = np.zeros(len(self._rows))
        self._unchecked: Solved | None = None
        self._iterations = np.inf

    def solve(self, sides: Array, costs: Array) -> Solved:
        return Solved.stacked(list(map(self._solve, sides[:, self._rows], costs)))

    def _solve(self, sides: Array, cost: Array) -> Solved:
        present, tol, rounds = sides != 0, self._settings.tol, 0
        largest = _LARGEST_SHARE * present.sum()
        if present.sum() > self._source.most_rows:  # all rows would be slower still
            largest = max(largest, self._source.most_rows)
        # 1. A seed of random rows, or the last solve, shows which rows lie near the margin.
        chosen = self._first_set(sides, cost, largest) if _has_both(sides) else None
        final = tol >= _ROUGH_TOLERANCE / 2
        while chosen is not None and chosen.sum() <= 1.5 * largest and _has_both(sides * chosen):
            # 2. LibSVM solves those rows: roughly, until the set is nearly complete.
            solved = self._round(sides * chosen, cost, _SOLVER_SHARE * tol if final else None)
            if solved.capped:
                break
            # 3. Check the others. If none violates the margin, the solution holds for all.
            slack = (1 - _SOLVER_SHARE) * tol if final else _ROUGH_TOLERANCE
            violators = self._violators(solved, present & ~chosen, 1 - slack, exactly=final)
            if final and not violators:
                return solved
            # 4. Keep the support vectors, and add the worst violators.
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
        seed = _random_rows(sides, int(np.clip(_SEED_SHARE * count, *_SEED_ROWS)))
        solved = self._round(sides * seed, cost, None)
        expected = _expected_support(solved.coef.nnz, seed.sum(), count)
        if solved.capped or expected > largest:
            return None
        self._check()
        reach = min(count, _SEED_REACH * seed.sum())
        anchors = _random_rows(sides, int(_ANCHORS * solved.coef.nnz * reach / seed.sum()))
        sample = _random_rows(sides, int(_FIRST_SHARE * reach))
        most = 2 * _FIRST_SHARE * _expected_support(solved.coef.nnz, seed.sum(), reach)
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
        return solved

    def _check(self) -> float:
        """Bring the margins up to date; gives how far off they may be."""
        if self._unchecked is None:
            return 0.0
        sums, error = self._screen.sums(self._coef, self._rows, self._kept)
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


def _random_rows(sides: Array, count: int) -> Array:
    """A mask of about `count` rows, always the same, with some of each side."""
    rows = np.random.default_rng(0).permutation(np.flatnonzero(sides))
    chosen = np.zeros(len(sides), dtype=bool)
    chosen[rows[:count]] = True
    for side in (sides[rows] > 0, sides[rows] < 0):
        chosen[rows[side][:_FEW_ROWS]] = True
    return chosen


def _expected_support(support: int, sample: Any, rows: Any) -> float:
    """Of all rows, from that of a sample. The share falls with more rows, unless it is noise."""
    share = support / max(1, sample)
    return float(rows * share * (1 if share > 0.7 else (sample / max(1, rows)) ** 0.2))


def _has_both(sides: Array) -> bool:
    return bool(sides.min() < 0 < sides.max())


class Screen:
    """Decision values of many rows at once, in single precision where that will do."""

    def __init__(self, data: Rows, kernel: Kernel, crew: Crew, kept_bytes: float) -> None:
        self._data, self._kernel, self._crew, self._kept_bytes = data, kernel, crew, kept_bytes
        self._largest = max(kernel.bound(data), 1e-30)
        self._double_error = _DOUBLE_PRECISION * self._largest

    def sums(self, coef: Array, rows: Array, kept: dict[int, Array]) -> tuple[Array, float]:
        """sum(coef * kernel) for these rows, each with a `coef`, and how far off that may be.

        The errors of all values are taken to add up, as they do among equal rows. Most support
        vectors stay from round to round, so the values of the heaviest are `kept`.
        """
        single, sums = self.allows_single(coef), np.zeros(len(rows))

        def points(some: Array) -> Rows:
            return self._data[some].single() if single else self._data[some]

        for at in [at for at in kept if not (single and coef[at])]:
            del kept[at]
        for at, values in kept.items():
            sums += np.multiply(values, coef[at], dtype=np.float64)
        support = np.setdiff1d(np.flatnonzero(coef), list(kept))
        support = support[np.argsort(-np.abs(coef[support]), kind="stable")]
        room = (
            int(self._kept_bytes / 4 / len(rows)) - len(kept)
            if single and self._kernel.has_features
            else 0
        )
        fresh = {at: np.empty(len(rows), np.float32) for at in support[:room].tolist()}
        pieces = [support[some] for some in slices(len(support), _VECTORS)]
        vectors = [points(rows[piece]) for piece in pieces]

        def add(part: slice) -> None:
            own = points(rows[part])
            for piece, others in zip(pieces, vectors, strict=True):
                check_cancelled()
                tile = self._kernel.between(others, own)
                sums[part] += coef[piece] @ tile  # in double precision
                for at, values in zip(piece.tolist(), tile, strict=True):
                    if at in fresh:
                        fresh[at][part] = values

        parts = slices(len(rows), _ROWS)
        for some in slices(len(parts), 8):  # cores come free as other threads start to wait
            thread_each(add, parts[some], self._crew.threads_each)
        kept |= fresh
        error = self._single_error if single else self._double_error
        return sums, error * float(np.abs(coef).sum())

    def allows_single(self, coef: Array) -> bool:
        """Whether single precision would do near this solution."""
        return self._single_error * float(np.abs(coef).sum()) < _LARGEST_ERROR

    @cached_property
    def _single_error(self) -> float:
        """Of one value: twice the worst in a sample with the rows where the most digits cancel."""
        if not self._kernel.has_features:
            return self._double_error
        count = len(self._data)
        norms = np.concatenate([self._data[part].single().norms for part in slices(count, 4096)])
        sample = self._data[np.append(np.arange(0, count, count // 128 + 1), norms.argsort()[-64:])]
        with np.errstate(all="ignore"):
            rough = self._kernel.between(sample.single(), sample.single())
            worst = float(np.abs(rough - self._kernel.between(sample, sample)).max())
        return 2 * worst + 2 * _SINGLE_PRECISION * self._largest
