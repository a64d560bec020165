"""NIST's regression sets, for the tests and the accuracy benchmark."""

import json

import numpy as np

NIST_SETS = (
    *("Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"),
    *(f"Wampler{k}" for k in range(1, 6)),
)


def nist(shared, name):
    """Phi, t and the certified values."""
    folder = shared / "data" / "nist"
    certified = json.loads((folder / "certified.json").read_text())[name]
    table = np.loadtxt(folder / f"{name}.csv", delimiter=",", skiprows=1)
    t, x = table[:, 0], table[:, 1:]
    features = x if certified["degree"] is None else x ** np.arange(1, certified["degree"] + 1)
    Phi = np.column_stack([np.ones(len(t)), features]) if certified["intercept"] else features
    values = {key: np.array(certified[key], float) for key in ("estimates", "sd", "residual_sd")}
    return Phi, t, values
