"""The inputs of a regression as plain arrays, in a form that a slip can edit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
from numpy.typing import NDArray

import closed_form as cf

if TYPE_CHECKING:
    from conjucheck.problem import Problem

type Array = NDArray[np.float64]

_POWER_TO_VARIANCE = {"sd": 2.0, "variance": 1.0, "precision": -1.0}


@dataclass(frozen=True, kw_only=True, eq=False)
class Case:
    """Data, prior and noise. With unknown noise, `scale` is in units of the noise variance."""

    Phi: Array
    t: Array
    Phi_star: Array
    m0: Array
    scale: Array  # (D, D); the rows and columns of flat weights are those of the identity
    form: Literal["cov", "precision"] = "cov"
    flat: tuple[int, ...] = ()
    noise_variance: float | Array | None = None  # None if unknown
    noise_variance_star: float | Array | None = None  # only where it differs from the above
    a0: float | None = None
    b0: float | None = None
    flat_in: Literal["log_sigma", "sigma"] = "log_sigma"  # with unknown noise and no a0
    x: Array | None = None  # the inputs behind Phi and Phi_star, where they are known
    x_star: Array | None = None

    @classmethod
    def of(cls, problem: Problem) -> Case:
        D = problem.Phi.shape[1]
        case = cls(
            Phi=problem.Phi,
            t=problem.t,
            Phi_star=problem.Phi_star,
            m0=np.zeros(D),
            scale=np.eye(D),
            flat=tuple(range(D)),
            noise_variance=_variance(problem.noise),
            noise_variance_star=_variance(problem.noise_star),
            x=problem.x,
            x_star=problem.x_star,
        )
        if isinstance(problem.prior, cf.Flat):
            return replace(case, flat_in=problem.prior.noise)
        prior = problem.prior.broadcast(D)
        form, given = prior.given
        given = np.square(given) if form == "sd" else np.asarray(given)
        case = replace(case, flat=prior.flat, form="precision" if form == "precision" else "cov")
        if isinstance(prior, cf.NormalInverseGamma):
            case = replace(case, a0=prior.a, b0=prior.b)
        return case.with_prior(prior.mean, given if given.ndim == 2 else given * np.eye(D))

    @property
    def N(self) -> int:
        return len(self.Phi)

    @property
    def D(self) -> int:
        return len(self.m0)

    @cached_property
    def has_prior(self) -> NDArray[np.bool_]:
        """For each weight, whether its prior is not flat."""
        return np.array([i not in self.flat for i in range(self.D)])

    @cached_property
    def S0(self) -> Array:
        """The prior covariance, with the identity in the place of flat weights."""
        return self.scale if self.form == "cov" else symmetric_inverse(self.scale)

    @cached_property
    def A0(self) -> Array:
        """The prior precision, which is zero for flat weights."""
        full = self.scale if self.form == "precision" else symmetric_inverse(self.scale)
        return full * np.outer(self.has_prior, self.has_prior)

    @property
    def prior_is_diagonal(self) -> bool:
        return int(np.count_nonzero(self.scale)) == self.D

    @property
    def alpha(self) -> float | None:
        """The precision of an isotropic prior, or None for any other."""
        precisions = set(np.diag(self.A0)[self.has_prior])
        return float(precisions.pop()) if self.prior_is_diagonal and len(precisions) == 1 else None

    @property
    def noise_varies(self) -> bool:
        return isinstance(self.noise_variance, np.ndarray)

    @property
    def beta(self) -> float:
        """The noise precision, where it is known and the same in every row."""
        assert isinstance(self.noise_variance, float)
        return 1 / self.noise_variance

    @property
    def row_precision(self) -> Array:
        """The weight of each row in the likelihood: beta, or 1 with unknown noise."""
        return np.ones(self.N) / (1.0 if self.noise_variance is None else self.noise_variance)

    @cached_property
    def intercept(self) -> int | None:
        """The first column that holds only ones."""
        ones = np.flatnonzero((self.Phi == 1).all(axis=0))
        return int(ones[0]) if self.N and ones.size else None

    def with_prior(self, mean: Array | None = None, scale: Array | None = None) -> Case:
        """The same case with another mean or scale, the latter in the same form."""
        both = np.outer(self.has_prior, self.has_prior)
        return replace(
            self,
            m0=np.where(self.has_prior, self.m0 if mean is None else mean, 0.0),
            scale=np.where(both, self.scale if scale is None else scale, np.eye(self.D)),
        )

    def with_S0(self, S0: Array) -> Case:
        return replace(self, form="cov").with_prior(scale=S0)

    def with_rows(self, rows: slice | NDArray[np.intp]) -> Case:
        noise = self.noise_variance
        noise = noise[rows] if isinstance(noise, np.ndarray) else noise
        return replace(self, Phi=self.Phi[rows], t=self.t[rows], noise_variance=noise)

    def solve(self) -> cf.GaussianPosterior | cf.NormalInverseGammaPosterior:
        """The exact posterior."""
        return cf.posterior(self.Phi, self.t, self._prior(), noise_variance=self.noise_variance)

    def _prior(self) -> cf.Gaussian | cf.NormalInverseGamma | cf.Flat:
        cov, precision = (self.scale, None) if self.form == "cov" else (None, self.scale)
        if self.a0 is not None and self.b0 is not None:
            return cf.NormalInverseGamma(
                self.m0,
                unscaled_cov=cov,
                unscaled_precision=precision,
                a=self.a0,
                b=self.b0,
                flat=self.flat,
            )
        if not self.has_prior.any():
            return cf.Flat(noise=self.flat_in)
        return cf.Gaussian(self.m0, cov=cov, precision=precision, flat=self.flat)


def symmetric_inverse(matrix: Array) -> Array:
    inverse = np.linalg.inv(matrix)
    return (inverse + inverse.T) / 2


def _variance(noise: tuple[str, Array] | None) -> float | Array | None:
    if noise is None:
        return None
    variance = noise[1] ** _POWER_TO_VARIANCE[noise[0]]
    return variance if variance.ndim else float(variance)
