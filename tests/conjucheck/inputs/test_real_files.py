"""Files as their authors published them, against pandas told exactly how to read each."""

import json

import formulaic
import numpy as np
import pandas as pd
import pytest

from conjucheck import InputError, fit, read_draws

FILES = {
    "winequality-red.csv": ("quality ~ `fixed acidity` + alcohol + pH", {"sep": ";"}, 0),
    "penguins.csv": ("body_mass_g ~ species * sex + flipper_length_mm", {}, 11),
    "auto-mpg.data": (
        "mpg ~ horsepower + weight + C(origin)",
        {"sep": r"\s+", "na_values": "?"},
        6,
    ),
    "prostate.txt": ("lpsa ~ .", {"sep": "\t", "index_col": 0}, 0),
    "faithful.txt": ("waiting ~ eruptions", {"sep": " ", "names": ["eruptions", "waiting"]}, 0),
    "curvefitting.csv": ("y ~ poly(x, 3)", {}, 0),
}


@pytest.mark.parametrize("name", FILES)
def test_a_published_file_fits_correctly(shared, name):
    formula, how, dropped = FILES[name]
    path = shared / "data" / "files" / name
    t, Phi = formulaic.model_matrix(formula, pd.read_csv(path, **how))
    options = {}
    if "names" in how:
        with pytest.raises(InputError, match="--columns"):
            fit(path, formula)
        options["columns"] = how["names"]
    fitted = fit(path, formula, **options)
    assert fitted.posterior.names == tuple(Phi.columns)
    assert (fitted.posterior.rows, fitted.rows_dropped) == (len(t), dropped)
    np.testing.assert_allclose(fitted.posterior.mean, np.linalg.lstsq(Phi, t)[0].ravel(), rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "formula"), [("Longley", "y ~ ."), ("Wampler5", "y ~ poly(x, 5, raw=True)")]
)
def test_certified_values_from_the_file(shared, name, formula):
    folder = shared / "data" / "nist"
    certified = json.loads((folder / "certified.json").read_text())[name]
    posterior = fit(folder / f"{name}.csv", formula).posterior
    np.testing.assert_allclose(posterior.mean, np.array(certified["estimates"], float), rtol=1e-12)


def test_cmdstan_output(shared):
    files = sorted((shared / "data" / "stan_csv").glob("*.csv"))
    expected = [pd.read_csv(f, comment="#")["beta.2"] for f in files]
    np.testing.assert_array_equal(read_draws(*files)["beta.2"], expected)
