"""The expression tree, and the two ways in which a formula can fail to have a value."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple


class NotUnderstood(Exception):
    """The formula may well be right, but we cannot tell."""


class Meaningless(Exception):
    """The formula was understood and cannot be right: shapes do not fit, say."""

    side: Node | None = None  # where it arose, if within one side of a relation


class Name(NamedTuple):
    """A symbol whatever its typeface. `sub` also holds a label written above, as in x^*."""

    base: str = ""
    sub: str = ""
    accent: str = ""

    @property
    def is_capital(self) -> bool:
        return self.base.lstrip("\\")[:1].isupper()

    def __str__(self) -> str:
        text = f"{self.accent}{{{self.base}}}" if self.accent else self.base
        if len(self.sub) > 1:
            return f"{text}_{{{self.sub}}}"
        return f"{text}_{self.sub}" if self.sub else text


@dataclass(frozen=True)
class Node:
    """One operation. Trees are equal if they say the same, wherever and however it is written."""

    op: str
    args: tuple[Node, ...] = ()
    name: Name = field(default=Name())  # of a symbol, a quantity or a bound index
    number: float = 0.0
    bold: bool = field(default=False, compare=False)
    span: tuple[int, int] = field(default=(0, 0), compare=False)  # in the side's LaTeX

    def walk(self) -> Iterator[Node]:
        yield self
        for argument in self.args:
            yield from argument.walk()

    @cached_property
    def names(self) -> frozenset[Name]:
        if self.op == "symbol":
            return frozenset([self.name])
        return frozenset().union(*(argument.names for argument in self.args))

    @cached_property
    def ops(self) -> frozenset[str]:
        return frozenset([self.op]).union(*(argument.ops for argument in self.args))

    @property
    def bare(self) -> Node:
        """The node without brackets around it."""
        return self.args[0].bare if self.op == "group" and len(self.args) == 1 else self

    @property
    def is_zero(self) -> bool:
        return self.bare.op == "number" and self.bare.number == 0

    def substitute(self, old: Node, new: Node) -> Node:
        """Put `new` in the place of that very node."""
        if self is old:
            return new
        arguments = tuple(argument.substitute(old, new) for argument in self.args)
        if all(a is b for a, b in zip(arguments, self.args, strict=True)):
            return self
        return replace(self, args=arguments)


def number(value: float) -> Node:
    return Node("number", number=value)


def symbol(name: Name) -> Node:
    return Node("symbol", name=name)


def quantity(key: str) -> Node:
    """A quantity of the regression, whatever the document calls it."""
    return Node("quantity", name=Name(key))
