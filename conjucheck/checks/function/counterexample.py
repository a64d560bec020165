"""A failing trial, written as code to paste into a test."""

from typing import Any

import numpy as np

from conjucheck.checks.function.quantities import expected
from conjucheck.checks.function.result import Counterexample
from conjucheck.checks.function.subject import Subject
from conjucheck.checks.function.trial import Fault, Trial

_LONGEST_PATTERN = 12
_MOST_NUMBERS = 200


def counterexample(subject: Subject, trial: Trial, fault: Fault) -> Counterexample | None:
    """None if the problem is too large to write out."""
    values = trial.reading.values(trial.exercise.right)
    literals = {name: _literal(value) for name, value in values.items()}
    if sum(text.count(",") for text in literals.values()) > _MOST_NUMBERS:
        return None
    changed = trial.call.changed[0] if fault.kind == "changes" else None
    lines = ["import numpy as np", ""]
    if changed:
        lines.append(f"{changed} = {literals[changed]}")
    lines.append(f"result = {subject.variable}(")
    order = [name for name in subject.parameters if name in literals]
    for name in dict.fromkeys([*order, *literals]):
        keyword = "" if name in subject.positional_only else f"{name}="
        lines.append(f"    {keyword}{name if name == changed else literals[name]},")
    lines.append(")")
    if changed:
        lines.append(f"np.testing.assert_array_equal({changed}, {literals[changed]})")
    claim = fault.claim
    if claim is None or claim.key is None:
        return Counterexample("\n".join(lines))

    right, scale = expected(claim.key, trial.exercise.right, slopes=claim.slopes)
    part = trial.call.parts.get(claim.path)
    got = f"np.squeeze(result{claim.path})"
    if part is None or fault.kind in ("shape", "missing"):
        lines.append(f"assert {got}.shape == {right.squeeze().shape}")
    else:
        half = trial.exercise.allowance / 2
        near_zero = (np.abs(right) < 1e-3 * scale).any()
        tolerances = f"rtol={half:.0e}" + f", atol={half * np.min(scale):.0e}" * bool(near_zero)
        lines.append(f"expected = {_numbers(right.squeeze(), 12)}")
        lines.append(f"# returned {_numbers(part.value.squeeze(), 12)}")
        lines.append(f"np.testing.assert_allclose({got}, expected, {tolerances})")
    return Counterexample("\n".join(lines), claim.name, right.copy(), part.value if part else None)


def _numbers(value: Any, digits: int) -> str:
    if np.ndim(value):
        return f"[{', '.join(_numbers(item, digits) for item in value)}]"
    number = float(f"{value:.{digits}g}") + 0.0
    if not np.isfinite(number):
        return f"{'-' * (number < 0)}np.{abs(number)}"
    return f"{number:g}" if abs(number) >= 1e6 and float(f"{number:g}") == number else repr(number)


def _literal(value: Any) -> str:
    if not isinstance(value, np.ndarray):
        return repr(value) if isinstance(value, int) else _numbers(value, 14)
    if value.size > 2 * _LONGEST_PATTERN:
        for length in range(1, _LONGEST_PATTERN):
            pattern = value.ravel()[:length]
            if np.array_equal(np.resize(pattern, value.shape), value):
                return f"np.resize({_numbers(pattern, 14)}, {value.shape})"
    if value.size > _MOST_NUMBERS:
        return "," * value.size  # never shown
    return f"np.array({_numbers(value, 14)})"
