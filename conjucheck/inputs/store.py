"""Parsed rows, kept for further passes: in memory while they are few, then in a temporary file."""

import pickle
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from conjucheck.inputs.formula import Column
from conjucheck.inputs.rows import Rows

_BYTES_IN_MEMORY = 64_000_000


class Store:
    def __init__(self, file: IO[bytes], batches: Iterable[Rows]) -> None:
        self._file = file
        self._offsets = [
            (self._put(rows.places), {column: self._put(c) for column, c in rows.cells.items()})
            for rows in batches
        ]

    def rows(self, columns: Collection[Column]) -> Iterator[Rows]:
        """The batches again, with `columns` only."""
        for places, cells in self._offsets:
            yield Rows(self._get(places), {column: self._get(cells[column]) for column in columns})

    def _put(self, value: object) -> int:
        offset = self._file.tell()
        pickle.dump(value, self._file, protocol=pickle.HIGHEST_PROTOCOL)
        return offset

    def _get(self, offset: int) -> Any:
        self._file.seek(offset)
        return pickle.load(self._file)


@contextmanager
def stored(batches: Iterable[Rows]) -> Iterator[Store]:
    """The temporary file has no name, so not even a killed run leaves it behind."""
    with SpooledTemporaryFile(_BYTES_IN_MEMORY) as file:
        yield Store(file, batches)
