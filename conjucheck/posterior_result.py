"""The result of holding draws, or a model's density, against an exact posterior."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from conjucheck import text
from conjucheck.judge.bounds import Bounds
from conjucheck.judge.health import Health
from conjucheck.result import Result

if TYPE_CHECKING:
    import closed_form as cf
    from conjucheck.problem import Problem

__all__ = ["Bounds", "Comparison", "Health", "PosteriorResult", "Stage"]

type Array = NDArray[np.float64]

_ROWS_SHOWN = {"weights": 12, "correlation": 2, "predictions": 4}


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
class Stage:
    """One round of fresh draws."""

    seeds: tuple[int, ...]  # one for each call of the sampler
    draws: int
    p_value: float  # over all comparisons together
    suspicious: bool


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
    stages: tuple[Stage, ...] = ()
    p_value: float | None = None  # of all the draws together
    draws_used: int = 0
    draws_needed: int | None = None  # for a pass, where too few draws are what stands in its way
    sampled_cov: Array | None = None  # of the weights, over every draw used
    make_draws: Callable[[], Any] | None = None

    @cached_property
    def draws(self) -> Any:
        """The latest draws as a DataTree, or None. A long run keeps only a part."""
        return self.make_draws() if self.make_draws else None

    def evidence_dict(self) -> dict[str, Any]:
        means = self.exact.mean if self.exact.has_moment(1) else np.full(len(self.names), np.nan)
        weights = zip(self.names, means, self.exact.sd, strict=True)
        return {
            "rows_used": len(self.problem.t) if self.problem else None,
            "rows_dropped": self.problem.rows_dropped if self.problem else None,
            "weights": [{"name": name, "mean": mean, "sd": sd} for name, mean, sd in weights],
            "sampler": self.sampler,
            "tolerance": self.tolerance,
            "false_alarm": self.false_alarm,
            "p_value": self.p_value,
            "bounds": self.bounds,
            "draws_used": self.draws_used,
            "draws_needed": self.draws_needed,
            "stages": self.stages,
            "health": self.health,
            "comparisons": self.comparisons,
        }

    def evidence_text(self) -> str:
        parts = []
        if shown := self._shown():
            rows = [[c.kind, c.name, *_figures(c), f"{c.z:+.1f}"] for c in shown]
            header = ["", "", "exact", "sampled", "standard error", "z"]
            parts.append(text.table(header, rows, left=2))
            if len(shown) < len(self.comparisons):
                parts.append("(the largest |z| of each kind; the report lists more)")
        if health := self.health:
            by = f" from {self.sampler}" if self.sampler else ""
            read = f" on {health.draws_read:,}" if health.draws_read < self.draws_used - 1 else ""
            diverged = health.divergences
            parts += [
                "",
                f"{text.counted(self.draws_used, 'draw')}{by}. ArviZ{read}: "
                f"R-hat <= {health.r_hat.max():.3f}, bulk ESS >= {health.ess_bulk.min():,.0f}, "
                f"tail ESS >= {health.ess_tail.min():,.0f}"
                + ("." if diverged is None else f", {text.counted(diverged, 'divergence')}."),
            ]
        return "\n".join(parts)

    def _shown(self) -> list[Comparison]:
        """The worst few of each group, in reading order."""
        order = {name: i for i, name in enumerate(self.names)}
        groups: dict[str, list[Comparison]] = {group: [] for group in _ROWS_SHOWN}
        for c in self.comparisons:
            predicted = c.name.startswith(("f_*[", "t_*[")) and c.name not in order
            group = c.kind if c.kind in groups else "predictions" if predicted else "weights"
            twin = predicted and any(
                (c.kind, c.name[0]) == (other.kind, other.name[0]) for other in groups[group]
            )
            if not twin and len(groups[group]) < _ROWS_SHOWN[group]:
                groups[group].append(c)
        return [
            c
            for group in groups.values()
            for c in sorted(group, key=lambda c: (order.get(c.name, len(order)), c.name, c.kind))
        ]


def _figures(c: Comparison) -> list[str]:
    """Both values to the digit at which Monte Carlo error sets in."""
    size = max(abs(c.exact), abs(c.sampled), c.standard_error)
    if not 0 < c.standard_error <= size < math.inf:
        return [f"{c.exact:.6g}", f"{c.sampled:.6g}", f"{c.standard_error:.2g}"]
    last = math.floor(math.log10(c.standard_error)) - 1
    if last >= -9 and size < 1e9:
        return [f"{x:.{max(0, -last)}f}" for x in (c.exact, c.sampled, c.standard_error)]
    digits = min(16, math.floor(math.log10(size)) - last)
    return [f"{c.exact:.{digits}e}", f"{c.sampled:.{digits}e}", f"{c.standard_error:.1e}"]
