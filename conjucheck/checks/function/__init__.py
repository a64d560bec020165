"""Checks of a user's own implementation of the posterior, the predictive or the evidence."""

from conjucheck.checks.function.check import check_function
from conjucheck.checks.function.loader import check_file, load_function
from conjucheck.checks.function.result import FunctionResult

__all__ = ["FunctionResult", "check_file", "check_function", "load_function"]
