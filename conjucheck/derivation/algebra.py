"""Matrix algebra that insists on shapes. A vector is a column, and a 1 x 1 matrix is a number."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conjucheck.derivation.tree import Meaningless, NotUnderstood

type Array = NDArray[np.float64]


@dataclass(frozen=True)
class Identity:
    """A multiple of I, which takes its size from its neighbours."""

    scale: float = 1.0


type Value = float | Array | Identity


class Singular(NotUnderstood):
    """A matrix has no inverse for our sizes, though it may have one for others."""


def tidy(value: Array) -> Value:
    return float(value.item()) if value.size == 1 else value


def matrix(value: Value, size: int = 1) -> Array:
    """The value as a 2-D array. `size` is for an identity."""
    if isinstance(value, Identity):
        return value.scale * np.eye(size)
    return np.array([[value]]) if isinstance(value, float) else value


def shape(value: Value) -> str:
    if isinstance(value, np.ndarray):
        return " x ".join(map(str, value.shape))
    return "a number" if isinstance(value, float) else "a multiple of I"


def scalar(value: Value, use: str) -> float:
    if not isinstance(value, float):
        raise Meaningless(f"{use} must be a number, but is {shape(value)}")
    return value


def _square(value: Array, use: str) -> Array:
    if value.shape[0] != value.shape[1]:
        raise Meaningless(f"{use} needs a square matrix, but has {shape(value)}")
    return value


def align(a: Value, b: Value, use: str) -> tuple[Array, Array]:
    """Two values as arrays of one shape. 0 has every shape, and I every square one."""
    if not isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        second, first = align(b, a, use)
        return first, second
    first = matrix(a)
    if isinstance(b, float) and b == 0:
        return first, np.zeros_like(first)
    second = matrix(b, len(first))
    if first.shape != second.shape:
        raise Meaningless(f"shapes do not fit: {use} {shape(a)} and {shape(b)}")
    return first, second


def add(a: Value, b: Value) -> Value:
    if isinstance(a, float) and isinstance(b, float):
        total = a + b
        return 0.0 if abs(total) < 1e-13 * abs(a) else total
    if isinstance(a, Identity) and isinstance(b, Identity):
        return Identity(a.scale + b.scale)
    if isinstance(a, float) and a == 0:
        return b
    first, second = align(a, b, "the sum is of")
    return tidy(first + second)


def multiply(a: Value, b: Value) -> Value:
    if isinstance(a, np.ndarray) and isinstance(b, np.ndarray):
        if a.shape[1] != b.shape[0]:
            raise Meaningless(f"shapes do not fit: the product is of {shape(a)} and {shape(b)}")
        return tidy(a @ b)
    if isinstance(a, Identity):
        a, b = b, a
    if isinstance(b, Identity):
        if isinstance(a, np.ndarray):
            return a * b.scale
        return Identity(b.scale * (a if isinstance(a, float) else a.scale))
    assert not isinstance(a, Identity)
    return a * b


def product(factors: Sequence[Value]) -> Value:
    """Multiply from the left. Factors that do not fit may yet form a number, as in A w'w."""
    pending: list[Value] = []
    failure = None
    for factor in factors:
        while pending:
            try:
                factor = multiply(pending[-1], factor)
            except Meaningless as error:
                failure = failure or error
                break
            pending.pop()
        pending.append(factor)
    if failure and len(pending) > 1:
        raise failure
    return pending[0]


def transpose(value: Value) -> Value:
    return value.T if isinstance(value, np.ndarray) else value


def inverse(value: Value) -> Value:
    if not isinstance(value, np.ndarray):
        return power(value, -1)
    try:
        result = np.asarray(np.linalg.inv(_square(value, "an inverse")), dtype=float)
    except np.linalg.LinAlgError:
        result = np.full_like(value, np.inf)
    if not np.abs(result).max() * np.abs(value).max() < 1e11:
        raise Singular(
            f"a {shape(value)} matrix has no inverse on problems with more rows than weights"
        )
    return result


def power(value: Value, exponent: float) -> Value:
    if isinstance(value, Identity):
        return Identity(scalar(power(value.scale, exponent), "a scale"))
    if isinstance(value, float):
        try:
            return math.pow(value, exponent)
        except OverflowError:
            return math.inf
        except ValueError:
            raise Meaningless(f"{value:.4g} has no power {exponent:g}") from None
    if exponent == -1:
        return inverse(value)
    if 1 in value.shape and exponent == 2:  # people write (t - Phi w)^2 for the squared length
        return float(np.sum(value**2))
    if 1 in value.shape:
        raise NotUnderstood("a power of a vector is not checked")
    _square(value, "a power")
    if exponent == round(exponent) and abs(exponent) < 100:
        base = value if exponent > 0 else matrix(inverse(value))
        return np.asarray(np.linalg.matrix_power(base, abs(round(exponent))), dtype=float)
    values, vectors = np.linalg.eigh(value)
    if not np.allclose(value, value.T) or values[0] <= 0:
        raise NotUnderstood("only a positive definite matrix has a root that is checked")
    return np.asarray(vectors * values**exponent @ vectors.T, dtype=float)


def exp(value: Value) -> float:
    exponent = scalar(value, "an exponent")
    return math.exp(exponent) if exponent < 709 else math.inf


def ln(value: Value) -> float:
    argument = scalar(value, "the argument of a logarithm")
    if argument < 0:
        raise Meaningless(f"the logarithm is of {argument:.4g}")
    return math.log(argument) if argument > 0 else -math.inf


def norm(value: Value) -> float:
    return float(np.linalg.norm(matrix(value)))


def determinant(value: Array) -> float:
    return float(np.linalg.det(_square(value, "a determinant")))


def trace(value: Array) -> float:
    return float(np.trace(_square(value, "a trace")))


def diagonal(value: Array) -> Array:
    return np.diag(value.ravel()) if 1 in value.shape else np.diag(value)[:, None]


@dataclass(frozen=True)
class Normal:
    """N(point | mean, cov)."""

    point: Array
    mean: Array
    cov: Array

    @classmethod
    def of(cls, point: Value, mean: Value, cov: Value) -> "Normal":
        x, centre = align(point, mean, "the variable and its mean are")
        if 1 not in x.shape:
            raise Meaningless(f"a normal distribution is of a vector, not of {shape(x)}")
        # A number in the place of a vector's covariance is commonly meant as a multiple of I.
        spread = matrix(Identity(cov) if isinstance(cov, float) else cov, x.size)
        if spread.shape != (x.size, x.size):
            raise Meaningless(
                f"shapes do not fit: the variable is {shape(point)}, its covariance {shape(cov)}"
            )
        return cls(x.reshape(-1, 1), centre.reshape(-1, 1), spread)

    def density(self) -> float:
        """exp(-(x - m)' S^-1 (x - m) / 2) / sqrt(det(2 pi S))."""
        if not np.isfinite(self.cov).all():
            raise NotUnderstood("a covariance is not finite")
        variances, axes = np.linalg.eigh(self.cov)
        rounding = 1e-11 * np.abs(variances).max()
        if np.abs(self.cov - self.cov.T).max() > 1e3 * rounding or variances[0] < -rounding:
            raise Meaningless("the covariance is not symmetric and positive")
        if variances[0] <= rounding:
            raise Singular("the distribution is degenerate, so it has no density")
        z = (axes.T @ (self.point - self.mean)).ravel()
        return exp(-float(np.sum(z**2 / variances + np.log(2 * np.pi * variances))) / 2)
