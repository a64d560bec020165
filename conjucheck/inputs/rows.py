"""From a table's cells to complete rows of numbers and categories, refusing what is in doubt."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, Literal, NoReturn, Self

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
    r"""[-+(]?[$€£¥₹]?\s*-?\d[\d.,'\s]*(e[-+]?\d+)?\s*
        ([-%‰$€£¥₹)] | (?P<unit>(?!st|nd|rd|th)°?[^\W\d]{1,3}))?
    | \d{1,4}[-/.](\d\d?|[a-z]{3})[-/.]\d{1,4}.* | \d{4}-\d\d | \d+:\d\d.*""",
    re.IGNORECASE | re.VERBOSE,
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

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        cells = {
            column: _joined([part.cells[column] for part in parts]) for column in parts[0].cells
        }
        return cls(np.concatenate([part.places for part in parts]), cells)

    def numbers(self, column: Column) -> Array:
        values = self.cells[column]
        assert not isinstance(values, Text)
        return values


class RowReader:
    """Reads the columns that a formula uses, and keeps count of what it drops.

    A column holds numbers or categories throughout, so that the way a file is cut into blocks
    changes nothing. `kinds` fixes that choice beforehand; otherwise the first values make it.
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
        notes = list(self.table.notes)
        if self.dropped:
            dropped = f"dropped {counted(self.dropped, 'row')} with a missing value"
            notes.append(f"{self.table.name}: {dropped}: {self._gaps_text()}.")
        return notes

    def lone_categories(self) -> list[str]:
        """After a pass: a note for each column whose term would vanish without a word."""
        return [
            f"{self.table.name}: column {column.name!r} is {min(labels)[:40]!r} in every row used, "
            "so it has no contrast."
            for column, labels in self.labels.items()
            if len(labels) == 1
        ]

    def refuse_doubtful_categories(self) -> None:
        """After a pass: text that is probably no category needs the user's C(...)."""
        for column, labels in self.labels.items():
            if column in self._settled:
                continue
            start = f"{self.table.name}: column {column.name!r} holds"
            end = f"or write C({quoted(column.name)}) to take its values as categories."
            if measurement := _typical_measurement(labels):
                raise InputError(
                    f"{start} amounts or dates as text, such as {measurement!r}. "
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

        if column not in self.kinds:
            self.kinds[column] = self._kind_of(cells) or self._kind_further_on(column)
        values, words = self.table.spelling.numbers(cells.labels)
        numbers = np.flatnonzero(~np.isnan(self._without_sentinels(values)))
        is_text = self.kinds[column] == "categories"
        if (strays := np.isin(cells.codes, numbers if is_text else words)).any():
            row = strays.argmax()
            self._refuse(column, cells.labels[cells.codes[row]], places[row], not len(numbers))
        if is_text:
            return self._categories(cells)
        return self._finite(column, values[cells.codes], places)

    def _kind_of(self, cells: Cells) -> Kind | None:
        """By the majority of the values, if there are any."""
        if not isinstance(cells, Text):
            return "numbers"
        values, words = self.table.spelling.numbers(cells.labels)
        numbers = np.count_nonzero(~np.isnan(self._without_sentinels(values)))
        if not words and not numbers:
            return None
        plain_words = sum(not is_number(cells.labels[word]) for word in words)
        return "categories" if plain_words > numbers else "numbers"

    def _kind_further_on(self, column: Column) -> Kind:
        """A first block of "None" alone is a category or a gap, depending on what follows."""
        position = self.positions[column]
        kinds = (self._kind_of(block.cells[position]) for block in self.table.blocks([position]))
        return next(filter(None, kinds), "numbers")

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


def _joined(parts: Sequence[Any]) -> Cells:
    if not isinstance(parts[0], Text):
        return np.concatenate(parts)
    labels = Text.of([label for part in parts for label in part.labels])
    starts = accumulate((len(part.labels) for part in parts), initial=0)
    codes = np.concatenate([part.codes + start for part, start in zip(parts, starts, strict=False)])
    return Text(labels.labels, labels.codes[codes])


def _typical_measurement(labels: Collection[str]) -> str | None:
    """One of `labels`, if most are amounts in one unit. 1A, 1B, 2A and 2B are not."""
    by_unit = defaultdict(list)
    for match in filter(None, map(_MEASUREMENT.fullmatch, sorted(labels))):
        by_unit[match["unit"]].append(match[0])
    for unit, alike in by_unit.items():
        if len(alike) > (0.75 if unit else 0.5) * len(labels):
            return alike[0]
    return None


def _spelt_alike(labels: Iterable[str]) -> Sequence[str]:
    """Two labels that differ only in case, spacing, width or a final stop, if there are any."""
    seen: dict[str, str] = {}
    for label in sorted(labels):
        key = "".join(unicodedata.normalize("NFKC", label).casefold().split()).removesuffix(".")
        if key in seen:
            return seen[key], label
        seen[key] = label
    return ()
