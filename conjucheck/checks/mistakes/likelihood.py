"""Slips in the noise and in the rows."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from conjucheck.checks.mistakes.answer import Answer
from conjucheck.checks.mistakes.case import Array, Case
from conjucheck.checks.mistakes.mistake import Mistake, Part, known_noise, one_noise

_LIKELIHOOD = Part.LIKELIHOOD
_SAME_SHAPE = "Give t and Phi @ w the same shape, as with t.ravel()."
_EACH_ROW_ONCE = "Use every row exactly once."


def _noise_to(power: float, case: Case) -> Case:
    assert case.noise_variance is not None
    return replace(case, noise_variance=case.noise_variance**power)


def _weighted(case: Case, weight: float) -> Case:
    return replace(case, Phi=case.Phi * weight**0.5, t=case.t * weight**0.5)


def _every_pair(right: Answer) -> dict[str, Any]:
    """Each row meets each target. That is N copies of the rows at the mean target, and a rest."""
    case, N = right.case, right.case.N
    pooled = Answer(_weighted(replace(case, t=np.full(N, case.t.mean())), N))
    if known_noise(case):
        return {"posterior": pooled.posterior}
    return {
        "posterior": pooled.posterior,
        "a_N": pooled.a_N + (N * N - N) / 2,
        "b_N": pooled.b_N + N * N * case.t.var() / 2,
    }


def _every_residual(right: Answer) -> dict[str, Any]:
    """The weights are right, but the sum of squares runs over all pairs of a target and a fit."""
    case = right.case
    fit = case.Phi @ right.m_N
    pairs = case.N**2 * (case.t.var() + fit.var() + (case.t.mean() - fit.mean()) ** 2)
    excess = (pairs - np.sum((case.t - fit) ** 2)) / 2
    if known_noise(case):
        return {"log_evidence": right.log_evidence - case.beta * excess}
    return {"b_N": right.b_N + excess}


def _same_noise(case: Case) -> bool:
    return case.N > 1 and (one_noise(case) or not known_noise(case))


def _centred(case: Case) -> Case:
    return replace(case, Phi=case.Phi - case.Phi.mean(axis=0), t=case.t - case.t.mean())


def _rows(key: str, description: str, rows: slice) -> Mistake:
    return Mistake(
        key,
        _LIKELIHOOD,
        description,
        _EACH_ROW_ONCE,
        when=lambda c: c.N > 0,
        inputs=lambda c: c.with_rows(rows),
    )


# fmt: off
MISTAKES = (
    Mistake("noise-precision-as-variance", _LIKELIHOOD,
            "the noise's precision and its variance are confused",
            "beta = 1 / sigma^2 multiplies Phi' Phi and Phi' t.",
            when=known_noise, inputs=partial(_noise_to, -1.0)),
    Mistake("noise-sd-as-variance", _LIKELIHOOD,
            "the noise's sd is used as a variance",
            "Square it.",
            when=known_noise, inputs=partial(_noise_to, 0.5)),
    Mistake("noise-variance-as-sd", _LIKELIHOOD,
            "the noise's variance is used as an sd",
            "Take its square root: PyMC, Stan and SciPy expect an sd.",
            when=known_noise, inputs=partial(_noise_to, 2.0)),
    Mistake("noise-precision-as-sd", _LIKELIHOOD,
            "the noise's precision is used as an sd",
            "The sd is 1 / sqrt(beta). BUGS expects a precision; PyMC, Stan and SciPy an sd.",
            when=known_noise, inputs=partial(_noise_to, -2.0)),
    Mistake("noise-sd-as-precision", _LIKELIHOOD,
            "the noise's sd is used as a precision",
            "The precision is 1 / sigma^2.",
            when=known_noise, inputs=partial(_noise_to, -0.5)),
    Mistake("noise-ignored", _LIKELIHOOD,
            "the noise variance is taken to be 1",
            "beta = 1 / sigma^2 multiplies Phi' Phi and Phi' t.",
            when=known_noise, inputs=partial(_noise_to, 0.0)),
    _rows("row-dropped", "the last row is left out", np.s_[:-1]),
    _rows("row-dropped", "the first row is left out", np.s_[1:]),
    Mistake("rows-counted-twice", _LIKELIHOOD,
            "every row is counted twice, or the likelihood's exponent lacks its 1/2",
            _EACH_ROW_ONCE,
            inputs=lambda c: c.with_rows(np.tile(np.arange(c.N), 2))),
    Mistake("likelihood-halved", _LIKELIHOOD,
            "the log-likelihood is halved",
            "The 1/2 of the exponent belongs to the prior's term as well, and cancels.",
            when=known_noise, inputs=lambda c: _weighted(c, 0.5)),
    Mistake("likelihood-averaged", _LIKELIHOOD,
            "the rows are averaged where they should be summed",
            "Do not divide Phi' Phi and Phi' t by N.",
            when=lambda c: c.N > 1, inputs=lambda c: _weighted(c, 1 / c.N)),
    Mistake("targets-broadcast", _LIKELIHOOD,
            "a column of shape (N, 1) meets a vector, so that the residuals broadcast to N x N",
            _SAME_SHAPE, when=_same_noise, formula=_every_pair),
    Mistake("targets-broadcast", Part.POSTERIOR,
            "the residuals in the sum of squares broadcast to N x N",
            _SAME_SHAPE, when=_same_noise, formula=_every_residual),
    _rows("data-ignored", "the data are ignored, which leaves the prior", np.s_[:0]),
    _rows("last-row-only", "only the last row is used", np.s_[-1:]),
    _rows("first-row-only", "only the first row is used", np.s_[:1]),
    Mistake("targets-centred", _LIKELIHOOD,
            "the mean of t is subtracted and never added back",
            "Fit t as it is, or add its mean to the intercept.",
            when=lambda c: c.N > 0, inputs=lambda c: replace(c, t=c.t - c.t.mean())),
    Mistake("data-centred", _LIKELIHOOD,
            "Phi and t are centred, which fits an intercept that the model does not have",
            "Leave them as they are, or declare the intercept: intercept=True for a function.",
            when=lambda c: c.N > 0 and not c.flat, inputs=_centred),
)
# fmt: on


def row_mistakes(right: Answer, near: Array) -> Iterator[Mistake]:
    """The row whose loss, and the row whose repetition, brings the mean closest to `near`.

    Giving row i the weight 1 + k moves the mean by C phi_i k r_i / (1 + k h_i), where r_i is its
    residual and h_i its leverage.
    """
    case, R = right.case, right.posterior.precision_factor
    if case.N < 2:
        return
    root = np.sqrt(case.row_precision)
    whitened = np.linalg.solve(R.T, case.Phi.T * root).T
    leverage = np.sum(whitened**2, axis=1)
    residual = (case.t - case.Phi @ right.m_N) * root
    shift = R @ (near - right.m_N)

    def closest(k: int) -> int:
        moves = whitened * (k * residual / np.maximum(1 + k * leverage, 1e-12))[:, None]
        return int(np.argmin(np.sum((moves - shift) ** 2, axis=1)))

    lost, repeated = closest(-1), closest(1)
    yield Mistake(
        "row-dropped",
        _LIKELIHOOD,
        f"row {lost} (counted from 0) is left out",
        _EACH_ROW_ONCE,
        when=lambda c: lost < c.N,
        inputs=lambda c: c.with_rows(np.delete(np.arange(c.N), lost)),
    )
    yield Mistake(
        "row-counted-twice",
        _LIKELIHOOD,
        f"row {repeated} (counted from 0) is counted twice",
        _EACH_ROW_ONCE,
        when=lambda c: repeated < c.N,
        inputs=lambda c: c.with_rows(np.append(np.arange(c.N), repeated)),
    )
    # At the mean of the first n rows, the gradient of their log posterior vanishes.
    scores = whitened * ((case.t - case.Phi @ near) * root)[:, None]
    gradients = np.cumsum(scores, axis=0) - np.linalg.solve(R.T, case.A0 @ (near - case.m0))
    kept = 1 + int(np.argmin(np.sum(gradients[:-1] ** 2, axis=1)))
    if 1 < kept < case.N - 1:
        yield _rows("rows-dropped", f"only the first {kept:,} rows are used", np.s_[:kept])
