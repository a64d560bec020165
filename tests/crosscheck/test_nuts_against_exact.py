"""The cross-check suite: real NUTS on our PyMC models, against the closed form."""

import numpy as np
import pandas as pd
import pytest

import closed_form as cf
import conjucheck as cc


def data(rows, dim, seed=0):
    rng = np.random.default_rng([rows, dim, seed])
    Phi = rng.normal(0.6, 1.3, (rows, dim))
    return Phi, Phi @ rng.normal(0.4, 0.9, dim) + rng.normal(0, 0.7, rows)


def dense(dim):
    root = np.random.default_rng(dim).normal(0, 0.8, (dim, dim + 2))
    return root @ root.T


def general(dim, form="cov", **options):
    return cf.Gaussian(np.linspace(0.8, -0.5, dim), **{form: dense(dim)}, **options)


def nig(dim, a=2.5, form="unscaled_cov", **options):
    mean = np.linspace(0.8, -0.5, dim)
    return cf.NormalInverseGamma(mean, **{form: dense(dim)}, a=a, b=0.6, **options)


def curve(basis, prior=None, x=None, **noise):
    x = np.linspace(0, 3, 60) if x is None else x
    t = np.sin(2 * x) + np.random.default_rng(0).normal(0, 0.3, len(x))
    return cc.Problem.from_basis(x, t, basis, prior or cf.Gaussian(0.1, sd=2.5), **noise)


def collinear():
    Phi, t = data(20, 2)
    return cc.Problem(np.column_stack([Phi, Phi.sum(axis=1)]), t, general(3), noise_sd=0.7)


def in_units(of_t, of_columns):
    Phi, t = data(30, 3)
    return cc.Problem(Phi * of_columns, t * of_t)


CENTERS = np.linspace(0, 3, 6)
ROW_SDS = np.geomspace(0.05, 3, 30)
PROBLEMS = {
    "built in": cc.builtin_problem,
    "dense covariance": lambda: cc.Problem(*data(30, 5), general(5), noise_variance=0.49),
    "dense precision": lambda: cc.Problem(*data(30, 5), general(5, "precision"), noise_sd=0.7),
    "isotropic": lambda: cc.Problem(*data(30, 4), cf.Gaussian(0, precision=2), noise_precision=4),
    "identity basis": lambda: curve(cf.basis.identity(), noise_sd=0.3),
    "polynomial basis": lambda: curve(cf.basis.polynomial(7), noise_sd=0.3),
    "Gaussian basis": lambda: curve(cf.basis.gaussian(CENTERS, 0.6), noise_sd=0.3),
    "sigmoid basis": lambda: curve(cf.basis.sigmoid(CENTERS, 0.4), noise_sd=0.3),
    "Fourier basis": lambda: curve(cf.basis.fourier(3, 3.5), noise_sd=0.3),
    "callable basis": lambda: curve(lambda x: np.column_stack([np.exp(-x), x]), noise_sd=0.3),
    "no rows": lambda: cc.Problem(*data(0, 3), general(3), noise_sd=0.7),
    "one row": lambda: cc.Problem(*data(1, 3), general(3), noise_sd=0.7),
    "D > N": lambda: cc.Problem(*data(4, 12), general(12), noise_sd=0.7),
    "collinear": collinear,
    "ill-conditioned": lambda: curve(
        cf.basis.polynomial(3), cf.Flat(), np.arange(1980.0, 2021), noise_sd=0.3
    ),
    "large N": lambda: cc.Problem(*data(100_000, 6), general(6), noise_sd=0.7),
    "noise by row": lambda: cc.Problem(*data(30, 3), general(3), noise_sd=ROW_SDS),
    "flat, known noise": lambda: cc.Problem(*data(30, 3), cf.Flat(), noise_sd=0.7),
    "flat intercept": lambda: cc.Problem(*data(30, 3), general(3, flat=[0]), noise_sd=0.7),
    "normal-inverse-gamma": lambda: cc.Problem(*data(25, 4), nig(4)),
    "its precision form": lambda: cc.Problem(*data(3, 5), nig(5, 4, "unscaled_precision")),
    "its flat intercept": lambda: cc.Problem(*data(25, 3), nig(3, flat=[0])),
    "flat in log sigma": lambda: cc.Problem(*data(25, 3), cf.Flat()),
    "flat in sigma": lambda: cc.Problem(*data(25, 3), cf.Flat(noise="sigma")),
    "no mean": lambda: cc.Problem(*data(3, 2), cf.Flat()),
    "a tenth of a degree of freedom": lambda: cc.Problem(*data(0, 2), nig(2, a=0.05)),
    "no fourth moment": lambda: cc.Problem(*data(6, 2), cf.Flat()),
    "barely a fourth moment": lambda: cc.Problem(*data(7, 2), cf.Flat()),
    "extreme units": lambda: in_units(1e40, [1e-30, 1, 1e50]),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_nuts_agrees_with_the_closed_form(crosscheck, name):
    result = crosscheck.check(PROBLEMS[name]())
    assert {"f_*[0]", "t_*[0]"} <= {comparison.name for comparison in result.comparisons}


@pytest.mark.parametrize(
    ("options", "description"),
    [
        ({"literal": True}, "nutpie's NUTS on the literal model"),
        ({"nuts": "pymc"}, "PyMC's NUTS on the reduced model"),
    ],
)
def test_the_other_model_and_the_other_nuts_agree_too(crosscheck, options, description):
    result = crosscheck.check(cc.builtin_problem(), tolerance=0.25, **options)
    assert result.sampler == description


def test_nists_hardest_set_agrees(crosscheck, shared):
    filip = pd.read_csv(shared / "data" / "nist" / "Filip.csv")
    assert crosscheck.check(cc.Problem.from_basis(filip["x"], filip["y"], cf.basis.polynomial(10)))


def test_one_seed_gives_the_same_draws_and_is_recorded():
    first, again, other = (cc.check(cc.builtin_problem(), seed=seed) for seed in (5, 5, 6))
    assert first.draws.identical(again.draws)
    assert first.comparisons != other.comparisons
    assert first.seed == 5
    assert {"pymc", "nutpie", "arviz", "numpy"} <= first.versions.keys()


PLANTED = {
    "mean": lambda exact: cf.Gaussian(exact.mean + [0, 0.06, 0, 0] * exact.sd, cov=exact.cov),
    "variances": lambda exact: cf.Gaussian(exact.mean, cov=1.08 * exact.cov),
    "correlations": lambda exact: cf.Gaussian(exact.mean, sd=exact.sd),
}


@pytest.mark.parametrize("fault", PLANTED)
def test_a_wrong_closed_form_fails_by_its_density_and_by_the_draws(fault):
    problem = cc.builtin_problem()
    draws = cc.check(problem, seed=0).draws
    wrong = PLANTED[fault](problem.exact)
    problem.exact = cf.posterior(np.empty((0, 4)), [], wrong, noise_sd=0.3)
    result = cc.check(problem, seed=0)
    assert (result.verdict, result.blame, result.draws_used) == ("fail", "derivation", 0)
    assert cc.compare(problem, draws, false_alarm=1e-6).verdict == "fail"


@pytest.mark.parametrize("name", ["built in", "normal-inverse-gamma", "no mean"])
def test_a_predictive_at_the_wrong_rows_fails(name):
    problem = PROBLEMS[name]()
    problem.prediction = problem.exact.predict(1.1 * problem.Phi_star)
    result = cc.check(problem, seed=0)
    assert (result.verdict, result.blame) == ("fail", "derivation")
    assert "_*[" in result.summary


def test_a_predictive_with_the_wrong_noise_fails():
    problem = cc.builtin_problem()
    problem.prediction = problem.exact.predict(problem.Phi_star, noise_sd=0.32)
    result = cc.check(problem, seed=0)
    assert (result.verdict, result.blame) == ("fail", "derivation")
    assert "sd of t_*[" in result.summary
