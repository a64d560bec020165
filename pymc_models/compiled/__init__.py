"""Functions made from the PyMC models' own graphs, once, for every N and D and every process.

    graphs        which graphs are taken from the models (the only step that imports PyMC)
    numpy_source  a graph as NumPy code, for work on batches
    loop_source   a graph as plain loops, which numba turns into machine code for NUTS
    store         both kept on disk

PyTensor's own backends would need PyMC and a rebuilt graph in every process: seconds, where the
sampling takes tenths.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from pymc_models.compiled import machine_code, runtime
from pymc_models.compiled.store import stored
from pymc_models.regression import Array, Data

# The name, rank and type of each array: all that a model's graph depends on.
type Kind = tuple[tuple[str, int, str], ...]


def kind_of(data: Data) -> Kind:
    return tuple(sorted((name, array.ndim, array.dtype.name) for name, array in data.items()))


def batched(graph: str, data: Data, **points: Any) -> dict[str, Array]:
    """Evaluate the graph that `graphs.<graph>` takes from a model, at a batch of points."""
    with np.errstate(all="ignore"):  # as in PyTensor, both branches of a switch are computed
        return _numpy_function(graph, kind_of(data), tuple(points))(**data, **points)


def nuts_target(data: Data) -> machine_code.Target:
    """The reduced model's log-density and gradient, bound to these arrays."""
    kind = kind_of(data)
    arrays = [data[name] for name, _, _ in kind]
    return machine_code.Target(_density_address(kind), len(data["centre"]) + ("nu" in data), arrays)


@cache
def _numpy_function(
    graph: str, kind: Kind, points: tuple[str, ...]
) -> Callable[..., dict[str, Array]]:
    def build() -> bytes:
        from pymc_models.compiled import graphs, numpy_source

        return numpy_source.write(graphs.trace(graph, kind, points)).encode()

    namespace: dict[str, Any] = {"np": np, "runtime": runtime}
    exec(compile(stored(graph, (kind, points), build), f"<{graph}>", "exec"), namespace)
    function: Callable[..., dict[str, Array]] = namespace["function"]
    return function


@cache
def _density_address(kind: Kind) -> int:
    def write() -> str:
        from pymc_models.compiled import graphs, loop_source

        names = [name for name, _, _ in kind]
        return loop_source.write(graphs.trace("reduced_density", kind, ()), names)

    return machine_code.address("reduced_density", kind, write, machine_code.DENSITY_SIGNATURE)
