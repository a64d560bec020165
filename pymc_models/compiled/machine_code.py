"""Loops compiled by numba into object code, which later processes load with LLVM alone."""

import ctypes
from collections.abc import Callable
from functools import cache
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from pymc_models.compiled.store import stored
from pymc_models.regression import Array

_DOUBLES = "CPointer(float64)"
DENSITY_SIGNATURE = f"int64(int64, {_DOUBLES}, {_DOUBLES}, {_DOUBLES}, CPointer({_DOUBLES}))"
_DENSITY_CALL = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64, *[ctypes.c_void_p] * 4)

# nutpie asks for a function from a draw to what is stored of it. We store the draw itself.
_COPY_SIGNATURE = f"int64(int64, int64, {_DOUBLES}, {_DOUBLES}, voidptr)"
_COPY = """def function(dim, stored, x, out, data):
    for i in range(dim): out[i] = x[i]
    return 0
"""

_engines: list[Any] = []  # each owns the memory of one function, for the life of the process


class Target:
    """A compiled log-density, with the table of pointers to its arrays."""

    def __init__(self, address: int, dim: int, arrays: list[Array]) -> None:
        self.address, self.dim = address, dim
        self._call = _DENSITY_CALL(address)  # it cannot be pickled, as no address here should be
        self._arrays = [np.array(array, dtype=float, order="C") for array in arrays]
        self._table = np.array([array.ctypes.data for array in self._arrays], dtype=np.uintp)
        self.data_address = self._table.ctypes.data

    def evaluate(self, points: Array) -> tuple[Array, Array]:
        """The log-density and its gradient at each row, from the very code that NUTS calls."""
        points = np.ascontiguousarray(points, dtype=float).reshape(len(points), self.dim)
        densities, gradients = np.empty((len(points), 1)), np.empty_like(points)
        for row in zip(points, gradients, densities, strict=True):
            pointers = [array.ctypes.data for array in row]
            self._call(self.dim, *pointers, self.data_address)
        return densities[:, 0], gradients


@cache
def copy_address() -> int:
    return address("copy", None, lambda: _COPY, _COPY_SIGNATURE)


def address(name: str, key: object, write: Callable[[], str], signature: str) -> int:
    """The address of the C function whose Python source `write` returns."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    triple, cpu = llvm.get_process_triple(), llvm.get_host_cpu_name()
    features = llvm.get_host_cpu_features().flatten()
    machine = llvm.Target.from_triple(triple).create_target_machine(cpu, features, opt=3, jit=True)
    code = stored(name, (key, triple, cpu, features), lambda: _compile(write(), signature, machine))
    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    _engines.append(engine)
    return int(engine.get_function_address("entry"))


def _compile(source: str, signature: str, machine: Any) -> bytes:
    import numba

    def stack_vector(typing_context: Any, length: Any) -> tuple[Any, Callable[..., Any]]:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            return builder.alloca(context.get_value_type(numba.float64), size=arguments[0])

        return numba.types.CPointer(numba.float64)(length), generate

    namespace = {"np": np, "stack_vector": numba.extending.intrinsic(stack_vector)}
    exec(source, namespace)
    # Reordering lets sums use vector instructions. Infinities and NaN keep their meaning.
    options = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}, "forceinline": True}
    function = numba.cfunc(signature, **options)(namespace["function"])
    module = llvm.parse_assembly(function.inspect_llvm())
    module.get_function(function.native_name).name = "entry"
    return bytes(machine.emit_object(module))
