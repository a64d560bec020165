"""check_function: a user's implementation against the exact answer, on many problems."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

import conjucheck
from conjucheck.checks.function import findings, problems
from conjucheck.checks.function.counterexample import counterexample
from conjucheck.checks.function.diagnosis import Diagnosis
from conjucheck.checks.function.findings import listing, meaning, names_of
from conjucheck.checks.function.interpreter import Interpreter
from conjucheck.checks.function.problems import TOLERANCE, Exercise, Family
from conjucheck.checks.function.quantities import OUTPUTS, Width
from conjucheck.checks.function.reading import Reading
from conjucheck.checks.function.request import Inputs, Request, Returns
from conjucheck.checks.function.result import FunctionResult
from conjucheck.checks.function.special_cases import smallest_failure, where_it_holds
from conjucheck.checks.function.subject import Subject
from conjucheck.checks.function.trial import Fault, Trial
from conjucheck.checks.mistakes.answer import Answer
from conjucheck.checks.mistakes.case import Case
from conjucheck.errors import InputError
from conjucheck.problem import Problem
from conjucheck.result import Blame, Finding, Verdict
from conjucheck.text import counted

_MOST_SINGLE_ROWS = 20
_OWN_BASIS = "If it builds its own basis from `x`, give it problem=Problem.from_basis(...)."
_FEW_DIGITS = 1e-3  # an answer on the user's own data that is worse than this is no pass
_ENOUGH_DIGITS = 1e-7


def check_function(
    f: Callable[..., Any],
    *,
    inputs: Inputs | None = None,
    returns: Returns | None = None,
    problem: Problem | None = None,
    require: Iterable[str] = (),
    intercept: bool = False,
    seed: int | None = 0,
) -> FunctionResult:
    """Test an implementation of the posterior, the predictive or the evidence.

    `f` asks for its inputs by parameter name, as in `f(Phi, t, m0, S0, beta, Phi_star)` or
    `f(X, y, mu0, Sigma0, sigma2)`, and returns an array, a tuple, a dict or an object.

    inputs: keys for parameters whose names are unknown or ambiguous: `{"tau": "prior_sd"}`.
    returns: keys for the results, by position, `("m_N", "A")`, or by name, `{"P": "S_N"}`.
    problem: test on this problem, and not on generated ones.
    require: keys of results that must be among those returned.
    intercept: `f` fits an intercept with a flat prior, and is given no column for it.
    """
    subject = Subject(f)
    request = Request.of(subject, inputs, returns, require, intercept, seed, None)
    return run_check(subject, request, problem)


def run_check(subject: Subject, request: Request, problem: Problem | None) -> FunctionResult:
    own = None
    if problem is not None:
        if not isinstance(problem, Problem):
            raise InputError(f"problem must be a conjucheck.Problem, got {type(problem).__name__}")
        own = Exercise(Answer(Case.of(problem), posterior=problem.exact), "your problem")
        if request.intercept and not (own.case.intercept == 0 and 0 in own.case.flat):
            raise InputError(
                "a function that fits an intercept needs a problem whose first column is all "
                "ones and whose prior has flat=[0]"
            )
    interpreter = Interpreter(subject, request, own)
    return _Check(subject, request, own, interpreter, interpreter.best()).result()


@dataclass(frozen=True)
class _Check:
    subject: Subject
    request: Request
    own: Exercise | None
    interpreter: Interpreter
    probe: Trial

    @property
    def reading(self) -> Reading:
        return self.probe.reading

    def run(self, exercise: Exercise) -> Trial:
        return Trial.run(self.subject, self.reading, exercise)

    @cached_property
    def family(self) -> Family | None:
        """The problems that can be generated; None if the function is tied to the user's own."""
        family = self.reading.family
        if self.own is None:
            return family
        like = Family.like(self.own.case, family)
        if like is None or self.reading.keys & {"x", "x_star"}:
            return None
        sibling = problems.generate(like, problems.PROBES[0], self.request.seed)
        return like if self.run(sibling).well_formed else None

    @cached_property
    def own_trials(self) -> list[Trial]:
        if self.own is None:
            return []
        rows = len(self.own.case.Phi_star) if self.reading.family.M else 1
        others = np.unique(np.linspace(0, rows - 1, _MOST_SINGLE_ROWS).astype(int))[1:]
        return [self.probe, *(self.run(self.own.one_new_row(row)) for row in others)]

    @cached_property
    def trials(self) -> list[Trial]:
        """On the user's problem; and if that is not plainly right, on others of its kind."""
        own = self.own_trials
        settled = own and all(t.well_formed and t.worst <= TOLERANCE for t in own)
        if settled or self.family is None:
            return own
        generated = problems.exercises(self.family, self.request.seed)
        if self.own is None:
            return list(map(self.run, generated))
        # A function that is written for the user's data may well refuse some others.
        siblings = (self.run(exercise) for exercise in generated if not exercise.hard)
        return [*own, *(trial for trial in siblings if not trial.call.raised)]

    def result(self) -> FunctionResult:
        trials, reading = self.trials, self.reading
        result = FunctionResult(
            verdict=Verdict.INCONCLUSIVE,
            subject=f"Function {self.subject.name}",
            summary="",
            notes=tuple(self._notes()),
            not_checked=tuple(findings.left_out(reading, self.own is not None)),
            replay=self.request.replay(self.subject.variable, self.own is not None),
            seed=self.request.seed,
            versions={"conjucheck": conjucheck.__version__, "numpy": np.__version__},
            reading=findings.bindings(reading),
            outputs=tuple(findings.output_checks(reading, trials)),
            problems=len(trials),
        )
        if faults := findings.faults(trials):
            return self._failure(result, faults)
        result = replace(result, stability=tuple(findings.stability(trials)))
        if missing := list(self._missing()):
            return _failed(result, "a required result is missing.", missing)
        if reading.doubtful or not any(trial.errors for trial in trials):
            return self._unsure(result)
        blurred = self._blurred(result)
        return self._passed(result) if blurred is None else blurred

    def _notes(self) -> Iterator[str]:
        given = {argument.name for argument in self.reading.arguments}
        if left := [f"`{name}`" for name in self.subject.parameters if name not in given]:
            yield f"Left at the default: {listing(left)}."
        if self.reading.intercept:
            yield "It is held to a model with an intercept that has a flat prior."
        if self.subject.printed:
            yield "What it prints is not shown."

    def _missing(self) -> Iterator[Finding]:
        returned = {claim.key for claim in self.reading.claims}
        for key in self.request.require:
            if key not in returned and not self.probe.call.raised:
                yield Finding(f"{key}, the {OUTPUTS[key].meaning}, is required and not returned.")

    def _passed(self, result: FunctionResult) -> FunctionResult:
        claims, easy = self.reading.checked, [t for t in self.trials if not t.exercise.hard]
        where = f"on {counted(len(easy), 'well-conditioned problem')}"
        worst = max(output.error or 0.0 for output in result.outputs)
        if len(self.trials) == len(self.own_trials):
            where, worst = "on your problem", max(trial.worst for trial in self.trials)
        elif self.own is not None:
            where += " like yours"
        summary = (
            f"{names_of(claims)} {'is' if len(claims) == 1 else 'are'} right {where}, "
            f"with a relative error of at most {max(worst, 1e-16):.0e}."
        )
        return replace(result, verdict=Verdict.PASS, summary=summary)

    def _blurred(self, result: FunctionResult) -> FunctionResult | None:
        """No pass where rounding leaves too few digits to tell a small slip from none."""
        if any(trial.single_precision for trial in self.trials):
            return replace(
                result,
                summary="it agrees as far as single precision goes, which can hide a small error.",
                advice="Compute in float64.",
            )
        worst = max((np.inf if t.call.raised else t.worst for t in self.own_trials), default=0.0)
        if worst <= (_ENOUGH_DIGITS if worst and self.family is None else _FEW_DIGITS):
            return None
        if self.family is not None:
            return replace(
                result,
                summary="the formulas are right, but on your problem rounding ruins the answer.",
                advice="Centre and scale the columns, or solve by QR and form no inverse.",
            )
        wrong = [claim for claim, error in self.probe.errors.items() if error > _ENOUGH_DIGITS]
        if causes := Diagnosis(self.own_trials).causes(wrong):
            return _failed(result, findings.headline([], causes), findings.named(causes))
        return replace(
            result,
            summary="it is off by no more than rounding may cause on so hard a problem.",
            advice="Give it the prior and the noise as parameters, so that it can be tried on "
            "easier problems too.",
        )

    def _unsure(self, result: FunctionResult) -> FunctionResult:
        reading = self.reading
        arguments = [argument for argument in reading.arguments if argument.doubt]
        claims = [claim for claim in reading.claims if claim.doubt]
        doubts = [
            Finding(f"It is right if `{a.name}` is the {meaning(a, reading)}, but {a.doubt}.")
            for a in arguments
        ]
        for claim in claims:
            message = f"`{claim.name}` is not checked: {claim.doubt}."
            if claim.key:
                message = f"`{claim.name}` equals the {OUTPUTS[claim.key].meaning}, but "
                message += f"{claim.doubt}."
            doubts.append(Finding(message))
        mapping = self.request.stating(reading, arguments, bool(claims) or not reading.checked)
        if reading.checked and any(trial.errors for trial in self.trials):
            summary = "no number is wrong, but a pass would rest on a guess about its names."
            advice = f"If that is what you mean, pass\n    {mapping.options()}"
        else:
            summary = "it returns nothing that can be checked."
            advice = f"Return any of {', '.join(OUTPUTS)}"
            advice += f", or fill in\n    {mapping.options()}" if reading.claims else "."
        return replace(result, summary=summary, findings=tuple(doubts), advice=advice)

    def _failure(self, result: FunctionResult, faults: dict[Fault, list[Trial]]) -> FunctionResult:
        wrong = [fault.claim for fault in faults if fault.kind == "value" and fault.claim]
        causes = Diagnosis(self.trials).causes(wrong)
        explained = {claim for cause in causes for claim in cause.claims}
        found = findings.named(causes)
        for fault, trials in faults.items():
            if fault.claim not in explained:
                found.append(findings.describe(fault, trials, len(self.trials)))
        if not causes and (constant := self._hidden_constant(faults)):
            return replace(
                result,
                summary=f"it takes no {constant}, and is not right without one.",
                findings=tuple(found),
                advice=f"If the {constant} is fixed inside it, make that a parameter, or give it "
                "a problem that has the same one with problem=.",
            )

        first = next(
            (f for f in faults if causes and f.claim in causes[0].claims), next(iter(faults))
        )
        failure = None
        if self.family:
            failure = smallest_failure(self.run, self.family, first, faults[first])
        smallest = failure or min(faults[first], key=lambda trial: trial.exercise.case.Phi.size)
        example = counterexample(self.subject, smallest, first)
        holds: tuple[str, ...] = ()
        if self.family and self.reading.checked:
            generated = self.trials[len(self.own_trials) :]
            holds = where_it_holds(self.run, self.family, generated, failure)
        result = _failed(result, findings.headline(faults, causes), [*found, *self._missing()])
        more = [Finding(f"It is right whenever {', and whenever '.join(holds)}.")] if holds else []
        if example:
            more.append(Finding("The smallest counterexample found:", code=example.code))
        return replace(
            result,
            findings=(*result.findings, *more),
            holds=holds,
            counterexample=example,
            advice=self._other_reading(),
        )

    def _hidden_constant(self, faults: Iterable[Fault]) -> str:
        """The part of the model that a function without a parameter for it may hold inside."""
        reading, family = self.reading, self.reading.family
        if self.own is not None or any(fault.kind != "value" for fault in faults):
            return ""
        # A fixed prior shows as a mean that is right only where the data overwhelm it.
        means = [claim for claim in reading.checked if claim.key in ("m_N", "pred_mean")]
        errors = [t.errors.get(claim, 0.0) for t in self.trials for claim in means]
        if family.prior is Width.FLAT and errors and min(errors) < 1e-6 < errors[0]:
            return "prior"
        told = reading.slots.keys() & {"noise", "a", "posterior a_N"} or reading.scales_prior
        # No noise enters a least-squares mean, or a mean that follows from a given posterior.
        noise_free = reading.takes_posterior or family.prior is Width.FLAT
        return "" if told or (noise_free and any(f.claim in means for f in faults)) else "noise"

    def _other_reading(self) -> str:
        other = None if self.probe.agrees else self.interpreter.other_reading(self.probe)
        if other is None:
            raw = self.probe.call.raised and "x" in self.subject.parameters and self.own is None
            return _OWN_BASIS if raw else ""
        changed = [a for a in other.reading.arguments if a not in self.reading.arguments]
        meant = [f"`{a.name}` is the {meaning(a, other.reading)}" for a in changed]
        options = self.request.stating(other.reading, changed, returns=False).options()
        return f"If by design {listing(meant or ['it fits an intercept'])}, pass\n    {options}"


def _failed(result: FunctionResult, summary: str, found: Sequence[Finding]) -> FunctionResult:
    return replace(
        result, verdict=Verdict.FAIL, blame=Blame.DERIVATION, summary=summary, findings=tuple(found)
    )
