"""The Gram matrix without rounding, at the speed of BLAS.

Each column is cut into slices of 21-bit integers on one grid. Their products, and the sums of 1024
of those, are exact in float64, and larger sums are exact in int64. Three slices hold all but the
last bits of a column's smallest entries; only that remainder is multiplied with rounding.
"""

import operator
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
from flint import arb
from numpy.typing import NDArray

from closed_form.arithmetic.ball import Ball, to_arb
from closed_form.arithmetic.double import Double, exponent, two_product
from closed_form.arithmetic.matrix import ROUNDOFF, Exponents, ImpreciseError, Matrix
from closed_form.arithmetic.precision import MAX_BITS, working_precision
from closed_form.arithmetic.threads import map_in_threads
from closed_form.arrays import Array
from closed_form.gram.chunk import Chunk, Gram, log_precision
from closed_form.noise import Noise

_BITS = 21
_BLOCK = 1024
_SPAN = 1 << 17  # rows whose sums stay well within int64
_REMAINDER_ROUNDING = 64 * ROUNDOFF
_WEIGHT_ROUNDING = 2.0**-101


@dataclass(frozen=True)
class _Sums:
    """Entry (i, j) is (sum_s words[s] 2^(-21 s) + rest +- radius) 2^(units_i + units_j)."""

    words: list[NDArray[np.int64]]
    rest: Array
    radius: Array
    units: Exponents


def sliced_gram(chunk: Chunk, slices: int, keep_all_bits: bool) -> Gram:
    """With at most `slices` slices; as a `Ball` if all bits are kept, else as a `Double`."""
    # Two parts at least, for two threads, once the rows outweigh the cost of merging them.
    half = _BLOCK * (len(chunk) // (2 * _BLOCK) + 1)
    parts = chunk.split(min(max(half, 4 * _BLOCK, 100 * chunk.dim), _SPAN))
    sums = map_in_threads(partial(_sums, slices=slices), parts, chunk.dim)
    grams, bits = [], min(_BITS * slices + 50, 255 if chunk.noise is None else 101)
    for part, s in zip(parts, sums, strict=True):
        with working_precision(MAX_BITS):
            if keep_all_bits or np.abs(s.units).max() > 160:
                matrix: Matrix = _as_ball(s)
                right_bits = bits if s.radius.any() else MAX_BITS
            else:
                matrix, right_bits = _as_double(s), min(bits, 100)
        grams.append(Gram(matrix, len(part), right_bits, log_precision(part)))
    return reduce(operator.add, grams)


def _sums(chunk: Chunk, slices: int) -> _Sums:
    try:
        with np.errstate(all="ignore"):
            return _accumulate(chunk, slices)
    except FloatingPointError:  # a column spans more than float64's range of exponents
        raise ImpreciseError from None


def _accumulate(chunk: Chunk, slices: int) -> _Sums:
    M = chunk.dim + 1
    weights = chunk.noise and _root_precisions(chunk.noise)
    units = _units(chunk, None if weights is None else weights[0])
    scale = np.ldexp(1.0, -units)[:, None]
    products = np.zeros((slices * M, slices * M), dtype=np.int64)
    cross, remainder_squares, used = np.zeros((M, M)), np.zeros(M), 1
    stack = np.empty((slices + 2, M, min(_BLOCK, len(chunk))))

    for start in range(0, len(chunk), _BLOCK):
        rows = slice(start, start + _BLOCK)
        Z, rest, *pieces = block = stack[:, :, : len(chunk.t[rows])]
        Z[:-1], Z[-1] = chunk.Phi[rows].T, chunk.t[rows]
        with np.errstate(under="raise", over="raise"):
            Z *= scale
        if weights is not None:
            Z[:], low = _weigh(Z, weights[0][rows], weights[1][rows])
        count = _cut(Z, pieces, rest)
        S = block[2 : 2 + count].reshape(count * M, -1)
        corner = products[: count * M, : count * M]
        np.add(corner, S @ S.T, out=corner, dtype=np.int64, casting="unsafe")
        used = max(used, count)

        # With Z = slices + R, what the slices leave out of ZZ' is R (Z - R/2)' and its transpose.
        last_unit = 2.0 ** (-_BITS * (count - 1))
        if weights is not None:
            rest += low / last_unit
        if (inexact := rest.any(axis=0)).any():
            which = slice(None) if inexact.mean() > 0.5 else inexact
            R, others = rest[:, which], Z[:, which]
            squares = np.einsum("ij,ij->i", R, R)
            remainder_squares += squares * last_unit**2
            remainder_squares += 1e-300 * (1 if squares.all() else R.any(axis=1))  # underflow
            others -= np.multiply(R, last_unit / 2, out=pieces[0][:, : R.shape[1]])
            cross += R @ others.T * last_unit

    blocks = products.reshape(slices, M, slices, M)
    words = [
        reduce(operator.add, (blocks[i, :, s - i] for i in range(used) if 0 <= s - i < used))
        for s in range(2 * used - 1)
    ]
    lengths = np.sqrt(words[0].diagonal()) + np.sqrt(len(chunk))
    lengths *= words[0].diagonal() > 0
    radius = np.outer(_REMAINDER_ROUNDING * np.sqrt(remainder_squares), lengths)
    if weights is not None:
        radius += _WEIGHT_ROUNDING / 2 * np.outer(lengths, lengths)
    return _Sums(words, cross + cross.T, radius + radius.T, units)


def _units(chunk: Chunk, weights: Array | None) -> Exponents:
    """The exponent of each column's grid, which makes its largest entry 21 bits long."""
    Phi, t = chunk.Phi, chunk.t
    if weights is not None:
        Phi, t = Phi * weights[:, None], t * weights
    largest = np.append(_largest(Phi), _largest(t[:, None]))
    if not np.isfinite(largest).all():
        chunk.require_finite()
    in_range = (largest < 1e290) & ((largest > 1e-200) | (largest == 0))
    underflowed = chunk.Phi[:, largest[:-1] == 0].any() or (not largest[-1] and chunk.t.any())
    if underflowed or not in_range.all():
        raise ImpreciseError
    return exponent(largest) - _BITS


def _largest(Z: Array) -> Array:
    """max |Z| down each column. Short rows are first laid side by side, which NumPy prefers."""
    if Z.flags.c_contiguous and len(Z) > 256:
        wide = Z[len(Z) % 64 :].reshape(-1, 64 * Z.shape[1])
        Z = np.vstack([Z[:64], wide.max(axis=0).reshape(64, -1), wide.min(axis=0).reshape(64, -1)])
    return np.maximum(Z.max(axis=0, initial=0), -Z.min(axis=0, initial=0))


def _cut(Z: Array, pieces: list[Array], rest: Array) -> int:
    """Fill as many `pieces` as Z needs, and leave in `rest` what the last of them cannot hold."""
    np.subtract(Z, np.rint(Z, out=pieces[0]), out=rest)
    for count, piece in enumerate(pieces[1:], start=1):
        if not (rest[:, :4].any() or rest.any()):  # a glance usually settles it
            return count
        rest *= 2.0**_BITS
        rest -= np.rint(rest, out=piece)
    return len(pieces)


def _root_precisions(noise: Noise) -> tuple[Array, Array]:
    """sqrt(beta) as high + low, by one Newton step from float64's value."""
    root = 1 / noise.sd
    if not ((root > 1e-60) & (root < 1e60)).all():
        raise ImpreciseError
    x, value, one = Double.of(root), Double.of(noise.value), Double.of(np.ones(1))
    if noise.form == "sd":
        excess = (x * value - one).high
    elif noise.form == "variance":
        excess = (x * x * value - one).high / 2
    else:
        excess = (x * x - value).high / noise.value / 2
    return root, -root * excess


def _weigh(Z: Array, high: Array, low: Array) -> tuple[Array, Array]:
    product, lost = two_product(Z, high)
    return product, lost + Z * low


def _as_ball(s: _Sums) -> Ball:
    total = reduce(lambda high, low: (high << _BITS) + low, (w.astype(object) for w in s.words))
    matrix = Ball(to_arb(total)).ldexp(np.array([[-_BITS * (len(s.words) - 1)]], dtype=np.int32))
    if s.radius.any():
        matrix = matrix + Ball(np.frompyfunc(arb, 2, 1)(s.rest, s.radius))
    return matrix.ldexp(s.units[:, None] + s.units)


def _as_double(s: _Sums) -> Double:
    total = Double(s.rest, np.zeros_like(s.rest), s.radius)
    for place, word in reversed(list(enumerate(s.words))):
        high, unit = word.astype(float), 2.0 ** (-_BITS * place)
        total = total + Double(
            high * unit, (word - high.astype(np.int64)).astype(float) * unit, np.zeros(1)
        )
    return total.ldexp(s.units[:, None] + s.units)
