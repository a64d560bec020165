"""Bayesian linear regression in PyMC, under NUTS. Arrays in, a DataTree out.

Start with `literal.py`, the model as a textbook writes it. Importing this package loads no PyMC.
"""

from pymc_models.agreement import DensityMismatch
from pymc_models.compiled.store import installed_version
from pymc_models.model_sampler import ModelSampler
from pymc_models.regression import Prior, Regression
from pymc_models.sampler import Sampler, literal_model, reduced_model

__all__ = [
    "DensityMismatch",
    "ModelSampler",
    "Prior",
    "Regression",
    "Sampler",
    "literal_model",
    "reduced_model",
    "versions",
]


def versions() -> dict[str, str]:
    """The versions of the libraries that the draws depend on."""
    libraries = ("pymc", "pytensor", "nutpie", "numba", "numpy")
    return {library: installed_version(library) for library in libraries}
