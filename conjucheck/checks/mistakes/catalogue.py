"""All known mistakes, and the wrong answers to which they lead on a given problem."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

import closed_form as cf
from conjucheck.checks.mistakes import formulas, likelihood, predictive, prior
from conjucheck.checks.mistakes.answer import Answer
from conjucheck.checks.mistakes.case import Array, Case
from conjucheck.checks.mistakes.mistake import Mistake, Part

if TYPE_CHECKING:
    from conjucheck.problem import Problem

# Where two slips give the same numbers, the earlier one is the more common.
CATALOGUE = (*prior.MISTAKES, *likelihood.MISTAKES, *formulas.MISTAKES, *predictive.MISTAKES)
BY_KEY = {m.key: m for m in reversed((*CATALOGUE, *formulas.JITTERS, *prior.DENSITY_MISTAKES))}

_UNCHANGED = 1e-9


def attempt[T](mistakes: Iterable[Mistake], right: Answer, read: Callable[[Answer], T]) -> T | None:
    """What `read` finds after the mistakes, or None if they lead to no answer at all."""
    try:
        with np.errstate(all="ignore"):
            for mistake in mistakes:
                right = mistake.make(right)
            return read(right)
    except (ValueError, ArithmeticError):  # such as an improper posterior or a singular matrix
        return None


def wrong_posteriors(
    problem: Problem, *, near: ArrayLike | None = None
) -> Iterator[tuple[Mistake, cf.Gaussian | cf.NormalInverseGamma]]:
    """Each slip that changes this problem's posterior, with the posterior that it gives.

    `near` is the observed posterior mean. With it, slips of one unknown row are tried as well.
    """
    right = Answer(Case.of(problem), posterior=problem.exact)
    slips: Iterable[Mistake] = (
        m for m in CATALOGUE if m.part not in (Part.PREDICTIVE, Part.EVIDENCE)
    )
    if near is not None:
        slips = chain(slips, likelihood.row_mistakes(right, np.asarray(near, float)))
    for mistake in slips:
        wrong = attempt([mistake], right, Answer.distribution)
        if wrong is not None and _differs(wrong, problem.exact):
            yield mistake, wrong


def wrong_predictive_variances(problem: Problem) -> Iterator[tuple[Mistake, Array]]:
    """Each slip of the predictive alone, with the variance of t_* that it gives at Phi_star."""
    right = Answer(Case.of(problem), posterior=problem.exact)
    for mistake in CATALOGUE:
        if mistake.part is Part.PREDICTIVE or mistake.key == "correlations-lost":
            wrong = attempt([mistake], right, lambda answer: answer.pred_var)
            if wrong is None or not np.isfinite(wrong).all():
                continue
            if not np.allclose(wrong, right.pred_var, rtol=_UNCHANGED, atol=0):
                yield mistake, wrong


def _differs(
    wrong: cf.Gaussian | cf.NormalInverseGamma, right: cf.Gaussian | cf.NormalInverseGamma
) -> bool:
    if wrong is right:
        return False
    R, other = right.precision_factor, wrong.precision_factor
    P = R.T @ R
    unit = np.sqrt(np.diag(P))
    gaps = [
        np.abs(other.T @ other - P) / np.outer(unit, unit),
        np.abs(unit * (wrong.mean - right.mean)) / max(np.abs(unit * right.mean).max(), 1e-300),
    ]
    if isinstance(wrong, cf.NormalInverseGamma) and isinstance(right, cf.NormalInverseGamma):
        gaps.append(np.abs([wrong.a / right.a - 1, wrong.b / right.b - 1]))
    return any(gap.max() > _UNCHANGED for gap in gaps)
