"""Functions to check, and the test against mpmath that one would write by hand.

Run as a script, it is that test of `posterior`.
"""

import numpy as np

# As many problems as the check generates, and of its sizes.
SIZES = [(7, 3)] * 20 + [(2, 4)] * 6 + [(20, 3)] * 4 + [(37, 6), (53, 23), (1031, 3)]


def posterior(X, y, mu0, Sigma0, sigma2):
    Sigma = np.linalg.inv(np.linalg.inv(Sigma0) + X.T @ X / sigma2)
    mu = Sigma @ (np.linalg.solve(Sigma0, mu0) + X.T @ y / sigma2)
    return mu, Sigma


def kernel_form(X, y, mu0, Sigma0, sigma2):
    gain = Sigma0 @ X.T @ np.linalg.inv(X @ Sigma0 @ X.T + sigma2 * np.eye(len(y)))
    return mu0 + gain @ (y - X @ mu0), Sigma0 - gain @ X @ Sigma0


def mean_dropped(X, y, mu0, Sigma0, sigma2):
    return posterior(X, y, 0 * mu0, Sigma0, sigma2)


def unlisted_slip(X, y, mu0, Sigma0, sigma2):
    return posterior(X, y, mu0, Sigma0, 1.3 * sigma2)


def against_mpmath(function, X, y, mu0, Sigma0, sigma2):
    import mpmath

    with mpmath.workdps(30):
        Phi, A0 = mpmath.matrix(X.tolist()), mpmath.matrix(Sigma0.tolist()) ** -1
        S = (A0 + Phi.T * Phi / sigma2) ** -1
        m = S * (A0 * mpmath.matrix(mu0.tolist()) + Phi.T * mpmath.matrix(y.tolist()) / sigma2)
    for got, right in zip(function(X, y, mu0, Sigma0, sigma2), (m, S), strict=True):
        np.testing.assert_allclose(got.ravel(), np.array(right.tolist(), float).ravel(), 1e-7)


def by_hand(function):
    rng = np.random.default_rng(0)
    for N, D in SIZES:
        root = rng.normal(size=(D, D))
        X, y, mu0 = rng.normal(size=(N, D)), rng.normal(size=N), rng.normal(size=D)
        against_mpmath(function, X, y, mu0, root @ root.T / D + np.eye(D), 0.7 * N)


if __name__ == "__main__":
    by_hand(posterior)
