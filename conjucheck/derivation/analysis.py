"""Integrals, extrema, derivatives and limits as a derivation writes them."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from conjucheck.derivation import algebra, calculus
from conjucheck.derivation.algebra import Array, Normal, Value, matrix, tidy
from conjucheck.derivation.calculus import Quadratic
from conjucheck.derivation.tree import Node, NotUnderstood
from conjucheck.derivation.world import World

if TYPE_CHECKING:
    from conjucheck.derivation.evaluate import Scope

_ESTIMATES = ("m_N", "w_ML", "estimate", "m0")
_SETTINGS: tuple[Callable[[World, float], World], ...] = (
    lambda world, factor: replace(world, beta=world.beta * factor),
    lambda world, factor: replace(world, alpha=world.alpha * factor),
    lambda world, factor: replace(world, prior_scale=world.prior_scale * factor),
)


def _over_weights(scope: Scope, variable: Node, what: str) -> None:
    if variable.op == "relation":
        variable = variable.args[0]
    if variable.op != "none" and variable != scope.reading.words.w:
        raise NotUnderstood(f"only {what} over the weights is checked")


def _integral(scope: Scope, node: Node) -> Value:
    """A Gaussian integral, perhaps with a quadratic factor or with the point mass p(f_* | w)."""
    body, variable, _ = node.args
    _over_weights(scope, variable, "an integral")
    factors = body.args if body.op == "product" else (body,)
    gaussian = [f for f in factors if f.ops & {"exp", "density", "normal"}]
    others = [f for f in factors if f.op != "times" and not any(f is g for g in gaussian)]

    def at(w: Array, masses: list[Normal] | None = None) -> Scope:
        return replace(scope, world=scope.world.at(w, hold_latent=True), point_masses=masses)

    def kernel(w: Array, masses: list[Normal]) -> float:
        inner = at(w, masses)
        return math.prod(inner.scalar(factor, "the integrand") for factor in gaussian)

    dim = scope.world.dim
    fit = Quadratic.through(calculus.log_of(lambda w: kernel(w, [])), dim)
    value: Value = fit.integral_of_exp()
    mean, cov = fit.peak("the integral diverges"), matrix(algebra.inverse(fit.precision))
    masses: list[Normal] = []
    kernel(mean, masses)
    if masses:
        if others or len(masses) > 1:
            raise NotUnderstood("this integral over a point mass is not checked")
        for axis in np.eye(dim):
            kernel(mean + axis[:, None], masses)
        rows = np.hstack([mass.mean - masses[0].mean for mass in masses[1:]])
        value = algebra.multiply(value, replace(masses[0], cov=rows @ cov @ rows.T).density())
    if others:
        rest = Node("product", tuple(others))
        average = calculus.expectation(lambda w: at(w).array(rest), mean, cov)
        value = algebra.multiply(value, tidy(average))
    return value


def _extremum(scope: Scope, node: Node) -> Value:
    body, variable, _ = node.args
    _over_weights(scope, variable, "an extremum")

    def objective(w: Array) -> float:
        return scope.on(scope.world.at(w)).scalar(body, "the objective")

    best = calculus.extremum(objective, scope.world.dim, 1 if node.op.endswith("max") else -1)
    return tidy(best) if node.op.startswith("arg") else objective(best)


def scaled(scope: Scope, setting: Node) -> Callable[[float], World]:
    """The problem in which a setting, such as alpha or sigma^2, is multiplied by a factor."""

    def size(world: World) -> float:
        return algebra.norm(scope.on(world)(setting))

    # A ridge penalty depends on both precisions; it is the prior's that people mean.
    for change in _SETTINGS[1], _SETTINGS[2], _SETTINGS[0]:
        exponent = round(math.log2(size(change(scope.world, 2)) / size(scope.world)), 6)
        if exponent in (0.5, 1, 2, -0.5, -1, -2):
            return lambda factor: change(scope.world, factor ** (1 / exponent))
    raise NotUnderstood("only the scales of the prior and of the noise can be varied")


def _derivative(scope: Scope, node: Node) -> Value:
    body, variable, order = node.args
    world, w = scope.world, scope.reading.words.w
    if variable.op == "none" or variable == w:
        if body.op == "call" and scope.reading.key(body.args[1].name, scope.position) in _ESTIMATES:
            # The gradient of E(m_N) is that of E(w), taken at m_N.
            world = world.at(scope.array(body.args[1]))
            body = body.substitute(body.args[1], w)
        if order.op != "none" or body.op == "derivative":
            function = body if order.op != "none" else body.args[0]
            fit = Quadratic.through(
                lambda at: scope.on(world.at(at)).scalar(function, "the function"), world.dim
            )
            return tidy(-fit.precision)

        def moved(axis: Array, h: float) -> Array:
            return scope.on(world.at(world.w + h * axis)).array(body)

        slopes = [calculus.derivative(partial(moved, e)) for e in np.eye(world.dim)[:, :, None]]
        if 1 not in slopes[0].shape:
            raise NotUnderstood("the derivative of a matrix by a vector is not checked")
        gradient = np.array([slope.ravel() for slope in slopes])
        return tidy(gradient.T if scope.either("layout of derivatives", False, True) else gradient)
    value = scope(variable)
    if not isinstance(value, float) or order.op != "none":
        raise NotUnderstood("only derivatives by the weights, or once by a scale, are checked")
    change = scaled(scope, variable)
    return tidy(calculus.derivative(lambda h: scope.on(change(1 + h)).array(body)) / value)


def _limit(scope: Scope, node: Node) -> Value:
    body, approach, _ = node.args
    if approach.op != "relation":
        raise NotUnderstood("the limit does not say what tends to what")
    setting, goal = approach.args
    if not goal.ops & {"infinity"} and any(n.number for n in goal.walk() if n.op == "number"):
        raise NotUnderstood("only limits at 0 and at infinity are checked")
    if goal.names - {name for name in goal.names if name.base == "I"}:
        raise NotUnderstood("only limits at 0 and at infinity are checked")
    change, sign = scaled(scope, setting), -1 if "infinity" in goal.ops else 1
    return tidy(calculus.limit(lambda h: scope.on(change(h**sign)).array(body)))


OPERATIONS = {
    "integral": _integral,
    **dict.fromkeys(("argmax", "argmin", "max", "min"), _extremum),
    "derivative": _derivative,
    "lim": _limit,
}
