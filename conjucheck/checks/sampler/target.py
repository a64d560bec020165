"""An exact posterior, and the ways in which it standardises draws for the judge."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

import closed_form as cf
from conjucheck.checks.sampler.draws import MAX_WEIGHTS, Array, Draws
from conjucheck.checks.sampler.variables import Wanted
from conjucheck.errors import InputError
from conjucheck.judge.evidence import Evidence, Sample, View, gather, whitened_view
from conjucheck.judge.rounding import effect_on_averages, rounding_steps
from conjucheck.problem import Problem

# Just above 4 the fourth moments exist, but no feasible run could estimate an sd.
_MIN_DF_FOR_MOMENTS = 5
_MIN_SHAPE = 0.05
MAX_POINTS = 50  # of Phi_star that are compared
# What float64 arithmetic can do to a weight, on either side, relative to its size.
_ARITHMETIC = 16 * np.finfo(float).eps
_EXACT_ERROR = 1e-10  # left to the exact side itself, in sds
_ABSURD = 1e15  # widths of the posterior; the judge's sums of powers would overflow further out


@dataclass(frozen=True)
class Scale:
    """(values - location) / width, times typical sigma / sigma if `given_sigma`."""

    view: View
    source: str  # "w", "sigma", "f_star" or "t_star"
    labels: tuple[str, ...]
    columns: Any  # which of the source's columns
    location: Array
    width: Array
    given_sigma: bool = False


@dataclass(frozen=True)
class Target:
    exact: cf.Gaussian | cf.NormalInverseGamma
    names: tuple[str, ...]
    problem: Problem | None = None
    rounding: float = 0.0  # what the sampler says its own arithmetic does to a draw, in sds

    @classmethod
    def of(cls, target: object, dim: Callable[[], int] = lambda: 1) -> Self:
        """`dim` sizes a distribution that was given by scalars alone."""
        problem = target if isinstance(target, Problem) else None
        exact = problem.exact if problem else target
        if not isinstance(exact, cf.Gaussian | cf.NormalInverseGamma):
            raise InputError(
                "target: expected a Problem, an exact posterior or a Gaussian to compare with; "
                f"got {type(target).__name__}"
            )
        if exact.flat:
            raise InputError("expected a proper distribution; got one that is flat in some weights")
        if np.ndim(exact.mean) == 0:
            exact = exact.broadcast(dim())
        if exact.dim > MAX_WEIGHTS:
            raise InputError(f"draws are judged for up to {MAX_WEIGHTS:,} weights; got {exact.dim}")
        if isinstance(exact, cf.NormalInverseGamma) and exact.a < _MIN_SHAPE:
            raise InputError(
                f"expected a posterior shape a of at least {_MIN_SHAPE}; got {exact.a:g}. With "
                "tails that heavy, draws of sigma overflow float64. Add a row or raise a."
            )
        default = tuple(f"w[{i}]" for i in range(exact.dim))
        return cls(exact, problem.names if problem else exact.names or default, problem)

    @property
    def has_sigma(self) -> bool:
        return isinstance(self.exact, cf.NormalInverseGamma)

    @property
    def has_moments(self) -> bool:
        return isinstance(self.exact, cf.Gaussian) or self.exact.df >= _MIN_DF_FOR_MOMENTS

    def wanted(self, length: int | None = None) -> Wanted:
        Phi_star = self.problem.Phi_star if self.problem else None
        by_position = self.problem is None and self.exact.names is not None
        return Wanted(self.names, self.has_sigma, Phi_star, length, by_position)

    def impossible(self, draws: Draws) -> str | None:
        """What rules these draws out without any statistics, if anything does."""
        with np.errstate(over="ignore"):
            low, high = self.exact.interval(1 - 1e-15)
            reach = _ABSURD * (1 + self.rounding) * (high - low + np.finfo(float).tiny)
            return draws.invalid(2 * np.abs(self.exact.mean).max() + reach)  # beyond any rounding

    def whiten(self, draws: Draws) -> Array:
        if isinstance(self.exact, cf.Gaussian):
            return self.exact.whiten(draws.w)
        assert draws.sigma is not None
        return self.exact.whiten(draws.w, draws.sigma)

    def evidence(self, draws: Draws) -> Evidence:
        with np.errstate(over="ignore", invalid="ignore"):  # absurd draws are clipped, and fail
            low_sigma, sigma_shift, units = 1.0, 0.0, None
            if isinstance(self.exact, cf.NormalInverseGamma):
                assert draws.sigma is not None
                low_sigma, high_sigma = self.exact.sigma.quantile(np.array([0.16, 0.84]))
                sigma = draws.sigma.ravel()
                relative_step = rounding_steps(sigma[:, None], sigma)[0]
                sigma_shift = relative_step / min(1, math.log(high_sigma / low_sigma))
                # A draw with a large sigma is stored coarsely, but is also divided by it.
                units = (sigma / low_sigma).clip(min=1)
            half_steps = rounding_steps(draws.w.reshape(draws.total, -1), units) / 2

            z = _columns_first(self.whiten(draws))
            slopes = np.abs(self.exact.precision_factor.T) / low_sigma
            grid = float((half_steps @ slopes).max() + sigma_shift)
            samples = [Sample(whitened_view(len(z)), z, self._rounding(grid, slopes))]
            sources = self._sources(draws)
            for scale in self.scales:
                if scale.source not in sources:
                    continue
                stored, slopes = sources[scale.source][scale.columns], self._slopes(scale)
                shifts = half_steps @ slopes + sigma_shift
                if scale.source.endswith("_star") and getattr(draws, scale.source) is not None:
                    own_steps = rounding_steps(stored.reshape(len(stored), -1).T, units)
                    shifts += own_steps / 2 / scale.width
                values = stored - scale.location[:, None, None]
                values /= scale.width[:, None, None]
                if scale.given_sigma and draws.sigma is not None:
                    values *= self._typical_sigma / draws.sigma
                samples.append(Sample(scale.view, values, self._rounding(shifts.max(), slopes)))
        return gather(samples, grid)

    def _rounding(self, shift: float, slopes: Array) -> float:
        """Stored digits move each draw by up to `shift`; arithmetic may move them all alike.

        `slopes[j, i]` is the size of quantity i's derivative by weight j.
        """
        arithmetic = (_ARITHMETIC * np.abs(self.exact.mean) @ slopes).max()
        total = effect_on_averages(shift) + arithmetic + self.rounding + _EXACT_ERROR
        return float(total)

    def _sources(self, draws: Draws) -> dict[str, Array]:
        sources = {"w": _columns_first(draws.w)}
        if draws.sigma is not None:
            sources["sigma"] = draws.sigma[None]
        if self.problem:
            rows = self._points
            if draws.f_star is None:
                sources["f_star"] = np.tensordot(self.problem.Phi_star[rows], sources["w"], 1)
            for name, values in (("f_star", draws.f_star), ("t_star", draws.t_star)):
                if values is not None:
                    sources[name] = _columns_first(values[:, :, rows])
        return sources

    def _slopes(self, scale: Scale) -> Array:
        if scale.source == "w":
            return np.diag(1 / scale.width)
        if scale.source == "sigma" or self.problem is None:
            return np.zeros((len(self.names), 1))
        slopes: Array = np.abs(self.problem.Phi_star[self._points][scale.columns].T) / scale.width
        return slopes

    @cached_property
    def _points(self) -> Any:
        """The rows of Phi_star that are compared: all, or an even spread of them."""
        count = len(self.problem.Phi_star) if self.problem else 0
        return np.linspace(0, count - 1, min(count, MAX_POINTS)).round().astype(int)

    @cached_property
    def _typical_sigma(self) -> float:
        assert isinstance(self.exact, cf.NormalInverseGamma)
        return self.exact.sigma.scale  # sqrt(b / a), though b may lie outside float64's range

    @cached_property
    def scales(self) -> tuple[Scale, ...]:
        """The user's own quantities.

        With unknown noise they are Student-t. Given sigma they are normal, which is the view
        that is tested; their plain moments are the view that is bounded and shown.
        """
        exact = self.exact
        marginals = {"w": (self.names, exact.project(np.eye(exact.dim)), slice(None))}
        if self.problem:
            prediction, points = self.problem.prediction, self._points
            marginals["f_star"] = tuple(f"f_*[{i}]" for i in points), prediction.latent, points
            if self.problem.predicts_noisy:
                marginals["t_star"] = tuple(f"t_*[{i}]" for i in points), prediction.noisy, points

        scales = []
        for source, (labels, marginal, picked) in marginals.items():
            correlation = self.correlation if source == "w" else None
            if isinstance(exact, cf.Gaussian):
                views = [(View(source, correlation), marginal.sd, False)]
            else:
                conditional = View(f"{source} given sigma", correlation, bounded=False)
                views = [(conditional, marginal.scale, True)]
                if self.has_moments:
                    kurtosis = (exact.df - 2) / (exact.df - 4)
                    plain = View(source, correlation, kurtosis, tested=False)
                    views.append((plain, marginal.sd, False))
            location = np.asarray(marginal.quantile(0.5))[picked]
            for view, all_widths, given_sigma in views:
                width = np.asarray(all_widths)[picked]
                if (varies := np.flatnonzero(width > 0)).size:  # f_* at a row of zeros does not
                    columns = slice(None) if len(varies) == len(width) else varies
                    kept = tuple(labels[i] for i in varies)
                    scales.append(
                        Scale(
                            view,
                            source,
                            kept,
                            columns,
                            location[varies],
                            width[varies],
                            given_sigma,
                        )
                    )
        if isinstance(exact, cf.NormalInverseGamma) and self.has_moments:
            view = View("sigma", tested=False, bounded=False)
            mean, sd = np.atleast_1d(exact.sigma.mean, exact.sigma.sd)
            scales.append(Scale(view, "sigma", ("sigma",), slice(None), mean, sd))
        return tuple(scales)

    @cached_property
    def correlation(self) -> Array:
        """From rows of like size, since the covariance itself may lie outside float64's range."""
        F = self.exact.cov_factor
        F = np.ldexp(F, -np.frexp(np.abs(F).max(axis=1, keepdims=True))[1])
        cov = F @ F.T
        sd = np.sqrt(np.diag(cov))
        correlation: Array = (cov / sd / sd[:, None]).clip(-1, 1)
        return correlation


def _columns_first(values: Array) -> Array:
    return np.array(np.moveaxis(values, 2, 0), order="C")
