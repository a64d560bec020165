"""Basis functions: callables that turn inputs x into a design matrix Phi."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from closed_form import arrays
from closed_form.arrays import Array


class Basis:
    """Columns of features, after a column of ones where `intercept` is set."""

    intercept: bool

    def __call__(self, x: ArrayLike) -> Array:
        x = arrays.finite("x", x)
        if x.ndim > 2:
            raise ValueError(f"x must have shape (N,) or (N, inputs), got {x.shape}")
        x = x if x.ndim == 2 else x.reshape(-1, 1)
        with np.errstate(over="ignore"):
            features = self._features(x)
        Phi = np.column_stack([np.ones(len(x)), features]) if self.intercept else features
        return arrays.finite("the basis at x", Phi)

    def names(self, inputs: int = 1) -> tuple[str, ...]:
        """The names of the columns, for an x with that many inputs."""
        return (*["intercept"] * self.intercept, *self._names(inputs))

    def _features(self, x: Array) -> Array:
        raise NotImplementedError

    def _names(self, inputs: int) -> list[str]:
        raise NotImplementedError


@dataclass(frozen=True)
class Identity(Basis):
    intercept: bool

    def _features(self, x: Array) -> Array:
        return x.copy()

    def _names(self, inputs: int) -> list[str]:
        return _input_names(inputs)


@dataclass(frozen=True)
class Polynomial(Basis):
    degree: int
    intercept: bool

    def _features(self, x: Array) -> Array:
        arrays.check_dim("degree and the columns of x", self.intercept + self.degree * x.shape[1])
        powers = x[:, None, :] ** np.arange(1, self.degree + 1)[:, None]
        return powers.reshape(len(x), self.degree * x.shape[1])

    def _names(self, inputs: int) -> list[str]:
        powers, xs = range(1, self.degree + 1), _input_names(inputs)
        return [x if power == 1 else f"{x}^{power}" for power in powers for x in xs]


@dataclass(frozen=True, eq=False)
class Local(Basis):
    shape: str  # "gaussian" or "sigmoid"
    centers: Array  # (count, inputs)
    width: Array  # one, or one for each centre
    intercept: bool

    def _features(self, x: Array) -> Array:
        _require_inputs(x, self.centers.shape[1])
        offsets = [(x[:, [k]] - self.centers[:, k]) / self.width for k in range(x.shape[1])]
        if self.shape == "gaussian":
            return np.asarray(np.exp(-0.5 * sum(offset**2 for offset in offsets)))
        return np.asarray(1 / (1 + np.exp(-offsets[0])))

    def _names(self, inputs: int) -> list[str]:
        return [f"{self.shape}_{j + 1}" for j in range(len(self.centers))]


@dataclass(frozen=True)
class Fourier(Basis):
    order: int
    period: float
    intercept: bool

    def _features(self, x: Array) -> Array:
        _require_inputs(x, 1)
        # Whole periods are taken out first, exactly, so that a timestamp keeps its phase.
        angles = 2 * np.pi * (np.fmod(x, self.period) / self.period) * np.arange(1, self.order + 1)
        return np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(len(x), 2 * self.order)

    def _names(self, inputs: int) -> list[str]:
        return [f"{wave}_{k}" for k in range(1, self.order + 1) for wave in ("sin", "cos")]


def identity(*, intercept: bool = False) -> Basis:
    """x itself."""
    return Identity(intercept)


def polynomial(degree: int, *, intercept: bool = True) -> Basis:
    """1, x, ..., x^degree. Several inputs each get their powers, without products between them."""
    arrays.check_dim("degree", intercept + arrays.whole_number("degree", degree))
    return Polynomial(int(degree), intercept)


def gaussian(centers: ArrayLike, width: ArrayLike, *, intercept: bool = True) -> Basis:
    """1, then exp(-|x - center|^2 / (2 width^2)) for each centre."""
    return _local("gaussian", centers, width, intercept)


def sigmoid(centers: ArrayLike, width: ArrayLike, *, intercept: bool = True) -> Basis:
    """1, then 1 / (1 + exp(-(x - center) / width)) for each centre."""
    return _local("sigmoid", centers, width, intercept)


def fourier(order: int, period: float, *, intercept: bool = True) -> Basis:
    """1, then sin(2 pi k x / period) and cos(2 pi k x / period) for k = 1, ..., order."""
    arrays.check_dim("order", intercept + 2 * arrays.whole_number("order", order))
    return Fourier(int(order), arrays.positive_number("period", period), intercept)


def design(basis: Callable[[Any], ArrayLike], x: ArrayLike) -> tuple[Array, tuple[str, ...]]:
    """Phi and the names of its columns, from any callable that takes all of x at once."""
    if not callable(basis):
        raise ValueError(f"basis must be callable, such as basis.polynomial(3), got {basis!r}")
    x = np.atleast_1d(arrays.finite("x", x))
    Phi = arrays.finite("the basis at x", basis(x))
    if Phi.ndim not in (1, 2) or len(Phi) != len(x):
        raise ValueError(f"basis must return shape ({len(x)}, D), a row an input, got {Phi.shape}")
    Phi = Phi if Phi.ndim == 2 else Phi[:, None]
    arrays.check_dim("basis", Phi.shape[1])
    if isinstance(basis, Basis):
        return Phi, basis.names(x.shape[1] if x.ndim == 2 else 1)
    return Phi, arrays.labels(None, Phi.shape[1])


def _local(shape: str, centers: ArrayLike, width: ArrayLike, intercept: bool) -> Local:
    centers = arrays.vector("centers", np.atleast_1d(arrays.finite("centers", centers)))
    if centers.ndim > (2 if shape == "gaussian" else 1) or not centers.size:
        raise ValueError(f"centers must be a list of positions, got shape {centers.shape}")
    arrays.check_dim("centers", intercept + len(centers))
    width = arrays.positive("width", width)
    if width.shape not in ((), centers.shape[:1]):
        raise ValueError(f"width must be one number or {len(centers)}, got shape {width.shape}")
    centers = arrays.frozen(centers.reshape(len(centers), -1))
    return Local(shape, centers, arrays.frozen(width), intercept)


def _input_names(inputs: int) -> list[str]:
    return ["x"] if inputs == 1 else [f"x{k + 1}" for k in range(inputs)]


def _require_inputs(x: Array, inputs: int) -> None:
    if x.shape[1] != inputs:
        raise ValueError(f"x must have {inputs} column(s) for this basis, got shape {x.shape}")
