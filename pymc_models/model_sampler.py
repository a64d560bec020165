"""NUTS on any PyMC model, through the libraries' own compilers."""

from __future__ import annotations

from numbers import Integral
from typing import TYPE_CHECKING, Any

from pymc_models.nuts import Progress, Tally, cores, wait

if TYPE_CHECKING:
    import pymc as pm
    from xarray import DataTree

NUTS_NAMES = {"nutpie": "nutpie's NUTS", "pymc": "PyMC's NUTS"}
WARM_UP = 1000


class ModelSampler:
    """Compiles `pm_model` at the first call of `sample`, and once only."""

    def __init__(self, pm_model: pm.Model, *, nuts: str = "nutpie") -> None:
        require_choice("nuts", nuts, *NUTS_NAMES)
        if discrete := [variable.name for variable in pm_model.discrete_value_vars]:
            raise ValueError(f"pm_model must be continuous for NUTS, but has discrete {discrete}.")
        self.description = f"{NUTS_NAMES[nuts]} on the given model"
        self._model, self._nuts = pm_model, nuts
        self._compiled: Any = None

    def sample(
        self, draws: int, seed: int, *, chains: int = 4, progress: Progress | None = None
    ) -> DataTree:
        """`draws` for each chain, after a new warm-up. `progress` gets each count of new draws."""
        require_sizes(draws, seed, chains)
        run = self._with_nutpie if self._nuts == "nutpie" else self._with_pymc
        tally = Tally(progress, WARM_UP)
        tree: DataTree = run(int(draws), int(seed), int(chains), tally)
        tally.tell(chains * draws)
        return tree

    def _with_nutpie(self, draws: int, seed: int, chains: int, tally: Tally) -> Any:
        import nutpie
        import pytensor

        # nutpie compiles the density for numba itself. The starting point is not worth that time.
        with pytensor.config.change_flags(mode="FAST_COMPILE"):
            self._compiled = self._compiled or nutpie.compile_pymc_model(self._model)
        running = nutpie.sample(
            self._compiled,
            draws=draws,
            tune=WARM_UP,
            chains=chains,
            cores=cores(chains),
            seed=seed,
            adaptation="low_rank",  # the weights of a regression are rarely uncorrelated
            save_warmup=False,
            progress_bar=False,
            progress_callback=tally.watch,
            blocking=False,
        )
        return wait(lambda seconds: running.wait(timeout=seconds), running.cancel, tally)

    def _with_pymc(self, draws: int, seed: int, chains: int, tally: Tally) -> Any:
        from pymc_models.pymc_nuts import PymcNuts

        self._compiled = self._compiled or PymcNuts(self._model)
        return self._compiled.run(draws, seed, chains, tally)


def require_choice(argument: str, value: str, *choices: str) -> None:
    if value not in choices:
        raise ValueError(f"{argument} must be {' or '.join(map(repr, choices))}, got {value!r}.")


def require_sizes(draws: int, seed: int, chains: int) -> None:
    for argument, value, least in (("draws", draws, 1), ("seed", seed, 0), ("chains", chains, 1)):
        if not isinstance(value, Integral) or not least <= int(value) < 2**64:
            raise ValueError(
                f"{argument} must be an integer from {least} to 2^64 - 1, got {value!r}."
            )
