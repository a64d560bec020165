"""Exact Bayesian linear regression: arrays in, immutable values out, twelve digits right.

The formulas for m_N, S_N and the evidence are in `closed_form.conjugate`.
"""

from closed_form import basis
from closed_form.arrays import MAX_DIM
from closed_form.cross_validation import LeaveOneOut, leave_one_out
from closed_form.errors import AccuracyError, ImproperPosteriorError
from closed_form.evidence import (
    BasisRanking,
    EvidenceOptimum,
    RankedBasis,
    compare_bases,
    maximize_evidence,
)
from closed_form.marginals import Marginal, Normal, Sigma, StudentT
from closed_form.posteriors import (
    GaussianPosterior,
    NormalInverseGammaPosterior,
    Posterior,
    posterior,
)
from closed_form.predictive import Prediction
from closed_form.priors import Flat, Gaussian, NormalInverseGamma, Prior
from closed_form.summary import Summary, summarize

__all__ = [
    "MAX_DIM",
    "AccuracyError",
    "BasisRanking",
    "EvidenceOptimum",
    "Flat",
    "Gaussian",
    "GaussianPosterior",
    "ImproperPosteriorError",
    "LeaveOneOut",
    "Marginal",
    "Normal",
    "NormalInverseGamma",
    "NormalInverseGammaPosterior",
    "Posterior",
    "Prediction",
    "Prior",
    "RankedBasis",
    "Sigma",
    "StudentT",
    "Summary",
    "basis",
    "compare_bases",
    "leave_one_out",
    "maximize_evidence",
    "posterior",
    "summarize",
]
