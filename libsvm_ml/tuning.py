"""The search for scaling, C, gamma and thresholds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .arrays import Array, column_moments, narrowed
from .data import Dataset, training_data
from .evaluation import measures_of
from .fitting import Fitter, fitter_for, plan_of
from .folds import assign_folds
from .kernels import serial_numbers
from .metrics import LOSSES, SET_MEASURES, is_measure
from .model import Model
from .params import Options, check_choice, number_list
from .scaling import fit_scaler
from .thresholds import label_offsets, shared_offset
from .voting import Tally

# The first grid, in units of the data's own spread, and the step by which each side widens.
_GAMMAS, _GAMMA_STEP = (1, 2, 0.5, 4), 2
_COSTS, _COST_STEP = (1, 4, 16), 4
_WIDEST_GAMMA, _WIDEST_COST = 2**7, 2**10
_WORTH_WIDENING = 5e-4
_PAIR_COSTS = (0.25, 4)
_FEW_ROWS = 1000  # below this, folds are cheap and scores noisy


@dataclass(frozen=True, eq=False)
class Tuning:
    """What `tune` returns. `train(X, y, **params)` gives `model` again."""

    model: Model
    params: dict[str, Any]
    table: list[dict[str, Any]]  # scale, gamma, C, threshold and score of each point tried
    metric: str
    score: float  # cross-validated; optimistic, since the same folds chose the options

    def _is_chosen(self, row: dict[str, Any]) -> bool:
        return all(
            row[name] == self.params.get(name, row[name]) for name in ("scale", "gamma", "C")
        )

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
    folds: as in `cross_validate`; by default 5, or 3 from 1,000 rows on.
    per_pair: let each subproblem choose its own C around the best one.
    C, gamma: the values to try. By default a grid centred on the data, which widens as needed.
    scale: "auto" tries none, minmax and standard, unless `gamma` is given.
    Other options are those of `train`; giving `threshold` keeps it fixed.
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
    plan = plan_of(data, options.strategy)
    options = replace(options, strategy=plan.name)
    metric = _checked_metric(metric, plan.has_virtual, data._single_label)
    if options.probability:
        plan.check_probabilities()
    if per_pair:
        replace(options, pair_C=1)  # fails now if the options forbid it
    costs = None if C is None else sorted(set(number_list("C", C, above=0)))
    gammas = None if gamma is None else sorted(set(number_list("gamma", gamma, above=0)))
    if folds is None:
        folds = max(2, min(len(data.Y), 5 if len(data.Y) < _FEW_ROWS else 3))
    fold_of = assign_folds(data.Y, folds, options.seed)
    choose_scale &= gammas is None and options.kernel != "precomputed"
    scales = _distinct_scalings(data) if choose_scale else [options.scale]

    with fitter_for(data, options, "tuning", many_gammas=True) as fitter:
        judge = _Judge(fitter, fold_of, metric, "threshold" not in fixed)
        # The virtual label's duels decide how many labels a row gets, and mostly which, at a
        # fraction of the cost. So they stand in for a calibrated model during the search.
        stand_in = "binary-relevance" if plan.has_virtual and metric in SET_MEASURES else plan.name
        search = _Search(judge, replace(options, strategy=stand_in), costs, gammas)
        best = search.run(scales)

        params = {**fixed, "strategy": plan.name, "scale": best.scale}
        params |= {"C": best.C} if options.nu is None else {}
        params |= {} if best.gamma is None else {"gamma": best.gamma}
        params |= {"pair_C": [best.C * factor for factor in _PAIR_COSTS]} if per_pair else {}
        if per_pair or stand_in != plan.name:
            best = judge.points(replace(options, **params), [best.C])[0]
        params |= {"threshold": best.threshold} if plan.has_virtual else {}
        model = Model(fitter.fit(replace(options, **params)))
    return Tuning(model, params, [point.row() for point in search.points], metric, best.score)


@dataclass(frozen=True)
class _Point:
    scale: str | None
    gamma: Any
    C: float
    threshold: Any
    score: float
    gain: float  # the score, with the sign that makes more better

    def row(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "gain"}


@dataclass(frozen=True, eq=False)
class _Judge:
    """Scores options by cross-validation, each at its best threshold."""

    fitter: Fitter
    fold_of: Array
    metric: str
    choose_threshold: bool

    def points(self, options: Options, costs: Sequence[float]) -> list[_Point]:
        # Scaling is fitted once, so that one kernel matrix serves all folds.
        results = self.fitter.held_out(options, self.fold_of, costs, prepare_once=True)
        data, plan = self.fitter.data, results[0][0].plan
        truths = [data.Y[job.held_out][:, job.order] for job, _ in results]
        sign = -1 if self.metric in LOSSES else 1

        def gain(truth: Array, tally: Tally) -> float:
            return sign * measures_of(truth, plan, tally, 0, data)[self.metric]

        points = []
        for cost, *tallies in zip(costs, *(tallies for _, tallies in results), strict=True):
            threshold = options.threshold
            if plan.is_chain:  # each fold orders the classes in its own way
                best = float(np.average(list(map(gain, truths, tallies)), None, list(map(len, truths))))  # fmt: skip
            else:
                truth, tally = np.vstack(truths), Tally.stacked(tallies)
                if self.choose_threshold and plan.has_virtual and self.metric in SET_MEASURES:
                    threshold = self._threshold(truth, tally, gain)
                    tally = tally.lowered(np.array(threshold))
                best = gain(truth, tally)
            if np.isnan(best):
                raise ValueError(f"{self.metric} is undefined on this data")
            points.append(_Point(options.scale, options.gamma, cost, threshold, sign * best, best))
        return points

    def _threshold(self, truth: Array, tally: Tally, gain: Callable[[Array, Tally], float]) -> Any:
        shared = shared_offset(tally, lambda lowered: gain(truth, lowered))
        if self.metric != "macro_f1":
            return shared
        own = label_offsets(tally, truth, shared)
        helps = gain(truth, tally.lowered(own)) > gain(truth, tally.lowered(shared))
        return own.tolist() if helps else shared


class _Search:
    """Goes gamma by gamma, so that each kernel matrix is built once."""

    def __init__(
        self, judge: _Judge, options: Options, costs: list[float] | None, gammas: list[float] | None
    ) -> None:
        self.points: list[_Point] = []
        self._judge, self._options, self._gammas = judge, options, gammas
        self._costs = costs if options.nu is None else [options.C]
        self._has_gamma = options.kernel not in ("linear", "precomputed")

    def run(self, scales: list[str | None]) -> _Point:
        folds = len(np.unique(self._judge.fold_of))
        columns = len(self._gammas or _GAMMAS) * self._has_gamma + len(scales)
        fits = columns * len(self._costs or _COSTS) * (folds - 1) ** 2 / folds
        self._judge.fitter.progress.expect(fits + folds)

        units = {}
        for scale in scales:
            units[scale] = unit = self._unit(scale)
            self._try(scale, (self._gammas or [unit])[0] if self._has_gamma else None, unit)
        scale, unit = (best := _best(self.points)).scale, units[best.scale]
        if self._has_gamma:
            for gamma in (self._gammas or [unit * factor for factor in _GAMMAS])[1:]:
                self._try(scale, gamma, unit)
            while self._gammas is None:
                points = [point for point in self.points if point.scale == scale]
                wider = _beyond_edge(points, "gamma", _GAMMA_STEP, unit, _WIDEST_GAMMA)
                if wider is None:
                    break
                self._try(scale, wider, unit)
        return _best(self.points)

    def _try(self, scale: str | None, gamma: float | None, unit: float) -> None:
        options = replace(self._options, scale=scale, gamma=gamma)
        unit = 1.0 if self._has_gamma else unit  # without a gamma, C carries the data's units
        column = self._judge.points(options, self._costs or [unit * cost for cost in _COSTS])
        leader = max((point.gain for point in self.points), default=-np.inf)
        while self._costs is None:
            wider = _beyond_edge(column, "C", _COST_STEP, unit, _WIDEST_COST)
            gains = sorted(point.gain for point in column)
            # Follow a slope only if another step like the last could take the lead.
            if wider is None or 2 * gains[-1] - gains[-2] < leader:
                break
            column += self._judge.points(options, [wider])
        self.points += column

    def _unit(self, scale: str | None) -> float:
        """1 / the mean squared distance between rows (or, for products, their squared length)."""
        X, kernel = self._judge.fitter.features(scale), self._options.kernel
        if kernel == "precomputed":
            base = self._judge.fitter.data._schema.base
            columns = serial_numbers(X, base).astype(int) - base
            spread = 2 * (X[np.arange(len(columns)), columns].mean() - X[:, columns].mean())
        else:
            mean, variance = column_moments(narrowed(X)[0])
            spread = (
                2 * variance.sum() if kernel in ("rbf", "linear") else (variance + mean**2).sum()
            )
        return float(f"{1 / spread:.2g}") if spread > 1e-200 else 1.0


def _best(points: list[_Point]) -> _Point:
    """Of equals, the first: the grid starts at its centre, with the smallest C."""
    return max(points, key=lambda point: point.gain)


def _beyond_edge(
    points: list[_Point], axis: str, step: float, unit: float, widest: float
) -> float | None:
    """The next value along an axis, if the best lies on an edge and clearly beats the rest."""
    values = [getattr(point, axis) for point in points]
    best = _best(points)
    at = getattr(best, axis)
    rest = max(point.gain for point, value in zip(points, values, strict=True) if value != at)
    if min(values) < at < max(values) or best.gain - rest < _WORTH_WIDENING:
        return None
    wider = at * step if at == max(values) else at / step
    return float(wider) if 1 / widest <= wider / unit <= widest else None


def _distinct_scalings(data: Dataset) -> list[str | None]:
    """A scaling that stretches all features alike is only another gamma."""
    scalings: list[str | None] = [None]
    for name in ("minmax", "standard"):
        spread = fit_scaler(data.X, name).spread
        if len(spread) and spread.max() > 1.25 * spread.min():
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
