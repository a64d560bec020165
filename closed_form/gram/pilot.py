"""A look at a sample of very many rows, to pick the cheapest way that is likely to be enough."""

from dataclasses import dataclass

import numpy as np

from closed_form.arithmetic.factor import inverse_cholesky
from closed_form.arrays import Array
from closed_form.gram.chunk import Chunk

_ROWS = 16384


@dataclass(frozen=True, eq=False)
class Pilot:
    """Nothing here is trusted: a poor guess only leads to a radius that is too wide."""

    weights: Array  # least squares
    correlation: Array  # of the columns of Phi
    gain: Array  # |X|, where X X' is the inverse of that

    @property
    def amplification(self) -> float:
        """From a relative error in every entry of the Gram matrix to one in the posterior."""
        return float(np.sum(self.gain.sum(axis=0) ** 2))


def take_pilot(chunk: Chunk) -> Pilot:
    # Steps of the golden section meet every phase of periodic data.
    rows = np.sort((np.arange(_ROWS) * 0.6180339887498949 % 1 * len(chunk)).astype(int))
    with np.errstate(all="ignore"):
        Phi, t = chunk.Phi[rows], chunk.t[rows]
        if chunk.noise is not None:
            sd = chunk.noise[rows].sd
            Phi, t = Phi / sd[:, None], t / sd
        G = Phi.T @ Phi
        lengths = np.sqrt(G.diagonal())
        lengths[lengths == 0] = 1  # a rare dummy may be missing from the sample
        correlation = G / lengths / lengths[:, None]
        np.fill_diagonal(correlation, 1)
        X = inverse_cholesky(correlation)
        return Pilot(X @ (X.T @ (t @ Phi / lengths)) / lengths, correlation, np.abs(X))
