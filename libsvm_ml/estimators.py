"""scikit-learn estimators over `train`. They need the `sklearn` extra."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ._api import chosen_outcome, classifier_of, train
from ._base import (
    PICKLE_VERSION,
    Array,
    LabelCounts,
    as_list,
    check_pickle_version,
    has_names,
    plain_values,
    warn,
)
from ._data import Labels, are_records, distinct_labels, is_collection, is_frame, labels_of
from ._kernels import Precomputed

try:
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.metrics import accuracy_score
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import (
        assert_all_finite,
        check_is_fitted,
        column_or_1d,
        validate_data,
    )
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
        if self.gamma == 0:
            raise ValueError("gamma=0 makes all rows alike; for 1 / features, use gamma='auto'")
        self.multilabel_ = self._is_multilabel(y)
        X = self._validated(X, reset=True)
        weights = plain_values("class_weight", self.class_weight)
        if self.multilabel_:
            if has_names(weights) and weights.keys() in ({0, 1}, {-1, 1}):
                warn(
                    "class_weight names labels here, not absent and present; to weight those two "
                    "sides, use {'virtual': absent / present} with C * present, or 'balanced'"
                )
            self.model_ = train(X, y, **options)
            self.classes_ = _columns_named(self.model_.labels)
            self._columns = np.arange(len(self.classes_))
            return self
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        labels = _labels_for(self.classes_)
        if has_names(weights):
            options["class_weight"] = _weights_by_label(weights, self.classes_.tolist(), labels)
        self.model_ = train(X, np.array(labels)[codes], **options)
        self._columns = np.array([self.model_.labels.index(label) for label in labels])
        return self

    def decision_function(self, X: Any) -> Array:
        """For labels, positive exactly where they are predicted. For classes, as SVC's."""
        X, classifier = self._checked(X), classifier_of(self.model_)
        if self.multilabel_:
            counts = LabelCounts(self.top_k, self.min_labels)
            return classifier.decode(X, partial(classifier.strategy.signed_scores, counts=counts))[
                0
            ]
        if len(self.classes_) != 2:
            return np.asarray(classifier.class_scores(X)[:, self._columns])
        if classifier.strategy.has_virtual:
            return np.asarray(np.diff(self.model_.scores(X))[:, 0])
        return np.asarray(self.model_.decision_values(X)[:, 0] * (2 * self._columns[0] - 1))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of rows whose class, or whole set of labels, is right."""
        predicted = self.predict(X)
        if not self.multilabel_:
            return float(accuracy_score(y, predicted, sample_weight=sample_weight))
        outcome = chosen_outcome(classifier_of(self.model_), predicted > 0, *labels_of(X, y))
        truth = replace(
            outcome.truth, weights=None if sample_weight is None else np.asarray(sample_weight)
        )
        return replace(outcome, truth=truth)["subset_accuracy"]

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
        if state.get("multilabel_"):
            self.classes_ = _columns_named(self.model_.labels)

    def _is_multilabel(self, y: Any) -> bool:
        return False

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self, "model_")
        return self._validated(X, reset=False)

    def _validated(self, X: Any, reset: bool) -> Any:
        """A table goes to the model as it is, which matches its columns by name."""
        is_named = is_frame(X) or are_records(X)
        if is_named and (reset or classifier_of(self.model_).schema.attributes):
            return validate_data(self, X, skip_check_array=True) if reset else X
        return validate_data(self, X, accept_sparse="csr", reset=reset)

    def _best_class(self, X: Any, decoder: str = "vote") -> Array:
        columns = classifier_of(self.model_).best_column(X, decoder)
        return np.asarray(self.classes_[np.argsort(self._columns)[columns]])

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
        counts = LabelCounts(self.top_k, self.min_labels)
        return classifier_of(self.model_).choice(X, counts).astype(int)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _is_multilabel(self, y: Any) -> bool:
        if len(getattr(y, "shape", ())) == 2:
            return bool(y.shape[1] > 1)
        return is_collection(y) and any(map(is_collection, as_list(y)))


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


def _columns_named(labels: Labels) -> Array:
    """`classes_` for a label matrix.

    scikit-learn's scorers take an estimator with two `classes_` for a binary one, and then negate
    or drop a column. They count the classes in this cache of distinct values, where there is one.
    """
    names = np.array(labels)
    if len(names) > 2:
        return names
    return names.view(np.dtype(names.dtype, metadata={"unique": np.resize(names, 3)}))


def _labels_for(classes: Array) -> Labels:
    """The classes themselves if a model can hold them, and else their positions."""
    try:
        return distinct_labels(classes.tolist())
    except ValueError:
        return tuple(range(len(classes)))


def _weights_by_label(
    weights: dict[Any, Any], classes: list[Any], labels: Labels
) -> dict[Any, Any]:
    """As in SVC, weights of absent classes pass if every class that is here has one."""
    label_of = {"virtual": "virtual"} | dict(zip(classes, labels, strict=True))
    unknown = [name for name in weights if name not in label_of]
    if unknown and not weights.keys() >= set(classes):
        raise ValueError(f"class_weight names {unknown[0]!r}, but the classes are {classes}")
    return {label_of[name]: weight for name, weight in weights.items() if name in label_of}
