import base64
import dataclasses
import json
import math
import re
from xml.etree import ElementTree

import arviz as az
import numpy as np
import pytest

import conjucheck as cc
from benchmarks.speed._browser import chromium
from conjucheck.derivation import check_derivation_text
from conjucheck.report import write_index
from conjucheck.report.pages import number
from tests.conjucheck.report.browsing import assert_fits_and_loads, needs_chromium, watched_page
from tests.conjucheck.report.cases import AWKWARD_NAMES, CASES

DERIVATION = r"""
$$S_N^{-1} = S_0^{-1} + \beta \Phi^\top \Phi$$
$$m_N = S_N (S_0^{-1} m_0 - \beta \Phi^\top t)$$
$$m_N = \unknown{\text{<img src=x onerror=alert(1)>}}$$
"""


def forgets_the_prior_mean(Phi, t, m0, S0, beta):
    S_N = np.linalg.inv(np.linalg.inv(S0) + beta * Phi.T @ Phi)
    return {"m_N": beta * S_N @ Phi.T @ t, "S_N": S_N}


@pytest.fixture(scope="module")
def results():
    return {name: make() for name, make in CASES.items()} | {
        "function": cc.check_function(forgets_the_prior_mean),
        "derivation #1?": check_derivation_text(DERIVATION, notation="bishop"),
    }


@pytest.fixture(scope="module")
def folder(results, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    for name, result in results.items():
        assert result.save_report(folder / name) == folder / name / "index.html"
    write_index(folder)
    return folder


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


def html_of(folder, name):
    return (folder / name / "index.html").read_text(encoding="utf-8")


def words_in_plots(html):
    """The text of each plot, by its title. Parsing also shows that each is well-formed."""
    found = re.findall(r'base64,([^"]+)" alt="([^"]+)"', html)
    trees = {title: ElementTree.fromstring(base64.b64decode(svg)) for svg, title in found}
    return {title: [t.text for t in tree.findall(".//{*}text")] for title, tree in trees.items()}


@pytest.mark.parametrize(
    ("name", "plots"),
    [
        ("pass", 7),
        ("awkward-names", 7),
        ("one-weight-one-chain", 4),
        ("200-weights", 7),
        ("no-moments", 7),
        ("nan-draws", 7),
        ("only-nan", 2),
        ("stuck-no-rows", 7),
        ("bare-far-from-zero", 5),
        ("no-draws", 2),
    ],
)
def test_every_posterior_gets_a_small_page_its_record_and_its_draws(results, folder, name, plots):
    result, html = results[name], html_of(folder, name)
    assert len(words_in_plots(html)) == html.count("<figcaption>") == plots
    assert len(html.encode()) < 3e6
    assert json.loads((folder / name / "result.json").read_bytes()) == result.to_dict()
    assert (folder / name / "draws.nc").exists() == (result.draws is not None)
    if result.draws is not None:
        with az.from_netcdf(folder / name / "draws.nc") as saved:
            np.testing.assert_array_equal(saved.posterior["w"], result.draws.posterior["w"])


def test_the_summary_is_what_arviz_says_of_the_saved_draws(folder):
    with az.from_netcdf(folder / "pass" / "draws.nc") as saved:
        expected = az.summary(saved, ci_kind="eti", ci_prob=0.95, round_to="none")
        expected["ess_tail"] = az.ess(saved, method="tail", prob=(0.05, 0.95))["w"].values
    table = html_of(folder, "pass").partition("ArviZ summary")[2]
    columns = re.findall("<th>(.*?)</th>", table)
    shown = np.array(re.findall("<td>(.*?)</td>", table), dtype=float).reshape(4, -1)
    assert {"mean", "sd", "ess_bulk", "ess_tail", "r_hat"} <= set(columns)
    np.testing.assert_allclose(shown, expected[columns], rtol=5e-3)


def test_the_one_bad_weight_of_200_leads_the_table_and_every_plot_of_weights(folder):
    html = html_of(folder, "200-weights")
    assert re.search("<bdi>(.*?)</bdi>", html)[1] == "w[137]"
    for title, words in words_in_plots(html).items():
        assert "w[137]" in words or title.startswith("Predict")


def test_names_stay_text_in_plots_and_in_the_draws(folder):
    words = words_in_plots(html_of(folder, "awkward-names"))["Marginals"]
    assert set(AWKWARD_NAMES[1:4]) <= set(words)
    with az.from_netcdf(folder / "awkward-names" / "draws.nc") as saved:
        assert tuple(saved.posterior["weight"].values[:4]) == AWKWARD_NAMES[:4]


def test_the_page_counts_the_draws_that_it_leaves_out(folder):
    assert "35 of 2,000 draws" in html_of(folder, "nan-draws")


def test_a_function_report_has_the_slip_and_the_counterexample(folder):
    html = html_of(folder, "function")
    assert "the prior mean is left out" in html
    assert "result = forgets_the_prior_mean(" in html


def test_a_notebook_view_has_the_verdict_and_styles_only_itself(results):
    for result in results.values():
        view = result._repr_html_()
        assert f'class="verdict {result.verdict}"' in view
        assert "<img" not in view
    style = re.sub(r"/\*.*?\*/", "", view.partition("<style>")[2].partition("</style>")[0])
    selectors = re.findall(r"([^{}]+)\{", style)
    assert all(selector.strip().startswith((".conjucheck", "@media")) for selector in selectors)


def test_a_stray_byte_in_a_file_name_is_written_as_an_escape(results, tmp_path):
    dataclasses.replace(results["function"], subject="caf\udce9.py").save_report(tmp_path)
    assert json.loads((tmp_path / "result.json").read_bytes())["subject"] == "caf\udce9.py"


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (1.23456, 0.012, "1.235"),
        (-1e-9, 0.012, "0.000"),
        (1e9 + 0.001234, 2e-4, "1000000000.00123"),
        (-3.14159e-9, 2e-12, "-3.1416e-09"),
        (0.123456, 0.0, "0.1235"),
        (math.inf, 1.0, "\N{INFINITY}"),
        (math.nan, math.nan, "undefined"),
    ],
)
def test_numbers_show_the_digits_that_the_error_leaves(value, error, text):
    assert number(value, error) == text


@needs_chromium
@pytest.mark.parametrize("name", ["pass", "awkward-names", "200-weights", "function"])
def test_a_page_opens_offline_and_fits_a_phone(results, folder, browser, name):
    with watched_page(browser, (folder / name / "index.html").as_uri(), width=360) as page:
        assert_fits_and_loads(page)
        assert page.locator("h1").text_content() == results[name].subject
        page.set_viewport_size({"width": 1100, "height": 800})
        card = page.locator(".verdict").bounding_box()
        assert card["y"] + card["height"] < 800
        assert "What next" in page.locator(".verdict").text_content()


@needs_chromium
def test_the_index_is_worst_first_and_leads_to_typeset_steps(results, folder, browser):
    with watched_page(browser, folder.as_uri(), width=360) as page:
        page.goto((folder / "index.html").as_uri())
        assert_fits_and_loads(page)
        verdicts = page.locator(".steps > li").evaluate_all("rows => rows.map(r => r.className)")
        assert verdicts == sorted(result.verdict for result in results.values())

        page.get_by_role("link", name="derivation #1?").click()
        page.wait_for_selector("math")
        marks = page.locator(".steps > li").evaluate_all("rows => rows.map(r => r.className)")
        assert marks[:3] == ["ok", "wrong", "unchecked"]
        assert page.locator(".wrong .mended math").count()
        assert page.locator("img").count() == 0
        assert_fits_and_loads(page)
