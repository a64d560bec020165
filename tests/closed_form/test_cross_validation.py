import numpy as np
import pytest
from numpy.testing import assert_allclose

import closed_form as cf
from tests.closed_form.problems import FAMILIES, hard, ordinary
from tests.closed_form.reference import Case


def assert_equals_refits(case):
    loo = cf.leave_one_out(case.Phi, case.t, case.prior, **case.noise)
    for n in range(0, len(case.t), 3):
        rest, row = case.rows(np.arange(len(case.t)) != n), case.rows([n])
        post = rest.fit()
        noisy = post.predict(row.Phi, **row.noise).noisy
        # An evidence of one row, which stays precise where t_n - location cancels in float64.
        expected = cf.posterior(row.Phi, row.t, post, **row.noise).log_evidence
        assert loo.log_density[n] == pytest.approx(expected, rel=2e-12, abs=2e-12), case.label
        assert loo.predictive.scale[n] == pytest.approx(noisy.scale[0], rel=2e-12)
        assert loo.predictive.location[n] == pytest.approx(
            noisy.location[0], rel=2e-12, abs=2e-12 * max(noisy.scale[0], abs(row.t[0]))
        )
    return loo


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family(family):
    loo = assert_equals_refits(ordinary(family))
    assert loo.elpd == pytest.approx(loo.log_density.sum())
    assert loo.se == pytest.approx(np.sqrt(14 * loo.log_density.var()))


def test_hard_problems():
    for seed in range(28):
        assert_equals_refits(hard(seed, N=9, D=3))


@pytest.mark.parametrize("D", [14, 30])
def test_more_weights_than_rows_under_a_wide_prior(D):
    case = ordinary("gaussian", N=10, D=D)
    nig = cf.NormalInverseGamma(0, unscaled_cov=1e7, a=2, b=3)
    assert_equals_refits(Case(case.Phi, case.t, nig))
    loo = assert_equals_refits(Case(case.Phi, case.t, cf.Gaussian(0, sd=1e9), case.noise))
    assert_allclose(loo.leverage, 1)


def test_an_outlier_that_holds_nearly_all_of_the_misfit():
    case = ordinary("flat")
    case.t[3] = 1e12
    assert assert_equals_refits(case).log_density.argmin() == 3


def test_a_row_that_alone_determines_a_flat_weight_is_named():
    case = ordinary("flat")
    case.Phi[:, 2] = np.arange(14) == 5
    with pytest.raises(cf.ImproperPosteriorError, match=r"without row 5.*'w\[2\]' is all zero"):
        cf.leave_one_out(case.Phi, case.t, case.prior)
    with pytest.raises(cf.ImproperPosteriorError, match="at least 5 rows, got 4"):
        cf.leave_one_out(case.Phi[1:6], case.t[1:6], case.prior)
