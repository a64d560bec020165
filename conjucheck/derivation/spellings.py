"""The many ways in which LaTeX spells one thing."""
# ruff: noqa: RUF001

import re
import unicodedata
from collections.abc import Sequence

from conjucheck.derivation.tokens import Token, tokenize


def commands(names: str) -> frozenset[str]:
    return frozenset(f"\\{name}" for name in names.split())


SPACES = commands("quad qquad , ; : ! > enspace thinspace space medspace par hfill") | {"\\ ", "~"}
SIZES = commands(
    "big Big bigg Bigg bigl Bigl biggl Biggl bigr Bigr biggr Biggr bigm Bigm middle left right "
    "mleft mright"
)
TEXTS = commands("text textrm textnormal textup textit textsf textbf mbox hbox emph")
GREEK = commands(
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega ell"
)
DOTS = commands("dots ldots cdots vdots ddots dotsc dotsb")

SILENT = SPACES | commands(
    "displaystyle textstyle scriptstyle limits nolimits small large Large footnotesize scriptsize "
    "normalsize tiny strut mathstrut allowbreak relax xspace protect boldmath"
)
SILENT_WITH_ARGUMENT = commands("hspace vspace phantom vphantom hphantom color mspace")
BOLD = commands(
    "mathbf boldsymbol bm pmb bold vec mathbfit symbf symbfit textbf underline vb mathsfbf bs "
    "overrightarrow"
)
SCRIPT = commands("mathcal mathscr mathfrak")
WRAPPERS = TEXTS | commands(
    "mathrm mathsf mathit mathtt mathnormal operatorname mathop mathbin mathord ensuremath boxed "
    "smash mathclap lefteqn cancel bcancel xcancel underbrace overbrace textcolor shoveleft "
    "shoveright"
)
SWITCHES = {r"\bf": "bold", r"\cal": "script"} | dict.fromkeys(commands("rm sf it tt mit"), "")
ACCENTS = {r"\overline": r"\bar", r"\widehat": r"\hat", r"\widetilde": r"\tilde"} | {
    accent: accent for accent in commands("bar hat tilde check")
}
_SYNONYMS = {
    r"\lbrack": "[", r"\rbrack": "]", r"\lbrace": r"\{", r"\rbrace": r"\}", r"\lparen": "(",
    r"\rparen": ")", r"\vert": "|", r"\Vert": r"\|", r"\parallel": r"\|", r"\ast": "*",
    r"\star": "*", r"\intercal": r"\top", r"\dfrac": r"\frac", r"\tfrac": r"\frac",
    r"\cfrac": r"\frac", r"\nicefrac": r"\frac", r"\rightarrow": r"\to", r"\downarrow": r"\to",
    r"\setminus": "-", r"\backslash": "-", r"\neg": "-", r"\iint": r"\int", r"\dd": "d",
    r"\N": "N", r"\E": "E", r"\T": r"\top", r"\transpose": r"\top",
}  # fmt: skip
_UNICODE = {
    "−": "-", "–": "-", "×": r"\times", "·": r"\cdot", "⋅": r"\cdot", "∝": r"\propto",
    "∼": r"\sim", "≈": r"\approx", "≡": r"\equiv", "∈": r"\in", "→": r"\to", "⇒": r"\Rightarrow",
    "∑": r"\sum", "∏": r"\prod", "∫": r"\int", "∞": r"\infty", "∇": r"\nabla", "∂": r"\partial",
    "‖": r"\|", "∣": r"\mid", "⊤": r"\top", "ᵀ": "^T", "′": "'", "’": "'", "…": r"\dots",
    "√": r"\sqrt", "∗": "*", "≤": r"\le", "≥": r"\ge", "𝒩": r"\mathcal N", "ℝ": r"\mathbb R",
    "²": "^2", "⁻¹": "^{-1}", "₀": "_0", "ₙ": "_n", "。": ".", "、": ",",
}  # fmt: skip
_FUNCTIONS = {
    "ln": "ln", "log": "ln", "exp": "exp", "det": "det", "tr": "trace", "Tr": "trace",
    "trace": "trace", "diag": "diag",
}  # fmt: skip
WORDS = (
    {word: ("FUNCTION", op) for word, op in _FUNCTIONS.items()}
    | {word: ("BIG", word) for word in ("argmax", "argmin", "max", "min", "lim")}
    | dict.fromkeys(("Var", "var", "Cov", "cov"), ("MOMENT", "covariance"))
    | dict.fromkeys(("Normal", "normal", "MVN", "Gaussian", "Gauss"), ("NORMAL", ""))
    | {"Pr": ("DENSITY", ""), "arg": ("ARG", ""), "Id": ("SYMBOL", "I")}
)
CONSTANT = re.compile(
    r"(?i)const(?:ante?s?|s)?|cste?|cte|konst(?:ante?)?|costante|定数項?|常数项?|常數|상수"
)
WORD = re.compile("|".join([f"(?i:{CONSTANT.pattern[4:]})", *sorted(WORDS, key=len)[::-1]]))
KINDS = {
    "+": "SIGN", "-": "SIGN", "(": "OPEN", "[": "OPEN", r"\{": "OPEN", ")": "CLOSE", "]": "CLOSE",
    r"\}": "CLOSE", ",": "COMMA", ";": "GIVEN", r"\mid": "BAR", "|": "BAR", r"\|": "BARS",
    r"\lvert": "LBAR", r"\rvert": "RBAR", r"\lVert": "LBARS", r"\rVert": "RBARS", "/": "SLASH",
    r"\cdot": "TIMES", r"\times": "TIMES", "*": "TIMES", "'": "PRIME", r"\prime": "PRIME",
    r"\top": "PRIME", r"\infty": "INFINITY", "=": "RELATION", r"\to": "RELATION",
    r"\in": "RELATION", r"\sum": "BIG", r"\prod": "BIG", r"\int": "BIG", r"\nabla": "BIG",
    r"\partial": "PARTIAL", r"\langle": "LANGLE", r"\rangle": "RANGLE", r"\over": "OVER",
}  # fmt: skip


def standardize(tokens: Sequence[Token]) -> list[Token]:
    """Replace characters typed as themselves, such as Greek letters, by their commands."""
    result: list[Token] = []
    for index, token in enumerate(tokens):
        if token.text.isascii():
            result.append(token)
        elif token.text != "¹" or tokens[index - 1].text != "⁻":
            latex = _from_unicode("⁻¹" if token.text == "⁻" else token.text)
            result += [token._replace(text=part.text) for part in tokenize(latex)]
    return result


def _from_unicode(character: str) -> str:
    if character in _UNICODE:
        return _UNICODE[character]
    usual = unicodedata.normalize("NFKC", character)
    greek = re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", unicodedata.name(usual[0], ""))
    if not greek:
        return usual.replace("%", "")
    letter = greek[2].lower().replace("lamda", "lambda")
    return "\\" + (letter.title() if greek[1] == "CAPITAL" else letter)


def canonical(text: str) -> str:
    if text.startswith(r"\Up") and (greek := "\\" + text[3:].title()) in GREEK:
        return greek
    if text.startswith((r"\var", r"\up")) and (greek := re.sub("var|up", "", text)) in GREEK:
        return greek
    return _SYNONYMS.get(text, text)


def label(tokens: Sequence[Token]) -> str:
    """A subscript as plain characters: "MAP" for {\\rm MAP}, "n-1" for {n - 1}."""
    dropped = SILENT | WRAPPERS | BOLD | SCRIPT | SIZES | {"{", "}", *SWITCHES}
    return "".join(token.text for token in tokens if token.text not in dropped)
