"""Headless Chromium and a running lesson, for the timings and for the tests."""

import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@contextmanager
def chromium() -> Iterator[Any]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_QUIET.split())


@contextmanager
def running_lesson() -> Iterator[str]:
    """The address of a lesson, which must then stop cleanly on Ctrl-C."""
    command = [sys.executable, "-m", "conjucheck", "lesson", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout is not None
            yield server.stdout.readline().split()[-1]
            server.send_signal(signal.SIGINT)
            if status := server.wait(20):
                raise RuntimeError(f"the lesson ended with status {status}")
        finally:
            server.kill()


def seconds_to_redraw(page: Any, panel: str, slider: int, key: str = "ArrowRight") -> float:
    """Press `key` on the page's slider of that number; time it until the panel's figure changes."""
    page.get_by_role("slider").nth(slider).focus()
    page.evaluate(
        """panel => {
            const figure = () => document.querySelector(`[data-panel=${panel}] img`);
            const before = figure().src;
            window.redrawn = new Promise((done, fail) => {
                setTimeout(fail, 30000, "the figure did not change");
                addEventListener("keydown", ({timeStamp}) => {
                    const look = () => figure()?.complete && figure().src !== before
                        ? done(performance.now() - timeStamp) : setTimeout(look, 4);
                    look();
                }, {once: true, capture: true});
            });
        }""",
        panel,
    )
    page.keyboard.press(key)
    return float(page.evaluate("window.redrawn")) / 1000
