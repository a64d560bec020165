"""The course as marimo elements, for course/notebook.py."""

from pathlib import Path
from typing import Any

import marimo as mo

from conjucheck.lesson.handout import piece_html
from conjucheck.lesson.parts import Answer, Choice, Control, Course, Slider, Switch

_STYLE = "<style>img.plot { display: block; width: 100%; max-width: 540px; margin: auto }</style>"


class Lesson:
    """The text and panels in `folder`. A panel needs two cells: its controls, then its view."""

    def __init__(self, folder: Path) -> None:
        self.course = Course.read(folder)

    def controls(self, name: str) -> Any:
        """The text that leads up to a panel, then its controls. Keep it in a global variable."""
        controls = self.course.panels[name].controls
        slots = "".join(f"<div>{{{key}}}</div>" for key in controls)
        typed = any(isinstance(control, Answer) for control in controls.values())
        layout = "block" if typed else "flex"
        row = mo.Html(
            f'<div style="display: {layout}; flex-wrap: wrap; gap: .6em 2em">{slots}</div>'
        )
        batch = row.batch(**{key: _element(control) for key, control in controls.items()})
        mo.output.append(mo.md(self.course.text_before[name]))
        mo.output.append(batch)
        return batch

    def show(self, name: str, controls: Any) -> Any:
        """A panel's view at the present values of its controls."""
        pieces = self.course.panels[name].view(**controls.value)
        shown = mo.vstack(
            [mo.md(p) if isinstance(p, str) else mo.Html(piece_html(p)) for p in pieces]
        )
        return mo.Html(f'<div data-panel="{name}">{_STYLE}{shown.text}</div>')

    def closing(self) -> Any:
        return mo.md(self.course.closing)


def _element(control: Control) -> Any:
    label = control.label
    match control:
        case Slider(steps=steps, value=value):
            return mo.ui.slider(steps=list(steps), value=value, label=label, show_value=True)
        case Choice(options=options, value=option):
            return mo.ui.radio(list(options), value=option, label=label, inline=True)
        case Switch(value=on):
            return mo.ui.switch(value=on, label=label)
        case Answer(value=start, language=language):
            editor = mo.ui.code_editor(start, language=language, label=label, min_height=40)
            return editor.form(submit_button_label="Grade it", bordered=False)
