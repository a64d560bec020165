"""Parquet files, and plain CSV at speed, through Arrow. Nothing here loads pandas."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from conjucheck.errors import InputError
from conjucheck.inputs.files import unreadable
from conjucheck.inputs.spelling import Spelling, tidy
from conjucheck.inputs.tables.base import BLOCK_CELLS, Block, Cells, Table, TableOptions, Text


class Parquet(Table):
    def __init__(self, file: Path, options: TableOptions) -> None:
        super().__init__(str(file), options)
        self._file = file
        with unreadable(file, "Parquet", pa.ArrowException), self._open() as reader:
            schema = reader.schema_arrow
        self._fields = schema.names
        # pandas saves an index without a name as a column, which is no more data than it was.
        self.header = ["" if n.startswith("__index_level_") else tidy(n) for n in schema.names]

    def blocks(self, columns: Sequence[int], as_text: Collection[int] = ()) -> Iterator[Block]:
        fields = [self._fields[column] for column in columns]
        start = 0
        with unreadable(self._file, "Parquet", pa.ArrowException), self._open() as reader:
            for batch in reader.iter_batches(BLOCK_CELLS // len(fields), columns=fields):
                cells = {}
                for column, field in zip(columns, fields, strict=True):
                    array = batch.column(field)
                    if pa.types.is_nested(array.type):
                        raise InputError(
                            f"{self.name}: expected one value a row in column {field!r}, "
                            f"got {array.type}."
                        )
                    if pa.types.is_dictionary(array.type):
                        declared = map(str, array.dictionary.to_pylist())
                        self.categories.setdefault(column, [tidy(label) for label in declared])
                    cells[column] = _cells(array, as_text=column in as_text)
                stop = start + batch.num_rows
                yield Block(np.arange(start, stop) + 1, cells, stop / reader.metadata.num_rows)
                start = stop

    def _open(self) -> "pa.parquet.ParquetFile":
        from pyarrow.parquet import ParquetFile

        # With a buffer, pages are read as they are needed, however large the row groups are.
        return ParquetFile(self._file, buffer_size=1 << 18, pre_buffer=False)


def read_csv(
    text: str,
    delimiter: str,
    spelling: Spelling,
    width: int,
    columns: Sequence[int],
    numeric: Collection[int],
    *,
    rows: int,
) -> dict[int, Cells] | None:
    """Read `columns`, or return None unless `text` is just `rows` rows of the expected types."""
    from pyarrow import csv

    if '"' in text and text.count('"') % 2:  # Arrow would close the quote without a word
        return None
    coded = pa.dictionary(pa.int32(), pa.string())
    try:
        table = csv.read_csv(
            pa.BufferReader(text.encode()),
            csv.ReadOptions(column_names=[str(column) for column in range(width)]),
            csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            csv.ConvertOptions(
                column_types={str(c): pa.float64() if c in numeric else coded for c in columns},
                include_columns=[str(column) for column in columns],
                null_values=list(spelling.missing),
                decimal_point=spelling.decimal,
            ),
        )
    except ValueError:  # pa.ArrowInvalid, or a delimiter that Arrow does not take
        return None
    if table.num_rows != rows:
        return None
    return {column: _cells(table[str(column)].combine_chunks()) for column in columns}


def _cells(array: pa.Array, *, as_text: bool = False) -> Cells:
    kind, types = array.type, pa.types
    if not as_text and (
        types.is_floating(kind) or types.is_integer(kind) or types.is_boolean(kind)
    ):
        if kind != pa.float64():
            array = array.cast(pa.float64(), safe=False)
        return _to_numpy(array)
    if not types.is_dictionary(kind):
        array = array.dictionary_encode()
    labels = ["" if label is None else str(label) for label in array.dictionary.to_pylist()]
    codes = np.nan_to_num(_to_numpy(array.indices), nan=len(labels))
    return Text([*labels, ""], codes.astype(np.int32))


def _to_numpy(array: pa.Array) -> np.ndarray:
    """Like `array.to_numpy()`, with NaN for null, but without importing pandas."""
    if not array.null_count:
        return np.from_dlpack(array)
    tensor = pa.RecordBatch.from_arrays([array], ["x"]).to_tensor(null_to_nan=True)
    return np.asarray(tensor.to_numpy(), dtype=np.float64).ravel()
