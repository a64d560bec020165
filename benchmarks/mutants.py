"""Mutates correct derivations mechanically, and counts the mutants caught at the right step.

Usage: python -m benchmarks.mutants [--share 0.1] [--jobs 2] [FILE...]

One side of one relation gets one edit, and the whole document is checked afresh. Whether the edit
changes the value is decided apart from that check: the edited side is evaluated in the reading of
the unedited document, so the choice of reading, the allowances and the blame are on trial.
The right step is the first link that the edit makes false or, for a definition, that definition.
"""

import argparse
import random
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from conjucheck.derivation import Status, check_derivation_text
from conjucheck.derivation.choice import best_reading
from conjucheck.derivation.compare import Claim, examine
from conjucheck.derivation.grammar import parse_latex
from conjucheck.derivation.lexer import lex
from conjucheck.derivation.links import claims
from conjucheck.derivation.reading import Binding, Document, Reading
from conjucheck.derivation.rewriting import as_density, with_constants
from conjucheck.derivation.rulings import Kind, Ruling
from conjucheck.derivation.source import Source
from conjucheck.derivation.statements import Part, read_statements
from conjucheck.derivation.survey import Survey
from conjucheck.derivation.tokens import spell, tokenize
from conjucheck.derivation.tree import Node, NotUnderstood

ROOT = Path(__file__).parents[1]
DOCUMENTS = [
    *sorted((ROOT / "tests/conjucheck/derivation/documents").iterdir()),
    ROOT / "docs/mathematics.md",
]
CAUGHT, SAME, UNREADABLE = "caught", "same value", "no value"
MISPLACED, UNCHECKED, PASSED, ACCUSED = "wrong step", "unchecked", "passed", "sound step accused"
KINDS = ("sign", "factor", "transpose", "inverse", "symbol")


@dataclass(frozen=True)
class Mutant:
    kind: str
    part: Part
    latex: str


class Study:
    def __init__(self, path: Path) -> None:
        self.name = path.name.replace(".ipynb", ".md")
        self.source = Source.from_file(path)
        statements = read_statements(self.source)
        document = Document(self.source, Survey(statements), None, {}, frozenset())
        with np.errstate(all="ignore"):
            self.reading, self.rulings = best_reading(document)
        premises = self.reading.premises
        self.assumed = {
            r.link.before for r in self.rulings if premises.get(r.link.part) == "assumption"
        }

    def mutants(self, seed: int = 0) -> Iterator[Mutant]:
        """Every edit of every side that is checked, but for symbols, where one swap is drawn."""
        rng = random.Random(seed)
        parts = [r.link.part for r in self.rulings]
        parts += [r.link.before for r in self.rulings if r.link.index == 1 and r.kind is Kind.HOLDS]
        symbols = sorted({text for part in parts for text in self._symbols(part).values()})
        for part in parts:
            latex, words = lex(part.side.tokens)
            edits = [("factor", 0, 0, "3 ")] * (words[0].kind != "SIGN")
            for before, word, after in zip([None, *words], words, [*words[1:], None], strict=False):
                span = word.start, word.end
                if word.kind == "SIGN" and not (
                    before
                    and before.kind == "LBRACE"
                    and "^" in latex[before.start : before.start + 1]
                ):
                    edits.append(("sign", *span, "+" if word.text == "-" else "-"))
                    edits.append(("factor", word.end, word.end, rng.choice(["2 ", r"\frac12 "])))
                elif word.kind == "NUMBER" and word.text == "2":
                    edits.append(("factor", *span, "4"))
                elif word.kind == "PRIME":
                    edits.append(("transpose", *span, ""))
                elif word.kind == "SUP" and latex.startswith("^{-1}", word.start):
                    edits.append(("inverse", word.start, word.start + 5, ""))
                if span in self._symbols(part):
                    others = [text for text in symbols if text != latex[slice(*span)]]
                    edits.append(("symbol", *span, f"{{{rng.choice(others)}}}"))
                has_script = after and after.kind in ("SUP", "PRIME")
                if (span in self._symbols(part) or word.kind == "CLOSE") and not has_script:
                    edits.append(("transpose", word.end, word.end, r"^\top "))
                    edits.append(("inverse", word.end, word.end, "^{-1}"))
            for kind, start, end, new in edits:
                yield Mutant(kind, part, _respelt(latex[:start] + new + latex[end:]))

    def _symbols(self, part: Part) -> dict[tuple[int, int], str]:
        """The symbols that have a value: not the variables of p(...), an index or a function."""
        found, pending = {}, [part.tree] if part.tree else []
        while pending:
            node = pending.pop()
            text = part.latex[slice(*node.span)]
            if node.op == "symbol" and text.count("{") == text.count("}"):
                found[node.span] = text
            elif node.op.endswith(" over") or node.op in _BINDERS:
                pending.append(node.args[0])
            elif node.op not in ("density", "call"):
                pending += node.args
        return found

    def outcome(self, mutant: Mutant) -> str:
        changes, next_step = self._effect(mutant)
        tokens = mutant.part.side.tokens
        start, end = min(t.start for t in tokens), max(t.end for t in tokens)
        text = f"{self.source.raw[:start]} {mutant.latex} {self.source.raw[end:]}"
        result = check_derivation_text(text, source=self.name, explain=False)
        wrong = [step for step in result.steps if step.status is Status.WRONG]
        if changes is None:
            return PASSED if result else UNREADABLE
        if not changes:
            return ACCUSED if wrong else SAME
        suspects = [_squeezed(latex) for latex in (mutant.latex, next_step) if latex]
        at_fault = [s for s in wrong if any(text in _squeezed(s.expanded) for text in suspects)]
        if not wrong:
            return PASSED if result else UNCHECKED
        return MISPLACED if not at_fault else CAUGHT if len(wrong) == 1 else ACCUSED

    def _effect(self, mutant: Mutant) -> tuple[bool | None, str]:
        """Whether a claim is now false, and the next side if only the link to that one is."""
        part, reading = mutant.part, self.reading
        try:
            tree = parse_latex(mutant.latex)
        except NotUnderstood:
            return None, ""
        old = reading.trees[part]
        if part.tree and old is not part.tree:
            free = old.names ^ part.tree.names
            tree = (
                as_density(tree) if old.op == "density" else with_constants(tree, free.__contains__)
            )
        binding = next((b for b in reading.definitions.values() if b.part is part), None)
        edited = reading.edited(binding, tree) if binding else reading
        for ruling in self.rulings:
            for claim in self._edited_claims(ruling, part, tree, binding, edited):
                with np.errstate(all="ignore"):
                    holds = examine(claim).holds
                if not holds:
                    link = ruling.link
                    is_later = link.part is not part and (
                        link.before is not part or binding or link.index > 1
                    )
                    return None if holds is None else True, link.part.latex * bool(is_later)
        return False, ""

    def _edited_claims(
        self, ruling: Ruling, part: Part, tree: Node, binding: Binding | None, edited: Reading
    ) -> Iterator[Claim]:
        """What the link claims after the edit, if the edit bears on it."""
        link, claim, reading = ruling.link, ruling.claim, self.reading
        old = reading.trees[part]
        if ruling.kind is Kind.DEFINES and link.part is part and not binding:
            # With another side in the place of its name, "a =: b" is a claim.
            yield replace(next(claims(link, link.index - 1, reading)), right=tree)
        elif claim and (part in (link.part, link.before) or binding in ruling.bindings):
            left, right = (side.substitute(old, tree) for side in (claim.left, claim.right))
            renames = old.op == tree.op == "density"
            subject = tree.args[0].args[0] if renames else claim.subject
            yield replace(claim, left=left, right=right, reading=edited, subject=subject)
        elif claim and part in self.assumed:
            # With another left side, "m_0 = 0" no longer grants what later lines need.
            other = Reading(reading.document, reading.choices.picks, edits={part: tree})
            yield replace(claim, reading=other, assumptions=other.assumptions[claim.position])


_BINDERS = ("integral", "argmax", "argmin", "lim", "derivative")


def _respelt(latex: str) -> str:
    return spell(tokenize(latex))[0]


def _squeezed(latex: str) -> str:
    return "".join(latex.split())


def _try(task: tuple[Path, str], share: float, seed: int) -> Counter[tuple[str, str]]:
    """Count the outcomes of one kind of edit in one document, and print the misses."""
    path, kind = task
    study, rng = Study(path), random.Random(f"{path.name} {kind} {seed}")
    counts: Counter[tuple[str, str]] = Counter()
    for mutant in study.mutants(seed):
        if mutant.kind == kind and rng.random() < share:
            outcome = study.outcome(mutant)
            counts.update([(kind, outcome), ("all", outcome)])
            if outcome not in (CAUGHT, SAME, UNREADABLE):
                print(
                    f"{outcome}: {path.name}: {mutant.latex}  FOR  {mutant.part.latex}", flush=True
                )
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=DOCUMENTS)
    parser.add_argument("--share", type=float, default=1.0, help="of the mutants to try")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, help="processes; by default one for each core")
    options = parser.parse_args()
    work = partial(_try, share=options.share, seed=options.seed)
    with ProcessPoolExecutor(options.jobs) as pool:
        tasks = product(reversed(options.files), KINDS)  # the longest document first
        counts: Counter[tuple[str, str]] = sum(pool.map(work, tasks), Counter())
    columns = (CAUGHT, MISPLACED, ACCUSED, UNCHECKED, PASSED, SAME, UNREADABLE)
    print(f"\n| Edit | {' | '.join(columns)} | share caught |\n{'|---' * (len(columns) + 2)}|")
    for kind in (*KINDS, "all"):
        row = [counts[kind, column] for column in columns]
        print(f"| {kind} | {' | '.join(map(str, row))} | {row[0] / max(1, sum(row[:5])):.2%} |")


if __name__ == "__main__":
    main()
