"""Turns rulings into the steps and definitions that the user sees."""

from dataclasses import asdict
from typing import Any

from conjucheck.derivation.blame import Blame
from conjucheck.derivation.compare import Mode
from conjucheck.derivation.evidence import counterexample, known_mistake, smallest
from conjucheck.derivation.links import Link, spell_variables
from conjucheck.derivation.mends import Edit
from conjucheck.derivation.reading import Binding
from conjucheck.derivation.result import Definition, Place, Status, Step
from conjucheck.derivation.rulings import Kind, Ruling, unused_declarations, used_bindings
from conjucheck.derivation.statements import Part
from conjucheck.derivation.tokens import spell

_FAILURES = {
    Mode.EQUAL: "the two sides differ",
    Mode.TERM: "the two sides differ by a term that depends on {}",
    Mode.FACTOR: "the two sides differ by a factor that depends on {}",
}


class Writer:
    def __init__(self, blame: Blame, *, explain: bool) -> None:
        self.explain = explain
        self.blame, self.reading = blame, blame.reading
        self.source = blame.reading.document.source
        self.wrong = {ruling.link for ruling in blame.rulings if ruling.kind is Kind.BROKEN}
        self.used = used_bindings(blame.rulings)
        # A function of the weights is no misspelt result, and its own chain may be its only use.
        worked_on = {ruling.link.before for ruling in blame.rulings if ruling.is_checked}
        self.used |= {
            binding
            for binding in self.reading.definitions.values()
            if binding.part in worked_on and self.reading.words.w.name in binding.parameters
        }

    @property
    def has_claim(self) -> bool:
        """Tell whether anything holds but the statement of the model, or that a equals a."""
        return any(
            ruling.kind is Kind.HOLDS
            and ruling.link.part not in self.reading.premises
            and ruling.link.part.tree != ruling.link.before.tree
            for ruling in self.blame.rulings
        )

    def steps(self) -> tuple[Step, ...]:
        return tuple(
            Step(**self._text(ruling.link), **fields)
            for ruling in self.blame.rulings
            if (fields := self._status(ruling))
        )

    def definitions(self) -> tuple[Definition, ...]:
        reading, found = self.reading, []
        for ruling in self.blame.rulings:
            link = ruling.link
            if binding := reading.definitions.get(link.part):
                named = [binding]
            else:
                named = [b for b in ruling.bindings if b.declared and b.part is link.part]
            names = {str(binding.name): binding in self.used for binding in named}
            if reading.premises.get(link.part) == "assumption":
                names = {link.before.latex: True}
            if names:
                name = ", ".join(sorted(names))
                found.append(Definition(**self._text(link), name=name, used=all(names.values())))
        return tuple(found)

    def _status(self, ruling: Ruling) -> dict[str, Any]:
        """The fields of the ruling's step, or nothing if it is a definition and no step."""
        link, reading = ruling.link, self.reading
        variable = spell_variables(ruling.claim) if ruling.claim else None
        unchecked = {"status": Status.UNCHECKED, "variable": variable}
        match ruling.kind:
            case Kind.BROKEN:
                return {"status": Status.WRONG, "variable": variable, **self._fault(ruling)}
            case Kind.EXEMPT:
                return unchecked | {"reason": "the author exempts it", "exempt": True}
            case Kind.UNCHECKED:
                return unchecked | {"reason": ruling.reason}
            case Kind.INHERITS:
                cause = self._place(self.blame.causes[link]).where()
                return unchecked | {"reason": f"it inherits the error at {cause}"}
            case Kind.DEFINES:
                reason = self._trouble_with(reading.definitions[link.part])
                return unchecked | {"reason": reason} if reason else {}
        if unused := unused_declarations(ruling, self.used, reading):
            return unchecked | {"reason": _unused(min(unused, key=lambda binding: binding.name))}
        if reading.premises.get(link.part) == "assumption":
            return {}
        return {"status": Status.OK, "variable": variable, "reason": ruling.reason}

    def _trouble_with(self, binding: Binding) -> str:
        if binding.part.tree is None:
            return f"the definition of {binding.name} cannot be read: {binding.part.obstacle}"
        statement = binding.statement
        is_caption = statement.chain.is_label or statement.parts[0].is_in_words
        if binding not in self.used and not is_caption:
            return _unused(binding)
        section = binding.statement.section
        rivals = [b for b in self.reading.bindings[binding.name] if b.statement.section == section]
        if binding.part in self.reading.redefined and rivals[0] is not binding:
            return f"it differs from the earlier {binding.name}: write := if it defines a new one"
        return ""

    def _fault(self, ruling: Ruling) -> dict[str, Any]:
        assert ruling.claim
        assert ruling.outcome
        claim, link = ruling.claim, ruling.link
        outcome = smallest(claim, ruling.outcome) if self.explain else ruling.outcome
        is_definition = claim.position != link.statement.position or (
            link.part in self.reading.definitions
        )
        reason = ruling.reason if is_definition else outcome.reason
        reason = reason or _FAILURES[claim.mode].format(spell_variables(claim))
        if not is_definition and ruling.origin < link.index - 1:
            reason = reason.replace("the two sides", "this side and the last sound one")
        if not self.explain:
            return {"reason": reason}
        mistake = None if is_definition else known_mistake(claim, ruling.outcome)
        mend = self.blame.mend(link)
        return {
            "reason": f"{reason}: {mistake.description}" if mistake else reason,
            "mistake": mistake.key if mistake else None,
            "counterexample": counterexample(claim, outcome),
            "mend": str(mend) if mend else None,
            "mended": self._expanded(link, mend) if isinstance(mend, Edit) else None,
        }

    def _place(self, link: Link) -> Place:
        """Where the link's side begins, or where its error is if a mend has found it."""
        side, offset = link.part.side, 0
        is_wrong = link in self.wrong and self.explain
        if is_wrong and isinstance(mend := self.blame.mend(link), Edit):
            side, offset = mend.part.side, mend.old.span[0]
        tokens = side.tokens or side.sign
        token = next(
            t for t, span in zip(tokens, spell(tokens)[1], strict=True) if span[1] > offset
        )
        cell, line = self.source.place(token.start)
        return Place(line=line, tag=side.tag, row=side.row, cell=cell)

    def _text(self, link: Link) -> dict[str, Any]:
        sides = [part.side for part in _shown(link)]
        tokens = [token for side in sides for token in (*side.sign, *side.tokens)]
        start, end = min(t.start for t in tokens), max(t.end for t in tokens)
        written = {"latex": self.source.raw[start:end], "expanded": self._expanded(link)}
        return asdict(self._place(link)) | written

    def _expanded(self, link: Link, edit: Edit | None = None) -> str:
        parts = _shown(link)
        if edit and edit.part not in parts:
            parts = [link.before, link.part]
        pieces = []
        for part in parts:
            latex = edit.side if edit and edit.part is part else part.latex
            pieces += [spell(part.side.sign)[0], latex]
        return " ".join(filter(None, pieces))


def _shown(link: Link) -> list[Part]:
    return [link.before, link.part] if link.index == 1 else [link.part]


def _unused(binding: Binding) -> str:
    return f"it defines {binding.name}, which no checked claim uses: is the symbol misspelt?"
