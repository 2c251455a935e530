"""Explains a model by taking a column or a word away, and seeing how far the answer moves.

A column is taken away by giving it the values of support vectors, and a word by leaving it out.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from .._core.classifier import Classifier
from .._core.kernels.products import DENSE_ABOVE
from .._data.batches import BYTES_PER_CHARACTER, batch_bytes
from .._data.encoding.encoding import Encoding
from .._data.encoding.table import Table
from .._data.encoding.text import Text
from .._utils.arrays import (
    Array,
    Matrix,
    Sparse,
    ascending,
    csr,
    dense,
    density,
    entry_rows,
    narrowed,
    slices,
    squared_norms,
    take_columns,
)
from .._utils.checks import check_choice
from .._utils.limits import Label
from .._utils.threads import thread_each

_BATCH_VALUES = 2**17  # kernel values, which then stay in cache
# One row's explanation tries about so many changes, with a background of so many rows.
_CHANGES_OF_A_ROW, _BACKGROUND = 1200, (16, 200)
_MOST_RANKED = 2**24  # cells, from which the background is drawn
# Importances try as many changes as give so many kernel values, within bounds.
_KERNEL_VALUES, _CHANGES, _MOST_ENTRIES, _FEWEST_ROWS = 10**8, (20_000, 60_000), 500_000, 100
_MOST_FUNCTIONS = 256


class Explainer:
    def __init__(self, encoding: Encoding, classifier: Classifier) -> None:
        classifier.kernel.require_features("explanations and importances need features")
        self._encoding, self._classifier, functions = encoding, classifier, classifier.functions
        vectors, sample = ascending(functions.vectors), classifier.sample
        self._vectors = vectors if sample is None else sample  # the rows that stand for the data
        self._space = classifier.kernel.space(functions.vectors, encoding.base)
        used, self._features = narrowed(vectors)
        is_dense = density(used) > DENSE_ABOVE
        self._by_feature = dense(used).T.copy() if is_dense else sparse.csr_array(used.T)
        self._coef = functions.by_vector(slice(0, len(classifier.strategy)))

    def position(self, label: Label) -> int:
        check_choice("label", label, self._classifier.labels)
        return self._classifier.labels.index(label)

    def column_effects(self, row: Matrix, labels: Sequence[int]) -> list[dict[Any, float]]:
        """Find how far each label's margin falls, on average, without each column."""
        count, width = self._background.shape[0], max(self._background.shape[1], row.shape[1])
        row, background = (_widened(ascending(each), width) for each in (row, self._background))
        changes, _, columns = self._by_column(background - row[np.zeros(count, int)])
        moves = self._moves(row, np.zeros(len(columns), int), changes, self._margin_coef(labels))
        return [_ranked(self._totals(columns, -each / count)) for each in moves.T]

    def word_effects(
        self, row: Table, column: str, labels: Sequence[int]
    ) -> list[dict[Any, float]]:
        """Find how far each label's margin falls without each word of a text column."""
        at, wanted = self._encoding.text_named(column)
        own = row.attributes[at]
        assert isinstance(own, Text)
        whole = own.contents[int(row.cells[0, at])]
        shorter, coef = wanted.without_each_word(whole), self._margin_coef(labels)
        step = max(
            1, batch_bytes(self._classifier.resources) // (BYTES_PER_CHARACTER * len(whole) + 1)
        )
        effects: list[dict[Any, float]] = [{} for _ in labels]
        while texts := dict(islice(shorter, step)):
            cells = np.repeat(row.cells, 1 + len(texts), axis=0)
            cells[:, at] = np.arange(len(cells))
            attributes = list(row.attributes)
            attributes[at] = replace(own, contents=[whole, *texts.values()])
            X = ascending(self._encoding.apply(Table(cells, tuple(attributes), row.inferred)))
            first = np.zeros(len(texts), int)
            moves = self._moves(X[:1], first, X[1:] - X[first], coef)
            for by_word, each in zip(effects, moves.T, strict=True):
                by_word.update(zip(texts, (-each).tolist(), strict=True))
        return list(map(_ranked, effects))

    def importances(self, label: Label | None, column: str | None) -> dict[Any, float]:
        """Give each column's share of the mean squared change in the support vectors' margins."""
        strategy, rng = self._classifier.strategy, np.random.default_rng(0)
        if label is None:  # where there is a virtual label, its subproblems say all
            which = np.arange(strategy.duels if strategy.has_virtual else 0, len(strategy))
            coef = dense(self._coef[rng.permutation(which)[:_MOST_FUNCTIONS]]).T
        else:
            coef = self._margin_coef([self.position(label)])
        at = None if column is None else self._encoding.text_named(column)[0]
        if not coef.any():
            return {}
        budget = int(np.clip(_KERNEL_VALUES / len(coef), *_CHANGES))
        if at is None:
            totals = self._squares_by_column(coef, budget, rng)
        else:
            # Only the rows on a label's side can make a word speak for it.
            has_sides = label is not None and self._classifier.sample is None
            rows = rng.permutation(
                np.flatnonzero(coef > 0) if has_sides else self._vectors.shape[0]
            )
            totals = self._squares_by_word(coef, budget, rows, at, is_signed=label is not None)
        whole = sum(totals.values())
        return _ranked({name: total / whole for name, total in totals.items()}) if whole else {}

    def _squares_by_column(self, coef: Array, budget: int, rng: Any) -> dict[Any, float]:
        def drawn(count: int) -> Array:
            return np.asarray(
                rng.permutation(np.resize(rng.permutation(self._vectors.shape[0]), count))
            )

        def pairs(count: int) -> tuple[Sparse, Sparse]:
            rows, donors = drawn(count), drawn(count)
            return self._vectors[rows], self._vectors[donors] - self._vectors[rows]

        sample = self._by_column(pairs(_FEWEST_ROWS)[1])[0]
        times = min(budget / max(1, sample.shape[0]), _MOST_ENTRIES / max(1, sample.nnz))
        rows, differences = pairs(int(_FEWEST_ROWS * np.clip(times, 1, _FEWEST_ROWS)))
        changes, of_row, columns = self._by_column(differences)
        return self._totals(columns, (self._moves(rows, of_row, changes, coef) ** 2).sum(axis=1))

    def _squares_by_word(
        self, coef: Array, budget: int, rows: Array, at: int, is_signed: bool
    ) -> dict[Any, float]:
        """Sum the squared changes by word.

        A model has no texts, so a word takes its share of its pieces.
        """
        text, features = self._encoding.attributes[at], self._encoding.text_features(at)
        assert isinstance(text, Text)
        features = features[: len(text.words) + len(text.pieces)]
        own_rows = ascending(take_columns(self._vectors[rows], features)[0])
        of_row, words = own_rows[:, : len(text.words)].nonzero()
        if not len(words):
            return {}
        is_used = of_row <= of_row[:budget][-1]
        of_row, words = of_row[is_used], words[is_used]
        parts = text.features_of_words()[words]
        in_row = sparse.csr_array((np.ones(len(words)), (of_row, np.arange(len(words))))) @ parts
        each = sparse.csr_array(own_rows[: in_row.shape[0]].multiply(in_row.power(-1)))
        taken = parts.data * each[of_row[entry_rows(parts)], parts.indices]
        changes = csr(-taken, features[parts.indices], parts.indptr, features[-1] + 1)
        falls = -self._moves(self._vectors[rows], of_row, changes, coef, keeps_length=True)
        squares = (falls * (np.abs(falls) if is_signed else falls)).sum(axis=1)
        totals = np.bincount(words, squares, len(text.words)).tolist()
        return {word: total for word, total in zip(text.words, totals, strict=True) if total > 0}

    def _moves(
        self, rows: Sparse, of_row: Array, changes: Sparse, coef: Array, keeps_length: bool = False
    ) -> Array:
        """Compute how far each decision function moves if each change is added to its row.

        A change touches few features, so it only corrects its row's products or distances.
        `of_row` ascends. With `keeps_length`, the rest of the row is taken to make up for it.
        """
        kernel, moves = self._classifier.kernel, np.zeros((len(of_row), coef.shape[1]))
        if not (len(of_row) and coef.any()):
            return moves
        growth = np.zeros(len(of_row))  # of the row's squared length
        if kernel.of_distances and not keeps_length:
            own = rows[of_row[entry_rows(changes)], changes.indices]
            growth += squared_norms(narrowed(changes)[0])
            growth += 2 * np.bincount(entry_rows(changes), changes.data * own, len(of_row))
        inside = take_columns(changes, self._features)[0] * (-2 if kernel.of_distances else 1)
        step = max(8, _BATCH_VALUES // len(coef))

        def fill(some: slice) -> None:
            placed = self._space.place(rows[some])
            before = kernel.raw(placed, self._space.reference, kernel.gamma)
            values = kernel.finish(before.copy()) @ coef
            first, last = np.searchsorted(of_row, [some.start, some.stop]).tolist()
            for start in range(first, last, step):
                part = slice(start, min(start + step, last))
                raw = dense(inside[part] @ self._by_feature)
                raw += before[of_row[part] - some.start]
                raw += growth[part, None]
                moves[part] = kernel.finish(raw) @ coef - values[of_row[part] - some.start]

        threads = self._classifier.resources.threads() if of_row[-1] else 1
        thread_each(fill, slices(int(of_row[-1]) + 1, 64), threads)
        return moves

    def _margin_coef(self, labels: Sequence[int]) -> Array:
        """Give each label's coefficients against the rest, or else those of its mean duel."""
        strategy, rows = self._classifier.strategy, []
        for label in labels:
            if len(strategy) - strategy.duels < strategy.labels:
                first, second = np.triu_indices(strategy.classes, 1)
                pairs = np.select([first == label, second == label], [1.0, -1.0])
                own = pairs @ strategy.expansion / max(1, strategy.labels - 1)
            else:
                own = ((strategy.first == label) & (strategy.second == strategy.labels)).astype(
                    float
                )
            rows.append(own @ self._coef)
        return np.array(rows).T

    @cached_property
    def _background(self) -> Sparse:
        """Make rows whose columns take the support vectors' values at evenly spaced ranks."""
        vectors, count = self._vectors, self._vectors.shape[0]
        if not vectors.nnz:
            return sparse.csr_array((1, vectors.shape[1]))
        if self._classifier.kernel.is_linear:  # for which their mean is exact
            used, features = narrowed(vectors)
            mean = np.asarray(used.sum(axis=0)).ravel() / count
            return csr(mean, features, np.array([0, len(mean)]), vectors.shape[1])
        columns, of_feature = np.unique(
            self._encoding.columns_of(self._features), return_inverse=True
        )
        size = min(count, int(np.clip(_CHANGES_OF_A_ROW / len(columns), *_BACKGROUND)))
        vectors = vectors[:: max(1, count // max(size, _MOST_RANKED // len(columns)))]
        rows, count = entry_rows(vectors), vectors.shape[0]
        of_entry = of_feature[np.searchsorted(self._features, vectors.indices)]
        cells = rows * len(columns) + of_entry
        keys = np.bincount(cells, vectors.data * (1 + vectors.indices), count * len(columns))
        ranks = ((np.arange(size) + 0.5) * count / size).astype(int)
        slots = np.full((count, len(columns)), -1, dtype=np.int16)
        chosen = keys.reshape(slots.shape).argsort(axis=0, kind="stable")[ranks]
        np.put_along_axis(slots, chosen, np.arange(size)[:, None], axis=0)
        kept = np.flatnonzero((slot := slots.ravel()[cells]) >= 0)
        entries = vectors.data[kept], (slot[kept], vectors.indices[kept])
        return ascending(sparse.coo_array(entries, shape=(size, vectors.shape[1])))

    def _by_column(self, differences: Sparse) -> tuple[Sparse, Array, Array]:
        """Split the differences into one change for each row and column, and name those."""
        differences = ascending(differences)
        rows, columns = entry_rows(differences), self._encoding.columns_of(differences.indices)
        starts = np.flatnonzero(np.diff(rows, prepend=-1) | np.diff(columns, prepend=-1))
        ends = np.append(starts, differences.nnz)
        changes = csr(differences.data, differences.indices, ends, differences.shape[1])
        return changes, rows[starts], columns[starts]

    def _totals(self, columns: Array, values: Array) -> dict[Any, float]:
        """Sum the effects by column name.

        Unnamed columns count only if some support vector uses them.
        """
        named: Iterable[int] = range(len(self._encoding.attributes))
        listed = np.union1d(
            np.append(columns, list(named)), self._encoding.columns_of(self._features)
        )
        totals = np.bincount(np.searchsorted(listed, columns), values, len(listed)) + 0.0
        names = map(self._encoding.column_name, listed.astype(int).tolist())
        return dict(zip(names, totals.tolist(), strict=True))


def _widened(rows: Sparse, width: int) -> Sparse:
    return csr(rows.data, rows.indices, rows.indptr, width)


def _ranked(values: dict[Any, float]) -> dict[Any, float]:
    return dict(sorted(values.items(), key=lambda item: -abs(item[1])))
