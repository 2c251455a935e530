"""What a model holds, and which columns and words it leans on."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np

from .._core.prediction import Classifier
from .._core.utils.arrays import Array, column_moments, csr
from .._core.utils.options import Label, check_choice
from .._data.description import encoding_facts, ignored_facts
from .._data.encoding import Encoding

_SHOWN = 10


def model_facts(encoding: Encoding, classifier: Classifier) -> dict[str, Any]:
    kernel, functions = classifier.kernel, classifier.functions
    shares = importances(encoding, classifier) if kernel.has_features else {}
    return {
        "strategy": classifier.strategy.name,
        "svm_type": classifier.svm_type,
        "kernel": kernel.name,
        **{name: getattr(kernel, name) for name in kernel.parameters},
        "scaling": encoding.scaler.kind if encoding.scaler else "none",
        "probability": functions.sigmoids is not None,
        "min_labels": classifier.min_labels,
        "subproblems": len(classifier.strategy),
        "support_vectors": int(functions.vectors.shape[0]),
        "features": encoding.width or int(functions.vectors.shape[1]),
        "columns": encoding_facts(encoding) + ignored_facts(encoding, encoding.ignored),
        "labels": [{"label": label} for label in classifier.labels],
        "importances": [
            {"column": name, "importance": share} for name, share in islice(shares.items(), _SHOWN)
        ],
    }


def importances(
    encoding: Encoding,
    classifier: Classifier,
    label: Label | None = None,
    column: str | None = None,
) -> dict[Any, float]:
    """A feature counts by its mean squared gradient times its variance, at the support vectors."""
    kernel, functions = classifier.kernel, classifier.functions
    from .._tuning.stand_in import squared_gradients

    kernel.require_features("importances need features")
    words = None if column is None else encoding.words_of(column)
    by_slot = functions.coef[_subproblems_of(classifier, label)]
    if not by_slot.nnz:
        return {}
    space = kernel.space(functions.vectors, encoding.base)
    rows = space.reference
    coef = csr(by_slot.data, functions.vector_of[by_slot.indices], by_slot.indptr, len(rows))
    leanings = squared_gradients(kernel, rows, coef) * column_moments(rows.rows)[1]
    if words is None:
        totals: dict[Any, float] = dict.fromkeys(
            map(encoding.column_name, range(len(encoding.attributes))), 0.0
        )
        names: Iterable[Any] = map(
            encoding.column_name, encoding.columns_of(space.columns).tolist()
        )
    else:
        totals, names = {}, map(words.get, encoding.sources(space.columns).tolist())
    for name, leaning in zip(names, leanings.tolist(), strict=True):
        totals[name] = totals.get(name, 0.0) + leaning
    totals.pop(None, None)
    whole, ranked = sum(totals.values()), sorted(totals.items(), key=lambda item: -item[1])
    return {name: total / whole for name, total in ranked} if whole else {}


def _subproblems_of(classifier: Classifier, label: Label | None) -> Array:
    """Where there is a virtual label, its subproblems say all."""
    strategy = classifier.strategy
    which = np.arange(strategy.duels if strategy.has_virtual else 0, len(strategy))
    if label is None:
        return which
    check_choice("label", label, classifier.labels)
    at = classifier.labels.index(label)
    own = which[(strategy.first[which] == at) | (strategy.second[which] == at)]
    return own if len(own) else which  # a tree's last class is what all of its nodes leave
