"""Replace a report's files together, and never a file that someone else wrote."""

import json
import os
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from conjucheck.errors import InputError

PAGE, RECORD, DRAWS = "index.html", "result.json", "draws.nc"
DRAWS_MARK = "conjucheck_report"  # an attribute at the root of draws.nc

_STAGE, _EARLIER, _LOCK = ".conjucheck-partial", ".conjucheck-earlier", ".conjucheck-lock"
_RECORD_KEYS = {"schema_version", "kind", "verdict", "subject", "summary"}


def is_own_page(path: Path, *roles: str) -> bool:
    """Whether `path` is a page of ours in one of `roles`: "report", "index" or "handout"."""
    with path.open("rb") as page:
        head = page.read(512)
    return any(f'name="generator" content="conjucheck {role}"'.encode() in head for role in roles)


def read_record(path: Path) -> dict[str, Any] | None:
    """The content of a result.json of ours, or None for any other file."""
    try:
        record = json.loads(path.read_bytes())
    except ValueError:
        return None
    return record if isinstance(record, dict) and record.keys() >= _RECORD_KEYS else None


def _is_own_draws(path: Path) -> bool:
    import h5py

    try:
        with h5py.File(path, "r") as file:
            return DRAWS_MARK in file.attrs
    except OSError:  # not HDF5, or cut short
        return False


_IS_OWN: dict[str, Callable[[Path], object]] = {
    PAGE: lambda path: is_own_page(path, "report", "index"),
    RECORD: read_record,
    DRAWS: _is_own_draws,
}


def refuse_stranger(path: Path, is_own: Callable[[Path], object]) -> None:
    """Raise InputError if writing `path` would destroy something that we did not write."""
    nearest = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
    if not nearest.is_dir():
        raise InputError(f"cannot write {path}: expected {nearest} to be a folder, found a file")
    if os.path.lexists(path) and not (path.is_file() and (not path.stat().st_size or is_own(path))):
        raise InputError(
            f"{path} is in the way: conjucheck replaces only what it wrote there for the same "
            "purpose. Move it, or choose another place."
        )


def check_folder(folder: str | os.PathLike[str], *, draws: bool = True) -> None:
    """Raise InputError if a report, with or without `draws`, cannot go into `folder`."""
    for name, is_own in _IS_OWN.items():
        if draws or name != DRAWS:
            refuse_stranger(Path(folder, name), is_own)


def write_report(folder: Path, files: Mapping[str, bytes | memoryview]) -> None:
    """Write a report's `files`, and drop the earlier report's draws if this one has none."""
    draws = folder / DRAWS
    stale = (DRAWS,) if draws.is_file() and _is_own_draws(draws) else ()
    replace_together(folder, files, remove=stale)


def replace_together(
    folder: Path, files: Mapping[str, bytes | memoryview], remove: tuple[str, ...] = ()
) -> None:
    """Put `files` in place and take away `remove`, or on any error leave `folder` as it was.

    Every byte is on the disk before the first rename, so a full disk or a kill during the
    writing touches nothing. The next run clears away what a killed one left.
    """
    from filelock import FileLock

    created = [path for path in (folder, *folder.parents) if not path.exists()]
    stage, lock = folder / _STAGE, folder / _LOCK
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(lock):
            try:
                shutil.rmtree(stage, ignore_errors=True)
                stage.mkdir()
                for name, content in files.items():
                    _write(stage / name, content)
                _swap(folder, stage, list(files), remove)
            finally:
                shutil.rmtree(stage, ignore_errors=True)
                with suppress(OSError):  # on Windows the lock removes its own file
                    lock.unlink()
    except BaseException:
        for path in created:
            with suppress(OSError):
                path.rmdir()
        raise


def _write(path: Path, content: bytes | memoryview) -> None:
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())  # some file systems report a full disk only here


def _swap(folder: Path, stage: Path, names: list[str], remove: tuple[str, ...]) -> None:
    """Rename each file over the old one, so that none is ever missing or cut short.

    No file system renames several files at once. So the earlier ones stay together under second
    names until every new one is in, even across a run that was killed half-way.
    """
    earlier, changed = folder / _EARLIER, dict.fromkeys((*remove, *names))
    if len(changed) == 1:
        (stage / names[0]).replace(folder / names[0])
        return
    if not earlier.exists():
        (stage / _EARLIER).mkdir()
        for name in changed:
            if (folder / name).exists():
                _duplicate(folder / name, stage / _EARLIER / name)
        (stage / _EARLIER).replace(earlier)
    try:
        for name in changed:
            _put(stage / name, folder / name)
    except BaseException:
        for name in {*changed, *(path.name for path in earlier.iterdir())}:
            if name in changed or not (folder / name).exists():
                _put(earlier / name, folder / name)
        earlier.replace(stage / _EARLIER)
        raise
    with suppress(OSError):  # the new report stands, whatever becomes of the old
        earlier.replace(stage / _EARLIER)


def _duplicate(source: Path, target: Path) -> None:
    try:
        target.hardlink_to(source)
    except OSError:  # as on FAT
        shutil.copy2(source, target)


def _put(source: Path, target: Path) -> None:
    """Make `target` what `source` is, which may be absent."""
    if source.exists():
        source.replace(target)
    else:
        target.unlink(missing_ok=True)
