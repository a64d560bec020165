import json

import numpy as np
import pytest
from numpy.linalg import inv, slogdet, solve

from conjucheck import check_function
from tests.conjucheck.checks.function import right
from tests.conjucheck.checks.function.right import isotropic, normal_inverse_gamma, posterior


def mean_dropped(X, y, mu0, Sigma0, sigma2):
    return posterior(X, y, 0 * mu0, Sigma0, sigma2)


def thin_svd(Phi, t, alpha, beta):
    _, s, Vt = np.linalg.svd(Phi, full_matrices=False)
    return {"S_N": Vt.T / (alpha + beta * s**2) @ Vt}


def precision_as_variance(Phi, t, alpha, beta):
    return isotropic(Phi, t, 1 / alpha, beta)


def broadcast(Phi, t, alpha, beta):
    S = inv(alpha * np.eye(Phi.shape[1]) + beta * len(t) * Phi.T @ Phi)
    return beta * S @ Phi.sum(axis=0) * t.sum(), S


def determinant_sign(Phi, t, alpha, beta):
    S_N = isotropic(Phi, t, alpha, beta)[1]
    return {"lml": right.log_marginal_likelihood(Phi, t, alpha, beta) - slogdet(S_N)[1]}


def raw_rows_after_centring(X, y, alpha, beta, X_new):
    S = isotropic(X - X.mean(axis=0), y, alpha, beta)[1]
    return {"pred_var": np.diag(X_new @ S @ X_new.T) + 1 / beta}


def noise_everywhere(X, y, alpha, beta, X_new):
    return {"pred_cov": X_new @ isotropic(X, y, alpha, beta)[1] @ X_new.T + 1 / beta}


def tiny_jitter(Phi, t, alpha, beta):
    return isotropic(Phi, t, alpha + 1e-12, beta)


def last_batch_lost(Phi, t, alpha, beta):
    rows = len(t) // 256 * 256 or len(t)
    return isotropic(Phi[:rows], t[:rows], alpha, beta)


def two_slips(X, y, mu0, Sigma0, sigma):
    return posterior(X, y, -mu0, Sigma0, sigma)[0]


def two_slips_in_the_noise(X, y, m0, V0, a0, b0):
    m, V, _, _ = normal_inverse_gamma(X, y, m0, V0, a0, b0)
    return m, V, a0 + len(y), b0 + np.sum((y - X @ m) ** 2) / 2


NAMED = [
    (mean_dropped, ["prior-mean-dropped"], ("m_0 = 0",)),
    (thin_svd, ["null-space-lost"], ("N >= D",)),
    (precision_as_variance, ["prior-precision-as-variance"], ("S_0 = I",)),
    (broadcast, ["targets-broadcast"], ("N = 1",)),
    (determinant_sign, ["log-determinant-sign"], ()),
    (raw_rows_after_centring, ["prediction-not-centred"], ()),
    (noise_everywhere, ["predictive-noise-everywhere"], ("there is one new row",)),
    (tiny_jitter, ["jitter"], ("the units are near 1",)),
    (last_batch_lost, ["rows-dropped"], ("the problem is small",)),
    (
        two_slips,
        ["prior-mean-sign", "noise-sd-as-variance"],
        ("m_0 = 0 and the noise variance is 1",),
    ),
    (two_slips_in_the_noise, ["shape-not-halved", "scale-residuals-only"], ()),
]


def mistakes(result):
    return [finding.mistake for finding in result.findings if finding.mistake]


def messages(result):
    return " ".join(finding.message for finding in result.findings)


def replay(result, function, name=None):
    exec(result.counterexample.code, {name or function.__name__: function})


@pytest.mark.parametrize(("function", "keys", "holds"), NAMED, ids=[f.__name__ for f, *_ in NAMED])
def test_a_known_slip_is_named_with_where_it_holds_and_a_counterexample(function, keys, holds):
    result = check_function(function)
    assert (result.verdict, result.blame) == ("fail", "derivation")
    assert (mistakes(result), result.holds) == (keys, holds)
    with pytest.raises(AssertionError):
        replay(result, function)
    json.dumps(result.to_dict(), allow_nan=False)
    if function is mean_dropped:
        assert "X=np.array([[2.0]])" in result.counterexample.code
        replay(result, posterior, "mean_dropped")
    if function is last_batch_lost:
        assert "(257, 1)" in result.counterexample.code


@pytest.mark.parametrize("key", ["m_N", "S_N", "pred_var", "log_evidence"])
def test_one_part_in_a_million_fails_and_gets_no_cause(key):
    def nearly(Phi, t, m0, S0, beta, Phi_star):
        results = right.bishop(Phi, t, m0, S0, beta, Phi_star)
        return results | {key: results[key] * (1 + 1e-6)}

    result = check_function(nearly)
    assert [output.key for output in result.outputs if output.status == "wrong"] == [key]
    assert mistakes(result) == []
    assert "always 1.000001 times" in messages(result)


def test_a_slip_that_only_resembles_a_known_one_is_not_named():
    def mostly_dropped(X, y, mu0, Sigma0, sigma2):
        return posterior(X, y, 1e-4 * mu0, Sigma0, sigma2)[0]

    result = check_function(mostly_dropped)
    assert (result.verdict, mistakes(result), result.holds) == ("fail", [], ("m_0 = 0",))


def test_an_exception_is_a_finding_with_its_line():
    def two_weights_only(X, y, alpha, beta):
        return solve(alpha * np.eye(2) + beta * X.T @ X, beta * X.T @ y)

    result = check_function(two_weights_only)
    line = two_weights_only.__code__.co_firstlineno + 1
    assert result.verdict == "fail"
    assert f"ValueError at test_wrong_functions.py:{line}" in messages(result)
    assert result.holds == ("D = 2",)


def test_a_function_that_exits_fails():
    def leaves(Phi, t, alpha, beta):
        raise SystemExit(0)

    assert check_function(leaves).verdict == "fail"


def test_a_changed_input_fails_though_the_numbers_are_right():
    def in_place(X, y, mu0, Sigma0, sigma2):
        y -= X @ mu0
        return mu0 + posterior(X, y, 0 * mu0, Sigma0, sigma2)[0]

    result = check_function(in_place)
    assert (result.verdict, result.outputs[0].status) == ("fail", "right")
    assert "changes the caller's `y`" in messages(result)
    with pytest.raises(AssertionError):
        replay(result, in_place)


@pytest.mark.parametrize(
    ("spoil", "finding"),
    [
        (lambda m, S: {"m_N": m * np.nan}, "NaN"),
        (lambda m, S: {"m_N": m, "S_N": np.diag(S)}, "has shape (3,)"),
        (lambda m, S: (m[1:], S), "has shape (2,)"),
        (lambda m, S: {"m_N": m, "S_N": S if len(m) > 1 else None}, "is not returned"),
    ],
)
def test_a_malformed_result_fails(spoil, finding):
    result = check_function(lambda X, y, alpha, beta: spoil(*isotropic(X, y, alpha, beta)))
    assert result.verdict == "fail"
    assert finding in messages(result)


@pytest.mark.parametrize("value", [None, {}, "done", {"answer": 42}])
def test_nothing_checkable_never_passes(value):
    assert check_function(lambda X, y, alpha, beta: value).verdict == "inconclusive"


def test_another_layout_cannot_hide_a_wrong_shape():
    result = check_function(
        lambda X, y, m0, S0, beta: shortened(*posterior(X, y, m0, S0, 1 / beta))
    )
    assert result.verdict == "fail"
    assert "has shape (2,)" in messages(result)


def shortened(m, S):
    return m[:-1], S


def test_a_placeholder_is_no_pass():
    result = check_function(
        lambda X, y, alpha, beta: {"m_N": isotropic(X, y, alpha, beta)[0], "S_N": None}
    )
    assert result.verdict == "inconclusive"
    assert "`S_N` is not checked" in messages(result)


def test_a_column_of_targets_beside_a_vector_fails():
    def mixed(Phi, t, m0, S0, beta):
        return {"m_N": posterior(Phi, t.reshape(-1, 1), m0, S0, 1 / beta)[0]}

    result = check_function(mixed)
    assert result.verdict == "fail"
    assert "has shape (3, 3)" in messages(result)


def test_a_required_result_must_be_there():
    result = check_function(posterior, require=["m_N", "pred_var"])
    assert result.verdict == "fail"
    assert [finding.message.split(",")[0] for finding in result.findings] == ["pred_var"]


def accepts_a_noise_for_each_row(Phi, t, alpha, beta):
    """By accident: with a vector for beta, this is right too."""
    S = inv(alpha * np.eye(Phi.shape[1]) + beta * Phi.T @ Phi)
    return S @ (beta * Phi.T) @ t, S


def test_no_other_reading_excuses_a_wrong_result_by_leaving_it_unchecked():
    def noise_missing(Phi, t, alpha, beta, Phi_star):
        m, S = accepts_a_noise_for_each_row(Phi, t, alpha, beta)
        return {"pred_mean": Phi_star @ m, "pred_var": np.diag(Phi_star @ S @ Phi_star.T)}

    def wrong_evidence(Phi, t, alpha, beta):
        return *accepts_a_noise_for_each_row(Phi, t, alpha, beta), -beta * (t @ t) / 2

    assert mistakes(check_function(noise_missing)) == ["predictive-noise-missing"]
    assert check_function(wrong_evidence).verdict == "fail"


@pytest.mark.parametrize(
    "rows", [lambda t: t != 0, lambda t: np.unique(t, return_index=True)[1]], ids=["zeros", "ties"]
)
def test_a_slip_that_needs_zeros_or_ties_in_the_data(rows):
    result = check_function(
        lambda X, y, alpha, beta: isotropic(X[rows(y)], y[rows(y)], alpha, beta)[0]
    )
    assert (result.verdict, result.holds) == ("fail", ("the data have no ties or zeros",))
