"""Rows to a design matrix through formulaic, the same for every chunk and for new rows.

formulaic learns levels and transforms from the first data that it sees. Here it is first given
each whole column that a transform needs, and then a few rows that between them hold every level.
"""

import ast
import gc
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from math import prod
from typing import Any

import numpy as np
import pandas as pd
from formulaic import ModelSpec
from formulaic.errors import DataMismatchWarning
from formulaic.transforms import stateful_transform
from formulaic.utils.stateful_transforms import stateful_eval

from conjucheck.errors import InputError, did_you_mean
from conjucheck.inputs.formula import Column, Formula
from conjucheck.inputs.limits import MAX_COLUMNS
from conjucheck.inputs.rows import RowReader, Rows
from conjucheck.inputs.store import Store
from conjucheck.inputs.tables.base import Array, Table, Text
from conjucheck.inputs.terms import FUNCTIONS, Terms, explained

type Level = str | int | float


class Levels:
    """The categories of one column, in the order that makes the first one the reference."""

    def __init__(self, column: Column, reader: RowReader) -> None:
        self._name = column.name
        labels, table = reader.labels[column], reader.table
        self._numeric = all(table.spelling.number(label) is not None for label in labels)
        found = {self._level(label, table) for label in labels}
        declared = [
            self._level(c, table) for c in table.categories.get(reader.positions[column], ())
        ]
        order = dict.fromkeys(level for level in (*declared, *sorted(found)) if level in found)
        self._codes = {level: code for code, level in enumerate(order)}

    def __len__(self) -> int:
        return len(self._codes)

    def categorical(self, text: Text, rows: Rows, table: Table) -> Any:
        known = [self._codes.get(self._level(label, table), -1) for label in text.labels]
        codes = np.array(known, dtype=np.int32)[text.codes]
        if (codes < 0).any():
            label = text.labels[text.codes[codes.argmin()]]
            raise InputError(
                f"{table.at(rows.places[codes.argmin()])}: column {self._name!r} has the category "
                f"{label!r}, which the training data do not have."
                + did_you_mean(label, map(str, self._codes))
            )
        return pd.Categorical.from_codes(codes, categories=list(self._codes))

    def _level(self, label: str, table: Table) -> Level:
        """Numbers sort as numbers, and 4 and 4.0 are one level."""
        if not self._numeric or (number := table.spelling.number(label)) is None:
            return label
        return int(label) if label.isdecimal() else int(number) if number.is_integer() else number


class Encoding:
    """What was learnt from the training rows in `store`, which `reader` has read."""

    def __init__(self, formula: Formula, terms: Terms, reader: RowReader, store: Store) -> None:
        self._formula, self._store, self._table = formula, store, reader.table
        self._levels = {column: Levels(column, reader) for column in reader.labels}
        self._state: dict[str, Any] = {}
        for code in terms.stateful:
            self._learn_transform(code)

        self._sizes = {
            code: (len(self._levels[column]), True)
            for code, column in formula.columns.items()
            if column in self._levels
        }
        used = formula.columns_in(f"{terms.response} {terms.predictors}")
        first = self._frame(next(store.rows(used.values()))[:1], self._table)
        witnesses = [first]
        for code in terms.expressions:
            witnesses += self._measure(code, first)
        self._check_width(terms)

        frame = pd.concat(witnesses, ignore_index=True)
        self._response, self._predictors = (
            self._spec(side, frame) for side in (terms.response, terms.predictors)
        )
        self.names = tuple(map(formula.restore, self._predictors.column_names))
        self.response_name, *more = map(formula.restore, self._response.column_names or [""])
        if more or not self.response_name or self._sizes.get(str(terms.response), (1, False))[1]:
            raise formula.error(
                f"expected one column of numbers as response, got {terms.response}."
            )

    def design(self, rows: Rows, table: Table) -> Array:
        return self._matrix(self._predictors, rows, table)

    def response(self, rows: Rows, table: Table) -> Array:
        return self._matrix(self._response, rows, table)[:, 0]

    def _frame(self, rows: Rows, table: Table, code: str | None = None) -> Any:
        columns = self._formula.columns if code is None else self._formula.columns_in(code)
        series = {
            name: self._levels[column].categorical(c, rows, table) if isinstance(c, Text) else c
            for name, column in columns.items()
            if (c := rows.cells.get(column)) is not None
        }
        return pd.DataFrame(series, index=range(len(rows)), copy=False)

    def _frames(self, code: str) -> Iterator[Any]:
        for rows in self._store.rows(self._formula.columns_in(code).values()):
            yield self._frame(rows, self._table)

    def _evaluate(self, code: str, frame: Any, functions: Mapping[str, Any] = FUNCTIONS) -> Any:
        with self._quietly():
            return stateful_eval(code, {**functions, **frame}, None, self._state, None)

    def _learn_transform(self, code: str) -> None:
        outermost = ast.parse(code, mode="eval").body
        is_poly = isinstance(outermost, ast.Call) and code.rfind("poly(") == 0
        functions = FUNCTIONS | ({"poly": _learn_poly} if is_poly else {})
        self._evaluate(code, pd.concat(self._frames(code), ignore_index=True), functions)

    def _measure(self, code: str, first: Any) -> list[Any]:
        """Record the size of a factor. For categories, return rows that hold every level."""
        value = self._evaluate(code, first)
        metadata = getattr(value, "__formulaic_metadata__", None)
        if metadata is None or metadata.kind.value != "categorical":
            width = len(value) if isinstance(value, dict) else prod(np.shape(value)[1:])
            self._sizes[code] = width, False
            return []
        seen: set[object] = set()
        witnesses = []
        for frame in self._frames(code):
            values = pd.Series(np.asarray(self._evaluate(code, frame).__wrapped__))
            if values.isna().any():
                raise self._formula.error(f"{code} is not defined for every row.")
            new = values[~values.duplicated() & ~values.isin(seen)]
            seen.update(new)
            if len(seen) > MAX_COLUMNS:
                raise self._formula.too_wide(len(seen))
            if len(new):
                own = frame.iloc[new.index].reset_index(drop=True)
                witnesses.append(first.iloc[[0] * len(new)].reset_index(drop=True).assign(**own))
        self._sizes[code] = len(seen), True
        return witnesses

    def _check_width(self, terms: Terms) -> None:
        """Count from below, before any matrix exists: a term of categories spans all its cells."""
        sizes = [[self._sizes.get(f.expr, (1, False)) for f in t.factors] for t in terms.predictors]
        widest = max((prod(size for size, _ in term) for term in sizes), default=0)
        reduced = sum(prod(size - is_category for size, is_category in term) for term in sizes)
        if max(widest, reduced) > MAX_COLUMNS:
            raise self._formula.too_wide(max(widest, reduced))

    def _spec(self, side: Iterable[Any], frame: Any) -> Any:
        spec = ModelSpec(side, transform_state=self._state, output="numpy", na_action="ignore")
        with self._quietly():
            return spec.get_model_matrix(frame, context=FUNCTIONS).model_spec

    def _matrix(self, spec: Any, rows: Rows, table: Table) -> Array:
        frame = self._frame(rows, table, str(spec.formula))
        with self._quietly():
            matrix = spec.get_model_matrix(frame, context=FUNCTIONS).__wrapped__
            return np.asarray(matrix, dtype=np.float64)

    @contextmanager
    def _quietly(self) -> Iterator[None]:
        """log(0) is reported later, with its row. An unknown level must not become zeros."""
        with explained(self._formula), np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("error", DataMismatchWarning)
            gc.collect(1)  # formulaic leaves each chunk in reference cycles
            try:
                yield
            except DataMismatchWarning as warning:
                unknown = str(warning).partition("): ")[2].partition(". They")[0]
                raise self._formula.error(
                    f"the categories {unknown} are not among its levels."
                ) from None


@stateful_transform  # type: ignore[untyped-decorator]
def _learn_poly(x: Sequence[float], degree: int = 1, raw: bool = False, _state: Any = None) -> None:
    """Fill in the state of formulaic's `poly` from three vectors, where it holds 2 x degree."""
    if raw:
        return
    values = np.asarray(x, dtype=np.float64)
    if len(np.unique(values[:1000])) <= degree and len(np.unique(values)) <= degree:
        raise ValueError(f"poly of degree {degree} needs more than {degree} different values")
    alpha, norms = _state.setdefault("alpha", {}), _state.setdefault("norms2", {})
    before, current = np.zeros_like(values), np.ones_like(values)
    for k in range(degree + 1):
        norms[k] = np.sum(current**2)
        alpha[k] = np.sum(values * current**2) / norms[k]
        before *= -norms[k] / norms.get(k - 1, 1.0)
        before += (values - alpha[k]) * current
        before, current = current, before
