"""What runs without PyMC must be what PyMC itself computes from the same models."""

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.model.transform.conditioning import remove_value_transforms

from pymc_models import Sampler, compiled, literal_model, reduced_model
from pymc_models.compiled import loop_source, numpy_source
from pymc_models.literal import predictive
from pymc_models.reduction import reduce
from tests.pymc_models.cases import KINDS, make

IN_PYTHON = {"mode": "FAST_COMPILE"}


@pytest.mark.parametrize("kind", KINDS)
def test_the_literal_density_is_pymcs(kind):
    rng = np.random.default_rng(1)
    regression = make(kind, rng)
    w, sigma = rng.normal(size=3), 0.7
    model = remove_value_transforms(literal_model(regression))
    values = {"w": w, "w_flat": w[[1]], "w_proper": w[[0, 2]], "sigma": sigma}
    values |= {"sigma_squared": sigma**2, "log_sigma": np.log(sigma)}
    slopes = {"sigma_squared": 2 * sigma, "log_sigma": 1 / sigma}
    names = [variable.name for variable in model.value_vars]
    expected = model.compile_logp(**IN_PYTHON)({name: values[name] for name in names})
    expected += sum(np.log(slopes.get(name, 1)) for name in names)

    found, _ = Sampler(regression).log_density(w, None if regression.noise else sigma)
    assert found == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("kind", ["dense cov", "flat in sigma"])
def test_the_machine_code_is_pymcs_density_and_gradient(kind):
    rng = np.random.default_rng(2)
    for D in (1, 19):
        regression = make(kind, rng, N=30, D=D)
        # With any other preconditioner, RP is far from symmetric and a wrong transpose shows.
        data = reduce(regression.data).data | {"RP": rng.normal(size=(D, D))}
        model = reduced_model(regression)
        model["RP"].set_value(data["RP"])
        target = compiled.nuts_target(data)
        x = rng.normal(size=target.dim)
        point = {"z": x[:D]} if regression.noise else {"z": x[:D], "v": x[D]}
        [density], [gradient] = target.evaluate(x[None])
        assert density == pytest.approx(model.compile_logp(**IN_PYTHON)(point), rel=1e-12)
        assert gradient == pytest.approx(model.compile_dlogp(**IN_PYTHON)(point), rel=1e-11)


@pytest.mark.parametrize("kind", ["dense precision, partly flat", "flat in sigma"])
def test_forward_draws_are_pymcs_given_the_same_generator(kind):
    regression = make(kind, np.random.default_rng(3))
    draw = {"w": np.array([1.0, -2.0, 0.5])} | ({} if regression.noise else {"sigma": 0.3})
    model = pm.do(predictive(regression.data_star, sigma_is_drawn="sigma" in draw), draw)
    model["t_star"].owner.inputs[0].set_value(np.random.default_rng(4))
    expected = pytensor.function([], model["t_star"], **IN_PYTHON)()

    batch = {name: np.array([value]) for name, value in draw.items()}
    found = compiled.batched("forward", regression.data_star, **batch, rng=np.random.default_rng(4))
    assert found["t_star"][0] == pytest.approx(expected, rel=1e-14)


def test_an_unknown_operation_is_never_skipped():
    z = pt.vector("z")
    with pytest.raises(NotImplementedError, match="Cum"):
        numpy_source.write({"density": z.cumsum()})
    with pytest.raises(NotImplementedError, match="Cum"):
        loop_source.write({"density": z.sum(), "z": z.cumsum()}, [])
