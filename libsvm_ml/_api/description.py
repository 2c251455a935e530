"""Lists what a model holds, as facts for `describe`."""

from __future__ import annotations

from itertools import islice
from typing import Any

from .._core.classifier import Classifier
from .._data.description import encoding_facts, ignored_facts
from .._data.encoding.encoding import Encoding

_SHOWN = 10


def model_facts(
    encoding: Encoding, classifier: Classifier, params: dict[str, Any], shares: dict[Any, float]
) -> dict[str, Any]:
    kernel, functions = classifier.kernel, classifier.functions
    facts = {
        "strategy": classifier.strategy.name,
        "svm_type": classifier.svm_type,
        "kernel": kernel.name,
        **{name: getattr(kernel, name) for name in kernel.parameters},
        "scaling": encoding.scaler.kind if encoding.scaler else "none",
        "probability": functions.sigmoids is not None,
        "min_labels": classifier.min_labels,
        "params": params,
        "subproblems": len(classifier.strategy),
        "support_vectors": int(functions.vectors.shape[0]),
        "features": encoding.width or int(functions.vectors.shape[1]),
        "columns": encoding_facts(encoding) + ignored_facts(encoding, encoding.layout.ignored),
        "labels": [{"label": label} for label in classifier.labels],
        "importances": [
            {"column": name, "importance": share} for name, share in islice(shares.items(), _SHOWN)
        ],
    }
    if classifier.compacted_from:
        facts["compacted_from"] = classifier.compacted_from
    if not params:
        del facts["params"]
    return facts
