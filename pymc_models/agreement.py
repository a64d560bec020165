"""Whether the reduced model has the literal model's density, to within rounding."""

from collections.abc import Callable

import numpy as np

from pymc_models.reduction import Reduction
from pymc_models.regression import Array, Data
from pymc_models.rounding import density_bounds

# Where the densities are compared: distances in posterior sds, and sigma's coordinate beside each.
RADII = (0.0, 0.5, 1.0, 1.0, 1.0, 1.0, 2.0, 3.0, 10.0, 30.0, 1e3, 1e5)
NOISE_COORDINATES = (0.0, 0.0, 1.0, -1.0, 3.0, -3.0, 8.0, -8.0, 0.5, 30.0, -0.5, 0.0)


class DensityMismatch(RuntimeError):
    """The reduced model is not the literal model. This is a bug here, not in the input."""


def confirm(
    data: Data,
    reduction: Reduction,
    reduced_density: Callable[[Array], Array],
    constrain: Callable[[Array], dict[str, Array]],
    literal_density: Callable[[Array, Array], Array],
) -> None:
    """Raise unless one constant lies within rounding of every difference of the log-densities."""
    N, D = data["Phi"].shape
    z = np.array(RADII)[:, None] * np.random.default_rng(0).standard_normal((len(RADII), D))
    points = z if reduction.nu is None else np.column_stack([z, NOISE_COORDINATES])
    at = constrain(points)
    w, sigma = at["w"], at.get("sigma", np.ones(len(z)))

    with np.errstate(all="ignore"):  # a point beyond float64's range gets an infinite bound
        sizes = abs(reduction.centre) + sigma[:, None] * (abs(z) @ abs(reduction.P.T))
        # Both sides round, and Householder's error grows with the root of the number of rows.
        bounds = 2 * density_bounds(data, reduction, w, sigma, sizes=sizes, terms=np.sqrt(N))
        log_jacobian = np.zeros(len(z))
        if reduction.nu is not None:
            log_jacobian = D * np.log(sigma) + np.log(abs(at["sigma_slope"]))
    judged = np.isfinite(bounds) & np.isfinite(log_jacobian)
    literal = literal_density(w[judged], sigma[judged]) + log_jacobian[judged]
    gaps, bounds = reduced_density(points[judged]) - literal, bounds[judged]

    if not np.isfinite(gaps).all() or (abs(gaps - gaps[:, None]) > bounds + bounds[:, None]).any():
        raise DensityMismatch(
            "The reduced model's log-density should differ from the literal model's by a constant. "
            f"From the mode outwards the differences are {gaps}, where rounding explains {bounds}."
        )
