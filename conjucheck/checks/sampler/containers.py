"""The containers that draws come in, opened into arrays by name."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from conjucheck.checks.sampler.draws import Array
from conjucheck.errors import InputError

# Columns of a table that say where a draw belongs, each kind in order of preference.
CHAIN_COLUMNS = ("chain", ".chain", "chain__", "chain_id", "chains")
DRAW_COLUMNS = (".iteration", "iteration", "iter", "iter__", "draw", ".draw", "draw__")


@dataclass(frozen=True)
class Named:
    arrays: dict[str, Any]
    labelled: bool = False  # the first two axes are known to be chain and draw
    labels: dict[str, list[str]] = field(default_factory=dict)  # along a variable's third axis


def open_draws(draws: Any, Phi_star: Array | None = None) -> Named | None:
    """None for a bare array. Predictions that were made at other rows are left out."""
    if hasattr(draws, "dims"):
        return _from_labelled(_xarray_variables(draws, Phi_star))
    if isinstance(draws, Mapping):
        if not draws:
            raise InputError("draws: expected at least one variable; got an empty dict")
        if all("draw" in getattr(values, "dims", ()) for values in draws.values()):
            return _from_labelled(draws)
        return Named({str(name): values for name, values in draws.items()})
    if isinstance(draws, tuple) and len(draws) == 2:
        w, sigma = map(shape_of, draws)
        if sigma and w[:-1] == sigma:  # as a NormalInverseGamma's `sample` returns them
            return Named({"w": draws[0], "sigma": draws[1]})
    if isinstance(draws, np.ndarray) and draws.dtype.names:
        return Named({name: draws[name] for name in draws.dtype.names})
    if any(isinstance(name, str) for name in getattr(draws, "columns", ())):
        return _from_table(draws)
    return None


def shape_of(values: Any) -> tuple[int, ...]:
    """Ragged lists have none; whoever reads them says so."""
    try:
        return tuple(np.shape(values))
    except ValueError:
        return ()


def _from_table(table: Any) -> Named:
    """A data frame with a row for each draw."""
    if set(getattr(getattr(table, "index", None), "names", ())) & set(CHAIN_COLUMNS):
        table = table.reset_index()
    columns = {str(name): np.asarray(table[name]) for name in table.columns}
    rows = np.arange(len(table))
    chain = next((columns[name] for name in CHAIN_COLUMNS if name in columns), 0 * rows)
    draw = next((columns[name] for name in DRAW_COLUMNS if name in columns), rows)
    _, chain, lengths = np.unique(chain, return_inverse=True, return_counts=True)
    if len(set(lengths)) != 1:
        raise InputError(f"draws: expected chains of one length; got {lengths[:20].tolist()} rows")
    order = np.lexsort((draw, chain)).reshape(len(lengths), -1)
    if (draw[order][:, 1:] == draw[order][:, :-1]).any():
        raise InputError("draws: a draw's number repeats, so expected a 'chain' column too")
    wanted = [name for name in columns if name not in CHAIN_COLUMNS + DRAW_COLUMNS]
    return Named({name: columns[name][order] for name in wanted}, labelled=True)


def _xarray_variables(draws: Any, Phi_star: Array | None) -> dict[str, Any]:
    groups = getattr(draws, "children", {})
    if groups and "posterior" not in groups:
        raise InputError(f"draws: expected a 'posterior' group; got {list(groups)}")
    posterior = groups["posterior"] if groups else draws
    if "draw" not in posterior.dims:
        raise InputError(
            f"draws: expected 'chain' and 'draw' dimensions; got {tuple(posterior.dims)}"
        )
    found = dict(posterior.data_vars) if hasattr(posterior, "data_vars") else {"w": posterior}
    if "sample_stats" in groups and "diverging" in groups["sample_stats"]:
        found["diverging"] = groups["sample_stats"]["diverging"]
    if "predictions" in groups:
        rows = groups["constant_data"].get("Phi_star") if "constant_data" in groups else None
        if rows is None or Phi_star is None or np.array_equal(rows, Phi_star):
            found |= {n: v for n, v in groups["predictions"].items() if n in ("f_star", "t_star")}
    return found


def _from_labelled(variables: Mapping[Any, Any]) -> Named:
    arrays, labels = {}, {}
    for name, variable in variables.items():
        if "draw" not in variable.dims:
            continue
        if "chain" not in variable.dims:
            variable = variable.expand_dims("chain")
        variable = variable.transpose("chain", "draw", ...)
        arrays[str(name)] = variable
        if variable.ndim == 3 and variable.dims[2] in variable.coords:
            labels[str(name)] = [str(label) for label in variable.coords[variable.dims[2]].values]
    return Named(arrays, True, labels)
