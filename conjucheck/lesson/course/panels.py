"""The lesson's panels: data, controls and views. text.md says where each one stands."""

from functools import cache
from typing import Any

import numpy as np

import closed_form as cf
import conjucheck as cc
import pymc_models
from conjucheck import figures
from conjucheck.lesson.grading import grade_latex, grade_numpy
from conjucheck.lesson.parts import Answer, Choice, Panel, Piece, Slider, Switch

LINE = (-0.4, 0.7)  # the weights that make the data of the straight line
NOISE_SD = 0.2
BETA = 25  # 1 / NOISE_SD**2


def sine(x: Any) -> Any:
    return np.sin(np.pi * x)


def observe(truth: Any, N: int, seed: int, span: tuple[float, float] = (-1, 1)) -> tuple[Any, Any]:
    """The first N points of one fixed stream, so that raising N only adds points."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(*span, 200)
    return x[:N], (truth(x) + NOISE_SD * rng.standard_normal(200))[:N]


def observe_line(N: int, span: tuple[float, float] = (-1, 1)) -> tuple[Any, Any]:
    return observe(lambda x: LINE[0] + LINE[1] * x, N, seed=3, span=span)


def update(N: int, alpha: float, beta: float, m00: float, m01: float) -> list[Piece]:
    x, t = observe_line(N)
    prior = cf.Gaussian([m00, m01], precision=alpha)
    return [figures.sequential_update(x, t, prior, noise_precision=beta, truth=LINE)]


# Each step is a remark and one formula for each notation.
STEPS = [
    (
        "By Bayes' rule, the log posterior is the log likelihood plus the log prior.",
        r"\ln p(\mathbf{w} \mid \mathbf{t}) = -\frac{\beta}{2}"
        r"(\mathbf{t} - \mathbf{\Phi}\mathbf{w})^\top(\mathbf{t} - \mathbf{\Phi}\mathbf{w})"
        r" - \frac{1}{2}(\mathbf{w} - \mathbf{m}_0)^\top\mathbf{S}_0^{-1}"
        r"(\mathbf{w} - \mathbf{m}_0) + \text{const}",
        r"\ln p(\mathbf{w} \mid X, \mathbf{y}) = -\frac{1}{2\sigma_n^2}"
        r"(\mathbf{y} - X^\top\mathbf{w})^\top(\mathbf{y} - X^\top\mathbf{w})"
        r" - \frac{1}{2}\mathbf{w}^\top\Sigma_p^{-1}\mathbf{w} + \text{const}",
    ),
    (
        r"Multiply out, and let the constant swallow every term without $\mathbf{w}$.",
        r"\ln p(\mathbf{w} \mid \mathbf{t}) = -\frac{1}{2}\mathbf{w}^\top"
        r"(\mathbf{S}_0^{-1} + \beta\mathbf{\Phi}^\top\mathbf{\Phi})\mathbf{w}"
        r" + \mathbf{w}^\top(\mathbf{S}_0^{-1}\mathbf{m}_0 + \beta\mathbf{\Phi}^\top\mathbf{t})"
        r" + \text{const}",
        r"\ln p(\mathbf{w} \mid X, \mathbf{y}) = -\frac{1}{2}\mathbf{w}^\top"
        r"(\Sigma_p^{-1} + \sigma_n^{-2}XX^\top)\mathbf{w}"
        r" + \sigma_n^{-2}\mathbf{w}^\top X\mathbf{y} + \text{const}",
    ),
    (
        "Multiply out the Gaussian that we hope for, in the same way.",
        r"\ln \mathcal{N}(\mathbf{w} \mid \mathbf{m}_N, \mathbf{S}_N) = -\frac{1}{2}"
        r"\mathbf{w}^\top\mathbf{S}_N^{-1}\mathbf{w}"
        r" + \mathbf{w}^\top\mathbf{S}_N^{-1}\mathbf{m}_N + \text{const}",
        r"\ln \mathcal{N}(\mathbf{w} \mid \bar{\mathbf{w}}, A^{-1}) = -\frac{1}{2}"
        r"\mathbf{w}^\top A\mathbf{w} + \mathbf{w}^\top A\bar{\mathbf{w}} + \text{const}",
    ),
    (
        "Match the second-order terms: precisions add.",
        r"\mathbf{S}_N^{-1} = \mathbf{S}_0^{-1} + \beta\mathbf{\Phi}^\top\mathbf{\Phi}",
        r"A = \Sigma_p^{-1} + \sigma_n^{-2}XX^\top",
    ),
    (
        "Match the first-order terms: the mean weighs prior and data by their precisions.",
        r"\mathbf{m}_N = \mathbf{S}_N"
        r"(\mathbf{S}_0^{-1}\mathbf{m}_0 + \beta\mathbf{\Phi}^\top\mathbf{t})",
        r"\bar{\mathbf{w}} = \sigma_n^{-2}A^{-1}X\mathbf{y}",
    ),
]
NOTATIONS = ("Bishop", "Rasmussen and Williams")


def square(notation: str, steps: int) -> list[Piece]:
    column = NOTATIONS.index(notation)
    return [
        f"**{number}.** {remark}\n\n$$\n{formulas[column]}\n$$"
        for number, (remark, *formulas) in enumerate(STEPS[:steps], start=1)
    ]


def ridge(alpha: float) -> list[Piece]:
    x, t = observe_line(8, span=(0, 1.5))
    Phi = cf.basis.polynomial(1)(x)
    w = cf.posterior(Phi, t, cf.Gaussian(0, precision=alpha), noise_precision=BETA).map
    by_ridge = np.linalg.solve(Phi.T @ Phi + alpha / BETA * np.eye(2), Phi.T @ t)
    return [
        figures.ridge_path(Phi, t, alpha=alpha, noise_precision=BETA),
        rf"The MAP estimate is ({w[0]:.4f}, {w[1]:.4f}). Ridge regression with "
        rf"$\lambda = {alpha / BETA:g}$ gives ({by_ridge[0]:.4f}, {by_ridge[1]:.4f}).",
    ]


BASES = {
    "Gaussian": cf.basis.gaussian(np.linspace(-1, 1, 9), 0.2, intercept=False),
    "sigmoid": cf.basis.sigmoid(np.linspace(-1, 1, 9), 0.1),
    "polynomial": cf.basis.polynomial(5),
    "Fourier": cf.basis.fourier(3, 4),
}


def basis(N: int, family: str) -> list[Piece]:
    x, t = observe(sine, N, seed=1)
    prior, features = cf.Gaussian(0, precision=2), BASES[family]
    at_zero = cf.posterior(features(x), t, prior, noise_precision=BETA).predict(features([0.0]))
    return [
        figures.basis_fit(
            x, t, features, prior, noise_precision=BETA, span=(-1.5, 1.5), truth=sine
        ),
        f"At $x = 0$ the sd of $f_*$ is {at_zero.latent_var[0] ** 0.5:.3f} and that of $t_*$ is "
        f"{at_zero.var[0] ** 0.5:.3f}. The noise alone has {NOISE_SD}.",
    ]


def evidence(degree: int, N: int, alpha: float) -> list[Piece]:
    x, t = observe(sine, N, seed=1)
    prior = cf.Gaussian(0, precision=alpha)
    return [figures.evidence_by_degree(x, t, prior, noise_precision=BETA, degree=degree)]


DRAWS = (10, 30, 100, 300, 1000, 2000)  # for each of four chains
MEANT_SD = 0.6  # the noise that the model means to assume


def line_problem(noise_sd: float) -> cc.Problem:
    x, t = observe_line(12, span=(0, 1.5))
    prior = cf.Gaussian(0, precision=6)
    return cc.Problem(cf.basis.polynomial(1)(x), t, prior, noise_sd=noise_sd, label="A line")


@cache
def nuts_run(bug: bool) -> dict[int, Any]:
    """For each number of draws, the check of that many against the exact posterior."""
    as_coded = line_problem(MEANT_SD**2 if bug else MEANT_SD)
    run: Any = pymc_models.Sampler(as_coded.regression).sample(DRAWS[-1], seed=1)
    w = run.posterior["w"].values
    return {draws: cc.compare(line_problem(MEANT_SD), w[:, :draws]) for draws in DRAWS}


def sampler(run: bool, bug: bool, draws: int) -> list[Piece]:
    exact: Any = line_problem(MEANT_SD).exact
    if not (run or bug):
        return [figures.monte_carlo_error(exact), "The exact answer is waiting. Run NUTS."]
    results = [result for count, result in nuts_run(bug).items() if count <= draws]
    samples = [result.draws["posterior"]["w"].values for result in results]
    ess = [result.health.ess_bulk.mean() for result in results]
    error = [np.sqrt(np.mean(exact.whiten(w.mean(axis=(0, 1))) ** 2)) for w in samples]
    return [
        figures.monte_carlo_error(exact, samples[-1], ess=ess, error=error),
        rf"$\hat{{R}}$ is **{results[-1].health.r_hat.max():.2f}** and the ESS is {ess[-1]:,.0f}.",
        results[-1],
    ]


def noise(N: int) -> list[Piece]:
    x, t = observe_line(N)
    prior = cf.NormalInverseGamma(0, unscaled_cov=50, a=0.5, b=0.02)
    post: Any = cf.posterior(cf.basis.polynomial(1)(x), t, prior)
    outside = 2 * post.marginal(1).cdf(post.mean[1] - 1.96 * post.scale[1])
    return [
        figures.unknown_noise(post),
        f"The shaded tails hold {outside:.1%}. The data were made with a sigma of {NOISE_SD}.",
    ]


def laplace(scale: float) -> list[Piece]:
    likelihood: Any = cf.posterior([[1.0], [0.5]], [0.7, 0.2], cf.Flat(), noise_sd=0.5)
    return [figures.laplace_prior(likelihood, scale=scale)]


POSTERIOR_START = """\
def posterior(Phi, t, m0, S0, beta):
    S_N = np.linalg.inv(np.linalg.inv(S0) + beta * Phi.T @ Phi)
    m_N = S_N @ (beta * Phi.T @ t)
    return {"m_N": m_N, "S_N": S_N}
"""
PREDICTIVE_START = """\
def predictive(Phi, t, alpha, beta, Phi_star):
    identity = np.eye(Phi.shape[1])
    S_N = np.linalg.inv(alpha * identity + beta * Phi.T @ Phi)
    return {"pred_var": np.diag(Phi_star @ S_N @ Phi_star.T)}
"""
LATEX_START = r"S_N (S_0 m_0 + \beta \Phi^\top t)"


def posterior_exercise(code: str | None) -> list[Piece]:
    return [] if code is None else [grade_numpy(code, "posterior", ["m_N", "S_N"])]


def predictive_exercise(code: str | None) -> list[Piece]:
    return [] if code is None else [grade_numpy(code, "predictive", ["pred_var"])]


def latex_exercise(formula: str | None) -> list[Piece]:
    return [] if formula is None else [grade_latex(r"\mathbf{m}_N", formula)]


PRIOR_MEANS = [round(0.25 * step, 2) for step in range(-4, 5)]
PANELS = {
    "update": Panel(
        update,
        {
            "N": Slider("points $N$", 2, range(31)),
            "alpha": Slider(r"prior precision $\alpha$", 2, [0.5, 1, 2, 5, 10, 25, 50, 100]),
            "beta": Slider(r"noise precision $\beta$", BETA, [1, 2, 5, 10, 25, 50, 100]),
            "m00": Slider("prior mean of $w_0$", 0, PRIOR_MEANS),
            "m01": Slider("prior mean of $w_1$", 0, PRIOR_MEANS),
        },
        stills=[{"N": 1}, {"N": 2}, {"N": 20}],
    ),
    "square": Panel(
        square,
        {
            "notation": Choice("notation", NOTATIONS[0], NOTATIONS),
            "steps": Slider("steps shown", 2, range(1, len(STEPS) + 1)),
        },
        stills=[{"notation": notation, "steps": len(STEPS)} for notation in NOTATIONS],
    ),
    "ridge": Panel(
        ridge, {"alpha": Slider(r"$\alpha$", 20, [0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 2000])}
    ),
    "basis": Panel(
        basis,
        {
            "N": Slider("points $N$", 4, [0, 1, 2, 3, 4, 6, 8, 12, 16, 25, 50, 100, 200]),
            "family": Choice("basis", "Gaussian", list(BASES)),
        },
        stills=[{}, {"N": 50}],
    ),
    "evidence": Panel(
        evidence,
        {
            "degree": Slider("degree", 1, range(10)),
            "N": Slider("points $N$", 15, [6, 10, 15, 25, 50, 100]),
            "alpha": Slider(r"$\alpha$", 0.01, [0.0001, 0.001, 0.01, 0.1, 1]),
        },
        stills=[{"degree": 3}],
    ),
    "sampler": Panel(
        sampler,
        {
            "run": Switch("run NUTS"),
            "bug": Switch("plant a bug"),
            "draws": Slider("draws in each of 4 chains", 1000, DRAWS),
        },
        stills=[{"run": True, "draws": 2000}, {"run": True, "bug": True, "draws": 2000}],
    ),
    "noise": Panel(noise, {"N": Slider("points $N$", 3, [2, 3, 4, 6, 10, 20, 50, 200])}),
    "laplace": Panel(
        laplace, {"scale": Slider("prior scale $s$", 0.25, [0.05, 0.1, 0.15, 0.25, 0.5, 1, 3])}
    ),
    "posterior_exercise": Panel(
        posterior_exercise,
        {"code": Answer("NumPy is imported as `np`.", POSTERIOR_START)},
        stills=[{"code": POSTERIOR_START}],
    ),
    "predictive_exercise": Panel(
        predictive_exercise, {"code": Answer("NumPy is imported as `np`.", PREDICTIVE_START)}
    ),
    "latex_exercise": Panel(
        latex_exercise, {"formula": Answer(r"$\mathbf{m}_N =$", LATEX_START, "tex")}
    ),
}
