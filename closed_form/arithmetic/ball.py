"""Ball arithmetic from FLINT: any precision, any exponent, and rigorous radii."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
from flint import arb, arb_mat
from numpy.typing import NDArray

from closed_form.arithmetic.matrix import Exponents, ImpreciseError, Matrix, balancing_exponents
from closed_form.arrays import Array

to_arb = np.frompyfunc(arb, 1, 1)
_power_of_two = np.frompyfunc(lru_cache(4096)(lambda exponent: arb((1, exponent))), 1, 1)
_midpoint = np.frompyfunc(arb.mid, 1, 1)
_radius = np.frompyfunc(arb.rad, 1, 1)


@dataclass(frozen=True, slots=True, eq=False)
class Ball:
    """A `Matrix` of `arb` numbers, rounded to FLINT's working precision by each operation."""

    cells: NDArray[np.object_]

    @classmethod
    def of(cls, values: Array | Matrix) -> Self:
        if isinstance(values, cls):
            return values
        if isinstance(values, np.ndarray):
            return cls(to_arb(values))
        return cls(np.fromiter(values.entries(), object).reshape(values.shape))

    @classmethod
    def column(cls, entries: Sequence[arb]) -> Self:
        return cls(np.fromiter(entries, object)[:, None])

    @classmethod
    def from_flint(cls, matrix: arb_mat) -> Self:
        return cls(np.fromiter(matrix.entries(), object).reshape(matrix.nrows(), matrix.ncols()))

    def to_flint(self) -> arb_mat:
        return arb_mat(*self.shape, self.entries())

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cells.shape

    @property
    def T(self) -> Self:
        return type(self)(self.cells.T)

    def __getitem__(self, index: Any) -> Self:
        return type(self)(self.cells[index])

    def __add__(self, other: Self) -> Self:
        return type(self)(self.cells + other.cells)

    def __sub__(self, other: Self) -> Self:
        return type(self)(self.cells - other.cells)

    def __mul__(self, other: Self) -> Self:
        return type(self)(self.cells * other.cells)

    def __matmul__(self, other: Self) -> Self:
        return self.from_flint(self.to_flint() * other.to_flint())

    def ldexp(self, exponents: Exponents) -> Self:
        return type(self)(self.cells * _power_of_two(exponents))

    def solve(self, right: Self) -> Self:
        """self^-1 right, for a positive definite matrix."""
        e = balancing_exponents(self)
        try:
            x = self.ldexp(e + e.T).to_flint().solve(right.ldexp(e).to_flint(), algorithm="precond")
        except ZeroDivisionError:
            raise ImpreciseError from None
        return self.from_flint(x).ldexp(e)

    def midpoint(self) -> Self:
        return type(self)(_midpoint(self.cells))

    def floats(self) -> Array:
        return self.cells.astype(float)

    def radii(self) -> Array:
        radii: Array = _radius(self.cells).astype(float)
        return radii

    def entries(self) -> list[arb]:
        return self.cells.ravel().tolist()

    def __reduce__(self) -> tuple[Any, ...]:
        """`arb` does not pickle, and summaries must travel between workers."""
        return _unpack, ([pack(entry) for entry in self.entries()], self.shape)


def pack(number: arb) -> tuple[tuple[int, ...], ...]:
    return tuple(tuple(map(int, part.man_exp())) for part in (number.mid(), number.rad()))


def _unpack(packed: list[tuple[tuple[int, ...], ...]], shape: tuple[int, ...]) -> Ball:
    return Ball(np.fromiter((arb(*parts) for parts in packed), object).reshape(shape))
