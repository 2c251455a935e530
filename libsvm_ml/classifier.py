"""Everything that a trained model consists of, and its predictions in bounded batches."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any

import numpy as np

from . import voting
from .arrays import Array, Matrix, slices
from .data import features_of
from .decomposition import Plan
from .features import Schema
from .kernels import Kernel
from .labels import Labels
from .machines import Machines, Predictor
from .probability import couple, sigmoid
from .resources import Resources, core_count
from .scaling import Scaler
from .threads import serial_blas, thread_each
from .voting import Tally

# A batch has about this many numbers in its largest array, so that they stay in cache, but
# enough rows for matrix products to be efficient. A few such arrays exist at a time.
_BATCH_NUMBERS, _EFFICIENT_ROWS, _LARGEST_BATCH_BYTES, _ARRAYS = 2**18, 128, 2**26, 4


@dataclass(frozen=True, eq=False)
class Classifier:
    plan: Plan
    machines: Machines
    svm_type: str
    kernel: Kernel
    labels: Labels
    numbers: tuple[int, ...]  # LibSVM's label of each class, the virtual one included
    single_label: bool
    schema: Schema
    scaler: Scaler | None = None
    scatter: tuple[float, ...] | None = None  # of a tree's classes
    resources: Resources = Resources()  # noqa: RUF009

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.plan, self.machines, self.kernel, self.schema.base)

    def pair_values(self, X: Any) -> Array:
        return self._map(X, self._pair_values, self.plan.pairs)[0]

    def choice_and_pair_values(self, X: Any) -> list[Array]:
        def both(rows: Matrix) -> tuple[Array, Array]:
            values = self._predictor.values(rows)
            tally = self._predictor.tally_of(values, split_ties=not self.single_label)
            return self.plan.label_choice(tally), (self.plan.expansion @ values).T

        return self._map(X, both, self.plan.pairs)

    def votes(self, X: Any) -> Array:
        def count(rows: Matrix) -> Array:
            return voting.full_votes(self._pair_values(rows), self.plan.classes)

        return self._map(X, count, self.plan.pairs)[0]

    def decode(self, X: Any, *readings: Callable[[Tally], Array]) -> list[Array]:
        """Several readings of the same votes, in one pass over the rows."""

        def read(rows: Matrix) -> tuple[Array, ...]:
            tally = self._predictor.tally(rows, split_ties=not self.single_label)
            return tuple(reading(tally) for reading in readings)

        return self._map(X, read)

    def best_class(self, X: Any, dag: bool = False) -> Array:
        if dag:
            return self._map(X, self._predictor.walk_dag)[0]
        if self.plan.is_chain:
            return self._map(X, self._predictor.walk_tree)[0]
        return self.decode(X, lambda tally: self.plan.scores(tally).argmax(axis=1))[0]

    def probabilities(self, X: Any) -> Array:
        self.plan.check_probabilities()
        if self.machines.sigmoids is None:
            raise ValueError(
                "the model has no probabilities; train it with probability=True (-b 1)"
            )
        plan = self.plan
        first = plan.duels if plan.has_virtual else 0
        slope, intercept = self.machines.sigmoids[first:].T

        def estimate(rows: Matrix) -> Array:
            wins = sigmoid(self._predictor.values(rows, first).T, slope, intercept)
            return wins if plan.has_virtual else couple(wins, plan.labels)

        return self._map(X, estimate, 0 if plan.has_virtual else plan.labels**2)[0]

    def choice_and_probabilities(
        self, X: Any, top_k: int | None = None, min_labels: int = 0
    ) -> tuple[Array, Array]:
        """As in LibSVM, coupled probabilities choose the label; a virtual label's votes stand."""
        probabilities = self.probabilities(X)
        if not self.plan.has_virtual:
            return voting.top(probabilities, max(top_k or 1, min_labels)), probabilities
        choice = partial(self.plan.label_choice, top_k=top_k, min_labels=min_labels)
        return self.decode(X, choice)[0], probabilities

    def ranking(self, X: Any, probabilities: Array | None = None) -> tuple[Array, Array]:
        """Each row's columns from best to worst, and each label's confidence from 0 to 1."""
        if probabilities is not None and not self.plan.has_virtual:
            return voting.ranking(probabilities), probabilities
        scores, confidences = self.decode(X, self.plan.scores, self.plan.confidences)
        return voting.ranking(scores), confidences if probabilities is None else probabilities

    def _pair_values(self, rows: Matrix) -> Array:
        return np.asarray((self.plan.expansion @ self._predictor.values(rows)).T)

    def _map(self, X: Any, function: Callable[[Matrix], Any], row_size: int = 0) -> list[Array]:
        """Apply `function` batch by batch, and gather each of the arrays that it returns."""
        X = features_of(X, self.schema)
        count, row_size = X.shape[0], max(row_size, self._predictor.row_size)
        if count == 0:
            raise ValueError("X has no rows")

        def run(rows: Matrix) -> tuple[Array, ...]:
            results = function(self.scaler.apply(rows) if self.scaler else rows)
            return results if isinstance(results, tuple) else (results,)

        room = _LARGEST_BATCH_BYTES
        if self.resources.memory_mb is not None:
            room = min(room, self.resources.budget() // (2 * _ARRAYS))
        step = max(1, min(max(_EFFICIENT_ROWS, _BATCH_NUMBERS // row_size), room // (8 * row_size)))
        with serial_blas():
            if count <= step:
                return [np.ascontiguousarray(result) for result in run(X)]
            outputs = [np.empty((count, *each.shape[1:]), each.dtype) for each in run(X[:1])]

        def fill(part: slice) -> None:
            for output, result in zip(outputs, run(X[part]), strict=True):
                output[part] = result

        affordable = max(1, self.resources.budget() // (_ARRAYS * 8 * row_size * step))
        thread_each(
            fill, slices(count, step), min(affordable, self.resources.threads(core_count()))
        )
        return outputs
