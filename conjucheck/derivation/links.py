"""What a link of a chain claims, if anything."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from conjucheck.derivation.chains import Relation
from conjucheck.derivation.compare import Claim, Mode
from conjucheck.derivation.reading import Reading
from conjucheck.derivation.rewriting import kinds_of_constant
from conjucheck.derivation.statements import Head, Part, Statement
from conjucheck.derivation.tree import Name, Node

_RESULTS = {"m_N", "S_N", "A", "V_N", "after", "pred_mean", "pred_sd", "log_evidence"}
_OF_INPUTS = {"", "rows", "weights", "pi", "Phi", "Phi_star"}


@dataclass(frozen=True)
class Link:
    """The relation that leads to the side `index` of a statement; 0 for one that was not read."""

    statement: Statement
    index: int

    @property
    def part(self) -> Part:
        return self.statement.parts[self.index]

    @property
    def before(self) -> Part:
        return self.statement.parts[self.index - 1]

    @property
    def relation(self) -> Relation | None:
        return self.part.side.relation


def hides_a_relation(statement: Statement) -> bool:
    """Tell whether a lone expression is really an equation that we failed to take apart."""
    part = statement.parts[0]
    if statement.chain.formula.defect:
        return True
    if part.tree or re.match(r"(\\left|\\[bB]igg?l?)?\s*\\(\{|lbrace)(?!.*\\begin)", part.latex):
        return False
    outside_scripts = re.sub(r"[_^]\{(?:[^{}]|\{[^{}]*\})*\}", "", part.latex)
    return len(outside_scripts) > 12 and bool(re.search(r"=|\\propto|\\sim\b", outside_scripts))


def is_aside(link: Link, reading: Reading) -> bool:
    """Tell what is no claim: a set, a listing, a setting (N = 10), a condition (a > 0)."""
    statement, left, right = link.statement, link.before, link.part
    relations = [statement.relation(index) for index in range(link.index + 1)]
    if Relation.MEMBER in relations:
        return not (right.tree and right.tree.op.startswith("arg"))
    if left.is_in_words and right.is_in_words:
        return True
    trees = [reading.trees.get(part) for part in (left, right)]
    heads = [Head.of(tree) for tree in trees]
    is_value = [bool(tree and not tree.names) for tree in trees]
    keys = [
        {reading.key(n, statement.position) for n in tree.names} if tree else {"?"}
        for tree in trees
    ]
    if keys[0] | keys[1] <= {"rows", "weights"} and not all(is_value):
        return True
    if link.relation in (Relation.OTHER, Relation.TENDS):
        is_simple = [bool(head) or value for head, value in zip(heads, is_value, strict=True)]
        if link.relation is Relation.TENDS:
            return bool(heads[0] and not keys[0] & _RESULTS and (is_value[1] or not trees[1]))
        return all(is_simple) or not (left.side.tokens and right.side.tokens)
    head = Head.of(reading.trees.get(statement.parts[0]))
    if head is None:
        return left.is_listing and right.is_listing and link.index == 1
    if reading.key(head.name, statement.position) in _RESULTS and not reading.is_guess(head.name):
        return False
    is_design = head.name.base in reading.words.designs and link.index == 1
    if is_design and (features := heads[1]) and features.parameters and features.exponent == 1:
        return True  # Phi = Phi(X) only drops the argument
    if link.index > 1 and not left.is_listing:
        return right.is_listing
    if is_value[1] and not (head.name.base == reading.words.weight and right.latex == "0"):
        return True
    return right.is_listing or (head.name.base in "ijk" and head.name == Name(head.name.base))


def describes_inputs(link: Link, reading: Reading) -> bool:
    """Tell phi_j(x) = x^j and the like, which choose the features that we draw at random."""
    statement, words = link.statement, reading.words
    head = Head.of(reading.trees.get(statement.parts[0]))
    if not head or head.name.base not in {"x", r"\phi", *words.designs}:
        return False
    names = [name for name in statement.names if not reading.is_guess(name)]
    is_basis = head.name.base == r"\phi" and bool(head.parameters)
    return all(
        words.family(name) != "target"
        and reading.key(name, statement.position) != "w"
        and (is_basis or reading.key(name, statement.position) in _OF_INPUTS)
        for name in names
    )


def mode_of(link: Link, reading: Reading) -> Mode:
    sides = [reading.trees[part] for part in (link.before, link.part) if part in reading.trees]
    constants = set().union(*map(kinds_of_constant, sides))
    if link.relation is Relation.UP_TO_CONSTANT or "term" in constants:
        return Mode.TERM
    if link.relation is Relation.PROPORTIONAL or "factor" in constants:
        return Mode.FACTOR
    return Mode.EQUAL


def claims(link: Link, origin: int, reading: Reading) -> Iterator[Claim]:
    """The claim that the link's side follows from side `origin`, for each possible variable."""
    statement = link.statement
    modes = {mode_of(Link(statement, i), reading) for i in range(origin + 1, link.index + 1)}
    trees = [reading.trees[part] for part in statement.parts if part in reading.trees]
    density = next((n for tree in trees for n in tree.walk() if n.op == "density"), None)
    claim = Claim(
        reading.trees[statement.parts[origin]],
        reading.trees[link.part],
        reading,
        statement.position,
        reading.assumptions[statement.position],
        Mode.TERM if Mode.TERM in modes else Mode.FACTOR if Mode.FACTOR in modes else Mode.EQUAL,
        subject=density.args[0].args[0] if density else None,
    )
    for variables in _variables(density, reading) if claim.mode is not Mode.EQUAL else [()]:
        yield replace(claim, variables=variables)


def _variables(density: Node | None, reading: Reading) -> list[tuple[str, ...]]:
    """What "+ const" and "proportional" refer to: the variable of the chain's distribution."""
    words = reading.words
    if density is None or any(item.name.base == words.weight for item in density.args[0].args):
        return [("w",)]
    subject = density.args[0].args[0]
    if subject.op == "call" or words.family(subject.name) in ("latent", "noise"):
        return [("w",)]
    if words.w.name in density.args[1].names or density.name.base:
        return [("w",), ("t", "new")]
    if any(
        words.family(name) in ("target", "data") or name.base == "D"
        for name in density.args[1].names
    ):
        return [("new",), ("t",)]
    return [("t", "alpha", "beta"), ("alpha", "beta"), ("t",), ("alpha",), ("beta",)]


def spell_variables(claim: Claim) -> str | None:
    words = claim.reading.words
    subject = str(claim.subject.name) if claim.subject and claim.subject.name.base else "t"
    spellings = {
        "w": subject if words.family(Name(subject[0])) == "latent" else words.weight,
        "t": subject,
        "new": subject,
        "alpha": words.spelling("alpha", "the prior's scale"),
        "beta": words.spelling("beta", words.spelling("noise_sd", "the noise")),
    }
    return ", ".join(dict.fromkeys(spellings[variable] for variable in claim.variables)) or None
