"""The three things that `check` can draw from: our model, the user's model, the user's sampler."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

import closed_form as cf
from conjucheck.checks.sampler.draws import Draws
from conjucheck.checks.sampler.matching import Variables, match_draws
from conjucheck.checks.sampler.target import Target
from conjucheck.checks.sampler.verdict import failure, versions
from conjucheck.errors import InputError
from conjucheck.posterior_result import PosteriorResult
from conjucheck.problem import Problem
from conjucheck.result import Blame

type SamplerFunction = Callable[[Problem, int, int], Any]
type Tick = Callable[[int], None]

_PROBE_RADII = (0, 0.5, 1, 1, 1, 2, 3, 10, 1000)  # in sds


@dataclass(frozen=True)
class Source:
    target: Target
    description: str
    argument: str  # how the replay line names it
    draw: Callable[[int, int, Tick | None], Draws]  # (draws in each chain, seed, tick)
    notes: list[str] = field(default_factory=list)
    versions: Mapping[str, str] = field(default_factory=dict)
    predicts: bool = False  # PyMC draws the predictions, so a mismatch in them alone is ours


def own_model(problem: Problem, *, nuts: str, literal: bool) -> Source | PosteriorResult:
    import pymc_models

    target = Target.of(problem)
    model = "literal" if literal else "reduced"
    sampler = pymc_models.Sampler(problem.regression, model=model, nuts=nuts)
    target = replace(target, rounding=sampler.rounding)
    libraries = versions() | pymc_models.versions()
    if gap := _density_gap(target, sampler.log_density):
        clause = (
            "the PyMC model's log-density should differ from the exact posterior's by a constant, "
            f"but the difference varies by {gap:.3g}"
        )
        return failure(target, Blame.DERIVATION, clause, None, versions=libraries)

    def draw(length: int, seed: int, tick: Tick | None) -> Draws:
        tree: Any = sampler.sample(length, seed, progress=tick)
        found = {name: a.values for group in tree.children.values() for name, a in group.items()}
        return Draws(**found)

    argument = (", literal=True" if literal else "") + _nuts_argument(nuts)
    return Source(target, sampler.description, argument, draw, versions=libraries, predicts=True)


def _density_gap(target: Target, log_density: Callable[..., tuple[Any, Any]]) -> float:
    """By how much the two sides' log-densities fail to be parallel; 0 if rounding explains it."""
    exact = target.exact
    radii = np.array(_PROBE_RADII, dtype=float)[:, None]
    z = radii * np.random.default_rng(0).standard_normal((len(radii), exact.dim))
    if isinstance(exact, cf.Gaussian):
        sigma, point = np.ones(len(z)), [exact.unwhiten(z)]
    else:
        w, sigma = exact.unwhiten(np.column_stack([z, np.resize([0, 2, -2, 4, -6], len(z))]))
        point = [w, sigma]
    with np.errstate(over="ignore", invalid="ignore"):
        values, bounds = log_density(*point)
        ours = exact.logpdf(*point)
        # The exact side promises 12 digits of each mean and sd.
        sizes = np.abs(point[0]) + np.abs(exact.mean)
        moved = 1e-11 * np.linalg.norm(
            sizes @ np.abs(exact.precision_factor.T) / sigma[:, None], axis=1
        )
        rows = len(target.problem.t) if target.problem else 0
        bounds = bounds + moved * (np.linalg.norm(z, axis=1) + moved) + 1e-11 * (abs(ours) + rows)
        gaps, usable = values - ours, np.isfinite(bounds)
    if not usable.any() or (gaps - bounds)[usable].max() <= (gaps + bounds)[usable].min():
        return 0.0
    return float(np.ptp(gaps[usable]))


def user_model(
    problem: Problem, model: Any, variables: Any, *, nuts: str
) -> Source | PosteriorResult:
    import pymc_models
    from conjucheck.checks.model import inspect_model

    target = Target.of(problem)
    inspection = inspect_model(problem, model, variables)
    if inspection.result is not None:
        return replace(inspection.result, versions=versions() | pymc_models.versions())
    sampler = pymc_models.ModelSampler(model, nuts=nuts)

    def draw(length: int, seed: int, tick: Tick | None) -> Draws:
        tree: Any = sampler.sample(length, seed, progress=tick)
        found = inspection.extract(tree)
        diverging = tree["sample_stats"]["diverging"].values
        return Draws(found["w"], found.get("sigma"), diverging=diverging)

    argument = ", model=model" + _variables_argument(variables) + _nuts_argument(nuts)
    notes = list(inspection.notes)
    return Source(target, sampler.description, argument, draw, notes, pymc_models.versions())


def user_sampler(problem: Problem, sampler: SamplerFunction, variables: Variables | None) -> Source:
    if not callable(sampler):
        raise InputError(
            f"sampler: expected a function (problem, draws, seed); got {type(sampler).__name__}. "
            "For draws that exist already, use compare."
        )
    _require_three_arguments(sampler)
    target = Target.of(problem)
    notes: list[str] = []

    def draw(length: int, seed: int, tick: Tick | None) -> Draws:
        draws, notes[:] = match_draws(
            sampler(problem, length, seed), target.wanted(length), variables
        )
        if draws.w.shape[1] < length:
            notes.append(
                f"The sampler was asked for {length:,} draws in each chain, and returned "
                f"{draws.w.shape[1]:,}."
            )
        if tick:
            tick(draws.total)
        return draws

    name = getattr(sampler, "__name__", "")
    name = name if name.isidentifier() else "sampler"
    return Source(target, name, f", sampler={name}{_variables_argument(variables)}", draw, notes)


def _require_three_arguments(sampler: SamplerFunction) -> None:
    try:
        signature = inspect.signature(sampler, follow_wrapped=False)
    except ValueError:  # a compiled function may have none to read
        return
    try:
        signature.bind("problem", "draws", "seed")
    except TypeError:
        raise InputError(
            f"sampler: expected a function (problem, draws, seed); got one that takes {signature}"
        ) from None


def _variables_argument(variables: Variables | None) -> str:
    return f", variables={dict(variables)}" if variables else ""


def _nuts_argument(nuts: str) -> str:
    return "" if nuts == "nutpie" else f", nuts={nuts!r}"
