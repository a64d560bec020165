"""One catalogue of known slips, for functions, models and draws.

A slip is named only when it reproduces the user's numbers. To add one, add an entry to prior.py,
likelihood.py, formulas.py or predictive.py.
"""

from conjucheck.checks.mistakes.catalogue import (
    BY_KEY,
    CATALOGUE,
    wrong_posteriors,
    wrong_predictive_variances,
)
from conjucheck.checks.mistakes.mistake import Mistake, Part

__all__ = [
    "BY_KEY",
    "CATALOGUE",
    "Mistake",
    "Part",
    "wrong_posteriors",
    "wrong_predictive_variances",
]
