"""An inverse Cholesky factor of any conditioning, with its own certificate.

float64 proposes a triangular X, and the precise product X'AX shows how near the identity it came.
Each round gains about fourteen digits of conditioning (Ogita and Oishi's iteration). Once X'AX is
close to the identity, whatever is left to do is well conditioned, and float64 finishes it.
"""

import math
from dataclasses import dataclass

import numpy as np
from flint import arb

from closed_form.arithmetic.matrix import (
    ROUNDOFF,
    TOLERANCE,
    ImpreciseError,
    Matrix,
    balancing_exponents,
    diagonal,
)
from closed_form.arrays import Array


@dataclass(frozen=True, eq=False)
class Factor[M: Matrix]:
    """A = R'R and A^-1 = FF', where F = X L^-T and R = L^-1 X'A are upper triangular."""

    X: M
    XtA: M
    L_inverse: Array  # L L' = X'AX, which is nearly the identity
    log_det_rest: float  # log |X'AX|
    log_det_error: float
    error: float  # of every quadratic form in A or A^-1, relatively

    def log_det(self) -> arb:
        log_det_X = math.prod(diagonal(self.X).entries(), start=arb(1)).log()
        return arb(self.log_det_rest, self.log_det_error) - 2 * log_det_X

    def cov_factor(self) -> Array:
        return self.X.floats() @ self.L_inverse.T

    def precision_factor(self) -> Array:
        return np.triu(self.L_inverse @ self.XtA.floats())


def factorize[M: Matrix](A: M, tolerance: float = TOLERANCE, rounds: int = 400) -> Factor[M]:
    """Factor a positive definite matrix, or raise `ImpreciseError`."""
    kind, identity = type(A), np.eye(A.shape[0])
    X, B = None, A
    for _ in range(rounds):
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
            return Factor(X, XtA, np.linalg.inv(L.T).T, log_det, float(log_det_error), error)
    raise ImpreciseError


def inverse_cholesky(B: Array) -> Array:
    """A proposal only: the shift keeps float64 going, and the next round takes it out again."""
    shift = 4 * len(B) * ROUNDOFF
    while shift < 1e-6 and np.isfinite(B).all():
        try:
            return np.linalg.inv(np.linalg.cholesky(B + shift * np.eye(len(B))).T)
        except np.linalg.LinAlgError:
            shift *= 16
    raise ImpreciseError


def _spectral_bound(radii: Array) -> float:
    """A bound on the 2-norm of any matrix within `radii` (Schur's test)."""
    largest_sums = radii.sum(axis=0).max(), radii.sum(axis=1).max()
    return min(math.sqrt(largest_sums[0] * largest_sums[1]), math.sqrt(np.square(radii).sum()))
