"""A regression as its user stated it: arrays, and a prior in the form that was given."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Array = NDArray[np.float64]
type Data = dict[str, NDArray[Any]]
type Noise = tuple[str, ArrayLike]

PRIOR_FORMS = ("cov", "precision", "sd")
NOISE_FORMS = ("sd", "variance", "precision")
ASYMMETRY = 1e-6  # in a correlation
# p(sigma) is proportional to sigma to this power.
FLAT_NOISE_POWERS = {"log_sigma": -1.0, "sigma": 0.0}


@dataclass(frozen=True, eq=False)
class Prior:
    """w ~ N(mean, scale), where `form` says whether `scale` is a "cov", "precision" or "sd".

    The weights listed in `flat` have a flat prior, as all do when `form` is None. With `a` and `b`,
    sigma^2 ~ InvGamma(a, b) and the covariance of w is multiplied by sigma^2. Without them, an
    unknown noise is flat in `noise`: "log_sigma" (the default) or "sigma".
    """

    mean: ArrayLike | None = None
    form: str | None = None
    scale: ArrayLike | None = None
    flat: Sequence[int] = ()
    a: float | None = None
    b: float | None = None
    noise: str | None = None


@dataclass(frozen=True, eq=False)
class Regression:
    """t = Phi w + noise. A noise is `(form, value)` with form "sd", "variance" or "precision".

    `noise=None` is an unknown noise. `noise_star`, the noise at the rows of `Phi_star`, defaults to
    `noise` if that is one number; after a noise that differs by row it has no default.
    """

    Phi: ArrayLike
    t: ArrayLike
    prior: Prior
    noise: Noise | None = None
    Phi_star: ArrayLike | None = None
    noise_star: Noise | None = None
    names: Sequence[str] | None = None

    # What the models are built from. The keys and the arrays' ranks alone decide a model's graph,
    # so one compiled function serves every regression that shares them, whatever its N and D.
    data: Data = field(init=False, repr=False)
    data_star: Data = field(init=False, repr=False)

    def __post_init__(self) -> None:
        Phi = _finite("Phi", self.Phi)
        if Phi.ndim != 2 or Phi.shape[1] == 0:
            raise ValueError(f"Phi must have shape (N, D) with D >= 1, got {Phi.shape}.")
        N, D = Phi.shape
        t = _finite("t", self.t, (N,), (N, 1)).reshape(N)
        if self.names is not None and len(self.names) != D:
            raise ValueError(f"names must have {D} entries, one a weight, got {len(self.names)}.")
        data = {"Phi": Phi, "targets": t} | _weight_prior(self.prior, D)
        data |= _noise_prior(self.prior) if self.noise is None else _noise("noise", self.noise, N)
        if self.noise is not None and self.prior.a is not None:
            raise ValueError("noise must be None under a normal-inverse-gamma prior, got a value.")
        object.__setattr__(self, "data", data)
        object.__setattr__(self, "data_star", self._new_rows(D))

    @property
    def dim(self) -> int:
        return int(self.data["Phi"].shape[1])

    def _new_rows(self, D: int) -> Data:
        if self.Phi_star is None:
            return {}
        Phi_star = _finite("Phi_star", self.Phi_star)
        if Phi_star.ndim != 2 or Phi_star.shape[1] != D:
            raise ValueError(f"Phi_star must have shape (M, {D}), got {Phi_star.shape}.")
        noise = self.noise_star
        if noise is None and self.noise is not None and np.ndim(self.noise[1]) == 0:
            noise = self.noise
        rows: Data = {"Phi_star": Phi_star}
        return rows if noise is None else rows | _noise("noise_star", noise, len(Phi_star))


def _weight_prior(prior: Prior, D: int) -> Data:
    """m_0 and the scale for the weights that are not flat, and which those are unless all."""
    if prior.form is None:
        return {}
    if prior.form not in PRIOR_FORMS:
        raise ValueError(f"prior.form must be one of {PRIOR_FORMS} or None, got {prior.form!r}.")
    if not all(0 <= i < D for i in prior.flat):
        raise ValueError(f"prior.flat must hold indices from 0 to {D - 1}, got {prior.flat}.")
    flat = np.unique(np.asarray(prior.flat, dtype=int))
    proper = np.delete(np.arange(D), flat)
    if not proper.size:
        return {}
    mean = _finite("prior.mean", 0 if prior.mean is None else prior.mean, (), (1,), (D,))
    scale = np.asarray(prior.scale, dtype=float)
    _require_shape("prior.scale", scale, (), (1,), (D,), *[(D, D)] * (prior.form != "sd"))
    if scale.ndim == 2:
        scale = _symmetric(_finite("prior.scale", scale[np.ix_(proper, proper)]))
    else:
        scale = _positive("prior.scale", np.broadcast_to(scale, D)[proper])
    data: Data = {"m_0": np.broadcast_to(mean, D)[proper], f"prior_{prior.form}": scale}
    if flat.size:
        data |= {"flat": flat, "proper": proper, "order": np.argsort(np.append(flat, proper))}
    return data


def _symmetric(matrix: Array) -> Array:
    """A computed matrix is symmetric only up to rounding, and Cholesky reads just one triangle."""
    size = np.sqrt(abs(matrix.diagonal()))
    if (abs(matrix - matrix.T) > ASYMMETRY * np.outer(size, size)).any():
        raise ValueError("prior.scale must be symmetric, and differs from its transpose.")
    return matrix / 2 + matrix.T / 2


def _noise_prior(prior: Prior) -> Data:
    if prior.a is not None or prior.b is not None:
        return {"a": _positive("prior.a", prior.a, ()), "b": _positive("prior.b", prior.b, ())}
    if prior.form is not None:
        raise ValueError("noise must be given under a Gaussian prior without a and b, got None.")
    flat_in = prior.noise or "log_sigma"
    if flat_in not in FLAT_NOISE_POWERS:
        raise ValueError(f"prior.noise must be 'log_sigma' or 'sigma', got {flat_in!r}.")
    return {f"flat_in_{flat_in}": np.asarray(FLAT_NOISE_POWERS[flat_in])}


def _noise(argument: str, noise: Noise, rows: int) -> Data:
    form, value = noise
    if form not in NOISE_FORMS:
        raise ValueError(f"The form of {argument} must be one of {NOISE_FORMS}, got {form!r}.")
    return {f"noise_{form}": _positive(argument, value, (), (rows,))}


def _positive(argument: str, value: ArrayLike | None, *shapes: tuple[int, ...]) -> Array:
    array = _finite(argument, value, *shapes)
    if not (array > 0).all():
        raise ValueError(f"{argument} must be positive, got {array.min()}.")
    return array


def _finite(argument: str, value: ArrayLike | None, *shapes: tuple[int, ...]) -> Array:
    array = np.asarray(value, dtype=float)
    if shapes:
        _require_shape(argument, array, *shapes)
    if not np.isfinite(array).all():
        raise ValueError(f"{argument} must be finite, got {array[~np.isfinite(array)][0]}.")
    return array


def _require_shape(argument: str, array: Array, *shapes: tuple[int, ...]) -> None:
    if array.shape not in shapes:
        expected = " or ".join(map(str, dict.fromkeys(shapes)))
        raise ValueError(f"{argument} must have shape {expected}, got {array.shape}.")
