"""A quadratic log-density kept as rows of residuals, with a bound on its rounding error."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse

from conjucheck.checks.model.forms import Array, Form, Space, scale

EPSILON = float(np.finfo(float).eps)
_CELLS = 2**22  # in one block of rows, which is made dense when it is multiplied
_WELL_CONDITIONED = 1e-3  # of a Cholesky factor; the precision then keeps ten digits


class ImproperError(Exception):
    """The density does not fall off along `direction`, given in units of each variable's scale."""

    def __init__(self, direction: Array) -> None:
        self.direction = direction


@dataclass(frozen=True)
class Expansion:
    """A log-density as -y'Gy / 2 with y = (1, u), and how far rounding may have moved each G_ij."""

    G: Array
    bound: Array

    def __add__(self, other: Expansion) -> Expansion:
        rounding = EPSILON * (np.abs(self.G) + np.abs(other.G))
        return Expansion(self.G + other.G, self.bound + other.bound + rounding)

    @staticmethod
    def of_constant(dim: int, log_density: float = 0.0, bound: float = 0.0) -> Expansion:
        G, error = np.zeros((2, 1 + dim, 1 + dim))
        G[0, 0], error[0, 0] = -2 * log_density, 2 * bound
        return Expansion(G, error)


@dataclass(frozen=True)
class Quadratic:
    """log p(z) = linear . x - sum over blocks of (L x) . (R x) / 2, where x = (1, z)."""

    linear: Array
    blocks: tuple[tuple[Any, Any], ...] = ()  # (L, R), dense or sparse; L is R for squares
    count: int = 0  # of the numbers that were summed

    @staticmethod
    def of_form(form: Form, space: Space) -> Quadratic:
        """The sum of a form's rows."""
        total = np.bincount(form.indices, form.data, minlength=space.width).astype(float)
        start = 1 + space.dim
        blocks: list[tuple[Any, Any]] = []
        for left, right in space.products:
            weights = -2 * total[start : start + left.shape[0]]
            start += left.shape[0]
            blocks += _weighted(left, right, weights)
        count = form.shape[0] + sum(left.shape[0] for left, _ in blocks)
        return Quadratic(total[: 1 + space.dim], tuple(blocks), count)

    @staticmethod
    def total(parts: Iterable[Quadratic], dim: int) -> Quadratic:
        parts = list(parts)
        return Quadratic(
            sum((part.linear for part in parts), start=np.zeros(1 + dim)),
            tuple(block for part in parts for block in part.blocks),
            sum(part.count for part in parts),
        )

    @property
    def is_finite(self) -> bool:
        rows = [m.data if sparse.issparse(m) else m for block in self.blocks for m in block]
        return all(np.isfinite(array).all() for array in [self.linear, *rows])

    def expand(
        self, Z: Array, size: Array | None = None, *, epsilon: float = EPSILON, slack: float = 0.0
    ) -> Expansion:
        """Substitute x = Z y.

        Each entry of L Z is off by at most gamma |L| size, where `size` is |Z| unless Z is itself
        a rounded product, and gamma leaves room for the steps that made L. With column norms e of
        those errors and n of L Z, Cauchy-Schwarz bounds the error of G by e n' + n e' + e e', and
        summation adds count eps n n'. `slack` is a further relative error in the rows.
        """
        size = np.abs(Z) if size is None else size
        gamma = epsilon * (64 + 4 * len(Z))
        summation = gamma + EPSILON * self.count + slack
        G, bound = np.zeros((2, Z.shape[1], Z.shape[1]))
        G[0], bound[0] = -2 * self.linear @ Z, 2 * summation * np.abs(self.linear) @ size
        for L, R in self.blocks:
            left = L @ Z
            right = left if R is L else R @ Z
            G += left.T @ right
            balance = None if R is L else _balance(left, right)
            n_left, e_left = _norms(left, balance), gamma * _norms(L, balance) @ size
            n_right, e_right = n_left, e_left
            if balance is not None:
                n_right, e_right = _norms(right, 1 / balance), gamma * _norms(R, 1 / balance) @ size
            bound += np.outer(e_left, n_right + e_right)
            bound += np.outer(n_left, e_right + summation * n_right)
        return Expansion((G + G.T) / 2, (bound + bound.T) / 2)

    def solve(self) -> tuple[Array, Array]:
        """The mode, and an upper triangular R with R'R the precision.

        Forming the precision squares the condition number, so unless that is harmless its factor
        only preconditions the rows, and the step is repeated on them (shifted Cholesky QR).
        """
        dim = len(self.linear) - 1
        H = np.zeros((1 + dim, 1 + dim))
        for left, right in self.blocks:
            H += left.T @ right
        R, settled = _factor((H + H.T)[1:, 1:] / 2)
        scales = np.linalg.norm(R, axis=0)
        for _ in range(4):
            if settled:
                break
            T = linalg.solve_triangular(R, np.eye(dim))
            whitened = self.expand(linalg.block_diag(1, T))
            doubt = np.diag(whitened.bound)[1:]
            if not doubt.max() < 0.25:
                raise ImproperError(scales * T[:, np.argmax(doubt)])
            try:
                step, settled = _factor(whitened.G[1:, 1:])
            except ImproperError as error:
                raise ImproperError(scales * (T @ error.direction)) from None
            R = step @ R
        mode = np.zeros(dim)
        for _ in range(3):  # Newton's steps on the residuals, each mending the last one's rounding
            mode += linalg.cho_solve((R, False), self._gradient(mode))
        return mode, R

    def _gradient(self, z: Array) -> Array:
        x = np.concatenate([[1.0], z])
        pulls = (L.T @ (R @ x) + R.T @ (L @ x) for L, R in self.blocks)
        return np.asarray(self.linear - sum(pulls) / 2)[1:]


def _weighted(left: Form, right: Form, weights: Array) -> Iterator[tuple[Any, Any]]:
    used = np.flatnonzero(weights)
    step = max(_CELLS // left.shape[1], 1)
    for start in range(0, len(used), step):
        rows = used[start : start + step]
        root = np.sqrt(np.abs(weights[rows]))
        L = _scaled(left, rows, root)
        squares = left is right and (weights[rows] > 0).all()
        yield L, L if squares else _scaled(right, rows, root * np.sign(weights[rows]))


def _scaled(form: Form, rows: Array, factors: Array) -> Any:
    form = form if len(rows) == form.shape[0] else form[rows]
    if form.shape[0] * form.shape[1] < 4 * form.nnz + 1000:
        return form.toarray() * factors[:, None]
    return scale(form, factors)


def _balance(left: Array, right: Array) -> Array:
    """Row factors that make both sides of each product equally large, for a tight bound."""
    a, b = np.linalg.norm(left, axis=1), np.linalg.norm(right, axis=1)
    return np.sqrt(np.divide(b, a, out=np.ones_like(a), where=(a > 0) & (b > 0)))


def _norms(rows: Any, factors: Array | None) -> Array:
    weights = np.ones(rows.shape[0]) if factors is None else factors**2
    return np.asarray(np.sqrt(weights @ (rows * rows)))


def _factor(H: Array) -> tuple[Array, bool]:
    """Cholesky's factor of H or of a matrix next to it, and whether it is accurate."""
    diagonal = np.diag(H)
    if not (diagonal > 0).all():
        raise ImproperError(np.asarray(~(diagonal > 0), dtype=float))
    scales = np.sqrt(diagonal)
    unit = H / scales / scales[:, None]
    for shift in (0.0, 1e-11):
        try:
            R = linalg.cholesky(unit + shift * np.eye(len(H)))
        except linalg.LinAlgError:
            continue
        least = linalg.lapack.dpocon(R, 1.0)[0]  # about the least eigenvalue
        return R * scales, not shift and least > _WELL_CONDITIONED**2
    raise ImproperError(linalg.eigh(unit, subset_by_index=(0, 0))[1][:, 0])
