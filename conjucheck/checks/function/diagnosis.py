"""Which known mistakes reproduce a function's wrong numbers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np

from conjucheck.checks.function.problems import TOLERANCE, Exercise
from conjucheck.checks.function.reading import Claim
from conjucheck.checks.function.trial import Fault, Trial
from conjucheck.checks.mistakes import CATALOGUE, Mistake
from conjucheck.checks.mistakes.answer import Answer
from conjucheck.checks.mistakes.catalogue import attempt
from conjucheck.checks.mistakes.formulas import JITTERS
from conjucheck.checks.mistakes.likelihood import row_mistakes

type Slips = tuple[Mistake, ...]

_WITNESSES = 8  # problems on which a slip has to reproduce the numbers
_LARGEST_FOR_PAIRS = 1_000  # entries of Phi


class Cause(NamedTuple):
    slips: Slips
    claims: tuple[Claim, ...]


class Diagnosis:
    def __init__(self, trials: Sequence[Trial]) -> None:
        self._trials = trials
        faulty = {fault.claim for trial in trials for fault in trial.faults}
        self._right = [claim for claim in trials[0].errors if claim not in faulty]
        self._witnesses = cache(self._find_witnesses)
        self._answer = lru_cache(maxsize=2 * _WITNESSES)(_answer)

    def causes(self, claims: Sequence[Claim], *, pairs: bool = True) -> list[Cause]:
        """Few slips that reproduce as many of these wrong results as possible."""
        causes: list[Cause] = []
        left = tuple(claims)
        while left and (cause := self._best(self._singles(left), left)):
            causes.append(cause)
            left = tuple(claim for claim in left if claim not in cause.claims)
        while left and pairs and (cause := self._best(self._pairs(left, causes), left)):
            causes.append(cause)
            left = tuple(claim for claim in left if claim not in cause.claims)
        return causes

    def _best(self, candidates: Iterable[Slips], claims: tuple[Claim, ...]) -> Cause | None:
        """The first that explains the most, and if possible leaves the right results right."""
        best, best_merit = None, (0, True)
        for slips in candidates:
            if explained := tuple(claim for claim in claims if self._reproduces(slips, claim)):
                merit = len(explained), all(self._reproduces(slips, c) for c in self._right)
                if merit > best_merit:
                    best, best_merit = Cause(slips, explained), merit
                if merit == (len(claims), True):
                    break
        return best

    def _singles(self, claims: Sequence[Claim]) -> Iterator[Slips]:
        slips: Iterable[Mistake] = chain(CATALOGUE, JITTERS)
        for claim in claims:
            if claim.key == "m_N" and not claim.slopes:
                trial = self._witnesses(claim)[0]
                mean = trial.call.parts[claim.path].value.ravel()
                slips = chain(slips, row_mistakes(trial.exercise.right, mean))
        return ((slip,) for slip in slips)

    def _pairs(self, claims: Sequence[Claim], known: Sequence[Cause]) -> Iterator[Slips]:
        """Pairs of slips that each matter here; first those with a slip that is known already."""
        trial = self._witnesses(claims[0])[0]
        slight = trial.exercise.ordinary and trial.errors[claims[0]] < 1e-4  # no two slips are that
        if slight or trial.exercise.case.Phi.size > _LARGEST_FOR_PAIRS:
            return
        right = {claim: trial.errors.get(claim, np.inf) for claim in claims}
        errors = {
            slip: {c: self._error((slip,), trial, c) for c in claims if c in trial.errors}
            for slip in CATALOGUE
        }
        matter = [
            slip
            for slip, each in errors.items()
            if any(e is not None and abs(e - right[c]) > 1e-9 * right[c] for c, e in each.items())
        ]
        named = [slip for cause in known for slip in cause.slips]
        closest = min(matter, key=lambda s: errors[s].get(claims[0]) or np.inf, default=None)
        pairs = sorted(combinations(matter, 2), key=lambda pair: not set(pair) & set(named))
        # Edits of the inputs come first, since a wrong formula then works on them.
        for pair in chain(pairs, ((closest, jitter) for jitter in JITTERS if closest)):
            yield tuple(sorted(pair, key=lambda slip: slip.inputs is None))

    def _find_witnesses(self, claim: Claim) -> list[Trial]:
        """Trials with numbers for this claim: wrong ones first, and ordinary ones if possible."""
        usable = [t for t in self._trials if np.isfinite(t.errors.get(claim, np.inf))]
        wrong = [t for t in usable if t.errors[claim] > TOLERANCE and not t.exercise.hard]
        wrong = wrong or [t for t in usable if Fault("value", claim) in t.faults] or usable
        wrong = [t for t in wrong if t.exercise.ordinary] or wrong
        right = [t for t in usable if t.exercise.ordinary and t.errors[claim] <= TOLERANCE]
        return wrong[:_WITNESSES] + right[:_WITNESSES]

    def _reproduces(self, slips: Slips, claim: Claim) -> bool:
        """The slips must give the function's numbers wherever they give any, and each be needed."""
        witnesses = []
        for place, trial in enumerate(self._witnesses(claim)):
            error = self._error(slips, trial, claim)
            if error is not None and error <= _allowed(trial, claim):
                witnesses.append(trial)
            elif place == 0 or not (error is None or self._is_singular(slips, trial)):
                return False

        def suffices(slip: Mistake) -> bool:
            errors = ((self._error((slip,), t, claim), _allowed(t, claim)) for t in witnesses)
            return all(error is not None and error <= allowed for error, allowed in errors)

        return len(slips) == 1 or claim in self._right or not any(map(suffices, slips))

    def _is_singular(self, slips: Slips, trial: Trial) -> bool:
        """Whether the slips leave a matrix whose inverse is all rounding, in any implementation."""
        condition = self._read(slips, trial, lambda answer: float(np.linalg.cond(answer.P)))
        return condition is None or condition > 1e10

    def _error(self, slips: Slips, trial: Trial, claim: Claim) -> float | None:
        return self._read(slips, trial, lambda answer: trial.error(claim, answer))

    def _read(self, slips: Slips, trial: Trial, read: Callable[[Answer], float]) -> float | None:
        answer = self._answer(slips, trial.exercise)
        return None if answer is None else attempt((), answer, read)


def _answer(slips: Slips, exercise: Exercise) -> Answer | None:
    first = exercise.after(slips[0])
    return None if first is None else attempt(slips[1:], first, lambda answer: answer)


def _allowed(trial: Trial, claim: Claim) -> float:
    """How close a slip must come: to rounding, and far closer than the right answer does."""
    allowed = 1e-4 if trial.single_precision else min(10 * trial.exercise.allowance, 1e-4)
    error = trial.errors[claim]
    return min(allowed, 1e-3 * error) if error > TOLERANCE else allowed
