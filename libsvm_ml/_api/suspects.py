"""Finds the labels that the other rows contradict."""

from __future__ import annotations

from dataclasses import replace
from itertools import zip_longest
from typing import Any

import numpy as np

from .._data.problem import Problem, Recipe, as_problem
from .._tuning.cross_validation import outcome_of, rows_of, tested_on
from .._tuning.folds import splits_for
from .._tuning.goal import Goal
from .._tuning.outcomes import Conventions
from .training import search_options

_FOLDS = 10  # five find two points fewer of planted mistakes


def find_suspects(
    X: Any,
    y: Any = None,
    *,
    folds: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    **options: Any,
) -> list[dict[str, Any]]:
    """Find the labels that a model of the other folds contradicts, the most suspect first.

    For label sets, labels to add and labels to remove come in turn.
    Each has its `row`, from 0, its `label`, what was `given` and what is `suggested`, and a
    negative `margin`. For label sets those two are True or False, and for classes they are classes.
    folds, groups: as in `cross_validate`, but 10 folds by default.
    Other options are those of `tune`, which chooses what they leave open.
    """
    goal = Goal.from_keywords(options)
    problem = as_problem(X, y, sample_weight=sample_weight, groups=groups)
    return suspects_in(problem, Recipe.from_keywords(goal.fixed), goal, folds)


def suspects_in(problem: Problem, options: Recipe, goal: Goal, folds: Any) -> list[dict[str, Any]]:
    folds = min(_FOLDS, problem.most_folds) if folds is None else folds
    # A row's neighbours are the best witnesses of its label, so folds are shuffled unless asked.
    goal = replace(goal, shuffle=goal.shuffle in (None, True))
    splits = splits_for(problem, folds, options.seed, bool(goal.shuffle))
    params = search_options(problem, options, goal)[0]
    # A tuned threshold serves a measure; a label is doubtful where it is less likely than not.
    params.pop("threshold", None)
    options = replace(replace(options, **params), probability=False)
    tested = tested_on(problem, options, splits)
    rows, margins = rows_of(tested), outcome_of(tested, problem, Conventions()).scores
    # A row that several splits test has their mean.
    sums, counts = np.zeros(problem.Y.shape), np.bincount(rows, minlength=len(problem))
    np.add.at(sums, rows, margins)
    margins = sums / np.maximum(1, counts)[:, None]
    known = problem.known if problem.known is not None else np.ones_like(problem.Y)
    is_classes = problem.has_classes
    if is_classes:
        others = np.where(problem.Y, -np.inf, margins)
        leads = np.where(problem.Y, margins - others.max(axis=1, keepdims=True), 0)
    else:
        leads = np.where(problem.Y, margins, -margins)
    suspects = []
    for row, at in np.argwhere((leads < 0) & known).tolist():
        label, is_given = problem.labels[at], bool(problem.Y[row, at])
        given, suggested = (
            (label, problem.labels[others[row].argmax()])
            if is_classes
            else (is_given, not is_given)
        )
        margin = float(leads[row, at])
        suspects.append(
            {"row": row, "label": label, "given": given, "suggested": suggested, "margin": margin}
        )
    suspects.sort(key=lambda suspect: suspect["margin"])
    return suspects if is_classes else _in_turn(suspects)


def _in_turn(suspects: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Alternate labels to add and to remove.

    A model is far surer of absent labels than of present ones, so by their margins alone the
    labels to remove would hide all that were forgotten.
    """
    by_kind: dict[bool, list[dict[str, Any]]] = {}
    for suspect in suspects:
        by_kind.setdefault(suspect["given"], []).append(suspect)
    turns = zip_longest(*by_kind.values())
    return [suspect for turn in turns for suspect in turn if suspect is not None]
