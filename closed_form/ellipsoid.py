"""A location and a scale matrix, kept more precisely than float64 can show them.

Rounded to float64, the covariance of an ill-conditioned posterior has lost its thin directions.
Those are the directions in which the data lie, so predictions and updates start from here.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closed_form.arithmetic.factor import Factor
from closed_form.arithmetic.matrix import ROUNDOFF, TOLERANCE, ImpreciseError, Matrix
from closed_form.arithmetic.precision import escalate, working_precision
from closed_form.arithmetic.threads import map_in_threads
from closed_form.arrays import Array, FrozenArrays, frozen, norms
from closed_form.errors import AccuracyError

type Rows = NDArray[np.intp]
type Mask = NDArray[np.bool_]

_BLOCK = 1 << 17  # entries handled at once, so that a million rows need no large temporaries
_THIN = 2.0**16  # the cancellation from which float64 alone no longer standardises a point


@dataclass(frozen=True, eq=False)
class Ellipsoid(FrozenArrays):
    """The mean m and the factored precision A, with their radii."""

    m: Matrix
    factor: Factor[Any]

    @cached_property
    def mean(self) -> Array:
        """What cannot be told from zero shows as zero, not as 1e-77."""
        m = self.m.floats()[:, 0]
        return frozen(np.where(np.abs(m) < self.m.radii()[:, 0], 0, m))

    @cached_property
    def _mean_rest(self) -> Array:
        with working_precision():
            return (self.m - type(self.m).of(self.mean[:, None])).floats()[:, 0]

    @cached_property
    def widths(self) -> Array:
        """The square roots of the diagonal of A^-1."""
        return frozen(norms(self.factor.F))

    @cached_property
    def log_det(self) -> float:
        with working_precision():
            return float(self.factor.log_det())

    @cached_property
    def cancellation(self) -> float:
        """How many times larger the terms of R (w - m) are than their sum."""
        return float((np.abs(self.factor.R) @ self.widths).max())

    @property
    def _rounding(self) -> float:
        """Of a float64 dot product with m or F, relative to the sum of its terms' sizes."""
        return ROUNDOFF * (2 + math.sqrt(len(self.mean)))

    @property
    def _block_rows(self) -> int:
        return max(_BLOCK // len(self.mean), 512)

    def standardize(self, w: Array) -> Array:
        """R (w - m), along the last axis."""
        with np.errstate(all="ignore"):
            z: Array = ((w - self.mean) - self._mean_rest) @ self.factor.R.T
        if self.cancellation < _THIN:
            return z
        points, flat = w.reshape(-1, w.shape[-1]), z.reshape(-1, w.shape[-1])

        def precisely(block: Rows, kind: type[Matrix]) -> Array:
            offsets = kind.of(points[block]) - kind.of(self.m.midpoint()).T
            Y = offsets @ kind.of(self.factor.XtA.midpoint()).T
            sizes = np.maximum(norms(Y.floats()), 1)
            return _vouched(Y.floats() @ self.factor.L_inverse.T, norms(Y.radii()), sizes)

        return self._mend(flat, np.isfinite(flat).all(axis=1), precisely).reshape(w.shape)

    def unstandardize(self, z: Array) -> Array:
        return self.mean + (z @ self.factor.F.T + self._mean_rest)

    def loadings(self, rows: Array) -> Array:
        """rows F, which says how rows w depends on standard normals."""
        with np.errstate(all="ignore"):
            loadings: Array = rows @ self.factor.F
            cancelled = ~_accurate(self._rounding * (np.abs(rows) @ self.widths), norms(loadings))
        X, L_inverse = self.factor.X, self.factor.L_inverse

        def precisely(block: Rows, kind: type[Matrix]) -> Array:
            Y = kind.of(rows[block]) @ kind.of(X)
            return _vouched(Y.floats() @ L_inverse.T, norms(Y.radii()), norms(Y.floats()))

        return self._mend(loadings, cancelled, precisely)

    def residuals(self, rows: Array, t: Array, sd: Array) -> Array:
        """t - rows m, to twelve digits of the larger of itself and `sd`."""
        with np.errstate(all="ignore"):
            residuals: Array = t - rows @ self.mean
            errors = self._rounding * (np.abs(rows) @ np.abs(self.mean))
            cancelled = ~_accurate(errors, np.maximum(np.abs(residuals), sd))

        def precisely(block: Rows, kind: type[Matrix]) -> Array:
            r = kind.of(t[block, None]) - kind.of(rows[block]) @ kind.of(self.m.midpoint())
            values = r.floats()[:, 0]
            return _vouched(values, r.radii()[:, 0], np.maximum(np.abs(values), sd[block]))

        return self._mend(residuals, cancelled, precisely)

    def _mend(
        self, values: Array, wrong: Mask, precisely: Callable[[Rows, type[Matrix]], Array]
    ) -> Array:
        """Recompute the rows that float64 got wrong, in as much precision as they need."""
        wrong_rows, dim = np.flatnonzero(wrong), len(self.mean)
        for start in range(0, len(wrong_rows), self._block_rows):
            block = wrong_rows[start : start + self._block_rows]
            try:
                values[block] = escalate(partial(precisely, block), max(len(block) * dim // 8, dim))
            except ImpreciseError:
                raise AccuracyError("the result lies outside the range of float64") from None
        return values

    def project(self, rows: Array, unit: float) -> tuple[Array, Array]:
        """The means of rows w and the lengths of their loadings, in O(len(rows)) memory."""
        flat = rows.reshape(-1, len(self.mean))
        means, widths = np.empty((2, len(flat)))

        def fill(start: int) -> None:
            block = slice(start, start + self._block_rows)
            widths[block] = width = norms(self.loadings(flat[block]))
            means[block] = 0 - self.residuals(flat[block], np.zeros_like(width), unit * width)

        map_in_threads(fill, range(0, len(flat), self._block_rows), len(self.mean))
        return means.reshape(rows.shape[:-1]), widths.reshape(rows.shape[:-1])


def _accurate(errors: Array, sizes: Array) -> Mask:
    return (errors <= TOLERANCE / 4 * sizes) & np.isfinite(sizes)


def _vouched(values: Array, errors: Array, sizes: Array) -> Array:
    if not _accurate(errors, sizes).all():
        raise ImpreciseError
    return values
