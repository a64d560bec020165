"""The problem's own prior and likelihood, in the shape in which a model's terms are read."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

import closed_form as cf
from conjucheck.checks.model.forms import Array
from conjucheck.checks.model.quadratic import EPSILON, Expansion, Quadratic

if TYPE_CHECKING:
    from conjucheck.problem import Problem

_SD_POWER = {"sd": 1.0, "variance": 0.5, "precision": -0.5}


@dataclass(frozen=True)
class Frame:
    """Coordinates y = (1, u) for the weights: (1, w) = Z y, with Z rounded relative to `size`."""

    Z: Array
    size: Array
    epsilon: float = EPSILON

    def expand(self, rows: Array, divisor: float, slack: float = 0.0) -> Expansion:
        """-|rows (1, w) / divisor|^2 / 2."""
        squares = Quadratic(np.zeros(len(self.Z)), ((rows, rows),), len(rows))
        Z, size = self.Z / divisor, self.size / divisor
        return squares.expand(Z, size, epsilon=self.epsilon, slack=slack)

    def noise_factor(self, sigma: float, power: float, b: float = 0.0) -> Expansion:
        """-power log sigma - b / sigma^2. The bound allows for constants that cancel in a model."""
        log_sigma, pull = math.log(sigma), b / sigma / sigma
        size = (abs(power) + 1) * (abs(log_sigma) + math.log(abs(power) + 3)) + pull
        # exp turns the rounding of a large log sigma into a relative error.
        bound = self.epsilon * (64 + 4 * abs(log_sigma)) * size
        return Expansion.of_constant(len(self.Z) - 1, -power * log_sigma - pull, bound)


class Reference:
    """The log prior and log-likelihood of (w, sigma), each up to a constant."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.dim = problem, len(problem.names)
        self._data = np.column_stack([-problem.t, problem.Phi])
        exact, self._prior = problem.exact, problem.prior.broadcast(self.dim)
        if isinstance(exact, cf.NormalInverseGamma):
            self.sigma = unit = math.sqrt(exact.b) / math.sqrt(exact.a)  # a typical value
        else:
            assert problem.noise is not None
            noise_sd = np.atleast_1d(problem.noise[1] ** _SD_POWER[problem.noise[0]])
            self.sigma, unit = float(noise_sd[0]) if noise_sd.size else 1.0, 1.0
            self._data *= (self.sigma / noise_sd)[:, None]
        # In these coordinates the posterior, given that sigma, is a standard normal.
        self.whitened = frame_matrix(exact.mean, unit * exact.cov_factor)
        flat = range(self.dim) if isinstance(self._prior, cf.Flat) else self._prior.flat
        self.proper = ~np.isin(np.arange(self.dim), flat)

    @cached_property
    def _prior_rows(self) -> tuple[Array, float]:
        """R (w - m_0) as rows, and the relative error of any other route to S_0^-1."""
        if isinstance(self._prior, cf.Flat) or not self.proper.any():
            return np.zeros((0, 1 + self.dim)), 0.0
        (form, scale), kept = self._prior.given, np.flatnonzero(self.proper)
        block = {form: scale[np.ix_(*[kept] * scale.ndim)] if scale.ndim else scale}
        R = np.zeros((len(kept), self.dim))
        R[:, kept] = cf.Gaussian(self._prior.mean[kept], **block).precision_factor
        unit = R[:, kept] / np.linalg.norm(R[:, kept], axis=0)
        condition = np.linalg.cond(unit) ** 2 if scale.ndim == 2 else 0.0
        return centred_rows(R, self._prior.mean), 8 * len(kept) * float(condition)

    def likelihood_quadratic(self, sigma: float) -> Quadratic:
        rows = self._data / sigma
        return Quadratic(np.zeros(1 + self.dim), ((rows, rows),), len(rows))

    def likelihood(self, frame: Frame, sigma: float) -> Expansion:
        return frame.expand(self._data, sigma) + frame.noise_factor(sigma, len(self._data))

    def prior(self, frame: Frame, sigma: float, *, scaled: bool = True) -> Expansion:
        """Without `scaled`, the covariance of w is not multiplied by sigma^2."""
        (rows, condition), prior = self._prior_rows, self._prior
        slack = condition * frame.epsilon
        if isinstance(prior, cf.Gaussian) or self.problem.noise_is_known:
            return frame.expand(rows, 1.0, slack)
        power = 2 * prior.a + 1 + scaled * len(rows)
        noise = frame.noise_factor(sigma, power, getattr(prior, "b", 0.0))
        log_determinant = Expansion.of_constant(self.dim, bound=slack)
        return frame.expand(rows, sigma if scaled else 1.0, slack) + noise + log_determinant


def posterior_expansion(
    posterior: cf.Gaussian | cf.NormalInverseGamma, frame: Frame, sigma: float
) -> Expansion:
    rows = centred_rows(posterior.precision_factor, posterior.mean)
    if isinstance(posterior, cf.Gaussian):
        return frame.expand(rows, 1.0)
    noise = frame.noise_factor(sigma, 2 * posterior.a + 1 + posterior.dim, posterior.b)
    return frame.expand(rows, sigma) + noise


def centred_rows(R: Array, mean: Array) -> Array:
    """The rows that turn (1, w) into R (w - mean)."""
    return np.column_stack([-R @ mean, R])


def frame_matrix(origin: Array, axes: Array) -> Array:
    """The Z with Z (1, u) = (1, origin + axes u)."""
    return np.vstack([np.eye(1, 1 + axes.shape[1]), np.column_stack([origin, axes])])
