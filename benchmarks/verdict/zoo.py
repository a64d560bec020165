"""Our judge against other test suites' rules, on the same faulty draws.

Usage: python -m benchmarks.verdict.zoo
"""

import math
from collections.abc import Iterator

import numpy as np
from arviz_stats.base import array_stats
from scipy import special

from benchmarks.verdict import print_table, share
from benchmarks.verdict.faults import MODRAK, ZOO, Fault, Run
from conjucheck.checks.sampler.draws import Draws
from conjucheck.checks.sampler.target import Target
from conjucheck.judge.discrepancy import find_discrepancy

FALSE_ALARM = 1e-3
RUNS, POWER = 40, 0.8
LENGTHS = (16, 31, 62, 125, 250, 500, 1000, 2000, 4000, 8000, 16000)  # of each of 4 chains
OURS = "conjucheck"
PEERS = ("0.1 sd", "7%", "2.33 se", "5 se", "ArviZ + Bonferroni")


def errors(run: Run, length: int) -> tuple[np.ndarray, np.ndarray]:
    """The errors of each mean and sd, and ArviZ's standard errors of them, in exact sds."""
    problem, draws = run
    exact = problem.exact
    x = (draws["w"] - exact.mean) / exact.sd
    if "sigma" in draws:
        x = np.dstack([x, (draws["sigma"] - exact.sigma.mean) / exact.sigma.sd])
    x = np.moveaxis(x[:, :length], 2, 0)
    found = np.concatenate([x.mean(axis=(1, 2)), x.std(axis=(1, 2), ddof=1) - 1])
    with np.errstate(all="ignore"):
        return found, np.concatenate([array_stats.mcse(x, method=m) for m in ("mean", "sd")])


def limits(se: np.ndarray) -> dict[str, np.ndarray]:
    bonferroni = -special.ndtri(FALSE_ALARM / (2 * len(se)))
    sizes = (np.full_like(se, 0.1), np.full_like(se, 0.07), 2.33 * se, 5 * se, bonferroni * se)
    return dict(zip(PEERS, sizes, strict=True))


def fails(run: Run, length: int) -> bool:
    """Whether `compare` fails the run; this leaves out the time that it takes to explain why."""
    draws = Draws(**{name: values[:, :length] for name, values in run[1].items()})
    return find_discrepancy(Target.of(run[0]).evidence(draws)).p_value <= FALSE_ALARM


def flagged(runs: list[Run], length: int) -> dict[str, int]:
    counts = dict.fromkeys((OURS, *PEERS), 0)
    for run in runs:
        counts[OURS] += fails(run, length)
        found, se = errors(run, length)
        for rule, limit in limits(se).items():
            counts[rule] += bool((np.abs(found) > limit).any())
    return counts


def fair_rules(twins: list[Run], length: int) -> list[str]:
    """The peers that keep to the false-alarm rate on the correct sampler at this length.

    That takes a normal approximation, which flatters them on short chains; a rule that flags
    two or more of the correct runs is out whatever it says.
    """
    se = errors(twins[0], LENGTHS[-1])[1] * math.sqrt(LENGTHS[-1] / length)
    false = flagged(twins, length) if length <= 1000 else dict.fromkeys(PEERS, 0)
    return [
        rule
        for rule, limit in limits(se).items()
        if 2 * special.ndtr(-limit / se).sum() <= FALSE_ALARM * 1.001 and false[rule] < 2
    ]


def draws_for_power(powers: list[float]) -> float:
    """Where the power first reaches POWER, interpolated between the lengths tried."""
    if max(powers) < POWER:
        return math.inf
    at = next(i for i, power in enumerate(powers) if power >= POWER)
    pair = slice(max(0, at - 1), at + 1)
    return 4 * math.exp(np.interp(POWER, powers[pair], np.log(LENGTHS[pair])))


def study(fault: Fault) -> tuple[list[str], float]:
    runs, twins = (fault.make(RUNS, LENGTHS[-1], planted) for planted in (True, False))
    ours, best = [], []
    for length in LENGTHS:
        if length > 1000 and min(max(ours), max(best)) >= POWER:
            break
        counts = flagged(runs, length)
        ours.append(counts[OURS] / RUNS)
        best.append(max((counts[rule] / RUNS for rule in fair_rules(twins, length)), default=0))
        if length == 1000:
            shares = [f"{count / RUNS:.2f}" for count in counts.values()]
    needs = draws_for_power(ours), draws_for_power(best)
    most = 4 * LENGTHS[-1]
    # Where a side never gets there, the ratio is the one least in our favour.
    ratio = (
        0.0 if needs[0] > most and needs[1] <= most else min(needs[1], most) / min(needs[0], most)
    )
    cells = [f"{float(f'{need:.2g}'):,.0f}" if need <= most else f"over {most:,}" for need in needs]
    shown = f"{'over ' if needs[1] > most >= needs[0] else ''}{ratio:.3g}"
    return [fault.name, *shares, *cells, shown + (" **loss**" if ratio < 1 else "")], ratio


def main() -> None:
    ratios = []

    def rows() -> Iterator[list[str]]:
        for fault in ZOO:
            row, ratio = study(fault)
            ratios.append(ratio)
            yield row

    print_table(["Fault", OURS, *PEERS, "Draws we need", "Best peer needs", "Ratio"], rows())
    print(f"\nMedian ratio over {len(ratios)} faults: {np.median(ratios):.3g}")

    short = next(fault for fault in ZOO if fault.name == "NUTS, sds 3% short")
    found = [flagged(short.make(1000, 1000, planted), 1000) for planted in (True, False)]
    print_table(
        ["Rule", "Flags sds 3% short", "Flags correct draws"],
        ([rule, *(share(counts[rule], 1000) for counts in found)] for rule in (OURS, *PEERS)),
    )
    print_table(
        ["Fault", "Data sets on which one fit of 4 x 1000 draws fails"],
        (
            [fault.name, share(sum(fails(run, 1000) for run in runs), len(runs))]
            for fault in MODRAK
            for runs in [fault.make(1000, 1000, True)]
        ),
    )


if __name__ == "__main__":
    main()
