"""Why a relation that fails on our problems need not be the author's error."""

import re

from conjucheck.derivation.chains import Relation
from conjucheck.derivation.compare import Claim, Mode, Outcome, examine
from conjucheck.derivation.links import Link
from conjucheck.derivation.occasions import is_about_a_scale
from conjucheck.derivation.reading import Reading
from conjucheck.derivation.statements import Head, Statement
from conjucheck.derivation.symbols import UnknownSymbol
from conjucheck.derivation.tree import Node
from conjucheck.derivation.world import SIZES


def excuse(link: Link, claim: Claim, outcome: Outcome) -> str:
    """A reason to leave the step unchecked."""
    if link.relation is Relation.APPROXIMATE:
        return "it does not hold exactly, and approximations are not checked"
    if any(re.search(r"(dots[bc]?|\.\.\.)$", part.latex) for part in (link.before, link.part)):
        return "the dots may stand for more than a constant"
    is_normal = "normal" in claim.right.ops
    if link.relation is Relation.DISTRIBUTED and not is_normal and claim.mode is Mode.EQUAL:
        return r"\sim is checked only before a normal distribution"
    if link.index == 1 and _restricts_inputs(link.statement, claim.reading):
        return "it assumes something of the inputs, which are drawn at random here"
    if not claim.right.names and not claim.right.is_zero and claim.right.bare.number != 1:
        return "it is a numerical example, whose data we do not have"
    nodes = [node for side in (claim.left, claim.right) for node in side.walk()]
    if any(node.op == "number" and not (4 * node.number).is_integer() for node in nodes):
        return "it has rounded numbers, as in a numerical example"
    # Shapes may clash before an unknown symbol is reached, as in a lemma about other things.
    heads = {node.args[0].name for node in nodes if node.op == "call"}
    for node in dict.fromkeys(n for n in nodes if n.op == "symbol") if not outcome.values else ():
        if not (node.name.sub or node.name in heads or _is_index(node, nodes)):
            itself = Claim(node, node, claim.reading, claim.position, claim.assumptions)
            alone = examine(itself, SIZES[:1])
            if isinstance(alone.obstacle, UnknownSymbol):
                return alone.reason
    return ""


def _is_index(symbol: Node, nodes: list[Node]) -> bool:
    return any(node.op.endswith(" over") and symbol.name in node.args[1].names for node in nodes)


def _restricts_inputs(statement: Statement, reading: Reading) -> bool:
    """Tell X'X = I and the like: inputs alone on the left, and none on the right."""
    if len(statement.trees) != 2 or Head.of(statement.trees[0]):
        return False

    def kinds(tree: Node) -> set[str | None]:
        names = [name for name in tree.names if name.base not in "Iijkn"]
        return {reading.key(n, statement.position) or reading.words.family(n) for n in names}

    left, right = (kinds(tree) - {"rows", "weights"} for tree in statement.trees)
    return bool(left) and left <= {"Phi", "input"} and not right


def _fills_in_prior_mean(statement: Statement, claim: Claim) -> bool:
    """Tell m_0 = 1 and the like, which we cannot assume, before a claim that has dropped m_0."""
    if len(statement.trees) != 2 or statement.relation(1) is not Relation.EQUAL:
        return False
    mean, value = statement.trees
    is_mean = mean.op == "symbol" and claim.reading.key(mean.name, statement.position) == "m0"
    is_dropped = mean.name not in claim.left.names | claim.right.names
    return is_mean and is_dropped and not (value.names or value.is_zero)


def unmatched_prior(link: Link, claim: Claim) -> str:
    """A prior whose covariance is a mere noise scale holds by construction, whatever S_0 is."""
    reading, cov = claim.reading, claim.assumptions.stated_cov
    if not cov or reading.premises.get(link.part) != "prior" or reading.words.single_weight:
        return ""
    if any(name.is_capital for name in claim.right.names):
        return ""
    for name in reading.survey.names:
        if reading.key(name, claim.position) == "S0" and name not in reading.survey.equations:
            return f"a number stands for the prior covariance, which is {name} elsewhere"
    return ""


def doubt(link: Link, claim: Claim, outcome: Outcome) -> str:
    """A reason to leave the step unchecked, unless a small edit mends it."""
    reading, statement = claim.reading, link.statement
    head = Head.of(claim.left)
    if statement.chain.is_label:
        return "the label of a brace does not equal what it spans"
    if not outcome.values:
        return ""
    if is_about_a_scale(claim):
        return "it seems to estimate a scale from the data"
    chooses = head and link.index == 1 and head.name not in claim.right.names
    if head and chooses and reading.key(head.name, claim.position) in ("m0", "S0", "A0"):
        return "it seems to choose a prior of a kind that is not checked"
    for earlier in reading.survey.statements[max(0, claim.position - 30) : claim.position]:
        if earlier.section == statement.section and (
            _restricts_inputs(earlier, reading) or _fills_in_prior_mean(earlier, claim)
        ):
            return f"it may rest on {earlier.parts[0].latex} = {earlier.parts[1].latex}"
    return ""
