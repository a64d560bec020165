"""Say how a model that is Gaussian in its weights differs from the problem, and why if we know."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import permutations

import numpy as np

import closed_form as cf
from conjucheck.checks.mistakes import BY_KEY, Mistake, wrong_posteriors
from conjucheck.checks.model.comparison import Comparison
from conjucheck.checks.model.forms import Array
from conjucheck.checks.model.probes import Pairs, agree, excess, gap, joint_pairs, precision_ratio
from conjucheck.checks.model.quadratic import Expansion
from conjucheck.checks.model.reference import posterior_expansion
from conjucheck.result import Finding
from conjucheck.text import counted

_REPRODUCED = 1e-7  # the share of a discrepancy that a named slip may leave unexplained
_NEGLIGIBLE = 1e-10
_WEIGHTS_SHOWN = 3
# With unknown noise, these slips put a power of sigma where the likelihood wants sigma.
_NOISE_POWERS = {
    "noise-variance-as-sd": 2.0,
    "noise-sd-as-variance": 0.5,
    "noise-precision-as-sd": -2.0,
    "noise-sd-as-precision": -0.5,
    "noise-precision-as-variance": -1.0,
}
_PRIOR_POWERS = {"noise-prior-on-sd": 1.0, "noise-prior-on-precision": -2.0}


@dataclass(frozen=True)
class WeightPrior:
    """A Gaussian prior read off an expansion in w itself. A flat weight has an infinite sd."""

    mean: Array
    sd: Array
    precision: Array

    @staticmethod
    def of(expansion: Expansion) -> WeightPrior | None:
        H, pull = expansion.G[1:, 1:], -expansion.G[1:, 0]
        pull = np.where(np.abs(pull) > expansion.bound[1:, 0], pull, 0.0)
        proper = np.diag(H) > np.diag(expansion.bound)[1:]
        mean, sd = np.zeros(len(H)), np.full(len(H), np.inf)
        try:
            factor = np.linalg.inv(np.linalg.cholesky(H[np.ix_(proper, proper)]))
        except np.linalg.LinAlgError:
            return None
        mean[proper], sd[proper] = factor.T @ factor @ pull[proper], np.linalg.norm(factor, axis=0)
        return WeightPrior(mean, sd, H)


def shown_sigma(comparison: Comparison) -> float:
    return float(f"{comparison.typical_sigma:.2g}")


def weight_priors(comparison: Comparison, sigma: float) -> list[WeightPrior | None]:
    """The model's prior on w and the problem's, given sigma."""
    conditional, noise = comparison.conditional, comparison.noise
    conditional = conditional.at(noise.solve(sigma)) if noise else conditional
    probe = comparison.probe(conditional, sigma, target=np.eye(1 + comparison.reference.dim))
    if probe is None:
        return [None, None]
    terms = [term for term in probe.terms if term not in comparison.likelihood_terms]
    return [WeightPrior.of(probe.sum(terms, volume=False)), WeightPrior.of(probe.prior)]


def describe(comparison: Comparison) -> list[Finding]:
    """Any slip that reproduces the model's numbers, then the differences themselves."""
    findings = [
        Finding(f"The numbers match a known slip: {m.description}. {m.fix}", mistake=m.key)
        for m in _slips(comparison)
    ]
    messages = [*_idle_potentials(comparison)]
    if "likelihood" in comparison.off:
        messages += _likelihood(comparison)
    if "prior" in comparison.off:
        messages += _prior(comparison)
    with suppress(np.linalg.LinAlgError):
        messages += _effect(comparison)
    return findings + [Finding(message) for message in messages]


def _slips(comparison: Comparison) -> Iterator[Mistake]:
    if comparison.is_confined:
        return
    if comparison.noise:
        yield from _slips_outside_the_family(comparison)
    if whole := _slip(comparison, joint_pairs(comparison.probes), comparison.off):
        yield whole
    elif len(comparison.off) > 1:  # each part may have its own: try it beside the right other part
        found = []
        for part, other in permutations(comparison.off):
            both = zip(comparison.parts[part], comparison.parts[other], strict=True)
            pairs = [(ours + right, theirs + right) for (ours, theirs), (_, right) in both]
            if slip := _slip(comparison, pairs, [part]):
                found.append(slip)
        yield from found if len(found) > 1 else ()  # one alone does not give the model's numbers


def _slip(comparison: Comparison, pairs: Pairs, parts: Sequence[str]) -> Mistake | None:
    """The first slip in these parts whose posterior is the first of each pair."""
    reference = comparison.reference
    allowed = _REPRODUCED * min(gap(pairs[: len(comparison.near)]), 1)
    try:
        near = reference.whitened[1:] @ np.append(1, _mode(pairs[0][0]))
    except np.linalg.LinAlgError:
        return None
    for mistake, posterior in wrong_posteriors(reference.problem, near=near) if allowed else ():
        beside = (
            [
                (ours, posterior_expansion(posterior, probe.frame, probe.sigma))
                for (ours, _), probe in zip(some, comparison.probes, strict=False)
            ]
            for some in (pairs[:1], pairs)  # most slips fail at the first
        )
        if mistake.part in parts and all(gap(some) <= allowed for some in beside):
            return mistake
    return None


def _slips_outside_the_family(comparison: Comparison) -> Iterator[Mistake]:
    """With unknown noise these have no exact posterior, so the catalogue cannot supply one."""
    reference, probes = comparison.reference, comparison.near
    if reference.proper.any() and agree(_unscaled(comparison)):
        yield BY_KEY["prior-not-scaled-by-noise"]
    for key, power in _PRIOR_POWERS.items() if "prior" in comparison.off else ():
        if (pairs := _misplaced(comparison, power)) and agree(pairs):
            yield BY_KEY[key]
    for key, power in _NOISE_POWERS.items() if "likelihood" in comparison.off else ():
        each = zip(comparison.parts["likelihood"], probes, strict=False)
        if agree([(ours, reference.likelihood(p.frame, p.sigma**power)) for (ours, _), p in each]):
            yield BY_KEY[key]


def _unscaled(comparison: Comparison) -> Pairs:
    """The model's prior beside the problem's with w independent of sigma."""
    return [
        (ours, comparison.reference.prior(probe.frame, probe.sigma, scaled=False))
        for (ours, _), probe in zip(comparison.parts["prior"], comparison.probes, strict=True)
    ]


def _misplaced(comparison: Comparison, k: float) -> Pairs:
    """The model's prior beside the problem's with its inverse gamma on sigma^k, not sigma^2.

    The log-density of sigma is then -(k a + 1) log sigma - b / sigma^k.
    """
    prior = comparison.reference.problem.prior
    if not isinstance(prior, cf.NormalInverseGamma):
        return []
    return [
        (
            ours + p.frame.noise_factor(p.sigma, 2 * prior.a, prior.b),
            theirs + p.frame.noise_factor(p.sigma ** (k / 2), 2 * prior.a, prior.b),
        )
        for (ours, theirs), p in zip(comparison.parts["prior"], comparison.probes, strict=True)
    ]


def _mode(expansion: Expansion) -> Array:
    np.linalg.cholesky(expansion.G[1:, 1:])  # raises where there is no mode
    return np.linalg.solve(expansion.G[1:, 1:], -expansion.G[1:, 0])


def _same_in_w(pairs: Pairs) -> bool:
    """Whether they agree but for a function of sigma alone."""
    return not excess(pairs)[:, 1:].any()


def _idle_potentials(comparison: Comparison) -> Iterator[str]:
    terms = comparison.conditional.density.terms
    for potential in (term for term in terms if term.role == "Potential"):
        others = [term for term in terms if term is not potential]
        if agree([(p.sum(others, volume=True), p.prior + p.likelihood) for p in comparison.probes]):
            yield f"Without {potential} the densities agree."


def _likelihood(comparison: Comparison) -> Iterator[str]:
    problem, pairs = comparison.reference.problem, comparison.parts["likelihood"]
    if comparison.observed not in (0, len(problem.t)):
        yield (
            f"The model scores {counted(comparison.observed, 'observed value')}; "
            f"the problem has {counted(len(problem.t), 'row')}."
        )
    if not comparison.likelihood_terms:
        yield "The model observes nothing."
    if _same_in_w(pairs):
        yield f"The likelihood matches in the weights, but {_factor(comparison, pairs)}."
        return
    if not excess(pairs)[:, 1:, 1:].any():
        yield "Its precision is right and its mean is not, as with other targets or an offset."
        return
    k = precision_ratio(*pairs[0])
    near = pairs[: len(comparison.near)]
    if _same_in_w([(Expansion(a.G / k, a.bound / k + b.bound), b) for a, b in near]):
        scalar = problem.noise is not None and problem.noise[1].ndim == 0
        sigma = comparison.reference.sigma
        yield (
            f"It amounts to a noise sd of {sigma / k**0.5:.10g}; the problem has {sigma:.10g}."
            if scalar
            else f"It amounts to a noise sd {k**-0.5:.10g} times as large."
        )


def _prior(comparison: Comparison) -> Iterator[str]:
    pairs, sigma = comparison.parts["prior"], shown_sigma(comparison)
    if _same_in_w(pairs):
        yield f"The prior on the weights matches; that on the noise {_factor(comparison, pairs)}."
        return
    first = pairs[0][0]
    if comparison.noise and first.G[1:].any() and _same_in_w([(ours, first) for ours, _ in pairs]):
        yield "The priors on w and sigma are independent; a conjugate one scales with sigma."
    ours, theirs = weight_priors(comparison, sigma)
    if ours is None or theirs is None:
        return
    with np.errstate(invalid="ignore"):
        moved = np.abs(ours.mean - theirs.mean) / np.minimum(ours.sd, theirs.sd)
        change = np.nan_to_num(moved + np.abs(np.log(ours.sd / theirs.sd)), nan=0.0)
    given = f"Given sigma = {sigma:g}, the" if comparison.noise else "The"
    worst = [i for i in np.argsort(-change, kind="stable")[:_WEIGHTS_SHOWN] if change[i] > 1e-9]
    for i in sorted(worst):
        yield (
            f"{given} model's prior for {comparison.reference.problem.names[i]} "
            f"{_moments(ours, i)}; the problem's {_moments(theirs, i)}."
        )
    if not worst and not _same_in_w(pairs[:1]) and not comparison.noise:
        yield "Each weight has the right prior mean and sd, but their correlations differ."


def _moments(prior: WeightPrior, i: int) -> str:
    if np.isinf(prior.sd[i]):
        return "is flat"
    return f"has mean {prior.mean[i]:.8g} and sd {prior.sd[i]:.8g}"


def _factor(comparison: Comparison, pairs: Pairs) -> str:
    """How two densities differ that differ only in sigma."""
    sigmas = np.array([probe.sigma for probe in comparison.probes])
    log_ratio = np.array([(theirs.G - ours.G)[0, 0] / 2 for ours, theirs in pairs])
    top = np.argmax(sigmas)
    power = (log_ratio[top] - log_ratio[0]) / np.log(sigmas[top] / sigmas[0])
    mended = [
        (ours + probe.frame.noise_factor(probe.sigma, round(power, 6)), theirs)
        for probe, (ours, theirs) in zip(comparison.probes, pairs, strict=True)
    ]
    if agree(mended):
        return f"has an extra factor of sigma^{power:.6g}"
    first = sigmas[excess(pairs)[:, 0, 0] > 0]
    return "differs" if first[0] in sigmas[:3] else f"differs far out, as at sigma = {first[0]:.2g}"


def _effect(comparison: Comparison) -> Iterator[str]:
    probe, axes = comparison.near[0], comparison.reference.whitened[1:, 1:]
    ours, theirs = joint_pairs([probe])[0]
    if agree([(ours, theirs)]):
        return
    moved = axes @ (_mode(ours) - _mode(theirs))
    sd, exact_sd = (
        np.sqrt(np.sum(axes.T * np.linalg.solve(side.G[1:, 1:], axes.T), axis=0))
        for side in (ours, theirs)
    )
    shift, ratios = np.abs(moved / exact_sd).max(), sd / exact_sd
    ratio = ratios[np.argmax(np.abs(np.log(ratios)))]
    change = f"{100 * (ratio - 1):+.2g}%" if 0.5 < ratio < 1.5 else f"a factor of {ratio:.3g}"
    effects = [f"moves a posterior mean by {shift:.2g} sd"] * bool(shift > _NEGLIGIBLE)
    effects += [f"changes a posterior sd by {change}"] * bool(abs(ratio - 1) > _NEGLIGIBLE)
    given = f"At most, given sigma = {probe.sigma:.1g}," if comparison.noise else "At most,"
    if effects:
        yield f"{given} this {' and '.join(effects)}."
