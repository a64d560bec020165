"""One-dimensional distributions. Their parameters broadcast against the last axis of a point."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Any

import numpy as np
from flint import arb
from numpy.typing import ArrayLike

from closed_form.arithmetic.precision import working_precision
from closed_form.arrays import Array, FrozenArrays, frozen, real, require

LOG_2PI = math.log(2 * math.pi)
_FAR = 1e100
_LEAST_TAIL = 1e-300  # further out, a normal score stays at about 37 instead of turning infinite


def _special() -> Any:
    """scipy.special takes longer to import than everything else here together."""
    import scipy.special

    return scipy.special


class Marginal(FrozenArrays, ABC):
    @property
    @abstractmethod
    def mean(self) -> Array:
        """inf where the integral diverges, nan where it is undefined."""

    @property
    @abstractmethod
    def sd(self) -> Array:
        """inf where the integral diverges, nan where it is undefined."""

    @abstractmethod
    def logpdf(self, x: ArrayLike) -> Array: ...

    @abstractmethod
    def cdf(self, x: ArrayLike) -> Array: ...

    @abstractmethod
    def normal_score(self, x: ArrayLike) -> Array:
        """The standard normal value with the same cumulative probability as x."""

    @abstractmethod
    def _quantile(self, tail: Array, upper: bool) -> Array:
        """Each tail is counted from its own end, where 1 - p would lose it."""

    def pdf(self, x: ArrayLike) -> Array:
        return np.exp(self.logpdf(x))

    def quantile(self, p: ArrayLike) -> Array:
        p = real("p", p)
        require("p", p, (p >= 0) & (p <= 1), "between 0 and 1")
        return self._quantile(p, upper=False)

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The lower and upper end of the central interval with probability `level`."""
        mass = real("level", level)
        require("level", mass, (mass > 0) & (mass < 1), "between 0 and 1, such as 0.95")
        tail = (1 - mass) / 2
        return self._quantile(tail, upper=False), self._quantile(tail, upper=True)


@dataclass(frozen=True, eq=False)
class LocationScale(Marginal):
    location: Array
    scale: Array

    def _standard(self, x: ArrayLike) -> Array:
        return (real("x", x) - self.location) / self.scale

    @abstractmethod
    def _standard_quantile(self, p: Array) -> Array: ...

    def _quantile(self, tail: Array, upper: bool) -> Array:
        return self.location + (-1 if upper else 1) * self.scale * self._standard_quantile(tail)


@dataclass(frozen=True, eq=False)
class Normal(LocationScale):
    @property
    def mean(self) -> Array:
        return self.location

    @property
    def sd(self) -> Array:
        return self.scale

    def logpdf(self, x: ArrayLike) -> Array:
        return -0.5 * (self._standard(x) ** 2 + LOG_2PI) - np.log(self.scale)

    def cdf(self, x: ArrayLike) -> Array:
        return np.asarray(_special().ndtr(self._standard(x)))[()]

    def normal_score(self, x: ArrayLike) -> Array:
        return self._standard(x)

    def _standard_quantile(self, p: Array) -> Array:
        if p.ndim == 0 and 0 < p < 1:  # an interval alone is not worth the import
            return np.asarray(NormalDist().inv_cdf(float(p)))
        return np.asarray(_special().ndtri(p))


@dataclass(frozen=True, eq=False)
class StudentT(LocationScale):
    df: float

    @property
    def mean(self) -> Array:
        return np.where(self.df > 1, self.location, np.nan)[()]

    @property
    def sd(self) -> Array:
        return self.scale * math.sqrt(variance_ratio(self.df))

    def logpdf(self, x: ArrayLike) -> Array:
        with working_precision():  # for a large df, the gamma functions cancel
            half = arb(self.df) / 2
            constant = (half + 0.5).lgamma() - half.lgamma() - (arb.pi() * self.df).log() / 2
        kernel = -(self.df + 1) / 2 * np.log1p(self._standard(x) ** 2 / self.df)
        return np.asarray(float(constant) + kernel - np.log(self.scale))[()]

    def cdf(self, x: ArrayLike) -> Array:
        return np.asarray(_special().stdtr(self.df, self._standard(x)))[()]

    def normal_score(self, x: ArrayLike) -> Array:
        z = self._standard(x)
        return np.copysign(_tail_score(_special().stdtr(self.df, -np.abs(z))), z)

    def _standard_quantile(self, p: Array) -> Array:
        """SciPy stops near 1e153, which a small df passes. So far out, the tail is a power law."""
        tail, far_tail = np.minimum(p, 1 - p), _special().stdtr(self.df, -_FAR)
        with np.errstate(all="ignore"):
            far = np.where(tail > 0, _FAR * (far_tail / tail) ** (1 / self.df), np.inf)
        return np.where(tail <= far_tail, np.copysign(far, p - 0.5), _special().stdtrit(self.df, p))


def variance_ratio(df: float) -> float:
    """Variance over squared scale of a Student-t: df / (df - 2), where that exists."""
    return df / (df - 2) if df > 2 else math.inf if df > 1 else math.nan


@dataclass(frozen=True, eq=False)
class Sigma(Marginal):
    """The noise sd, where sigma^2 ~ InverseGamma(a, b) and b = a scale^2."""

    a: float
    scale: float

    @cached_property
    def _constants(self) -> tuple[float, float, float]:
        """Mean, sd and the log-density's constant. For a large a, each cancels in float64."""
        with working_precision():
            a, b = arb(self.a), arb(self.a) * arb(self.scale) ** 2
            mean = b.sqrt() * ((a - 0.5).lgamma() - a.lgamma()).exp()
            return (
                float(mean) if a > 0.5 else math.inf,
                float((b / (a - 1) - mean**2).sqrt()) if a > 1 else math.inf,
                float(arb(2).log() + a * a.log() - a - a.lgamma()),
            )

    @property
    def mean(self) -> Array:
        return frozen(self._constants[0])[()]

    @property
    def sd(self) -> Array:
        return frozen(self._constants[1] if self.a > 0.5 else math.nan)[()]

    def _ratio(self, x: ArrayLike) -> Array:
        """(scale / x)^2, which times a is Gamma(a); infinite outside the support."""
        with np.errstate(divide="ignore", over="ignore"):
            return (self.scale / np.maximum(real("x", x), 0)) ** 2

    def logpdf(self, x: ArrayLike) -> Array:
        x, ratio = real("x", x), self._ratio(x)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            kernel = self.a * (2 * np.log(self.scale / x) - (ratio - 1)) - np.log(x)
        return np.where(np.isinf(ratio), -np.inf, self._constants[2] + kernel)[()]

    def grad_logpdf(self, x: ArrayLike) -> Array:
        return (2 * self.a * (self._ratio(x) - 1) - 1) / real("x", x)

    def cdf(self, x: ArrayLike) -> Array:
        return np.asarray(_special().gammaincc(self.a, self.a * self._ratio(x)))[()]

    def normal_score(self, x: ArrayLike) -> Array:
        gamma = np.asarray(self.a * self._ratio(x))
        tail = np.asarray(_special().gammaincc(self.a, gamma))
        upper = tail > 0.5
        tail[upper] = _special().gammainc(self.a, gamma[upper])
        return np.where(upper, -1, 1) * _tail_score(tail)

    def from_normal_score(self, z: ArrayLike) -> Array:
        z = real("z", z)
        tail, x = np.asarray(_special().ndtr(-np.abs(z))), np.empty(z.shape)
        for upper in (False, True):
            side = (z > 0) == upper
            x[side] = self._quantile(tail[side], upper)
        return x[()]

    def _quantile(self, tail: Array, upper: bool) -> Array:
        inverse = _special().gammaincinv if upper else _special().gammainccinv
        with np.errstate(divide="ignore", over="ignore"):
            return np.asarray(self.scale * np.sqrt(self.a / inverse(self.a, tail)))[()]


def _tail_score(tail: Array) -> Array:
    return np.asarray(_special().ndtri(np.maximum(tail, _LEAST_TAIL)))
