"""ArviZ's convergence diagnostics, with limits that correct chains rarely trip."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special

type Array = NDArray[np.float64]

MIN_ESS = 100
MAX_DIVERGENT_SHARE = 2e-4
_R_HAT_FALSE_WARNINGS = 1e-3
_MIN_DRAWS_READ = 2000


@dataclass(frozen=True)
class Health:
    """ArviZ's diagnostics, one entry for each name."""

    names: tuple[str, ...]
    r_hat: Array
    ess_bulk: Array
    ess_tail: Array
    divergences: int | None  # None if the draws do not record them
    warnings: tuple[str, ...] = ()
    draws_read: int = 0  # ranking every draw of a long run would take longer than making it
    stuck: bool = False


def diagnose(
    values: Array, names: tuple[str, ...], divergences: int | None, *, max_values: int
) -> Health:
    """Diagnose (column, chain, draw) values, thinned to about `max_values` if there are more."""
    from arviz_stats.base import array_stats

    columns, chains, length = values.shape
    warnings = []
    still = np.argwhere(np.ptp(values, axis=2) == 0) if length >= 50 else np.empty((0, 2), int)
    if len(still):
        warnings.append(f"chain {still[0][1]} never moves in {names[still[0][0]]}")
    if divergences and divergences > MAX_DIVERGENT_SHARE * chains * length:
        warnings.append(f"{divergences:,} of {chains * length:,} transitions diverged")

    if length < 20:  # too short to judge alone, so the chains are read as one
        values = values.reshape(columns, 1, -1)
    wanted = max(_MIN_DRAWS_READ, max_values // columns, 500 * values.shape[1])
    read = values[:, :, :: max(1, values[0].size // wanted)]
    if read.shape[1] == 1:  # ArviZ has no R-hat for one chain
        read = read[:, :, : read.shape[2] // 2 * 2].reshape(columns, 2, -1)
    if read.shape[2] < 4:
        r_hat = ess_bulk = ess_tail = np.full(columns, np.nan)
    else:
        with np.errstate(invalid="ignore", divide="ignore"):  # constant chains; NaN warns below
            r_hat = array_stats.rhat(read)
            ess_bulk = array_stats.ess(read, method="bulk")
            ess_tail = array_stats.ess(read, method="tail", prob=(0.05, 0.95))

    ess = np.nan_to_num(np.minimum(ess_bulk, ess_tail))
    limit = _r_hat_limit(2 * read.shape[1], columns, float(ess.min()))
    worst = int(np.argmax(np.nan_to_num(r_hat, nan=math.inf)))
    if not r_hat[worst] <= limit:
        warnings.append(f"R-hat of {names[worst]} is {r_hat[worst]:.3f}, above {limit:.3f}")
    if ess.min() < MIN_ESS:
        warnings.append(f"{names[ess.argmin()]} has only {ess.min():.0f} effective draws")
    return Health(
        names, r_hat, ess_bulk, ess_tail, divergences, tuple(warnings), read[0].size, len(still) > 0
    )


def _r_hat_limit(half_chains: int, columns: int, ess: float) -> float:
    """For correct chains, (R-hat^2 - 1) ESS / m is about chi-square(m - 1) / (m - 1).

    Chains that disagree also lower the ESS, which must not buy them a wider limit without end.
    """
    df = half_chains - 1
    quantile = special.chdtri(df, _R_HAT_FALSE_WARNINGS / (2 * columns)) / df
    return max(1.01, math.sqrt(1 + quantile * half_chains / max(ess, 400)))
