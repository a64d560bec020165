"""What a verdict is worth: `python -m benchmarks.verdict.NAME` for calibration, flakes or zoo."""

from collections.abc import Iterable, Sequence

from scipy import special


def upper_bound(count: int, runs: int) -> float:
    """The one-sided 95% Clopper-Pearson bound on a rate."""
    return 1.0 if count == runs else float(special.betaincinv(count + 1, runs - count, 0.95))


def share(count: int, runs: int) -> str:
    """A share with its two-sided 95% Clopper-Pearson interval."""
    low = special.betaincinv(count, runs - count + 1, 0.025) if count else 0.0
    high = special.betaincinv(count + 1, runs - count, 0.975) if count < runs else 1.0
    return f"{count:,} of {runs:,} ({100 * low:.4g}% to {100 * high:.4g}%)"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|", flush=True)
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
