"""A formula's terms, parsed by formulaic and held to what can be computed row by row."""

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from math import prod
from typing import Any

import formulaic
import numpy as np
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.transforms import TRANSFORMS

from conjucheck.errors import InputError, did_you_mean
from conjucheck.inputs.formula import Column, Formula
from conjucheck.inputs.limits import MAX_COLUMNS

_MAX_PRODUCTS = 200_000  # that one operator may try: (a + b + ...)**k tries n**k
_ELEMENTWISE = ("abs", "sqrt", "log1p", "expm1", "sin", "cos", "tan", "tanh", "floor", "round")
_ROW_WISE_NUMPY = {"np.where", "np.clip", "np.round", "np.sinc"}  # beside the ufuncs
_SIZED = {"poly", "bs", "cr", "cs", "cc"}  # by their second argument

FUNCTIONS: dict[str, Any] = {
    **{name: f for name, f in TRANSFORMS.items() if name not in {"lag", "hashed", "Q"}},
    **{name: getattr(np, name) for name in _ELEMENTWISE},
    "exp10": lambda x: 10.0**x,  # formulaic's is x**10
}


class Terms:
    """The two sides of a formula, and the Python expressions among their factors."""

    def __init__(self, formula: Formula) -> None:
        self._formula = formula
        with explained(formula):
            parser = DefaultFormulaParser(_GuardedResolver(formula), feature_flags={"twosided"})
            parsed = formulaic.Formula(formula.code, _parser=parser)
            self.response, self.predictors = parsed.lhs, parsed.rhs
            factors = {f for term in (*self.response, *self.predictors) for f in term.factors}
            self.expressions = sorted(f.expr for f in factors if f.eval_method.value == "python")
            calls = {code: self._checked_calls(code) for code in self.expressions}
        self.stateful = [code for code in self.expressions if any(map(_learns, calls[code]))]

    def columns(self) -> tuple[list[Column], list[Column]]:
        """The columns behind the response, and those behind the predictors."""
        left, right = (self._formula.columns_in(str(s)) for s in (self.response, self.predictors))
        if not left:
            raise self._formula.error("expected a column as response.")
        return list(left.values()), list(right.values())

    def _checked_calls(self, code: str) -> list[ast.Call]:
        """Whole-column operations would give each chunk, and new rows, another encoding."""
        if not self._formula.columns_in(code):
            raise self._formula.error(f"expected a column in {code}.")
        nodes = list(ast.walk(ast.parse(code, mode="eval")))
        if any(isinstance(node, ast.Subscript | ast.MatMult) for node in nodes):
            raise self._formula.error(f"{code} mixes rows. Add it to the table as a column.")
        calls = [node for node in nodes if isinstance(node, ast.Call)]
        for call in calls:
            self._check_function(ast.unparse(call.func))
            if ast.unparse(call.func) in _SIZED:
                self._check_size(call)
        learning = [ast.unparse(call) for call in calls if _learns(call)]
        for twice in {call for call in learning if learning.count(call) > 1}:
            # formulaic would give its training state to one of the two only.
            raise self._formula.error(f"use {twice} once within a term, as in I({twice}**2).")
        return calls

    def _check_function(self, name: str) -> None:
        module, _, member = name.partition(".")
        ufunc = vars(np).get(member) if module == "np" else None
        is_ufunc = isinstance(ufunc, np.ufunc) and ufunc.signature is None
        is_contrast = module == "contr" and member.isalpha()
        if name in FUNCTIONS or name in _ROW_WISE_NUMPY or is_ufunc or is_contrast:
            return
        hint = did_you_mean(name, FUNCTIONS)
        if name in {"factor", "as.factor"}:
            hint = " Write C(...) for categories."
        raise self._formula.error(
            f"{name} is not among the functions that a formula may use.{hint} These work row by "
            "row, like log, sqrt, C and NumPy's ufuncs, or learn from the data, like center, "
            "scale, poly and bs."
        )

    def _check_size(self, call: ast.Call) -> None:
        sizes = [*call.args[1:2], *(k.value for k in call.keywords if k.arg in {"degree", "df"})]
        for size in sizes:
            if not isinstance(size, ast.Constant) or not isinstance(size.value, int | None):
                raise self._formula.error(
                    f"expected a whole number as size in {ast.unparse(call)}."
                )
            if size.value and size.value > MAX_COLUMNS:
                raise self._formula.too_wide(size.value)


@contextmanager
def explained(formula: Formula) -> Iterator[None]:
    """Report a failure to parse or evaluate as a fault of the formula."""
    try:
        yield
    except InputError:
        raise
    except (
        FormulaicError,
        ArithmeticError,
        AttributeError,
        LookupError,
        NameError,
        RecursionError,
        SyntaxError,
        TypeError,
        ValueError,
        Warning,
    ) as error:
        message = error.msg if isinstance(error, SyntaxError) else str(error)
        raise formula.error(message.partition("\n")[0].rstrip(".") + ".") from error


class _GuardedResolver(DefaultOperatorResolver):  # type: ignore[misc]
    """Refuses an expansion before formulaic spends hours on it."""

    def __init__(self, formula: Formula) -> None:
        super().__init__()
        self._formula = formula

    @property
    def operators(self) -> list[Any]:
        operators: list[Any] = super().operators
        for operator in operators:
            if operator.symbol in {"*", ":", "/", "in", "**"}:
                operator.to_terms = self._guarded(operator.symbol, operator.to_terms)
        return operators

    def _guarded(self, symbol: str, expand: Callable[..., Any]) -> Callable[..., Any]:
        def to_terms(*sides: Any, context: object = None) -> Any:
            products = self._power(*sides) if symbol == "**" else prod(map(len, sides))
            if products > _MAX_PRODUCTS:
                raise self._formula.error(
                    f"one of its operators would form over {_MAX_PRODUCTS:,} products of terms; "
                    f"the limit is {MAX_COLUMNS:,} columns."
                )
            terms = expand(*sides, context=context)
            if len(terms) > MAX_COLUMNS:
                raise self._formula.too_wide(len(terms))
            return terms

        return to_terms

    def _power(self, terms: Sequence[Any], exponent: Sequence[Any]) -> int:
        first, power = next(iter(terms), ""), str(next(iter(exponent), ""))
        if len(terms) == 1:
            raise self._formula.error(
                f"a power of one term is that term itself, in a formula. Write I({first}**{power})."
            )
        return int(max(len(terms), 2) ** min(int(power), 64)) if power.isdecimal() else 0


def _learns(call: ast.Call) -> bool:
    return hasattr(FUNCTIONS.get(ast.unparse(call.func)), "__is_stateful_transform__")
