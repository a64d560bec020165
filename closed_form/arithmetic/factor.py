"""An inverse Cholesky factor of any conditioning, with its own certificate.

float64 proposes a triangular X, and the precise product X'AX shows how near the identity it came.
Each round gains about fourteen digits of conditioning (Ogita and Oishi's iteration). Once X'AX is
close to the identity, whatever is left to do is well conditioned, and float64 finishes it.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
from flint import arb

from closed_form.arithmetic.ball import Ball
from closed_form.arithmetic.double import Double
from closed_form.arithmetic.matrix import (
    ROUNDOFF,
    TOLERANCE,
    ImpreciseError,
    Matrix,
    balancing_exponents,
    diagonal,
)
from closed_form.arrays import Array, FrozenArrays, frozen

_MAX_ROUNDS = 400  # more than the highest precision can use


@dataclass(frozen=True, eq=False)
class Factor[M: Matrix](FrozenArrays):
    """A = R'R and A^-1 = FF', where F = X L^-T and R = L^-1 X'A are upper triangular."""

    A: M
    X: M
    XtA: M
    L_inverse: Array  # L L' = X'AX, which is nearly the identity
    log_det_rest: float  # log |X'AX|
    log_det_error: float
    error: float  # of every quadratic form in A or A^-1, relatively

    def log_det(self) -> arb:
        log_det_X = math.prod(diagonal(self.X).entries(), start=arb(1)).log()
        return arb(self.log_det_rest, self.log_det_error) - 2 * log_det_X

    @cached_property
    def F(self) -> Array:
        return frozen(self.X.floats() @ self.L_inverse.T)

    @cached_property
    def R(self) -> Array:
        return frozen(np.triu(self.L_inverse @ self.XtA.floats()))

    def solve(self, right: M) -> M:
        """A^-1 right."""
        if isinstance(self.A, Double):
            return cast(M, _refine(self.A, self.F, cast(Double, right)))
        return cast(M, cast(Ball, self.A).solve(cast(Ball, right)))


def factorize[M: Matrix](A: M, tolerance: float = TOLERANCE) -> Factor[M]:
    """Factor a positive definite matrix, or raise `ImpreciseError`."""
    kind, identity = type(A), np.eye(A.shape[0])
    X, B = None, A
    for _ in range(_MAX_ROUNDS):
        e = balancing_exponents(B)
        step = kind.of(inverse_cholesky(B.ldexp(e + e.T).floats())).ldexp(e)
        X = (step if X is None else X @ step).midpoint()
        XtA = X.T @ A
        B = XtA @ X
        radii = B.radii()
        if not (error := _spectral_bound(radii)) <= tolerance:
            break
        E = (B - kind.of(identity)).floats()
        if np.abs(E).sum(axis=1).max() < 0.01:
            L = np.linalg.cholesky(identity + E)
            # L_ii^2 - 1, formed without the 1, so that D roundings do not pile up in the sum.
            excess = E.diagonal() - np.square(np.tril(L, -1)).sum(axis=1)
            log_det_error = 1.1 * radii.trace() + 0.02 * error + ROUNDOFF * np.abs(excess).sum()
            log_det = math.fsum(np.log1p(excess))
            return Factor(A, X, XtA, _invert_upper(L.T).T, log_det, float(log_det_error), error)
    raise ImpreciseError


def inverse_cholesky(B: Array) -> Array:
    """A proposal only: the shift keeps float64 going, and the next round takes it out again."""
    shift = 4 * len(B) * ROUNDOFF
    while shift < 1e-6 and np.isfinite(B).all():
        try:
            return _invert_upper(np.linalg.cholesky(B + shift * np.eye(len(B))).T)
        except np.linalg.LinAlgError:
            shift *= 16
    raise ImpreciseError


def _invert_upper(U: Array) -> Array:
    """By halves, since NumPy's inverse would not use the zeros."""
    if len(U) <= 64:
        return np.linalg.inv(U)
    half = len(U) // 2
    top, bottom = _invert_upper(U[:half, :half]), _invert_upper(U[half:, half:])
    return np.block([[top, -top @ U[:half, half:] @ bottom], [U[half:, :half], bottom]])


def _refine(A: Double, F: Array, right: Double) -> Double:
    """Iterative refinement: the factor proposes a step, and the precise residual judges it."""
    x, residual, gain = Double.of(np.zeros(right.shape)), right, np.abs(F)
    whitened = F.T @ residual.high
    for _ in range(12):
        x = (x + Double.of(F @ whitened)).midpoint()
        residual = right - A @ x
        whitened = F.T @ residual.high
        doubt = gain.T @ (residual.radius + 16 * ROUNDOFF * np.abs(residual.high))
        if (np.abs(whitened).max(axis=0) <= doubt.max(axis=0)).all():
            break
    return Double(x.high, x.low, 1.01 * gain @ (np.abs(whitened) + doubt))


def _spectral_bound(radii: Array) -> float:
    """A bound on the 2-norm of any matrix within `radii` (Schur's test)."""
    largest_sums = radii.sum(axis=0).max(), radii.sum(axis=1).max()
    return min(math.sqrt(largest_sums[0] * largest_sums[1]), math.sqrt(np.square(radii).sum()))
