"""Which parameters of a result deserve a panel, and their draws in a state fit to plot."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

import closed_form as cf
from conjucheck.checks.sampler.comparisons import SIGMA_SCORE
from conjucheck.errors import InputError
from conjucheck.figures.style import Array
from conjucheck.posterior_result import PosteriorResult
from conjucheck.result import Verdict

_HUGE = 1e140  # beyond it a square overflows


@dataclass(frozen=True)
class Parameter:
    """A weight or sigma. `draws` is (chain, draw), with NaN wherever a value is not finite."""

    index: int  # sigma comes after the weights
    name: str
    exact: Any  # a marginal of closed_form
    draws: Array

    @property
    def finite(self) -> Array:
        return self.draws[~np.isnan(self.draws)]

    def window(self, *also: float) -> tuple[float, float]:
        """Where the exact marginal and the bulk of the draws lie, widened to take in `also`."""
        ends = [*bulk(self.exact.quantile(BULK)), *also]
        if self.finite.size:
            ends += bulk(np.quantile(self.finite, BULK))
        return min(ends), max(ends)


BULK = np.array([0.0002, 0.25, 0.75, 0.9998])


def bulk(quantiles: Array) -> tuple[float, float]:
    """The range to plot, from quantiles at BULK. Heavy tails are cut, or they would be all."""
    low, lower, upper, high = quantiles
    reach = 3 * (upper - lower)
    return max(low, lower - reach), min(high, upper + reach)


def parameter_names(result: PosteriorResult) -> tuple[str, ...]:
    unknown_noise = isinstance(result.exact, cf.NormalInverseGamma)
    return (*result.names, "sigma") if unknown_noise else tuple(result.names)


def worst(result: PosteriorResult, count: int, *, weights_only: bool = False) -> list[Parameter]:
    """Every parameter in its own order, or if there are more than `count`, the worst first."""
    if not isinstance(result, PosteriorResult):
        raise InputError(f"result: expected that of check or compare, got {type(result).__name__}")
    names = result.names if weights_only else parameter_names(result)
    chosen: dict[int, None] = {}
    for index in _by_concern(result, names) if len(names) > count else range(len(names)):
        chosen[index] = None
        if len(chosen) == count:
            break
    return [_parameter(result, index, names[index]) for index in chosen]


def _by_concern(result: PosteriorResult, names: tuple[str, ...]) -> Iterator[int]:
    position = {name: index for index, name in enumerate(names)}
    if len(names) > len(result.names):
        position[SIGMA_SCORE] = len(result.names)
    if result.verdict is Verdict.INCONCLUSIVE and result.health and result.health.warnings:
        unmixed = (result.health.names[i] for i in np.argsort(result.health.r_hat)[::-1])
        yield from (position[name] for name in unmixed if name in position)
    for row in result.comparisons:
        if row.name in position:
            yield position[row.name]
        parts = row.name.split(", ") if row.kind == "correlation" else []
        for cut in range(1, len(parts)):  # a name may hold a comma itself
            pair = ", ".join(parts[:cut]), ", ".join(parts[cut:])
            if all(name in position for name in pair):
                yield from (position[name] for name in pair)
    if (w := variable(result, "w")) is not None:
        yield from np.flatnonzero(~np.isfinite(w).all(axis=(0, 1))).tolist()
    yield from range(len(names))


def _parameter(result: PosteriorResult, index: int, name: str) -> Parameter:
    exact = result.exact
    if isinstance(exact, cf.NormalInverseGamma) and index == exact.dim:
        return Parameter(index, name, exact.sigma, plottable(variable(result, "sigma")))
    w = variable(result, "w")
    draws = plottable(None if w is None else w[..., index])
    return Parameter(index, name, exact.marginal(index), draws)


def variable(result: PosteriorResult, name: str, group: str = "posterior") -> Array | None:
    """One variable of the result's draws, or None if it has no such draws."""
    tree = result.draws
    if tree is None or group not in tree.children or name not in tree[group].data_vars:
        return None
    return np.asarray(tree[group][name].values, dtype=float)


def plottable(values: Array | None) -> Array:
    if values is None:
        return np.empty((0, 0))
    return np.where(np.abs(values) < _HUGE, values, np.nan)


def joint_draws(result: PosteriorResult) -> tuple[Array, ...]:
    """(w,) or (w, sigma), chain by chain, with NaN for any draw outside the posterior's support."""
    w, sigma = variable(result, "w"), variable(result, "sigma")
    w = np.empty((0, 0, result.exact.dim)) if w is None else w
    valid = (np.abs(w) < _HUGE).all(axis=-1)
    if not isinstance(result.exact, cf.NormalInverseGamma):
        return (w if valid.all() else np.where(valid[..., None], w, np.nan),)
    sigma = np.full(valid.shape, np.nan) if sigma is None else sigma
    valid &= (sigma > 1 / _HUGE) & (sigma < _HUGE)
    return np.where(valid[..., None], w, np.nan), np.where(valid, sigma, np.nan)


def pooled_draws(result: PosteriorResult, most: int | None = None) -> tuple[Array, ...]:
    """The valid ones of `joint_draws`, chains end to end, evenly thinned to at most `most`."""
    joint = joint_draws(result)
    chain, draw = np.nonzero(~np.isnan(joint[0][..., 0]))
    step = max(1, -(-len(chain) // most)) if most else 1
    return tuple(values[chain[::step], draw[::step]] for values in joint)


def require_draws(result: PosteriorResult, figure: str) -> None:
    if not any(parameter.finite.size for parameter in worst(result, 6)):
        raise InputError(f"result: {figure} needs finite draws, and this result has none")
