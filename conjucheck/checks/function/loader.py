"""A function from a file, named as FILE.py:NAME."""

import io
import runpy
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from functools import reduce
from pathlib import Path
from typing import Any

from conjucheck.checks.function.check import run_check
from conjucheck.checks.function.request import SKIP, Request, Returns
from conjucheck.checks.function.result import FunctionResult
from conjucheck.checks.function.subject import Subject, describe_exception
from conjucheck.errors import InputError, did_you_mean
from conjucheck.problem import Problem

_MODULE = "conjucheck_subject"


def check_file(
    spec: str,
    *,
    inputs: Mapping[str, str] | None = None,
    returns: Iterable[str] | None = None,
    require: Iterable[str] = (),
    problem: Problem | None = None,
    intercept: bool = False,
    seed: int | None = 0,
) -> FunctionResult:
    """`check_function` with the options as a command line spells them.

    Each item of `returns` is KEY or NAME=KEY, and the key "none" stands for None.
    """
    subject = Subject(load_function(spec))
    mapped = {name: _key(text) for name, text in (inputs or {}).items()}
    request = Request.of(subject, mapped, _returns(returns), require, intercept, seed, spec)
    with _beside(_split(spec)[0]):
        return run_check(subject, request, problem)


def load_function(spec: str) -> Callable[..., Any]:
    """Run the file as a module, so not its `__main__` block, and return its function NAME.

    NAME may be dotted, and may be left out of a file that defines one public function.
    """
    path, name = _split(spec)
    if not path.is_file():
        raise InputError(f"expected FILE.py:NAME, but {str(path)!r} is not a file")
    try:
        with _beside(path), redirect_stdout(io.StringIO()):
            namespace = runpy.run_path(str(path), run_name=_MODULE)
    except (Exception, SystemExit) as problem:
        raise InputError(
            f"loading {path} raised {describe_exception(problem, str(path))}"
        ) from None
    defined = [
        key
        for key, value in namespace.items()
        if callable(value) and getattr(value, "__module__", "") == _MODULE and key[0] != "_"
    ]
    listed = f"It defines {', '.join(defined) or 'no function'}."
    if not name and len(defined) != 1:
        raise InputError(f"name the function, as in {path}:NAME. {listed}")
    first, *rest = (name or defined[0]).split(".")
    try:
        function: Callable[..., Any] = reduce(getattr, rest, namespace[first])
    except (KeyError, AttributeError):
        raise InputError(f"{path} has no {name!r}.{did_you_mean(name, defined)} {listed}") from None
    if not callable(function):
        raise InputError(f"{name!r} in {path} is not a function but {type(function).__name__}")
    return function


def _split(spec: str) -> tuple[Path, str]:
    file, colon, name = spec.rpartition(":")
    if not colon or not name.replace(".", "_").isidentifier():  # no name, or a drive letter
        return Path(spec.removesuffix(":")), ""
    return Path(file), name


@contextmanager
def _beside(path: Path) -> Iterator[None]:
    """Let the file import its neighbours and see no arguments, as when it is run as a script."""
    search, arguments = sys.path, sys.argv
    sys.path, sys.argv = [str(path.resolve().parent), *search], [str(path)]
    try:
        yield
    finally:
        sys.path, sys.argv = search, arguments


def _key(text: str) -> str | None:
    return None if text.strip().lower() == SKIP else text.strip()


def _returns(items: Iterable[str] | None) -> Returns:
    split = [item.rpartition("=") for item in items or ()]
    if not any(equals for _, equals, _ in split):
        return [_key(key) for _, _, key in split]
    return {name.strip() or place: _key(key) for place, (name, _, key) in enumerate(split)}
