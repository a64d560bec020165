"""The Gram matrix of very many rows in plain float64, with an error estimate that can be trusted.

Rounding errors add up where data repeat, as constant and dummy columns do. So each block of rows
is multiplied by a factor of its own, and its Gram matrix divided by the square. The blocks' errors
are then independent whatever the data, and their worst cases add in quadrature.
"""

import operator
from functools import partial, reduce

import numpy as np

from closed_form.arithmetic.double import Double, check_range
from closed_form.arithmetic.matrix import ROUNDOFF, ImpreciseError
from closed_form.arrays import Array
from closed_form.gram.chunk import Chunk, Gram, log_precision, map_in_threads

_BLOCK = 512
_BATCH = 4  # blocks that stay in the cache together
_SPAN = 32 * _BLOCK
_PILOT_ROWS = 8192
_SUM_ROUNDING = _BLOCK / 4 * ROUNDOFF  # of a block's sum, when every term rounds the same way
_RESIDUAL_ROUNDING = 8 * ROUNDOFF  # of t - Phi origin, relative to the size of its terms


def rounded_gram(chunk: Chunk) -> Gram:
    with np.errstate(all="ignore"):
        origin = _pilot_fit(chunk)
        spans = map_in_threads(partial(_span, origin=origin), chunk.split(_SPAN))
        total = reduce(operator.add, (Double.of(gram) for gram, _ in spans))
        check_range(total.high.diagonal() + 1e-300)  # also NaN, and zero, which may be underflow

        squares = np.concatenate([squares for _, squares in spans])
        columns, term_sizes = squares[:, :-1], squares[:, :-2] @ origin**2 + squares[:, -1]
        radius = _SUM_ROUNDING * np.sqrt(columns.T @ columns)
        residual_error = _RESIDUAL_ROUNDING * np.sqrt(term_sizes @ columns)
        radius[-1] += residual_error
        radius[:, -1] += residual_error
        radius[-1, -1] += _RESIDUAL_ROUNDING**2 * term_sizes.sum()
    matrix = Double(total.high, total.low, radius)
    return Gram(matrix, len(chunk), 53, log_precision(chunk, exactly=False), origin)


def _pilot_fit(chunk: Chunk) -> Array:
    """Least squares on a sample of the rows, which also shows when float64 has no chance."""
    # A stride near the golden section meets every phase of periodic data.
    rows = (np.arange(_PILOT_ROWS) * 0.6180339887498949 % 1 * len(chunk)).astype(int)
    rows.sort()
    Z = Chunk(chunk.Phi[rows], chunk.t[rows]).joined()
    if chunk.noise is not None:
        Z /= chunk.noise[rows].sd[:, None]
    G = Z.T @ Z
    lengths = np.sqrt(G.diagonal()[:-1])
    lengths[lengths == 0] = 1  # a rare dummy may be missing from the sample
    correlation = G[:-1, :-1] / lengths / lengths[:, None]
    np.fill_diagonal(correlation, 1)
    if not np.isfinite(G).all() or not np.linalg.eigvalsh(correlation)[0] > 1e-4:
        raise ImpreciseError
    origin: Array = np.linalg.solve(correlation, G[:-1, -1] / lengths) / lengths
    return origin


def _span(chunk: Chunk, origin: Array) -> tuple[Array, Array]:
    """The Gram matrix of [Phi, t - Phi origin], and each block's sums of squares, t's last."""
    D, blocks = chunk.dim, -(-len(chunk) // _BLOCK)
    # 26 bits, so that their squares are exact.
    factors = np.random.default_rng(chunk.first_row).integers(1 << 25, 1 << 26, blocks) / 2**25
    with np.errstate(all="ignore"):
        scale = _row_scales(chunk, np.repeat(factors, _BLOCK)[: len(chunk)])
        t = np.zeros(blocks * _BLOCK)
        np.multiply(chunk.t, scale, out=t[: len(chunk)])
        grams, buffer = np.empty((blocks, D + 1, D + 1)), np.empty((_BATCH * _BLOCK, D + 1))
        for first in range(0, blocks, _BATCH):
            rows = slice(first * _BLOCK, (first + _BATCH) * _BLOCK)
            Phi, Z = chunk.Phi[rows], buffer[: len(t[rows])]
            Z[len(Phi) :] = 0
            np.einsum("nd,n->nd", Phi, scale[rows], out=Z[: len(Phi), :D])
            np.subtract(t[rows], Z[:, :D] @ origin, out=Z[:, D])
            stack = Z.reshape(-1, _BLOCK, D + 1)
            np.matmul(stack.mT, stack, out=grams[first : first + _BATCH])
        grams /= (factors**2)[:, None, None]
        t_squares = np.square(t).reshape(blocks, _BLOCK).sum(axis=1) / factors**2
        return grams.sum(axis=0), np.column_stack([grams.diagonal(0, 1, 2), t_squares])


def _row_scales(chunk: Chunk, factors: Array) -> Array:
    """factor sqrt(beta), with the factor inside every rounding."""
    if chunk.noise is None:
        return factors
    if chunk.noise.form == "sd":
        return factors / chunk.noise.value
    combine = np.divide if chunk.noise.form == "variance" else np.multiply
    scales: Array = np.sqrt(combine(factors**2, chunk.noise.value))
    return scales
