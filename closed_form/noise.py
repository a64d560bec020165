"""A known noise level, kept in the form in which it was given."""

import math
from dataclasses import dataclass
from typing import Any, final

import numpy as np
from flint import arb
from numpy.typing import ArrayLike

from closed_form.arithmetic.matrix import ROUNDOFF
from closed_form.arrays import Array, frozen, one_of, positive, vector

PRECISION_POWER = {"sd": -2, "variance": -1, "cov": -1, "precision": 1}


@final
@dataclass(frozen=True, eq=False)
class Noise:
    """One value, or one a row. Converting it in float64 would already change the problem."""

    form: str  # "sd", "variance" or "precision"
    value: Array

    @property
    def per_row(self) -> bool:
        return self.value.ndim > 0

    @property
    def power(self) -> int:
        """beta = value ** power."""
        return PRECISION_POWER[self.form]

    @property
    def sd(self) -> Array:
        return self.value ** (-self.power / 2)

    def __getitem__(self, rows: Any) -> "Noise":
        return Noise(self.form, self.value[rows]) if self.per_row else self

    def precisions(self) -> list[arb]:
        return [arb(value) ** self.power for value in self.value.ravel().tolist()]

    def log_precision(self, exactly: bool) -> arb:
        """The sum of log beta over the values: from their exact product, or from float64's logs."""
        if not exactly:
            logs = self.power * np.log(self.value)
            return arb(float(logs.sum()), float(32 * ROUNDOFF * np.abs(logs).sum()))
        product = arb(1)
        mantissas, exponents = np.frexp(self.value.ravel())
        integers = np.ldexp(mantissas, 53).astype(np.int64).tolist()
        for start in range(0, len(integers), 16):
            product *= math.prod(integers[start : start + 16])
        scale = int(exponents.sum(dtype=np.int64)) - 53 * len(integers)
        return self.power * (product * arb((1, scale))).log()


def read_noise(
    sd: ArrayLike | None, variance: ArrayLike | None, precision: ArrayLike | None, rows: int | None
) -> Noise | None:
    """The noise keywords of a call, for `rows` rows; None where only one number will do."""
    given = one_of(noise_sd=sd, noise_variance=variance, noise_precision=precision)
    if given is None:
        return None
    name, value = given[0], vector(given[0], positive(*given))
    if value.ndim and value.shape != (rows,):
        or_one_a_row = "" if rows is None else f" or {rows} of them, one a row"
        raise ValueError(f"{name} must be one number{or_one_a_row}, got shape {value.shape}")
    return Noise(name.removeprefix("noise_"), frozen(value))
