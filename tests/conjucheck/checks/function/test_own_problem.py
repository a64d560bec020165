import numpy as np
import pytest

import closed_form as cf
from conjucheck import InputError, Problem, check_function
from tests.conjucheck.checks.function import right

X = np.linspace(0, 1, 12)
CUBIC = Problem.from_basis(
    X, np.sin(6 * X), cf.basis.polynomial(3), cf.Gaussian(0, precision=0.5), noise_precision=4
)


def years(degree):
    Phi = np.vander(np.arange(1990.0, 2020), degree + 1, increasing=True)
    return Problem(Phi, np.cos(np.arange(30)), cf.Gaussian(0, sd=1e9), noise_sd=0.5)


@pytest.mark.parametrize("function", [right.bishop, right.one_new_point, right.woodbury])
def test_a_correct_function_passes(function):
    result = check_function(function, problem=CUBIC)
    assert result
    assert "your problem" in result.summary


@pytest.mark.parametrize(("beta", "verdict"), [(4, "pass"), (4.0001, "fail")])
def test_the_basis_and_the_hyperparameters_may_be_inside(beta, verdict):
    def fit(x, t):
        return right.isotropic(np.vander(x, 4, increasing=True), t, 0.5, beta)

    assert check_function(fit, problem=CUBIC).verdict == verdict


def test_a_function_with_its_own_basis_is_told_to_bring_a_problem():
    def fit(x, t, alpha, beta):
        return right.isotropic(np.vander(x, 4), t, alpha, beta)

    with pytest.raises(InputError, match="from_basis"):
        check_function(fit)


def test_rounding_on_a_hard_problem_is_not_a_wrong_formula():
    result = check_function(right.posterior, problem=years(2))
    assert result.verdict != "fail"
    assert result.stability[0].problem == "your problem"
    assert check_function(right.posterior, problem=years(5)).verdict == "inconclusive"


def test_a_slip_cannot_hide_in_the_rounding_of_a_hard_problem():
    def nearly(X, y, mu0, Sigma0, sigma2):
        return right.posterior(X, y, mu0, Sigma0, sigma2 * (1 + 1e-6))

    assert check_function(nearly, problem=years(2)).verdict == "fail"


def test_an_intercept_treated_as_known_is_named():
    def fit(X, y, alpha, beta, X_new):
        coef, _, _, pred_var = right.centres(X, y, alpha, beta, X_new)
        return {"coef": coef, "pred_var": pred_var - 1 / (beta * len(y))}

    prior = cf.Gaussian(0, precision=2, flat=[0])
    problem = Problem([[1, 9], [1, 10], [1, 11]], [1, 3, 2], prior, noise_precision=4)
    assert check_function(right.centres, problem=problem)
    assert check_function(fit, problem=problem).findings[0].mistake == "intercept-known"


@pytest.mark.parametrize(
    ("function", "prior", "message"),
    [
        (right.isotropic, cf.Gaussian(0, sd=[1, 2, 3, 4]), "its prior is diagonal"),
        (right.isotropic, cf.Gaussian(1, sd=2), "prior mean is not zero"),
        (right.posterior, cf.Flat(), "no covariance"),
        (right.normal_inverse_gamma, cf.Gaussian(1, sd=2), "not normal-inverse-gamma"),
        (right.centres, cf.Gaussian(0, sd=2), r"flat=\[0\]"),
    ],
)
def test_a_problem_that_the_function_cannot_be_told_is_refused(function, prior, message):
    with pytest.raises(InputError, match=message):
        check_function(function, problem=Problem(CUBIC.Phi, CUBIC.t, prior, noise_sd=2))
