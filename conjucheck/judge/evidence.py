"""Draws reduced to what a verdict needs, in memory that does not grow with their number."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conjucheck.judge import statistics
from conjucheck.judge.estimate import Estimate, estimate
from conjucheck.judge.mixing import MIN_EFFECTIVE_DRAWS, Mixing, measure_mixing

type Array = NDArray[np.float64]

WHITENED = "whitened"
_FARTHEST = 1e30  # sds; clipping there keeps fourth powers finite and changes no verdict


@dataclass(frozen=True)
class View:
    """Quantities that the exact distribution gives mean 0 and sd 1."""

    name: str
    correlation: Array | None = None  # the exact one, where correlations are to be checked
    kurtosis: float = 1.0  # fourth moments, relative to those of a normal
    tested: bool = True  # a discrepancy here fails; only for normal quantities
    bounded: bool = True  # a pass bounds the errors here


@dataclass(frozen=True)
class Sample:
    view: View
    values: Array  # (column, chain, draw)
    rounding: float = 0.0  # how far rounding can move an average of one column


@dataclass(frozen=True)
class Evidence:
    views: Mapping[str, View]
    estimates: Mapping[tuple[str, str], Estimate]  # by view and family
    draws: int
    farthest: float  # the largest whitened distance from the centre, less any rounding
    mixing: Mixing  # of the latest draws
    measurable: bool  # the latest draws were enough to measure their autocorrelation

    @property
    def dim(self) -> int:
        return len(self.estimates[WHITENED, "mean"].value)

    def merge(self, later: Evidence) -> Evidence:
        """Pool with the evidence of independent draws."""
        draws = self.draws + later.draws
        estimates = {
            key: found.merge(later.estimates[key], later.draws / draws)
            for key, found in self.estimates.items()
        }
        farthest = max(self.farthest, later.farthest)
        return Evidence(self.views, estimates, draws, farthest, later.mixing, later.measurable)


def whitened_view(dim: int) -> View:
    """The view in which exact draws are independent standard normals."""
    return View(WHITENED, np.eye(dim))


def gather(samples: Sequence[Sample], grid: float = 0.0) -> Evidence:
    """Reduce several views of the same draws. The first is the whitened one.

    `grid` is how far rounding can have moved a whitened coordinate of a single draw.
    """
    whitened = samples[0]
    z = whitened.values
    for sample in samples:
        if not -_FARTHEST <= sample.values.min() <= sample.values.max() <= _FARTHEST:
            np.nan_to_num(sample.values, copy=False, nan=_FARTHEST)
            np.clip(sample.values, -_FARTHEST, _FARTHEST, out=sample.values)
    draws = z[0].size
    mixing = measure_mixing(z, continuous=draws * min(1.0, grid) ** min(len(z), 2) < 0.05)
    estimates = {
        (sample.view.name, name): found
        for sample in samples
        for name, found in _estimate_view(sample, mixing).items()
    }
    farthest = math.sqrt(np.einsum("ijk,ijk->jk", z, z).max())
    farthest -= 10 * math.sqrt(len(z)) * max(grid, whitened.rounding)
    measurable = draws / mixing.timescale >= MIN_EFFECTIVE_DRAWS
    views = {sample.view.name: sample.view for sample in samples}
    return Evidence(views, estimates, draws, max(0.0, farthest), mixing, measurable)


def _estimate_view(sample: Sample, mixing: Mixing) -> dict[str, Estimate]:
    view, rounding = sample.view, min(sample.rounding, 1e-10 * _FARTHEST)
    is_whitened = view.name == WHITENED
    # Independent chains follow each other; coupled ones are interleaved, step by step.
    ordered = sample.values.transpose(0, 2, 1) if mixing.coupled else sample.values
    x = ordered.reshape(len(ordered), -1)
    families = statistics.column_families(
        x, statistics.moments_and_shape if is_whitened else statistics.moments
    )
    if view.correlation is not None and len(x) > 1:
        variances = families[0].batches.variance_ratio
        families.append(statistics.pair_family(x, view.correlation, variances))

    second_order = rounding * (2 + rounding)
    slacks = {"mean": rounding, "square": second_order, "spread": second_order}
    return {
        family.name: estimate(
            family.batches if family.name == "mean" else family.batches.relative_to(view.kurtosis),
            family.exact_variance * (1 if family.name == "mean" else view.kurtosis),
            mixing,
            slacks.get(family.name, 2 * second_order),
            pooled=is_whitened and len(x) > 1 and family.name in ("mean", "pair"),
        )
        for family in families
    }
