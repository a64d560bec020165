"""Finds the mathematics among the prose."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from conjucheck.derivation.source import Source
from conjucheck.derivation.spellings import TEXTS, commands
from conjucheck.derivation.tokens import PARAGRAPH, Token, argument_end, expand, spell

DISPLAYS = re.compile(
    r"\\(begin|end)\{(equation|align|flalign|x*alignat|eqnarray|gather|multline|displaymath|math"
    r"|aligned|alignedat|gathered|multlined|split|dmath|IEEEeqnarray|empheq)\*?\}"
)
WORDS_IN_DISPLAYS = TEXTS | commands("intertext shortintertext tag")
_CLOSERS = {r"\(": r"\)", r"\[": r"\]"}
_LOOKS_LIKE_AN_EQUATION = re.compile(
    r"(?=.*(=|\\propto))"
    r".*(\\(frac|mathbf|bf|bm|boldsymbol|Phi|phi|beta|sigma|Sigma|top)\b|\^\{?(-1|T)|\b[mS]_N\b)"
)


@dataclass(frozen=True)
class Formula:
    tokens: Sequence[Token]
    start: int  # offsets in the source, with the delimiters
    end: int
    display: bool
    defect: str = ""  # why it cannot be read


def find_formulas(source: Source) -> list[Formula]:
    """Every formula in order. A text with no delimiters at all is one formula on each line."""
    tokens = expand(source)
    formulas = [_placed(formula, source) for formula in _joined(_delimited(tokens), source)]
    if not formulas:
        return [
            Formula(line, line[0].start, line[-1].end, display=True)
            for line in _lines(tokens, source)
            if not re.search(r"(?<![\\\w{])[a-z]{3,} [a-z]{2,}", spell(line)[0])
            or _LOOKS_LIKE_AN_EQUATION.match(spell(line)[0])
        ]
    return sorted([*formulas, *_strays(tokens, formulas, source)], key=lambda f: f.start)


def _delimited(tokens: Sequence[Token]) -> Iterator[Formula]:
    index = 0
    while index < len(tokens):
        opener = tokens[index].text
        environment = DISPLAYS.fullmatch(opener) if opener.startswith(r"\begin") else None
        if environment:
            closer = [opener.replace(r"\begin", r"\end")]
        elif opener in _CLOSERS:
            closer = [_CLOSERS[opener]]
        elif opener == "$":
            double = (
                _texts(tokens, index, 2) == ["$", "$"]
                and tokens[index + 1].start <= tokens[index].end
            )
            closer = ["$"] * (1 + double)
        elif opener == r"\ensuremath" and _texts(tokens, index + 1, 1) == ["{"]:
            end = argument_end(tokens, index + 1)
            body = tokens[index + 2 : end - 1]
            yield Formula(body, tokens[index].start, tokens[end - 1].end, display=False)
            index = end
            continue
        else:
            index += 1
            continue
        first = index + len(closer)
        inline = closer in (["$"], [r"\)"])
        last, closed = _closing(tokens, first, closer, inline)
        if closer == ["$"] and (not closed or _is_money(tokens, first, last)):
            index += 1
            continue
        body = tokens[index : last + closed] if environment else tokens[first:last]
        after = last + len(closer) * closed
        yield Formula(
            body,
            tokens[index].start,
            tokens[after - 1].end,
            display=not inline or any(DISPLAYS.fullmatch(token.text) for token in body[:1]),
            defect="" if closed else f"the closing {''.join(closer)} is missing",
        )
        index = after


def formulas_in_words(tokens: Sequence[Token]) -> list[Sequence[Token]]:
    """The mathematics in a text that itself stands in a display."""
    return [formula.tokens for formula in _delimited(tokens) if not formula.defect]


def _joined(formulas: Iterable[Formula], source: Source) -> list[Formula]:
    """Join "$a$ = $b$", whose sign stands in the prose."""
    joined: list[Formula] = []
    for formula in formulas:
        if joined and source.text[joined[-1].end : formula.start].strip() == "=":
            first = joined.pop()
            sign = Token("=", first.end, formula.start, spaced=True)
            joined.append(
                replace(first, tokens=[*first.tokens, sign, *formula.tokens], end=formula.end)
            )
        else:
            joined.append(formula)
    return joined


def _placed(formula: Formula, source: Source) -> Formula:
    """A formula alone on its line is a display, and a bare $$x$$ in prose is none."""
    before = source.text[source.line_span(formula.start)[0] : formula.start]
    after = source.text[formula.end : source.line_span(formula.end - 1)[1]]
    if not any(character.isalpha() for character in before + after):
        return replace(formula, display=True)
    has_relation = any(token.text in ("=", r"\propto") for token in formula.tokens)
    return replace(formula, display=formula.display and has_relation)


def _texts(tokens: Sequence[Token], start: int, count: int) -> list[str]:
    return [token.text for token in tokens[start : start + count]]


def _closing(
    tokens: Sequence[Token], first: int, closer: list[str], inline: bool
) -> tuple[int, bool]:
    """Where the formula ends, and whether its closer is there. If not, it ends at a blank line."""
    paragraphs: list[int] = []
    in_text = 0  # the depth within \text{...}, where a $ opens a formula of its own
    for index in range(first, len(tokens)):
        text = tokens[index].text
        if in_text:
            in_text += (text == "{") - (text == "}")
        elif text == "{" and tokens[index - 1].text in WORDS_IN_DISPLAYS:
            in_text = 1
        elif text == closer[0] and _texts(tokens, index, len(closer)) == closer:
            return index, True
        if text == PARAGRAPH:
            paragraphs.append(index)
            if inline or len(paragraphs) > 20:
                break
    return paragraphs[0] if paragraphs else len(tokens), False


def _is_money(tokens: Sequence[Token], first: int, last: int) -> bool:
    """Tell "$5 and $x$" from "$5 x$": an amount has words after it and no relation."""
    text = spell(tokens[first:last])[0]
    return (
        bool(re.match(r"\d[\d.,]*[kKmM]?\W?( [^=\\^_]*)?$", text))
        and tokens[last].spaced
        and not tokens[first].spaced
    )


def _lines(tokens: Sequence[Token], source: Source) -> Iterator[list[Token]]:
    line: list[Token] = []
    end = -1
    for token in tokens:
        if token.start >= end:
            if line:
                yield line
            line, end = [], source.line_span(token.start)[1]
        if token.text != PARAGRAPH:
            line.append(token)
    if line:
        yield line


def _strays(
    tokens: Sequence[Token], formulas: Sequence[Formula], source: Source
) -> Iterator[Formula]:
    """Equations left in the prose by a lost delimiter, which must not go unnoticed."""
    inside = bytearray(len(source.text) + 1)
    for formula in formulas:
        inside[formula.start : formula.end] = b"\1" * (formula.end - formula.start)
    for line in _lines([token for token in tokens if not inside[token.start]], source):
        text = spell(line)[0]
        if _LOOKS_LIKE_AN_EQUATION.match(text) and not text.startswith((r"\new", r"\use")):
            defect = "this looks like an equation, but it stands outside $...$ or a display"
            yield Formula(line, line[0].start, line[-1].end, display=False, defect=defect)
