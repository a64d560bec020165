"""Catching a wrong PyMC model beside sampling it, and cc.exact beside sampling or optimising."""

import time
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import pymc as pm

import closed_form as cf
import conjucheck as cc
from benchmarks.speed import Row, best_of

SAMPLING = "pm.sample, 4 x 1000, nutpie"


def regression(rows: int, columns: int, *, known_noise: bool) -> tuple[cc.Problem, pm.Model]:
    """A problem, and a model of it whose noise sd is 0.1% too large."""
    rng = np.random.default_rng(0)
    Phi = rng.normal(size=(rows, columns))
    t = Phi @ rng.normal(size=columns) + 0.5 * rng.normal(size=rows)
    with pm.Model() as model:
        sigma = 0.5 if known_noise else pm.InverseGamma("variance", 3, 1) ** 0.5
        w = pm.Normal("w", 0, 4 * sigma, shape=columns)
        pm.Normal("t", Phi @ w, 1.001 * sigma, observed=t)
    if known_noise:
        return cc.Problem(Phi, t, cf.Gaussian(0, sd=2), noise_sd=0.5), model
    return cc.Problem(Phi, t, cf.NormalInverseGamma(0, unscaled_cov=16, a=3, b=1)), model


def hierarchy(rows: int, groups: int) -> pm.Model:
    rng = np.random.default_rng(0)
    group, x = rng.integers(groups, size=rows), rng.normal(size=rows)
    t = rng.normal(size=groups)[group] + x + 0.5 * rng.normal(size=rows)
    with pm.Model() as model:
        effect = pm.Normal("effect", pm.Normal("mu", 0, 5), 1, shape=groups)
        pm.Normal("t", effect[group] + pm.Normal("slope", 0, 5) * x, 0.5, observed=t)
    return model


def once(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        work()
    return time.perf_counter() - start


def sample(model: pm.Model) -> float:
    return once(lambda: pm.sample(model=model, chains=4, random_seed=0, quiet=True))


def laplace(model: pm.Model) -> None:
    mode = pm.find_MAP(model=model, progressbar=False)
    point = {variable.name: mode[variable.name] for variable in model.value_vars}
    np.linalg.inv(model.compile_d2logp()(point))


def catch(problem: cc.Problem, model: pm.Model) -> float:
    def work() -> None:
        assert cc.check(problem, model=model).blame == "model"

    return best_of(work, 2)


def measure() -> Iterator[Row]:
    for rows, columns, known in [(100, 4, True), (100, 4, False), (20_000, 20, False)]:
        problem, model = regression(rows, columns, known_noise=known)
        size = f"N = {rows:,}, D = {columns}, {'known' if known else 'unknown'} noise"
        yield Row(
            f"Catch a noise sd that is 0.1% off, {size}",
            "Python",
            catch(problem, model),
            SAMPLING,
            sample(model),
            note="so few draws cannot show the error",
        )
    for rows, groups in [(200, 8), (10_000, 200)]:
        model = hierarchy(rows, groups)
        work = f"Posterior of a hierarchical model, N = {rows:,}, {groups} groups"
        seconds = best_of(lambda model=model: cc.exact(model))
        yield Row(work, "Python", seconds, SAMPLING, sample(model))
        laplace_seconds = min(once(lambda model=model: laplace(model)) for _ in range(2))
        yield Row(work, "Python", seconds, "pm.find_MAP and the Hessian", laplace_seconds)
