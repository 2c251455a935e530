"""Computes SVC's fitted attributes from a model."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from .._api.model import classifier_of, encoding_of
from .._core.classifier import Classifier
from .._core.model_file.layout import to_stock
from .._data.encoding.encoding import Encoding
from .._data.problem import Problem
from .._utils.arrays import Array, Matrix, dense, narrowed, take_columns


class SupportAttributes:
    """Provides SVC's fitted attributes.

    One-against-one has SVC's shapes and signs, and other strategies have a row for each label.
    """

    model_: Any
    _vectors: Matrix | None = None  # before scaling; without one, the model's own serve

    @property
    def support_(self) -> Array:
        return support_of(self._classifier).rows.astype(np.int32)

    @property
    def n_support_(self) -> Array:
        return support_of(self._classifier).counts.astype(np.int32)

    @property
    def support_vectors_(self) -> Matrix:
        classifier = self._classifier
        if not classifier.kernel.has_features:
            return np.empty((0, 0))
        if self._vectors is not None:
            return self._in_form(self._vectors)
        if self._encoding.scaler:
            raise AttributeError("the first release kept only scaled support vectors; fit again")
        functions = classifier.functions
        return self._in_form(functions.vectors[functions.vector_of[self.support_]])

    @property
    def n_iter_(self) -> Array:
        """Give LibSVM's iterations in each subproblem. Those of its blocks are added up."""
        if (iterations := self._classifier.functions.iterations) is None:
            raise AttributeError("earlier releases kept no iteration counts; fit again")
        return iterations

    @property
    def dual_coef_(self) -> Matrix:
        return self._in_form(support_of(self._classifier).dual_coef)

    @property
    def intercept_(self) -> Array:
        classifier = self._classifier
        with suppress(AttributeError):
            return self._linear()[1]
        support = support_of(classifier)
        return np.asarray(-classifier.functions.rho[support.subproblems] * support.sign)

    @property
    def coef_(self) -> Matrix:
        return self._in_form(self._linear()[0])

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Name the columns of `coef_` and `support_vectors_`, of which a category has several.

        So with categories, `SelectFromModel` needs an `importance_getter` that reads
        `model_.importances()`, and `RFE` needs the columns encoded beforehand.
        """
        encoding = self._encoding
        if input_features is not None:
            self._check_input_features(list(input_features))
        names = encoding.feature_names() or input_features
        if names is None:
            names = [f"x{at}" for at in range(encoding.width or 0)]
        return np.array(names, dtype=object)

    def _check_input_features(self, names: list[Any]) -> None:
        if list(getattr(self, "feature_names_in_", names)) != names:
            raise ValueError("input_features is not equal to feature_names_in_")
        count = getattr(self, "n_features_in_", len(names))
        if count != len(names):
            raise ValueError(
                f"input_features should have length equal to number of features ({count}), "
                f"got {len(names)}"
            )

    @property
    def _classifier(self) -> Classifier:
        check_is_fitted(self, "model_")
        return classifier_of(self.model_)

    @property
    def _encoding(self) -> Encoding:
        check_is_fitted(self, "model_")
        return encoding_of(self.model_)

    def _keep_vectors(self, problem: Problem) -> None:
        self._vectors = None
        if (encoding := self._encoding).scaler or encoding.factors:
            self._vectors = encoding.unscaled(problem.features[self.support_])

    def _linear(self) -> tuple[Array, Array]:
        classifier = self._classifier
        if not classifier.kernel.is_linear:
            raise AttributeError("coef_ is only available when using a linear kernel")
        return linear_functions(classifier, self._encoding)

    def _in_form(self, matrix: Matrix) -> Matrix:
        """Make a matrix sparse after a fit on sparse rows, as SVC does."""
        vectors = self._classifier.functions.vectors if self._vectors is None else self._vectors
        return sparse.csr_matrix(matrix) if sparse.issparse(vectors) else matrix


class Support(NamedTuple):
    rows: Array  # of the training data
    counts: Array  # for each class of one-against-one, and else for each function
    dual_coef: Array
    subproblems: Array  # that the functions are
    sign: int


def support_of(classifier: Classifier) -> Support:
    """Gather the support vectors.

    Where subproblems are no pairs of classes, each label has its own function.
    """
    strategy, coef = classifier.strategy, classifier.functions.coef
    if strategy.is_one_against_one:
        stock = to_stock(classifier)
        assert stock.training_rows is not None and stock.sizes is not None
        sign = -1 if strategy.classes == 2 else 1  # SVC's one function favours the second class
        return Support(
            stock.training_rows,
            stock.sizes,
            sign * dense(stock.coef.T),
            np.arange(len(strategy)),
            sign,
        )
    own = np.arange(strategy.duels if strategy.duels < len(strategy) else 0, len(strategy))
    dual_coef, rows = narrowed(coef[own])
    return Support(rows, np.diff(dual_coef.indptr), dense(dual_coef), own, 1)


def linear_functions(classifier: Classifier, encoding: Encoding) -> tuple[Array, Array]:
    """Compute slopes and intercepts over the features before scaling."""
    functions, support = classifier.functions, support_of(classifier)
    coef, rows = narrowed(functions.coef[support.subproblems])
    vectors = functions.vectors[functions.vector_of[rows]]
    slopes = dense(take_columns(coef @ vectors, np.arange(encoding.width or 0))[0]) * support.sign
    intercepts = -functions.rho[support.subproblems] * support.sign
    slopes = encoding.times(encoding.factors, slopes)
    if encoding.scaler is None:
        return slopes, intercepts
    scaled = encoding.without_text(slopes)
    slopes[:, : scaled.shape[1]], shift = encoding.scaler.unscaled(scaled)
    return slopes, intercepts + shift
