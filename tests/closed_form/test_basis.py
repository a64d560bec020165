import numpy as np
import pytest
from numpy.testing import assert_allclose

from closed_form import basis


@pytest.mark.parametrize(
    ("functions", "x", "row", "names"),
    [
        (basis.identity(), [2, 3], [2, 3], "x1 x2"),
        (basis.identity(intercept=True), 2, [1, 2], "intercept x"),
        (basis.polynomial(0), 2, [1], "intercept"),
        (basis.polynomial(3), 2, [1, 2, 4, 8], "intercept x x^2 x^3"),
        (basis.polynomial(2, intercept=False), [2, 3], [2, 3, 4, 9], "x1 x2 x1^2 x2^2"),
        (basis.gaussian([2, 3], 0.5), 2, [1, 1, np.exp(-2)], "intercept gaussian_1 gaussian_2"),
        (basis.gaussian([[0, 0]], 5), [3, 4], [1, np.exp(-0.5)], "intercept gaussian_1"),
        (basis.sigmoid([2, 1e6], [1, 2]), 2, [1, 0.5, 0], "intercept sigmoid_1 sigmoid_2"),
        (basis.fourier(2, 8), 8e14 + 2, [1, 1, 0, 0, -1], "intercept sin_1 cos_1 sin_2 cos_2"),
        (lambda x: np.column_stack([x, np.sqrt(x)]), 4, [4, 2], "w[0] w[1]"),
        (np.log2, 4, [2], "w[0]"),
    ],
)
def test_values_and_names(functions, x, row, names):
    Phi, got = basis.design(functions, [x, x, x])
    assert_allclose(Phi, [row] * 3, atol=1e-15)
    assert got == tuple(names.split())
    assert basis.design(functions, np.array([x])[:0])[0].shape == (0, len(row))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: basis.polynomial(2.5), "degree must be a whole number"),
        (lambda: basis.polynomial(10**12), "5,000"),
        (lambda: basis.polynomial(400)([10.0]), "the basis at x must be finite"),
        (lambda: basis.gaussian([0, 1], 0), "width must be positive"),
        (lambda: basis.gaussian([0, 1], [1, 2, 3]), "width must be one number or 2"),
        (lambda: basis.fourier(1, 2)(np.eye(2)), "x must have 1 column"),
        (lambda: basis.identity()([1, np.nan]), "x must be finite"),
        (lambda: basis.design(lambda x: np.array([x, x]), [1, 2, 3]), r"\(3, D\).*got \(2, 3\)"),
        (lambda: basis.design(3, [1]), "basis must be callable"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()
