"""Regressions of every kind, and their posterior in 120-digit arithmetic as an outside truth."""

import mpmath
import numpy as np

from pymc_models import Prior, Regression

mp = mpmath.mp.clone()
mp.dps = 120

# Each is (prior's form, whether it is dense, partly flat, noise).
KINDS = {
    "dense cov": ("cov", True, False, "sd"),
    "dense precision, partly flat": ("precision", True, True, "precision"),
    "sd, noise by row": ("sd", False, False, "variance by row"),
    "diagonal cov, partly flat": ("cov", False, True, "precision by row"),
    "diagonal precision": ("precision", False, False, "variance"),
    "flat, known noise": (None, False, False, "sd by row"),
    "inverse gamma, dense cov, partly flat": ("cov", True, True, "inverse gamma"),
    "inverse gamma, dense precision": ("precision", True, False, "inverse gamma"),
    "inverse gamma, diagonal cov": ("cov", False, False, "inverse gamma"),
    "flat in log sigma": (None, False, False, "log_sigma"),
    "flat in sigma": (None, False, False, "sigma"),
}


def make(kind, rng, N=12, D=3, *, hard=False):
    """A random regression. A hard one has wild units, thin directions and a faint noise."""
    form, dense, partly_flat, noise = KINDS[kind]
    partly_flat = partly_flat and D > 1
    N = max(N, int(partly_flat)) if form else max(N, D + 2)

    def decades(limit, size=None):
        return 10 ** rng.uniform(-limit, limit, size) if hard else rng.uniform(0.5, 2, size)

    Phi = rng.normal(size=(N, D)) + decades(6) * rng.normal(size=(N, 1))
    if hard and rng.random() < 0.3:
        Phi = np.vander(rng.uniform(1, 3, N), D, increasing=True)
    unit, column_units = decades(40), decades(20, D)
    Phi, w_units = Phi * column_units, unit / column_units
    w = rng.normal(size=D) * w_units
    sd = unit * decades(7) * (decades(2, N) if noise.endswith("by row") else 0.4)
    t = Phi @ w + sd * rng.normal(size=N)

    prior, spread = {}, w_units * decades(4, D)
    if noise == "inverse gamma":
        prior, spread = {"a": decades(1), "b": decades(2) * sd**2}, spread / sd
    if form:
        power = {"sd": 1, "cov": 2, "precision": -2}[form]
        scale = spread**power
        if dense:
            root = rng.normal(size=(D, D + 1)) + decades(4) * rng.normal(size=D + 1)
            scale = np.outer(scale**0.5, scale**0.5) * (root @ root.T)
        mean = w + spread * (sd if "a" in prior else 1) * decades(2) * rng.normal(size=D)
        prior |= {"mean": mean, "form": form, "scale": scale, "flat": [1] * bool(partly_flat)}
    given = None
    if noise in ("log_sigma", "sigma"):
        prior = {"noise": noise}
    elif noise != "inverse gamma":
        noise_form = noise.split()[0]
        given = noise_form, sd ** {"sd": 1, "variance": 2, "precision": -2}[noise_form]
    Phi_star = rng.normal(size=(2, D)) * column_units
    return Regression(Phi, t, Prior(**prior), given, Phi_star)


class Truth:
    """The density is sigma^-power exp(-((w - mean)' A (w - mean) + misfit) / (2 sigma^2))."""

    def __init__(self, regression):
        prior, D = regression.prior, regression.dim
        Phi, t = _exact(regression.Phi), _exact(regression.t)
        beta = _precision(*regression.noise) if regression.noise else 1
        proper = [i for i in range(D) if prior.form and i not in prior.flat]
        A_0, m_0 = _exact(np.zeros((D, D))), _exact(np.zeros(D))
        if proper:
            m_0, block = _exact(np.broadcast_to(prior.mean, D)), np.ix_(proper, proper)
            if np.ndim(prior.scale) < 2:
                A_0[block] = np.diag(_precision(prior.form, np.broadcast_to(prior.scale, D)))[block]
            else:
                scale = _exact(prior.scale)[block]
                A_0[block] = _inverse(scale) if prior.form == "cov" else scale
        self.A = A_0 + (Phi.T * beta) @ Phi
        self.mean = _inverse(self.A) @ (A_0 @ m_0 + Phi.T @ (beta * t))
        residuals, offset = t - Phi @ self.mean, self.mean - m_0
        self.misfit = (beta * residuals) @ residuals + offset @ A_0 @ offset + 2 * (prior.b or 0)
        sigma_prior = 2 * mp.mpf(prior.a) + 1 if prior.a else int(prior.noise != "sigma")
        self.power = len(t) + len(proper) + sigma_prior

    def log_density(self, w, sigma=1):
        d, sigma = _exact(w) - self.mean, mp.mpf(sigma)
        return -self.power * mp.log(sigma) - (d @ self.A @ d + self.misfit) / (2 * sigma**2)

    def normal_scores(self, posterior):
        """Draws mapped to what would be independent standard normals, as (chain, draw, column)."""
        from scipy import special

        scale = np.array([mp.sqrt(a) for a in self.A.diagonal()])
        L = mp.cholesky(mp.matrix(self.A / np.outer(scale, scale)))
        L = (scale[:, None] * np.array(L.tolist())).astype(float)
        nearest = self.mean.astype(float)
        z = (posterior["w"].values - nearest - (self.mean - nearest).astype(float)) @ L
        if "sigma" not in posterior:
            return z
        sigma = posterior["sigma"].values[..., None]
        shape = float(self.power - len(self.A) - 1) / 2
        g = (float(mp.sqrt(self.misfit / 2)) / sigma) ** 2
        return np.concatenate([z / sigma, special.ndtri(special.gammainc(shape, g))], axis=-1)


def worst_z(scores):
    """The largest z of the means, squares and products of what should be standard normals.

    NUTS has at least a quarter of an effective draw for each draw here, so |z| < 5.5 but for
    about one run in a million.
    """
    scores = scores.reshape(-1, scores.shape[-1])
    n, identity = len(scores), np.eye(scores.shape[-1])
    second = (scores.T @ scores / n - identity) / np.sqrt(1 + identity)
    return np.sqrt(n / 4) * max(abs(scores.mean(axis=0)).max(), abs(second).max())


def _exact(array):
    return np.vectorize(mp.mpf, otypes=[object])(np.asarray(array, dtype=float))


def _precision(form, value):
    return _exact(value) ** {"sd": -2, "variance": -1, "cov": -1, "precision": 1}[form]


def _inverse(matrix):
    scale = np.array([1 / mp.sqrt(a) for a in matrix.diagonal()])
    scale = np.outer(scale, scale)
    return scale * np.array(mp.inverse(mp.matrix(scale * matrix)).tolist())
