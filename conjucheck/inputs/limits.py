"""The sizes past which an input is refused. Each lies well above real use."""

from closed_form import MAX_DIM
from conjucheck.errors import InputError

MAX_COLUMNS = MAX_DIM  # of the design matrix, once the formula is expanded
MAX_VALUES = 200_000_000  # held in memory at once, as a design matrix or as draws: 1.6 GB
MAX_SHEET_CELLS = 50_000_000  # from A1 to the last filled row and column, at 32 bytes each
MAX_WORKBOOK_BYTES = 2_000_000_000  # unpacked
MAX_NESTING = 32  # of brackets in a formula, and of arrays and tables in a prior file
MAX_PRIOR_BYTES = 200_000_000  # a dense covariance of 2,000 weights takes about 90 MB


def require_room(budget: int, values: int, source: object) -> None:
    """Refuse a file of draws that holds more than its share of MAX_VALUES."""
    if values > budget:
        raise InputError(
            f"{source} holds over {budget:,} values; the limit for all files together is "
            f"{MAX_VALUES:,}. Thin the draws, or save only the weights and sigma."
        )
