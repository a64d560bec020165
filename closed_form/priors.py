"""The three prior families. The proper ones are distributions, and posteriors are of their kind."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
from flint import arb
from numpy.typing import ArrayLike

from closed_form import arrays, display
from closed_form.arithmetic.factor import factorize
from closed_form.arithmetic.matrix import Matrix
from closed_form.arrays import Array, Seed, frozen, one_of, points, positive_number, real
from closed_form.conjugate import PriorTerms
from closed_form.marginals import Normal, Sigma, StudentT, variance_ratio
from closed_form.weights import Weights, outer

type Prior = Gaussian | NormalInverseGamma | Flat


class Gaussian(Weights[Normal]):
    """w ~ N(mean, cov), the conjugate prior for a known noise.

    Give one of `cov`, `precision` and `sd`: a number, a vector (the diagonal) or, but for `sd`, a
    matrix. Numbers broadcast to the size of the problem. The weights listed in `flat` are not
    penalised; the prior on the others is the block that is left when those are struck out.
    """

    def __init__(
        self,
        mean: ArrayLike,
        *,
        cov: ArrayLike | None = None,
        precision: ArrayLike | None = None,
        sd: ArrayLike | None = None,
        flat: Iterable[int] = (),
        names: Iterable[str] | None = None,
    ) -> None:
        given = one_of(cov=cov, precision=precision, sd=sd)
        if given is None:
            raise ValueError("a Gaussian needs one of cov, precision and sd, got none")
        super().__init__(mean, *given, flat, names)

    @staticmethod
    def from_precision_factor(
        mean: ArrayLike, R: ArrayLike, names: Iterable[str] | None = None
    ) -> "Gaussian":
        """The Gaussian with precision R'R, which float64 might not be able to hold."""
        return _FactoredGaussian(mean, R, names)

    @property
    def cov(self) -> Array:
        return self._cov

    @property
    def precision(self) -> Array:
        return self._precision

    @property
    def sd(self) -> Array:
        given = self._as_given("sd")
        return self._ellipsoid.widths if given is None else given.diagonal()

    def has_moment(self, order: float) -> bool:
        return True

    def _title(self) -> str:
        return "Gaussian"

    def _marginal(self, location: Array, width: Array) -> Normal:
        return Normal(frozen(location)[()], frozen(width)[()])

    def sample(self, size: int | tuple[int, ...] = (), seed: Seed = None) -> Array:
        """Independent draws, of shape (*size, D)."""
        return self.unwhiten(self._standard_normals(size, arrays.generator(seed)))

    def whiten(self, w: ArrayLike) -> Array:
        """R (w - mean), which turns exact draws into independent standard normals."""
        return self._ellipsoid.standardize(points("w", w, self.dim))

    def unwhiten(self, z: ArrayLike) -> Array:
        return self._ellipsoid.unstandardize(points("z", z, self.dim))

    def logpdf(self, w: ArrayLike) -> Array:
        return self._log_normal(self.whiten(w))

    def grad_logpdf(self, w: ArrayLike) -> Array:
        return -self.whiten(w) @ self.precision_factor


class _FactoredGaussian(Gaussian):
    _R: Array

    def __init__(self, mean: ArrayLike, R: ArrayLike, names: Iterable[str] | None) -> None:
        R = arrays.finite("R", R)
        if R.ndim != 2 or len(R) != R.shape[1]:
            raise ValueError(f"R must be a square matrix, got shape {R.shape}")
        like = Gaussian(mean, sd=np.ones(len(R)), names=names)
        vars(self).update(mean=like.mean, flat=(), names=like.names, _R=frozen(R))

    @property
    def given(self) -> tuple[str, Array]:
        return "precision", self._precision

    def _terms[M: Matrix](self, kind: type[M]) -> PriorTerms[M]:
        A = kind.of(self._R.T) @ kind.of(self._R)
        return PriorTerms(kind.of(self.mean[:, None]), A, 0, factorize(A).log_det())

    def __repr__(self) -> str:
        return display.text_table(self._title(), *self._table())


class NormalInverseGamma(Weights[StudentT]):
    """w | sigma^2 ~ N(mean, sigma^2 unscaled_cov) and sigma^2 ~ InverseGamma(shape a, scale b).

    The conjugate prior for an unknown noise. The scale and `flat` are read as by `Gaussian`.
    """

    a: float
    b: float

    def __init__(
        self,
        mean: ArrayLike,
        *,
        unscaled_cov: ArrayLike | None = None,
        unscaled_precision: ArrayLike | None = None,
        a: float,
        b: float,
        flat: Iterable[int] = (),
        names: Iterable[str] | None = None,
    ) -> None:
        given = one_of(unscaled_cov=unscaled_cov, unscaled_precision=unscaled_precision)
        if given is None:
            raise ValueError("a NormalInverseGamma needs unscaled_cov or unscaled_precision")
        a, b = positive_number("a", a), positive_number("b", b)
        vars(self).update(a=a, b=b, _unit=math.sqrt(b) / math.sqrt(a))
        super().__init__(mean, *given, flat, names)

    def _terms[M: Matrix](self, kind: type[M]) -> PriorTerms[M]:
        return replace(super()._terms(kind), a_0=arb(self.a), b_0=arb(self.b))

    def _arguments(self) -> dict[str, object]:
        scale = {f"unscaled_{self.given[0]}": self.given[1]}
        return {"mean": self.mean, **scale, "a": self.a, "b": self.b}

    def _title(self) -> str:
        return f"Normal-inverse-gamma (a = {self.a:.6g}, b = {self.b:.6g})"

    def _table(self) -> tuple[list[str], list[Sequence[display.Cell]]]:
        header, rows = super()._table()
        noise = (self.sigma.mean, self.sigma.sd, *self.sigma.interval())
        return header, [*rows, ["sigma", *map(float, noise)]]

    @property
    def df(self) -> float:
        """The degrees of freedom of every Student-t marginal."""
        return 2 * self.a

    @cached_property
    def sigma(self) -> Sigma:
        return Sigma(self.a, self._unit)

    @property
    def unscaled_cov(self) -> Array:
        return self._cov

    @property
    def unscaled_precision(self) -> Array:
        return self._precision

    @cached_property
    def scale(self) -> Array:
        """The Student-t scale of each weight: the standard error of least squares."""
        return frozen(self._unit * self._ellipsoid.widths)

    @cached_property
    def sd(self) -> Array:
        """inf for df <= 2, and nan for df <= 1, where there is no mean either."""
        return frozen(self.scale * np.sqrt(variance_ratio(self.df)))

    @cached_property
    def cov(self) -> Array:
        """b / (a - 1) unscaled_cov. For df <= 2 the diagonal is as `sd`, and the rest is nan."""
        return self._covariance(self.cov_factor)

    @cached_property
    def precision(self) -> Array:
        """The inverse of `cov`, or nan where there is none."""
        ratio = variance_ratio(self.df) if self.has_moment(2) else np.nan
        with np.errstate(over="ignore"):
            return frozen(self._precision / self._unit / self._unit / ratio)

    def has_moment(self, order: float) -> bool:
        """Whether E |w_i|^order is finite; the same holds for sigma."""
        return order < self.df

    def _covariance(self, loadings: Array, noise_sd: Array | float = 0.0) -> Array:
        if not self.has_moment(2):
            return frozen(np.where(np.eye(len(loadings)), variance_ratio(self.df), np.nan))
        sd = self._unit * np.sqrt(variance_ratio(self.df))
        return outer(sd * loadings, sd * noise_sd)

    def _marginal(self, location: Array, width: Array) -> StudentT:
        return StudentT(frozen(location)[()], frozen(self._unit * width)[()], self.df)

    def sample(self, size: int | tuple[int, ...] = (), seed: Seed = None) -> tuple[Array, Array]:
        """Independent draws of w and sigma, of shapes (*size, D) and size."""
        rng = arrays.generator(seed)
        z = self._standard_normals(size, rng)
        with np.errstate(all="ignore"):  # for a tiny a, some draws do lie beyond float64
            sigma = self._unit * np.sqrt(self.a / rng.standard_gamma(self.a, z.shape[:-1]))
            return self._ellipsoid.unstandardize(z * sigma[..., None]), sigma

    def _standardize(self, w: ArrayLike, sigma: ArrayLike) -> tuple[Array, Array]:
        z, sigma = self._ellipsoid.standardize(points("w", w, self.dim)), real("sigma", sigma)
        try:
            shape = np.broadcast_shapes(z.shape[:-1], sigma.shape)
        except ValueError:
            raise ValueError(f"sigma must have shape {z.shape[:-1]}, got {sigma.shape}") from None
        sigma = np.broadcast_to(np.where(sigma > 0, sigma, np.nan), shape)
        return z / sigma[..., None], sigma

    def whiten(self, w: ArrayLike, sigma: ArrayLike) -> Array:
        """R (w - mean) / sigma, then sigma's normal score: D + 1 independent standard normals."""
        z, sigma = self._standardize(w, sigma)
        return np.concatenate([z, self.sigma.normal_score(sigma)[..., None]], axis=-1)

    def unwhiten(self, z: ArrayLike) -> tuple[Array, Array]:
        z = points("z", z, self.dim + 1)
        sigma = self.sigma.from_normal_score(z[..., -1])
        return self._ellipsoid.unstandardize(z[..., :-1] * sigma[..., None]), sigma

    def logpdf(self, w: ArrayLike, sigma: ArrayLike) -> Array:
        """The density in w and sigma (not sigma^2)."""
        z, s = self._standardize(w, sigma)
        given_sigma = self._log_normal(z) - self.dim * np.log(s)
        return np.where(real("sigma", sigma) <= 0, -np.inf, given_sigma + self.sigma.logpdf(s))[()]

    def grad_logpdf(self, w: ArrayLike, sigma: ArrayLike) -> tuple[Array, Array]:
        z, sigma = self._standardize(w, sigma)
        d_sigma = ((z**2).sum(-1) - self.dim) / sigma + self.sigma.grad_logpdf(sigma)
        return -z @ self.precision_factor / sigma[..., None], d_sigma


@dataclass(frozen=True)
class Flat:
    """Flat in every weight. An unknown noise is flat in log sigma, or in sigma itself."""

    noise: Literal["log_sigma", "sigma"] = "log_sigma"

    def __post_init__(self) -> None:
        if not isinstance(self.noise, str) or self.noise not in ("log_sigma", "sigma"):
            raise ValueError(f"noise must be 'log_sigma' or 'sigma', got {self.noise!r}")

    @property
    def a(self) -> float:
        """p(sigma) = sigma^(-2a - 1) is the limit of an inverse gamma with this shape and b = 0."""
        return 0.0 if self.noise == "log_sigma" else -0.5

    def broadcast(self, dim: int) -> "Flat":
        return self

    def _terms[M: Matrix](self, kind: type[M], dim: int, known_noise: bool) -> PriorTerms[M]:
        zero = kind.of(np.zeros((dim, dim)))
        noise = () if known_noise else (arb(self.a), arb(0))
        return PriorTerms(zero[:, :1], zero, dim, None, *noise)
