"""Rewrites that make shorthand explicit."""

from collections.abc import Callable
from dataclasses import replace

from conjucheck.derivation.tree import Name, Node

_CONSTANTS = ("C", "c", "Z", r"\mathcal{C}", r"\mathcal{Z}", r"\kappa")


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
        is_primed = node.op == "transpose" and bool(node.name.base)
        if node.op in ("plus", "minus", "ln", "items") or is_primed:
            return all(map(is_constant, node.args))
        if node.op == "call":
            node = node.args[0]
        named = node.op == "symbol" and node.name.base in _CONSTANTS and not node.bold
        return node.op == "const" or (named and is_free(node.name))

    def is_normaliser(node: Node) -> bool:
        is_inverse = node.op == "power" and node.args[0].name.base == "Z"
        return is_constant(node.args[0] if is_inverse else node)

    def marked(node: Node, *, is_nested: bool) -> Node:
        args = list(node.args)
        in_exponent = any(node is inner for outer in exponentials for inner in outer.walk())
        if node.op == "sum":
            for index in [-1] if is_nested else range(len(args)):
                args[index] = Node("const") if is_constant(args[index]) else args[index]
        elif node.op in ("fraction", "quotient") and is_constant(args[1]) and not in_exponent:
            return Node("fraction", (args[0], Node("const", number=1)), span=node.span)
        elif node.op == "product" and node.ops & {"exp", "density", "normal"}:
            args = [
                Node("const", number=1) if is_normaliser(a) else marked(a, is_nested=True)
                for a in args
            ]
        elif node.op in ("product", "minus", "group", "exp"):  # as in -(... + C) / 2
            args[-1] = marked(args[-1], is_nested=True)
        unchanged = all(a is b for a, b in zip(args, node.args, strict=True))
        return node if unchanged else replace(node, args=tuple(args))

    exponentials = [node for node in tree.walk() if node.op == "exp"]
    has_constant = "const" in tree.ops or any(name.base in _CONSTANTS for name in tree.names)
    return marked(tree, is_nested=False) if has_constant else tree


def kinds_of_constant(tree: Node, in_exponent: bool = False) -> set[str]:
    """Tell whether the side holds an unnamed "term", an unnamed "factor", both or neither."""
    if tree.op == "const":
        return {"factor" if in_exponent or tree.number else "term"}
    if "const" not in tree.ops:
        return set()
    inside = in_exponent or tree.op == "exp"
    return set().union(*(kinds_of_constant(argument, inside) for argument in tree.args))
