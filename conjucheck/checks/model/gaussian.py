"""The exact posterior of any PyMC model that is Gaussian in its free variables."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import linalg

import closed_form as cf
from conjucheck.checks.model.density import (
    Conditional,
    Density,
    NotGaussianError,
    element_names,
    listed,
)
from conjucheck.checks.model.forms import Array
from conjucheck.checks.model.quadratic import ImproperError, Quadratic

_TERMS_SHOWN = 6


def exact(model: Any) -> cf.Gaussian:
    """The posterior of a model whose log-density is quadratic in its free variables.

    Its `names` are like "mu", "beta[0]" and "B[0,1]", in the order of `model.free_RVs`. A
    ZeroSumNormal goes without the last element of each zero-sum axis, which the others fix.

    Gaussianity is read from the graph and never from sample points. Any other model raises
    `NotGaussianError`, a ValueError that names the terms at fault.
    """
    conditional = Conditional(Density(model), {})
    _require_gaussian(conditional)
    names, restated = _coordinates(conditional)
    try:
        mode, R = Quadratic.total(conditional.quadratics.values(), conditional.dim).solve()
    except ImproperError as error:
        share = np.abs(error.direction)
        loose = [name for name, part in zip(names, share, strict=True) if part > share.max() / 100]
        along = listed(loose) if len(loose) == 1 else f"a combination of {listed(loose)}"
        raise NotGaussianError(
            f"model: the posterior is improper, or too nearly so for float64: nothing pins down "
            f"{along}. Give it a proper prior.",
            list(dict.fromkeys(name.partition("[")[0] for name in loose)),
        ) from None
    for span, M in restated:
        mode[span], R[:, span] = M @ mode[span], linalg.solve(M.T, R[:, span].T).T
    return cf.Gaussian.from_precision_factor(mode, R, names)


def _require_gaussian(conditional: Conditional) -> None:
    if broken := list(conditional.broken):
        reasons = [conditional.explain(term) for term in broken[:_TERMS_SHOWN]]
        if len(broken) > _TERMS_SHOWN:
            reasons.append(f"and {len(broken) - _TERMS_SHOWN:,} more terms")
        scales = [
            culprits[0].name
            for term in broken
            if len(culprits := conditional.culprits(term)) == 1
            and culprits[0].size == 1
            and culprits[0].name != term.name
        ]
        hint = (
            f"\nTo hold a scale fixed, use pm.do(model, {{{scales[0]!r}: value}})."
            if scales
            else ""
        )
        raise NotGaussianError(
            "model: its log-density is not quadratic in the free variables, so it has no conjugate "
            "Gaussian posterior:" + "".join(f"\n  - {reason}" for reason in reasons) + hint,
            [term.name for term in broken],
        )
    for term in conditional.not_finite:
        raise NotGaussianError(
            f"model: {term} is not finite. Look for a scale that is not positive, a covariance "
            "that is not positive definite, or a NaN in its data.",
            [term.name],
        )


def _coordinates(conditional: Conditional) -> tuple[list[str], list[tuple[slice, Array]]]:
    """The elements to report and, for each transformed variable, their matrix in its values."""
    names, restated = [], []
    for variable, start in zip(conditional.free, conditional.starts, strict=False):
        names += element_names(variable.name, variable.shape)
        if variable.transform is None:
            continue
        (graph,) = conditional.density.in_values([variable.rv])
        rows = conditional.affine_rows(graph)
        kept = conditional.values[graph].positions()[tuple(map(slice, variable.shape))].ravel()
        own = slice(start, start + variable.size)
        if rows is None or np.count_nonzero(rows) != np.count_nonzero(rows[:, own]):
            raise NotGaussianError(
                f"model: {variable.name!r} goes through the {variable.transform} transform, which "
                "is not linear, so its posterior is not Gaussian.",
                [variable.name],
            )
        restated.append((slice(start - 1, start - 1 + variable.size), rows[kept, own]))
    return names, restated
