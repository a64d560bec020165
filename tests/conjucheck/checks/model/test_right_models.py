"""A right model is accepted however it is written, and its weights and noise are found."""

import warnings

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytensor.tensor as pt
import pytest
import xarray as xr

import closed_form as cf
import conjucheck as cc
from conjucheck.checks.model import inspect_model
from tests.conjucheck.checks.model.cases import (
    DENSE,
    DENSE_NIG,
    DIAGONAL,
    FLAT,
    FLAT_IN_SIGMA,
    JEFFREYS,
    L0,
    NIG,
    S0,
    SD,
    A,
    B,
    N,
    X,
    build,
    by_name,
    flat_weights,
    inspect,
    m0,
    noise,
    observe,
    sd0,
    weights,
    y,
)


def scalars_in_any_order():
    c, a, b = (pm.Normal(name, m0[j], sd0[j]) for name, j in [("p", 2), ("q", 0), ("r", 1)])
    pm.Normal("obs", a + b * X[:, 1] + c * X[:, 2], SD, observed=y)


def slopes_then_intercept():
    pm.modelcontext(None).add_coords({"k": ["age", "dose"], "row": range(N)})
    slopes = pm.Normal("slopes", m0[1:], tau=sd0[1:] ** -2, dims="k")
    mu = pm.Data("X", X[:, 1:], dims=("row", "k")) @ slopes + pm.Normal("base", m0[0], sd0[0])
    pm.Normal("y", pm.Deterministic("mu", mu), tau=SD**-2, observed=pm.Data("t", y), dims="row")


def centred_and_restored():
    alpha, beta, centre = pm.Flat("alpha"), pm.Flat("beta", shape=2), X[:, 1:].mean(axis=0)
    pm.Deterministic("intercept", alpha - centre @ beta)
    pm.Normal("y", alpha + (X[:, 1:] - centre) @ beta, SD, observed=y)


def qr_form():
    Q, R = np.linalg.qr(X)
    theta = pm.Flat("theta", shape=3)
    pm.Deterministic("beta", np.linalg.inv(R) @ theta)
    pm.Normal("y", Q @ theta, SD, observed=y)


def two_batches():
    w = weights()
    pm.Normal("late", X[25:] @ w, SD, observed=y[25:])
    pm.MvNormal("early", X[:25] @ w, SD**2 * np.eye(25), observed=y[:25])


def prior_as_data():
    w = flat_weights()
    pm.Normal("y", np.vstack([X, np.eye(3)]) @ w, [*[SD] * N, *sd0], observed=[*y, *m0])


def all_potentials():
    w = flat_weights()
    pm.Potential("data", (y @ X @ w - w @ (X.T @ X) @ w / 2) / SD**2)
    pm.Potential("prior", -(w - m0) @ np.linalg.inv(S0) @ (w - m0) / 2)


def with_predictions_and_gaps():
    w = weights()
    with warnings.catch_warnings(action="ignore"):
        pm.Normal("y", np.vstack([X, X[:2]]) @ w, SD, observed=[*y, np.nan, np.nan])
    pm.StudentT("forecast", nu=3, mu=X[:3] @ w)


def in_two_levels():
    sigma = noise()
    top = pm.Normal("top", m0, 0.6 * sigma * sd0)
    observe(pm.Normal("w", top, 0.8 * sigma * sd0), sigma)


def on_the_variance():
    sigma = noise()
    observe(weights(sigma), sigma)


def on_the_precision():
    tau = pm.Gamma("tau", A, B)
    w = pm.MvNormal("coef", m0, tau=tau * np.linalg.inv(S0))
    pm.Normal("y", X @ w, tau=tau, observed=y)


def on_sigma():
    sigma = pm.HalfFlat("sigma")
    pm.Potential("prior", pm.logp(pm.InverseGamma.dist(A, B), sigma**2) + pt.log(2 * sigma))
    observe(pm.MvNormal("w", m0, chol=sigma * L0), sigma)


def on_a_chi_square():
    sigma = pt.sqrt(2 * B / pm.ChiSquared("q", 2 * A))
    observe(m0 + sigma * L0 @ pm.Normal("z", shape=3), sigma)


def untransformed():
    s2 = pm.InverseGamma("v", A, B, shape=1, default_transform=None)
    observe(pm.Deterministic("w", m0 + s2**0.5 * sd0 * pm.Normal("z", shape=3)), s2**0.5)


def noise_first_and_scalars():
    b = pm.Normal("b", shape=2)
    sigma = pm.Deterministic("sigma", noise())
    a = pm.Normal("a", m0[0], sigma * sd0[0])
    pm.Normal("y", a + X[:, 1:] @ (m0[1:] + sigma * sd0[1:] * b), sigma, observed=y)


def jeffreys_by_potential():
    variance = pm.HalfFlat("variance")
    pm.Potential("jeffreys", -pt.log(variance))
    observe(flat_weights(), pt.sqrt(variance))


def likelihood_by_hand():
    log_sd, (a, b, c) = pm.Flat("u"), (pm.Flat(name) for name in "abc")
    r = y - b - c * X[:, 1] - a * X[:, 2]
    pm.Potential("fit", -N * log_sd - pt.dot(r, r) / 2 * pt.exp(-2 * log_sd))


def named_dimensions():
    pm.modelcontext(None).add_coords({"k": range(3), "row": range(N)})
    sigma = pmd.InverseGamma("s2", alpha=A, beta=B) ** 0.5
    w = pmd.Normal("w", pmd.as_xtensor(m0, dims=["k"]), sigma * pmd.as_xtensor(sd0, dims=["k"]))
    mu = (pmd.as_xtensor(X, dims=["row", "k"]) * w).sum("k")
    pmd.Normal("y", mu, sigma, observed=pmd.as_xtensor(y, dims=["row"]))


def single_precision():
    with pytensor.config.change_flags(floatX="float32"):
        w = pm.Normal("w", np.float32(m0), np.float32(sd0))
        pm.Normal("y", np.float32(X) @ w, np.float32(SD), observed=y)


def non_centred():
    observe(pm.Deterministic("beta", m0 + L0 @ pm.Normal("z", shape=3)))


RIGHT = {
    "vector": (DIAGONAL, lambda: observe(weights()), "Read w as the weights;"),
    "shuffled": (DIAGONAL, lambda: observe(weights(), rows=np.argsort(y)), "Read w"),
    "scalars": (DIAGONAL, scalars_in_any_order, "(q, r, p)"),
    "coords": (DIAGONAL, slopes_then_intercept, "(base, slopes)"),
    "cov": (DENSE, lambda: observe(pm.MvNormal("b", m0, cov=S0)), "Read b"),
    "non-centred": (DENSE, non_centred, "Read beta"),
    "inline": (DENSE, lambda: observe(m0 + L0 @ pm.Normal("z", shape=3)), "expression in z"),
    "centred": (FLAT, centred_and_restored, "(intercept, beta)"),
    "QR": (FLAT, qr_form, "Read beta"),
    "batches": (DIAGONAL, two_batches, "Read w"),
    "prior as data": (DIAGONAL, prior_as_data, "Read w"),
    "potentials": (DENSE, all_potentials, "Read w"),
    "predictions": (DIAGONAL, with_predictions_and_gaps, "'y_unobserved' and 'forecast'"),
    "float32": (DIAGONAL, single_precision, "Read w"),
    "two levels": (NIG, in_two_levels, "Read w"),
    "variance": (NIG, on_the_variance, "s2 as the noise's variance"),
    "precision": (DENSE_NIG, on_the_precision, "tau as the noise's precision"),
    "sd": (DENSE_NIG, on_sigma, "sigma as the noise's sd"),
    "chi-square": (DENSE_NIG, on_a_chi_square, "expression in q"),
    "untransformed": (NIG, untransformed, "v as the noise's variance"),
    "mixed": (NIG, noise_first_and_scalars, "sigma as the noise's sd"),
    "pymc.dims": (NIG, named_dimensions, "s2 as the noise's variance"),
    "log sd": (JEFFREYS, lambda: observe(flat_weights(), pt.exp(pm.Flat("u"))), "log sd"),
    "Jeffreys": (JEFFREYS, jeffreys_by_potential, "noise's variance"),
    "by hand": (JEFFREYS, likelihood_by_hand, "(b, c, a)"),
    "HalfFlat": (FLAT_IN_SIGMA, lambda: observe(flat_weights(), pm.HalfFlat("s")), "noise's sd"),
}


@pytest.mark.parametrize(("problem", "body", "reading"), **by_name(RIGHT))
def test_accepted(problem, body, reading):
    inspection = inspect(problem, body)
    assert inspection.result is None, str(inspection.result)
    assert reading in " ".join(inspection.notes)


@pytest.mark.parametrize("seed", range(24))
def test_rounding_never_fails_a_right_model(seed):
    """Any units, near-collinear columns, tight and wide priors, D > N, flat weights."""
    rng = np.random.default_rng(seed)
    D, rows = int(rng.integers(1, 7)), int(rng.choice([3, 30, 3000]))
    unit, units = 10 ** rng.uniform(-9, 9), 10 ** rng.uniform(-7, 7, D)
    Phi = (rng.normal(size=(rows, D)) + 10 ** rng.uniform(0, 6)) * units
    sd = unit * 10 ** rng.uniform(-5, 0)
    t = Phi @ (unit / units) + sd * rng.normal(size=rows)
    L = np.linalg.cholesky(np.cov(rng.normal(size=(D, D + 2))).reshape(D, D))
    L, mean = L * (10 ** rng.uniform(-5, 5) / units)[:, None], unit / units * rng.normal(size=D)
    known, a, b = seed % 2, 10 ** rng.uniform(-3, 5), sd**2
    if known:
        problem = cc.Problem(Phi, t, cf.Gaussian(mean, cov=unit**2 * L @ L.T), noise_sd=sd)
    else:
        problem = cc.Problem(Phi, t, cf.NormalInverseGamma(mean, unscaled_cov=L @ L.T, a=a, b=b))

    def body():
        sigma = sd if known else pm.Gamma("tau", a, b) ** -0.5
        factor = L * (unit if known else sigma)
        w = [
            lambda: pm.MvNormal("w", mean, chol=factor),
            lambda: pm.MvNormal("w", mean, tau=pt.linalg.inv(factor @ factor.T)),
            lambda: pm.Deterministic("w", mean + factor @ pm.Normal("z", shape=D)),
        ][seed % 3]()
        pm.Normal("y", Phi[::-1] @ w, sigma, observed=t[::-1])

    result = inspect(problem, body).result
    assert result is None, str(result)


@pytest.mark.parametrize(
    "prior",
    [
        cf.Flat(),
        cf.Flat(noise="sigma"),
        cf.NormalInverseGamma(m0, unscaled_precision=S0, a=A, b=B, flat=[1]),
    ],
)
def test_our_own_models_are_accepted(prior):
    problem = cc.Problem(X, y, prior)
    assert inspect_model(problem, problem.pymc_model()).result is None


def test_a_determinant_may_overflow_far_out():
    D = 12
    Phi = np.random.default_rng(0).normal(size=(N, D))
    problem = cc.Problem(Phi, y, cf.NormalInverseGamma(0, unscaled_cov=1, a=A, b=B))

    def body():
        w, s2 = pm.Flat("w", shape=D), pm.InverseGamma("s2", A, B)
        pm.Potential("prior", -pt.log(pt.linalg.det(s2 * np.eye(D))) / 2 - w @ w / s2 / 2)
        pm.Normal("y", Phi @ w, s2**0.5, observed=y)

    assert inspect(problem, body).result is None


def test_draws_are_mapped_through_unnamed_expressions():
    z, q = np.random.default_rng(0).uniform(1, 2, (2, 5, 3)), np.linspace(1, 2, 10).reshape(2, 5)
    posterior = xr.Dataset({"z": (("chain", "draw", "k"), z), "q": (("chain", "draw"), q)})
    found = inspect(DENSE_NIG, on_a_chi_square).extract({"posterior": posterior})
    sigma = np.sqrt(2 * B / q)
    np.testing.assert_allclose(found["sigma"], sigma)
    np.testing.assert_allclose(found["w"], m0 + sigma[..., None] * z @ L0.T)


def test_a_right_model_is_sampled_and_passes():
    result = cc.check(NIG, model=build(noise_first_and_scalars), seed=1, tolerance=0.15)
    assert result, str(result)
    assert result.draws_used > 0
