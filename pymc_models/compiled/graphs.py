"""The graphs that are taken from the PyMC models. Every root is known by its name."""

from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.model.transform.conditioning import remove_value_transforms
from pytensor.graph import graph_replace, rewrite_graph, vectorize_graph

from pymc_models.compiled import Kind
from pymc_models.literal import literal, predictive
from pymc_models.reduced import reduced
from pymc_models.regression import Data

type Graph = dict[str, Any]

# PyMC's checks of parameters are dropped: `Regression` has made them already.
REWRITES = ("canonicalize", "local_remove_check_parameter")


def trace(name: str, kind: Kind, points: tuple[str, ...]) -> Graph:
    """The outputs of one graph, for any data of this kind, batched over the inputs in `points`."""
    # Placeholders, so that nothing about one problem can be built into what serves them all.
    data = {key: np.zeros((1,) * rank, dtype) for key, rank, dtype in kind}
    with pytensor.config.change_flags(floatX="float64"):
        inputs, graph = GRAPHS[name](data, points)
        outputs = rewrite_graph(list(graph.values()), include=REWRITES)
        if points:
            batch = {x: pt.tensor(x.name, shape=(None, *x.type.shape)) for x in inputs}
            outputs = rewrite_graph(vectorize_graph(outputs, batch), include=REWRITES)
    return dict(zip(graph, outputs, strict=True))


def literal_density(data: Data, points: tuple[str, ...]) -> tuple[list[Any], Graph]:
    """The literal model's log-density, as a density of w and sigma."""
    model = remove_value_transforms(literal(data))
    w, sigma = pt.vector("w"), pt.scalar("sigma")
    values = {"w": w, "sigma": sigma, "sigma_squared": sigma**2, "log_sigma": pt.log(sigma)}
    if "flat" in data:
        values |= {"w_flat": w[model["flat"]], "w_proper": w[model["proper"]]}
    replacements = {x: values[x.name] for x in model.value_vars}
    density = graph_replace(model.logp(), replacements)
    for value in replacements.values():
        if value.ndim == 0:
            density += pt.log(pt.grad(value, sigma))
    return [w, sigma], {"density": density}


def reduced_density(data: Data, points: tuple[str, ...]) -> tuple[list[Any], Graph]:
    """The reduced model's log-density, and its gradient under each coordinate's name."""
    model = reduced(data)
    density = model.logp()
    return [], {"density": density} | {x.name: pt.grad(density, x) for x in model.value_vars}


def constrain(data: Data, points: tuple[str, ...]) -> tuple[list[Any], Graph]:
    """w and sigma from the reduced model's coordinates."""
    model = reduced(data)
    outputs = model.replace_rvs_by_values(model.deterministics)
    graph = {x.name: value for x, value in zip(model.deterministics, outputs, strict=True)}
    if "sigma" in graph:
        graph["sigma_slope"] = pt.grad(graph["sigma"], model.rvs_to_values[model["v"]])
    return model.value_vars, graph


def forward(data: Data, points: tuple[str, ...]) -> tuple[list[Any], Graph]:
    """Forward sampling: the model's random graph, with posterior draws in place of w and sigma."""
    model = predictive(data, sigma_is_drawn="sigma" in points)
    drawn = {model[name]: model[name].type(name) for name in points if name in model}
    names = [name for name in ("f_star", "t_star") if name in model]
    outputs = graph_replace([model[name] for name in names], drawn, strict=False)
    return list(drawn.values()), dict(zip(names, outputs, strict=True))


GRAPHS = {graph.__name__: graph for graph in (literal_density, reduced_density, constrain, forward)}
