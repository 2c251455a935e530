"""Measures of scores."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..._data import is_single_label
from .outcome import Outcome, measure_of, ratio


@measure_of("rankings")
def accuracy(outcome: Outcome) -> Any:
    """Where one label is predicted in each row, that has settled any tie."""
    predicted = outcome.predicted
    if outcome.make_scores is None or (
        outcome.may_tie and predicted is not None and is_single_label(predicted)
    ):
        return (outcome.truth.Y == predicted).all(axis=1)
    return outcome.ranked.expected[:, 0] * (outcome.ranked.counts == 1)


@measure_of("rankings", is_loss=True)
def ranking_loss(outcome: Outcome) -> Any:
    return ratio(error_set_size(outcome), outcome.ranked.counts * outcome.ranked.others)


@measure_of("rankings", is_loss=True)
def error_set_size(outcome: Outcome) -> Any:
    ranked = outcome.ranked
    return (ranked.ranks - ranked.hits).sum(axis=1, where=ranked.relevant, dtype=np.int64)


@measure_of("rankings", is_loss=True)
def is_error(outcome: Outcome) -> Any:
    return error_set_size(outcome) > 0


@measure_of("rankings", is_loss=True)
def one_error(outcome: Outcome) -> Any:
    return 1.0 - outcome.ranked.expected[:, 0]


@measure_of("rankings", is_loss=True)
def coverage(outcome: Outcome) -> Any:
    return ((outcome.ranked.ranks - 1) * outcome.ranked.relevant).max(axis=1)


@measure_of("rankings")
def average_precision(outcome: Outcome) -> Any:
    ranked = outcome.ranked
    precisions = (ranked.hits / ranked.ranks).sum(axis=1, where=ranked.relevant)
    return np.where(ranked.counts > 0, ratio(precisions, ranked.counts), np.nan)


@measure_of("rankings")
def micro_auc(outcome: Outcome) -> Any:
    auc = _auc(outcome, slice(None))
    return np.nan if auc is None else auc


@measure_of("rankings")
def macro_auc(outcome: Outcome) -> Any:
    aucs = [auc for auc in label_aucs(outcome) if auc is not None]
    return np.mean(aucs) if aucs else np.nan


@measure_of("rankings")
def precision_at(outcome: Outcome, cutoff: int) -> Any:
    return outcome.ranked.expected[:, :cutoff].sum(axis=1) / cutoff


@measure_of("rankings")
def ndcg_at(outcome: Outcome, cutoff: int) -> Any:
    relevance = outcome.ranked.expected[:, :cutoff]
    gains = 1 / np.log2(np.arange(relevance.shape[1]) + 2)
    best = np.append(0, np.cumsum(gains))[np.minimum(outcome.ranked.counts, len(gains))]
    return ratio(relevance @ gains, best)


def label_aucs(outcome: Outcome) -> list[float | None]:
    return [_auc(outcome, slice(at, at + 1)) for at in range(outcome.truth.Y.shape[1])]


def _auc(outcome: Outcome, columns: slice) -> float | None:
    truth, scores = outcome.truth, outcome.scores[:, columns]
    present = truth.Y[:, columns]
    absent = ~present if truth.known is None else ~present & truth.known[:, columns]
    weights = np.broadcast_to(truth.row_weights[:, None], scores.shape)
    order = np.argsort(negative := scores[absent])
    below = np.append(0, np.cumsum(weights[absent][order]))
    if not (below[-1] and weights[present].any()):
        return None
    low, high = (
        np.searchsorted(negative[order], scores[present], side) for side in ("left", "right")
    )
    return float(np.average(below[low] + below[high], weights=weights[present]) / 2 / below[-1])
