"""The errors that the draws show, and the largest ones that they leave open."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

from conjucheck.judge.estimate import Estimate
from conjucheck.judge.evidence import Evidence

type Array = NDArray[np.float64]

MISS_RATE = 0.01  # of all the bounds together
_BOUNDED_FAMILIES = ("mean", "square", "pair")


@dataclass(frozen=True)
class Bounds:
    """The largest errors that the draws leave open, with 99% simultaneous confidence."""

    mean: float  # in exact sds
    sd: float  # relative
    correlation: float  # absolute

    def within(self, tolerance: float) -> bool:
        return self.mean <= tolerance and self.sd <= tolerance and self.correlation <= tolerance


@dataclass(frozen=True)
class Moments:
    """A view's sampled moments. The exact means are 0 and the exact sds 1."""

    mean: Array
    sd: Array
    correlation: Array | None

    @property
    def cov(self) -> Array:
        correlation = np.eye(len(self.sd)) if self.correlation is None else self.correlation
        return correlation * np.outer(self.sd, self.sd)


def sampled_moments(evidence: Evidence, view: str) -> Moments:
    mean = evidence.estimates[view, "mean"].value
    square = 1 + evidence.estimates[view, "square"].value
    sd = np.sqrt((square - mean**2).clip(min=0))
    exact = evidence.views[view].correlation
    if exact is None or len(mean) == 1:
        return Moments(mean, sd, None)
    i, j = np.triu_indices(len(mean), 1)
    product = evidence.estimates[view, "pair"].value + exact[i, j] * (square[i] + square[j]) / 2
    moves = sd > 1e-6 * np.sqrt(square.clip(min=0))  # otherwise the sd is rounding error
    scale = np.where(moves[i] & moves[j], sd[i] * sd[j], np.inf)
    pairs = (product - mean[i] * mean[j]) / scale
    correlation = np.eye(len(mean))
    correlation[i, j] = correlation[j, i] = pairs.clip(-1, 1)
    return Moments(mean, sd, correlation)


def find_bounds(evidence: Evidence, miss_rate: float = MISS_RATE) -> Bounds:
    """Bound every error at once, by Bonferroni's rule."""
    each = miss_rate / _count(evidence)
    means, sds, correlations = [], [], [np.zeros(1)]
    for name, view in evidence.views.items():
        if not view.bounded:
            continue
        sampled = sampled_moments(evidence, name)
        mean_margin = evidence.estimates[name, "mean"].margin(each)
        square = evidence.estimates[name, "square"]
        square_margin = square.margin(each)
        largest_mean = np.abs(sampled.mean) + mean_margin
        highest = np.sqrt(1 + square.value + square_margin)
        lowest = np.sqrt((1 + square.value - square_margin - largest_mean**2).clip(min=0))
        means.append(largest_mean)
        sds.append(np.maximum(highest - 1, 1 - lowest))
        if sampled.correlation is not None and view.correlation is not None:
            i, j = np.triu_indices(len(sampled.sd), 1)
            scale = (sampled.sd[i] * sampled.sd[j]).clip(1e-100, 1)
            margin = evidence.estimates[name, "pair"].margin(each) / scale
            error = np.abs(sampled.correlation - view.correlation)[i, j]
            correlations.append((error + margin).clip(max=2))
    return Bounds(*(float(np.concatenate(found).max()) for found in (means, sds, correlations)))


def draws_needed(evidence: Evidence, tolerance: float, miss_rate: float = MISS_RATE) -> float:
    """How many draws in all let a correct sampler pass about 19 times in 20.

    It depends on the Monte Carlo errors alone, not on the errors seen, so planning a run with it
    does not bias the bounds. It is infinite where rounding alone uses up the tolerance.
    """
    count = _count(evidence)
    width = -special.ndtri(miss_rate / count / 2) - special.ndtri(0.05 / count)
    needed = 0.0
    for (_, family), found in _bounded(evidence).items():
        room = tolerance * (2 if family == "square" else 1) - found.slack
        if room < tolerance / 4:
            return math.inf
        if found.df:
            # The largest of many noisy variances overstates the largest true one.
            noise = 1 + math.sqrt(2 * math.log(len(found.variance)) / found.df)
            per_draw = float(max(found.variance.max() / noise, found.variance.mean()))
            per_draw *= evidence.draws
        else:
            per_draw = evidence.mixing.timescale
        needed = max(needed, per_draw * (width / room) ** 2)
    return needed


def _bounded(evidence: Evidence) -> dict[tuple[str, str], Estimate]:
    return {
        (view, family): found
        for (view, family), found in evidence.estimates.items()
        if evidence.views[view].bounded and family in _BOUNDED_FAMILIES
    }


def _count(evidence: Evidence) -> int:
    return sum(len(found.value) for found in _bounded(evidence).values())
