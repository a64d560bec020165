"""Averages over dependent draws, with Monte Carlo errors that follow the autocorrelation."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import fft, special

from conjucheck.judge.mixing import MIN_EFFECTIVE_DRAWS, Mixing

type Array = NDArray[np.float64]

# Timescales spent on each degree of freedom. At 5 the variance of an AR(1) mean is 3% short.
_TIMESCALES_PER_DF = 5


@dataclass(frozen=True)
class Estimate:
    """Averages of a family of statistics whose exact expectation is zero."""

    value: Array
    variance: Array  # of each average
    df: float  # of each variance; 0 where the draws were too few to estimate it
    slack: float  # how far rounding of the draws can have moved each value
    spectrum: Array | None = None  # eigenvalues of the averages' correlation matrix

    @property
    def standard_error(self) -> Array:
        return np.sqrt(self.variance)

    @property
    def z(self) -> Array:
        """Normal scores of the values, by Wallace's bound, which never overstates a t."""
        if self.df == 0:
            return np.zeros_like(self.value)
        t2 = (np.abs(self.value) - self.slack).clip(min=0) ** 2 / self.variance
        z: Array = np.sign(self.value) * np.sqrt((self.df - 0.5) * np.log1p(t2 / self.df))
        return z

    def margin(self, miss_rate: float) -> Array:
        """Half-widths of intervals that each miss the truth at most at this rate."""
        t = -special.stdtrit(self.df, miss_rate / 2) if self.df else np.inf
        margin: Array = t * self.standard_error + self.slack
        return margin

    def merge(self, other: Estimate, share: float) -> Estimate:
        """Pool with an independent estimate that holds `share` of all the draws."""
        parts = (1 - share) ** 2 * self.variance, share**2 * other.variance
        variance = parts[0] + parts[1]
        # Satterthwaite's rule. A variance with no df is a worst case, so it adds no doubt.
        doubt = sum(
            float(np.max(part / variance)) ** 2 / df
            for part, df in zip(parts, (self.df, other.df), strict=True)
            if df
        )
        larger = other if share > 0.5 else self
        return Estimate(
            value=(1 - share) * self.value + share * other.value,
            variance=variance,
            df=min(1 / doubt, self.df + other.df) if doubt else 0,
            slack=max(self.slack, other.slack),
            spectrum=larger.spectrum,
        )


@dataclass(frozen=True)
class Batches:
    """A family of statistics, averaged over consecutive runs of `length` draws."""

    means: Array  # (statistic, batch)
    length: int
    draws: int
    average: Array  # over every draw, the last incomplete batch included
    variance_ratio: Array  # each statistic's variance in the draws, over its exact variance

    def relative_to(self, factor: float) -> Batches:
        """The same batches, for exact variances that are `factor` times as large."""
        return replace(self, variance_ratio=self.variance_ratio / factor)


def estimate(
    batches: Batches, exact_variance: Array | float, mixing: Mixing, slack: float, *, pooled: bool
) -> Estimate:
    """Estimate each average's variance from the slowest cosine waves of its batch means.

    Waves much slower than the chain's memory have nearly independent amplitudes with the
    variance of the average itself, so each gives one degree of freedom of a t statistic.
    """
    effective = batches.draws / mixing.timescale
    ratio = batches.variance_ratio
    if effective < MIN_EFFECTIVE_DRAWS:
        return Estimate(batches.average, exact_variance * ratio.clip(min=1), 0, slack)

    df = int(min(effective / _TIMESCALES_PER_DF, batches.means.shape[1] / 2))
    waves = fft.dct(batches.means, norm="ortho")[:, 1 : df + 1]
    power = np.einsum("ij,ij->i", waves, waves)
    # A run that missed the tails has a low average of squares and a low variance too, which
    # would make a plain t test fire too often. The exact variance is therefore a floor.
    long_run = np.where(
        ratio > 1e-20,
        power / df * batches.length / ratio.clip(1e-20, 1),
        exact_variance * mixing.timescale,
    )
    # Antithetic draws may cancel exactly, but rounding in our own sums does not.
    variance = (long_run * mixing.multiplicity / batches.draws).clip(min=1e-24)
    spectrum = None
    if pooled:
        unit = waves / np.sqrt(power.clip(min=1e-300))[:, None]
        spectrum = np.linalg.eigvalsh(unit @ unit.T if len(unit) < df else unit.T @ unit)
    return Estimate(batches.average, variance, df, slack, spectrum)
