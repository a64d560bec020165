import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import closed_form as cf
from tests.closed_form.problems import ordinary
from tests.closed_form.reference import Case, Exact, matrix, real


@pytest.fixture(params=["prior", "posterior"])
def make(request):
    return lambda family: (
        ordinary(family).prior if request.param == "prior" else ordinary(family).fit()
    )


def slope(f, x):
    return np.array([(f(x + h) - f(x - h)) / 2e-6 for h in 1e-6 * np.eye(len(x))])


def assert_standard_normal(z):
    assert np.abs(z.mean(axis=0)).max() < 5 / np.sqrt(len(z))
    assert np.abs(np.cov(z.T) - np.eye(z.shape[1])).max() < 7 / np.sqrt(len(z))
    assert stats.kstest(z.ravel(), "norm").pvalue > 1e-5


def test_the_gaussian_density(make):
    g = make("gaussian")
    w = 3 * g.sample((2, 5), seed=1)
    assert_allclose(g.logpdf(w), stats.multivariate_normal(g.mean, g.cov).logpdf(w), rtol=1e-12)
    assert_allclose(g.grad_logpdf(w)[0, 0], slope(g.logpdf, w[0, 0]), rtol=1e-6)
    assert_allclose(g.precision_factor.T @ g.precision_factor, g.precision, atol=1e-12)
    assert_allclose(g.precision_factor @ g.cov_factor, np.eye(4), atol=1e-14)
    assert_allclose(g.unwhiten(g.whiten(w)), w, atol=1e-13)


def test_the_normal_inverse_gamma_density(make):
    g = make("nig")
    w, sigma = g.sample(seed=1)
    expected = stats.multivariate_normal(g.mean, sigma**2 * g.unscaled_cov).logpdf(w)
    expected += stats.invgamma(g.a, scale=g.b).logpdf(sigma**2) + np.log(2 * sigma)
    assert g.logpdf(w, sigma) == pytest.approx(expected, rel=1e-12)
    numeric = slope(lambda v: g.logpdf(v[:-1], v[-1]), np.append(w, sigma))
    assert_allclose(np.append(*g.grad_logpdf(w, sigma)), numeric, rtol=1e-6)
    assert_allclose(g.precision @ g.cov, np.eye(4), atol=1e-13)
    assert g.logpdf(w, -1) == -np.inf
    assert np.isnan(g.whiten(w, 0)).all()
    z = np.random.default_rng(0).normal(size=(3, 7, 5)) * 4
    assert_allclose(g.whiten(*g.unwhiten(z)), z, atol=1e-9)


def test_exact_draws_whiten_to_standard_normals(make):
    g, nig = make("gaussian"), make("nig")
    assert_standard_normal(g.whiten(stats.multivariate_normal(g.mean, g.cov).rvs(20_000, 1)))
    assert_standard_normal(g.whiten(g.sample(20_000, seed=2)))
    w, sigma = nig.sample(20_000, seed=3)
    assert_standard_normal(nig.whiten(w, sigma))
    assert_standard_normal(nig.project([[1, -2, 0, 3]]).normal_score(w @ [[1], [-2], [0], [3]]))
    assert np.array_equal(nig.sample(20_000, seed=3)[0], w)


def test_the_density_of_a_thin_posterior_keeps_its_digits():
    x = np.arange(1990.0, 2020)
    case = Case(x[:, None] ** np.arange(5), np.sin(x), cf.Flat(), {"noise_sd": 0.3})
    post, exact = case.fit(), Exact(case)
    w = post.sample(seed=0)
    offset = matrix(w) - exact.m
    expected = float(real((offset.transpose() * exact.S.inv() * offset)[0, 0]))
    assert np.sum(post.whiten(w) ** 2) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(("a", "mean", "sd"), [(0.4, np.inf, np.nan), (0.8, None, np.inf)])
def test_moments_that_do_not_exist(a, mean, sd):
    g = cf.NormalInverseGamma([1, 2], unscaled_cov=3, a=a, b=2)
    np.testing.assert_equal([*g.sd, g.sigma.sd, g.cov[0, 0], g.cov[0, 1]], [sd] * 4 + [np.nan])
    assert np.isfinite(g.sigma.mean) if mean is None else g.sigma.mean == mean
    assert np.isnan(g.marginal(0).mean) == (not g.has_moment(1))
    assert not g.has_moment(2)
    assert np.isfinite(g.interval(0.9)).all()


def test_what_was_given_is_kept():
    cov = np.array([[2, 0.3], [0.3, 0.7]])
    g = cf.Gaussian(1.5, cov=cov, names=["u", "v"])
    cov[0, 0] = 9
    assert g.given[0] == "cov"
    assert g.cov.tolist() == g.given[1].tolist() == [[2, 0.3], [0.3, 0.7]]
    assert g.marginal("v").sd == pytest.approx(0.7**0.5)
    assert cf.Gaussian(0, sd=0.3).broadcast(2).sd.tolist() == [0.3, 0.3]
    assert repr(cf.Gaussian(0, precision=2, flat=[0])) == "Gaussian(mean=0, precision=2, flat=[0])"


def test_a_precision_factor_keeps_what_its_product_would_lose():
    g = cf.Gaussian.from_precision_factor([3, 4], [[1, 1], [0, 1e-20]], names=["u", "v"])
    assert_allclose(g.sd, [1e20, 1e20], rtol=1e-14)
    assert g.project([1, 1]).sd == pytest.approx(1, rel=1e-14)
    assert repr(g).splitlines()[2].split()[:3] == ["u", "3", "1e+20"]
    with pytest.raises(cf.AccuracyError, match="singular"):
        _ = cf.Gaussian.from_precision_factor(0, np.ones((2, 2))).cov


def test_the_scale_of_a_flat_weight_is_not_read():
    case = ordinary("gaussian")
    fits = [
        cf.posterior(case.Phi, case.t, cf.Gaussian(0, **scale, flat=[0]), noise_sd=1).mean
        for scale in (
            {"sd": 2},
            {"sd": [np.inf, 2, 2, 2]},
            {"precision": np.diag([0, *[0.25] * 3])},
        )
    ]
    assert_allclose(fits[1:], [fits[0]] * 2, rtol=1e-15)


def test_positive_definiteness_is_decided_beyond_float64():
    assert cf.Gaussian(0, cov=[[1, 1], [1, 1 + 2**-52]]).precision[1, 1] == 2**52
    for corner in (1, 1 - 2**-53):
        with pytest.raises(ValueError, match="cov must be positive definite"):
            cf.Gaussian(0, cov=[[1, 1], [1, corner]])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: cf.Gaussian(0), "one of cov, precision and sd"),
        (lambda: cf.Gaussian(0, cov=1, sd=1), "got cov and sd"),
        (lambda: cf.Gaussian(0, sd=np.eye(2)), "sd must be a number or a vector"),
        (lambda: cf.Gaussian(0, sd=[1, -1]), r"sd must be positive.*got -1.0 at \[1\]"),
        (lambda: cf.Gaussian(0, cov=np.ones((2, 3))), "a square matrix"),
        (lambda: cf.Gaussian(0, cov=[[1, 0.5], [0.4, 1]]), "cov must be symmetric, got 0.5"),
        (lambda: cf.Gaussian(0, precision=[[1, 1.1], [1.1, 1]]), "precision must be positive def"),
        (lambda: cf.Gaussian(0, cov=[[1, np.nan], [0, 1]]), "cov must be finite"),
        (lambda: cf.Gaussian([0, 0, 0], cov=np.eye(2)), "the 3 weights of mean"),
        (lambda: cf.Gaussian(np.eye(2), sd=1), "mean must be a number or a vector"),
        (lambda: cf.Gaussian(0, sd=1, flat=0), "flat must be a list"),
        (lambda: cf.Gaussian(0, sd=1, flat=[True]), "flat must be a whole number"),
        (lambda: cf.Gaussian(0, sd=1).cov, "broadcast"),
        (lambda: cf.Gaussian(0, sd=1).broadcast(10**10), "5,000"),
        (lambda: cf.Gaussian([0, 0], sd=1, flat=[0]).sample(), "flat in weights"),
        (lambda: cf.Gaussian([0, 0], sd=1).logpdf([1]), "w must have 2 entries"),
        (lambda: cf.Gaussian([0, 0], sd=1).marginal(2), "index must be"),
        (lambda: cf.NormalInverseGamma(0, a=1, b=1), "needs unscaled_cov"),
        (lambda: cf.NormalInverseGamma(0, unscaled_cov=1, a=0, b=1), "a must be positive"),
        (lambda: cf.Flat("variance"), "noise must be 'log_sigma' or 'sigma'"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_the_asymmetry_that_float32_leaves_is_averaged_out():
    cov = np.array([[2, 0.7], [np.nextafter(np.float32(0.7), np.float32(1)), 1]], dtype=np.float32)
    expected = np.linalg.inv((cov.astype(float) + cov.T) / 2)
    np.testing.assert_allclose(cf.Gaussian(0, cov=cov).precision, expected, rtol=1e-13)
