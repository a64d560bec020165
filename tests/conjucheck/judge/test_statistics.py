import numpy as np
import pytest

from conjucheck.judge import statistics


@pytest.mark.parametrize("dim", [1, 2, 7])
def test_every_statistic_has_mean_zero_and_its_stated_variance(dim):
    z = np.random.default_rng(dim).standard_normal((dim, 300_000))
    for name, (values, variance) in statistics.moments_and_shape(z).items():
        for moment in (values, values**2 - variance):
            score = moment.mean(axis=1) / moment.std(axis=1) * np.sqrt(z.shape[1])
            assert np.abs(score).max() < 5, name


@pytest.mark.parametrize("draws", [1, 7, 1024, 5003, 70_001])
def test_batching_keeps_every_draw(draws):
    x = np.random.default_rng(draws).normal(0.3, 1.2, (3, draws))
    mean, square = statistics.column_families(x, statistics.moments)
    np.testing.assert_allclose(mean.batches.average, x.mean(axis=1))
    np.testing.assert_allclose(mean.batches.variance_ratio, x.var(axis=1), atol=1e-12)
    np.testing.assert_allclose(square.batches.average, (x**2).mean(axis=1) - 1)
    length = mean.batches.length
    np.testing.assert_allclose(mean.batches.means[:, 0], x[:, :length].mean(axis=1))

    pairs = statistics.pair_family(x, 0.4 + 0.6 * np.eye(3), np.ones(3))
    last = x[1] * x[2] - 0.4 * (x[1] ** 2 + x[2] ** 2) / 2
    assert pairs.batches.average[-1] == pytest.approx(last.mean())
    assert pairs.batches.means[-1, 0] == pytest.approx(last[: pairs.batches.length].mean())
