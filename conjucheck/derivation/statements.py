"""Chains with their sides parsed, and the shapes of statement that a reading looks for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from conjucheck.derivation.chains import Chain, Relation, Side, find_chains
from conjucheck.derivation.formulas import find_formulas
from conjucheck.derivation.grammar import parse
from conjucheck.derivation.limits import MAX_NESTING, MAX_SIDE_TOKENS
from conjucheck.derivation.source import Source
from conjucheck.derivation.spellings import DOTS, label
from conjucheck.derivation.tokens import spell, tokenize
from conjucheck.derivation.tree import Name, Node, NotUnderstood, number


@dataclass(frozen=True, eq=False)
class Part:
    """One side of a relation: its tree, or why it has none."""

    side: Side
    tree: Node | None
    obstacle: str = ""

    @cached_property
    def latex(self) -> str:
        return spell(self.side.tokens)[0]

    @cached_property
    def approach(self) -> Node | None:
        """The limit that is written on the arrow before it."""
        braced = [*tokenize(r"\lim_{"), *self.side.above, *tokenize("}1")]
        try:
            return parse(braced).args[1] if self.side.relation is Relation.TENDS else None
        except NotUnderstood:
            return None

    @property
    def is_in_words(self) -> bool:
        """Tell "likelihood times prior" from a formula."""
        words = re.sub(
            r"\\(text\w*|math\w*|frac|times|cdot|rm|\W)|[{}/*()]", " ", self.latex
        ).split()
        return bool(words) and all(w.isalpha() and (len(w) > 3 or not w.isascii()) for w in words)

    @property
    def is_listing(self) -> bool:
        """Tell whether it spells out a set, a vector or a matrix, rather than computing."""
        texts = [token.text for token in self.side.tokens]
        if any(text in DOTS or text.startswith(r"\begin") for text in texts) or "..." in self.latex:
            return True
        if self.tree is None:
            return bool(
                re.match(r"(\\left|\\[bB]igg?l?)?\s*(\\\{|\\lbrace|\\mathbb ?\{?R)", self.latex)
            )
        core = self.tree
        while core.op in ("transpose", "power"):
            core = core.args[0]
        if core.op == "entry" and re.search(r"[=\\]", core.name.sub):
            return True
        lone = core.op == "group" and core is self.tree and core.bare.op in ("symbol", "call")
        return lone or (core.op == "group" and len(core.args) > 1)


@dataclass(frozen=True, eq=False)
class Statement:
    position: int
    chain: Chain
    parts: Sequence[Part]
    section: int

    @cached_property
    def trees(self) -> list[Node]:
        return [part.tree for part in self.parts if part.tree]

    @cached_property
    def names(self) -> frozenset[Name]:
        limits = [part.approach for part in self.parts if part.approach]
        return frozenset().union(*(tree.names for tree in (*self.trees, *limits)))

    def relation(self, index: int) -> Relation | None:
        return self.parts[index].side.relation if index < len(self.parts) else None


def read_statements(source: Source) -> list[Statement]:
    statements: list[Statement] = []
    for chain in find_chains(find_formulas(source), source):
        parts = [_part(side, chain, source) for side in chain.sides]
        if chain.is_label and not _is_formula(parts[0]):
            continue
        if len(parts) > 1:
            parts[0] = _unprimed(parts[0], parts[1])
        section = source.section(chain.formula.start)
        statements.append(Statement(len(statements), chain, parts, section))
    return statements


def _is_formula(label: Part) -> bool:
    """Tell a brace's label such as B or S_N^{-1} m_N from a caption, a shape or a cost."""
    tree = label.tree
    if tree is None or r"\text" in label.latex:
        return False
    if tree.op != "product" or (
        not tree.ops & {"power", "transpose"} and not any(n.sub for n in tree.names)
    ):
        return bool(Head.of(tree))
    return all(Head.of(f.args[0] if f.op == "transpose" else f) for f in tree.args)


def _unprimed(left: Part, right: Part) -> Part:
    """In w' = w - m_0, the prime makes a new symbol and is no transpose."""
    tree, value = left.tree, right.tree
    if tree and value and tree.op == "transpose" and tree.name.base and value.op == "sum":
        plain = tree.args[0]
        if plain.op == "symbol" and not plain.name.sub and plain in value.args:
            return replace(
                left, tree=replace(plain, name=plain.name._replace(sub="'"), span=tree.span)
            )
    return left


def _part(side: Side, chain: Chain, source: Source) -> Part:
    if chain.formula.defect:
        return Part(side, None, chain.formula.defect)
    if len(side.tokens) > MAX_SIDE_TOKENS:
        raise source.refusal(
            side.tokens[0].start,
            f"expected at most {MAX_SIDE_TOKENS:,} tokens on one side of a relation, "
            f"got {len(side.tokens):,}.",
        )
    try:
        tree = parse(side.tokens)
        if _height(tree) < 3 * MAX_NESTING:
            return Part(side, tree)
    except NotUnderstood as obstacle:
        return Part(side, None, str(obstacle))
    except RecursionError:
        pass
    raise source.refusal(
        side.tokens[0].start, f"expected operations nested at most {MAX_NESTING} deep, got more."
    )


def _height(tree: Node) -> int:
    return 1 + max(map(_height, tree.args), default=0)


def constant_value(tree: Node) -> float | None:
    """The value of a signed number or of a quotient of such, else None."""
    tree = tree.bare
    if tree.op == "number":
        return tree.number
    if tree.op not in ("minus", "plus", "items", "fraction", "quotient"):
        return None
    values = [constant_value(argument) for argument in tree.args]
    match tree.op, values:
        case "minus" | "plus" | "items", [float(value)]:
            return -value if tree.op == "minus" else value
        case "fraction" | "quotient", [float(above), float(below)] if below:
            return above / below
    return None


@dataclass(frozen=True)
class Head:
    """What a side such as B, B^{-1}, E(w) or s^2(x) would define."""

    name: Name
    parameters: tuple[Name, ...] = ()
    exponent: float = 1.0

    @classmethod
    def of(cls, tree: Node | None) -> "Head | None":
        if tree is None:
            return None
        tree = tree.bare
        if tree.op == "power" and (inner := cls.of(tree.args[0])):
            exponent = constant_value(tree.args[1])
            return replace(inner, exponent=exponent * inner.exponent) if exponent else None
        if tree.op == "call" and all(argument.op == "symbol" for argument in tree.args):
            return cls(tree.args[0].name, tuple(argument.name for argument in tree.args[1:]))
        return cls(tree.name) if tree.op == "symbol" else None

    def solved(self, value: Node) -> Node:
        """The symbol's own value, given that of the whole side."""
        return value if self.exponent == 1 else Node("power", (value, number(1 / self.exponent)))


def declared_shape(statement: Statement) -> tuple[str, ...]:
    """The sizes in "X \\in R^{n \\times d}"."""
    last = statement.parts[-1].side
    if last.relation is not Relation.MEMBER:
        return ()
    sizes = re.search(r"R\^(\w)(?:\\times(\w))?$", label(last.tokens))
    return tuple(filter(None, sizes.groups())) if sizes else ()
