"""Rows that can be reduced again, more precisely, until the answer is certain."""

import operator
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial, reduce

from closed_form.arithmetic.matrix import ImpreciseError
from closed_form.arithmetic.precision import BALL_BITS, DOUBLE_FROM_DIM, MAX_BITS
from closed_form.gram.chunk import Chunk, Gram
from closed_form.gram.pilot import take_pilot
from closed_form.gram.rounded import may_suffice, rounded_gram
from closed_form.gram.rowwise import rowwise_gram
from closed_form.gram.sliced import sliced_gram

type Reader = Callable[[], Iterable[Chunk]]
type Method = Callable[[Chunk], Gram]

_FEW_ENTRIES = 1000  # up to here, slicing costs more than it saves
_TWO_SLICES_UP_TO = 1e13  # an amplification that 26 digits can bear
_MUCH_WORK = 2e7  # N D^2; below it even the exact product takes milliseconds


def quick_gram(chunk: Chunk) -> Gram:
    """More than 30 digits, and exact for columns of like-sized entries."""
    cheap_to_keep = chunk.dim < DOUBLE_FROM_DIM or (chunk.dim < 256 and len(chunk) > 20_000)
    return _sliced(chunk, 3, cheap_to_keep)


def thorough_gram(chunk: Chunk) -> Gram:
    """Exact, unless a column spans more than 45 orders of magnitude or the rows have weights."""
    return _sliced(chunk, min(10, max(4, 8000 // chunk.dim)), True)


def _sliced(chunk: Chunk, slices: int, keep_all_bits: bool) -> Gram:
    if chunk.Phi.size > _FEW_ENTRIES or chunk.dim >= DOUBLE_FROM_DIM:
        with suppress(ImpreciseError):
            return sliced_gram(chunk, slices, keep_all_bits)
    return rowwise_gram(chunk, BALL_BITS[0])


def reduce_chunks(chunks: Iterable[Chunk], method: Method) -> Gram:
    return reduce(operator.add, map(method, chunks))


@dataclass(frozen=True)
class Source:
    """A first Gram matrix, and the way back to the rows if there is one."""

    first: Gram
    read: Reader | None

    @classmethod
    def in_memory(cls, chunk: Chunk) -> "Source":
        N, D = chunk.Phi.shape
        if N * (D + 1) ** 2 < _MUCH_WORK:
            method = thorough_gram if D < DOUBLE_FROM_DIM else quick_gram
            return cls(method(chunk), lambda: [chunk])
        if N >= 1 << 15 and D <= 200:
            with suppress(ImpreciseError):
                pilot = take_pilot(chunk)
                if may_suffice(chunk, pilot):
                    return cls(rounded_gram(chunk, pilot), lambda: [chunk])
                if pilot.amplification < _TWO_SLICES_UP_TO:
                    return cls(sliced_gram(chunk, 2, keep_all_bits=False), lambda: [chunk])
        return cls(quick_gram(chunk), lambda: [chunk])

    def grams(self) -> Iterator[Gram]:
        """Ever more precise ones, each computed only when the last was not enough."""
        gram = self.first
        yield gram
        weighted = gram.log_beta is not None
        methods: list[tuple[int, Method]] = [(100, quick_gram)]
        methods += [] if weighted else [(255, thorough_gram)]
        methods += [(bits, partial(rowwise_gram, bits=bits)) for bits in BALL_BITS]
        for bits, method in methods:
            if self.read is not None and gram.bits < min(bits, MAX_BITS):
                gram = self._reread(self.read(), method)
                yield gram

    def unweighted(self) -> Gram | None:
        if self.read is None:
            return None
        return self._reread((replace(chunk, noise=None) for chunk in self.read()), thorough_gram)

    def _reread(self, chunks: Iterable[Chunk], method: Method) -> Gram:
        gram = reduce_chunks(chunks, method)
        if (gram.rows, gram.dim) != (self.first.rows, self.first.dim):
            raise ValueError(
                f"chunks must give the same rows each time it is called, got {self.first.rows:,} "
                f"x {self.first.dim} and then {gram.rows:,} x {gram.dim}"
            )
        return gram
