"""Find the weights and sigma in draws as samplers return them. Nothing ambiguous is guessed."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from conjucheck.checks.sampler.draws import MAX_VALUES, Array, Draws
from conjucheck.errors import InputError, did_you_mean

type Variables = Mapping[str, str | int | Sequence[str | int]]

_NOISE_POWERS = {"sigma": 1.0, "noise_variance": 0.5, "noise_precision": -0.5}
_DIVERGING = ("diverging", "divergent__")
_NOT_WEIGHTS = {"chain", "draw", "sigma", "f_star", "t_star", "Phi_star", *_DIVERGING}
_ELEMENT = re.compile(r"(.+?)(\[\d+(?:, ?\d+)*\]|(?:\.\d+)+)")  # beta[1], B[0, 1], beta.1


@dataclass(frozen=True)
class Wanted:
    names: tuple[str, ...]
    sigma: bool
    Phi_star: Array | None = None
    length: int | None = None  # draws in each chain, where we asked for them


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
    pool = _Pool(arrays, labels, wanted, labelled=labelled)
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
    flags = next((pool.scalar(name) != 0 for name in _DIVERGING if name in arrays), None)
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
    values = _numbers(draws, "draws")
    noise = _noise_key(variables, wanted)
    if wanted.sigma and noise not in variables:
        raise InputError(
            "draws: the noise is unknown, and a bare array does not say where sigma is or whether "
            "it is log sigma. Give {'w': ..., 'sigma': ...}, as problem.constrain(v) does, or "
            f"name its column, as in variables={{'sigma': {dim}}} (--variable sigma={dim})."
        )
    if not variables:
        return Draws(_by_chain(values, dim, wanted, "draws"))
    table = _by_chain(values, values.shape[-1] if values.ndim else 1, wanted, "draws")
    picked = {key: _columns(columns, table.shape[2]) for key, columns in variables.items()}
    rest = [i for i in range(table.shape[2]) if i not in picked.get(noise, ())]
    w = table[:, :, picked.get("w", rest)]
    if w.shape[2] != dim:
        raise InputError(f"draws: expected {dim} columns of weights; got {w.shape[2]}")
    return Draws(w, _as_sigma(table[:, :, picked[noise]], noise) if wanted.sigma else None)


def _columns(columns: str | int | Sequence[str | int], count: int) -> list[int]:
    texts = _listed(columns)
    if not all(re.fullmatch(r"-?\d+", text) and -count <= int(text) < count for text in texts):
        raise InputError(f"variables: expected column numbers from 0 to {count - 1}; got {texts}")
    return [int(text) % count for text in texts]


def _listed(names: str | int | Sequence[str | int]) -> list[str]:
    return [str(names)] if isinstance(names, str | int) else [str(name) for name in names]


def _numbers(values: Any, name: str) -> Array:
    if np.prod(getattr(values, "shape", 1)) > MAX_VALUES:
        raise InputError(f"{name}: expected at most {MAX_VALUES:,} values; got {values.shape}")
    try:
        if np.iscomplexobj(values):
            raise TypeError("complex values")
        # A masked value is not a draw; as NaN it fails the check.
        array: Array = np.ma.asarray(values, dtype=float).filled(np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name}: expected real numbers, in chains of equal length; "
            f"got {type(values).__name__} ({error})"
        ) from error
    if array.size == 0 or values is None:
        raise InputError(f"{name}: expected at least one draw; got none")
    return array


def _by_chain(values: Array, size: int, wanted: Wanted, name: str) -> Array:
    """Shape unlabelled values, `size` to a draw, as (chain, draw, size)."""
    shape = values.shape
    if size == 1 and shape[-1:] != (1,) and values.ndim < 3:
        values = values[..., None]
    if values.ndim == 2 and values.shape[0] != values.shape[1]:
        values = values[None]
    if values.ndim < 3 or np.prod(values.shape[2:]) != size:
        raise InputError(
            f"{name}: expected shape (chain, draw, {size}), or (draw, {size}) for one chain; "
            f"got {shape}"
        )
    chains, length = values.shape[:2]
    if wanted.length != length and (chains > length or chains == wanted.length):
        raise InputError(
            f"{name}: shape {shape} would be {chains:,} chains of {length:,} draws. If it is "
            "(draw, chain, ...), swap the first two axes; if not, label them in a DataTree."
        )
    return values.reshape(chains, length, size)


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


class _Pool:
    """Named variables. Columns such as beta[1] and beta[2] also form the variable beta."""

    def __init__(
        self, arrays: dict[str, Any], labels: dict[str, list[str]], wanted: Wanted, labelled: bool
    ) -> None:
        self.arrays, self.labels, self.wanted, self.labelled = arrays, labels, wanted, labelled
        self.elements = _group_elements([str(name) for name in arrays])
        inside = {name for names in self.elements.values() for name in names}
        self.variables = [*self.elements, *(str(name) for name in arrays if name not in inside)]
        # With fewer than two axes somewhere, the arrays have no chain axis.
        self.one_chain = not labelled and any(np.ndim(a) == 1 for a in arrays.values())

    def listing(self) -> str:
        return ", ".join(self.variables[:20]) + (", ..." if len(self.variables) > 20 else "")

    def get(self, name: str) -> Array:
        """(chain, draw, size) values of a variable or of one of its elements."""
        if name in self.arrays:
            return self._whole(name)
        if name in self.elements:
            return self.join(self.elements[name])
        base, _, label = name.removesuffix("]").partition("[")
        if base in self.arrays:
            values = self._whole(base)
            labels = self.labels.get(base) or [str(i) for i in range(values.shape[2])]
            if label in labels:
                return values[:, :, [labels.index(label)]]
        raise InputError(
            f"draws: expected a variable {name!r}; got {self.listing()}."
            + did_you_mean(name, self.variables)
        )

    def _whole(self, name: str) -> Array:
        values = _numbers(self.arrays[name], name)
        if self.one_chain:
            return values.reshape(1, len(values), -1)
        if self.labelled:
            return values.reshape(*values.shape[:2], -1)
        dim = len(self.wanted.names)
        if values.ndim == 2 and len(self.arrays) == 1 and values.shape[1] == dim:
            return _by_chain(values, dim, self.wanted, name)
        return _by_chain(values, int(np.prod(values.shape[2:])), self.wanted, name)

    def scalar(self, name: str) -> Array:
        return self.get(name)[:, :, 0]

    def optional(self, name: str, size: int) -> Array | None:
        values = self.get(name) if name in self.variables else None
        return values if values is not None and values.shape[2] == size else None

    def join(self, names: str | int | Sequence[str | int]) -> Array:
        parts = {name: self._in_weight_order(name) for name in _listed(names)}
        if len(parts) != len(_listed(names)) or not parts:
            raise InputError(f"variables: expected each name once; got {_listed(names)}")
        if len({part.shape[:2] for part in parts.values()}) > 1:
            shapes = {name: part.shape[:2] for name, part in parts.items()}
            raise InputError(f"draws: expected one (chain, draw) shape; got {shapes}")
        arrays = list(parts.values())
        return arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=2)

    def _in_weight_order(self, name: str) -> Array:
        """A variable whose labels are the weights' names is read by those, not by position."""
        values, labels = self.get(name), self.labels.get(name, [])
        own = [label for label in self.wanted.names if label in labels]
        if own != labels and sorted(own) == sorted(labels):
            return values[:, :, [labels.index(label) for label in own]]
        return values

    def find_weights(self, skip: set[str]) -> tuple[Array, str]:
        names = self.wanted.names
        if (own := self._by_own_names()) is not None:
            return own, ""
        if "w" in self.variables:
            return self.join("w"), ""
        sizes = {
            name: self.get(name).shape[2]
            for name in self.variables
            if name not in _NOT_WEIGHTS | skip and not name.endswith("__")
        }
        fitting = [name for name, size in sizes.items() if size == len(names)]
        if len(fitting) == 1:
            return self.join(fitting), f"The weights were read from {fitting[0]!r}."
        example = fitting[:1] or list(sizes)[:6]
        raise InputError(
            f"draws: cannot tell which of {self.listing()} hold the {len(names)} weights. Name "
            f"them in the order of {', '.join(names[:6])}{', ...' if len(names) > 6 else ''}, as "
            f"in variables={{'w': {example}}} (--variable w={','.join(example)})."
        )

    def _by_own_names(self) -> Array | None:
        names = self.wanted.names
        plain = defaultdict(list)
        for name in self.arrays:
            plain[_plain(str(name))].append(str(name))
        grouped = _group_elements(names)
        base_of = {name: base for base, members in grouped.items() for name in members}
        parts: dict[str, Array] = {}
        for name in names:
            base = base_of.get(name)
            if base in self.variables:
                # By position within the variable, since one side may count from 1.
                if name not in parts:
                    values = self.get(base)
                    if values.shape[2] != len(grouped[base]):
                        return None
                    parts |= {n: values[:, :, i] for i, n in enumerate(grouped[base])}
            elif name in self.arrays or len(plain[_plain(name)]) == 1:
                values = self.get(name if name in self.arrays else plain[_plain(name)][0])
                if values.shape[2] != 1:
                    return None
                parts[name] = values[:, :, 0]
            else:
                return None
        if len({part.shape for part in parts.values()}) > 1:
            return None
        return np.stack([parts[name] for name in names], axis=2)


def _plain(name: str) -> str:
    """Intercept, (Intercept) and b_Intercept are one name in different packages."""
    return name.casefold().removeprefix("b_").strip("()")


def _group_elements(names: Sequence[str]) -> dict[str, list[str]]:
    """{"beta": ["beta[1]", "beta[2]"]}, each list in the order of its indices."""
    found = defaultdict(list)
    for name in names:
        if (match := _ELEMENT.fullmatch(name)) and match[1] not in names:
            found[match[1]].append((tuple(map(int, re.findall(r"\d+", match[2]))), name))
    return {base: [name for _, name in sorted(members)] for base, members in found.items()}
