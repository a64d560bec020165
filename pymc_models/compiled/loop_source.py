"""The reduced model's graph as loops over pointers, with the signature that nutpie calls.

Every value in that graph is a number, a vector of length D or a D x D matrix of data. The loops
allocate nothing and call neither Python nor BLAS, so their machine code stands alone.
"""

from typing import Any

import pytensor.scalar as ps
from pytensor.graph.traversal import graph_inputs, toposort
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Dot, Sum

from pymc_models.compiled.graphs import Graph
from pymc_models.compiled.numpy_source import elementwise, number_in

EACH = "for i in range(D):"


def write(graph: Graph, data_names: list[str]) -> str:
    """`function(dim, x, gradient, density, data)`, where x is z and then v if the model has it."""
    outputs = list(graph.values())
    lines = ["def function(dim, x, gradient, density, data):", f"D = dim - {int('v' in graph)}"]
    lines += [f"{name} = data[{position}]" for position, name in enumerate(data_names)]

    # The source of each value's element: [i] of a vector, and [i, j] or [j, i] of a matrix.
    element = {root: _root(root) for root in graph_inputs(outputs)}
    for number, node in enumerate(toposort(outputs)):
        [output], arguments = node.outputs, [element[x] for x in node.inputs]
        if isinstance(node.op, DimShuffle):
            transposes = _rank(output) == 2 and node.op.is_matrix_transpose
            element[output] = _swapped(arguments[0]) if transposes else arguments[0]
            continue
        element[output] = f"x{number}[i]" if _rank(output) else f"x{number}"
        if _rank(output):
            lines.append(f"x{number} = stack_vector(D)")
        lines += _statements(node, element[output], arguments)

    lines += [f"{EACH} gradient[i] = {element[graph['z']]}"]
    lines += [f"gradient[D] = {element[graph['v']]}"] if "v" in graph else []
    lines += [f"density[0] = {element[graph['density']]}", "finite = np.isfinite(density[0])"]
    lines += ["for i in range(dim): finite &= np.isfinite(gradient[i])"]
    # A positive status is a point that nutpie rejects and recovers from.
    return "\n    ".join([*lines, "return 0 if finite else 3\n"])


def _statements(node: Any, out: str, arguments: list[str]) -> list[str]:
    ranks = [_rank(x) for x in [*node.inputs, *node.outputs]]
    match node.op, ranks:
        case Elemwise(scalar_op=operation), [*_, 0 | 1 as rank]:
            is_fill = isinstance(operation, ps.Second)
            assignment = f"{out} = {arguments[1] if is_fill else elementwise(operation, arguments)}"
            return [f"{EACH} {assignment}" if rank else assignment]
        case Sum(), [1, 0]:
            return [f"{out} = 0.0", f"{EACH} {out} += {arguments[0]}"]
        case Dot(), [2, 1, 1]:
            # Either way round, the inner loop runs along the matrix's memory.
            product = f"{arguments[0]} * {_swapped(arguments[1])}"
            if "i * D + j" in product:
                inner = f"    for j in range(D): total += {product}"
                return [EACH, "    total = 0.0", inner, f"    {out} = total"]
            return [f"{EACH} {out} = 0.0", "for j in range(D):", f"    {EACH} {out} += {product}"]
    raise NotImplementedError(f"No loop is known for PyTensor's {node.op} on ranks {ranks}.")


def _root(variable: Any) -> str:
    coordinates = {"z": "x[i]", "v": "x[D]"}
    index = ("0", "i", "i * D + j")[_rank(variable)]
    return number_in(variable) or coordinates.get(variable.name, f"{variable.name}[{index}]")


def _rank(variable: Any) -> int:
    return sum(length != 1 for length in variable.type.shape)


def _swapped(element: str) -> str:
    name, bracket, index = element.partition("[")
    return name + bracket + index.translate(str.maketrans("ij", "ji"))
