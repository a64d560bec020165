"""Integrals, extrema, derivatives and limits, for functions that are known only by their values."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations, pairwise

import numpy as np

from conjucheck.derivation.algebra import Array, exp
from conjucheck.derivation.tree import Meaningless, NotUnderstood


class NotQuadratic(NotUnderstood):
    pass


@dataclass(frozen=True)
class Quadratic:
    """f(w) = constant + slope'w - w' precision w / 2."""

    constant: float
    slope: Array
    precision: Array

    @classmethod
    def through(cls, f: Callable[[Array], float], dim: int) -> "Quadratic":
        """Interpolate f, and confirm at one more point that it is quadratic."""
        axes = np.eye(dim)[:, :, None]
        constant = f(np.zeros((dim, 1)))
        up, down = (np.array([f(sign * axis) for axis in axes]) for sign in (1, -1))
        precision = np.diag(2 * constant - up - down)
        for i, j in combinations(range(dim), 2):
            precision[i, j] = precision[j, i] = up[i] + up[j] - constant - f(axes[i] + axes[j])
        fit = cls(constant, (up - down)[:, None] / 2, precision)
        probe = 1.3 * np.cos(np.arange(1.0, dim + 1))[:, None]
        scale = np.abs([*up, *down]).max()
        if (
            not abs(f(probe) - fit(probe)) <= 1e-9 * scale
            or not np.abs(precision).max() > 1e-9 * scale
        ):
            raise NotQuadratic("only a quadratic in the weights, or its exponential, is checked")
        return fit

    def __call__(self, w: Array) -> float:
        return self.constant + float((self.slope.T @ w - w.T @ self.precision @ w / 2).item())

    def peak(self, complaint: str, sign: int = 1) -> Array:
        if np.linalg.eigvalsh(sign * self.precision)[0] <= 1e-9:
            raise Meaningless(complaint)
        return np.asarray(np.linalg.solve(self.precision, self.slope), dtype=float)

    def integral_of_exp(self) -> float:
        """exp(f(peak)) sqrt(det(2 pi precision^-1))."""
        height = self(self.peak("the integral diverges"))
        return exp(height - float(np.linalg.slogdet(self.precision / (2 * np.pi))[1]) / 2)


def log_of(f: Callable[[Array], float]) -> Callable[[Array], float]:
    return lambda w: math.log(value) if (value := f(w)) > 0 else math.nan


def extremum(f: Callable[[Array], float], dim: int, sign: int) -> Array:
    """Where f is largest (sign 1) or smallest (sign -1)."""
    try:
        fit = Quadratic.through(f, dim)
    except NotQuadratic:
        flip = 1 if f(np.zeros((dim, 1))) > 0 else -1
        fit, sign = Quadratic.through(log_of(lambda w: flip * f(w)), dim), sign * flip
    return fit.peak("the function is unbounded, so it has no such extremum", sign)


def derivative(f: Callable[[float], Array]) -> Array:
    """f'(0), by central differences of the sixth order."""
    h = 4e-3
    near, middle, far = (f(k * h) - f(-k * h) for k in (1, 2, 3))
    return (45 * near - 9 * middle + far) / (60 * h)


def limit(f: Callable[[float], Array]) -> Array:
    """f(h) as h goes to 0, by Richardson's extrapolation."""
    values = [f(2e-4 / 2**k) for k in range(5)]
    scale = np.abs(values[0]).max()
    for order in (1, 2, 3):
        values = [(2**order * fine - rough) / (2**order - 1) for rough, fine in pairwise(values)]
    if not np.abs(values[1] - values[0]).max() <= 1e-7 * scale:
        raise NotUnderstood("the limit is not finite, or is approached too slowly to check")
    return values[1] if np.abs(values[1]).max() > 1e-7 * scale else np.zeros_like(values[1])


def expectation(f: Callable[[Array], Array], mean: Array, cov: Array) -> Array:
    """E f(z) for a normal z, which sigma points give exactly for a polynomial of degree 3."""
    variances, axes = np.linalg.eigh(cov)
    kept = variances > 1e-12
    steps = (axes[:, kept] * np.sqrt(variances[kept])).T[:, :, None]
    centre = f(mean)

    def curvature(step: Array) -> Array:
        return f(mean + step) + f(mean - step) - 2 * centre

    if not len(steps):
        return centre
    slant = steps.sum(axis=0) / math.sqrt(len(steps))
    if not np.allclose(curvature(2 * slant), 4 * curvature(slant), rtol=1e-8, atol=1e-10):
        raise NotUnderstood("only expectations of quadratics are checked")
    return centre + sum(map(curvature, steps)) / 2
