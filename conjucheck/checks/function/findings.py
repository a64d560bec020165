"""What the trials showed, in words and tables."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from conjucheck.checks.function.diagnosis import Cause
from conjucheck.checks.function.problems import TOLERANCE
from conjucheck.checks.function.quantities import OUTPUTS, Width, expected
from conjucheck.checks.function.reading import LAYOUTS, Argument, Claim, Reading
from conjucheck.checks.function.result import Binding, HardProblem, OutputCheck, Status
from conjucheck.checks.function.trial import Fault, Trial
from conjucheck.checks.mistakes import Mistake
from conjucheck.result import Finding
from conjucheck.text import counted

_CALL_FAULTS = {"raises": "it raises an exception", "changes": "it changes its inputs"}


def listing(words: Iterable[str]) -> str:
    *others, last = words
    return f"{', '.join(others)} and {last}" if others else last


def names_of(claims: Iterable[Claim]) -> str:
    return listing(f"`{claim.name}`" for claim in claims)


def meaning(argument: Argument, reading: Reading) -> str:
    unscaled = reading.family.noise == "unknown" and argument.input.slot == "scale"
    plain = argument.input.form in ("variance", "sd", "precision")
    unit = ", in units of the noise" if unscaled and plain else ""
    return argument.input.meaning + unit + LAYOUTS[argument.layout]


def bindings(reading: Reading) -> tuple[Binding, ...]:
    inputs = [Binding("input", a.name, a.spelling, meaning(a, reading)) for a in reading.arguments]
    outputs = [Binding("output", c.name, c.key, _meaning(c)) for c in reading.claims if c.key]
    return (*inputs, *outputs)


def _meaning(claim: Claim) -> str:
    return OUTPUTS[claim.key].meaning + " of the slopes" * claim.slopes if claim.key else ""


def output_checks(reading: Reading, trials: Sequence[Trial]) -> Iterator[OutputCheck]:
    for claim in reading.claims:
        failed = [t for t in trials if any(fault.claim == claim for fault in t.faults)]
        easy = [t for t in trials if not t.exercise.hard and not t.excused(claim)]
        errors = [t.errors[claim] for t in (*easy, *failed) if claim in t.errors]
        seen = any(claim in trial.errors for trial in trials)
        status: Status = "wrong" if failed else "right" if seen else "unchecked"
        error = max(errors, default=None)
        yield OutputCheck(
            claim.name, claim.key, _meaning(claim), status, error, len(failed), len(trials)
        )


def stability(trials: Sequence[Trial]) -> Iterator[HardProblem]:
    """The problems on which digits were lost, though no more than rounding can explain."""
    for trial in trials:
        label = trial.exercise.label
        if trial.faults or trial.single_precision:
            continue
        if trial.call.raised:
            yield HardProblem(label, None, f"raises {trial.call.raised}")
        elif trial.errors and trial.worst > TOLERANCE:
            claim = max(trial.errors, key=trial.errors.__getitem__)
            digits = max(0.0, -math.log10(trial.worst))
            message = f"keeps {counted(int(digits), 'digit')}"
            if not np.isfinite(trial.call.parts[claim.path].value).all():
                message = "overflows" if trial.excused(claim) else "is not finite"
            yield HardProblem(label, digits, f"`{claim.name}` {message}")


def faults(trials: Sequence[Trial]) -> dict[Fault, list[Trial]]:
    """Each fault with the trials that show it. Those of the first problem come first."""
    found: dict[Fault, list[Trial]] = {}
    for trial in trials:
        for fault in trial.faults:
            found.setdefault(fault, []).append(trial)
    # A result of the wrong shape has the right one by chance where two lengths agree.
    misshapen = {fault.claim for fault in trials[0].faults if fault.kind == "shape"}
    return {f: shown for f, shown in found.items() if f.kind != "value" or f.claim not in misshapen}


def headline(faults: Iterable[Fault], causes: Sequence[Cause]) -> str:
    """All that is wrong, in one sentence."""
    claims = [*(f.claim for f in faults if f.claim), *(c for cause in causes for c in cause.claims)]
    wrong = list(dict.fromkeys(claims))
    clauses = [_CALL_FAULTS[fault.kind] for fault in faults if not fault.claim]
    if wrong:
        slips = dict.fromkeys(slip.description for cause in causes for slip in cause.slips)
        why = f": {', and '.join(slips)}" if slips else ""
        clauses.append(f"{names_of(wrong)} {'is' if len(wrong) == 1 else 'are'} wrong{why}")
    return ", and ".join(clauses) + "."


def describe(fault: Fault, trials: Sequence[Trial], total: int) -> Finding:
    """A fault for which no cause is claimed."""
    first, claim = trials[0], fault.claim
    share = f"{len(trials)} of {total} problems" if total > 1 else "this problem"
    where = f"on {share}" + (f", such as {first.exercise.label}" if total > 1 else "")
    if claim is None:
        if fault.kind == "raises":
            common = Counter(t.call.raised.split(" (")[0] for t in trials).most_common(1)[0][0]
            raised = next(t.call.raised for t in trials if t.call.raised.startswith(common))
            return Finding(f"It raises {raised} {where}.")
        changed = dict.fromkeys(f"`{name}`" for t in trials for name in t.call.changed)
        return Finding(
            f"It changes the caller's {listing(changed)}. Work on a copy: an update such as "
            "`+=` writes into the array that was passed."
        )
    name = f"`{claim.name}`"
    if fault.kind == "missing":
        return Finding(f"{name} is not returned, or is not a number, {where}.")
    if fault.kind == "shape":
        shape, case = first.call.parts[claim.path].value.shape, first.exercise.case
        return Finding(
            f"{name} has shape {shape} where the {_meaning(claim)} has shape {first.shape(claim)}, "
            f"with N = {case.N}, D = {case.D} and {counted(len(case.Phi_star), 'new row')}."
        )
    if fault.kind == "not finite":
        return Finding(f"{name} holds NaN or inf {where}.")
    return Finding(
        f"{name} is wrong on {share}: {_discrepancy(claim, trials)}. No known mistake gives "
        "these numbers."
    )


def _discrepancy(claim: Claim, trials: Sequence[Trial]) -> str:
    """The shape of the error, as far as the numbers alone show it."""
    assert claim.key
    trials = [trial for trial in trials if trial.exercise.ordinary] or trials
    pairs = []
    for trial in trials:
        right = expected(claim.key, trial.exercise.right, slopes=claim.slopes)[0]
        pairs.append((trial.call.parts[claim.path].value.reshape(right.shape), right))
    got, right = (np.concatenate([a.ravel() for a in side]) for side in zip(*pairs, strict=True))
    if got.size > 1:
        gap = got - right
        factor = gap @ right / (right @ right)
        if np.abs(gap - factor * right).max() < 1e-5 * np.abs(gap).max():
            return f"it is always {1 + factor:.9g} times the {_meaning(claim)}"
        if np.ptp(gap) < 1e-5 * np.abs(gap).max():
            return f"it always differs from the {_meaning(claim)} by {gap.mean():+.6g}"
    if all(b.ndim == 2 and np.allclose(np.diag(a), np.diag(b), TOLERANCE, 0) for a, b in pairs):
        return "its diagonal is right and the other entries are not"
    worst = max(trial.errors[claim] for trial in trials)
    return f"it differs from the {_meaning(claim)} by a relative error of up to {worst:.2g}"


def named(causes: Sequence[Cause]) -> list[Finding]:
    """One finding for each slip, with all the results that it spoils."""
    spoiled: dict[Mistake, list[Claim]] = {}
    for cause in causes:
        for slip in cause.slips:
            spoiled.setdefault(slip, []).extend(cause.claims)
    return [
        Finding(f"In {names_of(claims)}, {slip.description}. {slip.fix}", slip.key)
        for slip, claims in spoiled.items()
    ]


def left_out(reading: Reading, has_problem: bool) -> Iterator[str]:
    """What a pass says nothing about."""
    family = reading.family
    yield from (
        f"`{c.name}`, which is held to no exact quantity" for c in reading.claims if not c.key
    )
    if has_problem:
        yield "other problems than the one given"
        return
    if family.prior is Width.FLAT:
        yield "priors, since it takes none (it is held to a flat one)"
    elif family.prior is not Width.DENSE:
        yield f"priors that are not {family.prior.name.lower()}, since it takes none"
    if family.zero_mean and family.prior is not Width.FLAT:
        yield "a prior mean other than 0, since it takes none"
    if family.noise == "one" and "scale" in reading.slots and not reading.scales_prior:
        yield "a noise variance other than 1, since it takes none"
    for fixed, what in ((family.N, "row"), (family.M, "new row"), (family.D, "feature")):
        if fixed:
            yield f"more than one {what} at a time"
