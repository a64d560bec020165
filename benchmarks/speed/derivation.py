"""The derivation checker, on a page and on ten, sound and with an error. It has no peer."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.speed import Row, best_of, process
from conjucheck.derivation import check_derivation

PAGE = (Path(__file__).parents[2] / "docs/mathematics.md").read_text(encoding="utf-8")
SLIP = PAGE.replace(r"w + w^\top h", r"w - 2 w^\top h")


def measure() -> Iterator[Row]:
    assert SLIP != PAGE
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "notes.md"
        for pages in (1, 10):
            for status, last in enumerate((PAGE, SLIP)):
                path.write_text(PAGE * (pages - 1) + last, encoding="utf-8")
                steps = len(check_derivation(path).steps)
                work = f"Derivation of {steps} steps, {('sound', 'one wrong')[status]}"
                command = ("-m", "conjucheck", "derivation", str(path), "--no-report")
                for door, run in (
                    ("Python", partial(check_derivation, path)),
                    ("command line", partial(process, *command, status=status)),
                ):
                    yield Row(work, door, best_of(run), max_seconds=2.0 * pages)
