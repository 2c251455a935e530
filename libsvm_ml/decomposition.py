"""Strategies: which binary classifiers to train, and what their values mean."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from scipy import sparse

from . import voting
from .arrays import Array, Matrix, Sparse, dense, narrowed, slices, squared_norms
from .limits import MAX_TRAINED_PAIRS
from .voting import Tally


@dataclass(frozen=True, eq=False)
class Plan:
    """The binary classifiers ("machines") of a strategy for k labels.

    Machine m separates label first[m] from second[m]. The duels of two labels come first.
    In the remaining machines second[m] is k: the virtual label, or simply "the rest".
    """

    name: str
    labels: int
    first: Array
    second: Array
    scores: Callable[[Tally], Array]  # larger is better; ties remain
    label_set: Callable[[Tally], Array] | None = None  # only where there is a virtual label
    # Where a machine is not itself a pair of the LibSVM model: the weights of f_i and f_j in
    # pair (i, j). All of such a machine's vectors are stored with its own class.
    pair_weights: tuple[float, float] | None = None
    is_chain: bool = False  # "the rest" is the later classes, and the first yes decides
    certainty: float = 1.0  # the size of rho in a machine that has rows on one side only
    votes: Callable[[Tally], Array] | None = None  # where the scores are made of votes

    def __len__(self) -> int:
        return len(self.first)

    def __reduce__(self) -> tuple[Any, ...]:
        return plan_for, (self.name, self.labels)

    @property
    def has_virtual(self) -> bool:
        return self.label_set is not None

    @property
    def classes(self) -> int:
        return self.labels + self.has_virtual

    @property
    def pairs(self) -> int:
        return self.classes * (self.classes - 1) // 2

    @cached_property
    def duels(self) -> int:
        return int((self.second < self.labels).sum())

    @cached_property
    def expansion(self) -> Sparse:
        """Pairs x machines: the pairs of the LibSVM model as sums of machines."""
        if self.pair_weights is None:
            pairs = voting.pair_index(self.first, self.second, self.classes)
            entries = np.ones(len(self)), (pairs, np.arange(len(self)))
        else:
            machines = np.concatenate(np.triu_indices(self.classes, 1))
            weights = np.repeat(self.pair_weights, self.pairs)
            pairs, used = np.tile(np.arange(self.pairs), 2), weights != 0
            entries = weights[used], (pairs[used], machines[used])
        return sparse.csr_array(entries, shape=(self.pairs, len(self)))

    def sides(self, members: Array, machines: Array) -> Array:
        """Machines x rows: +1, -1, or 0 for a row that takes no part. `members` is Y.T."""
        first, second = self.first[machines], self.second[machines]
        is_duel = second < self.labels
        ours = members[first]
        theirs = members[np.where(is_duel, second, first)]
        if self.is_chain:
            theirs = members.argmax(axis=0) > first[:, None]
        else:
            theirs[~is_duel] ^= True
        return np.asarray(ours.view(np.int8) - theirs.view(np.int8))

    def sizes(self, Y: Array) -> tuple[Array, Array]:
        """How many rows each machine has on its positive and its negative side."""
        counts = Y.sum(axis=0)
        rest = len(Y) - (np.cumsum(counts) if self.is_chain else counts)
        positives, negatives = counts[self.first], rest[self.first]
        if self.duels:
            first, second = self.first[: self.duels], self.second[: self.duels]
            present = sparse.csr_array(Y, dtype=np.int32)
            both = dense(present.T @ present)[first, second]
            positives[: self.duels] -= both
            negatives[: self.duels] = counts[second] - both
        return positives, negatives

    def check_probabilities(self) -> None:
        if self.pair_weights is not None:
            raise ValueError(
                f"{self.name} has no sound probabilities: coupling needs a classifier trained on "
                "each pair of classes; use the strategy pairwise"
            )

    def label_choice(self, tally: Tally, top_k: int | None = None, min_labels: int = 0) -> Array:
        """The predicted labels as a boolean matrix; without a virtual label, the best one."""
        if self.label_set is None or top_k is not None:
            return voting.top(self.scores(tally), max(top_k or 1, min_labels))
        chosen = self.label_set(tally)
        return chosen | voting.top(self.scores(tally), min_labels) if min_labels else chosen

    def distinct_scores(self, tally: Tally) -> Array:
        return voting.break_ties(self.scores(tally))

    def confidences(self, tally: Tally) -> Array:
        """The share of its duels that a label won, as in Mulan, or else a squashed margin."""
        if self.votes is None:
            return np.asarray((1 + np.tanh(tally.margins)) / 2)
        return self.votes(tally) / max(1, self.classes - 1)

    def describe(self, machine: int, labels: Sequence[object]) -> str:
        rest = "the virtual label" if self.has_virtual else "the rest"
        names = [*map(repr, labels), rest]
        return f"pair ({names[self.first[machine]]}, {names[self.second[machine]]})"


class Teller:
    """Counts the values of some machines, given in ascending order, into a `Tally`."""

    def __init__(self, plan: Plan, machines: Array, constant: Array) -> None:
        self._labels = plan.labels
        self._duels = duels = int(np.searchsorted(machines, plan.duels))
        first, second = plan.first[machines], plan.second[machines]
        self._ballots = voting.ballots(first[:duels], second[:duels], plan.labels)
        self._own = first[duels:]
        self._constant = np.flatnonzero(constant[duels:])

    def count(self, values: Array, split_ties: bool) -> Tally:
        """`values` is machines x rows."""
        margins = np.zeros((self._labels, values.shape[1]))
        margins[self._own] = values[self._duels :]
        if len(self._constant):
            certain = margins[self._own[self._constant]]
            margins[self._own[self._constant]] = np.copysign(np.where(certain, np.inf, 0), certain)
        lead = self._ballots @ voting.outcomes(values[: self._duels], split_ties)
        return Tally(lead.T, margins.T)


def _pairwise(k: int) -> Plan:
    if k * (k - 1) // 2 > MAX_TRAINED_PAIRS:
        raise ValueError(
            f"{k:,} labels make more than {MAX_TRAINED_PAIRS:,} pairs; "
            "use the strategy binary-relevance or one-vs-rest"
        )
    first, second = np.triu_indices(k, 1)
    return Plan("pairwise", k, first, second, voting.duel_votes, votes=voting.duel_votes)


def _binary_relevance(k: int) -> Plan:
    first, second = np.arange(k), np.full(k, k)
    return Plan("binary-relevance", k, first, second, voting.margin_scores, voting.positive_set)


def _calibrated(k: int) -> Plan:
    duels, virtual = _pairwise(k), _binary_relevance(k)
    return Plan(
        "calibrated",
        k,
        np.append(duels.first, virtual.first),
        np.append(duels.second, virtual.second),
        voting.calibrated_scores,
        voting.calibrated_set,
        votes=voting.calibrated_votes,
    )


def _one_vs_rest(k: int) -> Plan:
    # In stock LibSVM too, a class without rows must lose to any trained value.
    changes: dict[str, Any] = {"label_set": None, "pair_weights": (1.0, -1.0), "certainty": 1e30}
    return replace(_binary_relevance(k), name="one-vs-rest", **changes)


def _tree(k: int) -> Plan:
    first, second = np.arange(k - 1), np.full(k - 1, k)
    votes = voting.tree_votes
    return Plan("tree", k, first, second, votes, pair_weights=(1, 0), is_chain=True, votes=votes)


_STRATEGIES = {
    "pairwise": _pairwise,
    "calibrated": _calibrated,
    "binary-relevance": _binary_relevance,
    "one-vs-rest": _one_vs_rest,
    "tree": _tree,
}


@lru_cache(maxsize=4)
def plan_for(strategy: str, labels: int) -> Plan:
    return _STRATEGIES[strategy](labels)


def scatter_ratios(X: Matrix, Y: Array) -> Array:
    """Each class's between / within scatter (Guo and Wang 2009); infinite without scatter.

    A class without rows is infinite too: its node always says no, and must come early to lose.
    """
    X = narrowed(X)[0]
    present = np.flatnonzero(Y.any(axis=0))
    means, within = np.zeros((len(present), X.shape[1])), np.zeros(len(present))
    step = max(1, 2**22 // max(1, X.shape[1]))
    for at, label in enumerate(present):
        rows = X[np.flatnonzero(Y[:, label])]
        parts = slices(rows.shape[0], step)
        # Offsets from one of the rows, so that identical rows have exactly no scatter.
        anchor = dense(rows[:1])[0]
        offsets = sum((dense(rows[part]) - anchor).sum(axis=0) for part in parts)
        means[at] = anchor + offsets / rows.shape[0]
        lengths = [np.sqrt(squared_norms(dense(rows[part]) - means[at])) for part in parts]
        within[at] = np.concatenate(lengths).mean()
    between = np.array([np.sqrt(squared_norms(means - mean)).sum() for mean in means])
    ratios = np.full(Y.shape[1], np.inf)
    scattered = within > 0
    ratios[present[scattered]] = between[scattered] / max(1, len(present) - 1) / within[scattered]
    return ratios


def tree_order(ratios: Array, Y: Array, labels: Sequence[Any]) -> Array:
    present = Y.sum(axis=0) > 0
    return np.array(sorted(range(len(labels)), key=lambda c: (present[c], -ratios[c], labels[c])))
