"""The option `folds`, in any of its forms, as splits."""

from __future__ import annotations

from collections.abc import Iterable, Sized
from typing import Any

import numpy as np

from .._base import Array, as_list, is_missing, warn
from .._data import Problem, is_collection
from .._training import Split
from .folds import fold_numbers


def splits_for(problem: Problem, folds: Any, seed: int) -> list[Split]:
    if isinstance(folds, str) or not (
        isinstance(folds, Iterable | Sized) or hasattr(folds, "split")
    ):
        return splits_of(fold_numbers(problem.Y, folds, seed, problem.groups))
    if hasattr(folds, "split"):  # scikit-learn's, whose stratified ones want classes
        y = problem.Y.argmax(axis=1) if problem.single_label else problem.Y.astype(int)
        folds = folds.split(problem.X, y, problem.groups)
    given = as_list(folds)
    if given and all(is_collection(each) and len(each) == 2 for each in given):
        splits = [_split(train, test, len(problem)) for train, test in given]
    elif (
        np.shape(given) == (len(problem),)
        and len(set(given)) > 1
        and not any(map(is_missing, given))
    ):
        splits = splits_of(np.array(given))
    else:
        raise ValueError(
            "folds must be a number, a splitter, a list of (train, test) indices, "
            "or name one of at least two folds for each row"
        )
    groups = problem.groups
    if groups is not None and any(np.isin(groups[s.test], groups[s.train]).any() for s in splits):
        warn("these folds put rows of one group on both sides of a split")
    return splits


def splits_of(fold_of: Array) -> list[Split]:
    held = (fold_of == fold for fold in np.unique(fold_of))
    return [Split(np.flatnonzero(~rows), np.flatnonzero(rows)) for rows in held]


def _split(train: Any, test: Any, rows: int) -> Split:
    try:
        split = Split(*(np.arange(rows)[np.array(as_list(part))] for part in (train, test)))
    except (IndexError, TypeError):
        raise ValueError(
            f"each side of a split in folds must list some of the {rows} rows, by position"
        ) from None
    if not (len(split.train) and len(split.test)) or np.isin(split.test, split.train).any():
        raise ValueError("a split in folds needs training rows, and other rows to test")
    return split
