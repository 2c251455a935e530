"""A classifier's support vectors and coefficients, laid out as scikit-learn's SVC shows them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .._base import Array, dense, narrowed, take_columns
from .blocks import to_blocks
from .classifier import Classifier


class Support(NamedTuple):
    rows: Array  # of the training data
    counts: Array  # for each class of one-against-one, and else for each function
    dual_coef: Array
    subproblems: Array  # that the functions are
    sign: int


def support_of(classifier: Classifier) -> Support:
    """Where subproblems are no pairs of classes, each class or label has its own function."""
    strategy, coef = classifier.strategy, classifier.functions.coef
    if strategy.is_one_against_one:
        blocks = to_blocks(classifier)
        assert blocks.training_rows is not None and blocks.sizes is not None
        sign = -1 if strategy.classes == 2 else 1  # SVC's one function favours the second class
        return Support(
            blocks.training_rows,
            blocks.sizes,
            sign * dense(blocks.coef.T),
            np.arange(len(strategy)),
            sign,
        )
    own = np.arange(strategy.duels if strategy.duels < len(strategy) else 0, len(strategy))
    dual_coef, rows = narrowed(coef[own])
    return Support(rows, np.diff(dual_coef.indptr), dense(dual_coef), own, 1)


def linear_functions(classifier: Classifier, support: Support, width: int) -> tuple[Array, Array]:
    """Slopes and intercepts over the features before scaling."""
    functions = classifier.functions
    coef, rows = narrowed(functions.coef[support.subproblems])
    vectors = functions.vectors[functions.vector_of[rows]]
    slopes = dense(take_columns(coef @ vectors, np.arange(width))[0]) * support.sign
    intercepts = -functions.rho[support.subproblems] * support.sign
    if classifier.scaler is None:
        return slopes, intercepts
    slopes, shift = classifier.scaler.unscaled(slopes)
    return slopes, intercepts + shift
