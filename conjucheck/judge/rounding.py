"""How many digits the draws were stored with, read from the values themselves."""

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]

_VALUES_READ = 100
_TINY = 1e-290
_MOST_DECIMAL_DIGITS = 13  # with more, a decimal cannot be told from an arbitrary float64
_FLOAT32_DIGITS = 9  # the most that printing a float32 takes


def rounding_steps(values: Array, units: Array | None = None) -> Array:
    """The typical gap between neighbouring stored values, for each column of (draw, column).

    With `units`, each draw's gap is measured in that draw's own unit.
    """
    read = slice(None, None, max(1, len(values) // _VALUES_READ))
    x = np.abs(values[read])
    x = np.where(x > _TINY, x, np.maximum(x.max(axis=0), _TINY))  # a zero shows no digits

    fraction, exponent = np.frexp(x)
    mantissas = np.bitwise_or.reduce(np.ldexp(fraction, 53).astype(np.int64))
    binary = np.ldexp((mantissas & -mantissas).astype(float), exponent - 53)

    decade = 10.0 ** np.floor(np.log10(x))
    candidates = decade * 10.0 ** -np.arange(_MOST_DECIMAL_DIGITS)[:, None, None]
    multiples = x / candidates
    fits = np.abs(multiples - np.rint(multiples)) <= binary / candidates / 2 + 1e-15 * multiples
    digits = 1 + fits.argmax(axis=0)
    # Significant digits (%g) leave the first of these as the gap, fixed decimals (%f) the second.
    decimal = np.maximum(
        decade * 10.0 ** (1 - digits.max(axis=0)), (decade * 10.0 ** (1 - digits)).min(axis=0)
    )
    decimal = np.maximum(decimal, (digits.max(axis=0) <= _FLOAT32_DIGITS) * x * 2.0**-23)
    steps = np.maximum(binary, np.where(fits.any(axis=0).all(axis=0), decimal, 0))
    if units is not None:
        steps /= units[read, None]
    largest = steps.max(axis=0).clip(min=_TINY)
    typical = largest * np.sqrt(((steps / largest) ** 2).mean(axis=0))
    # A column of zeros may be one of small values, printed with the other columns' decimals.
    found: Array = np.where(x.max(axis=0) > _TINY, typical, typical.max())
    return found


def effect_on_averages(shift: float) -> float:
    """How far rounding can move the average of a quantity whose draws it moves by `shift` sds.

    Fine rounding errors average out, and only their square remains (Sheppard's correction).
    """
    return shift * min(1.0, shift)
