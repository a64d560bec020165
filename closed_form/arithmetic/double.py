"""Double-double matrices, multiplied by BLAS without rounding (Ozaki's splitting).

Numbers of about 21 bits on a common grid multiply and add up exactly in float64. A product is cut
into such pieces, and only what is smaller than 2^-42 of the whole is ever rounded.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from flint import arb

from closed_form.arithmetic.matrix import (
    ROUNDOFF,
    Exponents,
    ImpreciseError,
    Matrix,
)
from closed_form.arrays import Array, norms

_ROUNDING = 8 * ROUNDOFF**2  # of one sum or one entrywise product
_DOT_ROUNDING = 16 * ROUNDOFF  # of a float64 dot product of leftovers, relative to their lengths
_RANGE = 2.0**400  # within it, neither products nor their low words overflow or underflow


def two_sum(a: Array, b: Array) -> tuple[Array, Array]:
    """a + b, rounded, and what the rounding lost (Knuth)."""
    total = a + b
    b_part = total - a
    return total, (a - (total - b_part)) + (b - b_part)


def two_product(a: Array, b: Array) -> tuple[Array, Array]:
    """a b, rounded, and what the rounding lost (Dekker)."""
    (a1, a2), (b1, b2) = _halves(a), _halves(b)
    product = a * b
    return product, ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2


def _halves(x: Array) -> tuple[Array, Array]:
    spread = x * (2.0**27 + 1)
    upper = spread - (spread - x)
    return upper, x - upper


def exponent(x: Array) -> Exponents:
    """The least e with |x| < 2^e."""
    return np.frexp(x)[1]


def check_range(magnitudes: Array) -> None:
    if not (((magnitudes > 1 / _RANGE) & (magnitudes < _RANGE)) | (magnitudes == 0)).all():
        raise ImpreciseError


@dataclass(frozen=True, slots=True, eq=False)
class Double:
    """A `Matrix` whose entries are high + low, to within radius."""

    high: Array
    low: Array
    radius: Array

    @classmethod
    def of(cls, values: Array | Matrix) -> Self:
        if isinstance(values, cls):
            return values
        if isinstance(values, np.ndarray):
            zero = np.broadcast_to(0.0, values.shape)
            return cls(values, zero, zero)
        return cls._from_entries(values.entries(), values.shape)

    @classmethod
    def column(cls, entries: Sequence[arb]) -> Self:
        column = cls._from_entries(entries, (len(entries), 1))
        check_range(np.abs(column.high) + column.radius)
        return column

    @classmethod
    def _from_entries(cls, entries: Sequence[arb], shape: tuple[int, ...]) -> Self:
        high = [float(entry) for entry in entries]
        low = [float(entry - part) for entry, part in zip(entries, high, strict=True)]
        # The least float64 stands for whatever underflowed, so that it is not taken for zero.
        radius = [float(entry.rad()) + (0 if entry.is_zero() else 5e-324) for entry in entries]
        parts = np.reshape([high, low, radius], (3, *shape))
        return cls(parts[0], parts[1], parts[2] + _ROUNDING * np.abs(parts[0]))

    def _map(self, operation: Any) -> Self:
        return type(self)(operation(self.high), operation(self.low), operation(self.radius))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.high.shape

    @property
    def T(self) -> Self:
        return self._map(np.transpose)

    def __getitem__(self, index: Any) -> Self:
        return self._map(lambda part: part[index])

    def __add__(self, other: Self) -> Self:
        high, lost = two_sum(self.high, other.high)
        radius = self.radius + other.radius + _ROUNDING * (np.abs(self.high) + np.abs(other.high))
        return type(self)(*two_sum(high, lost + self.low + other.low), radius)

    def __sub__(self, other: Self) -> Self:
        return self + type(self)(-other.high, -other.low, other.radius)

    def __mul__(self, other: Self) -> Self:
        high, lost = two_product(self.high, other.high)
        low = lost + (self.high * other.low + self.low * other.high)
        radius = np.abs(self.high) * other.radius + self.radius * (
            np.abs(other.high) + other.radius
        )
        return type(self)(*two_sum(high, low), radius + _ROUNDING * np.abs(high))

    def __matmul__(self, other: Self) -> Self:
        left_size, right_size = self._largest(axis=0), other._largest(axis=1)
        check_range(np.concatenate([left_size, right_size]))
        # Pieces lie on one grid for a whole row, so the units along it must first be evened out.
        shift = (exponent(right_size) - exponent(left_size)) // 2
        a, b = self.ldexp(shift), other.T.ldexp(-shift)
        bits = (53 - self.shape[1].bit_length()) // 2
        (a1, a2, a3), (b1, b2, b3) = a._pieces(bits), b._pieces(bits)

        high, lost = two_sum(a1 @ b1.T, a1 @ b2.T + a2 @ b1.T)  # the inner sum is exact too
        rest = a1 @ b3.T + a2 @ (b2 + b3).T + a3 @ b.high.T
        high, lost_again = two_sum(high, rest)
        left, right = np.stack([norms(x) for x in (a1, a2, a3)]), [b3, b2 + b3, b.high]
        radius = _DOT_ROUNDING * left.T @ np.stack([norms(x) for x in right])
        radius += _ROUNDING * np.outer(left[0], norms(b.high))
        if other.radius.any():
            radius += np.abs(self.high) @ other.radius
        if self.radius.any():
            radius += self.radius @ (np.abs(other.high) + other.radius)
        return type(self)(*two_sum(high, lost + lost_again), radius)

    def _largest(self, axis: int) -> Array:
        largest: Array = (np.abs(self.high) + self.radius).max(axis=axis, initial=0)
        return largest

    def _pieces(self, bits: int) -> tuple[Array, Array, Array]:
        """Each row as its leading bits, the next bits, and the rest."""
        top = exponent(np.abs(self.high).max(axis=1, keepdims=True, initial=0))
        grid = np.ldexp(1.5, top + 52 - bits)  # adding this rounds to a multiple of 2^(top - bits)
        first = (self.high + grid) - grid
        rest = self.high - first
        grid = grid * 2.0**-bits
        second = (rest + grid) - grid
        return first, second, (rest - second) + self.low

    def ldexp(self, exponents: Exponents) -> Self:
        factors = np.ldexp(1.0, exponents)
        return self._map(lambda part: part * factors)

    def midpoint(self) -> Self:
        return type(self)(self.high, self.low, np.broadcast_to(0.0, self.shape))

    def floats(self) -> Array:
        return self.high

    def radii(self) -> Array:
        return self.radius

    def entries(self) -> list[arb]:
        parts = (part.ravel().tolist() for part in (self.high, self.low, self.radius))
        return [arb(high, radius) + low for high, low, radius in zip(*parts, strict=True)]
