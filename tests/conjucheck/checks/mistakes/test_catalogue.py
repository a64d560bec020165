from pathlib import Path

import numpy as np
import pytest

import closed_form as cf
import conjucheck as cc
from conjucheck.checks.function import problems
from conjucheck.checks.function.problems import Family
from conjucheck.checks.function.quantities import Width
from conjucheck.checks.mistakes import (
    BY_KEY,
    CATALOGUE,
    wrong_posteriors,
    wrong_predictive_variances,
)
from conjucheck.checks.mistakes.answer import Answer
from conjucheck.checks.mistakes.case import Case
from conjucheck.checks.mistakes.catalogue import attempt

RNG = np.random.default_rng(4)
PHI, T = RNG.normal(1, 1, (40, 3)), RNG.normal(2, 1, 40)
DENSE = np.array([[2.0, 0.6, 0.1], [0.6, 0.7, -0.2], [0.1, -0.2, 1.5]])
MEAN = np.array([0.5, -1.0, 2.0])


def case_a(m0=0.0):
    prior = cf.Gaussian(m0, precision=2)
    return cc.Problem([[1], [2], [3]], [1, 3, 2], prior, noise_precision=4, Phi_star=[[2]])


def first(pairs, key):
    return next(wrong for mistake, wrong in pairs if mistake.key == key)


@pytest.mark.parametrize(
    ("key", "moment", "reported"),
    [
        ("prior-precision-as-variance", "mean", 0.920354),
        ("noise-precision-as-sd", "cov", 0.347826),
        ("targets-broadcast", "cov", 0.005882),
    ],
)
def test_reported_wrong_posteriors_are_reproduced(key, moment, reported):
    wrong = first(wrong_posteriors(case_a()), key)
    assert getattr(wrong, moment).item() == pytest.approx(reported, abs=1e-6)


def test_the_wrong_factor_and_sign_on_the_prior_mean():
    wrong = first(wrong_posteriors(case_a(m0=0.7)), "prior-mean-factor-and-sign")
    assert wrong.mean.item() == pytest.approx((4 * 13 - 2 * 2 * 0.7) / 58)


def test_the_reported_sign_of_the_log_determinant():
    right = Answer(Case.of(case_a()))
    assert right.log_evidence == pytest.approx(-7.050677, abs=1e-6)
    assert BY_KEY["log-determinant-sign"].make(right).log_evidence == pytest.approx(-2.990234)


def test_the_reported_loss_of_the_null_space():
    problem = cc.Problem([[1, 1]], [1], cf.Gaussian(0, precision=1), noise_precision=1)
    wrong = BY_KEY["null-space-lost"].make(Answer(Case.of(problem)))
    np.testing.assert_allclose(wrong.S_N, np.full((2, 2), 1 / 6))


@pytest.mark.parametrize(
    ("key", "reported"), [("prediction-not-centred", 10.25), ("intercept-known", 0.25)]
)
def test_reported_wrong_predictive_variances_are_reproduced(key, reported):
    prior = cf.Gaussian(0, precision=2, flat=[0])
    rows = [[1, 9], [1, 10], [1, 11]]
    problem = cc.Problem(rows, [1, 3, 2], prior, noise_precision=4, Phi_star=[[1, 10]])
    assert problem.prediction.var.item() == pytest.approx(1 / 3)
    assert first(wrong_predictive_variances(problem), key).item() == pytest.approx(reported)


def test_broadcasting_with_unknown_noise_equals_a_fit_on_every_pair():
    prior = cf.NormalInverseGamma(MEAN, unscaled_cov=DENSE, a=2, b=3)
    wrong = first(wrong_posteriors(cc.Problem(PHI, T, prior)), "targets-broadcast")
    pairs = cf.posterior(np.repeat(PHI, 40, axis=0), np.tile(T, 40), prior)
    np.testing.assert_allclose([*wrong.mean, wrong.a, wrong.b], [*pairs.mean, pairs.a, pairs.b])


@pytest.mark.parametrize(
    ("rows", "description"),
    [
        (np.delete(np.arange(40), 17), "row 17 (counted from 0) is left out"),
        (np.append(np.arange(40), 23), "row 23 (counted from 0) is counted twice"),
        (np.arange(32), "only the first 32 rows are used"),
    ],
)
def test_the_rows_are_found_from_the_observed_mean(rows, description):
    prior, noise = cf.Gaussian(MEAN, cov=DENSE), np.linspace(0.5, 2, 40)
    observed = cf.posterior(PHI[rows], T[rows], prior, noise_sd=noise[rows]).mean
    slips = wrong_posteriors(cc.Problem(PHI, T, prior, noise_sd=noise), near=observed)
    matches = [m.description for m, wrong in slips if np.allclose(wrong.mean, observed, 1e-10, 0)]
    assert matches == [description]


def test_slips_that_change_nothing_are_left_out():
    problem = cc.Problem(PHI, T, cf.Gaussian(0, sd=1), noise_sd=1)
    keys = {mistake.key for mistake, _ in wrong_posteriors(problem)}
    assert "row-dropped" in keys
    assert not [key for key in keys if key.startswith(("noise-", "prior-mean", "prior-sd"))]


@pytest.mark.parametrize(
    "problem",
    [
        cc.Problem(PHI, T),
        cc.Problem(PHI, T, cf.Flat(noise="sigma")),
        cc.Problem(PHI, T, noise_variance=np.linspace(1, 2, 40)),
        cc.Problem(PHI, T, cf.Gaussian(MEAN, precision=DENSE, flat=[1]), noise_sd=0.3),
        cc.Problem(PHI, T, cf.NormalInverseGamma(1, unscaled_precision=[1, 2, 3], a=1, b=2)),
        cc.Problem(PHI[:1], T[:1], cf.Gaussian(MEAN, sd=[1e-4, 1, 1e4]), noise_sd=1e-3),
        cc.Problem(PHI[:0], T[:0], cf.Gaussian(MEAN, cov=DENSE), noise_sd=2),
    ],
    ids=["flat", "flat in sigma", "row noise", "partly flat", "unknown", "one row", "no rows"],
)
def test_every_kind_of_problem_gets_wrong_answers_of_its_own_kind(problem):
    kind = cf.Gaussian if problem.noise_is_known else cf.NormalInverseGamma
    wrong = [posterior for _, posterior in wrong_posteriors(problem, near=problem.exact.mean + 1)]
    assert len(wrong) > 5
    assert all(isinstance(posterior, kind) and posterior.dim == 3 for posterior in wrong)
    for _, variances in wrong_predictive_variances(problem):
        assert variances.shape == (len(problem.Phi_star),)


def test_every_entry_changes_some_result():
    families = [
        Family(),
        Family(prior=Width.ISOTROPIC, ones=True),
        Family(prior=Width.ISOTROPIC, ones=True, flat=(0,)),
        Family(noise="unknown"),
        Family(prior=Width.FLAT, noise="unknown"),
    ]
    answers = [problems.generate(f, r, 0).right for f in families for r in problems.PROBES[::2]]

    def numbers(answer):
        parts = (answer.m_N, answer.S_N, answer.pred_var, answer.pred_cov, answer.latent_var)
        return np.nan_to_num(np.concatenate([*map(np.ravel, parts), [answer.log_evidence]]))

    def matters(mistake, right):
        wrong = attempt([mistake], right, numbers)
        return wrong is not None and not np.allclose(wrong, numbers(right))

    assert [m.key for m in CATALOGUE if not any(matters(m, right) for right in answers)] == []


def test_the_manual_lists_every_key():
    manual = (Path(__file__).parents[4] / "docs" / "mistakes.md").read_text()
    assert [key for key in BY_KEY if f"`{key}`" not in manual] == []
