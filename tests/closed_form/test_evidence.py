import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import BayesianRidge

import closed_form as cf
from tests.closed_form.problems import hard_design, ordinary


def evidence(Phi, t, alpha, beta):
    return cf.posterior(Phi, t, cf.Gaussian(0, precision=alpha), noise_precision=beta).log_evidence


def assert_stationary(Phi, t, best):
    """MacKay's two conditions, from the certified posterior."""
    post = best.posterior
    gamma = post.dim - best.alpha * np.sum(post.sd**2)
    assert best.effective_weights == pytest.approx(gamma, rel=1e-7)
    assert best.alpha * post.mean @ post.mean == pytest.approx(gamma, rel=1e-7)
    misfit = np.sum((t - post.predict(Phi).mean) ** 2)
    assert best.beta * misfit == pytest.approx(len(t) - gamma, rel=1e-7)


@pytest.mark.parametrize(("N", "D"), [(40, 4), (150, 70), (200_000, 10)])
def test_agrees_with_bayesian_ridge(N, D):
    case = ordinary("gaussian", N=N, D=D)
    best = cf.maximize_evidence(case.Phi - 0.4, case.t)
    no_hyperpriors = dict.fromkeys(["alpha_1", "alpha_2", "lambda_1", "lambda_2"], 0)
    ridge = BayesianRidge(fit_intercept=False, tol=1e-12, **no_hyperpriors)
    ridge.fit(case.Phi - 0.4, case.t)
    assert best.boundary is None
    assert_allclose([best.alpha, best.beta], [ridge.lambda_, ridge.alpha_], rtol=1e-8)
    assert_allclose(best.posterior.mean, ridge.coef_, rtol=1e-8)


@pytest.mark.parametrize("design", ["collinear", "powers", "bumps", "dummies", "graded", "twins"])
def test_the_optimum_is_stationary_and_global(design):
    rng = np.random.default_rng(5)
    Phi = hard_design(rng, design, 25, 6)
    Phi = {"graded": Phi * 1e5 ** np.arange(6), "twins": Phi[:, [0, 0, 1, 2, 2, 3]]}.get(
        design, Phi
    )
    f = Phi @ (rng.normal(size=6) / np.abs(Phi).max(axis=0))
    t = f + 1e-6 * rng.normal(size=25)
    best = cf.maximize_evidence(Phi, t)
    assert_stationary(Phi, t, best)
    for alpha, beta in 10 ** rng.uniform([-12, -4], [12, 1], (20, 2)) * [best.alpha, best.beta]:
        assert evidence(Phi, t, alpha, beta) < best.log_evidence


@pytest.mark.parametrize(("Phi_unit", "t_unit"), [(1, 1e6), (3e-70, 7e50), (1e140, 1e130)])
def test_a_change_of_units(Phi_unit, t_unit):
    case = ordinary("gaussian")
    best = cf.maximize_evidence(case.Phi, case.t)
    scaled = cf.maximize_evidence(case.Phi * Phi_unit, case.t * t_unit)
    assert scaled.alpha * (t_unit / Phi_unit) ** 2 == pytest.approx(best.alpha, rel=1e-11)
    assert scaled.beta * t_unit**2 == pytest.approx(best.beta, rel=1e-11)


@pytest.mark.parametrize("unit", [1, 1e6])
def test_an_optimum_at_infinite_beta(unit):
    Phi, t = [[1, 1], [1, 2]], np.array([2, 3]) * unit
    best = cf.maximize_evidence(Phi, t)
    assert (best.boundary, best.beta) == ("beta", np.inf)
    assert_allclose(best.posterior.mean, [unit, unit], rtol=1e-12)
    assert best.log_evidence == pytest.approx(evidence(Phi, t, best.alpha, 1e30), rel=1e-12)
    assert "boundary" in repr(best)


def test_an_exact_fit_has_unbounded_evidence_and_a_nearly_exact_one_does_not():
    Phi, w = ordinary("gaussian").Phi, [0.1, 2, -3, 0.7]
    best = cf.maximize_evidence(Phi, Phi @ w)
    assert (best.boundary, best.log_evidence) == ("beta", np.inf)
    assert_allclose(best.posterior.mean, w, rtol=1e-11)
    nearly = cf.maximize_evidence(Phi, Phi @ w + 1e-12 * np.cos(np.arange(14)))
    assert 1e23 < nearly.beta < 1e25


def test_an_optimum_at_infinite_alpha():
    best = cf.maximize_evidence([[1], [1], [1], [1]], [2, -2, 2, -1.9])
    assert (best.boundary, best.alpha, best.effective_weights) == ("alpha", np.inf, 0)
    assert best.beta == pytest.approx(4 / 15.61)
    assert abs(best.posterior.mean[0]) < 1e-15


def test_a_flat_intercept_makes_the_optimum_ignore_an_offset():
    case = ordinary("gaussian")
    Phi = np.column_stack([case.Phi, np.ones(14)])
    best, shifted = (cf.maximize_evidence(Phi, case.t + c, flat=[4]) for c in (0, 1000))
    assert best.log_evidence is None
    assert_allclose([shifted.alpha, shifted.beta], [best.alpha, best.beta], rtol=1e-9)
    misfit = np.sum((case.t - Phi @ best.posterior.mean) ** 2)
    assert best.beta * misfit == pytest.approx(13 - best.effective_weights)


@pytest.mark.parametrize(
    ("Phi", "t", "message"),
    [
        (np.eye(3), np.zeros(3), "t must not be all zero"),
        (np.zeros((3, 2)), np.ones(3), "Phi must not be all zero"),
        ([[1]], [1], "at least 2 rows"),
    ],
)
def test_data_without_an_optimum(Phi, t, message):
    with pytest.raises(ValueError, match=message):
        cf.maximize_evidence(Phi, t)


def test_the_evidence_finds_the_degree():
    x = np.linspace(-1, 1, 60)
    t = 1 - 2 * x + 3 * x**3 + 0.05 * np.random.default_rng(0).normal(size=60)
    bases = {degree: cf.basis.polynomial(degree) for degree in range(8)}
    prior = cf.Gaussian(0, sd=3)
    fixed = cf.compare_bases(x, t, bases, prior, noise_sd=0.05)
    for ranking in (fixed, cf.compare_bases(x, t, bases)):
        assert ranking.best.name == "3"
        assert sum(entry.probability for entry in ranking) == pytest.approx(1)
        assert repr(ranking).splitlines()[2].startswith("3 ")
    assert (
        fixed.best.log_evidence == cf.posterior(bases[3](x), t, prior, noise_sd=0.05).log_evidence
    )
    with pytest.raises(ValueError, match="prior must be proper"):
        cf.compare_bases(x, t, bases, cf.Flat())
    with pytest.raises(ValueError, match="noise_sd needs a prior"):
        cf.compare_bases(x, t, bases, noise_sd=1)
