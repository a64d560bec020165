"""Whether the reduced model has the literal model's density, to within rounding."""

from collections.abc import Callable

import numpy as np

from pymc_models.reduction import EPS, Reduction, norm
from pymc_models.regression import Array, Data

# Where the densities are compared: distances in posterior sds, and sigma's coordinate beside each.
RADII = (0.0, 0.5, 1.0, 1.0, 1.0, 1.0, 2.0, 3.0, 10.0, 30.0, 1e3, 1e5)
NOISE_COORDINATES = (0.0, 0.0, 1.0, -1.0, 3.0, -3.0, 8.0, -8.0, 0.5, 30.0, -0.5, 0.0)
# Beyond this ratio to its typical value, the square of sigma may leave float64's range.
SIGMA_REACH = 1e30


class DensityMismatch(RuntimeError):
    """The reduced model is not the literal model. This is a bug here, not in the input."""


def probe_points(reduction: Reduction) -> Array:
    """Points in the reduced model's coordinates, from the mode to the far tails."""
    z = np.random.default_rng(0).standard_normal((len(RADII), len(reduction.centre)))
    z *= np.array(RADII)[:, None]
    return z if reduction.nu is None else np.column_stack([z, NOISE_COORDINATES])


def confirm(
    data: Data,
    reduction: Reduction,
    reduced_density: Callable[[Array], Array],
    constrain: Callable[[Array], dict[str, Array]],
    literal_density: Callable[[Array, Array], Array],
) -> None:
    """Raise unless the log-densities differ by a constant, after the change of variables."""
    points = probe_points(reduction)
    at = constrain(points)
    sigma = at.get("sigma", np.ones(len(points)))
    near = sigma <= SIGMA_REACH * reduction.typical_sigma
    points, w, sigma = points[near], at["w"][near], sigma[near]
    D = len(reduction.centre)

    literal = literal_density(w, sigma)
    if reduction.nu is not None:
        literal = literal + D * np.log(sigma) + np.log(abs(at["sigma_slope"][near]))
    gaps = reduced_density(points) - literal

    # Householder's error, like that of any long sum, grows with the root of the number of rows.
    gamma = EPS * (D + 8 + np.sqrt(len(data["Phi"])))
    sizes = abs(reduction.centre) + sigma[:, None] * (abs(points[:, :D]) @ abs(reduction.P.T))
    bounds = 2 * rounding_bounds(data, reduction, w, sigma, sizes=sizes, gamma=gamma)
    if not (gaps - bounds).max() <= (gaps + bounds).min():  # written so that NaN fails
        raise DensityMismatch(
            "The reduced model's log-density should differ from the literal model's by a constant. "
            f"From the mode outwards the differences are {gaps - gaps[0]}, "
            f"where rounding explains {bounds + bounds[0]}."
        )


def rounding_bounds(
    data: Data,
    reduction: Reduction,
    w: Array,
    sigma: Array,
    *,
    sizes: Array | None = None,
    gamma: float | None = None,
) -> Array:
    """How far rounding can move the literal log-density at each point. Pass sigma = 1 if known.

    With rho the length of the whitened residuals and e the length of their errors, it is
    rho e + e^2 / 2, plus the error of the sums. `gamma` is the relative error of one inner product,
    and `sizes` bounds |w| and the terms from which w was computed.
    """
    N, D = data["Phi"].shape
    gamma = gamma or EPS * (D + 8 + np.log2(N + 1))
    sizes = (abs(w) if sizes is None else sizes) + abs(reduction.centre)
    residuals = (w - reduction.centre) @ reduction.R.T - reduction.r
    rho = np.hypot(norm(residuals), reduction.misfit) / sigma
    prior_size = (sizes + abs(reduction.m_0)) @ norm(reduction.W.T) / sigma
    e = gamma * (sizes @ reduction.column_norms / sigma + prior_size + rho)
    logs = (N + D + 2 * data.get("a", 0) + 2) * (1 + _largest_log(data) + 2 * abs(np.log(sigma)))
    sums = gamma * logs + (gamma + EPS * abs(np.log(sigma))) * rho**2
    dense = gamma * _dense_prior_error(data, reduction, (w - reduction.m_0) / sigma[:, None])
    bounds: Array = rho * e + e**2 / 2 + sums + dense
    return bounds


def draw_rounding(data: Data, reduction: Reduction) -> float:
    """Roughly how far rounding moves a draw, in posterior sds along the thinnest direction."""
    sigma = reduction.typical_sigma
    sizes = abs(reduction.centre) / sigma + norm(reduction.P)
    offset = (reduction.centre - reduction.m_0) / sigma
    spread, shift = _dense_prior_reach(data, reduction, reduction.P.T), 0.0
    if spread.size:
        shift = float(norm(_dense_prior_reach(data, reduction, offset[None]))[0])
    width = float(norm(spread.ravel()))
    return EPS * (float(sizes @ reduction.column_norms) + width * (width + shift))


def _dense_prior_reach(data: Data, reduction: Reduction, d: Array) -> Array:
    """Rows u such that a relative error eps in a dense prior moves d' S_0^-1 d by eps (sum u)^2."""
    proper = data.get("proper", slice(None))
    if (cov := data.get("prior_cov")) is not None and cov.ndim == 2:
        reach: Array = abs(d @ reduction.W.T @ reduction.W)[:, proper] * np.sqrt(cov.diagonal())
    elif (precision := data.get("prior_precision")) is not None and precision.ndim == 2:
        reach = abs(d)[:, proper] * np.sqrt(precision.diagonal())
    else:
        reach = d[:, :0]
    return reach


def _dense_prior_error(data: Data, reduction: Reduction, d: Array) -> Array:
    """What factorising a dense prior adds, in its quadratic form and in its log-determinant."""
    s = _dense_prior_reach(data, reduction, d).sum(axis=1)
    error: Array = s * (s + abs(d) @ norm(reduction.W.T))
    if reduction.nu is None or not s.any():
        return error
    # The matrix is scaled by sigma before it is factorised, so its determinant's error varies.
    W = reduction.W[:, data.get("proper", slice(None))]
    if "prior_cov" in data:
        scaled = norm(W.T) * np.sqrt(data["prior_cov"].diagonal())
    else:
        scaled = norm(np.linalg.inv(W)) * np.sqrt(data["prior_precision"].diagonal())
    return error + float(scaled.sum()) ** 2


def _largest_log(data: Data) -> float:
    """The size of the logarithms in the normalising constants."""
    names = [name for name in data if name.startswith(("noise_", "prior_")) or name in ("a", "b")]
    scales = [data[name].diagonal() if data[name].ndim == 2 else data[name] for name in names]
    return float(sum(abs(np.log([s.min(), s.max()])).max() for s in scales if s.size))
