import numpy as np
import pytest
from scipy.signal import lfilter

from conjucheck.judge.bounds import draws_needed, find_bounds, sampled_moments
from conjucheck.judge.discrepancy import SHARES, find_discrepancy
from conjucheck.judge.evidence import WHITENED, Sample, gather, whitened_view


def normals(dim=4, length=1000, rho=0.0, seed=0, chains=4):
    z = np.random.default_rng(seed).standard_normal((dim, chains, length))
    z[:, :, 1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], z)


def evidence_of(z):
    return gather([Sample(whitened_view(len(z)), z.copy())])


@pytest.mark.parametrize("rho", [-0.5, 0, 0.5, 0.95])
def test_standard_errors_follow_the_autocorrelation(rho):
    evidence = evidence_of(normals(20, 5000, rho))
    for family, exact in (("mean", (1 + rho) / (1 - rho)), ("pair", (1 + rho**2) / (1 - rho**2))):
        variance = evidence.estimates[WHITENED, family].variance.mean() * evidence.draws
        assert variance == pytest.approx(exact, rel=0.15)


def test_a_slow_direction_is_found_though_each_column_looks_fast():
    z = normals(30, 5000)
    z[:1] = normals(1, 5000, rho=0.95, seed=1)
    turn = np.linalg.qr(np.random.default_rng(2).standard_normal((30, 30)))[0]
    assert evidence_of(np.tensordot(turn, z, 1)).mixing.timescale == pytest.approx(39, rel=0.3)


def test_mirrored_chains_count_once_for_the_squares():
    half = normals(8, 4000, chains=2)
    evidence = evidence_of(np.concatenate([half, -half], axis=1))
    assert evidence.estimates[WHITENED, "square"].variance.mean() == pytest.approx(
        2 / 8000, rel=0.2
    )
    assert not evidence.mixing.copied


@pytest.mark.parametrize("dim", [1, 5])
def test_resampled_draws_count_by_their_distinct_states(dim):
    pool = normals(dim, 1000, chains=1)[:, 0]
    evidence = evidence_of(pool[:, np.random.default_rng(1).integers(1000, size=(4, 1000))])
    variance = evidence.estimates[WHITENED, "mean"].variance.mean()
    assert variance == pytest.approx(1 / 1000 + 1 / 4000, rel=0.3)


def test_merged_evidence_has_the_moments_of_all_the_draws():
    first, second = 0.3 + normals(3, 500), 1.2 * normals(3, 2000, seed=1)
    merged = evidence_of(first).merge(evidence_of(second))
    whole = np.concatenate([first, second], axis=2).reshape(3, -1)
    moments = sampled_moments(merged, WHITENED)
    np.testing.assert_allclose(moments.mean, whole.mean(axis=1))
    np.testing.assert_allclose(moments.cov, np.cov(whole, ddof=0))


def test_correct_draws_are_rarely_suspicious():
    p = [find_discrepancy(evidence_of(normals(2, 250, 0.5, seed))).p_value for seed in range(200)]
    assert np.mean(np.array(p) <= 0.1) <= 0.1


def changed(z, index, values):
    z[index] = values
    return z


FAULTS = {
    "spread": lambda z: 0.97 * z,
    "mean": lambda z: changed(z, 0, z[0] + 0.06),
    "square": lambda z: changed(z, 0, 1.06 * z[0]),
    "pair": lambda z: changed(z, 0, 0.997 * z[0] + 0.07 * z[1]),
    "pooled mean": lambda z: z + 0.025,
    "pooled pair": lambda z: z + 0.01 * (z.sum(axis=0) - z),
    "skew": lambda z: changed(z, 0, z[0] + 0.04 * (z[0] ** 2 - 1)),
    "joint skew": lambda z: changed(z, np.s_[1:], z[1:] * np.exp(0.03 * z[0])),
    "tails": lambda z: changed(z, 0, z[0] * np.abs(z[0]) ** 0.15 / 1.03),
    "pooled tails": lambda z: z * np.abs(z) ** 0.04 / 1.01,
    "joint tails": lambda z: z * np.exp(0.1 * normals(1, 4000, seed=9)),
    "far draw": lambda z: changed(z, (0, 0, 0), 12),
    "gross": lambda z: 0 * z + 5,
}


@pytest.mark.parametrize("test", SHARES)
def test_each_test_fires_on_its_own_kind_of_fault(test):
    z = normals(10, 4000)
    assert find_discrepancy(evidence_of(z)).p_values[test] > 1e-3
    assert find_discrepancy(evidence_of(FAULTS[test](z))).p_values[test] < 1e-3


def test_the_shares_do_not_overspend():
    assert sum(SHARES.values()) <= 1


@pytest.mark.parametrize(
    ("bound", "fault"),
    [
        ("mean", lambda z: changed(z, 1, z[1] - 0.2)),
        ("sd", lambda z: changed(z, 1, 1.2 * z[1])),
        ("sd", lambda z: changed(z, 1, 0.8 * z[1])),
        ("correlation", lambda z: changed(z, 1, np.sqrt(0.96) * z[1] + 0.2 * z[0])),
    ],
)
def test_bounds_cover_the_true_error(bound, fault):
    for seed in range(10):
        assert getattr(find_bounds(evidence_of(fault(normals(3, 1000, 0.5, seed)))), bound) > 0.2


def test_the_draws_said_to_be_needed_are_enough_and_not_lavish():
    needed = draws_needed(evidence_of(normals(rho=0.6)), 0.05)
    assert find_bounds(evidence_of(normals(length=int(needed / 4), rho=0.6, seed=1))).within(0.05)
    assert not find_bounds(evidence_of(normals(length=int(needed / 16), rho=0.6))).within(0.05)


def test_too_few_effective_draws_bound_nothing():
    evidence = evidence_of(normals(length=100, rho=0.99))
    assert not evidence.measurable
    assert find_bounds(evidence).mean == np.inf
