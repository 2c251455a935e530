"""What every kernel offers."""

from __future__ import annotations

from abc import ABC
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, TypeAlias

import numpy as np

from .._base import Array, Matrix, Sparse, column_moments, narrowed
from .points import Coordinates, products


@dataclass(frozen=True)
class Kernel(ABC):
    gamma: float = 0.0
    degree: int = 3
    coef0: float = 0.0

    name: ClassVar[str]
    parameters: ClassVar[tuple[str, ...]] = ()  # those that it uses, in a model file's order
    has_features: ClassVar[bool] = True
    is_linear: ClassVar[bool] = False
    is_positive: ClassVar[bool] = False  # no value is negative
    ignores_shifts: ClassVar[bool] = False  # moving all rows alike gives the same classifier
    of_distances: ClassVar[bool] = False  # else it is a function of products

    def between(self, a: Rows, b: Rows) -> Array:
        """The len(a) x len(b) kernel values."""
        return self.finish(self.raw(a, b, self.gamma))

    def raw(self, a: Rows, b: Rows, largest_gamma: float) -> Array:
        """The costly part, which every gamma up to `largest_gamma` can share."""
        return products(a, b)

    def finish(self, raw: Array) -> Array:
        """Turn `raw` into kernel values, in place."""
        return raw

    def slopes(self, a: Rows, b: Rows) -> Array:
        """The derivatives of the kernel values by the products <a, b>."""
        return np.ones((len(a), len(b)))

    def diagonal(self, rows: Rows) -> Array:
        """Each row with itself, rounded as LibSVM does it.

        These are the only values that LibSVM keeps in double precision, so their last bits steer
        its solver. With equal bits it takes the very path that it takes on its own.
        """
        return self.finish(rows.norms_as_libsvm())

    def bound(self, rows: Rows) -> float:
        """No kernel value among these rows is larger in size."""
        return 1.0

    def is_convex(self, rows: Rows) -> bool:
        """Whether its matrix on these rows is positive semidefinite."""
        return True

    def spread(self, X: Matrix, base: int, weights: Array | None) -> float:
        """The size of what gamma multiplies or, without a gamma, of the kernel's distances."""
        return float(2 * column_moments(narrowed(X)[0], weights)[1].sum())

    def vectors(self, X: Matrix, base: int) -> Matrix:
        """Training rows as a model keeps them."""
        return X

    def saved_part(self, vectors: Sparse) -> Sparse:
        """What a file holds of the vectors in an svm_model."""
        return vectors

    def check_saved(self, vectors: Sparse) -> None:
        """Refuse vectors that a file with this kernel cannot hold."""

    def space(self, vectors: Matrix, base: int) -> Space:
        """Where other rows are compared with these vectors."""
        return Coordinates(vectors)

    def training_rows(self, X: Matrix, base: int) -> Rows:
        return self.space(X, base).reference

    def require_features(self, reason: str) -> None:
        if not self.has_features:
            raise ValueError(f"{reason}, and a {self.name} kernel has none")

    def plain(self) -> dict[str, Any]:
        return {"name": self.name, **vars(self)}


class Space(Protocol):
    columns: Array  # of a matrix that is placed, those that count
    reference: Rows

    def place(self, X: Matrix) -> Rows: ...


# Rows as one kernel reads them: `Points`, or its own kind. They have a length and can be indexed.
Rows: TypeAlias = Any
