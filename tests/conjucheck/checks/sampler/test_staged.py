import itertools
from functools import partial

import numpy as np
import pytest

import conjucheck as cc
from benchmarks.verdict import samplers
from benchmarks.verdict.samplers import autoregressive
from conjucheck.checks.sampler import staged

BATTERY = {problem.label: problem for problem in cc.battery()}
PROBLEM = BATTERY["dense-prior"]


def scaled(factor):
    def sampler(problem, draws, seed):
        mean = problem.exact.mean
        return mean + factor * (autoregressive(problem, draws, seed)["w"] - mean)

    return sampler


@pytest.mark.parametrize("label", ["one-weight", "unknown-noise"])
@pytest.mark.parametrize(
    "sampler",
    [
        partial(autoregressive, chains=1),
        partial(autoregressive, chains=200),
        partial(autoregressive, rho=-0.6),
        partial(autoregressive, rho=0.95),
        samplers.mirrored,
        samplers.resampled,
    ],
    ids=["one chain", "many chains", "antithetic", "slow", "mirrored", "resampled"],
)
def test_correct_samplers_of_every_kind_pass(crosscheck, sampler, label):
    result = crosscheck.check(BATTERY[label], sampler=sampler)
    assert result.bounds.within(0.05)
    assert result.draws_used == sum(stage.draws for stage in result.stages)


@pytest.mark.parametrize(
    ("sampler", "label", "slip"),
    [
        (samplers.hamiltonian, "dense-prior", "no correction"),
        (samplers.gibbs, "dense-prior", "sd for variance"),
        (samplers.metropolis, "unknown-noise", "no Jacobian"),
        (samplers.noise_gibbs, "unknown-noise", "plug-in sigma"),
    ],
)
def test_real_slips_fail_and_their_correct_twins_pass(sampler, label, slip):
    sampler = partial(sampler, chains=32)
    assert cc.check(BATTERY[label], sampler=sampler, seed=0, tolerance=0.1)
    result = cc.check(BATTERY[label], sampler=partial(sampler, slip=slip), seed=0)
    assert (result.verdict, result.blame) == ("fail", "sampler")


def test_a_failure_is_confirmed_by_larger_stages_with_fresh_seeds_and_replays():
    sampler = scaled(0.9)
    result = cc.check(PROBLEM, sampler=sampler)
    assert [stage.suspicious for stage in result.stages] == [True] * 3
    assert result.stages[0].draws < result.stages[1].draws < result.stages[2].draws
    seeds = [seed for stage in result.stages for seed in stage.seeds]
    assert len(set(seeds)) == 3
    assert all(type(seed) is int and 0 <= seed < 2**32 for seed in seeds)
    again = eval(result.replay, {"cc": cc, "problem": PROBLEM, "sampler": sampler})
    assert again.to_dict() == result.to_dict()


def test_one_unlucky_stage_is_cleared_by_fresh_draws():
    calls = itertools.count()

    def sampler(problem, draws, seed):
        w = autoregressive(problem, draws, seed)["w"]
        if next(calls) == 0:  # five standard errors off: unlucky, but not impossible
            w += (
                5 * problem.exact.sd / np.sqrt(4 * draws) + problem.exact.mean - w.mean(axis=(0, 1))
            )
        return w

    result = cc.check(BATTERY["one-weight"], sampler=sampler, seed=0)
    assert result.stages[0].suspicious
    assert result


@pytest.mark.parametrize(("period", "verdict"), [(2, "fail"), (100, "inconclusive")])
def test_a_sampler_that_is_wrong_on_some_seeds_is_not_forgiven(period, verdict):
    calls = itertools.count()

    def sampler(problem, draws, seed):
        return scaled(1 if next(calls) % period else 0.85)(problem, draws, seed)

    assert cc.check(PROBLEM, sampler=sampler, seed=0).verdict == verdict


def test_a_health_warning_is_followed_by_more_draws():
    calls = itertools.count()

    def sampler(problem, draws, seed):
        diverging = np.full((4, draws), next(calls) == 0)
        return autoregressive(problem, draws, seed) | {"diverging": diverging}

    result = cc.check(PROBLEM, sampler=sampler, seed=0, tolerance=0.25)
    assert result
    assert len(result.stages) == 2


@pytest.mark.parametrize("chains", [1, 4, 32])
def test_an_ignored_seed_is_an_error(chains):
    def sampler(problem, draws, seed):
        return problem.exact.sample(chains * draws, seed=7).reshape(chains, draws, -1)

    with pytest.raises(ValueError, match="seed was ignored"):
        cc.check(PROBLEM, sampler=sampler, tolerance=0.01)


@pytest.mark.parametrize("max_draws", [1, 500, 5000])
def test_the_budget_is_kept_and_named(max_draws):
    result = cc.check(PROBLEM, sampler=autoregressive, seed=0, max_draws=max_draws)
    assert result.verdict == "inconclusive"
    assert result.draws_used <= max(4, max_draws)
    assert f"max_draws is {max_draws:,}" in result.advice


def test_a_small_budget_still_leaves_room_for_a_failure():
    assert cc.check(PROBLEM, sampler=scaled(0.8), seed=0, max_draws=3000).verdict == "fail"


@pytest.mark.parametrize(
    ("sampler", "reason"),
    [
        (partial(autoregressive, rho=1 - 1e-7), "effective draws"),
        (lambda *args: autoregressive(*args)["w"][[0, 0, 0, 0]], "copies"),
    ],
)
def test_a_hopeless_sampler_does_not_burn_the_budget(sampler, reason):
    result = cc.check(PROBLEM, sampler=sampler, seed=0)
    assert result.verdict == "inconclusive"
    assert reason in result.summary
    assert result.draws_used < 300_000


def test_draws_that_are_not_finite_fail_at_once():
    result = cc.check(PROBLEM, sampler=scaled(np.nan), seed=0)
    assert (result.verdict, result.blame, result.draws_used) == ("fail", "sampler", 4000)


def test_a_tight_tolerance_finds_a_tiny_bias_in_pieces_of_bounded_size(monkeypatch):
    monkeypatch.setattr(staged, "_PIECE_VALUES", 500_000)
    result = cc.check(PROBLEM, sampler=scaled(1.006), seed=0, tolerance=0.003)
    assert "Every sd is 0." in result.summary
    assert result.draws["posterior"]["w"].size < 500_000 < result.draws_used * 3


def test_progress_shows_only_when_asked_or_on_a_terminal(capsys, monkeypatch):
    cc.check(PROBLEM, sampler=autoregressive, seed=0)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    cc.check(PROBLEM, sampler=autoregressive, seed=0, progress=True)
    assert "Sampling, stage 2" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": -1}, "seed"),
        ({"seed": 1.5}, "seed"),
        ({"max_draws": 10**12}, "max_draws"),
        ({"tolerance": "0.1"}, "tolerance"),
        ({"sampler": np.zeros(3)}, "use compare"),
        ({"sampler": autoregressive, "literal": True}, "at most one"),
        ({"sampler": autoregressive, "nuts": "pymc"}, "nuts"),
        ({"variables": {"w": "b"}}, "variables"),
        ({"nuts": "stan"}, "nuts"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        cc.check(PROBLEM, **options)


def test_a_sampler_with_other_arguments_is_refused():
    with pytest.raises(ValueError, match=r"\(problem, draws, seed\); got one that takes \(p, n\)"):
        cc.check(PROBLEM, sampler=lambda p, n: None)


def test_a_sampler_that_returns_too_few_draws_is_told_so():
    result = cc.check(
        PROBLEM, sampler=lambda p, _, seed: p.exact.sample((4, 30), seed), seed=0, max_draws=400
    )
    assert result.verdict == "inconclusive"
    assert "in each chain, and returned 30." in str(result)


def test_our_own_draws_are_not_told_to_keep_more_digits():
    result = cc.check(cc.Problem(PROBLEM.Phi, PROBLEM.t, PROBLEM.prior, noise_sd=1e-15), seed=0)
    assert result.verdict == "inconclusive"
    assert "float64 has too few digits" in result.summary
