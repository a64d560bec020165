"""p(a | b), N(x | m, S), E[a | b] and Cov[a | b]. The model's variables are jointly normal."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from conjucheck.derivation import algebra, calculus, symbols
from conjucheck.derivation.algebra import Array, Normal, Value, tidy
from conjucheck.derivation.tree import Name, Node, NotUnderstood, symbol
from conjucheck.derivation.vocabulary import INDEX
from conjucheck.derivation.world import Rows

if TYPE_CHECKING:
    from conjucheck.derivation.evaluate import Scope


@dataclass(frozen=True)
class Variable:
    kind: str  # "weights", "target", "latent" or "noise"
    rows: Rows  # for the weights, which of them


@dataclass(frozen=True)
class Conditions:
    weights: bool
    rows: Rows


def variable(scope: Scope, item: Node) -> Variable | None:
    """The random variable that an item of p(...) names; None for an input or a setting."""
    item, words, world = item.bare, scope.reading.words, scope.world
    if item.op == "data":
        return Variable("target", world.rows)
    if item.op == "call" and words.family(item.args[1].name) == "input":
        kind = "latent" if item.args[0].name.base in ("f", "y") else None
        return Variable(kind, symbols.rows(scope, item.args[1])) if kind else None
    if item.op != "symbol":
        return None
    name = item.name
    if name.base == words.weight and not name.accent:
        if not name.sub:
            return Variable("weights", tuple(range(world.dim)))
        if INDEX.fullmatch(name.sub) and name.sub[0] in "ijk":
            return Variable("weights", ((symbols.index(scope, name.sub) - 1) % world.dim,))
    if name.accent == r"\hat" and name.base in "ty":
        name = name._replace(accent=r"\tilde")
    family = "data" if name.base == "D" else words.family(name)
    if family == "data":
        return Variable("target", symbols.rows(scope, item, cumulative=not _is_batch(scope, name)))
    if family in ("target", "latent", "noise"):
        return Variable(family, symbols.rows(scope, replace(item, name=name)))
    return None


def _is_batch(scope: Scope, name: Name) -> bool:
    return scope.reading.survey.has_batches and name.sub in ("1", "2")


def conditions(scope: Scope, items: Node) -> Conditions:
    weights, rows = False, set[int]()
    for item in items.args:
        found = variable(scope, item)
        key = scope.reading.key(item.name, scope.position)
        if found and found.kind == "target":
            rows.update(found.rows)
        elif found:
            weights = True
        elif key in ("m_N", "S_N", "after") and item.name.base != scope.reading.words.weight:
            rows.update(
                symbols.rows(scope, item, cumulative=True) if key == "after" else scope.world.rows
            )
        elif (
            item.op not in ("symbol", "call", "power")
            or item.name.base == scope.reading.words.weight
        ):
            raise NotUnderstood("a condition of p(...) is not understood")
        elif item.op == "symbol" and not _is_setting(scope, item.name):
            raise NotUnderstood(f"{item.name} is not a known symbol, and nothing defines it")
    return Conditions(weights, tuple(sorted(rows)))


def _is_setting(scope: Scope, name: Name) -> bool:
    """Tell whether conditioning on it tells nothing of w or t: an input, a scale, the model."""
    is_model = name.base in (r"\mathcal{M}", r"\mathcal{H}", r"\mathcal{X}", "H", "M")
    return is_model or scope.reading.knows(name) or name.base in ("x", "X", r"\sigma", r"\theta")


def _unspoken(scope: Scope, node: Node, wanted: list[Variable], given: Conditions) -> Conditions:
    """Add the conditions that authors leave out, where the notation allows it."""
    world, first = scope.world, wanted[0]
    if given.weights:
        return given
    if scope.reading.survey.is_sequential:
        past = scope.either("history", (), world.rows, world.rows[:-1])
        asked = {row for found in wanted if found.kind != "weights" for row in found.rows}
        given = Conditions(False, tuple(sorted({*past, *given.rows} - asked)))
    if given.rows:
        return given
    is_new = first.kind != "weights" and min(first.rows, default=0) >= world.size
    options = [given]
    if node.name.base and first.kind == "target":
        options.insert(0, Conditions(True, ()))
    if is_new or (node.name.base and first.kind == "weights"):
        options.append(Conditions(False, world.rows))
    return scope.either(("unspoken", node), *options)


def distribution(scope: Scope, node: Node) -> Normal:
    """The normal distribution that p(...) or N(...) stands for, at the value of its variable."""
    if node.op == "normal":
        return _written_normal(scope, node)
    world, wanted = scope.world, []
    for item in node.args[0].args:
        if (found := variable(scope, item)) is None:
            what = item.name if item.op == "symbol" else "this"
            raise NotUnderstood(f"the model with known noise gives no distribution of {what}")
        wanted.append(found)
    given = _unspoken(scope, node, wanted, conditions(scope, node.args[1]))
    noisy = [row for found in wanted if found.kind in ("target", "noise") for row in found.rows]
    repeats = given.weights and any(found.kind == "weights" for found in wanted)
    if repeats or set(noisy) & set(given.rows) or len(set(noisy)) < len(noisy):
        raise NotUnderstood("a variable stands on both sides of the | in p(...)")
    if given.rows and noisy and world.noise_pattern[np.ix_(noisy, given.rows)].any():
        raise NotUnderstood("conditioning on part of correlated noise is not checked")

    # Each variable is on_w @ w + on_noise @ noise.
    on_w, on_noise, values = [], [], []
    every_row = np.eye(len(world.features))
    for found in wanted:
        picked = list(found.rows)
        if found.kind == "weights":
            on_w.append(np.eye(world.dim)[picked])
            values.append(world.w[picked])
        else:
            on_w.append(world.features[picked] * (found.kind != "noise"))
            values.append(symbols.row_values(scope, found.kind, found.rows))
        on_noise.append(every_row[picked] * (found.kind in ("target", "noise")))
    L, E = np.vstack(on_w), np.vstack(on_noise)
    mean, cov = _weights(scope, given)
    return Normal(
        np.vstack(values), L @ mean, L @ cov @ L.T + E @ world.noise_pattern @ E.T / world.beta
    )


def _weights(scope: Scope, given: Conditions) -> tuple[Array, Array]:
    world = scope.world
    if given.weights:
        return world.w, np.zeros((world.dim, world.dim))
    return world.after(given.rows).posterior


def _written_normal(scope: Scope, node: Node) -> Normal:
    mean, cov = scope(node.args[1]), scope(node.args[2])
    if node.args[0].op != "none":
        return Normal.of(_point(scope, node.args[0]), mean, cov)
    # N(m, S) is of the chain's subject, or else of the variable whose size it has.
    target = "t" if Name("t") in scope.reading.survey.names else "y"
    row = [symbol(Name(target, letter)) for letter in scope.indices]
    candidates = [scope.subject] if scope.subject else []
    others = [*row, scope.reading.words.w, replace(symbol(Name(target)), bold=True)]
    points = [_point(scope, item) for item in candidates + others]
    sizes = [len(v) for v in (mean, cov) if isinstance(v, np.ndarray)]
    size = sizes[0] if sizes else None if mean == 0 else 1
    if scope.subject and node.name.base:
        return Normal.of(points[0], mean, cov)
    fitting = (point for point in points if algebra.matrix(point).size == size)
    return Normal.of(next(fitting, points[0]), mean, cov)


def _point(scope: Scope, item: Node) -> Value:
    found = (
        variable(scope, item)
        if item.name.accent or item.name.base in ("D", r"\mathcal{D}")
        else None
    )
    if found and found.kind != "weights":
        return tidy(symbols.row_values(scope, found.kind, found.rows))
    return scope(item)


def _density(scope: Scope, node: Node) -> Value:
    normal = distribution(scope, node)
    if scope.point_masses is not None and node.op == "density" and not normal.cov.any():
        scope.point_masses.append(normal)
        return 1.0
    return normal.density()


def _moment(scope: Scope, node: Node) -> Value:
    """E[g | b] and Cov[g | b]. With no b, over the prior, the posterior or the noise alone."""
    world, items = scope.world, node.args[0].args
    if len(items) > (1 if node.op == "expectation" else 2):
        raise NotUnderstood("an expectation is of one expression")
    given = conditions(scope, node.args[1])
    if not (given.weights or given.rows):
        given = scope.either(
            "averaged over", Conditions(False, world.rows), given, Conditions(True, ())
        )
    mean, cov = _weights(scope, given)
    free = [row for row in range(len(world.features)) if row not in given.rows]
    joint = np.zeros((world.dim + len(free),) * 2)
    joint[: world.dim, : world.dim], joint[world.dim :, world.dim :] = (
        cov,
        world.noise_cov((*free,)),
    )
    centre = np.vstack([mean, np.zeros((len(free), 1))])

    def at(z: Array) -> Scope:
        w, targets = z[: world.dim], world.targets.copy()
        targets[free] = world.features[free] @ w + z[world.dim :]
        return scope.on(replace(world, w=w, latent_w=w, targets=targets))

    if node.op == "expectation":
        return tidy(calculus.expectation(lambda z: at(z).array(items[0]), centre, joint))
    middle = [at(centre).array(item) for item in (items[0], items[-1])]

    def outer(z: Array) -> Array:
        moved = at(z)
        return (moved.array(items[0]) - middle[0]) @ (moved.array(items[-1]) - middle[1]).T

    if any(value.shape[1] != 1 for value in middle):
        raise NotUnderstood("a covariance is of columns")
    return tidy(calculus.expectation(outer, centre, joint))


OPERATIONS = {
    "density": _density,
    "normal": _density,
    "expectation": _moment,
    "covariance": _moment,
    "mean of": lambda s, n: tidy(distribution(s, n.args[0]).mean),
    "cov of": lambda s, n: tidy(distribution(s, n.args[0]).cov),
}
