"""The evidence of an isotropic prior as a function of one number, log(alpha / beta).

With the eigenvalues l_i of Phi'Phi, the coordinates z_i of t along Phi's singular vectors, and
r = alpha / beta,

    misfit(r) = leftover + sum z_i^2 r / (r + l_i)
    beta = N / misfit(r)
    log p(t) = -(N log misfit(r) + sum log(1 + l_i / r)) / 2 + const
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from closed_form import propriety
from closed_form.arithmetic.double import exponent
from closed_form.arithmetic.factor import factorize
from closed_form.arithmetic.matrix import (
    ROUNDOFF,
    ImpreciseError,
    Matrix,
    balancing_exponents,
    diagonal,
)
from closed_form.arithmetic.precision import escalate
from closed_form.arrays import Array, norms
from closed_form.errors import AccuracyError
from closed_form.gram.chunk import Chunk, Gram
from closed_form.gram.source import Source

_QR_FROM_DIM = 64  # for so wide a Phi that is not very tall, QR of the rows is the shorter way
_RIDGE = 2.0**-160  # gives a singular Gram matrix a factor, and is far below the data's last bit


@dataclass(frozen=True, eq=False)
class Spectrum:
    """In units in which t and the longest column of Phi have a length near 1."""

    log_eigenvalues: Array  # those that are not zero
    z_squared: Array
    leftover: float  # the part of t't that no weights can reach
    rows: int
    log_Phi_unit: float
    log_t_unit: float

    def shares(self, log_ratio: ArrayLike) -> tuple[Array, Array]:
        """l_i / (r + l_i) and r / (r + l_i): the data's and the prior's share of a direction."""
        odds = np.exp(np.clip(self._log_odds(log_ratio), -700, 700))
        return odds / (1 + odds), 1 / (1 + odds)

    def log_misfit(self, log_ratio: ArrayLike) -> Array:
        return np.log(self.leftover + self.shares(log_ratio)[1] @ self.z_squared)

    def profile(self, log_ratio: ArrayLike) -> Array:
        log_volume: Array = np.logaddexp(0, self._log_odds(log_ratio)).sum(axis=-1)
        return -(self.rows * self.log_misfit(log_ratio) + log_volume) / 2

    def log_evidence(self, log_ratio: float) -> float:
        constant = math.log(self.rows / (2 * math.pi * math.e)) / 2 - self.log_t_unit
        return float(self.profile(log_ratio)) + self.rows * constant

    def slope(self, log_ratio: ArrayLike) -> Array:
        """Of the profile. It vanishes where alpha m'm = gamma, as in MacKay's iteration."""
        data, prior = self.shares(log_ratio)
        penalty = (data * prior) @ self.z_squared / (self.leftover + prior @ self.z_squared)
        gamma: Array = data.sum(axis=-1)
        return (gamma - self.rows * penalty) / 2

    def _log_odds(self, log_ratio: ArrayLike) -> Array:
        log_odds: Array = self.log_eigenvalues - np.asarray(log_ratio, dtype=float)[..., None]
        return log_odds


def spectrum(
    chunk: Chunk, source: Source, flat: Sequence[int], names: Sequence[str]
) -> tuple[Spectrum, Source]:
    """Of what is left once the flat weights are fitted; and the source at the precision reached."""
    N, D = chunk.Phi.shape
    order = np.array([*flat, *(i for i in range(D + 1) if i not in flat)])
    if D >= _QR_FROM_DIM and N < 100 * D:
        Z = chunk.joined()[:, order]
        exponents = exponent(norms(Z.T))
        R = np.linalg.qr(np.ldexp(Z, -exponents), mode="r")
        return _decompose(np.pad(R, [(0, D + 1 - len(R)), (0, 0)]), exponents, len(flat), N), source
    for gram in source.grams():
        propriety.require_independence(gram, source, flat, names, flat_noise=False)
        with suppress(ImpreciseError):
            R, exponents = escalate(partial(_triangle, gram, order), D, gram.bits)
            return _decompose(R, exponents, len(flat), N), Source(gram, source.read)
    raise AccuracyError("Phi is too ill-conditioned for its evidence to be maximised")


def _triangle(gram: Gram, order: np.ndarray, kind: type[Matrix]) -> tuple[Array, np.ndarray]:
    """R and e such that R 2^e is the triangular factor of [Phi t], as QR would give it."""
    G = kind.of(gram.matrix)[np.ix_(order, order)]
    zero = np.array([square.is_zero() for square in diagonal(G).entries()])
    G = G + kind.of(np.diag(zero.astype(float)))
    e = balancing_exponents(G)
    R = factorize(G.ldexp(e + e.T) + kind.of(_RIDGE * np.eye(len(e)))).R.copy()
    R[:, zero], exponents = 0, -e[:, 0]
    if gram.origin is not None:
        origin = np.ldexp(gram.origin[order[:-1]], exponents[:-1] - exponents[-1])
        R[:, -1] += R[:, :-1] @ origin
    return R, exponents


def _decompose(R: Array, exponents: np.ndarray, flat: int, rows: int) -> Spectrum:
    lengths = norms(R.T)
    used = flat + np.flatnonzero(norms(R[flat:, flat:-1].T) > 4 * ROUNDOFF * lengths[flat:-1])
    t, t_rounding = R[flat:, -1], 4 * ROUNDOFF * lengths[-1]
    beyond_flat = " once the flat weights are fitted" * bool(flat)
    if not len(used) or not norms(t) > t_rounding:
        name = "t" if len(used) else "Phi"
        raise ValueError(f"{name} must not be all zero{beyond_flat}: the evidence has no maximum")

    top = int(exponents[used].max())
    units = np.ldexp(1.0, exponents[used] - top)
    U, singular, Vt = _graded_svd(R[flat:, used] * units)
    rounding = 8 * ROUNDOFF * np.sqrt(len(used)) * norms(Vt * (lengths[used] * units))
    kept = np.flatnonzero(singular > rounding)[: rows - flat]
    z = U.T @ t
    leftover = float(np.square(np.delete(z, kept)).sum())
    if len(kept) == rows - flat or leftover <= len(used) * t_rounding**2:
        leftover = 0.0
    log_units = math.log(2) * top, math.log(2) * int(exponents[-1])
    return Spectrum(2 * np.log(singular[kept]), z[kept] ** 2, leftover, rows - flat, *log_units)


def _graded_svd(Z: Array) -> tuple[Array, Array, Array]:
    """LAPACK's quick SVD is accurate relative to the largest singular value, Jacobi's to each."""
    U, singular, Vt = np.linalg.svd(Z)
    lengths = norms(Z.T)
    if lengths.min() > 1e-3 * lengths.max():
        return U, singular, Vt
    from scipy.linalg.lapack import dgejsv

    scaled, U, V, work, _, failed = dgejsv(Z, joba=0, jobu=1, jobv=0, jobr=0)
    if failed:
        raise ImpreciseError
    return U, scaled * (work[0] / work[1]), V.T
