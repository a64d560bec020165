"""The user's function: its parameters, one guarded call of it, and what that call returned."""

import ast
import inspect
import io
import textwrap
import traceback
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from types import EllipsisType
from typing import Any

import numpy as np

from conjucheck.checks.function import names
from conjucheck.checks.mistakes.case import Array
from conjucheck.errors import InputError
from conjucheck.text import printable

_RESHAPERS = {"ravel", "flatten", "squeeze", "reshape", "item", "copy", "float", "asarray"}


@dataclass(frozen=True)
class Returned:
    """One part of a return value."""

    label: str | None  # its key, its attribute, or its variable in the return statement
    source: str  # "key", "attribute" or "position"
    value: Array
    single_precision: bool = False
    blank: bool = False  # a placeholder, such as None


@dataclass(frozen=True)
class Call:
    parts: dict[str, Returned] = field(default_factory=dict)  # by path, such as "[0]" or ".mean"
    raised: str = ""
    changed: tuple[str, ...] = ()  # the parameters whose arrays were written to


class Subject:
    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise InputError(f"f must be a function, got {type(function).__name__}")
        try:
            signature = inspect.signature(function)
        except ValueError:
            raise InputError(f"f must have named parameters, and {function!r} shows none") from None
        self.function = function
        self._inner = function.func if isinstance(function, partial) else function
        self.name = printable(getattr(self._inner, "__name__", type(self._inner).__name__))
        self.docstring = inspect.getdoc(self._inner) or ""
        self.parameters = {
            name: parameter
            for name, parameter in signature.parameters.items()
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
        }
        self.optional = {n for n, p in self.parameters.items() if p.default is not p.empty}
        self.positional_only = [
            n for n, p in self.parameters.items() if p.kind is p.POSITIONAL_ONLY
        ]
        self.takes_keywords = any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values())
        self.variable = self.name if self.name.isidentifier() else "f"  # in code that we print
        self.printed = False

    def call(self, arguments: Mapping[str, Any]) -> Call:
        """Call with copies of the arrays, and keep its prints and warnings to ourselves."""
        given = {k: v.copy() if isinstance(v, np.ndarray) else v for k, v in arguments.items()}
        keywords = dict(given)
        positional = [keywords.pop(n, self.parameters[n].default) for n in self.positional_only]
        sink = io.StringIO()
        try:
            with (
                redirect_stdout(sink),
                redirect_stderr(sink),
                warnings.catch_warnings(action="ignore"),
                np.errstate(all="ignore"),
            ):
                parts = dict(self._parts(self.function(*positional, **keywords), ""))
        except (Exception, SystemExit) as problem:
            code = getattr(inspect.unwrap(self._inner), "__code__", None)
            return Call(raised=describe_exception(problem, code and code.co_filename))
        finally:
            self.printed |= sink.tell() > 0
        changed = (name for name in given if not np.array_equal(given[name], arguments[name]))
        return Call(parts, changed=tuple(changed))

    def _parts(
        self, value: Any, path: str, label: str | None = None, source: str = "position"
    ) -> Iterator[tuple[str, Returned]]:
        if isinstance(value, Mapping) or _is_table(value):
            for key, item in value.items():
                name = f"{label}_{key}" if source == "key" else str(key)
                yield from self._parts(item, f"{path}[{key!r}]", name, "key")
        elif isinstance(value, tuple) and hasattr(value, "_fields"):
            for key, item in zip(value._fields, value, strict=True):
                yield from self._parts(item, f"{path}.{key}", key, "key")
        elif _is_bundle(value) and (source == "position" or isinstance(value, tuple)):
            labels = [] if path else self._labels(len(value))
            for i, item in enumerate(value):
                yield from self._parts(item, f"{path}[{i}]", labels[i] if labels else None)
        elif (numbers := _numbers(value)) is not None:
            label = label if path else next(iter(self._labels(None)), None)
            single = getattr(value, "dtype", None) is not None and "32" in str(value.dtype)
            yield path, Returned(label, source, numbers, single)
        elif label and (value is None or isinstance(value, str | EllipsisType)):
            yield path, Returned(label, source, np.empty(0), blank=True)
        elif source == "position" and not isinstance(value, str | bytes | int | None):
            yield from _attributes(value, path)

    def _labels(self, length: int | None) -> list[str | None]:
        """The variables of the return statements that give a tuple of this length, or no tuple."""
        if length is not None and any(isinstance(value, ast.Call) for value in self._returns):
            return []  # that call may have made the tuple
        found = []
        for value in self._returns:
            items = value.elts if isinstance(value, ast.Tuple | ast.List) else None
            if (None if items is None else len(items)) == length:
                found.append([_variable(item) for item in items or [value]])
        return [each[0] if len(set(each)) == 1 else None for each in zip(*found, strict=True)]

    @cached_property
    def _returns(self) -> list[ast.expr]:
        try:
            (definition,) = ast.parse(textwrap.dedent(inspect.getsource(self._inner))).body
        except (OSError, TypeError, SyntaxError, ValueError):  # no source, or a lambda's line
            return []
        if not isinstance(definition, ast.FunctionDef) or self.name == "<lambda>":
            return []
        return list(_own_returns(definition))


def describe_exception(problem: BaseException, file: str | None) -> str:
    """Return "ValueError at fit.py:12 (its message)", with the last line reached in `file`."""
    frames = traceback.extract_tb(problem.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == file]
    where = f" at {Path(file).name}:{lines[-1]}" if file and lines else ""
    message = textwrap.shorten(str(problem), 200, placeholder=" ...")
    return printable(type(problem).__name__ + where + (f" ({message})" if message else ""))


def _own_returns(node: ast.AST) -> Iterator[ast.expr]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Return) and child.value:
            yield child.value
        elif not isinstance(child, ast.FunctionDef | ast.ClassDef):
            yield from _own_returns(child)


def _variable(node: ast.expr) -> str | None:
    match node:
        case ast.Name(id=name):
            return name
        case ast.Attribute(attr=name) if name != "T":
            return name
        case ast.Call(func=ast.Attribute(value=ast.Name(id="np"), attr=name), args=[inner, *_]):
            return _variable(inner) if name in _RESHAPERS else None
        case ast.Call(func=ast.Attribute(value=inner, attr=name)) if name in _RESHAPERS:
            return _variable(inner)
        case ast.Call(func=ast.Name(id="float"), args=[inner]):
            return _variable(inner)
    return None


def _is_bundle(value: Any) -> bool:
    """Whether a sequence holds several results, and is not itself a vector or a matrix."""
    if isinstance(value, list):
        return any(isinstance(item, np.ndarray) for item in value) or _numbers(value) is None
    return isinstance(value, tuple)


def _is_table(value: Any) -> bool:
    """Whether this is a data frame whose columns are results, and not a labelled matrix."""
    columns = list(getattr(value, "columns", ()))
    named = any(any(names.for_output(str(column))) for column in columns)
    return named and columns != list(getattr(value, "index", ()))


def _numbers(value: Any) -> Array | None:
    if value is None or isinstance(value, str | bytes | bool):
        return None
    try:
        array = np.array(value, dtype=complex)
    except (TypeError, ValueError):
        return None
    return np.where(array.imag == 0, array.real, np.nan)


def _attributes(value: Any, path: str) -> Iterator[tuple[str, Returned]]:
    """The attributes with known names of an object, such as a dataclass or a SciPy distribution."""
    for name in dir(value):
        if name.startswith("_") or not any(names.for_output(name)):
            continue
        with suppress(Exception):  # a property that is undefined for this object
            item, call = getattr(value, name), ""
            if callable(item) and name in ("mean", "var"):
                item, call = item(), "()"
            if (numbers := _numbers(item)) is not None:
                yield f"{path}.{name}{call}", Returned(name, "attribute", numbers)
