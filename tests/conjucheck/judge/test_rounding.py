import numpy as np
import pytest

from conjucheck.judge.rounding import rounding_steps


def printed(form):
    return np.vectorize(lambda x: float(format(x, form)))


@pytest.mark.parametrize(
    ("store", "step"),
    [
        (lambda x: x, 2.0**-44),
        (lambda x: x.astype(np.float32), 2.0**-15),
        (lambda x: x.astype(np.float16), 2.0**-2),
        (printed(".6g"), 1e-3),
        (printed(".2f"), 1e-2),
        (printed(".12g"), 1e-9),
        (lambda x: printed(".6g")(x).astype(np.float32), 1e-3),
        (np.vectorize(lambda x: float(str(np.float32(x)))), 2.0**-15),
    ],
)
def test_the_step_is_read_from_the_values(store, step):
    values = np.random.default_rng(0).normal(-300, 5, (1000, 1))
    assert rounding_steps(store(values).astype(float))[0] == pytest.approx(step, rel=0.3)


def test_fixed_decimals_are_as_coarse_for_small_values():
    values = np.random.default_rng(0).normal(0, 0.001, (1000, 1)).round(4)
    assert rounding_steps(values)[0] == pytest.approx(1e-4)
