"""Mulan's measures, on boolean matrices of rows x labels. docs/measures.md has the conventions."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from .arrays import Array
from .voting import ranking

_RATES = ("precision", "recall", "f1")
SET_MEASURES = (
    "hamming_loss",
    "subset_accuracy",
    "example_accuracy",
    *(f"{average}_{rate}" for average in ("example", "micro", "macro") for rate in _RATES),
)
RANKING_MEASURES = (
    "ranking_loss",
    "error_set_size",
    "is_error",
    "one_error",
    "coverage",
    "average_precision",
    "micro_auc",
    "macro_auc",
)
LOSSES = ("hamming_loss", "ranking_loss", "error_set_size", "is_error", "one_error", "coverage")
CUTOFFS = (1, 3, 5)
_AT_CUTOFF = re.compile(r"(precision|ndcg)_at_([1-9][0-9]*)")
_AXES = {"example": 1, "macro": 0, "micro": None}


def is_measure(name: Any) -> bool:
    known = ("accuracy", *SET_MEASURES, *RANKING_MEASURES)
    return isinstance(name, str) and (name in known or bool(_AT_CUTOFF.fullmatch(name)))


class Measures:
    """Each measure by name, computed when asked for. An undefined one is NaN."""

    def __init__(
        self,
        truth: Array,
        predicted: Array | None,
        scores: Callable[[], Array],
        zero_division: int = 0,
    ) -> None:
        self._truth, self._predicted = truth, predicted
        self._make_scores, self._zero_division = scores, zero_division

    def __getitem__(self, name: str) -> float:
        average, _, rate = name.partition("_")
        if cutoff := _AT_CUTOFF.fullmatch(name):
            values = getattr(self, f"_{cutoff[1]}_at")(int(cutoff[2]))
        elif average in _AXES and rate != "auc":
            values = self._rate(rate, _AXES[average])
        else:
            values = getattr(self, f"_{name}")()
        return float(np.mean(values)) if np.size(values) else float("nan")

    def all(self, cutoffs: Sequence[int], accuracy: bool) -> dict[str, float]:
        """Every measure that is defined."""
        names = [
            *(["accuracy"] if accuracy else []),
            *(SET_MEASURES if self._predicted is not None else ()),
            *RANKING_MEASURES,
            *(f"{name}_at_{cutoff}" for name in ("precision", "ndcg") for cutoff in cutoffs),
        ]
        return {name: value for name in names if not np.isnan(value := self[name])}

    def per_label(self) -> list[dict[str, Any]]:
        columns: dict[str, Any] = {"support": self._truth.sum(axis=0).tolist()}
        if self._predicted is not None:
            columns |= {rate: self._rate(rate, 0).tolist() for rate in _RATES}
        columns["auc"] = self._label_aucs
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _rate(self, rate: str, axis: int | None) -> Array:
        assert self._predicted is not None
        hits = np.count_nonzero(self._truth & self._predicted, axis=axis)
        true = np.count_nonzero(self._truth, axis=axis)
        predicted = np.count_nonzero(self._predicted, axis=axis)
        whole = {
            "precision": predicted,
            "recall": true,
            "f1": (true + predicted) / 2,
            "accuracy": true + predicted - hits,
        }[rate]
        return np.where(true + predicted == 0, self._zero_division, _ratio(hits, whole))

    def _hamming_loss(self) -> Any:
        return self._truth != self._predicted

    def _subset_accuracy(self) -> Any:
        return (self._truth == self._predicted).all(axis=1)

    @cached_property
    def _scores(self) -> Array:
        return self._make_scores()

    @cached_property
    def _relevant(self) -> Array:
        """Whether the label at each rank is a true one."""
        return np.take_along_axis(self._truth, ranking(self._scores), axis=1)

    @cached_property
    def _counts(self) -> Array:
        return np.asarray(self._truth.sum(axis=1))

    @cached_property
    def _ranks(self) -> Array:
        return np.arange(1, self._truth.shape[1] + 1)

    def _accuracy(self) -> Any:
        return self._relevant[:, 0] & (self._counts == 1)

    def _error_set_size(self) -> Any:
        rank_sums = np.einsum("ij,j->i", self._relevant, self._ranks)
        return rank_sums - self._counts * (self._counts + 1) // 2

    def _ranking_loss(self) -> Any:
        return _ratio(self._error_set_size(), self._counts * (len(self._ranks) - self._counts))

    def _is_error(self) -> Any:
        return self._error_set_size() > 0

    def _one_error(self) -> Any:
        return ~self._relevant[:, 0]

    def _coverage(self) -> Any:
        deepest = len(self._ranks) - 1 - self._relevant[:, ::-1].argmax(axis=1)
        return deepest * (self._counts > 0)

    def _average_precision(self) -> Any:
        precisions = self._relevant * np.cumsum(self._relevant, axis=1) / self._ranks
        return _ratio(precisions.sum(axis=1), self._counts)[self._counts > 0]

    def _precision_at(self, cutoff: int) -> Any:
        return self._relevant[:, :cutoff].sum(axis=1) / cutoff

    def _ndcg_at(self, cutoff: int) -> Any:
        gains = 1 / np.log2(self._ranks[:cutoff] + 1)
        best = np.append(0, np.cumsum(gains))[np.minimum(self._counts, len(gains))]
        return _ratio(self._relevant[:, :cutoff] @ gains, best)

    @cached_property
    def _label_aucs(self) -> list[float | None]:
        return list(map(_auc, self._truth.T, self._scores.T))

    def _macro_auc(self) -> Any:
        return [auc for auc in self._label_aucs if auc is not None]

    def _micro_auc(self) -> Any:
        auc = _auc(self._truth.ravel(), self._scores.ravel())
        return [] if auc is None else [auc]


def _ratio(part: Any, whole: Any) -> Array:
    return np.asarray(part / np.where(whole == 0, 1, whole))


def _auc(truth: Array, scores: Array) -> float | None:
    positive, negative = scores[truth], np.sort(scores[~truth])
    if not (len(positive) and len(negative)):
        return None
    below, up_to = (np.searchsorted(negative, positive, side) for side in ("left", "right"))
    return float((below + up_to).mean() / 2 / len(negative))
