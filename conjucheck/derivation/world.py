"""A random regression problem, with the true value of every quantity that a derivation names."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import Literal

import numpy as np

from conjucheck.derivation.algebra import Array, Identity, Value, inverse, matrix
from conjucheck.derivation.tree import Meaningless

type Rows = tuple[int, ...]
type Noise = Literal["equal", "per row", "correlated"]

_LATER_ROWS = 2  # N + 1 and N + 2, for sequential updating
_NEW_ROWS = 2  # x_* and x'
SIZES = ((7, 3), (9, 4))  # rows and weights: no two sizes agree, so no wrong shape can fit
SMALL = (3, 2)  # for a counterexample that can be worked by hand


@dataclass(frozen=True, eq=False)
class World:
    """The arrays hold the N observed rows, then the later ones, then the new ones."""

    features: Array
    targets: Array
    w: Array
    latent_w: Array  # f is features @ latent_w: the same as w, except under an integral over w
    alpha: float
    beta: float
    m0: Array
    dense_cov: Array
    noise_pattern: Array  # the noise covariance times beta
    rows: Rows  # those that have been observed
    isotropic: bool = False
    stated_cov: Callable[[World], Value] | None = None  # a prior covariance given as a formula
    prior_scale: float = 1.0  # for limits of a prior that is not isotropic
    believed_mean: Array | None = None  # what an earlier, wrong line made of the posterior
    believed_cov: Array | None = None

    @property
    def size(self) -> int:
        return len(self.features) - _LATER_ROWS - _NEW_ROWS

    @property
    def dim(self) -> int:
        return len(self.w)

    @property
    def new_rows(self) -> Rows:
        return tuple(range(len(self.features) - _NEW_ROWS, len(self.features)))

    @cached_property
    def Phi(self) -> Array:
        return self.features[list(self.rows)]

    @cached_property
    def t(self) -> Array:
        return self.targets[list(self.rows)]

    @cached_property
    def S0(self) -> Array:
        if self.stated_cov:
            cov = self.stated_cov(replace(self, stated_cov=None, rows=tuple(range(self.size))))
            S0 = matrix(Identity(cov) if isinstance(cov, float) else cov, self.dim)
            if S0.shape != (self.dim, self.dim):
                raise Meaningless("shapes do not fit: the prior covariance must be D x D")
            return S0
        return self.prior_scale * (
            np.eye(self.dim) / self.alpha if self.isotropic else self.dense_cov
        )

    def noise_cov(self, rows: Rows) -> Array:
        return self.noise_pattern[list(rows)][:, list(rows)] / self.beta

    @cached_property
    def posterior(self) -> tuple[Array, Array]:
        """S_N = (S_0^-1 + Phi' B Phi)^-1, m_N = S_N (S_0^-1 m_0 + Phi' B t); B: noise precision."""
        if not self.rows:
            return self.m0, self.S0
        A0, weighted = _inverse(self.S0), self.Phi.T @ _inverse(self.noise_cov(self.rows))
        S_N = _inverse(A0 + weighted @ self.Phi) if self.believed_cov is None else self.believed_cov
        m_N = S_N @ (A0 @ self.m0 + weighted @ self.t)
        return m_N if self.believed_mean is None else self.believed_mean, S_N

    def after(self, rows: Rows) -> World:
        """The same problem when just these rows have been observed."""
        if rows == self.rows:
            return self
        if rows not in self._others:
            self._others[rows] = replace(self, rows=rows, believed_mean=None, believed_cov=None)
        return self._others[rows]

    @cached_property
    def _others(self) -> dict[Rows, World]:
        return {}

    def at(self, w: Array, *, hold_latent: bool = False) -> World:
        """The same problem at other weights."""
        moved = replace(self, w=w, latent_w=self.latent_w if hold_latent else w)
        kept = {"S0", "posterior", "Phi", "t"} & self.__dict__.keys()
        moved.__dict__.update({key: self.__dict__[key] for key in kept})
        return moved

    def varied(self, variable: str, turn: int) -> World:
        """The same problem at another value of one variable."""
        if variable == "w":
            return self.at(_draw(f"w {turn}", self.w.shape))
        if variable in ("alpha", "beta"):
            alpha, beta = (1 + 0.3 * turn * (variable == name) for name in ("alpha", "beta"))
            scale = self.prior_scale if self.isotropic else self.prior_scale / alpha
            return replace(self, alpha=self.alpha * alpha, beta=self.beta * beta, prior_scale=scale)
        shift = _draw(f"t {turn}", self.targets.shape)
        observed = np.arange(len(shift))[:, None] < self.size
        return replace(self, targets=self.targets + shift * (observed == (variable == "t")))


def _inverse(square: Array) -> Array:
    return matrix(inverse(square))


@cache
def _draw(label: str, shape: tuple[int, ...]) -> Array:
    """Numbers with two decimals that stay away from 0 and 1, always the same for one label."""
    random = np.random.default_rng([zlib.crc32(label.encode()), *shape])
    return np.round(random.choice([-1, 1], shape) * random.uniform(0.15, 0.95, shape), 2)


def generic(label: str, shape: tuple[int, int], *, symmetric: bool = False) -> Array:
    """An array with no structure; a square one is well conditioned, a symmetric one positive."""
    values = _draw(label, shape)
    if shape[0] != shape[1]:
        return values
    if symmetric:
        return np.round(values @ values.T / shape[0] + 0.35 * np.eye(shape[0]), 2)
    return values + shape[0] * np.eye(shape[0])


@cache
def random_world(size: int, dim: int, zero_mean: bool, isotropic: bool, noise: Noise) -> World:
    total = size + _LATER_ROWS + _NEW_ROWS
    features, w = _draw("Phi", (total, dim)), _draw("w", (dim, 1))
    pattern = np.eye(total)
    if noise == "per row":
        pattern = np.diag(1 + _draw("noise", (total,)) / 2)
    elif noise == "correlated":
        pattern[:size, :size] = generic("noise", (size, size), symmetric=True)
    return World(
        features=features,
        targets=np.round(features @ (2 * _draw("truth", (dim, 1))) + _draw("t", (total, 1)), 2),
        w=w,
        latent_w=w,
        alpha=round(0.3 + 0.04 * size, 2),
        beta=round(1.3 + 0.13 * size, 2),
        m0=_draw("m0", (dim, 1)) * (not zero_mean),
        dense_cov=generic("S0", (dim, dim), symmetric=True),
        noise_pattern=pattern,
        rows=tuple(range(size)),
        isotropic=isotropic,
    )


@lru_cache(maxsize=16)
def at_evidence_maximum(world: World) -> World:
    """Iterate alpha = gamma / m_N'm_N and 1 / beta = |t - Phi m_N|^2 / (N - gamma)."""
    for _ in range(200):
        m_N, S_N = world.posterior
        gamma = world.dim - world.alpha * float(np.trace(S_N))
        alpha = gamma / float(np.sum((m_N - world.m0) ** 2))
        beta = (world.size - gamma) / float(np.sum((world.t - world.Phi @ m_N) ** 2))
        if abs(alpha / world.alpha - 1) + abs(beta / world.beta - 1) < 1e-13:
            break
        world = replace(world, alpha=alpha, beta=beta)
    return world


def _evidence_cov(x: World) -> Array:
    return x.noise_cov(x.rows) + x.Phi @ x.S0 @ x.Phi.T


def _misfit(x: World) -> Array:
    residual = x.t - x.Phi @ x.m0
    return residual.T @ _inverse(_evidence_cov(x)) @ residual


def _log_evidence(x: World) -> Array:
    return -(_misfit(x) + float(np.linalg.slogdet(2 * np.pi * _evidence_cov(x))[1])) / 2


def _least_squares(x: World) -> Array:
    weighted = x.Phi.T @ _inverse(x.noise_cov(x.rows))
    return _inverse(weighted @ x.Phi) @ weighted @ x.t


def _latent_cov(x: World, new: Rows) -> Array:
    return x.features[list(new)] @ x.posterior[1] @ x.features[list(new)].T


_A0, _B0 = 2.6, 1.7

QUANTITIES: dict[str, Callable[[World], Array | float]] = {
    "rows": lambda x: float(len(x.rows)),
    "weights": lambda x: float(x.dim),
    "degree": lambda x: x.dim - 1.0,
    "pi": lambda x: np.pi,
    "w": lambda x: x.w,
    "Phi": lambda x: x.Phi,
    "t": lambda x: x.t,
    "Phi_star": lambda x: x.features[list(x.new_rows)],
    "m0": lambda x: x.m0,
    "S0": lambda x: x.S0,
    "A0": lambda x: _inverse(x.S0),
    "V0": lambda x: x.beta * x.S0,
    "alpha": lambda x: x.alpha,
    "prior_variance": lambda x: 1 / x.alpha,
    "prior_sd": lambda x: x.alpha**-0.5,
    "ridge": lambda x: x.alpha / x.beta,
    "beta": lambda x: x.beta,
    "noise_sd": lambda x: x.beta**-0.5,
    "noise_variance": lambda x: 1 / x.beta,
    "noise_cov": lambda x: x.noise_cov(x.rows),
    "m_N": lambda x: x.posterior[0],
    "S_N": lambda x: x.posterior[1],
    "A": lambda x: _inverse(x.posterior[1]),
    "V_N": lambda x: x.beta * x.posterior[1],
    "a0": lambda x: _A0,
    "b0": lambda x: _B0,
    "a_N": lambda x: _A0 + len(x.rows) / 2,
    "b_N": lambda x: _B0 + _misfit(x) / x.beta / 2,
    "w_ML": _least_squares,
    "beta_ML": lambda x: 1 / float(np.mean((x.t - x.Phi @ _least_squares(x)) ** 2)),
    "sd_ML": lambda x: float(np.mean((x.t - x.Phi @ _least_squares(x)) ** 2)) ** 0.5,
    "data_error": lambda x: float(np.sum((x.t - x.Phi @ x.w) ** 2)) / 2,
    "weight_error": lambda x: float(np.sum(x.w**2)) / 2,
    "evidence_cov": _evidence_cov,
    "log_evidence": _log_evidence,
    "kernel": lambda x: x.Phi @ x.S0 @ x.Phi.T,
    "gram": lambda x: x.Phi @ x.Phi.T,
}
# These are taken at new rows.
PREDICTIONS: dict[str, Callable[[World, Rows], Array]] = {
    "pred_mean": lambda x, new: x.features[list(new)] @ x.posterior[0],
    "latent_var": _latent_cov,
    "pred_var": lambda x, new: _latent_cov(x, new) + x.noise_cov(new),
    "latent_sd": lambda x, new: np.sqrt(_latent_cov(x, new[:1])),
    "pred_sd": lambda x, new: np.sqrt(_latent_cov(x, new[:1]) + x.noise_cov(new[:1])),
    "kernel_star": lambda x, new: x.Phi @ x.S0 @ x.features[list(new)].T,
    "kernel_star_star": lambda x, new: x.features[list(new)] @ x.S0 @ x.features[list(new)].T,
}
