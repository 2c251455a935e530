"""How steeply kernel expansions change along each feature."""

from __future__ import annotations

import numpy as np

from .._base import Array, Sparse, dense, entry_rows, slices
from .kernel import Kernel
from .points import Points

_SAMPLES, _BATCH = 1500, 100


def squared_gradients(kernel: Kernel, rows: Points, coef: Sparse) -> Array:
    """For each column of `rows`, a mean over the functions `coef` @ kernel values.

    Each function is taken at rows where it has a coefficient, or at a seeded sample of those.
    """
    entries = np.sort(np.random.default_rng(0).permutation(coef.nnz)[:_SAMPLES])
    functions, places = entry_rows(coef)[entries], coef.indices[entries]
    vectors = rows.rows.astype(np.float32) if rows.rows.dtype == np.uint8 else rows.rows
    total = np.zeros(vectors.shape[1])
    for part in slices(len(entries), _BATCH):
        pulls = kernel.slopes(rows[places[part]], rows) * dense(coef[functions[part]])
        gradients = pulls @ vectors
        if kernel.of_distances:
            gradients -= pulls.sum(axis=1, keepdims=True) * dense(vectors[places[part]])
        total += (gradients**2).sum(axis=0)
    return total / max(1, len(entries))
