import numpy as np
import pytest

import closed_form as cf
from conjucheck import InputError, read_prior
from conjucheck.inputs import prior as prior_module

NAMES = ("Intercept", "x", "g[T.b]")


@pytest.fixture
def read(write):
    return lambda text, names=NAMES: read_prior(write(text, "prior.toml"), names)


@pytest.mark.parametrize(
    "text",
    [
        "mean = [1, 0, 3]\nsd = [4, 5, 6]",
        "\ufeff[prior]\r\nFamily = 'Normal'\r\nMean = [1, 0, 3]\r\nSD = [4, 5, 6]\r\n",
        "names = ['g[T.b]', 'Intercept', 'x']\nmean = [3, 1, 0]\nsd = [6, 4, 5]",
        "mean = {'g[T.b]' = 3, intercept = 1}\n[sd]\nIntercept = 4\nx = 5\n'*' = 6",
    ],
)
def test_one_gaussian_written_in_several_ways(read, text):
    prior = read(text)
    assert prior.mean.tolist() == [1, 0, 3]
    assert (prior.given[0], prior.given[1].tolist()) == ("sd", [4, 5, 6])


def test_names_reorder_a_matrix_and_the_flat_positions(read):
    prior = read(
        "names = ['x', 'b', 'a']\ncov = [[1, 0.5, 0], [0.5, 2, 0], [0, 0, 3]]\nflat = [2]", "abx"
    )
    np.testing.assert_array_equal(prior.given[1], [[3, 0, 0], [0, 2, 0.5], [0, 0.5, 1]])
    assert prior.flat == (0,)


def test_a_flat_weight_needs_no_scale(read):
    assert read("flat = 'Intercept'\nprecision = {x = 2, 'g[T.b]' = 3}").flat == (0,)


def test_the_other_families(read):
    prior = read("unscaled-cov = 2\na = 3\nb = 0.5")
    assert isinstance(prior, cf.NormalInverseGamma)
    assert (prior.a, prior.b, prior.unscaled_cov[1, 1]) == (3, 0.5, pytest.approx(2))
    assert read("family = 'flat'") == cf.Flat()
    assert read("noise = 'sigma'") == cf.Flat("sigma")


def test_without_names_a_prior_broadcasts_later(read):
    assert read("sd = 3", None).broadcast(2).sd.tolist() == pytest.approx([3, 3])
    with pytest.raises(InputError, match="pass their names"):
        read("sd = {x = 3}", None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("precison = 2", "Did you mean 'precision'"),
        ("family = 'gausian'\nsd = 1", "Did you mean 'gaussian'"),
        ("sd = 1\ncov = 1", "sd"),
        ("sd = 1\nSD = 2", "sd is given twice"),
        ("mean = 1", "needs one of cov, precision and sd"),
        ("cov = 1\na = 2\nb = 3", "got 'cov'.*times unscaled_cov"),
        ("sd = 1\nnoise_sd = 2", "--noise-sd"),
        ("unscaled_cov = 1\na = 2", "needs b"),
        ("sd = '10'", "without quotes"),
        ("sd = true", "must be a number"),
        ("sd = -1", "sd"),
        ("sd = 1\nmean = nan", "mean"),
        ("sd = 1,5", "not valid TOML.*'sd = 1,5'"),
        ("sd = [1, 2]", r"3 entries, for Intercept, x, g\[T.b\]; got 2"),
        ("sd = {Intercep = 1}", "Did you mean 'Intercept'"),
        ("sd = {x = 1}", "no entry for 'Intercept'"),
        ("sd = 1\nflat = true", "by name or by position"),
        ("sd = 1\nnames = ['x', 'x', 'Intercept']", "once"),
        ("cov = [[1, 0, 0], [0, 1], [0, 0, 1]]", "each row of cov must have 3 entries"),
        ("cov = [[1, 2, 0], [2, 1, 0], [0, 0, 1]]", "positive definite"),
        ("cov = [[1, 0.5, 0], [0, 1, 0], [0, 0, 1]]", "symmetric"),
        ("noise = 'variance'", "noise"),
        ("# nothing", "no keys"),
        ("sd = " + "[" * 10_000 + "]" * 10_000, "nest at most 32"),
        ("sd" + ".a" * 10_000 + " = 1", "nest at most 32"),
        ("sd = 1".encode("utf-16"), "UTF-8"),
    ],
    ids=lambda value: ascii(value[:25]),
)
def test_a_bad_prior_is_explained(read, text, message):
    with pytest.raises(InputError, match=f"(?s)prior.toml.*{message}"):
        read(text)


def test_many_decimals_are_not_mistaken_for_nesting(read):
    names = [f"w{i}" for i in range(100)]
    assert read(f"sd = {[0.5] * 100}  # {'.' * 80}", names).dim == 100


def test_the_limit_on_size(read, monkeypatch):
    monkeypatch.setattr(prior_module, "MAX_PRIOR_BYTES", 3)
    with pytest.raises(InputError, match="at most 3 bytes"):
        read("sd = 1")
