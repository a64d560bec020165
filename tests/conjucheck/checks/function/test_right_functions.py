import json

import numpy as np
import pytest

import closed_form as cf
from conjucheck import check_function
from tests.conjucheck.checks.function import right


@pytest.mark.parametrize("function", right.FUNCTIONS, ids=lambda function: function.__name__)
def test_a_correct_function_passes(function):
    result = check_function(function)
    assert result, str(result)
    assert result.blame is None


def test_lost_digits_and_singular_matrices_are_reported_apart():
    def careful(Phi, t, alpha, beta):
        A = alpha * np.eye(Phi.shape[1]) + beta * Phi.T @ Phi
        if np.linalg.cond(A) > 1e15:
            raise np.linalg.LinAlgError("singular to working precision")
        return np.linalg.inv(A)

    result = check_function(careful)
    stability = {hard.problem: hard for hard in result.stability}
    assert result
    assert "LinAlgError" in stability["a very wide prior with D > N"].message
    assert 2 < stability["nearly collinear columns"].digits < 9
    assert "a prior mean other than 0" in " ".join(result.not_checked)
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["stability"]


def test_the_exact_package_loses_no_digits_and_its_attributes_are_read():
    def exact(X, y, m0, V0, a0, b0):
        return cf.posterior(X, y, cf.NormalInverseGamma(m0, unscaled_cov=V0, a=a0, b=b0))

    result = check_function(exact, require=["m_N", "S_N", "V_N", "a_N", "b_N", "log_evidence"])
    assert result
    assert result.stability == ()


def test_prints_and_warnings_stay_inside(capsys):
    def chatty(X, y, alpha, beta):
        print("fitting", np.log(-np.ones(1)))
        return right.isotropic(X, y, alpha, beta)

    result = check_function(chatty)
    assert result
    assert "prints" in " ".join(result.notes)
    assert capsys.readouterr() == ("", "")


def test_single_precision_is_neither_a_pass_nor_a_failure():
    def single(X, y, alpha, beta):
        return right.isotropic(X.astype("f"), y.astype("f"), alpha, beta)[0].astype("f")

    result = check_function(single)
    assert result.verdict == "inconclusive"
    assert "float64" in result.advice
