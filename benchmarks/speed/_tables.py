"""Generated tables, and the script that a user would write to fit one without conjucheck."""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.speed import best_of, process

_BY_HAND = """
import sys
import pandas as pd
import statsmodels.formula.api as smf

path, formula, engine = sys.argv[1:]
data = pd.read_parquet(path) if engine == "parquet" else (
    pd.read_excel(path, engine=engine) if engine == "calamine" else pd.read_csv(path, engine=engine)
)
fitted = smf.ols(formula, data).fit()
print(fitted.params, fitted.bse, fitted.conf_int())
"""
_ENGINES = {".csv": ("c", "pyarrow"), ".parquet": ("parquet",), ".xlsx": ("calamine",)}


def generated(rows: int, columns: int) -> pd.DataFrame:
    """y, the predictors x0, x1, ... to six decimals, and a text column g."""
    rng = np.random.default_rng(rows)
    X = rng.normal(size=(rows, columns)).round(6)
    y = (X @ rng.normal(size=columns) + rng.normal(size=rows)).round(6)
    frame = pd.DataFrame(X).add_prefix("x")
    return frame.assign(y=y, g=rng.choice(["north", "south", "east", "west"], rows))


def sum_of(columns: int, start: int = 0) -> str:
    return " + ".join(f"x{i}" for i in range(start, columns))


def by_hand_seconds(path: Path, formula: str, repeats: int) -> float:
    """pandas and statsmodels as a whole process, with the faster of pandas' readers."""
    return min(
        best_of(lambda e=engine: process("-c", _BY_HAND, str(path), formula, e), repeats)
        for engine in _ENGINES[path.suffix]
    )
