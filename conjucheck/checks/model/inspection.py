"""Hold a user's model against a problem before any draw."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

import closed_form as cf
from conjucheck.checks.model import conjugacy
from conjucheck.checks.model.comparison import Comparison
from conjucheck.checks.model.density import Conditional, Density, NotGaussianError, listed
from conjucheck.checks.model.diagnosis import describe
from conjucheck.checks.model.expressions import find_expressions, read_option
from conjucheck.checks.model.forms import Array
from conjucheck.checks.model.mismatch import Mismatch
from conjucheck.checks.model.noise import TRIAL_VALUES, Noise, hold_scales, noise_readings
from conjucheck.checks.model.probes import Probe, agree, joint_pairs, part_pairs, precision_ratio
from conjucheck.checks.model.reference import Reference
from conjucheck.checks.model.weights import Search, Weights
from conjucheck.errors import InputError
from conjucheck.posterior_result import PosteriorResult
from conjucheck.result import Blame, Finding, Verdict
from conjucheck.text import counted

if TYPE_CHECKING:
    from conjucheck.problem import Problem


@dataclass(frozen=True)
class Inspection:
    """Either a verdict that needs no draw, or how to find w and sigma in the model's draws."""

    result: PosteriorResult | None
    notes: tuple[str, ...]
    weights: Weights | None = None
    noise: Noise | None = None

    def extract(self, draws: Any) -> dict[str, Array]:
        """Turn a DataTree of the model's own variables into "w" and, if it is unknown, "sigma"."""
        assert self.weights, "a model that has a verdict is not sampled"
        posterior = draws["posterior"]
        sigma = {"sigma": self.noise.draws(posterior)} if self.noise else {}
        return {"w": self.weights.draws(posterior), **sigma}


def inspect_model(
    problem: Problem, model: Any, variables: Mapping[str, Any] | None = None
) -> Inspection:
    """Establish that the model's density is the problem's posterior, or say how it differs."""
    notes: list[str] = []
    try:
        # Probes far out overflow, and a coefficient that is not finite counts as a difference.
        with np.errstate(all="ignore"):
            comparison = _Inspector(problem, model, variables, notes).confirm()
    except NotGaussianError as error:
        reason = str(error).removeprefix("model: ")
        mismatch = Mismatch(f"{conjugacy.NOT_CONJUGATE}: {reason}")
    except Mismatch as error:
        mismatch = error
    else:
        notes += [_reading(comparison), _agreement(comparison)]
        return Inspection(None, tuple(notes), comparison.weights, comparison.noise)
    option = f", variables={dict(variables)!r}" if variables else ""
    result = PosteriorResult(
        verdict=mismatch.verdict,
        blame=Blame.MODEL if mismatch.verdict is Verdict.FAIL else None,
        subject=problem.describe(),
        summary=mismatch.summary,
        findings=tuple(mismatch.findings),
        advice=mismatch.advice,
        notes=tuple(notes),
        not_checked=("the sampler, since nothing was drawn",),
        replay=f"cc.check(problem, model=model{option})",
        exact=problem.exact,
        names=problem.names,
        problem=problem,
    )
    return Inspection(result, tuple(notes))


class _Inspector:
    def __init__(self, problem: Problem, model: Any, variables: Any, notes: list[str]) -> None:
        self.problem, self.reference, self.notes = problem, Reference(problem), notes
        self.density = Density(model)
        if unused := self.density.drop_unused(keep=problem.dim):
            notes.append(f"Integrated out {listed(unused)}, on which nothing depends.")
        self.expressions = find_expressions(self.density, self.reference.dim)
        self.chosen = read_option(variables, self.expressions, problem.names)

    def confirm(self) -> Comparison:
        """The reading under which the densities agree. If there is none, raise the Mismatch."""
        conditional = self._gaussian_part()
        search = Search(self.reference, conditional, self.expressions)
        tried: list[Comparison] = []
        for weights in [self._chosen_weights(conditional)] if self.chosen.w else search.best():
            for comparison in self._comparisons(conditional, weights):
                if (comparison.noise is None) == self.problem.noise_is_known and comparison.agrees:
                    rival = _rival(comparison, search.named)
                    if rival is None:
                        return comparison
                    tried.insert(0, rival)
                elif comparison.near:
                    tried.append(comparison)
        if not tried:
            raise _held_fixed(conditional)
        closest = self._closest([c for c in tried if c.weights == tried[0].weights])
        if search.is_ambiguous and (closest.noise is None) == self.problem.noise_is_known:
            raise search.ambiguity(closest.weights)
        self.notes.append(_reading(closest))
        raise self._explained(closest, search.reordered)

    def _chosen_weights(self, conditional: Conditional) -> Weights:
        weights = Weights(self.chosen.w or ())
        if weights.rows(conditional) is None:
            raise InputError(
                "variables: expected distinct values under 'w' that are linear in the model's "
                f"free variables, got {weights.labels()!r}."
            )
        return weights

    def _gaussian_part(self) -> Conditional:
        """The model with its noise, and any other scale, held fixed."""
        free, D = self.density.free, self.reference.dim
        size = sum(variable.size for variable in free)
        inventory = (
            f"It has {counted(size, 'free value')} ({listed([v.name for v in free])}); the problem "
            f"has {counted(D, 'weight')}{'' if self.problem.noise_is_known else ' and the noise'}."
        )
        if size < D or (size < self.problem.dim and Conditional(self.density, {}).broken):
            raise Mismatch("The model has too few unknowns for this problem.", [Finding(inventory)])
        first = self.chosen.sigma.parents if self.chosen.sigma else ()
        conditional = hold_scales(self.density, size - D, first)
        if conditional.dim < D:
            raise InputError(f"variables: 'sigma' depends on the weights. {inventory}")
        if conditional.broken:
            if not self.problem.noise_is_known and all(variable.size > 1 for variable in free):
                advice = "Declare the noise as a variable of its own."
                summary = "The noise could not be told apart from the weights."
                raise Mismatch(summary, [Finding(inventory)], advice, Verdict.INCONCLUSIVE)
            raise conjugacy.not_gaussian(conditional)
        for term in conditional.not_finite:
            raise Mismatch(
                f"The model's density is zero or NaN: {term} is not finite.",
                advice="Look for a scale that is not positive, a covariance that is not positive "
                "definite, or a NaN in its data.",
            )
        if not conditional.held and not self.problem.noise_is_known:
            summary = "The model's likelihood fixes the noise, which the problem leaves unknown."
            raise Mismatch(summary, [Finding(inventory)])
        if sum(variable.size for variable in conditional.held) > 1:
            raise _held_fixed(conditional)
        return conditional

    def _comparisons(self, conditional: Conditional, weights: Weights) -> Iterator[Comparison]:
        if not conditional.held:
            yield Comparison(self.reference, conditional, weights)
            return
        trials = [conditional, conditional.at(TRIAL_VALUES[1])]
        plain = Comparison(self.reference, conditional, weights)
        probes = [plain.probe(trial, self.reference.sigma) for trial in trials]
        implied = self._implied_log_sigmas([probe for probe in probes if probe])
        if self.problem.noise_is_known and not abs(np.ptp(implied[0])) > 1e-6:
            return  # the held variable is a scale of the prior, not the noise
        expressions = [self.chosen.sigma] if self.chosen.sigma else self.expressions
        readings = noise_readings(trials, expressions, implied)
        named = [noise for noise in readings if noise.expression.name]
        if isinstance(self.problem.prior, cf.Flat):
            # That prior is blind to a wrong multiple or power of sigma, so the name must speak.
            called = [n for n in named if (n.expression.name, n.form) == ("sigma", "sd")]
            readings = (not self.chosen.sigma and called) or named[:1] or readings[:1]
        else:
            readings = list(dict.fromkeys([*named[:1], *readings[:1], *named[1:6]]))
        yield from (replace(plain, noise=noise) for noise in readings)

    def _implied_log_sigmas(self, probes: Sequence[Probe]) -> list[Array]:
        """The sigmas that would give the likelihood, or the whole density, its curvature."""
        if len(probes) < len(TRIAL_VALUES):
            return [np.full(len(TRIAL_VALUES), np.nan)]
        observed = [term for term in self.density.terms if term.role != "prior"]
        return [
            np.log(self.reference.sigma) - np.log([precision_ratio(*pair) for pair in pairs]) / 2
            for pairs in (part_pairs(probes, observed)["likelihood"], joint_pairs(probes))
        ]

    def _closest(self, comparisons: Sequence[Comparison]) -> Comparison:
        """Readings of the noise come in the likelihood's order; a matching prior outranks that."""
        for comparison in comparisons if len(comparisons) > 1 else ():
            observed = [term for term in self.density.terms if term.role == "likelihood"]
            if agree(part_pairs(comparison.near, observed)["prior"]):
                return comparison
        return comparisons[0]

    def _explained(self, closest: Comparison, reordered: Sequence[Weights]) -> Mismatch:
        if closest.noise and self.problem.noise_is_known:
            summary = (
                "The model leaves the noise unknown, which the problem fixes."
                if conjugacy.is_conjugate(closest)
                else f"{conjugacy.NOT_CONJUGATE}: it puts a prior of its own on the noise, which "
                "the problem fixes."
            )
            return Mismatch(summary, [conjugacy.noise_recipe(closest)], conjugacy.NOT_A_PASS)
        findings, off = describe(closest), closest.off
        if closest.is_confined:
            findings.insert(0, _confined(closest))
            off = ["prior", *(part for part in off if part != "prior")]
        if closest.has_extras:
            extra = counted(closest.conditional.dim - self.reference.dim, "further free value")
            findings.append(Finding(f"Besides the weights, the model has {extra}."))
        for weights in reordered:
            if replace(closest, weights=weights).agrees:
                message = "The densities agree if the weights are taken in another order:"
                findings.append(Finding(message, code=f"variables={{'w': {weights.labels()!r}}}"))
                break
        what = " and ".join(off or ["density"])
        differ = f"{what} {'differ' if len(off) > 1 else 'differs'} from the problem's."
        if closest.noise and "likelihood" not in off and not conjugacy.is_conjugate(closest):
            findings.append(conjugacy.noise_recipe(closest))
            summary = f"{conjugacy.NOT_CONJUGATE}: its {differ}"
            return Mismatch(summary, findings, conjugacy.NOT_A_PASS)
        return Mismatch(f"The model's {differ}", findings)


def _rival(comparison: Comparison, named: Sequence[Weights]) -> Comparison | None:
    """Variables that have the problem's very prior are the weights, not a step such as -w."""
    for weights in () if comparison.weights.is_named else named:
        rival = replace(comparison, weights=weights)
        if rival.near and rival.off == ["likelihood"]:
            return rival
    return None


def _held_fixed(conditional: Conditional) -> Mismatch:
    names = listed([variable.name for variable in conditional.held])
    return Mismatch(
        f"{conjugacy.NOT_CONJUGATE}: it is Gaussian in the weights only given {names}, on which it "
        "puts a prior that the problem does not have.",
        [conjugacy.held_recipe(conditional)],
        conjugacy.NOT_A_PASS,
    )


def _confined(comparison: Comparison) -> Finding:
    assert comparison.noise
    if not comparison.out_of_reach:
        return Finding(f"The model rules out sigma = {comparison.dead_ends[0]:.2g}.")
    (least, most), (low, high) = comparison.noise.bounds(), comparison.span
    limits = [f"above {least:.6g}"] * (least > low) + [f"below {most:.6g}"] * (most < high)
    kept = " and ".join(limits or ["within a range"])
    return Finding(f"The model keeps sigma {kept}; the problem sets no bound.")


def _reading(comparison: Comparison) -> str:
    labels = comparison.weights.labels()
    shown = ", ".join(labels[:12]) + ", ..." * (len(labels) > 12)
    weights = shown if len(labels) == 1 else f"({shown})"
    noise = f", and {comparison.noise}" if comparison.noise else ""
    return f"Read {weights} as the weights{noise}; variables= overrides this."


def _agreement(comparison: Comparison) -> str:
    ours, theirs = joint_pairs(comparison.near)[0]
    rounding = np.max(np.diag(ours.bound + theirs.bound)[1:] / np.diag(theirs.G)[1:])
    sigmas = [probe.sigma for probe in comparison.probes]
    noise = f" at {len(sigmas)} values of sigma from {min(sigmas):.0e} to {max(sigmas):.0e}"
    return (
        f"The model's density is the problem's for all weights{noise if comparison.noise else ''}, "
        f"to within rounding ({rounding:.0e} of the precision)."
    )
