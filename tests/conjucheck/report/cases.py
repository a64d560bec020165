"""Results of every shape that a page must cope with."""

import numpy as np

import closed_form as cf
import conjucheck as cc
from conjucheck.posterior_result import PosteriorResult

AWKWARD_NAMES = (
    "<img src=x onerror=alert(1)>",
    "price $x^$ & more",
    "温度（摂氏）",  # noqa: RUF001
    "الارتفاع",
    "a/b\x00c, chain",
    "C(region, Treatment('north'))[T.south-west coast]",
)


def regression(dim, rows=30, prior=None, **options):
    rng = np.random.default_rng(dim)
    Phi = rng.normal(0.4, 1, (rows, dim))
    t = Phi @ rng.normal(size=dim) + rng.normal(0, 0.5, rows)
    return cc.Problem(Phi, t, prior or cf.Gaussian(0.2, sd=1.5), **options)


def exact_draws(exact, chains=4, length=500):
    drawn = exact.sample(chains * length, seed=1)
    if isinstance(drawn, tuple):
        w, sigma = drawn
        return {"w": w.reshape(chains, length, -1), "sigma": sigma.reshape(chains, length)}
    return {"w": drawn.reshape(chains, length, -1)}


def compared(problem, change=lambda w: w, **size):
    exact = getattr(problem, "exact", problem)
    draws = exact_draws(exact, **size)
    return cc.compare(problem, draws | {"w": change(draws["w"])})


def narrowed(factor, weight=slice(None)):
    def change(w):
        centre = w.mean(axis=(0, 1))
        w[..., weight] = (centre + factor * (w - centre))[..., weight]
        return w

    return change


def spoilt(w):
    w[1, 7:40, 0], w[2, 3, 1], w[3, 9, 1] = np.nan, np.inf, 1e300
    return w


def without_draws(problem):
    return PosteriorResult(
        verdict=cc.Verdict.FAIL,
        blame=cc.Blame.MODEL,
        subject=problem.describe(),
        summary="The model's density is not the posterior's.",
        exact=problem.exact,
        names=problem.names,
        problem=problem,
    )


def _far_from_zero():
    return cf.Gaussian([1e9, -3e-9], cov=[[1e-6, 5e-16], [5e-16, 1e-24]])


CASES = {
    "pass": lambda: compared(cc.builtin_problem(), length=1000),
    "awkward-names": lambda: compared(
        regression(6, noise_sd=0.5, names=AWKWARD_NAMES, label=AWKWARD_NAMES[0]), narrowed(0.7)
    ),
    "one-weight-one-chain": lambda: compared(
        regression(1, noise_sd=0.5, Phi_star=np.empty((0, 1))), chains=1, length=60
    ),
    "200-weights": lambda: compared(regression(200, rows=300, noise_sd=0.5), narrowed(0.6, 137)),
    "no-moments": lambda: compared(regression(2, rows=3, prior=cf.Flat())),
    "nan-draws": lambda: compared(regression(2, noise_sd=np.linspace(0.3, 1, 30)), spoilt),
    "only-nan": lambda: compared(regression(2, prior=cf.Flat()), lambda w: w * np.nan),
    "stuck-no-rows": lambda: compared(regression(2, rows=0, noise_sd=1), np.zeros_like, chains=9),
    "bare-far-from-zero": lambda: compared(_far_from_zero()),
    "no-draws": lambda: without_draws(regression(3, prior=cf.Flat())),
}
