"""Does one relation hold? It is tried on random problems, in each way that it can be read."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np

from conjucheck.derivation import algebra, probability
from conjucheck.derivation.algebra import Array, Singular, Value
from conjucheck.derivation.assumptions import Assumptions
from conjucheck.derivation.evaluate import Scope, Trace
from conjucheck.derivation.limits import MAX_OPERATIONS
from conjucheck.derivation.reading import Reading
from conjucheck.derivation.tree import Meaningless, Name, Node, NotUnderstood
from conjucheck.derivation.vocabulary import Choice, Choices
from conjucheck.derivation.world import SIZES, World, random_world

TOLERANCE = 1e-8  # relative; rounding stays below 1e-12 on our problems
_LOOSE_TOLERANCE = 1e-6  # for what is found by finite differences
_MAX_ATTEMPTS = 24


type _Memo = dict[Hashable, tuple[Value, dict[Hashable, Choice]]]


class Mode(StrEnum):
    EQUAL = "equal"
    TERM = "up to a term"
    FACTOR = "up to a factor"
    AFFINE = "up to a term and a positive factor"


@dataclass(frozen=True)
class Claim:
    """left = right, perhaps up to a term or a factor that is free of the variables."""

    left: Node
    right: Node
    reading: Reading
    position: int
    assumptions: Assumptions
    mode: Mode = Mode.EQUAL
    variables: tuple[str, ...] = ()  # among "w", "t", "new", "alpha" and "beta"
    subject: Node | None = None
    prepare: Callable[[Scope], Scope] | None = None  # moves to the place where it is claimed
    picks: Mapping[Hashable, int] = field(default_factory=dict)  # ambiguities already settled
    memo: _Memo | None = None  # values of the sides, for a search that edits one of them

    def scope(self, size: tuple[int, int], trace: Trace) -> Scope:
        assumed = self.assumptions
        dim = 1 if self.reading.words.single_weight else size[1]
        world = random_world(size[0], dim, assumed.zero_mean, assumed.isotropic, assumed.noise)
        scope = Scope(self.reading, self.position, world, trace, self.subject)
        if cov := assumed.stated_cov:
            scope = scope.on(replace(world, stated_cov=lambda other: scope.on(other)(cov)))
        return self.prepare(scope) if self.prepare else scope


@dataclass(frozen=True)
class Outcome:
    holds: bool | None  # None if it could not be told
    reason: str = ""
    trace: Trace = field(default_factory=Trace)
    obstacle: Exception | None = None
    scopes: Sequence[Scope] = ()  # where it failed
    values: Sequence[tuple[Array, Array]] = ()  # of the two sides there


def examine(
    claim: Claim, sizes: Sequence[tuple[int, int]] = SIZES, attempts: int = _MAX_ATTEMPTS
) -> Outcome:
    """A claim holds if it does with one set of answers to its ambiguities, on every problem."""
    outcomes: list[Outcome] = []
    queue = [claim.picks]
    for picks in queue:  # which grows, breadth first, with each question that an attempt meets
        outcome = attempt(claim, sizes, picks)
        if outcome.holds:
            return outcome
        outcomes.append(outcome)
        for question, choice in outcome.trace.choices.asked.items():
            others = ({**picks, question: answer} for answer in range(1, len(choice.options)))
            if question not in picks:
                queue += [other for other in others if other not in queue]
        del queue[attempts:]
    # Report the reading that came closest: shapes that fit, or else the likeliest.
    if outcomes[0].holds is None and not any(outcome.values for outcome in outcomes):
        return outcomes[0]
    return min(outcomes, key=lambda outcome: (not outcome.values, outcome.holds is None))


def attempt(
    claim: Claim, sizes: Sequence[tuple[int, int]], picks: Mapping[Hashable, int]
) -> Outcome:
    trace = Trace(Choices(picks))
    scopes: list[Scope] = []
    try:
        for size in sizes:
            scopes = [claim.scope(size, trace)]
            if claim.mode is not Mode.EQUAL:
                scopes += [scopes[0].on(_varied(scopes[0].world, claim, turn)) for turn in (1, 2)]
            values = [_sides(claim, scope, turn) for turn, scope in enumerate(scopes)]
            if not _agree(claim, values):
                return Outcome(False, "", trace, None, scopes, values)
    except NotUnderstood as obstacle:
        return Outcome(None, str(obstacle), trace, obstacle)
    except Meaningless as error:
        return Outcome(False, str(error), trace, error, scopes)
    except (ArithmeticError, ValueError, RecursionError) as error:
        return Outcome(None, "it cannot be evaluated in floating point", trace, error)
    return Outcome(True, "", trace)


def _varied(world: World, claim: Claim, turn: int) -> World:
    for variable in claim.variables:
        world = world.varied(variable, turn)
    return world


def _sides(claim: Claim, scope: Scope, turn: int) -> tuple[Array, Array]:
    scope.trace.allowed = scope.trace.operations + MAX_OPERATIONS
    sides = (claim.left.bare, claim.right.bare)
    if all(side.op in ("density", "normal") for side in sides):
        # A lone N(m, S) is of the chain's subject, whatever its size.
        marked = [replace(side, name=Name("~")) if side.op == "normal" else side for side in sides]
        normals = [probability.distribution(scope, side) for side in marked]
        try:
            return algebra.align(normals[0].density(), normals[1].density(), "")
        except Singular:
            moments = [np.hstack([normal.mean, normal.cov]) for normal in normals]
            return algebra.align(moments[0], moments[1], "the mean and covariance are")
    values: list[Value] = []
    error = None
    for side in sides:
        try:
            values.append(_value(claim, side, scope, turn))
        except Meaningless as found:
            error = error or found
            found.side = side
    if error:
        raise error
    return algebra.align(values[0], values[1], "the sides are")


def _value(claim: Claim, side: Node, scope: Scope, turn: int) -> Value:
    if claim.memo is None:
        return scope(side)
    asked = scope.trace.choices.asked
    key = side, scope.world.size, turn, frozenset(scope.trace.choices.picks.items())
    if key not in claim.memo:
        claim.memo[key] = scope(side), dict(asked)
    value, questions = claim.memo[key]
    asked.update(questions)
    return value


def _agree(claim: Claim, values: Sequence[tuple[Array, Array]]) -> bool:
    left, right = (np.array([pair[side] for pair in values]) for side in (0, 1))
    sizes = np.abs(left).max(), np.abs(right).max()
    if not np.isfinite(sizes).all():
        if np.isfinite(sizes).any():
            return False
        raise NotUnderstood("both sides overflow")
    ops = claim.left.ops | claim.right.ops
    tolerance = _LOOSE_TOLERANCE if ops & {"derivative", "lim"} else TOLERANCE
    if claim.mode is Mode.EQUAL:
        if not any(sizes) and ops & {"exp", "density", "normal"} and "derivative" not in ops:
            raise NotUnderstood("both sides underflow")
        scale = 1 if claim.left.is_zero or claim.right.is_zero else max(sizes)
        return bool(np.abs(left - right).max() <= tolerance * scale)
    if all(np.abs(side - side[0]).max() <= 1e-12 * np.abs(side).max() for side in (left, right)):
        raise Unvarying
    if claim.mode is Mode.TERM:
        gaps = left - right
        return bool(np.abs(gaps - gaps[0]).max() <= tolerance * max(sizes))
    if claim.mode is Mode.AFFINE:
        slopes = (left[1:] - left[0]) / (right[1:] - right[0])
        return bool(slopes.min() > 0 and np.ptp(slopes) <= 100 * tolerance * slopes.max())
    first = np.unravel_index(np.abs(right[0]).argmax(), right[0].shape)
    factor = left[0][first] / right[0][first]
    if not np.isfinite(factor) or factor == 0 or (factor < 0 and ops & {"exp", "normal"}):
        return False
    errors = np.abs(left - factor * right).max(axis=(1, 2))
    return bool(np.all(errors <= tolerance * np.abs(left).max(axis=(1, 2))))


class Unvarying(NotUnderstood):
    """Neither side depends on the variable, so "+ const" and "proportional" say nothing."""
