"""Slips in the algebra of the posterior."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from conjucheck.checks.mistakes.answer import Answer
from conjucheck.checks.mistakes.case import Array, Case
from conjucheck.checks.mistakes.mistake import (
    Mistake,
    Part,
    any_prior,
    inverse_gamma,
    known_noise,
    one_noise,
)

_POSTERIOR = Part.POSTERIOR
_B_N = "b_N = b_0 + (t't + m_0' V_0^-1 m_0 - m_N' V_N^-1 m_N) / 2."
_A_N = "a_N = a_0 + N / 2."


def _update(right: Answer, prior_term: Array) -> dict[str, Any]:
    """The textbook update with `prior_term`, which may be any matrix, in the place of S_0^-1."""
    case = right.case
    weighted = case.Phi.T * case.row_precision
    P = prior_term + weighted @ case.Phi
    return {"P": P, "m_N": np.linalg.solve(P, prior_term @ case.m0 + weighted @ case.t)}


def _with_C(right: Answer, C: Array) -> dict[str, Any]:
    """A wrong covariance, and the mean that is computed from it."""
    return {"C": C, "m_N": C @ right.P @ right.m_N}


def _within_row_space(right: Answer) -> dict[str, Any]:
    projection = np.linalg.pinv(right.case.Phi) @ right.case.Phi
    return {"C": projection @ right.C @ projection}


def _transposed_factor(matrix: Array) -> Array:
    L = np.linalg.cholesky(matrix)
    return L.T @ L


def _shape(rows: float, weights: float, right: Answer) -> dict[str, Any]:
    return {"a_N": right.a_N + rows * right.case.N + weights * right.case.D}


def _prior_misfit(right: Answer, mean: Array) -> float:
    away = mean - right.case.m0
    return float(away @ right.case.A0 @ away)


# fmt: off
MISTAKES = (
    Mistake("noise-missing-from-mean", _POSTERIOR,
            "Phi' t is not multiplied by the noise precision",
            "m_N = S_N (S_0^-1 m_0 + beta Phi' t).",
            when=known_noise, inputs=lambda c: replace(c, t=c.t / c.row_precision)),
    Mistake("noise-missing-from-precision", _POSTERIOR,
            "Phi' Phi is not multiplied by the noise precision",
            "S_N^-1 = S_0^-1 + beta Phi' Phi.",
            when=known_noise,
            inputs=lambda c: replace(c, t=c.t * c.row_precision, noise_variance=1.0)),
    Mistake("covariance-not-scaled-by-noise", _POSTERIOR,
            "the covariance lacks its factor sigma^2",
            "S_N = sigma^2 (Phi' Phi + sigma^2 S_0^-1)^-1.",
            when=one_noise, formula=lambda r: {"C": r.V_N}),
    Mistake("covariance-scaled-twice", _POSTERIOR,
            "the covariance is multiplied by sigma^2 once too often",
            "S_N = (S_0^-1 + Phi' Phi / sigma^2)^-1 needs no further factor.",
            when=one_noise, formula=lambda r: {"P": r.P * r.case.beta}),
    Mistake("correlations-lost", _POSTERIOR,
            "the posterior's correlations are lost",
            "Keep the whole covariance matrix, and draw the weights jointly.",
            formula=lambda r: {"C": np.diag(np.diag(r.C))}),
    Mistake("mean-field", _POSTERIOR,
            "only the diagonal of the posterior precision is inverted",
            "Invert the whole matrix: 1 / A_ii is the variance of w_i given all other weights.",
            formula=lambda r: {"P": np.diag(np.diag(r.P))}),
    Mistake("precision-as-covariance", _POSTERIOR,
            "the posterior's precision and its covariance are confused",
            "S_0^-1 + beta Phi' Phi is the inverse of S_N.",
            formula=lambda r: {"C": r.P, "P": r.C}),
    Mistake("precision-not-inverted", _POSTERIOR,
            "the posterior precision is never inverted",
            "S_N = (S_0^-1 + beta Phi' Phi)^-1.",
            formula=lambda r: _with_C(r, r.P)),
    Mistake("elementwise-inverse", _POSTERIOR,
            "the posterior precision is inverted entry by entry",
            "Write np.linalg.inv(A) for 1 / A or A ** -1.",
            formula=lambda r: _with_C(r, 1 / r.P)),
    Mistake("prior-elementwise-inverse", _POSTERIOR,
            "the prior covariance is inverted entry by entry",
            "Write np.linalg.inv(S0) for 1 / S0 or S0 ** -1.",
            when=lambda c: c.S0.all(), formula=lambda r: _update(r, 1 / r.case.S0)),
    Mistake("identity-missing", _POSTERIOR,
            "the prior precision is added to every entry, and not to the diagonal alone",
            "Write alpha * np.eye(D) for alpha.",
            when=lambda c: c.alpha,
            formula=lambda r: _update(r, np.full_like(r.P, r.case.alpha))),
    Mistake("prior-precision-sign", _POSTERIOR,
            "the prior precision is subtracted",
            "Precisions add: S_N^-1 = S_0^-1 + beta Phi' Phi.",
            when=any_prior, formula=lambda r: _update(r, -r.case.A0)),
    Mistake("null-space-lost", _POSTERIOR,
            "the covariance loses the directions that the data never touch",
            "With D > N those keep their prior variance; a thin SVD of Phi leaves them out.",
            when=lambda c: c.D > c.N > 0, formula=_within_row_space),
    Mistake("factor-transposed", _POSTERIOR,
            "the Cholesky factor of the covariance is transposed",
            "S_N = L L' with L lower triangular; SciPy returns the upper factor by default.",
            formula=lambda r: {"C": _transposed_factor(r.C)}),
    Mistake("precision-factor-transposed", _POSTERIOR,
            "the Cholesky factor of the precision is transposed",
            "With A = L L', the covariance is L^-T L^-1 and a draw is m_N + L^-T z.",
            formula=lambda r: {"P": _transposed_factor(r.P)}),
    Mistake("shape-not-halved", _POSTERIOR,
            "a_N adds N where it should add N / 2", _A_N,
            when=inverse_gamma, formula=partial(_shape, 0.5, 0)),
    Mistake("shape-counts-weights", _POSTERIOR,
            "a_N adds (N + D) / 2, as it would given the weights", _A_N,
            when=inverse_gamma, formula=partial(_shape, 0, 0.5)),
    Mistake("shape-subtracts-weights", _POSTERIOR,
            "a_N adds (N - D) / 2, as it would under a flat prior", _A_N,
            when=inverse_gamma, formula=partial(_shape, 0, -0.5)),
    Mistake("residuals-divided-by-rows", _POSTERIOR,
            "the residual sum of squares is divided by N",
            "Under a flat prior there are N - D degrees of freedom.",
            when=lambda c: c.flat and not known_noise(c),
            formula=lambda r: {"a_N": r.a_N + len(r.case.flat) / 2}),
    Mistake("scale-not-halved", _POSTERIOR,
            "the sum of squares in b_N is not halved", _B_N,
            when=inverse_gamma, formula=lambda r: {"b_N": 2 * r.b_N - (r.case.b0 or 0)}),
    Mistake("scale-residuals-only", _POSTERIOR,
            "b_N adds the residuals but not the distance of m_N from the prior mean", _B_N,
            when=inverse_gamma, formula=lambda r: {"b_N": r.b_N - _prior_misfit(r, r.m_N) / 2}),
    Mistake("scale-prior-mean-dropped", _POSTERIOR,
            "b_N lacks the term m_0' V_0^-1 m_0", _B_N,
            when=inverse_gamma, formula=lambda r: {"b_N": r.b_N - _prior_misfit(r, 0 * r.m_N) / 2}),
    Mistake("scale-sign", _POSTERIOR,
            "b_N adds m_N' V_N^-1 m_N where it should subtract it", _B_N,
            when=inverse_gamma, formula=lambda r: {"b_N": r.b_N + r.m_N @ r.P @ r.m_N}),
    Mistake("scale-covariance-for-precision", _POSTERIOR,
            "b_N has V_N in the place of its inverse", _B_N,
            when=inverse_gamma, formula=lambda r: {"b_N": r.b_N + r.m_N @ (r.P - r.C) @ r.m_N / 2}),
)
# fmt: on


def _jitters(size: float) -> tuple[Mistake, ...]:
    def jitter(where: str, **how: Any) -> Mistake:
        fix = "Remove it: a constant has units, and swamps the problem once those change."
        return Mistake("jitter", _POSTERIOR, f"{size:g} is added to {where}", fix, **how)

    def more(case: Case) -> Array:
        return size * np.eye(case.D)

    def into_precision(right: Answer, added: Array) -> dict[str, Any]:
        P = right.P + added
        return {"P": P, "m_N": np.linalg.solve(P, right.P @ right.m_N)}

    return (
        jitter(
            "the diagonal of the posterior precision",
            formula=lambda r: into_precision(r, more(r.case)),
        ),
        jitter(
            "the diagonal of the posterior covariance",
            formula=lambda r: {"C": r.C + more(r.case)},
        ),
        jitter(
            "the diagonal of the prior covariance",
            when=any_prior,
            inputs=lambda c: c.with_S0(c.S0 + more(c)),
        ),
        jitter(
            "the diagonal of Phi' Phi",
            when=one_noise,
            formula=lambda r: into_precision(r, more(r.case) * r.case.beta),
        ),
        jitter(
            "the noise variance, or to the diagonal of the kernel matrix",
            when=one_noise,
            inputs=lambda c: replace(c, noise_variance=size + 1 / c.beta),
        ),
    )


JITTERS = tuple(mistake for digits in range(2, 15) for mistake in _jitters(10.0**-digits))
