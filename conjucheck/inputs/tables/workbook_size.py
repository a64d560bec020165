"""How large a workbook is, before it is read.

The reader takes memory for every cell of a sheet's rectangle, filled or not, and ends the process
if there is none. One stray key press in a sheet's far corner is enough for that.
"""

import re
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from conjucheck.errors import InputError
from conjucheck.inputs.limits import MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES

_SHEET = re.compile(r"xl/worksheets/[^/]+\.xml")
_DECLARED_END = re.compile(rb'<(?:\w+:)?dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')


def refuse_oversized(file: Path) -> None:
    if not zipfile.is_zipfile(file):
        return  # an .xls, whose sheets hold 17 million cells at most, or no workbook at all
    with zipfile.ZipFile(file) as packed:
        if (size := sum(part.file_size for part in packed.infolist())) > MAX_WORKBOOK_BYTES:
            raise InputError(
                f"{file} unpacks to {size:,} bytes; the limit for a workbook is "
                f"{MAX_WORKBOOK_BYTES:,}. Save the table as CSV or Parquet."
            )
        for part in filter(_SHEET.fullmatch, packed.namelist()):
            with packed.open(part) as xml:
                # The declared size spares a search, but it counts cells that are only formatted.
                if 0 < _extent(_DECLARED_END.findall(xml.read(4096)))[0] <= MAX_SHEET_CELLS:
                    continue
                xml.seek(0)
                cells, corner = _extent(_filled_cells(xml))
            if cells > MAX_SHEET_CELLS:
                raise InputError(
                    f"{file}: a sheet spans {cells:,} cells, from A1 to {corner}; the limit is "
                    f"{MAX_SHEET_CELLS:,}. Clear any stray cell far from the table (Ctrl-End "
                    "leads there), or save the table as CSV or Parquet."
                )


def _filled_cells(xml: IO[bytes]) -> Iterator[tuple[bytes, bytes]]:
    piece = b""
    while more := xml.read(1 << 20):
        piece = piece[-200:] + more  # a tag may lie across two pieces
        yield from _FILLED_CELL.findall(piece)


def _extent(cells: Iterable[tuple[bytes, bytes]]) -> tuple[int, str]:
    """The size and the far corner of the rectangle from A1 that holds `cells`."""
    letters, height = b"", 0
    for column, row in cells:
        if (len(column), column) > (len(letters), letters):
            letters = column
        height = max(height, int(row))
    width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(letters[::-1]))
    return width * height, f"{letters.decode()}{height}"
