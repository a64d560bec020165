"""What a known mistake is, and the answer that it leads to."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from enum import StrEnum
from typing import Any

from conjucheck.checks.mistakes.answer import Answer
from conjucheck.checks.mistakes.case import Case


class Part(StrEnum):
    """Where a mistake is made. Only the first two can be written into a model."""

    PRIOR = "prior"
    LIKELIHOOD = "likelihood"
    POSTERIOR = "posterior"
    PREDICTIVE = "predictive"
    EVIDENCE = "evidence"


@dataclass(frozen=True, eq=False)
class Mistake:
    """A slip: the right formulas on edited `inputs`, or a wrong `formula` for some results."""

    key: str
    part: Part
    description: str  # a clause: "the prior mean is left out"
    fix: str  # a sentence
    _: KW_ONLY
    when: Callable[[Case], object] = lambda case: True
    inputs: Callable[[Case], Case] | None = None
    formula: Callable[[Answer], dict[str, Any]] | None = None

    def make(self, answer: Answer) -> Answer:
        """The answer after this slip, or the same one where the slip cannot be made."""
        if not self.when(answer.case):
            return answer
        if self.inputs:
            answer = Answer(self.inputs(answer.case))
        return answer.but(**self.formula(answer)) if self.formula else answer


def known_noise(case: Case) -> bool:
    return case.noise_variance is not None


def one_noise(case: Case) -> bool:
    """Whether the noise is known and the same in every row."""
    return isinstance(case.noise_variance, float)


def unknown_noise(case: Case) -> bool:
    return case.noise_variance is None


def any_prior(case: Case) -> bool:
    return len(case.flat) < case.D


def inverse_gamma(case: Case) -> bool:
    return case.a0 is not None
