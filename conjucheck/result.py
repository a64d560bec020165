"""What every check returns. Each kind of check adds its evidence in a subclass."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, is_dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

SCHEMA_VERSION = 1


class Verdict(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"


class Blame(StrEnum):
    DERIVATION = "derivation"
    MODEL = "model"
    SAMPLER = "sampler"
    DRAWS = "draws"  # draws that exist already: model and sampler cannot be told apart


@dataclass(frozen=True)
class Finding:
    """One thing that is wrong or in doubt, in the user's terms."""

    message: str
    mistake: str | None = None  # a key of the catalogue, only if it reproduces the user's numbers
    code: str = ""  # shown verbatim, such as a counterexample to paste into a test


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result:
    """A verdict with its reasons. True only for a pass."""

    kind: ClassVar[str]

    verdict: Verdict
    subject: str  # what was checked, as a title
    summary: str  # one sentence: what was ruled out, or what is wrong
    blame: Blame | None = None
    advice: str = ""  # what to do next
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()  # choices made for the user, such as a default prior
    not_checked: tuple[str, ...] = ()
    replay: str = ""  # a command or call that gives this result again
    seed: int | None = None
    versions: Mapping[str, str] = field(default_factory=dict)

    def evidence_text(self) -> str:
        """The terminal's view of the evidence, printed above the verdict."""
        return ""

    def evidence_dict(self) -> dict[str, Any]:
        """The keys that this kind of check adds to `to_dict`."""
        return {}

    def to_dict(self) -> dict[str, Any]:
        """The content of result.json: strict JSON, with null for a number that is not finite."""
        common = {
            "schema_version": SCHEMA_VERSION,
            "kind": self.kind,
            "verdict": self.verdict,
            "blame": self.blame,
            "subject": self.subject,
            "summary": self.summary,
            "advice": self.advice,
            "findings": self.findings,
            "notes": self.notes,
            "not_checked": self.not_checked,
            "replay": self.replay,
            "seed": self.seed,
            "versions": self.versions,
        }
        return {key: jsonable(value) for key, value in (common | self.evidence_dict()).items()}

    def save_report(self, folder: str | os.PathLike[str]) -> Path:
        """Write index.html, result.json and any draws.nc into `folder`; return the page's path."""
        from conjucheck.report import save_report

        return save_report(self, Path(folder))

    def __bool__(self) -> bool:
        return self.verdict is Verdict.PASS

    def __str__(self) -> str:
        lines = [self.subject, *self.notes]
        if evidence := self.evidence_text():
            lines += ["", evidence]
        if self.not_checked:
            lines += ["", f"Not checked: {'; '.join(self.not_checked)}."]
        blame = f" ({self.blame})" if self.blame else ""
        lines += ["", f"{self.verdict.upper()}{blame}: {self.summary}"]
        for finding in self.findings:
            lines.append(f"  - {finding.message}")
            lines += [f"      {line}".rstrip() for line in finding.code.splitlines()]
        if self.advice and not self:
            lines.append(self.advice)
        if self.replay and not self:
            lines.append(f"Replay: {self.replay}")
        return "\n".join(lines)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.verdict}: {self.summary}>"

    def _repr_html_(self) -> str:
        from conjucheck.report import notebook_view

        return notebook_view(self)


def jsonable(value: Any) -> Any:
    """Turn dataclasses, arrays and enums into what strict JSON can hold."""
    if is_dataclass(value) and not isinstance(value, type):
        return jsonable(asdict(value))
    if isinstance(value, np.ndarray | np.generic):
        return jsonable(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [jsonable(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, StrEnum) else value
