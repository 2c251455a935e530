"""Each label's own measures."""

from __future__ import annotations

from typing import Any

from ..._data import Label, Labels
from .of_rankings import label_aucs
from .of_sets import RATES, rate_of
from .outcome import Outcome


def per_label_report(outcome: Outcome, labels: Labels) -> dict[Label, dict[str, Any]]:
    columns: dict[str, Any] = {"support": outcome.truth.count(outcome.truth.Y, 0).tolist()}
    if outcome.predicted is not None:
        columns |= {rate: rate_of(outcome, rate, 0).tolist() for rate in RATES}
    if outcome.make_scores is not None:
        columns["auc"] = label_aucs(outcome)
    rows = zip(labels, *columns.values(), strict=True)
    return {label: dict(zip(columns, row, strict=True)) for label, *row in rows}
