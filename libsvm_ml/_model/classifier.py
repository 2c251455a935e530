"""Everything that a trained model consists of, and its predictions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._base import AS_STORED, Array, LabelCounts, Matrix, check_choice, checked_threshold
from .._data import Encoding, Labels, features_for
from .._kernels import Kernel, kernel_named
from .._runtime import Resources
from .._strategies import Strategy, Tally, full_votes, ranking, sigmoid, strategy_named
from .merger import DecisionFunctions
from .predictor import Predictor, map_batches


@dataclass(frozen=True, eq=False, kw_only=True)
class Classifier:
    strategy: Strategy
    functions: DecisionFunctions
    svm_type: str
    kernel: Kernel
    labels: Labels
    numbers: tuple[int, ...]  # LibSVM's label of each class, the virtual one included
    encoding: Encoding
    scatter: tuple[float, ...] | None = None  # of a tree's classes
    min_labels: int = 0  # unless a prediction asks for another count
    rare: int = -1  # of two classes, the one whose threshold a number moves
    is_shifted: bool = False  # a threshold was moved
    resources: Resources = Resources()

    def plain(self) -> dict[str, Any]:
        return {
            "strategy": self.strategy.name,
            "single_label": self.strategy.single_label,
            "functions": dict(vars(self.functions)),
            "svm_type": self.svm_type,
            "kernel": self.kernel.plain(),
            "labels": self.labels,
            "numbers": self.numbers,
            **self.encoding.plain(),
            "scatter": self.scatter,
            "min_labels": self.min_labels,
            "rare": self.rare,
            "is_shifted": self.is_shifted,
            "resources": dict(vars(self.resources)),
        }

    @classmethod
    def from_plain(cls, state: dict[str, Any]) -> Classifier:
        state = dict(state)
        single_label = state.pop("single_label")
        objects: dict[str, Any] = {
            "strategy": strategy_named(state["strategy"], len(state["labels"]), single_label),
            "functions": DecisionFunctions(**state["functions"]),
            "kernel": kernel_named(**state["kernel"]),
            "encoding": Encoding.from_plain(state.pop("schema"), state.pop("scaler")),
            "resources": Resources(**state["resources"]),
        }
        return cls(**state | objects)

    def summary(self) -> str:
        return (
            f"{self.strategy.name}, {len(self.labels)} labels, {self.kernel.name} kernel, "
            f"{self.functions.vectors.shape[0]} support vectors"
        )

    def with_threshold(self, threshold: Any) -> Classifier:
        """With each label's value against the virtual label, or the other class, so much lower."""
        by = self.strategy.thresholds(checked_threshold(threshold), self.labels, self.rare)
        if not by.any():
            return self
        return replace(self, functions=self.functions.lowered(by), is_shifted=True)

    def counts(self, top_k: int | None = None, min_labels: int = AS_STORED) -> LabelCounts:
        is_stored = min_labels is AS_STORED and top_k is None
        return LabelCounts(top_k, self.min_labels if is_stored else min_labels)

    def features(self, X: Any) -> Matrix:
        return self.encoding.apply(features_for(X, self.encoding))

    def pair_values(self, X: Any) -> Array:
        return self._map(X, lambda rows: [self._pair_values(rows)], self.strategy.pairs)[0]

    def choice_and_pair_values(self, X: Any) -> list[Array]:
        def both(rows: Matrix) -> list[Array]:
            values = self._predictor.values(rows)
            chosen = self.strategy.choice(self._predictor.tally_of(values), self.counts())
            return [chosen, (self.strategy.expansion @ values).T]

        return self._map(X, both, self.strategy.pairs)

    def margins(self, X: Any, counts: LabelCounts) -> Array:
        return self.decode(X, partial(self.strategy.margins, counts=counts))[0]

    def votes(self, X: Any) -> Array:
        def count(rows: Matrix) -> list[Array]:
            return [full_votes(self._pair_values(rows), self.strategy.classes)]

        return self._map(X, count, self.strategy.pairs)[0]

    def decode(self, X: Any, *readings: Callable[[Tally], Array]) -> list[Array]:
        """Several readings of the same votes, in one pass over the rows."""

        def read(rows: Matrix) -> list[Array]:
            tally = self._predictor.tally(rows)
            return [reading(tally) for reading in readings]

        return self._map(X, read)

    def choice(self, X: Any, counts: LabelCounts) -> Array:
        return self.decode(X, partial(self.strategy.choice, counts=counts))[0]

    def best_column(self, X: Any, decoder: str = "vote") -> Array:
        check_choice("decoder", decoder, ("vote", "dag"))
        strategy = self.strategy
        if decoder == "vote":
            return self.decode(X, lambda tally: strategy.scores(tally).argmax(axis=1))[0]
        return self._map(
            X, lambda rows: [strategy.dag(self._predictor.values(rows))], len(strategy)
        )[0]

    def probabilities(self, X: Any) -> Array:
        strategy, first = self.strategy, self.strategy.probable_from()
        if self.functions.sigmoids is None:
            raise ValueError(
                "the model has no probabilities; train it with probability=True (-b 1)"
            )
        slope, intercept = self.functions.sigmoids[first:].T

        def estimate(rows: Matrix) -> list[Array]:
            wins = sigmoid(self._predictor.values(rows, first).T, slope, intercept)
            return [strategy.probabilities(wins)]

        return self._map(X, estimate, 2 * len(slope))[0]

    def choice_and_probabilities(self, X: Any, counts: LabelCounts) -> list[Array]:
        probabilities = self.probabilities(X)
        chosen = None if self.is_shifted else self.strategy.probable_choice(probabilities, counts)
        return [self.choice(X, counts) if chosen is None else chosen, probabilities]

    def ranking(self, X: Any, probabilities: Array | None = None) -> tuple[Array, Array]:
        """Each row's columns from best to worst, and each label's confidence from 0 to 1."""
        if probabilities is not None and not self.strategy.has_virtual:
            return ranking(probabilities), probabilities
        scores, confidences = self.decode(X, self.strategy.scores, self.strategy.confidences)
        return ranking(scores), confidences if probabilities is None else probabilities

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.strategy, self.functions, self.kernel, self.encoding.base)

    def _pair_values(self, rows: Matrix) -> Array:
        return np.asarray((self.strategy.expansion @ self._predictor.values(rows)).T)

    def _map(
        self, X: Any, function: Callable[[Matrix], list[Array]], row_size: int = 0
    ) -> list[Array]:
        def run(rows: Matrix) -> list[Array]:
            return function(self.encoding.scaled(rows))

        X = self.encoding.unscaled(features_for(X, self.encoding))
        return map_batches(run, X, max(row_size, self._predictor.row_size), self.resources)
