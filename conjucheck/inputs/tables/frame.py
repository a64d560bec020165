"""A table that is in memory already: a DataFrame, or a dict of columns."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from conjucheck.errors import InputError
from conjucheck.inputs.spelling import tidy
from conjucheck.inputs.tables.base import BLOCK_CELLS, Block, Cells, Table, TableOptions, Text


class Frame(Table):
    def __init__(self, data: Any, name: str, options: TableOptions) -> None:
        super().__init__(name, options)
        if hasattr(data, "to_pandas"):  # Polars and Arrow
            data = data.to_pandas()
        if not isinstance(data, pd.DataFrame | Mapping):
            raise InputError(
                f"{name}: expected a path, a DataFrame or a dict of columns, "
                f"got {type(data).__name__}."
            )
        try:
            self._frame = pd.DataFrame(data)
        except ValueError as error:
            raise InputError(f"{name}: expected columns of equal length. {error}.") from None
        self.header = [tidy(str(label)) for label in self._frame.columns]
        self.categories = {
            position: [tidy(str(label)) for label in dtype.categories]
            for position, dtype in enumerate(self._frame.dtypes)
            if isinstance(dtype, pd.CategoricalDtype)
        }

    def blocks(self, columns: Sequence[int], as_text: Collection[int] = ()) -> Iterator[Block]:
        rows, step = len(self._frame), BLOCK_CELLS // len(columns)
        for start in range(0, rows, step):
            stop = min(start + step, rows)
            cells = {c: _cells(self._frame.iloc[start:stop, c], c in as_text) for c in columns}
            yield Block(np.arange(start, stop) + 1, cells, stop / rows)


def _cells(series: Any, as_text: bool) -> Cells:
    if series.dtype.kind in "biuf" and not as_text:
        return np.asarray(series.to_numpy(dtype=np.float64, na_value=np.nan))
    codes, labels = pd.factorize(series)
    return Text([*map(str, labels), ""], np.where(codes < 0, len(labels), codes))
