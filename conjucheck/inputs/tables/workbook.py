"""One sheet of an Excel or OpenDocument workbook."""

import zipfile
import zlib
from collections.abc import Collection, Iterator, Sequence
from itertools import batched, islice
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from conjucheck.errors import InputError, did_you_mean
from conjucheck.inputs.files import unreadable
from conjucheck.inputs.tables.base import BLOCK_CELLS, Block, TableOptions
from conjucheck.inputs.tables.grid import SAMPLE_ROWS, Grid, Layout, Record, is_filled
from conjucheck.inputs.tables.workbook_size import refuse_oversized


class Workbook(Grid):
    def __init__(self, file: Path, wanted: Collection[str], options: TableOptions) -> None:
        super().__init__(str(file), options)
        with unreadable(file, "a workbook", zipfile.BadZipFile, zlib.error, RuntimeError):
            refuse_oversized(file)
        with (
            unreadable(file, "a workbook", CalamineError),
            CalamineWorkbook.from_path(file) as book,
        ):
            names = book.sheet_names
            if (chosen := options.get("sheet")) and chosen not in names:
                raise InputError(
                    f"--sheet: expected one of {_listed(names)}, got {chosen!r}."
                    + did_you_mean(chosen, names)
                )
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=False)
                for name in ([chosen] if chosen else names)
            }
        line = options.get("header_line")
        layouts = {
            name: Layout.of(sample, wanted, line)
            for name, sheet in sheets.items()
            if (sample := list(islice(_records(sheet, options.get("last_line")), SAMPLE_ROWS)))
        }
        if not layouts:
            raise InputError(f"{file}: expected a header and rows of data, got no rows.")
        most = max(layout.matches for layout in layouts.values())
        name, *others = (name for name, layout in layouts.items() if layout.matches == most)
        if others:
            raise InputError(
                f"{file}: the data could be on any of the sheets {_listed([name, *others])}. "
                "Choose one with --sheet."
            )
        if len(layouts) > 1:
            self.notes.append(f"{file}: read the sheet {name!r}.")
        self._sheet = sheets[name]
        self.lay_out(layouts[name], options)

    def blocks(self, columns: Sequence[int], as_text: Collection[int] = ()) -> Iterator[Block]:
        every = _records(self._sheet, self.last_line, self.spelling.decimal)
        records = (record for record in every if record.line >= self.first_line)
        last = None
        for rows in batched(records, BLOCK_CELLS // len(self.header)):
            last = rows[-1]
            yield self.block_of(rows, columns, last.line / (self._sheet.total_height + 1))
        if last:
            self.refuse_total(last)


def _records(sheet: CalamineSheet, last_line: int | None, decimal: str = ".") -> Iterator[Record]:
    if not sheet.height:
        return
    for line, row in enumerate(islice(sheet.iter_rows(), last_line), start=1):
        # A number is spelt like those that were typed as text, with digits enough to read it back.
        cells = [
            repr(cell).removesuffix(".0").replace(".", decimal)
            if type(cell) is float
            else str(cell)
            for cell in row
        ]
        if is_filled(cells):
            yield Record(line, cells)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(repr, names))
