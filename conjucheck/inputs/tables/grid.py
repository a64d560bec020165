"""Tables that people lay out by hand, in text or in a spreadsheet: where is the header?"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from conjucheck.errors import InputError
from conjucheck.inputs.spelling import AMBIGUOUS, Spelling, tidy
from conjucheck.inputs.tables.base import Block, Table, TableOptions, Text
from conjucheck.text import counted

SAMPLE_ROWS = 100

_FOOTER = re.compile(r"((grand )?totals?|sum|average|mean):?", re.IGNORECASE)
_EITHER_MARK = (Spelling("."), Spelling(",", thousands=True))


class NoHeaderError(InputError):
    """The table starts with a row of numbers."""


class Record(NamedTuple):
    line: int
    cells: Sequence[str]


@dataclass(frozen=True)
class Layout:
    """The likeliest header among the first records of a table."""

    above: Sequence[Record]
    header: Record
    below: Sequence[Record]
    width: int  # of most records
    matches: int  # how many of the names that the caller wants are in the header

    @classmethod
    def of(cls, sample: Sequence[Record], wanted: Collection[str], line: int | None) -> Self:
        """Choose `line`, else the record with most `wanted` names, else the first full one."""
        widths = Counter(len(record.cells) for record in reversed(sample))
        [(width, _)] = widths.most_common(1)

        def matches(record: Record) -> int:
            names = tidy("\n".join(record.cells)).casefold().split("\n")
            return len(set(map(str.strip, names)).intersection(wanted))

        def merit(position: int) -> tuple[bool, int, bool]:
            record = sample[position]
            filled = len(record.cells) - list(map(str.strip, record.cells)).count("")
            full = 2 * filled > width and width - 1 <= len(record.cells) <= width + 1
            return record.line == line, matches(record), full

        best = max(range(len(sample)), key=merit)
        return cls(sample[:best], sample[best], sample[best + 1 :], width, matches(sample[best]))

    def merit(self) -> tuple[bool, float]:
        """How much this looks like the table that the caller wants, to choose among readings."""
        records = (self.header, *self.below)
        regular = sum(len(record.cells) == self.width for record in records) / len(records)
        found = self.matches > 0 and abs(len(self.header.cells) - self.width) <= 1
        return found, regular if found or self.width > 1 else 0


class Grid(Table):
    """A table of text cells, perhaps under a title, perhaps without a header."""

    first_line: int  # of the data
    last_line: int | None
    sample: Sequence[Record]  # the first rows of data

    def lay_out(self, layout: Layout, options: TableOptions, *, european: bool = False) -> None:
        """Settle the header and the spelling. `european`: a decimal point is no safe default."""
        self.last_line = options.get("last_line")
        line, names = options.get("header_line"), options.get("columns")
        if line is not None and line != layout.header.line:
            raise InputError(f"{self.at(line)}: expected the header (--header-line), got nothing.")
        if line is None and (names or options.get("no_header")):
            self.sample = [*_numbers_at_end(layout.above), layout.header, *layout.below]
            self.first_line = self.sample[0].line
            self.header = [f"x{position + 1}" for position in range(layout.width)]
        else:
            if line is None:
                self._refuse_data_as_header(layout)
            self.sample = layout.below
            self.first_line = layout.header.line + 1
            self.header = self._aligned_header(layout)
        if names:
            if len(names) != len(self.header):
                raise InputError(
                    f"--columns: expected {counted(len(self.header), 'name')}, one for each "
                    f"column of {self.name}, got {len(names)}."
                )
            self.header = [tidy(name) for name in names]
        if layout.above and layout.above[0].line < self.first_line and line is None:
            self.notes.append(f"{self.name}: the table starts on {self.unit} {layout.header.line}.")
        if "decimal" not in options:
            self._infer_spelling(european)

    def block_of(self, records: Iterable[Record], columns: Sequence[int], done: float) -> Block:
        """Collect `columns` from `records`, which must all fit the header."""
        width = len(self.header)
        rows = [record for record in records if is_filled(record.cells)]
        for line, cells in rows:
            if len(cells) != width and (len(cells) < width or is_filled(cells[width:])):
                footer = f"if it is a footer, pass --last-line {line - 1}; "
                raise InputError(
                    f"{self.at(line)}: expected {counted(width, 'cell')} as in the header, got "
                    f"{len(cells)}. Mend the {self.unit}; {footer * (line > self.first_line)}"
                    "if cells are split wrongly, pass --delimiter, or quote those that hold one, "
                    'as in "1,5".'
                )
        return Block(
            places=np.array([line for line, _ in rows], dtype=np.int64),
            cells={column: Text.of([cells[column] for _, cells in rows]) for column in columns},
            done=done,
        )

    def refuse_total(self, last: Record) -> None:
        """A row of totals holds numbers like any other, and would be fitted as an outlier."""
        label = next(cell.strip() for cell in last.cells if cell.strip())
        if self.last_line is not None or not _FOOTER.fullmatch(label):
            return
        if not any(label in record.cells for record in self.sample if record.line < last.line):
            raise InputError(
                f"{self.at(last.line)}: {label!r} looks like a summary of the rows above. Pass "
                f"--last-line {last.line - 1} to leave it out, or --last-line {last.line} to "
                "keep it."
            )

    def _refuse_data_as_header(self, layout: Layout) -> None:
        first = next(iter(_numbers_at_end(layout.above)), layout.header)
        if first is layout.header and (layout.matches or not _is_data(first, layout.below)):
            return
        shown = ", ".join(cell.strip() for cell in first.cells[:3])
        raise NoHeaderError(
            f"{self.at(first.line)}: expected a header, got numbers ({shown}). Name the "
            f"{counted(layout.width, 'column')} with --columns, as in --columns y,x, or pass "
            f"--no-header to call them x1, x2, ...; if this is the header, pass --header-line "
            f"{first.line}."
        )

    def _aligned_header(self, layout: Layout) -> list[str]:
        """The names, allowing for a delimiter that ends each line and for R's row names."""
        names = [tidy(cell) for cell in layout.header.cells]
        while len(names) > layout.width and not names[-1]:
            names.pop()
        longer = [cells for _, cells in layout.below if len(cells) == len(names) + 1]
        if layout.width == len(names) + 1 and any(cells[-1].strip() for cells in longer):
            labels = [cells[0].strip() for cells in longer]
            if _are_row_names(labels):
                self.notes.append(f"{self.name}: the first column is read as row names.")
                return ["", *names]
        return names

    def _infer_spelling(self, european: bool) -> None:
        if not european and not any("," in "".join(row) for _, row in self.sample):
            return
        cells = [(line, cell.strip()) for line, row in self.sample for cell in row]
        if inferred := self.spelling.inferred_from(cell for _, cell in cells):
            self.spelling = inferred
            if inferred.decimal == ",":
                self.notes.append(f"{self.name}: commas are read as decimal marks.")
        elif european:
            for line, cell in cells:
                if AMBIGUOUS.fullmatch(cell):
                    raise InputError(f"{self.at(line)}: {which_mark(cell)}")


def which_mark(cell: str) -> str:
    """The question that a number such as 1,234 raises."""
    return (
        f"the mark in {cell!r} could stand before decimals or between thousands. "
        "Name the decimal mark with --decimal '.' or --decimal ','."
    )


def is_filled(cells: Iterable[str]) -> bool:
    return bool("".join(cells).strip())


def is_number(cell: str) -> bool:
    return any(spelling.number(cell) is not None for spelling in _EITHER_MARK)


def _is_data(record: Record, below: Sequence[Record]) -> bool:
    """Does `record` hold numbers, and no word that stands above a number?"""
    if not any(map(is_number, record.cells)):
        return False
    words = [
        position
        for position, cell in enumerate(record.cells)
        if not is_number(cell) and not Spelling().is_gap(cell)
    ]
    return not any(
        position < len(cells) and is_number(cells[position])
        for _, cells in below
        for position in words
    )


def _numbers_at_end(records: Sequence[Record]) -> Sequence[Record]:
    """The records at the end that are rows of numbers with gaps, and so no title."""
    start = len(records)
    while start and len(records[start - 1].cells) > 1 and _is_sparse_row(records[start - 1]):
        start -= 1
    return records[start:]


def _is_sparse_row(record: Record) -> bool:
    return all(is_number(cell) or Spelling().is_gap(cell) for cell in record.cells)


def _are_row_names(labels: Sequence[str]) -> bool:
    if all(label.isdecimal() for label in labels):
        return bool(np.all(np.diff([float(label) for label in labels]) > 0))
    return len(set(labels)) == len(labels) and not any(map(is_number, labels))
