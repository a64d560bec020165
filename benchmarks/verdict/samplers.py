"""Small samplers, each correct unless it is asked to make one named slip.

All have the signature that `check` calls, and run their chains side by side in NumPy.
"""

import numpy as np
from scipy.signal import lfilter

import closed_form as cf
from conjucheck.problem import Array, Problem

type Draws = dict[str, Array]


def from_normals(exact: cf.Gaussian | cf.NormalInverseGamma, z: Array) -> Draws:
    if isinstance(exact, cf.Gaussian):
        return {"w": exact.unwhiten(z)}
    return dict(zip(("w", "sigma"), exact.unwhiten(z), strict=True))


def autoregressive(
    problem: Problem, draws: int, seed: int, *, rho: float | Array = 0.0, chains: int = 4
) -> Draws:
    """Exact draws with autocorrelation `rho`: a number, or one for each whitened coordinate."""
    z = np.random.default_rng(seed).standard_normal((problem.dim, chains, draws))
    for column, r in zip(z, np.broadcast_to(rho, problem.dim), strict=True):
        if r:
            column[:, 1:] *= np.sqrt(1 - r**2)
            column[:] = lfilter([1], [1, -r], column)
    return from_normals(problem.exact, np.moveaxis(z, 0, 2))


def _start(problem: Problem, seed: int, chains: int) -> tuple[np.random.Generator, Array, Array]:
    """A generator, dispersed starts, and each coordinate's sd given the others."""
    rng = np.random.default_rng(seed)
    v = np.array([problem.initial_point(rng) for _ in range(max(chains, 200))])
    return rng, v[:chains], 0.5 / np.sqrt(np.diag(np.linalg.inv(np.atleast_2d(np.cov(v.T)))))


def metropolis(
    problem: Problem, draws: int, seed: int, *, chains: int = 4, slip: str = ""
) -> Draws:
    rng, v, sd = _start(problem, seed, chains)
    warm_up = 500
    if slip == "warm-up kept":
        v, warm_up = v + 8 * sd, 0

    def logp(v: Array) -> Array:
        return problem.logp(v) - (v[:, -1] if slip == "no Jacobian" else 0)

    length = (warm_up + draws) * (6 if slip == "rejections dropped" else 1)
    path, moved = np.empty((chains, length, problem.dim)), np.empty((chains, length), bool)
    current = logp(v)
    for step in range(length):
        proposal = v + 2.4 / np.sqrt(problem.dim) * sd * rng.standard_normal(v.shape)
        proposed = logp(proposal)
        accept = np.log(rng.random(chains)) < proposed - current
        v, current = np.where(accept[:, None], proposal, v), np.where(accept, proposed, current)
        path[:, step], moved[:, step] = v, accept
    if slip == "rejections dropped":
        path = np.array([chain[kept][-draws:] for chain, kept in zip(path, moved, strict=True)])
    return problem.constrain(path[:, -draws:])


def hamiltonian(
    problem: Problem, draws: int, seed: int, *, chains: int = 4, leaps: int = 4, slip: str = ""
) -> Draws:
    """With one leap this is the Metropolis-adjusted Langevin algorithm."""
    rng, v, sd = _start(problem, seed, chains)
    path = np.empty((chains, 200 + draws, problem.dim))
    for step in range(path.shape[1]):
        size = sd * rng.uniform(0.3, 0.8, (chains, 1))
        p = rng.standard_normal(v.shape) * (0.95 if slip == "momentum scale" else 1)
        energy = (p**2).sum(axis=1) / 2 - problem.logp(v)
        q, p = v, p + size / 2 * problem.grad(v)
        for leap in range(leaps):
            q = q + size * p
            last = leap == leaps - 1 and slip != "full last step"
            p = p + size * (0.5 if last else 1) * problem.grad(q)
        gain = energy - ((p**2).sum(axis=1) / 2 - problem.logp(q))
        if slip == "no Hastings term":
            gain = problem.logp(q) - problem.logp(v)
        accept = (np.log(rng.random(chains)) < gain) | (slip == "no correction")
        path[:, step] = v = np.where(accept[:, None], q, v)
    return problem.constrain(path[:, -draws:])


def gibbs(problem: Problem, draws: int, seed: int, *, chains: int = 4, slip: str = "") -> Draws:
    """One weight at a time, for a known noise."""
    rng, w, _ = _start(problem, seed, chains)
    mean, A = problem.exact.mean, problem.exact.precision
    sd = np.diag(A) ** (-0.25 if slip == "sd for variance" else -0.5)
    path = np.empty((chains, 200 + draws, problem.dim))
    for step in range(path.shape[1]):
        seen = w.copy() if slip == "stale values" else w
        for i, noise in enumerate(rng.standard_normal((problem.dim, chains))):
            w[:, i] = seen[:, i] - (seen - mean) @ A[i] / A[i, i] + sd[i] * noise
        path[:, step] = w
    return {"w": path[:, -draws:]}


def noise_gibbs(
    problem: Problem, draws: int, seed: int, *, chains: int = 4, slip: str = ""
) -> Draws:
    """w given sigma, then sigma given w."""
    rng = np.random.default_rng(seed)
    exact, dim = problem.exact, problem.dim - 1
    root = np.linalg.inv(exact.precision_factor)
    root = root.T if slip == "factor transposed" else root
    shape = exact.a + (0 if slip == "shape without D/2" else dim / 2)
    sigma = typical = np.full(chains, np.sqrt(exact.b / (exact.a - 1)))
    w, sigmas = np.empty((chains, 20 + draws, dim)), np.empty((chains, 20 + draws))
    for step in range(20 + draws):
        z = rng.standard_normal((chains, dim))
        z *= (typical if slip == "plug-in sigma" else sigma)[:, None]
        w[:, step] = exact.mean + z @ root.T
        scale = exact.b + (z**2).sum(axis=1) / 2
        sigmas[:, step] = sigma = np.sqrt(scale / rng.gamma(shape, size=chains))
    return {"w": w[:, -draws:], "sigma": sigmas[:, -draws:]}


def one_slow_direction(problem: Problem, draws: int, seed: int) -> Draws:
    """Independent in every direction but one, which no coordinate shows on its own."""
    rho = np.where(np.arange(problem.dim) == 0, 0.95, 0.0)
    z = whitened(problem, autoregressive(problem, draws, seed, rho=rho))
    turn = np.linalg.qr(np.ones((problem.dim, problem.dim)) + np.eye(problem.dim, k=1))[0]
    return from_normals(problem.exact, z @ turn.T)


def mirrored(problem: Problem, draws: int, seed: int) -> Draws:
    """Antithetic pairs: two chains, and their reflections through the centre."""
    z = whitened(problem, autoregressive(problem, draws, seed, rho=0.3, chains=2))
    return from_normals(problem.exact, np.concatenate([z, -z]))


def resampled(problem: Problem, draws: int, seed: int) -> Draws:
    """Exact draws, resampled with replacement, as the last step of SMC leaves them."""
    picks = np.random.default_rng([seed, 1]).integers(2 * draws, size=(4, draws))
    pool = autoregressive(problem, 2 * draws, seed, chains=1)
    return {name: values[0][picks] for name, values in pool.items()}


def whitened(problem: Problem, draws: Draws) -> Array:
    return problem.exact.whiten(*draws.values())
