"""From evidence to a result: the part that `compare` and `check` share."""

import math
from dataclasses import dataclass
from functools import cache, cached_property, partial
from importlib.metadata import version
from numbers import Real
from typing import Any

import numpy as np

import conjucheck
from conjucheck.checks.sampler.comparisons import list_comparisons, sampled_cov
from conjucheck.checks.sampler.draws import Draws
from conjucheck.checks.sampler.explain import explain
from conjucheck.checks.sampler.target import MAX_POINTS, Target
from conjucheck.errors import InputError
from conjucheck.judge.bounds import MISS_RATE, Bounds, draws_needed, find_bounds
from conjucheck.judge.discrepancy import find_discrepancy
from conjucheck.judge.evidence import Evidence
from conjucheck.judge.health import Health, diagnose
from conjucheck.judge.mixing import MIN_EFFECTIVE_DRAWS
from conjucheck.posterior_result import PosteriorResult
from conjucheck.result import Blame, Finding, Verdict
from conjucheck.text import printable

_ADVICE = {
    Blame.SAMPLER: "The target's density is right, so look in the sampler.",
    Blame.DRAWS: "Draws alone cannot tell a wrong model from a wrong sampler. "
    "cc.check(problem, model=...) tests a PyMC model's density without sampling.",
    Blame.DERIVATION: "The PyMC model and the closed form disagree. That is a bug in conjucheck: "
    "please report it with this problem.",
}


def require_rates(tolerance: float, false_alarm: float) -> None:
    for name, value, top in (("tolerance", tolerance, 1), ("false_alarm", false_alarm, 0.5)):
        if not isinstance(value, Real) or not 0 < value < top:
            raise InputError(f"{name}: expected a number above 0 and below {top}; got {value!r}")


@dataclass(frozen=True)
class Obstacle:
    """Why draws that show no discrepancy do not pass, and what would settle the matter."""

    reason: str
    advice: str
    lasting: bool = False  # more draws would not remove it


@dataclass(frozen=True)
class Assessment:
    target: Target
    evidence: Evidence  # of every draw so far
    latest: Draws
    tolerance: float
    diagnosed_values: int  # how many of the latest values ArviZ may read
    miss_rate: float = MISS_RATE

    @cached_property
    def p_value(self) -> float:
        return find_discrepancy(self.evidence).p_value

    @cached_property
    def bounds(self) -> Bounds:
        return find_bounds(self.evidence, self.miss_rate)

    @cached_property
    def health(self) -> Health:
        draws, names = self.latest, self.target.names
        values = np.moveaxis(draws.w, 2, 0)
        if draws.sigma is not None:
            values, names = np.concatenate([values, draws.sigma[None]]), (*names, "sigma")
        diverged = None if draws.diverging is None else int(draws.diverging.sum())
        return diagnose(values, names, diverged, max_values=self.diagnosed_values)

    def obstacle(self) -> Obstacle | None:
        evidence = self.evidence
        if evidence.mixing.copied:
            advice = "Give each chain its own seed, and pass each draw once."
            return Obstacle("stretches of the draws are copies of each other", advice, True)
        needed = draws_needed(evidence, self.tolerance, self.miss_rate)
        if needed == math.inf and self.target.rounding:  # our own draws, which keep every digit
            reason = "float64 has too few digits to sample so narrow a posterior"
            advice = "Centre and scale the columns. The exact posterior is not affected."
            return Obstacle(reason, advice, True)
        if needed == math.inf:
            advice = (
                "Store the draws with more digits (17 keep a float64 whole), "
                "or centre and scale the columns."
            )
            return Obstacle("the draws have too few digits for so narrow a posterior", advice, True)
        if not evidence.measurable:
            reason = f"the chains hold fewer than {MIN_EFFECTIVE_DRAWS} effective draws"
            return Obstacle(reason, "Run much longer chains, or find out why they hardly move.")
        if not self.bounds.within(self.tolerance):
            reason = f"they only bound the errors to {_figures(self.bounds)}"
            advice = f"About {self.draws_needed:,} draws in all would settle it."
            return Obstacle(f"{reason}, and the tolerance is {self.tolerance:g}", advice)
        if self.health.warnings:
            advice = "Mend that with longer chains, a longer warm-up or smaller steps."
            return Obstacle(printable(self.health.warnings[0]), advice)
        return None

    @property
    def draws_needed(self) -> int | None:
        """Rounded up to two digits, and more than there are."""
        needed = draws_needed(self.evidence, self.tolerance, self.miss_rate)
        if needed == math.inf or self.bounds.within(self.tolerance):
            return None
        needed = max(needed, 1.5 * self.evidence.draws)
        unit = 10 ** max(0, math.floor(math.log10(needed)) - 1)
        return int(math.ceil(needed / unit) * unit)

    def result(
        self, *, blame: Blame | None, obstacle: Obstacle | None = None, **fields: Any
    ) -> PosteriorResult:
        """A failure if there is blame; otherwise a pass, unless an obstacle stands in its way."""
        comparisons = list_comparisons(self.target, self.evidence)
        warnings = [Finding(_sentence(printable(warning))) for warning in self.health.warnings]
        if blame:
            from conjucheck.checks.sampler.naming import name_mistakes

            first, *others = explain(self.target, self.evidence, comparisons)
            findings = [Finding(_sentence(clause)) for clause in others]
            findings += name_mistakes(self.target, self.latest, comparisons)
            return failure(
                self.target,
                blame,
                first,
                self.latest,
                findings=(*findings, *warnings),
                **self._evidence_fields(comparisons) | fields,
            )
        if obstacle := obstacle or self.obstacle():
            summary = f"The draws do not settle the matter: {obstacle.reason}."
            fields |= {
                "advice": obstacle.advice,
                "draws_needed": self.draws_needed,
                "findings": tuple(w for w in warnings if w.message != _sentence(obstacle.reason)),
            }
        else:
            summary = (
                "The draws agree with the exact posterior: with 99% confidence, no error exceeds "
                f"{_figures(self.bounds)}."
            )
        return PosteriorResult(
            verdict=Verdict.INCONCLUSIVE if obstacle else Verdict.PASS,
            summary=summary,
            **_context(self.target, self.latest) | self._evidence_fields(comparisons) | fields,
        )

    def _evidence_fields(self, comparisons: Any) -> dict[str, Any]:
        return {
            "tolerance": self.tolerance,
            "comparisons": comparisons,
            "bounds": self.bounds,
            "health": self.health,
            "p_value": self.p_value,
            "draws_used": self.evidence.draws,
            "sampled_cov": sampled_cov(self.target, self.evidence),
        }


def failure(
    target: Target, blame: Blame, clause: str, draws: Draws | None, **fields: Any
) -> PosteriorResult:
    return PosteriorResult(
        verdict=Verdict.FAIL,
        blame=blame,
        summary=_sentence(clause),
        advice=_ADVICE[blame],
        **_context(target, draws) | fields,
    )


def _context(target: Target, draws: Draws | None) -> dict[str, Any]:
    problem = target.problem
    Phi_star = problem.Phi_star if problem else None
    return {
        "exact": target.exact,
        "names": target.names,
        "problem": problem,
        "subject": problem.describe()
        if problem
        else f"Exact distribution (D = {target.exact.dim})",
        "not_checked": tuple(_not_checked(target, draws)),
        "versions": versions(),
        "make_draws": partial(draws.to_datatree, target.names, Phi_star) if draws else None,
    }


def _not_checked(target: Target, draws: Draws | None) -> list[str]:
    problem, missed = target.problem, []
    if problem is None:
        missed.append("the predictive, which needs a Problem")
    elif not problem.predicts_noisy:
        missed.append("the noisy t_*, since the noise at Phi_star was not given")
    elif draws is not None and draws.t_star is None:
        missed.append("the noisy t_*, since the draws hold no t_star")
    if problem and len(problem.Phi_star) > MAX_POINTS:
        missed.append(f"all but {MAX_POINTS} evenly spread rows of Phi_star")
    if not target.has_moments:
        missed.append(
            "plain means and sds, which tails this heavy do not let draws estimate "
            "(the bounds are those of the whitened draws)"
        )
    return missed


@cache
def versions() -> dict[str, str]:
    libraries = ("numpy", "scipy", "arviz", "arviz-stats")
    return {"conjucheck": conjucheck.__version__} | {name: version(name) for name in libraries}


def _figures(bounds: Bounds) -> str:
    """Rounded up, so that what is printed is still a bound."""

    def up(value: float) -> str:
        unit = 10.0 ** (math.floor(math.log10(value)) - 1)
        return f"{math.ceil(value / unit) * unit:.3g}"

    parts = [f"{up(bounds.mean)} sd in a mean", f"{up(100 * bounds.sd)}% in an sd"]
    if bounds.correlation:
        parts.append(f"{up(bounds.correlation)} in a correlation")
    return f"{', '.join(parts[:-1])} or {parts[-1]}"


def _sentence(clause: str) -> str:
    # A name at the start keeps its case.
    words = ("the ", "every ", "one ", "chain ")
    return (clause[0].upper() + clause[1:] if clause.startswith(words) else clause) + "."
