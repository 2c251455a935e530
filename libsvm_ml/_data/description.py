"""Describes how data was read, as facts for JSON and as text for people."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from .._utils.arrays import Array, dense
from .._utils.limits import Labels
from .encoding.encoding import Encoding
from .encoding.table import Table

_COMMONEST = 3
_PLAIN_KINDS = ("numeric", "categorical", "ignored")


def table_facts(table: Table) -> list[dict[str, Any]]:
    by_column = sparse.csc_array(table.cells) if sparse.issparse(table.cells) else table.cells
    facts = []
    for at, attribute in enumerate(table.attributes):
        cells = dense(by_column[:, [at]]).ravel()
        gaps = table.gaps_in(at, cells)
        own = {"name": attribute.name, "kind": attribute.kind, "gaps": int(gaps.sum())}
        facts.append(own | attribute.facts(cells[~gaps], _COMMONEST))
    return facts


def encoding_facts(encoding: Encoding) -> list[dict[str, Any]]:
    """List what a model knows of its columns."""
    facts = [
        {"name": each.name, "kind": each.kind, **each.fitted_facts()}
        for each in encoding.attributes
    ]
    if encoding.factors:
        for at, own in enumerate(facts):
            own["weight"] = encoding.factors.get(at, 1.0)
    return facts


def ignored_facts(encoding: Encoding, names: Iterable[str]) -> list[dict[str, Any]]:
    kinds = dict.fromkeys(encoding.layout.ids, "id")
    kinds |= dict.fromkeys(encoding.layout.restated, "restated labels")
    return [{"name": name, "kind": kinds.get(name, "ignored")} for name in dict.fromkeys(names)]


def label_facts(Y: Array, labels: Labels) -> list[dict[str, Any]]:
    counts, unknown = np.ma.filled(Y, False).sum(axis=0), np.ma.getmaskarray(Y).sum(axis=0)
    rows = zip(labels, counts.tolist(), unknown.tolist(), strict=True)
    return [{"label": label, "rows": count, "unknown": gaps} for label, count, gaps in rows]


def as_prose(facts: dict[str, Any]) -> str:
    """Write each single fact on a line, and then a table for each list of facts."""
    lists = {name: rows for name, rows in facts.items() if isinstance(rows, list)}
    singles = {name: shown(fact) for name, fact in facts.items() if name not in lists}
    if "params" in facts:  # as they are typed
        singles["params"] = ", ".join(
            f"{name}={value!r}" for name, value in facts["params"].items()
        )
    parts = ["\n".join(f"{name}: {fact}" for name, fact in singles.items())]
    for rows in filter(None, lists.values()):
        names = list(dict.fromkeys(chain.from_iterable(rows)))
        cells = [[shown(row.get(name, "")) for name in names] for row in rows]
        parts.append(aligned_text([[name.replace("_", " ") for name in names], *cells]))
    return "\n\n".join(parts)


def aligned_text(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def kinds_line(encoding: Encoding, table: Table, labels: int) -> str:
    """Sum a description up in one line, which names every column of an unusual kind."""
    by_kind: dict[str, list[str]] = {}
    for each in [*encoding_facts(encoding), *ignored_facts(encoding, encoding.layout.ignored)]:
        by_kind.setdefault(each["kind"], []).append(each["name"])
    kinds = []
    for kind, names in by_kind.items():
        if kind in ("id", "restated labels"):
            phrase = f"{len(names):,} set aside as {kind}"
        else:
            phrase = f"{len(names):,} {kind}"
        if len(names) <= _COMMONEST or kind not in _PLAIN_KINDS:
            phrase += f" ({shown(names)})"
        kinds.append(phrase)
    gaps = table.missing
    for at, attribute in enumerate(table.attributes):
        if "" in (attribute.values or ()):
            gaps += int(table.gaps_in(at, table.cells[:, at]).sum())
    line = f"read {table.shape[0]:,} rows and {labels:,} labels; columns: {', '.join(kinds)}"
    return f"{line}; {gaps:,} gap(s)" if gaps else line


def shown(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{shown(name)} ({shown(each)})" for name, each in value.items())
    if isinstance(value, list):
        return ", ".join(map(shown, value))
    text = f"{value:.4g}" if isinstance(value, float) else str(value)
    return text if text.isprintable() else repr(text)
