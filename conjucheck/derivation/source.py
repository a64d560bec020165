"""A file as its author saved it, with everything that a reader would not see blanked out.

Blanking keeps every offset, so that each token can be traced to its line.
"""

import json
import re
from bisect import bisect_right
from collections.abc import Sequence
from pathlib import Path

from conjucheck.derivation.limits import MAX_CHARACTERS, MAX_FILE_BYTES
from conjucheck.errors import InputError

_TEX_SUFFIXES = {".tex", ".ltx", ".latex", ".rnw"}
_TEX_HIDDEN = re.compile(
    r"\\begin\{(verbatim\*?|Verbatim|lstlisting|minted|comment|tikzpicture)\}.*?(?:\\end\{\1\}|\Z)"
    r"|\\iffalse\b.*?(?:\\(?:fi|else)\b|\Z)"
    r"|\\(?:verb\*?|lstinline)([^\w\s{\[])[^\n]*?\2"
    r"|\\(?:url|href)\{[^{}\n]*\}"
    r"|\\end\{document\}.*"
    r"|(?P<kept>\\[\\%])"
    r"|%[^\n]*",
    re.DOTALL,
)
_MARKDOWN_HIDDEN = re.compile(
    r"^[ \t>]*(?P<fence>`{3,}|~{3,})(?P<info>[^\n`]*)\n(?P<body>.*?)(?:^[ \t>]*(?P=fence)|\Z)"
    r"|<!--.*?(?:-->|\Z)"
    r"|<(?P<element>pre|code|style)\b.*?(?:</(?P=element)>|\Z)"
    r"|(?P<kept>\$`[^`\n]+`\$|\\[\\%])"
    r"|(?<!`)(?P<ticks>`{1,2})(?![^`\n]*'')[^`\n]+(?P=ticks)"
    r"|https?://[^\s$]+"
    r"|^[ \t]*%[^\n]*|%(?:(?!\$|\\[()\[\]]|\\begin|\\end)[^\n%])*$|%"
    r"|^[ \t]*(?:>[ \t]?)+",
    re.DOTALL | re.MULTILINE,
)
_MATH_FENCE = re.compile(r"\s*(math|\{math\}|katex)\s*")
_DIRECTIVE_FENCE = re.compile(r"\s*\{(note|admonition|tip|hint|important|warning|prf:\w+)\}.*")
_ESCAPES = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&nbsp;": " ", r"\_": "_", r"\*": "*"}
_MARKDOWN_ESCAPE = re.compile("|".join(map(re.escape, _ESCAPES)))
_DOUBLED_DELIMITERS = re.compile(
    r"(?<!\\)\\\\(?:\([^\n]*?\\\\\)|\[(?!-?[\d.]).*?\\\\\])", re.DOTALL
)
_EXEMPTION = re.compile(r"(?:%|<!--)[ \t]*conjucheck:[ \t]*(?:skip|ignore|exempt)\b", re.IGNORECASE)
_HEADING = re.compile(r"^#{1,6} |\\(?:chapter|(?:sub)*section)\b", re.MULTILINE)
_INCLUSION = re.compile(r"\\(?:input|include|subfile)\s*\{([^{}\n]*)\}")


class Source:
    """The visible text of a document, and the line, cell and section of any offset in it."""

    def __init__(self, name: str, cells: Sequence[tuple[int | None, str]], *, tex: bool) -> None:
        size = sum(len(text) for _, text in cells)
        if size > MAX_CHARACTERS:
            raise InputError(
                f"{name}: expected at most {MAX_CHARACTERS:,} characters of text, got {size:,}. "
                "Check it one chapter at a time."
            )
        texts = [re.sub(r"\r\n?", "\n", text) + "\n\n" for _, text in cells]
        self.name = name
        self.raw = "".join(texts)
        self.text = "".join(map(_visible_tex if tex else _visible_markdown, texts))
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", self.raw))]
        self._places = [
            (cell, line + 1)
            for (cell, _), text in zip(cells, texts, strict=True)
            for line in range(text.count("\n"))
        ]
        self._headings = [match.start() for match in _HEADING.finditer(self.text)]
        self.exemptions = [match.start() for match in _EXEMPTION.finditer(self.raw)]
        self.inclusions: list[str] = _INCLUSION.findall(self.text)

    @classmethod
    def from_text(cls, text: str, name: str) -> "Source":
        tex = Path(name).suffix.lower() in _TEX_SUFFIXES or text.lstrip().startswith("\\document")
        return cls(name, [(None, text)], tex=tex)

    @classmethod
    def from_file(cls, path: Path) -> "Source":
        try:
            with path.open("rb") as file:
                content = file.read(MAX_FILE_BYTES + 1)
            if len(content) > MAX_FILE_BYTES:
                raise InputError(f"{path}: expected at most {MAX_FILE_BYTES:,} bytes, got more.")
            text = content.decode("utf-8-sig")
        except OSError as error:
            raise InputError(f"{path}: cannot read the derivation: {error.strerror}.") from None
        except UnicodeDecodeError as error:
            line = content.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{path}, line {line}: expected LaTeX, Markdown, text or a notebook in UTF-8, got "
                f"the byte {content[error.start]:#04x}. Save the source as UTF-8."
            ) from None
        if "\0" in text:
            raise InputError(f"{path}: expected UTF-8 text, got NUL bytes. Save it as UTF-8.")
        if path.suffix.lower() == ".ipynb":
            return cls(str(path), _markdown_cells(text, path), tex=False)
        return cls.from_text(text, str(path))

    def place(self, offset: int) -> tuple[int | None, int]:
        """Return the notebook cell, if any, and the line."""
        return self._places[bisect_right(self._line_starts, offset) - 1]

    def line_span(self, offset: int) -> tuple[int, int]:
        line = bisect_right(self._line_starts, offset)
        return self._line_starts[line - 1], self._line_starts[line]

    def section(self, offset: int) -> int:
        return bisect_right(self._headings, offset)

    def refusal(self, offset: int, message: str) -> InputError:
        cell, line = self.place(offset)
        return InputError(f"{self.name}, {f'cell {cell}, ' if cell else ''}line {line}: {message}")


def _markdown_cells(text: str, path: Path) -> list[tuple[int | None, str]]:
    try:
        return [
            (number, "".join(cell["source"]))
            for number, cell in enumerate(json.loads(text)["cells"], start=1)
            if cell["cell_type"] == "markdown"
        ]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise InputError(
            f"{path}: expected a Jupyter notebook, which is JSON with a list of cells, got "
            f"{type(error).__name__}: {error}."
        ) from None


def _blank(text: str) -> str:
    """Overwrite with NUL, which unlike a space does not turn a comment into a paragraph break."""
    return re.sub(r"[^\n]", "\0", text)


def _visible_tex(text: str) -> str:
    return _TEX_HIDDEN.sub(lambda match: match["kept"] or _blank(match[0]), text)


def _visible_markdown(text: str) -> str:
    def hide(match: re.Match[str]) -> str:
        if match["kept"]:
            return match["kept"].replace("`", " ")
        if not match["fence"]:
            return _blank(match[0])
        start, end = (offset - match.start() for offset in match.span("body"))
        opening, closing = _blank(match[0][:start]), _blank(match[0][end:])
        if _MATH_FENCE.fullmatch(match["info"]) and closing:
            body = re.sub(r"(?m)^\s*:\w+:.*|%.*|\$", lambda part: _blank(part[0]), match["body"])
            return f"$${opening[2:]}{body}$${closing[2:]}"
        if _DIRECTIVE_FENCE.fullmatch(match["info"]):
            return opening + _MARKDOWN_HIDDEN.sub(hide, match["body"]) + closing
        return _blank(match[0])

    text = _MARKDOWN_HIDDEN.sub(hide, text)
    # Blog engines eat one backslash, so their authors write \\( \\) and \\\\.
    if "\\\\)" in text or "\\\\]" in text:
        text = _DOUBLED_DELIMITERS.sub(lambda match: _halve_backslashes(match[0]), text)
    return _MARKDOWN_ESCAPE.sub(lambda match: _ESCAPES[match[0]].rjust(len(match[0])), text)


def _halve_backslashes(text: str) -> str:
    return re.sub(r"(?:\\\\)+(?=\S)", lambda run: run[0][::2].rjust(len(run[0])), text)
