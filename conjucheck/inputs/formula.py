"""Ties a formula to a table's columns.

formulaic evaluates a formula as Python. So that a column's name is never read as code, nor hides
a function, each one is replaced here by a placeholder before formulaic sees the formula.
"""

import keyword
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import NamedTuple

from conjucheck.errors import InputError, did_you_mean
from conjucheck.inputs.limits import MAX_COLUMNS, MAX_NESTING
from conjucheck.inputs.spelling import tidy
from conjucheck.inputs.tables.base import Table

_WORD = r"""[^\s`'"~+\-*/:^|&%<>=!,()\[\]{}]+"""
_TOKEN = re.compile(
    rf"""`(?P<backticked>[^`]*)`
    |Q\(\s*(?P<mark>['"])(?P<quoted>.*?)(?P=mark)\s*\)
    |(?P<literal>'[^']*'|"[^"]*"|%in%|(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?(?!{_WORD}))
    |(?P<function>{_WORD})(?=\s*\(|\s*=(?!=))
    |(?P<word>{_WORD})
    |\S""",
    re.VERBOSE,
)
_CONSTANT = re.compile(r"(np|contr)\.\w+|True|False|None|Treatment|Sum|Helmert|Diff|Poly")
_PLACEHOLDER = re.compile(r"__c\d+__")
_ATOM = rf"(?:{_PLACEHOLDER.pattern}|[01.])"
_SUM_OF_COLUMNS = re.compile(rf"({_PLACEHOLDER.pattern})~([-+]?{_ATOM}(?:[-+]{_ATOM})*)")


class Column(NamedTuple):
    name: str
    as_category: bool = False  # the formula wraps it in C(...)


@dataclass(frozen=True)
class SumOfColumns:
    """A formula such as y ~ a + b - 1. On numbers it needs neither formulaic nor pandas."""

    response: Column
    predictors: Sequence[Column]
    intercept: bool


class Formula:
    """A formula whose names have been found in a table."""

    def __init__(self, text: str, table: Table, *, exclude: str | None = None) -> None:
        """`exclude` names a column that a dot does not stand for."""
        self.text = text
        self.columns: dict[str, Column] = {}  # by placeholder
        self._placeholders: dict[Column, str] = {}
        self._table = table
        tokens = list(self._tokens())
        if tokens.count("~") != 1 or "~" in (tokens[0], tokens[-1]):
            raise self.error("expected a response, a ~ and predictors, as in 'y ~ x1 + x2'.")
        if max(accumulate((t in "([{") - (t in ")]}") for t in tokens)) > MAX_NESTING:
            raise self.error(f"brackets may nest at most {MAX_NESTING} deep.")
        left = {self.columns[t].name for t in tokens[: tokens.index("~")] if t in self.columns}
        others = [n for n in table.header if n not in {"", *left, exclude}] if "." in tokens else []
        self._dot = [self._placeholder(find_column(table, name)) for name in others]
        if len(self._dot) > MAX_COLUMNS:
            raise self.too_wide(len(self._dot))
        self.sum_of_columns = self._as_sum("".join(tokens))
        spelt_out = {".": f"({' + '.join(self._dot) or '1'})", "^": "**"}  # I(x^2), as in R
        self.code = "".join(spelt_out.get(token, token) for token in tokens)

    def columns_in(self, code: str) -> dict[str, Column]:
        """The columns that a piece of `self.code` uses, by placeholder."""
        return {found: self.columns[found] for found in _PLACEHOLDER.findall(code)}

    def restore(self, code: str) -> str:
        """Put the columns' names back into a term, a weight's name or a message."""

        def name(match: re.Match[str]) -> str:
            column = self.columns.get(match[0], Column(match[0]))
            before, after = code[match.start() - 1 : match.start()], code[match.end() :][:1]
            return column.name if before in ":`" and after in ":[`" else quoted(column.name)

        return _PLACEHOLDER.sub(name, code)

    def error(self, message: str) -> InputError:
        shown = self.text if len(self.text) <= 120 else self.text[:117] + "..."
        return InputError(f"Formula {shown!r}: {self.restore(message)}")

    def too_wide(self, columns: int) -> InputError:
        return self.error(
            f"it expands to {columns:,} columns or more; the limit is {MAX_COLUMNS:,}."
        )

    def _tokens(self) -> Iterator[str]:
        text = tidy(self.text)
        matches = list(_TOKEN.finditer(text))
        for i, match in enumerate(matches):
            name = _name_in(match)
            if match["word"] == "pi" and self._is_pi(text[: match.start()]):
                yield "np.pi"
                continue
            if name is None or (match["word"] and self._is_constant(name)):
                yield match[0]
                continue
            before = [m[0] for m in matches[max(i - 2, 0) : i]]
            after = matches[i + 1] if i + 1 < len(matches) else None
            self._refuse_unquoted_name(text[match.start() :], name, match)
            if after and (_name_in(after) or after["function"]):
                raise self.error(f"expected an operator such as + between {name} and {after[0]}.")
            wrapped = before == ["C", "("] and after is not None and after[0] in ",)"
            yield self._placeholder(find_column(self._table, name), as_category=wrapped)

    def _is_constant(self, word: str) -> bool:
        return word == "." or (bool(_CONSTANT.fullmatch(word)) and word not in self._table.header)

    def _is_pi(self, before: str) -> bool:
        """Within a function's brackets, pi is the number, unless a column has that name."""
        inside = before.count("(") > before.count(")")
        return inside and "pi" not in map(str.casefold, self._table.header)

    def _refuse_unquoted_name(self, rest: str, word: str, match: re.Match[str]) -> None:
        """Catch `fixed acidity` or `weight-kg` typed without backticks."""
        if match["word"] and word not in self._table.header:
            for name in self._table.header:
                if len(name) > len(word) and rest.casefold().startswith(name.casefold()):
                    raise self.error(
                        f"write the column {name!r} in backticks, as `{name}`. In a shell, put "
                        "the formula in single quotes."
                    )

    def _placeholder(self, position: int, *, as_category: bool = False) -> str:
        column = Column(self._table.header[position], as_category)
        placeholder = self._placeholders.setdefault(column, f"__c{len(self._placeholders)}__")
        self.columns[placeholder] = column
        return placeholder

    def _as_sum(self, code: str) -> SumOfColumns | None:
        if not (match := _SUM_OF_COLUMNS.fullmatch(code)):
            return None
        terms = {"1": True}
        for sign, atom in re.findall(rf"([-+]?)({_ATOM})", match[2]):
            adds = (sign != "-") != (atom == "0")
            for term in {".": self._dot, "0": ["1"]}.get(atom, [atom]):
                if adds:
                    terms.setdefault(term, True)
                else:
                    terms.pop(term, None)
        predictors = [self.columns[term] for term in terms if term != "1"]
        return SumOfColumns(self.columns[match[1]], predictors, intercept="1" in terms)


def names_in(formula: str) -> set[str]:
    """The words of `formula` that may be names of columns."""
    if not isinstance(formula, str):
        raise InputError(f"formula: expected text such as 'y ~ x', got {formula!r}.")
    return {name for match in _TOKEN.finditer(tidy(formula)) if (name := _name_in(match))} - {"."}


def find_column(table: Table, name: str) -> int:
    """The position of the one column called `name`; failing that, so called but for case."""
    name = tidy(name)
    found = [i for i, other in enumerate(table.header) if other == name]
    if not found:
        found = [i for i, other in enumerate(table.header) if other.casefold() == name.casefold()]
        if len(found) == 1:
            note = f"{table.name}: {name!r} is read as the column {table.header[found[0]]!r}."
            table.notes += [note] if note not in table.notes else []
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(
            f"{table.name}: columns {found[0] + 1} and {found[1] + 1} are both called {name!r}. "
            "Rename one, in the file or with --header-line and --columns."
        )
    named = [other for other in table.header if other]
    listed = ", ".join(repr(other[:60]) for other in named[:20]) + ", ..." * (len(named) > 20)
    raise InputError(
        f"{table.name} has no column {name!r}.{did_you_mean(name, named)} Its columns are {listed}."
    )


def quoted(name: str) -> str:
    """`name` as a formula must spell it."""
    plain = name.replace(".", "_").isidentifier() and not keyword.iskeyword(name)
    return name if plain else f"`{name}`"


def _name_in(token: re.Match[str]) -> str | None:
    return token["backticked"] or token["quoted"] or token["word"]
