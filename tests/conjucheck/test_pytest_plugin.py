import json
import re
import shlex

import pytest

pytest_plugins = ["pytester"]

SAMPLERS = """
import conjucheck as cc

def exact(problem, draws, seed):
    found = problem.exact.sample(draws, seed=seed)
    return found if problem.noise_is_known else dict(zip(("w", "sigma"), found))

def shifted(problem, draws, seed):
    return exact(problem, draws, seed) + 0.3 * problem.exact.sd

problem = cc.builtin_problem()
"""


@pytest.fixture
def run(pytester):
    # An in-process run forgets the modules that it imported, and NumPy cannot be imported twice.
    from arviz_stats.base import array_stats  # noqa: F401

    import conjucheck.checks.sampler.naming
    import conjucheck.checks.sampler.staged  # noqa: F401

    def run(tests, *arguments):
        pytester.makepyfile(test_mine=SAMPLERS + tests)
        return pytester.runpytest_inprocess("-rN", *arguments)  # no second copy in the summary

    return run


def test_the_battery_makes_a_test_of_each_problem(run):
    tests = """
def test_mine(crosscheck, crosscheck_problem):
    crosscheck.check(crosscheck_problem, sampler=exact)
"""
    result = run(tests, "-v")
    result.assert_outcomes(passed=9)
    result.stdout.fnmatch_lines(["*test_mine[[]unknown-noise[]] PASSED*"])


def test_a_test_may_bring_its_own_problems(run):
    tests = """
import pytest

@pytest.mark.parametrize("crosscheck_problem", [problem])
def test_mine(crosscheck_problem):
    assert crosscheck_problem is problem
"""
    run(tests).assert_outcomes(passed=1)


def test_anything_but_a_pass_fails_and_the_replay_command_gives_the_same_message(run):
    tests = """
def test_wrong(crosscheck):
    crosscheck.check(problem, sampler=shifted)

def test_too_short(crosscheck):
    crosscheck.compare(problem, exact(problem, 50, crosscheck.seed))
"""

    def messages(result):
        return re.findall(r"^(?:FAIL |INCONCLUSIVE|Replay).*", result.stdout.str(), re.MULTILINE)

    first = run(tests)
    first.assert_outcomes(failed=2)
    failure, replay, inconclusive, other_replay = messages(first)
    assert failure.startswith("FAIL (sampler): The mean of")
    assert inconclusive.startswith("INCONCLUSIVE")
    for message, line in ((failure, replay), (inconclusive, other_replay)):
        assert messages(run(tests, *shlex.split(line)[2:])) == [message, line]
    assert messages(run(tests))[1] != replay


def test_the_false_alarm_budget_is_shared_among_all_checks(run, pytester):
    tests = """
import pytest

@pytest.mark.parametrize("repeat", range(2))
def test_many(crosscheck, repeat):
    for i in range(3):
        result = crosscheck.compare(problem, exact(problem, 2000, i))
        print(result.false_alarm, crosscheck.seed, file=open("shares", "a"), flush=True)

def test_unrelated():
    pass
"""
    run(tests, "--crosscheck-false-alarm=0.002", "-Wignore").assert_outcomes(passed=3)
    shares, seeds = zip(
        *map(str.split, (pytester.path / "shares").read_text().splitlines()), strict=True
    )
    assert sum(map(float, shares)) == pytest.approx(0.002 * 3 / 4)
    assert len(set(seeds)) == 2


def test_a_test_outside_the_budget_and_a_bad_rate_are_refused(run):
    tests = "def test_late(request):\n    request.getfixturevalue('crosscheck')"
    run(tests).stdout.fnmatch_lines(["Name `crosscheck` as an argument*"])
    assert run(tests, "--crosscheck-false-alarm=2").ret == pytest.ExitCode.USAGE_ERROR


def test_functions_and_derivations_are_checked_too(crosscheck, tmp_path):
    def covariance(Phi, S0, beta):
        return {"A": S0 + beta * Phi.T @ Phi}

    with pytest.raises(pytest.fail.Exception, match=r"FAIL \(derivation\)"):
        crosscheck.check_function(covariance)
    notes = tmp_path / "notes.tex"
    notes.write_text(r"$$S_N^{-1} = S_0^{-1} + \beta \Phi^T \Phi$$")
    assert crosscheck.check_derivation(notes)


def test_under_xdist_workers_share_one_seed_and_one_index_lists_the_worst_first(pytester):
    tests = """
def test_a_right(crosscheck):
    crosscheck.check(problem, sampler=exact)

def test_b_wrong(crosscheck):
    crosscheck.check(problem, sampler=shifted)
"""
    pytester.makepyfile(test_mine=SAMPLERS + tests)
    pytester.runpytest_subprocess("-n2", "--crosscheck-report=out").assert_outcomes(1, failed=1)
    results = [json.loads(path.read_text()) for path in pytester.path.glob("out/*/result.json")]
    assert len(results) == 2
    assert len({re.search(r"seed=\d+", result["replay"])[0] for result in results}) == 1
    index = (pytester.path / "out" / "index.html").read_text()
    assert index.index("test_b_wrong") < index.index("test_a_right")
