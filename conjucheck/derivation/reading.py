"""One reading of a document: its declarations, definitions and assumptions, statement by statement.

A declaration such as w ~ N(0, tau^2 I) gives tau its meaning: the value that makes it true.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

from conjucheck.derivation.assumptions import Assumptions, Change, timeline
from conjucheck.derivation.chains import Relation
from conjucheck.derivation.rewriting import as_density, with_constants
from conjucheck.derivation.source import Source
from conjucheck.derivation.statements import Head, Part, Statement
from conjucheck.derivation.survey import Survey
from conjucheck.derivation.tree import Name, Node, quantity, symbol
from conjucheck.derivation.vocabulary import INDEX, Choices, Vocabulary

_EQUALITIES = (Relation.EQUAL, Relation.DEFINED)
_NOISE = {"beta", "noise_sd", "noise_variance"}
_PRIOR = {"m0", "S0", "A0", "V0"}
_RESULTS = {"m_N", "S_N", "A", "V_N", "after", "pred_mean", "pred_sd", "w_ML", "estimate"}
# Letters that authors also take for abbreviations, such as alpha for the dual weights.
_REUSED = {Name(r"\alpha"), Name("x"), Name("y"), Name("T"), Name("Y")}
_DATA = {"Phi", "Phi_star", "t", "w", "rows", "pi"}


@dataclass(frozen=True, eq=False)
class Binding:
    """A meaning that the author gives to a symbol."""

    name: Name
    body: Node
    statement: Statement
    part: Part  # the side that holds the definition's body, or the declaration's distribution
    parameters: tuple[Name, ...] = ()
    declared: bool = False  # by a distribution, rather than defined by an equation
    key: str = ""  # the quantity that it stands for, up to a scale or an inverse


@dataclass(frozen=True)
class Document:
    source: Source
    survey: Survey
    notation: str | None
    mapped: Mapping[Head, str]
    exempt: frozenset[Part]


class Reading:
    def __init__(
        self,
        document: Document,
        picks: Mapping[Hashable, int],
        redefined: frozenset[Part] = frozenset(),
        edits: Mapping[Part, Node] | None = None,
    ) -> None:
        self.document, self.survey = document, document.survey
        self.redefined, self._edits = redefined, edits or {}
        self.choices = Choices(picks)
        self.words = Vocabulary(self.survey, self.choices, document.notation, document.mapped)
        self.bindings: dict[Name, list[Binding]] = defaultdict(list)
        self.definitions: dict[Part, Binding] = {}  # by the part that ends the defining link
        self.premises: dict[Part, str] = {}  # links that state the model, with what they state
        self.changes: list[Change] = []
        self.trees: dict[Part, Node] = {}
        statements = self.survey.statements
        for statement in statements:
            self._take_trees(statement)
        declarations = [d for statement in statements for d in self._declarations(statement)]
        for declaration in sorted(declarations, key=lambda d: d.role != "noise"):
            self._declare(declaration)
        for statement in statements:
            self._define(statement)
        for statement in statements:
            for part in statement.parts[1:]:
                if part in self.trees:
                    self.trees[part] = with_constants(self.trees[part], self._is_free)
        self.assumptions: list[Assumptions] = timeline(self)

    def binding(self, name: Name, position: int, *, called: bool = False) -> Binding | None:
        """The latest meaning given before this statement, else the first one given after it."""
        every = self.bindings.get(name)
        if not every:
            return None
        fitting = [b for b in every if bool(b.parameters) == called] or every
        earlier = [b for b in fitting if b.statement.position <= position]
        if earlier:
            return max(earlier, key=lambda b: b.statement.position)
        return min(fitting, key=lambda b: b.statement.position)

    def edited(self, binding: Binding, tree: Node) -> Reading:
        """This reading, with another tree in the place of a definition's or a declaration's."""
        if binding.declared:
            return Reading(self.document, self.choices.picks, self.redefined, {binding.part: tree})
        other, old = copy(self), self.trees[binding.part]
        new = replace(binding, body=binding.body.substitute(old, tree))
        siblings = [new if b is binding else b for b in self.bindings[binding.name]]
        other.bindings = self.bindings | {binding.name: siblings}
        return other

    def key(self, name: Name, position: int) -> str:
        """The quantity that a symbol stands for there, or ""."""
        binding = self.binding(name, position)
        return binding.key if binding else self.words.keys.get(name, "")

    def knows(self, name: Name) -> bool:
        return bool(self.bindings.get(name)) or self.words.knows(name)

    def is_guess(self, name: Name) -> bool:
        return name in self.words.guesses and not self.bindings.get(name)

    def _is_free(self, name: Name) -> bool:
        return not self.bindings.get(name) and name not in self.survey.equations

    def _take_trees(self, statement: Statement) -> None:
        for part in statement.parts:
            if part.tree:
                self.trees[part] = self._edits.get(part, part.tree)
        first = statement.parts[0]
        if statement.relation(1) is Relation.DISTRIBUTED and first in self.trees:
            self.trees[first] = as_density(self.trees[first])

    def _declarations(self, statement: Statement) -> list[_Declaration]:
        """The normal distributions that the statement equates with one of the model's."""
        density = _sole(self.trees.get(statement.parts[0]), "density")
        if density is None or len(density.args[0].args) != 1:
            return []
        found = []
        for part in statement.parts[1:]:
            tree = self.trees.get(part, Node("none"))
            normals = [node for node in tree.walk() if node.op == "normal"]
            if len(normals) == 1 and "density" not in tree.ops:
                role = self._role(density, normals[0])
                by_rows = role != "result" and tree.bare.op == "product over"
                if by_rows or (tree.names == normals[0].names and "exp" not in tree.ops):
                    found.append(_Declaration(statement, part, density, normals[0], role))
        return found

    def _role(self, density: Node, normal: Node) -> str:
        words = self.words
        subject, given = density.args[0].args[0].name, density.args[1].names
        if subject.base == words.weight:
            informed = any(map(self._depends_on_data, normal.args[1].names | normal.args[2].names))
            conditioned = any(
                words.family(n) in ("target", "data") or n == Name("D") for n in given
            )
            return "result" if conditioned or (informed and density.name.base) else "prior"
        family = words.family(subject)
        mean = normal.args[1].names
        centred = any(n == words.w.name or words.family(n) == "latent" for n in mean)
        noisy = family == "target" and (words.w.name in given or centred)
        return "noise" if family == "noise" or noisy else "result"

    def _depends_on_data(self, name: Name) -> bool:
        key = None if self.is_guess(name) else self.words.keys.get(name)
        if key in _RESULTS or key == "m0":  # a slip such as m_0 for m_N does not unmake the prior
            return key != "m0"
        equation = self.survey.equations.get(name)
        names = equation.names if equation else {name}
        return any(self.words.family(other) == "target" for other in names)

    def _declare(self, declaration: _Declaration) -> None:
        statement, part, density, normal, role = declaration
        variable, mean, cov = normal.args
        if role == "noise":
            self.premises[part] = "noise"
            row = (variable if variable.op == "symbol" else density.args[0].args[0]).name.sub
            self._declare_noise(statement, part, cov, row)
        elif role == "prior":
            self.premises[part] = "prior"
            if len(mean.names) == 1:
                self._bind(statement, part, symbol(*mean.names), quantity("m0"), "m0")
            change = self._declare_prior_cov(statement, part, cov)
            self.changes.append(replace(change, zero_mean=mean.is_zero, is_declaration=True))
        else:
            of_w = density.args[0].args[0].name.base == self.words.weight
            if of_w and density.name.base and not density.args[1].args:
                density = replace(density, args=(density.args[0], Node("items", (Node("data"),))))
            if Head.of(mean):
                self._bind(statement, part, mean, Node("mean of", (density,)), "m_N" * of_w)
            self._bind(statement, part, cov, Node("cov of", (density,)), "S_N" * of_w)

    def _declare_noise(self, statement: Statement, part: Part, cov: Node, row: str) -> None:
        indexed = [name for name in cov.names if row and name.sub == row and INDEX.fullmatch(row)]
        if bool(indexed) and self.choices.pick("per row", (True, False), indexed):
            self.changes.append(Change(statement, part, noise="per row"))
        elif matrices := self._matrices(cov):
            self._bind(statement, part, cov, quantity("noise_cov"), "noise_cov")
            if self.key(matrices[0], statement.position) == "noise_cov":
                equation = self.survey.equations.get(matrices[0])
                sides = equation.parts if equation else ()
                diagonal = any(side.is_listing or "diag" in side.latex for side in sides)
                self.changes.append(
                    Change(statement, part, noise="per row" if diagonal else "correlated")
                )
        else:
            self.changes.append(Change(statement, part, noise="equal"))
            self._bind(statement, part, cov, quantity("noise_variance"), "noise_variance")

    def _declare_prior_cov(
        self, statement: Statement, part: Part, cov: Node, target: Node | None = None
    ) -> Change:
        """Read "the prior covariance is `cov`", or with a `target`, "`target` is `cov`"."""
        position = statement.position
        keys = {self.key(name, position) for name in cov.names}
        g_prior = self._is_g_prior(cov, position)
        if self._matrices(cov) and "Phi" not in keys:
            self._bind(statement, part, cov, target or quantity("S0"), "S0")
            return Change(statement, part, isotropic=False)
        unknown = [name for name in cov.names if not self.knows(name) or self.is_guess(name)]
        has_own_scale = not g_prior and bool(unknown or keys - _NOISE - {""})
        if has_own_scale or (
            bool(keys & _NOISE) and self.choices.pick(("scale", part), (False, True))
        ):
            self._bind(statement, part, cov, target or quantity("prior_variance"), "alpha")
            return Change(statement, part, isotropic=True)
        for name in unknown:  # such as the g of a g-prior
            self.bindings[name].append(Binding(name, quantity("alpha"), statement, part, (), True))
        if target:
            cov = Node("prior cov where", (target, cov))
        return Change(statement, part, isotropic=False, stated_cov=cov)

    def _matrices(self, tree: Node) -> list[Name]:
        names = sorted(tree.names)
        return [n for n in names if n.is_capital and n.base not in ("I", "N")]

    def _bind(self, statement: Statement, part: Part, tree: Node, value: Node, key: str) -> None:
        """Give the one symbol of `tree` that has no meaning yet the one that makes it `value`."""
        head, position = Head.of(tree), statement.position
        if head:
            candidates = [head.name]
        elif tree.ops & {"sum", "transpose", "call"}:
            return
        else:
            candidates = self._matrices(tree) or sorted(n for n in tree.names if n.base != "I")
            if len(candidates) > 1:
                candidates = [n for n in candidates if self.key(n, position) not in _NOISE]
        if len(candidates) != 1 or not self._may_mean(name := candidates[0], key):
            return
        equation = self.survey.equations.get(name)
        defined = bool(equation and equation.position < position) and key in ("", "m_N", "S_N")
        fresh = self.is_guess(name) or not self.knows(name)
        if any(binding.part is part for binding in self.bindings.get(name, ())):
            return
        if (
            equation
            and key in ("noise_cov", "S0")
            and self.words.designs & {n.base for n in equation.names}
        ):
            fresh = False  # what is made of the data is rarely a prior or the noise
        usual = fresh and (not defined or bool(head and head.exponent > 0))
        if self.choices.pick(("declared", part, name), (usual, not usual), [name]):
            body = head.solved(value) if head else Node("solution", (tree, value), name)
            parameters = head.parameters if head else ()
            self.bindings[name].append(Binding(name, body, statement, part, parameters, True, key))

    def _may_mean(self, name: Name, key: str) -> bool:
        """An author may rescale or invert a symbol of the table, but not change its subject."""
        usual = "" if self.is_guess(name) else self.words.keys.get(name, "")
        if (
            name in self.words.mapped
            or usual in _DATA
            or self.words.family(name)
            or name.base == "I"
        ):
            return False
        if usual in _PRIOR:
            return key in _PRIOR and (usual == "m0") == (key == "m0")
        if usual in _RESULTS and name != Name("A"):
            return key in ("m_N", "S_N") or (not key and usual.startswith("pred"))
        return True

    def _define(self, statement: Statement) -> None:
        parts = statement.parts
        for index, part in enumerate(parts[1:], start=1):
            before = parts[index - 1]
            if statement.relation(index) not in _EQUALITIES:
                continue
            if index == 1 and self._assume(statement, before, part):
                continue
            sides = [(before, part)] * (index == 1) + [(part, before)] * (part is parts[-1])
            for named, body in sides:
                head = Head.of(self.trees.get(named))
                if head and self._is_new(head, part) and not self._is_mere_value(body):
                    tree = self.trees.get(body, Node("unread", name=head.name))
                    if head.name in tree.names and not head.parameters:
                        continue
                    binding = Binding(
                        head.name, head.solved(tree), statement, body, head.parameters
                    )
                    self.bindings[head.name].append(binding)
                    self.definitions[part] = binding
                    break

    def _is_mere_value(self, part: Part) -> bool:
        return (
            part.is_listing
            or part.is_in_words
            or (part in self.trees and not self.trees[part].names)
        )

    def _is_new(self, head: Head, part: Part) -> bool:
        name, words = head.name, self.words
        earlier = [
            b for b in self.bindings.get(name, ()) if bool(b.parameters) == bool(head.parameters)
        ]
        if earlier:
            forced = part.side.relation is Relation.DEFINED or part in self.redefined
            return forced and not any(binding.declared for binding in earlier)
        of_all_rows = any(parameter.base in words.designs for parameter in head.parameters)
        if of_all_rows and name.base in {r"\phi", *words.designs}:
            return False
        if head.parameters and words.family(head.parameters[0]) != "input":
            return words.family(name) not in ("input", "design") and name.base != words.weight
        if name == Name("A") and words.keys.get(name) == "A" and name not in words.mapped:
            return self.choices.pick("own A", (False, True), [name])
        if (
            name in _REUSED
            and name not in words.mapped
            and self.knows(name)
            and not head.parameters
        ):
            return self.choices.pick(("own", name), (False, True), [name])
        is_entry = len(name.sub) <= 2 and self.knows(Name(name.base)) and not name.accent
        if (
            is_entry
            and name.sub
            and set(name.sub) <= set("ijkn")
            and not self.is_guess(Name(name.base))
        ):
            return False
        return not self.knows(name) or bool(head.parameters and words.keys.get(name) == "weights")

    def _assume(self, statement: Statement, left: Part, right: Part) -> bool:
        """Take m_0 = 0, S_0 = I / alpha and the like as assumptions."""
        head, position = _sole(self.trees.get(left), "symbol"), statement.position
        value = self.trees.get(right, Node("none"))
        if head is None or not (value.is_zero or Head.of(self.trees[left])):
            return False
        key = self.key(head.name, position)
        spherical = any(name.base == "I" for name in value.names) and not self._matrices(value)
        g_prior = not self.is_guess(head.name) and self._is_g_prior(value, position)
        zeros = right.is_listing and not re.search(r"[1-9]|(?<![\\a-z{])[a-z]", right.latex)
        if key == "m0" and (zeros or value.is_zero):
            self.changes.append(Change(statement, right, zero_mean=True))
        elif key in _PRIOR - {"m0"} and (spherical or g_prior):
            self.changes.append(self._declare_prior_cov(statement, right, value, self.trees[left]))
        elif key == "noise_cov" and spherical:
            self.changes.append(Change(statement, right, noise="equal"))
            self._bind(statement, right, value, self.trees[left], "noise_variance")
        else:
            return False
        self.premises[right] = "assumption"
        return True

    def _is_g_prior(self, value: Node, position: int) -> bool:
        keys = {self.key(name, position) for name in self._matrices(value)}
        return keys == {"Phi"} and "transpose" in value.ops and "sum" not in value.ops


def _sole(tree: Node | None, op: str) -> Node | None:
    """The one node of that kind, if the tree holds no other symbols."""
    found = [node for node in tree.walk() if node.op == op] if tree else []
    return found[0] if tree and len(found) == 1 and found[0].names == tree.names else None


class _Declaration(NamedTuple):
    statement: Statement
    part: Part
    density: Node
    normal: Node
    role: str  # "prior", "noise" or "result"
