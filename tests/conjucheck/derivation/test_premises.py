"""Slips in a prior, an assumption or a name, whose effects show on other lines."""

import pytest

from conjucheck.derivation import check_derivation_text as check

PRECISION = r"S_N^{-1} = S_0^{-1} + \beta \Phi^T \Phi"
MEAN = r"S_N (S_0^{-1} m_0 + \beta \Phi^T t)"
POSTERIOR = r"p(w|t) = N(w | m_N, S_N)"


def steps(*lines):
    return check("\n\n".join(f"$${line}$$" for line in lines)).steps


def statuses(*lines):
    return [step.status for step in steps(*lines)]


@pytest.mark.parametrize("cov", ["t^{-1} I", "t"])
def test_a_misshapen_prior_covariance_is_the_only_wrong_line(cov):
    found = statuses(rf"p(w) = N(w | m_0, {cov})", f"m_N = {MEAN}")
    assert found == ["wrong", "unchecked"]


def test_a_negative_prior_covariance_does_not_stop_the_report():
    assert statuses("p(w) = N(w | m_0, t)", PRECISION.replace("+", "-")) == ["wrong", "wrong"]


def test_another_misshapen_line_after_a_misshapen_prior_is_wrong_too():
    assert statuses("p(w) = N(w | m_0, t)", r"\Phi^T t = \Phi t") == ["wrong", "wrong"]


@pytest.mark.parametrize(
    ("name", "use", "mend"),
    [("Q^{-1}", "Q^{-1}", "remove an inverse"), ("Q", "Q", "add an inverse")],
)
def test_an_inverse_on_the_name_of_an_abbreviation_is_blamed_there(name, use, mend):
    found = steps(
        rf"{name} = S_0^{{-1}} + \beta \Phi^T \Phi",
        f"S_N = {use}",
        rf"m_N = {use} (S_0^{{-1}} m_0 + \beta \Phi^T t)",
    )
    assert [step.status for step in found] == ["wrong", "unchecked", "unchecked"]
    assert found[0].mend.startswith(mend)


def test_a_step_that_may_rest_on_a_numerical_prior_mean_is_not_wrong():
    assert statuses("m_0 = 3", r"m_N = \beta S_N \Phi^T t") == ["unchecked"]
    assert statuses("m_0 = 3", r"m_N = S_N (S_0^{-1} m_0 - \beta \Phi^T t)") == ["wrong"]


def test_the_weights_do_not_pass_for_a_posterior_mean_that_has_its_own_symbol():
    last = steps(POSTERIOR, f"w = {MEAN}")[-1]
    assert (last.status, last.reason[-13:]) == ("unchecked", "is m_N meant?")
    normal_equations = r"S_N^{-1} w = S_0^{-1} m_0 + \beta \Phi^T t"
    assert statuses(POSTERIOR, normal_equations, f"w = {MEAN}") == ["ok"] * 3
    assert statuses(f"w = {MEAN}") == ["ok"]


def test_a_noise_scale_does_not_pass_for_the_prior_covariance():
    assert statuses(r"p(w) = N(w | m_0, \beta)", PRECISION)[0] == "unchecked"
    assert statuses(r"p(w) = N(w | m_0, \beta I)", PRECISION) == ["ok", "ok"]
