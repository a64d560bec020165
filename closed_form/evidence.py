"""Choosing by the evidence: the precisions alpha and beta, and the basis."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from closed_form import arrays, display
from closed_form.arrays import Array, frozen
from closed_form.basis import design
from closed_form.errors import AccuracyError
from closed_form.gram.chunk import Chunk
from closed_form.gram.source import Source
from closed_form.noise import Noise
from closed_form.posteriors import GaussianPosterior, Posterior, fit, posterior
from closed_form.priors import Flat, Gaussian, Prior
from closed_form.spectrum import Spectrum, spectrum
from closed_form.weights import Weights


@dataclass(frozen=True, eq=False, repr=False)
class EvidenceOptimum:
    """The prior N(0, I / alpha) and the noise precision beta that make t most probable.

    `boundary` names the one that is infinite, if the evidence has no maximum short of that:
    "beta" for an exact fit, "alpha" where Phi explains nothing. `posterior` then stands at a
    finite value so large that its mean is that of the limit, and its sds say nothing.
    """

    alpha: float
    beta: float
    boundary: Literal["alpha", "beta"] | None
    log_evidence: float | None  # inf if it grows without bound; None with flat weights
    effective_weights: float  # gamma, the number that the data determine
    posterior: GaussianPosterior

    def __repr__(self) -> str:
        evidence = "undefined" if self.log_evidence is None else f"{self.log_evidence:.6g}"
        note = {
            None: "",
            "alpha": "; on the boundary: the data favour weights of zero",
            "beta": "; on the boundary: the data favour an exact fit without noise",
        }[self.boundary]
        return (
            f"EvidenceOptimum(alpha={self.alpha:.6g}, beta={self.beta:.6g}, "
            f"log evidence {evidence}{note})"
        )


def maximize_evidence(
    Phi: ArrayLike, t: ArrayLike, *, flat: Iterable[int] = (), names: Iterable[str] | None = None
) -> EvidenceOptimum:
    """Empirical Bayes: the global maximum of p(t | alpha, beta). Weights in `flat` go unpenalised.

    The rows are read once. Given the ratio alpha / beta the best beta has a closed form, so the
    search is in one dimension, over all scales, and needs neither a start nor hyperpriors.
    """
    Phi, t = arrays.regression_rows(Phi, t)
    N, D = Phi.shape
    flat, names = Gaussian(0, sd=1, flat=flat).broadcast(D).flat, arrays.weight_names(names, D)
    if len(flat) == D:
        raise ValueError(f"flat must leave a weight for alpha to act on, got all {D}")
    if len(flat) + 2 > N:
        raise ValueError(f"Phi must have at least {len(flat) + 2} rows for alpha and beta, got {N}")
    chunk = Chunk(Phi, t)
    s, source = spectrum(chunk, Source.in_memory(chunk), flat, arrays.labels(names, D))

    log_ratio, boundary = _best_log_ratio(s, D - len(flat))
    log_noise_sd = s.log_t_unit + float(s.log_misfit(log_ratio) - math.log(s.rows)) / 2
    log_prior_sd = log_noise_sd - log_ratio / 2 - s.log_Phi_unit
    if max(abs(log_noise_sd), abs(log_prior_sd)) > 700:
        raise AccuracyError("the optimum lies outside the range of float64: rescale Phi or t")
    prior = Gaussian(0, sd=math.exp(log_prior_sd), flat=flat)
    noise = Noise("sd", frozen(math.exp(log_noise_sd)))
    best = cast(GaussianPosterior, fit(source, prior, noise, names))

    with np.errstate(over="ignore", under="ignore"):
        alpha, beta = (np.array([prior.given[1], noise.value]) ** -2).tolist()
    log_evidence = best.log_evidence
    if boundary == "beta" and not flat:
        log_evidence = s.log_evidence(log_ratio - 30) if len(s.log_eigenvalues) == N else math.inf
    return EvidenceOptimum(
        alpha=math.inf if boundary == "alpha" else alpha,
        beta=math.inf if boundary == "beta" else beta,
        boundary=boundary,
        log_evidence=log_evidence,
        effective_weights=0.0 if boundary == "alpha" else float(s.shares(log_ratio)[0].sum()),
        posterior=best,
    )


def _best_log_ratio(s: Spectrum, dim: int) -> tuple[float, Literal["alpha", "beta"] | None]:
    """Every term of the profile bends over about one unit, so a finer grid misses no peak."""
    low, high = s.log_eigenvalues.min() - 40, s.log_eigenvalues.max() + 40
    # Stands in for an infinite beta. The prior then moves the mean by 1e-13 of itself; by 1e-6
    # where so many directions are left to it that more would take very long.
    limit = s.log_eigenvalues.min() - (30 if len(s.log_eigenvalues) == dim or dim < 100 else 14)
    if s.leftover > 0:  # a nearly exact fit puts the peak far down
        low += min(math.log(s.leftover / s.rows), 0)
    elif s.rows > len(s.log_eigenvalues):
        return limit, "beta"
    grid = np.arange(low, high, 0.25)
    slopes = np.concatenate([s.slope(part) for part in np.array_split(grid, 1 + len(grid) // 512)])
    peaks = np.flatnonzero((slopes[:-1] > 0) & (slopes[1:] <= 0))
    left, right = grid[peaks], grid[peaks + 1]
    for _ in range(50):
        middle = (left + right) / 2
        rising = s.slope(middle) > 0
        left, right = np.where(rising, middle, left), np.where(rising, right, middle)

    # A peak must beat the limits by more than rounding; on a level profile, noise is the answer.
    margin = 1e-13 * (s.rows + np.abs(s.profile(high)))
    lowest = -np.inf if s.leftover > 0 else s.profile(low) + margin
    heights = [s.profile(high) + 2 * margin, lowest, *s.profile(left)]
    best = int(np.argmax(heights))
    if best < 2:
        return (high, "alpha") if best == 0 else (limit, "beta")
    return float(left[best - 2]), None


@dataclass(frozen=True, eq=False)
class RankedBasis:
    name: str
    log_evidence: float
    probability: float  # given t, if all were equally probable before
    posterior: Posterior
    optimum: EvidenceOptimum | None  # where alpha and beta were maximised


class BasisRanking(tuple[RankedBasis, ...]):
    """The bases, best first."""

    @property
    def best(self) -> RankedBasis:
        return self[0]

    def _table(self) -> tuple[str, list[str], list[Any]]:
        def label(entry: RankedBasis) -> str:
            boundary = entry.optimum and entry.optimum.boundary
            return entry.name + (f" (infinite {boundary})" if boundary else "")

        rows = [[label(e), e.posterior.dim, e.log_evidence, e.probability] for e in self]
        header = ["", "weights", "log evidence", "probability"]
        return "Bases by evidence", header, display.shorten(rows)  # type: ignore[arg-type]

    def __repr__(self) -> str:
        return display.text_table(*self._table())

    def _repr_html_(self) -> str:
        return display.html_table(*self._table())


def compare_bases(
    x: ArrayLike,
    t: ArrayLike,
    bases: Mapping[Any, Callable[[Any], ArrayLike]],
    prior: Prior | None = None,
    *,
    noise_sd: ArrayLike | None = None,
    noise_variance: ArrayLike | None = None,
    noise_precision: ArrayLike | None = None,
) -> BasisRanking:
    """Rank named bases by evidence: under `prior`, or without one at their best alpha and beta."""
    if not isinstance(bases, Mapping) or not bases:
        raise ValueError(f"bases must be a dict from names to bases, got {bases!r}")
    noise: dict[str, Any] = {
        "noise_sd": noise_sd,
        "noise_variance": noise_variance,
        "noise_precision": noise_precision,
    }
    if prior is None and (given := arrays.one_of(**noise)):
        raise ValueError(f"{given[0]} needs a prior; without one, alpha and beta are both chosen")
    if isinstance(prior, Flat) or (isinstance(prior, Weights) and prior.flat):
        raise ValueError("prior must be proper, for a flat prior has no evidence to compare")

    def evaluate(basis: Callable[[Any], ArrayLike]) -> tuple[Any, Posterior, Any]:
        Phi, names = design(basis, x)
        if prior is None:
            optimum = maximize_evidence(Phi, t, names=names)
            return optimum.log_evidence, optimum.posterior, optimum
        fitted = posterior(Phi, t, prior, names=names, **noise)
        return fitted.log_evidence, fitted, None

    fits = [evaluate(basis) for basis in bases.values()]
    ranked = [
        RankedBasis(str(name), evidence, probability, fitted, optimum)
        for name, (evidence, fitted, optimum), probability in zip(
            bases, fits, _probabilities(np.array([f[0] for f in fits])).tolist(), strict=True
        )
    ]
    return BasisRanking(sorted(ranked, key=lambda e: (-e.log_evidence, e.posterior.dim)))


def _probabilities(log_evidence: Array) -> Array:
    """Among several exact fits, each of unbounded evidence, the odds are undefined."""
    unbounded = np.isposinf(log_evidence)
    if unbounded.any():
        return np.where(unbounded, 1.0 if unbounded.sum() == 1 else np.nan, 0.0)
    odds: Array = np.exp(log_evidence - log_evidence.max())
    return odds / odds.sum()
