"""Defines the three estimators and their arguments."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils.metadata_routing import get_routing_for_object

from .._api.training import Tuning, is_chosen, train_problem, tune_problem
from .._data.problem import Recipe
from .._tuning.goal import Goal
from .._tuning.measures import measure_named
from ._base import BaseSVC


@dataclass(kw_only=True, eq=False, repr=False)
class _Trained(BaseSVC):
    kernel: str = "rbf"
    loss: str = "hinge"
    C: float = 1.0
    gamma: float | str | None = "scale"
    degree: int = 3
    nu: float | None = None
    tol: float = 1e-3
    scale: str | None = None
    threshold: Any = 0.0
    pair_C: Any = None
    cache_size: float | None = None
    shrinking: bool | None = None
    verbose: bool = False
    decision_function_shape: str = "ovr"
    break_ties: bool = False
    max_iter: int = -1

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Any:
        """Fit the estimator.

        Afterwards `model_` is the `libsvm_ml.Model`, whose `labels` name the columns.
        """
        if self.max_iter != -1:
            raise ValueError(
                "max_iter must be -1: LibSVM has no such setting; raise tol to stop sooner"
            )
        problem, keywords = self._prepared(X, y, sample_weight)
        problem = replace(problem, inner_folds_part_copies=True)
        del keywords["max_iter"]
        keywords["balances_by_weight"] = False
        if problem.strategy(Recipe(**keywords).strategy).has_virtual:
            keywords["min_labels"] = self._own("min_labels") or 0
        return self._fitted(train_problem(problem, Recipe(**keywords)), problem)


@dataclass(kw_only=True, eq=False, repr=False)
class MultilabelSVC(_Trained):
    """Predicts a 0/1 matrix. The options are those of `train`, `Model.predict` and SVC.

    Like OneVsRestClassifier, it predicts one class for each row if it was fitted on a 1-D y.
    """

    takes_label_sets = True

    strategy: str = "calibrated"
    top_k: int | None = None
    min_labels: int = 0


@dataclass(kw_only=True, eq=False, repr=False)
class MulticlassSVC(_Trained):
    """Predicts one class for each row, with the options of `train`, `Model.predict` and SVC."""

    strategy: str = "pairwise"
    decoder: str = "vote"


@dataclass(kw_only=True, eq=False, repr=False)
class TunedSVC(BaseSVC):
    """Runs `tune` as an estimator. It is multilabel or multiclass, as its y is.

    `cv` and `random_state` are scikit-learn's names for `folds` and `seed`. After `fit` it has
    `best_params_`, `best_score_`, `cv_results_` and `model_`.
    """

    takes_label_sets = True

    metric: str | None = None
    folds: Any = None
    cv: Any = None
    shuffle: bool | None = None
    thorough: bool | None = None
    per_pair: bool = False
    min_precision: float | None = None
    zero_division: int = 0
    strategy: str | None = None
    kernel: Any = "rbf"
    loss: str | None = None
    C: Any = None
    gamma: Any = None
    degree: Any = 3
    nu: Any = None
    tol: float | None = None
    scale: str | None = "auto"
    threshold: Any = None

    def get_metadata_routing(self) -> Any:
        """Ask for the groups if the splitter does, as GridSearchCV would."""
        request = super().get_metadata_routing()
        splitter = get_routing_for_object(self.folds if self.cv is None else self.cv)
        if request.fit.requests.get("groups") is None and splitter.consumes("split", ["groups"]):
            request.fit.add_request(param="groups", alias=True)
        return request

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Any:
        if self.cv is not None and self.folds is not None:
            raise ValueError("give either folds or cv")
        problem, keywords = self._prepared(X, y, sample_weight, groups)
        problem = replace(problem, holds_ranges=True)  # as `tune` does, and `SVC` does not
        defaults = type(self)().get_params()
        given = {
            name: value
            for name, value in keywords.items()
            if type(value) is not type(defaults.get(name)) or value != defaults.get(name)
        }
        always = {"folds": given.pop("cv", None), "progress": self.progress, "scale": self.scale}
        goal = Goal.from_keywords(always | given)
        result = tune_problem(problem, Recipe.from_keywords(goal.fixed), goal)
        self.best_params_ = {
            name: value for name, value in result.params.items() if name != "progress"
        }
        self.best_score_, self.cv_results_ = result.score, _cv_results(result, self.best_params_)
        return self._fitted(result.model, problem)


def _cv_results(result: Tuning, best_params: dict[str, Any]) -> dict[str, Any]:
    """Report the trials with GridSearchCV's keys. A score is that of all held-out rows together.

    Rank 1 is the choice, which a near tie may give to another than the top score.
    """
    table = result.table
    names = [name for name in table[0] if name not in ("score", "rows", "folds", "precision")]
    scores = np.array([row["score"] for row in table])
    losses = scores * (1 if getattr(measure_named(result.metric), "is_loss", False) else -1)
    losses[max(at for at, row in enumerate(table) if is_chosen(row, result))] = -np.inf
    return {
        "params": [{name: row.get(name, v) for name, v in best_params.items()} for row in table],
        **{f"param_{name}": [row[name] for row in table] for name in names},
        "mean_test_score": scores,
        "rank_test_score": np.searchsorted(np.sort(losses), losses) + 1,
    }
