"""Facts about a document's symbols that do not depend on how it is read."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from conjucheck.derivation.chains import Relation
from conjucheck.derivation.statements import Head, Statement, declared_shape
from conjucheck.derivation.tree import Name, Node

ESTIMATES = {
    "MAP": "m_N", "map": "m_N", "N": "m_N", "post": "m_N", "ML": "w_ML", "MLE": "w_ML",
    "ml": "w_ML", "mle": "w_ML", "OLS": "w_ML", "ols": "w_ML", "LS": "w_ML",
}  # fmt: skip
_BATCHES = ("X", r"\Phi", "D", r"\mathcal{D}")


class Survey:
    def __init__(self, statements: Sequence[Statement]) -> None:
        self.statements = statements
        nodes = [node for s in statements for tree in s.trees for node in tree.walk()]
        symbols = [node for node in nodes if node.op == "symbol"]
        self.names = Counter(node.name for node in symbols)
        self.names.update(name for s in statements for name in s.names - self.names.keys())
        self.conditions = {n for node in nodes if node.op == "density" for n in node.names}
        self.predicts_at_primes = any(name.sub == "'" for name in self.conditions)
        self.fits = Counter(_fits(nodes))
        self.bold = {node.name for node in symbols if node.bold}
        self.transposes = sum(node.op == "transpose" for node in nodes)
        self.shapes = {
            s.trees[0].name: shape for s in statements if s.trees and (shape := declared_shape(s))
        }
        self.sum_limits = Counter(
            node.args[2].name.base
            for node in nodes
            if node.op.endswith(" over")
            and any(name.base in "ty" and name.sub for name in node.args[0].names)
        )
        self.equations: dict[Name, Statement] = {}  # the first that has the symbol on its left
        for statement in statements:
            head = Head.of(statement.parts[0].tree)
            if head and statement.relation(1) in (Relation.EQUAL, Relation.DEFINED):
                self.equations.setdefault(head.name, statement)
        self.weight_votes = Counter(_weight_votes(nodes, statements))
        self.is_sequential = any(re.search(r"[a-zN][+-]1", name.sub) for name in self.names)
        self.has_batches = any(n.base in _BATCHES and n.sub == "2" for n in self.names)
        # Such as the centred targets, where a tilde would otherwise mark a new row.
        self.transformed = {
            name
            for name, equation in self.equations.items()
            if (name.accent or name.sub == "'")
            and Name(name.base) in equation.names
            and not any("call" in tree.ops for tree in equation.trees)
        }

    def is_algebraic(self, name: Name) -> bool:
        """Tell whether the symbol is equated with a formula that cannot be a size."""
        equation = self.equations.get(name)
        return bool(equation and any(t.ops & {"transpose", "power"} for t in equation.trees))


def _fits(nodes: Sequence[Node]) -> Iterable[tuple[str, str]]:
    """The letters of each product such as "A w" that stands for the fitted values."""
    for node in nodes:
        is_residual = (
            node.op == "sum" and len(node.args) == 2 and node.args[0].name.base in ("t", "y")
        )
        has_noise = node.op == "sum" and Name(r"\epsilon") in node.names
        if node.op == "normal" or is_residual or has_noise:
            fit = node.args[0 if has_noise and not is_residual else 1]
            factors = (fit.args[0] if fit.op == "minus" else fit).args
            if len(factors) == 2 and factors[1].op == "symbol" and not factors[1].name.sub:
                first = factors[0].args[0] if factors[0].op == "transpose" else factors[0]
                if first.op == "symbol" and first.name == Name(first.name.base):
                    yield first.name.base, factors[1].name.base


def _weight_votes(nodes: Sequence[Node], statements: Sequence[Statement]) -> Iterable[str]:
    """Letters that stand where only the weights can."""
    for node in nodes:
        if node.op == "density":
            yield from (item.name.base for item in node.args[0].args)
        elif node.op in ("argmax", "argmin", "integral"):
            yield node.args[1].name.base
        elif node.op == "transpose":
            yield node.args[0].name.base
        elif node.op == "symbol" and (node.name.accent or node.name.sub in ESTIMATES):
            yield node.name.base
        elif node.op == "product" and node.args[-2].name in (Name("X"), Name(r"\Phi")):
            yield node.args[-1].name.base
    for statement in statements:
        if statement.relation(1) is Relation.DISTRIBUTED and statement.parts[0].tree:
            yield next(n.name.base for n in statement.parts[0].tree.walk() if not n.args)
