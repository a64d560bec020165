"""A wrong model fails before any draw, with the right part blamed and no cause invented."""

from types import SimpleNamespace

import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pytensor.compile.ops import wrap_py

import closed_form as cf
import conjucheck as cc
from conjucheck.checks.model import inspect_model
from tests.conjucheck.checks.model.cases import (
    DENSE,
    DENSE_NIG,
    DIAGONAL,
    FLAT,
    FLAT_IN_SIGMA,
    JEFFREYS,
    L0,
    NIG,
    S0,
    SD,
    A,
    B,
    N,
    X,
    build,
    by_name,
    flat_weights,
    inspect,
    m0,
    noise,
    observe,
    sd0,
    weights,
    y,
)


def failure(problem, body, **variables):
    result = inspect(problem, body, **variables).result
    assert result is not None
    assert (result.verdict, result.blame) == ("fail", "model"), str(result)
    return result


def slips(result):
    return [finding.mistake for finding in result.findings if finding.mistake]


def broadcast():
    pm.Normal("y", X @ weights(), SD, observed=y[:, None], shape=(N, N))


def with_potential(potential):
    w = weights()
    observe(w)
    pm.Potential("extra", potential(w))


def scaled(prior=lambda s: s, likelihood=lambda s: s, potential=None, noise=noise):
    sigma = noise()
    observe(weights(prior(sigma)), likelihood(sigma))
    if potential:
        pm.Potential("extra", potential(sigma))


def scalars(sds=sd0, design=X):
    c, a, b = (pm.Normal(name, m0[j], sds[j]) for name, j in [("c", 2), ("a", 0), ("b", 1)])
    pm.Normal("y", a + b * design[:, 1] + c * design[:, 2], SD, observed=y)


def non_centred(factor):
    observe(pm.Deterministic("w", m0 + factor @ pm.Normal("z", shape=3)))


def precision_as_sd():
    sigma = pm.HalfFlat("sigma")
    pm.Potential("jeffreys", -pt.log(sigma))
    pm.Normal("y", X @ flat_weights(), tau=sigma, observed=y)


PRIOR, LIKELIHOOD = "prior", "likelihood"
WITHOUT_17 = np.delete(np.arange(N), 17)
WRONG = {
    "noise": (DIAGONAL, lambda: observe(weights(), SD * 1.001), LIKELIHOOD, None, "0.3003"),
    "noise, slightly": (DIAGONAL, lambda: observe(weights(), SD + 1e-10), LIKELIHOOD, None, ""),
    "precision as sd": (
        DIAGONAL,
        lambda: observe(weights(), SD**-2),
        LIKELIHOOD,
        "noise-precision-as-sd",
        "",
    ),
    "a row": (
        DIAGONAL,
        lambda: observe(weights(), rows=WITHOUT_17),
        LIKELIHOOD,
        "row-dropped",
        "row 17",
    ),
    "broadcast": (DIAGONAL, broadcast, LIKELIHOOD, "targets-broadcast", "1,600 observed"),
    "no data": (DIAGONAL, weights, LIKELIHOOD, "data-ignored", "observes nothing"),
    "centred": (DIAGONAL, lambda: scalars(design=X - X.mean(0)), LIKELIHOOD, None, "(a, b, c)"),
    "doubled": (FLAT, lambda: observe(2 * flat_weights()), LIKELIHOOD, None, ""),
    "order": (FLAT, lambda: observe(flat_weights()[::-1]), LIKELIHOOD, None, "'w[2]', 'w[1]'"),
    "prior sd": (DIAGONAL, lambda: observe(weights(1.0001)), PRIOR, None, "sd 5.0005"),
    "very wide": (FLAT, lambda: observe(weights(1e12)), PRIOR, None, "the problem's is flat"),
    "variance as sd": (DIAGONAL, lambda: scalars(sd0**2), PRIOR, "prior-variance-as-sd", ""),
    "nearly so": (DIAGONAL, lambda: scalars(1.001 * sd0**2), PRIOR, None, ""),
    "swapped": (DIAGONAL, lambda: scalars(sd0[::-1]), PRIOR, None, "(a, b, c)"),
    "transposed": (DENSE, lambda: non_centred(L0.T), PRIOR, "prior-factor-transposed", "Read w"),
    "tilt": (DIAGONAL, lambda: with_potential(lambda w: 1e-6 * w[0]), PRIOR, None, "'extra'"),
    "sigma's multiple": (
        NIG,
        lambda: scaled(likelihood=lambda s: 1.001 * s),
        LIKELIHOOD,
        None,
        "1.001",
    ),
    "variance for sigma": (
        NIG,
        lambda: scaled(likelihood=lambda s: s**2),
        LIKELIHOOD,
        "noise-variance-as-sd",
        "",
    ),
    "precision for sigma": (JEFFREYS, precision_as_sd, LIKELIHOOD, "noise-sd-as-precision", ""),
    "multiple under a flat prior": (
        JEFFREYS,
        lambda: observe(flat_weights(), 1.001 * pt.exp(pm.Flat("u"))),
        LIKELIHOOD,
        None,
        "1.001",
    ),
    "rate": (
        NIG,
        lambda: scaled(noise=lambda: pm.Gamma("tau", A, 1 / B) ** -0.5),
        PRIOR,
        "noise-prior-rate",
        "that on the noise",
    ),
    "Jacobian": (
        JEFFREYS,
        lambda: observe(flat_weights(), pm.HalfFlat("s")),
        PRIOR,
        "flat-noise-scale",
        "sigma^1",
    ),
    "far bound on sigma": (
        FLAT_IN_SIGMA,
        lambda: observe(flat_weights(), pm.Uniform("s", 0, 1e9)),
        PRIOR,
        None,
        "below 1e+09",
    ),
    "bounded log sigma": (
        JEFFREYS,
        lambda: observe(flat_weights(), pt.exp(pm.Uniform("u", -20, 20))),
        PRIOR,
        None,
        "above 2.06115e-09",
    ),
    "far wall on sigma": (
        NIG,
        lambda: scaled(potential=lambda s: pt.switch(s > 1e8, -np.inf, 0)),
        PRIOR,
        None,
        "rules out",
    ),
    "far step on sigma": (
        NIG,
        lambda: scaled(potential=lambda s: pt.switch(s > 1e8, -1e-3, 0)),
        PRIOR,
        None,
        "far out",
    ),
    "far bound": (
        DIAGONAL,
        lambda: observe(pm.TruncatedNormal("w", m0, sd0, upper=1e9)),
        PRIOR,
        None,
        "not conjugate",
    ),
    "Student-t": (
        DIAGONAL,
        lambda: pm.StudentT("y", nu=1e6, mu=X @ weights(), sigma=SD, observed=y),
        LIKELIHOOD,
        None,
        "StudentT likelihood of 'y'",
    ),
    "fixed noise": (NIG, lambda: (observe(weights()), pm.Normal("u")), LIKELIHOOD, None, "fixes"),
}


@pytest.mark.parametrize(("problem", "body", "part", "slip", "words"), **by_name(WRONG))
def test_caught(problem, body, part, slip, words):
    result = failure(problem, body)
    assert [name for name in (PRIOR, LIKELIHOOD) if name in result.summary] == [part], str(result)
    assert slips(result) == ([slip] if slip else []), str(result)
    assert words in str(result)


def test_both_parts_can_be_off():
    assert "prior and likelihood" in failure(DIAGONAL, lambda: observe(weights(2), 1.0)).summary


def test_a_slip_in_each_part_is_named():
    result = failure(DIAGONAL, lambda: observe(weights(sd0), SD**2))
    assert slips(result) == ["prior-variance-as-sd", "noise-variance-as-sd"]
    assert slips(failure(DIAGONAL, lambda: observe(weights(sd0), 1.234 * SD))) == []


@pytest.mark.parametrize(
    ("sigma", "expected"),
    [
        (lambda: pm.InverseGamma("sigma", A, B), ["noise-prior-on-sd"]),
        (lambda: pm.Gamma("s2", A, B) ** 0.5, ["noise-prior-on-precision"]),
        (lambda: pm.InverseGamma("sigma", A, 1.001 * B), []),
    ],
)
def test_a_misplaced_prior_on_the_noise(sigma, expected):
    assert slips(failure(NIG, lambda: observe(weights(s := sigma()), s))) == expected


def test_only_a_bound_that_exists_is_reported():
    def body():
        s = pm.Truncated("s2", pm.InverseGamma.dist(A, B), upper=49) ** 0.5
        observe(weights(s), s)

    assert "keeps sigma below 7;" in str(failure(NIG, body))


def test_a_fixed_noise_where_the_problem_has_none():
    assert "fixes the noise" in failure(NIG, lambda: observe(weights())).summary


def test_targets_in_another_order():
    result = failure(DIAGONAL, lambda: pm.Normal("y", X @ weights(), SD, observed=y[::-1]))
    assert "precision is right and its mean is not" in str(result)


def test_weights_from_a_quantile_function_are_not_failed():
    def uniform():
        return pm.Uniform("u", shape=3)

    result = inspect(DIAGONAL, lambda: observe(m0 + sd0 * pm.math.probit(uniform()))).result
    assert (result.verdict, result.blame) == ("inconclusive", None)
    failure(DIAGONAL, lambda: observe(m0 + sd0 * uniform()))
    failure(DIAGONAL, lambda: observe(pt.exp(weights())))


def test_a_far_wall_on_the_weights():
    result = failure(DIAGONAL, lambda: with_potential(lambda w: pt.switch(w[1] < -1e12, -1, 0.0)))
    assert "Potential 'extra'" in str(result)


@pytest.mark.parametrize("known", [True, False])
def test_one_row_in_many_of_an_ill_conditioned_design(known):
    years = np.linspace(1990, 2020, 20_000)
    Phi, t = np.vander(years, 3), np.sin(years)
    problem = cc.Problem(Phi, t, noise_sd=0.7 if known else None)

    def body(rows):
        sd = 0.7 if known else pt.exp(pm.Flat("u"))
        pm.Normal("y", Phi[rows] @ flat_weights(), sd, observed=t[rows])

    assert inspect(problem, lambda: body(np.s_[:])).result is None
    assert "likelihood" in failure(problem, lambda: body(np.s_[1:])).summary


def test_a_bounded_slope_is_not_taken_for_the_noise():
    def body():
        sigma, slope = pm.HalfNormal("sigma"), pm.HalfNormal("slope")
        observe(pt.stack([pm.Normal("a"), pm.Normal("b"), slope]), sigma)

    assert [f.message for f in failure(NIG, body).findings] == [
        "The HalfNormal prior of 'slope' confines it to a range (by the log transform)."
    ]


def test_an_extra_regressor():
    def body():
        pm.Normal("y", X @ weights() + pm.Normal("e") * X[:, 1] ** 2, SD, observed=y)

    result = failure(DIAGONAL, body)
    assert result.summary == "The model's likelihood differs from the problem's."
    assert "1 further free value" in str(result)


def test_a_missing_weight():
    result = failure(DIAGONAL, lambda: pm.Normal("y", X[:, 1:] @ pm.Flat("b", shape=2), observed=y))
    assert "2 free values" in str(result)


def test_an_improper_extra_variable():
    assert "improper" in str(failure(DIAGONAL, lambda: (observe(weights()), pm.Flat("idle"))))


def test_the_problems_names_have_the_last_word():
    problem = cc.Problem(X, y, noise_sd=SD, names=["a", "c", "b"])

    def body():
        a, b, c = (pm.Flat(name) for name in "abc")
        observe(pt.stack([a, b, c]))

    assert "variables={'w': ['a', 'b', 'c']}" in str(failure(problem, body))
    assert inspect(problem, body, w=["a", "b", "c"]).result is None


def test_noise_inside_a_vector_is_neither_passed_nor_failed():
    def body():
        theta = pm.Flat("theta", shape=4)
        observe(theta[:3], pt.exp(theta[3]))

    assert inspect(JEFFREYS, body).result.verdict == "inconclusive"


def test_an_opaque_term_is_neither_passed_nor_failed():
    @wrap_py(itypes=[pt.dvector], otypes=[pt.dscalar])
    def opaque(w):
        return np.asarray(-np.sum((y - X @ w) ** 2) / 2 / SD**2)

    result = inspect(DIAGONAL, lambda: pm.Potential("data", opaque(weights()))).result
    assert (result.verdict, result.blame) == ("inconclusive", None)


INDEPENDENT = {
    "half-normal": (NIG, lambda: observe(weights(), pm.HalfNormal("sigma", 2))),
    "unscaled": (NIG, lambda: scaled(prior=lambda s: 1)),
    "dense": (DENSE_NIG, lambda: observe(pm.MvNormal("w", m0, S0), pm.Gamma("tau", A, B) ** -0.5)),
    "flat weights": (JEFFREYS, lambda: observe(flat_weights(), pm.HalfCauchy("s", 1e3))),
    "known noise": (DIAGONAL, lambda: observe(weights(), pt.exp(pm.Normal("log_sigma")))),
}


@pytest.mark.parametrize(("problem", "body"), **by_name(INDEPENDENT))
def test_a_model_that_is_not_conjugate_gets_a_recipe_that_works(problem, body, monkeypatch):
    result = failure(problem, body)
    assert "not conjugate" in result.summary
    assert "says nothing about" in result.advice
    inspections = []
    monkeypatch.setattr(
        cc, "check", lambda p, model: inspections.append(inspect_model(p, model)), raising=False
    )
    exec(
        result.findings[-1].code,
        {"pm": pm, "cc": cc, "cf": cf, "problem": problem, "model": build(body)},
    )
    assert inspections[0].result is None, str(inspections[0].result)


def test_the_unscaled_prior_is_named():
    assert slips(failure(*INDEPENDENT["unscaled"])) == ["prior-not-scaled-by-noise"]
    also_another_noise_prior = failure(*INDEPENDENT["half-normal"])
    assert slips(also_another_noise_prior) == []
    assert "independent" in str(also_another_noise_prior)


@pytest.mark.parametrize("problem", [NIG, DIAGONAL])
def test_a_hierarchical_model_gets_a_recipe_that_works(problem):
    def body():
        scale = pm.HalfNormal("tau")
        observe(weights(scale), SD if problem.noise_is_known else pm.HalfNormal("sigma"))

    result = failure(problem, body)
    assert "not conjugate" in result.summary
    drawn = SimpleNamespace(do=pm.do, sample=exact_draws)
    fix, compare = result.findings[-1].code.splitlines()
    scope = {"pm": drawn, "cc": cc, "model": build(body)}
    exec(fix, scope)
    assert eval(compare, scope)


def exact_draws(model):
    return {"w": cc.exact(model).sample((4, 1000), seed=0)}


def test_a_sign_slip_is_no_non_centred_form():
    problem = cc.Problem(X, y, cf.Gaussian(0, sd=2.0), noise_sd=SD)
    assert "likelihood" in failure(problem, lambda: observe(-pm.Normal("b", 0, 2, shape=3))).summary


def test_weights_that_look_alike_are_not_guessed():
    """A circulant design gives every weight the same mean and sd, but not the same neighbours."""
    Phi = np.array([np.roll([3.0, 1, 0, 0, 0, 0], k) for k in range(6)])
    problem = cc.Problem(Phi, np.ones(6), noise_sd=SD)

    def body():
        free = {name: pm.Flat(name) for name in "adbfce"}
        pm.Normal("y", Phi @ pt.stack([free[name] for name in "abcdef"]), SD, observed=np.ones(6))

    with pytest.raises(cc.InputError, match=r"more than one order(.|\n)*variables=\{'w': \['"):
        inspect(problem, body)
    assert inspect(problem, body, w=list("abcdef")).result is None


def test_check_fails_without_drawing():
    result = cc.check(DIAGONAL, model=build(lambda: observe(weights(), 1.001 * SD)))
    assert (result.verdict, result.blame, result.draws_used) == ("fail", "model", 0)
    assert result.to_dict()["blame"] == "model"


def test_variables_are_taken_at_their_word():
    assert inspect(DIAGONAL, scalars, w=["a", "b", "c"]).result is None
    failure(DIAGONAL, scalars, w=["a", "c", "b"])
    assert inspect(NIG, scaled, w="w", sigma="s2").result is None
    assert inspect(JEFFREYS, precision_as_sd, sigma="sigma").result is None
    backwards = ["w[2]", "w[1]", "w[0]"]
    assert inspect(FLAT, lambda: observe(flat_weights()[::-1]), w=backwards).result is None


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        (["w"], "expected a dict"),
        ({"weights": "w"}, "no other keys"),
        ({"w": "W"}, "Did you mean 'w'"),
        ({"w": "w[7]"}, "element of one"),
        ({"w": ["w", "s2"]}, "expected 3 values"),
        ({"w": ["w[0]", "w[0]", "w[1]"]}, "distinct"),
        ({"w": ["w[0]", "w[1]", "s2"]}, "linear"),
        ({"w": ["w[0]", "w[1]", "both"]}, "distinct"),
        ({"sigma": "w"}, "one value"),
    ],
)
def test_bad_variables(variables, words):
    def body():
        sigma = noise()
        w = pm.Deterministic("w", sigma * L0.T @ pm.Normal("z", shape=3))
        pm.Deterministic("both", 0.3 * w[0] + 0.7 * w[1])
        observe(w, sigma)

    with pytest.raises(cc.InputError, match=words):
        inspect_model(NIG, build(body), variables)
