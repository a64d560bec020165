"""One call of the function on one problem, held against the exact answer."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from conjucheck.checks.function.problems import Exercise
from conjucheck.checks.function.quantities import OUTPUTS, error, fits, size
from conjucheck.checks.function.reading import Claim, Reading
from conjucheck.checks.function.subject import Call, Subject
from conjucheck.checks.mistakes.answer import Answer

_HOPELESS = 1e-2  # with more rounding than this, a problem says nothing about the formula
_SINGLE_PRECISION = 2.0**29  # the ratio of float32's rounding to float64's


class Fault(NamedTuple):
    kind: str  # "raises", "missing", "shape", "not finite", "value" or "changes"
    claim: Claim | None = None


@dataclass(frozen=True, eq=False)
class Trial:
    reading: Reading
    exercise: Exercise
    call: Call

    @classmethod
    def run(cls, subject: Subject, reading: Reading, exercise: Exercise) -> Trial:
        return cls(reading, exercise, subject.call(reading.values(exercise.right)))

    def error(self, claim: Claim, answer: Answer) -> float:
        assert claim.key
        return error(self.call.parts[claim.path].value, claim.key, answer, slopes=claim.slopes)

    def shape(self, claim: Claim) -> tuple[int, ...]:
        assert claim.key
        return size(OUTPUTS[claim.key].shape, self.exercise.case, slopes=claim.slopes)

    @cached_property
    def errors(self) -> dict[Claim, float]:
        """For each claim that came back in the right shape, and whose exact value is defined."""
        right, parts = self.exercise.right, self.call.parts
        return {
            claim: self.error(claim, right)
            for claim in self.reading.checked
            if claim.path in parts
            and fits(parts[claim.path].value, self.shape(claim))
            and np.isfinite(getattr(right, claim.key or "")).all()
        }

    @property
    def single_precision(self) -> bool:
        return any(self.call.parts[claim.path].single_precision for claim in self.errors)

    @cached_property
    def faults(self) -> tuple[Fault, ...]:
        """What is wrong here, beyond anything that rounding could cause."""
        if self.call.raised:
            overflow = self.call.raised.startswith("Overflow") or "domain" in self.call.raised
            excused = self.exercise.hard or (overflow and self.exercise.overflows)
            return () if excused else (Fault("raises"),)
        faults = [Fault(kind, claim) for claim in self.reading.checked if (kind := self._is(claim))]
        return (*faults, *([Fault("changes")] if self.call.changed else []))

    def _is(self, claim: Claim) -> str:
        exercise, part = self.exercise, self.call.parts.get(claim.path)
        if part is None or part.blank:
            return "" if exercise.hard else "missing"
        if not fits(part.value, self.shape(claim)):
            return "shape"
        if claim not in self.errors or self.excused(claim):
            return ""
        if not np.isfinite(part.value).all():
            return "" if exercise.hard else "not finite"
        allowance = exercise.allowance
        if self.single_precision:
            allowance = exercise.rounding * _SINGLE_PRECISION
            return "value" if self.errors[claim] > allowance and allowance < 1 else ""
        return "value" if self.errors[claim] > allowance and allowance < _HOPELESS else ""

    def excused(self, claim: Claim) -> bool:
        """Whether this is an evidence that log(det(.)) or log(pdf(.)) cannot compute in float64."""
        if "evidence" not in (claim.key or "") or not self.exercise.overflows:
            return False
        # Just short of an underflow, a determinant is finite and has lost digits already.
        error = self.errors.get(claim, 0.0)
        return error == np.inf or (self.exercise.underflows_gradually and error < _HOPELESS)

    @property
    def worst(self) -> float:
        return max(self.errors.values(), default=0.0)

    @property
    def well_formed(self) -> bool:
        """Whether the call returned, and all that is checked has its shape."""
        misshapen = any(fault.kind in ("shape", "missing") for fault in self.faults)
        return not self.call.raised and not misshapen and bool(self.reading.checked)

    @property
    def right_claims(self) -> int:
        return sum(error < self.exercise.close for error in self.errors.values())

    @property
    def agrees(self) -> bool:
        """Whether the numbers are close enough to show that the function is read correctly."""
        return self.well_formed and self.right_claims == len(self.errors)
