"""A progress bar on standard error that leaves no trace, and none where nobody watches."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class Bar:
    def __init__(self, display: Any = None) -> None:
        self._display = display
        self._task = display.add_task("", total=None) if display else None

    @property
    def visible(self) -> bool:
        return self._display is not None

    def start(self, description: str, total: int | None) -> None:
        if self._display:
            self._display.reset(self._task, description=description, total=total)

    def advance(self, amount: int) -> None:
        if self._display:
            self._display.advance(self._task, amount)


@contextmanager
def progress_bar(show: bool | None = None) -> Iterator[Bar]:
    """`show=None` shows the bar on a terminal only."""
    if not (sys.stderr.isatty() if show is None else show):
        yield Bar()
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(console=console, transient=True, redirect_stdout=False) as display:
        yield Bar(display)
