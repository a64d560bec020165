"""What a formula may ask of its number type."""

from collections.abc import Sequence
from typing import Any, Protocol, Self

import numpy as np
from flint import arb
from numpy.typing import NDArray

from closed_form.arrays import Array

type Exponents = NDArray[np.int32]

ROUNDOFF = 2.0**-53
TOLERANCE = 0.9e-12  # twelve digits, less the last roundings to float64


class ImpreciseError(ArithmeticError):
    """This precision was not enough; a higher one may be."""


class Matrix(Protocol):
    """A two-dimensional array of midpoints, each with a radius that covers its error."""

    @classmethod
    def of(cls, values: "Array | Matrix") -> Self: ...

    @classmethod
    def column(cls, entries: Sequence[arb]) -> Self: ...

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def T(self) -> Self: ...

    def __getitem__(self, index: Any) -> Self: ...

    def __add__(self, other: Self) -> Self: ...

    def __sub__(self, other: Self) -> Self: ...

    def __mul__(self, other: Self) -> Self:
        """Entry by entry, with broadcasting."""

    def __matmul__(self, other: Self) -> Self: ...

    def ldexp(self, exponents: Exponents) -> Self:
        """Entry by entry, times 2 ** exponents."""

    def midpoint(self) -> Self: ...

    def floats(self) -> Array: ...

    def radii(self) -> Array: ...

    def entries(self) -> list[arb]: ...


def diagonal[M: Matrix](matrix: M) -> M:
    """The diagonal, as a column."""
    index = np.arange(matrix.shape[0])[:, None]
    return matrix[index, index]


def balancing_exponents(matrix: Matrix) -> Exponents:
    """A column e such that scaling entry (i, j) by 2^(e_i + e_j) brings the diagonal near 1."""
    entries = diagonal(matrix).entries()
    if not all(entry > 0 for entry in entries):
        raise ImpreciseError
    parts = (entry.mid().man_exp() for entry in entries)
    return np.array([[-(int(e) + m.bit_length()) // 2] for m, e in parts], dtype=np.int32)
