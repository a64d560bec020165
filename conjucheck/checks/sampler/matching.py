"""Find the weights and sigma in draws as samplers return them. Nothing ambiguous is guessed."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from conjucheck.checks.sampler.containers import open_draws, shape_of
from conjucheck.checks.sampler.draws import Array, Draws
from conjucheck.checks.sampler.variables import DIVERGING, Pool, Wanted, by_chain, listed, numbers
from conjucheck.errors import InputError

type Variables = Mapping[str, str | int | Sequence[str | int]]

_NOISE_POWERS = {"sigma": 1.0, "noise_variance": 0.5, "noise_precision": -0.5}
_NOISE_KEYS = (*_NOISE_POWERS, "log_sigma")


def match_draws(
    draws: Any, wanted: Wanted, variables: Variables | None = None
) -> tuple[Draws, list[str]]:
    """Return the draws in our layout, and notes on how they were read."""
    variables = _checked(variables)
    named = open_draws(draws, wanted.Phi_star)
    if named is None:
        return _from_array(draws, wanted, variables), []

    pool, arrays = Pool(named, wanted), named.arrays
    notes = []
    noise = _noise_key(variables, wanted)
    noise_name = variables.get(noise, "sigma")
    if "w" in variables:
        w = pool.join(variables["w"])
    else:
        w, note = pool.find_weights(skip=set(listed(noise_name)) if wanted.sigma else set())
        notes += [note] if note else []
    if w.shape[2] != len(wanted.names):
        raise InputError(f"draws: expected {len(wanted.names)} weights; got {w.shape[2]}")

    sigma = None
    if wanted.sigma:
        if noise not in variables and "sigma" not in pool.arrays:
            raise InputError(
                f"draws: the noise is unknown, so expected 'sigma' among {pool.listing()}. Name "
                "it with variables={'sigma': NAME} (--variable sigma=NAME), or under the key "
                "noise_variance, noise_precision or log_sigma if it is that; or give the noise."
            )
        sigma = _as_sigma(pool.join(noise_name), noise)
    elif "sigma" in arrays:
        notes.append("The draws hold a sigma, but this target has none: it was not compared.")

    predictions: dict[str, Array] = {}
    for name in ("f_star", "t_star"):
        if wanted.Phi_star is not None and name in pool.variables:
            drawn, points = pool.get(name), len(wanted.Phi_star)
            if drawn.shape[2] == points:
                predictions[name] = drawn
            else:
                notes.append(
                    f"{name} was not compared: it has {drawn.shape[2]:,} points, and Phi_star has "
                    f"{points:,}. Give the Problem those rows as Phi_star."
                )
    flags = next((pool.scalar(name) != 0 for name in DIVERGING if name in arrays), None)
    for name, values in [("sigma", sigma), *predictions.items()]:
        if values is not None and values.shape[:2] != w.shape[:2]:
            raise InputError(
                f"draws: expected {name} with the weights' (chain, draw) shape {w.shape[:2]}; "
                f"got {values.shape[:2]}"
            )
    return Draws(w, sigma, diverging=flags, **predictions), notes


def count_weights(draws: Any, variables: Variables | None) -> int:
    """How many weights the draws hold, for a target that was given by numbers alone."""
    named = open_draws(draws)
    if named is None:
        return math.prod(shape_of(draws)[2:])
    names = [name for name in named.arrays if name not in ("sigma", *DIVERGING)]
    names = listed(_checked(variables).get("w", "w" if "w" in names else names))
    return sum(math.prod(shape_of(named.arrays.get(name))[2:]) for name in names) or 1


def _checked(variables: Variables | None) -> Variables:
    if variables is None:
        return {}
    if not isinstance(variables, Mapping):
        raise InputError(f"variables: expected a dict such as {{'w': 'beta'}}; got {variables!r}")
    for key in variables.keys() - {"w", *_NOISE_KEYS}:
        raise InputError(
            f"variables: expected 'w' and one of {list(_NOISE_KEYS)} as keys; got {key!r}"
        )
    return variables


def _noise_key(variables: Variables, wanted: Wanted) -> str:
    keys = [key for key in _NOISE_KEYS if key in variables]
    if len(keys) > wanted.sigma:
        expected = "one noise variable" if wanted.sigma else "none, since the noise is known"
        raise InputError(f"variables: expected {expected}; got {keys}")
    return keys[0] if keys else "sigma"


def _as_sigma(values: Array, key: str) -> Array:
    if values.shape[2] != 1:
        raise InputError(f"draws: expected one {key} in each draw; got {values.shape[2]}")
    noise = values[:, :, 0]
    with np.errstate(divide="ignore", over="ignore"):  # an impossible value fails the check
        if key == "log_sigma":
            return np.exp(noise)
        return noise if key == "sigma" else np.sign(noise) * np.abs(noise) ** _NOISE_POWERS[key]


def _from_array(draws: Any, wanted: Wanted, variables: Variables) -> Draws:
    dim = len(wanted.names)
    values = numbers(draws, "draws")
    noise = _noise_key(variables, wanted)
    if wanted.sigma and noise not in variables:
        raise InputError(
            "draws: the noise is unknown, and a bare array does not say where sigma is or whether "
            "it is log sigma. Give {'w': ..., 'sigma': ...}, as problem.constrain(v) does, or "
            f"name its column, as in variables={{'sigma': {dim}}} (--variable sigma={dim}) or "
            f"variables={{'log_sigma': {dim}}}."
        )
    if not variables:
        return Draws(by_chain(values, dim, wanted, "draws"))
    table = by_chain(values, values.shape[-1] if values.ndim else 1, wanted, "draws")
    picked = {key: _columns(columns, table.shape[2]) for key, columns in variables.items()}
    chosen = [column for columns in picked.values() for column in columns]
    if len(set(chosen)) < len(chosen):
        raise InputError(f"variables: expected each column once; got {chosen}")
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
