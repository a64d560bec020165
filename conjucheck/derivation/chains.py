"""Cuts formulas into chains such as a = b = c, across rows, displays and interleaved words."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from itertools import accumulate

from conjucheck.derivation.formulas import Formula
from conjucheck.derivation.limits import MAX_NESTING
from conjucheck.derivation.rows import CLOSERS, OPENERS, outermost, rows_of
from conjucheck.derivation.source import Source
from conjucheck.derivation.spellings import CONSTANT, SIZES, SPACES, TEXTS, commands
from conjucheck.derivation.tokens import Token, argument_end, plain, spell


class Relation(StrEnum):
    EQUAL = "="
    DEFINED = ":="
    UP_TO_CONSTANT = "=c"
    PROPORTIONAL = r"\propto"
    DISTRIBUTED = r"\sim"
    TENDS = r"\to"
    APPROXIMATE = r"\approx"
    MEMBER = r"\in"
    OTHER = "<"


_RELATIONS = {
    "=": Relation.EQUAL,
    r"\sim": Relation.DISTRIBUTED,
    **dict.fromkeys(commands("propto varpropto"), Relation.PROPORTIONAL),
    **dict.fromkeys(commands("equiv triangleq coloneqq eqqcolon doteq defeq"), Relation.DEFINED),
    **dict.fromkeys(commands("to rightarrow longrightarrow xrightarrow"), Relation.TENDS),
    **dict.fromkeys(commands("approx simeq cong"), Relation.APPROXIMATE),
    **dict.fromkeys(commands("in subset subseteq notin mapsto perp"), Relation.MEMBER),
    **dict.fromkeys(
        commands("le leq ge geq ne neq ll gg lt gt succ succeq prec preceq leftarrow gets")
        | commands("leqslant geqslant")
        | {"<", ">"},
        Relation.OTHER,
    ),
}
_CLAIMS = (Relation.EQUAL, Relation.DEFINED, Relation.PROPORTIONAL, Relation.DISTRIBUTED)
_SEPARATORS = commands("mid vert") | {",", ";", "|"}
_STACKS = commands("overset stackrel underset")
_BREAKS = commands(
    "Rightarrow Longrightarrow implies iff Leftrightarrow Longleftrightarrow therefore because "
    "ni forall qed square blacksquare Box checkmark"
) | {",", ";"}
_GAPS = commands("quad qquad hspace") | {"&"}
_OPERATORS = commands("times cdot") | {"+", "-", "/", "*"}
_IN_FORMULAS = re.compile(r"(?i)\w|tr|trace|det|exp|ln|log|diag|var|cov|arg|(arg)?m(ax|in)|mvn")


@dataclass
class Side:
    """One expression of a chain, with the relation that leads to it."""

    relation: Relation | None
    sign: list[Token]  # the relation as written
    row: int
    tokens: list[Token] = field(default_factory=list)
    tag: str | None = None
    above: Sequence[Token] = ()  # what is written on the relation, as on an arrow


@dataclass
class Chain:
    formula: Formula
    sides: list[Side]
    ends_sentence: bool = False
    is_label: bool = False  # what an \underbrace says of the expression above it


def find_chains(formulas: Sequence[Formula], source: Source) -> list[Chain]:
    cutter = _Cutter(source)
    for formula in formulas:
        cutter.read(formula)
    chains = sorted([*cutter.chains, *cutter.remarks], key=lambda chain: chain.formula.start)
    for chain in chains:
        for side in chain.sides:
            chain.ends_sentence = _trim(side.tokens)
    chains = [chain for chain in chains if len(chain.sides) > 1 or chain.sides[0].tokens]
    return [
        found
        for chain in chains
        for found in (*_take_sets(chain), chain, *_take_named_arguments(chain), *_labels(chain))
    ]


def _take_sets(chain: Chain) -> Iterator[Chain]:
    """In "a \\in R^n = b", the equation is one of a."""
    for before, side, after in list(
        zip(chain.sides, chain.sides[1:], chain.sides[2:], strict=False)
    ):
        is_space = side.relation is Relation.MEMBER and re.match(
            r"\W*(math|R)", spell(side.tokens)[0]
        )
        if is_space and after.relation in _CLAIMS:
            chain.sides.remove(side)
            yield Chain(chain.formula, [replace(before, relation=None, sign=[]), side])


def _take_named_arguments(chain: Chain) -> Iterator[Chain]:
    """Read N(m = a, S) as N(m, S), with the equation m = a."""
    for side in chain.sides:
        tokens, index = side.tokens, 0
        brackets: list[tuple[bool, int]] = []  # whether a normal's, and where its argument starts
        while index < len(tokens):
            token, index = tokens[index], index + 1
            if _nesting(token) > 0:
                before = [t for t in _visible(tokens[max(0, index - 6) : index - 1]) if t != "}"]
                brackets.append((token.text == "(" and before[-1:] in (["N"], [r"\N"]), index))
            elif _nesting(token) < 0:
                del brackets[-1:]
            elif brackets and brackets[-1][0] and token.text in _SEPARATORS:
                brackets[-1] = True, index
            elif brackets and brackets[-1][0] and token.text == "=":
                end = _argument_close(tokens, index)
                name = Side(None, [], side.row, tokens[brackets[-1][1] : index - 1], side.tag)
                value = Side(Relation.EQUAL, [token], side.row, tokens[index:end], side.tag)
                if name.tokens and value.tokens and tokens[end : end + 1]:
                    index -= 1
                    del tokens[index:end]
                    yield Chain(chain.formula, [name, value], chain.ends_sentence)


def _argument_close(tokens: Sequence[Token], start: int) -> int:
    depth = 0
    for index in range(start, len(tokens)):
        depth += _nesting(tokens[index])
        if depth < 0 or (depth == 0 and tokens[index].text == ","):
            return index - (tokens[index - 1].text in SIZES)
    return len(tokens)


def _labels(chain: Chain) -> Iterator[Chain]:
    for side in chain.sides:
        tokens = side.tokens
        for index in (i for i, token in enumerate(tokens) if token.text.endswith("erbrace")):
            mark = argument_end(tokens, index + 1)
            label = tokens[mark + 1 : argument_end(tokens, mark + 1)]
            if label and tokens[mark].text in "_^":
                label = [t for t in label if t.text not in _RELATIONS and t.text != ":"]
                sign = [tokens[mark]._replace(text="=")]
                sides = [
                    Side(None, [], side.row, label, side.tag),
                    Side(Relation.EQUAL, sign, side.row, tokens[index + 1 : mark], side.tag),
                ]
                yield Chain(chain.formula, sides, chain.ends_sentence, is_label=True)


def _trim(tokens: list[Token]) -> bool:
    """Drop punctuation and space at the ends; tell whether a full stop was among them."""
    full_stop = False
    while tokens and (tokens[-1].text in SPACES or tokens[-1].text in ".:"):
        if len(tokens) > 1 and tokens[-2].text in SIZES:
            break
        full_stop |= tokens.pop().text == "."
    while tokens and tokens[0].text in SPACES:
        del tokens[0]
    return full_stop


class _Cutter:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.chains: list[Chain] = []
        self.remarks: list[Chain] = []  # equations beside a chain, which do not interrupt it
        self.current: Chain | None = None  # takes the next token
        self.main: Chain | None = None  # is continued by a row that starts with a relation
        self.last_display: Chain | None = None
        self.depth = self.previous_end = 0

    def read(self, formula: Formula) -> None:
        self.formula, self.depth = formula, 0
        if formula.defect:
            self.chains.append(Chain(formula, [Side(None, [], 1, list(formula.tokens))]))
            return
        if max(accumulate(map(_nesting, formula.tokens)), default=0) > MAX_NESTING:
            raise self.source.refusal(
                formula.start, f"expected brackets nested at most {MAX_NESTING} deep, got more."
            )
        gap = self.source.text[self.previous_end : formula.start].strip("\0 \t\n$\\,<br/>")
        self.adjacent, self.previous_end = not gap, formula.end
        # A symbol or a remark in the prose between two displays does not end their chain.
        if not self.adjacent:
            self.main = self.last_display if formula.display else None
        for self.row_number, self.row in enumerate(rows_of(formula), start=1):
            visible = list(_visible(self.row.tokens))
            if visible:
                self.current = self.main if self._continues(visible) else None
                self._read_row(self.row.tokens)
            for remark in self.row.remarks:
                self._read_remark(remark)
        if formula.display:
            self.last_display = self.main

    def _read_remark(self, tokens: Sequence[Token]) -> None:
        inner = _Cutter(self.source)
        inner.read(replace(self.formula, tokens=tokens, display=False))
        for chain in inner.chains:
            if chain.sides[0].tokens and any(side.relation in _CLAIMS for side in chain.sides):
                for side in chain.sides:
                    side.row, side.tag = self.row_number, self.row.tag
                self.remarks.append(chain)

    def _set_aside(self, tokens: list[Token], opening: int) -> None:
        """Keep the remark in these brackets, to be read apart from the chain."""
        end = _argument_close(tokens, opening + 1)
        while end < len(tokens) and tokens[end].text == ",":
            end = _argument_close(tokens, end + 1)
        self.row.remarks.append(tokens[opening + 1 : end])

    def _continues(self, visible: list[str]) -> bool:
        if self.main is None:
            return False
        if visible[0] in _RELATIONS or visible[0] in _STACKS or visible[:2] == [":", "="]:
            arrow = _RELATIONS.get(visible[0]) is Relation.TENDS
            return not (arrow and "=" in visible and "{" not in visible[:2])
        related = any(text in _RELATIONS for text in outermost(visible))
        last = list(_visible(self.main.sides[-1].tokens))
        if self.row_number == 1:
            adjacent = self.adjacent and self.main is self.chains[-1]
            unfinished = not last or last[-1] in _OPERATORS or visible[0] in ("+", r"\times")
            return adjacent and unfinished and not related
        if self.main is not self.current:
            return not related and visible[0] in _OPERATORS
        if self.depth > 0 or not last or last[-1] in _OPERATORS:
            return True
        if related:
            return visible[0] in _OPERATORS and (visible[0] != "-" or len(self.main.sides) == 1)
        return visible[0] in _OPERATORS or (last[-1] != "." and visible[0] not in TEXTS)

    def _read_row(self, tokens: list[Token]) -> None:
        index, aligned = 0, False
        if begins_row := self.current is None:
            self.depth = 0
        while index < len(tokens):
            token, end = tokens[index], index + 1
            text = token.text
            if self.depth > 0:
                self._append(token)
            elif found := _relation(tokens, index):
                relation, end, above = found
                chain = self._chain()
                chain.sides.append(
                    Side(relation, tokens[index:end], self.row_number, [], self.row.tag, above)
                )
                if not aligned:
                    self.main = chain
                aligned |= "&" in [t.text for t in (*tokens[:index][-1:], *tokens[end : end + 1])]
            elif text in TEXTS and self._is_prose(tokens, index):
                end = argument_end(tokens, index + 1)
                self.current, begins_row = None, False
            elif text in _BREAKS and not self._in_condition(text):
                self.current = None
            elif text in _GAPS:
                end = argument_end(tokens, end) if text == r"\hspace" else end
                end = self._gap(tokens, end)
            elif text == "(" and _is_remark(tokens[index : argument_end(tokens, index, "(", ")")]):
                self._set_aside(tokens, index)
                end = argument_end(tokens, index, "(", ")")
            elif self.current or text not in SPACES:
                self._append(token)
                if begins_row:  # a left side alone on its row waits for the next row's relation
                    self.main, begins_row = self.current, False
            index = end

    def _chain(self) -> Chain:
        if self.current is None:
            self.current = Chain(self.formula, [Side(None, [], self.row_number, [], self.row.tag)])
            self.chains.append(self.current)
        return self.current

    def _append(self, token: Token) -> None:
        self.depth = max(0, self.depth + _nesting(token))
        if token.text != "&":
            self._chain().sides[-1].tokens.append(token)

    def _so_far(self) -> list[str]:
        return list(_visible(self.current.sides[-1].tokens)) if self.current else []

    def _in_condition(self, text: str) -> bool:
        """Tell the comma of "w | X, y ~ ..." from one between statements."""
        if text != "," or self.current is None or len(self.current.sides) > 1:
            return False
        return sum(t in ("|", r"\mid", r"\vert") for t in outermost(self._so_far())) % 2 == 1

    def _is_prose(self, tokens: list[Token], index: int) -> bool:
        end = argument_end(tokens, index + 1)
        words, before = plain(tokens[index + 1 : end]), self._so_far()
        if before and (before[-1] in ("^", "_") or before[-1] in _OPERATORS):
            return False
        if words.isascii() and _IN_FORMULAS.fullmatch(words):
            return False
        after = list(_visible(tokens[end:]))[:1]
        named = after == ["("] and not tokens[end].spaced and not tokens[end - 1].spaced
        opens_side = not before and self.current is not None and len(self.current.sides) > 1
        is_left_side = not before and bool(after) and after[0] in _RELATIONS
        return not (named or opens_side or is_left_side or CONSTANT.fullmatch(words.rstrip(".")))

    def _gap(self, tokens: list[Token], after: int) -> int:
        """A wide space ends a statement if another one, or a remark in brackets, follows it."""
        before, rest = self._so_far(), list(_visible(tokens[after:]))
        if not (before and rest and self.current and len(self.current.sides) > 1):
            return after
        if before[-1] in _OPERATORS or rest[0] in _RELATIONS or rest[0] in _OPERATORS:
            return after
        if any(text in _RELATIONS for text in outermost(rest)):
            self.current = None
        elif rest[0] in "([" and (
            any(t in _RELATIONS or t in TEXTS or t in _BREAKS for t in rest[1:3])
            or (rest[-1] in ")]." and "=" in outermost(rest[1:]))
        ):
            opening = next(i for i in range(after, len(tokens)) if tokens[i].text == rest[0])
            self._set_aside(tokens, opening)
            return len(tokens)
        return after


def _nesting(token: Token) -> int:
    opens = token.text in OPENERS or token.text.startswith(r"\begin{")
    return opens - (token.text in CLOSERS or token.text.startswith(r"\end{"))


def _visible(tokens: Sequence[Token]) -> Iterator[str]:
    """The texts of the tokens, without spacing and the sizes of brackets."""
    index = 0
    while index < len(tokens):
        text = tokens[index].text
        index += 1
        if text in (r"\hspace", r"\phantom", r"\hphantom"):
            index = argument_end(tokens, index)
        elif text in SIZES:
            index += index < len(tokens) and tokens[index].text == "."
        elif text == "{" and index < len(tokens) and tokens[index].text == "}":
            index += 1
        elif text not in SPACES and text not in ("&", r"\displaystyle"):
            yield text


def _is_remark(bracket: Sequence[Token]) -> bool:
    """Tell (\\text{by Bayes' rule}) and (\\because ...) from a factor."""
    texts = list(_visible(bracket))[1:]
    if texts[:1] == [r"\because"]:
        return True
    return bool(texts) and texts[0] in TEXTS and " " in spell(bracket[3:8])[0].strip()


def _relation(tokens: list[Token], index: int) -> tuple[Relation, int, Sequence[Token]] | None:
    """The relation at `index`, the index after it, and what is written on it."""
    text = tokens[index].text
    if {t.text for t in tokens[index : index + 2]} == {":", "="}:
        return Relation.DEFINED, index + 2, ()
    if text == r"\xrightarrow":
        end = argument_end(tokens, index + 1)
        return Relation.TENDS, end, tokens[index + 2 : end - 1]
    if text in _RELATIONS:
        if index + 1 < len(tokens) and tokens[index + 1].text == "_":
            return _RELATIONS[text], argument_end(tokens, index + 2), ()
        return _RELATIONS[text], index + 1, ()
    if text in _STACKS:
        middle = argument_end(tokens, index + 1)
        end = argument_end(tokens, middle)
        signs = [token.text for token in tokens[middle:end] if token.text not in "{}"]
        if len(signs) == 1 and signs[0] in _RELATIONS:
            above, relation = tokens[index + 1 : middle], _RELATIONS[signs[0]]
            if relation is Relation.EQUAL and re.fullmatch(r"\+?[cC]|\+|\+?const\.?", plain(above)):
                relation = Relation.UP_TO_CONSTANT
            elif relation is Relation.EQUAL and re.search(r"def|Delta|triangle", spell(above)[0]):
                relation = Relation.DEFINED
            return relation, end, above[1:-1]
    return None
