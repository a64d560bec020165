import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import closed_form as cf
from tests.closed_form.outside import NIST_SETS, nist
from tests.closed_form.reference import Case, Exact

EXACT_FITS = ("Wampler1", "Wampler2")


@pytest.mark.parametrize("name", NIST_SETS)
def test_nist(shared, name):
    Phi, t, certified = nist(shared, name)
    case = Case(Phi, t, cf.Flat(), {"noise_sd": 1e-9} if name in EXACT_FITS else {})
    post = case.fit()
    assert Exact(case).error(post, Phi[:3]) < 1e-14
    # Rounding Filip's powers to float64 already moves its answer in the eighth digit.
    rtol = 1e-7 if name == "Filip" else 1e-12
    assert_allclose(post.mean, certified["estimates"], rtol=rtol)
    if name not in EXACT_FITS:
        assert_allclose(post.scale, certified["sd"], rtol=rtol)
        assert_allclose(post.sigma.scale, certified["residual_sd"], rtol=rtol)


@pytest.mark.parametrize("name", EXACT_FITS)
def test_nists_exact_fits_have_no_posterior_of_the_noise(shared, name):
    with pytest.raises(cf.ImproperPosteriorError, match="the fit is exact"):
        cf.posterior(*nist(shared, name)[:2], cf.Flat())


def posteriordb_z_scores(shared, prior):
    folder = shared / "data" / "posteriordb"
    for entry in json.loads((folder / "reference.json").read_text()).values():
        table = np.genfromtxt(folder / entry["file"], delimiter=",", names=True)
        Phi = np.column_stack([np.ones(len(table)), *(table[c] for c in entry["columns"])])
        post = cf.posterior(Phi, table["y"], prior)
        exact = zip([*post.mean, post.sigma.mean], [*post.sd, post.sigma.sd], strict=True)
        for name, (mean, sd) in zip(entry["parameters"], exact, strict=True):
            stan = entry["reference"][name]
            yield (mean - stan["mean"]) / stan["mcse_mean"]
            yield (sd - stan["sd"]) / stan["mcse_sd"]


def test_posteriordb_within_its_monte_carlo_error(shared):
    z = np.array(list(posteriordb_z_scores(shared, cf.Flat("sigma"))))
    assert len(z) > 40
    assert np.abs(z).max() < 4  # one in 300 for the largest of so many


def test_posteriordb_tells_the_two_flat_priors_apart(shared):
    assert max(map(abs, posteriordb_z_scores(shared, cf.Flat()))) > 8
