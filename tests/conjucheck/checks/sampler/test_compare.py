import json
import re

import numpy as np
import pandas as pd
import pytest

import closed_form as cf
import conjucheck as cc
from benchmarks.verdict.samplers import autoregressive
from conjucheck.examples import equicorrelated

PROBLEM = equicorrelated(3, 0.8)
MEAN, SD = PROBLEM.exact.mean, PROBLEM.exact.sd
BATTERY = {problem.label: problem for problem in cc.battery()}


def exact_draws(length=1000, problem=PROBLEM, **options):
    return autoregressive(problem, length, 0, **options)["w"]


def independent(size):
    return np.random.default_rng(0).standard_normal((4, size, 3))


@pytest.mark.parametrize("target", [PROBLEM, PROBLEM.exact, BATTERY["unknown-noise"].exact])
def test_exact_draws_pass_against_a_problem_or_a_distribution(target):
    problem = BATTERY["unknown-noise"] if isinstance(target, cf.NormalInverseGamma) else PROBLEM
    result = cc.compare(target, autoregressive(problem, 1000, 0))
    assert (result.verdict, result.blame, bool(result)) == ("pass", None, True)
    assert result.bounds.within(0.25)
    assert "predictive" in str(result) or "t_*" in result.not_checked[0]


def test_a_scalar_gaussian_is_a_target():
    draws = np.random.default_rng(0).normal(3, 2, (4, 1000))
    assert cc.compare(cf.Gaussian(3, sd=2), draws)
    assert cc.compare(cf.Gaussian(0, sd=1), independent(1000))
    assert cc.compare(cf.Gaussian(0, sd=1), {"x": independent(1000)})
    assert cc.compare(cf.Gaussian(0, cov=np.eye(3)), independent(1000))
    assert cc.compare(cf.Gaussian(3, cov=2), draws).verdict == "fail"


def test_the_table_holds_the_plain_summaries_of_the_draws():
    w = exact_draws().reshape(-1, 3)
    result = cc.compare(PROBLEM, exact_draws())
    rows = {(c.kind, c.name): c for c in result.comparisons}
    assert rows["mean", "w[1]"].sampled == pytest.approx(w[:, 1].mean())
    assert rows["mean", "w[1]"].standard_error == pytest.approx(SD[1] / 4000**0.5, rel=0.2)
    assert rows["sd", "w[2]"].sampled == pytest.approx(w[:, 2].std())
    assert rows["correlation", "w[0], w[2]"].sampled == pytest.approx(np.corrcoef(w.T)[0, 2])
    assert rows["sd", "f_*[0]"].sampled == pytest.approx((w @ PROBLEM.Phi_star[0]).std())
    np.testing.assert_allclose(result.sampled_cov, np.cov(w.T, ddof=0))
    stored = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert stored["weights"][1] == {"name": "w[1]", "mean": MEAN[1], "sd": SD[1]}


def with_warm_up(w):
    w[:, :5] += 30 * SD * 0.5 ** np.arange(5)[:, None]
    return w


def with_t_tails(w):
    return MEAN + (w - MEAN) * np.sqrt(8 / np.random.default_rng(1).chisquare(10, (4, 5000, 1)))


@pytest.mark.parametrize(
    ("fault", "summary"),
    [
        (lambda w: MEAN + 0.95 * (w - MEAN), r"Every sd is [45]\.\d% too small"),
        (lambda w: MEAN + 3 * (w - MEAN), r"Every sd is (3|2\.9\d|3\.0\d) times too large"),
        (lambda w: MEAN + 0.01 * (w - MEAN), r"Every sd is 0.01 times"),
        (lambda w: w + np.array([0, 0.2, 0]) * SD, r"mean of w\[1\] is 0\.[12]\d* sds too high"),
        (
            lambda w: MEAN + SD * independent(5000),
            r"correlation of w\[\d\] and w\[\d\] is -?0\.0\d and should be 0\.80",
        ),
        (with_t_tails, "tails are too heavy"),
        (with_warm_up, "warm-up"),
    ],
)
def test_a_failure_says_what_is_off(fault, summary):
    result = cc.compare(PROBLEM, fault(exact_draws(5000)))
    assert (result.verdict, result.blame, bool(result)) == ("fail", "draws", False)
    assert re.search(summary, result.summary), result.summary
    assert "worst direction" in str(result)
    assert str(result).splitlines()[-1].startswith("Replay: cc.compare(")


def test_a_thin_direction_cannot_hide():
    problem = equicorrelated(2, 0.99999)
    w = exact_draws(problem=problem) + np.array([0.005, -0.005]) * problem.exact.sd
    result = cc.compare(problem, w)
    assert result.verdict == "fail"
    assert re.search(r"worst direction is w\[\d\] - 1 w\[\d\], whose mean is 2\.\d+", str(result))


def test_draws_that_lose_a_direction_fail():
    problem = cc.Problem([[1, 1]], [0.7], cf.Gaussian(0, sd=1), noise_sd=1)
    w = problem.exact.mean + independent(1000)[:, :, :1] / np.sqrt(6)
    assert cc.compare(problem, w).verdict == "fail"


def test_a_slip_is_named_only_when_it_explains_the_draws():
    x, t = [[1], [2], [3]], [1, 3, 2]
    problem = cc.Problem(x, t, cf.Gaussian(0, precision=2), noise_precision=4)
    slipped = cc.Problem(x, t, cf.Gaussian(0, precision=2), noise_sd=4)
    named = cc.compare(problem, exact_draws(problem=slipped))
    assert [f.mistake for f in named.findings if f.mistake] == ["noise-precision-as-sd"]
    unnamed = cc.compare(problem, exact_draws(problem=problem) + 5)
    assert unnamed.verdict == "fail"
    assert not any(finding.mistake for finding in unnamed.findings)


def test_a_row_is_blamed_only_when_the_shift_singles_it_out():
    rng = np.random.default_rng(0)
    Phi, t = rng.normal(size=(200, 3)), rng.normal(size=200)
    t[50] += 15
    problem = cc.Problem(Phi, t, noise_sd=1.1)

    def without(row):
        fewer = cc.Problem(np.delete(Phi, row, axis=0), np.delete(t, row), noise_sd=1.1)
        return cc.compare(problem, exact_draws(10_000, fewer))

    assert re.search(r"row 50 .* is left out", str(without(50)))
    for direction in np.eye(3):
        shifted = problem.exact.unwhiten(independent(10_000) + 0.07 * direction)
        result = cc.compare(problem, shifted)
        assert result.verdict == "fail"
        assert not re.search(r"row \d+", str(result))


def test_a_predictive_without_its_noise_fails_and_is_named():
    w = exact_draws()
    result = cc.compare(PROBLEM, {"w": w, "t_star": w @ PROBLEM.Phi_star.T})
    assert re.search(r"sd of t_\*\[\d\] is .* too small", result.summary)
    assert [f.mistake for f in result.findings if f.mistake] == ["predictive-noise-missing"]


def test_absurd_predictions_fail_without_a_warning():
    w = exact_draws()
    result = cc.compare(PROBLEM, {"w": w, "t_star": 1e200 * w @ PROBLEM.Phi_star.T})
    assert result.verdict == "fail"


def replaced(index, value):
    def fault(w):
        w[index] = value
        return w

    return fault


@pytest.mark.parametrize(
    "fault",
    [
        replaced(np.s_[0], MEAN),
        replaced(np.s_[:], MEAN),
        replaced(np.s_[:, :, 1], MEAN[1]),
        replaced(np.s_[2, 1000:], MEAN + SD),
        lambda w: np.repeat(w[:, :1], 4000, axis=1),
        lambda w: np.repeat(w[:1], 4, axis=0),
        lambda w: np.repeat(w[:1], 4, axis=0) + 1e-6 * independent(4000),
        lambda w: np.concatenate([w[:3], np.roll(w[:1], 7, axis=1)]),
        lambda w: np.tile(w, (1, 2, 1)),
        lambda w: w[:1, :1],
        lambda w: w[:2, :3],
        lambda w: 1e300 * w,
        lambda w: 0 * w,
    ],
)
def test_stuck_constant_copied_and_absurd_chains_never_pass(fault):
    result = cc.compare(PROBLEM, fault(exact_draws(4000)))
    assert not result
    assert result.verdict.upper() in str(result)
    json.dumps(result.to_dict(), allow_nan=False)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_one_draw_that_is_not_finite_fails(value):
    result = cc.compare(PROBLEM, replaced((2, 17, 1), value)(exact_draws()))
    assert result.verdict == "fail"
    assert "first in chain 2, draw 17" in result.summary


def test_a_negative_sigma_fails():
    draws = autoregressive(BATTERY["unknown-noise"], 1000, 0)
    draws["sigma"][0, 0] *= -1
    assert "sigma is not positive" in cc.compare(BATTERY["unknown-noise"], draws).summary


def test_too_few_draws_say_how_many_would_do():
    result = cc.compare(PROBLEM, exact_draws(150, rho=0.5))
    assert result.verdict == "inconclusive"
    assert f"About {result.draws_needed:,} draws" in result.advice
    assert cc.compare(PROBLEM, exact_draws(result.draws_needed // 4, rho=0.5))


def test_divergences_stand_in_the_way_of_a_pass():
    result = cc.compare(PROBLEM, {"w": exact_draws(), "divergent__": np.eye(4, 1000)})
    assert result.verdict == "inconclusive"
    assert "4 of 4,000 transitions diverged" in result.summary


def calendar_years(degree, known_noise):
    years = np.arange(1990.0, 2021)
    t = 0.3 * (years - 2000) + np.random.default_rng(0).normal(0, 0.4, len(years))
    noise = {"noise_sd": 0.4} if known_noise else {}
    return cc.Problem.from_basis(years, t, cf.basis.polynomial(degree), cf.Flat(), **noise)


STORES = {
    "float32": lambda x: x.astype(np.float32),
    "six digits": np.vectorize(lambda x: float(f"{x:.6g}")),
    "three decimals": lambda x: x.round(3),
}


@pytest.mark.parametrize("store", STORES)
@pytest.mark.parametrize("known_noise", [True, False])
@pytest.mark.parametrize("degree", [0, 1, 2, 3])
def test_rounding_never_fails(degree, known_noise, store):
    problem = calendar_years(degree, known_noise)
    draws = autoregressive(problem, 2000, 0)
    assert cc.compare(problem, draws)
    rounded = cc.compare(problem, {name: STORES[store](x) for name, x in draws.items()})
    if degree == 0 or (degree == 1 and store != "three decimals"):
        assert rounded
    else:
        assert rounded or (rounded.verdict == "inconclusive" and "digits" in rounded.summary)


def test_rounding_does_not_excuse_an_error_that_the_digits_still_show():
    problem = calendar_years(2, known_noise=True)
    mean = problem.exact.mean
    w = mean + 0.8 * (exact_draws(problem=problem) - mean)
    assert cc.compare(problem, STORES["six digits"](w)).verdict == "fail"


def test_moments_that_do_not_exist_are_left_out_and_whitening_decides():
    problem = cc.Problem([[1, 0.3], [1, 1.2], [1, 2.9]], [0.4, 1.7, 2.1])
    draws = autoregressive(problem, 1000, 0)
    result = cc.compare(problem, draws)
    assert result
    assert result.to_dict()["weights"][0] == {"name": "w[0]", "mean": None, "sd": None}
    assert "plain means and sds" in result.not_checked[-1]
    assert cc.compare(problem, draws | {"sigma": 1.2 * draws["sigma"]}).verdict == "fail"


def test_stans_reference_draws_tell_the_two_flat_priors_apart(shared):
    folder = shared / "data" / "posteriordb"
    data = pd.read_csv(folder / "mesquite-logmesquite.csv")
    table = pd.read_csv(folder / "mesquite-logmesquite.draws.csv")
    draws = {name: column.to_numpy().reshape(10, 1000) for name, column in table.items()}
    Phi = np.column_stack([np.ones(len(data)), data.drop(columns="y")])
    assert cc.compare(cc.Problem(Phi, data["y"], cf.Flat(noise="sigma")), draws)
    wrong = cc.compare(cc.Problem(Phi, data["y"], cf.Flat()), draws)
    assert wrong.verdict == "fail"
    assert re.search("mean of sigma is .* too high", wrong.summary)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        (PROBLEM, {"tolerance": 0}, "tolerance"),
        (PROBLEM, {"false_alarm": float("nan")}, "false_alarm"),
        (cf.Flat(), {}, "got Flat"),
        (cf.NormalInverseGamma(0, unscaled_cov=2, a=0.001, b=1), {}, "overflow float64"),
        (cf.Gaussian([0, 0, 0], sd=1, flat=[0]), {}, "proper"),
        (cf.Gaussian(np.zeros(1001), sd=1), {}, "up to 1,000 weights"),
    ],
)
def test_bad_input_is_refused(target, options, message):
    with pytest.raises(ValueError, match=message):
        cc.compare(target, exact_draws(), **options)


@pytest.mark.parametrize("size", [1e20, 1e150, 1e300])
def test_a_chain_that_blows_up_fails(size):
    draws = exact_draws()
    draws[2, 990:] *= size
    result = cc.compare(PROBLEM, draws)
    assert result.verdict == "fail"
    assert "in 10 of 4,000 draws, first in chain 2, draw 990" in result.summary


def test_a_large_shift_is_named_before_a_slight_stretch():
    result = cc.compare(PROBLEM, MEAN + 1.04 * (exact_draws(5000) - MEAN) + SD / 2)
    assert result.summary.startswith("The mean of")
    assert result.findings[0].message.startswith("Every sd is")


def test_the_worst_direction_says_when_it_may_be_chance():
    w = exact_draws()
    wrong_predictions = cc.compare(PROBLEM, {"w": w, "f_star": w @ PROBLEM.Phi_star.T + 1})
    assert "may be Monte Carlo error" in str(wrong_predictions)
    assert "may be Monte Carlo error" not in str(cc.compare(PROBLEM, MEAN + 0.8 * (w - MEAN)))
    problem = BATTERY["dense-prior"]
    assert "whose sd is zero." in str(cc.compare(problem, problem.exact.mean + 0 * w))


@pytest.mark.parametrize("unit", [1e-170, 1e170])
@pytest.mark.parametrize("known_noise", [True, False])
def test_units_in_which_variances_leave_float64_change_nothing(unit, known_noise):
    data = BATTERY["unknown-noise"]

    def judged(unit):
        problem = cc.Problem(data.Phi, data.t * unit, noise_sd=unit if known_noise else None)
        return cc.compare(problem, problem.exact.sample((4, 1000), seed=0))

    result = judged(unit)
    assert result
    assert result.bounds.sd == pytest.approx(judged(1).bounds.sd, rel=1e-3)
