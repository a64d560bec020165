import numpy as np
import pytest

import closed_form as cf
from tests.closed_form.reference import Case, Exact

NAMES = ["one", "a", "b", "other", "total"]


def columns(N):
    rng = np.random.default_rng(N)
    a, b, other, t = np.round(rng.normal(5, 2, size=(4, N)), 2)
    return np.column_stack([np.ones(N), a, b, other, np.round(a + b, 2)]), t


@pytest.mark.parametrize("N", [12, 2000, 600_000])
@pytest.mark.parametrize("whole_numbers", [True, False])
def test_collinear_columns_are_named(N, whole_numbers):
    Phi, t = columns(N)
    Phi = np.round(100 * Phi) if whole_numbers else Phi
    with pytest.raises(
        cf.ImproperPosteriorError, match="columns 'a', 'b' and 'total' are collinear"
    ):
        cf.posterior(Phi, t, cf.Flat(), names=NAMES)


def test_collinear_columns_are_named_with_row_noise_and_in_a_summary():
    Phi, t = columns(500)
    with pytest.raises(cf.ImproperPosteriorError, match="'a', 'b' and 'total'"):
        cf.posterior(Phi, t, cf.Flat(), noise_sd=1 + t**2, names=NAMES)
    with pytest.raises(cf.ImproperPosteriorError, match="'a', 'b' and 'total'"):
        cf.summarize([(Phi, t)]).posterior(cf.Flat(), names=NAMES)


def test_the_dummy_trap_among_many_levels():
    Phi = np.column_stack([np.ones(300), np.arange(300)[:, None] % 40 == np.arange(40)])
    with pytest.raises(cf.ImproperPosteriorError, match=r"'w\[11\]', 28 more and 'w\[40\]'"):
        cf.posterior(Phi, np.sin(np.arange(300)), cf.Flat())


def test_dependence_is_found_among_ill_conditioned_columns():
    x = np.resize(np.arange(1990.0, 1994), 20)
    with pytest.raises(cf.ImproperPosteriorError, match="collinear"):
        cf.posterior(x[:, None] ** np.arange(5), np.arange(20), cf.Flat(), noise_sd=1)


def test_a_zero_column_is_named():
    Phi, t = columns(10)
    Phi[:, 3] = 0
    with pytest.raises(cf.ImproperPosteriorError, match="column 'other' is all zero"):
        cf.posterior(Phi[:, :4], t, cf.Gaussian(0, sd=1, flat=[3]), noise_sd=1, names=NAMES[:4])


def test_collinearity_matters_only_among_the_flat_weights():
    case = Case(*columns(12), cf.Gaussian(0, sd=1e40, flat=[1, 2]), {"noise_sd": 0.3})
    assert Exact(case).error(case.fit()) < 1e-14


@pytest.mark.parametrize(
    ("Phi", "noise_sd"),
    [
        ([[1, 1], [1e-30, 0], [0, 1e-30]], 1),
        ([[1, 1], [1, 2], [1, 4]], [1e-30, 1, 1]),
        ([[1, 1e15], [1, 1e15 + 3], [1, 1e15 + 7]], 1),
    ],
)
def test_columns_that_only_look_alike_are_solved(Phi, noise_sd):
    case = Case(np.array(Phi), np.array([1, 3, 2]), cf.Flat(), {"noise_sd": noise_sd})
    assert Exact(case).error(case.fit()) < 1e-14


@pytest.mark.parametrize("weights", [[0, 0, 0, 0], [1, 0, 0, 0], [0.1, 0.7, -1 / 3, 2]])
@pytest.mark.parametrize("N", [12, 3000])
def test_an_exact_fit_needs_a_known_noise(weights, N):
    Phi = columns(N)[0][:, :4]
    with pytest.raises(cf.ImproperPosteriorError, match="the fit is exact"):
        cf.posterior(Phi, Phi @ weights, cf.Flat())
    post = cf.posterior(Phi, Phi @ weights, cf.Flat(), noise_sd=0.1)
    assert post.mean == pytest.approx(weights, abs=1e-13)


@pytest.mark.parametrize(
    ("prior", "noise", "least"),
    [
        (cf.Flat(), {"noise_sd": 1}, 4),
        (cf.Flat(), {}, 5),
        (cf.Flat("sigma"), {}, 6),
        (cf.NormalInverseGamma(0, unscaled_cov=1, a=1e-30, b=1, flat=[0, 2]), {}, 2),
    ],
)
def test_the_least_number_of_rows(prior, noise, least):
    Phi, t = columns(least)
    assert cf.posterior(Phi[:, :4], t, prior, **noise).rows == least
    with pytest.raises(cf.ImproperPosteriorError, match=f"at least {least} rows, got {least - 1}"):
        cf.posterior(Phi[1:, :4], t[1:], prior, **noise)
