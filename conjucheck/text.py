"""Plain-text pieces that several kinds of result print."""

from collections.abc import Sequence

from rich.cells import cell_len


def printable(text: str) -> str:
    """Escape control characters, so that a user's name cannot steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def table(header: Sequence[str], rows: Sequence[Sequence[str]], *, left: int = 1) -> str:
    """Align cells in columns: the first `left` of them flush left, the others flush right."""
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def pad(cell: str, column: int) -> str:
        space = " " * (widths[column] - cell_len(cell))
        return cell + space if column < left else space + cell

    return "\n".join(
        "  ".join(pad(cell, column) for column, cell in enumerate(line)).rstrip() for line in lines
    )


def counted(count: int, noun: str) -> str:
    """Return "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
