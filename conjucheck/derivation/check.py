"""The doors of the derivation checker, and the result that they put together."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from conjucheck.derivation.blame import assign_blame
from conjucheck.derivation.choice import best_reading
from conjucheck.derivation.exemptions import exempt_parts
from conjucheck.derivation.reading import Document, Reading
from conjucheck.derivation.result import DerivationResult, Status, Step
from conjucheck.derivation.source import Source
from conjucheck.derivation.statements import read_statements
from conjucheck.derivation.steps import Writer
from conjucheck.derivation.survey import Survey
from conjucheck.derivation.vocabulary import user_symbols
from conjucheck.errors import InputError, did_you_mean
from conjucheck.notation import NOTATIONS
from conjucheck.result import Blame, Finding, Verdict
from conjucheck.text import counted, printable


def check_derivation(
    path: str | os.PathLike[str],
    *,
    notation: str | None = None,
    symbols: Mapping[str, str] | None = None,
) -> DerivationResult:
    r"""Check each step of the derivation in a .tex, Markdown, text or notebook file.

    `notation` is "bishop", "rasmussen" (inputs as columns), "rasmussen-rows" or "statistics";
    by default the document's declarations and shapes choose. `symbols` maps further symbols to
    quantities of the regression, as in {r"\Omega": "A"}.
    """
    result = _check(Source.from_file(Path(path)), notation, symbols or {})
    options = ["--notation", notation] if notation else []
    for latex, key in (symbols or {}).items():
        options += ["--symbol", f"{latex}={key}"]
    return replace(result, replay=shlex.join(["conjucheck", "derivation", str(path), *options]))


def check_derivation_text(
    text: str,
    *,
    notation: str | None = None,
    symbols: Mapping[str, str] | None = None,
    source: str = "<text>",
    explain: bool = True,
) -> DerivationResult:
    """Like `check_derivation`, for a string. With no $ or display in it, each line is a formula.

    With `explain=False` the statuses are the same, but no mend or counterexample is sought.
    """
    if not isinstance(text, str):
        raise InputError(f"text: expected a string, got {type(text).__name__}.")
    return _check(Source.from_text(text, source), notation, symbols or {}, explain=explain)


def _check(
    source: Source, notation: str | None, symbols: Mapping[str, str], *, explain: bool = True
) -> DerivationResult:
    if notation is not None and notation not in NOTATIONS:
        raise InputError(
            f"notation: expected one of {', '.join(NOTATIONS)}, got {notation!r}."
            + did_you_mean(str(notation), NOTATIONS)
        )
    mapped = user_symbols(symbols)
    statements = read_statements(source)
    document = Document(
        source, Survey(statements), notation, mapped, exempt_parts(source, statements)
    )
    with np.errstate(all="ignore"):  # a wrong formula may overflow; comparisons allow for that
        writer = Writer(assign_blame(*best_reading(document)), explain=explain)
        steps = writer.steps()
    verdict, summary, advice = _verdict(steps, writer.has_claim)
    return DerivationResult(
        verdict=verdict,
        blame=Blame.DERIVATION if verdict is Verdict.FAIL else None,
        subject=f"Derivation in {printable(source.name)}",
        summary=summary,
        advice=advice,
        findings=tuple(_finding(step, source) for step in steps if step.status is Status.WRONG),
        not_checked=tuple(f"the included file {printable(name)}" for name in source.inclusions),
        source=source.name,
        reading=_describe(writer.reading),
        steps=steps,
        definitions=writer.definitions(),
    )


def _verdict(steps: Sequence[Step], has_claim: bool) -> tuple[Verdict, str, str]:
    """The verdict, its summary and what to do next."""
    exempt = sum(step.exempt for step in steps)
    wrong, ok = (sum(s.status is status for s in steps) for status in (Status.WRONG, Status.OK))
    unchecked = len(steps) - wrong - ok - exempt
    counts = {"wrong": wrong, "unchecked": unchecked, "exempted by the author": exempt, "ok": ok}
    tally = ", ".join(f"{count:,} {status}" for status, count in counts.items() if count)
    summary = f"{counted(len(steps), 'step')}: {tally}."
    if wrong:
        return Verdict.FAIL, summary, ""
    if unchecked:
        advice = (
            "Define or map each unknown symbol (--symbol), or exempt a line with the comment "
            '"% conjucheck: skip".'
        )
        return Verdict.INCONCLUSIVE, summary, advice
    if has_claim:
        return Verdict.PASS, summary, ""
    summary = "There is no claim to check" + (f" among {summary}" if steps else ".")
    return Verdict.INCONCLUSIVE, summary, "A claim is an equation in $...$ or in a display."


def _finding(step: Step, source: Source) -> Finding:
    message = f"{source.name}, {step.where()}: {step.reason}."
    if step.mend:
        message += f" To mend it, {step.mend}."
    code = "\n".join(map(printable, (step.counterexample or "").splitlines()))
    return Finding(printable(message), step.mistake, code)


def _describe(reading: Reading) -> str:
    survey = reading.survey
    names = {name for tree in reading.trees.values() for name in tree.names}
    parts = reading.words.describe(lambda name: name in names and not reading.bindings.get(name))
    assumed = dict.fromkeys(
        str(reading.assumptions[s.position]) for s in survey.statements if len(s.parts) > 1
    )
    return "; ".join([*parts, *filter(None, [", then ".join(assumed)])]) + "."
