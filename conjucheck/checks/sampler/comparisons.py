"""The evidence in the user's own units: exact, sampled, standard error and z."""

import numpy as np

from conjucheck.checks.sampler.draws import Array
from conjucheck.checks.sampler.target import Scale, Target
from conjucheck.judge.bounds import sampled_moments
from conjucheck.judge.evidence import WHITENED, Evidence
from conjucheck.posterior_result import Comparison

MAX_CORRELATIONS = 200  # listed; all of them are judged
SIGMA_SCORE = "normal score of sigma"


def shown_scales(target: Target, evidence: Evidence) -> list[Scale]:
    """Plain moments where they exist, and otherwise the Student-t's location and scale."""
    return [
        scale
        for scale in target.scales
        if scale.view.name in evidence.views and scale.given_sigma != target.has_moments
    ]


def list_comparisons(target: Target, evidence: Evidence) -> tuple[Comparison, ...]:
    """Worst first."""
    found = []
    for scale in shown_scales(target, evidence):
        kinds = ("median", "spread") if scale.given_sigma else ("mean", "sd")
        view = scale.view.name
        found += _columns(evidence, view, kinds, scale.labels, scale.location, scale.width)
        if scale.view.correlation is not None and len(scale.labels) > 1:
            found += _correlations(evidence, view, scale.labels, scale.view.correlation)
    if not target.has_moments:
        labels = ("",) * len(target.names) + (SIGMA_SCORE,)
        zeros = np.zeros(len(labels))
        scores = _columns(evidence, WHITENED, ("mean", "sd"), labels, zeros, zeros + 1)
        found += [comparison for comparison in scores if comparison.name]
    return tuple(sorted(found, key=lambda comparison: -abs(comparison.z)))


def sampled_cov(target: Target, evidence: Evidence) -> Array | None:
    if not target.has_moments:
        return None
    with np.errstate(over="ignore"):  # as in the exact covariance, inf where float64 ends
        return sampled_moments(evidence, "w").cov * np.outer(target.exact.sd, target.exact.sd)


def _columns(
    evidence: Evidence,
    view: str,
    kinds: tuple[str, str],
    labels: tuple[str, ...],
    location: Array,
    width: Array,
) -> list[Comparison]:
    sampled = sampled_moments(evidence, view)
    mean_se = evidence.estimates[view, "mean"].standard_error
    sd_se = evidence.estimates[view, "square"].standard_error / (2 * sampled.sd.clip(min=1))
    return [
        *_rows(kinds[0], labels, location, sampled.mean, mean_se, width),
        *_rows(kinds[1], labels, width, sampled.sd - 1, sd_se, width),
    ]


def _correlations(
    evidence: Evidence, view: str, labels: tuple[str, ...], exact: Array
) -> list[Comparison]:
    sampled = sampled_moments(evidence, view)
    assert sampled.correlation is not None
    pairs = evidence.estimates[view, "pair"]
    i, j = np.triu_indices(len(labels), 1)
    error = (sampled.correlation - exact)[i, j]
    se = pairs.standard_error / (sampled.sd[i] * sampled.sd[j]).clip(min=1) + pairs.slack
    worst = np.argsort(-np.abs(error) / se)[:MAX_CORRELATIONS]
    names = tuple(f"{labels[a]}, {labels[b]}" for a, b in zip(i[worst], j[worst], strict=True))
    return _rows("correlation", names, exact[i, j][worst], error[worst], se[worst], np.ones(1))


def _rows(
    kind: str, names: tuple[str, ...], exact: Array, error: Array, se: Array, unit: Array
) -> list[Comparison]:
    """`error` and `se` are in multiples of `unit`."""
    table = np.column_stack([exact, exact + error * unit, se * unit, error / se]).tolist()
    return [Comparison(kind, name, *row) for name, row in zip(names, table, strict=True)]
