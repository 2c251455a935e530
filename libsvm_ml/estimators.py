"""scikit-learn estimators over `train`. They need the `sklearn` extra."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from ._api import classifier_of, train
from ._base import PICKLE_VERSION, Array, check_pickle_version
from ._data import is_collection
from ._kernels import Precomputed

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "the estimators need scikit-learn 1.6 or later: the `sklearn` extra"
    ) from error


__all__ = ["MulticlassSVC", "MultilabelSVC"]

_PREDICT_OPTIONS = ("top_k", "min_labels", "decoder")


class _SVC(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    def fit(self, X: Any, y: Any) -> Any:
        """Afterwards `model_` is the `libsvm_ml.Model`, and `classes_` names the columns."""
        options = {k: v for k, v in self.get_params().items() if k not in _PREDICT_OPTIONS}
        self.multilabel_ = self._is_multilabel(y)
        if self.multilabel_:
            X = validate_data(self, X, accept_sparse="csr")
            self.model_ = train(X, y, **options)
            self.classes_ = np.array(self.model_.labels)
            self._columns = np.arange(len(self.classes_))
            return self
        X, y = validate_data(self, X, y, accept_sparse="csr")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        if isinstance(self.class_weight, Mapping):
            code = {label: at for at, label in enumerate(self.classes_.tolist())}
            # A fold may lack a class, so weights of absent ones pass.
            options["class_weight"] = {
                code.get(label, label): weight
                for label, weight in self.class_weight.items()
                if label in code or label == "virtual"
            }
        self.model_ = train(X, codes, **options)
        self._columns = np.argsort(self.model_.labels)
        return self

    def decision_function(self, X: Any) -> Array:
        """`Model.scores`; for two classes, one value that is positive for the second."""
        X = self._checked(X)
        if self.multilabel_ or len(self.classes_) != 2:
            return np.asarray(self.model_.scores(X)[:, self._columns])
        if classifier_of(self.model_).strategy.has_virtual:
            return np.asarray(np.diff(self.model_.scores(X))[:, 0])
        return np.asarray(self.model_.decision_values(X)[:, 0] * (2 * self._columns[0] - 1))

    @available_if(lambda self: self.probability)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        X = self._checked(X)
        probabilities = self.model_.predict_proba(X)[:, self._columns]
        if not self.multilabel_:
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        return np.asarray(probabilities)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == Precomputed.name
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_libsvm_ml_version": PICKLE_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_pickle_version(state.pop("_libsvm_ml_version", 1))
        # Arguments that came after the pickle have their defaults.
        super().__setstate__(type(self)().get_params() | state)

    def _is_multilabel(self, y: Any) -> bool:
        return False

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self, "model_")
        return validate_data(self, X, accept_sparse="csr", reset=False)

    def _best_class(self, X: Any, decoder: str = "vote") -> Array:
        if classifier_of(self.model_).strategy.single_label:
            return np.asarray(self.classes_[self.model_.predict(X, decoder=decoder)])
        return np.asarray(self.classes_[self.model_.scores(X).argmax(axis=1)])

    def _keep(self, arguments: dict[str, Any]) -> None:
        for name in arguments.keys() - {"self"}:
            setattr(self, name, arguments[name])


class MultilabelSVC(_SVC):
    """Predicts a 0/1 matrix. The options are those of `train` and `Model.predict`.

    Like OneVsRestClassifier, it predicts one class for each row if it was fitted on a 1-D y.
    """

    def __init__(
        self,
        *,
        strategy: str = "calibrated",
        kernel: str = "rbf",
        C: float = 1.0,
        gamma: float | str | None = None,
        degree: int = 3,
        coef0: float = 0.0,
        nu: float | None = None,
        tol: float = 1e-3,
        class_weight: Any = None,
        probability: bool = False,
        scale: str | None = None,
        threshold: Any = 0.0,
        pair_C: Any = None,
        top_k: int | None = None,
        min_labels: int = 0,
        seed: int = 0,
        n_jobs: int | None = None,
        memory_mb: float | None = None,
        progress: bool | None = False,
    ) -> None:
        self._keep(locals())

    def predict(self, X: Any) -> Array:
        X = self._checked(X)
        if not self.multilabel_:
            return self._best_class(X)
        top_k = self.top_k or (1 if classifier_of(self.model_).strategy.single_label else None)
        return self.model_.predict(X, top_k=top_k, min_labels=self.min_labels).astype(int)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _is_multilabel(self, y: Any) -> bool:
        if not (hasattr(y, "shape") or isinstance(y, list | tuple)):
            return False
        if getattr(y, "ndim", 1) == 2:
            return bool(y.shape[1] > 1)
        return any(map(is_collection, y))


class MulticlassSVC(_SVC):
    """Predicts one class for each row. The options are those of `train` and `Model.predict`."""

    def __init__(
        self,
        *,
        strategy: str = "pairwise",
        kernel: str = "rbf",
        C: float = 1.0,
        gamma: float | str | None = None,
        degree: int = 3,
        coef0: float = 0.0,
        nu: float | None = None,
        tol: float = 1e-3,
        class_weight: Any = None,
        probability: bool = False,
        scale: str | None = None,
        pair_C: Any = None,
        decoder: str = "vote",
        seed: int = 0,
        n_jobs: int | None = None,
        memory_mb: float | None = None,
        progress: bool | None = False,
    ) -> None:
        self._keep(locals())

    def predict(self, X: Any) -> Array:
        return self._best_class(self._checked(X), self.decoder)
