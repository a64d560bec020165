"""Posterior and predictive draws for a regression."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from pymc_models import agreement, compiled, rounding
from pymc_models import nuts as nutpie_nuts
from pymc_models.model_sampler import NUTS_NAMES, ModelSampler, require_choice, require_sizes
from pymc_models.nuts import Progress
from pymc_models.reduction import reduce
from pymc_models.regression import Array, Data, Regression

if TYPE_CHECKING:
    import pymc as pm
    from xarray import DataTree

BATCH_ELEMENTS = 2**20  # in each temporary array of the literal density


def literal_model(regression: Regression) -> pm.Model:
    """The textbook model, with "w", "sigma" where the noise is unknown, and the observed "t"."""
    from pymc_models.literal import literal

    return literal(regression.data)


def reduced_model(regression: Regression) -> pm.Model:
    """The same posterior of "w" and "sigma", at a cost that does not grow with N."""
    from pymc_models.reduced import reduced

    return reduced(reduce(regression.data).data)


class Sampler:
    """NUTS on a regression. Raises DensityMismatch unless its two models agree.

    `rounding` estimates how far float64 moves a draw, in posterior sds along the thinnest
    direction. Draws say nothing about errors smaller than that.
    """

    def __init__(
        self, regression: Regression, *, model: str = "reduced", nuts: str = "nutpie"
    ) -> None:
        require_choice("model", model, "reduced", "literal")
        require_choice("nuts", nuts, *NUTS_NAMES)
        self.description = f"{NUTS_NAMES[nuts]} on the {model} model"
        self._regression, self._reduction = regression, reduce(regression.data)
        self._reduced_data = self._reduction.data
        self._noise_is_known = regression.noise is not None
        self._target = compiled.nuts_target(self._reduced_data)
        agreement.confirm(
            regression.data,
            self._reduction,
            lambda points: self._target.evaluate(points)[0],
            self._constrain,
            self._literal_density,
        )
        self.rounding = rounding.draw_error(regression.data, self._reduction)
        self._model_sampler = None
        if (model, nuts) != ("reduced", "nutpie"):
            build = literal_model if model == "literal" else reduced_model
            self._model_sampler = ModelSampler(build(regression), nuts=nuts)

    def log_density(self, w: ArrayLike, sigma: ArrayLike | None = None) -> tuple[Array, Array]:
        """The literal model's log-density in (w, sigma), and a bound on each value's rounding.

        At a point beyond float64's range, the bound is infinite and the value means nothing.
        """
        w, D = np.asarray(w, dtype=float), self._regression.dim
        if w.shape[-1:] != (D,):
            raise ValueError(f"w must have shape (..., {D}), got {w.shape}.")
        if (sigma is None) != self._noise_is_known:
            raise ValueError("sigma must be given if the noise is unknown, and only then.")
        batch = w.shape[:-1]
        sigma = np.broadcast_to(np.asarray(1 if sigma is None else sigma, float), batch).ravel()
        if not (sigma > 0).all():
            raise ValueError(f"sigma must be positive, got {sigma.min()}.")
        w = w.reshape(-1, D)
        with np.errstate(all="ignore"):
            bounds = rounding.density_bounds(self._regression.data, self._reduction, w, sigma)
        values, in_range = np.zeros(len(w)), np.isfinite(bounds)
        values[in_range] = self._literal_density(w[in_range], sigma[in_range])
        return values.reshape(batch), bounds.reshape(batch)

    def sample(
        self, draws: int, seed: int, *, chains: int = 4, progress: Progress | None = None
    ) -> DataTree:
        """`draws` for each chain, after a new warm-up. `progress` gets each count of new draws."""
        require_sizes(draws, seed, chains)
        nuts_seed, forward_seed = np.random.SeedSequence(seed).generate_state(2, np.uint64).tolist()
        names = ["w"] if self._noise_is_known else ["w", "sigma"]
        if self._model_sampler is None:
            x, diverging = nutpie_nuts.run(self._target, draws, nuts_seed, chains, progress)
            found = self._constrain(x.reshape(chains * draws, -1))
        else:
            tree = self._model_sampler.sample(draws, nuts_seed, chains=chains, progress=progress)
            found = {name: np.concatenate(tree["posterior"][name].to_numpy()) for name in names}
            diverging = tree["sample_stats"]["diverging"].to_numpy()
        groups: dict[str, Data] = {
            "posterior": {name: found[name] for name in names},
            "sample_stats": {"diverging": diverging.ravel()},
        }
        if data_star := self._regression.data_star:
            rng = np.random.default_rng(forward_seed)
            groups["predictions"] = compiled.batched(
                "forward", data_star, **groups["posterior"], rng=rng
            )
        given = self._regression.names
        labels = np.arange(self._regression.dim) if given is None else list(given)
        return _tree(groups, chains, draws, labels)

    def _constrain(self, x: Array) -> dict[str, Array]:
        coordinates = {"z": x} if self._noise_is_known else {"z": x[:, :-1], "v": x[:, -1]}
        return compiled.batched("constrain", self._reduced_data, **coordinates)

    def _literal_density(self, w: Array, sigma: Array) -> Array:
        data, densities = self._regression.data, np.empty(len(w))
        N, D = data["Phi"].shape
        # With a known noise, the points share one factorisation of the prior.
        step = max(4, BATCH_ELEMENTS // (N + (D if self._noise_is_known else D * D)))
        for start in range(0, len(w), step):
            batch = slice(start, start + step)
            found = compiled.batched("literal_density", data, w=w[batch], sigma=sigma[batch])
            densities[batch] = found["density"]
        return densities


def _tree(groups: dict[str, Data], chains: int, draws: int, names: ArrayLike) -> DataTree:
    """ArviZ's layout, from arrays that hold one chain after another along their first axis."""
    from xarray import Coordinates, Dataset, DataTree

    index = Coordinates({"chain": np.arange(chains), "draw": np.arange(draws)})
    children = {}
    for group, arrays in groups.items():
        dims = ("chain", "draw", "weight" if group == "posterior" else "point")
        variables = {
            name: (dims[: array.ndim + 1], array.reshape(chains, draws, *array.shape[1:]))
            for name, array in arrays.items()
        }
        coords = index.assign(weight=names) if group == "posterior" else index
        children[group] = DataTree(Dataset(variables, coords=coords))
    return DataTree(children=children)
