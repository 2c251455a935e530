"""Defines the trained classifier, whose decision values are matrix products on all cores."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._utils.arrays import Array, Matrix, Sparse, dense, density, slices
from .._utils.checks import check_choice
from .._utils.limits import Label, Labels
from .._utils.resources import Resources
from .._utils.threads import serial_blas, thread_each
from .kernels.functions import Kernel, kernel_named
from .kernels.products import DENSE_ABOVE
from .merger import DecisionFunctions
from .options import LabelCounts, checked_threshold
from .probabilities import sigmoid
from .strategies import Strategy, strategy_named
from .voting import Tally, full_votes, ranking

_SLAB = 2048  # subproblems evaluated at once
_SMALL = 2**23  # entries of a matrix that may be made dense without a thought
# A batch has about this many numbers in its largest array, so that they stay in cache, but
# enough rows for matrix products to be efficient. A few such arrays exist at a time.
_BATCH_NUMBERS, _EFFICIENT_ROWS, _LARGEST_BATCH_BYTES, _ARRAYS = 2**18, 128, 2**26, 4
_LONG_ROW = 8192  # numbers; no batch then stays in cache, and BLAS likes a longer one


@dataclass(frozen=True, eq=False, kw_only=True)
class Classifier:
    """Holds everything that a trained model consists of. Its methods take a matrix of features."""

    strategy: Strategy
    functions: DecisionFunctions
    svm_type: str
    kernel: Kernel
    labels: Labels
    numbers: tuple[int, ...]  # LibSVM's label of each class, the virtual one included
    base: int = 1  # LibSVM's index of the first column
    scatter: tuple[float, ...] | None = None  # of a tree's classes
    min_labels: int = 0  # unless a prediction asks for another count
    rare: int = -1  # of two classes, the one whose threshold a number moves
    is_shifted: bool = False  # a threshold was moved
    compacted_from: int | None = None  # so many support vectors
    sample: Sparse | None = None  # of those, if the vectors are now slopes, and no longer rows
    resources: Resources = Resources()

    def plain(self) -> dict[str, Any]:
        state = {each.name: getattr(self, each.name) for each in fields(self)}
        return state | {
            "strategy": self.strategy.name,
            "single_label": self.strategy.single_label,
            "functions": dict(vars(self.functions)),
            "kernel": self.kernel.plain(),
            "resources": dict(vars(self.resources)),
        }

    @classmethod
    def from_plain(cls, state: dict[str, Any]) -> Classifier:
        state = dict(state)
        single_label = state.pop("single_label")
        functions = DecisionFunctions(**state["functions"])  # earlier releases kept steps in bytes
        objects: dict[str, Any] = {
            "strategy": strategy_named(state["strategy"], len(state["labels"]), single_label),
            "functions": replace(
                functions, vectors=functions.vectors.astype(np.float64, copy=False)
            ),
            "kernel": kernel_named(**state["kernel"]),
            "resources": Resources(**state["resources"]),
        }
        return cls(**state | objects)

    def summary(self) -> str:
        return (
            f"{self.strategy.name}, {len(self.labels)} labels, {self.kernel.name} kernel, "
            f"{self.functions.vectors.shape[0]} support vectors"
        )

    def with_threshold(self, threshold: Any) -> Classifier:
        """Copy the classifier with its thresholds raised by these amounts."""
        by = self.strategy.thresholds(checked_threshold(threshold), self.labels, self.rare)
        if not by.any():
            return self
        return replace(self, functions=self.functions.lowered(by), is_shifted=True)

    def counts(self, top_k: int | None = None, min_labels: int | None = None) -> LabelCounts:
        if min_labels is None:
            min_labels = self.min_labels if top_k is None else 0
        return LabelCounts(top_k, min_labels)

    def in_one_pass(
        self, X: Matrix, read: Callable[[Evaluated], list[Array]], row_size: int = 0
    ) -> list[Array]:
        """Compute several results from the same kernel values.

        `row_size` is how many numbers `read` holds for a row, beside those of voting.
        """
        row_size = max(row_size, self._predictor.row_size)
        return _map_batches(
            lambda rows: read(Evaluated(self, self._predictor, rows)), X, row_size, self.resources
        )

    def decode(self, X: Matrix, *readings: Callable[[Tally], Array]) -> list[Array]:
        """Compute several results from the same votes."""
        return self.in_one_pass(X, lambda rows: [reading(rows.tally) for reading in readings])

    def pair_values(self, X: Matrix) -> Array:
        return self.in_one_pass(X, lambda rows: [rows.pair_values], self.strategy.pairs)[0]

    def choice_and_pair_values(self, X: Matrix) -> list[Array]:
        def both(rows: Evaluated) -> list[Array]:
            values = rows.pair_values  # first, so that the votes are counted from them
            return [self.strategy.choice(rows.tally, self.counts()), values]

        return self.in_one_pass(X, both, self.strategy.pairs)

    def margins(self, X: Matrix, counts: LabelCounts) -> Array:
        return self.decode(X, partial(self.strategy.margins, counts=counts))[0]

    def votes(self, X: Matrix) -> Array:
        def count(rows: Evaluated) -> list[Array]:
            return [full_votes(rows.pair_values, self.strategy.classes)]

        return self.in_one_pass(X, count, self.strategy.pairs)[0]

    def choice(self, X: Matrix, counts: LabelCounts) -> Array:
        return self.decode(X, partial(self.strategy.choice, counts=counts))[0]

    def predict(self, X: Matrix, counts: LabelCounts, decoder: str) -> Array:
        """Predict one label for each row with a single-label model, and else a boolean matrix."""
        check_choice("decoder", decoder, ("vote", "dag"))
        if self.strategy.single_label and counts.top_k is None and counts.of_ranking == 1:
            return np.array(self.labels)[self.best_column(X, decoder)]
        if decoder == "dag":
            raise ValueError("the dag decoder gives the one label of a single-label pairwise model")
        return self.choice(X, counts)

    def ranked_choice(self, X: Matrix, counts: LabelCounts) -> list[list[Label]]:
        """List each row's predicted labels, the best first."""
        strategy = self.strategy
        chosen, scores = self.decode(X, partial(strategy.choice, counts=counts), strategy.scores)
        rows = zip(chosen, ranking(scores), strict=True)
        return [[self.labels[at] for at in order[own[order]].tolist()] for own, order in rows]

    def best_column(self, X: Matrix, decoder: str = "vote") -> Array:
        check_choice("decoder", decoder, ("vote", "dag"))
        strategy = self.strategy
        if decoder == "vote":
            return self.decode(X, lambda tally: strategy.scores(tally).argmax(axis=1))[0]
        return self.in_one_pass(X, lambda rows: [strategy.dag(rows.values)], len(strategy))[0]

    def probabilities(self, X: Matrix) -> Array:
        return self.in_one_pass(X, lambda rows: [rows.probabilities], self.probability_size())[0]

    def choice_and_probabilities(self, X: Matrix, counts: LabelCounts) -> list[Array]:
        def both(rows: Evaluated) -> list[Array]:
            return [rows.probable_choice(counts), rows.probabilities]

        return self.in_one_pass(X, both, self.probability_size())

    def probability_size(self) -> int:
        """Count the numbers that a row's probabilities take. Fail if the model has none."""
        first = self.strategy.probable_from()
        if self.functions.sigmoids is None:
            raise ValueError(
                "the model has no probabilities; train it with probability=True (-b 1)"
            )
        return 2 * (len(self.strategy) - first)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.strategy, self.functions, self.kernel, self.base)


class Evaluated:
    """Holds one batch's kernel values, and derives each result from them when it is asked for."""

    def __init__(self, classifier: Classifier, predictor: Predictor, X: Matrix) -> None:
        self._classifier, self._strategy = classifier, classifier.strategy
        self._predictor, self._inputs = predictor, predictor.inputs(X)
        # Not `cached_property`, whose lock all instances share before Python 3.12.
        self._values: Array | None = None
        self._tally: Tally | None = None
        self._probabilities: Array | None = None

    @property
    def values(self) -> Array:
        """Give the decision values, as subproblems by rows."""
        if self._values is None:
            self._values = self._predictor.values(self._inputs)
        return self._values

    @property
    def tally(self) -> Tally:
        if self._tally is None:
            if self._values is None:  # counting needs only some of them at a time
                self._tally = self._predictor.tally(self._inputs)
            else:
                self._tally = self._predictor.tally_of(self._values)
        return self._tally

    @property
    def pair_values(self) -> Array:
        return np.asarray((self._strategy.expansion @ self.values).T)

    @property
    def probabilities(self) -> Array:
        if self._probabilities is None:
            first, sigmoids = self._strategy.probable_from(), self._classifier.functions.sigmoids
            assert sigmoids is not None
            values = self._predictor.values(self._inputs, first) if first else self.values
            wins = sigmoid(values.T, *sigmoids[first:].T)
            self._probabilities = self._strategy.probabilities(wins)
        return self._probabilities

    def probable_choice(self, counts: LabelCounts) -> Array:
        """Choose the labels by their probabilities, where the strategy and its thresholds allow."""
        chosen = None
        if not self._classifier.is_shifted:
            chosen = self._strategy.probable_choice(self.probabilities, counts)
        return self._strategy.choice(self.tally, counts) if chosen is None else chosen

    def ranking(self, by_probability: bool) -> list[Array]:
        """Rank each row's columns, the best first, and give each a confidence from 0 to 1."""
        strategy = self._strategy
        if by_probability and not strategy.has_virtual:
            return [ranking(self.probabilities), self.probabilities]
        confidences = self.probabilities if by_probability else strategy.confidences(self.tally)
        return [ranking(strategy.scores(self.tally)), confidences]


class Predictor:
    """Evaluates the decision functions on one batch of rows."""

    def __init__(
        self, strategy: Strategy, functions: DecisionFunctions, kernel: Kernel, base: int
    ) -> None:
        self._strategy, self._functions, self._kernel = strategy, functions, kernel
        self._space = kernel.space(functions.vectors, base)
        self._vectors, self._constant = self._space.reference, functions.constant
        count, duels, width = len(strategy), strategy.duels, len(self._space.columns)
        # A linear function is one weight vector, unless those would outgrow what they replace.
        self._collapsed = kernel.is_linear and count * width <= max(_SMALL, functions.coef.nnz)
        parts = slices(duels, _SLAB)
        if count > duels or not parts:
            parts.append(slice(duels, count))
        self._slabs = [(part, self._weights(part), strategy.counter(np.r_[part])) for part in parts]
        # How many numbers one row needs at a time.
        self.row_size = max(1, len(self._vectors), width, strategy.labels, min(duels, _SLAB))

    def values(self, inputs: Matrix, first: int = 0) -> Array:
        """Compute the decision values, as subproblems by rows, from subproblem `first` on."""
        slabs = [slab for slab in self._slabs if slab[0].start >= first]
        return np.vstack([self._apply(part, weights, inputs) for part, weights, _ in slabs])

    def tally(self, inputs: Matrix) -> Tally:
        return self._count(lambda part, weights: self._apply(part, weights, inputs))

    def tally_of(self, values: Array) -> Tally:
        return self._count(lambda part, _: values[part])

    def _count(self, values_of: Callable[[slice, Matrix], Array]) -> Tally:
        tallies = (
            counter.count(values_of(part, weights), self._constant[part])
            for part, weights, counter in self._slabs
        )
        return sum(tallies, next(tallies))

    def _weights(self, part: slice) -> Matrix:
        coef = self._functions.by_vector(part)
        if self._collapsed:
            return np.asfortranarray(dense(coef @ self._vectors.rows))
        strategy = self._strategy
        affordable = part.start >= strategy.duels or len(strategy) * coef.shape[1] <= _SMALL
        return coef.toarray() if affordable and density(coef) > DENSE_ABOVE else coef

    def inputs(self, X: Matrix) -> Matrix:
        """Compute what the decision functions weigh, which is nearly always kernel values."""
        rows = self._space.place(X)
        return rows.rows.T if self._collapsed else self._kernel.between(self._vectors, rows)

    def _apply(self, part: slice, weights: Matrix, inputs: Matrix) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            values: Array = weights @ inputs
        values -= self._functions.rho[part, None]
        if not np.isfinite(values).all():
            raise ValueError(
                "the kernel overflows on these rows; scale them like the training rows"
            )
        return values


def _map_batches(
    function: Callable[[Matrix], Sequence[Array]], X: Matrix, row_size: int, resources: Resources
) -> list[Array]:
    """Gather each of the arrays that `function` returns. A row needs `row_size` numbers."""
    count = X.shape[0]
    if count == 0:
        return [
            each[:0]
            for each in _map_batches(function, np.zeros((1, X.shape[1])), row_size, resources)
        ]
    room = _LARGEST_BATCH_BYTES
    if resources.memory_mb is not None:
        room = min(room, resources.budget() // (2 * _ARRAYS))
    efficient = _EFFICIENT_ROWS * (3 if row_size > _LONG_ROW else 1)
    step = max(1, min(max(efficient, _BATCH_NUMBERS // row_size), room // (8 * row_size)))
    with serial_blas():
        if count <= step:
            return [np.ascontiguousarray(result) for result in function(X)]
        # The last row shows the shapes of the results.
        outputs = [each.repeat(count, axis=0) for each in function(X[count - 1 :])]

    def fill(part: slice) -> None:
        for output, result in zip(outputs, function(X[part]), strict=True):
            output[part] = result

    affordable = max(1, resources.budget() // (_ARRAYS * 8 * row_size * step))
    thread_each(fill, slices(count - 1, step), min(affordable, resources.threads()))
    return outputs
