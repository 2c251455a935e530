"""Finds the columns that say the labels over again, from which a model would only copy."""

from __future__ import annotations

import re

import numpy as np

from .._utils.arrays import Array, dense
from .._utils.limits import Labels
from .cells.spellings import folded
from .encoding.multivalued import Multivalued
from .encoding.table import Attribute, Table
from .labels import known_part

_AGREEMENT = 0.98  # of the rows that either marks; a copy that is kept by hand has a few slips
_FEWEST_ROWS = 10  # fewer may agree by chance


def restating(table: Table, Y: Array, labels: Labels) -> list[str]:
    """List the columns that mark the same rows as some label, and under the same name."""
    if table.shape[0] < _FEWEST_ROWS:
        return []
    (Y, known), names = known_part(Y), []
    position = {folded(label): at for at, label in enumerate(labels) if isinstance(label, str)}
    for at, attribute in enumerate(table.attributes):
        marks = _marks(attribute, dense(table.cells[:, [at]]).ravel(), position)
        if not marks:
            continue
        said, true = np.column_stack(list(marks.values())), Y[:, list(marks)]
        if known is not None:
            said &= known[:, list(marks)]
        if true.any() and (said & true).sum() >= _AGREEMENT * (said | true).sum():
            names.append(attribute.name)
    return names


def _marks(attribute: object, cells: Array, position: dict[str, int]) -> dict[int, Array]:
    """Give the rows that a column marks, for each label that it names."""
    if isinstance(attribute, Multivalued):
        counts, names = attribute.terms.counts[cells.astype(int)], attribute.terms.names
        named = ((position.get(folded(name)), at) for at, name in enumerate(names))
        return {own: dense(counts[:, [at]]).ravel() > 0 for own, at in named if own is not None}
    if not isinstance(attribute, Attribute):
        return {}
    # A flag's name may have a prefix, as pandas' get_dummies gives it.
    starts = [0, *(match.end() for match in re.finditer(r"[_=:. ]", attribute.name))]
    endings = (folded(attribute.name[start:]) for start in starts)
    own = next((position[ending] for ending in endings if ending in position), None)
    values = attribute.values
    if own is not None and values is None:
        return {own: cells == 1}
    if own is not None and values and len(values) == 2:  # a yes and a no, or a tick and a gap
        yes = attribute.yes_position
        return {own: cells == (values.index("") ^ 1 if "" in values else yes)}
    named = ((position.get(folded(value)), code) for code, value in enumerate(values or ()))
    marks = {label: cells == code for label, code in named if label is not None}
    # One value with a label's name, such as the colour red, may be that label's very cause.
    return marks if len(marks) > max(1, len(position) / 2) else {}
