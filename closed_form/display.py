"""Values as text and as notebook tables."""

from collections.abc import Mapping, Sequence
from html import escape

import numpy as np

MAX_ROWS = 20

type Cell = str | float


def call(name: str, arguments: Mapping[str, object]) -> str:
    """name(key=value, ...), with long arrays cut short."""
    return f"{name}({', '.join(f'{key}={_short(value)}' for key, value in arguments.items())})"


def _short(value: object) -> str:
    if not isinstance(value, np.ndarray):
        return repr(value)
    formatter = {"float_kind": "{:.6g}".format}
    text = np.array2string(value, separator=", ", threshold=25, edgeitems=2, formatter=formatter)  # type: ignore[arg-type]
    return " ".join(text.split())


def shorten(rows: Sequence[Sequence[Cell]]) -> list[Sequence[Cell]]:
    hidden = len(rows) - MAX_ROWS
    note = [[f"({hidden:,} more)", *[""] * (len(rows[0]) - 1)]] if hidden > 0 else []
    return [*rows[:MAX_ROWS], *note]


def _text(cell: Cell) -> str:
    if isinstance(cell, str):
        return cell if cell.isprintable() else repr(cell)[1:-1]
    return f"{cell:.6g}"


def text_table(title: str, header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> str:
    cells = [[_text(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = (
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in cells
    )
    return "\n".join([title, *(line.rstrip() for line in lines)])


def html_table(title: str, header: Sequence[str], rows: Sequence[Sequence[Cell]]) -> str:
    def line(row: Sequence[Cell], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(_text(c))}</{tag}>" for c in row) + "</tr>"

    return (
        f"<table><caption>{escape(title)}</caption><thead>{line(header, 'th')}</thead>"
        f"<tbody>{''.join(line(row, 'td') for row in rows)}</tbody></table>"
    )
