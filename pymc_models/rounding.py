"""What float64 can do to a log-density and to a draw."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pymc_models.reduction import EPS, Reduction, norm
from pymc_models.regression import Array, Data

LOG_RANGE = 305 * np.log(10)  # of the numbers that float64 holds with all their digits
LOG_RARE = np.log(1e-10)  # a chance that no run meets


def density_bounds(
    data: Data,
    reduction: Reduction,
    w: Array,
    sigma: Array,
    *,
    sizes: Array | None = None,
    terms: float = 0.0,
) -> Array:
    """How far rounding can move the literal log-density at each point. Pass sigma = 1 if known.

    With rho the length of the whitened residuals and e the length of their errors, it is
    rho e + e^2 / 2, plus the errors of the sums and of factorising a dense prior. `sizes` bounds
    the terms from which w was computed, and `terms` lengthens every inner product.
    """
    N, D = data["Phi"].shape
    gamma = EPS * (D + 8 + np.log2(N + 1) + terms)  # the relative error of an inner product
    log_sigma, sigma = abs(np.log(sigma)), sigma[:, None]
    sizes = ((abs(w) if sizes is None else sizes) + abs(reduction.centre)) / sigma
    residuals = (w - reduction.centre) / sigma @ reduction.R.T - reduction.r / sigma
    rho = np.hypot(norm(residuals), reduction.misfit / sigma[:, 0])
    prior_sizes = sizes + abs(reduction.m_0) / sigma
    e = gamma * (sizes @ reduction.column_norms + prior_sizes @ norm(reduction.W.T) + rho)

    logs = (N + D + 2 * data.get("a", 0) + 2) * (1 + _log_scales(data).sum() + 2 * log_sigma)
    sums = gamma * logs + (gamma + EPS * log_sigma) * rho**2

    d = (w - reduction.m_0) / sigma
    reach = _dense_prior_reach(data, reduction, d).sum(axis=1)
    dense = reach * (reach + abs(d) @ norm(reduction.W.T)) + _determinant_error(data, reduction)

    bounds = rho * e + e**2 / 2 + sums + gamma * dense
    return np.where(np.isfinite(bounds) & _computable(data, reduction, log_sigma), bounds, np.inf)


def draw_error(data: Data, reduction: Reduction) -> float:
    """Roughly how far rounding moves a draw, in posterior sds along the thinnest direction."""
    sigma, spreads = reduction.typical_sigma, norm(reduction.P)
    if reduction.nu is not None:
        # P(sigma > s) is about (misfit / s)^nu, and w grows with sigma.
        largest = max(0, np.log(reduction.misfit) + max(0, np.log(spreads.max())))
        headroom = np.log(np.finfo(float).max) - largest
        overflows = -reduction.nu * headroom > LOG_RARE
        if overflows or not _computable(data, reduction, abs(np.log(sigma))):
            return np.inf
    sizes = abs(reduction.centre) / sigma + spreads
    offset = (reduction.centre - reduction.m_0) / sigma
    width = norm(_dense_prior_reach(data, reduction, reduction.P.T).ravel())
    shift = norm(_dense_prior_reach(data, reduction, offset[None]).ravel())
    return EPS * float(sizes @ reduction.column_norms + width * (width + shift))


def _dense_prior_reach(data: Data, reduction: Reduction, d: Array) -> Array:
    """Rows u such that a relative error eps in a dense prior moves d' S_0^-1 d by eps (sum u)^2."""
    proper = data.get("proper", slice(None))
    if _is_dense(data, "prior_cov"):
        d, scale = d @ reduction.W.T @ reduction.W, data["prior_cov"]
    elif _is_dense(data, "prior_precision"):
        scale = data["prior_precision"]
    else:
        return d[:, :0]
    reach: Array = abs(d[:, proper]) * np.sqrt(scale.diagonal())
    return reach


def _determinant_error(data: Data, reduction: Reduction) -> float:
    """In units of eps. It varies where a dense prior is scaled by sigma and then factorised."""
    W = reduction.W[:, data.get("proper", slice(None))]
    if "a" in data and _is_dense(data, "prior_cov"):
        return float(norm(W.T) @ np.sqrt(data["prior_cov"].diagonal())) ** 2
    if "a" in data and _is_dense(data, "prior_precision"):
        return float(norm(np.linalg.inv(W)) @ np.sqrt(data["prior_precision"].diagonal())) ** 2
    return 0.0


def _computable(data: Data, reduction: Reduction, log_sigma: ArrayLike) -> NDArray[np.bool_]:
    """Whether sigma^2 V_0, where the model forms it, is in range and stays positive definite."""
    prior = {name: array for name, array in data.items() if name.startswith("prior_")}
    in_range = 2 * np.asarray(log_sigma) + _log_scales(prior).sum() < LOG_RANGE
    return np.asarray(
        "a" not in data or in_range & (EPS * _determinant_error(data, reduction) < 0.5)
    )


def _log_scales(data: Data) -> Array:
    """The largest |log| in each array that enters a normalising constant."""
    names = [name for name in data if name.startswith(("noise_", "prior_")) or name in ("a", "b")]
    scales = [data[name].diagonal() if _is_dense(data, name) else data[name] for name in names]
    return np.array([abs(np.log([s.min(), s.max()])).max() for s in scales if s.size])


def _is_dense(data: Data, name: str) -> bool:
    return name in data and data[name].ndim == 2
