"""An accurate model in one call."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from .arrays import Array
from .data import Dataset, training_data
from .fitting import fitter_for, plan_of
from .folds import assign_folds
from .metrics import SET_MEASURES, is_measure
from .model import Model
from .params import Options, check_choice, number_list
from .scaling import fit_scaler
from .search import FEW_ROWS, Judge, Search

# Scores settle long before the solver does, so the search stops it early.
_SEARCH_TOLERANCE = 0.05
_PAIR_COSTS = (0.25, 4)


@dataclass(frozen=True, eq=False)
class Tuning:
    """What `tune` returns. `train(X, y, **params)` gives `model` again."""

    model: Model
    params: dict[str, Any]
    table: list[dict[str, Any]]  # strategy, scale, gamma, C, threshold and score of each try
    metric: str
    score: float  # cross-validated; optimistic, since the same folds chose the options

    def _is_chosen(self, row: dict[str, Any]) -> bool:
        names = self.params.keys() & {"strategy", "scale", "gamma", "C"}
        return all(row[name] == self.params[name] for name in names)

    def __repr__(self) -> str:
        return f"<Tuning: {self.metric} {self.score:.4f} with {self.params}>"


def tune(
    X: Any,
    y: Any = None,
    *,
    metric: str | None = None,
    folds: Any = None,
    seed: int = 0,
    per_pair: bool = False,
    C: float | Sequence[float] | None = None,
    gamma: float | Sequence[float] | None = None,
    scale: str | None = "auto",
    **options: Any,
) -> Tuning:
    """Choose scaling, C, gamma and thresholds by cross-validation, and train on all rows.

    metric: any measure of `evaluate`. By default micro_f1, or accuracy for a single-label
        model, or average_precision for a ranking-only one.
    folds: as in `cross_validate`; by default 3, or below 500 rows two draws of 5.
    per_pair: let each subproblem choose its own C around the best one.
    C, gamma: the values to try. By default the search starts at the data's own spread
        and goes on while scores improve.
    scale: "auto" tries none, minmax and standard, unless `gamma` is given.
    Other options are those of `train`; giving `threshold` keeps it fixed. Unless `strategy` is
    given, binary-relevance replaces calibrated where it scores clearly better and ranks no worse.
    """
    fixed = {**options, "seed": seed}
    checked = Options.from_keywords({**fixed, "scale": None if scale == "auto" else scale})
    data = training_data(X, y)
    return tuned(data, checked, metric, folds, per_pair, C, gamma, scale == "auto", fixed)


def tuned(
    data: Dataset,
    options: Options,
    metric: str | None,
    folds: Any,
    per_pair: bool,
    C: Any,
    gamma: Any,
    choose_scale: bool,
    fixed: dict[str, Any],
) -> Tuning:
    """`fixed` holds the keywords that the user gave, which the result repeats."""
    check_choice("per_pair", per_pair, (False, True))
    plan, choose_strategy = plan_of(data, options.strategy), options.strategy is None
    options = replace(options, strategy=plan.name)
    metric = _checked_metric(metric, plan.has_virtual, data._single_label)
    if options.probability:
        plan.check_probabilities()
    if per_pair:
        replace(options, pair_C=1)  # fails now if the options forbid it
    costs = None if C is None else sorted(set(number_list("C", C, above=0)))
    gammas = None if gamma is None else sorted(set(number_list("gamma", gamma, above=0)))
    draws = _draws(data.Y, folds, options.seed)
    choose_scale &= gammas is None and options.kernel != "precomputed"
    scales = _distinct_scalings(data) if choose_scale else [options.scale]

    with fitter_for(data, options, "tuning", many_gammas=True) as fitter:
        judge = Judge(fitter, draws, metric, "threshold" not in fixed)
        rough = replace(options, probability=False, tol=fixed.get("tol", _SEARCH_TOLERANCE))
        search = Search(judge, rough, costs, gammas)
        if plan.has_virtual and plan.duels and metric in SET_MEASURES:
            # The virtual label's duels decide how many labels a row gets, and mostly which,
            # at a fraction of the cost. So they stand in for the whole model on the grid.
            stand_in = search.climb("binary-relevance", scales)
            best = search.follow_ridge(stand_in, plan.name)
            if choose_strategy and stand_in.dominates(best):
                best = stand_in
        else:
            best = search.climb(plan.name, scales)
        if per_pair:
            C = best.options.C
            own = {"pair_C": [C * factor for factor in _PAIR_COSTS], "threshold": options.threshold}
            best = judge.points(replace(best.options, **own), [C])[0]

        chosen = {"strategy": True, "scale": True, "C": options.nu is None}
        chosen |= {"gamma": best.options.gamma is not None, "threshold": plan.has_virtual}
        chosen |= {"pair_C": per_pair}
        params = fixed | {name: getattr(best.options, name) for name in chosen if chosen[name]}
        model = Model(fitter.fit(replace(options, **params)))
    return Tuning(model, params, [point.row() for point in search.points], metric, best.score)


def _draws(Y: Array, folds: Any, seed: int) -> list[Array]:
    if len(Y) < 2:
        raise ValueError("tuning needs at least two rows")
    if folds is not None or len(Y) >= FEW_ROWS:
        return [assign_folds(Y, 3 if folds is None else folds, seed)]
    # With few rows, the best threshold moves from one draw of the folds to the next.
    return [assign_folds(Y, min(len(Y), 5), seed + draw) for draw in range(2)]


def _distinct_scalings(data: Dataset) -> list[str | None]:
    """A scaling that stretches all features about alike is only another gamma."""
    scalings: list[str | None] = [None]
    for name in ("minmax", "standard"):
        spread = fit_scaler(data.X, name).spread
        if len(spread) and spread.max() > 2 * spread.min():
            scalings.append(name)
    return scalings


def _checked_metric(metric: str | None, has_virtual: bool, single_label: bool) -> str:
    if metric is None:
        return "micro_f1" if has_virtual else "accuracy" if single_label else "average_precision"
    if not is_measure(metric):
        raise ValueError(
            f"unknown metric {metric!r}; use a measure of evaluate, "
            "such as micro_f1, macro_f1, hamming_loss, ranking_loss or accuracy"
        )
    if metric == "accuracy" and not single_label:
        raise ValueError(
            "accuracy is for single-label data; try subset_accuracy or example_accuracy"
        )
    if metric in SET_MEASURES and not (has_virtual or single_label):
        raise ValueError(f"pairwise only ranks labels, so it has no {metric}; use calibrated")
    return metric
