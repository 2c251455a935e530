"""Measures of scores."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._base import Array
from .outcome import Outcome, measure_of, ratio


@measure_of("rankings")
def accuracy(outcome: Outcome) -> Any:
    return outcome.relevant[:, 0] & (outcome.counts == 1)


@measure_of("rankings", is_loss=True)
def ranking_loss(outcome: Outcome) -> Any:
    return ratio(error_set_size(outcome), outcome.counts * (len(outcome.ranks) - outcome.counts))


@measure_of("rankings", is_loss=True)
def error_set_size(outcome: Outcome) -> Any:
    rank_sums = np.einsum("ij,j->i", outcome.relevant, outcome.ranks)
    return rank_sums - outcome.counts * (outcome.counts + 1) // 2


@measure_of("rankings", is_loss=True)
def is_error(outcome: Outcome) -> Any:
    return error_set_size(outcome) > 0


@measure_of("rankings", is_loss=True)
def one_error(outcome: Outcome) -> Any:
    return ~outcome.relevant[:, 0]


@measure_of("rankings", is_loss=True)
def coverage(outcome: Outcome) -> Any:
    deepest = len(outcome.ranks) - 1 - outcome.relevant[:, ::-1].argmax(axis=1)
    return deepest * (outcome.counts > 0)


@measure_of("rankings")
def average_precision(outcome: Outcome) -> Any:
    precisions = outcome.relevant * np.cumsum(outcome.relevant, axis=1) / outcome.ranks
    return ratio(precisions.sum(axis=1), outcome.counts)[outcome.counts > 0]


@measure_of("rankings")
def micro_auc(outcome: Outcome) -> Any:
    auc = _auc(outcome.truth.ravel(), outcome.scores.ravel())
    return [] if auc is None else [auc]


@measure_of("rankings")
def macro_auc(outcome: Outcome) -> Any:
    return [auc for auc in label_aucs(outcome) if auc is not None]


@measure_of("rankings")
def precision_at(outcome: Outcome, cutoff: int) -> Any:
    return outcome.relevant[:, :cutoff].sum(axis=1) / cutoff


@measure_of("rankings")
def ndcg_at(outcome: Outcome, cutoff: int) -> Any:
    gains = 1 / np.log2(outcome.ranks[:cutoff] + 1)
    best = np.append(0, np.cumsum(gains))[np.minimum(outcome.counts, len(gains))]
    return ratio(outcome.relevant[:, :cutoff] @ gains, best)


def label_aucs(outcome: Outcome) -> list[float | None]:
    return list(map(_auc, outcome.truth.T, outcome.scores.T))


def _auc(truth: Array, scores: Array) -> float | None:
    positive, negative = scores[truth], np.sort(scores[~truth])
    if not (len(positive) and len(negative)):
        return None
    below, up_to = (np.searchsorted(negative, positive, side) for side in ("left", "right"))
    return float((below + up_to).mean() / 2 / len(negative))
