"""The result of holding draws, or a model's density, against an exact posterior."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from conjucheck.result import Result

if TYPE_CHECKING:
    import closed_form as cf
    from conjucheck.problem import Problem

type Array = NDArray[np.float64]


@dataclass(frozen=True)
class Comparison:
    """One summary of the draws beside its exact value."""

    kind: str  # "mean", "sd" or "correlation"; "median" and "spread" where moments do not exist
    name: str  # "w[0]", "sigma", "f_*[2]", "t_*[2]", or "w[0], w[1]" for a correlation
    exact: float
    sampled: float
    standard_error: float
    z: float


@dataclass(frozen=True)
class Bounds:
    """The largest errors that the draws leave open, with 99% simultaneous confidence."""

    mean: float  # in exact sds
    sd: float  # relative
    correlation: float  # absolute


@dataclass(frozen=True)
class Health:
    """ArviZ's diagnostics, one entry for each name."""

    names: tuple[str, ...]
    r_hat: Array
    ess_bulk: Array
    ess_tail: Array
    divergences: int | None  # None if the draws do not record them
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class PosteriorResult(Result):
    kind: ClassVar[str] = "posterior"

    exact: cf.Gaussian | cf.NormalInverseGamma
    names: tuple[str, ...]  # of the weights
    problem: Problem | None = None  # None when draws were held against a bare distribution
    sampler: str = ""
    tolerance: float | None = None
    false_alarm: float | None = None
    # The rest stays empty when the verdict needed no draw, as for a model with a wrong density.
    comparisons: tuple[Comparison, ...] = ()  # worst first
    bounds: Bounds | None = None
    health: Health | None = None
    draws_used: int = 0
    draws: Any = None  # a DataTree; see docs/results.md
    sampled_cov: Array | None = None  # of the weights, over every draw used
