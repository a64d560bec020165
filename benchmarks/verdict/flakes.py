"""Do correct samplers pass, and wrong ones not? Usage: python -m benchmarks.verdict.flakes"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

import conjucheck as cc
from benchmarks.verdict import print_table, samplers, share
from benchmarks.verdict.faults import TARGET, nuts_draws
from conjucheck.checks.sampler.draws import Draws
from conjucheck.checks.sampler.target import Target
from conjucheck.judge.bounds import find_bounds
from conjucheck.problem import Array

BATTERY = cc.battery()
PROBLEM = next(problem for problem in BATTERY if problem.label == "dense-prior")


def tally(name: str, results: Iterable[cc.Result]) -> list[object]:
    counts = Counter(result.verdict for result in results)
    return [name, share(counts["pass"], counts.total()), counts["inconclusive"], counts["fail"]]


def on_battery(repeats: int, **options: object) -> Iterator[cc.Result]:
    for seed in range(repeats * len(BATTERY)):
        yield cc.check(BATTERY[seed % len(BATTERY)], seed=seed, **options)


def correct_samplers() -> Iterator[list[object]]:
    runs = nuts_draws(TARGET, 1000, 1000)
    yield tally("`compare`, 4 x 1000 NUTS draws, D = 10", (cc.compare(TARGET, w) for w in runs))
    yield tally("`check` on the battery, our NUTS", on_battery(340))
    for rho, repeats in ((0.0, 120), (0.8, 40)):
        sampler = partial(samplers.autoregressive, rho=rho)
        yield tally(f"`check` on the battery, AR({rho})", on_battery(repeats, sampler=sampler))


def _shifted(z: Array, error: float) -> None:
    z[..., 0] += error


def _stretched(z: Array, error: float) -> None:
    z[..., 0] *= 1 + error


def _correlated(z: Array, error: float) -> None:
    z[..., 0] = np.sqrt(1 - error**2) * z[..., 0] + error * z[..., 1]


ERRORS = {
    "mean": _shifted,
    "sd too large": _stretched,
    "sd too small": lambda z, error: _stretched(z, -error),
    "correlation": _correlated,
}


def off_by(
    error: float, plant: Callable[[Array, float], None], problem: cc.Problem, draws: int, seed: int
) -> Array:
    z = samplers.whitened(problem, samplers.autoregressive(problem, draws, seed, rho=0.5))
    plant(z, error)
    return problem.exact.unwhiten(z)


def just_outside() -> Iterator[list[object]]:
    """Errors of 1.01 times the tolerance. `compare` can pass only if its bounds miss them."""
    target = Target.of(PROBLEM)
    for name, plant in ERRORS.items():
        sampler = partial(off_by, 0.0505, plant)
        checks = sum(bool(cc.check(PROBLEM, sampler=sampler, seed=seed)) for seed in range(400))
        runs = [off_by(0.2525, plant, PROBLEM, 1000, seed) for seed in range(1000)]
        bounded = sum(find_bounds(target.evidence(Draws(w))).within(0.25) for w in runs)
        yield [name, share(checks, 400), share(bounded, len(runs))]


if __name__ == "__main__":
    print_table(["Correct sampler", "Pass", "Inconclusive", "Fail"], correct_samplers())
    print_table(["Error", "`check` passes", "`compare`'s bounds miss it"], just_outside())
