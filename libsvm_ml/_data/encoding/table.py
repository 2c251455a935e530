"""Holds the user's named columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cache, cached_property
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from ..._utils.arrays import (
    Array,
    Matrix,
    csr,
    dense,
    format_numbers,
    side_by_side,
    slices,
    starts_of,
    stored,
)
from ..._utils.findings import report
from ..cells.spellings import BLANKS, FEATURE_GAPS, plain_number, spelling_among, yes_or_no
from ..findings import Changed, Unseen
from .compound import Compound
from .date import Date
from .multivalued import Multivalued
from .text import Text
from .vector import Vector

# Nominal values may widen dense cells by this factor, and by a few columns more.
_WIDEST_DENSE, _FEW_COLUMNS = 4, 200
_ROWS_IN_CACHE = 4096


@dataclass(frozen=True)
class Attribute:
    name: str
    values: tuple[str, ...] | None = None  # None if numeric; among them, "" is a gap
    fill: float = 0.0  # stands in for a missing value: a number, or a position in `values`
    is_lenient: bool = False  # the user called it numeric, so a cell that is no number is a gap
    unit: str | None = ""  # that the numbers were written with; None if that was not recorded
    ends: Sequence[float] | None = None  # the lowest and the highest number in training

    @property
    def kind(self) -> str:
        return "numeric" if self.values is None else "categorical"

    @property
    def width(self) -> int:
        """Count the features.

        Each category has one, except that two categories share a single feature.
        """
        return 1 if self.values is None or len(self.values) == 2 else len(self.values)

    def feature_names(self) -> list[str]:
        if self.values is None or self.values == ("0", "1"):
            return [self.name]
        return [f"{self.name}={value}" for value in self.values[-self.width :]]

    def facts(self, cells: Array, count: int) -> dict[str, Any]:
        """Describe a column's filled cells, with its `count` commonest values."""
        distinct, counts = np.unique(cells, return_counts=True)
        order = np.argsort(-counts, kind="stable")[:count]
        names = format_numbers(distinct[order].tolist())
        if self.values:
            names = [self.values[int(code)] for code in distinct[order]]
        commonest = dict(zip(names, counts[order].tolist(), strict=True))
        return {"distinct": len(distinct), "commonest": commonest}

    def fitted_facts(self) -> dict[str, Any]:
        if self.values is None:
            return {"gaps_become": self.fill}
        if "" in self.values:
            return {"gaps_become": "a category", "distinct": len(self.values) - 1}
        return {"gaps_become": self.values[int(self.fill)], "distinct": len(self.values)}

    def plain(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def yes_position(self) -> int | None:
        """Find where a yes/no attribute declares its yes, or -1. Any other attribute gives None."""
        answers = [yes_or_no(value, takes_letters=True) for value in self.values or ()]
        numbers = [plain_number(value) for value in self.values or ()]
        flags = [n if a is None else a for a, n in zip(answers, numbers, strict=True)]
        yes = [position for position, flag in enumerate(flags) if flag == 1]
        no = [flag for flag in flags if flag in (0, -1)]
        if not flags or len(yes) > 1 or len(no) > 1 or len(yes) + len(no) < len(flags):
            return None
        return yes[0] if yes else -1


AnyAttribute: TypeAlias = Attribute | Compound
# The kinds of column beyond numbers and categories. The first that accepts a column gets it.
COMPOUNDS: dict[str, type[Compound]] = {
    each.kind: each for each in (Vector, Date, Multivalued, Text)
}


def ranges_of(attributes: Sequence[AnyAttribute]) -> dict[int, Sequence[float]]:
    """Give the training range of each numeric column that has one, by its position."""
    return {
        at: each.ends
        for at, each in enumerate(attributes)
        if isinstance(each, Attribute) and each.ends
    }


def restore_attribute(kind: str | None = None, **state: Any) -> AnyAttribute:
    """Rebuild an attribute from the result of its method `plain`."""
    if kind is None:
        values = state.pop("values")
        state.setdefault("unit", None)
        return Attribute(values=values and tuple(values), **state)
    earlier: dict[str, Any] = {"cuts_at_marks": True} if kind == "text" else {}
    state.pop("first_year", None)  # a date of format version 5; its range tells as much
    if "has_hours" in state:  # a date of format version 4 has every cycle
        earlier["cycles"] = ["weekday", "year"]
        if state.pop("has_hours"):
            earlier["cycles"].append("hour")
    return COMPOUNDS[kind](**earlier | state)


@dataclass(frozen=True, eq=False)
class Table:
    """Holds a column for each attribute.

    A cell is a number, a position in the attribute's values or contents, or NaN for a gap.
    """

    cells: Matrix
    attributes: tuple[AnyAttribute, ...]
    # The attributes whose values were found in the rows. None where a header declares everything,
    # as in ARFF: there an unknown attribute or value is an error.
    inferred: frozenset[str] | None = None

    def __getitem__(self, rows: Array) -> Table:
        return replace(self, cells=self.cells[rows])

    @property
    def names(self) -> list[str]:
        return [attribute.name for attribute in self.attributes]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.cells.shape)

    def plain(self) -> dict[str, Any]:
        attributes = [each.plain() for each in self.attributes]
        return {"cells": self.cells, "attributes": attributes, "inferred": self.inferred}

    @classmethod
    def from_plain(cls, state: dict[str, Any]) -> Table:
        attributes = tuple(restore_attribute(**each) for each in state["attributes"])
        return cls(state["cells"], attributes, state.get("inferred"))

    def fits_alike(self, weights: Array) -> bool:
        """Tell whether the rows with these weights give the same encoding as all rows."""
        if self.missing or any(isinstance(each, Compound) for each in self.attributes):
            return False
        if self.inferred is None:
            return True
        pairs = zip(self.fitted(weights), self.attributes, strict=True)
        return all(len(a.values or ()) == len(b.values or ()) for a, b in pairs)

    @cached_property
    def missing(self) -> int:
        return int(np.isnan(stored(self.cells)).sum())

    def fitted(self, weights: Array | None = None) -> tuple[AnyAttribute, ...]:
        """Give the attributes as a model keeps them: with the rows' means and modes, and yes last.

        With weights, a category that was only inferred goes if none of its rows counts.
        """
        cells, inferred, by_weights = self.cells, self.inferred or (), weights is not None
        weights = np.ones(cells.shape[0]) if weights is None else weights
        known, counted = cells, np.full(cells.shape[1], weights.sum())
        if self.missing:
            counted -= weights @ _with_stored(cells, np.isnan(stored(cells)))
            known = _with_stored(cells, np.nan_to_num(stored(cells)))
        means = weights @ known / np.where(counted > 1e-12 * weights.sum(), counted, 1)
        fitted: list[AnyAttribute] = []
        ends = self._ends(weights)
        for at, (attribute, mean) in enumerate(zip(self.attributes, means.tolist(), strict=True)):
            if isinstance(attribute, Compound):
                fitted.append(attribute.fitted(cells[:, at], weights))
            elif not attribute.values:
                fitted.append(replace(attribute, fill=float(mean), ends=ends.get(at)))
            elif len(attribute.values) > 2 or attribute.name in inferred or "" in attribute.values:
                fitted.append(_with_yes_last(self._fitted_categories(at, weights, by_weights)))
            else:
                fitted.append(_with_yes_last(replace(attribute, fill=float(mean > 0.5))))
        return tuple(fitted)

    def _ends(self, weights: Array) -> dict[int, tuple[float, float]]:
        """Find each column's range among the rows that count. ARFF and sparse counts have none."""
        if self.inferred is None or sparse.issparse(self.cells):
            return {}
        cells = self.cells if weights.all() else self.cells[weights > 0]
        low, high = (each.reduce(cells, initial=np.nan).tolist() for each in (np.fmin, np.fmax))
        return {
            at: ends for at, ends in enumerate(zip(low, high, strict=True)) if ends[0] <= ends[1]
        }

    def _fitted_categories(self, at: int, weights: Array, drops_unused: bool) -> Attribute:
        attribute = self.attributes[at]
        values = attribute.values or ()
        column = dense(self.cells[:, [at]]).ravel()
        is_filled = ~np.isnan(column)
        counts = np.bincount(column[is_filled].astype(int), weights[is_filled], len(values))
        stays = counts > 0
        if attribute.name not in (self.inferred or ()):
            stays |= np.array([value != "" for value in values])  # a header declares them
        if drops_unused and stays.any():
            values, counts = tuple(np.array(values, object)[stays]), counts[stays]
        return Attribute(attribute.name, values, float(_gap_position(values, counts)))

    def matching(self, wanted: Sequence[AnyAttribute], ignored: Collection[str] = ()) -> Table:
        """Select the `wanted` attributes by name."""
        position = {name: at for at, name in enumerate(self.names)}
        for attribute in wanted:
            if attribute.name not in position:
                raise ValueError(f"attribute {attribute.name!r} of the training data is missing")
        positions = [position[attribute.name] for attribute in wanted]
        found = tuple(self.attributes[at] for at in positions)
        if self.inferred is None:
            self._check_declared(wanted, ignored)
        for own, other in zip(found, wanted, strict=True):
            if own.kind != other.kind and not _same_column(own, other):
                kind = other.kind.replace("categorical", "nominal")
                raise ValueError(
                    f"attribute {own.name!r} is {kind} in the training data, but not here"
                )
        if positions == list(range(len(position))):
            return self
        return replace(self, cells=self.cells[:, positions], attributes=found)

    def _check_declared(self, wanted: Sequence[AnyAttribute], ignored: Collection[str]) -> None:
        """Refuse any attribute or value that the header of the training data lacks."""
        extra = set(self.names) - {each.name for each in wanted} - set(ignored)
        if extra:
            raise ValueError(
                f"attribute {min(extra)!r} is not in the training data; drop or ignore it"
            )
        unseen = self.unseen(wanted)
        if unseen:
            name, value = unseen[0]
            raise ValueError(
                f"attribute {name!r} has the value {value!r}, "
                "which the training data does not declare"
            )

    def respelled(self, wanted: Sequence[AnyAttribute]) -> Table:
        """Spell the categories as the `wanted` attributes do.

        The table must come from `matching`.
        """
        cells, attributes = self.cells, list(self.attributes)
        for at, (own, other) in enumerate(zip(self.attributes, wanted, strict=True)):
            if isinstance(own, Multivalued) and isinstance(other, Multivalued):
                spelled = cache(spelling_among(other.categories))
                attributes[at] = replace(
                    own, contents=[list(map(spelled, r)) for r in own.contents]
                )
            elif self.inferred is not None and own.values and other.values:
                names = list(map(spelling_among(other.values), own.values))
                if tuple(names) != own.values:
                    position = {name: at for at, name in enumerate(dict.fromkeys(names))}
                    cells = cells.copy() if cells is self.cells else cells
                    codes = np.nan_to_num(cells[:, at], nan=-1).astype(int)
                    cells[:, at] = np.array([*map(position.get, names), np.nan])[codes]
                    attributes[at] = Attribute(own.name, tuple(position))
        return replace(self, cells=cells, attributes=tuple(attributes))

    def gaps_in(self, at: int, cells: Array) -> Array:
        """Mark the gaps among these cells of one column."""
        values = self.attributes[at].values or ()
        if "" in values:
            return np.asarray(np.isnan(cells) | (cells == values.index("")))
        return np.isnan(cells)

    @cached_property
    def gap_counts(self) -> Counter[str]:
        """Count the rows in which each column is empty."""
        counts = Counter[str]()
        for at, each in enumerate(() if sparse.issparse(self.cells) else self.attributes):
            cells = self.cells[:, at]
            if isinstance(each, Text | Multivalued):
                is_gap = ~np.fromiter(map(bool, each.contents), bool)[cells.astype(int)]
            else:
                is_gap = self.gaps_in(at, cells)
            counts[each.name] = int(is_gap.sum())
        return counts

    def encode(self, wanted: Sequence[AnyAttribute]) -> Matrix:
        """Compute the features of the `wanted` attributes. The table must come from `matching`."""
        cells, found = self.cells, self.attributes
        recoded = [at for at in range(len(wanted)) if not _same_column(found[at], wanted[at])]
        if self.missing:
            fills = np.array(
                [each.fill if isinstance(each, Attribute) else 0 for each in wanted], float
            )
            fills[recoded] = np.nan
            fills = fills[cells.indices] if sparse.issparse(cells) else fills
            cells = _with_stored(cells, np.where(np.isnan(stored(cells)), fills, stored(cells)))
        if not recoded:
            return cells
        columns, pieces, start = sparse.csc_array(cells) if sparse.issparse(cells) else cells, [], 0
        for at in recoded:
            codes = dense(columns[:, [at]]).ravel()
            pieces += [columns[:, start:at], _features(codes, found[at], wanted[at])]
            start = at + 1
        pieces.append(columns[:, start:])
        filled = sum(each.width if each.kind in ("vector", "date") else 1 for each in wanted)
        is_mostly_empty = sum(each.width for each in wanted) > _WIDEST_DENSE * filled + _FEW_COLUMNS
        if sparse.issparse(cells) or is_mostly_empty or wanted[-1].kind == "text":
            return side_by_side(pieces)
        X = np.empty((len(cells), sum(each.width for each in wanted)))
        for rows in slices(len(X), _ROWS_IN_CACHE):
            np.concatenate([dense(each[rows]) for each in pieces], axis=1, out=X[rows])
        return X

    def unseen(self, wanted: Sequence[AnyAttribute]) -> list[tuple[str, str]]:
        """List the attributes and values that occur here, but that `wanted` lacks."""
        known = {each.name: set(each.values) for each in wanted if each.values}
        known |= {
            each.name: set(each.categories) for each in wanted if isinstance(each, Multivalued)
        }
        unseen = []
        for at, found in enumerate(self.attributes):
            if found.values and found.name in known and not known[found.name] >= set(found.values):
                codes = np.unique(dense(self.cells[:, [at]]))
                values = (found.values[int(code)] for code in codes[~np.isnan(codes)])
                unseen += [(found.name, v) for v in values if v and v not in known[found.name]]
            if isinstance(found, Multivalued) and found.name in known:
                codes = np.unique(self.cells[:, at]).astype(int)
                listed = set(chain.from_iterable(found.contents[code] for code in codes))
                unseen += [(found.name, value) for value in sorted(listed - known[found.name])]
        return unseen

    def warn_of_unseen(self, wanted: Sequence[AnyAttribute], source: str) -> None:
        unseen, rows = set(self.unseen(wanted)), Counter[str]()
        for name in {name for name, _ in unseen}:
            at = self.names.index(name)
            values = enumerate(self.attributes[at].values or ())
            codes = [code for code, value in values if (name, value) in unseen]
            rows[name] = int(np.isin(dense(self.cells[:, [at]]), codes).sum())
        report(Unseen(source, unseen, self.shape[0], rows))

    def warn_of_changes(
        self, wanted: Sequence[AnyAttribute], with_gaps: Collection[str] | None, source: str
    ) -> None:
        """Warn of unseen categories, of new gaps, and of numbers beyond the training range."""
        self.warn_of_unseen(wanted, source)
        ranges, rows = ranges_of(wanted), Counter[str]()
        if ranges:
            numbers = dense(self.cells[:, list(ranges)])
            low, high = np.transpose(list(ranges.values()))
            counts = ((numbers < low) | (numbers > high)).sum(axis=0).tolist()
            rows.update({wanted[at].name: count for at, count in zip(ranges, counts, strict=True)})
        report(Changed((source, "numbers outside the training range"), self.shape[0], rows))
        # Where the training data's gaps are not known, only an empty column is news.
        least = self.shape[0] if with_gaps is None else 1
        gaps = {
            k: n for k, n in self.gap_counts.items() if n >= least and k not in (with_gaps or ())
        }
        report(Changed((source, "gaps"), self.shape[0], Counter(gaps)))


def _with_yes_last(attribute: Attribute) -> Attribute:
    """Order a yes and a no so that the feature is 1 for yes."""
    if attribute.values and len(attribute.values) == 2 and attribute.yes_position == 0:
        return replace(attribute, values=attribute.values[::-1], fill=1 - attribute.fill)
    return attribute


def _gap_position(values: Sequence[str], counts: Array) -> int:
    """Choose the category that a gap becomes: one that pandas reads as a gap, or the commonest."""
    lost_by_pandas = [at for at, value in enumerate(values) if value in FEATURE_GAPS - {*BLANKS}]
    if lost_by_pandas:
        return max(lost_by_pandas, key=lambda at: counts[at])
    return int(counts.argmax())


def _with_stored(X: Matrix, values: Array) -> Any:
    return csr(values, X.indices, X.indptr, X.shape[1]) if sparse.issparse(X) else values


def _same_column(found: AnyAttribute, wanted: AnyAttribute) -> bool:
    """Tell whether the cells of `found` are already the column that `wanted` asks for."""
    if isinstance(found, Compound) or isinstance(wanted, Compound):
        return False
    if {found.values, wanted.values} == {None, ("0", "1")}:
        return True
    return found.values == wanted.values and (wanted.values is None or len(wanted.values) == 2)


def _features(codes: Array, found: AnyAttribute, wanted: AnyAttribute) -> Matrix:
    if isinstance(wanted, Compound):
        return wanted.encode(found, codes)
    values, known = found.values or (), ~np.isnan(codes)
    position = {value: at for at, value in enumerate(wanted.values or ())}
    positions = np.full(len(codes), int(wanted.fill))
    positions[known] = np.array(
        [position.get(v, -1 if v else wanted.fill) for v in values], dtype=int
    )[codes[known].astype(int)]
    seen = positions >= 0
    if len(position) == 2:  # an unseen value is as far from the one as from the other
        return np.where(seen, positions, 0.5)[:, None]
    return csr(np.ones(seen.sum()), positions[seen], starts_of(seen), len(position))
