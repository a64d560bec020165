"""Built code on disk. An entry that is missing, stale, damaged or unwritable only costs time."""

import contextlib
import os
import secrets
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path

from platformdirs import user_cache_path

BUILT_WITH = ("pymc", "pytensor", "numba", "llvmlite", "numpy")


def folder() -> Path:
    chosen = os.environ.get("CONJUCHECK_CACHE_DIR")
    return Path(chosen).expanduser() if chosen else user_cache_path("conjucheck")


def stored(name: str, key: object, build: Callable[[], bytes]) -> bytes:
    """What `build` returns, from the cache if it holds a sound copy for this key."""
    identity = sha256(repr((name, key, _fingerprint())).encode())
    path = folder() / f"{name}-{identity.hexdigest()[:24]}"

    def sealed(content: bytes) -> bytes:
        return sha256(identity.digest() + content).hexdigest().encode() + b"\n" + content

    with contextlib.suppress(OSError):
        entry = path.read_bytes()
        if entry == sealed(content := entry.partition(b"\n")[2]):
            return content
    content = build()
    # Runs that race write the same bytes, each under its own name until the atomic rename.
    partial = path.with_suffix(f".{secrets.token_hex(8)}")
    with contextlib.suppress(OSError):
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            partial.write_bytes(sealed(content))
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    return content


@cache
def installed_version(library: str) -> str:
    return version(library)


@cache
def _fingerprint() -> str:
    """Changes with any library or any source file that the built code comes from."""
    here = Path(__file__).parent
    sources = [here.parent / "literal.py", here.parent / "reduced.py", *sorted(here.glob("*.py"))]
    digest = sha256(repr([installed_version(library) for library in BUILT_WITH]).encode())
    for source in sources:
        digest.update(source.read_bytes())
    return digest.hexdigest()
