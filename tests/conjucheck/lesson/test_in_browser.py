import socket
import sys
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

import conjucheck as cc
from benchmarks.speed._browser import chromium, running_lesson, seconds_to_redraw
from conjucheck import lesson
from tests.conjucheck.report.browsing import assert_fits_and_loads, needs_chromium, watched_page


@pytest.fixture(scope="module")
def address():
    with running_lesson() as address:
        yield address


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def status(address, path, **headers):
    with closing(HTTPConnection(urlsplit(address).netloc, timeout=60)) as connection:
        connection.request("GET", path, headers=headers)
        return connection.getresponse().status


def test_only_the_printed_address_gets_in(address):
    url = urlsplit(address)
    assert url.hostname == "127.0.0.1"
    assert len(url.path) > 30
    assert status(address, url.path) == 200
    assert status(address, "/") == status(address, f"{url.path[:-2]}!/") == 403
    assert status(address, url.path, Origin="null") == 403

    upgrade = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "A" * 22 + "==",
    }
    assert status(address, "/ws?session_id=s_abcdef", **upgrade) == 403
    assert status(address, f"{url.path}ws?session_id=s_abcdef", Origin="null", **upgrade) == 403


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(cc.InputError, match=f"cannot listen on {port}"):
            lesson.serve(port, browser=False)


@needs_chromium
def test_a_student_moves_a_slider_plants_the_bug_and_mends_an_exercise(address, browser):
    with watched_page(browser, address) as page:
        page.set_default_timeout(120_000)
        page.get_by_role("heading", name="Where next").wait_for()
        assert page.locator("[data-panel] img").count() == 7
        assert seconds_to_redraw(page, "update", slider=0) > 0

        page.get_by_role("radio", name="Rasmussen and Williams").click()
        page.locator("[data-panel=square]").get_by_text(
            "\N{GREEK CAPITAL LETTER SIGMA}"
        ).last.wait_for()

        page.get_by_role("switch").last.click()
        page.locator("[data-panel=sampler] .verdict.fail").wait_for()

        hand_in = page.get_by_role("button", name="Grade it")
        hand_in.first.click()
        grade = page.locator("[data-panel=posterior_exercise] .verdict.fail")
        assert "the prior mean is left out" in grade.text_content()

        page.get_by_role("textbox").last.fill(r"S_N (S_0^{-1} m_0 + \beta \Phi^\top t)")
        hand_in.last.click()
        page.locator("[data-panel=latex_exercise] .verdict.pass").wait_for()


@needs_chromium
def test_the_handout_needs_no_marimo_and_no_network(browser, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "marimo", None)
    path = lesson.export(tmp_path / "handout.html")
    assert path.stat().st_size < 3e6
    with watched_page(browser, path.as_uri(), width=360) as page:
        assert_fits_and_loads(page)
        assert [title[0] for title in page.locator("h2").all_text_contents()[:7]] == list("1234567")
        assert page.locator("img").count() >= 10
        assert page.locator(".math").count() > 50
        assert page.locator(".math code").count() == 0
        assert "$" not in page.locator("main").inner_text()
