"""Is my posterior right? Samplers, models, formulas and derivations against the exact answer."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from conjucheck.checks.function import check_function as check_function
    from conjucheck.checks.model import NotGaussianError as NotGaussianError
    from conjucheck.checks.model import exact as exact
    from conjucheck.checks.sampler.compare import compare as compare
    from conjucheck.checks.sampler.staged import check as check
    from conjucheck.derivation import check_derivation as check_derivation
    from conjucheck.errors import InputError as InputError
    from conjucheck.examples import battery as battery
    from conjucheck.examples import builtin_problem as builtin_problem
    from conjucheck.inputs import Fit as Fit
    from conjucheck.inputs import fit as fit
    from conjucheck.inputs import read_draws as read_draws
    from conjucheck.inputs import read_prior as read_prior
    from conjucheck.inputs import read_problem as read_problem
    from conjucheck.posterior_result import PosteriorResult as PosteriorResult
    from conjucheck.problem import Problem as Problem
    from conjucheck.result import Blame as Blame
    from conjucheck.result import Result as Result
    from conjucheck.result import Verdict as Verdict

__version__ = "0.1.0"

# Each name is imported on first use, so that the pytest plugin and --help start at once.
_HOMES = {
    "Blame": "result",
    "Fit": "inputs",
    "InputError": "errors",
    "NotGaussianError": "checks.model",
    "PosteriorResult": "posterior_result",
    "Problem": "problem",
    "Result": "result",
    "Verdict": "result",
    "battery": "examples",
    "builtin_problem": "examples",
    "check": "checks.sampler.staged",
    "check_derivation": "derivation",
    "check_function": "checks.function",
    "compare": "checks.sampler.compare",
    "exact": "checks.model",
    "fit": "inputs",
    "read_draws": "inputs",
    "read_prior": "inputs",
    "read_problem": "inputs",
}
__all__ = list(_HOMES)

if not TYPE_CHECKING:  # so that type checkers still report a misspelt name

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
