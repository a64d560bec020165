"""Models that may well be valid, but have no exact posterior: say so, and what can be checked."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from conjucheck.checks.model.comparison import Comparison
from conjucheck.checks.model.density import Conditional, listed
from conjucheck.checks.model.diagnosis import shown_sigma, weight_priors
from conjucheck.checks.model.forms import Array, Nonlinear, Space, Value
from conjucheck.checks.model.interpreter import Interpreter
from conjucheck.checks.model.mismatch import Mismatch
from conjucheck.checks.model.probes import Probe, excess
from conjucheck.checks.model.quadratic import Expansion
from conjucheck.errors import InputError
from conjucheck.result import Finding, Verdict

NOT_CONJUGATE = "The model may be valid, but it is not conjugate"
NOT_A_PASS = "A pass with a variable held fixed says nothing about that variable or its prior."

_COMPARE = "check the model's draws alone with cc.compare(problem, pm.sample(model=model))."
_ELEMENTWISE = (None, "log", "logodds", "interval")  # transforms that keep the shape
_STRIDES = [10.0**decades for decades in (0, 4, -4, 8, -8, 16, 24)]
_MOST_NUMBERS_PRINTED = 40


def not_gaussian(conditional: Conditional) -> Mismatch:
    """For a model with terms that the graph does not show to be quadratic in the weights."""
    # A bounded weight spoils every term that uses it, but only its own prior is at fault.
    faulty = [
        term
        for term in conditional.broken
        if not any(v.is_bounded and v.name != term.name for v in conditional.culprits(term))
    ] or list(conditional.broken)
    reasons = [conditional.explain(term) for term in faulty]
    findings = [Finding(f"{reason[0].upper()}{reason[1:]}.") for reason in reasons[:6]]
    if _may_be_transformed(conditional):
        return Mismatch(
            "The model's weights are a nonlinear function of variables that are not normal, so "
            "its graph does not show what their prior is.",
            findings,
            f"Give the weights a normal prior directly, or {_COMPARE}",
            Verdict.INCONCLUSIVE,
        )
    if not _visibly_not_quadratic(conditional):
        return Mismatch(
            "The model's graph does not show that it is Gaussian in the weights, though it was at "
            "every point tried.",
            findings,
            f"Write these terms with sums, products and squares, or {_COMPARE}",
            Verdict.INCONCLUSIVE,
        )
    roles = list(dict.fromkeys(term.role for term in faulty))
    parts = " and its ".join(roles) + (" is" if len(roles) == 1 else " are")
    return Mismatch(
        f"{NOT_CONJUGATE}: its {parts} not Gaussian in the weights.",
        findings,
        "Only normal terms without bounds have an exact posterior. To check the rest of the model, "
        "put such terms in place of these.",
    )


def _may_be_transformed(conditional: Conditional) -> bool:
    """Whether a nonlinear map, such as a quantile function, may turn other priors into normal ones.

    The likelihood must be normal, and its mean nonlinear in each variable with such a prior.
    """
    density, space = conditional.density, Space(conditional.dim)
    odd = {term.name for term in conditional.broken if term.role == "prior"}
    observed = [term for term in density.terms if term.role == "likelihood"]
    if not odd or any(term.family not in ("Normal", "MultivariateNormal") for term in observed):
        return False
    if any(v.transform not in _ELEMENTWISE or hasattr(v.rv.type, "dims") for v in density.free):
        return False
    columns = dict(zip(conditional.free, conditional.starts.tolist(), strict=False))
    inputs = {v.rv: space.variables(column, v.shape) for v, column in columns.items()}
    inputs |= {v.rv: Value(np.full(v.shape, value)) for v, value in conditional.held.items()}
    means = [rv.owner.op.dist_params(rv.owner)[0] for rv in density.model.observed_RVs]
    try:
        forms = [Interpreter(space, inputs)[mean].form for mean in means]
    except InputError:  # a mean depends on another observed variable
        return False
    bent = {i for form in forms if isinstance(form, Nonlinear) for i in form.columns}
    return bool(bent) and all(v.name in odd for v, column in columns.items() if column in bent)


def _visibly_not_quadratic(conditional: Conditional) -> bool:
    """Whether the unexplained terms have a third difference along a line, near or far."""
    noise = 1e4 * conditional.density.epsilon + 1e-9
    for direction in np.random.default_rng(0).standard_normal((3, conditional.dim)):
        for stride in _STRIDES:
            points = (conditional.numbers_at(k * stride * direction) for k in (-1, 0, 1, 2))
            with np.errstate(all="ignore"):
                f = [sum(np.sum(at[t.graph].array) for t in conditional.broken) for at in points]
                if not abs(np.diff(f, 3)[0]) <= noise * np.abs(f).max() < np.inf:
                    return True
    return False


def is_conjugate(comparison: Comparison) -> bool:
    """Whether the log-density is Q(w) / sigma^2 + c log sigma + constant, with Q quadratic."""
    if comparison.is_confined:
        return False
    probes = comparison.probes
    scaled = [_times(probe, probe.sigma**2) for probe in probes]
    if excess([(expansion, scaled[0]) for expansion in scaled])[:, 1:].any():
        return False
    s = np.array([probe.sigma for probe in probes]) / probes[0].sigma
    levels, bounds = np.array([[p.model.G[0, 0], p.model.bound[0, 0]] for p in probes]).T
    basis = np.column_stack([s**-2, np.log(s), np.ones_like(s)])
    anchors = np.array([np.argmin(s), np.argmax(s), 0])
    pieces = basis * np.linalg.solve(basis[anchors], levels[anchors])
    allowed = 1e-8 * np.abs(pieces).sum(axis=1) + 10 * (bounds + bounds[0] * (1 + s**-2))
    return bool((np.abs(pieces.sum(axis=1) - levels) <= allowed).all())


def _times(probe: Probe, factor: float) -> Expansion:
    """The model's bound does not cover the rounding of its frame; the problem's does."""
    bound = probe.model.bound + probe.likelihood.bound + probe.prior.bound
    return Expansion(probe.model.G * factor, bound * factor)


def held_recipe(conditional: Conditional) -> Finding:
    """How to check a model that is Gaussian only while some of its variables stand still."""
    names = [variable.name for variable in conditional.held]
    return Finding(
        f"With {listed(names)} held fixed, at values of your choice, it has an exact posterior:",
        code=f"{_fix(conditional, digits=2)}\ncc.compare(cc.exact(fixed), pm.sample(model=fixed))",
    )


def noise_recipe(comparison: Comparison) -> Finding:
    """How to check a model against this problem's data with sigma held fixed."""
    problem, noise = comparison.reference.problem, comparison.noise
    assert noise
    sigma = comparison.reference.sigma if problem.noise_is_known else shown_sigma(comparison)
    least, most = noise.reach()
    if not least < sigma < most:
        return held_recipe(comparison.conditional)
    conditional = comparison.conditional.at(noise.solve(sigma))
    lead = f"To check it with sigma held fixed at {sigma:g}"
    if problem.noise_is_known:
        return Finding(f"{lead}:", code=f"{_fix(conditional)}\ncc.check(problem, model=fixed)")
    prior = _prior_code(comparison, sigma)
    if prior is None:
        return held_recipe(conditional)
    return Finding(
        f"{lead} (the prior here is read from the model, so see that it is the one you mean):",
        code=f"{_fix(conditional)}\nprior = {prior}\n"
        f"cc.check(cc.Problem(problem.Phi, problem.t, prior, noise_sd={sigma!r}), model=fixed)",
    )


def _fix(conditional: Conditional, digits: int = 15) -> str:
    graphs = conditional.density.in_values([variable.rv for variable in conditional.held])
    values = {
        variable.name: _rounded(conditional.values[graph].array, digits)
        for variable, graph in zip(conditional.held, graphs, strict=True)
    }
    return f"fixed = pm.do(model, {values!r})"


def _prior_code(comparison: Comparison, sigma: float) -> str | None:
    prior = weight_priors(comparison, sigma)[0]
    if prior is None:
        return None
    flat = np.flatnonzero(np.isinf(prior.sd)).tolist()
    if len(flat) == len(prior.sd):
        return "cf.Flat()"
    diagonal = not (prior.precision - np.diag(np.diag(prior.precision))).any()
    form, scale = ("sd", prior.sd) if diagonal else ("precision", prior.precision)
    mean, spread = _shortest(prior.mean), _shortest(np.where(np.isinf(scale), 1.0, scale))
    if np.size(mean) + np.size(spread) > _MOST_NUMBERS_PRINTED:
        return None
    return f"cf.Gaussian({mean!r}, {form}={spread!r}{f', flat={flat}' if flat else ''})"


def _shortest(values: Array) -> Sequence[float] | float:
    rounded = _rounded(values, 15)
    return rounded[0] if values.ndim == 1 and len(set(rounded)) == 1 else rounded


def _rounded(values: Array, digits: int) -> list[float]:
    return np.vectorize(lambda x: float(f"{x:.{digits}g}") + 0.0)(values).tolist()  # type: ignore[no-any-return]
