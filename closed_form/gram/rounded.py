"""The Gram matrix of very many rows in plain float64, with an error estimate that can be trusted.

Rounding errors add up where data repeat, as constant and dummy columns do. So each block of rows
is dithered: multiplied by a factor of its own, which is divided out of its Gram matrix. The blocks'
errors are then independent whatever the data, and their worst cases add in quadrature. Nearly
orthogonal columns can afford errors that add up, and for them only t is dithered, saving a copy.
"""

import math
import operator
from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from closed_form.arithmetic.double import Double, check_range
from closed_form.arithmetic.matrix import ROUNDOFF, TOLERANCE
from closed_form.arithmetic.threads import map_in_threads
from closed_form.arrays import Array
from closed_form.gram.chunk import Chunk, Gram, log_precision
from closed_form.gram.pilot import Pilot

_BLOCK = 256
_BATCH = 8  # blocks that stay in the cache together
_SPAN = 64 * _BLOCK
_SUM_ROUNDING = _BLOCK / 2 * ROUNDOFF  # of a block's sum, when every term rounds the same way
_RESIDUAL_ROUNDING = 4 * ROUNDOFF  # of t - Phi origin, relative to the size of its terms
_CANCELLED = 1 / 64  # stands for the partial sums of a block whose total cancels


class _Span(NamedTuple):
    gram: Array  # of [Phi, t - Phi origin]
    magnitude: Array  # the sum of the blocks' absolute Gram matrices
    squares: Array  # each block's diagonal, and then its t't


def rounded_gram(chunk: Chunk, pilot: Pilot) -> Gram:
    with np.errstate(all="ignore"):
        origin, dither = pilot.weights, _needs_dither(chunk, pilot)
        work = partial(_span, origin=origin, dither=dither)
        spans = map_in_threads(work, chunk.split(_SPAN), chunk.dim)
        total = reduce(operator.add, (Double.of(span.gram) for span in spans))
        check_range(total.high.diagonal() + 1e-300)  # also NaN, and zero, which may be underflow

        squares = np.concatenate([span.squares for span in spans])
        columns, term_sizes = squares[:, :-1], squares[:, :-2] @ origin**2 + squares[:, -1]
        radius = _SUM_ROUNDING * np.sqrt(columns.T @ columns)
        if not dither:
            lengths = np.sqrt(total.high.diagonal())
            summed = sum(span.magnitude for span in spans) + _CANCELLED * np.outer(lengths, lengths)
            radius[:-1, :-1] = _SUM_ROUNDING * summed[:-1, :-1]
        residual_error = _RESIDUAL_ROUNDING * np.sqrt(term_sizes @ columns)
        radius[-1] += residual_error
        radius[:, -1] += residual_error
        radius[-1, -1] += _RESIDUAL_ROUNDING**2 * term_sizes.sum()
    matrix = Double(total.high, total.low, radius)
    return Gram(matrix, len(chunk), 53, log_precision(chunk, exactly=False), origin)


def may_suffice(chunk: Chunk, pilot: Pilot) -> bool:
    error = _SUM_ROUNDING * math.sqrt(_BLOCK / len(chunk)) * pilot.amplification
    return error < 1.5 * TOLERANCE


def _needs_dither(chunk: Chunk, pilot: Pilot) -> bool:
    if chunk.noise is not None or not chunk.Phi.flags.forc:
        return True  # the rows are copied anyway
    block_sums = np.abs(pilot.correlation) + 5 * _CANCELLED
    return bool((pilot.gain.T @ block_sums @ pilot.gain).sum(axis=0).max() > 20)


def _span(chunk: Chunk, origin: Array, dither: bool) -> _Span:
    D, blocks = chunk.dim, -(-len(chunk) // _BLOCK)
    dither = dither or len(chunk) % _BLOCK > 0  # a ragged end is padded in the same copy
    # 26 bits, so that their squares are exact.
    c = np.random.default_rng(chunk.first_row).integers(1 << 25, 1 << 26, (blocks, 1, 1)) / 2**25
    with np.errstate(all="ignore"):
        scales = _row_scales(chunk, np.repeat(c, _BLOCK)[: len(chunk)])
        t = np.zeros((blocks, _BLOCK, 1))
        np.multiply(chunk.t, scales, out=t.reshape(-1)[: len(chunk)])
        t_squares = np.square(t).sum(axis=1)
        c_Phi = c if dither else np.ones_like(c)
        origins = origin[:, None] * (c / c_Phi)
        Phi_Phi, Phi_r = np.empty((blocks, D, D)), np.empty((blocks, D, 1))
        copy = np.empty((_BATCH * _BLOCK, D))
        for first in range(0, blocks, _BATCH):
            batch, rows = slice(first, first + _BATCH), slice(first * _BLOCK, None)
            r = t[batch]
            Phi = chunk.Phi[rows][: r.size]
            if dither:
                np.einsum("nd,n->nd", Phi, scales[rows][: r.size], out=copy[: len(Phi)])
                copy[len(Phi) :] = 0
                Phi = copy[: r.size]
            Phi = Phi.reshape(-1, _BLOCK, D)
            np.matmul(Phi.mT, Phi, out=Phi_Phi[batch])
            r -= Phi @ origins[batch]
            np.matmul(Phi.mT, r, out=Phi_r[batch])

        weights = (1 / c_Phi**2).ravel()
        Phi_r, r_r = (Phi_r / (c * c_Phi))[:, :, 0], (t.mT @ t / c**2)[:, 0]
        gram, magnitude = np.empty((D + 1, D + 1)), np.zeros((D + 1, D + 1))
        gram[:D, :D] = np.einsum("b,bij->ij", weights, Phi_Phi)
        gram[D] = gram[:, D] = np.append(Phi_r.sum(axis=0), r_r.sum())
        diagonals = weights[:, None] * Phi_Phi.diagonal(0, 1, 2)
        magnitude[:D, :D] = np.einsum("b,bij->ij", weights, np.abs(Phi_Phi, out=Phi_Phi))
        return _Span(gram, magnitude, np.hstack([diagonals, r_r, t_squares / c[:, 0] ** 2]))


def _row_scales(chunk: Chunk, factors: Array) -> Array:
    """factor sqrt(beta), with the factor inside every rounding."""
    if chunk.noise is None:
        return factors
    if chunk.noise.form == "sd":
        return factors / chunk.noise.value
    combine = np.divide if chunk.noise.form == "variance" else np.multiply
    scales: Array = np.sqrt(combine(factors**2, chunk.noise.value))
    return scales
