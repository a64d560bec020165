"""nutpie's NUTS on a compiled density, without the slow imports of nutpie's Python layer."""

import importlib.machinery
import importlib.util
import os
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from arro3.core import list_flatten
from numpy.typing import NDArray

from pymc_models.compiled.machine_code import Target, copy_address
from pymc_models.regression import Array

type Progress = Callable[[int], object]

WARM_UP = 100
START_SPREAD = 2.0  # in posterior sds
POLL_SECONDS = 0.1


class Tally:
    """Passes on to `progress` how many draws were kept since it was last told."""

    def __init__(self, progress: Progress | None, warm_up: int) -> None:
        self._progress, self.warm_up = progress, warm_up
        self._seen = self._told = 0

    def watch(self, chains: list[Any]) -> None:
        """For nutpie's thread, which would swallow an error: `progress` runs in the caller's."""
        self._seen = sum(max(chain.finished_draws - self.warm_up, 0) for chain in chains)

    def tell(self, total: int | None = None) -> None:
        total = self._seen if total is None else total
        if self._progress is not None and total > self._told:
            self._progress(total - self._told)
            self._told = total


def wait(finish: Callable[[float], Any], cancel: Callable[[], object], tally: Tally) -> Any:
    """What `finish` returns once it stops timing out. Any error, Ctrl-C too, ends the chains."""
    try:
        while True:
            try:
                return finish(POLL_SECONDS)
            except TimeoutError:
                pass
            tally.tell()
    except BaseException:
        cancel()
        raise


def cores(chains: int) -> int:
    return min(chains, os.cpu_count() or 1)


def run(
    target: Target, draws: int, seed: int, chains: int, progress: Progress | None
) -> tuple[Array, NDArray[np.bool_]]:
    """Draws as (chain, draw, coordinate) after the warm-up, and which of them diverged."""
    lib, dim = _extension(), target.dim

    def start(chain_seed: int) -> Array:
        return START_SPREAD * np.random.default_rng(chain_seed).standard_normal(dim)

    sizes = {"coordinate": dim}
    model = lib.PyMcModel(
        lib.LogpFunc(target.address, target.data_address, target),
        lib.ExpandFunc(dim, dim, copy_address(), target.data_address, target),
        lib.PyVariable.new_variables(["x"], ["float64"], [(dim,)], sizes, {"x": ["coordinate"]}),
        dim,
        sizes,
        {},
        start,
        None,
    )
    settings = lib.PyNutsSettings.Diag(seed)
    settings.update(
        {
            "num_tune": WARM_UP,
            "num_draws": draws,
            "num_chains": chains,
            # Longer steps give more effective draws of squares, but suit few dimensions badly.
            "target_accept": 0.8 if dim < 6 else 0.7,
        }
    )
    tally = Tally(progress, WARM_UP)
    sampler = lib.PySampler.from_pymc(
        settings,
        cores(chains),
        model,
        lib.ProgressType.none(),
        progress and tally.watch,
        int(1000 * POLL_SECONDS),
        lib.PyStorage.arrow(),
    )
    wait(sampler.wait, sampler.abort, tally)
    tally.tell(chains * draws)
    traces, statistics = sampler.take_results().get_arrow_trace()
    x = [_flatten(trace.column("x")).reshape(-1, dim)[WARM_UP:] for trace in traces]
    diverging = [chain.column("diverging").to_numpy()[WARM_UP:] for chain in statistics]
    return np.stack(x), np.stack(diverging)


def _flatten(column: Any) -> Array:
    values: Array = list_flatten(column).to_numpy()
    return values


@cache
def _extension() -> Any:
    """nutpie's compiled core. A later `import nutpie` finds it in place and shares it."""
    name = "nutpie._lib"
    if name not in sys.modules:
        package: Any = importlib.util.find_spec("nutpie")
        spec: Any = importlib.machinery.PathFinder.find_spec(
            name, package.submodule_search_locations
        )
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]
