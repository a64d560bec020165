"""Walk a PyTensor graph once, carrying numbers and forms side by side. Nothing is compiled."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pytensor.scalar as ps
from pymc.logprob.utils import CheckParameterValue
from pytensor.compile.builders import OpFromGraph
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.conditional.op import IfElse
from pytensor.graph.basic import Constant
from pytensor.raise_op import CheckAndRaise
from pytensor.scan.op import Scan
from pytensor.tensor.basic import AllocEmpty
from pytensor.tensor.linalg.summary import Det
from pytensor.tensor.math import Prod, Sum
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.shape import Shape, Shape_i

from conjucheck.checks.model.forms import Nonlinear, Space, Value, stack
from conjucheck.checks.model.rules import BRANCH, output_forms, perform, refuse
from conjucheck.errors import InputError


class Interpreter:
    """Gives the Value of any variable of a graph, from the Values of the graph's inputs."""

    def __init__(self, space: Space, inputs: Mapping[Any, Value]) -> None:
        self.space = space
        self.overflowed = False  # a constant left the range of float64
        self._known: dict[Any, Value] = dict(inputs)

    def but(self, inputs: Mapping[Any, Value]) -> Interpreter:
        """An interpreter with some inputs changed, which keeps the work that they do not touch."""
        stale = set(inputs)
        for variable in self._known:  # in the order of evaluation
            if variable.owner and not stale.isdisjoint(variable.owner.inputs):
                stale.add(variable)
        kept = {variable: value for variable, value in self._known.items() if variable not in stale}
        return Interpreter(Space(self.space.dim, list(self.space.products)), kept | dict(inputs))

    def __getitem__(self, variable: object) -> Value:
        pending: list[Any] = [variable]  # no recursion: a model built in a loop can be deep
        with np.errstate(all="ignore"):
            while pending:
                top = pending.pop()
                if top in self._known:
                    continue
                if top.owner is None:
                    self._known[top] = _leaf(top)
                elif missing := [v for v in top.owner.inputs if v not in self._known]:
                    pending += [top, *missing]
                else:
                    values = self._apply(top.owner, [self._known[v] for v in top.owner.inputs])
                    self._known.update(zip(top.owner.outputs, values, strict=True))
        return self._known[variable]

    def _apply(self, node: Any, inputs: list[Value]) -> list[Value]:
        op = node.op
        if isinstance(op, RandomVariable):
            raise InputError(
                "model: expected a log-density that is the same at every evaluation, got one that "
                f"draws from {op.name}, as pm.Minibatch and an unregistered .dist() do."
            )
        if isinstance(op, CheckAndRaise):
            return [_checked(self.space, op, *inputs)]
        if isinstance(op, OpFromGraph):
            return self._inner(op, inputs)
        if isinstance(op, Scan) and not op.info.as_while and not op.info.n_mit_mot:
            return self._unrolled(op, inputs)
        if isinstance(op, IfElse):
            condition, count = inputs[0], len(node.outputs)
            taken = inputs[1 : 1 + count] if condition.array else inputs[1 + count :]
            if condition.form is None:
                return taken
            return [Value(v.array, refuse(self.space, BRANCH, [condition])) for v in taken]
        if isinstance(op, Sum) and not inputs[0].shape:  # pm.CAR sums a scalar along an axis
            return inputs
        op.prepare_node(node, None, None, "py")
        try:
            arrays = perform(node, [value.array for value in inputs])
        except (ValueError, IndexError, AssertionError) as error:
            raise unevaluable(error) from error
        if isinstance(op, AllocEmpty):
            return [Value(np.zeros_like(arrays[0]))]
        if isinstance(op, Shape | Shape_i) or all(value.form is None for value in inputs):
            self.overflowed |= _overflows(op, inputs[0].array, arrays[0]) if inputs else False
            return [Value(array) for array in arrays]
        forms = output_forms(self.space, node, inputs, np.shape(arrays[0]))
        return [_value(array, form) for array, form in zip(arrays, forms, strict=True)]

    def _inner(self, op: Any, inputs: Sequence[Value]) -> list[Value]:
        inner = Interpreter(self.space, dict(zip(op.inner_inputs, inputs, strict=True)))
        return [inner[output] for output in op.inner_outputs]

    def _unrolled(self, op: Any, inputs: list[Value]) -> list[Value]:
        """Run a scan step by step. Its buffers start with the initial states."""
        taps = [*op.info.mit_sot_in_slices, *op.info.sit_sot_in_slices]
        buffers = [*op.outer_mitsot(inputs), *op.outer_sitsot(inputs)]
        traces = [
            [_element(buffer, i) for i in range(-min(lags))]
            for buffer, lags in zip(buffers, taps, strict=True)
        ]
        traces += [[] for _ in range(op.info.n_nit_sot)]
        carried = op.outer_untraced_sit_sot(inputs)
        for step in range(int(inputs[0].array)):
            current = [_element(sequence, step) for sequence in op.outer_seqs(inputs)]
            past = [trace[lag] for trace, lags in zip(traces, taps, strict=False) for lag in lags]
            outputs = self._inner(op, [*current, *past, *carried, *op.outer_non_seqs(inputs)])
            for trace, output in zip(traces, outputs, strict=False):
                trace.append(output)
            carried = outputs[len(traces) :]
        return [*map(_stacked, traces), *carried]


def unevaluable(error: object) -> InputError:
    reason = str(error).partition("\n")[0].rstrip(".")
    hint = ""
    if "shape" in reason or "broadcast" in reason:
        hint = " A common cause is a column of shape (N, 1) that meets a vector of shape (N,)."
    return InputError(f"model: PyMC cannot give its log-density: {reason}.{hint}")


def _leaf(variable: Any) -> Value:
    if isinstance(variable, Constant):
        return Value(variable.data)
    if isinstance(variable, SharedVariable):
        return Value(variable.get_value(borrow=True))
    raise InputError(f"model: its log-density needs {variable}, which is not one of its variables.")


def _value(array: Any, form: Any) -> Value:
    """Forget a form in which no variable is left."""
    varies = form is not None and (isinstance(form, Nonlinear) or form.indices.any())
    return Value(array, form if varies else None)


def _checked(space: Space, op: Any, value: Value, *conditions: Value) -> Value:
    """PyMC gives zero density wherever a check on a parameter fails."""
    if op.msg.startswith("mean(value, axis=n_zerosum_axes)"):  # its transform sees to that
        return value
    holds = all(np.all(condition.array) for condition in conditions)
    array = value.array if holds else np.full(value.shape, -np.inf)
    if any(condition.form is not None for condition in conditions):
        return Value(array, Nonlinear.first_of([value]) or refuse(space, BRANCH, conditions))
    if not holds and not isinstance(op, CheckParameterValue):
        raise unevaluable(op.msg)
    return value if holds else Value(array)


def _overflows(op: Any, argument: Any, result: Any) -> bool:
    if not isinstance(getattr(op, "scalar_op", None), ps.Exp | ps.Pow) and not isinstance(
        getattr(op, "core_op", op), Det | Prod
    ):
        return False
    size = np.abs(np.asarray(result, dtype=float))
    return bool(np.any(argument) and size.size and not 1e-290 < size.max() < np.inf)


def _element(value: Value, index: int) -> Value:
    array = np.asarray(value.array[index])
    if value.form is None or isinstance(value.form, Nonlinear):
        return Value(array, Nonlinear.first_of([value]))
    return _value(array, value.form[np.ravel(value.positions()[index])])


def _stacked(values: Sequence[Value]) -> Value:
    form = Nonlinear.first_of(values) or stack([value.rows() for value in values])
    return _value(np.stack([value.array for value in values]), form)
