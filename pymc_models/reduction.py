"""N rows and a prior folded into D rows, and what rounding can have done on the way."""

from dataclasses import dataclass

import numpy as np

from pymc_models.regression import FLAT_NOISE_POWERS, Array, Data

EPS = float(np.finfo(float).eps)
BLOCK_ROWS = 2048  # a block stays in the processor's cache
NEGLIGIBLE = 1e-6  # in posterior sds
_POWER_TO_WHITEN = {"sd": -1.0, "variance": -0.5, "cov": -0.5, "precision": 0.5}


@dataclass(frozen=True, eq=False)
class Reduction:
    """|(t - Phi w) / sd|^2 + |W (m_0 - w)|^2 + 2 b = |r - R (w - centre)|^2 + misfit^2, for all w.

    W'W is the prior's precision. Where the noise is unknown, sd is 1, the density is
    sigma^-(nu + D + 1) exp(-(that sum) / (2 sigma^2)), and `nu` is not None.
    """

    centre: Array
    R: Array
    r: Array
    misfit: float
    nu: float | None
    P: Array  # the preconditioner, close to R^-1
    W: Array  # (proper weights, D)
    m_0: Array  # zero at flat weights

    @property
    def data(self) -> Data:
        """The arrays of the reduced model."""
        data = {"centre": self.centre, "P": self.P, "RP": self.R @ self.P, "r": self.r}
        if self.nu is None:
            return data
        misfit = np.asarray(self.misfit)
        return data | {"r": self.r / misfit, "misfit": misfit, "nu": np.asarray(self.nu)}

    @property
    def typical_sigma(self) -> float:
        return 1.0 if self.nu is None else self.misfit / float(np.sqrt(self.nu))

    @property
    def column_norms(self) -> Array:
        return norm(self.R.T)


@np.errstate(over="ignore", invalid="ignore")  # refused below, with the cause
def reduce(data: Data) -> Reduction:
    N, D = data["Phi"].shape
    W, m_0 = _prior_rows(data)
    nu = _degrees_of_freedom(data, N + len(W) - D)
    prior_misfit = np.sqrt(2 * data.get("b", 0.0))

    # The factor's last column is only good to eps |t|. Where that is not negligible beside the
    # posterior's width, factor again with the residuals of the first pass in place of t.
    centre = np.zeros(D)
    for _ in range(2):
        factor = _triangular_factor(data, W, m_0, centre)
        R, r = factor[:D, :D], factor[:D, D]
        if not np.isfinite(factor).all():
            raise ValueError("Phi and t, divided by the noise, must stay within float64's range.")
        if len(W) + N < D or not norm(R.T).all():
            raise ValueError("Phi must determine each weight that has a flat prior, and does not.")
        # A pivot that cancelled to zero is only known to within eps: `draw_error` will say so.
        np.fill_diagonal(R, np.where(R.diagonal() == 0, EPS * norm(R.T), R.diagonal()))
        P = np.linalg.inv(R)
        # Elimination on a triangular matrix is back substitution, whatever its scaling.
        moved = centre + np.linalg.solve(R, r)
        misfit = float(np.hypot(factor[D, D], prior_misfit))
        found = Reduction(moved, R, r - R @ (moved - centre), misfit, nu, P, W, m_0)
        if EPS * (found.column_norms @ abs(moved)) <= NEGLIGIBLE * found.typical_sigma:
            break
        centre = moved
    if nu is not None and found.misfit == 0:
        raise ValueError("t must leave a residual where the noise is unknown, got an exact fit.")
    return found


def norm(rows: Array) -> Array:
    """The length of each row, without the overflow or underflow of squares."""
    lengths: Array = np.hypot.reduce(rows, axis=-1, initial=0.0)
    return lengths


def row_weights(data: Data, prefix: str) -> Array | None:
    """1 / sd, from whichever form of the noise or of a diagonal prior was given."""
    for form, power in _POWER_TO_WHITEN.items():
        if (scale := data.get(f"{prefix}_{form}")) is not None and scale.ndim < 2:
            return np.asarray(scale**power)
    return None


def _triangular_factor(data: Data, W: Array, m_0: Array, centre: Array) -> Array:
    """The R in QR of the whitened rows [Phi, t - Phi centre], the prior's included."""
    Phi, t = data["Phi"], data["targets"]
    N, D = Phi.shape
    weights = row_weights(data, "noise")
    weights = np.broadcast_to(1.0 if weights is None else weights, N)
    factor = np.zeros((D + 1, D + 1))
    factor[: len(W)] = np.column_stack([W, W @ (m_0 - centre)])
    step = max(BLOCK_ROWS, 4 * D)
    for start in range(0, max(N, 1), step):
        block = slice(start, start + step)
        rows = np.column_stack([Phi[block], t[block] - Phi[block] @ centre])
        factor = np.linalg.qr(np.vstack([factor, weights[block, None] * rows]), mode="r")
    return factor


def _prior_rows(data: Data) -> tuple[Array, Array]:
    """W and m_0, at full width, such that the prior is the observation W m_0 = W w + noise."""
    D = data["Phi"].shape[1]
    if "m_0" not in data:
        return np.zeros((0, D)), np.zeros(D)
    proper = data.get("proper", np.arange(D))
    W, m_0 = np.zeros((len(proper), D)), np.zeros(D)
    m_0[proper] = data["m_0"]
    try:
        if (weights := row_weights(data, "prior")) is not None:
            W[:, proper] = np.diag(weights)
        elif "prior_precision" in data:
            W[:, proper] = np.linalg.cholesky(data["prior_precision"]).T
        else:
            W[:, proper] = np.linalg.inv(np.linalg.cholesky(data["prior_cov"]).T).T
    except np.linalg.LinAlgError:
        raise ValueError("prior.scale must be positive definite to float64's precision.") from None
    return W, m_0


def _degrees_of_freedom(data: Data, spare_rows: int) -> float | None:
    if "a" in data:
        nu = spare_rows + 2 * float(data["a"])
    elif powers := [p for name, p in FLAT_NOISE_POWERS.items() if f"flat_in_{name}" in data]:
        nu = spare_rows - 1 - powers[0]
    else:
        return None
    if nu <= 0:
        raise ValueError(f"Phi has too few rows: sigma is left with {nu:g} degrees of freedom.")
    return nu
