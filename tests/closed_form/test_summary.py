import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import closed_form as cf
from tests.closed_form.problems import ordinary
from tests.closed_form.reference import Case, Exact


def chunks(case, size):
    for part in (case.rows(slice(n, n + size)) for n in range(0, len(case.t), size)):
        yield part.Phi, part.t, *filter(np.ndim, part.noise.values())


@pytest.mark.parametrize("family", ["gaussian", "per_row", "nig", "flat"])
@pytest.mark.parametrize("D", [4, 30])
def test_summaries_from_several_workers_equal_one_fit(family, D):
    case = ordinary(family, N=900, D=D)
    parts = [cf.summarize([chunk]) for chunk in chunks(case, 445)]
    summary = sum(pickle.loads(pickle.dumps(part)) for part in parts)
    post = summary.posterior(case.prior, **({} if family == "per_row" else case.noise))
    assert (summary.rows, summary.dim) == (900, D)
    assert summary.error < 1e-28
    assert_allclose(post.mean, case.fit().mean, rtol=1e-14)
    assert_allclose(post.sd, case.fit().sd, rtol=1e-14)
    evidence = case.fit().log_evidence
    assert post.log_evidence == (evidence and pytest.approx(evidence, rel=1e-14))


def beyond_a_summary():
    """Two columns that differ only in rows 1e80 times smaller than the others."""
    rng = np.random.default_rng(0)
    Phi = np.repeat(rng.normal(size=(600, 1)), 2, axis=1)
    Phi[:5] = 1e-80 * rng.normal(size=(5, 2))
    return Case(Phi, rng.normal(size=600), cf.Gaussian(0, sd=1e90), {"noise_sd": 0.5})


def test_a_summary_that_is_too_rough_rereads_its_rows():
    case, passes = beyond_a_summary(), []

    def read():
        passes.append(1)
        return chunks(case, 600)

    summary = cf.summarize(read)
    summary.posterior(cf.Gaussian(0, sd=1), **case.noise)
    assert len(passes) == 1
    assert summary.error > 0
    assert Exact(case).error(summary.posterior(case.prior, **case.noise)) < 1e-12
    assert len(passes) > 1


def test_a_summary_that_is_too_rough_and_cannot_reread_says_so():
    case = beyond_a_summary()
    with pytest.raises(cf.AccuracyError, match="cannot be reread"):
        cf.summarize(chunks(case, 600)).posterior(case.prior, **case.noise)


def test_a_source_that_changes_is_noticed():
    case = beyond_a_summary()
    sizes = iter([600, 590])
    summary = cf.summarize(lambda: chunks(case.rows(slice(next(sizes))), 600))
    with pytest.raises(ValueError, match="the same rows each time"):
        summary.posterior(case.prior, **case.noise)


ONES = np.ones((600, 2)), np.ones(600)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([], "at least one"),
        (ONES, r"for one chunk pass \[\(Phi, t\)\]"),
        ([ONES, (np.ones((1, 3)), [1])], "from row 600 on 3 columns"),
        ([ONES, (*ONES, 2)], "from row 600 on 2 columns with noise_sd"),
        ([ONES, (ONES[0], np.append(np.ones(599), np.nan))], r"t must be finite.*\[1199\]"),
    ],
)
def test_bad_chunks_are_named(source, message):
    with pytest.raises(ValueError, match=message):
        cf.summarize(source)


def test_unlike_summaries_and_a_doubled_noise_are_refused():
    plain, weighted = cf.summarize([ONES]), cf.summarize([(*ONES, 2)])
    with pytest.raises(ValueError, match="same columns"):
        plain + cf.summarize([([[1]], [1])])
    with pytest.raises(ValueError, match="both summaries or neither"):
        plain + weighted
    with pytest.raises(ValueError, match="the chunks brought their own"):
        weighted.posterior(cf.Gaussian(0, sd=1), noise_sd=1)
