"""The values that derivations are held against agree with closed_form and avoid special cases."""

import numpy as np
import pytest

import closed_form as cf
from conjucheck.derivation.world import PREDICTIONS, QUANTITIES, SIZES, SMALL, random_world
from conjucheck.notation import SYMBOLS


@pytest.mark.parametrize("noise", ["equal", "per row"])
@pytest.mark.parametrize("size", [*SIZES, SMALL])
def test_agrees_with_closed_form(size, noise):
    world = random_world(*size, False, False, noise)
    variances = np.diag(world.noise_cov(world.rows))
    prior = cf.Gaussian(world.m0.ravel(), cov=world.S0)
    exact = cf.posterior(world.Phi, world.t.ravel(), prior, noise_variance=variances)
    latent = exact.predict(world.features[list(world.new_rows)]).latent_cov
    np.testing.assert_allclose(np.ravel(QUANTITIES["m_N"](world)), exact.mean)
    np.testing.assert_allclose(QUANTITIES["S_N"](world), exact.cov)
    np.testing.assert_allclose(QUANTITIES["log_evidence"](world), exact.log_evidence)
    np.testing.assert_allclose(PREDICTIONS["latent_var"](world, world.new_rows), latent)


def test_agrees_with_closed_form_on_unknown_noise():
    world = random_world(*SIZES[0], False, False, "equal")
    V0, a0, b0 = (QUANTITIES[key](world) for key in ("V0", "a0", "b0"))
    prior = cf.NormalInverseGamma(world.m0.ravel(), unscaled_cov=V0, a=a0, b=b0)
    exact = cf.posterior(world.Phi, world.t.ravel(), prior)
    for key, value in (("V_N", exact.unscaled_cov), ("a_N", exact.a), ("b_N", exact.b)):
        np.testing.assert_allclose(QUANTITIES[key](world), value)


@pytest.mark.parametrize("size", SIZES)
def test_has_no_special_values(size):
    world = random_world(*size, False, False, "equal")
    scales = sorted([1, 2, 0.5, world.alpha, world.beta, 1 / world.alpha, 1 / world.beta])
    assert np.diff(scales).min() > 0.01
    assert np.abs(world.m0).min() > 0.1
    assert np.abs(np.triu(world.S0, 1)).max() > 0.05


def test_every_symbol_of_the_table_has_a_value():
    assert SYMBOLS.keys() <= QUANTITIES.keys() | PREDICTIONS.keys()
