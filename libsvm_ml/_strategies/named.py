"""The strategies by their names."""

from __future__ import annotations

from functools import lru_cache

from .._data import Problem
from .one_per_class import OneVsRest, Tree
from .pairs import BinaryRelevance, Calibrated, Pairwise
from .strategy import Strategy

_KINDS: dict[str, type[Strategy]] = {
    kind.name: kind for kind in (Pairwise, Calibrated, BinaryRelevance, OneVsRest, Tree)
}


def strategy_class(name: str) -> type[Strategy]:
    return _KINDS[name]


@lru_cache(maxsize=4)
def strategy_named(name: str, labels: int, single_label: bool) -> Strategy:
    return _KINDS[name](labels, single_label)


def strategy_for(problem: Problem, name: str | None) -> Strategy:
    default = "pairwise" if problem.single_label else "calibrated"
    return strategy_named(name or default, len(problem.labels), problem.single_label)
