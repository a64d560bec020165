"""Where a wrong function is right after all, and the smallest problem on which it is not."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice, product

import numpy as np

from conjucheck.checks.function.problems import Exercise, Family, round_case
from conjucheck.checks.function.trial import Fault, Trial
from conjucheck.checks.mistakes.answer import Answer
from conjucheck.checks.mistakes.case import Case

type Run = Callable[[Exercise], Trial]

_EXAMPLES = 3  # the fewest problems on which a condition has to be seen to hold
_SIZES = ((1, 1), (2, 1), (1, 2), (2, 2), (3, 1), (3, 2), (2, 3), (4, 3), (5, 4))
_UNITS = ((1e3, 1.0), (1e-3, 1.0), (1e6, 1.0), (1e-6, 1.0), (1.0, 1e6), (1.0, 1e-6))


@dataclass(frozen=True)
class _Condition:
    text: str
    impose: Callable[[Case], Case | None]  # None if this problem cannot meet it
    implied_by: tuple[str, ...] = ()  # wider conditions, which make this one not worth a mention


def _first_weights(D: int, case: Case) -> Case | None:
    if case.D < D:
        return None
    return replace(
        case,
        Phi=case.Phi[:, :D],
        Phi_star=case.Phi_star[:, :D],
        m0=case.m0[:D],
        scale=case.scale[:D, :D],
        flat=tuple(i for i in case.flat if i < D),
    )


def _centred(case: Case) -> Case:
    varying = ~(case.Phi == 1).all(axis=0)
    return replace(case, Phi=case.Phi - varying * case.Phi.mean(axis=0))


def _unit_noise(case: Case) -> Case | None:
    return None if case.noise_variance is None else replace(case, noise_variance=1.0)


_DIAGONAL, _ISOTROPIC = "S_0 is diagonal", "S_0 is a multiple of I"
_FULL_RANK = "Phi has full column rank"
_CONDITIONS = (
    _Condition("m_0 = 0", lambda c: c.with_prior(mean=0 * c.m0)),
    _Condition("the noise variance is 1", _unit_noise),
    _Condition(_DIAGONAL, lambda c: c.with_S0(np.diag(np.diag(c.S0)))),
    _Condition(_ISOTROPIC, lambda c: c.with_S0(c.S0[-1, -1] * np.eye(c.D)), (_DIAGONAL,)),
    _Condition("S_0 = I", lambda c: c.with_S0(np.eye(c.D)), (_DIAGONAL, _ISOTROPIC)),
    _Condition("N >= D", lambda c: c if c.N >= c.D else None),
    _Condition("N > 1", lambda c: c if c.N > 1 else None),
    _Condition("N > D", lambda c: c if c.N > c.D else None, ("N >= D", "N > 1")),
    _Condition(
        _FULL_RANK,
        lambda c: c if np.linalg.matrix_rank(c.Phi) == c.D else None,
        ("N >= D", "N > D"),
    ),
    _Condition("D > 1", lambda c: c if c.D > 1 else None),
    _Condition("N = 1", lambda c: c.with_rows(np.s_[:1])),
    _Condition(
        "D = 1", lambda c: _first_weights(1, c), (_DIAGONAL, _ISOTROPIC, "N >= D", _FULL_RANK)
    ),
    _Condition("D = 2", lambda c: _first_weights(2, c), ("D > 1", "N >= D", "N > D")),
    _Condition("there is one new row", lambda c: replace(c, Phi_star=c.Phi_star[:1])),
    _Condition("the columns of Phi are centred", _centred, ("N > 1",)),
    _Condition("t is centred", lambda c: replace(c, t=c.t - c.t.mean()), ("N > 1",)),
)


def where_it_holds(
    run: Run, family: Family, trials: Sequence[Trial], smallest: Trial | None
) -> tuple[str, ...]:
    """Conditions under each of which the function is right on every problem that was tried."""
    failed = [trial.exercise for trial in trials if _wrong(trial)]
    if not any(exercise.ordinary for exercise in failed):
        return _when_ordinary(failed)
    # The failures go first, so that a condition which does not help is dropped after one call.
    ordered = sorted(filter(None, [smallest, *trials]), key=lambda t: not _wrong(t))
    cases = [trial.exercise.case for trial in ordered]

    def holds(*conditions: _Condition) -> bool:
        seen = 0
        for case in cases:
            special: Case | None = case
            for condition in conditions:
                special = special and condition.impose(special)
            if special and family.size(special.N, special.D) == special.Phi.shape:
                trial = _try(run, special)
                if trial and _wrong(trial):
                    return False
                seen += trial is not None and not trial.exercise.hard
        return seen >= _EXAMPLES

    found: list[str] = []
    for condition in _CONDITIONS:
        if not set(condition.implied_by) & set(found) and holds(condition):
            found.append(condition.text)
    pairs = (f"{a.text} and {b.text}" for a, b in combinations(_CONDITIONS[:6], 2) if holds(a, b))
    return tuple(found or islice(pairs, 1))


def _when_ordinary(failed: Sequence[Exercise]) -> tuple[str, ...]:
    """What sets the ordinary problems, on which it is right, apart from these."""
    apart = dict.fromkeys(exercise.unless for exercise in failed)
    return (" and ".join(apart),) if apart else ()


def _wrong(trial: Trial) -> bool:
    return any(fault.kind != "changes" for fault in trial.faults)


def _try(run: Run, case: Case) -> Trial | None:
    try:
        exercise = Exercise(Answer(case))
        exercise.right.posterior  # noqa: B018
    except ValueError:  # the posterior is improper
        return None
    return run(exercise)


def smallest_failure(
    run: Run, family: Family, fault: Fault, failures: Sequence[Trial]
) -> Trial | None:
    """The first problem of round numbers, by size, that shows this fault."""

    def shows(case: Case) -> Trial | None:
        trial = _try(run, case)
        return trial if trial and fault in trial.faults else None

    if trial := next(filter(None, map(shows, _round_cases(family))), None):
        return trial
    # Only a large problem shows it. Find the number of rows at which it starts to.
    for failure in sorted(failures, key=lambda t: t.exercise.case.Phi.size)[:3]:
        N, D = failure.exercise.case.Phi.shape
        for columns in (1, D):
            if trial := shows(round_case(family, N, columns)):
                low, high = 0, N
                while high - low > 1:
                    middle = (low + high) // 2
                    smaller = shows(round_case(family, middle, columns))
                    low, high, trial = (low, middle, smaller) if smaller else (middle, high, trial)
                return trial
    return None


def _round_cases(family: Family) -> Iterator[Case]:
    cases = [round_case(family, *size) for size in dict.fromkeys(family.size(*s) for s in _SIZES)]
    yield from cases
    yield from (family.rescale(case, *units) for units, case in product(_UNITS, cases))
