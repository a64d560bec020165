"""Usage: python -m benchmarks.speed [AREA...]. Prints a Markdown table."""

import importlib
import pkgutil
import sys

from benchmarks import speed


def cells(row: speed.Row) -> list[str]:
    targets, met, ratio = [], True, None
    if row.peer_seconds is not None:
        ratio = row.peer_seconds / row.seconds
        if row.min_ratio is not None:
            targets.append(f"{row.min_ratio:.2g}x")
            met = ratio >= row.min_ratio
    if row.max_seconds is not None:
        targets.append(f"under {row.max_seconds:g} s")
        met = met and row.seconds < row.max_seconds
    return [
        row.work,
        row.door,
        f"{row.seconds:.3g} s",
        f"{row.peer}: {row.peer_seconds:,.4g} s" if row.peer_seconds is not None else "",
        "" if ratio is None else f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x",
        ", ".join(targets) + ("" if met else " **missed**"),
        row.note,
    ]


def main() -> None:
    modules = pkgutil.iter_modules(speed.__path__)
    areas = sys.argv[1:] or [module.name for module in modules if not module.name.startswith("_")]
    print("| Work | Door | conjucheck | Peer | Ratio | Target | Note |\n" + "|---" * 7 + "|")
    for area in areas:
        for row in importlib.import_module(f"benchmarks.speed.{area}").measure():
            print("| " + " | ".join(cells(row)) + " |", flush=True)


if __name__ == "__main__":
    main()
