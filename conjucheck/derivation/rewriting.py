"""Rewrites that make shorthand explicit."""

from collections.abc import Callable
from dataclasses import replace

from conjucheck.derivation.tree import Name, Node


def as_density(variable: Node) -> Node:
    """The left side of "w | t ~ ..." as p(w | t). Its name says that conditions may be unspoken."""
    variable = variable.bare
    if variable.op in ("symbol", "call"):
        return Node("density", (Node("items", (variable,)), Node("items")), Name("~"))
    if variable.op == "conditional":
        return Node("density", variable.args, Name("~"))
    return variable


def with_constants(tree: Node, is_free: Callable[[Name], bool]) -> Node:
    """Mark "+ C", "- ln Z" and "1/Z" as constants. A constant's number is its neutral value."""

    def is_constant(node: Node) -> bool:
        node = node.bare
        if node.op in ("plus", "minus", "ln"):
            return is_constant(node.args[0])
        if node.op == "call":
            node = node.args[0]
        named = node.op == "symbol" and node.name.base in ("C", "c", "Z") and not node.bold
        return node.op == "const" or (named and is_free(node.name))

    if "const" not in tree.ops and not any(name.base in ("C", "c", "Z") for name in tree.names):
        return tree
    if tree.op == "sum":
        terms = (Node("const") if is_constant(term) else term for term in tree.args)
        return replace(tree, args=tuple(terms))
    if tree.op == "fraction" and is_constant(tree.args[1]):
        return replace(tree, args=(tree.args[0], Node("const", number=1)))
    if tree.op == "product" and tree.ops & {"exp", "density", "normal"}:
        first, *rest = tree.args
        factor = Node("const", number=1) if is_constant(first) else with_constants(first, is_free)
        return replace(tree, args=(factor, *rest))
    return tree


def kinds_of_constant(tree: Node, in_exponent: bool = False) -> set[str]:
    """Tell whether the side holds an unnamed "term", an unnamed "factor", both or neither."""
    if tree.op == "const":
        return {"factor" if in_exponent or tree.number else "term"}
    if "const" not in tree.ops:
        return set()
    inside = in_exponent or tree.op == "exp"
    return set().union(*(kinds_of_constant(argument, inside) for argument in tree.args))
