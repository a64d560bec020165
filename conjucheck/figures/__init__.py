"""The figures of the reports and the lesson, as functions that return a matplotlib Figure.

None of them touches pyplot or leaves rcParams changed.
"""

from conjucheck.figures.arviz_overlays import marginals, pairs, traces
from conjucheck.figures.discrepancy import covariance_error, ecdf_difference
from conjucheck.figures.predictions import predictive_band, predictive_rows
from conjucheck.figures.style import to_svg
from conjucheck.figures.teaching import (
    basis_fit,
    evidence_by_degree,
    laplace_prior,
    monte_carlo_error,
    ridge_path,
    sequential_update,
    unknown_noise,
)

__all__ = [
    "basis_fit",
    "covariance_error",
    "ecdf_difference",
    "evidence_by_degree",
    "laplace_prior",
    "marginals",
    "monte_carlo_error",
    "pairs",
    "predictive_band",
    "predictive_rows",
    "ridge_path",
    "sequential_update",
    "to_svg",
    "traces",
    "unknown_noise",
]
