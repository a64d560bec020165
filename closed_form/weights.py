"""What the Gaussian and the normal-inverse-gamma have in common: a location and a scale matrix."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from flint import arb
from numpy.typing import ArrayLike

from closed_form import arrays, display
from closed_form.arithmetic.factor import factorize
from closed_form.arithmetic.matrix import ROUNDOFF, ImpreciseError, Matrix
from closed_form.arithmetic.precision import escalate
from closed_form.arrays import Array, Immutable, frozen
from closed_form.conjugate import PriorTerms
from closed_form.ellipsoid import Ellipsoid
from closed_form.errors import AccuracyError
from closed_form.marginals import LOG_2PI, LocationScale
from closed_form.noise import PRECISION_POWER

_ASYMMETRY = 1e-6  # of a correlation; inverting a matrix, or float32, leaves some


class Weights[Marginal: LocationScale](Immutable, ABC):
    mean: Array  # the location, also where a Student-t has no mean
    flat: tuple[int, ...]
    names: tuple[str, ...] | None
    _unit = 1.0  # turns the widths of the ellipsoid into the scales of the marginals

    def __init__(
        self,
        mean: ArrayLike,
        keyword: str,
        scale: ArrayLike,
        flat: Iterable[int],
        names: Iterable[str] | None,
    ) -> None:
        mean = arrays.vector("mean", arrays.finite("mean", mean))
        scale = arrays.real(keyword, scale)
        if mean.ndim > 1:
            raise ValueError(f"mean must be a number or a vector, got shape {mean.shape}")
        if scale.ndim > (1 if keyword == "sd" else 2) or len(set(scale.shape)) > 1:
            kinds = "a vector" if keyword == "sd" else "a vector or a square matrix"
            raise ValueError(f"{keyword} must be a number or {kinds}, got shape {scale.shape}")
        if mean.ndim and scale.ndim and len(mean) != len(scale):
            raise ValueError(
                f"{keyword} must be for the {len(mean)} weights of mean, got shape {scale.shape}"
            )
        dim = next((len(part) for part in (mean, scale) if part.ndim), None)
        names = arrays.weight_names(names, dim)
        dim = dim if names is None else len(names)
        if dim is not None:
            arrays.check_dim(f"mean and {keyword}", dim)
            mean = np.broadcast_to(mean, dim)
        flat = _flat_indices(flat, dim)
        _check_scale(keyword, scale, flat)
        given = keyword.removeprefix("unscaled_"), frozen(scale)
        vars(self).update(mean=frozen(mean), flat=flat, names=names, _given=given)

    @property
    def given(self) -> tuple[str, Array]:
        """The scale as it came: "cov", "precision" or "sd", and the array."""
        given: tuple[str, Array] = vars(self)["_given"]
        return given

    @property
    def dim(self) -> int:
        if not self.mean.ndim:
            raise ValueError("this prior was given by numbers alone: size it with .broadcast(D)")
        return len(self.mean)

    def broadcast(self, dim: int) -> Self:
        """The same prior, for `dim` weights."""
        arrays.check_dim("dim", arrays.whole_number("dim", dim))
        if self.mean.ndim:
            if self.dim != dim:
                raise ValueError(f"the prior must be for {dim} weights, got one for {self.dim}")
            return self
        sized = copy.copy(self)
        mean, flat = frozen(np.full(dim, self.mean)), _flat_indices(self.flat, dim)
        vars(sized).update(mean=mean, flat=flat)
        return sized

    def _terms[M: Matrix](self, kind: type[M]) -> PriorTerms[M]:
        """The precision matrix, computed in the number type from the scale as it was given."""
        (form, scale), identity = self.given, np.eye(self.dim)
        proper = np.ones(self.dim, dtype=bool)
        proper[list(self.flat)] = False
        if scale.ndim < 2:
            values = np.where(proper, scale, 1.0).tolist()
            precisions = [arb(value) ** PRECISION_POWER[form] for value in values]
            A_0 = kind.of(identity * proper) * kind.column(precisions)
            log_det = math.prod(precisions, start=arb(1)).log()
        else:
            block = np.outer(proper, proper)
            A_0 = _symmetric(kind, np.where(block, scale, identity))
            factor = factorize(A_0)
            log_det = PRECISION_POWER[form] * factor.log_det()
            if form == "cov":
                A_0 = factor.solve(kind.of(identity))
            if self.flat:
                A_0 = A_0 * kind.of(block.astype(float))
        m_0 = kind.of(np.where(proper, self.mean, 0.0)[:, None])
        return PriorTerms(m_0, A_0, len(self.flat), None if self.flat else log_det)

    @cached_property
    def _ellipsoid(self) -> Ellipsoid:
        if self.flat:
            raise ValueError(f"this prior is flat in weights {list(self.flat)}: it has no density")

        def attempt(kind: type[Matrix]) -> Ellipsoid:
            terms = self._terms(kind)
            return Ellipsoid(terms.m_0, factorize(terms.A_0))

        try:
            return escalate(attempt, self.dim)
        except ImpreciseError:
            raise AccuracyError(
                "the precision is singular, or too near it to be factored"
            ) from None

    def _as_given(self, form: str) -> Array | None:
        """What was given in this form comes back to the last bit."""
        given_form, scale = vars(self).get("_given", (None, None))
        if given_form != form or self.flat:
            return None
        return frozen(scale if scale.ndim == 2 else scale * np.eye(self.dim))

    @cached_property
    def _cov(self) -> Array:
        return outer(self.cov_factor) if (given := self._as_given("cov")) is None else given

    @cached_property
    def _precision(self) -> Array:
        if (given := self._as_given("precision")) is not None:
            return given
        upper = np.triu(self._ellipsoid.factor.A.floats())
        return frozen(upper + np.triu(upper, 1).T)

    @property
    def precision_factor(self) -> Array:
        """The upper triangular R with R'R = precision (unscaled, where the noise is unknown)."""
        return self._ellipsoid.factor.R

    @property
    def cov_factor(self) -> Array:
        """The upper triangular F = R^-1, with FF' = cov (unscaled, where the noise is unknown)."""
        return self._ellipsoid.factor.F

    @abstractmethod
    def _marginal(self, location: Array, width: Array) -> Marginal: ...

    def _covariance(self, loadings: Array, noise_sd: Array | float = 0.0) -> Array:
        return outer(loadings, noise_sd)

    def marginal(self, index: int | str | slice = slice(None)) -> Marginal:
        """The distribution of one weight, by position or name; by default, of each weight."""
        if isinstance(index, str):
            if index not in (names := arrays.labels(self.names, self.dim)):
                raise ValueError(f"index must be one of {', '.join(names)}, got {index!r}")
            index = names.index(index)
        widths = self._ellipsoid.widths
        try:
            return self._marginal(self.mean[index], widths[index])
        except IndexError:
            raise ValueError(f"index must be below the {self.dim} weights, got {index}") from None

    def interval(self, level: float = 0.95) -> tuple[Array, Array]:
        """The central interval of each weight."""
        return self.marginal().interval(level)

    def project(self, rows: ArrayLike) -> Marginal:
        """The distribution of each entry of rows @ w."""
        rows = arrays.points("rows", arrays.finite("rows", rows), self.dim)
        return self._marginal(*self._ellipsoid.project(rows, self._unit))

    def _log_normal(self, z: Array) -> Array:
        with np.errstate(over="ignore"):  # a sampler's wild proposal has the log-density -inf
            log_density: Array = (self._ellipsoid.log_det - self.dim * LOG_2PI - (z**2).sum(-1)) / 2
        return log_density

    def _standard_normals(self, size: int | tuple[int, ...], rng: np.random.Generator) -> Array:
        shape = size if isinstance(size, tuple | list) else (size,)
        return rng.standard_normal((*(arrays.whole_number("size", n) for n in shape), self.dim))

    def _arguments(self) -> dict[str, object]:
        return {"mean": self.mean, self.given[0]: self.given[1]}

    def _title(self) -> str:
        return type(self).__name__

    def _table(self) -> tuple[list[str], list[Sequence[display.Cell]]]:
        weights = self.marginal()
        columns = (
            arrays.labels(self.names, self.dim),
            weights.mean,
            weights.sd,
            *weights.interval(),
        )
        return ["", "mean", "sd", "2.5%", "97.5%"], display.shorten(
            list(zip(*columns, strict=True))
        )

    def _repr_html_(self) -> str | None:
        if self.flat or not self.mean.ndim:
            return None  # a notebook then shows the repr
        return display.html_table(self._title(), *self._table())

    def __repr__(self) -> str:
        extras = {"flat": list(self.flat), "names": list(self.names or ())}
        arguments = self._arguments() | {key: value for key, value in extras.items() if value}
        return display.call(type(self).__name__, arguments)


def outer(loadings: Array, independent_sd: Array | float = 0.0) -> Array:
    """The covariance of loadings @ z plus independent noise; inf where float64 cannot hold it."""
    with np.errstate(over="ignore", invalid="ignore"):
        cov = loadings @ loadings.T
        cov[np.diag_indices_from(cov)] += np.square(independent_sd)
    cov.flags.writeable = False
    return cov


def _symmetric[M: Matrix](kind: type[M], values: Array) -> M:
    matrix = kind.of(values)
    if np.array_equal(values, values.T):
        return matrix
    return (matrix + matrix.T).ldexp(np.array(-1, dtype=np.int32))


def _flat_indices(flat: Iterable[int], dim: int | None) -> tuple[int, ...]:
    if not isinstance(flat, Iterable):
        raise ValueError(f"flat must be a list of positions, such as [0], got {flat!r}")
    indices = sorted({arrays.whole_number("each entry of flat", index) for index in flat})
    if dim is not None and indices and indices[-1] >= dim:
        raise ValueError(f"flat must list positions below the {dim} weights, got {indices[-1]}")
    return tuple(indices)


def _check_scale(name: str, scale: Array, flat: tuple[int, ...]) -> None:
    """What the scale says about a flat weight is never read, so it may be 0 or inf."""
    if scale.ndim and flat:
        proper = ~np.isin(np.arange(len(scale)), flat)
        if scale.ndim == 1:
            scale = np.where(proper, scale, 1.0)
        else:
            scale = np.where(np.outer(proper, proper), scale, np.eye(len(scale)))
    if scale.ndim < 2:
        arrays.positive(name, scale)
        return
    arrays.finite(name, scale)
    on_diagonal = np.eye(len(scale), dtype=bool)
    arrays.require(name, scale, (scale > 0) | ~on_diagonal, "positive definite")
    root = np.sqrt(scale.diagonal())
    with np.errstate(over="ignore", invalid="ignore"):
        correlation = scale / root / root[:, None]
        asymmetric = np.abs(correlation - correlation.T) > _ASYMMETRY
    if asymmetric.any():
        i, j = np.argwhere(asymmetric)[0]
        raise ValueError(
            f"{name} must be symmetric, got {scale[i, j]} at [{i}, {j}] and {scale[j, i]} at "
            f"[{j}, {i}]"
        )
    arrays.require(name, scale, np.abs(correlation) < 1.5, "positive definite")
    margin = 8 * len(scale) ** 1.5 * ROUNDOFF
    least = np.linalg.eigvalsh(correlation + correlation.T)[0] / 2
    if least < -margin or (least <= margin and not _is_positive_definite(scale)):
        raise ValueError(
            f"{name} must be positive definite, got a matrix that is singular or indefinite "
            f"(scaled to a unit diagonal, its least eigenvalue is {least:.2g})"
        )


def _is_positive_definite(scale: Array) -> bool:
    """For matrices so near to singular that float64 cannot tell."""
    try:
        escalate(lambda kind: factorize(_symmetric(kind, scale)), len(scale), useful_bits=768)
    except ImpreciseError:
        return False
    return True
