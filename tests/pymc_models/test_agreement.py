import dataclasses

import numpy as np
import pytest
from scipy import linalg

import pymc_models.sampler
from pymc_models import DensityMismatch, Prior, Regression, Sampler
from pymc_models.compiled.machine_code import Target
from pymc_models.reduction import reduce
from tests.pymc_models.cases import KINDS, Truth, make, mp

SLIP = 1 + 1e-7


@pytest.mark.parametrize("kind", KINDS)
def test_hard_problems_raise_no_false_alarm(kind):
    rng = np.random.default_rng(5)
    for _ in range(40):
        N, D = rng.choice([0, 1, 2, 5, 30, 5000]), rng.choice([1, 2, 6, 11])
        assert Sampler(make(kind, rng, N, D, hard=True)).rounding > 0


@pytest.mark.parametrize("kind", KINDS)
def test_the_bounds_cover_the_true_rounding_error(kind):
    rng = np.random.default_rng(6)
    for N, D in [(0, 2), (2, 5), (40, 1), (40, 6)]:
        regression = make(kind, rng, N, D, hard=True)
        sampler, truth = Sampler(regression), Truth(regression)
        posterior = sampler.sample(6, seed=1, chains=1)["posterior"]
        w = posterior["w"].values[0] * np.array([1, 1, 1, 1.5, 0, -1e4])[:, None]
        sigma = [] if regression.noise else [posterior["sigma"].values[0]]
        values, bounds = sampler.log_density(w, *sigma)
        points = zip(values, w, *sigma, strict=True)
        gaps = [mp.mpf(value) - truth.log_density(*point) for value, *point in points]
        assert (np.array([float(abs(gap - gaps[0])) for gap in gaps]) <= bounds + bounds[0]).all()


def test_the_bounds_are_tight_on_an_ordinary_problem():
    rng = np.random.default_rng(7)
    _, bounds = Sampler(make("dense cov", rng)).log_density(rng.normal(size=(2, 5, 3)))
    assert bounds.shape == (2, 5)
    assert bounds.max() < 1e-10


@pytest.mark.parametrize(
    ("kind", "field"),
    [
        ("dense cov", "R"),
        ("dense cov", "centre"),
        ("inverse gamma, dense precision", "nu"),
        ("flat in sigma", "misfit"),
        ("flat in log sigma", "R"),
    ],
)
def test_a_slip_of_one_part_in_ten_million_is_caught(monkeypatch, kind, field):
    def slipped(data):
        reduction = reduce(data)
        return dataclasses.replace(reduction, **{field: getattr(reduction, field) * SLIP})

    monkeypatch.setattr(pymc_models.sampler, "reduce", slipped)
    with pytest.raises(DensityMismatch, match="by a constant"):
        Sampler(make(kind, np.random.default_rng(8)))


@pytest.mark.parametrize("wrong", [lambda x: np.maximum(x, -1e7), lambda x: x * np.nan])
def test_a_density_that_is_wrong_far_out_or_nan_is_caught(monkeypatch, wrong):
    evaluate = Target.evaluate
    monkeypatch.setattr(Target, "evaluate", lambda *given: (wrong(evaluate(*given)[0]), None))
    with pytest.raises(DensityMismatch):
        Sampler(make("dense cov", np.random.default_rng(8)))


def test_another_preconditioner_leaves_the_density_alone(monkeypatch):
    P = np.random.default_rng(9).normal(size=(3, 3))
    monkeypatch.setattr(
        pymc_models.sampler, "reduce", lambda data: dataclasses.replace(reduce(data), P=P)
    )
    assert Sampler(make("flat in sigma", np.random.default_rng(8))).rounding < 1e-10


def test_a_million_alike_rows_raise_no_false_alarm():
    t = np.arange(10**6) % 2 * 0.3
    assert Sampler(Regression(np.full((len(t), 1), 0.7), t, Prior())).rounding < 1e-10


@pytest.mark.parametrize(
    "regression",
    [
        Regression([[1, 1]], [1], Prior(0, "sd", 1e10), ("sd", 1e-10)),
        Regression(np.zeros((0, 1)), [], Prior(0, "cov", 2, a=0.001, b=3)),
        Regression(np.zeros((0, 13)), [], Prior(0, "cov", linalg.hilbert(13), a=2, b=3)),
    ],
    ids=["thinner than the last digit", "sigma overflows", "all but singular"],
)
def test_a_posterior_that_float64_cannot_hold_is_flagged(regression):
    assert Sampler(regression).rounding > 1


def test_a_point_out_of_range_gets_an_infinite_bound():
    sampler = Sampler(make("inverse gamma, dense precision", np.random.default_rng(8)))
    _, bounds = sampler.log_density(np.ones((2, 3)), [1, 1e200])
    assert list(np.isinf(bounds)) == [False, True]
