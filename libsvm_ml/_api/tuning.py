"""An accurate model in one call."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

from .._base import Options, reduced
from .._data import Problem, as_problem
from .._selection import Goal, choose_options, part_candidates
from .._training import trainer_for
from .model import Model


class _Default(str):
    """Equal to the word, but known not to have been typed."""


UNLESS_GAMMA = _Default("auto")
_ABOUT_ROWS = ("X", "y", "groups", "sample_weight")
_OF_THE_GOAL = {each.name for each in fields(Goal)} - {"choose_scale", "candidates"}


@dataclass(frozen=True, eq=False)
class Tuning:
    """What `tune` returns. `train(X, y, **params)` gives `model` again."""

    model: Model
    params: dict[str, Any]
    table: list[dict[str, Any]]  # strategy, scale, gamma, C, threshold, score and more of each try
    metric: str
    score: float  # cross-validated; optimistic, since the same folds chose the options

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("Tuning", **vars(self))

    def __repr__(self) -> str:
        return f"<Tuning: {self.metric} {self.score:.4f} with {self.params}>"


def tune(
    X: Any,
    y: Any = None,
    *,
    metric: str | None = None,
    folds: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    seed: int = 0,
    min_precision: float | None = None,
    zero_division: int = 0,
    thorough: bool = False,
    per_pair: bool = False,
    C: float | Sequence[float] | None = None,
    gamma: float | str | Sequence[float] | None = None,
    scale: str | None = UNLESS_GAMMA,
    **options: Any,
) -> Tuning:
    """Choose scaling, C, gamma and thresholds by cross-validation, and train on all rows.

    metric: any measure of `evaluate`. By default micro_f1, or accuracy for a single-label
        model, or average_precision for a ranking-only one.
    folds, groups: as in `cross_validate`; by default 3 folds, or below 500 rows two draws of 5.
    min_precision: the least micro-precision on held-out rows that the result must have.
    zero_division: as in `evaluate`.
    thorough: also try the scalings "steps" and "l2", and a `min_labels` of 1.
    per_pair: let each subproblem choose its own C around the best one.
    C, gamma: the values to try. By default the search starts at the data's own spread
        and goes on while scores improve.
    scale: "auto" tries none, minmax and standard. With a given `gamma` the default is none.
    Other options are those of `train`, and `kernel`, `nu`, `degree` and `class_weight` may be
    lists to choose from. Giving `threshold` keeps it fixed. Unless `strategy` is given,
    binary-relevance replaces calibrated where it scores clearly better and ranks no worse.
    """
    keywords = {name: value for name, value in locals().items() if name not in _ABOUT_ROWS}
    keywords = keywords.pop("options") | keywords
    problem = as_problem(X, y, sample_weight=sample_weight, groups=groups)
    return tuned_by_keywords(problem, keywords)


def tuned_by_keywords(problem: Problem, keywords: dict[str, Any]) -> Tuning:
    goal, fixed = goal_of(keywords)
    return tuned(problem, Options.from_keywords(fixed), goal, fixed)


def goal_of(keywords: dict[str, Any]) -> tuple[Goal, dict[str, Any]]:
    """Part the keywords of `tune` into what to search, and the options that are fixed."""
    fixed, candidates = part_candidates(keywords)
    own = {name: fixed.pop(name) for name in _OF_THE_GOAL & fixed.keys()}
    scale = fixed.pop("scale", UNLESS_GAMMA)
    choose_scale = scale == "auto" and (own.get("gamma") is None or scale is not UNLESS_GAMMA)
    fixed |= {} if scale == "auto" else {"scale": scale}
    return Goal(**own, choose_scale=choose_scale, candidates=candidates), fixed


def tuned(problem: Problem, options: Options, goal: Goal, fixed: dict[str, Any]) -> Tuning:
    """`fixed` holds the keywords that the user gave, which the result repeats."""
    found = choose_options(problem, options, goal, fixed.keys())
    params = fixed | found.params
    with trainer_for(problem, options, "training") as trainer:
        model = Model(trainer.fit(replace(options, **params)))
    return Tuning(model, params, found.table, found.metric, found.score)


def is_chosen(row: dict[str, Any], result: Tuning) -> bool:
    names = result.params.keys() & row.keys() - {"threshold"}
    is_last = stage_of(row) == stage_of(result.table[-1])
    return is_last and all(row[name] == result.params[name] for name in names)


def stage_of(row: dict[str, Any]) -> tuple[int, int]:
    """Scores compare only on the same rows and folds."""
    return row["rows"], row["folds"]
