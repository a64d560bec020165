"""Why a posterior under a flat prior does not exist, in the user's terms.

A relation that holds to the last bit of the data counts as exact. 0.1 + 0.2 is not 0.3 in float64,
but a posterior that rests on that difference describes the rounding and nothing else.
"""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from flint import nmod_mat

from closed_form.arithmetic.ball import Ball
from closed_form.arithmetic.factor import inverse_cholesky
from closed_form.arithmetic.matrix import ROUNDOFF, ImpreciseError, balancing_exponents, diagonal
from closed_form.arithmetic.precision import BALL_BITS, MAX_BITS, working_precision
from closed_form.arrays import Array, norms
from closed_form.errors import ImproperPosteriorError
from closed_form.gram.chunk import Gram
from closed_form.gram.source import Source

_SUSPECT = 1e5  # the cancellation from which a column is looked at precisely
_PRIME = 2**62 - 57


def require_enough_rows(rows: int, flat: int, a_0: float | None) -> None:
    """Each flat weight uses up a row, and an unknown noise needs a_N > 0."""
    least = flat if a_0 is None else max(flat, flat + 1 - math.ceil(2 * min(a_0, 1)))
    if rows < least:
        unknowns = f"{flat} weight{'s' * (flat != 1)}" + " and the noise" * (least > flat)
        raise ImproperPosteriorError(
            f"the posterior is improper: a prior that is flat in {unknowns} needs at least "
            f"{least} row{'s' * (least != 1)}, got {rows}. Add rows, or use a proper prior."
        )


def require_independence(
    gram: Gram, source: Source, flat: Sequence[int], names: Sequence[str], flat_noise: bool
) -> None:
    """Refuse collinear flat columns and, if the noise has a flat prior too, an exact fit.

    A Gram matrix too rough to show either is too rough for a posterior, and a better one follows.
    """
    if not flat or not isinstance(gram.matrix, Ball):
        return
    target = gram.dim
    columns = np.array([*flat, *[target] * flat_noise])
    with working_precision(BALL_BITS[1]):
        relation = _find_relation(gram, source, columns)
    if relation is None:
        return
    if relation[-1] == target:
        raise ImproperPosteriorError(
            "the posterior is improper: the fit is exact (no residual beyond the rounding of t), "
            "so under a flat prior the noise collapses to zero. Give a known noise, or a "
            "normal-inverse-gamma prior."
        )
    *others, last = (repr(names[i]) for i in relation)
    if not others:
        raise ImproperPosteriorError(
            f"the posterior is improper: column {last} is all zero, and the prior on its weight "
            "is flat. Drop the column, or give that weight a proper prior."
        )
    listed = ", ".join(others[:12]) + f", {len(others) - 12} more" * (len(others) > 12)
    raise ImproperPosteriorError(
        f"the posterior is improper: columns {listed} and {last} are collinear, and the prior on "
        "their weights is flat. Drop one of them, or give those weights a proper prior."
    )


def _find_relation(gram: Gram, source: Source, columns: np.ndarray) -> list[int] | None:
    """Linearly dependent `columns` of [Phi t], in order, if there are any."""
    G = Ball.of(gram.matrix)[np.ix_(columns, columns)]
    for column, square in zip(columns, diagonal(G).entries(), strict=True):
        if square.is_zero():
            return [column]
    try:
        e = balancing_exponents(G)
        with working_precision(MAX_BITS):  # an exact matrix must stay so
            G = G.ldexp(e + e.T)
        suspect = norms(inverse_cholesky(G.floats()).T) > _SUSPECT
    except ImpreciseError:
        return None
    if not suspect.any():
        return None
    # Weights can make columns look alike, but never make them dependent.
    if gram.log_beta is not None and (unweighted := source.unweighted()):
        return _find_relation(unweighted, source, columns)
    if all(entry.is_exact() for entry in G.entries()) and (exact := _exact_relation(G)):
        return list(columns[exact])

    is_target = columns == gram.dim
    for tested, basis in ((suspect & ~is_target, ~suspect & ~is_target), (is_target, ~is_target)):
        with suppress(ImpreciseError):
            for c in _relations_within_rounding(G, tested, basis, is_target):
                coefficients = np.zeros(gram.dim + 1)
                coefficients[columns] = np.ldexp(c, e[:, 0] - e[c != 0].max())
                if _holds_in_every_row(source, coefficients):
                    return list(columns[c != 0])
    return None


def _exact_relation(G: Ball) -> list[int]:
    """Row reduction modulo a large prime, which no conditioning can mislead."""
    parts = (entry.man_exp() for entry in G.entries())
    residues = [int(m) * pow(2, int(e), _PRIME) % _PRIME for m, e in parts]
    reduced, rank = nmod_mat(*G.shape, residues, _PRIME).rref()
    first = next((j for j in range(rank) if reduced[j, j] == 0), rank)
    if first == G.shape[0]:
        return []
    return [*(i for i in range(first) if reduced[i, first] != 0), first]


def _relations_within_rounding(
    G: Ball, tested: np.ndarray, basis: np.ndarray, is_target: np.ndarray
) -> list[Array]:
    """Vectors c with |Z c| at rounding level, from regressing each tested column on the basis."""
    if not tested.any():
        return []
    cross = G[np.ix_(basis, tested)]
    fits = G[np.ix_(basis, basis)].solve(cross).midpoint()
    squares = diagonal(G[np.ix_(tested, tested)] - fits.T @ cross).entries()
    relations = []
    for j, fit, square in zip(np.flatnonzero(tested), fits.floats().T, squares, strict=True):
        c = np.zeros(len(tested))
        c[basis], c[j] = fit, -1
        c[np.abs(c) < 1e-13] = 0
        size = G.floats()[j, j] if is_target[j] else c**2 @ diagonal(G).floats()[:, 0]
        if square < float((2 * ROUNDOFF) ** 2 * size):
            relations.append(c)
    return relations


def _holds_in_every_row(source: Source, c: Array) -> bool:
    """A few huge rows can hide, in a norm, that all the others tell the columns apart."""
    blocks = (part.joined() for chunk in (source.read or list)() for part in chunk.split(1 << 14))
    typical = None
    for Z in blocks:
        sizes = np.abs(Z) @ np.abs(c)
        typical = np.median(sizes) if typical is None and len(Z) else typical
        if (np.abs(Z @ c) > 1e-9 * sizes + 1e-14 * (typical or 0)).any():
            return False
    return True
