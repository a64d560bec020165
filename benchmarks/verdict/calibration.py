"""How often do correct samplers fail? Usage: python -m benchmarks.verdict.calibration [KIND...]

A run counts as failed at a level exactly when `compare` with that `false_alarm` would fail it,
which is also when a stage of `check` at that level is suspicious.
"""

import sys
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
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

type Case = tuple[str, int, int, bool]  # sampler, D, draws in each chain, whether noise is known

CHECK = schedule_for(1e-6)
LEVELS = (1e-2, CHECK.level, 1e-3)
# Runs for each (D, draws in each of 4 chains), once with known and once with unknown noise.
RUNS = {(1, 1000): 5000, (4, 1000): 4500, (50, 1000): 500, (1, 100): 4000, (4, 100): 4000}
AUTOCORRELATIONS = {"independent": 0.0} | {f"AR({rho})": rho for rho in (-0.3, 0.5, 0.9, 0.98)}
KINDS = ("NUTS", *AUTOCORRELATIONS)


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


def p_values(case: Case) -> np.ndarray:
    kind, dim, length, known_noise = case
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
    kinds = sys.argv[1:] or KINDS
    cases = [(kind, *size, known) for kind in kinds for size in RUNS for known in (True, False)]
    found: dict[Case, np.ndarray] = {}

    def pooled(position: int, value: object) -> np.ndarray:
        return np.concatenate([p for case, p in found.items() if case[position] == value])

    def by_kind() -> Iterator[list[str]]:
        with ProcessPoolExecutor() as pool:
            for case, p in zip(cases, pool.map(p_values, cases), strict=True):
                found[case] = p
                if case[1:] == cases[-1][1:]:
                    yield [case[0], *_cells(pooled(0, case[0]))]

    header = ["Runs", *(f"Failed at {level:.3g}" for level in LEVELS)]
    print_table(["Sampler", *header], by_kind())
    groups = [(f"D = {dim}", 1, dim) for dim in (1, 4, 50)]
    groups += [(f"4 x {length} draws", 2, length) for length in (1000, 100)]
    groups += [("Known noise", 3, True), ("Unknown noise", 3, False)]
    print_table(["All samplers", *header], ([name, *_cells(pooled(*by))] for name, *by in groups))

    per_kind = [pooled(0, kind) for kind in kinds]
    worst = max(upper_bound(int((p <= CHECK.level).sum()), len(p)) for p in per_kind)
    rate = CHECK.false_alarm * (worst / CHECK.level) ** CHECK.strikes
    print(
        f"\nA stage is suspicious at a rate of at most {worst:.2g}, so {CHECK.strikes} of "
        f"{MAX_STAGES} are at a rate of at most {rate:.2g}."
    )


if __name__ == "__main__":
    main()
