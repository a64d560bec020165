import arviz as az
import numpy as np
import pytest

from conjucheck.judge.health import diagnose


def healthy(chains=4, length=1000):
    return np.random.default_rng(0).standard_normal((2, chains, length))


def health_of(values, divergences=None, max_values=10**6):
    return diagnose(values, ("a", "b"), divergences, max_values=max_values)


def test_the_figures_are_those_of_the_arviz_summary():
    values = healthy()
    tree = az.from_dict({"posterior": {"a": values[0], "b": values[1]}})
    health = health_of(values)
    for ours, theirs in [
        (health.r_hat, az.rhat(tree)),
        (health.ess_bulk, az.ess(tree, method="bulk")),
        (health.ess_tail, az.ess(tree, method="tail", prob=(0.05, 0.95))),
    ]:
        np.testing.assert_allclose(ours, [theirs["a"], theirs["b"]])
    assert not health.warnings


@pytest.mark.parametrize("shape", [(1, 4001), (400, 10), (4, 50_000)])
def test_one_chain_many_chains_and_long_chains_are_healthy(shape):
    health = health_of(healthy(*shape), max_values=10_000)
    assert not health.warnings
    assert 3990 < health.draws_read < 10_000


def test_chains_that_disagree_warn():
    values = healthy()
    values[1, 2] += 1
    assert "R-hat of b" in health_of(values).warnings[0]


def test_a_chain_that_never_moves_warns_even_among_many():
    values = healthy(64, 200)
    values[0, 17] = 0.1
    assert health_of(values).warnings[0] == "chain 17 never moves in a"


def test_few_effective_draws_and_divergences_warn():
    assert "effective draws" in health_of(healthy(2, 30)).warnings[-1]
    assert health_of(healthy(), divergences=1).warnings == ("1 of 4,000 transitions diverged",)
