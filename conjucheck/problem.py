"""A regression problem: data, prior and noise, with the exact answer and a target for samplers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

import closed_form as cf
from conjucheck.errors import InputError

if TYPE_CHECKING:
    import pymc_models

type Array = NDArray[np.float64]
type Noise = tuple[str, Array]  # "sd", "variance" or "precision", and the value as given
type Prior = cf.Gaussian | cf.NormalInverseGamma | cf.Flat


class Problem:
    """t = Phi w + noise, with a conjugate prior on w, and on sigma if no noise is given.

    Give the noise as one of `noise_sd`, `noise_variance` and `noise_precision`: a number, or one
    for each row. The predictive is checked at `Phi_star`, by default a few training rows and a
    few extrapolated ones; `noise_sd_star` is the noise there, where it differs from row to row.
    """

    x: Array | None = None  # these three are kept by `from_basis`, for plots
    x_star: Array | None = None
    basis: Callable[[Any], ArrayLike] | None = None

    def __init__(
        self,
        Phi: ArrayLike,
        t: ArrayLike,
        prior: Prior | None = None,
        *,
        noise_sd: ArrayLike | None = None,
        noise_variance: ArrayLike | None = None,
        noise_precision: ArrayLike | None = None,
        Phi_star: ArrayLike | None = None,
        noise_sd_star: ArrayLike | None = None,
        names: Sequence[str] | None = None,
        label: str = "",
        rows_dropped: int = 0,
        notes: Sequence[str] = (),
    ) -> None:
        self.prior = cf.Flat() if prior is None else prior
        self.label = label
        self.rows_dropped = rows_dropped
        # How the data were read; every result repeats it.
        self.notes = (notes,) if isinstance(notes, str) else tuple(notes)
        given = {"sd": noise_sd, "variance": noise_variance, "precision": noise_precision}
        keywords: dict[str, Any] = {f"noise_{form}": value for form, value in given.items()}
        # This also validates every argument that it takes.
        self.exact = cf.posterior(Phi, t, self.prior, names=names, **keywords)
        self.Phi = _frozen(Phi).reshape(-1, self.exact.dim)
        self.t = _frozen(t).ravel()
        self.names = self.exact.names or tuple(f"w[{i}]" for i in range(self.exact.dim))
        self.noise: Noise | None = next(
            ((form, _per_row(value)) for form, value in given.items() if value is not None), None
        )
        self.noise_star: Noise | None = None
        if noise_sd_star is not None and (self.noise is None or Phi_star is None):
            raise InputError("noise_sd_star needs a known noise, and Phi_star or x_star")
        if Phi_star is None:
            self._probe_at(_probe_rows(self.Phi))
            return
        try:
            self.prediction = self.exact.predict(Phi_star, noise_sd_star)
        except ValueError as error:
            error.args = (str(error).replace("noise_sd", "noise_sd_star"),)
            raise
        self.Phi_star = _frozen(Phi_star).reshape(-1, self.exact.dim)
        if noise_sd_star is not None:
            self.noise_star = "sd", _per_row(noise_sd_star)

    @classmethod
    def from_basis(
        cls,
        x: ArrayLike,
        t: ArrayLike,
        basis: Callable[[Any], ArrayLike],
        prior: Prior | None = None,
        *,
        x_star: ArrayLike | None = None,
        **options: Any,
    ) -> Problem:
        """The problem with Phi = basis(x). `options` are those of `Problem`."""
        Phi, names = cf.basis.design(basis, x)
        inputs = _frozen(x)
        if options.get("names") is None:
            options["names"] = names
        if x_star is not None:
            if options.get("Phi_star") is not None:
                raise InputError("give x_star or Phi_star, not both")
            options["Phi_star"] = cf.basis.design(basis, x_star)[0]
        problem = cls(Phi, t, prior, **options)
        if options.get("Phi_star") is None and (probes := _probe_inputs(inputs, basis, Phi)):
            x_star, rows = probes
            problem._probe_at(rows)
        problem.x, problem.basis = inputs, basis
        problem.x_star = None if x_star is None else _frozen(np.atleast_1d(x_star))
        return problem

    def _probe_at(self, rows: Array) -> None:
        """Our own rows may have any noise, so they borrow that of the training rows."""
        self.Phi_star = _frozen(rows)
        if self.noise is not None and self.noise[1].size and self.noise[1].ndim:
            form, values = self.noise
            self.noise_star = form, values[np.linspace(0, len(values) - 1, len(rows)).astype(int)]

    @cached_property
    def prediction(self) -> cf.Prediction[Any]:
        """The exact predictive at `Phi_star`."""
        return self.exact.predict(self.Phi_star, **_keywords(self.noise_star))

    @property
    def noise_is_known(self) -> bool:
        return self.noise is not None

    @property
    def noise_keywords(self) -> dict[str, Any]:
        """The noise as a keyword of `closed_form.posterior`; empty if it is unknown."""
        return _keywords(self.noise)

    @property
    def predicts_noisy(self) -> bool:
        """Whether the noise at `Phi_star` is settled, so that t_* has a distribution."""
        return self.noise is None or self.noise[1].ndim == 0 or self.noise_star is not None

    @property
    def dim(self) -> int:
        """The length of an unconstrained point: w, and then log sigma if the noise is unknown."""
        return len(self.names) + (self.noise is None)

    def logp(self, v: ArrayLike) -> Any:
        """The log posterior density of unconstrained points (last axis), Jacobian included."""
        point = self._point(v)
        if isinstance(self.exact, cf.Gaussian):
            return self.exact.logpdf(point)
        log_sigma, sigma = _log_sigma(point)
        with np.errstate(over="ignore"):
            return self.exact.logpdf(point[..., :-1], sigma) + log_sigma

    def grad(self, v: ArrayLike) -> Array:
        """The gradient of `logp`."""
        point = self._point(v)
        if isinstance(self.exact, cf.Gaussian):
            return self.exact.grad_logpdf(point)
        _, sigma = _log_sigma(point)
        with np.errstate(over="ignore"):
            by_w, by_sigma = self.exact.grad_logpdf(point[..., :-1], sigma)
            return np.concatenate([by_w, np.asarray(by_sigma * sigma + 1)[..., None]], axis=-1)

    def initial_point(self, seed: int | np.random.Generator | None = None) -> Array:
        """A random unconstrained start, twice as dispersed as the posterior."""
        z = 2 * np.random.default_rng(seed).standard_normal(self.dim)
        if isinstance(self.exact, cf.Gaussian):
            return self.exact.unwhiten(z)
        w, sigma = self.exact.unwhiten(z)
        return np.append(w, np.log(sigma))

    def constrain(self, v: ArrayLike) -> dict[str, Array]:
        """Unconstrained points (last axis) as draws: "w", and "sigma" if the noise is unknown."""
        point = self._point(v)
        if self.noise_is_known:
            return {"w": point}
        with np.errstate(over="ignore"):  # an infinite sigma fails the check
            return {"w": point[..., :-1], "sigma": np.exp(point[..., -1])}

    def _point(self, v: ArrayLike) -> Array:
        point = np.asarray(v, dtype=float)
        if point.shape[-1:] != (self.dim,):
            raise InputError(
                f"v must have problem.dim = {self.dim} values on its last axis; "
                f"got shape {point.shape}"
            )
        return point

    def pymc_model(self) -> Any:
        """A new PyMC model of this problem, as a textbook writes it: "w", "sigma" and "t"."""
        import pymc_models

        return pymc_models.literal_model(self.regression)

    @cached_property
    def regression(self) -> pymc_models.Regression:
        """What the PyMC side is told: the user's arrays, and nothing that we computed."""
        import pymc_models

        prior = self.prior
        if isinstance(prior, cf.Flat):
            given = pymc_models.Prior(noise=None if self.noise_is_known else prior.noise)
        else:
            form, scale = prior.given
            a, b = (prior.a, prior.b) if isinstance(prior, cf.NormalInverseGamma) else (None, None)
            given = pymc_models.Prior(prior.mean, form, scale, prior.flat, a, b)
        return pymc_models.Regression(
            self.Phi, self.t, given, self.noise, self.Phi_star, self.noise_star, self.names
        )

    def describe(self) -> str:
        size = f"N = {len(self.t):,}, D = {len(self.names):,}"
        noise = "known" if self.noise_is_known else "unknown"
        return f"{self.label or 'Regression'} ({size}, {noise} noise)"

    def __repr__(self) -> str:
        return f"<Problem: {self.describe()}>"


def _frozen(values: ArrayLike) -> Array:
    array = np.array(values, dtype=float)
    array.flags.writeable = False
    return array


def _per_row(noise: ArrayLike) -> Array:
    values = _frozen(noise)
    return values.ravel() if values.ndim else values


def _keywords(noise: Noise | None) -> dict[str, Any]:
    return {} if noise is None else {f"noise_{noise[0]}": noise[1]}


def _log_sigma(point: Array) -> tuple[Array, Array]:
    """A wild proposal must get a tiny density, not an overflow."""
    log_sigma = point[..., -1].clip(-700, 700)
    return log_sigma, np.exp(log_sigma)


def _probe_rows(Phi: Array) -> Array:
    """Up to three training rows, and two that leave the data's range in opposite directions."""
    rows, columns = Phi.shape
    signs = np.where(np.arange(columns) % 2, -1.0, 1.0)
    if rows == 0:
        return np.stack([np.ones(columns), 2 * signs])
    sample = Phi[:: max(1, rows // 1000)]
    centre, reach = sample.mean(axis=0), np.ptp(sample, axis=0)
    step = signs * (reach if reach.any() else np.abs(centre) / 2)
    return np.vstack([Phi[sorted({0, rows // 2, rows - 1})], centre + step, centre - step])


def _probe_inputs(
    x: Array, basis: Callable[[Any], ArrayLike], Phi: Array
) -> tuple[Array, Array] | None:
    """Inputs across the data and a little beyond, or None if the basis is not defined there."""
    if x.ndim != 1 or len(x) == 0:
        return None
    ordered = np.sort(x)
    beyond = (np.ptp(x) or abs(x[0]) or 1) / 5
    probes = np.unique([x.min() - beyond, *ordered[[0, len(x) // 2, -1]], x.max() + beyond])
    try:
        with np.errstate(all="ignore"):
            rows = cf.basis.design(basis, probes)[0]
    except (ValueError, LookupError, ArithmeticError):  # as from a table of categories
        return None
    # A basis that learns from its input, as np.unique or a spline does, may change its columns.
    return (probes, rows) if rows.shape[1] == Phi.shape[1] else None
