"""SVC's fitted attributes."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from .._api import classifier_of
from .._base import Array, Matrix
from .._data import Problem
from .._model import Classifier, linear_functions, support_of


class SupportAttributes:
    """One-against-one has SVC's shapes and signs. Other strategies have a row for each label."""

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
        if classifier.scaler:
            raise AttributeError("the first release kept only scaled support vectors; fit again")
        functions = classifier.functions
        return self._in_form(functions.vectors[functions.vector_of[self.support_]])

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

    @property
    def _classifier(self) -> Classifier:
        check_is_fitted(self, "model_")
        return classifier_of(self.model_)

    def _keep_vectors(self, problem: Problem) -> None:
        self._vectors = problem.X[self.support_] if self._classifier.scaler else None

    def _linear(self) -> tuple[Array, Array]:
        classifier = self._classifier
        if not classifier.kernel.is_linear:
            raise AttributeError("coef_ is only available when using a linear kernel")
        return linear_functions(classifier, support_of(classifier), classifier.schema.width or 0)

    def _in_form(self, matrix: Matrix) -> Matrix:
        """Sparse after a fit on sparse rows, as in SVC."""
        vectors = self._classifier.functions.vectors if self._vectors is None else self._vectors
        return sparse.csr_matrix(matrix) if sparse.issparse(vectors) else matrix
