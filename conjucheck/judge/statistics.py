"""The statistics of standardised draws. Each has expectation zero and a known exact variance."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conjucheck.judge.estimate import Batches

type Array = NDArray[np.float64]
type Statistics = dict[str, tuple[Array, float]]  # name: (values for each draw, exact variance)

_MAX_BATCHES = 1024
_BLOCK_VALUES = 2**15  # draws are worked through in blocks that stay in the processor's cache


@dataclass(frozen=True)
class Family:
    name: str
    batches: Batches
    exact_variance: Array | float


def moments(x: Array) -> Statistics:
    return {"mean": (x, 1.0), "square": (x * x - 1, 2.0)}


def moments_and_shape(z: Array) -> Statistics:
    """Add what else tells independent standard normals from their look-alikes.

    Skew and tails are measured with |z| in place of third and fourth powers, whose averages
    are too far from normal to test. Each is made uncorrelated with the means and the squares.
    """
    columns = len(z)
    found = moments(z)
    square = found["square"][0]
    spread = square.mean(axis=0, keepdims=True)
    found["spread"] = spread, 2 / columns
    found["skew"], found["tails"] = _skew_and_tails(z, np.abs(z), square, 1)
    if columns > 1:
        tails, variance = found["tails"]
        found["pooled tails"] = tails.mean(axis=0, keepdims=True), variance / columns
        radius = np.sqrt((spread + 1).clip(min=0))
        found["joint skew"], found["joint tails"] = _skew_and_tails(z, radius, spread, columns)
    return found


def _skew_and_tails(
    z: Array, radius: Array, excess: Array, k: int
) -> tuple[tuple[Array, float], tuple[Array, float]]:
    """`radius` is the root mean square of k normals, z among them; `excess` is radius^2 - 1."""
    mean_radius = math.sqrt(2 / k) * math.exp(math.lgamma((k + 1) / 2) - math.lgamma(k / 2))
    slope = mean_radius * (k + 1) / k
    skew = z * (radius - slope), (k + 2) / k - slope**2
    tails = mean_radius * (1 + excess / 2) - radius, 1 - mean_radius**2 * (1 + 1 / (2 * k))
    return skew, tails


def column_families(x: Array, statistics: Callable[[Array], Statistics]) -> list[Family]:
    """Batch the `statistics` of draws of shape (column, draw)."""
    total = x.shape[1]
    length = math.ceil(total / _MAX_BATCHES)
    ones = np.ones(length)
    sums: dict[str, list[Array]] = {}
    squares: dict[str, Array] = {}
    exact: dict[str, float] = {}
    for block in _blocks(x, length, _BLOCK_VALUES // len(x)):
        for name, (values, exact[name]) in statistics(block).items():
            size = min(length, values.shape[1])
            batch_sums = values.reshape(-1, size) @ ones[:size]
            sums.setdefault(name, []).append(batch_sums.reshape(len(values), -1))
            squares[name] = squares.get(name, 0) + np.vecdot(values, values)
    families = []
    for name, parts in sums.items():
        joined = np.concatenate(parts, axis=1)
        average = joined.sum(axis=1) / total
        ratio = (squares[name] / total - average**2) / exact[name]
        batches = Batches(joined[:, : total // length] / length, length, total, average, ratio)
        families.append(Family(name, batches, exact[name]))
    return families


def pair_family(x: Array, correlation: Array, variances: Array) -> Family:
    """Batch x_i x_j - rho_ij (x_i^2 + x_j^2) / 2, the first-order error of each correlation."""
    columns, total = x.shape
    i, j = np.triu_indices(columns, 1)
    rho = correlation[i, j]
    affordable = min(max(200_000, x.size), 10_000_000) // len(rho)
    length = math.ceil(total / min(_MAX_BATCHES, max(128, affordable)))
    sums = np.empty((math.ceil(total / length), len(rho)))
    done = 0
    for block in _blocks(x, length, length * (4 * _BLOCK_VALUES // columns**2)):
        runs = block.reshape(columns, -1, min(length, block.shape[1])).transpose(1, 0, 2)
        products = (runs @ runs.transpose(0, 2, 1)).reshape(len(runs), -1)
        part = products.take(i * columns + j, axis=1)
        if rho.any():
            squares = products[:, :: columns + 1]
            part -= rho / 2 * (squares.take(i, axis=1) + squares.take(j, axis=1))
        sums[done : done + len(part)] = part
        done += len(part)
    average = sums.sum(axis=0) / total
    sums /= length
    batches = Batches(
        sums[: total // length].T, length, total, average, variances[i] * variances[j]
    )
    return Family("pair", batches, ((1 - rho**2) ** 2).clip(min=1e-24))


def _blocks(x: Array, length: int, size: int) -> Iterator[Array]:
    """Blocks of whole batches, about `size` draws each, and then what is left over."""
    step = max(1, size // length) * length
    whole = x.shape[1] // length * length
    for start in range(0, whole, step):
        yield x[:, start : min(start + step, whole)]
    if whole < x.shape[1]:
        yield x[:, whole:]
