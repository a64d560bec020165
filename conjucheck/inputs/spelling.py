"""How a table writes its numbers and its missing values."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "\\N"}
)
# Among words these could be a category. Among numbers they cannot.
_MISSING_NUMBER = frozenset({"na", "n.a.", "none", "missing", ".", "-", "--", "\N{EM DASH}"})
_PLAIN_SIGNS = str.maketrans(
    dict.fromkeys("\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}", " ")
    | {"\N{MINUS SIGN}": "-", "\N{FULLWIDTH HYPHEN-MINUS}": "-", "\N{FULLWIDTH FULL STOP}": "."}
)
_THOUSANDS = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([, ']\d{3})+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([. ']\d{3})+(,\d*)?"),
}
# 1,234 and 1.234 are each a little over one in some countries, and over a thousand in others.
AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_ENOUGH_VOTES = 1000


def tidy(text: str) -> str:
    """Remove what no reader would see: padding, and the way that accents are stored."""
    return unicodedata.normalize("NFC", text).strip().strip("\0\ufeff\u200b")


@dataclass(frozen=True)
class Spelling:
    """The conventions of one table."""

    decimal: str = "."
    thousands: bool = False  # is the other mark known to separate thousands?
    missing: frozenset[str] = MISSING

    def inferred_from(self, cells: Iterable[str]) -> Self | None:
        """The marks that most of the telling cells use, or None if no cell tells."""
        readings = [replace(self, decimal=mark) for mark in _THOUSANDS]
        votes: Counter[str] = Counter()
        grouped = set()
        for cell in cells:
            if AMBIGUOUS.fullmatch(cell) or not ("." in cell or "," in cell):
                continue
            for reading in readings:
                if reading.number(cell) is not None:
                    votes[reading.decimal] += 1
                    if cell.count(".") + cell.count(",") > 1:
                        grouped.add(reading.decimal)
            if votes.total() >= _ENOUGH_VOTES:
                break
        if not votes:
            return None
        [(decimal, _)] = votes.most_common(1)
        return replace(self, decimal=decimal, thousands=decimal in grouped)

    def number(self, cell: str) -> float | None:
        """The float64 nearest to what `cell` says, or None if it is not a number."""
        text = tidy(cell).translate(_PLAIN_SIGNS)
        other = "," if self.decimal == "." else "."
        if _THOUSANDS[self.decimal].fullmatch(text) and (
            self.thousands or not AMBIGUOUS.fullmatch(text)
        ):
            text = re.sub(f"[{other} ']", "", text)
        if other in text or "_" in text:  # float() would take 2024_01 for a number
            return None
        try:
            return float(text.replace(",", "."))
        except ValueError:
            return None

    def is_gap(self, cell: str) -> bool:
        """Does `cell` mark a missing value in a column of numbers?"""
        text = tidy(cell)
        return text in self.missing or text.casefold() in _MISSING_NUMBER

    def numbers(self, cells: Sequence[str]) -> tuple[NDArray[np.float64], list[int]]:
        """Convert `cells`, with NaN for a gap. Also list the positions of those that are words."""
        if self.decimal == "." and "_" not in "".join(cells):
            with suppress(ValueError):
                return np.array(cells, dtype=np.float64), []
        values = [self.number(cell) for cell in cells]
        words = [i for i, value in enumerate(values) if value is None and not self.is_gap(cells[i])]
        return np.array(values, dtype=np.float64), words

    @cached_property
    def sentinels(self) -> list[float]:
        """The numbers, such as -999, that stand for a missing value."""
        return [
            value
            for value in map(self.number, self.missing)
            if value is not None and not np.isnan(value)
        ]
