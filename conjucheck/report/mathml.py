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
    "accent", "accentunder", "columnalign", "display", "displaystyle", "fence", "form", "largeop",
    "linethickness", "maxsize", "minsize", "movablelimits", "scriptlevel", "stretchy", "width",
})  # fmt: skip
_FUNCTION_NAMES = frozenset(command.removeprefix("\\") for command in (*FUNCTIONS, *LIMIT))
# The converter keeps definitions, and one that refers to itself would expand without end.
_DEFINITION = re.compile(r"\\(def|let|(re)?new(command|environment)|DeclareMathOperator)(?![a-z])")


def mathml(latex: str, *, block: bool = False, compact: bool = False) -> Markup:
    """Typeset `latex`. What the converter cannot read is shown as its source.

    Fractions and sums are full size unless `compact`, which suits a formula within a sentence.
    """
    source = Markup("<code>{}</code>").format(latex)
    if _DEFINITION.search(latex):
        return source
    try:
        # Its `convert` unescapes the text, which would turn \text{<script>} into markup.
        root = convert_to_element(latex, display="block" if block else "inline")
    except Exception:  # its errors share no base class
        return source
    for element in list(root.iter()):
        _tidy(element)
    if not compact:
        root.set("displaystyle", "true")
    return Markup(tostring(root, encoding="unicode"))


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
