"""The few operations of a graph that are not a single NumPy call."""

import math

import numpy as np

from pymc_models.regression import Array

gammaln = np.vectorize(math.lgamma, otypes=[float])


def matmul(a: Array, b: Array) -> Array:
    """a @ b, with one matrix times a batch of columns done as a single product."""
    if a.ndim == 3 and len(a) == 1 and b.shape[2] == 1:
        return np.expand_dims(b[:, :, 0] @ a[0].T, 2)
    return a @ b


def solve_lower(L: Array, b: Array) -> Array:
    """Forward substitution for a batch of vectors, without the time of importing SciPy."""
    x = np.empty(np.broadcast_shapes(L.shape[:-1], b.shape))
    for i in range(x.shape[-1]):
        x[..., i] = (b[..., i] - np.vecdot(L[..., i, :i], x[..., :i])) / L[..., i, i]
    return x
