"""The result of checking a function."""

from dataclasses import dataclass
from typing import Any, Literal

from conjucheck.checks.mistakes.case import Array
from conjucheck.result import Result
from conjucheck.text import table

type Status = Literal["right", "wrong", "unchecked"]


@dataclass(frozen=True)
class Binding:
    """How one of the user's names was read."""

    side: Literal["input", "output"]
    name: str
    key: str
    meaning: str


@dataclass(frozen=True)
class OutputCheck:
    name: str
    key: str | None
    meaning: str
    status: Status
    error: float | None  # the largest relative error on the well-conditioned problems
    failures: int
    problems: int


@dataclass(frozen=True)
class Counterexample:
    code: str  # fails for this function and passes for a right one
    output: str | None = None  # None for an exception or a changed input
    expected: Array | None = None
    got: Array | None = None


@dataclass(frozen=True)
class HardProblem:
    """A problem on which the function lost digits that rounding may cost an honest formula."""

    problem: str
    digits: float | None  # those left in the worst output; None if there was no answer
    message: str


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class FunctionResult(Result):
    kind = "function"

    reading: tuple[Binding, ...]
    outputs: tuple[OutputCheck, ...]
    problems: int
    holds: tuple[str, ...] = ()  # conditions under each of which a wrong function is right
    counterexample: Counterexample | None = None
    stability: tuple[HardProblem, ...] = ()

    def evidence_text(self) -> str:
        inputs = [(b.name, b.key, b.meaning) for b in self.reading if b.side == "input"]
        outputs = [
            (
                o.name,
                o.key or "",
                o.meaning,
                _status(o),
                "" if o.error is None else f"{o.error:.1e}",
            )
            for o in self.outputs
        ]
        hard = [(problem.problem, problem.message) for problem in self.stability]
        tables = (
            (("Input", "Read as", ""), inputs, 3),
            (("Output", "Read as", "", "Result", "Largest error"), outputs, 4),
            (("Stability, apart from the verdict", ""), hard, 2),
        )
        return "\n\n".join(table(head, rows, left=left) for head, rows, left in tables if rows)

    def evidence_dict(self) -> dict[str, Any]:
        names = ("reading", "outputs", "problems", "holds", "counterexample", "stability")
        return {name: getattr(self, name) for name in names}


def _status(output: OutputCheck) -> str:
    if output.status == "wrong":
        return f"WRONG on {output.failures} of {output.problems}"
    return output.status
