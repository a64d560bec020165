"""What every kind of table offers: a header, and its rows in blocks of bounded size."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self, TypedDict

import numpy as np
from numpy.typing import NDArray

from conjucheck.errors import InputError
from conjucheck.inputs.spelling import MISSING, Spelling

type Array = NDArray[np.float64]
type Indices = NDArray[np.integer]

BLOCK_CELLS = 1_000_000


class TableOptions(TypedDict, total=False):
    """What settles an ambiguous file. Each has a command-line option of the same name."""

    delimiter: str  # one character, "tab" or "space"
    decimal: str  # "." or ","; the other mark then separates thousands
    encoding: str
    header_line: int  # counted from 1
    last_line: int
    no_header: bool  # the columns are then x1, x2, ...
    columns: Sequence[str]  # names for a file without a header, or in place of `header_line`'s
    missing: Sequence[str]  # further marks of a missing value
    not_missing: Sequence[str]  # usual marks that are categories here, such as NA
    sheet: str


class Text(NamedTuple):
    """A column of text. Row i holds `labels[codes[i]]`."""

    labels: Sequence[str]
    codes: Indices

    @classmethod
    def of(cls, cells: Sequence[str]) -> Self:
        labels: dict[str, int] = {}
        codes = [labels.setdefault(cell, len(labels)) for cell in cells]
        return cls(list(labels), np.array(codes, dtype=np.int32))


type Cells = Array | Text


@dataclass(frozen=True)
class Block:
    """Consecutive rows of some columns, as the source has them."""

    places: Indices  # the line or row number of each
    cells: Mapping[int, Cells]  # by the column's position
    done: float  # the share of the source read so far


class Table(ABC):
    """A source of rows that can be read any number of times."""

    unit = "row"  # what `Block.places` counts

    def __init__(self, name: str, options: TableOptions) -> None:
        self.name = name
        self.header: Sequence[str] = ()
        self.notes: list[str] = []  # choices made in reading it
        self.categories: dict[int, Sequence[str]] = {}  # of columns that declare them, in order
        decimal = options.get("decimal", ".")
        if decimal not in {".", ","}:
            raise InputError(f"--decimal: expected '.' or ',', got {decimal!r}.")
        missing = MISSING.union(options.get("missing", ())).difference(
            options.get("not_missing", ())
        )
        self.spelling = Spelling(decimal, thousands="decimal" in options, missing=missing)

    @abstractmethod
    def blocks(self, columns: Sequence[int], as_text: Collection[int] = ()) -> Iterator[Block]:
        """Read `columns`. Any but those in `as_text` may come already converted to numbers."""

    def at(self, place: int | np.integer) -> str:
        """Return "cars.csv, line 34"."""
        return f"{self.name}, {self.unit} {place}"
