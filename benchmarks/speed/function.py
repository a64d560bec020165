"""check_function beside a hand-written test against mpmath on as many problems."""

from collections.abc import Iterator

import numpy as np

import closed_form as cf
import conjucheck as cc
from benchmarks.speed import Row, best_of, process
from benchmarks.speed import _function_subjects as subjects
from conjucheck.checks.function.problems import generate

PEER = "test against mpmath"


def _fresh(function) -> float:
    """The time of a first check in a process, with no problem solved yet."""

    def work() -> None:
        generate.cache_clear()
        cc.check_function(function)

    return best_of(work)


def measure() -> Iterator[Row]:
    assert cc.check_function(subjects.posterior)
    by_hand = best_of(lambda: subjects.by_hand(subjects.posterior))
    seconds = _fresh(subjects.posterior)
    yield Row("A correct function", "Python", seconds, PEER, by_hand, max_seconds=1)

    kernel_by_hand = best_of(lambda: subjects.by_hand(subjects.kernel_form))
    seconds = _fresh(subjects.kernel_form)
    yield Row("A correct kernel form", "Python", seconds, PEER, kernel_by_hand, max_seconds=1)

    generate.cache_clear()
    seconds = best_of(lambda: [cc.check_function(subjects.posterior) for _ in range(30)], 1)
    yield Row("30 functions", "Python", seconds, PEER, 30 * by_hand, note="peer scaled from one")

    for work, function in (
        ("A known slip, named", subjects.mean_dropped),
        ("An unlisted slip, after every pair is tried", subjects.unlisted_slip),
    ):
        yield Row(work, "Python", _fresh(function))

    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(100_000, 20)), rng.normal(size=100_000)
    prior = cf.Gaussian(1, sd=2)
    seconds = best_of(
        lambda: cc.check_function(subjects.posterior, problem=cc.Problem(X, y, prior, noise_sd=2))
    )
    part = (X[:2000], y[:2000], np.ones(20), 4 * np.eye(20), 4.0)
    peer = 50 * best_of(lambda: subjects.against_mpmath(subjects.posterior, *part), 1)
    work = "A correct function on N = 100,000, D = 20"
    yield Row(work, "Python", seconds, PEER, peer, max_seconds=1, note="peer scaled from N = 2,000")

    command = ("-m", "conjucheck", "function", f"{subjects.__file__}:posterior", "--no-report")
    seconds, peer = best_of(lambda: process(*command)), best_of(lambda: process(subjects.__file__))
    yield Row("A correct function", "command line", seconds, PEER, peer, max_seconds=1)
