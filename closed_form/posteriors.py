"""Prior and rows in, posterior out. The formulas themselves are in `conjugate`."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Self, cast, overload

import numpy as np
from numpy.typing import ArrayLike

from closed_form import arrays, display, propriety
from closed_form.arithmetic.ball import Ball
from closed_form.arithmetic.matrix import TOLERANCE, ImpreciseError, Matrix
from closed_form.arithmetic.precision import BALL_BITS, MAX_BITS, escalate, working_precision
from closed_form.arrays import Array
from closed_form.conjugate import PriorTerms, Solution, conjugate_update
from closed_form.errors import AccuracyError
from closed_form.gram.chunk import Chunk, Gram
from closed_form.gram.source import Source
from closed_form.marginals import LocationScale, Normal, StudentT
from closed_form.noise import Noise, read_noise
from closed_form.predictive import Prediction
from closed_form.priors import Flat, Gaussian, NormalInverseGamma, Prior
from closed_form.weights import Weights

type Posterior = GaussianPosterior | NormalInverseGammaPosterior

# Where digits are cheap, keep far more than twelve: an update or a prediction starts from them.
_SPARE_TOLERANCE = 1e-36


class _Fitted[Marginal: LocationScale](Weights[Marginal]):
    rows: int  # how many it has seen
    error: float  # the largest estimated error, on the scale on which 1e-12 is promised
    _solution: Solution
    _noise: Noise | None  # if it is known and all rows share it

    def __init__(
        self, solution: Solution, rows: int, noise: Noise | None, names: tuple[str, ...] | None
    ) -> None:
        state = vars(self)
        state.update(_solution=solution, _ellipsoid=solution.ellipsoid, _unit=solution.unit)
        state.update(mean=solution.ellipsoid.mean, flat=(), names=names, _noise=noise)
        state.update(rows=rows, error=solution.error)
        if solution.a_b is not None:
            state["a"], state["b"] = solution.a_b.floats()[:, 0].tolist()

    @property
    def given(self) -> tuple[str, Array]:
        return "precision", self._precision

    @property
    def map(self) -> Array:
        """The mode of w. For the prior N(0, I / alpha) it is ridge with penalty alpha / beta."""
        return self.mean

    @property
    def log_evidence(self) -> float | None:
        """log p(t), or None where a flat prior leaves it undefined."""
        evidence = self._solution.log_evidence
        return None if evidence is None else float(evidence.floats()[0, 0])

    def _terms[M: Matrix](self, kind: type[M]) -> PriorTerms[M]:
        """As a prior, a posterior is what is stored: its radii are not carried on."""
        state, a_b = self._ellipsoid, self._solution.a_b
        noise = [] if a_b is None else a_b.midpoint().entries()
        m, A = kind.of(state.m.midpoint()), kind.of(state.factor.A.midpoint())
        return PriorTerms(m, A, 0, state.factor.log_det().mid(), *noise)

    def update(
        self,
        Phi: ArrayLike,
        t: ArrayLike,
        *,
        noise_sd: ArrayLike | None = None,
        noise_variance: ArrayLike | None = None,
        noise_precision: ArrayLike | None = None,
    ) -> Self:
        """The posterior after these rows too, equal to one fit on all rows, evidence included.

        A known noise that is not given again stays as it was. One row may be a vector and a number.
        """
        arrays.require_same_order("the columns of Phi", arrays.column_names(Phi), self.names)
        Phi, t = arrays.real("Phi", Phi), np.atleast_1d(arrays.real("t", t))
        if Phi.shape == (self.dim,) and t.size == 1:
            Phi = Phi[None]
        Phi, t = arrays.regression_rows(Phi, t)
        if Phi.shape[1] != self.dim:
            raise ValueError(f"Phi must have shape (N, {self.dim}) as before, got {Phi.shape}")
        noise = read_noise(noise_sd, noise_variance, noise_precision, len(t)) or self._noise
        step = fit_rows(Phi, t, cast(Prior, self), noise, None)
        before, after = self._solution.log_evidence, step._solution.log_evidence
        with working_precision():
            total = replace(step._solution, log_evidence=before and after and before + after)
        total = replace(total, error=max(self.error, step.error))
        return type(self)(total, self.rows + step.rows, step._noise, self.names)

    def predict(
        self,
        Phi_star: ArrayLike,
        noise_sd: ArrayLike | None = None,
        *,
        noise_variance: ArrayLike | None = None,
        noise_precision: ArrayLike | None = None,
    ) -> Prediction[Marginal]:
        """f_* and t_* at the rows of Phi_star. Their noise is that of the last fit unless given."""
        columns = arrays.column_names(Phi_star)
        arrays.require_same_order("the columns of Phi_star", columns, self.names)
        rows = arrays.finite("Phi_star", Phi_star)
        rows = rows[None] if rows.shape == (self.dim,) else rows
        if rows.ndim != 2 or rows.shape[1] != self.dim:
            hint = "; for a single feature pass Phi_star[:, None]" * (self.dim == rows.ndim == 1)
            raise ValueError(f"Phi_star must have shape (M, {self.dim}), got {rows.shape}{hint}")
        noise = read_noise(noise_sd, noise_variance, noise_precision, len(rows))
        if self._solution.a_b is not None:
            if noise is not None:
                raise ValueError(f"noise_{noise.form} cannot be given: this posterior infers it")
            return Prediction(self, rows, np.ones(()))
        noise = noise or self._noise
        return Prediction(self, rows, noise and noise.sd)

    def _title(self) -> str:
        title = f"{super()._title()} posterior from {self.rows:,} row{'s' * (self.rows != 1)}"
        evidence = self.log_evidence
        return title if evidence is None else f"{title}, log evidence {evidence:.6g}"

    def __repr__(self) -> str:
        return display.text_table(self._title(), *self._table())


class GaussianPosterior(_Fitted[Normal], Gaussian):
    """N(m_N, S_N): the posterior when the noise is known."""


class NormalInverseGammaPosterior(_Fitted[StudentT], NormalInverseGamma):
    """The joint posterior of w and sigma when the noise is unknown."""


@overload
def posterior(
    Phi: ArrayLike,
    t: ArrayLike,
    prior: Gaussian,
    *,
    noise_sd: ArrayLike | None = None,
    noise_variance: ArrayLike | None = None,
    noise_precision: ArrayLike | None = None,
    names: Iterable[str] | None = None,
) -> GaussianPosterior: ...
@overload
def posterior(
    Phi: ArrayLike,
    t: ArrayLike,
    prior: Prior,
    *,
    noise_sd: ArrayLike | None = None,
    noise_variance: ArrayLike | None = None,
    noise_precision: ArrayLike | None = None,
    names: Iterable[str] | None = None,
) -> Posterior: ...
def posterior(
    Phi: ArrayLike,
    t: ArrayLike,
    prior: Prior,
    *,
    noise_sd: ArrayLike | None = None,
    noise_variance: ArrayLike | None = None,
    noise_precision: ArrayLike | None = None,
    names: Iterable[str] | None = None,
) -> Posterior:
    """The exact posterior of w in t = Phi w + noise, to twelve digits.

    A known noise is one number or one a row, under one of its three keywords. Without it, the
    prior must be `NormalInverseGamma` or `Flat`, and the posterior includes the noise.

    The weights are named by `names`, or else by a data frame's columns, or else by the prior.
    """
    names = arrays.column_names(Phi) if names is None else names
    Phi, t = arrays.regression_rows(Phi, t)
    noise = read_noise(noise_sd, noise_variance, noise_precision, len(t))
    return fit_rows(Phi, t, prior, noise, names)


def fit_rows(
    Phi: Array, t: Array, prior: Prior, noise: Noise | None, names: Iterable[str] | None
) -> Posterior:
    prior = _match_prior(prior, Phi.shape[1], known_noise=noise is not None)  # before the long pass
    shared, per_row = (None, noise) if noise and noise.per_row else (noise, None)
    return fit(Source.in_memory(Chunk(Phi, t, per_row)), prior, shared, names)


def fit(
    source: Source, prior: Prior, noise: Noise | None, names: Iterable[str] | None
) -> Posterior:
    """Run the conjugate update in ever higher precision, until its error is small enough."""
    rows, dim = source.first.rows, source.first.dim
    known_noise = noise is not None or source.first.log_beta is not None
    prior = _match_prior(prior, dim, known_noise)
    names = arrays.weight_names(names, dim)
    if not isinstance(prior, Flat):
        arrays.require_same_order("the prior's names", prior.names, names)
        names = names or prior.names
    flat = range(dim) if isinstance(prior, Flat) else prior.flat
    propriety.require_enough_rows(rows, len(flat), None if known_noise else cast(Flat, prior).a)
    flat_noise = isinstance(prior, Flat) and not known_noise

    def attempt(gram: Gram, kind: type[Matrix]) -> Solution:
        terms = (
            prior._terms(kind, dim, known_noise) if isinstance(prior, Flat) else prior._terms(kind)
        )
        cheap_digits = kind is Ball and gram.bits >= (BALL_BITS[0] if source.read else MAX_BITS)
        tolerance = _SPARE_TOLERANCE if cheap_digits else TOLERANCE
        return conjugate_update(terms, gram.terms(kind, noise), tolerance)

    for gram in source.grams():
        propriety.require_independence(gram, source, flat, arrays.labels(names, dim), flat_noise)
        with suppress(ImpreciseError):
            solution = escalate(partial(attempt, gram), dim, gram.bits)
            family = GaussianPosterior if known_noise else NormalInverseGammaPosterior
            return family(solution, rows, noise, names)
    if source.read is None:
        raise AccuracyError(
            "this summary is not precise enough for twelve digits of so ill-conditioned a "
            "posterior, and its rows cannot be reread: give summarize a function that returns them"
        )
    raise AccuracyError("the posterior is too ill-conditioned for twelve digits at any precision")


def _match_prior(prior: Prior, dim: int, known_noise: bool) -> Prior:
    if not isinstance(prior, Gaussian | NormalInverseGamma | Flat):
        got = f"the class {prior.__name__}" if isinstance(prior, type) else type(prior).__name__
        raise ValueError(f"prior must be a Gaussian, a NormalInverseGamma or Flat(), got {got}")
    if isinstance(prior, Gaussian) and not known_noise:
        raise ValueError(
            "a Gaussian prior needs a known noise: give one of noise_sd, noise_variance and "
            "noise_precision, or use NormalInverseGamma or Flat() to infer it"
        )
    if known_noise and (isinstance(prior, NormalInverseGamma) or prior == Flat("sigma")):
        raise ValueError(
            "the noise was given, but the prior is for an unknown noise: leave out noise_sd, "
            "noise_variance and noise_precision, or use Gaussian or Flat()"
        )
    return prior.broadcast(dim)
