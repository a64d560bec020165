import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from tests.closed_form.problems import ordinary

ROWS = np.random.default_rng(0).normal(size=(3, 4))


def test_a_known_noise_separates_the_two_predictives():
    post = ordinary("gaussian").fit()
    p = post.predict(ROWS)
    assert_allclose(p.latent_var, np.diag(ROWS @ post.cov @ ROWS.T))
    assert_allclose(p.var, p.latent_var + 0.36)
    assert_allclose(p.interval(0.8), stats.norm.interval(0.8, p.mean, p.sd))
    assert_allclose(p.latent_interval(0.8), stats.norm.interval(0.8, p.mean, p.latent_sd))
    assert_allclose(
        post.predict(ROWS, noise_precision=[1, 2, 4]).var - p.latent_var, [1, 0.5, 0.25]
    )


def test_an_unknown_noise_gives_the_student_t_of_least_squares():
    case = ordinary("flat")
    w, (rss,), *_ = np.linalg.lstsq(case.Phi, case.t)
    shape = rss / 10 * (ROWS @ np.linalg.solve(case.Phi.T @ case.Phi, ROWS.T) + np.eye(3))
    p = case.fit().predict(ROWS)
    assert_allclose(p.interval(), stats.t.interval(0.95, 10, ROWS @ w, np.diag(shape) ** 0.5))
    assert_allclose(p.cov, shape * 10 / 8)
    assert_allclose(p.var, np.diag(p.cov))
    assert_allclose(p.latent_var, np.diag(p.latent_cov))
    with pytest.raises(ValueError, match="noise_sd cannot be given"):
        case.fit().predict(ROWS, noise_sd=1)


def test_rows_with_their_own_noise_say_nothing_of_new_rows():
    post = ordinary("per_row").fit()
    p = post.predict(ROWS)
    assert_allclose(post.predict(ROWS, 2).var, p.latent_var + 4)
    with pytest.raises(ValueError, match="give predict a noise_sd"):
        p.interval()


def test_many_points_never_form_the_joint_covariance():
    post, rows = ordinary("gaussian").fit(), np.resize(ROWS, (300_000, 4))
    tracemalloc.start()
    p = post.predict(rows)
    variances, peak = p.var, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_allclose(variances[-3:], post.predict(ROWS).var)
    assert peak < 3 * rows.nbytes
    with pytest.raises(ValueError, match="at most 20,000 rows"):
        _ = p.cov


def test_shapes():
    post = ordinary("gaussian").fit()
    assert post.predict(np.empty((0, 4))).cov.shape == (0, 0)
    assert post.predict(np.zeros(4)).latent_var.tolist() == [0]
    with pytest.raises(ValueError, match=r"Phi_star must have shape \(M, 4\), got \(4, 3\)"):
        post.predict(ROWS.T)
