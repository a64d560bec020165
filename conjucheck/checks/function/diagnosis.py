"""Which known mistakes reproduce a function's wrong numbers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, combinations
from typing import NamedTuple

import numpy as np

from conjucheck.checks.function.reading import Claim
from conjucheck.checks.function.trial import Fault, Trial
from conjucheck.checks.mistakes import CATALOGUE, Mistake
from conjucheck.checks.mistakes.answer import Answer
from conjucheck.checks.mistakes.catalogue import attempt
from conjucheck.checks.mistakes.formulas import JITTERS
from conjucheck.checks.mistakes.likelihood import row_mistakes

type Slips = tuple[Mistake, ...]

_WITNESSES = 8  # problems on which a slip has to reproduce the numbers
_LARGEST_FOR_PAIRS = 5_000  # entries of Phi


class Cause(NamedTuple):
    slips: Slips
    claims: tuple[Claim, ...]


class Diagnosis:
    def __init__(self, trials: Sequence[Trial]) -> None:
        self._trials = trials
        self._answers: dict[tuple[Trial, Slips], Answer | None] = {}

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
        best = None
        for slips in candidates:
            explained = tuple(claim for claim in claims if self._reproduces(slips, claim))
            if len(explained) > (len(best.claims) if best else 0):
                best = Cause(slips, explained)
                if explained == claims:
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
        if trial.exercise.case.Phi.size > _LARGEST_FOR_PAIRS:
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

    def _witnesses(self, claim: Claim) -> list[Trial]:
        """Trials with numbers for this claim: wrong ones first, and ordinary ones if possible."""
        usable = [t for t in self._trials if np.isfinite(t.errors.get(claim, np.inf))]
        wrong = [t for t in usable if t.errors[claim] > 1e-9 and not t.exercise.hard]
        wrong = wrong or [t for t in usable if Fault("value", claim) in t.faults] or usable
        wrong = [t for t in wrong if t.exercise.ordinary] or wrong
        right = [t for t in usable if t.exercise.ordinary and t.errors[claim] <= 1e-9]
        return wrong[:_WITNESSES] + right[:_WITNESSES]

    def _reproduces(self, slips: Slips, claim: Claim) -> bool:
        """The slips must give the function's numbers wherever they give any."""
        for place, trial in enumerate(self._witnesses(claim)):
            error = self._error(slips, trial, claim)
            if error is None and place > 0:
                continue
            allowed = 1e-4 if trial.single_precision else min(10 * trial.exercise.allowance, 1e-4)
            if trial.errors[claim] > 1e-9:
                allowed = min(allowed, 1e-3 * trial.errors[claim])
            if error is None or error > allowed:
                return False
        return True

    def _error(self, slips: Slips, trial: Trial, claim: Claim) -> float | None:
        answer = self._answer(slips, trial)
        return answer and attempt((), answer, lambda answer: trial.error(claim, answer))

    def _answer(self, slips: Slips, trial: Trial) -> Answer | None:
        if not slips:
            return trial.exercise.right
        if (trial, slips) not in self._answers:
            before = self._answer(slips[:-1], trial)
            self._answers[trial, slips] = before and attempt(slips[-1:], before, lambda a: a)
        return self._answers[trial, slips]
