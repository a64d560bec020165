"""Judge draws that exist already."""

from typing import Any

import closed_form as cf
from conjucheck.checks.sampler.matching import Variables, count_weights, match_draws
from conjucheck.checks.sampler.target import Target
from conjucheck.checks.sampler.verdict import Assessment, failure, require_rates
from conjucheck.posterior_result import PosteriorResult
from conjucheck.problem import Problem
from conjucheck.result import Blame

_DIAGNOSED_VALUES = 1_000_000


def compare(
    target: Problem | cf.Gaussian | cf.NormalInverseGamma,
    draws: Any,
    *,
    variables: Variables | None = None,
    tolerance: float = 0.25,
    false_alarm: float = 1e-3,
) -> PosteriorResult:
    """Hold draws against a Problem's exact posterior, or against any exact distribution.

    `draws` is a (chain, draw, D) array, a dict of arrays, a data frame or a DataTree. Where names
    leave doubt, `variables` settles it: `{"w": ["intercept", "slopes"], "sigma": "noise"}`.

    Correct draws fail for at most a share `false_alarm` of seeds. A pass says that, with 99%
    confidence, no mean (in sds), sd (relatively) or correlation is off by more than `tolerance`.
    """
    require_rates(tolerance, false_alarm)
    exact = Target.of(target, lambda: count_weights(draws, variables))
    matched, notes = match_draws(draws, exact.wanted(), variables)
    options = f", variables={dict(variables)}" if variables else ""
    fields: dict[str, Any] = {
        "notes": (*(exact.problem.notes if exact.problem else ()), *notes),
        "tolerance": tolerance,
        "false_alarm": false_alarm,
        "replay": f"cc.compare({'problem' if exact.problem else 'target'}, draws{options}, "
        f"tolerance={tolerance:g}, false_alarm={false_alarm:g})",
    }
    if invalid := exact.impossible(matched):
        return failure(exact, Blame.DRAWS, invalid, matched, draws_used=matched.total, **fields)
    assessment = Assessment(exact, exact.evidence(matched), matched, tolerance, _DIAGNOSED_VALUES)
    failed = assessment.p_value <= false_alarm
    return assessment.result(blame=Blame.DRAWS if failed else None, **fields)
