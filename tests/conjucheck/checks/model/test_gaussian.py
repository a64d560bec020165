"""cc.exact against PyMC's own density, against 60-digit arithmetic, and on what it must refuse."""

import warnings

import mpmath
import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytensor.sparse
import pytensor.tensor as pt
import pytest
from pytensor.compile.mode import Mode
from pytensor.conditional.op import ifelse
from scipy import sparse

import conjucheck as cc
from conjucheck.checks.model import NotGaussianError

rng = np.random.default_rng(5)
X, y, x = rng.normal(size=(7, 3)), rng.normal(size=7), rng.normal(size=7)
m0, L0 = np.array([0.3, -1.2, 2.0]), np.tril(rng.normal(size=(3, 3))) * 0.3 + 1.4 * np.eye(3)
S0, group = L0 @ L0.T, np.array([0, 1, 2, 2, 1, 0, 2])


def weights():
    return pm.Normal("w", m0, 1.7)


def observe(mu):
    pm.Normal("y", mu, 0.6, observed=y)


def hierarchical():
    mu = pm.Normal("mu", 1, 5)
    z = pm.Normal("z", shape=3)
    observe(pm.Deterministic("a", mu + 0.7 * z)[group] + pm.Flat("slope") * x)


def with_data_and_coords():
    pm.modelcontext(None).add_coords({"k": list("abc"), "row": range(7)})
    w = pm.Normal("w", 0, tau=0.3, dims="k")
    mu = pm.math.dot(pm.Data("X", X, dims=("row", "k")), w)
    pm.Normal("y", mu, pm.Data("sd", 1 + x**2), observed=pm.Data("t", y), dims="row")


def named_dimensions():
    pm.modelcontext(None).add_coords({"k": list("abc"), "row": range(7)})
    w = pmd.Normal("w", 0.5, 2.0, dims="k")
    mu = (pmd.as_xtensor(X, dims=("row", "k")) * w).sum("k")
    pmd.Normal("y", mu, 0.6, observed=pmd.as_xtensor(y, dims=("row",)))


def imputed():
    with warnings.catch_warnings(action="ignore"):
        pm.Normal("y", X @ weights(), 0.6, observed=np.where(group == 1, np.nan, y))


def imputed_multivariate():
    with warnings.catch_warnings(action="ignore"):
        pm.MvNormal("y", weights(), cov=S0, observed=[0.2, np.nan, 1.0])


def recursion():
    path = pytensor.scan(
        lambda shock, before: 0.8 * before + shock,
        sequences=[pm.Normal("shock", shape=7)],
        outputs_info=[pm.Normal("start")],
        return_updates=False,
    )
    observe(path)


def matrix_of_weights():
    B = pm.Normal("B", 0, 2, shape=(3, 3))
    pm.MvNormal("Y", X @ B, cov=S0, observed=X**2)


def potentials():
    w = pm.Flat("w", shape=3)
    pm.Potential("prior", -0.5 * (w - m0) @ np.linalg.inv(S0) @ (w - m0))
    pm.Potential("data", (y @ X @ w - 0.5 * w @ (X.T @ X) @ w) / 0.36)
    pm.Potential("coupling", 0.3 * w[0] * w[2] - w[1])


def written_out():
    r = y - X @ weights()
    pm.Potential("pdf", pt.log(pt.exp(-(r[:3] ** 2) / 2) / np.sqrt(2 * np.pi)).sum())
    pm.Potential("norm", -(pt.linalg.norm(r[3:5]) ** 2))
    pm.Potential("size", -(pt.abs(r[5:]) ** 2) - r[6] * r[6] - pt.square(r[0]))


def rearranged():
    a, w = pm.Normal("a"), weights()
    pieces = pt.concatenate([pt.stack([a, 1.5]), w[::-1], pt.tile(a, 2)])
    mu = pt.set_subtensor(pt.inc_subtensor(pieces[[0, 0, 3]], w)[1], 2 * a)
    observe(pt.switch(x > 0, mu, pt.cumsum(mu)) + pt.diff(pt.pad(w, (2, 3))) + w.mean())


def linear_algebra():
    w = weights()
    mixed = pt.linalg.solve(S0, w) + pt.diag(w[:, None] * m0)
    observe(X @ mixed + pt.signal.convolve1d(x[:5], w) + (pt.diag(w) @ X.T).sum(0))


def sparse_design():
    design = pytensor.sparse.as_sparse_variable(sparse.csr_matrix(X * (X > 0)))
    observe(pytensor.sparse.structured_dot(design, weights()[:, None])[:, 0])


def gaussian_process():
    gp = pm.gp.Latent(cov_func=pm.gp.cov.Matern32(1, 0.7))
    observe(gp.prior("f", x[:, None]))


START = {"init_dist": pm.Normal.dist(1, 3)}
GAUSSIAN = [
    *(hierarchical, with_data_and_coords, named_dimensions, imputed, imputed_multivariate),
    *(recursion, matrix_of_weights, potentials, written_out, rearranged, linear_algebra),
    *(sparse_design, gaussian_process),
]
ONE_LINERS = {
    "cov": lambda: observe(X @ pm.MvNormal("w", m0, cov=S0)),
    "chol": lambda: observe(X @ pm.MvNormal("w", m0, chol=L0)),
    "tau": lambda: observe(X @ pm.MvNormal("w", m0, tau=S0)),
    "flat": lambda: observe(X @ pm.Flat("w", shape=3)),
    "no data": lambda: pm.Normal("b", 2 * weights(), 0.5),
    "walk": lambda: observe(pm.GaussianRandomWalk("f", pm.Normal("drift"), 0.4, steps=6, **START)),
    "AR": lambda: observe(pm.AR("f", [0.1, 0.5, 0.2], 0.4, constant=True, shape=7, **START)),
    "matrix normal": lambda: pm.MatrixNormal("B", X[:3], rowcov=S0, colchol=L0),
    "CAR": lambda: pm.CAR("f", m0, W=1 - np.eye(3, dtype=int), alpha=0.5, tau=2.0),
    "lognormal data": lambda: pm.LogNormal("y", X @ weights(), 0.6, observed=np.exp(y)),
    "no real bound": lambda: observe(X @ pm.TruncatedNormal("w", m0, 2, lower=-np.inf)),
    "custom": lambda: observe(
        X @ pm.CustomDist("w", m0, dist=lambda m, size: m + 2 * pm.Normal.dist(size=size), size=3)
    ),
}


def build(body):
    with pm.Model() as model:
        body()
    return model


@pytest.mark.parametrize(
    "body",
    [*GAUSSIAN, *ONE_LINERS.values()],
    ids=[*(body.__name__ for body in GAUSSIAN), *ONE_LINERS],
)
def test_the_density_is_the_models(body):
    model = build(body)
    posterior = cc.exact(model)
    logp = model.compile_logp(mode=Mode("py", "fast_compile"))
    shapes = model.eval_rv_shapes()
    ends = np.cumsum([np.prod(shapes[v.name], dtype=int) for v in model.value_vars])
    gaps = []
    for w in posterior.unwhiten(2 * np.random.default_rng(0).normal(size=(5, posterior.dim))):
        pieces = zip(model.value_vars, np.split(w, ends), strict=False)
        point = {v.name: piece.reshape(shapes[v.name]) for v, piece in pieces}
        gaps.append(logp(point) - posterior.logpdf(w))
    assert np.ptp(gaps) < 1e-9


def test_operations_with_an_inner_graph():
    plain = cc.exact(build(lambda: observe(X @ weights())))
    summed = cc.exact(build(lambda: observe(pt.einsum("ij,j->i", X, weights()))))
    np.testing.assert_allclose(summed.mean, plain.mean, rtol=1e-12)


def test_names_follow_the_free_variables():
    model = build(lambda: (pm.Normal("mu"), pm.Normal("B", shape=(1, 2)), pm.Normal("v", shape=1)))
    assert cc.exact(model).names == ("mu", "B[0,0]", "B[0,1]", "v[0]")
    assert str(cc.exact(model)).startswith("Gaussian\n")  # and not a posterior from four rows


def test_compare_finds_the_variables_in_draws():
    def body():
        observe(pm.ZeroSumNormal("a", 2.0, shape=3)[group] + pm.Normal("B", shape=(2, 1)).sum() * x)

    posterior = cc.exact(build(body))
    w = posterior.sample((4, 1000), seed=0)
    a = np.concatenate([w[..., :2], -w[..., :2].sum(axis=-1, keepdims=True)], axis=-1)
    assert cc.compare(posterior, {"B": w[..., 2:, None], "a": a})
    assert cc.compare(posterior, {"B": w[..., 2:, None], "a": 1.2 * a}).verdict == "fail"


def test_new_data_are_read_afresh():
    model = build(with_data_and_coords)
    before = cc.exact(model).mean
    pm.set_data({"t": 2 * y}, model=model)
    np.testing.assert_allclose(cc.exact(model).mean, 2 * before, rtol=1e-12)


def test_a_zero_sum_variable_is_given_without_its_last_element():
    posterior = cc.exact(build(lambda: observe(pm.ZeroSumNormal("a", 2.0, shape=3)[group])))
    prior, Z = 4 * (np.eye(3) - 1 / 3), np.eye(3)[group]
    gain = prior @ Z.T @ np.linalg.inv(Z @ prior @ Z.T + 0.36 * np.eye(7))
    assert posterior.names == ("a[0]", "a[1]")
    np.testing.assert_allclose(posterior.mean, (gain @ y)[:2], rtol=1e-11)
    np.testing.assert_allclose(posterior.cov, (prior - gain @ Z @ prior)[:2, :2], rtol=1e-11)


@pytest.mark.parametrize(
    ("inputs", "degree"), [(np.linspace(1990, 2020, 40), 3), (np.linspace(-9, -3, 80), 10)]
)
def test_an_ill_conditioned_design_keeps_its_digits(inputs, degree):
    """Normal equations in float64 get not one digit of either."""
    Phi, t = np.vander(inputs, degree + 1), np.sin(inputs)
    posterior = cc.exact(
        build(lambda: pm.Normal("y", Phi @ pm.Flat("w", shape=degree + 1), 0.3, observed=t))
    )
    with mpmath.workdps(80):
        A = mpmath.matrix(Phi)
        inverse = (A.T * A) ** -1
        mean = np.array((inverse * A.T * mpmath.matrix(t)).tolist(), dtype=float).ravel()
        sd = 0.3 * np.sqrt(np.diag(np.array(inverse.tolist(), dtype=float)))
    np.testing.assert_allclose(posterior.sd, sd, rtol=1e-6)
    np.testing.assert_allclose(posterior.mean, mean, rtol=1e-6)


def student(**options):
    pm.StudentT("y", mu=X @ weights(), sigma=0.6, observed=y, **options)


def extra(potential):
    w = weights()
    observe(X @ w)
    pm.Potential("extra", potential(w))


NORMAL = pm.Normal.dist(0, 1)
TRANSFORMS = pm.distributions.transforms
REFUSED = {
    "Student-t": (lambda: student(nu=200), "y", "StudentT likelihood of 'y'"),
    "far bound": (lambda: pm.TruncatedNormal("b", 0, 1, upper=1e9), "b", "confines it"),
    "far bound, untransformed": (
        lambda: pm.Truncated("b", NORMAL, lower=-1e9, default_transform=None),
        "b",
        "threshold",
    ),
    "truncated data": (
        lambda: pm.TruncatedNormal("y", X @ weights(), 1, lower=-1e3, observed=y),
        "y",
        "TruncatedNormal likelihood",
    ),
    "censored data": (
        lambda: pm.Censored("y", pm.Normal.dist(X @ weights()), upper=y.max(), observed=y),
        "y",
        "likelihood of 'y'",
    ),
    "transform": (lambda: pm.Normal("b", transform=TRANSFORMS.log), "b", "log transform"),
    "ordered": (lambda: pm.Normal("b", shape=3, transform=TRANSFORMS.ordered), "b", "ordered"),
    "Gaussian only in logs": (lambda: pm.LogNormal("b"), "b", "log transform"),
    "uniform": (lambda: pm.Uniform("b", -1e9, 1e9), "b", "Uniform prior"),
    "discrete": (lambda: pm.Bernoulli("b", 0.5), "b", "discrete"),
    "Laplace": (lambda: pm.Laplace("b", 0, 1), "b", "abs"),
    "clip": (lambda: observe(pt.clip(X @ weights(), -1e9, 1e9)), "y", "threshold on 'w'"),
    "ifelse": (lambda: extra(lambda w: ifelse(w[0] > 1e9, w[1], w[2])), "extra", "threshold"),
    "product": (lambda: observe(pm.Normal("a") * pm.Normal("b") * x), "y", "'a' and 'b'"),
    "scale": (lambda: pm.Normal("y", 0, pm.Normal("s", 9), observed=y), "y", "divides by .* 's'"),
    "wall": (lambda: extra(lambda w: pt.switch(w[0] > 1e9, -np.inf, 0)), "extra", "threshold"),
    "quartic": (lambda: extra(lambda w: -1e-30 * w**4), "extra", "Potential 'extra'"),
    "root, squared": (lambda: extra(lambda w: -(pt.sqrt(w + 1e9) ** 2)), "extra", "sqrt"),
    "maximum": (lambda: extra(lambda w: -w.max()), "extra", "Max"),
    "free AR coefficient": (
        lambda: pm.AR("f", pm.Normal("rho", shape=1), shape=5, **START),
        "f",
        "'rho' and 'f'",
    ),
    "no maximum": (lambda: extra(lambda w: 1e3 * w[1] ** 2), "w", r"improper.*'w\[1\]'"),
    "collinear": (lambda: observe(pm.Flat("a") * x + pm.Flat("b") * x / 3), "a", "'a' and 'b'"),
    "unused": (lambda: (observe(X @ weights()), pm.Flat("idle")), "idle", "improper"),
    "negative sd": (lambda: pm.Normal("b", 0, -1.0), "b", "not finite"),
    "NaN input": (lambda: observe(np.where(x > 0, np.nan, x) * pm.Normal("b")), "y", "not finite"),
}


@pytest.mark.parametrize(("body", "term", "words"), REFUSED.values(), ids=REFUSED)
def test_any_other_model_is_refused_by_name(body, term, words):
    with pytest.raises(NotGaussianError, match=words) as caught:
        cc.exact(build(body))
    assert term in caught.value.terms


def test_a_scale_can_be_held_fixed():
    model = build(lambda: pm.Normal("y", X @ weights(), pm.HalfNormal("s"), observed=y))
    with pytest.raises(NotGaussianError, match=r"pm.do\(model, \{'s'"):
        cc.exact(model)
    plain = cc.exact(build(lambda: observe(X @ weights())))
    np.testing.assert_allclose(cc.exact(pm.do(model, {"s": 0.6})).cov, plain.cov, rtol=1e-12)


def minibatch():
    rows, targets = pm.Minibatch(X, y, batch_size=3)
    pm.Normal("y", rows @ weights(), observed=targets, total_size=7)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (lambda: "model", "expected a pymc.Model, got str"),
        (pm.Model, "at least one free variable"),
        (lambda: build(lambda: pm.Normal("b", shape=10**7)), "at most 10,000"),
        (lambda: build(lambda: pm.Normal("b", NORMAL)), "cannot give its log-density"),
        (lambda: build(minibatch), "Minibatch"),
        (lambda: build(lambda: pm.Normal("y", X @ weights(), observed=y[:, None])), "a column"),
    ],
)
def test_bad_input(model, words):
    with pytest.raises(cc.InputError, match=words):
        cc.exact(model())
