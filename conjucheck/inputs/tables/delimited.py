"""CSV and its kin. The csv module reads any block; Arrow reads the plain blocks of large files."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from io import TextIOWrapper
from itertools import islice
from pathlib import Path

import numpy as np

from conjucheck.errors import InputError
from conjucheck.inputs.files import open_text
from conjucheck.inputs.tables.base import Block, TableOptions
from conjucheck.inputs.tables.grid import SAMPLE_ROWS, Grid, Layout, Record, is_filled, is_number

BLOCK_CHARACTERS = 8_000_000
ARROW_CHARACTERS = 200_000  # below this, importing Arrow takes longer than it saves

_DELIMITERS = "\t;|, "  # in order of preference: a comma or a space may stand within a cell
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}
_COMMENT = re.compile(r"#+(\s|$)|```")  # not #N/A, nor a column that is called #
_SPACE_AFTER_QUOTE = re.compile(r'(?<=\S") +(?=[\t;|,]|$)')
_LONGEST_QUOTE = 1_000  # in lines


class Delimited(Grid):
    unit = "line"

    def __init__(self, file: Path, wanted: Collection[str], options: TableOptions) -> None:
        super().__init__(str(file), options)
        self._file = file
        self._encoding = options.get("encoding", "utf-8")
        lines = self._first_lines(options)
        layouts = {
            delimiter: Layout.of(sample, wanted, options.get("header_line"))
            for delimiter in _candidates(options, "".join(lines))
            if (sample := self._sample(lines, delimiter))
        }
        if not layouts:
            raise InputError(f"{file}: expected a header and rows of data, got no rows.")
        self._delimiter = max(layouts, key=lambda delimiter: layouts[delimiter].merit())
        self.lay_out(layouts[self._delimiter], options, european=self._delimiter == ";")

    def blocks(self, columns: Sequence[int], as_text: Collection[int] = ()) -> Iterator[Block]:
        numeric = {c for c in columns if c not in as_text and self._starts_with_numbers(c)}
        last = None
        with open_text(self._file, self._encoding) as (file, share_read):
            for line, count, text in self._pieces(file):
                block = self._plain_block(line, count, text, columns, numeric, share_read())
                if block is None:
                    records = self._records(text.split("\n"), self._delimiter, line, strict=True)
                    block = self.block_of(records, columns, share_read())
                if len(block.places):
                    last = int(block.places[-1]), text.rstrip(" \t\n,;|").rpartition("\n")[2]
                    yield block
        if last:
            for record in self._records([last[1]], self._delimiter, last[0]):
                self.refuse_total(record)

    def _first_lines(self, options: TableOptions) -> list[str]:
        lines: list[str] = []
        rows = -options.get("header_line", 0)
        with open_text(self._file, self._encoding) as (file, _):
            for line in islice(file, options.get("last_line")):
                lines.append(line.removesuffix("\n"))
                rows += bool(line.strip()) and not _COMMENT.match(line)
                if rows > SAMPLE_ROWS:
                    break
        return lines

    def _sample(self, lines: Sequence[str], delimiter: str) -> list[Record]:
        sample = list(self._records(lines, delimiter, 1))
        if sample and sample[0].line > 1 and all(map(is_number, sample[0].cells)):
            # np.savetxt and gnuplot write the header as a comment.
            line = sample[0].line - 1
            for header in self._records([lines[line - 1].lstrip("# `")], delimiter, line):
                if len(header.cells) == len(sample[0].cells):
                    sample.insert(0, header)
        return sample

    def _records(
        self, lines: Iterable[str], delimiter: str, first: int, *, strict: bool = False
    ) -> Iterator[Record]:
        """Split `lines` into cells, leaving out comments and empty rows."""
        quoted = False  # does the next line continue a cell?

        def prepared() -> Iterator[str]:
            nonlocal quoted
            for line in lines:
                if not quoted and _COMMENT.match(line):
                    line = ""
                elif delimiter == " ":
                    line = line.replace("\t", " ").strip()
                elif '" ' in line:
                    line = _SPACE_AFTER_QUOTE.sub("", line)
                quoted = True  # until the reader hands over a record
                yield line + "\n"

        reader = csv.reader(prepared(), delimiter=delimiter, skipinitialspace=True, strict=strict)
        start = first
        try:
            for cells in reader:
                if is_filled(cells):
                    yield Record(start, cells)
                start, quoted = first + reader.line_num, False
        except csv.Error as error:
            raise InputError(
                f'{self.at(start)}: a quotation mark (") is unclosed or misplaced ({error}).'
            ) from None

    def _pieces(self, file: TextIOWrapper) -> Iterator[tuple[int, int, str]]:
        """Cut the data between records: yield each piece's first line, its line count and text."""
        for _ in islice(file, self.first_line - 1):
            pass
        line = self.first_line
        while text := file.read(BLOCK_CHARACTERS) + file.readline():
            if '"' in text and text.count('"') % 2:
                text += "".join(_until_quote_closes(file))
            count = text.count("\n") + (not text.endswith("\n"))
            if self.last_line is not None and line + count > self.last_line:
                count = max(self.last_line - line + 1, 0)
                yield line, count, "\n".join(text.split("\n")[:count])
                return
            yield line, count, text
            line += count

    def _starts_with_numbers(self, column: int) -> bool:
        cells = [cells[column] for _, cells in self.sample if column < len(cells)]
        values, words = self.spelling.numbers(cells)
        return not words and not np.isnan(values).all()

    def _plain_block(
        self,
        line: int,
        count: int,
        text: str,
        columns: Sequence[int],
        numeric: Collection[int],
        done: float,
    ) -> Block | None:
        """Read a piece with Arrow, if it is large and each of its lines is simply one row."""
        if len(text) < ARROW_CHARACTERS or self._needs_care(text):
            return None
        from conjucheck.inputs.tables import arrow

        cells = arrow.read_csv(
            text, self._delimiter, self.spelling, len(self.header), columns, numeric, rows=count
        )
        if cells is None:
            return None
        # An empty row is no row at all, where Arrow sees a row of missing values.
        gaps = [np.isnan(values) for values in cells.values() if isinstance(values, np.ndarray)]
        if np.all(gaps, axis=0).any() and re.search(r'^[ \t,;|"]*\n', text, re.MULTILINE):
            return None
        return Block(np.arange(line, line + count), cells, done)

    def _needs_care(self, text: str) -> bool:
        """Does `text` hold something that Arrow would read otherwise than `_records` does?"""
        if self._delimiter == " " and ("\t" in text or re.search(r"^ |  | $", text, re.MULTILINE)):
            return True
        padded_quote = '"' in text and f'{self._delimiter} "' in text
        return padded_quote or ("#" in text and bool(re.search(r"^#+\s", text, re.MULTILINE)))


def _candidates(options: TableOptions, text: str) -> list[str]:
    if (given := options.get("delimiter")) is None:
        return [d for d in _DELIMITERS if d in text or d == "\t"]  # a tab for a single column
    delimiter = _DELIMITER_NAMES.get(given.lower(), given)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InputError(f"--delimiter: expected one character, 'tab' or 'space', got {given!r}.")
    return [delimiter]


def _until_quote_closes(file: TextIOWrapper) -> Iterator[str]:
    for line in islice(file, _LONGEST_QUOTE):
        yield line
        if line.count('"') % 2:
            return
