"""One data set, the problems that are posed on it, and the pieces of their models."""

import numpy as np
import pymc as pm

import closed_form as cf
import conjucheck as cc
from conjucheck.checks.model import inspect_model

rng = np.random.default_rng(11)
N, SD, A, B = 40, 0.3, 3.0, 1.5
X = np.column_stack([np.ones(N), 2 + rng.normal(size=(N, 2))])
y = X @ [1.0, -2.0, 0.5] + SD * rng.normal(size=N)
m0, sd0 = np.array([0.4, -1.1, 0.7]), np.array([5.0, 2.0, 3.0])
L0 = np.diag(sd0) + np.tril(rng.normal(size=(3, 3)), -1)
S0 = L0 @ L0.T

DIAGONAL = cc.Problem(X, y, cf.Gaussian(m0, sd=sd0), noise_sd=SD)
DENSE = cc.Problem(X, y, cf.Gaussian(m0, cov=S0), noise_sd=SD)
FLAT = cc.Problem(X, y, cf.Flat(), noise_sd=SD)
NIG = cc.Problem(X, y, cf.NormalInverseGamma(m0, unscaled_cov=sd0**2, a=A, b=B))
DENSE_NIG = cc.Problem(X, y, cf.NormalInverseGamma(m0, unscaled_cov=S0, a=A, b=B))
JEFFREYS = cc.Problem(X, y, cf.Flat())
FLAT_IN_SIGMA = cc.Problem(X, y, cf.Flat(noise="sigma"))


def weights(scale=1.0):
    return pm.Normal("w", m0, scale * sd0)


def flat_weights():
    return pm.Flat("w", shape=3)


def noise():
    return pm.math.sqrt(pm.InverseGamma("s2", A, B))


def observe(w, sd=SD, rows=slice(None)):
    pm.Normal("y", X[rows] @ w, sd, observed=y[rows])


def build(body):
    with pm.Model() as model:
        body()
    return model


def inspect(problem, body, **variables):
    return inspect_model(problem, build(body), variables or None)


def by_name(cases):
    """Arguments for parametrize, from a dict of tuples."""
    return {"argvalues": list(cases.values()), "ids": list(cases)}
