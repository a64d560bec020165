"""Correct functions, in the many ways in which people write them. Each must pass."""

import math
from collections import namedtuple
from dataclasses import dataclass

import numpy as np
from numpy.linalg import det, inv, slogdet, solve


def bishop(Phi, t, m0, S0, beta, Phi_star):
    A = inv(S0) + beta * Phi.T @ Phi
    S_N = inv(A)
    m_N = S_N @ (inv(S0) @ m0 + beta * Phi.T @ t)
    latent = np.sum(Phi_star @ S_N * Phi_star, axis=1)
    misfit = beta * t @ t + m0 @ inv(S0) @ m0 - m_N @ A @ m_N
    volume = len(t) * np.log(beta / (2 * np.pi)) - slogdet(S0)[1] - slogdet(A)[1]
    return {
        "m_N": m_N,
        "S_N": S_N,
        "A": A,
        "pred_mean": Phi_star @ m_N,
        "pred_var": latent + 1 / beta,
        "latent_var": latent,
        "log_evidence": (volume - misfit) / 2,
    }


def posterior(X, y, mu0, Sigma0, sigma2):
    Sigma = inv(inv(Sigma0) + X.T @ X / sigma2)
    mu = Sigma @ (inv(Sigma0) @ mu0 + X.T @ y / sigma2)
    return mu, Sigma


def woodbury(X, y, prior_mean, prior_cov, noise_var):
    gain = prior_cov @ X.T @ inv(X @ prior_cov @ X.T + noise_var * np.eye(len(y)))
    return prior_mean + gain @ (y - X @ prior_mean), prior_cov - gain @ X @ prior_cov


def kernel_form(X, y, Sigma_p, sigma_n, X_star):
    K_inv = inv(X @ Sigma_p @ X.T + sigma_n**2 * np.eye(len(y)))
    cross = X_star @ Sigma_p @ X.T
    f_mean = cross @ K_inv @ y
    f_cov = X_star @ Sigma_p @ X_star.T - cross @ K_inv @ cross.T
    return f_mean, f_cov


def one_column_for_each_point(X, y, Sigma_p, sigma_n):
    A = X @ X.T / sigma_n**2 + inv(Sigma_p)
    w_bar = solve(A, X @ y) / sigma_n**2
    return w_bar, A


def isotropic(Phi, t, alpha, beta, return_inverse=False):
    S_N_inv = alpha * np.eye(Phi.shape[1]) + beta * Phi.T.dot(Phi)
    S_N = inv(S_N_inv)
    m_N = beta * S_N.dot(Phi.T).dot(t)
    if return_inverse:
        return m_N, S_N, S_N_inv
    return m_N, S_N


def posterior_predictive(Phi_test, m_N, S_N, beta):
    y = Phi_test.dot(m_N).ravel()
    y_var = 1 / beta + np.sum(Phi_test.dot(S_N) * Phi_test, axis=1)
    return y, y_var


def log_marginal_likelihood(Phi, t, alpha, beta):
    N, M = Phi.shape
    m_N, _, A = isotropic(Phi, t, alpha, beta, return_inverse=True)
    E = beta * np.sum((t - Phi @ m_N) ** 2) + alpha * np.sum(m_N**2)
    return 0.5 * (M * np.log(alpha) + N * np.log(beta / (2 * np.pi)) - E - np.log(det(A)))


def evidence_by_determinant(X, y, m0, S0, noise_sd):
    C = X @ S0 @ X.T + noise_sd**2 * np.eye(len(y))
    r = y - X @ m0
    return -0.5 * (r @ solve(C, r) + math.log(det(C)) + len(y) * math.log(2 * math.pi))


def kalman(Phi, t, m0, S0, beta):
    m, P = m0.copy(), S0.copy()
    for row, target in zip(Phi, t, strict=True):
        gain = P @ row / (row @ P @ row + 1 / beta)
        m += gain * (target - row @ m)
        P -= np.outer(gain, row @ P)
    return m, P


def by_svd(features, targets, prior_std, noise_std):
    U, s, Vt = np.linalg.svd(features, full_matrices=len(targets) < features.shape[1])
    spectrum = np.pad(s**2, (0, len(Vt) - len(s))) / noise_std**2 + prior_std**-2
    weights = Vt[: len(s)].T @ (s * (U.T @ targets) / spectrum[: len(s)]) / noise_std**2
    return [weights, Vt.T / spectrum @ Vt]


def columns_inside(X, y, w0, V0, sigma):
    y, w0 = y.reshape(-1, 1), w0.reshape(-1, 1)
    VN = sigma**2 * inv(sigma**2 * inv(V0) + X.T @ X)
    wN = VN @ inv(V0) @ w0 + VN @ X.T @ y / sigma**2
    return wN, VN


def insists_on_columns(Phi, t, m0, S0, beta):
    assert t.shape[1] == m0.shape[1] == 1
    return posterior(Phi, t, m0, S0, 1 / beta)


def keyword_defaults(X, y, *, alpha=2.0, beta=25.0, X_new=None, verbose=True, n_iter=3):
    if verbose:
        print("fitting")
    mean, cov = isotropic(X, y, alpha, beta)
    result = {"mean": mean, "cov": cov, "iterations": n_iter, "method": "inv", "rss": 1.5}
    if X_new is not None:
        result["y_std"] = np.sqrt(np.diag(X_new @ cov @ X_new.T) + 1 / beta)
    return result


def predictive_covariance(Phi, t, m0, S0, beta, Phi_new):
    m, S = posterior(Phi, t, m0, S0, 1 / beta)
    mean, cov = Phi_new @ m, Phi_new @ S @ Phi_new.T + np.eye(len(Phi_new)) / beta
    return mean, cov


def one_new_point(x_star, X, y, alpha, beta):
    m, S = isotropic(X, y, alpha, beta)
    return float(x_star @ m), float(1 / beta + x_star @ S @ x_star)


def scalar_prior_precision(X, y, prior_precision, noise_precision):
    return isotropic(X, y, prior_precision, noise_precision)


def one_sd_for_each_weight(X, y, prior_mean, prior_sd, noise_sd):
    return posterior(X, y, prior_mean, np.diag(prior_sd**2), noise_sd**2)


def one_noise_for_each_row(X, y, m0, S0, noise_vars):
    return posterior(X / np.sqrt(noise_vars)[:, None], y / np.sqrt(noise_vars), m0, S0, 1.0)


def natural_parameters(X, y, mu_0, Lambda_0, tau):
    Lambda_n = Lambda_0 + tau * X.T @ X
    return solve(Lambda_n, Lambda_0 @ mu_0 + tau * X.T @ y), Lambda_n


def documented(X, y, tau, sigma):
    """The posterior.

    tau: prior precision
    sigma : float
        Variance of the noise.
    """
    return isotropic(X, y, tau, 1 / sigma)


def ridge(X, y, lam):
    return solve(X.T @ X + lam * np.eye(X.shape[1]), X.T @ y)


def least_squares(X, y):
    beta_hat = np.linalg.lstsq(X, y)[0]
    s2 = np.sum((y - X @ beta_hat) ** 2) / (len(y) - X.shape[1])
    cov = s2 * inv(X.T @ X)
    return beta_hat, cov, s2


def flat_prior(X, y, sigma):
    return np.linalg.pinv(X) @ y, sigma**2 * inv(X.T @ X)


def posterior_covariance(Phi, alpha, beta):
    return inv(alpha * np.eye(Phi.shape[1]) + beta * Phi.T @ Phi)


def normal_inverse_gamma(X, y, m0, V0, a0, b0):
    V_N = inv(inv(V0) + X.T @ X)
    m_N = V_N @ (inv(V0) @ m0 + X.T @ y)
    a_N = a0 + len(y) / 2
    b_N = b0 + (y @ y + m0 @ inv(V0) @ m0 - m_N @ inv(V_N) @ m_N) / 2
    return m_N, V_N, a_N, b_N


def inverse_gamma_in_greek(X, y, mu0, Lambda0, alpha, beta):
    mu, V, a, b = normal_inverse_gamma(X, y, mu0, inv(Lambda0), alpha, beta)
    return {"mu_n": mu, "Lambda_n": inv(V), "alpha_n": a, "beta_n": b}


def scaled_inverse_chi_square(X, y, beta0, Sigma0, nu0, s02):
    m, V, a, b = normal_inverse_gamma(X, y, beta0, Sigma0, nu0 / 2, nu0 * s02 / 2)
    return m, V, 2 * a, b / a


def student_predictive(X, y, m0, V0, a0, b0, X_test):
    m, V, a, b = normal_inverse_gamma(X, y, m0, V0, a0, b0)
    loc, scale = X_test @ m, np.sqrt(b / a * (1 + np.diag(X_test @ V @ X_test.T)))
    df = 2 * a
    return df, loc, scale


def adds_its_own_ones(X, y, alpha, beta):
    return isotropic(np.column_stack([np.ones(len(X)), X]), y, alpha, beta)


def centres(X, y, alpha, beta, X_new, fit_intercept=True):
    centre = X.mean(axis=0)
    coef, cov = isotropic(X - centre, y - y.mean(), alpha, beta)
    intercept = y.mean() - centre @ coef
    pred_var = np.diag((X_new - centre) @ cov @ (X_new - centre).T) + (1 + 1 / len(y)) / beta
    return coef, cov, intercept, pred_var


def nested(X, y, m0, S0, beta):
    mean, cov = posterior(X, y, m0, S0, 1 / beta)
    after, before = {"mean": mean.tolist(), "cov": cov}, {"mean": m0, "cov": S0}
    return {"posterior": after, "prior": before, "y_pred": X @ mean}


Fit = namedtuple("Fit", "post_mean post_cov")


def named_tuple(X, y, m_0, S_0, sigma_sq, /):
    return Fit(*posterior(X, y, m_0, S_0, sigma_sq))


@dataclass
class Estimator:
    X: np.ndarray
    y: np.ndarray
    alpha: float
    beta: float

    def __post_init__(self):
        self.coef_, self.sigma_ = isotropic(self.X, self.y, self.alpha, self.beta)


FUNCTIONS = [
    value
    for value in list(globals().values())
    if getattr(value, "__module__", None) == __name__ and value is not Fit
]
