"""Draws in the one layout that the checks use."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]

MAX_WEIGHTS = 1000
MAX_VALUES = 200_000_000  # draws times weights, held at once


@dataclass(frozen=True)
class Draws:
    w: Array  # (chain, draw, weight)
    sigma: Array | None = None  # (chain, draw)
    f_star: Array | None = None  # (chain, draw, point)
    t_star: Array | None = None
    diverging: NDArray[np.bool_] | None = None

    @property
    def chains(self) -> int:
        return int(self.w.shape[0])

    @property
    def total(self) -> int:
        return int(self.w.shape[0] * self.w.shape[1])

    def invalid(self, largest: Array | float = np.inf) -> str | None:
        """What makes these draws impossible, if anything does; `largest` bounds each |weight|."""
        for name in ("w", "sigma", "f_star", "t_star"):
            values = getattr(self, name)
            if values is not None and not np.isfinite(values).all():
                bad = ~np.isfinite(values).reshape(*values.shape[:2], -1).all(axis=2)
                return _located(f"{name} is NaN or infinite", bad)
        if self.sigma is not None and (self.sigma <= 0).any():
            return _located("sigma is not positive", self.sigma <= 0)
        if (far := np.abs(self.w) > largest).any():
            return _located(f"w has blown up, to {np.abs(self.w[far]).max():.3g},", far.any(axis=2))
        return None

    def first(self, total: int) -> Self:
        """The start of each chain, about `total` draws in all."""
        length = max(1, total // self.chains)
        if length >= self.w.shape[1]:
            return self
        return replace(self, **{k: a[:, :length] for k, a in vars(self).items() if a is not None})

    def to_datatree(self, names: tuple[str, ...], Phi_star: Array | None) -> Any:
        import xarray as xr

        def group(labels: dict[str, Any], **variables: Any) -> Any:
            present = {
                name: (("chain", "draw", *labels)[: values.ndim], values)
                for name, values in variables.items()
                if values is not None
            }
            steps = {"chain": np.arange(self.chains), "draw": np.arange(self.w.shape[1])}
            return xr.Dataset(present, coords=steps | labels)

        groups = {"posterior": group({"weight": list(names)}, w=self.w, sigma=self.sigma)}
        if self.diverging is not None:
            groups["sample_stats"] = group({}, diverging=self.diverging)
        if Phi_star is not None and (self.f_star is not None or self.t_star is not None):
            points = {"point": np.arange(len(Phi_star))}
            groups["predictions"] = group(points, f_star=self.f_star, t_star=self.t_star)
            groups["constant_data"] = xr.Dataset({"Phi_star": (("point", "weight"), Phi_star)})
        return xr.DataTree.from_dict(groups)


def _located(what: str, bad: NDArray[np.bool_]) -> str:
    chain, draw = np.argwhere(bad)[0]
    return f"{what} in {bad.sum():,} of {bad.size:,} draws, first in chain {chain}, draw {draw}"
