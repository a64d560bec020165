"""The zoo: planted faults, each with a correct twin of the same sampler."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from scipy import special

import closed_form as cf
import conjucheck as cc
import pymc_models
from benchmarks.verdict import samplers
from benchmarks.verdict.samplers import Draws
from conjucheck.examples import equicorrelated
from conjucheck.problem import Array

type Run = tuple[cc.Problem, Draws]


@dataclass(frozen=True)
class Fault:
    name: str
    # (runs, draws in each of 4 chains, whether to plant the fault) -> runs
    make: Callable[[int, int, bool], list[Run]]


TARGET = equicorrelated(10, 0.4)
INDEPENDENT = equicorrelated(10, 0.0)
_BATTERY = {problem.label: problem for problem in cc.battery()}


@cache
def nuts_draws(problem: cc.Problem, runs: int, length: int) -> list[Array]:
    """nutpie with its default adaptation, on the weights as a user would declare them."""
    import nutpie

    compiled = _compiled(problem)
    options = {"draws": length, "chains": 4, "cores": 1, "progress_bar": False}
    trees = (
        nutpie.sample(compiled, seed=seed, save_warmup=False, **options) for seed in range(runs)
    )
    return [tree["posterior"]["w"].to_numpy() for tree in trees]


@cache
def _compiled(problem: cc.Problem) -> object:
    import nutpie

    return nutpie.compile_pymc_model(pymc_models.literal_model(problem.regression))


def distorted(name: str, distort: Callable[[Array], Array], problem: cc.Problem = TARGET) -> Fault:
    """Real NUTS draws, with `distort` applied to them in units of their sds."""

    def make(runs: int, length: int, planted: bool) -> list[Run]:
        mean, sd = problem.exact.mean, problem.exact.sd
        return [
            (problem, {"w": mean + sd * distort((w - mean) / sd) if planted else w})
            for w in nuts_draws(problem, runs, length)
        ]

    return Fault(name, make)


def _root(correlation: float) -> Array:
    values, vectors = np.linalg.eigh(correlation + (1 - correlation) * np.eye(10))
    return vectors * np.sqrt(values) @ vectors.T


def with_correlation(correlation: float) -> Callable[[Array], Array]:
    return lambda x: x @ np.linalg.solve(_root(0.4), _root(correlation))


def student_tails(x: Array) -> Array:
    mixing = np.random.default_rng(x.view(np.uint32)[0, 0]).chisquare(12, (*x.shape[:2], 1))
    return x * np.sqrt(10 / mixing)


def _in_first(distort: Callable[[Array], Array]) -> Callable[[Array], Array]:
    return lambda x: np.concatenate([distort(x[..., :1]), x[..., 1:]], axis=2)


def _cut_tails(x: Array) -> Array:
    """Cut each normal at 2.5 sds."""
    kept = 2 * special.ndtr(2.5) - 1
    return special.ndtri(0.5 + kept * (special.ndtr(x) - 0.5))


def slipped(name: str, problem: cc.Problem, sampler: Callable[..., Draws], slip: str) -> Fault:
    def make(runs: int, length: int, planted: bool) -> list[Run]:
        draws = sampler(problem, length, 1, chains=4 * runs, slip=slip if planted else "")
        return [(problem, {k: v[i::runs] for k, v in draws.items()}) for i in range(runs)]

    return Fault(name, make)


_SIGMA = np.array([[1, 0.8], [0.8, 1]])


def _bivariate(y: Array) -> cc.Problem:
    """mu ~ N(0, Sigma) and each y_i ~ N(mu, Sigma), as a regression with whitened rows."""
    whiten = np.linalg.inv(np.linalg.cholesky(_SIGMA))
    prior = cf.Gaussian(np.zeros(2), cov=_SIGMA)
    return cc.Problem(np.tile(whiten, (len(y), 1)), (y @ whiten.T).ravel(), prior, noise_sd=1.0)


def modrak(
    name: str, rows: int, wrong: Callable[[Array, cf.Gaussian, np.random.Generator], cf.Gaussian]
) -> Fault:
    """A fault of Modrak et al. (doi 10.1214/23-BA1404), with new data for each run."""

    def make(runs: int, length: int, planted: bool) -> list[Run]:
        found = []
        for rng in np.random.default_rng(rows).spawn(runs):
            y = rng.multivariate_normal(rng.multivariate_normal([0, 0], _SIGMA), _SIGMA, rows)
            problem = _bivariate(y)
            source = wrong(y, problem.exact, rng) if planted else problem.exact
            found.append((problem, {"w": source.unwhiten(rng.standard_normal((4, length, 2)))}))
        return found

    return Fault(f"Modrak: {name}", make)


MODRAK = (
    modrak("returns the prior", 3, lambda y, exact, rng: cf.Gaussian(np.zeros(2), cov=_SIGMA)),
    modrak("loses the correlation", 3, lambda y, exact, rng: cf.Gaussian(exact.mean, sd=exact.sd)),
    modrak("drops 1 of 3 rows", 3, lambda y, exact, rng: _bivariate(y[1:]).exact),
    modrak(
        "a random bias with sd 0.3",
        3,
        lambda y, exact, rng: cf.Gaussian(rng.normal(exact.mean, 0.3), cov=exact.cov),
    ),
    modrak("drops 1 of 20 rows", 20, lambda y, exact, rng: _bivariate(y[1:]).exact),
)

_DENSE, _UNKNOWN = _BATTERY["dense-prior"], _BATTERY["unknown-noise"]
_langevin = partial(samplers.hamiltonian, leaps=1)

ZOO = (
    distorted("NUTS, sds 5% short (Stan 2178)", lambda x: 0.95 * x),
    distorted("NUTS, sds 3% short", lambda x: 0.97 * x),
    distorted("NUTS, sds 3% long", lambda x: 1.03 * x),
    distorted("NUTS, variances 0.4% long (PyMC 1763)", lambda x: 1.004**0.5 * x, INDEPENDENT),
    distorted("NUTS, one sd 10% short", _in_first(lambda x: 0.9 * x)),
    distorted("NUTS, one mean 0.1 sd off", _in_first(lambda x: x + 0.1)),
    distorted("NUTS, every mean 0.05 sd high", lambda x: x + 0.05),
    distorted("NUTS, means shrunk by 5%", lambda x: x - 0.05 * TARGET.exact.mean / TARGET.exact.sd),
    distorted("NUTS, correlations lost", with_correlation(0)),
    distorted("NUTS, correlations 0.35 for 0.4", with_correlation(0.35)),
    distorted("NUTS, t(12) tails", student_tails),
    distorted("NUTS, tails cut at 2.5 sds", _cut_tails),
    distorted("NUTS, one weight skewed", _in_first(lambda x: (x + 0.05 * (x**2 - 1)) / 1.0025)),
    *MODRAK,
    slipped("Langevin, no Metropolis correction", TARGET, _langevin, "no correction"),
    slipped("Langevin, no Hastings term", TARGET, _langevin, "no Hastings term"),
    slipped("HMC, no Metropolis correction", TARGET, samplers.hamiltonian, "no correction"),
    slipped("HMC, a full last momentum step", _DENSE, samplers.hamiltonian, "full last step"),
    slipped("HMC, momenta 5% too small", TARGET, samplers.hamiltonian, "momentum scale"),
    slipped("Metropolis, no Jacobian for log sigma", _UNKNOWN, samplers.metropolis, "no Jacobian"),
    slipped("Metropolis, rejections dropped", _DENSE, samplers.metropolis, "rejections dropped"),
    slipped("Metropolis, warm-up kept", _DENSE, samplers.metropolis, "warm-up kept"),
    slipped("Gibbs, sd for variance", TARGET, samplers.gibbs, "sd for variance"),
    slipped("Gibbs, stale values", TARGET, samplers.gibbs, "stale values"),
    slipped("Gibbs, shape without D/2", _UNKNOWN, samplers.noise_gibbs, "shape without D/2"),
    slipped("Gibbs, plug-in sigma", _UNKNOWN, samplers.noise_gibbs, "plug-in sigma"),
    slipped("Gibbs, factor transposed", _UNKNOWN, samplers.noise_gibbs, "factor transposed"),
)
