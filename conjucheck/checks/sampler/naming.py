"""Name a known slip, if its wrong posterior explains draws that the right one does not."""

import numpy as np

from conjucheck.checks.mistakes import Mistake, wrong_posteriors, wrong_predictive_variances
from conjucheck.checks.sampler.draws import Array, Draws
from conjucheck.checks.sampler.target import Target
from conjucheck.judge.bounds import find_bounds
from conjucheck.judge.discrepancy import find_discrepancy
from conjucheck.judge.evidence import WHITENED, Evidence
from conjucheck.posterior_result import Comparison
from conjucheck.problem import Problem
from conjucheck.result import Finding

_DRAWS_READ = 40_000
_MOST_LISTED = 3
# p-values. An error near the Monte Carlo error would match some slip by chance.
_FITS, _REFUTED = 1e-3, 1e-15
_CHANCE_MATCHES = 0.05
_LOOSEST_FIT = 0.3  # draws that bound a slip's error no better would fit many others


def name_mistakes(
    target: Target, draws: Draws, comparisons: tuple[Comparison, ...]
) -> list[Finding]:
    if target.problem is None:
        return []
    parameters = Draws(draws.w, draws.sigma).first(_DRAWS_READ)
    evidence = Target(target.exact, target.names).evidence(parameters)
    if find_discrepancy(evidence).p_value < _REFUTED:
        telling = _singles_out_a_row(evidence, target.problem)
        near = parameters.w.mean(axis=(0, 1)) if telling else None
        mistakes = _in_posterior(target.problem, parameters, near, evidence)
    else:
        mistakes = _in_predictive(target.problem, comparisons)
    if len(mistakes) == 1:
        slip = mistakes[0]
        return [Finding(f"The draws match a known slip: {slip.description}. {slip.fix}", slip.key)]
    if not 0 < len(mistakes) <= _MOST_LISTED:
        return []
    listing = "; or ".join(slip.description for slip in mistakes)
    return [Finding(f"The draws fit several known slips and cannot tell them apart: {listing}.")]


def _singles_out_a_row(evidence: Evidence, problem: Problem) -> bool:
    """Each row's loss shifts the mean somewhere, so among many rows one fits a rough shift."""
    shift, dim = evidence.estimates[WHITENED, "mean"], len(problem.names)
    blur = (np.sqrt(dim) + 3) * shift.standard_error.max()
    size = max(blur, np.linalg.norm(shift.value[:dim]))
    return bool(2 * len(problem.t) * (blur / size) ** min(dim, 4) < _CHANCE_MATCHES)


def _fits(target: Target, draws: Draws) -> bool:
    evidence = target.evidence(draws)
    # Draws that are too few to refute anything confirm nothing either.
    precise = find_bounds(evidence).within(_LOOSEST_FIT)
    return precise and find_discrepancy(evidence).p_value >= _FITS


def _in_posterior(
    problem: Problem, draws: Draws, near: Array | None, evidence: Evidence
) -> list[Mistake]:
    """Slips with one and the same posterior count once, under the commonest's name."""
    found = []
    seen: list[Array] = []
    # Most slips are refuted by their first two moments, which cost far less than the judge.
    reach = 8 * np.sqrt(evidence.mixing.timescale * evidence.mixing.multiplicity / draws.total)
    for mistake, wrong in wrong_posteriors(problem, near=near):
        candidate = Target(wrong, problem.names)
        if candidate.has_sigma != (draws.sigma is not None):
            continue
        with np.errstate(over="ignore", invalid="ignore"):
            z = candidate.whiten(draws).reshape(draws.total, -1)
            errors = np.append(np.einsum("ij->j", z), np.einsum("ij,ij->j", z, z) - len(z))
            close = np.abs(errors).max() < reach * len(z)
        if not close or any(np.allclose(z[:1000], other, atol=0.01) for other in seen):
            continue
        seen.append(z[:1000])
        if _fits(candidate, draws):
            found.append(mistake)
    return found


def _in_predictive(problem: Problem, comparisons: tuple[Comparison, ...]) -> list[Mistake]:
    sds = {
        int(c.name[4:-1]): c
        for c in comparisons
        if c.kind == "sd" and c.name.startswith("t_*[") and c.name not in problem.names
    }
    if not sds or max(abs(c.z) for c in sds.values()) < 6:
        return []
    return [
        mistake
        for mistake, variances in wrong_predictive_variances(problem)
        if all(
            abs(np.sqrt(variances[i]) - c.sampled)
            < 4 * c.standard_error * min(1, c.sampled / c.exact)
            for i, c in sds.items()
        )
    ]
