"""LaTeX as MathML, which browsers typeset with no script and no download."""

import html
import re
import unicodedata
from xml.etree.ElementTree import Element, tostring

from latex2mathml.commands import FUNCTIONS, LIMIT
from latex2mathml.converter import convert_to_element
from markupsafe import Markup

# All others are dropped: \href and \style would let a derivation load or cover things.
_LAYOUT_ATTRIBUTES = frozenset({
    "accent", "accentunder", "columnalign", "displaystyle", "fence", "form", "largeop",
    "linethickness", "maxsize", "minsize", "movablelimits", "scriptlevel", "stretchy", "width",
})  # fmt: skip
_SIGNS, _RELATIONS = frozenset("+\u2212"), frozenset("=\u221d\u223c\u2248")
_OPENING, _CLOSING = frozenset("([{"), frozenset(")]}")
_SCRIPTS = ("msub", "msup", "msubsup")
_FUNCTION_NAMES = frozenset(command.removeprefix("\\") for command in (*FUNCTIONS, *LIMIT))
# The converter keeps definitions, and one that refers to itself would expand without end.
_DEFINITION = re.compile(r"\\(def|let|(re)?new(command|environment)|DeclareMathOperator)(?![a-z])")


def mathml(latex: str, *, compact: bool = False) -> Markup:
    """Typeset `latex`. What the converter cannot read is shown as its source.

    Fractions and sums are full size unless `compact`, which suits a formula within a sentence.
    """
    source = Markup("<code>{}</code>").format(latex)
    if _DEFINITION.search(latex):
        return source
    try:
        # Its `convert` unescapes the text, which would turn \text{<script>} into markup.
        (row,) = convert_to_element(latex, display="inline" if compact else "block")
        for element in list(row.iter()):
            _tidy(element)
        style = {"displaystyle": str(not compact).lower()}
        lines = [_math(terms, style) for terms in _terms(row)]
    except Exception:  # the converter's errors share no base class
        return source
    return Markup("<wbr>".join(lines))


def _terms(row: Element) -> list[list[Element]]:
    """Cut before each outermost +, - or relation: browsers wrap only between <math> elements."""
    terms: list[list[Element]] = [[]]
    depth, after_operand = 0, False
    for element in row:
        sign = element.text if element.tag == "mo" else None
        if sign in _SIGNS and not after_operand:
            element.set("form", "prefix")
        elif sign in _SIGNS | _RELATIONS:
            element.set("form", "infix")
            terms += [[]] if depth <= 0 and terms[-1] else []
        elif element.tag == "mspace" and depth <= 0 and element.get("width") == "2em":
            terms.append([])
        base = element[0] if element.tag in _SCRIPTS and len(element) else element  # as in ")^2"
        depth += (sign in _OPENING) - (base.text in _CLOSING)
        after_operand = sign not in _SIGNS | _RELATIONS | _OPENING | {","}
        terms[-1].append(element)
    return terms


def _math(children: list[Element], attributes: dict[str, str]) -> str:
    math = Element("math", attributes)
    math.extend(children)
    return tostring(math, encoding="unicode")


def _tidy(element: Element) -> None:
    """Keep to MathML Core, the part that every browser implements."""
    variant = element.get("mathvariant")
    element.attrib = {k: v for k, v in element.attrib.items() if k in _LAYOUT_ATTRIBUTES}
    text = element.text = html.unescape(element.text or "")
    if variant == "normal" or (not variant and re.fullmatch("[\u0393-\u03a9]", text)):
        element.set("mathvariant", "normal")
    elif variant:
        element.text = "".join(_styled(character, variant) for character in text)
    if element.tag == "mo" and len(element):
        element.tag = "mrow"
    elif text in _FUNCTION_NAMES or (element.tag == "mo" and text[:2].isalpha() and len(text) > 1):
        element.tag = "mo"
        element.attrib |= {"lspace": "0.15em", "rspace": "0.15em"}
    elif text in ("|", "\u2016") and element.get("stretchy") != "true":
        element.attrib |= {"lspace": "0.08em", "rspace": "0.08em", "stretchy": "false"}
    elif text == "~":  # its spelling of \sim
        element.tag, element.text = "mo", "\N{TILDE OPERATOR}"
    elif text == "*":
        element.text = "\N{ASTERISK OPERATOR}"


def _styled(character: str, variant: str) -> str:
    """The bold, script or other form of a letter; Core has these only as characters."""
    name = re.sub("LATIN |GREEK |LETTER ", "", unicodedata.name(character, ""))
    style = variant.upper().replace("BOLD-", "BOLD ")
    try:
        return unicodedata.lookup(f"MATHEMATICAL {style} {name}")
    except KeyError:
        return character
