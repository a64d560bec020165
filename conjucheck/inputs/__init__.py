"""Users' files as values: tables with a formula, priors and draws."""

from conjucheck.inputs.draws import read_draws
from conjucheck.inputs.fitted import Fit
from conjucheck.inputs.prior import read_prior
from conjucheck.inputs.regression import fit, read_problem

__all__ = ["Fit", "fit", "read_draws", "read_prior", "read_problem"]
