"""CSV and its kin. The csv module reads any block; Arrow reads the plain blocks of large files."""

import csv
import re
import sys
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from io import TextIOWrapper
from itertools import filterfalse, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from conjucheck.errors import InputError
from conjucheck.inputs.files import open_text
from conjucheck.inputs.tables.base import Block, TableOptions
from conjucheck.inputs.tables.grid import SAMPLE_ROWS, Grid, Layout, Record, is_filled, is_number
from conjucheck.text import counted

BLOCK_CHARACTERS = 4_000_000
ARROW_CHARACTERS = 200_000  # below this, importing Arrow takes longer than it saves

_DELIMITERS = "\t;|, "  # in order of preference: a comma or a space may stand within a cell
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "whitespace": " "}
_COMMENT = re.compile(r"#+( |$)|```")  # not #N/A, nor a first column that is called #
# A comment or an empty row, with the line feed before it, which is quick to search for.
_NO_ROW = re.compile(r'\n(#+( .*)?|```.*|(?:[^\S\n]|[,;|"])*+)$', re.MULTILINE)
_SPACE_AFTER_QUOTE = re.compile(r'(?<=\S") +(?=[\t;|,]|$)')
_LONGEST_QUOTE = 1_000  # in lines


class _Piece(NamedTuple):
    text: str
    line: int  # the first
    lines: int
    done: float


class Delimited(Grid):
    unit = "line"

    def __init__(self, file: Path, wanted: Collection[str], options: TableOptions) -> None:
        super().__init__(str(file), options)
        self._file = file
        self._encoding = options.get("encoding", "utf-8")
        lines = self._first_lines(options)
        layouts = {
            delimiter: Layout.of(sample, wanted, options.get("header_line"))
            for delimiter in _candidates(options, "".join(filterfalse(_COMMENT.match, lines)))
            if (sample := self._sample(lines, delimiter))
        }
        if not layouts:
            raise InputError(f"{file}: expected a header and rows of data, got no rows.")
        self._delimiter = max(layouts, key=lambda delimiter: layouts[delimiter].merit())
        self.lay_out(layouts[self._delimiter], options, european=self._delimiter == ";")

    def blocks(self, columns: Sequence[int], as_text: Collection[int] = ()) -> Iterator[Block]:
        numeric = {c for c in columns if c not in as_text and self._starts_with_numbers(c)}

        def parse(piece: _Piece) -> tuple[_Piece, Block]:
            records = self._records(_lines(piece.text), self._delimiter, piece.line, strict=True)
            plain = self._plain_block(piece, columns, numeric)
            return piece, plain or self.block_of(records, columns, piece.done)

        last = None
        commented: list[int] = []
        for piece, block in _map_ahead(parse, self._pieces()):
            if "#" in piece.text:
                commented += self._commented_rows(piece)
            if len(block.places):
                last = int(block.places[-1]), piece
                yield block
        if last:
            line, piece = last
            text = next(islice(_lines(piece.text), line - piece.line, None))
            for record in self._records([text], self._delimiter, line):
                self.refuse_total(record)
        if commented:
            note = (
                f"{self.name}: left out {counted(len(commented), 'row')} marked as a comment "
                f"by '# ', from line {commented[0]}."
            )
            self.notes += [note] if note not in self.notes else []

    def _commented_rows(self, piece: _Piece) -> Iterator[int]:
        """The comments that would do as rows. "# 1" may be a label, and the row meant."""
        for position, match in _no_rows("\n" + piece.text):
            if match[2]:
                cells = match[2].split(self._delimiter.strip(" ") or None)
                if len(cells) == len(self.header) and any(map(is_number, cells)):
                    yield piece.line + position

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

    def _pieces(self) -> Iterator[_Piece]:
        """The data, cut between records."""
        line = self.first_line
        with open_text(self._file, self._encoding) as (file, share_read):
            for _ in islice(file, line - 1):
                pass
            while text := file.read(BLOCK_CHARACTERS) + file.readline():
                if '"' in text and text.count('"') % 2:
                    text += "".join(_until_quote_closes(file))
                count = text.count("\n") + (not text.endswith("\n"))
                if self.last_line is not None and line + count > self.last_line:
                    count = max(self.last_line - line + 1, 0)
                    yield _Piece("\n".join(islice(_lines(text), count)), line, count, 1.0)
                    return
                yield _Piece(text, line, count, share_read())
                line += count

    def _starts_with_numbers(self, column: int) -> bool:
        cells = [cells[column] for _, cells in self.sample if column < len(cells)]
        values, words = self.spelling.numbers(cells)
        return not words and not np.isnan(values).all()

    def _plain_block(
        self, piece: _Piece, columns: Sequence[int], numeric: Collection[int]
    ) -> Block | None:
        """Read a piece with Arrow, if it is large and each of its lines is simply one row."""
        text, places = piece.text, np.arange(piece.lines) + piece.line
        if len(text) <= (0 if "pyarrow" in sys.modules else ARROW_CHARACTERS):
            return None
        if '"' in text and f'{self._delimiter} "' in text:
            return None  # Arrow knows no space before a quoted cell
        text, end, kept, left_out = "\n" + text, 0, [], []
        for position, match in _no_rows(text):
            kept.append(text[end : match.start()])
            left_out.append(position)
            end = match.end()
        text = "".join([*kept, text[end:]])[1:]
        places = np.delete(places, [position for position in left_out if position < piece.lines])
        if self._delimiter == " ":
            if '"' in text:
                return None
            text = "\n".join(" ".join(row.split()) for row in _lines(text))
        from conjucheck.inputs.tables.arrow import read_csv

        cells = read_csv(
            text,
            self._delimiter,
            self.spelling,
            len(self.header),
            columns,
            numeric,
            rows=len(places),
        )
        return None if cells is None else Block(places, cells, piece.done)


def _candidates(options: TableOptions, text: str) -> list[str]:
    if (given := options.get("delimiter")) is None:
        return [d for d in _DELIMITERS if d in text or d == "\t"]  # a tab for a single column
    delimiter = _DELIMITER_NAMES.get(given.lower(), given)
    if len(delimiter) != 1 or delimiter in '"\r\n':
        raise InputError(f"--delimiter: expected one character, 'tab' or 'space', got {given!r}.")
    return [delimiter]


def _no_rows(text: str) -> Iterator[tuple[int, re.Match[str]]]:
    """The lines that hold no row, counted from 0, in a text that starts with a line feed."""
    position = start = 0
    for match in _NO_ROW.finditer(text):
        position += text.count("\n", start, match.start())
        start = match.start()
        yield position, match


def _lines(text: str) -> Iterator[str]:
    """Split only when asked to, and only at line feeds."""
    yield from text.split("\n")


def _map_ahead[T, U](function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """Like `map`, but working on the next items while the caller is busy with this one."""
    pending: deque[Future[U]] = deque()
    with ThreadPoolExecutor(1) as pool:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _until_quote_closes(file: TextIOWrapper) -> Iterator[str]:
    for line in islice(file, _LONGEST_QUOTE):
        yield line
        if line.count('"') % 2:
            return
