"""Decision values as matrix products, in bounded batches of rows on all cores."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from .._base import Array, Matrix, csr, dense, density, slices
from .._kernels import DENSE_ABOVE, Kernel
from .._runtime import Resources, serial_blas, thread_each
from .._strategies import Strategy, Tally
from .merger import DecisionFunctions

_SLAB = 2048  # subproblems evaluated at once
_SMALL = 2**23  # entries of a matrix that may be made dense without a thought
# A batch has about this many numbers in its largest array, so that they stay in cache, but
# enough rows for matrix products to be efficient. A few such arrays exist at a time.
_BATCH_NUMBERS, _EFFICIENT_ROWS, _LARGEST_BATCH_BYTES, _ARRAYS = 2**18, 128, 2**26, 4
_LONG_ROW = 8192  # numbers; no batch then stays in cache, and BLAS likes a longer one


class Predictor:
    """Evaluates the decision functions on one batch of rows."""

    def __init__(
        self, strategy: Strategy, functions: DecisionFunctions, kernel: Kernel, base: int
    ) -> None:
        self._strategy, self._functions, self._kernel = strategy, functions, kernel
        self._space = kernel.space(functions.vectors, base)
        self._vectors, self._constant = self._space.reference, functions.constant
        count, duels, width = len(strategy), strategy.duels, len(self._space.columns)
        # A linear function is one weight vector, unless those would outgrow what they replace.
        self._collapsed = kernel.is_linear and count * width <= max(_SMALL, functions.coef.nnz)
        parts = slices(duels, _SLAB)
        parts += [slice(duels, count)] if count > duels or not parts else []
        self._slabs = [(part, self._weights(part), strategy.counter(np.r_[part])) for part in parts]
        # How many numbers one row needs at a time.
        self.row_size = max(1, len(self._vectors), width, strategy.labels, min(duels, _SLAB))

    def values(self, X: Matrix, first: int = 0) -> Array:
        """Subproblems x rows, from the `first` on, which is 0 or follows the duels."""
        inputs = self._inputs(X)
        slabs = [slab for slab in self._slabs if slab[0].start >= first]
        return np.vstack([self._apply(part, weights, inputs) for part, weights, _ in slabs])

    def tally(self, X: Matrix) -> Tally:
        inputs = self._inputs(X)
        return self._count(lambda part, weights: self._apply(part, weights, inputs))

    def tally_of(self, values: Array) -> Tally:
        return self._count(lambda part, _: values[part])

    def _count(self, values_of: Callable[[slice, Matrix], Array]) -> Tally:
        tallies = (
            counter.count(values_of(part, weights), self._constant[part])
            for part, weights, counter in self._slabs
        )
        return sum(tallies, next(tallies))

    def _weights(self, part: slice) -> Matrix:
        by_slot = self._functions.coef
        starts = by_slot.indptr[part.start : part.stop + 1]
        entries = slice(starts[0], starts[-1])
        columns = self._functions.vector_of[by_slot.indices[entries]]
        coef = csr(by_slot.data[entries], columns, starts - starts[0], len(self._vectors))
        if self._collapsed:
            return np.asfortranarray(dense(coef @ self._vectors.rows))
        strategy = self._strategy
        affordable = part.start >= strategy.duels or len(strategy) * coef.shape[1] <= _SMALL
        return coef.toarray() if affordable and density(coef) > DENSE_ABOVE else coef

    def _inputs(self, X: Matrix) -> Matrix:
        rows = self._space.place(X)
        return rows.rows.T if self._collapsed else self._kernel.between(self._vectors, rows)

    def _apply(self, part: slice, weights: Matrix, inputs: Matrix) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            values: Array = weights @ inputs
        values -= self._functions.rho[part, None]
        if not np.isfinite(values).all():
            raise ValueError(
                "the kernel overflows on these rows; scale them like the training rows"
            )
        return values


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
