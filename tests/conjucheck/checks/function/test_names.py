import numpy as np
import pytest

from conjucheck import InputError, check_function
from conjucheck.checks.function import names
from conjucheck.notation import SYMBOLS, Role
from tests.conjucheck.checks.function.right import isotropic, normal_inverse_gamma, posterior


def pasted(function, text):
    """Check again with the options that the text prints on a line of their own."""
    (options,) = [line for line in text.splitlines() if line.startswith("    ")]
    return check_function(function, **eval(f"dict({options})"))


def test_every_name_in_the_notation_table_is_understood():
    for symbol in SYMBOLS.values():
        read = names.for_output if symbol.role is Role.RESULT else names.for_input
        for name in (symbol.key, *symbol.code):
            assert symbol.key in " ".join(read(name)).split(), name


@pytest.mark.parametrize(
    ("name", "key"),
    [
        ("obs_noise_var", "noise_variance"),
        ("sigmaSq", "noise_variance"),
        ("\u03c32", "noise_variance"),
        ("\u03a30", "S0"),
        ("sigma_w", "prior_sd"),
        ("priorCovInv", "A0"),
        ("Xtest", "Phi_star"),
        ("w_prior", "m0"),
        ("mu_post", "m_N"),
        ("y_test", None),
        ("eps", None),
        ("prior_wobble", None),
    ],
)
def test_a_name_is_built_from_words(name, key):
    assert next(iter(names.for_input(name).usual.split()), None) == key


def tau_is_an_sd(X, y, tau, sigma):
    return isotropic(X, y, tau**-2, sigma**-2)


def tau_is_a_variance(X, y, tau, sigma):
    return isotropic(X, y, 1 / tau, sigma**-2)


def as_in_scikit_learn(X, y, alpha_, lambda_):
    return isotropic(X, y, lambda_, alpha_)


def unscaled_prior(X, y, m0, V0, sigma2):
    return posterior(X, y, m0, sigma2 * V0, sigma2)


def noise_free(X, y, alpha, beta, X_new):
    var = np.diag(X_new @ isotropic(X, y, alpha, beta)[1] @ X_new.T)
    return var  # noqa: RET504


def unnamed_precision(X, y, alpha, beta):
    return isotropic(X, y, alpha, beta, return_inverse=True)[::2]


def unknown_key(X, y, alpha, beta):
    return {"answer": isotropic(X, y, alpha, beta)[0]}


def noise_free_beside_a_mean(Phi, t, alpha, beta, Phi_star):
    m, S = isotropic(Phi, t, alpha, beta)
    return Phi_star @ m, np.diag(Phi_star @ S @ Phi_star.T)


def diagonal_of_the_covariance(X, y, prior_mean, prior_cov, noise_var):
    return posterior(X, y, prior_mean, np.eye(X.shape[1]) * prior_cov, noise_var)


def evidence_without_a_prior(X, y, sigma):
    return {"m_N": np.linalg.lstsq(X, y)[0], "log_evidence": 0.0}


def predicts_at_rows_of_its_own(X, y, alpha, beta):
    m, S = isotropic(X, y, alpha, beta)
    return {"m_N": m, "pred_var": np.diag(X @ S @ X.T)}


def scale_called_sd(X, y, m0, V0, a0, b0, X_new):
    _, V, a, b = normal_inverse_gamma(X, y, m0, V0, a0, b0)
    return {"y_std": np.sqrt(b / a * (1 + np.diag(X_new @ V @ X_new.T)))}


def broadcasts_unless_a_column(X, y, alpha, beta):
    S_N = isotropic(X, y, alpha, beta)[1]
    return {"m_N": S_N @ (np.zeros((X.shape[1], 1)) + beta * X.T @ y)}


def one_row_at_a_time(m, S, x, y, beta):
    gain = S @ x / (x @ S @ x + 1 / beta)
    return m + gain * (y - x @ m), S - np.outer(gain, x @ S)


@pytest.mark.parametrize(
    "function",
    [
        tau_is_an_sd,
        tau_is_a_variance,
        as_in_scikit_learn,
        unscaled_prior,
        noise_free,
        unnamed_precision,
        unknown_key,
        noise_free_beside_a_mean,
        diagonal_of_the_covariance,
        evidence_without_a_prior,
        predicts_at_rows_of_its_own,
        scale_called_sd,
        broadcasts_unless_a_column,
        one_row_at_a_time,
    ],
)
def test_a_guess_gives_no_verdict_but_a_mapping_that_settles_it(function):
    result = check_function(function)
    assert result.verdict == "inconclusive"
    assert pasted(function, result.advice)


def test_a_function_that_is_wrong_under_every_reading_fails():
    result = check_function(lambda X, y, tau, sigma: isotropic(X[1:], y[1:], tau, sigma**-2))
    assert (result.verdict, result.findings[0].mistake) == ("fail", "row-dropped")
    assert ("tau", "alpha") in [(binding.name, binding.key) for binding in result.reading]


def test_a_name_used_against_its_convention_fails_and_shows_the_way_out():
    def variance_called_sigma(X, y, m0, S0, sigma):
        return posterior(X, y, m0, S0, sigma)

    result = check_function(variance_called_sigma)
    assert (result.verdict, result.findings[0].mistake) == ("fail", "noise-sd-as-variance")
    assert pasted(variance_called_sigma, result.advice)


def test_requiring_a_result_settles_what_an_ambiguous_one_is():
    result = check_function(noise_free, require=["pred_var"])
    assert (result.verdict, result.findings[0].mistake) == ("fail", "predictive-noise-missing")


def test_an_unknown_name_prints_the_mapping_to_paste():
    def odd(data, answers, centre, S0, wobble):
        return posterior(data, answers, centre, S0, wobble)

    with pytest.raises(InputError, match="'centre', 'wobble'") as refusal:
        check_function(odd)
    assert pasted(odd, str(refusal.value))


@pytest.mark.parametrize(
    "function",
    [
        lambda X, y, sigma: isotropic(X, y, 2.0, sigma**-2),
        lambda X_new, m_N, S_N: {"pred_var": np.diag(X_new @ S_N @ X_new.T) + 0.04},
    ],
)
def test_a_prior_or_a_noise_that_is_fixed_inside_is_no_failure(function):
    result = check_function(function)
    assert result.verdict == "inconclusive"
    assert "problem=" in result.advice


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"inputs": {"Phi": "Z"}}, "but posterior takes"),
        ({"inputs": {"sigma2": "noise_varience"}}, "Did you mean 'noise_variance'"),
        ({"inputs": {"sigma2": None}}, "has none"),
        ({"inputs": {"Sigma0": "a0"}}, "cannot be checked"),
        ({"returns": {"m_N": "centre"}}, "but the function returns"),
        ({"returns": ("m_N", "b_N")}, "does not exist"),
        ({"require": ["posterior"]}, "unknown key"),
        ({"seed": -1}, "seed"),
        ({"problem": "data.csv"}, "must be a conjucheck.Problem"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        check_function(posterior, **options)


def opaque(a, b, c, d):
    mu, spread = isotropic(a, b, c, d)
    return mu, spread


@pytest.mark.parametrize(
    ("inputs", "returns"),
    [
        ({"Phi": "a", "t": "b", "alpha": "c", "beta": "d"}, {"m_N": 0, "S_N": 1}),
        ({"a": "X", "b": "y", "c": "alpha", "d": "noise_prec"}, {"m_N": "mu", "S_N": "spread"}),
        ("Phi, t, alpha, beta", "m_N, S_N"),
    ],
)
def test_mappings_as_one_would_guess_them(inputs, returns):
    result = check_function(opaque, inputs=inputs, returns=returns)
    assert result
    assert [output.key for output in result.outputs] == ["m_N", "S_N"]


def test_nested_lists_and_data_frames_are_read():
    import pandas as pd

    def lists(X, y, alpha, beta):
        return [part.tolist() for part in isotropic(X, y, alpha, beta)]

    def table(X, y, alpha, beta):
        m, S = isotropic(X, y, alpha, beta)
        return pd.DataFrame({"mean": m, "sd": np.sqrt(np.diag(S))})

    assert check_function(lists, require=["m_N", "S_N"])
    assert check_function(table, require=["m_N", "weight_sd"])


def test_a_class_is_answered_with_an_adapter():
    class Regression:
        def fit(self, X, y): ...

    with pytest.raises(InputError, match=r"model = Regression\(alpha, beta\)"):
        check_function(Regression)
