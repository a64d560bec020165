"""Can Monte Carlo error explain the evidence? One p-value over every comparison together."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy import special

from conjucheck.judge.estimate import Estimate
from conjucheck.judge.evidence import WHITENED, Evidence

# Each test's share of the false-alarm rate (a weighted Bonferroni rule). A common error in
# every sd is the fault that samplers really have and others miss, so it gets the most. The
# shares add up to 0.75: the rest is a reserve against the normal approximation.
SHARES = {
    "spread": 0.36,
    "mean": 0.12,
    "square": 0.08,
    "pair": 0.05,
    "pooled mean": 0.04,
    "pooled pair": 0.02,
    "skew": 0.01,
    "joint skew": 0.01,
    "tails": 0.01,
    "pooled tails": 0.015,
    "joint tails": 0.015,
    "far draw": 0.01,
    "gross": 0.01,
}


@dataclass(frozen=True)
class Discrepancy:
    """Each test's p-value, already adjusted for all the others."""

    p_values: dict[str, float]

    @property
    def p_value(self) -> float:
        return min(self.p_values.values())


def find_discrepancy(evidence: Evidence) -> Discrepancy:
    scores = defaultdict(list)
    raw = {"far draw": _far_draw(evidence), "gross": _gross(evidence)}
    for (view, family), found in evidence.estimates.items():
        if evidence.views[view].tested:
            scores[family].append(found.z)
        if found.spectrum is not None:
            raw[f"pooled {family}"] = _pooled(found)
    for family, parts in scores.items():
        z = np.abs(np.concatenate(parts))
        raw[family] = len(z) * 2 * float(special.ndtr(-z.max()))
    # A NaN must count against the draws, and min() would drop it.
    return Discrepancy(
        {name: 0.0 if math.isnan(p) else min(1.0, p / SHARES[name]) for name, p in raw.items()}
    )


def _pooled(found: Estimate) -> float:
    """Chernoff's bound on the sum of squared scores, a weighted sum of chi-squares."""
    assert found.spectrum is not None
    if found.spectrum[-1] <= 0:
        return 1.0
    s = np.linspace(0, 0.98, 50) / (2 * found.spectrum[-1])
    z = found.z
    exponents = -s * (z @ z) - np.log1p(-2 * np.outer(s, found.spectrum)).sum(axis=1) / 2
    return math.exp(exponents.min())


def _far_draw(evidence: Evidence) -> float:
    """A union bound on the farthest draw, which holds however the draws depend on each other."""
    return float(evidence.draws * special.chdtrc(evidence.dim, evidence.farthest**2))


def _gross(evidence: Evidence) -> float:
    """Chernoff's bound on the mean squared radius, which no dependence can make more variable.

    It fails a chain that is stuck in the wrong place, whose error cannot be estimated.
    """
    spread = evidence.estimates[WHITENED, "spread"]
    excess = float(spread.value[0])
    ratio = max(1e-300, 1 + math.copysign(max(0.0, abs(excess) - spread.slack), excess))
    return 2 * math.exp(-evidence.dim / 2 * (ratio - 1 - math.log(ratio)))
