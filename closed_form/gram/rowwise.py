"""The Gram matrix in ball arithmetic: the quickest way for a few rows, and the last for many."""

import operator
from functools import reduce

import numpy as np
from flint import arb_mat

from closed_form.arithmetic.ball import Ball
from closed_form.arithmetic.precision import MAX_BITS, working_precision
from closed_form.gram.chunk import Chunk, Gram, log_precision


def rowwise_gram(chunk: Chunk, bits: int) -> Gram:
    """Exact, unless the rows have weights: those are rounded to `bits`."""
    bits = MAX_BITS if chunk.noise is None else bits
    return reduce(operator.add, (_gram(part, bits) for part in chunk.split(2048)))


def _gram(chunk: Chunk, bits: int) -> Gram:
    rows = chunk.joined()
    if not np.isfinite(rows).all():
        chunk.require_finite()
    with working_precision(bits):
        Z = BZ = arb_mat(*rows.shape, rows.ravel().tolist())
        if chunk.noise is not None:
            BZ = (Ball.from_flint(Z) * Ball.column(chunk.noise.precisions())).to_flint()
        return Gram(Ball.from_flint(Z.transpose() * BZ), len(chunk), bits, log_precision(chunk))
