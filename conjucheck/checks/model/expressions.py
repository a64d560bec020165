"""The expressions of a model that could be its weights or its noise, and the `variables` option."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.traversal import ancestors
from pytensor.tensor.random.type import RandomType

from conjucheck.checks.model.density import Conditional, Density, Free, element_names
from conjucheck.checks.model.forms import Array, Space, Value
from conjucheck.checks.model.interpreter import Interpreter
from conjucheck.errors import InputError, did_you_mean


@dataclass(frozen=True, eq=False)
class Expression:
    """A free variable, a Deterministic or, without a name, a step on the way to the likelihood."""

    name: str | None
    node: Any  # in the model's random variables
    graph: Any  # in what the sampler moves
    parents: tuple[Free, ...]
    shape: tuple[int, ...]
    coords: tuple[str, ...] = ()  # a label for each element

    @property
    def size(self) -> int:
        return int(np.prod(self.shape))

    def __str__(self) -> str:
        return self.name or f"an expression in {', '.join(v.name for v in self.parents)}"

    def elements(self) -> list[Element]:
        return [Element(self, index) for index in range(self.size)]

    def draws(self, posterior: Any) -> Array:
        """Its values in a posterior group, of shape (chain, draw, size)."""
        if self.name in posterior:
            values = posterior[self.name].values
            return np.asarray(values.reshape(*values.shape[:2], -1), dtype=float)
        batched = {
            v.rv: pt.tensor(dtype=v.rv.dtype, shape=(None, None, *v.rv.type.shape))
            for v in self.parents
        }
        inputs = {batched[v.rv]: Value(posterior[v.name].values) for v in self.parents}
        values = Interpreter(Space(0), inputs)[vectorize_graph(self.node, batched)].array
        return np.asarray(values.reshape(*values.shape[:2], -1), dtype=float)


@dataclass(frozen=True)
class Element:
    expression: Expression
    index: int

    def __str__(self) -> str:
        if not self.expression.name:
            return str(self.expression)
        return element_names(self.expression.name, self.expression.shape)[self.index]

    @property
    def aliases(self) -> set[str]:
        """What a problem might call this weight."""
        return {str(self), *self.expression.coords[self.index : self.index + 1]}


@dataclass(frozen=True)
class Chosen:
    """What the user said in `variables`."""

    w: tuple[Element, ...] | None = None
    sigma: Expression | None = None


def find_expressions(density: Density, most: int) -> list[Expression]:
    """The named expressions of the free variables, then unnamed ones of up to `most` values."""
    model, free = density.model, {variable.rv: variable for variable in density.free}
    named = [*free, *model.deterministics]
    roots = [*(x for rv in model.observed_RVs for x in rv.owner.inputs), *model.potentials]
    steps = [x for x in ancestors(roots, blockers=free) if _could_be_small(x, most)]
    parents = {}
    for node in dict.fromkeys([*named, *steps]):
        above = set(ancestors([node], blockers=free))
        random = any(isinstance(x.type, RandomType) for x in above)
        if not random and not above.isdisjoint(free):
            parents[node] = tuple(variable for rv, variable in free.items() if rv in above)
    whole = Conditional(density, {})
    numbers = whole.numbers_at(np.full(whole.dim, 0.4))
    expressions = []
    for node, graph in zip(parents, density.in_values(list(parents)), strict=True):
        name = node.name if model.named_vars.get(node.name) is node else None
        shape = numbers[graph].shape
        if name or np.prod(shape) <= most:
            labels = _coords(model, name, shape)
            expressions.append(Expression(name, node, graph, parents[node], shape, labels))
    return expressions


def read_option(variables: Any, expressions: Sequence[Expression], names: Sequence[str]) -> Chosen:
    if variables is None:
        return Chosen()
    if not isinstance(variables, Mapping) or not set(variables) <= {"w", "sigma"}:
        raise InputError(
            'variables: expected a dict such as {"w": ["a", "b"], "sigma": "s"}, with no other '
            f"keys, got {variables!r}."
        )
    known = {e.name: e for e in expressions if e.name}
    w, sigma = variables.get("w"), variables.get("sigma")
    if w is not None:
        entries = list(w) if isinstance(w, list | tuple) else [w]
        w = tuple(element for entry in entries for element in _look_up(entry, known))
        if len(w) != len(names):
            raise InputError(
                f"variables: expected {len(names)} values under 'w', one for each column of Phi, "
                f"got {len(w)} from {entries!r}."
            )
    if sigma is not None:
        found = _look_up(sigma, known)
        if found[0].expression.size != 1:
            raise InputError(
                f"variables: expected one value under 'sigma', but {sigma!r} has more."
            )
        sigma = found[0].expression
    return Chosen(w, sigma)


def _look_up(entry: Any, known: Mapping[str, Expression]) -> list[Element]:
    """The elements meant by "beta", "beta[1]", "beta[age]" or the variable itself."""
    name = str(getattr(entry, "name", entry))
    if name in known:
        return known[name].elements()
    stem, _, index = name.partition("[")
    for element in known[stem].elements() if stem in known else ():
        if {name.replace(" ", ""), index.removesuffix("]")} & element.aliases:
            return [element]
    have = ", ".join(f"{e.name}{list(e.shape) or ''}" for e in known.values())
    raise InputError(
        f"variables: expected a free variable or a Deterministic of the model ({have}), or an "
        f"element of one, got {name!r}.{did_you_mean(name, known)}"
    )


def _could_be_small(node: Any, most: int) -> bool:
    if not isinstance(node, pt.TensorVariable) or not node.dtype.startswith("float"):
        return False
    return bool(np.prod([length or 1 for length in node.type.shape]) <= most)


def _coords(model: Any, name: str | None, shape: tuple[int, ...]) -> tuple[str, ...]:
    axes = [model.coords.get(dim) for dim in model.named_vars_to_dims.get(name, ())]
    if not axes or None in axes or np.prod(shape) > 10_000:
        return ()
    return tuple(",".join(map(str, labels)) for labels in product(*axes))
