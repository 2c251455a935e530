"""scikit-learn estimators over `train` and `tune`. They need the `sklearn` extra."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._api import Model, Tuning, train_classifier, tuned_by_keywords
from .._base import Options
from .._selection import measure_named
from ._base import BaseSVC

try:
    from sklearn.utils.validation import validate_data  # noqa: F401
except ImportError as error:
    raise ImportError(
        "the estimators need scikit-learn 1.6 or later: the `sklearn` extra"
    ) from error

__all__ = ["MulticlassSVC", "MultilabelSVC", "TunedSVC"]


class _Trained(BaseSVC):
    """`max_iter` is an argument, but no attribute that can be read.

    scikit-learn takes that attribute for the promise of a limit on iterations, and of `n_iter_`.
    """

    _max_iter = -1
    max_iter = property(fset=lambda self, value: setattr(self, "_max_iter", value))

    @classmethod
    def _get_param_names(cls) -> list[str]:
        return [name for name in super()._get_param_names() if name != "max_iter"]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        takes_it = "max_iter" in super()._get_param_names()
        return {**super().get_params(deep), **({"max_iter": self._max_iter} if takes_it else {})}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Afterwards `model_` is the `libsvm_ml.Model`, and `classes_` names the columns."""
        if self._max_iter != -1:
            raise ValueError(
                "max_iter must be -1: LibSVM has no such setting; raise tol to stop sooner"
            )
        problem, keywords = self._prepared(X, y, sample_weight)
        keywords.pop("max_iter", None)
        return self._fitted(Model(train_classifier(problem, Options(**keywords))), problem)


class MultilabelSVC(_Trained):
    """Predicts a 0/1 matrix. The options are those of `train`, `Model.predict` and SVC.

    Like OneVsRestClassifier, it predicts one class for each row if it was fitted on a 1-D y.
    """

    takes_label_sets = True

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
        random_state: Any = None,
        cache_size: float | None = None,
        shrinking: bool | None = None,
        verbose: bool = False,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        max_iter: int = -1,
    ) -> None:
        self._keep(locals())


class MulticlassSVC(_Trained):
    """Predicts one class for each row, with the options of `train`, `Model.predict` and SVC."""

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
        random_state: Any = None,
        cache_size: float | None = None,
        shrinking: bool | None = None,
        verbose: bool = False,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        max_iter: int = -1,
    ) -> None:
        self._keep(locals())


class TunedSVC(BaseSVC):
    """`tune` as an estimator, multilabel or multiclass by its y.

    `cv` and `random_state` are scikit-learn's names for `folds` and `seed`. After `fit` it has
    `best_params_`, `best_score_`, `cv_results_` and `model_`.
    """

    takes_label_sets = True

    def __init__(
        self,
        *,
        metric: str | None = None,
        folds: Any = None,
        cv: Any = None,
        thorough: bool = False,
        per_pair: bool = False,
        min_precision: float | None = None,
        zero_division: int = 0,
        strategy: str | None = None,
        kernel: Any = "rbf",
        C: Any = None,
        gamma: Any = None,
        degree: Any = 3,
        coef0: float = 0.0,
        nu: Any = None,
        tol: float | None = None,
        class_weight: Any = None,
        probability: bool = False,
        scale: str | None = "auto",
        threshold: Any = None,
        seed: int = 0,
        random_state: Any = None,
        n_jobs: int | None = None,
        memory_mb: float | None = None,
        progress: bool | None = False,
    ) -> None:
        self._keep(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Any:
        if self.cv is not None and self.folds is not None:
            raise ValueError("give either folds or cv")
        problem, keywords = self._prepared(X, y, sample_weight, groups)
        defaults = type(self)().get_params()
        given = {
            name: value
            for name, value in keywords.items()
            if type(value) is not type(defaults.get(name)) or value != defaults.get(name)
        }
        result = tuned_by_keywords(
            problem, {"folds": given.pop("cv", None), "progress": self.progress} | given
        )
        self.best_params_ = {
            name: value for name, value in result.params.items() if name != "progress"
        }
        self.best_score_, self.cv_results_ = result.score, _cv_results(result)
        return self._fitted(result.model, problem)


def _cv_results(result: Tuning) -> dict[str, Any]:
    """With GridSearchCV's keys. A score is that of all held-out rows together."""
    names = [
        name for name in result.table[0] if name not in ("score", "rows", "folds", "precision")
    ]
    scores = np.array([row["score"] for row in result.table])
    losses = scores if getattr(measure_named(result.metric), "is_loss", False) else -scores
    return {
        "params": [{name: row[name] for name in names} for row in result.table],
        **{f"param_{name}": [row[name] for row in result.table] for name in names},
        "mean_test_score": scores,
        "rank_test_score": np.searchsorted(np.sort(losses), losses) + 1,
    }
