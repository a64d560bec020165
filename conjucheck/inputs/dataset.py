"""A table and a formula as a regression: Phi and t, in chunks of bounded size."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from conjucheck.errors import InputError
from conjucheck.inputs.formula import Column, Formula, SumOfColumns, find_column, names_in
from conjucheck.inputs.limits import MAX_COLUMNS, MAX_VALUES
from conjucheck.inputs.rows import Kind, Progress, RowReader, Rows
from conjucheck.inputs.tables import Table, TableOptions, open_table
from conjucheck.inputs.tables.base import Array, Indices
from conjucheck.inputs.tables.grid import NoHeaderError
from conjucheck.progress import Bar
from conjucheck.text import counted

if TYPE_CHECKING:
    from conjucheck.inputs.terms import Terms

CHUNK_VALUES = 3_000_000

_BAR_STEPS = 1000
_SHARED_WITH_NEW_ROWS = {"encoding", "decimal", "missing", "not_missing"}


class Encoder(Protocol):
    names: tuple[str, ...]
    response_name: str

    def design(self, rows: Rows, table: Table) -> Array: ...
    def response(self, rows: Rows, table: Table) -> Array: ...


class Chunk(NamedTuple):
    Phi: Array
    t: Array
    noise_sd: Array | None
    x: Array | None  # the one numeric column behind Phi, if there is just one


@dataclass(frozen=True)
class NewRows:
    """Rows to predict at, with the training data's encoding."""

    Phi: Array
    noise_sd: Array | None
    x: Array | None
    unit: str  # "line" or "row"
    places: Indices
    notes: Sequence[str]


class Dataset:
    """Use `open_dataset`."""

    def __init__(
        self,
        data: Any,
        text: str,
        noise_column: str | None,
        options: TableOptions,
        bar: Bar,
        stack: ExitStack,
    ) -> None:
        self._options, self._bar = options, bar
        self.table = table = open_table(data, names_in(text), options, "data")
        self._noise = None
        if noise_column is not None:
            self._noise = Column(table.header[find_column(table, noise_column)])
        self.formula = formula = Formula(text, table, exclude=self._noise and self._noise.name)
        numeric = [self._noise] if self._noise else []
        if simple := formula.sum_of_columns:
            response, self._inputs = [simple.response], list(simple.predictors)
            numeric += response
        else:
            response, self._inputs = self._terms.columns()
        columns = [*response, *self._inputs, *numeric]
        self.reader = self._reader(table, columns, dict.fromkeys(numeric, "numbers"))

        # The first complete rows show which columns hold text, and so whether one pass will do.
        reading = stack.enter_context(closing(self._read()))
        first_pass = chain([next(reading)], reading)
        self._encoder: Encoder
        self._passes: Iterator[Iterable[Rows]]
        if simple and not self.reader.labels:
            self._encoder = _Columns(simple)
            self._passes = chain([first_pass], (self._read() for _ in count()))
        else:
            from conjucheck.inputs.encoding import Encoding
            from conjucheck.inputs.store import stored

            terms, store = self._terms, stack.enter_context(stored(first_pass))
            self.reader.refuse_doubtful_categories()
            bar.start("Learning the encoding", None)
            self._encoder = Encoding(formula, terms, self.reader, store)
            self._passes = (self._tracked(store.rows(columns)) for _ in count())
        self.names = self._encoder.names
        if not self.names:
            raise formula.error("expected at least one predictor or an intercept.")
        if self.names.count("Intercept") > 1:
            raise formula.error(
                "the table has an Intercept column of its own. Start the predictors with 0 +."
            )
        if len(self.names) > MAX_COLUMNS:
            raise formula.too_wide(len(self.names))
        only = len(self._inputs) == 1 and self.reader.kinds[self._inputs[0]] == "numbers"
        self._x = self._inputs[0] if only else None

    def chunks(self) -> Iterator[Chunk]:
        """One pass over the training rows."""
        for rows in self._bounded(next(self._passes)):
            t = self._encoder.response(rows, self.table)
            self._require_finite(t[:, None], [self._encoder.response_name], rows, self.table)
            Phi, noise_sd = self._design(rows, self.table), self._noise_sd(rows, self.table)
            yield Chunk(Phi, t, noise_sd, self._x and rows.numbers(self._x))

    def whole(self) -> Chunk:
        """All the training rows at once."""
        chunks, values = [], 0
        for chunk in self.chunks():
            values += chunk.Phi.size
            if max(values, self.reader.used * len(self.names)) > MAX_VALUES:
                raise InputError(
                    f"{self.table.name}: the design matrix would hold over {MAX_VALUES:,} values, "
                    "the limit for a check. `conjucheck fit` takes any number of rows."
                )
            chunks.append(chunk)
        Phi, t, noise_sd, x = zip(*chunks, strict=True)
        return Chunk(np.concatenate(Phi), np.concatenate(t), _joined(noise_sd), _joined(x))

    def new_rows(self, data: Any) -> NewRows:
        """Encode the rows of another table. It needs a header, and no response."""
        shared: Any = {k: v for k, v in self._options.items() if k in _SHARED_WITH_NEW_ROWS}
        try:
            table = open_table(data, [column.name for column in self._inputs], shared, "predict")
        except NoHeaderError:
            raise InputError(
                f"{data}: expected a header above the new rows, got numbers."
            ) from None
        columns = list(self._inputs)
        if self._noise and self._noise.name in table.header:
            columns.append(self._noise)
        if not columns:
            raise self.formula.error("it has no predictor, so new rows have nothing to tell.")
        reader = self._reader(table, columns, {c: self.reader.kinds[c] for c in columns})
        batches = list(self._bounded(reader.read()))
        if reader.used * len(self.names) > MAX_VALUES:
            raise InputError(
                f"{table.name}: {counted(reader.used, 'row')} of {len(self.names):,} columns "
                f"pass the limit of {MAX_VALUES:,} values. Predict them in parts."
            )
        return NewRows(
            Phi=np.concatenate([self._design(rows, table) for rows in batches]),
            noise_sd=_joined([self._noise_sd(rows, table) for rows in batches]),
            x=_joined([self._x and rows.numbers(self._x) for rows in batches]),
            unit=table.unit,
            places=np.concatenate([rows.places for rows in batches]),
            notes=reader.notes(),
        )

    def basis(self, x: Array) -> Array:
        """Phi at other values of the one numeric column behind it."""
        assert self._x is not None
        values = np.asarray(x, dtype=np.float64)
        return self._encoder.design(Rows(np.arange(len(values)), {self._x: values}), self.table)

    @cached_property
    def _terms(self) -> "Terms":
        from conjucheck.inputs.terms import Terms

        return Terms(self.formula)

    @staticmethod
    def _reader(table: Table, columns: Iterable[Column], kinds: dict[Column, Kind]) -> RowReader:
        return RowReader(table, {c: find_column(table, c.name) for c in columns}, kinds)

    def _progress(self, description: str) -> Progress:
        self._bar.start(description, _BAR_STEPS)
        shown = 0

        def advance_to(share: float) -> None:
            nonlocal shown
            self._bar.advance(int(share * _BAR_STEPS) - shown)
            shown = int(share * _BAR_STEPS)

        return advance_to

    def _read(self) -> Generator[Rows, None, None]:
        return self.reader.read(self._progress("Reading"))

    def _tracked(self, batches: Iterable[Rows]) -> Iterator[Rows]:
        progress, done = self._progress("Encoding"), 0
        for rows in batches:
            yield rows
            done += len(rows)
            progress(done / self.reader.used)

    def _bounded(self, batches: Iterable[Rows]) -> Iterator[Rows]:
        """Regroup rows into chunks that are worth a call, yet small however wide they expand."""
        step = max(CHUNK_VALUES // max(len(self.names), 8), len(self.names))
        waiting: list[Rows] = []
        for rows in batches:
            waiting.append(rows)
            if sum(map(len, waiting)) >= step // 2:
                group, waiting = Rows.joined(waiting), []
                yield from (group[start : start + step] for start in range(0, len(group), step))
        if waiting:
            yield Rows.joined(waiting)

    def _design(self, rows: Rows, table: Table) -> Array:
        Phi = self._encoder.design(rows, table)
        self._require_finite(Phi, self.names, rows, table)
        return Phi

    def _noise_sd(self, rows: Rows, table: Table) -> Array | None:
        if not self._noise or self._noise not in rows.cells:
            return None
        sd = rows.numbers(self._noise)
        if sd.min() <= 0:
            raise InputError(
                f"{table.at(rows.places[sd.argmin()])}: expected a positive noise sd in column "
                f"{self._noise.name!r}, got {sd.min():g}."
            )
        return sd

    @staticmethod
    def _require_finite(values: Array, names: Sequence[str], rows: Rows, table: Table) -> None:
        if not np.isfinite(values).all():
            row, column = np.argwhere(~np.isfinite(values))[0]
            raise InputError(
                f"{table.at(rows.places[row])}: expected a finite value of {names[column]}, got "
                f"{values[row, column]}. Change the formula, or remove the {table.unit}."
            )


class _Columns:
    """The encoding of a sum of numeric columns: they are the design matrix."""

    def __init__(self, formula: SumOfColumns) -> None:
        self._formula = formula
        self.names = ("Intercept",) * formula.intercept + tuple(c.name for c in formula.predictors)
        self.response_name = formula.response.name

    def design(self, rows: Rows, table: Table) -> Array:
        ones = [np.ones(len(rows))] * self._formula.intercept
        return np.array([*ones, *map(rows.numbers, self._formula.predictors)]).T

    def response(self, rows: Rows, table: Table) -> Array:
        return rows.numbers(self._formula.response)


@contextmanager
def open_dataset(
    data: Any, formula: str, noise_column: str | None, options: TableOptions, bar: Bar
) -> Iterator[Dataset]:
    """Read as much of `data` as it takes to know the weights. Within the block, read the rest."""
    with ExitStack() as stack:
        yield Dataset(data, formula, noise_column, options, bar, stack)


def _joined(parts: Sequence[Array | None]) -> Array | None:
    present = [part for part in parts if part is not None]
    return np.concatenate(present) if present else None
