import numpy as np
import pymc as pm
import pytest

from pymc_models import ModelSampler, Prior, Regression, Sampler, versions
from tests.pymc_models.cases import KINDS, Truth, make, worst_z

LIMIT = 5.5
RNG = np.random.default_rng(10)
X, Y = RNG.normal(size=(20, 3)), RNG.normal(size=20)
GRID = np.linspace(-8.8, -3.1, 82)
NO_ROWS = np.zeros((0, 2)), []
HARD = {
    "no rows": Regression(*NO_ROWS, Prior([1, -2], "cov", [[2, 1], [1, 3]]), ("sd", 0.3)),
    "one row, one weight": Regression([[2]], [3], Prior(1, "sd", 2), ("sd", 0.3)),
    "more weights than rows": Regression(X.T, Y[:3], Prior(1, "sd", 2), ("sd", 0.3)),
    "collinear": Regression(X[:, [0, 0, 1]], Y, Prior(1, "sd", 1e5), ("sd", 0.3)),
    "degree 10, far from zero": Regression(
        np.vander(GRID, 11), np.sin(GRID) + 0.003 * RNG.normal(size=82), Prior()
    ),
    "tiny units": Regression(X, 1e-250 * Y, Prior()),
    "huge columns": Regression(1e250 * X, Y, Prior(noise="sigma")),
    "noise in the 13th digit": Regression(X, X @ [3e12, 1, 2] + Y, Prior()),
    "Cauchy": Regression(X[:4], Y[:4], Prior()),
    "a tenth of a degree of freedom": Regression(*NO_ROWS, Prior(1, "cov", 2, a=0.05, b=3)),
    "sigma all but known": Regression(X, Y, Prior(1, "cov", 2, a=1e9, b=3e9)),
}


def assert_exact(regression, tree):
    assert not tree["sample_stats"]["diverging"].any()
    assert worst_z(Truth(regression).normal_scores(tree["posterior"])) < LIMIT


@pytest.mark.parametrize("kind", KINDS)
def test_every_prior_gives_the_exact_posterior(kind):
    regression = make(kind, np.random.default_rng(11))
    assert_exact(regression, Sampler(regression).sample(4000, seed=1))


@pytest.mark.parametrize("name", HARD)
def test_hard_problems_give_the_exact_posterior(name):
    assert_exact(HARD[name], Sampler(HARD[name]).sample(4000, seed=1))


def test_the_yardstick_sees_a_wrong_posterior():
    wrong = Sampler(Regression([[2]], [3], Prior(1, "sd", 2), ("sd", 0.33))).sample(4000, seed=1)
    assert worst_z(Truth(HARD["one row, one weight"]).normal_scores(wrong["posterior"])) > LIMIT


@pytest.mark.parametrize(("model", "nuts"), [("literal", "nutpie"), ("reduced", "pymc")])
def test_the_other_samplers_are_exact_reproducible_and_silent(model, nuts, capfd, caplog):
    regression, counts = Regression(X, Y, Prior(1, "sd", 2), ("sd", 0.3), X[:2]), []
    sampler = Sampler(regression, model=model, nuts=nuts)
    tree = sampler.sample(700, seed=1, chains=2, progress=counts.append)
    assert_exact(regression, tree)
    assert tree.identical(sampler.sample(700, seed=1, chains=2))
    assert tree["predictions"]["t_star"].shape == (2, 700, 2)
    assert sum(counts) == 1400
    assert model in sampler.description
    assert nuts in sampler.description.lower()
    assert capfd.readouterr() == ("", "")
    assert not [record for record in caplog.records if record.levelname != "DEBUG"]


def test_the_seed_decides_every_draw(capfd):
    regression = make("flat in sigma", np.random.default_rng(12))
    tree = Sampler(regression).sample(50, seed=np.uint32(7))
    assert tree.identical(Sampler(regression).sample(50, seed=7, progress=lambda _: None))
    other = Sampler(regression).sample(50, seed=8)
    assert not np.isin(tree["posterior"]["w"], other["posterior"]["w"]).any()
    assert not np.isin(*tree["posterior"]["w"].values[:2]).any()
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("noise", "noise_star", "sd"),
    [
        (("precision", 4), None, 0.5),
        (("variance", 4), None, 2),
        (("sd", abs(Y)), ("sd", [0.1, 3]), [0.1, 3]),
        (None, None, None),
    ],
)
def test_each_prediction_belongs_to_its_own_draw(noise, noise_star, sd):
    regression = Regression(X[:20], Y, Prior(), noise, 5 * X[:2], noise_star, ["a", "b", "c"])
    tree = Sampler(regression).sample(2000, seed=1)
    w, f, t = tree["posterior"]["w"], tree["predictions"]["f_star"], tree["predictions"]["t_star"]
    assert (w.dims, list(w["weight"])) == (("chain", "draw", "weight"), ["a", "b", "c"])
    assert t.dims == ("chain", "draw", "point")
    np.testing.assert_allclose(f, w.values @ (5 * X[:2]).T, atol=1e-12)
    scores = (t - f) / (tree["posterior"]["sigma"] if sd is None else sd)
    assert worst_z(scores.values) < LIMIT / 2  # these are independent


def test_noise_by_row_says_nothing_of_new_targets():
    tree = Sampler(Regression(X, Y, Prior(), ("sd", abs(Y)), X[:2])).sample(5, seed=1)
    assert list(tree["predictions"].data_vars) == ["f_star"]


def test_an_error_in_progress_stops_the_run_and_reaches_the_caller():
    def stop(count):
        raise InterruptedError

    with pytest.raises(InterruptedError):
        Sampler(HARD["collinear"]).sample(2_000_000, seed=1, progress=stop)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda r: Sampler(r, model="fast"), "model must be 'reduced' or 'literal', got 'fast'"),
        (lambda r: Sampler(r, nuts="stan"), "nuts must be"),
        (lambda r: Sampler(r).sample(0, 1), "draws must be an integer"),
        (lambda r: Sampler(r).sample(10, -1), "seed must be an integer"),
        (lambda r: Sampler(r).sample(10, 1, chains=1.5), "chains must be an integer"),
        (lambda r: Sampler(r).log_density([1, 2], 1), "w must have shape"),
        (lambda r: Sampler(r).log_density([1, 2, 3]), "sigma must be given"),
        (lambda r: Sampler(r).log_density([1, 2, 3], 0), "sigma must be positive"),
    ],
)
def test_bad_options_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(HARD["Cauchy"])


def test_a_users_model_keeps_its_variables_and_labels():
    with pm.Model(coords={"side": ["left", "right"]}) as model:
        pm.Deterministic("total", pm.Normal("beta", dims="side").sum())
    posterior = ModelSampler(model, nuts="pymc").sample(500, seed=1, chains=2)["posterior"]
    assert list(posterior["beta"]["side"]) == ["left", "right"]
    np.testing.assert_allclose(posterior["total"], posterior["beta"].sum("side"))
    assert worst_z(posterior["beta"].values) < LIMIT


def test_a_discrete_model_is_refused():
    with pm.Model() as model:
        pm.Poisson("count", 3)
    with pytest.raises(ValueError, match="count"):
        ModelSampler(model)


def test_versions_are_those_in_use():
    assert versions()["pymc"] == pm.__version__
