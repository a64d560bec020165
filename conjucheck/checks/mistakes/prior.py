"""Slips in the prior."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from conjucheck.checks.mistakes.case import Case
from conjucheck.checks.mistakes.mistake import (
    Mistake,
    Part,
    any_prior,
    inverse_gamma,
    one_noise,
    unknown_noise,
)

_slip = partial(Mistake, when=any_prior)
_PRIOR = Part.PRIOR


def _diagonal(case: Case) -> bool:
    return any_prior(case) and case.prior_is_diagonal


def _variances_to(power: float, case: Case) -> Case:
    return case.with_S0(np.diag(np.diag(case.S0) ** power))


def _transposed_factor(case: Case) -> Case:
    L = np.linalg.cholesky(case.S0)
    return case.with_S0(L.T @ L)


def _isotropic(case: Case, alpha: Any) -> Case:
    return case.with_S0(np.eye(case.D) / alpha)


# fmt: off
MISTAKES = (
    _slip("prior-precision-as-variance", _PRIOR,
          "the prior's precision and its variance are confused",
          "The update adds precisions: S_0^-1, or alpha I, and not S_0.",
          inputs=lambda c: replace(c, form="precision" if c.form == "cov" else "cov")),
    _slip("prior-sd-as-variance", _PRIOR,
          "the prior's sd is used as a variance",
          "Square it.",
          when=_diagonal, inputs=partial(_variances_to, 0.5)),
    _slip("prior-variance-as-sd", _PRIOR,
          "the prior's variance is used as an sd",
          "Take its square root, or for a matrix its Cholesky factor.",
          inputs=lambda c: c.with_S0(c.S0 @ c.S0)),
    _slip("prior-precision-as-sd", _PRIOR,
          "the prior's precision is used as an sd",
          "The sd is 1 / sqrt(alpha).",
          when=_diagonal, inputs=partial(_variances_to, -2.0)),
    _slip("prior-sd-as-precision", _PRIOR,
          "the prior's sd is used as a precision",
          "The precision is 1 / sd^2.",
          when=_diagonal, inputs=partial(_variances_to, -0.5)),
    _slip("prior-mean-dropped", _PRIOR,
          "the prior mean is left out",
          "m_N = S_N (S_0^-1 m_0 + beta Phi' t).",
          inputs=lambda c: c.with_prior(mean=0 * c.m0)),
    _slip("prior-mean-sign", _PRIOR,
          "the prior mean has the wrong sign",
          "The term S_0^-1 m_0 is added.",
          inputs=lambda c: c.with_prior(mean=-c.m0)),
    _slip("prior-mean-factor-and-sign", _PRIOR,
          "the prior mean's term is multiplied by -2",
          "The -2 of the expanded square cancels against the exponent's -1/2.",
          inputs=lambda c: c.with_prior(mean=-2 * c.m0)),
    _slip("prior-mean-doubled", _PRIOR,
          "the prior mean's term is doubled",
          "The 2 of the expanded square cancels against the exponent's 1/2.",
          inputs=lambda c: c.with_prior(mean=2 * c.m0)),
    _slip("prior-mean-unweighted", _PRIOR,
          "the prior mean is not multiplied by the prior precision",
          "Write S_0^-1 m_0 for m_0.",
          inputs=lambda c: c.with_prior(mean=c.S0 @ c.m0)),
    _slip("prior-mean-times-covariance", _PRIOR,
          "the prior mean is multiplied by the prior covariance",
          "Write S_0^-1 m_0 for S_0 m_0.",
          inputs=lambda c: c.with_prior(mean=c.S0 @ c.S0 @ c.m0)),
    _slip("prior-correlations-lost", _PRIOR,
          "only the diagonal of the prior covariance is used",
          "Use the whole matrix.",
          inputs=partial(_variances_to, 1.0)),
    _slip("prior-precision-diagonal", _PRIOR,
          "only the diagonal of the prior precision is used",
          "Use the whole matrix.",
          inputs=lambda c: replace(c, form="precision").with_prior(scale=np.diag(np.diag(c.A0)))),
    _slip("prior-factor-transposed", _PRIOR,
          "the prior's Cholesky factor is transposed",
          "S_0 = L L' with L lower triangular; SciPy returns the upper factor by default.",
          inputs=_transposed_factor),
    _slip("prior-scaled-by-noise", _PRIOR,
          "the prior covariance is multiplied by the noise variance",
          "Beside Phi' Phi the prior's term is sigma^2 S_0^-1: the ridge penalty is alpha / beta.",
          when=lambda c: any_prior(c) and one_noise(c),
          inputs=lambda c: c.with_S0(c.S0 / c.beta)),
    # With unknown noise this slip leaves the conjugate family, and only a density can show it.
    _slip("prior-not-scaled-by-noise", _PRIOR,
          "the prior on the weights is not scaled by the noise variance",
          "The conjugate prior is w | sigma^2 ~ N(m_0, sigma^2 V_0).",
          when=lambda c: any_prior(c) and one_noise(c),
          inputs=lambda c: c.with_S0(c.S0 * c.beta)),
    _slip("prior-and-noise-swapped", _PRIOR,
          "the prior's scale and the noise's are swapped",
          "alpha is the precision of the weights and beta that of the noise; "
          "scikit-learn calls them lambda_ and alpha_.",
          when=lambda c: one_noise(c) and c.alpha,
          inputs=lambda c: replace(_isotropic(c, c.beta),
                                   noise_variance=1 / float(c.A0.max()))),
    _slip("prior-counted-twice", _PRIOR,
          "the prior is counted twice",
          "Its exponent is -1/2 (w - m_0)' S_0^-1 (w - m_0), once.",
          inputs=lambda c: c.with_S0(c.S0 / 2)),
    _slip("prior-ignored", _PRIOR,
          "the prior is ignored, as in least squares",
          "Add S_0^-1 to the precision and S_0^-1 m_0 to the mean's right-hand side.",
          inputs=lambda c: replace(c, flat=tuple(range(c.D))).with_prior()),
    _slip("intercept-penalised", _PRIOR,
          "a weight whose prior is flat is shrunk like the others",
          "Leave it out of the prior precision.",
          when=lambda c: c.flat and c.alpha,
          inputs=lambda c: _isotropic(replace(c, flat=()), c.alpha)),
    _slip("intercept-not-penalised", _PRIOR,
          "the intercept's prior is left out",
          "Give it its prior, or declare it flat.",
          when=lambda c: c.intercept is not None and not c.flat,
          inputs=lambda c: replace(c, flat=(c.intercept or 0,)).with_prior()),
    _slip("noise-prior-rate", _PRIOR,
          "b_0 is inverted",
          "b_0 is the scale of an inverse gamma on sigma^2, and so the rate of a gamma on "
          "1 / sigma^2.",
          when=inverse_gamma, inputs=lambda c: replace(c, b0=1 / (c.b0 or 1))),
    _slip("noise-prior-swapped", _PRIOR,
          "a_0 and b_0 are swapped",
          "a_0 is the shape and b_0 the scale.",
          when=inverse_gamma, inputs=lambda c: replace(c, a0=c.b0, b0=c.a0)),
    _slip("noise-prior-jacobian", _PRIOR,
          "the density of sigma^2 is used as that of sigma",
          "Multiply it by the Jacobian, 2 sigma.",
          when=inverse_gamma, inputs=lambda c: replace(c, a0=(c.a0 or 0) + 0.5)),
    _slip("flat-noise-scale", _PRIOR,
          "a prior flat in sigma and one flat in log sigma are confused",
          'Flat() is flat in log sigma; Stan without priors is Flat(noise="sigma").',
          when=lambda c: unknown_noise(c) and not inverse_gamma(c),
          inputs=lambda c: replace(c, flat_in="log_sigma" if c.flat_in == "sigma" else "sigma")),
)
# fmt: on

# These leave the conjugate family, so they have no wrong posterior and only a density shows them.
DENSITY_MISTAKES = (
    Mistake(
        "noise-prior-on-sd",
        _PRIOR,
        "the inverse gamma is placed on the noise's sd",
        "It belongs on the variance: sigma is its square root.",
    ),
    Mistake(
        "noise-prior-on-precision",
        _PRIOR,
        "the gamma and the inverse gamma are confused",
        "The variance has the inverse gamma, and the precision the gamma.",
    ),
)
