"""A PyMC model as a list of terms, each quadratic in the free variables or known not to be."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, Literal

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.multivariate import ZeroSumNormalRV
from pymc.model.core import BaseModel
from pymc.pytensorf import resolve_shapes
from pytensor.graph.rewriting.utils import rewrite_graph
from pytensor.graph.traversal import ancestors

from conjucheck.checks.model.forms import Array, Nonlinear, Space, Value
from conjucheck.checks.model.interpreter import Interpreter, unevaluable
from conjucheck.checks.model.quadratic import EPSILON, Quadratic
from conjucheck.errors import InputError

MAX_VARIABLES = 10_000  # a dense precision of this size takes 800 MB


@dataclass(frozen=True, eq=False)
class Free:
    """A free variable, as the sampler sees it: after any transform."""

    name: str
    rv: Any
    value: Any
    shape: tuple[int, ...]
    transform: str | None

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def is_bounded(self) -> bool:
        return self.transform not in (None, "zerosum")


@dataclass(frozen=True, eq=False)
class Term:
    """One summand of the log-density."""

    name: str
    role: Literal["prior", "likelihood", "Potential"]
    family: str  # such as "StudentT"; empty for a Potential
    graph: Any
    inputs: frozenset[Any]  # every variable of the graph

    def __str__(self) -> str:
        if self.role == "Potential":
            return f"the Potential {self.name!r}"
        return f"the {self.family} {self.role} of {self.name!r}"


class Density:
    """The log-density that a sampler would be given for `model`."""

    def __init__(self, model: Any) -> None:
        if not isinstance(model, BaseModel):
            raise InputError(f"model: expected a pymc.Model, got {type(model).__name__}.")
        if not model.free_RVs:
            raise InputError("model: expected at least one free variable, got none.")
        self.model = model
        self.free = _free_variables(model)
        if (size := sum(variable.size for variable in self.free)) > MAX_VARIABLES:
            raise InputError(
                f"model: expected at most {MAX_VARIABLES:,} free values, got {size:,}."
            )
        sources = [*model.free_RVs, *model.observed_RVs, *model.potentials]
        roles: list[Any] = ["prior"] * len(model.free_RVs) + ["likelihood"] * len(
            model.observed_RVs
        )
        roles += ["Potential"] * len(model.potentials)
        try:
            graphs = plain_tensors(model.logp(sum=False))
        except (ValueError, NotImplementedError, RuntimeError) as error:
            raise unevaluable(error) from error
        self.terms = [
            Term(source.name, role, _family(source), graph, frozenset(ancestors([graph])))
            for source, role, graph in zip(sources, roles, graphs, strict=True)
        ]

    @cached_property
    def epsilon(self) -> float:
        """The unit of rounding. Only constants are ever computed in float32, so they get less."""
        types = {getattr(v.type, "dtype", None) for term in self.terms for v in term.inputs}
        return float(np.finfo(np.float32).eps) / 8 if "float32" in types else EPSILON

    def in_values(self, graphs: Sequence[Any]) -> list[Any]:
        """Restate expressions of the model in what the sampler moves."""
        return plain_tensors(self.model.replace_rvs_by_values(graphs))

    def drop_unused(self, keep: int) -> list[str]:
        """Integrate out variables on which nothing depends, such as predictions, and name them.

        At least `keep` free values stay, so that a weight which was forgotten is still a weight.
        """
        dropped = []
        for variable in self.free[::-1]:
            users = [term for term in self.terms if variable.value in term.inputs]
            spare = sum(other.size for other in self.free) - variable.size >= keep
            idle = [term.name for term in users] == [variable.name]
            if spare and idle and users[0].family not in ("Flat", "HalfFlat"):
                self.free.remove(variable)
                self.terms.remove(users[0])
                dropped.append(variable.name)
        return dropped[::-1]


class Conditional:
    """The density as a function of the other variables, z, with those in `held` at given values."""

    def __init__(
        self, density: Density, held: Mapping[Free, float], start: Interpreter | None = None
    ) -> None:
        self.density, self.held = density, dict(held)
        self.free = [variable for variable in density.free if variable not in held]
        self.dim = sum(variable.size for variable in self.free)
        self.starts = np.cumsum([1, *(variable.size for variable in self.free)])
        inputs = {v.value: Value(np.full(v.shape, value)) for v, value in held.items()}
        if start:
            self.values = start.but(inputs)
            return
        space = Space(self.dim)
        for variable, column in zip(self.free, self.starts, strict=False):
            inputs[variable.value] = space.variables(int(column), variable.shape)
        self.values = Interpreter(space, inputs)

    def at(self, value: float) -> Conditional:
        """The same, with the held variables at another value."""
        return Conditional(self.density, dict.fromkeys(self.held, value), self.values)

    def numbers_at(self, z: Array) -> Interpreter:
        """Evaluates the model's expressions at one point."""
        pieces = zip(self.free, np.split(z, self.starts[1:-1] - 1), strict=False)
        inputs = {v.value: Value(piece.reshape(v.shape)) for v, piece in pieces}
        inputs |= {v.value: Value(np.full(v.shape, value)) for v, value in self.held.items()}
        return Interpreter(Space(0), inputs)

    @cached_property
    def broken(self) -> dict[Term, Nonlinear]:
        """The terms that the graph does not show to be quadratic."""
        forms = {term: self.values[term.graph].form for term in self.density.terms}
        return {term: form for term, form in forms.items() if isinstance(form, Nonlinear)}

    @cached_property
    def quadratics(self) -> dict[Term, Quadratic]:
        """The other terms."""
        terms = [term for term in self.density.terms if term not in self.broken]
        with np.errstate(all="ignore"):
            return {
                term: Quadratic.of_form(self.values[term.graph].rows(), self.values.space)
                for term in terms
            }

    @cached_property
    def not_finite(self) -> list[Term]:
        return [term for term, quadratic in self.quadratics.items() if not quadratic.is_finite]

    def affine_rows(self, graph: Any) -> Array | None:
        """The rows A with graph.ravel() = A (1, z), if it is affine."""
        value = self.values[graph]
        if isinstance(value.form, Nonlinear) or not self.values.space.is_affine(value.rows()):
            return None
        rows = value.rows()[:, : 1 + self.dim].toarray()
        return np.pad(rows, ((0, 0), (0, 1 + self.dim - rows.shape[1])))

    def culprits(self, term: Term) -> list[Free]:
        """The variables in which a broken term is not quadratic."""
        columns = sorted(self.broken[term].columns)
        return [self.free[i] for i in np.unique(np.searchsorted(self.starts, columns, "right") - 1)]

    def explain(self, term: Term) -> str:
        """Why a broken term is not quadratic, as a clause."""
        culprits = self.culprits(term)
        bounded = [variable for variable in culprits if variable.is_bounded]
        if not bounded:
            return f"{term} {self.broken[term].reason.format(listed([v.name for v in culprits]))}"
        if term.name == bounded[0].name:
            return f"{term} confines it to a range (by the {bounded[0].transform} transform)"
        return f"{term} depends on the bounded variable {bounded[0].name!r}"


def element_names(name: str, shape: tuple[int, ...]) -> list[str]:
    """Return ["mu"], or ["beta[0]", ...], or ["B[0,0]", ...]."""
    return [
        f"{name}[{','.join(map(str, index))}]" if index else name for index in np.ndindex(shape)
    ]


def listed(names: Sequence[str], limit: int = 6) -> str:
    """Return "'a', 'b' and 'c'"."""
    words = [repr(name) for name in names[:limit]]
    if len(names) > limit:
        words.append(f"{len(names) - limit:,} more")
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def plain_tensors(graphs: Sequence[Any]) -> list[Any]:
    """Lower the named-dimension tensors of pymc.dims to ordinary ones."""
    if not any(hasattr(variable.type, "dims") for variable in ancestors(graphs)):
        return list(graphs)
    from pytensor.graph.fg import FunctionGraph

    outputs = [pt.as_tensor(graph, allow_xtensor_conversion=True) for graph in graphs]
    lowered = FunctionGraph(outputs=outputs, clone=True, copy_inputs=False)
    rewrite_graph(lowered, include=("lower_xtensor",))
    return list(lowered.outputs)


def _family(source: Any) -> str:
    op = source.owner.op if source.owner else None
    op = getattr(op, "core_op", op)
    name = getattr(op, "_print_name", [type(op).__name__.removesuffix("RV")])[0]
    return str(name).removeprefix("_")


def _free_variables(model: Any) -> list[Free]:
    free: list[Free] = []
    for rv in model.free_RVs:
        value, transform = model.rvs_to_values[rv], model.rvs_to_transforms[rv]
        kind = transform.name if transform else None
        constrained = isinstance(rv.owner.op, ZeroSumNormalRV) and kind != "zerosum"
        if not value.dtype.startswith("float") or constrained:
            why = "must sum to zero, yet has lost its transform" if constrained else "is discrete"
            raise NotGaussianError(
                f"model: the {_family(rv)} variable {rv.name!r} {why}, so the posterior is not "
                "Gaussian.",
                [rv.name],
            )
        shape = value.type.shape
        if None in shape:
            moved = transform.forward(rv, *rv.owner.inputs) if transform else rv
            (lengths,) = resolve_shapes([plain_tensors([moved])[0].shape])
            shape = tuple(Interpreter(Space(0), {})[lengths].array.tolist())
        free.append(Free(rv.name, rv, value, shape, kind))
    return free


class NotGaussianError(InputError):
    """A model has no Gaussian posterior. `terms` names the variables or Potentials at fault."""

    def __init__(self, message: str, terms: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.terms = tuple(terms)
