import re
import sys

import pytest

import conjucheck as cc
from conjucheck import lesson
from conjucheck.derivation import check_derivation_text
from conjucheck.lesson.course import panels
from conjucheck.lesson.grading import grade_latex, grade_numpy
from conjucheck.lesson.parts import Choice, Slider


@pytest.mark.parametrize("name", [name for name in panels.PANELS if "exercise" not in name])
def test_a_panel_works_at_the_ends_of_its_controls(name):
    panel = panels.PANELS[name]
    for end in (0, -1):
        values = {
            key: control.steps[end]
            if isinstance(control, Slider)
            else control.options[end]
            if isinstance(control, Choice)
            else True
            for key, control in panel.controls.items()
        }
        assert panel.view(**values)


@pytest.mark.parametrize(("column", "notation"), [(1, "bishop"), (2, "rasmussen")])
def test_completing_the_square_passes_the_derivation_check(column, notation):
    text = "\n\n".join(f"$${step[column]}$$" for step in panels.STEPS)
    result = check_derivation_text(text, notation=notation)
    assert result, str(result)
    assert len(result.steps) == len(panels.STEPS)


def test_the_planted_bug_fails_the_check_while_r_hat_stays_at_one():
    right, planted = (panels.nuts_run(bug)[panels.DRAWS[-1]] for bug in (False, True))
    assert right
    assert planted.verdict == "fail"
    assert planted.health.r_hat.max() < 1.005


@pytest.mark.parametrize(
    ("name", "start", "mend", "slip"),
    [
        (
            "posterior",
            panels.POSTERIOR_START,
            ("@ t)", "@ t + np.linalg.solve(S0, m0))"),
            "prior mean",
        ),
        ("predictive", panels.PREDICTIVE_START, (".T)}", ".T) + 1 / beta}"), "noise term"),
        ("latex", panels.LATEX_START, ("S_0", "S_0^{-1}"), "inverse"),
    ],
    ids=["posterior", "predictive", "latex"],
)
def test_an_exercise_names_its_slip_and_passes_once_mended(name, start, mend, slip):
    view = panels.PANELS[f"{name}_exercise"].view
    (wrong,), (right,) = view(start), view(start.replace(*mend))
    assert (wrong.verdict, right.verdict) == ("fail", "pass")
    assert slip in wrong.html


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("print('hello')\nx = <b>", "SyntaxError"),
        ("print('hello')\n1 / 0", "Line 2: ZeroDivisionError"),
        ("g = 1", "Define a function called `f`"),
        ("raise SystemExit", "stopped Python"),
    ],
)
def test_code_that_cannot_be_graded_says_why(code, message):
    grade = grade_numpy(code, "f", ["m_N"])
    assert grade.verdict == "inconclusive"
    assert message in grade.message


def test_an_endless_loop_is_stopped():
    assert "still running" in grade_numpy("while True: pass", "f", [], seconds=0.5).message


def test_half_an_answer_is_no_pass():
    code = "def f(Phi, S0, beta): return {'A': np.linalg.inv(S0) + beta * Phi.T @ Phi}"
    assert grade_numpy(code, "f", ["m_N"]).verdict != "pass"


@pytest.mark.parametrize(
    ("typed", "verdict"),
    [
        (r"$m_N = m_0 + \beta S_N \Phi^T (t - \Phi m_0)$", "pass"),
        (r"\mathbf{m}_{N}", "inconclusive"),
        (r"S_N (\beta", "inconclusive"),
        ("", "inconclusive"),
    ],
)
def test_latex_passes_in_any_true_form_but_not_by_repeating_the_question(typed, verdict):
    assert grade_latex(r"\mathbf{m}_N", typed).verdict == verdict


def test_a_teachers_copy_is_what_gets_exported_and_is_never_overwritten(tmp_path):
    source = lesson.copy(tmp_path / "mine")
    (source / "text.md").write_text("# My $w$ course\n\n<!-- panel: laplace -->\n")
    page = lesson.export(tmp_path / "handout.html", source=source).read_text(encoding="utf-8")
    assert "<title>My w course</title>" in page
    assert page.count("<img") == 1
    with pytest.raises(cc.InputError, match="overwrites nothing"):
        lesson.copy(source)
    with pytest.raises(cc.InputError, match="in the way"):
        lesson.export(source / "text.md")

    (source / "text.md").write_text("<!-- panel: laplas -->\n")
    with pytest.raises(cc.InputError, match="Did you mean 'laplace'"):
        lesson.export(tmp_path / "handout.html", source=source)


def test_the_notebook_has_cells_for_the_panels_of_the_text_in_their_order(tmp_path):
    source = lesson.copy(tmp_path)
    placed = re.findall(r"panel: (\w+)", (source / "text.md").read_text(encoding="utf-8"))
    notebook = (source / "notebook.py").read_text()
    assert re.findall(r'controls\("(\w+)"', notebook) == placed == list(panels.PANELS)
    assert re.findall(r'show\("(\w+)", \1\)', notebook) == placed


def test_serving_without_marimo_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "marimo", None)
    with pytest.raises(cc.InputError, match=r"needs marimo.*\[lesson\]"):
        lesson.serve(browser=False)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("panels.py", b"\ndef (", r"panels\.py, line 2: SyntaxError"),
        ("panels.py", b"\n\nPANELS = typo", r"panels\.py, line 3: NameError"),
        ("text.md", b"# Le\xe7on", r"text\.md cannot be read as UTF-8"),
    ],
)
def test_a_slip_in_a_teachers_copy_is_bad_input(tmp_path, name, content, message):
    source = lesson.copy(tmp_path / "mine")
    (source / name).write_bytes(content)
    with pytest.raises(cc.InputError, match=message):
        lesson.export(tmp_path / "handout.html", source=source)
