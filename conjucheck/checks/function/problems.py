"""The problems on which a function is tried, and how much rounding each one excuses."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal
from weakref import WeakKeyDictionary

import numpy as np

from conjucheck.checks.function.quantities import Width
from conjucheck.checks.mistakes import Mistake
from conjucheck.checks.mistakes.answer import Answer
from conjucheck.checks.mistakes.case import Array, Case
from conjucheck.checks.mistakes.catalogue import attempt

TOLERANCE = 1e-9  # the relative error that counts as none
_EASY = 1e-7  # a problem that excuses more than this is hard
_LOG_RANGE = 700.0
_EPSILON = float(np.finfo(float).eps)


@dataclass(frozen=True)
class Family:
    """The problems that a function can be told about through its parameters."""

    prior: Width = Width.DENSE
    zero_mean: bool = False
    noise: Literal["known", "each row", "one", "unknown"] = "known"
    ones: bool = False  # the first column is the intercept's
    flat: tuple[int, ...] = ()
    N: int | None = None  # these three where they are fixed
    D: int | None = None
    M: int | None = None
    flat_in: Literal["log_sigma", "sigma"] = "log_sigma"
    tall: bool = False  # N > D

    @classmethod
    def like(cls, case: Case, told: Family) -> Family | None:
        """Problems with this one's structure; None if a function of `told` is not told enough."""
        prior, noise = Width.of(case), told.noise
        if (
            told.prior < prior
            or (told.zero_mean and case.m0.any())
            or (noise == "unknown") != (case.noise_variance is None)
            or (noise == "one" and not np.array_equal(case.noise_variance, 1.0))  # type: ignore[arg-type]
        ):
            return None
        noise = "each row" if case.noise_varies else noise
        flat = () if prior is Width.FLAT else case.flat
        return replace(
            told,
            prior=prior,
            zero_mean=not case.m0.any(),
            noise=noise,
            ones=case.intercept == 0,
            flat=flat,
            flat_in=case.flat_in,
            D=case.D,
            tall=case.N > case.D,
        )

    def size(self, N: int, D: int) -> tuple[int, int]:
        """The nearest size that this family has and whose posterior is proper."""
        D = self.D or max(D, 1 + self.ones)
        flat = D if self.prior is Width.FLAT else len(self.flat)
        fewest = flat and flat + (flat > 1) * flat + 4 * (self.noise == "unknown")
        return self.N or max(N, 1, fewest, (D + 1) * self.tall), D

    def case(
        self, Phi: Array, Phi_star: Array, m0: Array, S0: Array, noise: Array, a0: float, b0: float
    ) -> Case:
        """As much of a general problem as the family allows, with zeros for the targets."""
        N, D = Phi.shape
        Phi, Phi_star = Phi.copy(), Phi_star[: self.M].copy()
        if self.ones:
            Phi[:, 0] = Phi_star[:, 0] = 1
        if self.prior < Width.DENSE:
            S0 = np.diag(np.diag(S0)) if self.prior is Width.DIAGONAL else S0[0, 0] * np.eye(D)
        variance = {"known": float(noise[0]), "each row": noise, "one": 1.0, "unknown": None}
        inverse_gamma = self.noise == "unknown" and self.prior is not Width.FLAT
        return Case(
            Phi=Phi,
            t=np.zeros(N),
            Phi_star=Phi_star,
            m0=m0 * (not self.zero_mean),
            scale=S0,
            flat=tuple(range(D)) if self.prior is Width.FLAT else self.flat,
            noise_variance=variance[self.noise],  # type: ignore[arg-type]
            flat_in=self.flat_in,
            a0=a0 if inverse_gamma else None,
            b0=b0 if inverse_gamma else None,
        ).with_prior()

    def rescale(self, case: Case, t_unit: float, x_unit: float) -> Case:
        """The same problem in other units, as far as the family can express them."""
        if self.noise == "one":
            t_unit, x_unit = 1.0, x_unit / t_unit
        x_unit = 1.0 if self.ones else x_unit
        w_unit, noise = t_unit / x_unit, case.noise_variance
        return replace(
            case,
            Phi=case.Phi * x_unit,
            Phi_star=case.Phi_star * x_unit,
            t=case.t * t_unit,
            noise_variance=None if noise is None else noise * t_unit**2,
            b0=None if case.b0 is None else case.b0 * t_unit**2,
        ).with_prior(case.m0 * w_unit, case.S0 * (1 / x_unit if noise is None else w_unit) ** 2)


@dataclass(frozen=True, eq=False)
class Exercise:
    """A problem with its exact answer."""

    right: Answer
    label: str = ""
    unless: str = ""  # the condition that an ordinary problem meets and this one does not

    @property
    def ordinary(self) -> bool:
        """Small, easy and in units near 1, where even a slip's answer is stable."""
        return not self.unless

    @property
    def case(self) -> Case:
        return self.right.case

    @property
    def allowance(self) -> float:
        """The relative error that an honest formula may have in float64."""
        return max(TOLERANCE, 30 * self.rounding)

    @cached_property
    def rounding(self) -> float:
        """The size of the rounding error in the least stable of the honest formulas.

        The precision form loses the condition number of A. The kernel and Woodbury forms lose
        that of Phi S_0 Phi' + I / beta, and lose it again when they subtract from S_0. Sums of
        squares cancel by as much as t and m_0 are large against the noise and the prior.
        """
        case, right = self.case, self.right
        proper = np.ix_(case.has_prior, case.has_prior)
        condition = float(np.linalg.cond(right.posterior.precision_factor)) ** 2
        if case.has_prior.any():
            S0, gram = case.S0[proper], (right.P - case.A0)[proper]
            signal = float(np.abs(np.linalg.eigvals(S0 @ gram)).max())
            condition = max(condition, 1 + signal, float(np.linalg.cond(S0)))
        squares = case.t**2 @ case.row_precision + case.m0 @ case.A0 @ case.m0
        if case.noise_variance is None:
            squares /= right.s2_N
        cancellation = float(squares) / (case.N + 1)
        return _EPSILON * condition * max(condition, cancellation, 10)

    @property
    def hard(self) -> bool:
        return self.allowance > _EASY

    @property
    def close(self) -> float:
        """An error that is small enough to show which quantity is meant, even in float32."""
        return max(1e-4, min(self.allowance, 0.01))

    @property
    def overflows(self) -> bool:
        """Whether a determinant or a density may leave the range of float64."""
        return bool((np.abs(self._logs) > _LOG_RANGE).any())

    @property
    def underflows_gradually(self) -> bool:
        return bool((np.abs(np.abs(self._logs) - 725) < 25).any())

    def after(self, slip: Mistake) -> Answer | None:
        """The answer to which a slip leads; None if it leads to none."""
        if slip not in self._after:
            self._after[slip] = attempt([slip], self.right, lambda answer: answer)
        return self._after[slip]

    @cached_property
    def _after(self) -> WeakKeyDictionary[Mistake, Answer | None]:
        return WeakKeyDictionary()

    def one_new_row(self, row: int) -> Exercise:
        case, rows = self.case, np.s_[row : row + 1]
        noise = case.noise_variance_star
        case = replace(
            case,
            Phi_star=case.Phi_star[rows],
            x_star=None,
            noise_variance_star=noise[rows] if isinstance(noise, np.ndarray) else noise,
        )
        return replace(self, right=Answer(case, posterior=self.right.posterior))

    @cached_property
    def _logs(self) -> Array:
        """The logarithms of what a formula for the evidence may compute before it takes one."""
        case, right = self.case, self.right
        noise = np.log(case.row_precision).sum()
        posterior, prior = (np.linalg.slogdet(m).logabsdet for m in (right.P, case.S0))
        marginal = posterior + prior - noise
        logs = [noise, posterior, prior, marginal, marginal + case.N * np.log(2 * np.pi)]
        if case.a0 is not None and case.b0 is not None:
            logs += [right.a_N * np.log(right.b_N), math.lgamma(right.a_N)]
        return np.array([*logs, right.log_evidence])


@dataclass(frozen=True)
class _Recipe:
    N: int
    D: int
    label: str = ""
    M: int = 4
    offset: float = 0.7  # of the columns from zero
    width: float = 1.0  # of the prior
    misfit: float = 1.0  # the residuals in noise sds
    units: tuple[float, float] = (1.0, 1.0)  # of t and of Phi
    columns: str = ""  # "ones", "repeated", "nearly repeated", "years" or "units"
    ties: bool = False  # an observation that occurs twice, and exact zeros


# No two lengths agree, so that shapes can be told apart.
PROBES = (_Recipe(7, 3, M=5), _Recipe(7, 2, M=5), _Recipe(2, 5, M=3))
_RECIPES = (
    PROBES[0],
    _Recipe(5, 2, M=3),
    _Recipe(3, 5),
    _Recipe(1, 3),
    _Recipe(6, 1, M=2),
    _Recipe(12, 4, M=6, columns="ones"),
    _Recipe(4, 4),
    _Recipe(1, 1, M=1),
    _Recipe(2, 7, M=9),
    _Recipe(9, 3, M=1, offset=2.5),
    _Recipe(8, 4, columns="repeated"),
    _Recipe(10, 2, width=0.1),
    _Recipe(9, 3, misfit=15),
    _Recipe(37, 6, M=11),
    _Recipe(6, 3, units=(1e3, 1)),
    _Recipe(6, 3, units=(1e-3, 1)),
    _Recipe(8, 2, units=(1e6, 1)),
    _Recipe(8, 2, units=(1e-6, 1)),
    _Recipe(2, 4, units=(1e6, 1e6)),
    _Recipe(2, 4, units=(1e-6, 1e-6)),
    _Recipe(5, 3, units=(1, 1e6)),
    _Recipe(5, 3, units=(1, 1e-6)),
    _Recipe(53, 23, M=70, offset=0.2),
    _Recipe(1031, 3),
    _Recipe(8, 3, "a wide prior", width=10),
    _Recipe(2, 4, "a wide prior with D > N", width=100),
    _Recipe(8, 3, "a very wide prior", width=1e5),
    _Recipe(2, 4, "a very wide prior with D > N", width=1e8),
    _Recipe(8, 3, "a tight prior", width=1e-2),
    _Recipe(8, 3, "a very tight prior", width=1e-6),
    _Recipe(20, 3, "nearly collinear columns", width=1e5, columns="nearly repeated"),
    _Recipe(20, 3, "a polynomial in calendar years", width=1e3, columns="years"),
    _Recipe(20, 3, "columns in very different units", columns="units"),
    _Recipe(9, 2, ties=True),
)


def exercises(family: Family, seed: int) -> Iterator[Exercise]:
    """Problems that leave every special case."""
    for number, recipe in enumerate(_RECIPES):
        degenerate = recipe.columns == "repeated" and (family.flat or family.prior is Width.FLAT)
        wide = recipe.width != 1 and not recipe.columns and family.prior is Width.FLAT
        if not degenerate and not wide:
            yield generate(family, recipe, seed, number)


@lru_cache(maxsize=512)  # so that a suite of functions shares its problems and their answers
def generate(family: Family, recipe: _Recipe, seed: int, number: int = 0) -> Exercise:
    rng = np.random.default_rng([seed, number])
    N, D = family.size(recipe.N, recipe.D)
    rows = _rows(rng, recipe, N + recipe.M, D)
    rotation = np.linalg.qr(rng.standard_normal((D, D))).Q
    factor = rotation * _away_from_one(rng, D) * recipe.width
    # More data come with more noise, so that the kernel form stays well conditioned too.
    loudness = max(1.0, (N + D) / 12) ** 0.5 * max(1.0, recipe.offset)
    noise_sd = _away_from_one(rng, N) * loudness
    if family.noise in ("one", "unknown"):
        factor = factor / loudness
    m0 = rng.choice([-1, 1], D) * rng.uniform(0.5, 2, D)
    a0, b0 = rng.uniform(2.2, 2.8), rng.uniform(3.2, 4.8)
    case = family.case(rows[:N], rows[N:], m0, factor @ factor.T, noise_sd**2, a0, b0)
    w = case.m0 + min(1.0, recipe.width) * rng.standard_normal(D)
    t = case.Phi @ w + recipe.misfit * rng.standard_normal(N) / np.sqrt(case.row_precision)
    if recipe.ties and N > 3:
        case.Phi[1], case.Phi[2, -1], t[1], t[3] = case.Phi[0], 0, t[0], 0
    case = family.rescale(replace(case, t=t), *recipe.units)
    unless = "the problem is small" * (recipe.N > 40)
    unless += "the units are near 1" * (recipe.units != (1, 1))
    unless += "the problem is well conditioned" * bool(recipe.label)
    unless += "the data have no ties or zeros" * recipe.ties
    return Exercise(Answer(case), recipe.label or _label(case, recipe), unless)


def _away_from_one(rng: np.random.Generator, count: int) -> Array:
    return np.asarray(rng.uniform(1.2, 1.6, count) ** rng.choice([-1, 1], count))


def _rows(rng: np.random.Generator, recipe: _Recipe, count: int, D: int) -> Array:
    rows = rng.standard_normal((count, D)) + recipe.offset * rng.uniform(0.5, 1.5, D)
    match recipe.columns:
        case "ones":
            rows[:, 0] = 1
        case "repeated":
            rows[1], rows[: recipe.N, -1] = rows[0], rows[: recipe.N, 0]
            rows[1, -1] = rows[0, -1]
        case "nearly repeated" if D > 1:
            rows[:, -1] = rows[:, -2] + 1e-6 * rows[:, -1]
        case "years":
            rows[:, :3] = (2000.0 + np.arange(count)[:, None]) ** np.arange(min(D, 3))
        case "units":
            rows *= np.logspace(-4, 4, D)
    return rows


def _label(case: Case, recipe: _Recipe) -> str:
    t_unit, x_unit = recipe.units
    units = "" if recipe.units == (1, 1) else f", t x {t_unit:g}, Phi x {x_unit:g}"
    return f"N = {case.N:,}, D = {case.D}{units}"


def round_case(family: Family, N: int, D: int) -> Case:
    """A problem of round numbers, whose inverses are round as well."""
    N, D = family.size(N, D)
    # The pattern's length is prime, so that rows and columns do not repeat in small problems.
    pattern = np.array([2.0, 1, 1, 3, -1, 2, 0, 1, -2, 1, 3])
    bands = np.eye(D) + np.eye(D, k=1)
    case = family.case(
        np.resize(pattern, (N, D)),
        np.resize(pattern[3:8], (2, D)),
        np.resize([1.0, -2, 3], D),
        4 * bands.T @ bands,
        np.resize([25.0, 0.25], N),
        3.0,
        2.0,
    )
    return replace(case, t=np.resize([3.0, 1, 2, -1, 4], N))
