"""The other things that an equation which is no identity may rightly mean.

A w = b holds at the optimum, m_N = w_ML "as alpha -> 0", and ln p proportional to a sum means
"up to a constant". Each needs a cue in the document, and the step then says how it was read.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from conjucheck.derivation import algebra, analysis
from conjucheck.derivation.algebra import Array
from conjucheck.derivation.assumptions import ZERO_MEAN_PRIOR
from conjucheck.derivation.calculus import Quadratic
from conjucheck.derivation.chains import Relation
from conjucheck.derivation.compare import Claim, Mode
from conjucheck.derivation.evaluate import Scope
from conjucheck.derivation.links import Link
from conjucheck.derivation.statements import Head, Statement, constant_value
from conjucheck.derivation.tokens import spell
from conjucheck.derivation.tree import Name, Node, NotUnderstood, quantity
from conjucheck.derivation.vocabulary import SCALES
from conjucheck.derivation.world import at_evidence_maximum, generic

_NEW_SENTENCE = re.compile(r"[.。]|\n\s*[A-Z]")
_NEARBY = 6  # statements, lone symbols included


@dataclass(frozen=True)
class Occasion:
    claim: Claim
    remark: str
    settles: bool = True  # if not, the step is left unchecked where it holds only so
    is_meant: bool = False  # surely, so that a failure is shown here


def occasions(claim: Claim, link: Link) -> Iterator[Occasion]:
    for find in (
        _logarithms, _optima, _later_assumption, _limits, _settings, _from_the_head, _noise_free
    ):  # fmt: skip
        yield from find(claim, link)


def _keys(claim: Claim, *trees: Node) -> set[str]:
    return {claim.reading.key(name, claim.position) for tree in trees for name in tree.names}


def _logarithms(claim: Claim, link: Link) -> Iterator[Occasion]:
    bindings = (claim.reading.binding(n, claim.position) for n in link.statement.names)
    if claim.mode is Mode.EQUAL and any(b and "const" in b.body.ops for b in bindings):
        remark = "up to the constant in the definition that it uses"
        yield Occasion(replace(claim, mode=Mode.TERM, variables=("w",)), remark)
    has_logarithm = any("ln" in tree.ops for tree in link.statement.trees)
    if claim.mode is Mode.FACTOR and has_logarithm and "exp" not in claim.right.ops:
        remark = r"\propto between logarithms is read as equality up to a constant term"
        yield Occasion(replace(claim, mode=Mode.TERM), remark)
    if claim.mode is not Mode.EQUAL and link.relation is Relation.PROPORTIONAL:
        remark = "it holds only up to both a positive factor and a constant term"
        yield Occasion(replace(claim, mode=Mode.AFFINE), remark, settles=False)


def is_stationarity(link: Link) -> bool:
    """Tell "gradient = 0", which picks a point and claims nothing."""
    trees = link.statement.trees
    slopes = [tree for tree in trees if "derivative" in tree.ops]
    if not slopes or not any(part.tree and part.tree.is_zero for part in (link.before, link.part)):
        return False
    calls = [node for node in slopes[0].walk() if node.op == "call"]
    return not any(a.name.accent or a.name.sub for c in calls for a in c.args[1:])


def _last_gradient(claim: Claim) -> list[Node]:
    """The latest first derivative, followed by what the author made of it."""
    for statement in claim.reading.survey.statements[claim.position :: -1]:
        sides = [tree.bare for tree in statement.trees if not tree.is_zero]
        if sides and sides[0].op == "derivative" and sides[0].args[2].op == "none":
            return sides
    return []


def _optima(claim: Claim, link: Link) -> Iterator[Occasion]:
    sides, words = (claim.left, claim.right), claim.reading.words
    if claim.mode is not Mode.EQUAL or any(
        s.ops & {"density", "normal", "derivative"} for s in sides
    ):
        return
    gradients = _last_gradient(claim)
    gradient = gradients[0] if gradients else None
    by_scale = gradient is not None and bool(_keys(claim, gradient.args[1]) & SCALES)
    if (by_scale or is_about_a_scale(claim)) and claim.assumptions.isotropic:
        at_maximum = replace(claim, prepare=lambda s: s.on(at_evidence_maximum(s.world)))
        yield Occasion(at_maximum, "it holds where the evidence is largest", is_meant=True)
    keys = _keys(claim, *sides)
    is_solved = any(side.bare == words.w for side in sides)
    if "w" not in keys or (keys & {"m_N", "estimate"} and not is_solved):
        return

    def at(point: Callable[[Scope], Array]) -> Claim:
        def prepare(scope: Scope) -> Scope:
            moved = scope.on(scope.world.at(point(scope)))
            if not is_meant:
                value = moved.array(claim.left)
                if not np.abs(value).max() > 1e-9 or (value.size == 1 and not words.single_weight):
                    raise NotUnderstood("it is not an equation for the optimum")
            return moved

        return replace(claim, prepare=prepare)

    is_meant = is_solved or any(side.is_zero for side in sides)
    points = {"m_N": "posterior mean", "w_ML": "least-squares estimate"}
    if gradient and not by_scale:
        yield Occasion(
            at(partial(_root, gradient)), "it holds where the gradient is zero", is_meant=is_meant
        )
        del points["w_ML"]
    for key, name in points.items():
        point = partial(Scope.array, node=quantity(key))
        remark = f"it holds where {words.weight} is the {name}"
        meant = _unstated_name(claim, key) if is_solved and not gradient else None
        if meant:
            remark = f"it holds only if {words.weight} is the {name}: is {meant} meant?"
        yield Occasion(at(point), remark, settles=not meant, is_meant=is_meant)
    if gradient and not by_scale:
        remark = "it follows from the gradient as that was written, but not from the true one"
        yield Occasion(at(partial(_root, gradients[-1])), remark, settles=False)


def _unstated_name(claim: Claim, key: str) -> Name | None:
    """The document's own symbol for an optimum, if it has no formula and w = ... solves nothing."""
    reading, w = claim.reading, claim.reading.words.w
    here = claim.position
    for statement in reading.survey.statements[max(0, here - _NEARBY) : here + 1]:
        is_algebra = not any(tree.ops & {"density", "normal", "call"} for tree in statement.trees)
        sides = [tree.bare for tree in statement.trees]
        uses = [sum(node == w for node in side.walk()) for side in sides if side != w]
        if is_algebra and len(sides) > 1 and max(uses, default=0) == 1:
            return None
    keys = (key, "estimate", "after") if key == "m_N" else (key, "estimate")
    names = [n for n in reading.survey.names if reading.key(n, here) in keys and not n.is_capital]
    stated = {*reading.survey.equations, *claim.left.names, *claim.right.names}
    return names[0] if names and stated.isdisjoint(names) else None


def is_about_a_scale(claim: Claim) -> bool:
    """Tell "alpha = gamma / m_N'm_N" and its kin, which estimate a scale from the data."""
    left, right = _keys(claim, claim.left), _keys(claim, claim.right)
    return bool(left & SCALES) and left <= SCALES | {"rows", "weights"} and bool(right - SCALES)


def _root(gradient: Node, scope: Scope) -> Array:
    dim = scope.world.dim
    if gradient.op == "derivative":
        body = gradient.args[0]
        fit = Quadratic.through(lambda w: scope.on(scope.world.at(w)).scalar(body, "it"), dim)
        return algebra.matrix(algebra.inverse(fit.precision)) @ fit.slope
    points = [np.zeros((dim, 1)), *np.eye(dim)[:, :, None]]
    origin, *others = (scope.on(scope.world.at(w)).array(gradient).reshape(-1, 1) for w in points)
    return -algebra.matrix(algebra.inverse(np.hstack(others) - origin)) @ origin


def _later_assumption(claim: Claim, link: Link) -> Iterator[Occasion]:
    """Allow for "..., where m_0 = 0" after the formula, and for a zero mean said in words."""
    reading, statement = claim.reading, link.statement
    statements, text = reading.survey.statements, reading.document.source.text
    for later in statements[claim.position + 1 : claim.position + _NEARBY]:
        previous = statements[later.position - 1].chain
        prose = text[previous.formula.end : later.chain.formula.start]
        if previous.ends_sentence or len(prose) > 60 or _NEW_SENTENCE.search(prose):
            break
        if claim.right.names & reading.trees.get(later.parts[0], claim.right).names:
            continue  # a formula that still writes m_0 does not rest on m_0 = 0
        if any(reading.premises.get(part) == "assumption" for part in later.parts):
            assumed = reading.assumptions[later.position]
            remark = f"it holds for {assumed}, as assumed just after it"
            yield Occasion(replace(claim, assumptions=assumed), remark)
    start = statement.chain.formula.start
    is_said = ZERO_MEAN_PRIOR.search(text, max(0, start - 400), start)
    if is_said and not claim.assumptions.zero_mean and "m0" not in _keys(claim, claim.right):
        remark = "it holds only for a zero prior mean: if the text assumes one, write m_0 = 0"
        zero_mean = replace(claim, assumptions=replace(claim.assumptions, zero_mean=True))
        yield Occasion(zero_mean, remark, settles=False)


def _neighbours(claim: Claim, link: Link) -> list[Statement]:
    """The statements of two sides near this one in its section, the nearest first."""
    statements, here = claim.reading.survey.statements, claim.position
    near = statements[max(0, here - 2 * _NEARBY) : here + _NEARBY]
    near = [s for s in near if s.section == link.statement.section and len(s.trees) == 2]
    return sorted(near, key=lambda s: (here - s.position) * (1 if s.position < here else -2))


def _approaches(claim: Claim, link: Link) -> dict[str, Node]:
    """The limits that are written on the link's arrow or near it, by their LaTeX."""
    if link.part.approach:
        return {spell(link.part.side.above)[0]: link.part.approach}
    return {
        f"{s.parts[0].latex} \\to {s.parts[1].latex}": Node("relation", tuple(s.trees))
        for s in _neighbours(claim, link)
        if s is not link.statement
        and (link.relation is Relation.TENDS or _announces(s, link.statement, claim))
        and (s.relation(1) is Relation.TENDS or (s.relation(1) == "=" and s.trees[1].is_zero))
        and Head.of(s.trees[0])
        and _keys(claim, s.trees[0]) <= SCALES | {"S0", "A0", "V0", "rows"}
    }


def _announces(limit: Statement, statement: Statement, claim: Claim) -> bool:
    """Tell whether the limit comes shortly before the statement, or later in its sentence."""
    here, there = statement.chain.formula, limit.chain.formula
    if limit.position < statement.position:
        return here.start - there.end < 250
    prose = claim.reading.document.source.text[here.end : there.start]
    return len(prose) < 40 and not (statement.chain.ends_sentence or _NEW_SENTENCE.search(prose))


def _limit_of(side: Node, approach: Node) -> Node:
    return Node("lim", (side, approach, Node("none")))


def in_the_limit(claim: Claim, link: Link) -> Iterator[Occasion]:
    """What an arrow claims: that both sides have the same limit."""
    for latex, approach in _approaches(claim, link).items():
        left, right = (_limit_of(side, approach) for side in (claim.left, claim.right))
        yield Occasion(replace(claim, left=left, right=right), f"as {latex}")


def _limits(claim: Claim, link: Link) -> Iterator[Occasion]:
    """Only one side is taken to the limit, or else an error that vanishes there would pass."""
    for latex, approach in _approaches(claim, link).items() if claim.mode is Mode.EQUAL else ():
        yield Occasion(replace(claim, left=_limit_of(claim.left, approach)), f"as {latex}")


def _settings(claim: Claim, link: Link) -> Iterator[Occasion]:
    """Allow for "with sigma = 1", if the claim has dropped that symbol."""
    for statement in claim.reading.survey.statements[: claim.position + 2]:
        is_in_force = statement.section == link.statement.section
        if is_in_force and statement.relation(1) is Relation.EQUAL and len(statement.trees) == 2:
            setting, value = statement.trees[0], constant_value(statement.trees[1])
            keys = _keys(claim, setting)
            if value and Head.of(setting) and keys <= SCALES - _keys(claim, claim.right):

                def prepare(scope: Scope, setting: Node = setting, value: float = value) -> Scope:
                    factor = value / scope.scalar(setting, "a scale")
                    return scope.on(analysis.scaled(scope, setting)(factor))

                remark = f"it holds for {statement.parts[0].latex} = {value:g}"
                yield Occasion(replace(claim, prepare=prepare), remark)


def _from_the_head(claim: Claim, link: Link) -> Iterator[Occasion]:
    """In "a \\propto b = c", as rows of one display, the = may well be said of a."""
    head = claim.reading.trees.get(link.statement.parts[0])
    is_new_row = link.part.side.row > link.before.side.row
    follows_propto = link.before.side.relation is Relation.PROPORTIONAL
    if head and claim.mode is Mode.EQUAL and is_new_row and follows_propto:
        yield Occasion(replace(claim, left=head), "it is read as equal to the first side")


def beyond_assumptions(claim: Claim, link: Link) -> Claim | None:
    """The claim for any prior mean, if it writes one that an earlier section set to zero."""
    changes = [
        change.statement
        for change in claim.reading.changes
        if change.zero_mean and change.statement.position < claim.position
    ]
    if not (claim.assumptions.zero_mean and changes and "m0" in _keys(claim, claim.right)):
        return None
    if max(statement.section for statement in changes) == link.statement.section:
        return None
    return replace(claim, assumptions=replace(claim.assumptions, zero_mean=False))


def _noise_free(claim: Claim, link: Link) -> Iterator[Occasion]:
    left = claim.left.bare
    has_noise = any(name.base == r"\epsilon" for name in claim.right.names)
    if left.name.base == "y" and "w" in _keys(claim, claim.right) and not has_noise:
        latent = replace(left, name=left.name._replace(base="f"))
        yield Occasion(replace(claim, left=latent), f"{left.name} is read as free of noise")


def as_general_identity(claim: Claim) -> Iterator[Occasion]:
    """A lemma that reuses letters, such as Woodbury's or the normal density's own formula."""
    reading, sides = claim.reading, (claim.left, claim.right)
    names = {n for side in sides for n in side.names if n.base not in ("I", r"\pi")}
    is_plain = all(name == Name(name.base) or not reading.knows(name) for name in names)
    if not is_plain or _keys(claim, *sides) & {"Phi", "w"} or "density" in claim.left.ops:
        return
    if not claim.left.names & claim.right.names:
        return
    has_matrices = (
        any(name.is_capital for name in names) or "transpose" in claim.left.ops | claim.right.ops
    )
    powers = [node.args[1] for side in sides for node in side.walk() if node.op == "power"]
    sizes = {name for exponent in powers for name in exponent.names}
    for symmetric in (False, True):

        def prepare(scope: Scope, symmetric: bool = symmetric) -> Scope:
            dim = scope.world.dim if has_matrices else 1
            arrays = {
                name: generic(f"{name}{scope.world.size}", _shape(name, dim), symmetric=symmetric)
                for name in names
            }
            values = {name: algebra.tidy(array) for name, array in arrays.items()}
            return scope.given(values | dict.fromkeys(sizes, float(dim)))

        kind = "symmetric" if symmetric else "square"
        remark = f"it holds for any {f'{kind} matrices' if has_matrices else 'numbers'}"
        yield Occasion(replace(claim, prepare=prepare), remark)


def _shape(name: Name, dim: int) -> tuple[int, int]:
    if name.is_capital:
        return dim, dim
    return (1, 1) if name.base.startswith("\\") and name.base != r"\mu" else (dim, 1)
