"""A model in LibSVM's own layout, as its file and its C struct hold it."""

from __future__ import annotations

from dataclasses import dataclass

from .arrays import Array, Sparse
from .kernels import Kernel


@dataclass(frozen=True, eq=False)
class Blocks:
    """Support vectors stand in "lines", one block of lines for each class.

    A line of block b has a coefficient for every other class c, in column c if c < b and in
    column c - 1 otherwise. Pair (i, j) sums the lines of blocks i and j.
    """

    svm_type: str
    kernel: Kernel
    rho: Array
    coef: Sparse  # lines x (classes - 1)
    vectors: Sparse  # distinct; column j is feature j
    vector_of: Array  # of each line
    # Regression and one-class models have two "classes", but neither labels nor blocks.
    labels: Array | None = None
    sizes: Array | None = None
    probA: Array | None = None
    probB: Array | None = None
    prob_density_marks: Array | None = None
    training_rows: Array | None = None  # of each line; files do not record them

    @property
    def classes(self) -> int:
        return int(self.coef.shape[1]) + 1
