"""ArviZ's PSIS-LOO and PyMC's SMC evidence against the exact values.

Each estimate is repeated independently, so its error is measured and not assumed. Student's t on
the repeats then rejects a right value for a share FALSE_ALARM of seeds.
"""

import dataclasses
import functools

import arviz_stats
import numpy as np
import pymc as pm
import pytensor
import pytest
import xarray as xr
from scipy import stats

import closed_form as cf
from pymc_models import Prior, Regression, Sampler, literal_model

FALSE_ALARM = 1e-5
REPEATS = 14

RNG = np.random.default_rng(20)
PHI = np.column_stack([np.ones(30), RNG.uniform(-1, 2, 30)])
T = PHI @ [0.8, -0.6] + 0.45 * RNG.normal(size=30)
M_0, S_0 = [0.4, -0.2], [0.5, 0.4]  # diagonal: PyMC takes ten seconds to compile a dense prior


@dataclasses.dataclass(frozen=True)
class Case:
    regression: Regression
    prior: cf.Prior
    noise: dict


CASES = {
    "known noise": Case(
        Regression(PHI, T, Prior(M_0, "cov", S_0), ("sd", 0.45)),
        cf.Gaussian(M_0, cov=S_0),
        {"noise_sd": 0.45},
    ),
    "unknown noise": Case(
        Regression(PHI, T, Prior(M_0, "cov", [2.5, 1.5], a=3, b=0.8)),
        cf.NormalInverseGamma(M_0, unscaled_cov=[2.5, 1.5], a=3, b=0.8),
        {},
    ),
}


def rejects(estimates, value):
    """Whether the repeats, along the first axis, rule out `value` in any column."""
    p = stats.ttest_1samp(estimates - value, 0).pvalue
    assert np.isfinite(p).all()
    return bool(np.min(p) < FALSE_ALARM / np.size(p))


@functools.cache
def psis_estimates(name):
    """(repeat, row) estimates of log p(t_n | the other rows), each from its own NUTS run."""
    sampler, estimates = Sampler(CASES[name].regression), []
    for seed in range(REPEATS):
        tree = sampler.sample(1000, seed)
        posterior = tree["posterior"]
        sigma = posterior["sigma"].values[..., None] if "sigma" in posterior else 0.45
        pointwise = stats.norm.logpdf(T, posterior["w"].values @ PHI.T, sigma)
        tree["log_likelihood"] = xr.Dataset({"t": (("chain", "draw", "row"), pointwise)})
        estimates.append(arviz_stats.loo(tree, pointwise=True, reff=1.0).elpd_i.values)
    return np.array(estimates)


@functools.cache
def smc_estimates(name):
    """Estimates of the evidence itself: unlike its logarithm, SMC gets that without bias."""
    # Only the densities are called often enough to be worth compiling.
    with pytensor.config.change_flags(mode="FAST_COMPILE"):
        tree = pm.sample_smc(
            400,
            chains=REPEATS,
            cores=1,
            model=literal_model(CASES[name].regression),
            random_seed=1,
            progressbar=False,
            compute_convergence_checks=False,
            backend="numba",
        )
    stages = tree["sample_stats"]["log_marginal_likelihood"].values
    return np.exp([np.nanmax(np.hstack(chain).astype(float)) for chain in stages])


@pytest.mark.parametrize("name", CASES)
def test_psis_agrees_with_exact_leave_one_out(name):
    exact = cf.leave_one_out(PHI, T, CASES[name].prior, **CASES[name].noise)
    assert not rejects(psis_estimates(name), exact.log_density)
    assert not rejects(psis_estimates(name).sum(axis=1), exact.elpd)


@pytest.mark.parametrize("name", CASES)
def test_psis_catches_a_row_that_was_not_left_out(name):
    fit = cf.posterior(PHI, T, CASES[name].prior, **CASES[name].noise)
    assert rejects(psis_estimates(name), fit.predict(PHI).noisy.logpdf(T))


def test_psis_catches_a_noise_that_is_one_percent_off():
    wrong = cf.leave_one_out(PHI, T, CASES["known noise"].prior, noise_sd=0.45 * 1.01)
    assert rejects(psis_estimates("known noise"), wrong.log_density)


@pytest.mark.parametrize("name", CASES)
def test_smc_agrees_with_the_exact_evidence(name):
    exact = cf.posterior(PHI, T, CASES[name].prior, **CASES[name].noise).log_evidence
    assert not rejects(smc_estimates(name), np.exp(exact))


@pytest.mark.parametrize("name", CASES)
def test_smc_catches_an_evidence_without_the_priors_determinant(name):
    case = CASES[name]
    exact = cf.posterior(PHI, T, case.prior, **case.noise).log_evidence
    determinant = np.prod(case.regression.prior.scale)
    assert rejects(smc_estimates(name), np.exp(exact) * np.sqrt(determinant))
