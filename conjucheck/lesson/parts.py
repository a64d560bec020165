"""What a course is made of. The live lesson and the handout are two views of these."""

import re
import runpy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from conjucheck.errors import InputError, did_you_mean
from conjucheck.inputs.files import unreadable
from conjucheck.lesson.grading import Grade
from conjucheck.result import Result

type Piece = str | Figure | Result | Grade  # a str is Markdown

_PLACEHOLDER = re.compile(r"^<!-- panel: (\w+) -->$", re.MULTILINE)


@dataclass(frozen=True)
class Slider:
    label: str
    value: float
    steps: Sequence[float]


@dataclass(frozen=True)
class Choice:
    label: str
    value: str
    options: Sequence[str]


@dataclass(frozen=True)
class Switch:
    label: str
    value: bool = False


@dataclass(frozen=True)
class Answer:
    """A box to type in, which starts with `value`. The view gets None until it is handed in."""

    label: str
    value: str
    language: str = "python"  # for the colours: a file extension, such as "tex"


type Control = Slider | Choice | Switch | Answer


@dataclass(frozen=True)
class Panel:
    """Controls, and a view that takes their values as keywords.

    The handout cannot be moved, so it shows the view once for each of `stills`: the values that
    differ from the controls' own.
    """

    view: Callable[..., Sequence[Piece]]
    controls: Mapping[str, Control]
    stills: Sequence[Mapping[str, Any]] = ({},)


@dataclass(frozen=True)
class Course:
    """The text of text.md cut at its placeholders, and the panels of panels.py."""

    text_before: dict[str, str]  # by panel, in the order of the text
    closing: str
    panels: dict[str, Panel]

    @classmethod
    def read(cls, folder: Path) -> "Course":
        with unreadable(folder / "text.md", "UTF-8 text", UnicodeError):
            parts = _PLACEHOLDER.split((folder / "text.md").read_text(encoding="utf-8-sig"))
        panels = runpy.run_path(str(folder / "panels.py"))["PANELS"]
        text_before = dict(zip(parts[1::2], parts[::2], strict=False))
        for name in text_before:
            if name not in panels:
                hint = did_you_mean(name, panels)
                raise InputError(f"text.md places a panel {name!r} that panels.py lacks.{hint}")
        return cls(text_before, parts[-1], panels)
