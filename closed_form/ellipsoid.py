"""A location and a scale matrix, kept more precisely than float64 can show them.

Rounded to float64, the covariance of an ill-conditioned posterior has lost its thin directions.
Those are the directions in which the data lie, so predictions and updates start from here.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from closed_form.arithmetic.factor import Factor
from closed_form.arithmetic.matrix import ROUNDOFF, TOLERANCE, ImpreciseError, Matrix
from closed_form.arithmetic.precision import escalate, working_precision
from closed_form.arrays import Array, frozen, norms
from closed_form.errors import AccuracyError

_BLOCK = 1 << 18  # entries handled at once, so that a million rows need no large temporaries
_THIN = 2.0**16  # the cancellation from which float64 alone no longer standardises a point


@dataclass(frozen=True, eq=False)
class Ellipsoid:
    """The mean m, the precision A and its factor, with their radii."""

    m: Matrix
    A: Matrix
    factor: Factor[Matrix]

    @cached_property
    def mean(self) -> Array:
        return frozen(self.m.floats()[:, 0])

    @cached_property
    def _mean_rest(self) -> Array:
        with working_precision():
            return (self.m - type(self.m).of(self.mean[:, None])).floats()[:, 0]

    @cached_property
    def F(self) -> Array:
        return frozen(self.factor.cov_factor())

    @cached_property
    def R(self) -> Array:
        return frozen(self.factor.precision_factor())

    @cached_property
    def widths(self) -> Array:
        """The square roots of the diagonal of A^-1."""
        return frozen(norms(self.F))

    @cached_property
    def log_det(self) -> float:
        with working_precision():
            return float(self.factor.log_det())

    @cached_property
    def cancellation(self) -> float:
        """How many times larger the terms of R (w - m) are than their sum."""
        return float((np.abs(self.R) @ self.widths).max())

    @property
    def _rounding(self) -> float:
        """Of a float64 dot product with m or F, relative to the sum of its terms' sizes."""
        return ROUNDOFF * (2 + math.sqrt(len(self.mean)))

    @property
    def _block_rows(self) -> int:
        return max(_BLOCK // len(self.mean), 512)

    def standardize(self, w: Array) -> Array:
        """R (w - m), along the last axis."""
        z: Array = ((w - self.mean) - self._mean_rest) @ self.R.T
        if self.cancellation > _THIN:
            usable = np.isfinite(z).all(axis=-1)
            z[usable] = self._standardize_precisely(w[usable]) @ self.factor.L_inverse.T
        return z

    def _standardize_precisely(self, w: Array) -> Array:
        def attempt(kind: type[Matrix]) -> Array:
            z = (kind.of(w) - kind.of(self.m.midpoint()).T) @ kind.of(self.factor.XtA.midpoint()).T
            if not (TOLERANCE * np.maximum(norms(z.floats()), 1) >= z.radii().T).all():
                raise ImpreciseError
            return z.floats()

        return escalate(attempt, w.size // 8)

    def unstandardize(self, z: Array) -> Array:
        return self.mean + (z @ self.F.T + self._mean_rest)

    def project(self, rows: Array, unit: float) -> tuple[Array, Array]:
        """rows m and rows F: the means of rows w, and their loadings on standard normals."""
        with np.errstate(all="ignore"):
            means, loadings, sizes = rows @ self.mean, rows @ self.F, np.abs(rows)
            widths = norms(loadings)
            rounding = self._rounding
            errors = rounding * (sizes @ np.abs(self.mean)), rounding * (sizes @ self.widths)
            cancelled = ~_accurate(means, widths, *errors, unit)
        if cancelled.any():
            means[cancelled], loadings[cancelled] = self._project_precisely(rows[cancelled], unit)
        return means, loadings

    def _project_precisely(self, rows: Array, unit: float) -> tuple[Array, Array]:
        def attempt(kind: type[Matrix]) -> tuple[Array, Array]:
            m, Y = (
                kind.of(rows) @ kind.of(self.m.midpoint()),
                kind.of(rows) @ kind.of(self.factor.X),
            )
            means, loadings = m.floats()[:, 0], Y.floats() @ self.factor.L_inverse.T
            if not _accurate(means, norms(loadings), m.radii()[:, 0], norms(Y.radii()), unit).all():
                raise ImpreciseError
            return means, loadings

        try:
            return escalate(attempt, max(rows.size // 8, rows.shape[1]))
        except ImpreciseError:
            raise AccuracyError("the prediction lies outside the range of float64") from None

    def residuals(self, rows: Array, t: Array, sd: Array) -> Array:
        """t - rows m, to twelve digits of the larger of itself and `sd`."""
        with np.errstate(all="ignore"):
            residuals: Array = t - rows @ self.mean
            errors = self._rounding * (np.abs(rows) @ np.abs(self.mean))
        cancelled = np.flatnonzero(~_accurate(residuals, sd, errors, 0 * sd, 1))

        def attempt(block: np.ndarray, kind: type[Matrix]) -> Array:
            r = kind.of(t[block, None]) - kind.of(rows[block]) @ kind.of(self.m.midpoint())
            if not _accurate(r.floats()[:, 0], sd[block], r.radii()[:, 0], 0 * sd[block], 1).all():
                raise ImpreciseError
            return r.floats()[:, 0]

        for start in range(0, len(cancelled), self._block_rows):
            block = cancelled[start : start + self._block_rows]
            residuals[block] = escalate(partial(attempt, block), len(block) * len(self.mean) // 8)
        return residuals

    def project_widths(self, rows: Array, unit: float) -> tuple[Array, Array]:
        """The means of rows w and the lengths of their loadings, in O(len(rows)) memory."""
        flat = rows.reshape(-1, len(self.mean))
        means, widths = np.empty((2, len(flat)))
        for start in range(0, len(flat), self._block_rows):
            block = slice(start, start + self._block_rows)
            means[block], loadings = self.project(flat[block], unit)
            widths[block] = norms(loadings)
        return means.reshape(rows.shape[:-1]), widths.reshape(rows.shape[:-1])


def _accurate(
    means: Array, widths: Array, mean_errors: Array, width_errors: Array, unit: float
) -> np.typing.NDArray[np.bool_]:
    sizes = np.maximum(np.abs(means), unit * widths)
    within = (mean_errors <= TOLERANCE / 4 * sizes) & (width_errors <= TOLERANCE / 4 * widths)
    return within & np.isfinite(sizes)
