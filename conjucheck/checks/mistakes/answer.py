"""Every result of a regression, each computed from earlier ones, so that a slip can carry on."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np

import closed_form as cf
from conjucheck.checks.mistakes.case import Array, Case, symmetric_inverse


class Answer:
    """The exact results for a case, but for those that `altered` replaces and what follows.

    C is the matrix that the update yields and P its inverse: S_N and A with known noise,
    V_N and its inverse with unknown noise.
    """

    def __init__(self, case: Case, **altered: Any) -> None:
        self.case = case
        self.altered = altered
        vars(self).update(altered)

    def but(self, **altered: Any) -> Answer:
        return Answer(self.case, **({"posterior": self.posterior} | self.altered | altered))

    def distribution(self) -> cf.Gaussian | cf.NormalInverseGamma:
        """The posterior that these results describe. ValueError if they describe none."""
        if not self.altered.keys() & {"m_N", "C", "P", "a_N", "b_N"}:
            exact: cf.Posterior = self.posterior
            return exact
        C, P = (self.C, None) if "C" in self.altered else (None, self.P)
        if self.case.noise_variance is not None:
            return cf.Gaussian(self.m_N, cov=C, precision=P)
        return cf.NormalInverseGamma(
            self.m_N, unscaled_cov=C, unscaled_precision=P, a=self.a_N, b=self.b_N
        )

    @cached_property
    def posterior(self) -> Any:
        return self.case.solve()

    # The weights.

    @cached_property
    def m_N(self) -> Array:
        return np.asarray(self.posterior.mean)

    @cached_property
    def P(self) -> Array:
        if "C" in self.altered:
            return symmetric_inverse(self.C)
        R = self.posterior.precision_factor
        return np.asarray(R.T @ R)

    @cached_property
    def C(self) -> Array:
        if "P" in self.altered:
            return symmetric_inverse(self.P)
        known = self.case.noise_variance is not None
        return np.asarray(self.posterior.cov if known else self.posterior.unscaled_cov)

    @cached_property
    def spread(self) -> float:
        """What turns C into a covariance: 1, or E[sigma^2] = b_N / (a_N - 1) with unknown noise."""
        if self.case.noise_variance is not None:
            return 1.0
        return self.b_N / (self.a_N - 1) if self.a_N > 1 else math.inf

    @cached_property
    def S_N(self) -> Array:
        return self.spread * self.C

    @cached_property
    def A(self) -> Array:
        return self.P / self.spread

    @cached_property
    def V_N(self) -> Array:
        return self.C / self._unit

    @cached_property
    def V_N_inv(self) -> Array:
        return self.P * self._unit

    @property
    def _unit(self) -> float | Array:
        return 1.0 if self.case.noise_variance is None else self.case.noise_variance

    @cached_property
    def weight_var(self) -> Array:
        return np.diag(self.S_N)

    @cached_property
    def weight_sd(self) -> Array:
        return np.sqrt(self.weight_var)

    @property
    def intercept(self) -> float:
        return float(self.m_N[0])

    # Unknown noise.

    @cached_property
    def a_N(self) -> float:
        return float(self.posterior.a)

    @cached_property
    def b_N(self) -> float:
        return float(self.posterior.b)

    @cached_property
    def df(self) -> float:
        return 2 * self.a_N

    @cached_property
    def s2_N(self) -> float:
        return self.b_N / self.a_N

    @cached_property
    def scale_matrix(self) -> Array:
        return self.s2_N * self.C

    @cached_property
    def weight_scale(self) -> Array:
        return np.sqrt(np.diag(self.scale_matrix))

    # The predictive.

    @cached_property
    def pred_mean(self) -> Array:
        return self.case.Phi_star @ self.m_N

    @cached_property
    def rows(self) -> Array:
        """The new rows as they enter the variance."""
        return self.case.Phi_star

    @cached_property
    def _halves(self) -> tuple[Array, Array]:
        """L and R with L R' = rows C rows'; from the factor where possible, to keep its digits."""
        if self.altered.keys() & {"C", "P"}:
            return self.rows @ self.C, self.rows
        half = np.linalg.solve(self.posterior.precision_factor.T, self.rows.T).T
        return half, half

    @cached_property
    def latent_var(self) -> Array:
        return self.spread * np.asarray(np.einsum("ij,ij->i", *self._halves))

    @cached_property
    def latent_cov(self) -> Array:
        left, right = self._halves
        return self.spread * left @ right.T

    @cached_property
    def noise_term(self) -> Array:
        """What a new observation adds to the variance; NaN where per-row noise leaves it open."""
        noise = self.case.noise_variance_star
        if noise is None:
            noise = self.case.noise_variance
            noise = self.spread if noise is None else math.nan if np.ndim(noise) else noise
        return np.ones(len(self.rows)) * noise

    @cached_property
    def pred_var(self) -> Array:
        return self.latent_var + self.noise_term

    @cached_property
    def pred_cov(self) -> Array:
        return self.latent_cov + np.diag(self.noise_term)

    @cached_property
    def pred_sd(self) -> Array:
        return np.sqrt(self.pred_var)

    @cached_property
    def latent_sd(self) -> Array:
        return np.sqrt(self.latent_var)

    @cached_property
    def pred_scale2(self) -> Array:
        return self.pred_var * self.s2_N / self.spread

    @cached_property
    def pred_scale(self) -> Array:
        return np.sqrt(self.pred_scale2)

    # The evidence.

    @cached_property
    def log_evidence(self) -> float:
        value = self.posterior.log_evidence
        return math.nan if value is None else float(value)

    @cached_property
    def neg_log_evidence(self) -> float:
        return -self.log_evidence

    @cached_property
    def evidence(self) -> float:
        return float(np.exp(self.log_evidence))
