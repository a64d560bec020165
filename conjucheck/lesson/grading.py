"""Grade a student's formula with the same checks that a researcher would use."""

import faulthandler
import json
import re
import subprocess
import sys
import traceback
from collections.abc import Sequence
from contextlib import redirect_stdout
from dataclasses import asdict, dataclass
from typing import Any

import conjucheck
from conjucheck.report import notebook_view
from conjucheck.report.pages import render
from conjucheck.result import Result, Verdict

_SOURCE_NAME = "your answer"


@dataclass(frozen=True)
class Grade:
    verdict: str
    message: str
    html: str

    def _repr_html_(self) -> str:
        return self.html


def grade_numpy(code: str, name: str, require: Sequence[str], *, seconds: float = 30) -> Grade:
    """Check the function `name` that `code` defines, which must return the keys in `require`.

    The code runs in a process of its own, so an endless loop or an exit() spares the lesson.
    It is no sandbox: the code can do whatever its author could.
    """
    request = json.dumps({"code": code, "name": name, "require": list(require), "seconds": seconds})
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=request.encode(),
            capture_output=True,
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        return _not_graded(f"Your code was still running after {seconds:g} s. Does a loop end?")
    if done.returncode or not done.stdout:
        return _not_graded("Your code stopped Python before it could be checked.")
    return Grade(**json.loads(done.stdout.splitlines()[-1]))


def grade_latex(left: str, right: str) -> Grade:
    """Check the claim `left` = `right` in Bishop's notation, where the student wrote `right`."""
    from conjucheck.derivation import check_derivation_text

    right = right.strip().strip("$")
    if "=" in right and _letters(right.partition("=")[0]) == _letters(left):
        right = right.partition("=")[2]
    if not right.strip():
        return _not_graded("Type a formula first.")
    if _letters(left) in _letters(right):
        return _not_graded("The formula may not use the very symbol that it should give.")
    try:
        claim = f"\\[ {left} = {right}\n\\]"
        return _graded(check_derivation_text(claim, notation="bishop", source=_SOURCE_NAME))
    except ValueError as error:
        return _not_graded(str(error))


def _letters(latex: str) -> str:
    r"""Drop fonts, braces and spaces: \mathbf{m}_{N} becomes m_N."""
    return re.sub(r"\\(math[a-z]+|boldsymbol|bm|bf|vec)(?![a-z])|[{}\s]", "", latex)


def _graded(result: Result) -> Grade:
    return Grade(result.verdict.value, result.summary, notebook_view(result))


def _not_graded(message: str) -> Grade:
    return Grade(Verdict.INCONCLUSIVE.value, message, render("ungraded.html", message=message))


def _run(code: str, name: str, require: list[str], seconds: float) -> Grade:
    faulthandler.dump_traceback_later(2 * seconds, exit=True)  # should the lesson be killed first
    import numpy

    namespace: dict[str, Any] = {"np": numpy, "__name__": "answer"}
    try:
        exec(compile(code, _SOURCE_NAME, "exec"), namespace)
        if not callable(namespace.get(name)):
            return _not_graded(f"Define a function called `{name}`.")
        return _graded(conjucheck.check_function(namespace[name], require=tuple(require)))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f"Line {frame.lineno}: " for frame in frames if frame.filename == _SOURCE_NAME]
        return _not_graded(f"{''.join(lines[-1:])}{type(error).__name__}: {error}")


if __name__ == "__main__":
    with redirect_stdout(sys.stderr):
        grade = _run(**json.load(sys.stdin))
    print(f"\n{json.dumps(asdict(grade))}")
