"""The same posterior from D rows instead of N, in coordinates that suit NUTS."""

from typing import Any

import pymc as pm
import pytensor.tensor as pt

from pymc_models.regression import Data


def reduced(arrays: Data) -> pm.Model:
    """r ~ N(R (w - centre), sigma^2 I), sampled in z, where w = centre + sigma P z.

    `Reduction` supplies the arrays. Any centre and invertible P give the same posterior of w.
    Scaling by sigma removes the funnel between w and sigma; its Jacobian sigma^D cancels the
    normalisation of the D rows. An unknown noise comes with r in units of the misfit, which keeps
    the data's units out of the density.
    """
    with pm.Model(model=None) as model:
        data = {name: pm.Data(name, array) for name, array in arrays.items()}
        z = pm.Flat("z", shape=data["centre"].shape[0])
        sigma, r = 1.0, data["r"]
        if "nu" in data:
            ratio = _sigma_over_misfit(data["nu"])
            sigma, r = pm.Deterministic("sigma", data["misfit"] * ratio), r / ratio
        pm.Deterministic("w", data["centre"] + sigma * (data["P"] @ z))
        pm.Potential("rows", pm.logp(pm.Normal.dist(mu=data["RP"] @ z), r))
    return model


def _sigma_over_misfit(nu: Any) -> Any:
    """Adds the factor that is left over: sigma^-(nu + 1) exp(-misfit^2 / (2 sigma^2)).

    With g = misfit^2 / (2 sigma^2), that factor is g^(nu/2) exp(-g) as a density of log g: a wall
    on one side and, for a small nu, a long slope on the other, where NUTS diverges. So log g is a
    rising function of a coordinate v that has Gaussian tails on both sides for every nu.
    """
    v = pm.Flat("v")
    log_y = pt.arcsinh((pt.sqrt(nu / 2) + v / 2) / 2)
    log_g = 2 * log_y - 2 * pt.exp(-2 * log_y) / nu
    pm.Potential("noise", nu / 2 * log_g - pt.exp(log_g))
    pm.Potential("jacobian", pt.log(pt.grad(log_g, v)))
    return pt.exp(-log_g / 2) / 2**0.5
