"""Problems that we generate: the built-in one, and a battery for testing a sampler.

They avoid the values at which mistakes cancel: no zero prior mean, no diagonal prior
covariance in the general cases and no hyperparameter equal to 1.
"""

from collections.abc import Callable

import numpy as np

import closed_form as cf
from conjucheck.problem import Array, Problem


def builtin_problem() -> Problem:
    """A cubic fitted to 100 noisy points of a sine, under a dense prior with a non-zero mean."""
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(-1, 1, 100))
    t = 0.4 + np.sin(np.pi * x) + rng.normal(0, 0.3, len(x))
    prior = cf.Gaussian([0.2, 1.5, -0.3, -0.8], cov=_dense(4, 1.7))
    basis = cf.basis.polynomial(3)
    return Problem.from_basis(x, t, basis, prior, noise_sd=0.3, label="Built-in problem")


def equicorrelated(dim: int, correlation: float) -> Problem:
    """A problem whose posterior has all its correlations equal, and all its sds 0.5."""
    cov = 0.25 * (correlation + (1 - correlation) * np.eye(dim))
    Phi = np.linalg.cholesky(np.linalg.inv(cov)).T * 0.7
    t = Phi @ np.linspace(0.8, -0.6, dim)
    return Problem(Phi, t, cf.Flat(), noise_sd=0.7, label=f"correlation-{correlation:g}")


def battery() -> list[Problem]:
    """Small problems that a sound general-purpose sampler passes. Each has a `label`."""
    nig = cf.NormalInverseGamma([0.3, -0.2, 0.1], unscaled_cov=_dense(3, 2.5), a=3.5, b=0.8)
    row_sds = np.linspace(0.3, 1.2, 25)
    return [
        _generated("one-weight", 8, 1, _dense_prior, noise_sd=1.3),
        _generated("dense-prior", 20, 3, _dense_prior, noise_sd=1.4),
        _generated("isotropic-prior", 30, 4, lambda _: cf.Gaussian(0, precision=2.5), noise_sd=1.6),
        _generated("more-weights-than-rows", 3, 5, _dense_prior, noise_sd=1.5),
        _generated("noise-by-row", 25, 2, _dense_prior, noise_sd=row_sds),
        equicorrelated(10, 0.4),
        equicorrelated(2, 0.9),
        _generated("unknown-noise", 20, 3, lambda _: nig),
        _generated("unknown-noise-flat-prior", 25, 2, lambda _: cf.Flat()),
    ]


def _generated(
    label: str,
    rows: int,
    dim: int,
    prior: Callable[[int], cf.Gaussian | cf.NormalInverseGamma | cf.Flat],
    noise_sd: float | Array | None = None,
) -> Problem:
    rng = np.random.default_rng([rows, dim])
    Phi = rng.normal(0.3, 0.9, (rows, dim))
    t = Phi @ rng.normal(0.5, 0.8, dim) + rng.normal(0, 1.2 if noise_sd is None else noise_sd, rows)
    return Problem(Phi, t, prior(dim), noise_sd=noise_sd, label=label)


def _dense_prior(dim: int) -> cf.Gaussian:
    return cf.Gaussian(np.linspace(0.7, -0.4, dim), cov=_dense(dim, 0.8))


def _dense(dim: int, sd: float) -> Array:
    index = np.arange(dim)
    sds = sd * np.linspace(1.0, 1.4, dim)
    return np.outer(sds, sds) * 0.45 ** np.abs(index[:, None] - index)
