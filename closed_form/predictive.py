"""The two predictives, kept apart by name: the noise-free f_* is latent, and t_* is noisy."""

from functools import cached_property
from typing import Any

import numpy as np

from closed_form import display
from closed_form.arrays import Array, Immutable, frozen
from closed_form.marginals import LocationScale
from closed_form.weights import Weights

MAX_JOINT = 20_000  # points; their covariance takes 3.2 GB


class Prediction[Marginal: LocationScale](Immutable):
    """f_* = Phi_* w and t_* = f_* + noise.

        E f_* = E t_* = Phi_* m_N
        Cov f_* = Phi_* S_N Phi_*'
        Cov t_* = Cov f_* + I / beta

    The joint covariances are formed only when asked for.
    """

    mean: Array  # the location, also where a Student-t has no mean
    _widths: Array
    _weights: Weights[Marginal]
    _rows: Array | None
    _noise_sd: Array | None

    def __init__(self, weights: Weights[Marginal], Phi_star: Array, noise_sd: Array | None) -> None:
        mean, widths = weights._ellipsoid.project(Phi_star, weights._unit)
        rows = frozen(Phi_star) if len(Phi_star) <= MAX_JOINT else None
        vars(self).update(
            mean=frozen(mean), _widths=widths, _weights=weights, _rows=rows, _noise_sd=noise_sd
        )

    @property
    def has_noise(self) -> bool:
        """Whether the noise of the new rows is known, so that t_* can be predicted."""
        return self._noise_sd is not None

    @property
    def _noise(self) -> Array:
        if self._noise_sd is None:
            raise ValueError(
                "the noise differs from row to row, so t_* needs that of the new rows: give "
                "predict a noise_sd, or read latent_var and latent_interval, which are for f_*"
            )
        return self._noise_sd

    @cached_property
    def latent(self) -> Marginal:
        return self._weights._marginal(self.mean, self._widths)

    @cached_property
    def noisy(self) -> Marginal:
        return self._weights._marginal(self.mean, np.hypot(self._widths, self._noise))

    @property
    def latent_sd(self) -> Array:
        return self.latent.sd

    @property
    def sd(self) -> Array:
        return self.noisy.sd

    @cached_property
    def latent_var(self) -> Array:
        return _square(self.latent_sd)

    @cached_property
    def var(self) -> Array:
        return _square(self.sd)

    @cached_property
    def latent_cov(self) -> Array:
        return self._weights._covariance(self._loadings())

    @cached_property
    def cov(self) -> Array:
        return self._weights._covariance(self._loadings(), self._noise)

    def latent_interval(self, level: float = 0.95) -> tuple[Array, Array]:
        return self.latent.interval(level)

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        return self.noisy.interval(level)

    def _loadings(self) -> Array:
        if self._rows is None:
            raise ValueError(
                f"a joint covariance is for at most {MAX_JOINT:,} rows of Phi_star, got "
                f"{len(self.mean):,}; var and latent_var have no such limit"
            )
        return self._weights._ellipsoid.loadings(self._rows)

    def __repr__(self) -> str:
        shown: dict[str, Any] = {"mean": self.mean, "latent_sd": self.latent_sd}
        return display.call("Prediction", shown | ({"sd": self.sd} if self.has_noise else {}))


def _square(values: Array) -> Array:
    with np.errstate(over="ignore"):
        return frozen(values**2)
