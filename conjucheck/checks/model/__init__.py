"""A user's PyMC model against the exact answer, read from its graph with nothing compiled."""

from conjucheck.checks.model.density import NotGaussianError
from conjucheck.checks.model.gaussian import exact
from conjucheck.checks.model.inspection import Inspection, inspect_model

__all__ = ["Inspection", "NotGaussianError", "exact", "inspect_model"]
