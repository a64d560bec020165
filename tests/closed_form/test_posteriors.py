import copy
import pickle
import subprocess
import sys

import mpmath
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct
from sklearn.linear_model import Ridge

import closed_form as cf
from tests.closed_form.problems import FAMILIES, ordinary
from tests.closed_form.reference import Case, Exact

PROPER = ("gaussian", "per_row", "nig")


def assert_same(got, expected):
    assert_allclose(got.mean, expected.mean, rtol=1e-13, atol=1e-14)
    assert_allclose(got.cov, expected.cov, rtol=1e-12, atol=1e-15)
    evidence = expected.log_evidence
    assert got.log_evidence == (evidence and pytest.approx(evidence, rel=1e-13))
    assert (type(got), got.rows) == (type(expected), expected.rows)


@pytest.mark.parametrize(("N", "D"), [(0, 3), (1, 3), (2, 5), (9, 3)])
def test_the_textbook_formulas_in_mpmath(N, D):
    case = ordinary("gaussian", N=N, D=D)
    post = case.fit()
    with mpmath.workdps(40):
        S_0, m_0 = mpmath.matrix(case.prior.cov.tolist()), mpmath.matrix(case.prior.mean.tolist())
        A, h, beta = S_0**-1, S_0**-1 * m_0, 1 / mpmath.mpf(0.6) ** 2
        for phi, t in zip(map(mpmath.matrix, case.Phi.tolist()), case.t, strict=True):
            A, h = A + beta * phi * phi.T, h + beta * t * phi
        A, S_N, m_N = (np.array(x.tolist(), dtype=float) for x in (A, A**-1, A**-1 * h))
    assert_allclose(post.mean, m_N[:, 0], rtol=1e-14)
    assert_allclose(post.cov, S_N, rtol=1e-12)
    assert_allclose(post.precision, A, rtol=1e-14)


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_against_rational_arithmetic(family):
    case = ordinary(family)
    assert Exact(case).error(case.fit(), case.Phi) < 1e-14


def test_the_evidence_is_the_density_of_t():
    known, unknown = ordinary("per_row"), ordinary("nig")
    Phi, prior = known.Phi, known.prior
    cov = Phi @ prior.cov @ Phi.T + np.diag(known.noise["noise_sd"] ** 2)
    expected = stats.multivariate_normal(Phi @ prior.mean, cov).logpdf(known.t)
    assert known.fit().log_evidence == pytest.approx(expected, rel=1e-12)

    Phi, prior = unknown.Phi, unknown.prior
    shape = prior.b / prior.a * (np.eye(len(Phi)) + Phi @ prior.unscaled_cov @ Phi.T)
    expected = stats.multivariate_t(Phi @ prior.mean, shape, df=prior.df).logpdf(unknown.t)
    assert unknown.fit().log_evidence == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("family", sorted(set(FAMILIES) - set(PROPER)))
def test_a_flat_prior_has_no_evidence(family):
    assert ordinary(family).fit().log_evidence is None


def test_a_gaussian_process_with_a_linear_kernel_agrees():
    case = ordinary("gaussian")
    root, Phi_star = np.linalg.cholesky(case.prior.cov), 3 * case.Phi[:5] + 1
    gp = GaussianProcessRegressor(DotProduct(0, "fixed"), alpha=0.6**2, optimizer=None)
    gp.fit(case.Phi @ root, case.t - case.Phi @ case.prior.mean)
    mean, cov = gp.predict(Phi_star @ root, return_cov=True)
    post = case.fit()
    prediction = post.predict(Phi_star)
    assert_allclose(prediction.mean, mean + Phi_star @ case.prior.mean, rtol=1e-10)
    assert_allclose(prediction.latent_cov, cov, atol=1e-10)
    assert_allclose(prediction.cov, cov + 0.6**2 * np.eye(5), atol=1e-10)
    assert post.log_evidence == pytest.approx(gp.log_marginal_likelihood_value_, rel=1e-10)


def test_the_map_estimate_is_ridge_regression():
    case = ordinary("gaussian")
    Phi, prior = np.column_stack([np.ones(14), case.Phi]), cf.Gaussian(0, precision=3, flat=[0])
    ridge = Ridge(alpha=3 / 5).fit(case.Phi, case.t)
    post = cf.posterior(Phi, case.t, prior, noise_precision=5)
    assert_allclose(post.map, [ridge.intercept_, *ridge.coef_], rtol=1e-11)


def test_values_that_other_libraries_got_wrong():
    x, t, prior = [[1], [2], [3]], [1, 3, 2], cf.Gaussian(0, precision=2)
    post = cf.posterior(x, np.array(t)[:, None], prior, noise_precision=4)
    got = [post.mean[0], post.cov[0, 0], post.log_evidence, post.predict([2]).var[0]]
    assert_allclose(got, [0.896552, 0.017241, -7.050677, 0.318966], atol=5e-7)

    wide = cf.posterior([[1, 1]], [0], cf.Gaussian(0, precision=1), noise_precision=1)
    assert_allclose(wide.cov, np.array([[2, -1], [-1, 2]]) / 3)

    prior = cf.Gaussian(0, precision=2, flat=[0])
    line = cf.posterior([[1, 9], [1, 10], [1, 11]], t, prior, noise_precision=4)
    assert line.predict([[1, 10]]).var == pytest.approx(1 / 3, rel=1e-14)


def test_every_form_of_prior_and_noise_means_the_same():
    case, sd = ordinary("gaussian"), np.array([0.5, 2, 4, 8])
    expected = cf.posterior(case.Phi, case.t, cf.Gaussian(1, sd=sd), noise_sd=0.25)
    for scale in ({"cov": sd**2}, {"cov": np.diag(sd**2)}, {"precision": np.diag(sd**-2)}):
        for noise in ({"noise_variance": 1 / 16}, {"noise_precision": np.full((14, 1), 16)}):
            assert_same(cf.posterior(case.Phi, case.t, cf.Gaussian(1, **scale), **noise), expected)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seed", range(3))
class TestProperties:
    def test_batch_equals_sequential(self, family, seed):
        case = ordinary(family, seed)
        post = case.rows(slice(7)).fit()
        for part in map(case.rows, [slice(7, 7), slice(7, 8), slice(8, None)]):
            post = post.update(part.Phi, part.t, **part.noise)
        assert_same(post, case.fit())

    def test_row_order_does_not_matter(self, family, seed):
        case = ordinary(family, seed)
        assert_same(case.rows(np.random.default_rng(seed).permutation(14)).fit(), case.fit())

    def test_units_do_not_matter(self, family, seed):
        case, rng = ordinary(family, seed), np.random.default_rng(seed)
        t_unit, units = 10 ** rng.uniform(-60, 60), 10 ** rng.uniform(-60, 60, 4)
        prior = case.prior
        if isinstance(prior, cf.Gaussian):
            cov = prior.given[1] * np.outer(units, units)
            prior = cf.Gaussian(prior.mean * units, cov=cov, flat=prior.flat)
        elif isinstance(prior, cf.NormalInverseGamma):
            cov, b = prior.given[1] * np.outer(units, units) / t_unit**2, prior.b * t_unit**2
            prior = cf.NormalInverseGamma(
                prior.mean * units, unscaled_cov=cov, a=prior.a, b=b, flat=prior.flat
            )
        noise = {key: sd * t_unit for key, sd in case.noise.items()}
        post, scaled = (
            case.fit(),
            Case(case.Phi * t_unit / units, case.t * t_unit, prior, noise).fit(),
        )
        assert_allclose(scaled.mean / units, post.mean, atol=1e-13)
        assert_allclose(scaled.sd / units, post.sd, rtol=1e-13)
        if family in PROPER:
            assert scaled.log_evidence + 14 * np.log(t_unit) == pytest.approx(post.log_evidence)


@pytest.mark.parametrize("family", PROPER)
def test_the_evidence_obeys_the_chain_rule(family):
    case = ordinary(family)
    post = case.rows(slice(0)).fit()
    total = post.log_evidence
    assert total == pytest.approx(0, abs=1e-14)
    for row in (case.rows([n]) for n in range(14)):
        density = post.predict(row.Phi, **row.noise).noisy.logpdf(row.t)[0]
        post = cf.posterior(row.Phi, row.t, post, **row.noise)
        assert post.log_evidence == pytest.approx(density, rel=1e-12)
        total += density
    assert total == pytest.approx(case.fit().log_evidence, rel=1e-13)


def test_without_rows_the_prior_comes_back():
    prior = cf.Gaussian([0, 0.3], cov=[[2, 0.7], [0.7, 3]])
    post = cf.posterior(np.empty((0, 2)), [], prior, noise_sd=0.1)
    assert (post.mean.tolist(), post.log_evidence) == ([0, 0.3], 0)


def test_an_update_keeps_the_noise_and_the_names():
    case = ordinary("gaussian")
    first = cf.posterior(
        case.Phi[:5], case.t[:5], case.prior, noise_sd=0.6, names=["a", "b", "c", "d"]
    )
    post = first.update(case.Phi[5:], case.t[5:])
    assert_same(post, case.fit())
    assert post.names == ("a", "b", "c", "d")


def test_a_posterior_is_an_immutable_value_that_pickles():
    case = ordinary("nig")
    post = case.fit()
    prediction = post.predict(case.Phi)
    expected = post.predict(case.Phi).latent_cov
    assert_same(
        pickle.loads(pickle.dumps(post)).update(case.Phi, case.t), post.update(case.Phi, case.t)
    )
    case.Phi[:] = 0
    assert_allclose(prediction.latent_cov, expected)
    with pytest.raises(AttributeError, match="immutable"):
        post.mean = 0
    for array in (post.mean, post.cov, post.sd, post.precision_factor, prediction.var):
        assert not array.flags.writeable


def test_a_posterior_shows_as_a_table_in_which_names_stay_text():
    names = ["<script>", "a\nb", *(f"x{i}" for i in range(23))]
    case = ordinary("flat", N=40, D=25)
    post = cf.posterior(case.Phi, case.t, case.prior, names=names)
    lines = repr(post).splitlines()
    assert lines[2].split()[:2] == ["<script>", f"{post.mean[0]:.6g}"]
    assert [line.split()[0] for line in lines[-2:]] == ["(5", "sigma"]
    assert len(lines) == 24
    assert "&lt;script&gt;" in post._repr_html_()
    assert "<script>" not in post._repr_html_()


def test_a_fit_imports_nothing_heavy():
    code = (
        "import sys, closed_form as cf; "
        "cf.posterior([[1.]], [1.], cf.Flat(), noise_sd=1).predict([[2.]]).interval(); "
        "print(sorted({'scipy', 'pandas', 'matplotlib', 'pymc'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


GOOD = {"Phi": np.eye(3), "t": np.ones(3), "prior": cf.Gaussian(0, sd=2), "noise_sd": 0.5}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Phi": np.ones(3)}, r"Phi must have shape \(N, D\), got \(3,\)"),
        ({"Phi": np.ones((3, 0))}, "between 1 and 5,000"),
        ({"Phi": np.broadcast_to(1, (10**9, 5001))}, "between 1 and 5,000 weights, got 5,001"),
        ({"Phi": np.diag([1, np.nan, 1])}, r"Phi must be finite, got nan at \[1, 1\]"),
        ({"Phi": np.eye(3) * 1j}, "Phi must be real numbers, got an array of complex"),
        ({"Phi": [[1, 2], [3]]}, "Phi must be an array of real numbers"),
        ({"t": [1, 2, np.inf]}, r"t must be finite, got inf at \[2\]"),
        ({"t": np.ones((3, 3))}, r"t must have shape \(3,\).*got \(3, 3\)"),
        ({"t": np.ma.masked_equal([1, 2, 3], 2)}, "t must have no masked entries"),
        ({"t": None}, "t must be real numbers, got None"),
        ({"noise_sd": None}, "needs a known noise"),
        ({"noise_precision": 4}, "got noise_sd and noise_precision"),
        ({"noise_sd": 0}, "noise_sd must be positive and finite, got 0"),
        ({"noise_sd": "1"}, "noise_sd must be real numbers"),
        ({"noise_sd": [1, 2]}, r"noise_sd must be one number or 3.*got shape \(2,\)"),
        ({"prior": cf.Gaussian([0, 0], sd=1)}, "for 3 weights, got one for 2"),
        ({"prior": cf.Gaussian(0, sd=1, flat=[3])}, "flat must list positions below"),
        ({"prior": cf.Flat("sigma")}, "the prior is for an unknown noise"),
        ({"prior": cf.NormalInverseGamma(0, unscaled_cov=1, a=1, b=1)}, "for an unknown noise"),
        ({"prior": cf.Flat}, "prior must be a Gaussian"),
        ({"names": ["a", "b"]}, "names must have 3 entries"),
        ({"names": ["a", "b", "a"]}, "names must differ, got 'a'"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ValueError, match=message):
        cf.posterior(**(GOOD | change))


FRAME = pd.DataFrame({"a": [1.0, 2, 3, 5], "b": [0.5, -1, 2, 0]})
TARGETS = np.array([1.0, 3, 2, 4])
FROM_FRAME = cf.posterior(FRAME, TARGETS, cf.Gaussian(0.3, sd=2), noise_sd=0.5)


def test_a_data_frame_names_the_weights():
    assert FROM_FRAME.names == ("a", "b")
    assert cf.posterior(FRAME[["a", "a"]], TARGETS, cf.Gaussian(0, sd=2), noise_sd=1).names is None
    with pytest.raises(cf.ImproperPosteriorError, match="'a' and 'c' are collinear"):
        cf.posterior(FRAME.assign(c=2 * FRAME.a), TARGETS, cf.Flat(), noise_sd=1)


def test_an_update_takes_one_row_as_a_vector_and_a_number():
    post = cf.posterior(np.zeros((0, 2)), [], cf.Gaussian(0.3, sd=2), noise_sd=0.5)
    for row, target in zip(FRAME.to_numpy(), TARGETS, strict=True):
        post = post.update(row, target)
    assert_same(post, FROM_FRAME)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda post: post.predict(FRAME[["b", "a"]]), "columns of Phi_star .* 'a' at position 0"),
        (lambda post: post.update(FRAME[["b", "a"]], TARGETS), "columns of Phi must be in"),
        (lambda post: cf.posterior(FRAME[["b", "a"]], TARGETS, post, noise_sd=1), "prior's names"),
        (lambda post: post.update(np.ones((4, 3)), TARGETS), r"Phi must have shape \(N, 2\)"),
        (lambda post: post.update(sparse.csr_array(FRAME), TARGETS), r"Phi.toarray\(\)"),
        (lambda post: post.sample(2, seed=1.5), "seed must be"),
        (lambda post: post.marginal(1.5), "index must be"),
        (lambda _: cf.posterior(FRAME, TARGETS, cf.Flat), "the class Flat"),
        (lambda _: cf.posterior(FRAME, TARGETS, cf.Flat(), names=2), "names must be a list"),
        (lambda _: cf.summarize(3), "chunks must be"),
    ],
)
def test_a_slip_in_a_call_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(FROM_FRAME)


def test_a_copy_is_as_read_only_as_the_original():
    def shown(post):
        return post.mean, post.sd, post.cov, post.cov_factor

    assert not any(array.flags.writeable for array in shown(FROM_FRAME))
    assert not any(array.flags.writeable for array in shown(copy.deepcopy(FROM_FRAME)))
