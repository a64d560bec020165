"""Decides which broken links are the author's errors, and finds a mend for each of those."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np

from conjucheck.derivation import algebra, probability
from conjucheck.derivation.algebra import Array
from conjucheck.derivation.calculus import Quadratic, log_of
from conjucheck.derivation.compare import Claim, Mode, examine
from conjucheck.derivation.evaluate import Scope
from conjucheck.derivation.links import Link, mode_of
from conjucheck.derivation.mends import Edit, find_edit, inverse_of, inversions
from conjucheck.derivation.occasions import occasions
from conjucheck.derivation.reading import Binding, Reading
from conjucheck.derivation.rulings import Kind, Ruling, rule
from conjucheck.derivation.statements import Head
from conjucheck.derivation.tree import Meaningless, Name, Node, NotUnderstood
from conjucheck.derivation.vocabulary import SCALES

_MAX_SEARCHES = 20  # a document with more errors than this is of another model
_MAX_SWAPS = 24
_SEARCH_OPERATIONS = 100_000


@dataclass
class Blame:
    reading: Reading
    rulings: list[Ruling]
    causes: dict[Link, Link] = field(default_factory=dict)  # of the links that inherit an error
    searches: dict[Link, Callable[[], Edit | str | None]] = field(default_factory=dict)

    def mend(self, link: Link) -> Edit | str | None:
        """The search is the slow part of a check, so it waits until its answer is needed."""
        return self.searches[link]() if link in self.searches else None

    def has_slip(self, link: Link) -> bool:
        return _is_telling(self.mend(link))


def assign_blame(reading: Reading, rulings: list[Ruling]) -> Blame:
    blame = Blame(reading, rulings)
    searches = 0
    for position, ruling in enumerate(rulings):
        if blame.rulings[position].kind is not Kind.BROKEN:
            continue
        link = ruling.link
        earlier = [r for r in blame.rulings[:position] if r.kind is Kind.BROKEN][-5:]
        causes = (
            r
            for r in earlier
            if _uses_side_of(ruling, r) or _meets_prior(ruling, r) or _follows(ruling, r, rulings)
        )
        if cause := next(causes, None):
            _inherit(blame, position, cause.link)
            continue
        if (searches := searches + 1) <= _MAX_SEARCHES:
            blame.searches[link] = cache(partial(_mend, ruling))
            if _blame_a_definition(blame, ruling):
                continue
        if cause := next((r for r in earlier if _same_slip(link, r, blame)), None):
            _inherit(blame, position, cause.link)
            continue
        premise = _broken_premise(ruling, earlier, reading)
        redefines = _redefines(ruling, reading)
        doubt = ruling.doubt or _doubt(ruling, rulings, reading)
        if not (premise or redefines or doubt) or blame.has_slip(link):
            continue
        if premise:
            _inherit(blame, position, premise.link)
        elif redefines:
            redefined = reading.redefined | {link.part}
            again = Reading(reading.document, reading.choices.picks, redefined=redefined)
            return assign_blame(again, rule(again, reading.survey.statements))
        else:
            blame.rulings[position] = replace(ruling, kind=Kind.UNCHECKED, reason=doubt)
    return blame


def _uses_side_of(ruling: Ruling, cause: Ruling) -> bool:
    """Tell whether the claim uses a name that a chain gave to its wrong side, as in a = b =: c."""
    named = any(binding.part is cause.link.part for binding in ruling.bindings)
    # A side that lacks only its normalising constant still gives its symbols their meaning.
    return named and not (cause.claim and _loosening(cause.claim))


def _meets_prior(ruling: Ruling, cause: Ruling) -> bool:
    """Tell whether the claim has no value only because the prior's stated covariance has none."""
    cov = ruling.claim.assumptions.stated_cov if ruling.claim else None
    if not (cov and cause.claim and ruling.reason and ruling.reason == cause.reason):
        return False
    return any(node is cov for node in cause.claim.right.walk())


def _broken_premise(ruling: Ruling, earlier: Sequence[Ruling], reading: Reading) -> Ruling | None:
    """A prior or a likelihood whose shapes do not fit leaves the model itself in doubt."""
    misshapen = (r for r in earlier if r.outcome and not r.outcome.values)
    premise = next((r for r in misshapen if r.link.part in reading.premises), None)
    return premise if ruling.outcome and ruling.outcome.values else None


def _is_telling(mend: Edit | str | None) -> bool:
    return isinstance(mend, Edit) and mend.is_telling


def _inherit(blame: Blame, position: int, cause: Link) -> None:
    ruling = blame.rulings[position]
    blame.rulings[position] = replace(ruling, kind=Kind.INHERITS)
    blame.causes[ruling.link] = cause


def _doubt(ruling: Ruling, rulings: Sequence[Ruling], reading: Reading) -> str:
    """A symbol that we only guess at cannot make a step wrong, unless the guess held elsewhere."""
    assert ruling.outcome
    confirmed = {
        name
        for other in rulings
        if other.kind in (Kind.HOLDS, Kind.RETURNS) and other.outcome
        for name in other.outcome.trace.names
    }
    obstacle, names = ruling.outcome.obstacle, ruling.outcome.trace.names
    if isinstance(obstacle, Meaningless) and obstacle.side and not ruling.bindings:
        names = names & obstacle.side.names
    guesses = sorted(name for name in names - confirmed if reading.is_guess(name))
    if not guesses:
        return ""
    return f"it fails with the usual meaning of {guesses[0]}, which the text does not declare"


def _redefines(ruling: Ruling, reading: Reading) -> bool:
    link = ruling.link
    head = Head.of(reading.trees.get(link.before)) if link.index == 1 else None
    binding = reading.binding(head.name, link.statement.position) if head else None
    is_own = binding is not None and not binding.declared
    return is_own and link.part not in reading.redefined and link.part.side.relation == "="


def _swaps(reading: Reading) -> list[Name]:
    names = [name for name, _ in reading.survey.names.most_common() if reading.knows(name)]
    names = [name for name in names if name.base not in ("I", r"\pi")][:_MAX_SWAPS]
    # A spare n also counts the rows, but is an index to the reader.
    return sorted(names, key=lambda name: name == Name("n"))


def _scales(reading: Reading) -> list[tuple[Name, int]]:
    names = [name for name in _swaps(reading) if reading.key(name, 0) in SCALES]
    return [(name, 2 if name.base in (r"\sigma", r"\tau") else 1) for name in names]


@dataclass
class _Search:
    """Tries edited claims until a fixed amount of work is spent, so that results are repeatable."""

    left: int = _SEARCH_OPERATIONS

    def holds(self, claim: Claim) -> bool:
        if self.left <= 0:
            return False
        outcome = examine(claim, attempts=4)
        self.left -= outcome.trace.operations
        return bool(outcome.holds)


def _mend(ruling: Ruling) -> Edit | str | None:
    assert ruling.claim
    link, claim = ruling.link, ruling.claim
    targets = [claim, *filter(None, [ruling.fallback])]
    targets += [o.claim for o in occasions(claim, link) if o.settles][:2]
    trees = claim.reading.trees
    # The left side is in the clear if a link as strict as this one has vouched for it.
    parts = [link.part, *[link.before] * _is_suspect(link, claim.reading)]
    sides = [(part, trees[part]) for part in parts if part in trees]
    assert ruling.outcome
    picks = ruling.outcome.trace.choices.picks
    targets = [replace(target, memo={}, picks=picks) for target in targets]
    search = _Search()

    def works(edit: Edit) -> bool:
        if edit.what == "change a symbol" and edit.old is trees[edit.part].bare:
            return False
        edited = (replace(t, left=edit.apply(t.left), right=edit.apply(t.right)) for t in targets)
        return any(other.left != other.right and search.holds(other) for other in edited)

    edit = find_edit(sides, _swaps(claim.reading), _scales(claim.reading), works)
    return edit if _is_telling(edit) else _loosening(claim) or edit


def _is_suspect(link: Link, reading: Reading) -> bool:
    if link.index == 1 or link.before in reading.definitions:
        return True
    return mode_of(Link(link.statement, link.index - 1), reading) is not mode_of(link, reading)


def _loosening(claim: Claim) -> str:
    """The mend for an equality that holds only up to a constant."""
    advice = {Mode.TERM: r"add `+ \text{const}`", Mode.FACTOR: r"write `\propto` for `=`"}
    for mode in advice if claim.mode is Mode.EQUAL else ():
        if examine(replace(claim, mode=mode, variables=("w",))).holds:
            return advice[mode]
    return ""


def _same_slip(link: Link, earlier: Ruling, blame: Blame) -> bool:
    """Tell whether the line copies an expression whose shapes already did not fit."""
    return (
        earlier.link.statement is link.statement
        and isinstance(earlier.outcome and earlier.outcome.obstacle, Meaningless)
        and blame.rulings[_position(blame, link) - 1].kind in (Kind.BROKEN, Kind.INHERITS)
        and isinstance(mend := blame.mend(link), Edit)
        and isinstance(other := blame.mend(earlier.link), Edit)
        and (mend.old, mend.new) == (other.old, other.new)
    )


def _position(blame: Blame, link: Link) -> int:
    return next(i for i, ruling in enumerate(blame.rulings) if ruling.link == link)


def _blame_a_definition(blame: Blame, ruling: Ruling) -> bool:
    """Blame an abbreviation that has no value, or whose mend does more than one of this step."""
    assert ruling.claim
    reading = blame.reading
    own = {b for b in reading.definitions.values() if b.part is ruling.link.before}
    for binding in sorted(ruling.bindings | own, key=lambda b: b.statement.position):
        if binding.part not in reading.trees or binding.part in reading.document.exempt:
            continue
        users = [r for r in blame.rulings if binding in r.bindings or r.link.before is binding.part]
        failing = [r for r in users if r.kind in (Kind.BROKEN, Kind.RETURNS)]
        if binding.declared and all(_repeats(user, ruling, blame) for user in failing):
            continue
        body = reading.trees[binding.part]
        alone = replace(ruling.claim, left=body, right=body, mode=Mode.EQUAL)
        misshapen = examine(alone)
        is_suspect = len(failing) > 1 or (failing and not blame.has_slip(ruling.link))
        edit = None
        if is_suspect:
            may_insert = not binding.declared and (len(failing) > 1 or not blame.mend(ruling.link))
            edit = _mend_definition(binding, users, reading, may_insert=may_insert)
        if misshapen.holds is False and not binding.declared:
            fault = replace(ruling, claim=alone, outcome=misshapen, reason=misshapen.reason)
        elif edit:
            reason = "the steps that use this definition fail with it, and hold once it is mended"
            fault = replace(ruling, reason=reason)
        else:
            continue
        link = _link_of(binding, blame)
        for user in failing:
            _inherit(blame, _position(blame, user.link), link)
        blame.rulings[_position(blame, link)] = replace(fault, link=link)
        blame.searches[link] = lambda edit=edit: edit  # type: ignore[misc]
        return True
    return False


def _repeats(ruling: Ruling, cause: Ruling, blame: Blame) -> bool:
    """Tell whether a failure is no news, given that of `cause`."""
    if ruling.link.statement is cause.link.statement:
        return True
    return _uses_side_of(ruling, cause) or _follows(ruling, cause, blame.rulings)


def _link_of(binding: Binding, blame: Blame) -> Link:
    links = [ruling.link for ruling in blame.rulings]
    defining = (link for link in links if blame.reading.definitions.get(link.part) is binding)
    return next(defining, None) or next(link for link in links if link.part is binding.part)


def _mend_definition(
    binding: Binding, users: Sequence[Ruling], reading: Reading, *, may_insert: bool
) -> Edit | None:
    tree = reading.trees[binding.part]
    checked = sorted((r for r in users if r.is_checked), key=lambda r: r.kind is Kind.HOLDS)
    affected = [
        replace(r.direct or r.claim, picks=r.outcome.trace.choices.picks)
        for r in checked
        if r.claim and r.outcome
    ]
    search = _Search()

    def works(edit: Edit) -> bool:
        is_slip = edit.is_telling or (may_insert and edit.what == "insert a factor")
        if not is_slip or (binding.declared and edit.what == "change a symbol"):
            return False
        is_of_name = edit.part is not binding.part
        edited = reading.edited(binding, inverse_of(tree) if is_of_name else edit.apply(tree))
        claims = (
            replace(c, left=edit.apply(c.left), right=edit.apply(c.right), reading=edited)
            for c in affected
        )
        return all(map(search.holds, claims))

    found = find_edit([(binding.part, tree)], _swaps(reading), _scales(reading), works)
    # Within one chain, a slip in the use is as likely as one in the name.
    is_used_widely = len({r.link.statement for r in checked}) > 1
    if found or binding.declared or binding.parameters or not is_used_widely:
        return found
    link = next(
        Link(binding.statement, index)
        for index, part in enumerate(binding.statement.parts)
        if reading.definitions.get(part) is binding
    )
    named = link.before if link.part is binding.part else link.part
    search = _Search()
    return next(filter(works, inversions(named, reading.trees[named])), None)


def _follows(ruling: Ruling, cause: Ruling, rulings: Sequence[Ruling]) -> bool:
    """Tell whether a claim would hold if the conclusion of an earlier, broken chain were true."""
    statement = cause.link.statement
    if statement is ruling.link.statement or ruling.claim is None or cause.claim is None:
        return False
    later = [
        r for r in rulings if r.link.statement is statement and r.link.index > cause.link.index
    ]
    trees = cause.claim.reading.trees
    if statement.parts[0] not in trees or cause.link.part not in trees:
        return False
    if any(r.kind is Kind.RETURNS for r in later):
        return False
    subject, believed = trees[statement.parts[0]].bare, trees[cause.link.part]
    carried = [believed, *(trees[r.link.part] for r in later if r.kind is Kind.HOLDS)]
    return any(
        examine(claim).holds for claim in _granting(ruling.claim, subject, carried, cause.claim)
    )


def _granting(claim: Claim, subject: Node, carried: list[Node], cause: Claim) -> Iterator[Claim]:
    believed = carried[0]
    if claim.left.bare == subject:
        mode = cause.mode if claim.mode is Mode.EQUAL else claim.mode
        yield replace(claim, left=believed, mode=mode, variables=claim.variables or cause.variables)
    if claim.left in carried:
        yield replace(claim, left=subject)
    head = Head.of(subject)
    key = claim.reading.key(head.name, cause.position) if head else ""

    def believing(read: Callable[[Scope], dict[str, Array]]) -> Claim:
        def prepare(scope: Scope) -> Scope:
            earlier = replace(scope, position=cause.position, subject=cause.subject)
            return scope.on(replace(scope.world, **read(earlier)))  # type: ignore[arg-type]

        return replace(claim, prepare=prepare)

    if head and key in ("m_N", "S_N", "A"):
        value = head.solved(believed)
        if key == "m_N":
            yield believing(lambda s: {"believed_mean": s.array(value)})
        else:
            exponent = -1 if key == "A" else 1
            yield believing(
                lambda s: {"believed_cov": _square(s, algebra.power(s(value), exponent))}
            )
    elif head and not head.parameters:
        yield replace(claim, prepare=lambda s: s.given({head.name: s(head.solved(believed))}))
    elif cause.subject == claim.reading.words.w:
        yield believing(lambda s: _posterior_from(s, believed, is_log="ln" in subject.ops))


def _square(scope: Scope, value: algebra.Value) -> Array:
    return algebra.align(value, algebra.tidy(scope.world.S0), "the covariances are")[0]


def _posterior_from(scope: Scope, density: Node, *, is_log: bool) -> dict[str, Array]:
    """The mean and covariance that one reads off a (log) density by completing the square."""
    if density.bare.op == "normal":
        with suppress(NotUnderstood):
            normal = probability.distribution(scope, density.bare)
            return {
                "believed_mean": normal.mean,
                "believed_cov": _square(scope, algebra.tidy(normal.cov)),
            }

    def value(w: Array) -> float:
        return scope.on(scope.world.at(w)).scalar(density, "a density")

    fit = Quadratic.through(value if is_log else log_of(value), scope.world.dim)
    cov = np.asarray(np.linalg.inv(fit.precision), dtype=float)
    sign = 1 if np.trace(cov) > 0 else -1  # of a negative logarithm
    return {"believed_mean": cov @ fit.slope, "believed_cov": sign * cov}
