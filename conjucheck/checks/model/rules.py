"""What each PyTensor operation does to a form. An operation not listed here is nonlinear."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
import pytensor.scalar as ps
from pytensor.compile.ops import DeepCopyOp, TypeCastingOp
from pytensor.sparse import math as sparse_math
from pytensor.tensor import basic, extra_ops, math, subtensor
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.fft import IRFFTOp, RFFTOp
from pytensor.tensor.linalg.solvers.core import SolveBase
from pytensor.tensor.reshape import JoinDims, SplitDims
from pytensor.tensor.shape import Reshape, SpecifyShape
from pytensor.tensor.signal.conv import AbstractConvolveNd
from scipy import sparse

from conjucheck.checks.model.forms import (
    Array,
    Form,
    Nonlinear,
    Space,
    Value,
    add,
    combine,
    constant,
    scale,
    stack,
)

# Operations that only move elements about, with the inputs from which they take them.
_MOVES = (
    ((DimShuffle, Reshape, SpecifyShape, JoinDims, SplitDims), 1),
    ((subtensor.Subtensor, subtensor.AdvancedSubtensor, basic.ExtractDiag, basic.Split), 1),
    ((basic.Alloc, extra_ops.Repeat, TypeCastingOp, DeepCopyOp), 1),
    ((basic.TensorFromScalar, basic.ScalarFromTensor), 1),
    ((basic.Join, basic.MakeVector), None),
)
# Operations that are linear in one of these inputs while the others are constant.
_LINEAR = (
    ((SolveBase,), (1,)),
    ((RFFTOp, IRFFTOp), (0,)),
    ((AbstractConvolveNd, sparse_math.StructuredDot, sparse_math.Dot), (0, 1)),
)
_INCREMENTS = (subtensor.IncSubtensor, subtensor.AdvancedIncSubtensor)

BRANCH = "is cut off or changes form at a threshold on {}"


def perform(node: Any, arrays: Sequence[Any]) -> list[Any]:
    """Run one node in NumPy, with nothing compiled."""
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.perform(node, list(arrays), storage)
    return [cell[0] for cell in storage]


def output_forms(
    space: Space, node: Any, inputs: Sequence[Value], shape: tuple[int, ...]
) -> list[Form | Nonlinear | None]:
    """The forms of a node's outputs, the first of which has `shape`, when an input varies."""
    op = node.op.core_op if isinstance(node.op, Blockwise) else node.op
    if isinstance(op, Elemwise):
        return [_elementwise(space, op.scalar_op, inputs, shape)] * len(node.outputs)
    if broken := Nonlinear.first_of(inputs):
        return [broken] * len(node.outputs)
    varying = [i for i, value in enumerate(inputs) if value.form is not None]
    for kinds, count in _MOVES:
        if isinstance(op, kinds):
            return _moved(node, inputs, count or len(inputs))
    if isinstance(op, _INCREMENTS) and op.set_instead_of_inc:
        return _moved(node, inputs, 2)
    if isinstance(op, _INCREMENTS) and op is node.op:
        return [_incremented(op, inputs)]
    if isinstance(op, math.Sum):
        return [_summed(inputs[0], op.axis)]
    if isinstance(op, math.Dot):
        return [_matrix_product(space, *inputs)]
    if isinstance(op, extra_ops.CumOp) and op.mode == "add":
        return [_column_by_column(node, inputs, 0)]
    for linear, positions in _LINEAR:
        if isinstance(op, linear) and len(varying) == 1 and varying[0] in positions:
            return [_column_by_column(node, inputs, varying[0])]
    return [refuse(space, f"applies {type(op).__name__} to {{}}", inputs)] * len(node.outputs)


def refuse(space: Space, reason: str, inputs: Sequence[Value]) -> Nonlinear:
    if inherited := Nonlinear.first_of(inputs):
        return inherited
    columns = (space.columns(value.form) for value in inputs if value.form is not None)
    return Nonlinear(reason, frozenset().union(*columns))


def _moved(node: Any, inputs: Sequence[Value], count: int) -> list[Form]:
    """Run the operation on the elements' row numbers, to see where each one goes."""
    sources = inputs[:count]
    starts = np.cumsum([0, *(np.size(value.array) for value in sources)])
    numbers = [value.positions() + start for value, start in zip(sources, starts, strict=False)]
    moved = perform(node, [*map(np.float64, numbers), *(value.array for value in inputs[count:])])
    rows = sources[0].rows() if count == 1 else stack([value.rows() for value in sources])
    orders = [np.ravel(order).astype(int) for order in moved]
    unmoved = np.arange(rows.shape[0])
    return [rows if np.array_equal(order, unmoved) else rows[order] for order in orders]


def _incremented(op: Any, inputs: Sequence[Value]) -> Form:
    base, step, *indices = inputs
    index = subtensor.unflatten_index_variables([i.array for i in indices], op.idx_list)
    targets = np.asarray(base.positions()[tuple(index)])
    flat, sources = targets.ravel(), np.arange(targets.size)
    if getattr(op, "ignore_duplicates", False):  # the last of them wins
        flat, sources = np.unique(flat[::-1], return_index=True)
        sources = targets.size - 1 - sources
    size = (np.size(base.array), targets.size)
    scatter = sparse.csr_array((np.ones(len(flat)), (flat, sources)), shape=size)
    return add([base.rows(), scatter @ step.rows(targets.shape)])


def _summed(value: Value, axis: tuple[int, ...] | None) -> Form:
    axes = tuple(range(len(value.shape))) if axis is None else axis
    positions = np.moveaxis(value.positions(), axes, range(-len(axes), 0))
    kept = positions.shape[: positions.ndim - len(axes)]
    return combine(value.form, positions.reshape(*kept, int(np.prod(positions.shape[len(kept) :]))))


def _matrix_product(space: Space, a: Value, b: Value) -> Form | Nonlinear:
    def spread(left: Array, right: Array) -> tuple[Array, Array]:
        return left[..., :, None, :], np.swapaxes(right, -1, -2)[..., None, :, :]

    if a.form is None:
        weights, positions = spread(a.array, b.positions())
        return combine(b.form, positions, weights)
    if b.form is None:
        return combine(a.form, *spread(a.positions(), b.array))
    left, right = np.broadcast_arrays(*spread(a.positions(), b.positions()))
    products = space.multiply(a.rows()[left.ravel()], b.rows()[right.ravel()])
    if isinstance(products, Nonlinear):
        return products
    return combine(products, np.arange(left.size).reshape(left.shape))


def _column_by_column(node: Any, inputs: Sequence[Value], position: int) -> Form:
    """Apply a linear operation to the constant and to each coefficient in turn."""
    value = inputs[position]
    form = value.rows().tocsc()
    arrays = [other.array for other in inputs]
    used = np.flatnonzero(np.diff(form.indptr))
    images = []
    for column in used:
        span = slice(form.indptr[column], form.indptr[column + 1])
        dense = np.bincount(form.indices[span], form.data[span], minlength=form.shape[0])
        arrays[position] = dense.reshape(value.shape)
        images.append(np.ravel(perform(node, arrays)[0]))
    packed = sparse.csr_array(np.column_stack(images))
    size = (packed.shape[0], form.shape[1])
    return sparse.csr_array((packed.data, used[packed.indices], packed.indptr), shape=size)


def _elementwise(
    space: Space, op: Any, inputs: Sequence[Value], shape: tuple[int, ...]
) -> Form | Nonlinear | None:
    first, last = inputs[0], inputs[-1]
    if isinstance(op, ps.Second):  # the first input only lends its shape
        return Nonlinear.first_of([last]) or last.rows(shape)
    if isinstance(op, ps.Switch) and first.form is None:
        return _chosen(inputs, shape)
    power = 2 if isinstance(op, ps.Sqr) else _exponent(op, last)
    if broken := Nonlinear.first_of(inputs):
        unwrapped = _unwrapped(space, op, power, inputs, shape)
        return broken if unwrapped is None else unwrapped
    if isinstance(op, ps.Identity) or power == 1 or _is_float_cast(op):
        return first.rows(shape)
    if isinstance(op, ps.Add):
        return add([value.rows(shape) for value in inputs])
    if isinstance(op, ps.Neg):
        return -first.rows()
    if isinstance(op, ps.Sub):
        return add([first.rows(shape), -last.rows(shape)])
    if isinstance(op, ps.Mul):
        return _product(space, inputs, shape)
    if isinstance(op, ps.TrueDiv) and last.form is None:
        return scale(first.rows(shape), np.broadcast_to(last.array, shape), np.divide)
    if power == 0:
        return None
    if power == 2:
        rows = first.rows(shape)
        return space.multiply(rows, rows)
    if isinstance(op, ps.TrueDiv | ps.Reciprocal):
        return refuse(space, "divides by an expression in {}", [last])
    if isinstance(op, ps.IsNan | ps.IsInf):
        return None
    if isinstance(op, ps.LogicalComparison | ps.Clip | ps.Maximum | ps.Minimum | ps.Switch):
        infinite = any(v.form is None and np.isinf(v.array).all() for v in inputs)
        never = infinite and isinstance(op, ps.LogicalComparison)
        return None if never else refuse(space, BRANCH, inputs)
    name = type(op).__name__.lower()
    refusal = refuse(space, f"applies {name} to an expression in {{}}", inputs)
    if isinstance(op, ps.Abs | ps.Sqrt | ps.Exp):
        return Nonlinear(refusal.reason, refusal.columns, (name, first.form, np.ones(shape)))
    return refusal


def _is_float_cast(op: Any) -> bool:
    return isinstance(op, ps.Cast) and op.o_type.dtype.startswith("float")


def _exponent(op: Any, exponent: Value) -> float | None:
    if isinstance(op, ps.Pow) and exponent.form is None and np.unique(exponent.array).size == 1:
        return float(np.ravel(exponent.array)[0])
    return None


def _chosen(inputs: Sequence[Value], shape: tuple[int, ...]) -> Form | Nonlinear:
    condition, yes, no = inputs
    mask = np.broadcast_to(condition.array, shape).astype(bool).ravel()
    if mask.all() or not mask.any():
        taken = yes if mask.all() else no
        return Nonlinear.first_of([taken]) or taken.rows(shape)
    order = np.arange(mask.size) + mask.size * ~mask
    return Nonlinear.first_of([yes, no]) or stack([yes.rows(shape), no.rows(shape)])[order]


def _product(space: Space, inputs: Sequence[Value], shape: tuple[int, ...]) -> Form | Nonlinear:
    product, *others = [value.rows(shape) for value in inputs if value.form is not None]
    for other in others:
        product = space.multiply(product, other)
        if isinstance(product, Nonlinear):
            return product
    factors = [value.array for value in inputs if value.form is None]
    return scale(product, reduce(np.multiply, factors, np.ones(shape))) if factors else product


def _unwrapped(
    space: Space, op: Any, power: float | None, inputs: Sequence[Value], shape: tuple[int, ...]
) -> Form | Nonlinear | None:
    """See through abs(r)**2, norm(r)**2 and the log of a density that was written with exp."""
    inner, *others = [value for value in inputs if value.form is not None]
    outer = inner.form
    if others or inner.shape != shape or not isinstance(outer, Nonlinear) or not outer.wrapped:
        return None
    function, form, factor = outer.wrapped
    constants = [value.array for value in inputs if value is not inner]
    if isinstance(op, ps.Mul) or (isinstance(op, ps.TrueDiv) and inner is inputs[0]):
        factor = reduce(np.multiply if isinstance(op, ps.Mul) else np.divide, constants, factor)
        return Nonlinear(outer.reason, outer.columns, (function, form, factor))
    if function == "exp" and isinstance(op, ps.Log):
        return add([form, constant(np.log(factor))])
    if function == "abs" and power == 2:
        form = scale(form, factor)
        return space.multiply(form, form)
    if function == "sqrt" and power == 2 and _is_sum_of_squares(space, form):
        return scale(form, factor**2)
    return None


def _is_sum_of_squares(space: Space, form: Form) -> bool:
    """Whether the form is plainly never negative, so that its square root is always defined."""
    blocks = [np.full(left.shape[0], left is right) for left, right in space.products]
    allowed = np.concatenate([[True], np.zeros(space.dim, bool), *blocks])
    return bool(allowed[form.indices].all() and (form.data >= 0).all())
