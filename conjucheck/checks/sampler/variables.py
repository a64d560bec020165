"""Named and unnamed arrays of draws: their axes, their elements and which hold the weights."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from conjucheck.checks.sampler.containers import Named, shape_of
from conjucheck.checks.sampler.draws import MAX_VALUES, Array
from conjucheck.errors import InputError, did_you_mean

DIVERGING = ("diverging", "divergent__")
_NOT_WEIGHTS = {"chain", "draw", "sigma", "f_star", "t_star", "Phi_star", *DIVERGING}
_ELEMENT = re.compile(r"(.+?)(\[\d+(?:, ?\d+)*\]|(?:\.\d+)+)")  # beta[1], B[0, 1], beta.1


@dataclass(frozen=True)
class Wanted:
    names: tuple[str, ...]
    sigma: bool
    Phi_star: Array | None = None
    length: int | None = None  # draws in each chain, where we asked for them
    by_position: bool = False  # b[0] is the first element of b, which may have more than are named


def listed(names: str | int | Sequence[str | int]) -> list[str]:
    if isinstance(names, str) or not isinstance(names, Iterable):
        return [str(names)]
    return [str(name) for name in names]


def numbers(values: Any, name: str) -> Array:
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


def by_chain(values: Array, size: int, wanted: Wanted, name: str) -> Array:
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


class Pool:
    """Named variables. Columns such as beta[1] and beta[2] also form the variable beta."""

    def __init__(self, named: Named, wanted: Wanted) -> None:
        arrays = named.arrays
        self.arrays, self.labels, self.labelled = arrays, named.labels, named.labelled
        self.wanted = wanted
        self.elements = _group_elements(list(arrays))
        base_of = {name: base for base, names in self.elements.items() for name in names}
        self.variables = list(dict.fromkeys(base_of.get(name, name) for name in arrays))
        self.shapes = {name: shape_of(values) for name, values in arrays.items()}
        # A vector is one chain's draws of a scalar, unless others show that there are several
        # chains: then it is something like each chain's step size.
        shapes, dim = self.shapes.values(), len(wanted.names)
        several = any(len(s) > 1 and s[0] < s[1] and s[1:] != (dim,) for s in shapes)
        self.one_chain = not several and any(len(s) == 1 for s in shapes)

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
        values = numbers(self.arrays[name], name)
        if self.one_chain and values.ndim:
            return values.reshape(1, len(values), -1)
        if self.labelled:
            return values.reshape(*values.shape[:2], -1)
        dim = len(self.wanted.names)
        if (
            values.ndim == 2
            and sum(map(bool, self.shapes.values())) == 1
            and values.shape[1] == dim
        ):
            return by_chain(values, dim, self.wanted, name)
        return by_chain(values, int(np.prod(values.shape[2:])), self.wanted, name)

    def scalar(self, name: str) -> Array:
        return self.get(name)[:, :, 0]

    def join(self, names: str | int | Sequence[str | int]) -> Array:
        parts = {name: self._in_weight_order(name) for name in listed(names)}
        if len(parts) != len(listed(names)) or not parts:
            raise InputError(f"variables: expected each name once; got {listed(names)}")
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
        labelled_by_name = sorted(self.labels.get("w", ())) == sorted(names)
        by_name = not labelled_by_name and skip.isdisjoint(names)  # a weight may be called sigma
        if by_name and (own := self._by_own_names()) is not None:
            return own, ""
        if "w" in self.variables:
            return self.join("w"), ""
        sizes = {
            name: self.get(name).shape[2]
            for name in self.variables
            if name not in _NOT_WEIGHTS | skip and not name.endswith("__")
            if self.shapes.get(name) != ()  # such as an acceptance rate
        }
        fitting = [name for name, size in sizes.items() if size == len(names)]
        if len(fitting) == 1:
            return self.join(fitting), f"The weights were read from {fitting[0]!r}."
        example = fitting[:1] or list(sizes)[:6]
        order = ", ".join(names[:6]) + (", ..." if len(names) > 6 else "")
        sized = ", ".join(f"{name} (size {size})" for name, size in list(sizes.items())[:20])
        raise InputError(
            f"draws: cannot tell which of {sized or self.listing()} hold the {len(names)} "
            f"weights. Name them in the order of {order}, as in "
            f"variables={{'w': {example}}} (--variable w={','.join(example)})."
        )

    def _by_own_names(self) -> Array | None:
        names = self.wanted.names
        plain = defaultdict(list)
        for name in self.arrays:
            plain[_plain(name)].append(name)
        grouped = _group_elements(names)
        base_of = {name: base for base, members in grouped.items() for name in members}
        if all(f"b_{name}" in self.arrays for name in names):
            # brms also writes a plain Intercept, which belongs to centred predictors.
            return self.join([f"b_{name}" for name in names])
        parts: dict[str, Array] = {}
        for name in names:
            base = base_of.get(name)
            if base in self.variables:
                # By position within the variable, since one side may count from 1.
                if name not in parts:
                    values = self._named_part(base, grouped[base])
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

    def _named_part(self, base: str, names: list[str]) -> Array:
        """A zero-sum variable has a last element that its distribution leaves out."""
        values = self.get(base)
        if not self.wanted.by_position or values.shape[2] <= len(names):
            return values
        whole = base in self.arrays
        shape = self.shapes[base][2 - self.one_chain :] if whole else values.shape[2:]
        indices = np.array([_indices(name) for name in names])
        if indices.shape[1] != len(shape) or (indices >= shape).any():
            return values
        return values[:, :, np.ravel_multi_index(tuple(indices.T), shape)]


def _indices(element: str) -> tuple[int, ...]:
    match = _ELEMENT.fullmatch(element)
    return tuple(map(int, re.findall(r"\d+", match[2]))) if match else ()


def _plain(name: str) -> str:
    """Intercept, (Intercept) and b_Intercept are one name in different packages."""
    return name.casefold().removeprefix("b_").strip("()")


def _group_elements(names: Sequence[str]) -> dict[str, list[str]]:
    """{"beta": ["beta[1]", "beta[2]"]}, each list in the order of its indices."""
    found = defaultdict(list)
    for name in names:
        if (match := _ELEMENT.fullmatch(name)) and match[1] not in names:
            found[match[1]].append((_indices(name), name))
    return {base: [name for _, name in sorted(members)] for base, members in found.items()}
