"""Find the weights and sigma in draws as samplers return them. Nothing ambiguous is guessed."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from conjucheck.checks.sampler.draws import Array, Draws
from conjucheck.checks.sampler.variables import DIVERGING, Pool, Wanted, by_chain, listed, numbers
from conjucheck.errors import InputError

type Variables = Mapping[str, str | int | Sequence[str | int]]

_NOISE_POWERS = {"sigma": 1.0, "noise_variance": 0.5, "noise_precision": -0.5}


def match_draws(
    draws: Any, wanted: Wanted, variables: Variables | None = None
) -> tuple[Draws, list[str]]:
    """Return the draws in our layout, and notes on how they were read."""
    variables = dict(variables or {})
    for key in variables.keys() - {"w", *_NOISE_POWERS}:
        raise InputError(
            f"variables: expected 'w' and one of {list(_NOISE_POWERS)} as keys; got {key!r}"
        )
    if not isinstance(draws, Mapping) and not hasattr(draws, "dims"):
        return _from_array(draws, wanted, variables), []

    labelled = hasattr(draws, "dims")
    arrays, labels = _unpack_xarray(draws, wanted) if labelled else (dict(draws), {})
    pool = Pool(arrays, labels, wanted, labelled=labelled)
    notes = []
    noise = _noise_key(variables, wanted)
    if "w" in variables:
        w = pool.join(variables["w"])
    else:
        w, note = pool.find_weights(skip={str(variables.get(noise, ""))})
        notes += [note] if note else []
    if w.shape[2] != len(wanted.names):
        raise InputError(f"draws: expected {len(wanted.names)} weights; got {w.shape[2]}")

    sigma = None
    if wanted.sigma:
        if noise not in variables and "sigma" not in pool.arrays:
            raise InputError(
                f"draws: the noise is unknown, so expected 'sigma' among {pool.listing()}. Name "
                "it with variables={'sigma': NAME} (--variable sigma=NAME), or give the noise."
            )
        sigma = _as_sigma(pool.join(variables.get(noise, "sigma")), noise)
    elif "sigma" in arrays:
        notes.append("The draws hold a sigma, but this target has none: it was not compared.")

    points = 0 if wanted.Phi_star is None else len(wanted.Phi_star)
    f_star, t_star = (pool.optional(name, points) for name in ("f_star", "t_star"))
    flags = next((pool.scalar(name) != 0 for name in DIVERGING if name in arrays), None)
    for name, values in {"sigma": sigma, "f_star": f_star, "t_star": t_star}.items():
        if values is not None and values.shape[:2] != w.shape[:2]:
            raise InputError(
                f"draws: expected {name} with the weights' (chain, draw) shape {w.shape[:2]}; "
                f"got {values.shape[:2]}"
            )
    return Draws(w, sigma, f_star, t_star, flags), notes


def _noise_key(variables: Variables, wanted: Wanted) -> str:
    keys = [key for key in _NOISE_POWERS if key in variables]
    if len(keys) > wanted.sigma:
        expected = "one noise variable" if wanted.sigma else "none, since the noise is known"
        raise InputError(f"variables: expected {expected}; got {keys}")
    return keys[0] if keys else "sigma"


def _as_sigma(values: Array, key: str) -> Array:
    if values.shape[2] != 1:
        raise InputError(f"draws: expected one {key} in each draw; got {values.shape[2]}")
    noise = values[:, :, 0]
    with np.errstate(divide="ignore"):  # an impossible value is kept, and fails the check
        return noise if key == "sigma" else np.sign(noise) * np.abs(noise) ** _NOISE_POWERS[key]


def _from_array(draws: Any, wanted: Wanted, variables: Variables) -> Draws:
    dim = len(wanted.names)
    values = numbers(draws, "draws")
    noise = _noise_key(variables, wanted)
    if wanted.sigma and noise not in variables:
        raise InputError(
            "draws: the noise is unknown, and a bare array does not say where sigma is or whether "
            "it is log sigma. Give {'w': ..., 'sigma': ...}, as problem.constrain(v) does, or "
            f"name its column, as in variables={{'sigma': {dim}}} (--variable sigma={dim})."
        )
    if not variables:
        return Draws(by_chain(values, dim, wanted, "draws"))
    table = by_chain(values, values.shape[-1] if values.ndim else 1, wanted, "draws")
    picked = {key: _columns(columns, table.shape[2]) for key, columns in variables.items()}
    rest = [i for i in range(table.shape[2]) if i not in picked.get(noise, ())]
    w = table[:, :, picked.get("w", rest)]
    if w.shape[2] != dim:
        raise InputError(f"draws: expected {dim} columns of weights; got {w.shape[2]}")
    return Draws(w, _as_sigma(table[:, :, picked[noise]], noise) if wanted.sigma else None)


def _columns(columns: str | int | Sequence[str | int], count: int) -> list[int]:
    texts = listed(columns)
    if not all(re.fullmatch(r"-?\d+", text) and -count <= int(text) < count for text in texts):
        raise InputError(f"variables: expected column numbers from 0 to {count - 1}; got {texts}")
    return [int(text) % count for text in texts]


def _unpack_xarray(draws: Any, wanted: Wanted) -> tuple[dict[str, Any], dict[str, list[str]]]:
    groups = getattr(draws, "children", {})
    if groups and "posterior" not in groups:
        raise InputError(f"draws: expected a 'posterior' group; got {list(groups)}")
    posterior = groups["posterior"] if groups else draws
    found = dict(posterior.data_vars) if hasattr(posterior, "data_vars") else {"w": posterior}
    if "sample_stats" in groups and "diverging" in groups["sample_stats"]:
        found["diverging"] = groups["sample_stats"]["diverging"]
    if "predictions" in groups:
        rows = groups["constant_data"].get("Phi_star") if "constant_data" in groups else None
        if rows is None or wanted.Phi_star is None or np.array_equal(rows, wanted.Phi_star):
            found |= {n: v for n, v in groups["predictions"].items() if n in ("f_star", "t_star")}

    arrays, labels = {}, {}
    for name, variable in found.items():
        if "draw" not in variable.dims:
            continue
        if "chain" not in variable.dims:
            variable = variable.expand_dims("chain")
        variable = variable.transpose("chain", "draw", ...)
        arrays[str(name)] = variable
        if variable.ndim == 3 and variable.dims[2] in variable.coords:
            labels[str(name)] = [str(label) for label in variable.coords[variable.dims[2]].values]
    if not arrays:
        raise InputError(f"draws: expected 'chain' and 'draw' dimensions; got {tuple(draws.dims)}")
    return arrays, labels
