"""TeX's tokens, each with its place in the source, and the expansion of the author's macros."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pylatexenc.latexwalker import LatexWalker, LatexWalkerEndOfStream
from pylatexenc.macrospec import LatexContextDb

from conjucheck.derivation.limits import MAX_MACRO_DEPTH, MAX_MACRO_TOKENS
from conjucheck.derivation.source import Source

PARAGRAPH = r"\par"

_CONTROL_WORD = re.compile(r"\\[A-Za-z]+")
_BLANK_LINE = re.compile(r"\n[ \t]*\n")
_UNSEEN = dict.fromkeys(map(ord, "\0\u200b\u200c\u200d\u2060\ufeff\u00ad"), " ")
_COMMANDS = {r"\newcommand", r"\renewcommand", r"\providecommand", r"\DeclareRobustCommand"}
_DEFS = {r"\def", r"\gdef", r"\edef", r"\xdef"}


class Token(NamedTuple):
    text: str
    start: int
    end: int
    spaced: bool = False  # white space stands before it
    depth: int = 0  # of the macro calls that produced it


def tokenize(text: str) -> list[Token]:
    walker = LatexWalker(text.translate(_UNSEEN), LatexContextDb(), tolerant_parsing=True)
    state = walker.make_parsing_state()
    tokens: list[Token] = []
    position = 0
    while True:
        try:
            token = walker.get_token(position, parsing_state=state)
        except LatexWalkerEndOfStream:
            return tokens
        start, end = token.pos, token.pos + token.len
        if token.tok.endswith("environment"):
            word = f"\\{token.tok.removesuffix('_environment')}{{{token.arg.strip()}}}"
        elif token.tok == "macro":
            # Only ASCII letters continue a control word, whatever language follows it.
            control = _CONTROL_WORD.match(text, start)
            end = control.end() if control else start + 2
            word = text[start:end]
        elif token.tok.startswith("mathmode") and token.arg != "$$":
            word = token.arg
        else:
            end = start + 1
            word = walker.s[start]
        if word.isspace() or (start > position and _BLANK_LINE.search(text, position, start)):
            tokens.append(Token(PARAGRAPH, start, start))
        if not word.isspace():
            word = "\\ " if word[1:].isspace() else word
            tokens.append(Token(word, start, end, start > position))
        position = end


def spell(tokens: Iterable[Token]) -> tuple[str, list[tuple[int, int]]]:
    """Return the tokens as LaTeX, and where each of them stands in that string."""
    parts: list[str] = []
    spans, length = [], 0
    for token in tokens:
        runs_on = parts and token.text[0].isalpha() and _CONTROL_WORD.fullmatch(parts[-1])
        if parts and (token.spaced or runs_on):
            parts.append(" ")
            length += 1
        parts.append(token.text)
        spans.append((length, length := length + len(token.text)))
    return "".join(parts), spans


def argument_end(
    tokens: Sequence[Token], start: int, opening: str = "{", closing: str = "}"
) -> int:
    """The index after the group, or else the single token, that begins at `start`."""
    depth = 0
    for index in range(start, len(tokens)):
        depth += (tokens[index].text == opening) - (tokens[index].text == closing)
        if depth <= 0:
            return index + 1
    return len(tokens)


def plain(tokens: Iterable[Token]) -> str:
    """The characters that the tokens print, without commands and braces."""
    text = "".join(t.text for t in tokens if t.text[0] not in "\\{}$~")
    return unicodedata.normalize("NFKC", text)


@dataclass(frozen=True)
class _Macro:
    body: Sequence[Token]
    prefix: Sequence[str] = ()  # what must follow the name, as the "(" of \def\f(#1)
    delimiters: Sequence[Sequence[str]] = ()  # what ends each argument; empty for a TeX argument
    default: Sequence[Token] | None = None  # of an optional first argument
    starred: bool = False  # a star may follow the name


def _arity(count: str) -> int:
    return int(count) if re.fullmatch("[0-9]", count) else 0


class Expander:
    """Substitutes macros as TeX does. Nothing else in the text is ever run or included."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._macros: dict[str, _Macro] = {}
        self._ahead = tokenize(source.text)[::-1]
        self._allowance = MAX_MACRO_TOKENS + 10 * len(self._ahead)
        self._taken_to = 0

    def __iter__(self) -> Iterator[Token]:
        while self._ahead:
            token = self._take()
            if token.text in self._macros:
                self._call(token, self._macros[token.text])
            elif token.text[0] != "\\" or not self._define(token):
                yield token

    def _take(self) -> Token:
        token = self._ahead.pop()
        self._taken_to = max(self._taken_to, token.end)
        return token

    def _skip(self, texts: Sequence[str]) -> bool:
        found = [token.text for token in self._ahead[: -len(texts) - 1 : -1]] == list(texts)
        for _ in texts if found else ():
            self._take()
        return found

    def _until(self, delimiter: Sequence[str]) -> list[Token]:
        taken: list[Token] = []
        depth = 0
        while self._ahead:
            if depth <= 0 and self._ahead[-1].text == delimiter[0] and self._skip(delimiter):
                return taken
            taken.append(self._take())
            depth += (taken[-1].text == "{") - (taken[-1].text == "}")
        raise self._source.refusal(
            taken[0].start if taken else self._taken_to,
            f"expected {''.join(delimiter)} to end a macro's argument, got the end of the file.",
        )

    def _argument(self) -> list[Token]:
        if self._skip("{"):
            return self._until("}")
        return [self._take()] if self._ahead else []

    def _optional(self) -> list[Token] | None:
        return self._until("]") if self._skip("[") else None

    def _define(self, command: Token) -> bool:
        """Read the definition that `command` starts, if it starts one."""
        if command.text in _DEFS:
            name = self._argument()
            prefix, *parameters = re.split(r"#\0\d", "\0".join(t.text for t in self._until("{")))
            delimiters = [[t for t in text.split("\0") if t] for text in (prefix, *parameters)]
            macro = _Macro(self._until("}"), delimiters[0], delimiters[1:])
        elif command.text in _COMMANDS:
            self._skip("*")
            name, count, default = self._argument(), plain(self._optional() or ()), self._optional()
            macro = _Macro(self._argument(), (), [()] * _arity(count), default)
            if command.text == r"\providecommand" and name and name[0].text in self._macros:
                return True
        elif command.text in (r"\newenvironment", r"\renewenvironment"):
            environment, count = plain(self._argument()), plain(self._optional() or ())
            arguments, default = [()] * _arity(count), self._optional()
            opening, closing = self._argument(), self._argument()
            self._macros[rf"\begin{{{environment}}}"] = _Macro(opening, (), arguments, default)
            self._macros[rf"\end{{{environment}}}"] = _Macro(closing)
            return True
        elif command.text == r"\DeclareMathOperator":
            self._skip("*")
            name = self._argument()
            macro = _Macro([*tokenize(r"\operatorname{"), *self._argument(), *tokenize("}")])
        elif command.text == r"\DeclarePairedDelimiter":
            name, left, right = self._argument(), self._argument(), self._argument()
            body = [*tokenize(r"\left"), *left, *tokenize(r"#1\right"), *right]
            macro = _Macro(body, (), [()], starred=True)
        elif command.text == r"\let":
            name = self._argument()
            self._skip("=")
            target = self._argument()
            # A copy of a built-in command must not follow that command's later redefinition.
            frozen = _Macro([token._replace(text=token.text + "\0") for token in target])
            macro = self._macros.get(target[0].text, frozen) if target else frozen
        else:
            return False
        if name and _CONTROL_WORD.fullmatch(name[0].text):
            self._macros[name[0].text] = macro
        return True

    def _call(self, call: Token, macro: _Macro) -> None:
        if macro.starred:
            self._skip("*")
        if macro.prefix and not self._skip(macro.prefix):
            self._ahead.append(call._replace(text=call.text + "\0"))
            return
        arguments: list[Sequence[Token]] = []
        for delimiter in macro.delimiters:
            if macro.default is not None and not arguments:
                given = self._optional()
                placed = [token._replace(start=call.start, end=call.end) for token in macro.default]
                arguments.append(placed if given is None else given)
            else:
                arguments.append(self._until(delimiter) if delimiter else self._argument())

        expansion: list[Token] = []
        body = iter(macro.body)
        for token in body:
            if token.text == "#":
                token = next(body, token)
                if token.text in "123456789"[: len(arguments)]:
                    expansion += arguments[int(token.text) - 1]
                    continue
            expansion.append(
                Token(token.text, call.start, self._taken_to, token.spaced, call.depth + 1)
            )
        self._allowance -= len(expansion) + 1
        if call.depth >= MAX_MACRO_DEPTH or self._allowance < 0:
            raise self._source.refusal(
                call.start,
                f"the macro {call.text} does not stop expanding: expected at most "
                f"{MAX_MACRO_DEPTH} levels and a tenfold text. Does it call itself?",
            )
        if expansion:
            expansion[0] = expansion[0]._replace(spaced=call.spaced)
        self._ahead += reversed(expansion)


def expand(source: Source) -> list[Token]:
    """The document's tokens, with definitions removed and macros replaced."""
    return [
        token._replace(text=token.text.rstrip("\0")) if token.text[-1] == "\0" else token
        for token in Expander(source)
    ]
