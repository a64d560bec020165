"""The values of symbols, with their subscripts and arguments."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from conjucheck.derivation import algebra
from conjucheck.derivation.algebra import Array, Identity, Value, matrix, tidy
from conjucheck.derivation.tree import Name, Node, NotUnderstood, quantity, symbol
from conjucheck.derivation.vocabulary import INDEX, NEW, POSTERIORS, ROW_SET, SCALES
from conjucheck.derivation.world import PREDICTIONS, QUANTITIES, Rows, World
from conjucheck.errors import did_you_mean

if TYPE_CHECKING:
    from conjucheck.derivation.evaluate import Scope
    from conjucheck.derivation.reading import Binding

_FREE_INDICES = {"i": 2, "j": 1, "k": 3, "t": 3, "l": 1, "m": 2}  # any one row will do
_MAX_DEFINITION_DEPTH = 30


class UnknownSymbol(NotUnderstood):
    pass


def index(scope: Scope, text: str) -> int:
    """The value of a subscript such as n, N+1 or 2."""
    match = INDEX.fullmatch(text.strip("()"))
    if not match:
        raise NotUnderstood(f"the subscript {text} is not understood")
    letter, offset, digit = match.groups()
    if digit:
        return int(digit)
    if letter in scope.indices:
        value = scope.indices[letter]
    elif letter in ("N", "n", scope.reading.words.rows_letter):
        value = scope.world.size
    elif letter in _FREE_INDICES:
        value = _FREE_INDICES[letter]
    else:
        raise NotUnderstood(f"the subscript {text} is not understood")
    return value + int(offset or 0)


def rows(scope: Scope, node: Node, *, cumulative: bool = False) -> Rows:
    """The rows that a symbol such as t, t_n, t_{1:n}, t_{-n} or t_* covers."""
    world, survey, (base, sub, accent) = scope.world, scope.reading.survey, node.name
    is_input = scope.reading.words.families.get(base) == "input"
    if sub == "'" and not survey.predicts_at_primes:
        return world.new_rows[1:]
    if accent or sub == "'" or (sub in NEW and not (sub == "0" and cumulative)):
        many = not is_input and "Phi_star" in scope.reading.words.keys.values()
        return scope.either("new", *[world.new_rows] * many, scope.point or world.new_rows[:1])
    if sub in ("", "train"):
        one = scope.point or world.new_rows[:1]
        if is_input or node.bold or cumulative or sub or base.isupper():
            return one if is_input else world.rows
        options = (one, world.rows) if survey.bold else (world.rows, one)
        return scope.either(("one row", base), *options)
    match = ROW_SET.fullmatch(sub)
    assert match
    span, last = match[1], index(scope, match[2])
    if not 0 <= last <= world.size + 2:
        raise NotUnderstood(f"{node.name} is beyond the rows that are checked")
    if survey.has_batches and sub in ("1", "2") and not is_input:
        half = (world.size + 1) // 2
        return tuple(range(half) if last == 1 else range(half * (not cumulative), world.size))
    if span == "-":
        return tuple(row for row in range(world.size) if row != last - 1)
    if span or cumulative:
        return tuple(range(last - (span == "<")))
    may_be_many = not is_input and (node.bold or node.name.is_capital)
    if may_be_many and scope.either(("up to", base.lower()), True, False):
        return tuple(range(last))
    if last == 0:
        raise NotUnderstood(f"{node.name} is before the first row")
    return (last - 1,)


def row_values(scope: Scope, family: str, chosen: Rows) -> Array:
    world, picked = scope.world, list(chosen)
    if family == "target":
        return world.targets[picked]
    latent = world.features[picked] @ world.latent_w
    return latent if family == "latent" else world.targets[picked] - latent


def _symbol(scope: Scope, node: Node) -> Value:
    name, reading, words = node.name, scope.reading, scope.reading.words
    if name in scope.values:
        return scope.values[name]
    if name == Name(name.base) and name.base in scope.indices:
        return float(scope.indices[name.base])
    scope.trace.names.add(name)
    is_indexed = bool(name.sub) and name.sub.lstrip("-")[:1] in scope.indices
    binding = reading.binding(name, scope.position)
    if binding and not (binding.declared and is_indexed):
        return _open(scope, binding)
    if name.base == "I" and not name.accent:
        return _identity(scope, name)
    per_row = name.base in (r"\sigma", r"\beta") and name.base != words.weight
    if (
        per_row
        and INDEX.fullmatch(name.sub)
        and reading.assumptions[scope.position].noise != "equal"
    ):
        variance = float(scope.world.noise_cov(rows(scope, replace(node, bold=False))[-1:]).item())
        return variance**0.5 if name.base == r"\sigma" else 1 / variance
    if meaning := words.meaning(name):
        return scope(meaning)
    if words.keys.get(name) == "after":
        return _after(scope, node)
    if binding:
        return _open(scope, binding)
    return _of_rows(scope, node) if words.family(name) else _indexed(scope, node)


def _identity(scope: Scope, name: Name) -> Value:
    key = scope.reading.words.size_key(name.sub)
    return tidy(np.eye(round(scope.scalar(quantity(key), "a size")))) if key else Identity()


def _after(scope: Scope, node: Node) -> Value:
    """m_{n-1} is m_N when n - 1 rows have been seen, in whatever scale the author declared it."""
    base = node.name.base
    inner = scope.on(scope.world.after(rows(scope, node, cumulative=True)))
    for sibling in (Name(base, "N"), Name(base, "n")):
        binding = scope.reading.binding(sibling, scope.position)
        if binding and binding.declared and binding.body.op == "solution":
            value = Node("solution", (binding.body.args[0], quantity(binding.key)), sibling)
            return _open(inner, replace(binding, body=value))
    return inner(quantity(POSTERIORS.get(base, "pred_sd")))


def _of_rows(scope: Scope, node: Node) -> Value:
    words = scope.reading.words
    family = words.family(node.name)
    if family is None or family == "data":
        raise NotUnderstood(f"{node.name} has no value outside a distribution")
    chosen = rows(scope, node)
    features = scope.world.features[list(chosen)]
    if family == "input":
        return tidy(features if words.row_vectors and node.name.base == "x" else features.T)
    if family == "design":
        single = len(chosen) == 1 and scope.either("row as column", False, True)
        return tidy(features.T if words.columns.get(node.name.base) or single else features)
    return tidy(row_values(scope, family, chosen))


def _indexed(scope: Scope, node: Node) -> Value:
    """The author's r_n at another n, or an entry of a vector or matrix."""
    reading, (base, sub, accent) = scope.reading, node.name
    if INDEX.fullmatch(sub):
        for letter in "nik":
            if binding := reading.binding(Name(base, letter, accent), scope.position):
                indices = {**scope.indices, letter: index(scope, sub)}
                return _open(replace(scope, indices=indices), binding)
    whole = Name({"x": "X", r"\phi": r"\Phi"}.get(base, base), accent=accent)
    if re.fullmatch(r"[ijkn],?[ijkn]?", sub) or (INDEX.fullmatch(sub) and sub[0] in scope.indices):
        if whole.base in reading.words.designs and base != whole.base:
            return entry(scope, scope.world.Phi, sub)
        if reading.knows(whole) and not reading.is_guess(whole):
            return entry(scope, scope.array(symbol(whole)), sub)
    known = [str(name) for name in reading.survey.names if reading.knows(name)]
    hint = did_you_mean(str(node.name), known).replace("\\\\", "\\") if sub else ""
    raise UnknownSymbol(
        f"{node.name} is not a known symbol, and nothing defines it.{hint}".rstrip(".")
    )


def entry(scope: Scope, array: Array, sub: str) -> float:
    """Indices wrap around, so that weights may be counted from 0 or from 1."""
    letters = [sub] if INDEX.fullmatch(sub) else list(sub.replace(",", ""))
    array = array.ravel() if 1 in array.shape and len(letters) == 1 else array
    if len(letters) != array.ndim:
        raise NotUnderstood(f"the subscript {sub} does not pick one entry")
    places = zip(letters, array.shape, strict=True)
    return float(array[tuple((index(scope, letter) - 1) % size for letter, size in places)])


def _open(scope: Scope, binding: Binding) -> Value:
    if binding in scope.opened or len(scope.opened) > _MAX_DEFINITION_DEPTH:
        raise NotUnderstood(f"the definition of {binding.name} leads back to itself")
    scope.trace.bindings.add(binding)
    return replace(scope, opened=(*scope.opened, binding))(binding.body)


def as_call(scope: Scope, factor: Node, following: Node) -> Node | None:
    """Read E (w + d) as a call if the author defined a function E."""
    if factor.op == "symbol" and following.op == "group" and not following.name.base:
        binding = scope.reading.binding(factor.name, scope.position)
        if binding and binding.parameters:
            return Node("call", (factor, *following.args))
    return None


def _call(scope: Scope, node: Node) -> Value:
    function, *arguments = node.args
    name, words = function.name, scope.reading.words
    scope.trace.names.add(name)
    binding = scope.reading.binding(name, scope.position, called=True)
    if binding and binding.parameters:
        return _open(_with_arguments(scope, binding, arguments), binding)
    first = arguments[0]
    if words.family(first.name) == "input" or first.name.base in words.designs:
        if not binding and (value := _of_input(scope, name, arguments)) is not None:
            return value
        if first.name.base not in words.designs and scope.reading.key(name, scope.position) not in (
            "beta", "alpha", "S_N", "S0", "A", "Phi",
        ):  # fmt: skip
            if not binding and name.base in (r"\mu", "m") and not name.sub:
                return replace(scope, point=rows(scope, first))(quantity("pred_mean"))
            return replace(scope, point=rows(scope, first))(function)
    if not binding and words.keys.get(name) in ("data_error", "weight_error"):
        return scope.on(_at_weights(scope, first))(function)
    value = scope(function)
    if len(arguments) > 1:
        raise NotUnderstood(f"{name} is not a known function")
    of_a_scale = scope.reading.key(first.name, scope.position) in SCALES
    if of_a_scale and scope.either(("depends on", name), True, False):  # m_N(alpha) is m_N
        return value
    return algebra.multiply(value, scope(first))


def _of_input(scope: Scope, name: Name, arguments: list[Node]) -> Value | None:
    """phi(x), phi_j(x), f(x), y(x, w) and k(x, x'). Every x stands for its own features."""
    words = scope.reading.words
    if name.base in (r"\phi", r"\Phi", r"\psi") and len(arguments) == 1 and not name.accent:
        if arguments[0].name.base in words.designs:
            return scope(arguments[0])
        features = _columns(scope, arguments[0])
        return entry(scope, features, name.sub) if name.sub else tidy(features)
    if name.base in ("f", "y", "h") and name.sub in ("", "*", words.weight) and not name.accent:
        weights = scope(arguments[1]) if len(arguments) > 1 else tidy(scope.world.latent_w)
        return algebra.multiply(tidy(_columns(scope, arguments[0]).T), weights)
    if name in (Name("k"), Name("K"), Name(r"\kappa")) and len(arguments) == 2:
        scope.trace.names.add(Name("K"))
        return tidy(
            _columns(scope, arguments[0]).T @ scope.world.S0 @ _columns(scope, arguments[1])
        )
    return None


def _columns(scope: Scope, inputs: Node) -> Array:
    value = scope.array(inputs)
    return value if len(value) == scope.world.dim else value.T


def _at_weights(scope: Scope, argument: Node) -> World:
    w, _ = algebra.align(scope(argument), tidy(scope.world.w), "the argument and the weights are")
    return scope.world.at(w)


def _with_arguments(scope: Scope, binding: Binding, arguments: list[Node]) -> Scope:
    words, inner = scope.reading.words, scope
    for parameter, argument in zip(binding.parameters, arguments, strict=False):
        if argument == symbol(parameter):
            continue
        if parameter == words.w.name:
            inner = inner.on(_at_weights(scope, argument))
        elif words.family(parameter) == "input":
            inner = inner.given({parameter: tidy(_columns(scope, argument))})
            if words.family(argument.name) == "input" and parameter == binding.parameters[0]:
                inner = replace(inner, point=rows(scope, argument))
        else:
            inner = inner.given({parameter: scope(argument)})
    return inner


def _quantity(scope: Scope, node: Node) -> Value:
    key, world = node.name.base, scope.world
    if key == "estimate":  # a hat may mark either, even within one document
        statement = scope.reading.survey.statements[scope.position]
        keys = {scope.reading.key(name, scope.position) for name in statement.names}
        order = -1 if keys & {"alpha", "ridge", "prior_sd", "S0", "m_N"} else 1
        key = scope.either("estimate", *("w_ML", "m_N")[::order])
    if key in PREDICTIONS:
        return tidy(PREDICTIONS[key](world, rows(scope, symbol(Name("f", "*")))))
    value = QUANTITIES[key](world)
    return tidy(value) if isinstance(value, np.ndarray) else float(value)


def _solution(scope: Scope, node: Node) -> Value:
    """Solve c s^k = target for the symbol s, which may be a number or a matrix."""
    tree, target = node.args[0], scope(node.args[1])
    one, two = (_scale(scope.given({node.name: s})(tree)) for s in (1.0, 2.0))
    if not (one > 0 and two > 0 and one != two):
        raise NotUnderstood(f"the declaration of {node.name} does not determine it")
    ratio = algebra.multiply(1 / one, target if node.name.is_capital else _scale(target))
    return algebra.power(ratio, 1 / round(math.log2(two / one), 9))


def _scale(value: Value) -> float:
    return float(matrix(value)[0, 0])


def _prior_cov_where(scope: Scope, node: Node) -> Value:
    """The prior covariance for which a symbol, some multiple of it or its inverse, has a value."""
    side, value = node.args
    one, two = (
        _scale(scope.on(replace(scope.world, isotropic=True, alpha=1 / s))(side))
        for s in (1.0, 2.0)
    )
    return algebra.power(algebra.multiply(1 / one, scope(value)), 1 if two > one else -1)


OPERATIONS = {
    "symbol": _symbol,
    "call": _call,
    "quantity": _quantity,
    "entry": lambda s, n: entry(s, s.array(n.args[0]), n.name.sub),
    "solution": _solution,
    "prior cov where": _prior_cov_where,
}
