"""What stops an inspection."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from conjucheck.result import Finding, Verdict


@dataclass
class Mismatch(Exception):
    """The model is not this problem, or cannot be shown to be."""

    summary: str
    findings: Sequence[Finding] = ()
    advice: str = ""
    verdict: Verdict = Verdict.FAIL
