import gc
import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest

import closed_form as cf
from conjucheck import InputError, fit, read_problem
from conjucheck.inputs import dataset, store
from conjucheck.inputs.dataset import open_dataset
from conjucheck.progress import Bar


def table(rows):
    rng = np.random.default_rng(rows)
    x = rng.uniform(1990, 2020, rows)
    g = ["b"] * (rows - 2) + ["a", "c"]
    return pd.DataFrame({"y": rng.normal(x), "x": x, "g": g, "s": rng.uniform(0.5, 2, rows)})


@pytest.mark.parametrize(
    ("prior", "noise"),
    [
        (None, {}),
        (cf.Gaussian(0.3, sd=7), {"noise_precision": 0.7}),
        (cf.Gaussian(0.3, sd=7), {"noise_sd": "s"}),
        (cf.NormalInverseGamma(0.3, unscaled_cov=7, a=2, b=3), {}),
    ],
)
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ g + poly(x, 3, raw=True)"])
def test_a_streamed_fit_equals_one_in_memory(
    write, small_blocks, monkeypatch, formula, prior, noise
):
    frame = table(60)
    exact = read_problem(frame, formula, prior, **noise).exact
    small_blocks(characters=700)
    monkeypatch.setattr(store, "_BYTES_IN_MEMORY", 100)
    streamed = fit(write(frame.to_csv(index=False)), formula, prior, **noise).posterior
    np.testing.assert_allclose(streamed.mean, exact.mean, rtol=1e-12)
    np.testing.assert_allclose(streamed.sd, exact.sd, rtol=1e-12)
    assert (streamed.log_evidence or 0) == pytest.approx(exact.log_evidence or 0, rel=1e-12)


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ log(x)"])
def test_the_rows_can_be_read_again_for_more_digits_and_are_counted_once(write, formula):
    with open_dataset(write("y,x\n1,2\n3,\n4,5\n"), formula, None, {}, Bar()) as data:
        passes = [[chunk.t.tolist() for chunk in data.chunks()] for _ in range(3)]
    assert passes == [[[1, 4]]] * 3
    assert (data.reader.used, data.reader.dropped) == (2, 1)


@pytest.fixture
def no_garbage_collection():
    """The command line collects seldom, so no chunk may wait for the collector."""
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("no_garbage_collection")
@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + log(x) + C(x > 3)"])
def test_memory_does_not_grow_with_the_rows(write, small_blocks, monkeypatch, formula):
    small_blocks(characters=120_000)
    monkeypatch.setattr(dataset, "CHUNK_VALUES", 160_000)
    monkeypatch.setattr(store, "_BYTES_IN_MEMORY", 100)
    peaks = []
    for rows in (100, 60_000, 240_000):  # the first loads the libraries
        path = write("y,x\n" + "1.5,2\n2.5,7\n" * (rows // 2))
        tracemalloc.start()
        assert fit(path, formula, cf.Gaussian(0, sd=1), noise_sd=1).posterior.rows == rows
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]


def test_predictions_keep_the_noisy_and_the_noise_free_apart():
    data, new = {"y": [1, 3, 2], "x": [1, 2, 3]}, {"x": [None, 2]}
    fitted = fit(data, "y ~ 0 + x", cf.Gaussian(0, precision=2), noise_precision=4, predict=new)
    record = fitted.to_dict()
    assert record["log_evidence"] == pytest.approx(-7.050677, abs=1e-6)
    [prediction] = record["predictions"]
    assert prediction["row"] == 2
    assert prediction["sd"] ** 2 == pytest.approx(0.318966, abs=1e-6)
    assert prediction["latent_sd"] ** 2 == pytest.approx(0.318966 - 1 / 4, abs=1e-6)
    assert prediction["upper"] == pytest.approx(prediction["mean"] + 1.959964 * prediction["sd"])
    assert "predict: dropped 1 row" in str(fitted)


def test_with_a_noise_for_each_row_new_rows_bring_their_own_or_get_f_only():
    frame = table(10)
    [own] = fit(frame, "y ~ x", noise_sd="s", predict={"x": [2000], "s": [3]}).to_dict()[
        "predictions"
    ]
    assert own["sd"] == pytest.approx(np.hypot(own["latent_sd"], 3))
    without = fit(frame, "y ~ x", noise_sd="s", predict={"x": [2000]})
    assert "sd" not in without.to_dict()["predictions"][0]
    assert "t_* needs the new rows' noise column" in str(without)


def test_moments_that_do_not_exist_are_not_numbers():
    fitted = fit({"y": [1, 3, 2], "x": [1, 2, 3]}, "y ~ x")
    record = json.loads(json.dumps(fitted.to_dict(), allow_nan=False))
    assert [record["weights"][0][key] for key in ("mean", "sd")] == [None, None]
    assert record["log_evidence"] is None
    assert "undefined" in str(fitted)


def test_the_table_shows_digits_down_to_a_small_sd():
    assert "1000000.1234" in str(fit({"y": [1000000.1234]}, "y ~ 1", noise_sd=1e-3))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"prior": cf.Gaussian(0, sd=1)}, "needs a known noise"),
        ({"prior": cf.Flat("sigma"), "noise_sd": 1}, "the prior is for an unknown noise"),
        ({"prior": cf.Gaussian([0, 0, 0], sd=1), "noise_sd": 1}, "must be for 2 weights"),
        ({"noise_sd": 1, "noise_variance": 1}, "one noise"),
        ({"noise_sd": [1, 2, 3]}, "the name of its column"),
        ({"noise_sd": float("nan")}, "expected a positive number"),
        ({"noise_sd": "s"}, "row 2: expected a positive noise sd in column 's'"),
        ({"level": 95}, "level"),
    ],
)
def test_bad_options(keywords, message):
    with pytest.raises(InputError, match=message):
        fit({"y": [1, 3, 2], "x": [1, 2, 3], "s": [1, 0, 1]}, "y ~ x", **keywords)
