"""Which of a model's values are the problem's weights.

The search only proposes. A reading counts once the densities agree under it, so a model cannot pass
through a wrong one. A right model is found because each weight has its exact mean and sd.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby, permutations
from typing import Any

import numpy as np
from scipy import linalg
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from conjucheck.checks.model.density import Conditional
from conjucheck.checks.model.expressions import Element, Expression
from conjucheck.checks.model.forms import Array
from conjucheck.checks.model.probes import Probe, gap, joint_pairs, part_pairs, precision_ratio
from conjucheck.checks.model.quadratic import Expansion, ImproperError, Quadratic
from conjucheck.checks.model.reference import Reference
from conjucheck.errors import InputError

_MOST_PERMUTED = 4  # variables, whose every order is tried
_SAME = 1e-7


@dataclass(frozen=True)
class Weights:
    """One element of the model for each column of Phi."""

    elements: tuple[Element, ...]

    def rows(self, conditional: Conditional) -> Array | None:
        """The W with w = W (1, z), if the elements are affine in z and independent."""
        known = {e: conditional.affine_rows(e.graph) for e in self._expressions}
        rows = [block[e.index] for e in self.elements if (block := known[e.expression]) is not None]
        return np.array(rows) if len(rows) == len(self.elements) and _independent(rows) else None

    def draws(self, posterior: Any) -> Array:
        known = {expression: expression.draws(posterior) for expression in self._expressions}
        return np.stack([known[e.expression][..., e.index] for e in self.elements], axis=-1)

    def labels(self) -> list[str]:
        """As short a list as `variables` would take."""
        labels: list[str] = []
        for expression, run in groupby(self.elements, lambda element: element.expression):
            elements = list(run)
            whole = elements == expression.elements() or not expression.name
            labels += [str(expression)] if whole else map(str, elements)
        return labels

    @property
    def is_named(self) -> bool:
        return all(expression.name for expression in self._expressions)

    @property
    def _expressions(self) -> set[Expression]:
        return {element.expression for element in self.elements}


class Search:
    def __init__(
        self, reference: Reference, conditional: Conditional, expressions: Sequence[Expression]
    ) -> None:
        self.reference, self.conditional = reference, conditional
        self.expressions = [e for e in expressions if e.size <= conditional.dim]
        self.tied: list[Element] = []  # elements that the moments could not tell apart
        self.named: list[Weights] = []  # every reading by named variables that was considered
        self.reordered: list[Weights] = []  # readings that take a vector out of order
        distinct: dict[bytes, tuple[Element, Array]] = {}
        for expression in self.expressions:
            rows = conditional.affine_rows(expression.graph)
            for element, row in zip(
                expression.elements(), () if rows is None else rows, strict=False
            ):
                if row[1:].any() and np.isfinite(row).all():
                    distinct.setdefault((row + 0.0).tobytes(), (element, row))
        self.elements = [element for element, _ in distinct.values()]
        self.rows = np.array([row for _, row in distinct.values()])

    def best(self) -> list[Weights]:
        """The readings under which the model comes closest to the problem."""
        scores = {}
        for elements in dict.fromkeys(self._proposals()):
            reading = Weights(self._in_order(elements))
            if reading.elements != elements and Weights(elements).is_named:
                self.reordered.append(Weights(elements))
            if reading not in scores and (W := reading.rows(self.conditional)) is not None:
                scores[reading] = self._score(W) + 3 * (not reading.is_named)
        ranked = sorted(scores, key=scores.__getitem__)
        self.named = [reading for reading in ranked if reading.is_named]
        return [reading for reading in ranked if scores[reading] < scores[ranked[0]] + 4][:4]

    @property
    def is_ambiguous(self) -> bool:
        """Whether an order that was never tried could be the right one."""
        free = self.conditional.free
        all_tried = len(free) <= _MOST_PERMUTED and all(variable.size == 1 for variable in free)
        return len({element.expression for element in self.tied}) > 1 and not all_tried

    def ambiguity(self, closest: Weights) -> InputError:
        tied = ", ".join(dict.fromkeys(map(str, self.tied)))
        return InputError(
            f"variables: {tied} are alike in mean and sd, so they could stand for the weights in "
            f"more than one order. List the weights as the columns of Phi come "
            f"({', '.join(self.reference.problem.names)}), for example\n"
            f"    variables={{'w': {closest.labels()!r}}}"
        )

    def _proposals(self) -> Iterator[tuple[Element, ...]]:
        D, quadratics = self.reference.dim, self.conditional.quadratics
        whitened = self.reference.whitened[1:]
        with suppress(ImproperError):
            model = _moments(Quadratic.total(quadratics.values(), self.conditional.dim), self.rows)
            yield from self._matched(
                model, (whitened[:, 0], np.linalg.norm(whitened[:, 1:], axis=1))
            )
        with suppress(ImproperError):  # under a wrong prior, the data alone may still tell
            data = [q for term, q in quadratics.items() if term.role != "prior"]
            model = _moments(Quadratic.total(data, self.conditional.dim), self.rows)
            least_squares = self.reference.likelihood_quadratic(self.reference.sigma)
            yield from self._matched(model, _moments(least_squares, np.eye(D, 1 + D, 1)))
        named = [e for e in self.expressions if e.name]
        yield from (tuple(e.elements()) for e in named if e.size == D)
        free = [e for e in named if any(v.name == e.name for v in self.conditional.free)]
        for order in permutations(free) if len(free) <= _MOST_PERMUTED else [free]:
            yield tuple(element for e in order for element in e.elements())[:D]

    def _matched(
        self, model: tuple[Array, Array], wanted: tuple[Array, Array]
    ) -> Iterator[tuple[Element, ...]]:
        """Pair elements with weights by their means, and by their sds up to a common factor."""
        (mean, sd), (wanted_mean, wanted_sd) = model, wanted
        distance = np.abs(mean - wanted_mean[:, None])
        by_mean = distance / (distance + (np.abs(wanted_mean) + wanted_sd)[:, None])
        log_ratio = np.log(sd) - np.log(wanted_sd)[:, None]
        unnamed = np.array([not element.expression.name for element in self.elements])
        # Rescaling a weight with a flat prior costs nothing, so there an unnamed step could hide
        # a slip in the design.
        for barred in (unnamed, unnamed & ~self.reference.proper[:, None]):
            penalty = 1e6 * barred + _SAME * unnamed
            first = _assign(by_mean + penalty)
            factor = np.median(log_ratio[np.arange(len(first)), first])
            cost = by_mean + np.tanh(np.abs(log_ratio - factor)) + penalty
            chosen = _assign(cost)
            if cost[np.arange(len(chosen)), chosen].max() < 1e6:
                alike = (cost < _SAME)[:, ~unnamed]
                named = np.flatnonzero(~unnamed)[alike[alike.sum(axis=1) > 1].any(axis=0)]
                self.tied = self.tied or [self.elements[i] for i in named]
                yield tuple(self.elements[i] for i in chosen)

    def _in_order(self, elements: tuple[Element, ...]) -> tuple[Element, ...]:
        """The problem's own names have the last word; otherwise a vector keeps its order."""
        by_alias = {alias.casefold(): e for e in elements for alias in e.aliases}
        by_name = [by_alias.get(name.casefold()) for name in self.reference.problem.names]
        if set(by_name) == set(elements):
            return tuple(element for element in by_name if element)
        queues: dict[Expression, list[Element]] = {}
        for element in sorted(elements, key=lambda element: -element.index):
            queues.setdefault(element.expression, []).append(element)
        return tuple(queues[element.expression].pop() for element in elements)

    def _score(self, W: Array) -> float:
        """Low where the model has the problem's shape; the noise level is not known yet."""
        probe = Probe.take(self.reference, self.conditional, W, self.reference.sigma)
        parts = part_pairs([probe], [term for term in probe.terms if term.role == "likelihood"])
        score = 0.0
        for ours, theirs in (*joint_pairs([probe]), *parts["likelihood"], *parts["prior"]):
            k = np.nan_to_num(precision_ratio(ours, theirs), nan=1.0)
            rescaled = Expansion(ours.G / k, ours.bound / k + theirs.bound)
            score += np.log(np.clip(gap([(rescaled, theirs)]), 1e-9, 1e9))
        return score


def _moments(quadratic: Quadratic, rows: Array) -> tuple[Array, Array]:
    """The means and sds of rows (1, z)."""
    mode, R = quadratic.solve()
    loadings = linalg.solve_triangular(R, rows[:, 1:].T, trans="T")
    return rows[:, 0] + rows[:, 1:] @ mode, np.linalg.norm(loadings, axis=0)


def _assign(cost: Array) -> Array:
    """A column for each row, at the least total cost. To the solver, a zero is no edge."""
    return np.asarray(min_weight_full_bipartite_matching(csr_array(np.round(cost * 1e9) + 1))[1])


def _independent(rows: Sequence[Array]) -> bool:
    """By a margin, in a measure that ignores units: rounding alone must not make them so."""
    A = np.array(rows)[:, 1:]
    A = A / np.abs(A).max(axis=1)[:, None]
    A = A if A.shape[0] == A.shape[1] else A @ A.T
    try:
        return bool(np.sum(np.abs(np.linalg.inv(A).T * A)) < 1e10)
    except np.linalg.LinAlgError:
        return False
