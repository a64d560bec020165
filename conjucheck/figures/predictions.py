"""The predictive of both sides: as a band over the data, and at the rows that were checked."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

import closed_form as cf
from conjucheck.errors import InputError
from conjucheck.figures import style
from conjucheck.figures.parameters import plottable, pooled_draws, variable
from conjucheck.figures.style import EXACT, INK, PALE, SAMPLED, Array, canvas, legend
from conjucheck.posterior_result import PosteriorResult
from conjucheck.problem import Problem

_ENDS = (0.025, 0.975)
_DATA_POINTS, _GRID_POINTS, _DRAWS, _ROWS = 300, 80, 4000, 12
_SEED = 0x5EED_F16  # not 0: noise from the seed that made the draws would repeat their scores
_OUTER = "#e1eff9"


def _problem(result: PosteriorResult) -> Problem:
    if result.problem is None:
        raise InputError("result: a predictive needs a Problem, and this has a bare distribution")
    return result.problem


@style.styled()
def predictive_band(result: PosteriorResult) -> Figure:
    """The 95% bands of f_* and t_*: exact as lines, from the draws of the weights as areas.

    With several inputs, rows are placed by their exact mean, and that mean is taken off t.
    """
    problem = _problem(result)
    seen = np.arange(0, len(problem.t), max(1, -(-len(problem.t) // _DATA_POINTS)))
    rows, x, data_x, x_label = _positions(problem, seen)
    base, data_base = (0 * x, 0 * data_x) if x_label else (x, data_x)
    figure, (axes,) = canvas(height=3.9, top=0.55)
    keys: dict[str, Any] = {}

    noise_sd = _scalar_noise_sd(problem)
    exact = problem.exact.predict(rows, noise_sd=noise_sd)
    w, *sigma = pooled_draws(result, _DRAWS)
    f = rows @ w.T
    bands = [("f*", exact.latent_interval(0.95), f, "-", PALE)]
    if noise_sd is not None or sigma:
        # One noise draw for each draw of w, shared by the rows, keeps the band smooth.
        noise = np.random.default_rng(_SEED).standard_normal(len(w)) * (noise_sd or sigma[0])
        bands.insert(0, ("t*", exact.interval(0.95), f + noise, "--", _OUTER))
    for name, ends, draws, dashes, colour in bands:
        keys[f"exact {name}"], _ = axes.plot(
            x, (np.array(ends) - base).T, dashes, color=EXACT, lw=1.2
        )
        if len(w):
            low, high = np.quantile(draws, _ENDS, axis=1) - base
            keys[f"sampled {name}"] = axes.fill_between(x, low, high, color=colour, linewidth=0)
    axes.plot(data_x, problem.t[seen] - data_base, ".", color=INK, markersize=3.5, alpha=0.6)
    axes.set(xlabel=x_label or "exact mean of the row", ylabel="t" if x_label else "t - exact mean")
    legend(figure, keys)
    return figure


def _scalar_noise_sd(problem: Problem) -> float | None:
    if problem.noise is None or np.size(problem.noise[1]) != 1:
        return None
    form, value = problem.noise
    return float(np.asarray(value).item() ** {"sd": 1, "variance": 0.5, "precision": -0.5}[form])


def _positions(problem: Problem, seen: Any) -> tuple[Array, Array, Array, str]:
    """Rows to predict at, their places on the axis, those of the data, and any input's name."""
    inputs, basis = problem.x, problem.basis
    if basis is not None and inputs is not None and inputs.size == len(problem.t) > 1:
        x = np.linspace(inputs.min(), inputs.max(), _GRID_POINTS)
        # The user's basis may be defined at the data alone, as a table of levels is.
        with suppress(ValueError, LookupError), np.errstate(all="ignore"):
            rows, _ = cf.basis.design(basis, x.reshape(-1, *inputs.shape[1:]))
            if rows.shape[1] == problem.exact.dim and x[0] < x[-1]:
                return rows, x, inputs.ravel()[seen], "x"
    data = problem.Phi[seen]
    rows = data if len(data) > 1 else np.vstack([data, problem.Phi_star])
    varying = np.flatnonzero(np.ptp(rows, axis=0))
    one_input = len(varying) == 1
    direction = np.arange(rows.shape[1]) == varying[0] if one_input else problem.exact.mean
    order = np.argsort(rows @ direction)
    rows = rows[order[np.unique(np.linspace(0, len(rows) - 1, _GRID_POINTS).astype(int))]]
    name = style.label(problem.names[varying[0]], 50) if one_input else ""
    return rows, rows @ direction, data @ direction, name


@style.styled()
def predictive_rows(result: PosteriorResult) -> Figure:
    """The sampled 50% and 95% intervals at the worst checked rows, against the exact ones.

    Each row is scaled to its exact 95% interval. The draws are the sampler's own predictions
    where it made them; otherwise f_* is computed from the draws of the weights.
    """
    problem = _problem(result)
    rows = _worst_rows(result, len(problem.Phi_star))
    if not rows:
        raise InputError("result: predictive_rows needs rows in Phi_star, and it has none")
    f, t = (variable(result, name, "predictions") for name in ("f_star", "t_star"))
    f = (
        pooled_draws(result, 10 * _DRAWS)[0] @ problem.Phi_star[rows].T
        if f is None
        else f[..., rows]
    )
    sides = [("f*, without noise", problem.prediction.latent, f)]
    if t is not None:
        sides.append(("t*, with noise", problem.prediction.noisy, t[..., rows]))

    figure, panels = canvas(len(sides), height=3.9, left=0.6, top=0.55, gap=(0.25, 0))
    levels, y = (0.025, 0.25, 0.75, 0.975), np.arange(len(rows))
    for (title, exact, draws), axes in zip(sides, panels, strict=True):
        true = np.array([exact.quantile(level)[rows] for level in levels])
        middle, half = (true[3] + true[0]) / 2, (true[3] - true[0]) / 2
        half = np.where(half > 0, half, np.nan)  # a row of zeros has no spread
        values = plottable(draws).reshape(-1, len(rows))
        if len(values := values[~np.isnan(values).any(axis=1)]):
            sampled = (np.quantile(values, levels, axis=0) - middle) / half
            axes.hlines(y, sampled[0], sampled[3], color=SAMPLED, linewidth=1.6)
            axes.hlines(y, sampled[1], sampled[2], color=PALE, linewidth=8)
        marks = ((true - middle) / half).ravel()
        axes.vlines(marks, np.tile(y - 0.3, 4), np.tile(y + 0.3, 4), color=EXACT)
        axes.set(
            title=title, xlabel="scaled to the exact 95%", ylim=(len(y) - 0.5, -0.5), yticks=[]
        )
    panels[0].set(yticks=y, yticklabels=rows, ylabel="row of Phi_star")
    keys: dict[str, Any] = {
        "exact ends": Line2D([], [], color=EXACT, linestyle="", marker="|", mew=1.6, ms=11),
        "sampled 50%": Patch(color=PALE),
        "sampled 95%": Line2D([], [], color=SAMPLED),
    }
    legend(figure, keys)
    return figure


def _worst_rows(result: PosteriorResult, total: int) -> list[int]:
    named = (re.fullmatch(r"[ft]_\*\[(\d+)\]", row.name) for row in result.comparisons)
    ranked = [int(match[1]) for match in named if match and int(match[1]) < total]
    return sorted(list(dict.fromkeys([*ranked, *range(total)]))[:_ROWS])
