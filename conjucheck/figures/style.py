"""One look for every figure, applied without touching pyplot or the user's settings."""

import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import matplotlib.style
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from rich.cells import cell_len, set_cell_size

import closed_form as cf
from conjucheck.text import printable

type Array = NDArray[np.float64]
type Exact = cf.Gaussian | cf.NormalInverseGamma

# Okabe and Ito's colours, which colour-blind readers tell apart. In grey print the exact answer
# is still the dark line, and draws the light area.
EXACT, SAMPLED, PALE, INK, GREY = "#c44e00", "#0072b2", "#a9d1ec", "#1c2430", "#7b8594"
CHAINS = ("#0072b2", "#56b4e9", "#009e73", "#cc79a7")
WIDTH = 5.0  # inches: half of a desktop page, and still legible across a phone

_STYLE: dict[str, Any] = {
    "axes.edgecolor": GREY,
    "axes.formatter.limits": (-3, 4),
    "axes.formatter.offset_threshold": 3,
    "axes.labelcolor": INK,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlepad": 4,
    "axes.titlesize": 10.5,
    "axes.titley": 1.0,  # a fixed place spares a layout pass
    "font.size": 10,
    "legend.columnspacing": 1.2,
    "legend.fontsize": 9.5,
    "legend.frameon": False,
    "legend.handlelength": 1.6,
    "legend.handletextpad": 0.5,
    "lines.linewidth": 1.6,
    "svg.fonttype": "none",  # text stays text, so the browser finds a font for any script
    "svg.hashsalt": "conjucheck",
    "text.color": INK,
    "text.parse_math": False,  # a name may hold $
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "xtick.labelsize": 9,
    "ytick.color": GREY,
    "ytick.labelcolor": INK,
    "ytick.labelsize": 9,
}
_RC_LOCK = threading.RLock()  # rcParams are global, and each lesson tab has its own thread


@contextmanager
def styled() -> Iterator[None]:
    """Our style for the length of a call. Only the user's choice of fonts carries over."""
    with _RC_LOCK:
        fonts = {key: mpl.rcParams[key] for key in ("font.family", "font.sans-serif")}
        with matplotlib.style.context(["default", fonts | _STYLE]):
            yield


@styled()
def to_svg(figure: Figure) -> str:
    """The figure as SVG whose text is set by the viewer, in whatever script it is."""
    buffer = io.StringIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure.savefig(buffer, format="svg", dpi=160, metadata={"Date": None, "Creator": None})
    return buffer.getvalue()


def canvas(
    count: int = 1,
    *,
    columns: int = 2,
    height: float = 3.0,
    left: float = 0.7,
    top: float = 0.45,
    gap: tuple[float, float] = (0.6, 0.6),
    bottom: float = 0.5,
    right: float = 0.15,
    cells: Sequence[int] | None = None,
) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels, `height` inches in all, of which only `cells` are made.

    Margins are fixed, in inches: matplotlib's layout engines would double the time to draw.
    """
    columns = min(columns, count)
    rows = -(-count // columns)
    across = (WIDTH - left - right - gap[0] * (columns - 1)) / columns
    up = (height - top - bottom - gap[1] * (rows - 1)) / rows
    figure = Figure(figsize=(WIDTH, height))
    panels = []
    for cell in range(count) if cells is None else cells:
        row, column = divmod(cell, columns)
        x, y = left + column * (across + gap[0]), bottom + (rows - 1 - row) * (up + gap[1])
        axes = figure.add_axes((x / WIDTH, y / height, across / WIDTH, up / height))
        for axis, inches in ((axes.xaxis, 0.8 * across), (axes.yaxis, 1.3 * up)):
            axis.set_major_locator(MaxNLocator(max(2, round(1.9 * inches)), steps=[1, 2, 5, 10]))
        panels.append(axes)
    return figure, panels


def legend(figure: Figure, entries: dict[str, Artist]) -> None:
    """One line of keys along the top."""
    figure.legend(
        list(entries.values()), list(entries), loc="upper center", ncols=4, borderaxespad=0.1
    )


def label(name: str, width: int = 24) -> str:
    """A user's name cut to `width` letters. The end stays: it often tells names apart."""
    text = printable(name)
    if cell_len(text) <= width:
        return text
    head, tail = set_cell_size(text, width // 2), set_cell_size(text[::-1], (width - 1) // 2)[::-1]
    return f"{head.rstrip()}\N{HORIZONTAL ELLIPSIS}{tail.lstrip()}"


def ellipse(exact: Exact, level: float, pair: tuple[int, int] = (0, 1)) -> tuple[Array, Array]:
    """The contour that holds `level` of the probability of two weights.

    Its squared radius is -2 ln(1 - level), or df ((1 - level)^(-2/df) - 1) for a Student-t.
    """
    square = -2 * np.log1p(-level)
    if isinstance(exact, cf.NormalInverseGamma):
        shape = exact.unscaled_cov[np.ix_(pair, pair)] * (exact.b / exact.a)
        square = exact.df * np.expm1(square / exact.df)
    else:
        shape = exact.cov[np.ix_(pair, pair)]
    scale = np.sqrt(np.diag(shape))
    lag = np.arccos(np.clip(shape[0, 1] / scale[0] / scale[1], -1, 1))
    angle = np.linspace(0, 2 * np.pi, 81)
    reach = np.sqrt(square) * scale
    x, y = exact.mean[list(pair)]
    return x + reach[0] * np.cos(angle), y + reach[1] * np.cos(angle - lag)
