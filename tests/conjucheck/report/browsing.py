"""A browser page that notes what a reader must never meet."""

from contextlib import contextmanager

import pytest

from benchmarks.speed._browser import CHROMIUM

needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")


@contextmanager
def watched_page(browser, address, width=1100):
    """Open `address`; afterwards insist on no console error, dialog or request to anywhere else."""
    troubles = []

    def note_outside(request):
        if not request.url.startswith((address, "data:", "blob:")):
            troubles.append(request.url)

    page = browser.new_page(viewport={"width": width, "height": 800})
    page.on("console", lambda line: line.type == "error" and troubles.append(line.text))
    page.on("pageerror", lambda error: troubles.append(error))
    page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    page.on("request", note_outside)
    page.goto(address)
    yield page
    page.close()
    assert troubles == []


def assert_fits_and_loads(page):
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert page.evaluate("[...document.images].every(image => image.naturalWidth && image.alt)")
