"""Searches for one small edit that makes a wrong step right."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise

from conjucheck.derivation.statements import Part, constant_value
from conjucheck.derivation.tree import Name, Node, number, symbol

_COEFFICIENTS = [Fraction(n) for n in ("1", "2", "1/2", "4", "1/4")]
_MINUS_ONE = number(-1)


@dataclass(frozen=True)
class Edit:
    part: Part
    what: str  # "add a transpose"
    old: Node
    new: Node
    latex: str  # for `new`, in the place of `old`
    context: Node  # what `old` stands in
    is_telling: bool = True  # a slip of the pen, rather than another formula

    def apply(self, tree: Node) -> Node:
        return tree.substitute(self.old, self.new)

    @property
    def side(self) -> str:
        """The side's LaTeX after the edit."""
        start, end = self.old.span
        before, after = self.part.latex[:start], self.part.latex[end:]
        is_one_token = before.endswith(("^", "_")) or self.what == "change a symbol"
        return before + (f"{{{self.latex}}}" if is_one_token else self.latex) + after

    def __str__(self) -> str:
        start, end = self.old.span
        text, (first, last) = self.part.latex, self.context.span
        within = f" in `{text[first:last]}`" if 0 < last - first - (end - start) < 60 else ""
        if not self.latex:
            return f"{self.what} `{text[start:end]}`{within}"
        return f"{self.what}: write `{self.latex}` for `{text[start:end]}`{within}"


def find_edit(
    sides: Sequence[tuple[Part, Node]],
    swaps: Sequence[Name],
    scales: Sequence[tuple[Name, int]],
    works: Callable[[Edit], bool],
) -> Edit | None:
    """The first edit that works, the smallest kinds first."""
    slips = (_signs, _transposes, _inverses, _coefficients, _numbers, _powers, _swaps)
    for kind in (*slips, _removals, _insertions):
        for part, tree in sides:
            for parent, node in _places(tree, tree):
                if part.latex.startswith("^", node.span[0]):  # a script's braces, not its content
                    continue
                for what, new, latex in kind(_Place(part.latex, parent, node, swaps, scales)):
                    context = parent if parent.op == "product" else node
                    edit = Edit(part, what, node, new, latex, context, kind in slips)
                    if works(edit):
                        return replace(edit, context=_power_of(node, tree) or context)
    return None


def inversions(part: Part, tree: Node) -> Iterator[Edit]:
    """The edit that inverts a lone name, or takes its inverse away."""
    for what, new, latex in _inverses(_Place(part.latex, tree, tree, (), ())):
        yield Edit(part, what, tree, new, latex, tree)


def inverse_of(node: Node) -> Node:
    return Node("power", (node, _MINUS_ONE))


def _power_of(node: Node, tree: Node) -> Node | None:
    """The power in whose exponent the node stands, if it is a mere number."""
    powers = (n for n in tree.walk() if n.op == "power" and not n.args[1].names)
    return next((n for n in powers if any(node is m for m in n.args[1].walk())), None)


def _places(parent: Node, node: Node) -> Iterator[tuple[Node, Node]]:
    if node.op in ("density", "const", "none", "relation"):
        return
    if node.span[0] < node.span[1] and node.op not in ("times", "items"):
        yield parent, node
    inner = {"call": node.args[1:], "derivative": node.args[:1], "integral": node.args[:1]}
    if node.op == "power" and constant_value(node.args[1]) == -1:
        inner["power"] = node.args[:1]
    for argument in inner.get(node.op, node.args):
        yield from _places(node, argument)


@dataclass(frozen=True)
class _Place:
    latex: str
    parent: Node
    node: Node
    swaps: Sequence[Name]
    scales: Sequence[
        tuple[Name, int]
    ]  # each with the power that makes it a variance or a precision

    def text(self, node: Node | None = None) -> str:
        start, end = (node or self.node).span
        return self.latex[start:end]

    @property
    def is_term(self) -> bool:
        holders = ("sum", "group", "normal", "exp")
        whole = self.parent is self.node or self.parent.op in holders
        return whole and self.node.op != "sum" and not self.node.is_zero

    @property
    def is_factor(self) -> bool:
        return self.node.op in ("symbol", "call", "power", "transpose") or (
            self.node.op == "group" and not self.node.name.base
        )

    @property
    def is_of_scales(self) -> bool:
        return self.node.names <= {Name(r"\pi"), *(name for name, _ in self.scales)}

    def with_script(self, script: str) -> str:
        bracket = self.node.op in ("power", "transpose")
        return f"({self.text()})^{script}" if bracket else f"{self.text()}^{script}"


type _Edits = Iterator[tuple[str, Node, str]]


def _split_coefficient(place: _Place) -> tuple[Fraction, Node | None]:
    """The term as a signed number times the rest, if there is a rest."""
    term = place.node
    sign = -1 if term.op == "minus" else 1
    body = term.args[0] if term.op in ("minus", "plus") else term
    first, *rest = body.args if body.op == "product" else (body,)
    value = constant_value(first)
    if not value or (rest and rest[0].op == "times"):
        return Fraction(sign), body
    coefficient = sign * Fraction(value).limit_denominator(1000)
    if not rest:
        return coefficient, None
    return coefficient, Node("product", tuple(rest), span=(rest[0].span[0], body.span[1]))


def _with_coefficient(place: _Place, coefficient: Fraction, rest: Node | None) -> tuple[Node, str]:
    size = abs(coefficient)
    digits = (
        str(size) if size.denominator == 1 else rf"\frac{{{size.numerator}}}{{{size.denominator}}}"
    )
    leads = place.parent.op != "sum" or place.parent.args[0] is place.node
    sign = "-" if coefficient < 0 else "" if leads else "+"
    if rest is None:
        return number(float(coefficient)), sign + digits
    tree = Node("product", (number(float(coefficient)), rest))
    text = place.text(rest)
    joint = r" \cdot " if text[:1].isdigit() else " "
    return tree, sign + (text if size == 1 else digits + joint + text)


def _signs(place: _Place) -> _Edits:
    if place.is_term:
        coefficient, rest = _split_coefficient(place)
        yield "change the sign", *_with_coefficient(place, -coefficient, rest)


def _coefficients(place: _Place) -> _Edits:
    node = place.node
    if place.is_term:
        old, rest = _split_coefficient(place)
        sign = 1 if old > 0 else -1
        for new in [sign * c for c in _COEFFICIENTS] + [-sign * c for c in _COEFFICIENTS]:
            if abs(new) != abs(old):
                what = f"change the coefficient from {_signed(old)} to {_signed(new)}"
                yield what, *_with_coefficient(place, new, rest)
    if node.op == "fraction" and constant_value(node.args[1]) and node.args[0].bare.op != "sum":
        yield "drop the divisor", node.args[0], place.text(node.args[0].bare)


def _numbers(place: _Place) -> _Edits:
    """Twice or half a number that is no term's coefficient."""
    node = place.node
    if node.op == "number" and node.number and not place.is_term:
        for value in (node.number * 2, node.number / 2):
            yield "change the number", number(value), f"{{{value:g}}}"


def _signed(value: Fraction) -> str:
    return f"{'+' if value > 0 else ''}{value}"


def _transposes(place: _Place) -> _Edits:
    node = place.node
    if node.op == "transpose":
        yield "remove a transpose", node.args[0], place.text(node.args[0])
    elif place.is_factor and place.parent.op != "transpose" and not place.is_of_scales:
        yield "add a transpose", Node("transpose", (node,)), place.with_script(r"\top")


def _inverses(place: _Place) -> _Edits:
    node = place.node
    if node.op == "power" and (exponent := constant_value(node.args[1])):
        if exponent == -1:
            yield "remove an inverse", node.args[0], place.text(node.args[0])
    elif place.is_factor:
        yield "add an inverse", inverse_of(node), place.with_script("{-1}")


def _powers(place: _Place) -> _Edits:
    node = place.node
    if node.op == "power" and constant_value(node.args[1]) in (2, -2, 0.5):
        yield "remove a power", node.args[0], place.text(node.args[0])
    elif place.parent.op != "power" and (place.is_factor or node.op in ("norm", "bars")):
        yield "add a square", Node("power", (node, number(2))), place.with_script("2")


def _swaps(place: _Place) -> _Edits:
    node = place.node
    if node.op == "symbol":
        for name in place.swaps:
            # phi(beta) would be read as a product, which no one writes so.
            is_scale = any(name == scale for scale, _ in place.scales)
            if name != node.name and not (is_scale and place.parent.op == "call"):
                yield "change a symbol", replace(node, name=name), str(name)
    factors = [n for n in node.args if n.op != "times"] if node.op == "product" else []
    for first, second in pairwise(factors):
        swapped = [second if n is first else first if n is second else n for n in node.args]
        latex = " ".join(map(place.text, swapped))
        yield "exchange two factors", replace(node, args=tuple(swapped)), latex


def _removals(place: _Place) -> _Edits:
    if place.parent.op == "sum":
        yield "remove the term", number(0), ""
    elif place.parent.op == "product":
        yield "remove the factor", number(1), ""


def _insertions(place: _Place) -> _Edits:
    """A variance or a precision that was left out, as a factor or as a term."""
    if not place.is_term:
        return
    coefficient, rest = _split_coefficient(place)
    for name, power in place.scales:
        for exponent in (power, -power):
            scale = Node("power", (symbol(name), number(exponent)))
            latex = str(name) if exponent == 1 else f"{name}^{{{exponent}}}"
            if rest:
                text = place.text(rest)
                before = _with_coefficient(place, coefficient, rest)[1].removesuffix(text)
                edited = Node("product", (scale, place.node))
                yield "insert a factor", edited, f"{before}{latex} {text}"
            if place.parent is place.node or place.parent.op == "normal":
                yield "add a term", Node("sum", (place.node, scale)), f"{place.text()} + {latex}"
