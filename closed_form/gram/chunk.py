"""What goes into a Gram matrix, and what comes out."""

from dataclasses import dataclass

import numpy as np
from flint import arb

from closed_form.arithmetic.ball import Ball
from closed_form.arithmetic.double import Double
from closed_form.arithmetic.matrix import Matrix
from closed_form.arithmetic.precision import MAX_BITS, working_precision
from closed_form.arrays import Array, finite
from closed_form.conjugate import DataTerms
from closed_form.noise import Noise


@dataclass(frozen=True, eq=False)
class Chunk:
    """Some rows, with their noise if it differs from row to row."""

    Phi: Array
    t: Array
    noise: Noise | None = None
    first_row: int = 0

    def __len__(self) -> int:
        return len(self.t)

    @property
    def dim(self) -> int:
        return int(self.Phi.shape[1])

    def split(self, size: int) -> list["Chunk"]:
        """Views of at most `size` rows; an empty chunk stays one chunk."""
        parts = (slice(start, start + size) for start in range(0, max(len(self), 1), size))
        return [
            Chunk(self.Phi[p], self.t[p], self.noise and self.noise[p], self.first_row + p.start)
            for p in parts
        ]

    def joined(self) -> Array:
        """[Phi t]."""
        return np.concatenate([self.Phi, self.t[:, None]], axis=1)

    def require_finite(self) -> None:
        finite("Phi", self.Phi, self.first_row)
        finite("t", self.t, self.first_row)


@dataclass(frozen=True, eq=False)
class Gram:
    matrix: Matrix
    rows: int
    bits: int  # roughly how many are right; MAX_BITS where the matrix is exact
    log_beta: Ball | None  # the sum over the rows, if each was weighted by a noise of its own
    origin: Array | None = None  # if set, the last column is t - Phi origin

    @property
    def dim(self) -> int:
        return self.matrix.shape[0] - 1

    def __add__(self, other: "Gram") -> "Gram":
        kind = Ball if Ball in (type(self.matrix), type(other.matrix)) else Double
        with working_precision(MAX_BITS):
            matrix = kind.of(self.matrix) + kind.of(other.matrix)  # type: ignore[operator]
            log_beta = self.log_beta and other.log_beta and self.log_beta + other.log_beta
        return Gram(matrix, self.rows + other.rows, min(self.bits, other.bits), log_beta)

    def terms[M: Matrix](self, kind: type[M], noise: Noise | None) -> DataTerms[M]:
        """The sums in a number type, times the precision of a `noise` that all rows share."""
        G, D = kind.of(self.matrix), self.dim
        log_beta = arb(0) if self.log_beta is None else self.log_beta.entries()[0]
        if noise is not None:
            (beta,) = noise.precisions()
            G, log_beta = G * kind.column([beta]), self.rows * beta.log()
        origin = kind.of(np.zeros((D, 1)) if self.origin is None else self.origin[:, None])
        return DataTerms(G[:D, :D], G[:D, D:], G[D:, D:], origin, self.rows, log_beta)


def log_precision(chunk: Chunk, exactly: bool = True) -> Ball | None:
    with working_precision():
        return chunk.noise and Ball.column([chunk.noise.log_precision(exactly)])
