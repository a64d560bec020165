"""`conjucheck fit` on 10 million rows of 20 predictors, with its peak memory. Needs 4 GB free."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.speed import Row, process
from benchmarks.speed._tables import by_hand_seconds, generated, sum_of

ROWS, COLUMNS, COPIES = 1_000_000, 20, 10
MAX_MEGABYTES = 1000

# A child starts with its parent's peak, so a small process stands between.
_WITH_PEAK = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "conjucheck", *sys.argv[1:]], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure() -> Iterator[Row]:
    table = pa.Table.from_pandas(generated(ROWS, COLUMNS))
    plain = f"y ~ {sum_of(COLUMNS)}"
    encoded = f"y ~ g + center(x0) + poly(x1, 3) + {sum_of(COLUMNS, 2)}"
    for suffix, writer, formulas in (
        ("csv", pyarrow.csv.CSVWriter, [plain]),
        ("parquet", pyarrow.parquet.ParquetWriter, [plain, encoded]),
    ):
        with TemporaryDirectory() as folder:
            tenth, whole = (Path(folder, f"{name}.{suffix}") for name in ("tenth", "whole"))
            for path, copies in ((tenth, 1), (whole, COPIES)):
                with writer(path, table.schema) as file:
                    for _ in range(copies):
                        file.write_table(table)
            for formula in formulas:
                seconds, megabytes = _fit(whole, formula)
                # statsmodels' formulas have no poly.
                same = formula.replace("poly(x1, 3)", "x1 + I(x1**2) + I(x1**3)")
                kind = "numbers" if formula == plain else "text and transforms"
                missed = "" if megabytes < MAX_MEGABYTES else " **missed**"
                yield Row(
                    f"Fit {ROWS * COPIES:,} x {COLUMNS} from .{suffix}, {kind}",
                    "command line",
                    seconds,
                    "pandas and statsmodels",
                    COPIES * by_hand_seconds(tenth, same, repeats=1),
                    note=f"peak {megabytes:,.0f} MB (target: under 1 GB{missed}); "
                    "peer scaled up from a tenth of the rows",
                )


def _fit(path: Path, formula: str) -> tuple[float, float]:
    start = time.perf_counter()
    output = process("-c", _WITH_PEAK, "fit", str(path), "--formula", formula)
    seconds = time.perf_counter() - start
    if f"N = {ROWS * COPIES:,}" not in output:
        raise RuntimeError(f"not every row was used:\n{output}")
    return seconds, int(output.split()[-1]) / (1e6 if sys.platform == "darwin" else 1e3)
