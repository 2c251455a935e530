"""Cuts rows to predict into batches whose features fit the memory budget."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from .._utils.arrays import Array, Matrix
from .._utils.resources import Resources
from .encoding.encoding import Encoding
from .encoding.multivalued import Multivalued
from .encoding.table import Table
from .encoding.text import Text

_LARGEST_BATCH = 2**27  # bytes; larger batches are no faster
# What encoding takes at its peak, with all of its copies.
BYTES_PER_CHARACTER, _BYTES_PER_FEATURE = 150, 48


def batch_bytes(resources: Resources) -> int:
    if resources.memory_mb is None:
        return _LARGEST_BATCH
    return min(_LARGEST_BATCH, resources.budget() // 2)


def batches(rows: Table | Matrix, encoding: Encoding, nbytes: int) -> Iterator[Table | Matrix]:
    """Yield consecutive parts of the rows, each of which takes about `nbytes` to encode."""
    needs_encoding = isinstance(rows, Table) or encoding.scaler or encoding.factors
    if not needs_encoding or rows.shape[0] <= 1:
        yield rows
        return
    batch_of_row = np.cumsum(_row_bytes(rows, encoding)) // max(1, nbytes)
    starts = [0, *(np.flatnonzero(np.diff(batch_of_row)) + 1).tolist(), rows.shape[0]]
    if len(starts) == 2:
        yield rows
        return
    for part in map(slice, starts, starts[1:]):
        yield part_of(rows, part) if isinstance(rows, Table) else rows[part]


def part_of(table: Table, rows: slice) -> Table:
    """Take some rows, and of each column's texts or lists only theirs."""
    cells, attributes = table.cells[rows].copy(), list(table.attributes)
    for at, attribute in enumerate(attributes):
        if isinstance(attribute, Text | Multivalued):
            used, cells[:, at] = np.unique(cells[:, at].astype(int), return_inverse=True)
            attributes[at] = replace(
                attribute, contents=[attribute.contents[each] for each in used]
            )
    return replace(table, cells=cells, attributes=tuple(attributes))


def _row_bytes(rows: Table | Matrix, encoding: Encoding) -> Array:
    sources = None if encoding.scaler is None else encoding.scaler.sources
    pieces = 0 if sources is None else len(sources)
    if not isinstance(rows, Table):
        features = np.diff(rows.indptr) if sparse.issparse(rows) else rows.shape[1]
        return np.broadcast_to(_BYTES_PER_FEATURE * (features + pieces), rows.shape[:1])
    widths = (
        len(each.probe) if isinstance(each, Text) else each.width for each in encoding.attributes
    )
    # Beyond some hundred columns for its categories, a table is encoded as sparse rows.
    width = sum(min(each, 1000) for each in widths)
    nbytes = np.full(rows.shape[0], _BYTES_PER_FEATURE * (width + pieces))
    for at, attribute in enumerate(rows.attributes):
        if isinstance(attribute, Text):
            lengths = np.fromiter(map(len, attribute.contents), int)
            nbytes += BYTES_PER_CHARACTER * lengths[rows.cells[:, at].astype(int)]
    return nbytes
