"""The conjugate update. Every posterior in this package comes from `conjugate_update`."""

from dataclasses import dataclass

import numpy as np
from flint import arb

from closed_form.arithmetic.ball import Ball
from closed_form.arithmetic.factor import factorize
from closed_form.arithmetic.matrix import TOLERANCE, ImpreciseError, Matrix
from closed_form.ellipsoid import Ellipsoid
from closed_form.errors import AccuracyError


@dataclass(frozen=True)
class PriorTerms[M: Matrix]:
    """w ~ N(m_0, sigma^2 A_0^-1), and sigma^2 ~ InverseGamma(a_0, b_0) unless it is known."""

    m_0: M
    A_0: M  # S_0^-1, with zero rows and columns for the flat weights
    flat: int  # how many weights are flat
    log_det: arb | None  # of A_0; None where the prior is improper
    a_0: arb | None = None
    b_0: arb | None = None


@dataclass(frozen=True)
class DataTerms[M: Matrix]:
    """Sums over the rows, each weighted by its noise precision beta (1 where that is unknown).

    t is measured from a rough fit, as t - Phi origin, which spares a cancellation.
    """

    Phi_Phi: M
    Phi_t: M
    t_t: M
    origin: M
    rows: int
    log_beta: arb  # summed over the rows


@dataclass(frozen=True, eq=False)
class Solution:
    ellipsoid: Ellipsoid
    a_b: Ball | None  # the column (a_N, b_N), where the noise is unknown
    unit: float  # sqrt(b_N / a_N), or 1
    log_evidence: Ball | None
    error: float  # the largest estimated error, on the scale on which 1e-12 is promised


def conjugate_update[M: Matrix](
    prior: PriorTerms[M], data: DataTerms[M], tolerance: float = TOLERANCE
) -> Solution:
    """The posterior and the evidence, or `ImpreciseError` if the number type cannot deliver them.

        S_N^-1 = A = S_0^-1 + beta Phi'Phi
        m_N = S_N (S_0^-1 m_0 + beta Phi't)
        misfit = beta |t - Phi m_N|^2 + (m_N - m_0)' S_0^-1 (m_N - m_0)
        log p(t) = (N log(beta / 2 pi) + log |S_0^-1| - log |A| - misfit) / 2

    With unknown noise, beta = 1, S_0 and S_N are in units of sigma^2, and with k flat weights

        a_N = a_0 + (N - k) / 2
        b_N = b_0 + misfit / 2

    while log(b_0^a_0 Gamma(a_N) / (b_N^a_N Gamma(a_0))) takes the place of -misfit / 2.
    """
    m_0 = prior.m_0 - data.origin
    A = prior.A_0 + data.Phi_Phi
    factor = factorize(A, tolerance)
    m_N = factor.solve(prior.A_0 @ m_0 + data.Phi_t)

    # The misfit at a point m near m_N, less the little that the last step to m_N takes off it.
    m = m_N.midpoint()
    prior_pull, data_pull = prior.A_0 @ (m_0 - m), data.Phi_t - data.Phi_Phi @ m
    misfit_at_m = data.t_t - m.T @ (data.Phi_t + data_pull) + (m_0 - m).T @ prior_pull
    (misfit,) = (misfit_at_m - (prior_pull + data_pull).T @ (m_N - m)).entries()

    a_b, unit, log_fit = None, arb(1), -misfit / 2
    if prior.a_0 is not None and prior.b_0 is not None:
        a_0, b_0 = prior.a_0, prior.b_0
        a_N = a_0 + arb(data.rows - prior.flat) / 2
        b_N = b_0 + misfit / 2
        a_b, unit = Ball.column([a_N, b_N]), (b_N / a_N).sqrt()
        log_fit = a_0 * b_0.log() - a_N * b_N.log() + a_N.lgamma() - a_0.lgamma()

    log_evidence = None
    if prior.log_det is not None:
        log_2pi = (2 * arb.pi()).log()
        log_volume = data.log_beta - data.rows * log_2pi + prior.log_det - factor.log_det()
        log_evidence = log_volume / 2 + log_fit if data.rows else arb(0)

    ellipsoid = Ellipsoid(m_N + data.origin, factor)
    error = _certify(ellipsoid, unit, log_evidence, tolerance)
    evidence = None if log_evidence is None else Ball.column([log_evidence.mid()])
    return Solution(ellipsoid, a_b, float(unit), evidence, error)


def _certify(ellipsoid: Ellipsoid, unit: arb, log_evidence: arb | None, tolerance: float) -> float:
    """The largest error: of a mean against its size or sd, of an sd, or of the log evidence."""
    sd_error = ellipsoid.factor.error / 2 + float(unit.rad() / unit)
    mean_errors = ellipsoid.m.radii()[:, 0]
    if not (sd_error <= tolerance and np.isfinite(mean_errors).all()):
        raise ImpreciseError
    sd = float(unit) * ellipsoid.widths
    sizes = np.maximum(np.abs(ellipsoid.mean), sd)
    if not (np.isfinite(sizes).all() and min(sd.min(), ellipsoid.widths.min()) > 1e-305):
        raise AccuracyError("the posterior lies outside the range of float64: rescale Phi or t")
    # A tighter tolerance asks for digits beyond float64, which count against the sd alone.
    mean_errors = mean_errors + np.abs(ellipsoid.mean - ellipsoid.m.floats()[:, 0])
    mean_error = float((mean_errors / (sizes if tolerance == TOLERANCE else sd)).max())
    evidence_error = 0.0
    if log_evidence is not None:
        evidence_error = float(log_evidence.rad() / abs(log_evidence).max(1))
    if not (mean_error <= tolerance and evidence_error <= TOLERANCE):
        raise ImpreciseError
    return max(sd_error, mean_error, evidence_error) + 1e-15
