"""Settles the words whose meaning shows only in their neighbours."""

from collections.abc import Iterator, Sequence

from conjucheck.derivation.lexer import Word
from conjucheck.derivation.tree import NotUnderstood

_OPERAND_ENDS = {"SYMBOL", "NUMBER", "CLOSE", "RBRACE", "RBAR", "RBARS", "PRIME", "RANGLE"}


def disambiguate(words: list[Word]) -> list[Word]:
    words = _unside_bars(_unprime_dummies(_join_ranges(words)))
    return _pair_bars(list(_name_operators(words)))


def _join_ranges(words: list[Word]) -> list[Word]:
    """Read t_1, ..., t_N as t_{1:N}."""
    if [word.kind for word in words[-2:]] == ["SIGN", "DOTS"]:  # the terms that do not matter
        words[-1] = words[-1]._replace(kind="CONST")
    while at := next((i for i, word in enumerate(words) if word.kind == "DOTS"), None):
        before = [word for word in words[max(0, at - 4) : at] if word.name.sub == "1"][-1:]
        after = [word for word in words[at + 1 : at + 3] if word.kind == "SYMBOL"][:1]
        if not (before and after and before[0].name.base == after[0].name.base):
            break
        first, last = words.index(before[0]), words.index(after[0])
        if {word.kind for word in words[first:last]} != {"SYMBOL", "COMMA", "DOTS"}:
            break
        name = before[0].name._replace(sub=f"1:{after[0].name.sub}")
        words[first : last + 1] = [before[0]._replace(name=name, end=after[0].end)]
    if any(word.kind == "DOTS" for word in words):
        raise NotUnderstood("a formula with dots is not checked")
    return words


def _unprime_dummies(words: list[Word]) -> list[Word]:
    """Under an integral by dw', the prime only tells that w' from a w outside."""
    triples = zip(words, words[1:], words[2:], strict=False)
    dummies = {b.name for a, b, c in triples if a.text == "d" and c.text == "'" and b.name.base}
    pairs = zip([None, *words], words, strict=False)
    return [b for a, b in pairs if not (a and a.name in dummies and b.text == "'")]


def _unside_bars(words: list[Word]) -> list[Word]:
    """Authors also write \\lvert for "given", or for both ends; then only the order tells."""
    for kind in ("BAR", "BARS"):
        sides = [word.kind[0] for word in words if word.kind[1:] == kind]
        if sides.count("L") != sides.count("R"):
            words = [w._replace(kind=kind) if w.kind[1:] == kind else w for w in words]
    return words


def _name_operators(words: list[Word]) -> Iterator[Word]:
    """Settle the letters whose meaning shows in their neighbours: p(, N(, E[, arg max, (x')."""
    padded = [Word("", "", 0, 0), *words, Word("", "", 0, 0), Word("", "", 0, 0)]
    skip = False
    for index, word in enumerate(words, start=1):
        before, after, next_after = padded[index - 1], padded[index + 1], padded[index + 2]
        if skip:
            skip = False
        elif word.kind == "ARG" and after.text in ("max", "min"):
            skip = True
            yield after._replace(text="arg" + after.text, start=word.start)
        elif word.kind != "SYMBOL" or word.name.accent:
            yield word
        elif after.kind == "OPEN" and (kind := _applied_kind(word, padded[index + 1 :])):
            yield word._replace(kind=kind, text="expectation" if kind == "MOMENT" else word.text)
        elif (
            word.name.base in "xyt"
            and after.text == "'"
            and before.kind in ("OPEN", "COMMA", "BAR")
            and next_after.kind in ("CLOSE", "COMMA", "BAR")
        ):
            skip = True
            yield word._replace(name=word.name._replace(sub="'"), end=after.end)
        else:
            yield word


def _applied_kind(word: Word, following: Sequence[Word]) -> str:
    depth, inside = 0, set()
    for other in following:
        depth += (other.kind == "OPEN") - (other.kind == "CLOSE")
        if depth == 0:
            break
        if depth == 1:
            inside.add(other.kind)
    conditional = "BAR" in inside and "SIGN" not in inside
    base = word.name.base
    if base == "N" and "COMMA" in inside:
        return "NORMAL"
    if (
        base == "E"
        and (following[0].text == "[" or conditional)
        and word.name.sub not in ("D", "W")
    ):
        return "MOMENT"
    if base in ("p", "P", r"\mathcal{P}") and (conditional or not {"SIGN", "NUMBER"} & inside):
        return "DENSITY"
    if base in ("f", r"\pi") and conditional:
        return "DENSITY"
    return "DENSITY" if base == r"\pi" and inside == {"OPEN", "SYMBOL"} else ""


def _pair_bars(words: list[Word]) -> list[Word]:
    """Decide of each | whether it opens, closes or means "given"."""
    levels: list[list[int]] = [[]]
    finished = []
    for index, word in enumerate(words):
        if word.kind in ("OPEN", "LBRACE", "LBAR", "LBARS"):
            levels.append([])
        elif word.kind in ("CLOSE", "RBRACE", "RBAR", "RBARS") and len(levels) > 1:
            finished.append(levels.pop())
        elif word.kind in ("BAR", "BARS"):
            levels[-1].append(index)
    for level in finished + levels:
        singles = [index for index in level if words[index].kind == "BAR"]
        given = singles[0] if len(singles) % 2 else None
        opened: list[str] = []
        for index in level:
            kind = words[index].kind
            if index == given:
                kind = "GIVEN"
            elif opened[-1:] == [kind] and words[index - 1].kind in _OPERAND_ENDS:
                kind = "R" + opened.pop()
            else:
                opened.append(kind)
                kind = "L" + kind
            words[index] = words[index]._replace(kind=kind)
    return words
