"""From a file to a posterior beside pandas and statsmodels, and reading draws."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import arviz as az
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import statsmodels.formula.api as smf

import conjucheck as cc
from benchmarks.speed import Row, best_of, process
from benchmarks.speed._tables import by_hand_seconds, generated, sum_of

PEER = "pandas and statsmodels"


def measure() -> Iterator[Row]:
    with TemporaryDirectory() as folder:
        yield from _fits(Path(folder))
        yield from _draws(Path(folder))


def _fits(folder: Path) -> Iterator[Row]:
    for rows, columns, suffixes in ((200, 4, "csv xlsx"), (1_000_000, 20, "csv parquet")):
        frame, repeats = generated(rows, columns), 3 if rows < 1000 else 1
        formulas = {
            "numbers": f"y ~ {sum_of(columns)}",
            "text and transforms": f"y ~ g + center(x0) + I(x1**2) + {sum_of(columns, 2)}",
        }
        for suffix in suffixes.split():
            path = folder / f"data.{suffix}"
            if suffix == "csv":
                pyarrow.csv.write_csv(pa.Table.from_pandas(frame), path)
            else:
                (frame.to_excel if suffix == "xlsx" else frame.to_parquet)(path, index=False)
            for kind, formula in list(formulas.items())[: 2 if suffix == "csv" else 1]:
                ours = partial(process, "-m", "conjucheck", "fit", str(path), "--formula", formula)
                yield Row(
                    f"Fit {rows:,} x {columns} from .{suffix}, {kind}",
                    "command line",
                    best_of(ours, repeats),
                    PEER,
                    by_hand_seconds(path, formula, repeats),
                )
        formula = formulas["numbers"]
        yield Row(
            f"Fit {rows:,} x {columns} from a DataFrame",
            "Python",
            best_of(partial(cc.fit, frame, formula, progress=False), repeats + 1),
            "statsmodels",
            best_of(lambda f=formula, d=frame: smf.ols(f, d).fit().bse, repeats + 1),
        )


def _draws(folder: Path) -> Iterator[Row]:
    rng = np.random.default_rng(0)
    for length, dim in ((1000, 10), (10_000, 200)):
        w = rng.normal(size=(4, length, dim))
        files = [folder / f"output_{chain}.csv" for chain in range(4)]
        header = ",".join(["lp__", *(f"beta.{i + 1}" for i in range(dim))])
        for file, chain in zip(files, w, strict=True):
            np.savetxt(
                file,
                np.column_stack([chain[:, 0], chain]),
                fmt="%.8g",
                delimiter=",",
                header=f"# save_warmup = 0\n{header}\n# Adaptation terminated",
                footer="#  Elapsed Time: 1 seconds",
                comments="",
            )
        yield Row(
            f"Read 4 x {length:,} draws of {dim} weights from CmdStan CSV",
            "Python",
            best_of(partial(cc.read_draws, *files)),
            "pandas",
            best_of(lambda fs=files: np.stack([pd.read_csv(f, comment="#") for f in fs])),
        )

    path = folder / "draws.nc"
    terms = {"t": rng.normal(size=(4, 1000, 1000))}
    groups = {"posterior": {"w": w[:, :1000, :10]}, "log_likelihood": terms}
    az.from_dict(groups).to_netcdf(path, engine="h5netcdf")
    yield Row(
        "Read 4 x 1,000 draws of 10 weights from netCDF",
        "Python",
        best_of(partial(cc.read_draws, path)),
        "az.from_netcdf",
        best_of(lambda: az.from_netcdf(path)["posterior"].load()),
        min_ratio=None,
        note="both are xarray's reader",
    )
