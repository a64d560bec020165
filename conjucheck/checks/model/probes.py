"""A model's terms beside the problem's, at one value of the noise and for all weights at once.

Given the noise, both sides are quadratic in w. They agree everywhere, however far out, if their
coefficients agree, and those are compared in coordinates in which the posterior is round.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from conjucheck.checks.model.density import Conditional, Term
from conjucheck.checks.model.forms import Array
from conjucheck.checks.model.mismatch import Mismatch
from conjucheck.checks.model.quadratic import Expansion, Quadratic
from conjucheck.checks.model.reference import Frame, Reference, frame_matrix

type Pairs = Sequence[tuple[Expansion, Expansion]]  # the model's and what it should be, by probe


@dataclass(frozen=True)
class Probe:
    reference: Reference
    sigma: float
    frame: Frame
    terms: dict[Term, Expansion]
    volume: Expansion  # of the change from the model's variables to (w, sigma)

    @staticmethod
    def take(
        reference: Reference,
        conditional: Conditional,
        W: Array,
        sigma: float,
        log_stretch: float = 0.0,
        *,
        target: Array | None = None,
    ) -> Probe:
        """With w = W (1, z) and |d sigma / d held| = exp(log_stretch), in the frame `target`."""
        target = reference.whitened if target is None else target
        epsilon = conditional.density.epsilon
        Z, log_volume, doubt = _inverse(conditional, W, target)
        volume = Expansion.of_constant(
            len(W),
            log_volume - log_stretch,
            epsilon * (64 * (1 + abs(log_stretch)) + doubt) + 8 * epsilon * abs(log_volume),
        )
        # The reference gets the weights that Z really gives, so errors in Z cancel.
        forward = frame_matrix(W[:, 0], W[:, 1:])
        frame = Frame(forward @ Z, np.abs(forward) @ np.abs(Z), epsilon)
        terms = {term: q.expand(Z, epsilon=epsilon) for term, q in conditional.quadratics.items()}
        return Probe(reference, sigma, frame, terms, volume)

    def sum(self, terms: Iterable[Term], *, volume: bool) -> Expansion:
        start = self.volume if volume else Expansion.of_constant(self.reference.dim)
        return sum((self.terms[term] for term in terms), start=start)

    @cached_property
    def model(self) -> Expansion:
        return self.sum(self.terms, volume=True)

    @cached_property
    def prior(self) -> Expansion:
        return self.reference.prior(self.frame, self.sigma)

    @cached_property
    def likelihood(self) -> Expansion:
        return self.reference.likelihood(self.frame, self.sigma)


def joint_pairs(probes: Sequence[Probe]) -> Pairs:
    return [(probe.model, probe.prior + probe.likelihood) for probe in probes]


def part_pairs(probes: Sequence[Probe], likelihood: Sequence[Term]) -> dict[str, Pairs]:
    """Both parts, when the given terms are the model's likelihood and the rest is its prior."""
    rest = [term for term in probes[0].terms if term not in likelihood]
    return {
        "prior": [(probe.sum(rest, volume=True), probe.prior) for probe in probes],
        "likelihood": [(probe.sum(likelihood, volume=False), probe.likelihood) for probe in probes],
    }


def excess(pairs: Pairs) -> Array:
    """For each probe and coefficient, the part of the difference that rounding cannot explain.

    A density is known up to a constant, so G[0, 0] counts only as it changes between probes.
    """
    difference = np.array([ours.G - theirs.G for ours, theirs in pairs])
    bound = np.array([ours.bound + theirs.bound for ours, theirs in pairs])
    difference[:, 0, 0] -= difference[0, 0, 0]
    bound[:, 0, 0] += bound[0, 0, 0]
    return np.asarray(np.nan_to_num(np.maximum(np.abs(difference) - bound, 0), nan=np.inf))


def agree(pairs: Pairs) -> bool:
    return not excess(pairs).any()


def gap(pairs: Pairs) -> float:
    """The largest excess, relative to the curvature of the second of each pair."""
    curvatures = np.abs([np.diag(theirs.G) for _, theirs in pairs])
    curvatures[:, 0] = np.maximum(curvatures[:, 1:].max(axis=1), 1)
    units = np.sqrt(curvatures) + 1e-150
    return float((excess(pairs) / units[:, :, None] / units[:, None, :]).max())


def precision_ratio(ours: Expansion, theirs: Expansion) -> float:
    """The factor by which the first is the more precise, or NaN if either is flat."""
    a, b = np.trace(ours.G[1:, 1:]), np.trace(theirs.G[1:, 1:])
    return float(a / b) if a > 0 and b > 0 else np.nan


def _inverse(conditional: Conditional, W: Array, target: Array) -> tuple[Array, float, float]:
    """The Z with (1, z) = Z y where (1, w) = target y, log |dz/dw|, and that log's condition.

    A model may have Gaussian variables besides w, such as a mean of the weights. Integrating them
    out is the same as setting them to their mode given w and counting their spread as volume.
    """
    D, n = len(W), conditional.dim
    A = W[:, 1:]
    if n > D:
        spare = linalg.qr(A / np.abs(A).max(axis=1)[:, None], mode="r", pivoting=True)[1][D:]
        A = np.vstack([A, np.eye(n)[spare]])
    rows = np.abs(A).max(axis=1)
    A = A / rows[:, None]
    wanted = linalg.block_diag(target[1:] - np.outer(W[:, 0], target[0]), np.eye(n - D))
    solved = np.linalg.solve(A, wanted / rows[:, None])
    Z = frame_matrix(solved[:, 0], solved[:, 1:])
    log_volume = -np.linalg.slogdet(A)[1] - np.log(rows).sum()
    doubt = 8 * (n * np.sum(np.abs(np.linalg.inv(A)).T * np.abs(A)) + np.abs(np.log(rows)).sum())
    if n > D:
        epsilon = conditional.density.epsilon
        joint = Quadratic.total(conditional.quadratics.values(), n).expand(Z, epsilon=epsilon)
        H, cross = joint.G[1 + D :, 1 + D :], joint.G[1 + D :, : 1 + D]
        try:
            log_volume -= np.log(np.diag(np.linalg.cholesky(H))).sum()
        except np.linalg.LinAlgError:
            summary = "The model's posterior is improper in a variable that is not a weight."
            raise Mismatch(summary, advice="Remove that variable, or give it a prior.") from None
        doubt += np.sum(np.abs(np.linalg.inv(H)) * joint.bound[1 + D :, 1 + D :]) / epsilon
        Z = Z[:, : 1 + D] - Z[:, 1 + D :] @ np.linalg.solve(H, cross)
    return Z, float(log_volume), float(doubt)
