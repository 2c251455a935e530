"""Follows scikit-learn's conventions for data, arguments and results, for all estimators."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, check_is_fitted, column_or_1d, validate_data

from .._api.evaluation import chosen_outcome
from .._api.model import Model, encoding_of, in_batches
from .._compat import PICKLE_VERSION, check_pickle_version
from .._core.kernels.functions import Precomputed
from .._core.options import LabelCounts
from .._core.voting import pair_index
from .._data.dataset import Origin
from .._data.inputs import are_records, are_texts, as_table_rows
from .._data.labels import distinct_labels
from .._data.problem import Problem, as_problem, labels_of
from .._data.request import Request, declared_kinds
from .._data.row_values import as_weights, by_index
from .._tuning.measures import score_outcome
from .._utils.arrays import Array
from .._utils.checks import check_choice, warn
from .._utils.containers import as_list, has_names, is_collection, is_frame, is_real, plain_values
from .._utils.limits import Labels
from .._utils.names import COLUMN_KINDS
from ._attributes import SupportAttributes

_SVC_DEFAULT_PROBABILITY = "deprecated"  # from scikit-learn 1.9 on, where it means False
# Arguments that training does not take, and their values in an estimator that lacks them.
_OWN_ARGUMENTS = {
    "top_k": None,
    "min_labels": None,
    "decoder": "vote",
    "random_state": None,
    "verbose": False,
    "decision_function_shape": "ovr",
    "break_ties": False,
    "embed": None,
    **dict.fromkeys(COLUMN_KINDS),
}


@dataclass(kw_only=True, eq=False, repr=False)
class BaseSVC(SupportAttributes, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Its fields are the arguments of all estimators. An older pickle gets their defaults."""

    takes_label_sets = False

    coef0: float = 0.0
    class_weight: Any = None
    probability: Any = False
    column_weights: Any = None
    categorical: Any = None
    numeric: Any = None
    text: Any = None
    multivalued: Any = None
    embed: Any = None
    seed: int = 0
    random_state: Any = None
    n_jobs: int | None = None
    memory_mb: float | None = None
    progress: bool | None = False

    def predict(self, X: Any) -> Array:
        if self._own("break_ties") and self._own("decision_function_shape") == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        return self._in_batches(X, self._predicted)

    def decision_function(self, X: Any) -> Array:
        """Give SVC's values for classes. For labels, a value is positive if it is predicted."""
        return self._in_batches(X, self._decision_values)

    @available_if(lambda self: self._has_probabilities)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Array:
        probabilities = self._in_batches(X, self._classifier.probabilities)[:, self._columns]
        if not self.multilabel_:
            probabilities /= probabilities.sum(axis=1, keepdims=True)
        return np.asarray(probabilities)

    @available_if(lambda self: self._has_probabilities)  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.predict_proba(X)))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Compute the share of rows whose class, or whole set of labels, is right."""
        predicted = self.predict(X)
        weights = as_weights(by_index(sample_weight, X), Origin(), len(predicted))
        if not self.multilabel_:
            return float(accuracy_score(y, predicted, sample_weight=weights))
        outcome = chosen_outcome(self._classifier, predicted > 0, *labels_of(X, y))
        weighted = replace(outcome, truth=replace(outcome.truth, weights=weights))
        return score_outcome(weighted, "subset_accuracy")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = self.kernel == Precomputed.name
        tags.classifier_tags.multi_label = self.takes_label_sets
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_libsvm_ml_version": PICKLE_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_pickle_version(state.pop("_libsvm_ml_version", 1))
        state.pop("_max_iter", None)
        super().__setstate__(state)
        if state.get("multilabel_"):
            self.classes_ = columns_named(self.model_.labels)

    def _class_values(self, X: Any) -> Array:
        """Compute SVC's values, in which a tie of votes goes to the larger sum of values."""
        classifier = self._classifier
        strategy = classifier.strategy
        if strategy.is_one_against_one:
            return classifier.decode(X, strategy.strengths)[0]
        reading = strategy.ordered_strengths if strategy.single_label else strategy.margins
        return classifier.decode(X, reading)[0]

    def _own(self, name: str) -> Any:
        return getattr(self, name, _OWN_ARGUMENTS[name])

    @property
    def _has_probabilities(self) -> bool:
        return bool(self.probability) and self.probability != _SVC_DEFAULT_PROBABILITY

    @property
    def _counts(self) -> LabelCounts:
        return self._classifier.counts(self._own("top_k"), self._own("min_labels"))

    @property
    def _declared(self) -> dict[str, str]:
        return declared_kinds(**{kind: self._own(kind) for kind in COLUMN_KINDS})

    def _prepared(
        self, X: Any, y: Any, sample_weight: Any, groups: Any = None
    ) -> tuple[Problem, dict[str, Any]]:
        """Give the problem and the keywords to train, and set the attributes that `y` decides."""
        keywords = self._keywords()
        self.multilabel_ = self.takes_label_sets and has_label_sets(y)
        X = self._validated(X, reset=True)
        if self.multilabel_:
            warn_of_side_weights(self.class_weight)
        else:
            y = column_or_1d(y, warn=True)
            assert_all_finite(y, input_name="y")
            check_classification_targets(y)
            self.classes_, codes = np.unique(y, return_inverse=True)
            labels = labels_for(self.classes_)
            y = np.array(labels)[codes]
            keywords["class_weight"] = weights_by_label(
                self.class_weight, self.classes_.tolist(), labels
            )
        request = Request(declared=self._declared, embed=self.embed, sets_ids_aside=False)
        problem = as_problem(X, y, sample_weight=sample_weight, groups=groups, as_svc=request)
        if are_records(X) or are_texts(X):  # of which scikit-learn cannot count the columns
            self.n_features_in_ = len(problem.encoding.layout.columns or problem.features.names)
        if are_records(X):
            self.feature_names_in_ = np.array(list(dict.fromkeys(chain(*X))), dtype=object)
        return problem, keywords

    def _keywords(self) -> dict[str, Any]:
        if is_real(self.gamma) and self.gamma == 0:
            raise ValueError("gamma=0 makes all rows alike; for 1 / features, use gamma='auto'")
        check_choice(
            "decision_function_shape", self._own("decision_function_shape"), ("ovr", "ovo")
        )
        keywords = {k: v for k, v in self.get_params(deep=False).items() if k not in _OWN_ARGUMENTS}
        if keywords["probability"] == _SVC_DEFAULT_PROBABILITY:
            keywords["probability"] = False
        if (state := self.random_state) is not None:
            keywords["seed"] = (
                state if is_real(state) else int(check_random_state(state).randint(2**31 - 1))
            )
        if self._own("verbose"):
            keywords["progress"] = True
        return keywords

    def _fitted(self, model: Model, problem: Problem) -> Any:
        self.model_ = model
        if self.multilabel_:
            self.classes_, self._columns = columns_named(model.labels), np.arange(len(model.labels))
        else:
            self._columns = np.array(list(map(model.labels.index, labels_for(self.classes_))))
        self._keep_vectors(problem)
        return self

    def _in_batches(self, X: Any, function: Callable[[Any], Array]) -> Array:
        check_is_fitted(self, "model_")
        return in_batches(self.model_, self._validated(X, reset=False), function)

    def _predicted(self, X: Any) -> Array:
        if self.multilabel_:
            return self._classifier.choice(X, self._counts).astype(int)
        if self._own("break_ties") and len(self.classes_) > 2:
            columns = self._class_values(X).argmax(axis=1)
        else:
            columns = self._classifier.best_column(X, self._own("decoder"))
        return np.asarray(self.classes_[np.argsort(self._columns)[columns]])

    def _decision_values(self, X: Any) -> Array:
        classifier = self._classifier
        is_binary = len(self.classes_) == 2 and not self.multilabel_
        if is_binary and classifier.strategy.has_virtual:
            return np.asarray(np.diff(classifier.margins(X, classifier.counts()))[:, 0])
        if is_binary or self._own("decision_function_shape") == "ovo":
            first, second = (self._columns[each] for each in np.triu_indices(len(self._columns), 1))
            low, high = np.minimum(first, second), np.maximum(first, second)
            pairs = pair_index(low, high, classifier.strategy.classes)
            values: Array = classifier.pair_values(X)[:, pairs] * np.sign(second - first)
            return -values[:, 0] if is_binary else values
        if self.multilabel_:
            return classifier.margins(X, self._counts)
        return np.asarray(self._class_values(X)[:, self._columns])

    def _validated(self, X: Any, reset: bool) -> Any:
        """Check X. A table goes on as it is, since the model matches its columns by name."""
        X = as_table_rows(X, None if reset else encoding_of(self.model_))
        is_named = is_frame(X) or are_records(X) or are_texts(X)
        if is_named and (reset or encoding_of(self.model_).attributes):
            return validate_data(self, X, skip_check_array=True) if reset else X
        if self._declared and not sparse.issparse(X):  # by their positions
            cells = validate_data(self, X, dtype=object, ensure_all_finite=False, reset=reset)
            from .._data.cells.frames import table_of

            return table_of({str(at): each for at, each in enumerate(cells.T.tolist())})
        return validate_data(self, X, accept_sparse="csr", dtype=np.float64, reset=reset)


def has_label_sets(y: Any) -> bool:
    if len(getattr(y, "shape", ())) == 2:
        return bool(y.shape[1] > 1)
    return is_collection(y) and any(map(is_collection, as_list(y)))


def columns_named(labels: Labels) -> Array:
    """Give `classes_` for a label matrix.

    scikit-learn's scorers take an estimator with two `classes_` for a binary one, and then negate
    or drop a column. So two labels follow its other convention: each label's own classes, in a row.
    Its `average_precision` scorer refuses named labels in older releases, such as 1.7.
    """
    return np.array(labels) if len(labels) > 2 else np.array([[0, 1]] * len(labels))


def labels_for(classes: Array) -> Labels:
    """Give the classes themselves if a model can hold them, and else their positions."""
    try:
        return distinct_labels(classes.tolist())
    except ValueError:
        return tuple(range(len(classes)))


def weights_by_label(given: Any, classes: list[Any], labels: Labels) -> Any:
    """Key the class weights by label.

    As in SVC, weights of absent classes pass if every present class has one.
    """
    if isinstance(given, list | tuple) and not all(map(is_real, given)):  # candidates
        return [weights_by_label(each, classes, labels) for each in given]
    if not has_names(weights := plain_values("class_weight", given)):
        return given
    label_of = {"virtual": "virtual"} | dict(zip(classes, labels, strict=True))
    unknown = [name for name in weights if name not in label_of]
    if unknown and not weights.keys() >= set(classes):
        raise ValueError(f"class_weight names {unknown[0]!r}, but the classes are {classes}")
    return {label_of[name]: weight for name, weight in weights.items() if name in label_of}


def warn_of_side_weights(given: Any) -> None:
    if isinstance(given, Mapping) and given.keys() in ({0, 1}, {-1, 1}):
        warn(
            "class_weight names labels here, not absent and present; to weight those two "
            "sides, use {'virtual': absent / present} with C * present, or 'balanced'"
        )
