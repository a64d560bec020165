"""Correct digits: on NIST's sets beside other solvers, and on random hard problems.

python -m benchmarks.accuracy [--problems 2000] [--first-seed 10000] [--shared ../shared]

The truth is exact rational arithmetic on the same float64 inputs. The exit status is 1 if any
answer has fewer than twelve digits, or an error above its own estimate.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

import closed_form as cf
from tests.closed_form.outside import NIST_SETS, nist
from tests.closed_form.problems import hard
from tests.closed_form.reference import Case, Exact

TARGET = 1e-12


def digits(error: float) -> str:
    return f"{np.clip(-np.log10(max(error, 1e-99)), 0, 15) + 0:.1f}"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def nist_table(shared: Path) -> bool:
    print_header(
        "Set", "Textbook inverse", "QR", "Exact arithmetic", "closed_form", "closed_form vs exact"
    )
    worst = 0.0
    for name in NIST_SETS:
        Phi, t, certified = nist(shared, name)
        case = Case(Phi, t, cf.Flat(), {} if certified["residual_sd"] else {"noise_sd": 1e-9})
        post, exact, (Q, R) = case.fit(), Exact(case), np.linalg.qr(Phi)
        textbook, qr = np.linalg.inv(Phi.T @ Phi) @ Phi.T @ t, np.linalg.solve(R, Q.T @ t)
        means = np.array([textbook, qr, exact.mean, post.mean])
        errors = [*np.abs(means / certified["estimates"] - 1).max(axis=1), exact.error(post)]
        print_row(name, *map(digits, errors))
        worst = max(worst, errors[-1])
    return worst < TARGET


def sweep(seeds: range) -> bool:
    errors, underestimates = defaultdict(list), 0

    def record(kind: str, post: cf.Posterior, exact: Exact, rows: np.ndarray) -> None:
        nonlocal underestimates
        errors[kind].append(exact.error(post, rows[:3]))
        underestimates += not exact.error(post) <= post.error

    for seed in seeds:
        # Every 101st is wide enough for double-double arithmetic.
        case = hard(seed, N=30, D=24) if seed % 101 == 0 else hard(seed)
        exact, (N, D) = Exact(case), case.Phi.shape
        record(case.label.split(",")[0], case.fit(), exact, case.Phi)
        if N >= 2 * D + 6:
            rest = case.rows(slice(N // 2, None))
            post = case.rows(slice(N // 2)).fit().update(rest.Phi, rest.t, **rest.noise)
            record("in two updates", post, exact, case.Phi)
        if seed % 23 == 0:  # repeated rows, whose rounding errors add up
            case = hard(seed, N=64, D=8)
            record("262,144 rows", case.repeated(4096).fit(), Exact(case, 4096), case.Phi)

    print_header("Problems", "Count", "Fewest digits", "Median digits")
    for kind, values in sorted(errors.items()):
        print_row(kind, len(values), digits(np.max(values)), digits(float(np.median(values))))
    print(f"\nErrors above their own estimate: {underestimates}")
    return not underestimates and all(np.max(values) < TARGET for values in errors.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=2000)
    parser.add_argument("--first-seed", type=int, default=10_000)
    parser.add_argument("--shared", type=Path, default=Path(__file__).parents[2] / "shared")
    options = parser.parse_args()
    met = True
    if (options.shared / "data" / "nist").is_dir():
        print("Correct digits of the worst coefficient, against NIST's certified values:")
        met = nist_table(options.shared)
    else:
        print(f"NIST's sets are not under {options.shared}, so their table is left out.")
    met &= sweep(range(options.first_seed, options.first_seed + options.problems))
    return 0 if met else 1


if __name__ == "__main__":
    raise SystemExit(main())
