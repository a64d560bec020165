"""Each way to the Gram matrix stays within its own radius."""

import numpy as np
import pytest

import closed_form as cf
from closed_form.arithmetic.ball import Ball
from closed_form.arithmetic.precision import MAX_BITS, working_precision
from closed_form.gram.chunk import Chunk
from closed_form.gram.pilot import take_pilot
from closed_form.gram.rounded import rounded_gram
from closed_form.gram.rowwise import rowwise_gram
from closed_form.gram.sliced import sliced_gram
from closed_form.gram.source import Source, thorough_gram
from closed_form.noise import Noise
from tests.closed_form.problems import DESIGNS, hard_design


def assert_covers(gram, reference):
    shift = np.eye(gram.dim + 1)
    shift[:-1, -1] = 0 if gram.origin is None else -gram.origin
    with working_precision(MAX_BITS):
        exact = Ball.of(shift).T @ Ball.of(reference.matrix) @ Ball.of(shift)
        pairs = zip(gram.matrix.entries(), exact.entries(), strict=True)
        assert all(ours.contains(theirs.mid()) for ours, theirs in pairs)
        if gram.log_beta is not None:
            assert gram.log_beta.entries()[0].overlaps(reference.log_beta.entries()[0])


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("form", [None, "sd", "variance", "precision"])
def test_sliced(design, form):
    rng = np.random.default_rng(1)
    noise = form and Noise(form, rng.uniform(0.1, 9, 1100))
    chunk = Chunk(hard_design(rng, design, 1100, 4), rng.normal(size=1100), noise)
    reference = rowwise_gram(chunk, 512)
    for slices, keep_all_bits in [(2, False), (3, False), (3, True), (10, True)]:
        assert_covers(sliced_gram(chunk, slices, keep_all_bits), reference)


N = 100_000
ROW = np.arange(N)[:, None]
REPETITIVE = {
    "constant": np.column_stack([np.full(N, 0.1), np.sin(ROW * [1, 2, 3])]),
    "sorted dummies": 0.7 * (np.arange(4) == ROW * 4 // N),
    "cancelling in each block": 0.7 * (-1.0) ** (ROW // [N, 128, 64, 1]),
    "periodic": np.resize(np.random.default_rng(0).normal(size=(8, 4)), (N, 4)),
}


@pytest.mark.parametrize("design", REPETITIVE)
@pytest.mark.parametrize("noise", [None, Noise("variance", np.resize([0.3, 0.7], N))])
def test_rounded_where_errors_do_not_average_out(design, noise):
    Phi = REPETITIVE[design]
    chunk = Chunk(Phi, Phi @ [1.1, 0, -30.3, 2.2] + np.resize(np.sin(np.arange(16)), N), noise)
    assert_covers(rounded_gram(chunk, take_pilot(chunk)), thorough_gram(chunk))


@pytest.mark.parametrize(("gap", "bits"), [(1, 53), (1e-4, 92), (1e-9, 113)])
def test_the_first_pass_is_the_cheapest_that_suffices(gap, bits):
    Phi = np.random.default_rng(0).normal(size=(N, 16))
    Phi[:, 1] = Phi[:, 0] * (gap < 1) + gap * Phi[:, 1]
    t = Phi[:, 2:].sum(axis=1) + np.sin(np.arange(N))
    first = Source.in_memory(Chunk(Phi, t)).first
    assert first.bits == bits
    assert cf.posteriors.fit(Source(first, None), cf.Flat(), None, None).error < 1e-12


def test_a_bad_value_among_many_rows_is_located():
    Phi = np.random.default_rng(0).normal(size=(N, 16))
    Phi[77_777, 3] = np.inf
    with pytest.raises(ValueError, match=r"Phi must be finite, got inf at \[77777, 3\]"):
        cf.posterior(Phi, np.ones(N), cf.Flat())
