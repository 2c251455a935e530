"""Work on rows in bounded batches, on all cores."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from .._base import Array, Matrix, slices
from .._runtime import Resources, serial_blas, thread_each

# A batch has about this many numbers in its largest array, so that they stay in cache, but
# enough rows for matrix products to be efficient. A few such arrays exist at a time.
_BATCH_NUMBERS, _EFFICIENT_ROWS, _LARGEST_BATCH_BYTES, _ARRAYS = 2**18, 128, 2**26, 4
_LONG_ROW = 8192  # numbers; no batch then stays in cache, and BLAS likes a longer one


def map_batches(
    function: Callable[[Matrix], Sequence[Array]], X: Matrix, row_size: int, resources: Resources
) -> list[Array]:
    """Gather each of the arrays that `function` returns. A row needs `row_size` numbers."""
    count = X.shape[0]
    if count == 0:
        raise ValueError("X has no rows")
    room = _LARGEST_BATCH_BYTES
    if resources.memory_mb is not None:
        room = min(room, resources.budget() // (2 * _ARRAYS))
    efficient = _EFFICIENT_ROWS * (3 if row_size > _LONG_ROW else 1)
    step = max(1, min(max(efficient, _BATCH_NUMBERS // row_size), room // (8 * row_size)))
    with serial_blas():
        if count <= step:
            return [np.ascontiguousarray(result) for result in function(X)]
        outputs = [np.empty((count, *each.shape[1:]), each.dtype) for each in function(X[:1])]

    def fill(part: slice) -> None:
        for output, result in zip(outputs, function(X[part]), strict=True):
            output[part] = result

    affordable = max(1, resources.budget() // (_ARRAYS * 8 * row_size * step))
    thread_each(fill, slices(count, step), min(affordable, resources.threads()))
    return outputs
