"""Reports beside the same ArviZ plots drawn by hand; the lesson's sliders; the handout."""

import statistics
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import closed_form as cf
import conjucheck as cc
from benchmarks.speed import Row, best_of, process
from benchmarks.speed._browser import CHROMIUM, chromium, running_lesson, seconds_to_redraw

# The number on the page of each panel's first slider.
_SLIDERS = {"update": 0, "ridge": 6, "basis": 7, "evidence": 8, "noise": 12, "laplace": 13}


def by_hand(result: Any, folder: Path) -> None:
    """ArviZ's summary and plots of as many weights as a report shows, and draws.nc.

    It leaves out the report's ECDF, covariance and predictive plots, and the page itself.
    """
    import arviz as az
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    draws, names = result.draws, list(result.names)
    az.summary(draws, coords={"weight": names[:12]}).to_html(folder / "summary.html")
    marginals = az.plot_dist(draws, coords={"weight": names[:6]})
    for index, name in enumerate(names[:6]):
        exact = result.exact.marginal(index)
        x = np.linspace(*exact.interval(0.999), 200)
        marginals.get_target("w", {"weight": name}).plot(x, exact.pdf(x))
    marginals.savefig(folder / "marginals.png")
    az.plot_trace(draws, coords={"weight": names[:6]}).savefig(folder / "traces.png")
    az.plot_pair(draws, coords={"weight": names[:4]}).savefig(folder / "pairs.png")
    plt.close("all")
    draws.to_netcdf(folder / "draws.nc")


def _results() -> Iterator[tuple[str, Any]]:
    yield "D = 4, a whole check", cc.check(cc.builtin_problem(), seed=1)
    for dim in (4, 200):
        rng = np.random.default_rng(dim)
        Phi, t = rng.normal(size=(500, dim)), rng.normal(size=500)
        problem = cc.Problem(Phi, t, cf.Gaussian(0, sd=2), noise_sd=0.8)
        draws = problem.exact.sample(4000, seed=1).reshape(4, 1000, dim)
        yield f"D = {dim}, 4 x 1000 draws", cc.compare(problem, draws)


def _slider_rows() -> Iterator[Row]:
    with running_lesson() as address, chromium() as browser:
        page = browser.new_page()
        page.goto(address)
        page.get_by_role("heading", name="Where next").wait_for(timeout=120_000)
        times = {}
        for panel, slider in _SLIDERS.items():
            keys = ["ArrowRight", "ArrowLeft"] * 3
            times[panel] = statistics.median(
                seconds_to_redraw(page, panel, slider, k) for k in keys
            )
    slowest = max(times, key=times.__getitem__)
    yield Row(
        "Lesson: from a slider's key press to the new figure in Chromium",
        "command line",
        times[slowest],
        min_ratio=None,
        max_seconds=0.3,
        note=f"median of 6 on the slowest panel; the quickest takes {min(times.values()):.2f} s",
    )


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        for work, result in _results():
            ours = best_of(partial(result.save_report, folder / "report"))
            size = (folder / "report" / "index.html").stat().st_size / 1e6
            yield Row(
                f"Report, {work}",
                "Python",
                ours,
                "ArviZ by hand",
                best_of(partial(by_hand, result, folder)),
                min_ratio=1.0,
                note=f"a page of {size:.1f} MB with 7 plots, against 3 plots by hand",
            )
        export = partial(process, "-m", "conjucheck", "lesson", "--export", f"{folder}/lesson.html")
        yield Row("Lesson: export the handout", "command line", best_of(export, 2), min_ratio=None)
    if CHROMIUM:
        yield from _slider_rows()
