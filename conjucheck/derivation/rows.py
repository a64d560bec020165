"""The rows of a display, without what only lays them out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from conjucheck.derivation.formulas import DISPLAYS, WORDS_IN_DISPLAYS, Formula, formulas_in_words
from conjucheck.derivation.spellings import SIZES, SPACES, commands, standardize
from conjucheck.derivation.tokens import PARAGRAPH, Token, argument_end, plain, spell

_ROW_ENDS = commands("\\ newline cr")
_UNSEEN = commands("nonumber notag qedhere displaybreak allowdisplaybreaks hline") | {
    PARAGRAPH,
    "$",
}
OPENERS = commands("{ lbrace lbrack langle") | {"(", "[", "{"}
CLOSERS = commands("} rbrace rbrack rangle") | {")", "]", "}"}
_DRESSING = re.compile(
    r"\\(boxed|math(bf|rm|it)|bm|boldsymbol|ensuremath|[lL]arge|small|displaystyle)"
)


@dataclass
class Row:
    tokens: list[Token] = field(default_factory=list)
    tag: str | None = None
    label: str | None = None
    remarks: list[Sequence[Token]] = field(default_factory=list)  # mathematics beside the chain


def rows_of(formula: Formula) -> list[Row]:
    """The rows of a display, without its environment, and with their tags set apart."""
    tokens, layout = _without_big_brace(standardize(formula.tokens))
    rows, index, matrices, words_end = [Row()], 0, 0, 0
    boxes: list[int] = []  # where braces around whole statements close
    while index < len(tokens):
        text = tokens[index].text
        index += 1
        aligns = DISPLAYS.fullmatch(text) or (layout and text.endswith(layout))
        if text in WORDS_IN_DISPLAYS and index > words_end:
            words_end = argument_end(tokens, index)
            rows[-1].remarks += formulas_in_words(tokens[index + 1 : words_end - 1])
        if aligns:
            if text.startswith(r"\begin{empheq") and plain(tokens[index : index + 1]) == "[":
                index = argument_end(tokens, index, "[", "]")
            if (
                text.startswith(r"\begin")
                and re.search("at|IEEE|empheq|array}", text)
                and "eqn" not in text[7:10]
            ):
                takes_argument = index < len(tokens) and tokens[index].text == "{"
                if takes_argument and not re.search("equation|gather|math", text):
                    index = argument_end(tokens, index)
        elif text in (r"\tag", r"\label", r"\eqno", r"\intertext", r"\shortintertext"):
            index += index < len(tokens) and tokens[index].text == "*"
            start, index = index, len(tokens) if text == r"\eqno" else argument_end(tokens, index)
            if text == r"\label":
                rows[-1].label = plain(tokens[start:index])
            elif not text.endswith("text"):
                rows[-1].tag = plain(tokens[start:index]).strip("()")
        elif text == "{" and not matrices and _holds_statements(tokens, index - 1):
            boxes.append(argument_end(tokens, index - 1))
            kept = rows[-1].tokens
            if len(kept) > 3 and kept[-1].text == "}":  # the colour of \textcolor{red}{...}
                del kept[max(i for i, t in enumerate(kept) if "color" in t.text) :]
            elif kept and _DRESSING.fullmatch(kept[-1].text):
                kept.pop()
        elif text in _ROW_ENDS and not matrices:
            index += index < len(tokens) and tokens[index].text == "*"
            if re.match(r"\[-?[\d.]+[a-z]{2}\]", plain(tokens[index : index + 10])):
                index = argument_end(tokens, index, "[", "]")
            if any(token.text not in SPACES for token in rows[-1].tokens):
                rows.append(Row())
        elif text not in _UNSEEN and index not in boxes:
            matrices += text.startswith(r"\begin{") - text.startswith(r"\end{")
            rows[-1].tokens.append(tokens[index - 1])
    for row in rows:
        _take_typed_tag(row)
    # A row without a tag of its own belongs to the next tagged row, or else to the last one.
    tags = [row.tag or row.label for row in rows]
    for position, row in enumerate(rows):
        row.tag = next(filter(None, [*tags[position:], *tags[::-1]]), None)
    return rows


def _without_big_brace(tokens: list[Token]) -> tuple[list[Token], str]:
    """Drop the brace around a system of equations, and name any array that only aligns them."""
    edges = [i for i, token in enumerate(tokens) if token.text.startswith((r"\begin{", r"\end{"))]
    for index in edges:
        before = [token.text for token in tokens[:index] if not DISPLAYS.fullmatch(token.text)]
        if set(before) - SPACES - SIZES - {r"\{", ".", PARAGRAPH}:
            break
        name = tokens[index].text.partition("{")[2]
        if r"\{" in before or name in ("array}", "cases}"):
            ends = [i for i in edges if tokens[i].text == rf"\end{{{name}"]
            last = ends[-1] + 1 if ends else len(tokens)
            rest = [token for token in tokens[last:] if token.text not in (r"\right", ".")]
            return [*tokens[index:last], *rest], "{" + name
    return tokens, ""


def _holds_statements(tokens: Sequence[Token], start: int) -> bool:
    """Tell whether a pair of braces only boxes or styles a relation, as in \\boxed{a = b}."""
    before = [token.text for token in tokens[max(0, start - 12) : start]] or [""]
    if before[-1] == "}":
        if not any("color" in text for text in before):
            return False
    elif before[-1] in ("_", "^") or (
        before[-1][1:].isalpha() and not (_DRESSING.fullmatch(before[-1]) or before[-1] in SPACES)
    ):
        return False
    inside = [token.text for token in tokens[start + 1 : argument_end(tokens, start) - 1]]
    return any(text in ("=", r"\propto", r"\sim", "&") for text in outermost(inside))


def _take_typed_tag(row: Row) -> None:
    tail = row.tokens[-24:]
    latex, spans = spell(tail)
    typed = re.search(
        r"(?:\\q?quad| (?=\((?:[^\0-\x7f]|[Ee]q))"
        r"|\\[ ;]|&|~|\\hfill|\\[lc]?dots|\\hspace\{[^}]*\})\s*"
        r"(?:\\text\{\s*)?\((?:[^\0-\x7f]+ ?|[Ee]q\.? ?)?([A-Z]?[\d.]+[a-z]?)\)\}?\s*$",
        latex,
    )
    if typed:
        row.tag = typed[1]
        del row.tokens[-sum(start >= typed.start() for start, _ in spans) :]


def outermost(texts: Sequence[str]) -> Iterator[str]:
    depth = 0
    for text in texts:
        depth = max(0, depth + (text in OPENERS) - (text in CLOSERS))
        if depth == 0:
            yield text
