"""Which variable of a model moves the noise, and how sigma follows from it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import grad
from pytensor.graph.replace import graph_replace, vectorize_graph
from pytensor.graph.traversal import ancestors
from pytensor.scalar import TrueDiv

from conjucheck.checks.model.density import Conditional, Density, Free, plain_tensors
from conjucheck.checks.model.expressions import Expression
from conjucheck.checks.model.forms import Array, Space, Value
from conjucheck.checks.model.interpreter import Interpreter

TRIAL_VALUES = (0.4, 1.7)  # of a held variable: positive, in case it has no transform

# What an expression x may be: log sigma is this power times log x, or times x itself.
_FORMS = {
    "sd": (1.0, False),
    "variance": (0.5, False),
    "precision": (-0.5, False),
    "log sd": (1.0, True),
    "log variance": (0.5, True),
    "log precision": (-0.5, True),
}
_STEPS = np.arange(-700, 700, 0.125)
_GRID = np.concatenate([np.exp(_STEPS), _STEPS])


def hold_scales(density: Density, spare: int, first: Sequence[Free] = ()) -> Conditional:
    """Hold variables, of `spare` values in all, until the density is Gaussian in the others."""
    conditional = Conditional(density, dict.fromkeys(first, TRIAL_VALUES[0]))
    divisors = _in_divisors(density)
    while conditional.broken:
        room = spare - sum(variable.size for variable in conditional.held)
        blamed = {v for term in conditional.broken for v in conditional.culprits(term)}
        candidates = [v for v in conditional.free if v in blamed and v.size <= room]
        best = None
        for variable in sorted(candidates, key=lambda v: v.value not in divisors):
            trial = Conditional(density, conditional.held | {variable: TRIAL_VALUES[0]})
            if best is None or len(trial.broken) < len(best.broken):
                best = trial
            if not best.broken:
                break
        if best is None:
            break
        conditional = best
    return conditional


def _in_divisors(density: Density) -> set[Any]:
    """Whatever the likelihood divides by, which is where a scale would be."""
    nodes = [x.owner for t in density.terms if t.role != "prior" for x in t.inputs if x.owner]
    divisions = [n for n in nodes if isinstance(getattr(n.op, "scalar_op", None), TrueDiv)]
    return set(ancestors([node.inputs[1] for node in divisions]))


@dataclass(frozen=True)
class Noise:
    """sigma as a function of the one held variable, v."""

    expression: Expression
    form: str
    variable: Free

    def __str__(self) -> str:
        return f"{self.expression} as the noise's {self.form}"

    def log_sigma_of(self, x: Any) -> Array:
        power, is_log = _FORMS[self.form]
        with np.errstate(all="ignore"):
            return np.asarray(power * (x if is_log else np.log(x)), dtype=float)

    def draws(self, posterior: Any) -> Array:
        return np.exp(self.log_sigma_of(self.expression.draws(posterior)[..., 0]))

    def at(self, v: float) -> tuple[float, float]:
        """sigma and d log sigma / dv."""
        scalar, x, slope = self._graphs
        values = Interpreter(Space(0), {scalar: Value(np.asarray(v))})
        (power, is_log), level = _FORMS[self.form], float(values[x].array)
        sigma = np.exp(power * level) if is_log else level**power
        return float(sigma), power * float(values[slope].array) / (1.0 if is_log else level)

    def reach(self) -> tuple[float, float]:
        """The least and the greatest sigma that the model can take."""
        with np.errstate(over="ignore"):
            return float(np.exp(self._table[1].min())), float(np.exp(self._table[1].max()))

    def bounds(self) -> tuple[float, float]:
        """The reach, but open on the side where the expression passes through zero."""
        least, most = self.reach()
        if len(self._table[0]) == len(_GRID):
            return least, most
        return (0.0, most) if _FORMS[self.form][0] > 0 else (least, np.inf)

    def near(self, sigma: float) -> float:
        """A v that gives about this sigma."""
        grid, log_sigma = self._table
        return float(grid[np.argmin(np.abs(log_sigma - np.log(sigma)))])

    def solve(self, sigma: float) -> float:
        """The v that gives this sigma, by Newton's method."""
        v = self.near(sigma)
        for _ in range(6):
            found, slope = self.at(v)
            v += np.log(sigma / found) / slope
        return v

    @cached_property
    def _graphs(self) -> tuple[Any, Any, Any]:
        value, scalar = self.variable.value, pt.dscalar()
        stand_in = scalar.reshape(self.variable.shape).astype(value.dtype)
        if hasattr(value.type, "dims"):
            from pytensor.xtensor import as_xtensor

            stand_in = as_xtensor(stand_in, dims=value.type.dims)
        (x,) = plain_tensors(graph_replace([self.expression.graph.sum()], {value: stand_in}))
        return scalar, x, grad(x, scalar)

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        (scalar, x, _), vector = self._graphs, pt.dvector()
        values = Interpreter(Space(0), {vector: Value(_GRID)})
        log_sigma = self.log_sigma_of(values[vectorize_graph(x, {scalar: vector})].array)
        usable = ~np.isnan(log_sigma)
        return _GRID[usable], log_sigma[usable]


def noise_readings(
    trials: Sequence[Conditional], expressions: Sequence[Expression], implied: Sequence[Array]
) -> list[Noise]:
    """Each way to read sigma, the closest first to one of the `implied` pairs of log sigmas."""
    (variable,) = trials[0].held
    costs: dict[Noise, float] = {}
    seen = set()
    for form in _FORMS:
        for expression in expressions:
            if expression.parents != (variable,) or expression.size != 1:
                continue
            noise = Noise(expression, form, variable)
            x = np.ravel([trial.values[expression.graph].array for trial in trials])
            log_sigma = noise.log_sigma_of(x)
            key = (*log_sigma.round(10), bool(expression.name))
            if key in seen or not np.isfinite(log_sigma).all() or x[0] == x[1]:
                continue
            seen.add(key)
            misses = [log_sigma - pair for pair in implied if np.isfinite(pair).all()]
            costs[noise] = min((abs(a - b) + abs(a + b) / 100 for a, b in misses), default=0.0)
    return sorted(costs, key=costs.__getitem__)
