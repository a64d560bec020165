"""Try a computation in ever more precise arithmetic until it vouches for its result."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from flint import ctx

from closed_form.arithmetic.ball import Ball
from closed_form.arithmetic.double import Double
from closed_form.arithmetic.matrix import ImpreciseError

BALL_BITS = (256, 768, 3072, 12288)
MAX_BITS = BALL_BITS[-1]
DOUBLE_FROM_DIM = 24  # below it, FLINT is quicker than the many NumPy calls of a Double

_flint = threading.RLock()  # its working precision is one setting for the whole process


@contextmanager
def working_precision(bits: int = BALL_BITS[0]) -> Iterator[None]:
    """Overflow needs no warning in here: it ends in a radius that no tolerance accepts."""
    with _flint, ctx.workprec(bits), np.errstate(all="ignore"):
        yield


def escalate[T](attempt: Callable[[Any], T], dim: int, useful_bits: int = MAX_BITS) -> T:
    """Call `attempt(number_type)`, going no further than inputs of `useful_bits` deserve."""
    ladder: list[tuple[Any, int]] = [(Ball, bits) for bits in BALL_BITS]
    ladder = ladder[: 1 + sum(bits < useful_bits for bits in BALL_BITS)]
    if dim >= DOUBLE_FROM_DIM:
        ladder = [(Double, BALL_BITS[0]), *(ladder if useful_bits > 100 else [])]
    for kind, bits in ladder:
        try:
            with working_precision(bits):
                return attempt(kind)
        except ImpreciseError:
            continue
    raise ImpreciseError
