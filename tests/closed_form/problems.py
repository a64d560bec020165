"""Seeded problems: ordinary ones that avoid every special value, and hard ones of many kinds."""

import numpy as np

import closed_form as cf
from tests.closed_form.reference import POWER, Case

FAMILIES = ("gaussian", "per_row", "partly_flat", "nig", "nig_partly_flat", "flat", "flat_sigma")
DESIGNS = ("plain", "collinear", "offset", "powers", "bumps", "dummies", "wild_rows", "integers")


def dense_cov(rng, D, log10_condition=1.0):
    Q = np.linalg.qr(rng.normal(size=(D, D)))[0]
    cov = (Q * 10 ** np.linspace(0.3, 0.3 - log10_condition, D)) @ Q.T
    return (cov + cov.T) / 2


def ordinary(family, seed=0, N=14, D=4):
    rng = np.random.default_rng([seed, FAMILIES.index(family)])
    Phi = rng.normal(size=(N, D)) + 0.4
    t = Phi @ rng.normal(size=D) + 0.6 * rng.normal(size=N)
    mean, cov = rng.normal(size=D), dense_cov(rng, D)
    flat = [1] if family.endswith("partly_flat") else []
    if family.startswith("flat"):
        return Case(Phi, t, cf.Flat("sigma" if family == "flat_sigma" else "log_sigma"))
    if family.startswith("nig"):
        return Case(Phi, t, cf.NormalInverseGamma(mean, unscaled_cov=cov, a=2.5, b=0.7, flat=flat))
    noise_sd = rng.uniform(0.3, 1.5, N) if family == "per_row" else 0.6
    return Case(Phi, t, cf.Gaussian(mean, cov=cov, flat=flat), {"noise_sd": noise_sd})


def hard_design(rng, kind, N, D):
    Phi, x = rng.normal(size=(N, D)), rng.uniform(size=(N, 1))
    match kind:
        case "collinear":
            return Phi[:, :1] + 10 ** -rng.uniform(3, 13) * Phi
        case "offset":
            return np.column_stack([np.ones(N), Phi[:, 1:] + 10 ** rng.uniform(3, 13)])
        case "powers":
            return (x + rng.choice([0, 1, 60])) ** np.arange(D)
        case "bumps":
            return np.exp(-0.5 * ((x - np.linspace(0, 1, D)) * rng.choice([1, D, 3 * D])) ** 2)
        case "dummies":
            return 0.1 * (np.arange(N)[:, None] % D <= np.arange(D))
        case "wild_rows":
            return Phi * 10 ** rng.uniform(-15, 15, (N, 1))
        case "integers":
            return np.round(Phi * 50) + 2000
    return Phi


def hard(seed, N=None, D=None):
    """Any design, in any units, under any prior, with a noise from dominant to nearly absent."""
    rng = np.random.default_rng(seed)
    D = D or int(rng.integers(1, 9))
    kind, family = DESIGNS[seed % len(DESIGNS)], FAMILIES[seed % len(FAMILIES)]
    N = N or int(rng.choice([D + 3, 30, 300] if "flat" in family else [0, 1, D, 30, 300]))
    Phi, w = hard_design(rng, kind, N, D), rng.normal(size=D) * (rng.uniform(size=D) < 0.8)
    f = Phi @ w
    sd = np.abs(f).max(initial=1) * 10 ** -rng.uniform(-1, 13)
    t = f + sd * rng.normal(size=N)

    form, noise_form = (
        rng.choice(["sd", "cov", "precision"]),
        rng.choice(["sd", "variance", "precision"]),
    )
    reach = rng.choice(
        [0, 6, 60, 150 if form == noise_form == "sd" and "nig" not in family else 30]
    )
    t_unit = 10 ** rng.uniform(-reach, reach)
    w_units = 10 ** rng.uniform(-reach, reach, D) * (t_unit if reach < 100 else 1)
    if reach > 100:
        t_unit, w_units = t_unit**0.9, w_units**0.8
    Phi, t, sd = Phi * (t_unit / w_units), t * t_unit, sd * t_unit
    label = f"{kind}, {family}"
    if family == "per_row":
        # A few distinct values keep the denominators of the rational reference short.
        sd = sd * np.resize(10 ** rng.uniform(0, rng.choice([1, 12]), 3), N)
    noise = {f"noise_{noise_form}": sd ** (-2 / POWER[noise_form])}
    if family.startswith("flat"):
        prior = cf.Flat("sigma" if family == "flat_sigma" else "log_sigma")
        return Case(Phi, t, prior, noise if family == "flat" and seed % 3 == 0 else {}, label)

    widths = w_units * 10 ** rng.uniform(-12, 12)
    if family.startswith("nig"):
        form, widths = form.replace("sd", "cov"), widths / t_unit
    scale = widths ** (-2 / POWER[form])
    if form != "sd" and rng.uniform() < 0.6:
        scale = dense_cov(rng, D, rng.uniform(0, 14)) * np.outer(scale**0.5, scale**0.5)
    mean = w_units * rng.normal(size=D) * rng.choice([0, 1, 1e6])
    flat = [0] if family.endswith("partly_flat") and D > 1 else []
    if family.startswith("nig"):
        a, b = 10 ** rng.uniform(-3, 4), sd**2 * 10 ** rng.uniform(-6, 6)
        prior = cf.NormalInverseGamma(mean, **{f"unscaled_{form}": scale}, a=a, b=b, flat=flat)
        return Case(Phi, t, prior, {}, label)
    return Case(Phi, t, cf.Gaussian(mean, **{str(form): scale}, flat=flat), noise, label)
