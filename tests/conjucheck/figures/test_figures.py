import dataclasses

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.path import Path

import closed_form as cf
import conjucheck as cc
from conjucheck import figures
from conjucheck.figures.style import SAMPLED, ellipse, label
from tests.conjucheck.report.cases import compared, narrowed, regression, without_draws


@pytest.fixture(scope="module")
def right():
    return compared(cc.builtin_problem(), length=2000)


@pytest.fixture(scope="module")
def narrow():
    return compared(cc.builtin_problem(), narrowed(0.8), length=2000)


def test_figures_neither_use_nor_change_the_users_settings(right):
    with mpl.rc_context({"text.usetex": True, "figure.facecolor": "black"}):
        before, open_figures = mpl.rcParams.copy(), plt.get_fignums()
        for draw in (figures.marginals, figures.pairs, figures.traces):
            figure = draw(right)
            assert "</text>" in figures.to_svg(figure)
            assert figure.get_facecolor() == (1, 1, 1, 1)
        assert mpl.rcParams.copy() == before
        assert plt.get_fignums() == open_figures


@pytest.mark.parametrize("prior", [cf.Gaussian(0.2, sd=1.5), cf.Flat()], ids=["normal", "student"])
def test_an_ellipse_holds_its_share_of_exact_draws(prior):
    known = isinstance(prior, cf.Gaussian)
    exact = regression(3, rows=6, prior=prior, noise_sd=0.5 if known else None).exact
    drawn = exact.sample(20_000, seed=0)
    w = drawn if known else drawn[0]
    for level in (0.5, 0.95):
        inside = Path(np.transpose(ellipse(exact, level, (2, 0)))).contains_points(w[:, [2, 0]])
        assert inside.mean() == pytest.approx(level, abs=0.015)


def test_bars_meet_the_exact_density_only_for_right_draws(right, narrow):
    def peak_ratio(result):
        axes = figures.marginals(result).axes[0]
        bars = axes.collections[0].get_paths()[0].vertices
        return bars[:, 1].max() / axes.lines[0].get_ydata().max()

    assert peak_ratio(right) == pytest.approx(1, abs=0.1)
    assert peak_ratio(narrow) == pytest.approx(1 / 0.8, abs=0.12)


def test_the_ecdf_leaves_its_band_only_for_wrong_draws(right, narrow):
    def stays_inside(axes):
        (curve,) = (line for line in axes.lines if line.get_color() == SAMPLED)
        return axes.collections[0].get_paths()[0].contains_points(curve.get_xydata()[1:-1]).all()

    assert [stays_inside(a) for a in figures.ecdf_difference(right).axes] == [True] * 5
    assert [stays_inside(a) for a in figures.ecdf_difference(narrow).axes] == [False] * 5


def test_the_heat_map_shows_the_scaled_error(narrow):
    shown = figures.covariance_error(narrow).axes[0].collections[0].get_array()
    correlation = narrow.exact.cov / np.outer(narrow.exact.sd, narrow.exact.sd)
    np.testing.assert_allclose(shown, (0.8**2 - 1) * correlation, atol=0.05)


def test_the_sampled_intervals_come_from_the_draws(narrow):
    whiskers = figures.predictive_rows(narrow).axes[0].collections[0].get_segments()
    np.testing.assert_allclose(np.abs(np.array(whiskers)[..., 0]), 0.8, atol=0.06)


def test_the_one_bad_row_of_many_is_shown_and_nan_predictions_are_not():
    problem = regression(2, noise_sd=0.5, Phi_star=np.linspace((1, -2), (1, 2), 40))
    w = problem.exact.sample(2000, seed=0).reshape(4, 500, 2)
    t_star = w @ problem.Phi_star.T + np.random.default_rng(1).normal(0, 0.5, (4, 500, 40))
    t_star[..., 33] += 1
    latent, _ = figures.predictive_rows(cc.compare(problem, {"w": w, "t_star": t_star})).axes
    assert "33" in [tick.get_text() for tick in latent.get_yticklabels()]

    _, noisy = figures.predictive_rows(
        cc.compare(problem, {"w": w, "t_star": t_star * np.nan})
    ).axes
    assert len(noisy.collections) == 1  # the exact marks alone


def test_traces_keep_the_stray_chain_of_many_and_mark_divergences():
    problem = regression(2, noise_sd=0.5)
    w = problem.exact.sample(2000, seed=0).reshape(10, 200, 2)
    w[8] += 5 * problem.exact.sd
    diverging = np.arange(2000).reshape(10, 200) == 7
    figure = figures.traces(cc.compare(problem, {"w": w, "diverging": diverging}))
    _, chains, divergence = (text.get_text() for text in figure.legends[0].get_texts())
    assert "8" in chains
    assert divergence == "divergence"


def test_the_first_figure_peaks_at_the_posterior_mean():
    x, t, prior = [-0.5, 0.8, 0.1], [-0.7, 0.3, -0.2], cf.Gaussian([0.4, -0.2], precision=3)
    image = figures.sequential_update(x, t, prior, noise_precision=9).axes[2].images[0].get_array()
    darkness = -image[..., :3].sum(axis=-1, dtype=float)
    row, column = np.argwhere(darkness == darkness.max()).mean(axis=0)
    mean = cf.posterior(cf.basis.polynomial(1)(x), t, prior, noise_precision=9).mean
    np.testing.assert_allclose(np.array([column, row]) / 40 - 1.5, mean, atol=0.03)


def test_a_figure_that_cannot_be_drawn_says_why(right):
    with pytest.raises(cc.InputError, match="needs finite draws"):
        figures.traces(without_draws(right.problem))
    with pytest.raises(cc.InputError, match="needs a Problem"):
        figures.predictive_band(dataclasses.replace(right, problem=None))
    with pytest.raises(cc.InputError, match="expected that of check or compare"):
        figures.marginals(right.exact)


def test_long_names_keep_the_end_that_tells_them_apart():
    assert label("C(region)[T.north-east]", 15) == "C(regio\N{HORIZONTAL ELLIPSIS}h-east]"
