"""ArviZ's own plots with the exact answer on top.

ArviZ draws into axes that we made, so pyplot never holds the figure. It sees the parameters
under neutral keys, so no name can collide with "chain" or "draw".
"""

from collections.abc import Sequence
from typing import Any

import arviz_plots
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from conjucheck.errors import InputError
from conjucheck.figures import style
from conjucheck.figures.parameters import BULK, Parameter, bulk, require_draws, variable, worst
from conjucheck.figures.style import CHAINS, EXACT, PALE, SAMPLED, Array, canvas, label, legend
from conjucheck.posterior_result import PosteriorResult

_SAMPLE_DIMS = ["chain", "draw"]
_TRACE_POINTS, _PAIR_POINTS = 250, 1500


@style.styled()
def marginals(result: PosteriorResult, *, count: int = 6) -> Figure:
    """ArviZ's histograms of the `count` worst parameters, under their exact densities."""
    shown = worst(result, count)
    figure, panels = canvas(
        len(shown),
        height=_height(shown),
        left=0.2,
        right=0.2,
        top=0.55,
        bottom=0.4,
        gap=(0.35, 0.62),
    )
    keys: dict[str, Any] = {"exact density": Line2D([], [], color=EXACT)}
    drawn = [(p, axes) for p, axes in zip(shown, panels, strict=True) if p.finite.size]
    if drawn:
        sampled, targets = zip(*drawn, strict=True)
        data = _dataset([p.draws for p in sampled])
        bars = xr.Dataset(dict(zip(data, map(_histogram, sampled), strict=True)))
        hidden = "dist credible_interval point_estimate point_estimate_text title remove_axis"
        arviz_plots.plot_dist(
            data,
            kind="hist",
            sample_dims=_SAMPLE_DIMS,
            plot_collection=_collection(data, targets),
            stats={"dist": bars},
            visuals={"face": {"color": PALE, "alpha": 1}} | dict.fromkeys(hidden.split(), False),
        )
        keys["draws"] = Patch(color=PALE)
    for parameter, axes in zip(shown, panels, strict=True):
        x = np.linspace(*bulk(parameter.exact.quantile(BULK)), 121)
        axes.plot(x, parameter.exact.pdf(x), color=EXACT)
        axes.set(title=label(parameter.name), yticks=[], ylim=(0, None))
        axes.spines["left"].set_visible(False)
    legend(figure, keys)
    return figure


def _histogram(parameter: Parameter) -> xr.DataArray:
    """Bars scaled by all the draws, so that they meet the density even where tails are cut off."""
    values = parameter.finite
    low, high = bulk(np.quantile(values, BULK))
    start, stop = parameter.window()
    least = max((stop - start) / 8, 1e3 * np.spacing(abs(high)))  # a stuck chain has no width
    pad = max(0.0, least - (high - low)) / 2
    edges = np.linspace(low - pad, high + pad, int(np.clip(parameter.draws.size**0.42, 6, 45)))
    heights = np.histogram(values, edges)[0] / (values.size * np.diff(edges))
    return xr.DataArray(
        [heights, edges[:-1], edges[1:]],
        dims=("plot_axis", "hist_dim"),
        coords={"plot_axis": ["histogram", "left_edges", "right_edges"]},
        attrs={"kind": "hist"},
    )


@style.styled()
def traces(result: PosteriorResult, *, count: int = 6) -> Figure:
    """ArviZ's traces between the exact 95% limits, for the four chains that stray most."""
    require_draws(result, "traces")
    shown = worst(result, count)
    length = shown[0].draws.shape[1]
    chains = _straying(shown)
    kept = np.arange(0, length, -(-length // _TRACE_POINTS))
    data = _dataset([p.draws[np.ix_(chains, kept)] for p in shown]).assign_coords(draw=kept)
    figure, panels = canvas(
        len(shown), height=_height(shown), left=0.6, top=0.55, bottom=0.45, gap=(0.65, 0.36)
    )
    colours = list(CHAINS[: len(chains)])
    arviz_plots.plot_trace(
        data,
        sample_dims=_SAMPLE_DIMS,
        plot_collection=_collection(data, panels, aes={"color": ["chain"]}, color=colours),
        visuals={"trace": {"width": 0.6, "alpha": 0.8}}
        | dict.fromkeys(("divergence", "title", "xlabel", "ticklabels"), False),
    )
    for place, (parameter, axes) in enumerate(zip(shown, panels, strict=True)):
        for limit in parameter.exact.interval(0.95):
            axes.axhline(float(limit), color=EXACT, linewidth=1.3, linestyle="--", zorder=3)
        axes.set_xlim(0, max(length - 1, 1))
        if not result.exact.has_moment(4):  # a few wild draws would flatten all the others
            axes.set_ylim(parameter.window(*parameter.exact.interval(0.98)))
        formatter = axes.yaxis.get_major_formatter()
        formatter.set_locs(list(axes.get_yticks()))
        if formatter.get_offset():  # "1e-3+1e9" takes the top left corner
            axes.set_title(label(parameter.name, 8), loc="right")
        else:
            axes.set_title(label(parameter.name, 18))
        if place >= len(shown) - 2:
            axes.set_xlabel("draw")
        else:
            axes.set_xticks([])
    which = "chain" if len(chains) == 1 else "chains"
    keys: dict[str, Any] = {
        "exact 95% limits": Line2D([], [], color=EXACT, linestyle="--"),
        f"{which} {', '.join(map(str, chains))}": Line2D([], [], color=CHAINS[0], linewidth=0.8),
    }
    if (diverging := variable(result, "diverging", "sample_stats")) is not None and diverging.any():
        # Thinning would hide most divergences from ArviZ, so they are marked from the full record.
        at = np.unique(np.nonzero(diverging)[1] * 200 // length) * length / 200
        for axes in panels:
            edge = axes.get_xaxis_transform()
            (keys["divergence"],) = axes.plot(at, np.full(len(at), 0.04), "k|", transform=edge)
    legend(figure, keys)
    return figure


def _straying(shown: Sequence[Parameter]) -> list[int]:
    """The chains whose share of draws outside the exact quartiles is furthest from a half."""
    gaps = []
    for parameter in shown:
        lower, upper = parameter.exact.interval(0.5)
        tails = np.mean([parameter.draws < lower, parameter.draws > upper], axis=-1)
        gaps.append(np.abs(tails - 0.25).sum(axis=0))
    return sorted(np.argsort(-np.max(gaps, axis=0))[: len(CHAINS)].tolist())


@style.styled()
def pairs(result: PosteriorResult, *, count: int = 4) -> Figure:
    """ArviZ's pair plot of the `count` worst weights, under the exact 50% and 95% ellipses."""
    require_draws(result, "pairs")
    shown = worst(result, count, weights_only=True)
    side = len(shown) - 1
    if side < 1:
        raise InputError(f"result: pairs needs at least 2 weights, got {len(shown)}")
    cells = [(row, column) for row in range(side) for column in range(row + 1)]
    figure, panels = canvas(
        side * side,
        columns=side,
        height=4.5 if side > 1 else 3.8,
        left=0.85,
        top=0.35,
        bottom=0.62,
        gap=(0.14, 0.14),
        cells=[row * side + column for row, column in cells],
    )
    step = -(-shown[0].draws.size // _PAIR_POINTS)
    data = _dataset([p.draws.reshape(1, -1)[:, ::step] for p in shown])
    # Its own grid would come from pyplot, with ten axes that stay empty for every six in use.
    matrix = arviz_plots.PlotMatrix(
        data, ["__variable__"], aes={"overlay": ["chain"]}, backend="none"
    )
    matrix.backend = "matplotlib"
    for (row, column), axes in zip(cells, panels, strict=True):
        matrix.viz["plot"].values[row + 1, column] = axes
    dots = {"color": SAMPLED, "alpha": 0.3, "size": 12 / side, "rasterized": True}
    arviz_plots.plot_pair(
        data,
        sample_dims=_SAMPLE_DIMS,
        marginal=False,
        plot_matrix=matrix,
        visuals={"scatter": dots, "label": False, "remove_axis": False},
    )
    reaches = [style.ellipse(result.exact, 0.96, (p.index, p.index))[0] for p in shown]
    windows = [p.window(*reach) for p, reach in zip(shown, reaches, strict=True)]
    for (row, column), axes in zip(cells, panels, strict=True):
        across, up = shown[column], shown[row + 1]
        for level in (0.5, 0.95):
            x, y = style.ellipse(result.exact, level, (across.index, up.index))
            axes.plot(x, y, color=EXACT, linewidth=1.4, zorder=3)
        axes.set(xlim=windows[column], ylim=windows[row + 1])
        if row == side - 1:
            axes.set_xticks(_inner_ticks(*windows[column]))
            axes.set_xlabel(label(across.name, 45 // side), labelpad=12)
        else:
            axes.set_xticks([])
        if column == 0:
            axes.set_yticks(_inner_ticks(*windows[row + 1]))
            axes.set_ylabel(label(up.name, 39 // side))
        else:
            axes.set_yticks([])
    keys: dict[str, Any] = {
        "exact 50% and 95%": Line2D([], [], color=EXACT),
        "draws": Line2D([], [], color=SAMPLED, linestyle="", marker="."),
    }
    legend(figure, keys)
    return figure


def _inner_ticks(low: float, high: float) -> list[float]:
    """Two or three round values, far enough from the ends to clear a neighbour's."""
    low, high = low + 0.12 * (high - low), high - 0.12 * (high - low)
    return [
        tick
        for tick in MaxNLocator(2, steps=[1, 2, 4, 5, 10]).tick_values(low, high)
        if low <= tick <= high
    ]


def _height(shown: Sequence[Parameter]) -> float:
    return 2.1 + 0.85 * -(-len(shown) // 2)


def _dataset(columns: Sequence[Array]) -> xr.Dataset:
    chains, length = columns[0].shape
    return xr.Dataset(
        {f"v{place}": (_SAMPLE_DIMS, values) for place, values in enumerate(columns)},
        coords={"chain": np.arange(chains), "draw": np.arange(length)},
    )


def _collection(data: xr.Dataset, panels: Sequence[Axes], **aesthetics: Any) -> Any:
    targets = xr.Dataset(
        {key: ((), np.array(axes, dtype=object)) for key, axes in zip(data, panels, strict=True)}
    )
    layout = xr.DataTree.from_dict({"plot": targets})
    return arviz_plots.PlotCollection(data, layout, backend="matplotlib", **aesthetics)
