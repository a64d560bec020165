"""Leave-one-out predictive densities, exactly and without N refits."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from closed_form import arrays
from closed_form.arithmetic.ball import Ball
from closed_form.arithmetic.factor import factorize
from closed_form.arithmetic.matrix import TOLERANCE, ImpreciseError, Matrix
from closed_form.arithmetic.precision import escalate
from closed_form.arrays import Array, frozen
from closed_form.errors import ImproperPosteriorError
from closed_form.marginals import LocationScale, Normal, StudentT
from closed_form.noise import Noise, read_noise
from closed_form.posteriors import Posterior, fit_rows
from closed_form.priors import NormalInverseGamma, Prior

_INFLUENTIAL = 0.9  # the share of a fit that one row may hold before float64 loses a digit to it
_REFIT_UP_TO = 8  # influential rows; more are left out of the precise state first


@dataclass(frozen=True, eq=False, repr=False)
class LeaveOneOut:
    """How well each t_n is predicted from the other rows."""

    predictive: LocationScale  # of each t_n
    log_density: Array  # log p(t_n | the other rows)
    leverage: Array

    @property
    def elpd(self) -> float:
        """The sum of the log-densities, which ArviZ's `loo` estimates."""
        return float(self.log_density.sum())

    @property
    def se(self) -> float:
        """The standard error of `elpd` as an estimate of the score on new rows."""
        return float(np.sqrt(len(self.log_density)) * self.log_density.std())

    def __repr__(self) -> str:
        return f"LeaveOneOut(rows={len(self.leverage):,}, elpd={self.elpd:.6g}, se={self.se:.3g})"


def leave_one_out(
    Phi: ArrayLike,
    t: ArrayLike,
    prior: Prior,
    *,
    noise_sd: ArrayLike | None = None,
    noise_variance: ArrayLike | None = None,
    noise_precision: ArrayLike | None = None,
    names: Iterable[str] | None = None,
) -> LeaveOneOut:
    """The predictive of each row given all the others. The arguments are those of `posterior`."""
    Phi, t = arrays.regression_rows(Phi, t)
    if not len(t):
        raise ValueError("Phi must have a row to leave out, got none")
    noise = read_noise(noise_sd, noise_variance, noise_precision, len(t))
    full = fit_rows(Phi, t, prior, noise, names)
    sd = np.broadcast_to(full._unit if noise is None else noise.sd, t.shape)
    df = full.df if isinstance(full, NormalInverseGamma) else None

    with np.errstate(all="ignore"):
        residual = full._ellipsoid.residuals(Phi, t, sd) / sd
        leverage = (full.project(Phi).scale / sd) ** 2
        z, spread, share = _leave_out(residual, leverage, df)
        miss, scale = z * sd, spread * sd
        pending = np.flatnonzero(~(np.maximum(leverage, share) < _INFLUENTIAL))
    if df is not None and df <= 1:
        pending = np.arange(len(t))  # the first refit says what is missing
    elif len(pending) > _REFIT_UP_TO:
        with suppress(ImpreciseError):
            rows = Phi[pending], t[pending], noise and noise[pending]
            miss[pending], scale[pending] = escalate(
                lambda kind: _leave_out_precisely(kind, full, *rows), full.dim, useful_bits=256
            )
            pending = pending[:0]
    location = t - miss
    for n in pending.tolist():
        location[n], miss[n], scale[n] = _refit(Phi, t, prior, noise, full.names, n)

    def family(center: Array) -> LocationScale:
        parts = frozen(center), frozen(scale)
        return Normal(*parts) if df is None else StudentT(*parts, df - 1)

    log_density = family(np.zeros(())).logpdf(miss)
    return LeaveOneOut(family(location), frozen(log_density), frozen(np.minimum(leverage, 1)))


def _leave_out(e: Any, h: Any, df: float | None) -> tuple[Any, Any, Any]:
    """From the residual e in noise sds and the leverage h = beta phi' S_N phi of the full fit:

        t_n - location = e / (1 - h)
        scale^2 = 1 / (1 - h)

    With an unknown noise, the row's share e^2 / (1 - h) / df leaves b_N, and 1 leaves df.
    Returns those two in noise sds, and the share.
    """
    miss, variance = e / (1 - h), 1 / (1 - h)
    if df is None:
        return miss, variance**0.5, 0 * h
    share = e * miss / df
    return miss, (variance * (1 - share) * df / (df - 1)) ** 0.5, share


def _leave_out_precisely(
    kind: type[Matrix], full: Posterior, Phi: Array, t: Array, noise: Noise | None
) -> tuple[Array, Array]:
    """For rows of leverage near 1, as most are when D > N."""
    m, factor, a_b = full._ellipsoid.m, full._ellipsoid.factor, full._solution.a_b
    if not isinstance(factor.A, kind):
        factor = factorize(kind.of(factor.A))
    rows = kind.of(Phi)
    solved = factor.solve(rows.T)
    variances = Ball.of(kind.of(np.ones((1, full.dim))) @ (rows.T * solved)).cells[0]
    residuals = Ball.of(kind.of(t[:, None]) - rows @ kind.of(m)).cells[:, 0]
    if a_b is None:
        betas = cast(Noise, noise).precisions()
        df, sd = None, Ball.column([beta.rsqrt() for beta in betas]).cells[:, 0]
        leverage = variances / sd**2
    else:
        a, b = a_b.entries()
        df, sd, leverage = 2 * float(a), np.array([(b / a).sqrt()]), variances
    z, spread, _ = _leave_out(residuals / sd, leverage, df)
    miss, scale = Ball(z * sd), Ball(spread * sd)
    sizes = np.maximum(np.abs(miss.floats()), scale.floats())
    if not (np.maximum(miss.radii() / sizes, scale.radii() / scale.floats()) <= TOLERANCE).all():
        raise ImpreciseError
    return miss.floats(), scale.floats()


def _refit(
    Phi: Array, t: Array, prior: Prior, noise: Noise | None, names: Iterable[str] | None, n: int
) -> tuple[float, float, float]:
    others = np.arange(len(t)) != n
    try:
        rest = fit_rows(Phi[others], t[others], prior, noise and noise[others], names)
    except ImproperPosteriorError as error:
        raise ImproperPosteriorError(f"without row {n}, {error}") from None
    noisy = rest.predict(Phi[[n]], noise and noise[n].sd).noisy
    miss = rest._ellipsoid.residuals(Phi[[n]], t[[n]], noisy.scale)
    return noisy.location[0], miss[0], noisy.scale[0]
