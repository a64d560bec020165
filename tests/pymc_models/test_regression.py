import numpy as np
import pytest

from pymc_models import Prior, Regression, Sampler

PHI, T = np.array([[1.0, 2], [1, 3], [1, 5]]), np.array([1.0, 3, 2])
GOOD = {"Phi": PHI, "t": T, "prior": Prior(0, "sd", 2), "noise": ("sd", 0.5)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Phi": T}, r"Phi must have shape \(N, D\)"),
        ({"Phi": PHI * np.nan}, "Phi must be finite, got nan"),
        ({"t": T[:2]}, r"t must have shape \(3,\) or \(3, 1\), got \(2,\)"),
        ({"noise": ("sigma", 1)}, "form of noise must be one of"),
        ({"noise": ("sd", 0)}, "noise must be positive, got 0"),
        ({"noise": ("sd", [1, 2])}, "noise must have shape"),
        ({"noise": None}, "noise must be given"),
        ({"prior": Prior(0, "cov", 1, a=2, b=3)}, "noise must be None"),
        ({"prior": Prior(0, "cov", 1, a=2), "noise": None}, "prior.b must be finite"),
        ({"prior": Prior(0, "variance", 1)}, "prior.form must be one of"),
        ({"prior": Prior(0, "sd", np.eye(2))}, "prior.scale must have shape"),
        ({"prior": Prior(0, "cov", [[2, 1], [0, 2]])}, "prior.scale must be symmetric"),
        ({"prior": Prior(0, "cov", [[1, 2], [2, 1]])}, "prior.scale must be positive definite"),
        ({"prior": Prior([1, 2, 3], "sd", 1)}, "prior.mean must have shape"),
        ({"prior": Prior(0, "sd", 1, flat=[2])}, "prior.flat must hold indices from 0 to 1"),
        ({"prior": Prior(noise="variance"), "noise": None}, "prior.noise must be"),
        ({"prior": Prior(), "Phi": PHI * [1, 0]}, "Phi must determine each weight"),
        ({"prior": Prior(), "Phi": PHI[:1], "t": T[:1]}, "Phi must determine each weight"),
        ({"prior": Prior(noise="sigma"), "noise": None}, "too few rows"),
        ({"prior": Prior(), "noise": None, "t": 0 * T}, "exact fit"),
        ({"Phi": PHI * 1e200, "noise": ("sd", 1e-200)}, "float64's range"),
        ({"Phi_star": np.ones((2, 3))}, r"Phi_star must have shape \(M, 2\)"),
        ({"names": ["a"]}, "names must have 2 entries"),
    ],
)
def test_bad_input_is_refused_by_name(change, message):
    with pytest.raises(ValueError, match=message):
        Sampler(Regression(**GOOD | change))


def test_a_column_of_targets_is_a_vector():
    assert Regression(**GOOD | {"t": T[:, None]}).data["targets"].shape == (3,)


def test_a_flat_weight_needs_no_scale():
    prior = Prior(0, "precision", [0, 2], flat=[0])
    assert Regression(**GOOD | {"prior": prior}).data["prior_precision"] == [2]
