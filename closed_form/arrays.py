"""What comes in is checked here, and what goes out is frozen here."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Array = NDArray[np.float64]
type Seed = int | np.random.SeedSequence | np.random.Generator | None

MAX_DIM = 5000


class FrozenArrays:
    """Copying and pickling make arrays writable, so a copy freezes its own again."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        for value in state.values():
            for part in value if isinstance(value, tuple) else (value,):
                if isinstance(part, np.ndarray):
                    part.flags.writeable = False
        vars(self).update(state)


class Immutable(FrozenArrays):
    """A value whose attributes are set once, through `vars(self)`."""

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable: cannot set {name}")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"{type(self).__name__} is immutable: cannot delete {name}")


def frozen(values: ArrayLike) -> Array:
    """A read-only copy."""
    array = np.array(values, dtype=float)
    array.flags.writeable = False
    return array


def real(name: str, values: ArrayLike) -> Array:
    """`values` as float64, without a copy where they are so already."""
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        raise ValueError(f"{name} must have no masked entries, got {values.mask.sum()}")
    if hasattr(values, "toarray"):
        raise ValueError(f"{name} must be a dense array, got a sparse one: pass {name}.toarray()")
    try:
        array = np.asarray(values)
        if values is not None and array.dtype.kind in "biufO":
            return array.astype(float, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from None
    got = repr(values) if array.ndim == 0 else f"an array of {array.dtype}"
    raise ValueError(f"{name} must be real numbers, got {got}")


def require(name: str, array: Array, holds: Any, expected: str, first_row: int = 0) -> None:
    """Refuse `array` unless `holds` everywhere, naming the first entry where it does not."""
    if not holds.all():
        at = np.argwhere(~holds)[0] if array.ndim else np.zeros(0, int)
        value = array[tuple(at)]
        at[:1] += first_row
        where = f" at {at.tolist()}" if array.ndim else ""
        raise ValueError(f"{name} must be {expected}, got {value}{where}")


def finite(name: str, values: ArrayLike, first_row: int = 0) -> Array:
    array = real(name, values)
    require(name, array, np.isfinite(array), "finite", first_row)
    return array


def positive(name: str, values: ArrayLike) -> Array:
    array = real(name, values)
    require(name, array, (array > 0) & (array < np.inf), "positive and finite")
    return array


def positive_number(name: str, value: ArrayLike) -> float:
    array = positive(name, value)
    if array.ndim:
        raise ValueError(f"{name} must be one number, got shape {array.shape}")
    return float(array)


def whole_number(name: str, value: object, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, got {value!r}")
    return int(value)


def one_of(**options: ArrayLike | None) -> tuple[str, ArrayLike] | None:
    """The one keyword that was given, if any."""
    given = [(name, value) for name, value in options.items() if value is not None]
    if len(given) > 1:
        got = " and ".join(name for name, _ in given)
        raise ValueError(f"give only one of {', '.join(options)}, got {got}")
    return given[0] if given else None


def check_dim(name: str, dim: int) -> None:
    if not 1 <= dim <= MAX_DIM:
        raise ValueError(f"{name} must give between 1 and {MAX_DIM:,} weights, got {dim:,}")


def vector(name: str, values: Array) -> Array:
    """A column is read as a vector: broadcasting it would count every row N times."""
    return values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values


def regression_rows(Phi: ArrayLike, t: ArrayLike) -> tuple[Array, Array]:
    """Check the shapes. Finiteness is left to the one pass that reads the rows."""
    if isinstance(Phi, np.ndarray) and Phi.ndim == 2:
        check_dim("the columns of Phi", Phi.shape[1])  # before a conversion allocates
    Phi, t = real("Phi", Phi), vector("t", real("t", t))
    if Phi.ndim != 2:
        hint = "; for a single feature pass Phi[:, None]" if Phi.ndim == 1 else ""
        raise ValueError(f"Phi must have shape (N, D), got {Phi.shape}{hint}")
    check_dim("the columns of Phi", Phi.shape[1])
    if t.shape != Phi.shape[:1]:
        raise ValueError(f"t must have shape ({len(Phi)},), one value a row of Phi, got {t.shape}")
    return Phi, t


def points(name: str, values: ArrayLike, dim: int) -> Array:
    """Vectors of length `dim` along the last axis."""
    array = real(name, values)
    if array.shape[-1:] != (dim,):
        raise ValueError(f"{name} must have {dim} entries along its last axis, got {array.shape}")
    return array


def weight_names(names: Iterable[str] | None, dim: int | None) -> tuple[str, ...] | None:
    if names is None:
        return None
    if isinstance(names, str) or not isinstance(names, Iterable):
        raise ValueError(f"names must be a list with one name a weight, got {names!r}")
    result = tuple(str(name) for name in names)
    if dim is not None and len(result) != dim:
        raise ValueError(f"names must have {dim} entries, one a weight, got {len(result)}")
    if repeated := [name for name, count in Counter(result).items() if count > 1]:
        raise ValueError(f"names must differ, got {repeated[0]!r} more than once")
    return result


def column_names(table: object) -> tuple[str, ...] | None:
    """Those of a data frame, if they can serve as the weights' names."""
    columns = tuple(getattr(table, "columns", ()))
    usable = all(isinstance(name, str) for name in columns) and len(set(columns)) == len(columns)
    return columns if columns and usable else None


def require_same_order(
    argument: str, names: tuple[str, ...] | None, expected: tuple[str, ...] | None
) -> None:
    """Weights go by position, so the same names in another order would mix them up."""
    if names and expected and names != expected and set(names) == set(expected):
        at = next(i for i, name in enumerate(names) if name != expected[i])
        raise ValueError(
            f"{argument} must be in the weights' order, which has {expected[at]!r} at position "
            f"{at}, got {names[at]!r} there"
        )


def generator(seed: Seed) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise ValueError(
            f"seed must be a whole number of at least 0 or a Generator, got {seed!r}"
        ) from None


def labels(names: tuple[str, ...] | None, dim: int) -> tuple[str, ...]:
    return names or tuple(f"w[{i}]" for i in range(dim))


def norms(rows: Array) -> Array:
    """Euclidean lengths along the last axis, also where their squares leave float64's range."""
    with np.errstate(over="ignore", under="ignore"):
        lengths: Array = np.asarray(np.sqrt(np.einsum("...i,...i", rows, rows)))
        if (extreme := ~((lengths > 1e-140) & (lengths < 1e140))).any():
            lengths[extreme] = np.hypot.reduce(rows[extreme], axis=-1, initial=0.0)
    return lengths
