"""The course as one static page. It needs no marimo."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from markupsafe import Markup
from matplotlib.figure import Figure
from mdit_py_plugins.dollarmath import dollarmath_plugin

from conjucheck.figures import to_svg
from conjucheck.lesson.parts import Answer, Course, Panel, Piece, Switch
from conjucheck.report.mathml import mathml
from conjucheck.report.pages import encoded, render, svg_address


def handout(folder: Path) -> bytes:
    course = Course.read(folder)
    sections = [
        (_markdown(text), [_still(course.panels[name], s) for s in course.panels[name].stills])
        for name, text in course.text_before.items()
    ]
    sections.append((_markdown(course.closing), []))
    title = sections[0][0].partition("</h1>")[0].striptags()
    return encoded(render("handout.html", title=title, sections=sections))


def _still(panel: Panel, changes: Mapping[str, Any]) -> dict[str, Any]:
    values = {name: control.value for name, control in panel.controls.items()} | dict(changes)
    settings, answers = [], []
    for name, control in panel.controls.items():
        if isinstance(control, Answer):
            answers.append(values[name])
            values[name] = changes.get(name)
        elif isinstance(control, Switch):
            settings.append(f"{control.label}: {'on' if values[name] else 'off'}")
        else:
            settings.append(f"{control.label}: {values[name]}")
    caption = " \N{MIDDLE DOT} ".join(settings)
    return {
        "settings": Markup(_parser().renderInline(caption)),
        "answers": answers,
        "pieces": [piece_html(piece) for piece in panel.view(**values)],
    }


def piece_html(piece: Piece) -> Markup:
    if isinstance(piece, str):
        return _markdown(piece)
    if isinstance(piece, Figure):
        picture = Markup('<img class="plot" src="{}" alt="{}">')
        words = [text for a in piece.axes for text in (a.get_title(), a.get_ylabel()) if text]
        return picture.format(
            svg_address(to_svg(piece)), f"Plot: {', '.join(words) or 'densities'}"
        )
    return Markup(piece._repr_html_())


def _markdown(text: str) -> Markup:
    return Markup(_parser().render(text))


@cache
def _parser() -> MarkdownIt:
    def typeset(latex: str, options: dict[str, Any]) -> str:
        return str(mathml(latex, compact=not options["display_mode"]))

    return MarkdownIt("commonmark").enable("table").use(dollarmath_plugin, renderer=typeset)
