"""Tensors whose every element is a polynomial of degree two at most in the free variables.

A form is a sparse matrix with one row for each element of the tensor. Column 0 holds the constant,
the next `dim` columns the coefficients of the variables, and each further column the coefficient of
one product of two affine functions. A linear operation on the tensor is then one on the rows, and
a square stays a square: no residual is ever multiplied out.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

type Array = NDArray[Any]
type Form = Any  # a scipy.sparse.csr_array


@dataclass(frozen=True)
class Nonlinear:
    """Stands for a tensor that is no such polynomial, and remembers the step that made it so."""

    reason: str  # such as "takes the log of {}", to be completed with the variables' names
    columns: frozenset[int]  # of the variables to blame
    # While the tensor is still scale * f(form), a later step may undo f: (f, form, scale).
    wrapped: tuple[str, Form, Array] | None = None

    @staticmethod
    def first_of(values: Iterable[Value]) -> Nonlinear | None:
        """What anything inherits that is computed from these values."""
        for value in values:
            if isinstance(value.form, Nonlinear):
                return Nonlinear(value.form.reason, value.form.columns)
        return None


@dataclass(frozen=True)
class Value:
    """A tensor in the graph: its numbers where the variables are zero, and its form."""

    array: Any
    form: Form | Nonlinear | None = None  # None for a constant

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(np.shape(self.array))

    def positions(self) -> Array:
        """The row of the form that belongs to each element."""
        return np.arange(np.size(self.array)).reshape(self.shape)

    def rows(self, shape: tuple[int, ...] | None = None) -> Form:
        """The form, also of a constant, broadcast to `shape`."""
        form = constant(self.array) if self.form is None else self.form
        if shape is None or shape == self.shape:
            return form
        return form[np.broadcast_to(self.positions(), shape).ravel()]  # type: ignore[index]


@dataclass
class Space:
    """The meaning of a form's columns."""

    dim: int
    products: list[tuple[Form, Form]] = field(default_factory=list)  # blocks of affine factors

    @property
    def width(self) -> int:
        return 1 + self.dim + sum(int(left.shape[0]) for left, _ in self.products)

    def variables(self, start: int, shape: tuple[int, ...]) -> Value:
        """The tensor whose elements are the variables from column `start` on."""
        array = np.zeros(shape)
        return Value(array, sparse.eye_array(array.size, 1 + self.dim, k=start, format="csr"))

    def is_affine(self, form: Form) -> bool:
        return bool(form.indices.max(initial=0) <= self.dim)

    def multiply(self, left: Form, right: Form) -> Form | Nonlinear:
        """The product of two forms, row by row."""
        if _equal(left, right):
            right = left
        left_varies = _varies(left)
        right_varies = left_varies if right is left else _varies(right)
        both = np.flatnonzero(left_varies & right_varies)
        a = left if len(both) == left.shape[0] else left[both]
        b = a if right is left else right[both]
        if not (self.is_affine(a) and self.is_affine(b)):
            columns = self.columns(a) | self.columns(b)
            return Nonlinear("has a power or a product of {} beyond the second degree", columns)
        start = self.width
        a = widen(a, 1 + self.dim)
        self.products.append((a, a if right is left else widen(b, 1 + self.dim)))
        parts = [
            sparse.csr_array(
                (np.ones(len(both)), (both, start + np.arange(len(both)))),
                shape=(left.shape[0], self.width),
            )
        ]
        if len(both) < left.shape[0]:
            parts.append(scale(left, _constants(right) * ~right_varies))
            parts.append(scale(right, _constants(left) * (~left_varies & right_varies)))
        return add(parts)

    def columns(self, form: Form) -> frozenset[int]:
        """The columns of the variables on which a form depends."""
        used = np.bincount(form.indices, minlength=self.width) > 0
        start = 1 + self.dim
        for left, right in self.products:
            rows = np.flatnonzero(used[start : start + left.shape[0]])
            used[left[rows].indices] = used[right[rows].indices] = True
            start += left.shape[0]
        return frozenset((1 + np.flatnonzero(used[1 : 1 + self.dim])).tolist())


def constant(array: Any) -> Form:
    return sparse.csr_array(np.asarray(array, dtype=float).reshape(-1, 1))


def widen(form: Form, width: int) -> Form:
    """The same form in a space that has grown since."""
    return sparse.csr_array((form.data, form.indices, form.indptr), shape=(form.shape[0], width))


def add(forms: Sequence[Form]) -> Form:
    width = max(form.shape[1] for form in forms)
    return sum((widen(form, width) for form in forms[1:]), start=widen(forms[0], width))


def stack(forms: Sequence[Form]) -> Form:
    width = max(form.shape[1] for form in forms)
    return sparse.vstack([widen(form, width) for form in forms], format="csr")


def scale(form: Form, factors: Array, operation: np.ufunc = np.multiply) -> Form:
    """Multiply, or divide, each row by its own factor."""
    scaled = form.copy()
    operation(scaled.data, np.repeat(factors.ravel(), np.diff(form.indptr)), out=scaled.data)
    scaled.eliminate_zeros()
    return scaled


def combine(form: Form, positions: Array, weights: Any = 1.0) -> Form:
    """Sum `weights * form[positions]` over the last axis."""
    positions, weights = np.broadcast_arrays(positions, np.asarray(weights, dtype=float))
    count = int(np.prod(positions.shape[:-1]))
    starts = np.arange(count + 1) * positions.shape[-1]
    mixer = sparse.csr_array(
        (weights.flatten(), positions.flatten(), starts), shape=(count, form.shape[0])
    )
    mixer.eliminate_zeros()
    return mixer @ form


def _equal(a: Form, b: Form) -> bool:
    return all(np.array_equal(getattr(a, k), getattr(b, k)) for k in ("indptr", "indices", "data"))


def _varies(form: Form) -> Array:
    return np.asarray(np.diff(form.indptr) > (_constants(form) != 0))


def _constants(form: Form) -> Array:
    return np.asarray(form[:, :1].toarray().ravel())
