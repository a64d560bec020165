"""Any number of rows in O(D^2) memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np
from numpy.typing import ArrayLike

from closed_form import arrays
from closed_form.arithmetic.matrix import balancing_exponents, diagonal
from closed_form.arithmetic.precision import MAX_BITS, working_precision
from closed_form.gram.chunk import Chunk, Gram
from closed_form.gram.source import Reader, Source, quick_gram, reduce_chunks, thorough_gram
from closed_form.noise import Noise, read_noise
from closed_form.posteriors import Posterior, fit
from closed_form.priors import Prior

type Chunks = Iterable[Sequence[ArrayLike]]


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """All that a posterior needs to know of some rows. Summaries add up, and they pickle."""

    _gram: Gram
    _readers: tuple[Reader, ...] | None  # None if some of the rows are gone

    @property
    def rows(self) -> int:
        return self._gram.rows

    @property
    def dim(self) -> int:
        return self._gram.dim

    @property
    def error(self) -> float:
        """A bound on the error of each sum of products, relative to the lengths of its columns."""
        with working_precision(MAX_BITS):
            used = np.flatnonzero([square > 0 for square in diagonal(self._gram.matrix).entries()])
            G = self._gram.matrix[np.ix_(used, used)]
            e = balancing_exponents(G).reshape(-1, 1)
            return float(2 * G.ldexp(e + e.T).radii().max(initial=0))

    def __add__(self, other: "Summary") -> "Summary":
        if not isinstance(other, Summary):
            return NotImplemented
        if self.dim != other.dim:
            raise ValueError(
                f"summaries must have the same columns, got {self.dim} and {other.dim}"
            )
        if (self._gram.log_beta is None) != (other._gram.log_beta is None):
            raise ValueError("either both summaries or neither must have a noise for each row")
        readers = self._readers and other._readers and self._readers + other._readers
        return Summary(self._gram + other._gram, readers)

    def __radd__(self, other: int) -> "Summary":
        """So that `sum(summaries)` works."""
        return self if other == 0 else NotImplemented

    def posterior(
        self,
        prior: Prior,
        *,
        noise_sd: float | None = None,
        noise_variance: float | None = None,
        noise_precision: float | None = None,
        names: Iterable[str] | None = None,
    ) -> Posterior:
        """As `closed_form.posterior` on all the rows, which it rereads if it needs more digits."""
        noise = read_noise(noise_sd, noise_variance, noise_precision, None)
        if noise is not None and self._gram.log_beta is not None:
            raise ValueError(f"noise_{noise.form} cannot be given: the chunks brought their own")
        readers = self._readers
        read = (lambda: chain.from_iterable(reader() for reader in readers)) if readers else None
        return fit(Source(self._gram, read), prior, noise, names)

    def __repr__(self) -> str:
        return f"Summary(rows={self.rows:,}, dim={self.dim}, error={self.error:.1g})"

    def __reduce__(self) -> tuple[type["Summary"], tuple[Gram, None]]:
        """The sums travel; open files and closures do not."""
        return Summary, (self._gram, None)


def summarize(chunks: Chunks | Callable[[], Chunks]) -> Summary:
    """Reduce chunks of rows, each `(Phi, t)` or `(Phi, t, noise_sd)`, in one pass.

    Given a function that returns the chunks, the summary can go back to them in the rare case
    that it is not precise enough.
    """
    if callable(chunks):
        read = partial(_read, chunks)
        return Summary(reduce_chunks(read(), quick_gram), (read,))
    if not isinstance(chunks, Iterable):
        raise ValueError(f"chunks must be pairs (Phi, t) or a function, got {chunks!r}")
    return Summary(reduce_chunks(_read(lambda: chunks), thorough_gram), None)


def _read(open_chunks: Callable[[], Chunks]) -> Iterator[Chunk]:
    layout, rows = None, 0
    for item in open_chunks():
        if not isinstance(item, tuple | list) or len(item) not in (2, 3):
            raise ValueError(
                f"each chunk must be (Phi, t) or (Phi, t, noise_sd), got {type(item).__name__}; "
                "for one chunk pass [(Phi, t)]"
            )
        Phi, t = arrays.regression_rows(item[0], item[1])
        noise = read_noise(item[2] if len(item) == 3 else None, None, None, len(t))
        noise = noise and Noise(noise.form, np.broadcast_to(noise.value, len(t)))
        this = f"{Phi.shape[1]} columns {'with' if noise else 'without'} noise_sd"
        if (layout := layout or this) != this:
            raise ValueError(f"chunks must be alike, got {layout} and from row {rows:,} on {this}")
        yield Chunk(Phi, t, noise, rows)
        rows += len(t)
    if layout is None:
        raise ValueError("chunks must hold at least one (Phi, t), got none")
