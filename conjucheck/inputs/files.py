"""Opening a user's file, with its failures put in the user's terms."""

import bz2
import codecs
import gzip
import lzma
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from io import TextIOWrapper
from pathlib import Path
from typing import Any

from conjucheck.errors import InputError, did_you_mean

type FilePath = str | os.PathLike[str]

_DECOMPRESSORS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


def existing_file(path: FilePath) -> Path:
    """Return `path` if it is a regular file with something in it."""
    file = Path(path).expanduser()
    if not file.exists():
        neighbours = []
        with suppress(OSError):
            neighbours = [neighbour.name for neighbour in file.parent.iterdir()]
        raise InputError(f"{file}: no such file.{did_you_mean(file.name, neighbours)}")
    if not file.is_file():
        came = "a folder" if file.is_dir() else "a pipe or a device, which cannot be read twice"
        raise InputError(f"{file}: expected a file, got {came}.")
    if not file.stat().st_size:
        raise InputError(f"{file} is empty.")
    return file


@contextmanager
def unreadable(file: Path, expected: str, *errors: type[Exception]) -> Iterator[None]:
    """Report the `errors` of a library's reader as a fault of `file`."""
    faults: tuple[type[Exception], ...] = (OSError, *errors)
    try:
        yield
    except InputError:
        raise
    except faults as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise InputError(f"{file} cannot be read as {expected}: {cause.rstrip('.')}.") from error


@contextmanager
def open_text(file: Path, encoding: str) -> Iterator[tuple[TextIOWrapper, Callable[[], float]]]:
    """Yield the text of `file`, and a function that tells which share of it has been read."""
    try:
        "".encode(encoding)
        codec = codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"--encoding: expected a name such as cp1252, got {encoding!r}.") from None
    decompress = _DECOMPRESSORS.get(file.suffix.lower())
    with (
        unreadable(file, "text", EOFError, lzma.LZMAError, zlib.error),
        file.open("rb") as raw,
        TextIOWrapper(
            decompress(raw) if decompress else raw, "utf-8-sig" if codec == "utf-8" else codec
        ) as text,
    ):
        size = file.stat().st_size
        try:
            yield text, lambda: raw.tell() / size
        except UnicodeError:
            raise InputError(
                f"{file} is not {encoding} text. Name its encoding, as in --encoding cp1252 "
                "or --encoding utf-16, or save it as UTF-8."
            ) from None
