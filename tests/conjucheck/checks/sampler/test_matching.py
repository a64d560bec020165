import numpy as np
import pandas as pd
import pytest
import xarray as xr

from conjucheck.checks.sampler.matching import match_draws
from conjucheck.checks.sampler.variables import Wanted

rng = np.random.default_rng(0)
W, SIGMA = rng.normal(size=(4, 50, 3)), rng.uniform(1, 2, (4, 50))
A, B, C = np.moveaxis(W, 2, 0)
NAMES = ("Intercept", "x", "z")
KNOWN, UNKNOWN = Wanted(NAMES, sigma=False), Wanted(NAMES, sigma=True)

PLACES = pd.MultiIndex.from_product([range(4), range(50)], names=["chain", "draw"])
TABLE = pd.DataFrame({"z": C.ravel(), "Intercept": A.ravel(), "x": B.ravel()}, PLACES)


def tree(**variables):
    return xr.DataTree.from_dict({"posterior": xr.Dataset(variables)})


def labelled(values, labels):
    return xr.DataArray(values, dims=("chain", "draw", "k"), coords={"k": labels})


@pytest.mark.parametrize(
    ("draws", "variables"),
    [
        (W, None),
        (list(W), None),
        ({"w": W}, None),
        ({"beta": W, "lp__": SIGMA}, None),
        ({"z": C, "x": B, "Intercept": A}, None),
        ({"b_z": C, "b_x": B, "(Intercept)": A, "other": W}, None),
        ({"b_Intercept": A, "b_x": B, "b_z": C, "Intercept": -A}, None),
        ({"beta[3]": C, "beta[1]": A, "beta[2]": B}, None),
        ({"beta.10": C, "beta.8": A, "beta.9": B}, None),
        ({"a": A, "b": W[:, :, 1:]}, {"w": ["a", "b"]}),
        ({"a": B, "b": W[:, :, ::2]}, {"w": ["b[0]", "a", "b[1]"]}),
        ({"u": -W, "v": W}, {"w": "v"}),
        (W[:, :, ::-1], {"w": [2, 1, 0]}),
        (tree(w=(("k", "draw", "chain"), W.T)), None),
        (tree(beta=labelled(W[:, :, [2, 0, 1]], ["z", "Intercept", "x"])), None),
        (tree(w=(("chain", "draw", "k"), W))["posterior"].to_dataset(), None),
        (labelled(W, [1, 2, 3]), None),
        ({"w": labelled(W[:, :, ::-1], list(NAMES[::-1])).transpose("draw", ...)}, None),
        (TABLE, None),
        (TABLE.reset_index().sample(frac=1, random_state=0), None),
        (np.rec.fromarrays([C, B, A], names=NAMES[::-1]), None),
        ({"beta": W, "step_size": np.ones(4), "accepted": 0.7, "log": [[1], [1, 2]]}, None),
        ({0: A, 1: B, 2: C}, {"w": np.arange(3)}),
    ],
)
def test_weights_are_found(draws, variables):
    np.testing.assert_array_equal(match_draws(draws, KNOWN, variables)[0].w, W)


@pytest.mark.parametrize(
    ("draws", "variables"),
    [
        ({"w": W, "sigma": SIGMA}, None),
        ({"beta": W, "s": SIGMA[..., None]}, {"sigma": "s"}),
        ({"beta": W, "s2": SIGMA**2}, {"noise_variance": "s2"}),
        ({"beta": W, "tau": SIGMA**-2}, {"noise_precision": "tau"}),
        (np.dstack([SIGMA, W]), {"sigma": "0"}),
        (np.dstack([W, np.log(SIGMA)]), {"log_sigma": np.int64(3)}),
        ((W, SIGMA), None),
        (TABLE.assign(sigma=SIGMA.ravel()), None),
    ],
)
def test_sigma_is_found(draws, variables):
    found, _ = match_draws(draws, UNKNOWN, variables)
    np.testing.assert_array_equal(found.w, W)
    np.testing.assert_allclose(found.sigma, SIGMA)


def test_one_chain_needs_no_chain_axis():
    assert match_draws(W[0], KNOWN)[0].w.shape == (1, 50, 3)
    assert match_draws({"w": W[0]}, KNOWN)[0].w.shape == (1, 50, 3)
    assert match_draws({"w": W[0], "sigma": SIGMA[0]}, UNKNOWN)[0].sigma.shape == (1, 50)


@pytest.mark.parametrize(("draws", "shape"), [(A, (4, 50, 1)), (A[0], (1, 50, 1))])
def test_one_weight_needs_no_weight_axis(draws, shape):
    assert match_draws(draws, Wanted(("w[0]",), sigma=False))[0].w.shape == shape


def test_a_gaussian_labelled_by_variable_finds_its_variables_in_any_order():
    wanted = Wanted(("mu", "b[0]", "b[1]"), sigma=False)
    draws = {"b.2": C, "b.1": B, "mu": A, "theta": -W}
    np.testing.assert_array_equal(match_draws(draws, wanted)[0].w, W)


def test_many_short_chains_are_accepted_when_their_length_was_asked_for():
    wanted = Wanted(NAMES, sigma=False, length=4)
    assert match_draws(W.swapaxes(0, 1), wanted)[0].chains == 50


@pytest.mark.parametrize(
    ("draws", "wanted", "variables", "message"),
    [
        (W.swapaxes(0, 1), KNOWN, None, "swap the first two axes"),
        (W.swapaxes(1, 2), KNOWN, None, r"expected shape \(chain, draw, 3\)"),
        (W[0].T, KNOWN, None, r"got \(3, 50\)"),
        (W[0, :3], KNOWN, None, r"got \(3, 3\)"),
        (np.dstack([W, SIGMA]), UNKNOWN, None, "problem.constrain"),
        ({"u": W, "v": W}, KNOWN, None, r"cannot tell which of u \(size 3\), v"),
        ({"a": A, "b.1": B, "b.2": C}, KNOWN, None, "--variable w=a,b"),
        ({"a": A, "b": W[:, :, 1:]}, KNOWN, None, r"variables=\{'w': \['a', 'b'\]\}"),
        ({"w": W[:, :, :2]}, KNOWN, None, "expected 3 weights; got 2"),
        ({"w": W, "s": SIGMA}, UNKNOWN, None, "expected 'sigma'"),
        ({"w": W, "sigma": SIGMA[:, :40]}, UNKNOWN, None, r"got \(4, 40\)"),
        ({"beta": W}, KNOWN, {"w": "betta"}, "Did you mean 'beta'"),
        ({"beta": W}, KNOWN, {"weights": "beta"}, "got 'weights'"),
        ({"w": W, "s": SIGMA}, KNOWN, {"sigma": "s"}, "the noise is known"),
        ({"a": A}, KNOWN, {"w": ["a", "a", "a"]}, "each name once"),
        ([W[0], W[1, :40]], KNOWN, None, "equal length"),
        (W + 1j, KNOWN, None, "real numbers"),
        (W[:, :0], KNOWN, None, "at least one draw"),
        (None, KNOWN, None, "at least one draw"),
        (xr.DataTree.from_dict({"prior": xr.Dataset()}), KNOWN, None, "'posterior' group"),
        (np.broadcast_to(0.0, (4, 10**8, 3)), KNOWN, None, "at most 200,000,000 values"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_an_error(draws, wanted, variables, message):
    with pytest.raises(ValueError, match=message):
        match_draws(draws, wanted, variables)


@pytest.mark.parametrize(
    ("draws", "variables", "message"),
    [
        ({}, None, "empty dict"),
        (W, "beta", "variables: expected a dict"),
        (W, {"w": [0, 0, 1]}, "each column once"),
        (TABLE[1:], None, r"one length; got \[49, 50, 50, 50\]"),
        (TABLE.reset_index().drop(columns="chain"), None, "a 'chain' column"),
    ],
)
def test_a_container_or_an_option_that_makes_no_sense_is_refused(draws, variables, message):
    with pytest.raises(ValueError, match=message):
        match_draws(draws, KNOWN, variables)


def test_predictions_of_another_size_are_not_dropped_in_silence():
    wanted = Wanted(NAMES, sigma=False, Phi_star=np.ones((5, 3)))
    found, notes = match_draws({"w": W, "t_star": W}, wanted)
    assert found.t_star is None
    assert "t_star was not compared: it has 3 points" in notes[0]


def test_weights_may_be_named_like_the_variables():
    found, _ = match_draws({"w": W[..., :1], "sigma": SIGMA}, Wanted(("sigma",), sigma=True))
    np.testing.assert_array_equal(found.w, W[..., :1])
    names = ["w[2]", "w[0]", "w[1]"]
    found, _ = match_draws(tree(w=labelled(W, names)), Wanted(tuple(names), sigma=False))
    np.testing.assert_array_equal(found.w, W)
