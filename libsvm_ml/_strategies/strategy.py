"""What every strategy offers: its subproblems, their place in a LibSVM model, and its voting."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from .._base import OWN_COUNT, Array, LabelCounts, Matrix, Sparse, by_label, dense
from .._data import Labels, Problem
from .._kernels import Kernel
from .voting import Tally, VoteCounter, break_ties, dealt_out, finite_values, pair_index, top


class ClassOrder(NamedTuple):
    columns: Array  # of Y, in the model's order
    scatter: tuple[float, ...] | None = None  # what they were sorted by


class Strategy(ABC):
    """Subproblem m separates label first[m] from second[m].

    The duels of two labels come first. In the others, second[m] is the number of labels: the
    virtual label, or simply the rest. `signs` is labels x rows, as `Problem.signs`.
    """

    name: ClassVar[str]
    has_virtual: ClassVar[bool] = False
    # The size of rho in a subproblem that has rows on one side only.
    certainty: ClassVar[float] = 1.0
    # A cheaper strategy that predicts nearly the same label sets, for the search.
    without_duels: ClassVar[str | None] = None

    def __init__(self, labels: int, single_label: bool) -> None:
        self.labels = labels
        self.single_label = single_label and not self.has_virtual  # of its predictions
        self.classes = labels + self.has_virtual
        self.pairs = self.classes * (self.classes - 1) // 2
        self.first, self.second = self.subproblems()
        self.duels = int((self.second < labels).sum())

    def __len__(self) -> int:
        return len(self.first)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.labels, self.single_label)

    # Training.

    @abstractmethod
    def subproblems(self) -> tuple[Array, Array]:
        """`first` and `second`."""

    def sides(self, signs: Array, which: Array) -> Array:
        """Subproblems x rows: +1, -1, or 0 for a row that takes no part. `which` ascends."""
        sides, second = signs[self.first[which]], self.second[which]
        duels = int(np.searchsorted(which, self.duels))
        sides[:duels] *= sides[:duels] == -signs[second[:duels]]
        return np.asarray(sides)

    def sizes(self, signs: Array, weights: Array | None = None) -> tuple[Array, Array]:
        """How many rows, or what weight, each subproblem has on its two sides."""
        present, absent = row_counts(signs > 0, weights), row_counts(signs < 0, weights)
        positives, negatives = present[self.first], absent[self.first]
        if self.duels:
            first, second = self.first[: self.duels], self.second[: self.duels]
            has = sparse.csr_array(signs > 0, dtype=np.int32)
            others = has if signs.all() else sparse.csr_array(signs >= 0, dtype=np.int32)
            has = has if weights is None else has.multiply(weights[None])
            without = present[:, None] - dense(has @ others.T)
            positives[: self.duels] = without[first, second]
            negatives[: self.duels] = without[second, first]
        return positives, negatives

    def arrange(
        self, X: Matrix, problem: Problem, weights: Array | None, kernel: Kernel
    ) -> ClassOrder:
        """The order of the classes, from the prepared rows X by their weights."""
        return ClassOrder(np.arange(self.labels))

    def balanced_weights(self, counts: Array) -> Array | None:
        """A weight for each label, or None to balance the sides of each subproblem."""
        return None

    def side_weights(self, weights: Array, which: Array, sides: Array, signs: Array) -> Array:
        """Subproblems x 2, from the weights of the labels and of the rest.

        `sides` has each row's own weight, with the sign of its side.
        """
        return np.asarray(weights[np.column_stack([self.first[which], self.second[which]])])

    @property
    def is_one_against_one(self) -> bool:
        """Whether each subproblem is two whole classes, as in stock LibSVM."""
        return self.single_label and self.duels == len(self)

    @property
    def has_two_classes(self) -> bool:
        return self.single_label and self.labels == 2

    @property
    def has_threshold(self) -> bool:
        return self.has_virtual or self.has_two_classes

    def thresholds(self, threshold: Any, labels: Labels, rare: int) -> Array:
        """How much each subproblem's value falls. Of two classes, a number is the `rare` one's."""
        if isinstance(threshold, dict | list):
            threshold = by_label("threshold", threshold, labels, default=0)
        elif self.has_two_classes:
            threshold = np.eye(2)[rare] * threshold
        values: Array = np.zeros(self.labels) + np.array(threshold, dtype=float)
        if self.has_virtual:
            return np.append(np.zeros(self.duels), values)
        if self.has_two_classes:
            return np.asarray((values - values[::-1])[self.first])
        if values.any():
            raise ValueError(
                "a threshold needs two classes, or a virtual label: use calibrated or "
                "binary-relevance"
            )
        return np.zeros(len(self))

    def describe(self, subproblem: int, labels: Sequence[object]) -> str:
        names = [*map(repr, labels), "the virtual label" if self.has_virtual else "the rest"]
        return f"pair ({names[self.first[subproblem]]}, {names[self.second[subproblem]]})"

    # The LibSVM model. Unless a strategy says otherwise, each subproblem is one of its pairs.

    @cached_property
    def expansion(self) -> Sparse:
        """Pairs x subproblems: the model's pairs as sums of decision functions."""
        pairs = pair_index(self.first, self.second, self.classes)
        entries = np.ones(len(self)), (pairs, np.arange(len(self)))
        return sparse.csr_array(entries, shape=(self.pairs, len(self)))

    def block_of(self, subproblems: Array, coefficients: Array) -> Array:
        """The class with which each coefficient is stored."""
        return np.where(coefficients > 0, self.first[subproblems], self.second[subproblems])

    def from_pairs(self, coef: Sparse, rho: Array, block: Array) -> tuple[Sparse, Array]:
        """The reverse of `expansion`. `coef` is pairs x lines, and `block` each line's class."""
        own = pair_index(self.first, self.second, self.classes)
        return coef[own], rho[own]

    def extra_rho(self, rho: Array) -> Array | None:
        """What a file must hold because `from_pairs` cannot find it."""
        return None

    # Voting.

    @abstractmethod
    def scores(self, tally: Tally) -> Array:
        """Rows x labels. Larger is better, and ties remain."""

    def distinct_scores(self, tally: Tally) -> Array:
        return break_ties(self.scores(tally))

    def first_lead(self, tally: Tally) -> Array:
        """With two classes: the value in favour of the first, which a threshold lowers."""
        return np.asarray((tally.values[:, 0] - tally.values[:, 1]) / 2)

    def strengths(self, tally: Tally) -> Array:
        """Rows x labels: values that compare between rows, though they may rank worse."""
        return finite_values(tally)

    def margins(self, tally: Tally, counts: LabelCounts = OWN_COUNT) -> Array:
        """The `strengths` in the order of the `scores`; for label sets, positive if chosen."""
        chosen = None if self.single_label else self.choice(tally, counts)
        return dealt_out(self.strengths(tally), self.scores(tally), chosen)

    def confidences(self, tally: Tally) -> Array:
        """From 0 to 1: the share of its duels that a label won, or else a squashed value."""
        return np.asarray((1 + np.tanh(tally.values)) / 2)

    def choice(self, tally: Tally, counts: LabelCounts = OWN_COUNT) -> Array:
        """The predicted labels as a boolean matrix."""
        return top(self.scores(tally), counts.of_ranking)

    @property
    def only_ranks(self) -> bool:
        """Whether it leaves open how many labels a row has."""
        return not (self.has_virtual or self.single_label)

    def counter(self, which: Array) -> VoteCounter:
        return VoteCounter(
            self.first[which],
            self.second[which],
            self.labels,
            split_ties=not self.single_label,
            only_duels=self.duels == len(self),
        )

    def dag(self, values: Array) -> Array:
        """Each row's class, from the values of subproblems x rows."""
        raise ValueError("the dag decoder gives the one label of a single-label pairwise model")

    def probable_from(self) -> int:
        """The subproblems from this one on give the probabilities."""
        raise ValueError(
            f"{self.name} has no sound probabilities: coupling needs a classifier trained on "
            "each pair of classes; use the strategy pairwise"
        )

    def probabilities(self, wins: Array) -> Array:
        """Rows x labels, from the sigmoids of those subproblems."""
        return wins

    def probable_choice(self, probabilities: Array, counts: LabelCounts) -> Array | None:
        """As in LibSVM, probabilities that compete choose the label. None leaves it to votes."""
        return None


def row_counts(cells: Array, weights: Array | None) -> Array:
    return np.asarray(cells.sum(axis=1) if weights is None else cells @ weights)
