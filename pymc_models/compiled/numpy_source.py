"""A PyTensor graph as the source of a NumPy function, one line for each operation."""

from typing import Any

import pytensor.scalar as ps
from pytensor.graph import Constant
from pytensor.graph.traversal import graph_inputs, toposort
from pytensor.tensor import basic, elemwise, linalg, math, subtensor
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.random.basic import NormalRV
from pytensor.tensor.random.type import RandomGeneratorType
from pytensor.tensor.shape import Shape, Shape_i
from pytensor.tensor.type_other import NoneTypeT

from pymc_models.compiled.graphs import Graph


def write(graph: Graph) -> str:
    """`function(...)` takes the graph's roots by name and returns its outputs as a dict."""
    outputs = list(graph.values())
    names = {root: _root(root) for root in graph_inputs(outputs)}
    parameters = {name for root, name in names.items() if not isinstance(root, Constant)}
    lines = [f"def function({', '.join(sorted(parameters))}, **unused):"]
    for number, node in enumerate(toposort(outputs)):
        arguments = [names[x] for x in node.inputs]
        if isinstance(node.op, elemwise.Elemwise):  # NumPy is quicker with plain numbers
            arguments = [number_in(x) or names[x] for x in node.inputs]
        names[node.outputs[-1]] = f"x{number}"
        lines.append(f"x{number} = {_expression(node, arguments)}")
    returned = ", ".join(f"{key!r}: {names[output]}" for key, output in graph.items())
    return "\n    ".join([*lines, f"return {{{returned}}}\n"])


def number_in(variable: Any) -> str | None:
    """The source of a constant that holds one number."""
    if isinstance(variable, Constant) and variable.data.size == 1:
        return f"({variable.data.item()!r})".replace("inf", "np.inf").replace("nan", "np.nan")
    return None


def elementwise(operation: Any, arguments: list[str]) -> str:
    """The source of a scalar operation, good for numbers and for arrays."""
    match operation:
        case ps.Add():
            return " + ".join(arguments)
        case ps.Mul():
            return " * ".join(arguments)
        case ps.Second():
            return "np.broadcast_arrays({}, {})[1]".format(*arguments)
        case ps.Cast():
            return f"np.{operation.o_type.dtype}({arguments[0]})"
        case ps.GammaLn():
            return f"runtime.gammaln({arguments[0]})"
    return f"np.{operation.nfunc_spec[0]}({', '.join(arguments)})"


def _root(variable: Any) -> str:
    if isinstance(variable.type, RandomGeneratorType):
        return "rng"
    if isinstance(variable.type, NoneTypeT):
        return "None"
    if isinstance(variable, Constant):
        values = repr(variable.data.tolist()).replace("inf", "np.inf").replace("nan", "np.nan")
        return f"np.array({values}, {variable.data.dtype.name!r})"
    return str(variable.name)


def _expression(node: Any, arguments: list[str]) -> str:
    x, rest = arguments[0], arguments[1:]
    # NumPy's linear algebra loops over leading axes by itself, which is all that Blockwise adds.
    match op := node.op.core_op if isinstance(node.op, Blockwise) else node.op:
        case elemwise.Elemwise():
            return elementwise(op.scalar_op, arguments)
        case elemwise.DimShuffle():
            moved = f"np.transpose({x}, {[*op.shuffle, *op.drop]})"
            index = [":" if axis != "x" else "None" for axis in op.new_order] + ["0"] * len(op.drop)
            return f"{moved}[{', '.join(index) or '()'}]"
        case math.Sum():
            return f"np.sum({x}, axis={op.axis})"
        case math.All():
            return f"np.all({x}, axis={op.axis})"
        case math.Dot():
            return f"runtime.matmul({x}, {rest[0]})"
        case Shape():
            return f"np.array(np.shape({x}))"
        case Shape_i():
            return f"np.int64(np.shape({x})[{op.i}])"
        case basic.Alloc():
            return f"np.broadcast_to({x}, [{', '.join(rest)}])"
        case basic.Join():
            return f"np.concatenate([{', '.join(arguments)}], axis={op.axis})"
        case basic.ExtractDiag():
            return f"np.diagonal({x}, {op.offset}, {op.axis1}, {op.axis2})"
        case subtensor.Subtensor() | subtensor.AdvancedSubtensor():
            return f"{x}[{', '.join(_index(entry, rest) for entry in op.idx_list)}]"
        case linalg.Cholesky(lower=True):
            return f"np.linalg.cholesky({x})"
        case linalg.SolveTriangular(lower=True, b_ndim=1, unit_diagonal=False):
            return f"runtime.solve_lower({x}, {rest[0]})"
        case NormalRV():
            size, loc, scale = rest
            return f"{x}.normal({loc}, {scale}, {size})"
    raise NotImplementedError(f"No NumPy source is known for PyTensor's {node.op}.")


def _index(entry: slice | int | None, arguments: list[str]) -> str:
    if isinstance(entry, slice):
        return ":".join(_index(part, arguments) for part in (entry.start, entry.stop, entry.step))
    return "" if entry is None else arguments[entry]
