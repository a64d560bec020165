"""The lesson's figures. Every number in them comes from closed_form."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import NullLocator, StrMethodFormatter
from numpy.typing import ArrayLike

import closed_form as cf
from conjucheck.errors import InputError
from conjucheck.figures import style
from conjucheck.figures.style import EXACT, GREY, INK, PALE, SAMPLED, Array, canvas, legend

type Basis = Callable[[Any], Any]

_DENSITY = LinearSegmentedColormap.from_list("density", ["white", "#f7c69a", EXACT])
_W0, _W1 = "w\N{SUBSCRIPT ZERO}", "w\N{SUBSCRIPT ONE}"


def _line_design(x: ArrayLike) -> Array:
    return np.vander(np.asarray(x, dtype=float), 2, increasing=True)


def _pin_labels(axes: Axes, *, left: float = 38, below: float = 20) -> None:
    """Set the axis labels so many points out. Finding room for them would slow every slider."""
    width, height = np.multiply(axes.bbox.size, 72 / axes.figure.dpi)
    axes.xaxis.set_label_coords(0.5, -below / height)
    axes.yaxis.set_label_coords(-left / width, 0.5)


def _data(axes: Axes, x: ArrayLike, t: ArrayLike) -> Line2D:
    return axes.plot(x, t, "o", color=INK, markersize=4.5, markerfacecolor="white", zorder=4)[0]


@style.styled()
def sequential_update(
    x: ArrayLike,
    t: ArrayLike,
    prior: cf.Gaussian,
    *,
    noise_precision: float,
    truth: Sequence[float] | None = None,
    limit: float = 1.5,
    seed: int = 0,
) -> Figure:
    """The last point's update of a line t = w0 + w1 x: prior, likelihood, posterior and lines.

    The prior of the last point is the posterior of those before it. Weights span +- `limit`.
    """
    Phi, t = _line_design(x), np.asarray(t, dtype=float)
    N = len(t)
    before = cf.posterior(Phi[:-1], t[:-1], prior, noise_precision=noise_precision)
    after = cf.posterior(Phi, t, prior, noise_precision=noise_precision)
    axis = np.linspace(-limit, limit, 121)
    w = np.stack(np.meshgrid(axis, axis), axis=-1)
    noise = cf.Gaussian([0.0], precision=noise_precision)
    log_likelihood = noise.logpdf((t[-1] - w @ Phi[-1])[..., None]) if N else np.zeros(w.shape[:2])
    surfaces = {
        "prior" if N < 2 else f"prior: {N - 1} seen": before.logpdf(w),
        f"\u00d7 likelihood of point {N}" if N else "\u00d7 no likelihood yet": log_likelihood,
        f"\u221d posterior: {N} seen": after.logpdf(w),
    }
    figure, panels = canvas(4, height=4.9, left=0.55, top=0.3, bottom=0.45, gap=(0.6, 0.75))
    for (title, log_density), axes in zip(surfaces.items(), panels, strict=False):
        axes.imshow(
            _DENSITY(np.exp(log_density - log_density.max()), bytes=True),
            extent=(-limit, limit, -limit, limit),
            origin="lower",
            aspect="auto",
            interpolation="none",
            alpha=None if log_density.any() else 0.15,
        )
        if truth is not None:
            axes.plot(*truth, "+", color=INK, markersize=9, scalex=False, scaley=False)
        axes.set(title=title, xlabel=_W0, ylabel=_W1)

    lines, ends = panels[3], np.array([np.min(Phi[:, 1], initial=-1), np.max(Phi[:, 1], initial=1)])
    # The same normal scores for every N, so that the lines glide as a slider moves.
    drawn = after.unwhiten(np.random.default_rng(seed).standard_normal((12, 2)))
    lines.plot(ends, _line_design(ends) @ drawn.T, color=EXACT, linewidth=0.9, alpha=0.55)
    _data(lines, Phi[:, 1], t)
    lines.plot(Phi[-1:, 1], t[-1:], "o", color=SAMPLED, markersize=6, zorder=5)
    lines.set(title="lines from the posterior", xlabel="x", ylabel="t", ylim=(-limit, limit))
    for axes in panels:
        axes.locator_params(nbins=4, steps=[1, 10])
        _pin_labels(axes, left=19, below=17)
    return figure


@style.styled()
def ridge_path(Phi: ArrayLike, t: ArrayLike, *, alpha: float, noise_precision: float) -> Figure:
    """Two weights: the contours of prior, likelihood and posterior, and the MAP as alpha varies."""

    def fit(precision: float) -> Any:
        prior = cf.Gaussian(0, precision=precision)
        return cf.posterior(Phi, t, prior, noise_precision=noise_precision)

    post = fit(alpha)
    if post.dim != 2:
        raise InputError(f"Phi: expected 2 columns, got {post.dim}")
    likelihood = cf.posterior(Phi, t, cf.Flat(), noise_precision=noise_precision)
    strengths = np.linalg.eigvalsh(likelihood.precision)
    path = [fit(a).map for a in np.geomspace(strengths[0] / 5, strengths[1] * 20, 13)]

    figure, (axes,) = canvas(height=4.0, top=0.4)
    shapes = {
        "prior": (cf.Gaussian(np.zeros(2), precision=alpha), GREY, ":"),
        "likelihood": (likelihood, SAMPLED, "--"),
        "posterior": (post, EXACT, "-"),
    }
    keys: dict[str, Any] = {}
    for name, (shape, colour, dashes) in shapes.items():
        for level in (0.5, 0.95):
            (keys[name],) = axes.plot(*style.ellipse(shape, level), dashes, color=colour, lw=1.3)
    route = np.vstack([likelihood.mean, *path, np.zeros(2)])
    (keys["ridge path"],) = axes.plot(*route.T, color=INK, linewidth=0.9)
    backing = {"color": "white", "alpha": 0.85, "pad": 0.5}
    marks = {"least squares": (likelihood.mean, 6), "MAP": (post.map, 6), "0": ((0, 0), 6)}
    for name, (point, rise) in marks.items():
        axes.plot(*point, "o", color=EXACT if name == "MAP" else INK, markersize=5, zorder=4)
        axes.annotate(name, tuple(point), (6, rise), textcoords="offset points", bbox=backing)
    view = np.column_stack([style.ellipse(likelihood, 0.999), np.zeros(2)])
    pad = 0.15 * np.ptp(view, axis=1)
    xlim, ylim = zip(view.min(axis=1) - pad, view.max(axis=1) + pad, strict=True)
    axes.set(xlim=xlim, ylim=ylim, xlabel=_W0, ylabel=_W1)
    _pin_labels(axes)
    legend(figure, keys)
    return figure


def _band(axes: Axes, x: ArrayLike, t: ArrayLike, grid: Array, prediction: Any) -> dict[str, Any]:
    keys = {
        "t* 95%": axes.fill_between(grid, *prediction.interval(0.95), color="#fcebdc", lw=0),
        "f* 95%": axes.fill_between(grid, *prediction.latent_interval(0.95), color="#f5bd8e", lw=0),
        "mean": axes.plot(grid, prediction.mean, color=EXACT)[0],
    }
    _data(axes, x, t)
    axes.set(xlim=grid[[0, -1]], xlabel="x", ylabel="t")
    return keys


@style.styled()
def basis_fit(
    x: ArrayLike,
    t: ArrayLike,
    basis: Basis,
    prior: cf.Gaussian,
    *,
    noise_precision: float,
    span: tuple[float, float] = (0.0, 1.0),
    truth: Callable[[Array], Array] | None = None,
) -> Figure:
    """The 95% bands of f_* and t_* over `span`, above the basis functions that make them."""
    grid = np.linspace(*span, 121)
    Phi_star, _ = cf.basis.design(basis, grid)
    post = cf.posterior(cf.basis.design(basis, x)[0], t, prior, noise_precision=noise_precision)
    figure, (fit, parts) = canvas(2, columns=1, height=4.4, top=0.35)
    fit.set_position((0.14, 0.33, 0.83, 0.58))
    parts.set_position((0.14, 0.11, 0.83, 0.17))
    keys = _band(fit, x, t, grid, post.predict(Phi_star))
    if truth is not None:
        (keys["truth"],) = fit.plot(grid, truth(grid), "--", color=SAMPLED, linewidth=1.2)
        middle, reach = truth(grid).mean(), 1.3 * np.ptp(truth(grid)) or 1.0
        fit.set_ylim(middle - reach, middle + reach)  # fixed, so that the band is seen to narrow
    fit.set(xticks=[], xlabel="")
    parts.plot(grid, Phi_star, color=GREY, linewidth=0.9)
    parts.set(xlim=span, xlabel="x", ylabel="basis", yticks=[])
    for axes in (fit, parts):
        _pin_labels(axes)
    legend(figure, keys)
    return figure


@style.styled()
def evidence_by_degree(
    x: ArrayLike,
    t: ArrayLike,
    prior: cf.Gaussian,
    *,
    noise_precision: float,
    degree: int,
    max_degree: int = 9,
) -> Figure:
    """The polynomial fit of `degree`, above the log evidence of every degree up to `max_degree`."""
    if not 0 <= degree <= max_degree:
        raise InputError(f"degree: expected 0 to max_degree = {max_degree}, got {degree}")
    x, t = np.asarray(x, dtype=float), np.asarray(t, dtype=float)
    bases = [cf.basis.polynomial(order) for order in range(max_degree + 1)]
    fits = [cf.posterior(basis(x), t, prior, noise_precision=noise_precision) for basis in bases]
    evidence = np.array([fit.log_evidence for fit in fits], dtype=float)
    grid = (x.min() + x.max()) / 2 + np.ptp(x) * np.linspace(-0.55, 0.55, 121)

    figure, (fit, scores) = canvas(2, columns=1, height=4.8, top=0.35)
    keys = _band(fit, x, t, grid, fits[degree].predict(bases[degree](grid)))
    pad = 0.4 * np.ptp(t) or 1.0
    fit.set_ylim(np.min(t) - pad, np.max(t) + pad)
    best = int(evidence.argmax())
    scores.plot(evidence, "o-", color=GREY, markersize=4, linewidth=1)
    scores.plot(degree, evidence[degree], "o", color=EXACT, markersize=9)
    scores.annotate("best", (best, evidence[best]), (0, 8), textcoords="offset points", ha="center")
    scores.margins(y=0.22)
    scores.set(xticks=range(max_degree + 1), xlabel="degree", ylabel="log evidence")
    for axes in (fit, scores):
        _pin_labels(axes)
    legend(figure, keys)
    return figure


@style.styled()
def monte_carlo_error(
    exact: cf.Gaussian,
    draws: ArrayLike | None = None,
    *,
    ess: ArrayLike = (),
    error: ArrayLike = (),
) -> Figure:
    """Draws of the first two weights over the exact ellipses, above `error` against `ess`.

    `error` is in exact sds, where a correct sampler's falls as 1 / sqrt(ESS).
    """
    figure, (plane, decay) = canvas(2, columns=1, height=5.0, top=0.35)
    plane.set_position((0.14, 0.49, 0.83, 0.44))
    decay.set_position((0.14, 0.1, 0.83, 0.28))
    keys: dict[str, Any] = {"exact": Line2D([], [], color=EXACT)}
    if draws is not None:
        points = np.reshape(draws, (-1, exact.dim))
        points = points[:: max(1, -(-len(points) // 2000))]
        dots: dict[str, Any] = {
            "markersize": 2.5,
            "markeredgewidth": 0,
            "alpha": 0.45,
            "rasterized": True,
        }
        plane.plot(points[:, 0], points[:, 1], "o", color=SAMPLED, **dots)
        keys["NUTS"] = Line2D([], [], color=SAMPLED, linestyle="", marker=".")
    for level in (0.5, 0.95):
        plane.plot(*style.ellipse(exact, level), color=EXACT)
    (x, y), (dx, dy) = exact.mean[:2], 4 * exact.sd[:2]
    plane.set(xlim=(x - dx, x + dx), ylim=(y - dy, y + dy), xlabel=_W0, ylabel=_W1)
    plane.xaxis.labelpad = 0

    span = np.array([10.0, 2e4])
    (keys["1/\u221aESS"],) = decay.plot(span, span**-0.5, "--", color=INK, linewidth=1.1)
    decay.plot(ess, error, "o-", color=SAMPLED, markersize=4, linewidth=1.1)
    decay.set(xscale="log", yscale="log", xlabel="effective sample size", ylabel="error, in sds")
    decay.set(xlim=span, ylim=(0.002, 1))
    for axis, ticks in ((decay.xaxis, [10, 100, 1000, 10000]), (decay.yaxis, [0.01, 0.1, 1])):
        axis.set_ticks(ticks)
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axis.set_minor_locator(NullLocator())
    legend(figure, keys)
    return figure


@style.styled()
def unknown_noise(post: cf.NormalInverseGamma, *, weight: int = -1) -> Figure:
    """A weight's Student-t beside the normal that ignores the doubt in sigma; and sigma itself."""
    index = range(post.dim)[weight]
    student = post.marginal(index)
    plug_in = cf.Gaussian([post.mean[index]], sd=post.scale[index]).marginal(0)
    figure, (left, right) = canvas(2, height=2.9, left=0.2, top=0.6, bottom=0.35, gap=(0.3, 0))
    w = post.mean[index] + post.scale[index] * np.linspace(-6, 6, 161)
    keys: dict[str, Any] = {
        "exact": left.plot(w, student.pdf(w), color=EXACT)[0],
        "as if sigma were known": left.plot(w, plug_in.pdf(w), "--", color=SAMPLED, lw=1.2)[0],
    }
    tails = np.abs(w - post.mean[index]) > 1.96 * post.scale[index]
    left.fill_between(w, student.pdf(w), where=tails.tolist(), color="#f5bd8e", linewidth=0)
    sigma = np.linspace(0, 3.5 * float(post.sigma.quantile(0.5)), 161)[1:]
    right.plot(sigma, post.sigma.pdf(sigma), color=EXACT)
    for axes, title in ((left, f"w[{index}]: Student-t, {post.df:g} df"), (right, "sigma")):
        axes.set(title=title, yticks=[], ylim=(0, None))
        axes.spines["left"].set_visible(False)
    legend(figure, keys)
    return figure


@style.styled()
def laplace_prior(likelihood: cf.Gaussian, *, scale: float) -> Figure:
    """One weight under the prior exp(-|w| / scale), beside the Gaussian of the same moments.

    `likelihood` is the posterior under a flat prior. No closed form is used: it is a grid.
    """
    if likelihood.dim != 1 or not scale > 0:
        raise InputError(f"expected one weight and a positive scale, got {likelihood.dim}, {scale}")
    centre, reach = likelihood.mean[0], 4 * likelihood.sd[0]
    w = np.linspace(min(centre - reach, -reach / 2), max(centre + reach, reach / 2), 801)
    log_prior, log_likelihood = -np.abs(w) / scale, likelihood.logpdf(w[:, None])
    density = np.exp(log_prior + log_likelihood - np.max(log_prior + log_likelihood))
    density /= np.trapezoid(density, w)
    mean = np.trapezoid(w * density, w)
    nearest = cf.Gaussian([mean], cov=np.trapezoid((w - mean) ** 2 * density, w)).marginal(0)

    figure, (axes,) = canvas(height=2.9, left=0.2, top=0.4)
    axes.fill_between(w, np.exp(log_likelihood), color=PALE, alpha=0.6, linewidth=0)
    keys: dict[str, Any] = {
        "prior": axes.plot(w, np.exp(log_prior) / (2 * scale), ":", color=GREY)[0],
        "likelihood": Patch(color=PALE, alpha=0.6),
        "posterior": axes.plot(w, density, color=EXACT, zorder=3)[0],
        "Gaussian": axes.plot(w, nearest.pdf(w), "--", color=INK, linewidth=1.1)[0],
    }
    axes.set(xlabel="w", yticks=[], ylim=(0, None))
    axes.spines["left"].set_visible(False)
    legend(figure, keys)
    return figure
