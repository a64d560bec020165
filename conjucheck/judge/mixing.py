"""How much the draws depend on each other: within chains, between chains and by repetition."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft

type Array = NDArray[np.float64]

# Below this many effective draws the autocorrelation itself cannot be measured.
MIN_EFFECTIVE_DRAWS = 30
_WINDOW = 5  # states in a row that chance does not repeat, even after rounding


@dataclass(frozen=True)
class Mixing:
    timescale: float  # draws that one independent draw is worth, in the slowest direction
    coupled: bool  # chains move together, so only their average over chains is a time series
    multiplicity: float  # mean number of separate visits to a state, as after resampling
    copied: bool  # stretches of the draws are copies of each other


def measure_mixing(z: Array, *, continuous: bool) -> Mixing:
    """Measure whitened draws of shape (column, chain, draw).

    `continuous` says that rounding is too fine to make two different states look equal.
    """
    columns, chains, _ = z.shape
    coupling = _coupling(z)
    coupled = bool(coupling.max() > 1 + 6 * np.sqrt(2 / z.shape[2]))
    states = _states(z)
    copied = _repeated_share(_windows(states)) > 0.1 or (coupled and coupling[0] > 0.95 * chains)
    visits = np.unique(states, return_counts=True)[1] if continuous else np.ones(1)
    timescale = _slowest_timescale(z.reshape(columns, -1)) * (chains if coupled else 1)
    return Mixing(timescale, coupled, float(visits @ visits / visits.sum()), bool(copied))


def fingerprints(values: Array) -> NDArray[np.uint64]:
    """Hashes of every short stretch of (column, chain, draw) values, to recognise them again."""
    return _windows(_states(values))


def _slowest_timescale(z: Array) -> float:
    """The largest integrated autocorrelation time among the series most likely to be slow.

    A slow direction that is spread thinly over many columns hides in each column's own
    autocorrelation, so it is found first: it has the smallest jumps for its variance. The
    direction with the largest jumps alternates in sign, which makes its square slow.
    """
    total = z.shape[1]
    centred = z - z.mean(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh(centred @ centred.T)
    moving = variances > 1e-13 * max(variances[-1], 1e-9 * total)
    if not moving.any():
        return float(total)
    basis = axes[:, moving] / np.sqrt(variances[moving])
    lagged = basis.T @ (centred[:, 1:] @ centred[:, :-1].T) @ basis
    alternating, slow = (basis @ np.linalg.eigh(lagged + lagged.T)[1][:, [0, -1]]).T @ centred
    radius = np.einsum("ij,ij->j", z, z)
    probes = np.stack([slow, slow**2, alternating**2, radius])
    return float(np.clip(_autocorrelation_times(probes).max(), 1, total))


def _autocorrelation_times(series: Array) -> Array:
    """Geyer's initial monotone sequence estimate for each row."""
    total = series.shape[1]
    size = fft.next_fast_len(total + total // 2, real=True)
    power = np.abs(fft.rfft(series - series.mean(axis=1, keepdims=True), size)) ** 2
    covariance = fft.irfft(power, size)[:, : max(2, total // 4 * 2)]
    pairs = np.minimum.accumulate(covariance[:, ::2] + covariance[:, 1::2], axis=1).clip(min=0)
    variance = covariance[:, 0]
    times: Array = 2 * pairs.sum(axis=1) / np.where(variance > 0, variance, 1) - 1
    return times


def _coupling(z: Array) -> Array:
    """The variance of the chains' summed steps over what independent chains give.

    One ratio is for the values and one for their squares: mirrored chains share only those.
    """
    if z.shape[1] == 1 or z.shape[2] < 20:
        return np.ones(2)
    start = z[:8, :, :5000]
    steps = np.diff(np.stack([start, start**2]), axis=3)
    apart = (steps**2).sum(axis=(1, 2, 3))
    ratios: Array = (steps.sum(axis=2) ** 2).sum(axis=(1, 2)) / np.where(apart > 0, apart, 1)
    return ratios


def _states(values: Array) -> NDArray[np.uint64]:
    """One hash for each visit to a state; a rejected proposal is no new visit."""
    hashes = np.zeros(values[0].size, np.uint64)
    for column in values[:16]:
        hashes = _mix(hashes, column.ravel().view(np.uint64))
    return hashes.compress(np.concatenate([[True], hashes[1:] != hashes[:-1]]))


def _windows(states: NDArray[np.uint64]) -> NDArray[np.uint64]:
    count = max(0, len(states) - _WINDOW + 1)
    hashes = np.zeros(count, np.uint64)
    for offset in range(_WINDOW):
        hashes = _mix(hashes, states[offset : offset + count])
    return hashes


def _mix(hashes: NDArray[np.uint64], more: NDArray[np.uint64]) -> NDArray[np.uint64]:
    mixed: NDArray[np.uint64] = (hashes ^ more) * np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> np.uint64(29)
    return mixed


def _repeated_share(hashes: NDArray[np.uint64]) -> float:
    ordered = np.sort(hashes)
    return np.count_nonzero(ordered[1:] == ordered[:-1]) / max(1, len(hashes))
