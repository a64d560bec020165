"""What is off in failed draws, in the user's terms."""

import math

import numpy as np
from scipy import special

from conjucheck.checks.sampler.comparisons import shown_scales
from conjucheck.checks.sampler.draws import Array
from conjucheck.checks.sampler.target import Target
from conjucheck.judge.bounds import sampled_moments
from conjucheck.judge.discrepancy import find_discrepancy
from conjucheck.judge.evidence import WHITENED, Evidence
from conjucheck.posterior_result import Comparison
from conjucheck.text import printable

_CLEAR_P = 0.005  # over all comparisons; a weaker sign may be noise, and would mislead
_TERMS_SHOWN = 4


def explain(target: Target, evidence: Evidence, comparisons: tuple[Comparison, ...]) -> list[str]:
    """Clauses such as "every sd is 5.1% too small", the most telling first; never none."""
    p_values = find_discrepancy(evidence).p_values
    clear = {test for test, p in p_values.items() if p <= max(_CLEAR_P, min(p_values.values()))}
    common = _common_scale(target, evidence) if clear & {"spread", "gross"} else None
    clauses = _worst_of_each_kind(target, comparisons, skip_sds=common is not None)
    if common is not None:
        shift = np.abs(sampled_moments(evidence, WHITENED).mean).max()
        slight = abs(common - 1) < min(shift, 0.1)  # then the means are the news
        clauses.insert(len(clauses) if slight else 0, f"every sd is {_size(common)}")
    # A shifted or stretched normal also moves the shape statistics, which would only mislead.
    clauses += _shape(evidence, clear) if not clauses else []
    if "far draw" in clear and (not clauses or evidence.farthest > 10 * _typical_radius(evidence)):
        far = f"one draw lies {evidence.farthest:.3g} sds from the centre, as in a kept warm-up"
        clauses.insert(0, far)
    return [printable(clause) for clause in (*clauses, _worst_direction(target, evidence))]


def _clear_z(target: Target) -> float:
    count = len(target.names)
    return float(-special.ndtri(_CLEAR_P / (count * (count + 3) + 40)))


def _typical_radius(evidence: Evidence) -> float:
    return float(np.sqrt(evidence.dim * (1 + evidence.estimates[WHITENED, "spread"].value[0])))


def _common_scale(target: Target, evidence: Evidence) -> float | None:
    """One factor in every weight's sd, if that is all that the sds show."""
    count = len(target.names)
    whitened = sampled_moments(evidence, WHITENED)
    factor = float(np.sqrt(np.mean(whitened.sd[:count] ** 2)))
    errors = evidence.estimates[WHITENED, "square"].standard_error[:count]
    if count == 1 or abs(factor**2 - 1) < 3 * np.sqrt(np.mean(errors**2) / count):
        return None
    for view in (WHITENED, shown_scales(target, evidence)[0].view.name):
        variances = sampled_moments(evidence, view).sd[:count] ** 2
        errors = evidence.estimates[view, "square"].standard_error[:count] * min(1, factor**2)
        if (np.abs(variances - factor**2) > _clear_z(target) * errors).any():
            return None
    return factor


def _size(ratio: float) -> str:
    if ratio > 2:
        return f"{ratio:.3g} times too large"
    if ratio < 1e-12:
        return "zero"
    if ratio < 0.1:
        return f"{ratio:.2g} times what it should be"
    percent = 100 * abs(ratio - 1)
    return f"{percent:.{1 if percent >= 1 else 2}f}% too {'large' if ratio > 1 else 'small'}"


def _worst_of_each_kind(
    target: Target, comparisons: tuple[Comparison, ...], *, skip_sds: bool
) -> list[str]:
    least = _clear_z(target)
    clear = [c for c in comparisons if abs(c.z) >= least]
    widths = {c.name: c.exact for c in comparisons if c.kind in ("sd", "spread")}
    own = [c for c in clear if not c.name.startswith(("f_*[", "t_*["))]
    groups: dict[tuple[str, bool], list[Comparison]] = {}
    # Wrong weights make wrong predictions, so those are only news on their own.
    for c in own if own or skip_sds else clear:
        groups.setdefault((c.kind, c.name in target.names), []).append(c)

    clauses = []
    for (kind, of_weights), (c, *others) in groups.items():
        if kind == "correlation":
            digits = 2 if abs(c.sampled - c.exact) > 0.03 else 4
            clause = (
                f"the correlation of {_pair(target, c.name)} is {c.sampled:z.{digits}f} "
                f"and should be {c.exact:z.{digits}f}"
            )
        elif kind in ("sd", "spread"):
            if skip_sds and of_weights:
                continue
            clause = f"the {kind} of {c.name} is {_size(c.sampled / c.exact)}"
        else:
            shift = (c.sampled - c.exact) / widths[c.name]
            clause = f"the {kind} of {c.name} is {_shift(shift)}"
        clauses.append(clause + (f" ({len(others)} more are off too)" if len(others) > 1 else ""))
    return clauses


def _pair(target: Target, joined: str) -> str:
    first = next(
        name
        for name in target.names
        if joined.startswith(f"{name}, ") and joined[len(name) + 2 :] in target.names
    )
    return f"{first} and {joined[len(first) + 2 :]}"


def _shift(sds: float) -> str:
    return f"{abs(sds):.3g} sds too {'high' if sds > 0 else 'low'}"


def _shape(evidence: Evidence, clear: set[str]) -> list[str]:
    clauses = []
    if tails := sorted(clear & {"tails", "pooled tails", "joint tails"}):
        z = np.concatenate([evidence.estimates[WHITENED, family].z for family in tails])
        clauses.append(f"the tails are too {'heavy' if z[np.abs(z).argmax()] > 0 else 'light'}")
    if "skew" in clear:
        clauses.append("the draws are skewed")
    elif "joint skew" in clear:
        clauses.append("the spread of the draws changes with their position")
    return clauses


def _worst_direction(target: Target, evidence: Evidence) -> str:
    """The combination of the parameters with the largest error in its mean or in its sd."""
    sampled = sampled_moments(evidence, WHITENED)
    variances, axes = np.linalg.eigh(sampled.cov)
    sds = np.sqrt(variances.clip(min=1e-300))
    worst = int(np.abs(np.log(sds)).argmax())
    shift = float(np.linalg.norm(sampled.mean))
    by_mean = shift**2 / 2 > (sds[worst] ** 2 - 1) / 2 - np.log(sds[worst])
    direction = sampled.mean / shift if by_mean else axes[:, worst]

    count = len(target.names)
    if target.has_sigma and direction[-1] ** 2 > 0.5:
        name, sign = "the normal score of sigma", np.sign(direction[-1])
    else:
        name, sign = _combination(target, target.exact.precision_factor.T @ direction[:count])
    error = f"mean is {_shift(sign * shift)}" if by_mean else f"sd is {_size(sds[worst])}"
    # The worst of many directions is somewhat off in correct draws too.
    standard_errors = evidence.estimates[WHITENED, "mean" if by_mean else "square"].standard_error
    size = shift if by_mean else abs(sds[worst] ** 2 - 1)
    by_chance = size < min((math.sqrt(2 * evidence.dim) + 1) * np.median(standard_errors), 0.3)
    doubt = ", which may be Monte Carlo error" if by_chance else ""
    return f"the worst direction is {name}, whose {error}{doubt}"


def _combination(target: Target, coefficients: Array) -> tuple[str, float]:
    """Write a linear combination with its most important terms, scaled to lead with 1."""
    width = target.scales[0].width
    importance = np.abs(coefficients) * width
    order = np.argsort(-importance)
    order = order[importance[order] >= 0.05 * importance.max()]
    lead = coefficients[order[0]]
    terms = [target.names[order[0]]]
    for i in order[1:_TERMS_SHOWN]:
        factor = coefficients[i] / lead
        terms.append(f"{'+' if factor > 0 else '-'} {abs(factor):.3g} {target.names[i]}")
    return " ".join(terms) + (" + ..." if len(order) > _TERMS_SHOWN else ""), float(np.sign(lead))
