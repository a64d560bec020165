"""Draws with a row for each draw and a column for each variable, CmdStan's among them."""

from collections import Counter
from pathlib import Path

import numpy as np

from conjucheck.checks.sampler.containers import CHAIN_COLUMNS, DRAW_COLUMNS
from conjucheck.errors import InputError
from conjucheck.inputs.draws import stan
from conjucheck.inputs.limits import require_room
from conjucheck.inputs.spelling import AMBIGUOUS, Spelling
from conjucheck.inputs.tables import Table, TableOptions, open_table
from conjucheck.inputs.tables.base import Array, Cells, Indices, Text
from conjucheck.inputs.tables.delimited import Delimited
from conjucheck.inputs.tables.grid import NoHeaderError, which_mark
from conjucheck.text import counted

_WARM_UP = ("warmup", "tune")
_DESCRIPTIVE = {*CHAIN_COLUMNS, *DRAW_COLUMNS, *_WARM_UP}


def read_table(file: Path, budget: int, options: TableOptions) -> Array | dict[str, Array]:
    """A (chain, draw) array for each column, or one (draw, column) array if there is no header."""
    try:
        table = open_table(file, {*CHAIN_COLUMNS, *DRAW_COLUMNS, "lp__", "sigma"}, options, "draws")
    except NoHeaderError:
        return _read_bare(open_table(file, (), options | {"no_header": True}, "draws"), budget)
    columns, places = _numeric_columns(table, budget)
    folded = {name.casefold(): values for name, values in columns.items()}
    chain, draw, warm_up = (
        next((folded[name] for name in names if name in folded), default)
        for names, default in (
            (CHAIN_COLUMNS, np.zeros(len(places))),
            (DRAW_COLUMNS, np.arange(len(places), dtype=np.float64)),
            (_WARM_UP, np.zeros(len(places))),
        )
    )
    kept = np.flatnonzero(warm_up == 0)
    if isinstance(table, Delimited) and "lp__" in columns:
        kept = kept[stan.rows_before_draws(file, options.get("encoding", "utf-8")) :]
    if not len(kept):
        raise InputError(f"{file}: expected draws after the warm-up, got none.")
    order = kept[_by_chain(table, places[kept], chain[kept], draw[kept])]
    variables = [name for name in columns if name.casefold() not in _DESCRIPTIVE]
    return {name: columns.pop(name)[order] for name in variables}


def _read_bare(table: Table, budget: int) -> Array:
    """Rows of numbers alone, as np.savetxt writes them, or under pandas' column numbers."""
    values = np.column_stack(list(_numeric_columns(table, budget)[0].values()))
    if np.isnan(values[0, 0]) and np.array_equal(values[0, 1:], range(values.shape[1] - 1)):
        return values[1:, 1:]
    return values[1:] if np.array_equal(values[0], range(values.shape[1])) else values


class _Column:
    """Collects one column. A gap is kept as NaN, which fails the check."""

    def __init__(self, name: str, spelling: Spelling) -> None:
        self.name, self._spelling = name, spelling
        self.parts: list[Array] = []
        self.first_word: tuple[int, str] | None = None
        self._codes = {"false": 0, "true": 1}

    def add(self, cells: Cells, places: Indices) -> None:
        if not isinstance(cells, Text):
            self.parts.append(cells)
            return
        values, words = self._spelling.numbers(cells.labels)
        for word in words:
            label = cells.labels[word].strip().casefold()
            if self.name.casefold() in CHAIN_COLUMNS:  # a chain may have any name
                self._codes.setdefault(label, 1_000_000 + len(self._codes))
            values[word] = self._codes.get(label, np.nan)
        strays = np.isin(cells.codes, [word for word in words if np.isnan(values[word])])
        if strays.any() and self.first_word is None:
            row = strays.argmax()
            self.first_word = int(places[row]), cells.labels[cells.codes[row]].strip()
        self.parts.append(values[cells.codes])


def _numeric_columns(table: Table, budget: int) -> tuple[dict[str, Array], Indices]:
    """Every named column but those of text alone, and the place of each row."""
    columns = {i: _Column(name, table.spelling) for i, name in enumerate(table.header) if name}
    if not columns:
        raise InputError(f"{table.name}: expected named columns, got none.")
    [(name, times)] = Counter(column.name for column in columns.values()).most_common(1)
    if times > 1:
        raise InputError(f"{table.name}: two columns are called {name!r}.")
    places, rows = [], 0
    for block in table.blocks(list(columns)):
        places.append(block.places)
        rows += len(block.places)
        require_room(budget, rows * len(columns), table.name)
        for position, cells in block.cells.items():
            columns[position].add(cells, block.places)
    if not rows:
        raise InputError(f"{table.name}: expected rows of draws, got none.")

    numeric = {}
    for position in list(columns):
        column = columns.pop(position)
        values = np.concatenate(column.parts)
        if column.first_word is None:
            numeric[column.name] = values
            continue
        place, word = column.first_word
        if AMBIGUOUS.fullmatch(word):
            raise InputError(f"{table.at(place)}: {which_mark(word)}")
        if not np.isnan(values).all():
            raise InputError(
                f"{table.at(place)}: expected a number in column {column.name!r}, "
                f"got {word[:40]!r}."
            )
    return numeric, np.concatenate(places)


def _by_chain(table: Table, places: Indices, chain: Array, draw: Array) -> Indices:
    """The rows as a (chain, draw) grid, however they are sorted."""
    if (unplaced := np.isnan(chain + draw)).any():
        raise InputError(
            f"{table.at(places[unplaced.argmax()])}: expected the numbers of a chain and a draw, "
            "got an empty cell."
        )
    _, starts, counts = np.unique(chain, return_index=True, return_counts=True)
    if counts.min() != counts.max():
        raise InputError(
            f"{table.at(places[starts[counts.argmin()]])}: expected chains of equal length, but "
            f"the one that starts here has {counted(int(counts.min()), 'draw')} and another has "
            f"{counts.max():,}."
        )
    order = np.lexsort((draw, chain)).reshape(len(counts), -1)
    if (repeats := np.diff(draw[order]) == 0).any():
        row = order[:, 1:][repeats][0]
        raise InputError(
            f"{table.at(places[row])}: draw {draw[row]:g} occurs twice in one chain. Expected a "
            "column for each variable, and a column called chain if there are several chains."
        )
    return order
