"""Twelve digits of the exact answer for the given float64 inputs, or an error."""

from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest
from flint import ctx

import closed_form as cf
from tests.closed_form.problems import dense_cov, hard, hard_design, ordinary
from tests.closed_form.reference import Case, Exact


@pytest.mark.parametrize("first", range(0, 280, 56))
def test_hard_problems_of_every_design_and_family(first):
    for seed in range(first, first + 56):
        case = hard(seed)
        post, exact = case.fit(), Exact(case)
        assert exact.error(post) <= post.error < 1e-12, (seed, case.label)
        assert exact.error(post, case.Phi[:3]) < 1e-12, (seed, case.label)


@pytest.mark.parametrize("seed", [1, 3, 5, 10, 13, 18, 40])
def test_hard_problems_wide_enough_for_double_double(seed):
    case = hard(seed, N=30, D=24)
    assert Exact(case).error(case.fit(), case.Phi[:2]) < 1e-12


def test_updates_from_an_ill_conditioned_posterior():
    for seed in range(56):
        case = hard(seed, N=16, D=5)
        post = case.rows(slice(8)).fit()
        for row in (case.rows([n]) for n in range(8, 16)):
            post = post.update(row.Phi, row.t, **row.noise)
        assert Exact(case).error(post, case.Phi[:2]) < 1e-12, (seed, case.label)


@pytest.mark.parametrize(
    ("Phi_unit", "t_unit", "prior_sd", "noise_sd"),
    [
        (1e150, 1e150, 3, 1e149),
        (1e-150, 1e150, 1e299, 1e-150),
        (1e300, 1e300, 1e100, 1e200),
        (1e-300, 1e-300, 1e-9, 1e-200),
        (1, 1, 1e-300, 1e-300),
        (1, 1, 1e300, 1e-300),
    ],
)
@pytest.mark.parametrize("N", [2, 400])
def test_scales_whose_squares_leave_float64(Phi_unit, t_unit, prior_sd, noise_sd, N):
    base, prior = ordinary("gaussian", N=N, D=3), cf.Gaussian(0, sd=prior_sd)
    case = Case(base.Phi * Phi_unit, base.t * t_unit, prior, {"noise_sd": noise_sd})
    exact = Exact(case)
    if np.isfinite(exact.log_evidence):
        assert exact.error(case.fit()) < 1e-12
    else:
        assert case.fit().log_evidence == -np.inf
        np.testing.assert_allclose(case.fit().sd, exact.scale, rtol=1e-12)


def test_an_answer_outside_float64_is_an_error():
    with pytest.raises(cf.AccuracyError, match="outside the range of float64"):
        cf.posterior([[1e-200]], [1e200], cf.Flat(), noise_sd=1)


def test_an_evidence_near_zero_keeps_its_digits_among_large_terms():
    case = ordinary("gaussian", N=3000)
    unit = np.exp(case.fit().log_evidence / 3000)
    prior = cf.Gaussian(case.prior.mean * unit, cov=case.prior.cov * unit**2)
    case = Case(case.Phi, case.t * unit, prior, {"noise_sd": 0.6 * unit})
    assert abs(case.fit().log_evidence) < 1e-6
    assert Exact(case).error(case.fit()) < 1e-14


@pytest.mark.parametrize(
    ("design", "weighted"),
    [*product(["plain", "dummies", "collinear", "bumps"], [False, True]), ("offset", False)],
)
def test_many_repeated_rows_whose_rounding_errors_add_up(design, weighted):
    rng, copies = np.random.default_rng(7), 4096
    Phi = hard_design(rng, design, 64, 8)
    t = Phi @ [0, 1.3, 0, -20, 0.1, 0, 7, 1] + 0.3 * rng.normal(size=64)
    variance = np.resize([0.07, 0.3], 64) if weighted else 0.09
    case = Case(Phi, t, cf.Gaussian(0, sd=30), {"noise_variance": variance})
    post = case.repeated(copies).fit()
    assert Exact(case, copies).error(post) <= post.error < 1e-12


def test_a_wide_problem_with_a_dense_prior():
    rng, D = np.random.default_rng(3), 200
    Phi, cov = rng.normal(size=(80, D)), dense_cov(rng, D, 3)
    t = rng.normal(size=80)
    post = cf.posterior(Phi, t, cf.Gaussian(0, cov=cov), noise_sd=1e-3)
    kernel = Phi @ cov @ Phi.T + 1e-6 * np.eye(80)  # function space is well conditioned here
    gain = np.linalg.solve(kernel, Phi @ cov).T
    np.testing.assert_allclose(post.mean, gain @ t, atol=1e-13)
    np.testing.assert_allclose(post.cov, cov - gain @ Phi @ cov, atol=1e-13)


def test_threads_and_the_users_flint_precision_are_left_alone():
    cases = [hard(seed) for seed in range(16)]
    with ctx.workprec(11), ThreadPoolExecutor(4) as pool:
        posteriors = list(pool.map(Case.fit, cases))
        assert ctx.prec == 11
    for case, post in zip(cases, posteriors, strict=True):
        assert np.array_equal(post.mean, case.fit().mean)
