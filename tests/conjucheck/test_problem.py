import numpy as np
import pytest
from scipy import stats

import closed_form as cf
import conjucheck as cc

rng = np.random.default_rng(0)
PHI, T = rng.normal(0.4, 1.3, (12, 3)), rng.normal(0.5, 1.7, 12)
M0, S0 = np.array([0.3, -0.6, 0.2]), 1.4 * np.eye(3) + 0.5


def known(v):
    prior = stats.multivariate_normal(M0, S0).logpdf(v)
    return prior + stats.norm(PHI @ v, 0.7).logpdf(T).sum()


def unknown(v):
    w, variance = v[:-1], np.exp(2 * v[-1])
    prior = stats.multivariate_normal(M0, variance * S0).logpdf(w)
    prior += stats.invgamma(2.5, scale=0.8).logpdf(variance) + np.log(2 * variance)
    return prior + stats.norm(PHI @ w, np.sqrt(variance)).logpdf(T).sum()


NIG = cf.NormalInverseGamma(M0, unscaled_cov=S0, a=2.5, b=0.8)
CASES = [
    (cc.Problem(PHI, T, cf.Gaussian(M0, cov=S0), noise_sd=0.7), known),
    (cc.Problem(PHI, T, NIG), unknown),
]


@pytest.mark.parametrize(("problem", "joint"), CASES)
def test_the_target_is_the_joint_density_over_the_evidence(problem, joint):
    points = np.array([problem.initial_point(seed) for seed in range(3)])
    expected = [joint(v) - problem.exact.log_evidence for v in points]
    np.testing.assert_allclose(problem.logp(points), expected)
    assert problem.logp(points[0]) == pytest.approx(expected[0])

    steps = 1e-6 * np.eye(problem.dim)
    slopes = [(joint(points[0] + h) - joint(points[0] - h)) / 2e-6 for h in steps]
    np.testing.assert_allclose(problem.grad(points[0]), slopes, rtol=1e-6)
    np.testing.assert_allclose(problem.grad(points)[0], slopes, rtol=1e-6)


def test_constrain_undoes_the_logarithm():
    draws = CASES[1][0].constrain(np.full((2, 5, 4), np.log(3)))
    assert draws["w"].shape == (2, 5, 3)
    np.testing.assert_allclose(draws["sigma"], np.full((2, 5), 3))


@pytest.mark.parametrize("log_sigma", [-2000, -400, 400, 2000])
def test_a_wild_proposal_gets_a_tiny_density_and_no_warning(log_sigma):
    problem = CASES[1][0]
    assert problem.logp([0, 0, 0, log_sigma]) < -1000
    assert problem.grad([0, 0, 0, log_sigma]).shape == (4,)


def test_wild_weights_get_no_warning_either():
    assert CASES[0][0].logp([1e200, 0, 0]) == -np.inf
    assert CASES[1][0].constrain([0, 0, 0, 800])["sigma"] == np.inf


@pytest.mark.parametrize(
    "dummies", [lambda x: np.eye(6)[x.astype(int)], lambda x: x[:, None] == np.unique(x)]
)
def test_a_basis_of_categories_is_probed_at_rows_of_its_own_size(dummies):
    problem = cc.Problem.from_basis(np.arange(12) % 6, T, dummies, noise_sd=0.7)
    assert problem.x_star is None
    assert problem.prediction.mean[0] == pytest.approx(T[::6].mean())


def test_a_point_of_the_wrong_length_is_refused():
    with pytest.raises(ValueError, match=r"problem.dim = 4 .* got shape \(3,\)"):
        CASES[1][0].logp(np.zeros(3))


def test_a_column_of_targets_is_a_vector_and_inputs_are_copied():
    Phi = PHI.copy()
    problem = cc.Problem(Phi, T[:, None], noise_sd=0.7)
    Phi[:] = 0
    np.testing.assert_array_equal(problem.Phi, PHI)
    np.testing.assert_array_equal(problem.t, T)


def test_default_rows_to_predict_include_training_and_extrapolated_ones():
    problem = cc.Problem(PHI, T, noise_sd=0.7)
    inside = ((problem.Phi_star >= PHI.min(axis=0)) & (problem.Phi_star <= PHI.max(axis=0))).all(1)
    assert inside.tolist() == [True, True, True, False, False]


def test_from_basis_keeps_x_and_survives_a_basis_with_a_domain():
    x = np.linspace(0.1, 2, 12)
    problem = cc.Problem.from_basis(x, T, cf.basis.polynomial(2), noise_sd=np.linspace(1, 2, 12))
    np.testing.assert_array_equal(problem.x, x)
    assert problem.x_star.min() < x.min()
    assert problem.prediction.var.shape == problem.x_star.shape
    logs = cc.Problem.from_basis(x, T, lambda x: np.column_stack([x, np.log(x)]), noise_sd=0.7)
    assert np.isfinite(logs.Phi_star).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"noise_sd": 1, "noise_variance": 1}, "noise"),
        ({"noise_sd": 1, "Phi_star": np.ones((2, 4))}, "Phi_star"),
        ({"noise_sd": 1, "names": ["a"]}, "names"),
        ({"noise_sd": 1, "noise_sd_star": 2}, "noise_sd_star"),
        ({"noise_sd": 1, "Phi_star": PHI[:2], "noise_sd_star": -1}, "noise_sd_star must be pos"),
        ({"noise_sd": 1, "Phi_star": PHI[:2], "noise_sd_star": [1] * 3}, "noise_sd_star must be"),
    ],
)
def test_bad_input_names_the_argument(options, message):
    with pytest.raises(ValueError, match=message):
        cc.Problem(PHI, T, **options)


def test_the_builtin_problem_avoids_special_values():
    problem = cc.builtin_problem()
    assert problem.prior.mean.all()
    assert problem.prior.cov.all()
    assert not np.isin(1, [*problem.prior.cov.ravel(), problem.noise[1]])
