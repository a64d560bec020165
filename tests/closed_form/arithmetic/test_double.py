"""A radius must cover the true error, and be small enough to be of use."""

import operator

import numpy as np
import pytest

from closed_form.arithmetic.ball import Ball
from closed_form.arithmetic.double import Double
from closed_form.arithmetic.factor import factorize
from closed_form.arithmetic.matrix import ImpreciseError
from closed_form.arithmetic.precision import working_precision
from tests.closed_form.problems import dense_cov


@pytest.fixture(autouse=True)
def many_bits():
    with working_precision(1000):
        yield


def random_double(rng, shape, spread):
    high = rng.normal(1, 1, shape) * 10 ** rng.uniform(-spread, spread, shape)
    return Double(high, high * rng.uniform(-1, 1, shape) * 2.0**-54, np.zeros(shape))


def error(double, ball):
    return np.abs((Ball.of(double.midpoint()) - ball).floats())


@pytest.mark.parametrize("operation", [operator.add, operator.sub, operator.mul, operator.matmul])
@pytest.mark.parametrize("spread", [0, 12])
def test_radii_cover_the_error(operation, spread):
    rng = np.random.default_rng(spread)
    a, b = random_double(rng, (15, 511), spread), random_double(rng, (15, 511), spread)
    b = b.T if operation is operator.matmul else b
    result = operation(a, b)
    assert (error(result, operation(Ball.of(a), Ball.of(b))) <= result.radius).all()
    assert result.radius.max() < 1e-26 * np.abs(result.high).max()


def test_a_product_carries_the_radii_of_its_factors():
    a = Double(np.array([[2.0, -3]]), np.zeros((1, 2)), np.array([[0.1, 0.2]]))
    assert (a @ a.T).radius[0, 0] == pytest.approx(2.1**2 + 3.2**2 - 13)


def test_numbers_out_of_range_are_left_to_balls():
    tiny = Double.of(np.full((2, 2), 1e-200))
    with pytest.raises(ImpreciseError):
        tiny @ tiny


def test_both_number_types_give_the_same_factor():
    rng = np.random.default_rng(0)
    units = 10 ** rng.uniform(-20, 20, 70)
    A, b = dense_cov(rng, 70, 11) * np.outer(units, units), units[:, None]
    double, ball = factorize(Double.of(A)), factorize(Ball.of(A))
    x = double.solve(Double.of(b))
    assert (error(x, ball.solve(Ball.of(b))) <= x.radius).all()
    assert abs(float(double.log_det() - Ball.of(A).to_flint().det().log())) < 1e-14
    assert np.abs((double.F - ball.F) / np.abs(ball.F).max(axis=1)[:, None]).max() < 1e-14
