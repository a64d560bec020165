"""From TeX's tokens to the words of the grammar, whichever of the usual spellings was chosen."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from conjucheck.derivation.spellings import (
    ACCENTS,
    BOLD,
    CONSTANT,
    DOTS,
    GREEK,
    KINDS,
    SCRIPT,
    SILENT,
    SILENT_WITH_ARGUMENT,
    SIZES,
    SWITCHES,
    TEXTS,
    WORD,
    WORDS,
    WRAPPERS,
    canonical,
    label,
)
from conjucheck.derivation.tokens import Token, argument_end, spell, tokenize
from conjucheck.derivation.tree import Name, NotUnderstood

_FREE_OF = re.compile("indep|indép|unabh|not(depend|involv|contain)|termswithout|无关|によらない")
_UPRIGHT_NAME = re.compile(r"[A-Za-z]{3,}|KL")  # RSS, but not dw
_LABEL = re.compile(
    r"(?:(\*|MAP|MLE?|O?LS|[Rr]idge|new|test|post|prior)|\((-?[a-zN](?:[+-]1)?|\d)\))(T|\\top|2)?"
)


class Word(NamedTuple):
    kind: str  # a terminal of the grammar
    text: str
    start: int  # in the side's LaTeX
    end: int
    name: Name = Name()
    bold: bool = False


def lex(tokens: Sequence[Token]) -> tuple[str, list[Word]]:
    """Return the side's LaTeX, and its words."""
    latex, spans = spell(tokens)
    placed = [
        Token(canonical(token.text), *span, token.spaced)
        for token, span in zip(tokens, spans, strict=True)
    ]
    return latex, _Lexer(placed, "").run()


class _Lexer:
    def __init__(self, tokens: Sequence[Token], style: str) -> None:
        self.tokens, self.style = tokens, style
        self.index = 0
        self.words: list[Word] = []

    def run(self) -> list[Word]:
        while self.index < len(self.tokens):
            self.index += 1
            self._read(self.tokens[self.index - 1])
        return self.words

    def _peek(self) -> str:
        return self.tokens[self.index].text if self.index < len(self.tokens) else ""

    def _end(self) -> int:
        return self.tokens[self.index - 1].end

    def _emit(self, kind: str, text: str, token: Token) -> None:
        name = Name(text) if kind == "SYMBOL" else Name()
        self.words.append(Word(kind, text, token.start, self._end(), name, self.style == "bold"))

    def _argument(self) -> Sequence[Token]:
        """The next group's content, or the next token with any argument of its own."""
        while self._peek() in SILENT:
            self.index += 1
        start, first = self.index, self._peek()
        if not first:
            raise NotUnderstood("an argument is missing")
        self.index = argument_end(self.tokens, start)
        if first == "{":
            if self.tokens[self.index - 1].text != "}":
                raise NotUnderstood("a } is missing")
            return self.tokens[start + 1 : self.index - 1]
        if (
            first in WRAPPERS
            or first in BOLD
            or first in SCRIPT
            or first in ACCENTS
            or first in SWITCHES
            or (first == "-" and self._peek() == "1")
        ):
            self._argument()
        return self.tokens[start : self.index]

    def _inner(self, tokens: Sequence[Token], style: str | None = None) -> list[Word]:
        return _Lexer(tokens, self.style if style is None else style).run()

    def _braced(self, words: list[Word], start: int) -> None:
        end = self._end()
        self.words += [Word("LBRACE", "{", start, start), *words, Word("RBRACE", "}", end, end)]

    def _splice(self, words: list[Word], start: int) -> None:
        """Add words that a typeface or a pair of braces held together only for TeX."""
        if len(words) == 1:
            words = [words[0]._replace(start=start, end=self._end())]
        self.words += words

    def _read(self, token: Token) -> None:
        text = token.text
        if text in SILENT or text == "&":
            return
        if text in SILENT_WITH_ARGUMENT:
            self._argument()
        elif text in SWITCHES:
            self.style = SWITCHES[text]
        elif text in SIZES:
            self._sized(token)
        elif text == "{":
            self.index -= 1
            words = self._inner(self._argument())
            compound = len(words) > 1 and self._peek() == "^" and words[-1].kind != "CLOSE"
            if compound or any(word.kind == "OVER" for word in words):
                self._braced(words, token.start)
            else:
                self._splice(words, token.start)
        elif text in BOLD or text in SCRIPT or text in WRAPPERS:
            self._wrapper(token)
        elif text in (r"\mathbb", r"\Bbb", r"\mathbbm", r"\mathds"):
            self._blackboard(label(self._argument()), token)
        elif text in ACCENTS:
            first, *rest = self._inner(self._argument()) or [Word("", "", 0, 0)]
            if first.kind != "SYMBOL" or (rest and rest[0].kind != "SUP"):
                raise NotUnderstood(f"{text} stands over more than one symbol")
            accented = first._replace(name=first.name._replace(accent=ACCENTS[text]))
            self._splice([accented, *rest], token.start)
        elif text == "_":
            self._subscript(self._argument(), token)
        elif text == "^":
            self._superscript(self._argument(), token)
        elif text == r"\underset":
            below = self._argument()
            self._splice(self._inner(self._argument()), token.start)
            self._subscript(below, token)
        elif text in (r"\frac", r"\sqrt"):
            self._emit(text[1:].upper(), text, token)
            for _ in range(2 if text == r"\frac" else 1):
                start = self._end()
                self._braced(self._inner(self._argument()), start)
        elif text in (r"\norm", r"\abs"):
            bars = "BARS" if text == r"\norm" else "BAR"
            self._emit(f"L{bars}", text, token)
            self.words += self._inner(self._argument())
            self._emit(f"R{bars}", text, self.tokens[self.index - 1])
        elif text in KINDS:
            if text == "|" and self._peek() == "|" and not self.tokens[self.index].spaced:
                self.index += 1
                self._emit("BARS", "||", token)
            else:
                self._emit(KINDS[text], text, token)
        elif text in "0123456789" or (text == "." and self._peek().isdecimal()):
            self._number(token)
        elif text in GREEK:
            self._emit("SYMBOL", text, token)
        elif text[1:] in WORDS and text[0] == "\\":
            self._word(text[1:], token)
        elif text.isalpha():
            self._letters(token)
        elif text == "." and self._peek() == ".":
            while self._peek() == ".":
                self.index += 1
            self._emit("DOTS", text, token)
        elif text == "." and self.words:
            if self.words[-1].kind != "CONST":
                self._emit("TIMES", text, token)
        elif text in DOTS:
            self._emit("DOTS", text, token)
        elif text.startswith(r"\begin"):
            raise NotUnderstood("a matrix that is written out is not checked")
        else:
            hint = ", nor a macro that this file defines" * text[1:].isalpha()
            raise NotUnderstood(f"{text} is not in the language that is checked{hint}")

    def _sized(self, token: Token) -> None:
        side = "L" if token.text.endswith(("left", "l")) else "R"
        sided = token.text.endswith(("left", "right", "l", "r"))
        following = self._peek()
        if following == ".":
            self.index += 1
        elif sided and following in ("|", r"\|"):
            self.index += 1
            self._emit(side + KINDS[following], following, token)
        elif following in KINDS:
            self.index += 1
            self._emit(KINDS[following], following, token)

    def _wrapper(self, token: Token) -> None:
        if self._peek() == "*":
            self.index += 1
        if token.text == r"\textcolor":
            self._argument()
        content = self._argument()
        if token.text in TEXTS and _FREE_OF.search(label(content)):
            self.index = len(self.tokens) if len(self.tokens) - self.index < 6 else self.index
            self._emit("CONST", "const", token)
            return
        if token.text in TEXTS and CONSTANT.match(label(content)):
            self._emit("CONST", "const", token)
            return
        style = "bold" if token.text in BOLD else "script" if token.text in SCRIPT else None
        words = self._inner(content, style)
        upright = token.text in TEXTS - BOLD or token.text == r"\operatorname"
        upright |= token.text == r"\mathrm" and bool(_UPRIGHT_NAME.fullmatch(spell(content)[0]))
        if upright and len(words) > 1 and all(word.kind == "SYMBOL" for word in words):
            self._emit("SYMBOL", rf"\text{{{label(content)}}}", token)
            return
        if token.text.endswith("brace") and self._peek() in ("_", "^"):
            self.index += 1
            self._argument()
        self._splice(words, token.start)

    def _blackboard(self, letter: str, token: Token) -> None:
        if letter in ("E", "V"):
            self._emit("MOMENT", "expectation" if letter == "E" else "covariance", token)
        else:
            usual = {"P": "p", "I": "I", "1": "I", "N": "N", "X": "X", "Y": "Y"}
            self._emit("SYMBOL", usual.get(letter, rf"\mathbb{{{letter}}}"), token)

    def _number(self, token: Token) -> None:
        digits = token.text
        while self._peek() in tuple("0123456789.") and not self.tokens[self.index].spaced:
            if self._peek() == "." and "." in digits:
                break
            digits += self._peek()
            self.index += 1
        self._emit("NUMBER", digits, token)

    def _letters(self, token: Token) -> None:
        run = token.text
        for following in self.tokens[self.index : self.index + 10]:
            if following.spaced or not following.text.isalpha():
                break
            run += following.text
        if word := WORD.match(run):
            self.index += word.end() - 1
            self._word(word[0], token)
        elif not token.text.isascii():
            raise NotUnderstood(f"{token.text} is not in the language that is checked")
        elif self.style == "script" and token.text not in "IXY":
            kind = "NORMAL" if token.text == "N" else "SYMBOL"
            self._emit(kind, rf"\mathcal{{{token.text}}}", token)
        else:
            self._emit("SYMBOL", token.text, token)

    def _word(self, word: str, token: Token) -> None:
        self._emit(*WORDS.get(word, ("CONST", "const")), token)

    def _owner(self) -> int:
        """The position of the word that a script belongs to, past any script it has already."""
        position = len(self.words) - 1
        while position > 0 and self.words[position].kind == "PRIME":
            position -= 1
        if position > 0 and self.words[position].kind == "RBRACE":
            depth, opening = 0, position
            for opening in range(position, -1, -1):
                depth += {"RBRACE": 1, "LBRACE": -1}.get(self.words[opening].kind, 0)
                if depth == 0:
                    break
            if opening > 1 and self.words[opening - 1].kind in ("SUP", "SUB"):
                return opening - 2
        if position < 0:
            raise NotUnderstood("a subscript or superscript stands on nothing")
        return position

    def _relabel(self, position: int, text: str) -> None:
        word = self.words[position]
        name = word.name._replace(sub=f"{word.name.sub},{text}" if word.name.sub else text)
        end = self._end() if position == len(self.words) - 1 else word.end
        self.words[position] = word._replace(name=name, end=end)

    def _subscript(self, script: Sequence[Token], token: Token) -> None:
        position = self._owner()
        kind, text = self.words[position][:2]
        if kind == "BIG" and text != r"\int":
            self._emit("SUB", "_", token)
            self._braced(self._inner(script), token.start)
        elif kind in ("SYMBOL", "MOMENT", "CLOSE"):
            self._relabel(position, label(script))
        elif kind == "BIG":
            if not re.fullmatch(r"-\\infty|\\mathbbR.*|\\?[A-Za-z]+", label(script)):
                raise NotUnderstood("only integrals over all of the weights are checked")
        elif kind in ("BAR", "BARS", "RBAR", "RBARS") and label(script) not in ("2", "F"):
            raise NotUnderstood("only the Euclidean norm is checked")
        elif kind == "FUNCTION" and label(script) != "e":
            raise NotUnderstood("only the natural logarithm is checked")

    def _superscript(self, script: Sequence[Token], token: Token) -> None:
        text = label(script)
        position = self._owner() if self.words else -1
        owner = self.words[position] if self.words else Word("", "", 0, 0)
        if owner.text == r"\int":
            return
        if owner.kind != "BIG" and text in ("T", "t", r"\top", r"\prime", "'", "tr"):
            self._emit("PRIME", "'" if text in (r"\prime", "'") else r"\top", token)
        elif text in ("+", r"\dagger"):
            self._emit("DAGGER", text, token)
        elif owner.kind == "SYMBOL" and (marked := _LABEL.fullmatch(text)):
            self._relabel(position, marked[1] or marked[2])
            if marked[3] in ("T", r"\top"):
                self._emit("PRIME", r"\top", token)
            elif marked[3]:
                self._superscript([Token(marked[3], token.start, self._end())], token)
        else:
            inverse_transpose = text in ("-T", r"-\top")
            self._emit("SUP", "^", token)
            self._braced(self._inner(tokenize("-1") if inverse_transpose else script), token.start)
            if inverse_transpose:
                self._emit("PRIME", r"\top", token)
