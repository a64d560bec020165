"""From a table's cells to complete rows of numbers and categories, refusing what is in doubt."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from conjucheck.errors import InputError
from conjucheck.inputs.formula import Column, quoted
from conjucheck.inputs.limits import MAX_COLUMNS
from conjucheck.inputs.spelling import AMBIGUOUS, tidy
from conjucheck.inputs.tables.base import Array, Block, Cells, Indices, Table, Text
from conjucheck.inputs.tables.grid import is_number, which_mark
from conjucheck.text import counted

type Kind = Literal["numbers", "categories"]
type Progress = Callable[[float], None]  # gets the share of a table read so far

# Text that is seldom meant as a category: $12, 12%, 12 kg, (12.5), 2024-01-31, 12:30.
_MEASUREMENT = re.compile(
    r"[-+(]?[$€£¥₹]?\s*-?\d[\d.,' \xa0]*(e[-+]?\d+)?\s*([-%‰$€£¥₹)]|(?!st|nd|rd|th)°?[^\W\d]{1,3})?"
    r"|\d{1,4}[-/.](\d\d?|[a-z]{3})[-/.]\d{1,4}\b.*|\d{4}-\d\d|\d+:\d\d.*",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Rows:
    """Rows without a gap."""

    places: Indices  # the line or row number of each
    cells: Mapping[Column, Cells]

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, which: slice | Indices | NDArray[np.bool]) -> Self:
        return type(self)(
            self.places[which],
            {
                column: Text(c.labels, c.codes[which]) if isinstance(c, Text) else c[which]
                for column, c in self.cells.items()
            },
        )

    def numbers(self, column: Column) -> Array:
        values = self.cells[column]
        assert not isinstance(values, Text)
        return values


class RowReader:
    """Reads the columns that a formula uses, and keeps count of what it drops.

    A column holds numbers or categories throughout, so that the way a file is cut into blocks
    changes nothing. `kinds` fixes that choice beforehand; otherwise the first value makes it.
    """

    def __init__(
        self, table: Table, positions: Mapping[Column, int], kinds: Mapping[Column, Kind]
    ) -> None:
        self.table = table
        self.positions = positions
        self.kinds: dict[Column, Kind] = {c: "categories" for c in positions if c.as_category}
        self.kinds |= kinds
        self._settled = set(self.kinds)
        self.used = self.dropped = 0
        self.labels: dict[Column, set[str]] = {}  # that occur in the rows used
        self._gaps: Counter[str] = Counter()

    def read(self, progress: Progress | None = None) -> Generator[Rows, None, None]:
        """One pass over the table, which must hold at least one complete row."""
        self.used = self.dropped = 0
        self._gaps.clear()
        as_text = {p for c, p in self.positions.items() if self.kinds.get(c) == "categories"}
        for block in self.table.blocks(sorted(set(self.positions.values())), as_text):
            if rows := self._complete_rows(block):
                yield rows
            if progress:
                progress(block.done)
        if not self.used:
            came = f"a missing value in each: {self._gaps_text()}" if self.dropped else "none"
            raise InputError(f"{self.table.name}: expected rows of data, got {came}.")

    def notes(self) -> list[str]:
        """What the user should know about the last pass."""
        if not self.dropped:
            return list(self.table.notes)
        dropped = f"dropped {counted(self.dropped, 'row')} with a missing value"
        return [*self.table.notes, f"{self.table.name}: {dropped}: {self._gaps_text()}."]

    def refuse_doubtful_categories(self) -> None:
        """After a pass: text that is probably no category needs the user's C(...)."""
        for column, labels in self.labels.items():
            if column in self._settled:
                continue
            start = f"{self.table.name}: column {column.name!r} holds"
            end = f"or write C({quoted(column.name)}) to take its values as categories."
            measurements = sorted(filter(_MEASUREMENT.fullmatch, labels))
            if 2 * len(measurements) > len(labels):
                raise InputError(
                    f"{start} amounts or dates as text, such as {measurements[0]!r}. "
                    f"Save them as plain numbers, {end}"
                )
            if twins := _spelt_alike(labels):
                raise InputError(
                    f"{start} both {twins[0]!r} and {twins[1]!r}. Spell them the same, {end}"
                )

    def _gaps_text(self) -> str:
        gaps = (+self._gaps).most_common()
        more = ", ..." if len(gaps) > 5 else ""
        return ", ".join(f"{count:,} in {name!r}" for name, count in gaps[:5]) + more

    def _complete_rows(self, block: Block) -> Rows:
        cells = {
            column: self._converted(column, block.cells[position], block.places)
            for column, position in self.positions.items()
        }
        gaps = {
            column.name: values.codes < 0 if isinstance(values, Text) else np.isnan(values)
            for column, values in cells.items()
        }
        self._gaps.update({name: int(np.count_nonzero(gap)) for name, gap in gaps.items()})
        rows, incomplete = Rows(block.places, cells), np.any(list(gaps.values()), axis=0)
        if incomplete.any():
            rows = rows[~incomplete]
        self.used += len(rows)
        self.dropped += len(block.places) - len(rows)
        for column, values in rows.cells.items():
            if isinstance(values, Text):
                self._collect_labels(column, values)
        return rows

    def _collect_labels(self, column: Column, text: Text) -> None:
        labels = self.labels.setdefault(column, set())
        labels.update(
            text.labels[code] for code in np.flatnonzero(np.bincount(text.codes)).tolist()
        )
        if len(labels) > MAX_COLUMNS:
            self.refuse_doubtful_categories()
            raise InputError(
                f"{self.table.name}: column {column.name!r} has over {MAX_COLUMNS:,} different "
                f"values, and each would become a weight. The limit is {MAX_COLUMNS:,} weights."
            )

    def _converted(self, column: Column, cells: Cells, places: Indices) -> Cells:
        """Numbers with NaN for a gap, or tidy text with the code -1 for a gap."""
        if not isinstance(cells, Text):
            self.kinds.setdefault(column, "numbers")
            return self._finite(column, cells, places)
        if self.positions[column] in self.table.categories:
            self._settled.add(column)
            self.kinds.setdefault(column, "categories")
        if column in self._settled and self.kinds[column] == "categories":
            return self._categories(cells)

        values, words = self.table.spelling.numbers(cells.labels)
        numbers = np.flatnonzero(~np.isnan(self._without_sentinels(values)))
        if column not in self.kinds and (words or len(numbers)):
            plain_words = sum(not is_number(cells.labels[word]) for word in words)
            self.kinds[column] = "categories" if plain_words > len(numbers) else "numbers"
        is_text = self.kinds.get(column) == "categories"
        if (strays := np.isin(cells.codes, numbers if is_text else words)).any():
            row = strays.argmax()
            self._refuse(column, cells.labels[cells.codes[row]], places[row], not len(numbers))
        if is_text:
            return self._categories(cells)
        return self._finite(column, values[cells.codes], places)

    def _without_sentinels(self, values: Array) -> Array:
        sentinels = self.table.spelling.sentinels
        return np.where(np.isin(values, sentinels), np.nan, values) if sentinels else values

    def _finite(self, column: Column, values: Array, places: Indices) -> Array:
        values = self._without_sentinels(values)
        if (infinite := np.isinf(values)).any():
            row = infinite.argmax()
            raise InputError(
                f"{self.table.at(places[row])}: expected a finite number in column "
                f"{column.name!r}, got {values[row]}. Mend the cell, or pass "
                f"--missing={values[row]} to drop such rows."
            )
        return values

    def _categories(self, text: Text) -> Text:
        labels = [tidy(label) for label in text.labels]
        missing = self.table.spelling.missing
        codes = [-1 if label in missing else code for code, label in enumerate(labels)]
        return Text(labels, np.array(codes, dtype=np.int32)[text.codes])

    def _refuse(self, column: Column, cell: str, place: np.integer, all_text: bool) -> NoReturn:
        cell, name = tidy(cell), column.name
        start = f"{self.table.at(place)}: "
        if self.kinds[column] == "numbers" and AMBIGUOUS.fullmatch(cell):
            raise InputError(start + which_mark(cell))
        if self.kinds[column] == "categories":
            raise InputError(
                f"{start}column {name!r} holds text, but here the number {cell!r}. Mend the "
                f"column, mark missing values with --missing, or write C({quoted(name)}) to take "
                "all its values as categories."
            )
        fixes = ["Mend the cell", f"pass --missing={cell[:40]!r} to drop such rows"]
        if is_number(cell):
            fixes[1] = "name the decimal mark with --decimal"
        elif all_text and not self.used:
            raise InputError(
                f"{start}expected numbers in column {name!r}, got text such as {cell[:40]!r}."
            )
        if column not in self._settled:
            fixes.append(f"write C({quoted(name)}) to take the column's values as categories")
        raise InputError(
            f"{start}expected a number in column {name!r}, got {cell[:40]!r}. "
            f"{', '.join(fixes[:-1])}, or {fixes[-1]}."
        )


def _spelt_alike(labels: Iterable[str]) -> Sequence[str]:
    """Two labels that differ only in case, spacing, width or a final stop, if there are any."""
    seen: dict[str, str] = {}
    for label in sorted(labels):
        key = "".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")
        if key in seen:
            return seen[key], label
        seen[key] = label
    return ()
