"""Files as people save them: what is read, what is skipped, and what is refused."""

import json

import pytest

from conjucheck.derivation import check_derivation, check_derivation_text, limits

RIGHT = r"A = S_0^{-1} + \beta \Phi^T \Phi"
WRONG = r"A = S_0^{-1} - \beta \Phi^T \Phi"


def check(text, suffix):
    return check_derivation_text(text, source=f"notes.{suffix}")


@pytest.mark.parametrize("suffix", ["tex", "md"])
@pytest.mark.parametrize(
    "frame",
    [
        *("$@$", "$$@$$", r"\(@\)", r"\[@\]", "5\\% で$@$を得る", "$x$$@$", "$\n@\n$"),
        *(
            rf"\begin{{{name}}}@\end{{{name}}}"
            for name in (
                "equation",
                "equation*",
                "align*",
                "eqnarray",
                "gather",
                "multline",
                "math",
            )
        ),
        r"\begin{alignat*}{2}@\end{alignat*}",
        r"\begin{IEEEeqnarray}{rCl}@\end{IEEEeqnarray}",
        r"\begin{subequations}\begin{align}@\end{align}\end{subequations}",
        r"\[\begin{array}{rcl}@\end{array}\]",
        r"\newcommand{\eq}[1]{\begin{equation}#1\end{equation}} \eq{@}",
        r"\newenvironment{eq}{\begin{equation}}{\end{equation}} \begin{eq}@\end{eq}",
    ],
)
def test_every_kind_of_formula_is_found(frame, suffix):
    assert check(frame.replace("@", RIGHT), suffix).verdict == "pass"
    assert check(frame.replace("@", WRONG), suffix).verdict == "fail"


@pytest.mark.parametrize(
    ("suffix", "hiding"),
    [
        ("tex", "% $@$"),
        ("tex", r"\begin{verbatim}$@$\end{verbatim}"),
        ("tex", r"\verb|$@$|"),
        ("tex", r"\iffalse $@$ \fi"),
        ("tex", r"\end{document} $@$"),
        ("tex", r"\newcommand{\unused}{$@$}"),
        ("md", "```tex\n$@$\n```"),
        ("md", "~~~\n$@$\n~~~"),
        ("md", "`$@$`"),
        ("md", "<!-- $@$ -->"),
        ("md", "It costs $5 or $10, 20% more: http://a.b/c%20d"),
    ],
)
def test_comments_and_code_are_not_read(suffix, hiding):
    result = check(f"${RIGHT}$\n{hiding.replace('@', WRONG)}\n", suffix)
    assert [step.status for step in result.steps] == ["ok"]


@pytest.mark.parametrize(
    "frame",
    [
        "100% of $@$",
        "> $$\n> @\n> $$",
        "```math\n@\n```",
        "$`@`$",
        "For $5, $@$",
        "``so'' $@$ ``or''",
        "    $$@$$",
    ],
)
def test_markdown_hides_no_formula(frame):
    assert check(frame.replace("@", WRONG), "md").verdict == "fail"


@pytest.mark.parametrize(
    "macros",
    [
        r"\def\gram#1{#1^T #1}",
        r"\newcommand*\gram[2][T]{#2^#1 #2}",
        r"\newcommand{\gram}{} \renewcommand{\gram}[1]{#1' #1} \providecommand{\gram}{0}",
        r"\def\pair(#1/#2){#1^T #2} \def\gram#1{\pair(#1/#1)}",
        r"\let\old\Phi \def\Phi{\mathbf{\old}} \def\gram#1{#1^T #1}",
    ],
)
def test_macros_are_expanded(macros):
    (step,) = check(macros + r" $A = S_0^{-1} + \beta \gram\Phi$", "tex").steps
    assert step.status == "ok"
    assert r"\gram" in step.latex
    assert r"\gram" not in step.expanded


def test_an_included_file_is_named_and_not_read(tmp_path):
    (tmp_path / "other.tex").write_text(f"${WRONG}$")
    (tmp_path / "main.tex").write_text(rf"\input{{{tmp_path}/other.tex}} ${RIGHT}$")
    result = check_derivation(tmp_path / "main.tex")
    assert len(result.steps) == 1
    assert "other.tex" in result.not_checked[0]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_byte_order_mark_and_line_ends(tmp_path, newline):
    path = tmp_path / "notes.txt"
    path.write_bytes(f"\ufeffÜbung{newline}{newline}${WRONG} \\tag{{7}}${newline}".encode())
    result = check_derivation(path)
    assert f"{path}:3 (7)" in str(result)
    assert result.replay == f"conjucheck derivation {path}"
    step = result.to_dict()["steps"][0]
    assert (step["line"], step["tag"], step["row"], step["status"]) == (3, "7", 1, "wrong")


def test_a_notebook_gives_cell_and_line(tmp_path):
    cells = [
        {"cell_type": "code", "source": [f"'${WRONG}$'"]},
        {"cell_type": "markdown", "source": ["# Title\n", f"${WRONG}$"]},
    ]
    (tmp_path / "n.ipynb").write_text(json.dumps({"cells": cells}))
    (step,) = check_derivation(tmp_path / "n.ipynb").steps
    assert step.where() == "cell 2, line 2"


@pytest.mark.parametrize(
    ("suffix", "text"),
    [
        ("tex", f"${WRONG}$ % conjucheck: skip\n${RIGHT}$"),
        ("tex", f"% conjucheck: skip\n\\[\n{WRONG}\n\\]\n${RIGHT}$"),
        ("tex", f"\\begin{{align}}\n{WRONG} \\\\ % conjucheck: skip\n{RIGHT}\n\\end{{align}}"),
        ("tex", f"\\begin{{align}}\n% conjucheck: skip\n{WRONG} \\\\\n{RIGHT}\n\\end{{align}}"),
        ("tex", f"\\[ % conjucheck: skip\n{WRONG}\n\\]\n${RIGHT}$"),
        ("md", f"$$\n{WRONG}\n$$ <!-- conjucheck: skip -->\n${RIGHT}$"),
        ("md", f"<!-- conjucheck: skip, a slip on purpose -->\n$$\n{WRONG}\n$$\n${RIGHT}$"),
    ],
)
def test_a_comment_exempts_one_line(suffix, text):
    result = check(text, suffix)
    assert [(s.status, s.exempt) for s in result.steps] == [("unchecked", True), ("ok", False)]
    assert result.verdict == "pass"
    assert "1 exempted" in result.summary


def test_control_characters_do_not_reach_the_terminal():
    assert "\x1b" not in str(check("$A = \x1b[2J S_0$", "md"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (rb"\def\a{\a} $\a$", "does not stop expanding"),
        (rb"\def\a#1{\a{#1#1}} $\a x$", "does not stop expanding"),
        (rb"\def\a#1{#1#1} \def\b{\a\b} $\b$", "does not stop expanding"),
        (rb"\def\a{ $x$", "expected }"),
        (b"$A = " + b"(" * 500 + b"A" + b")" * 500 + b"$", "nested at most"),
        (b"$A = " + b"{" * 2000 + b"A" + b"}" * 2000 + b"$", "nested at most"),
        (b"$A = " + rb"\ln " * 2000 + b"A$", "nested at most"),
        (b"$A = " + b"A+" * limits.MAX_SIDE_TOKENS + b"A$", "tokens on one side"),
        (b"a" * (limits.MAX_CHARACTERS + 1), "characters of text"),
        ("ü $A$".encode("latin-1"), "UTF-8"),
        ("$A$".encode("utf-16-le"), "UTF-8"),
    ],
    ids=range(11),
)
def test_refusals(tmp_path, content, message):
    (tmp_path / "bad.tex").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        check_derivation(tmp_path / "bad.tex")


def test_a_missing_file_or_a_broken_notebook_is_refused(tmp_path):
    with pytest.raises(ValueError, match="cannot read"):
        check_derivation(tmp_path / "none.tex")
    (tmp_path / "n.ipynb").write_text("{")
    with pytest.raises(ValueError, match="expected a Jupyter notebook"):
        check_derivation(tmp_path / "n.ipynb")


def test_a_costly_step_is_given_up():
    sums = "".join(rf"\sum_{{{letter}=1}}^N " for letter in "abcefghij")
    (step,) = check(rf"$\beta = {sums} \beta$", "tex").steps
    assert "operations" in step.reason
