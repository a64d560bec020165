"""Figures of the difference itself, which show errors too small to see in a histogram."""

from collections.abc import Callable
from typing import Any

import numpy as np
from arviz_stats.base import array_stats
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter
from scipy.special import gammaincinv

from conjucheck.errors import InputError
from conjucheck.figures import style
from conjucheck.figures.parameters import joint_draws, pooled_draws, require_draws, worst
from conjucheck.figures.style import EXACT, INK, SAMPLED, Array, canvas, label, legend
from conjucheck.posterior_result import PosteriorResult

_LEVELS = np.linspace(0.01, 0.99, 99)
# A standardised Brownian bridge stays within this many sds at all of _LEVELS in over 99% of runs.
_BAND_SDS = 3.65
_BAND = "#e3e7ec"


@style.styled()
def ecdf_difference(result: PosteriorResult, *, count: int = 5) -> Figure:
    """The draws' ECDF minus the exact CDF, for `count` parameters and for the whitened radius.

    The band is +- 3.65 sqrt(p (1 - p) / ESS): about 99% of correct runs keep a panel inside it.
    """
    require_draws(result, "ecdf_difference")
    curves: list[tuple[str, Array, Callable[[Array], Array]]] = [
        (label(p.name, 20), p.draws, p.exact.quantile) for p in worst(result, count)
    ]
    if len(curves) > 1:
        joint = joint_draws(result)
        valid = ~np.isnan(joint[0][..., 0])
        z = result.exact.whiten(*(values[valid] for values in joint))
        radius = np.full(valid.shape, np.nan)
        radius[valid] = np.square(z.clip(-1e6, 1e6)).sum(axis=-1)
        curves.append(
            ("all directions at once", radius, lambda p: 2 * gammaincinv(z.shape[-1] / 2, p))
        )

    height = 2.1 + 0.85 * -(-len(curves) // 2)
    figure, panels = canvas(len(curves), height=height, left=0.6, top=0.55, gap=(0.15, 0.36))
    reach = 0.0
    for place, ((name, draws, quantile), axes) in enumerate(zip(curves, panels, strict=True)):
        values = np.sort(draws[~np.isnan(draws)])
        if values.size:
            cuts = quantile(_LEVELS)
            excess = np.searchsorted(values, cuts, side="right") / values.size - _LEVELS
            band = _BAND_SDS * np.sqrt(_LEVELS * (1 - _LEVELS) / _effective(draws, cuts))
            axes.fill_between(_LEVELS, -band, band, color=_BAND, linewidth=0)
            axes.plot(_LEVELS, excess, color=SAMPLED, zorder=3)
            reach = max(reach, band.max(), np.abs(excess).max())
        axes.axhline(0, color=EXACT, linewidth=1.1)
        axes.set(title=name, xlim=(0, 1), xticks=[])
        if place >= len(curves) - 2:
            axes.set(xticks=[0.1, 0.5, 0.9], xlabel="exact CDF")
    for place, axes in enumerate(panels):
        limit = 1.08 * min(reach, 1.0)
        axes.set_ylim(-limit, limit)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=int(limit < 0.02)))
        if place % 2:
            axes.set_yticks([])
    keys: dict[str, Any] = {
        "draws minus exact": Line2D([], [], color=SAMPLED),
        "range of chance": Patch(color=_BAND),
    }
    legend(figure, keys)
    return figure


def _effective(draws: Array, cuts: Array) -> float:
    """ArviZ's effective sample size for the share below the median, or in the tails if less."""
    sizes = [float(np.count_nonzero(~np.isnan(draws)))]
    for event in (draws <= cuts[49], (draws <= cuts[14]) | (draws > cuts[84])):
        if draws.shape[1] >= 10 and 0 < event.mean() < 1:
            sizes.append(float(array_stats.ess(event.astype(float), method="mean")))
    return float(np.nanmin(sizes))


@style.styled()
def covariance_error(result: PosteriorResult, *, count: int = 10) -> Figure:
    """A heat map of (sampled - exact covariance) / (sd_i sd_j) for the `count` worst weights.

    Without fourth moments a sample covariance never settles, so whitened draws stand in.
    """
    shown = worst(result, count, weights_only=True)
    block = np.ix_(*[[parameter.index for parameter in shown]] * 2)
    exact, sampled, whitened = result.exact, result.sampled_cov, not result.exact.has_moment(4)
    if whitened or sampled is None or not np.isfinite(sampled).all():
        draws = pooled_draws(result)
        if len(draws[0]) < 2:
            raise InputError(f"result: expected at least 2 finite draws, got {len(draws[0])}")
        sampled = np.atleast_2d(np.cov((exact.whiten(*draws) if whitened else draws[0]).T))
    target = np.eye(len(shown)) if whitened else exact.cov[block]
    sd = np.sqrt(np.diag(target))
    error = np.nan_to_num((sampled[block] - target) / sd / sd[:, None]).clip(-1e99, 1e99)

    # A floor on the scale keeps Monte Carlo noise pale.
    limit = max(0.15, float(np.abs(error).max()))
    figure, (axes,) = canvas(height=4.3, left=1.25, right=0.85, top=0.3, bottom=1.1)
    axes.set_title("error in the covariance" + (", whitened" if whitened else " / (sd \u00d7 sd)"))
    cells = axes.pcolormesh(error, cmap="RdBu_r", vmin=-limit, vmax=limit, edgecolors="white")
    names, middles = [label(p.name, 15) for p in shown], np.arange(len(shown)) + 0.5
    axes.set_xticks(middles, names, rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(middles, names)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    for (row, column), value in np.ndenumerate(error):
        if len(shown) <= 6 or abs(value) > 0.5 * limit:
            axes.text(
                column + 0.5,
                row + 0.5,
                f"{value:z.2f}" if abs(value) < 10 else f"{value:.2g}",
                color="white" if abs(value) > 0.6 * limit else INK,
                fontsize=min(10, 62 / len(shown)),
                ha="center",
                va="center",
            )
    bar = figure.colorbar(cells, cax=axes.inset_axes((1.04, 0, 0.04, 1)), format="%+.2g")
    bar.set_ticks([-limit, 0, limit], labels=[f"{-limit:+.2g}", "0", f"{limit:+.2g}"])
    bar.outline.set_visible(False)
    return figure
