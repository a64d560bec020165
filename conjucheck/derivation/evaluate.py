"""The value of an expression on one problem."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from conjucheck.derivation import algebra, analysis, probability, symbols
from conjucheck.derivation.algebra import Array, Identity, Value
from conjucheck.derivation.limits import MAX_OPERATIONS
from conjucheck.derivation.reading import Binding, Reading
from conjucheck.derivation.tree import Name, Node, NotUnderstood
from conjucheck.derivation.vocabulary import Choices
from conjucheck.derivation.world import Rows, World


@dataclass
class Trace:
    """What one attempt at a step chose and relied on."""

    choices: Choices = field(default_factory=Choices)
    bindings: set[Binding] = field(default_factory=set)
    names: set[Name] = field(default_factory=set)
    operations: int = 0
    allowed: int = MAX_OPERATIONS


@dataclass(slots=True)
class Scope:
    """Everything that gives an expression its value. Methods return changed copies."""

    reading: Reading
    position: int
    world: World
    trace: Trace
    subject: Node | None = None  # the variable of a distribution that is written N(m, S)
    indices: Mapping[str, int] = field(default_factory=dict)
    values: Mapping[Name, Value] = field(default_factory=dict)  # of a function's parameters
    point: Rows | None = None  # the row that a bare x stands for
    opened: tuple[Binding, ...] = ()  # the definitions that are being evaluated
    point_masses: list[algebra.Normal] | None = None  # met so far under an integral

    def __call__(self, node: Node) -> Value:
        self.trace.operations += 1
        if self.trace.operations > self.trace.allowed:
            raise NotUnderstood(f"it takes more than {MAX_OPERATIONS:,} operations to evaluate")
        return _OPERATIONS.get(node.op, _unknown)(self, node)

    def on(self, world: World) -> Scope:
        return replace(self, world=world)

    def given(self, values: Mapping[Name, Value]) -> Scope:
        return replace(self, values={**self.values, **values})

    def either[T](self, question: Hashable, *options: T) -> T:
        """Settle an ambiguity of notation. A step is tried with each answer before it fails."""
        return self.trace.choices.pick(question, options)

    def scalar(self, node: Node, use: str) -> float:
        return algebra.scalar(self(node), use)

    def array(self, node: Node) -> Array:
        value = self(node)
        if isinstance(value, Identity):
            size = self.either(("size", node), self.world.dim, len(self.world.rows))
            return algebra.matrix(value, size)
        return algebra.matrix(value)


def _unknown(_scope: Scope, node: Node) -> Value:
    obstacles = {
        "unread": f"the definition of {node.name} could not be read",
        "infinity": "infinity has no value",
        "conditional": "a | stands outside a distribution",
    }
    raise NotUnderstood(
        obstacles.get(node.op, "the formula is not in the language that is checked")
    )


def _group(scope: Scope, node: Node) -> Value:
    if len(node.args) > 1:
        raise NotUnderstood("a list in brackets has no value")
    return scope(node.args[0])


def _product(scope: Scope, node: Node) -> Value:
    factors: list[Value] = []
    pending = list(node.args)
    while pending:
        factor = pending.pop(0)
        if factor.op == "times":
            # Between two columns, a dot is the inner product.
            left, right = algebra.product(factors), _product(scope, replace(node, args=(*pending,)))
            if algebra.shape(left) == algebra.shape(right) and algebra.shape(left).endswith(" x 1"):
                left = algebra.transpose(left)
            return algebra.multiply(left, right)
        if pending and (call := symbols.as_call(scope, factor, pending[0])):
            factor, pending = call, pending[1:]
        factors.append(scope(factor))
    return algebra.product(factors)


def _divide(above: Value, below: Value) -> Value:
    if isinstance(below, np.ndarray) and (isinstance(above, np.ndarray) or 1 in below.shape):
        raise NotUnderstood("a quotient of matrices is ambiguous")
    return algebra.multiply(above, algebra.inverse(below))


def _quotient(scope: Scope, node: Node) -> Value:
    """In a/bc the numbers after the slash may all divide, or just the first; matrices never do."""
    above, below = scope(node.args[0]), [scope(item) for item in node.args[1].args]
    numbers = next((i for i, v in enumerate(below) if not isinstance(v, float)), len(below))
    simple = [len(item.names) <= 1 and "sum" not in item.ops for item in node.args[1].args]
    usual = max(1, min(numbers, [*simple, False].index(False)))
    reach = scope.either(("slash", node), *dict.fromkeys([usual, 1, max(1, numbers)]))
    return algebra.product([_divide(above, algebra.product(below[:reach])), *below[reach:]])


def _bars(scope: Scope, node: Node) -> Value:
    """|x| is the determinant of a matrix and the length of a vector."""
    value = scope.array(node.args[0])
    return algebra.norm(value) if 1 in value.shape else algebra.determinant(value)


def _over(scope: Scope, node: Node) -> Value:
    """A sum or product over an index."""
    body, below, above = node.args
    index = below.args[0] if below.op == "relation" else below
    if index.op == "none":
        letters = {n.sub for n in body.names if n.sub in tuple("ijkn")} - scope.indices.keys()
        letters -= {"n"} if len(letters) > 1 else set()
        if len(letters) != 1:
            raise NotUnderstood("the sum or product does not say what it runs over")
        index = Node("symbol", name=Name(letters.pop()))
    if index.op != "symbol" or (below.args and below.args[1].op == "group"):
        raise NotUnderstood("only sums and products over a range of one index are checked")
    letter = index.name.base
    first = _whole(scope, below.args[1]) if below.op == "relation" and above.op != "none" else 1
    if above.op != "none":
        last = _whole(scope, above)
    else:
        last = scope.either(("range", letter), len(scope.world.rows), scope.world.dim)
    terms = [
        replace(scope, indices={**scope.indices, letter: k})(body) for k in range(first, last + 1)
    ]
    if node.op == "sum over":
        return reduce(algebra.add, terms or [0.0])
    return algebra.product(terms or [1.0])


def _whole(scope: Scope, node: Node) -> int:
    value = scope(node)
    if not isinstance(value, float) or not abs(value) < 100 or value != round(value):
        raise NotUnderstood("the limits of a sum or product are not small whole numbers")
    return round(value)


def _transpose(scope: Scope, node: Node) -> Value:
    """x' is a second input, not a transpose, in a document that has k(x, x') or p(y' | x')."""
    base = node.args[0]
    primed = base.name._replace(sub="'")
    is_plain = base.op == "symbol" and not base.name.sub
    if node.name.base and is_plain and primed in scope.reading.survey.names:
        return scope(replace(base, name=primed))
    return algebra.transpose(scope(base))


def _power(scope: Scope, node: Node) -> Value:
    exponent = scope(node.args[1])
    if not isinstance(exponent, float) or not math.isfinite(exponent):
        raise NotUnderstood("a superscript is neither a power nor a known label")
    return algebra.power(scope(node.args[0]), exponent)


_OPERATIONS: dict[str, Callable[[Scope, Node], Value]] = {
    "number": lambda s, n: n.number * 1.0,
    "const": lambda s, n: n.number * 1.0,
    "group": _group,
    "plus": _group,
    "minus": lambda s, n: algebra.multiply(-1.0, s(n.args[0])),
    "sum": lambda s, n: reduce(algebra.add, map(s, n.args)),
    "product": _product,
    "fraction": lambda s, n: _divide(s(n.args[0]), s(n.args[1])),
    "quotient": _quotient,
    "power": _power,
    "sqrt": lambda s, n: algebra.power(s(n.args[0]), 0.5),
    "transpose": _transpose,
    "pinv": lambda s, n: algebra.tidy(np.linalg.pinv(s.array(n.args[0]))),
    "inner": lambda s, n: algebra.multiply(algebra.transpose(s(n.args[0])), s(n.args[1])),
    "bars": _bars,
    "norm": lambda s, n: algebra.norm(s.array(n.args[0])),
    "det": lambda s, n: algebra.determinant(s.array(n.args[0])),
    "trace": lambda s, n: algebra.trace(s.array(n.args[0])),
    "diag": lambda s, n: algebra.diagonal(s.array(n.args[0])),
    "exp": lambda s, n: algebra.exp(s(n.args[0])),
    "ln": lambda s, n: algebra.ln(s(n.args[0])),
    "sum over": _over,
    "product over": _over,
    **symbols.OPERATIONS,
    **probability.OPERATIONS,
    **analysis.OPERATIONS,
}
