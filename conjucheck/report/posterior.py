"""What the page of a posterior result shows beyond the result's own fields."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from conjucheck import figures
from conjucheck.figures.parameters import Parameter, joint_draws, parameter_names, worst
from conjucheck.posterior_result import PosteriorResult
from conjucheck.report.pages import number, svg_address
from conjucheck.text import counted

_TABLE_ROWS = 12
_PANELS = 6
_TRACES = (
    "The chains should overlap without drift or flat stretches, and cross the dashed lines for "
    "one draw in 20."
)

type Draw = Callable[[PosteriorResult], Figure]
type Rows = list[tuple[str, list[str]]]


@dataclass(frozen=True)
class Plot:
    title: str
    address: str
    caption: str  # what to look for


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: Rows


def posterior_context(result: PosteriorResult) -> dict[str, Any]:
    """The plots, tables and remarks for templates/posterior.html."""
    listed = worst(result, _TABLE_ROWS)
    invalid = np.isnan(joint_draws(result)[0][..., 0])
    has_draws = int(np.count_nonzero(~invalid)) >= 2
    return {
        "plots": [_plot(result, *plot) for plot in _plots(result, has_draws)],
        "traces": _plot(result, figures.traces, "Traces", _TRACES) if has_draws else None,
        "remarks": list(_remarks(result, invalid)),
        "summary": _arviz_summary(result, listed) if has_draws else None,
        "exact_rows": [] if result.comparisons else _exact_rows(listed),
        "settings": {term: value for term, value in _settings(result).items() if value},
    }


def _plot(result: PosteriorResult, draw: Draw, title: str, caption: str) -> Plot:
    return Plot(title, svg_address(figures.to_svg(draw(result))), caption)


def _plots(result: PosteriorResult, has_draws: bool) -> Iterator[tuple[Draw, str, str]]:
    if not has_draws:
        yield figures.marginals, "Marginals", "Correct draws would follow these densities."
        if result.problem is not None:
            caption = "About 95% of the data, the dots, should lie in the band of the noisy t*."
            yield figures.predictive_band, "Predictive band", caption
        return
    yield (
        figures.marginals,
        "Marginals",
        "The bars should fill the exact curve, and be neither shifted, narrower nor wider.",
    )
    yield (
        figures.ecdf_difference,
        "ECDF difference",
        "Each line should stay in its grey band: for one parameter, a hump is a shift "
        "and a wave is a wrong spread.",
    )
    if result.exact.dim > 1:
        yield (
            figures.pairs,
            "Pairs",
            "Each cloud should lean as its ellipses do, with one draw in 20 outside the outer one.",
        )
        yield (
            figures.covariance_error,
            "Covariance error",
            "Every cell should be pale: red (+) is a covariance too large, and blue (-) too small.",
        )
    if result.problem is not None:
        yield (
            figures.predictive_band,
            "Predictive band",
            "The shaded 95% bands, made from the sampled weights, should reach the exact lines; "
            "f* is the function and t* adds the noise.",
        )
    if result.problem is not None and len(result.problem.Phi_star):
        yield (
            figures.predictive_rows,
            "Predictions at the checked rows",
            "Each bar and each whisker should end on an exact mark.",
        )


def _remarks(result: PosteriorResult, invalid: Any) -> Iterator[str]:
    total = len(parameter_names(result))
    if total > _PANELS:
        which = "worst" if result.comparisons else "first"
        yield f"Of {total:,} parameters, each plot and table shows the {which} few."
    if bad := np.count_nonzero(invalid):
        yield f"Left out as not finite or impossible: {bad:,} of {counted(invalid.size, 'draw')}."
    if 0 < invalid.size < result.draws_used:
        yield (
            f"The verdict rests on {result.draws_used:,} draws; "
            f"the plots and draws.nc have {invalid.size:,} of them."
        )


def _arviz_summary(result: PosteriorResult, listed: list[Parameter]) -> Table:
    """ArviZ's summary. Its diagnostics are those that the verdict used, not computed again."""
    import arviz_stats
    import xarray as xr

    listed = [parameter for parameter in listed if parameter.finite.size >= 2]
    values = xr.Dataset({"v": (("row", "chain", "draw"), [p.draws for p in listed])})
    stats = arviz_stats.summary(
        values,
        kind="stats",
        sample_dims=["chain", "draw"],
        ci_kind="eti",
        ci_prob=0.95,
        round_to="none",
        skipna=True,
    )
    rows = [
        (
            parameter.name,
            [number(value, error=(row["eti95_ub"] - row["eti95_lb"]) / 40) for value in row],
        )
        for parameter, (_, row) in zip(listed, stats.iterrows(), strict=True)
    ]
    if (health := result.health) is None:
        return Table(list(stats.columns), rows)
    for parameter, (_, cells) in zip(listed, rows, strict=True):
        i = parameter.index
        cells += [number(ess[i], error=10) for ess in (health.ess_bulk, health.ess_tail)]
        cells.append(number(health.r_hat[i], error=0.01))
    return Table([*stats.columns, "ess_bulk", "ess_tail", "r_hat"], rows)


def _exact_rows(listed: list[Parameter]) -> Rows:
    rows = []
    for parameter in listed:
        exact = parameter.exact
        low, high = exact.interval(0.95)
        cells = [
            number(float(v), error=(high - low) / 40) for v in (exact.mean, exact.sd, low, high)
        ]
        rows.append((parameter.name, cells))
    return rows


def _settings(result: PosteriorResult) -> dict[str, str]:
    problem = result.problem
    size = counted(result.exact.dim, "weight")
    if problem is not None:
        dropped = f" ({problem.rows_dropped:,} dropped for missing values)" * bool(
            problem.rows_dropped
        )
        noise = "known" if problem.noise_is_known else "unknown"
        size = f"{counted(len(problem.t), 'row')}{dropped}, {size}, {noise} noise"
    return {
        "Problem": size,
        "Sampler": result.sampler,
        "Draws": f"{result.draws_used:,}" if result.draws_used else "",
        "Tolerance": f"{result.tolerance:g}" if result.tolerance else "",
        "False alarms": f"at most {result.false_alarm:g} of seeds" if result.false_alarm else "",
    }
