"""How often do correct samplers fail? Usage: python -m benchmarks.verdict.calibration [KIND...]

A run counts as failed at a level exactly when `compare` with that `false_alarm` would fail it,
which is also when a stage of `check` at that level is suspicious.
"""

import sys
import zlib
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import closed_form as cf
import conjucheck as cc
import pymc_models
from benchmarks.verdict import print_table, samplers, upper_bound
from conjucheck.checks.sampler.matching import match_draws
from conjucheck.checks.sampler.target import Target
from conjucheck.judge.discrepancy import find_discrepancy
from conjucheck.judge.schedule import MAX_STAGES, schedule_for

CHECK = schedule_for(1e-6)
LEVELS = (1e-2, CHECK.level, 1e-3)
# Runs for each (D, draws in each of 4 chains), once with known and once with unknown noise.
RUNS = {(1, 1000): 5000, (4, 1000): 6000, (50, 1000): 1000, (1, 100): 3000, (4, 100): 5000}
AUTOCORRELATIONS = {"independent": 0.0} | {f"AR({rho})": rho for rho in (-0.3, 0.5, 0.9, 0.98)}
KINDS = (*AUTOCORRELATIONS, "NUTS")


def problem_of(dim: int, known_noise: bool) -> cc.Problem:
    rng = np.random.default_rng(dim)
    Phi = rng.normal(0.4, 1.2, (2 * dim + 12, dim))
    t = Phi @ rng.normal(0.3, 0.7, dim) + rng.normal(0, 0.6, len(Phi))
    if known_noise:
        return cc.Problem(Phi, t, cf.Gaussian(0.2, sd=1.5), noise_sd=0.6)
    return cc.Problem(Phi, t, cf.NormalInverseGamma(0.2, unscaled_cov=3.0, a=2.5, b=0.7))


def sampler_of(kind: str, problem: cc.Problem) -> Callable[[int, int], object]:
    if kind == "NUTS":
        return pymc_models.Sampler(problem.regression).sample
    return partial(samplers.autoregressive, problem, rho=AUTOCORRELATIONS[kind])


def p_values(kind: str, dim: int, length: int, known_noise: bool) -> np.ndarray:
    problem = problem_of(dim, known_noise)
    target, sample = Target.of(problem), sampler_of(kind, problem)
    rng = np.random.default_rng([zlib.crc32(kind.encode()), dim, length, known_noise])
    found = []
    for seed in rng.integers(2**32, size=RUNS[dim, length]).tolist():
        draws, _ = match_draws(sample(length, seed), target.wanted())
        found.append(find_discrepancy(target.evidence(draws)).p_value)
    return np.array(found)


def _cells(p: np.ndarray) -> Iterator[str]:
    yield f"{len(p):,}"
    for level in LEVELS:
        failed = int((p <= level).sum())
        bound = upper_bound(failed, len(p))
        yield f"{failed} (at most {bound:.2g})" + (" **missed**" if bound > level else "")


def main() -> None:
    found: dict[tuple[str, int, int, bool], np.ndarray] = {}

    def by_kind() -> Iterator[list[str]]:
        for kind in sys.argv[1:] or KINDS:
            cases = [(kind, *size, known) for size in RUNS for known in (True, False)]
            found.update({case: p_values(*case) for case in cases})
            yield [kind, *_cells(np.concatenate([found[case] for case in cases]))]

    header = ["Runs", *(f"Failed at {level:.3g}" for level in LEVELS)]
    print_table(["Sampler", *header], by_kind())
    groups = {f"D = {dim}": lambda case, dim=dim: case[1] == dim for dim in (1, 4, 50)}
    groups |= {"Known noise": lambda case: case[3], "Unknown noise": lambda case: not case[3]}
    groups |= {f"4 x {n} draws": lambda case, n=n: case[2] == n for n in (1000, 100)}
    print_table(
        ["All samplers", *header],
        (
            [name, *_cells(np.concatenate([p for case, p in found.items() if holds(case)]))]
            for name, holds in groups.items()
        ),
    )
    worst = max(
        upper_bound(int((p <= CHECK.level).sum()), len(p))
        for kind in {case[0] for case in found}
        for p in [np.concatenate([p for case, p in found.items() if case[0] == kind])]
    )
    rate = CHECK.false_alarm * (worst / CHECK.level) ** CHECK.strikes
    print(
        f"\nA stage is suspicious at a rate of at most {worst:.2g}, so {CHECK.strikes} of "
        f"{MAX_STAGES} are at a rate of at most {rate:.2g}."
    )


if __name__ == "__main__":
    main()
