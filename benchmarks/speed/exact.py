"""The closed form beside a bare Phi'Phi, scikit-learn, mpmath and the textbook in NumPy."""

import tracemalloc
from collections.abc import Callable, Iterator

import mpmath
import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct
from sklearn.linear_model import BayesianRidge

import closed_form as cf
from benchmarks.speed import Row, best_of

PRIOR_SD, NOISE_SD = 2.0, 0.4


def data(N: int, D: int, gap: float | None = None) -> tuple[np.ndarray, np.ndarray]:
    """With a `gap`, the first two columns differ by only that much."""
    rng = np.random.default_rng([N, D])
    Phi = rng.normal(size=(N, D))
    if gap is not None:
        Phi[:, 1] = Phi[:, 0] + gap * Phi[:, 1]
    return Phi, Phi @ rng.normal(size=D) + NOISE_SD * rng.normal(size=N)


def fit(Phi: np.ndarray, t: np.ndarray, prior: cf.Prior | None = None) -> cf.Posterior:
    post = cf.posterior(Phi, t, prior or cf.Gaussian(0, sd=PRIOR_SD), noise_sd=NOISE_SD)
    assert np.isfinite(post.cov).all()
    return post


def textbook(Phi: np.ndarray, t: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    S = np.linalg.inv(np.eye(Phi.shape[1]) / PRIOR_SD**2 + Phi.T @ Phi / NOISE_SD**2)
    return S @ (Phi.T @ t) / NOISE_SD**2, S


def textbook_in_mpmath(Phi: np.ndarray, t: np.ndarray) -> object:
    with mpmath.workdps(40):
        X, beta = mpmath.matrix(Phi.tolist()), 1 / mpmath.mpf(NOISE_SD) ** 2
        S = (mpmath.eye(X.cols) / PRIOR_SD**2 + X.T * X * beta) ** -1
        return S * (X.T * mpmath.matrix(t.tolist())) * beta


def peak_megabytes(work: Callable[[], object]) -> float:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def small() -> Iterator[Row]:
    Phi, t = data(100, 4)
    work, ours = "Exact posterior, N = 100, D = 4", best_of(lambda: fit(Phi, t), 50)
    yield Row(work, "Python", ours, "mpmath", best_of(lambda: textbook_in_mpmath(Phi, t)))
    gp = GaussianProcessRegressor(DotProduct(0, "fixed"), alpha=NOISE_SD**2, optimizer=None)
    for peer, run in [
        (
            "scikit-learn's GP",
            lambda: gp.fit(PRIOR_SD * Phi, t).predict(np.eye(4), return_cov=True),
        ),
        ("textbook inverse", lambda: textbook(Phi, t)),
    ]:
        yield Row(work, "Python", ours, peer, best_of(run, 50), None, note="no error control there")

    Phi, t = data(1000, 8)
    prior = cf.Gaussian(0, sd=PRIOR_SD)
    yield Row(
        "Exact leave-one-out, N = 1,000, D = 8",
        "Python",
        best_of(lambda: cf.leave_one_out(Phi, t, prior, noise_sd=NOISE_SD)),
        "1,000 textbook refits",
        best_of(lambda: [textbook(np.delete(Phi, n, 0), np.delete(t, n)) for n in range(1000)]),
    )


def tall(label: str, gap: float | None, at_most: float) -> Row:
    Phi, t = data(1_000_000, 50, gap)
    ours, bare = best_of(lambda: fit(Phi, t, cf.Flat()), 5), best_of(lambda: Phi.T @ Phi, 5)
    work, note = f"m_N and S_N, N = 1,000,000, D = 50, {label}", f"at most {at_most:g}x the peer"
    return Row(work, "Python", ours, "bare Phi.T @ Phi", bare, 1 / at_most, note=note)


def large() -> Iterator[Row]:
    Phi, t = data(1_000_000, 50)
    yield Row(
        "Evidence maximisation, N = 1,000,000, D = 50",
        "Python",
        best_of(lambda: cf.maximize_evidence(Phi, t)),
        "BayesianRidge",
        best_of(lambda: BayesianRidge(fit_intercept=False).fit(Phi, t), 1),
        min_ratio=10,
    )
    post = fit(Phi, t)
    yield Row(
        "Predictive variances at 1,000,000 points, D = 50",
        "Python",
        best_of(lambda: post.predict(Phi).var),
        "textbook in NumPy",
        best_of(lambda: (Phi @ post.mean, ((Phi @ post.cov) * Phi).sum(axis=1))),
        min_ratio=None,
        note=f"peak {peak_megabytes(lambda: post.predict(Phi).var):.0f} MB; no error control there",
    )


def streamed() -> Iterator[Row]:
    chunk = data(100_000, 20)

    def stream(chunks: int) -> object:
        return cf.summarize(lambda: [chunk] * chunks).posterior(cf.Flat())

    yield Row(
        "Summary of 10,000,000 rows x 20 in chunks",
        "Python",
        best_of(lambda: stream(100), 1),
        "ten times 1,000,000 rows",
        10 * best_of(lambda: stream(10)),
        min_ratio=0.8,
        note=f"linear in N; peak {peak_megabytes(lambda: stream(10)):.0f} MB",
    )


def wide(N: int) -> Row:
    Phi, t = data(N, 2000)
    ours, peer = best_of(lambda: fit(Phi, t), 1), best_of(lambda: textbook(Phi, t), 1)
    work, note = f"Exact posterior, N = {N:,}, D = 2,000", "no error control there"
    return Row(work, "Python", ours, "textbook inverse", peer, None, note=note)


def measure() -> Iterator[Row]:
    yield from small()
    yield tall("float64 suffices", None, 1.5)
    yield tall("condition number 4e10", 1e-5, 10)
    yield tall("condition number 4e18", 1e-9, 10)
    yield from large()
    yield from streamed()
    yield wide(500)
    yield wide(4000)
