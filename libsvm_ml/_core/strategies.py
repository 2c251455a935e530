"""Defines the strategies: their binary subproblems, their place in a model, and their votes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from .._utils.arrays import (
    Array,
    Matrix,
    Sparse,
    dense,
    entry_rows,
    keep_entries,
    narrowed,
    slices,
    squared_norms,
)
from .._utils.containers import by_label
from .._utils.limits import MAX_TRAINED_PAIRS, Labels
from .kernels.functions import Kernel
from .options import OWN_COUNT, LabelCounts
from .probabilities import couple
from .voting import (
    Tally,
    VoteCounter,
    break_ties,
    capped_in_order,
    dealt_out,
    duel_votes,
    finite_values,
    graded_votes,
    pair_index,
    top,
)


class ClassOrder(NamedTuple):
    columns: Array  # of Y, in the model's order
    scatter: tuple[float, ...] | None = None  # what they were sorted by


class Strategy:
    """A strategy lists binary subproblems. Subproblem m separates label first[m] from second[m].

    The duels of two labels come first. In the others, second[m] is the number of labels: the
    virtual label, or simply the rest. Unless a strategy says otherwise, each label faces the rest,
    and is scored by that value. `signs` is labels x rows, as in a `TrainingSet`.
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
        self.classes = labels + 1 if self.has_virtual else labels
        self.pairs = self.classes * (self.classes - 1) // 2
        self.first, self.second = self.subproblems()
        self.duels = int((self.second < labels).sum())

    def __len__(self) -> int:
        return len(self.first)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.labels, self.single_label)

    # Training.

    def subproblems(self) -> tuple[Array, Array]:
        """Give the labels on the `first` and on the `second` side of each subproblem."""
        return np.arange(self.labels), np.full(self.labels, self.labels)

    def sides(self, signs: Array, which: Array) -> Array:
        """Give each row's side in each subproblem: +1, -1, or 0 if it takes no part.

        `which` ascends.
        """
        sides, second = signs[self.first[which]], self.second[which]
        duels = int(np.searchsorted(which, self.duels))
        # A row takes part in a duel if it has exactly one of the two labels.
        sides[:duels] = np.where(sides[:duels] == -signs[second[:duels]], sides[:duels], 0)
        return np.asarray(sides)

    def sizes(self, signs: Array, weights: Array | None = None) -> tuple[Array, Array]:
        """Count the rows, or their weight, on the two sides of each subproblem."""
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
        self, X: Matrix, signs: Array, labels: Labels, weights: Array | None, kernel: Kernel
    ) -> ClassOrder:
        """Choose the order of the classes, from the encoded rows X and their weights."""
        return ClassOrder(np.arange(self.labels))

    def balanced_weights(self, counts: Array) -> Array | None:
        """Give a weight for each label, or None to balance the sides of each subproblem."""
        return None

    def side_weights(self, weights: Array, which: Array, sides: Array, signs: Array) -> Array:
        """Give the weights of each subproblem's sides, from those of the labels and the rest.

        `sides` has each row's own weight, with the sign of its side.
        """
        return np.asarray(weights[np.column_stack([self.first[which], self.second[which]])])

    @property
    def is_one_against_one(self) -> bool:
        """Tell whether each subproblem is two whole classes, as in stock LibSVM."""
        return self.single_label and self.duels == len(self)

    @property
    def has_two_classes(self) -> bool:
        return self.single_label and self.labels == 2

    @property
    def has_threshold(self) -> bool:
        return self.has_virtual or self.has_two_classes

    def label_thresholds(self, threshold: Any, labels: Labels, rare: int) -> Array:
        """Give a threshold for each label.

        With two classes, a single number belongs to the `rare` one.
        """
        if isinstance(threshold, dict | list):
            threshold = by_label("threshold", threshold, labels, default=0)
        elif self.has_two_classes:
            threshold = np.eye(2)[rare] * threshold
        return np.asarray(np.zeros(self.labels) + np.array(threshold, dtype=float))

    def thresholds(self, threshold: Any, labels: Labels, rare: int) -> Array:
        """Give the amount by which each subproblem's value falls."""
        values = self.label_thresholds(threshold, labels, rare)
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
        """Express the pairs as sums of decision functions, in a matrix of pairs by subproblems."""
        pairs = pair_index(self.first, self.second, self.classes)
        entries = np.ones(len(self)), (pairs, np.arange(len(self)))
        return sparse.csr_array(entries, shape=(self.pairs, len(self)))

    @property
    def has_one_section(self) -> bool:
        """Tell whether all pairs have the last class, whose section then holds all vectors."""
        return False

    def section_of(self, subproblems: Array, coefficients: Array) -> Array:
        """Give the class with which each coefficient is stored."""
        if self.has_one_section:
            return self.second[subproblems]
        return np.where(coefficients > 0, self.first[subproblems], self.second[subproblems])

    def from_pairs(self, coef: Sparse, rho: Array, section: Array) -> tuple[Sparse, Array]:
        """Undo `expansion`.

        `coef` has the shape pairs by lines, and `section` holds each line's class.
        """
        own = pair_index(self.first, self.second, self.classes)
        return coef[own], rho[own]

    def extra_rho(self, rho: Array) -> Array | None:
        """Give the values of rho that a file must hold because `from_pairs` cannot find them."""
        return None

    # Voting.

    def scores(self, tally: Tally) -> Array:
        """Score each label in each row. Larger is better, and ties remain."""
        return finite_values(tally.values)

    def distinct_scores(self, tally: Tally) -> Array:
        return break_ties(self.scores(tally))

    def first_lead(self, tally: Tally) -> Array:
        """Give the value in favour of the first of two classes, which a threshold lowers."""
        return np.asarray((tally.values[:, 0] - tally.values[:, 1]) / 2)

    def strengths(self, tally: Tally) -> Array:
        """Give values for each label that compare between rows, though they may rank worse."""
        return finite_values(tally.values)

    def ordered_strengths(self, tally: Tally) -> Array:
        return dealt_out(self.strengths(tally), self.scores(tally), None)

    def class_margins(self, tally: Tally) -> Array:
        """Give each class's value in its closest duel, or against the rest."""
        return finite_values(tally.values)

    def margins(self, tally: Tally, counts: LabelCounts = OWN_COUNT) -> Array:
        """Give values that compare between rows, in the order of the `scores`."""
        if self.single_label:
            return capped_in_order(self.class_margins(tally), self.scores(tally))
        return dealt_out(self.strengths(tally), self.scores(tally), self.choice(tally, counts))

    def confidences(self, tally: Tally) -> Array:
        """Give each label's share of won duels, or else its value squashed between 0 and 1."""
        return np.asarray((1 + np.tanh(tally.values)) / 2)

    def choice(self, tally: Tally, counts: LabelCounts = OWN_COUNT) -> Array:
        """Give the predicted labels as a boolean matrix."""
        return top(self.scores(tally), counts.of_ranking)

    @property
    def only_ranks(self) -> bool:
        """Tell whether the strategy leaves open how many labels a row has."""
        return not (self.has_virtual or self.single_label)

    def counter(self, which: Array) -> VoteCounter:
        return VoteCounter(
            self.first[which],
            self.second[which],
            self.labels,
            of_classes=self.single_label,
            only_duels=self.duels == len(self),
        )

    def dag(self, values: Array) -> Array:
        """Find each row's class by the DAG, from values in the shape subproblems by rows."""
        raise ValueError("the dag decoder gives the one label of a single-label pairwise model")

    def probable_from(self) -> int:
        """Give the first of the subproblems from which the probabilities are computed."""
        raise ValueError(
            f"{self.name} has no sound probabilities: coupling needs a classifier trained on "
            "each pair of classes; use the strategy pairwise"
        )

    def probabilities(self, wins: Array) -> Array:
        """Compute each label's probability in each row, from the sigmoids of the subproblems."""
        return wins

    def probable_choice(self, probabilities: Array, counts: LabelCounts) -> Array | None:
        """Choose the likeliest of competing classes, as LibSVM does.

        None leaves the choice to the votes.
        """
        return None


def row_counts(cells: Array, weights: Array | None) -> Array:
    return np.asarray(cells.sum(axis=1) if weights is None else cells @ weights)


class Pairwise(Strategy):
    """Trains a duel for each pair of labels.

    This is one-against-one or, on multilabel data, a ranking.
    """

    name = "pairwise"

    def subproblems(self) -> tuple[Array, Array]:
        return all_duels(self.labels)

    def balanced_weights(self, counts: Array) -> Array | None:
        """Balance classes by scikit-learn's rule."""
        if not self.single_label:
            return None
        return np.asarray(counts.sum() / (np.count_nonzero(counts) * np.where(counts, counts, 1)))

    def scores(self, tally: Tally) -> Array:
        return duel_votes(tally)

    def strengths(self, tally: Tally) -> Array:
        graded = graded_votes(self.scores(tally), tally.values)
        # A ranker predicts its best label, which has usually won all of its duels.
        return graded if self.single_label else graded - (self.labels - 1.5)

    def class_margins(self, tally: Tally) -> Array:
        return finite_values(tally.values if tally.closest is None else tally.closest)

    def confidences(self, tally: Tally) -> Array:
        return duel_votes(tally) / max(1, self.labels - 1)

    def dag(self, values: Array) -> Array:
        """Let the first and the last candidate duel, and drop the loser, until one is left."""
        if not self.single_label:
            return super().dag(values)
        rows = np.arange(values.shape[1])
        low, high = np.zeros_like(rows), np.full_like(rows, self.labels - 1)
        for _ in range(self.labels - 1):
            first_wins = values[pair_index(low, high, self.labels), rows] > 0
            low, high = np.where(first_wins, low, low + 1), np.where(first_wins, high - 1, high)
        return low

    def probable_from(self) -> int:
        return 0

    def probabilities(self, wins: Array) -> Array:
        return couple(wins, self.labels)

    def probable_choice(self, probabilities: Array, counts: LabelCounts) -> Array:
        return top(probabilities, counts.of_ranking)


class BinaryRelevance(Strategy):
    """Trains each label against the virtual label, which has all rows without that label."""

    name = "binary-relevance"
    has_virtual = True

    @property
    def has_one_section(self) -> bool:
        return not self.duels

    def label_set(self, tally: Tally) -> Array:
        return tally.values > 0

    def choice(self, tally: Tally, counts: LabelCounts = OWN_COUNT) -> Array:
        if counts.top_k is not None:
            return super().choice(tally, counts)
        chosen = self.label_set(tally)
        if counts.min_labels and len(few := np.flatnonzero(chosen.sum(axis=1) < counts.min_labels)):
            chosen[few] |= top(self.scores(tally[few]), counts.min_labels)
        return chosen

    def probable_from(self) -> int:
        return self.duels


class Calibrated(BinaryRelevance):
    """Calibrated label ranking trains all duels, and a virtual label that cuts the ranking."""

    name = "calibrated"
    without_duels = "binary-relevance"

    def subproblems(self) -> tuple[Array, Array]:
        first, second = np.hstack([all_duels(self.labels), super().subproblems()])
        return first, second

    def scores(self, tally: Tally) -> Array:
        # The value moves a score by less than a quarter, so it only orders equal votes.
        return np.asarray(_votes(tally) + np.arctan(tally.values) / 8)

    def label_set(self, tally: Tally) -> Array:
        return np.asarray(_votes(tally) >= _virtual_votes(tally))

    def confidences(self, tally: Tally) -> Array:
        return _votes(tally) / self.labels


def _votes(tally: Tally) -> Array:
    return np.asarray(duel_votes(tally) + (1 + np.sign(tally.values)) / 2)


def _virtual_votes(tally: Tally) -> Array:
    return np.asarray((1 - np.sign(tally.values)).sum(axis=1, keepdims=True) / 2)


def all_duels(labels: int) -> tuple[Array, Array]:
    if labels * (labels - 1) // 2 > MAX_TRAINED_PAIRS:
        raise ValueError(
            f"{labels:,} labels make more than {MAX_TRAINED_PAIRS:,} pairs; "
            "use the strategy binary-relevance or one-vs-rest"
        )
    first, second = np.triu_indices(labels, 1)
    return first, second


class OnePerClass(Strategy):
    """Class i has one decision function f_i, and all of its vectors stand in section i."""

    pair_weights: ClassVar[tuple[float, float]]  # of f_i and f_j in pair (i, j)

    def __init__(self, labels: int, single_label: bool) -> None:
        if not single_label:
            raise ValueError(
                f"{self.name} needs exactly one label in each row; "
                "for multilabel data use calibrated or binary-relevance"
            )
        super().__init__(labels, single_label)

    @cached_property
    def expansion(self) -> Sparse:
        subproblems = np.concatenate(np.triu_indices(self.classes, 1))
        weights = np.repeat(self.pair_weights, self.pairs)
        pairs, used = np.tile(np.arange(self.pairs), 2), weights != 0
        entries = weights[used], (pairs[used], subproblems[used])
        return sparse.csr_array(entries, shape=(self.pairs, len(self)))

    def section_of(self, subproblems: Array, coefficients: Array) -> Array:
        return np.asarray(self.first[subproblems])

    def from_pairs(self, coef: Sparse, rho: Array, section: Array) -> tuple[Sparse, Array]:
        """Read f_i where class i faces the last class, and the last function where it faces
        the first.
        """
        last = self.classes - 1
        if not last:
            return sparse.csr_array((len(self), coef.shape[1])), np.zeros(len(self))
        facing = pair_index(np.arange(last), last, self.classes)
        coef = sparse.vstack([coef[facing], -coef[facing[:1]]], format="csr")[: len(self)]
        own = keep_entries(coef, section[coef.indices] == entry_rows(coef))
        return own, np.append(rho[facing], 0)[: len(self)]

    def extra_rho(self, rho: Array) -> Array:
        """Give every function's rho, since the pairs may hold only differences."""
        return rho


class OneVsRest(OnePerClass):
    """Trains each class against all others, and the largest value wins."""

    name = "one-vs-rest"
    pair_weights = 1.0, -1.0
    certainty = 1e30  # in stock LibSVM too, a class without rows must lose to any trained value


class Tree(OnePerClass):
    """Trains the binary tree of Guo and Wang (2009), which is ordered by the classes' scatter.

    Node i separates class i from all later classes, and the first yes decides.
    """

    name = "tree"
    pair_weights = 1.0, 0.0

    def subproblems(self) -> tuple[Array, Array]:
        return np.arange(self.labels - 1), np.full(self.labels - 1, self.labels)

    def sides(self, signs: Array, which: Array) -> Array:
        later = signs.argmax(axis=0) > which[:, None]
        return np.asarray((signs[which] > 0).view(np.int8) - later.view(np.int8))

    def sizes(self, signs: Array, weights: Array | None = None) -> tuple[Array, Array]:
        counts = row_counts(signs > 0, weights)
        return counts[:-1], counts.sum() - np.cumsum(counts)[:-1]

    def side_weights(self, weights: Array, which: Array, sides: Array, signs: Array) -> Array:
        """Weigh each node's sides.

        The rest takes its rows' mean weight, or the last class's weight would count nowhere.
        """
        rest, of_row = np.maximum(0, -sides), weights[signs.argmax(axis=0)]
        return np.column_stack(
            [weights[which], rest @ of_row / np.maximum(1e-300, rest.sum(axis=1))]
        )

    def arrange(
        self, X: Matrix, signs: Array, labels: Labels, weights: Array | None, kernel: Kernel
    ) -> ClassOrder:
        kernel.require_features("the tree orders classes by their features")
        members = np.where(signs > 0, 1.0 if weights is None else weights, 0.0)
        ratios, present = _scatter_ratios(X, members), members.sum(axis=1) > 0
        order = sorted(range(self.labels), key=lambda c: (present[c], -ratios[c], labels[c]))
        return ClassOrder(np.array(order), tuple(ratios[order].tolist()))

    def scores(self, tally: Tally) -> Array:
        """Count votes.

        Node i decides every pair (i, j), so the first that says yes has the most.
        """
        yes = tally.values > 0
        later = np.arange(self.labels)[::-1]
        earlier_noes: Array = np.cumsum(~yes, axis=1) - ~yes
        return np.asarray(np.where(yes, later, 0) + earlier_noes, dtype=np.float64)

    def first_lead(self, tally: Tally) -> Array:
        return tally.values[:, 0]

    def strengths(self, tally: Tally) -> Array:
        values = np.nan_to_num(tally.values, posinf=1, neginf=-1)
        later, earlier = np.arange(self.labels)[::-1], np.cumsum(values, axis=1) - values
        return graded_votes(self.scores(tally), values * later - earlier)

    def class_margins(self, tally: Tally) -> Array:
        """Give each class's margin.

        It must win at its own node, and every earlier node must say no.
        """
        nodes = tally.values[:, :-1]
        own = np.pad(nodes, ((0, 0), (0, 1)), constant_values=np.inf)
        earlier = np.pad(-nodes, ((0, 0), (1, 0)), constant_values=np.inf)
        return finite_values(np.minimum(own, np.minimum.accumulate(earlier, axis=1)))

    def confidences(self, tally: Tally) -> Array:
        return self.scores(tally) / max(1, self.labels - 1)


def _scatter_ratios(X: Matrix, members: Array) -> Array:
    """Compute each class's ratio of between to within scatter, which is infinite without scatter.

    A class without rows is infinite too: its node always says no, and must come early to lose.
    `members` is classes x rows: a row's weight in its own class, and else 0.
    """
    X = narrowed(X)[0]
    present = np.flatnonzero(members.any(axis=1))
    means, within = np.zeros((len(present), X.shape[1])), np.zeros(len(present))
    step = max(1, 2**22 // max(1, X.shape[1]))
    for at, label in enumerate(present):
        own = np.flatnonzero(members[label])
        rows, weights = X[own], members[label, own]
        parts = slices(rows.shape[0], step)
        # Offsets from one of the rows, so that identical rows have exactly no scatter.
        anchor = dense(rows[:1])[0] * 1.0
        offsets = sum(weights[part] @ (dense(rows[part]) - anchor) for part in parts)
        means[at] = anchor + offsets / weights.sum()
        lengths = [np.sqrt(squared_norms(dense(rows[part]) - means[at])) for part in parts]
        within[at] = np.average(np.concatenate(lengths), weights=weights)
    between = np.array([np.sqrt(squared_norms(means - mean)).sum() for mean in means])
    ratios = np.full(len(members), np.inf)
    scattered = within > 0
    ratios[present[scattered]] = between[scattered] / max(1, len(present) - 1) / within[scattered]
    return ratios


_KINDS: dict[str, type[Strategy]] = {
    kind.name: kind for kind in (Pairwise, Calibrated, BinaryRelevance, OneVsRest, Tree)
}


def strategy_class(name: str) -> type[Strategy]:
    return _KINDS[name]


@lru_cache(maxsize=4)
def strategy_named(name: str | None, labels: int, single_label: bool) -> Strategy:
    default = "pairwise" if single_label else "calibrated"
    return _KINDS[name or default](labels, single_label)
