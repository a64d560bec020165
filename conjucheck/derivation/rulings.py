"""Walks each chain, and tells the link that brings an error in from those that carry it along."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from conjucheck.derivation.chains import Relation
from conjucheck.derivation.compare import Claim, Outcome, Unvarying, examine
from conjucheck.derivation.doubts import doubt, excuse, unmatched_prior
from conjucheck.derivation.links import (
    Link,
    claims,
    describes_inputs,
    hides_a_relation,
    is_aside,
    spell_variables,
)
from conjucheck.derivation.occasions import (
    as_general_identity,
    beyond_assumptions,
    in_the_limit,
    is_stationarity,
    occasions,
)
from conjucheck.derivation.reading import Binding, Reading
from conjucheck.derivation.statements import Statement
from conjucheck.derivation.tree import Meaningless
from conjucheck.derivation.world import SIZES

_PLAIN = ("quantity", "mean of", "cov of")  # a symbol declared as it is, not scaled or inverted

type Sizes = Sequence[tuple[int, int]]


class Kind(Enum):
    HOLDS = auto()
    RETURNS = auto()  # to the truth, after a broken link
    BROKEN = auto()
    INHERITS = auto()  # false, but a sound consequence of an error elsewhere
    UNCHECKED = auto()
    EXEMPT = auto()
    DEFINES = auto()


@dataclass(frozen=True)
class Ruling:
    link: Link
    kind: Kind
    reason: str = ""
    claim: Claim | None = None
    outcome: Outcome | None = None
    origin: int = 0  # the side that the link was compared with
    doubt: str = ""  # why a broken link may be our misreading, unless a small edit mends it
    fallback: Claim | None = None  # the link against the last sound side, if that is another
    direct: Claim | None = None  # the link against its neighbour, if it returns to the truth

    @property
    def bindings(self) -> set[Binding]:
        return self.outcome.trace.bindings if self.outcome else set()

    @property
    def is_checked(self) -> bool:
        return self.kind in (Kind.HOLDS, Kind.RETURNS, Kind.BROKEN, Kind.INHERITS)


def rule(reading: Reading, statements: Iterable[Statement], sizes: Sizes = SIZES) -> list[Ruling]:
    return [ruling for statement in statements for ruling in _walk(reading, statement, sizes)]


def _walk(reading: Reading, statement: Statement, sizes: Sizes) -> Iterable[Ruling]:
    parts, exempt = statement.parts, reading.document.exempt
    if len(parts) == 1 and hides_a_relation(statement):
        kind = Kind.EXEMPT if parts[0] in exempt else Kind.UNCHECKED
        yield Ruling(Link(statement, 0), kind, parts[0].obstacle)
    sound = 0  # the last side that agrees with the first
    astray = False  # whether a broken link lies between it and the present one
    for index in range(1, len(parts)):
        link = Link(statement, index)
        if link.part in exempt:
            yield Ruling(link, Kind.EXEMPT)
            continue
        if link.part in reading.definitions:
            yield Ruling(link, Kind.DEFINES)
            sound = index
            continue
        if reading.premises.get(link.part) == "assumption":
            if link.part.is_listing or (link.part.tree and link.part.tree.is_zero):
                yield Ruling(link, Kind.HOLDS)
                continue
        elif is_aside(link, reading) or is_stationarity(link):
            continue
        ruling = _judge(link, index - 1, reading, sizes)
        previous_has_no_value = _fault_is_on_the_left(ruling, reading)
        if ruling.kind is not Kind.HOLDS and sound < index - 1:
            ruling = _bridge(ruling, sound, astray, previous_has_no_value, reading, sizes)
        if ruling.kind is not Kind.HOLDS and describes_inputs(link, reading):
            if ruling.kind is not Kind.BROKEN or "call" in reading.trees[statement.parts[0]].ops:
                continue
            ruling = replace(ruling, kind=Kind.UNCHECKED, reason="it does not hold of our inputs")
        yield ruling
        if ruling.kind is Kind.RETURNS or (ruling.kind is Kind.HOLDS and ruling.origin == sound):
            sound, astray = index, False
        elif (index == 1 and previous_has_no_value) or (
            link.relation in _NO_EQUALITIES and ruling.kind is not Kind.BROKEN
        ):
            sound = index
        else:
            astray |= ruling.kind is Kind.BROKEN


_NO_EQUALITIES = (Relation.TENDS, Relation.APPROXIMATE, Relation.OTHER)


def _fault_is_on_the_left(ruling: Ruling, reading: Reading) -> bool:
    left = reading.trees.get(ruling.link.before)
    obstacle = ruling.outcome.obstacle if ruling.outcome else None
    return left is None or (isinstance(obstacle, Meaningless) and obstacle.side is left.bare)


def _bridge(
    direct: Ruling, sound: int, astray: bool, unusable: bool, reading: Reading, sizes: Sizes
) -> Ruling:
    """Compare a side that does not follow from its neighbour with the last sound side."""
    bridged = _judge(direct.link, sound, reading, sizes)
    if bridged.kind is Kind.HOLDS:
        if astray:
            reason = "it returns to the last sound line"
            outcome = direct.outcome or bridged.outcome
            return replace(
                bridged, kind=Kind.RETURNS, reason=reason, direct=direct.claim, outcome=outcome
            )
        return bridged
    if direct.kind is Kind.BROKEN and not unusable:
        return replace(direct, fallback=bridged.claim)
    if bridged.kind is Kind.BROKEN and not astray:
        gap = "it differs from the last side that could be read, but the one between could not"
        return replace(bridged, doubt=gap)
    return bridged if unusable else direct


def _judge(link: Link, origin: int, reading: Reading, sizes: Sizes) -> Ruling:
    for part in (link.part, link.statement.parts[origin]):
        if part.tree is None:
            return Ruling(link, Kind.UNCHECKED, part.obstacle)
    if link.relation is Relation.OTHER:
        return Ruling(link, Kind.UNCHECKED, "only equalities and proportionalities are checked")
    candidates, remark = list(claims(link, origin, reading)), ""
    spanned = (Link(link.statement, index) for index in range(link.index, origin, -1))
    if arrow := next((other for other in spanned if other.relation is Relation.TENDS), None):
        limit = next(in_the_limit(candidates[0], arrow), None)
        if limit is None:
            return Ruling(link, Kind.UNCHECKED, "no limit is written on or near the arrow")
        candidates, remark = [limit.claim], limit.remark

    tried: list[tuple[Claim, Outcome]] = []
    for claim in candidates:
        outcome = examine(claim, sizes)
        if outcome.holds and (not tried or _every_term_varies(claim, sizes)):
            if (general := beyond_assumptions(claim, link)) and not examine(general, sizes).holds:
                remark = "it holds only for the zero prior mean that an earlier section assumed"
                return Ruling(link, Kind.UNCHECKED, remark, claim, outcome, origin)
            if reason := unmatched_prior(link, claim):
                return Ruling(link, Kind.UNCHECKED, reason, claim, outcome, origin)
            return Ruling(link, Kind.HOLDS, remark, claim, outcome, origin)
        tried.append((claim, outcome))
    claim, outcome = next((pair for pair in tried if pair[1].holds is False), tried[0])

    others = [] if outcome.holds is None else list(occasions(claim, link))
    for occasion in [*others, *as_general_identity(claim)]:
        if (found := examine(occasion.claim, sizes)).holds:
            kind = Kind.HOLDS if occasion.settles else Kind.UNCHECKED
            return Ruling(link, kind, occasion.remark, occasion.claim, found, origin)
        if occasion.is_meant and found.values and not claim.prepare:
            claim, outcome = occasion.claim, found
    if outcome.holds is not False:
        reason = outcome.reason
        if isinstance(outcome.obstacle, Unvarying):
            reason = f"neither side depends on {spell_variables(claim)}"
        return Ruling(link, Kind.UNCHECKED, reason, claim, outcome, origin)
    if reason := excuse(link, claim, outcome):
        return Ruling(link, Kind.UNCHECKED, reason, claim, outcome, origin)
    return Ruling(
        link, Kind.BROKEN, outcome.reason, claim, outcome, origin, doubt(link, claim, outcome)
    )


def _every_term_varies(claim: Claim, sizes: Sizes) -> bool:
    """An author who keeps a term means a variable on which that term depends."""
    if claim.variables == ("t", "new"):
        return True
    side = claim.right.bare
    terms = side.args if side.op in ("sum", "product") else (side,)
    return not any(
        isinstance(examine(replace(claim, left=term, right=term), sizes[:1]).obstacle, Unvarying)
        for term in terms
        if any(
            claim.reading.key(name, claim.position) not in ("rows", "weights", "pi")
            for name in term.names
        )
    )


def used_bindings(rulings: Iterable[Ruling]) -> set[Binding]:
    """The author's symbols on which some checked claim rests, other than their own declaration."""
    return {
        binding
        for ruling in rulings
        if ruling.is_checked
        for binding in ruling.bindings
        if binding.part is not ruling.link.part
    }


def unused_declarations(ruling: Ruling, used: set[Binding], reading: Reading) -> list[Binding]:
    """A declaration is true by construction, so it says nothing unless its symbols recur."""
    return [
        binding
        for binding in ruling.bindings - used
        if binding.declared
        and not (binding.key == reading.words.keys.get(binding.name) and binding.body.op in _PLAIN)
    ]
