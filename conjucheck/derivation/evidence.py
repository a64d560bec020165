"""Shows why a step is wrong: a counterexample, and the known slip that reproduces it."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from conjucheck.derivation import probability
from conjucheck.derivation.algebra import Array
from conjucheck.derivation.compare import Claim, Mode, Outcome, attempt
from conjucheck.derivation.evaluate import Scope
from conjucheck.derivation.links import spell_variables
from conjucheck.derivation.statements import Head
from conjucheck.derivation.tree import Meaningless, Name, Node, NotUnderstood, quantity, symbol
from conjucheck.derivation.world import SMALL

if TYPE_CHECKING:
    from conjucheck.checks.mistakes import Mistake

_COMPUTED = {
    "m_N",
    "S_N",
    "A",
    "V_N",
    "after",
    "pred_mean",
    "pred_sd",
    "w_ML",
    "estimate",
    "evidence_cov",
}


def smallest(claim: Claim, outcome: Outcome) -> Outcome:
    """The same failure on a problem that is small enough to work by hand, if it shows there."""
    small = attempt(claim, [SMALL], outcome.trace.choices.picks)
    same_kind = small.holds is False and bool(small.values) == bool(outcome.values)
    return small if same_kind and small.scopes else outcome


def counterexample(claim: Claim, outcome: Outcome) -> str:
    scope = outcome.scopes[0] if outcome.scopes else claim.scope(SMALL, outcome.trace)
    world = scope.world
    lines = [f"With {world.size} rows and {world.dim} weight{'s' * (world.dim > 1)}:"]
    lines += [f"  {name} = {value}" for name, value in _inputs(claim, scope).items()]
    if not outcome.values:
        return "\n".join([*lines, outcome.reason])
    if claim.mode is Mode.EQUAL:
        left, right = map(_numbers, outcome.values[0])
        return "\n".join([*lines, f"the left side is {left}", f"the right side is {right}"])
    with np.errstate(all="ignore"):
        gaps = [a - b if claim.mode is Mode.TERM else a / b for a, b in outcome.values[:2]]
    gap = "left - right" if claim.mode is Mode.TERM else "left / right"
    variable, other = spell_variables(claim), outcome.scopes[1].world
    elsewhere = f" = {_numbers(other.w)}" if claim.variables == ("w",) else " changed"
    lines.append(
        f"{gap} is {_numbers(gaps[0])}, but {_numbers(gaps[1])} with {variable}{elsewhere}"
    )
    return "\n".join(lines)


def _inputs(claim: Claim, scope: Scope) -> dict[str, str]:
    """The values of the step's symbols, and of the data if either side is computed from them."""
    reading, words = claim.reading, claim.reading.words
    names = sorted(claim.left.names | claim.right.names)
    keys = {name: reading.key(name, claim.position) for name in names}
    skipped = _COMPUTED | {"pi", "rows", "weights"}
    shown: dict[str, Node] = {}
    for name in names:
        by_row = bool(name.sub) and name.sub[0] in "ijkn" and not keys[name]
        if keys[name] not in skipped and name.base not in ("I", r"\phi") and not by_row:
            shown[str(name)] = Node("symbol", name=name, bold=name in reading.survey.bold)
    ops = claim.left.ops | claim.right.ops
    if ops & {"density", "sum over", "product over"} or set(keys.values()) & _COMPUTED:
        target = next((b for b in "tyY" if Name(b) in reading.survey.names), "t")
        data = {"Phi": r"\Phi", "t": target, "m0": "prior mean", "S0": "prior covariance"}
        for key, default in (data | {"beta": "noise precision"}).items():
            shown.setdefault(words.spelling(key, default), quantity(key))
    if claim.subject:
        shown.setdefault(str(claim.subject.name), symbol(claim.subject.name))
    values = {}
    for label, node in shown.items():
        with suppress(NotUnderstood, Meaningless):
            values[label] = _numbers(scope.array(node))
    return values


def _numbers(array: Array) -> str:
    if array.size == 1:
        return f"{array.item():.6g}"
    if array.shape[1] == 1:
        return f"({', '.join(f'{x:.6g}' for x in array.ravel())})'"
    return "[" + "; ".join(", ".join(f"{x:.6g}" for x in row) for row in array) + "]"


def known_mistake(claim: Claim, outcome: Outcome) -> Mistake | None:
    """The slip of the catalogue that gives the very numbers of a wrong posterior or predictive."""
    if not outcome.values or claim.mode is not Mode.EQUAL or claim.assumptions.noise != "equal":
        return None
    scope = outcome.scopes[0]
    try:
        claimed = _claimed(claim, scope)
    except (NotUnderstood, Meaningless):
        return None
    if not claimed:
        return None

    import closed_form as cf
    from conjucheck.checks.mistakes import wrong_posteriors, wrong_predictive_variances
    from conjucheck.problem import Problem

    world = scope.world
    try:
        prior = cf.Gaussian(world.m0.ravel(), cov=(world.S0 + world.S0.T) / 2)
    except ValueError:  # the author's formula for the prior gives no covariance
        return None
    new = world.features[list(world.new_rows[:1])]
    problem = Problem(world.Phi, world.t.ravel(), prior, noise_precision=world.beta, Phi_star=new)

    def matches(key: str, value: Array) -> bool:
        mine = claimed[key].ravel()
        return mine.size == np.size(value) and np.allclose(mine, np.ravel(value), 1e-8, 0)

    if "var" in claimed:
        return next((m for m, v in wrong_predictive_variances(problem) if matches("var", v)), None)
    for mistake, posterior in wrong_posteriors(problem):
        if all(matches(key, getattr(posterior, key)) for key in claimed):
            return mistake
    return None


def _claimed(claim: Claim, scope: Scope) -> dict[str, Array]:
    """What the right side says of the posterior's "mean" or "cov", or of the predictive "var"."""
    left, right = claim.left.bare, claim.right.bare
    if left.op == "density" and right.op == "normal":
        normal = probability.distribution(scope, right)
        if claim.subject == claim.reading.words.w:
            return {"mean": normal.mean, "cov": normal.cov}
        return {"var": normal.cov}
    head = Head.of(left)
    if head is None:
        return {}
    # The symbol is recognised by its value, so that any name and any declaration will do.
    own = head.solved(left)
    for moment, key, exponent in (
        ("mean", "m_N", 1), ("cov", "S_N", 1), ("cov", "A", -1), ("var", "pred_sd", 2)
    ):  # fmt: skip
        value, true = scope.array(own), scope.array(quantity(key))
        if value.shape == true.shape and np.allclose(value, true):
            power = Node("power", (head.solved(right), Node("number", number=exponent)))
            return {moment: scope.array(head.solved(right) if exponent == 1 else power)}
    return {}
