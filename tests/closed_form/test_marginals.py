import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import closed_form as cf

LOCATION, SCALE = np.array([1.5, -3]), np.array([0.2, 7])
P = np.array([[1e-9], [0.3], [0.9]])


@pytest.mark.parametrize(
    ("ours", "scipys"),
    [
        (cf.Normal(LOCATION, SCALE), stats.norm(LOCATION, SCALE)),
        (cf.StudentT(LOCATION, SCALE, 4.5), stats.t(4.5, LOCATION, SCALE)),
        # 1 / sigma^2 is gamma, which makes sigma a generalised gamma of power -2.
        (cf.Sigma(3.2, 0.4), stats.gengamma(3.2, -2, scale=0.4 * 3.2**0.5)),
    ],
)
def test_against_scipy(ours, scipys):
    x = scipys.ppf(P)
    assert_allclose(ours.quantile(P), x, rtol=1e-9)
    assert_allclose(ours.cdf(x), scipys.cdf(x), rtol=1e-9)
    assert_allclose(ours.pdf(x), scipys.pdf(x), rtol=1e-9)
    assert_allclose(ours.normal_score(x), stats.norm.ppf(scipys.cdf(x)), rtol=1e-9)
    assert_allclose(ours.interval(0.9), scipys.interval(0.9), rtol=1e-12)
    assert_allclose([ours.mean, ours.sd], [scipys.mean(), scipys.std()], rtol=1e-12)
    assert_allclose([ours.quantile(0), ours.quantile(1)], scipys.support())
    assert_allclose(ours.normal_score(scipys.isf(1e-40)), stats.norm.isf(1e-40), rtol=1e-9)


def test_sigma_after_very_many_rows():
    sigma = cf.Sigma(5e11, 2.0)
    assert sigma.sd == pytest.approx(2 / np.sqrt(4 * 5e11), rel=1e-10)
    assert sigma.pdf(2.0) == pytest.approx(stats.norm.pdf(0, scale=sigma.sd), rel=1e-10)


def test_quantiles_of_a_very_heavy_tail():
    cauchy, heavier = (cf.StudentT(np.zeros(()), np.ones(()), df) for df in (1, 0.002))
    assert cauchy.quantile(1e-200) == pytest.approx(-1e200 / np.pi, rel=1e-12)
    assert heavier.interval() == (-np.inf, np.inf)


def test_sigma_outside_its_support():
    sigma = cf.Sigma(2.0, 1.0)
    assert sigma.pdf([-1, 0]).tolist() == sigma.cdf([-1, 0]).tolist() == [0, 0]
    assert np.isfinite(sigma.normal_score([1e-30, 1e200])).all()


def test_a_level_in_percent_is_refused():
    with pytest.raises(ValueError, match=r"level must be between 0 and 1, such as 0\.95, got 95"):
        cf.Normal(LOCATION, SCALE).interval(95)
