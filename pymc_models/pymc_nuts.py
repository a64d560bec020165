"""PyMC's own NUTS, stepped in this process.

`pm.sample` would compile again at every call, and it answers Ctrl-C by starting the next chain.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from arviz_base import from_dict
from pymc.backends.arviz import coords_and_dims_for_inferencedata
from pymc.initial_point import make_initial_point_fn
from pymc.util import get_default_varnames

from pymc_models.nuts import Tally

DRAWS_BETWEEN_REPORTS = 200


class PymcNuts:
    def __init__(self, model: pm.Model) -> None:
        self._model = model
        stored = get_default_varnames(model.unobserved_value_vars, include_transformed=False)
        self._names = [variable.name for variable in stored]
        # These run rarely beside the density, so they are not worth numba's time.
        with pytensor.config.change_flags(mode="FAST_COMPILE"):
            self._start = make_initial_point_fn(model=model, jitter_rvs=set(model.free_RVs))
            self._constrain = model.compile_fn(
                stored, inputs=model.value_vars, on_unused_input="ignore"
            )
            point = self._start(0)
        self._density = model.logp_dlogp_function(ravel_inputs=True, initial_point=point)
        self._density.trust_input = True

    def run(self, draws: int, seed: int, chains: int, tally: Tally) -> Any:
        kept = []
        for rng in np.random.default_rng(seed).spawn(chains):
            for row in self._chain(tally.warm_up, draws, rng):
                kept.append(row)
                if len(kept) % DRAWS_BETWEEN_REPORTS == 0:
                    tally.tell(len(kept))
        columns = (np.array(column) for column in zip(*kept, strict=True))
        diverging, *values = (x.reshape(chains, draws, *x.shape[1:]) for x in columns)
        coords, dims = coords_and_dims_for_inferencedata(self._model)
        groups = {
            "posterior": dict(zip(self._names, values, strict=True)),
            "sample_stats": {"diverging": diverging},
        }
        return from_dict(groups, coords=coords, dims=dims, check_conventions=False)

    def _chain(self, warm_up: int, draws: int, rng: np.random.Generator) -> Iterator[list[Any]]:
        point = self._start(rng.integers(2**30))
        step = pm.NUTS(model=self._model, logp_dlogp_func=self._density, initial_point=point)
        step.setup_chain(rng, warm_up, draws)
        for _ in range(warm_up):
            point, _ = step.step(point)
        step.stop_tuning()
        for _ in range(draws):
            point, [statistics] = step.step(point)
            yield [statistics["diverging"], *self._constrain(point)]
