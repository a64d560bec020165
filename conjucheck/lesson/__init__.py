"""A lesson on conjugacy: live in the browser, as a handout, or as source to adapt."""

import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from conjucheck.errors import InputError
from conjucheck.report import files

__all__ = ["copy", "export", "serve"]

type Place = str | os.PathLike[str]

_COURSE = Path(__file__).with_name("course")
_SOURCES = ("notebook.py", "panels.py", "text.md")


def serve(port: int | None = None, browser: bool = True, *, source: Place | None = None) -> None:
    """Serve the lesson on loopback, at a secret address, until Ctrl-C.

    `source` is a folder made by `copy`. Needs the `lesson` extra.
    """
    from conjucheck.lesson.server import run

    run(_source(source) / "notebook.py", port, browser)


def export(path: Place, *, source: Place | None = None) -> Path:
    """Write the lesson as one offline HTML file. It replaces only an earlier handout."""
    path, folder = Path(path), _source(source)
    files.refuse_stranger(path, lambda page: files.is_own_page(page, "handout"))
    from conjucheck.lesson.handout import handout

    with nullcontext() if source is None else _blaming(folder / "panels.py"):
        page = handout(folder)
    files.replace_together(path.parent, {path.name: page})
    return path


def copy(folder: Place) -> Path:
    """Copy the lesson's source into `folder`, for a teacher to adapt. Nothing is overwritten."""
    folder = Path(folder)
    if taken := [name for name in _SOURCES if os.path.lexists(folder / name)]:
        raise InputError(
            f"{folder} already holds {', '.join(taken)}, and a copy overwrites nothing. "
            "Choose another folder."
        )
    files.refuse_stranger(folder / _SOURCES[0], lambda _: False)
    files.replace_together(folder, {name: (_COURSE / name).read_bytes() for name in _SOURCES})
    return folder


def _source(folder: Place | None) -> Path:
    if folder is None:
        return _COURSE
    if missing := [name for name in _SOURCES if not Path(folder, name).is_file()]:
        raise InputError(f"source: expected a copy of the lesson, but {folder} lacks {missing[0]}")
    return Path(folder).absolute()


@contextmanager
def _blaming(panels: Path) -> Iterator[None]:
    """An error that arises in a teacher's own panels is bad input, at its line there."""
    try:
        yield
    except Exception as error:
        places = [(f.filename, f.lineno) for f in traceback.extract_tb(error.__traceback__)]
        if isinstance(error, SyntaxError):
            places.append((error.filename or "", error.lineno))
        if not (lines := [line for file, line in places if Path(file) == panels]):
            raise
        raise InputError(f"{panels}, line {lines[-1]}: {type(error).__name__}: {error}") from error
