"""The steps of a derivation with their statuses, and the verdict that follows from them."""

from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from conjucheck.result import Result
from conjucheck.text import printable

_PREVIEW_WIDTH = 72


class Status(StrEnum):
    OK = "ok"
    WRONG = "wrong"
    UNCHECKED = "unchecked"


@dataclass(frozen=True, kw_only=True)
class Place:
    """Where a piece of mathematics stands in the source."""

    line: int
    tag: str | None = None  # the equation's \tag, else its \label
    row: int = 1  # within the equation, from 1
    cell: int | None = None  # in a notebook; `line` then counts within the cell

    def where(self) -> str:
        """Return "line 23, equation (4), row 5"."""
        parts = [f"cell {self.cell}"] if self.cell else []
        parts.append(f"line {self.line}")
        if self.tag:
            parts.append(f"equation ({self.tag})")
        if self.row > 1:
            parts.append(f"row {self.row}")
        return ", ".join(parts)


@dataclass(frozen=True, kw_only=True)
class Step(Place):
    """One link of a chain. The first link holds both sides; later ones start at their relation."""

    latex: str  # as written
    expanded: str  # with the author's macros expanded, and no alignment marks, tags or comments
    status: Status
    reason: str = ""  # why it is wrong or unchecked; for an ok step, any remark
    variable: str | None = None  # of "+ const" and \propto
    mend: str | None = None  # one small edit, in words: "write `w^\top` for `w`"
    mended: str | None = None  # `expanded` after that edit
    counterexample: str | None = None
    mistake: str | None = None  # a key of the catalogue, only if it reproduces the step's numbers
    exempt: bool = False  # by the author's comment; the status is then "unchecked"


@dataclass(frozen=True, kw_only=True)
class Definition(Place):
    """An abbreviation of the author's, or an assumption such as a zero-mean prior."""

    name: str
    latex: str
    expanded: str
    used: bool  # by a claim that was checked


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DerivationResult(Result):
    """A checked derivation: every step in the order of the source, and how it was read."""

    kind = "derivation"

    source: str  # the file's name
    reading: str  # one sentence: the notation, the layout and the assumptions
    steps: tuple[Step, ...]
    definitions: tuple[Definition, ...]

    def evidence_text(self) -> str:
        lines = [f"Reading: {self.reading}"]
        if self.definitions:
            lines.append("Definitions:")
            lines += [f"  line {d.line}: {_preview(d.latex)}" for d in self.definitions]
        if self.steps:
            lines.append("")
        places = [self._locate(step) for step in self.steps]
        width = max(map(len, places), default=0)
        for place, step in zip(places, self.steps, strict=True):
            status = "exempt" if step.exempt else step.status
            status = status.upper() if status is Status.WRONG else status
            variable = f"  (in {step.variable})" if step.variable else ""
            lines.append(f"{place:{width}}  {status:9}  {_preview(step.latex)}{variable}")
            if step.reason and step.status is not Status.WRONG and not step.exempt:
                lines.append(f"    {step.reason}")
        return "\n".join(map(printable, lines))

    def evidence_dict(self) -> dict[str, Any]:
        counts = Counter("exempt" if step.exempt else step.status.value for step in self.steps)
        return {
            "source": self.source,
            "reading": self.reading,
            "counts": {name: counts[name] for name in (*Status, "exempt")},
            "steps": self.steps,
            "definitions": self.definitions,
        }

    def _locate(self, step: Step) -> str:
        cell = f"cell {step.cell}:" if step.cell else ""
        tag = f" ({step.tag})" if step.tag else ""
        row = f" row {step.row}" if step.row > 1 else ""
        return f"{self.source}:{cell}{step.line}{tag}{row}"


def _preview(latex: str) -> str:
    text = " ".join(latex.replace("&", " ").split())
    return text if len(text) <= _PREVIEW_WIDTH else text[: _PREVIEW_WIDTH - 3] + "..."
