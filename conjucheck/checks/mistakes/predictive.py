"""Slips in the predictive and in the evidence."""

import math
from typing import Any

import numpy as np

from conjucheck.checks.mistakes.answer import Answer
from conjucheck.checks.mistakes.case import Array, Case
from conjucheck.checks.mistakes.mistake import Mistake, Part, known_noise, unknown_noise

_PREDICTIVE, _EVIDENCE = Part.PREDICTIVE, Part.EVIDENCE
_VARIANCE = "The variance of t_* is phi' S_N phi + sigma^2, and that of f_* is phi' S_N phi."
_LOG_EVIDENCE = (
    "2 log p(t) = N log(beta / 2 pi) - log|S_0| - log|A| - beta |t - Phi m_N|^2 "
    "- (m_N - m_0)' S_0^-1 (m_N - m_0)."
)
_LOG_2PI = math.log(2 * math.pi)


def _flat_intercept(case: Case) -> bool:
    return case.intercept in case.flat


def _log_det(matrix: Array) -> float:
    return float(np.linalg.slogdet(matrix).logabsdet)


def _log_beta(right: Answer) -> float:
    return float(np.log(right.case.row_precision).sum())


def _penalty(right: Answer) -> float:
    away = right.m_N - right.case.m0
    return float(away @ right.case.A0 @ away) / 2


def _log_det_of_marginal(right: Answer) -> float:
    """log|Phi S_0 Phi' + I / beta|, by the matrix determinant lemma."""
    return _log_det(right.P) + _log_det(right.case.S0) - _log_beta(right)


def _off(right: Answer, by: float) -> dict[str, Any]:
    return {"log_evidence": right.log_evidence + by}


# fmt: off
MISTAKES = (
    Mistake("predictive-noise-missing", _PREDICTIVE,
            "the noise term is missing from the predictive variance", _VARIANCE,
            formula=lambda r: {"noise_term": np.zeros(len(r.rows))}),
    Mistake("predictive-noise-twice", _PREDICTIVE,
            "the noise is counted twice in the predictive variance", _VARIANCE,
            formula=lambda r: {"noise_term": 2 * r.noise_term}),
    Mistake("latent-noise-added", _PREDICTIVE,
            "the variance of the noise-free f_* includes the noise", _VARIANCE,
            formula=lambda r: {"latent_var": r.pred_var, "latent_cov": r.pred_cov,
                               "pred_var": r.pred_var, "pred_cov": r.pred_cov}),
    Mistake("predictive-noise-as-precision", _PREDICTIVE,
            "the predictive adds the noise's precision in the place of its variance", _VARIANCE,
            when=known_noise, formula=lambda r: {"noise_term": 1 / r.noise_term}),
    Mistake("predictive-noise-as-sd", _PREDICTIVE,
            "the predictive adds the noise's sd in the place of its variance", _VARIANCE,
            when=known_noise, formula=lambda r: {"noise_term": np.sqrt(r.noise_term)}),
    Mistake("predictive-noise-squared", _PREDICTIVE,
            "the predictive uses the noise's variance as an sd", _VARIANCE,
            when=known_noise, formula=lambda r: {"noise_term": r.noise_term**2}),
    Mistake("predictive-noise-everywhere", _PREDICTIVE,
            "the noise is added to every entry of the predictive covariance",
            "It belongs on the diagonal alone: add sigma^2 * np.eye(M).",
            formula=lambda r: {"pred_cov": r.latent_cov + r.noise_term}),
    Mistake("predictive-plug-in", _PREDICTIVE,
            "the predictive ignores the uncertainty of the weights", _VARIANCE,
            formula=lambda r: {"rows": 0 * r.rows}),
    Mistake("predictive-prior-covariance", _PREDICTIVE,
            "the predictive uses the prior covariance in the place of the posterior's", _VARIANCE,
            when=lambda c: not c.flat,
            formula=lambda r: {"latent_var": r.but(C=r.case.S0).latent_var}),
    Mistake("predictive-sds-added", _PREDICTIVE,
            "the sds of f_* and of the noise are added",
            "Variances add; take the square root last.",
            formula=lambda r: {"pred_var": (r.latent_sd + np.sqrt(r.noise_term)) ** 2}),
    Mistake("predictive-sd-as-variance", _PREDICTIVE,
            "the predictive's sd stands where its variance is expected", "Square it.",
            formula=lambda r: {"pred_var": r.pred_sd, "latent_var": r.latent_sd}),
    Mistake("predictive-variance-as-sd", _PREDICTIVE,
            "the predictive's variance stands where its sd is expected", "Take its square root.",
            formula=lambda r: {"pred_var": r.pred_var**2, "latent_var": r.latent_var**2}),
    Mistake("predictive-scale-as-variance", _PREDICTIVE,
            "the squared scale of the Student-t is taken for its variance",
            "The variance is larger by a_N / (a_N - 1).",
            when=unknown_noise, formula=lambda r: {"spread": r.s2_N}),
    Mistake("intercept-known", _PREDICTIVE,
            "the intercept is treated as known",
            "After centring, its uncertainty adds sigma^2 / N to every predictive variance.",
            when=_flat_intercept,
            formula=lambda r: {"rows": r.rows - np.average(r.case.Phi, 0, r.case.row_precision)}),
    Mistake("prediction-not-centred", _PREDICTIVE,
            "the fit is on centred inputs but the predictive variance on raw ones",
            "Subtract the training means from the new rows too, and add sigma^2 / N.",
            when=_flat_intercept,
            formula=lambda r: {"rows": r.rows * (np.arange(r.case.D) != r.case.intercept)}),
    Mistake("log-determinant-sign", _EVIDENCE,
            "the log-determinant of the posterior precision has the wrong sign", _LOG_EVIDENCE,
            formula=lambda r: _off(r, _log_det(r.P))),
    Mistake("log-determinant-sign", _EVIDENCE,
            "the log-determinant of the prior covariance has the wrong sign", _LOG_EVIDENCE,
            formula=lambda r: _off(r, _log_det(r.case.S0))),
    Mistake("log-determinant-sign", _EVIDENCE,
            "the log-determinant of the covariance of t has the wrong sign", _LOG_EVIDENCE,
            formula=lambda r: _off(r, _log_det_of_marginal(r))),
    Mistake("log-determinant-sign", _EVIDENCE,
            "the log-determinants of prior and posterior both have the wrong sign", _LOG_EVIDENCE,
            formula=lambda r: _off(r, _log_det(r.P) + _log_det(r.case.S0))),
    Mistake("log-determinant-missing", _EVIDENCE,
            "the log-determinant of the posterior precision is left out", _LOG_EVIDENCE,
            formula=lambda r: _off(r, _log_det(r.P) / 2)),
    Mistake("log-determinant-missing", _EVIDENCE,
            "the log-determinant of the prior covariance is left out", _LOG_EVIDENCE,
            formula=lambda r: _off(r, _log_det(r.case.S0) / 2)),
    Mistake("log-determinant-missing", _EVIDENCE,
            "the log-determinant of the covariance of t is left out", _LOG_EVIDENCE,
            formula=lambda r: _off(r, _log_det_of_marginal(r) / 2)),
    Mistake("log-determinant-not-halved", _EVIDENCE,
            "the log-determinant of the posterior precision is not halved", _LOG_EVIDENCE,
            formula=lambda r: _off(r, -_log_det(r.P) / 2)),
    Mistake("log-determinant-not-halved", _EVIDENCE,
            "the log-determinant of the covariance of t is not halved", _LOG_EVIDENCE,
            formula=lambda r: _off(r, -_log_det_of_marginal(r) / 2)),
    Mistake("evidence-constant", _EVIDENCE,
            "the constant -N/2 log(2 pi) is left out", _LOG_EVIDENCE,
            formula=lambda r: _off(r, r.case.N * _LOG_2PI / 2)),
    Mistake("evidence-constant", _EVIDENCE,
            "the constant counts D weights where it should count N rows", _LOG_EVIDENCE,
            formula=lambda r: _off(r, (r.case.N - r.case.D) * _LOG_2PI / 2)),
    Mistake("evidence-constant", _EVIDENCE,
            "the prior's -D/2 log(2 pi) is kept, though it cancels", _LOG_EVIDENCE,
            formula=lambda r: _off(r, -r.case.D * _LOG_2PI / 2)),
    Mistake("evidence-noise-term-missing", _EVIDENCE,
            "the term N/2 log(beta) is left out", _LOG_EVIDENCE,
            when=known_noise, formula=lambda r: _off(r, -_log_beta(r) / 2)),
    Mistake("evidence-penalty-missing", _EVIDENCE,
            "the prior's penalty on m_N is left out", _LOG_EVIDENCE,
            when=known_noise, formula=lambda r: _off(r, _penalty(r))),
    Mistake("evidence-negated", _EVIDENCE,
            "the log evidence has the wrong sign",
            "An optimiser's loss is the negative of the log evidence.",
            formula=lambda r: {"log_evidence": -r.log_evidence}),
)
# fmt: on
