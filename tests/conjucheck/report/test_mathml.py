from xml.etree import ElementTree

import pytest

from conjucheck.report.mathml import mathml


def parsed(latex):
    return ElementTree.fromstring(f"<p>{mathml(latex)}</p>".replace("<wbr>", ""))


def test_bold_and_script_letters_become_characters_that_browsers_know():
    text = "".join(parsed(r"\mathbf{\Phi} \boldsymbol{\phi} {\bf w} \mathcal{N}").itertext())
    assert text == "\U0001d6bd\U0001d753\U0001d430\U0001d4a9"


def test_a_long_formula_can_wrap_before_each_outermost_term():
    lines = ["".join(line.itertext()) for line in parsed(r"a = -(b + c)^2 + d")]
    assert lines == ["a", "=\u2212(b+c)2", "+d"]


@pytest.mark.parametrize(
    "latex",
    [
        r"\text{<script>alert(1)</script>}",
        r"\text{&lt;script&gt;}",
        r"\href{javascript:alert(1)}{x}",
        r"\style{position:fixed}{x}",
        r"\color{red\" onload=\"x}{y}",
        r"\unicode{3C}script\unicode{3E}",
        r"\frac{<b>",
    ],
)
def test_latex_never_becomes_markup(latex):
    for element in parsed(latex).iter():
        assert element.tag in ("p", "code") or element.tag.startswith("m")
        assert set(element.attrib) <= {"displaystyle", "stretchy", "form", "mathvariant"}


@pytest.mark.parametrize("latex", [r"\left( x^", r"\def\a{\a\a}\a", "{" * 5000])
def test_what_cannot_be_typeset_is_shown_as_written(latex):
    assert parsed(latex).findtext("code") == latex
