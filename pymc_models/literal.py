"""The regression as a textbook writes it. This is the definition that all else is held to."""

from typing import Any

import pymc as pm

from pymc_models.regression import Data


def literal(arrays: Data) -> pm.Model:
    """w ~ N(m_0, S_0) and t_n ~ N(phi_n' w, sigma^2), one term for each row.

    Where the noise is unknown, sigma has a prior too and S_0 = sigma^2 V_0.
    """
    with pm.Model(model=None) as model:
        data = {name: pm.Data(name, array) for name, array in arrays.items()}
        Phi, t = data["Phi"], data["targets"]

        sigma = _unknown_noise(data)
        if "m_0" not in data:
            w = pm.Flat("w", shape=Phi.shape[1])
        elif "flat" not in data:
            w = _gaussian_prior("w", data, sigma)
        else:
            w_flat = pm.Flat("w_flat", shape=data["flat"].shape)
            w_proper = _gaussian_prior("w_proper", data, sigma)
            w = pm.Deterministic("w", pm.math.concatenate([w_flat, w_proper])[data["order"]])

        pm.Normal("t", mu=Phi @ w, **_noise(data, sigma), observed=t)
    return model


def predictive(arrays: Data, *, sigma_is_drawn: bool) -> pm.Model:
    """f_* = Phi_* w and t_* ~ N(f_*, sigma^2), where w and sigma stand for posterior draws."""
    with pm.Model(model=None) as model:
        data = {name: pm.Data(name, array) for name, array in arrays.items()}
        w = pm.Flat("w", shape=data["Phi_star"].shape[1])
        sigma = pm.HalfFlat("sigma") if sigma_is_drawn else None

        f_star = pm.Deterministic("f_star", data["Phi_star"] @ w)
        if noise := _noise(data, sigma):
            pm.Normal("t_star", mu=f_star, **noise)
    return model


def _unknown_noise(data: dict[str, Any]) -> Any:
    """sigma under its prior, or None where the noise is known."""
    if "a" in data:
        variance = pm.InverseGamma("sigma_squared", alpha=data["a"], beta=data["b"])
        return pm.Deterministic("sigma", pm.math.sqrt(variance))
    if "flat_in_log_sigma" in data:
        return pm.Deterministic("sigma", pm.math.exp(pm.Flat("log_sigma")))
    if "flat_in_sigma" in data:
        return pm.HalfFlat("sigma")
    return None


def _gaussian_prior(name: str, data: dict[str, Any], sigma: Any) -> Any:
    """N(m_0, S_0), in the form that it was given."""
    m_0, sigma = data["m_0"], 1.0 if sigma is None else sigma
    if "prior_sd" in data:
        return pm.Normal(name, mu=m_0, sigma=sigma * data["prior_sd"])
    if "prior_precision" in data:
        tau = data["prior_precision"] / sigma**2
        return (pm.MvNormal if tau.ndim == 2 else pm.Normal)(name, mu=m_0, tau=tau)
    if data["prior_cov"].ndim == 2:
        return pm.MvNormal(name, mu=m_0, cov=sigma**2 * data["prior_cov"])
    return pm.Normal(name, mu=m_0, sigma=sigma * pm.math.sqrt(data["prior_cov"]))


def _noise(data: dict[str, Any], sigma: Any) -> dict[str, Any]:
    """pm.Normal's argument for the noise, in the form that it was given."""
    if "noise_sd" in data:
        return {"sigma": data["noise_sd"]}
    if "noise_variance" in data:
        return {"sigma": pm.math.sqrt(data["noise_variance"])}
    if "noise_precision" in data:
        return {"tau": data["noise_precision"]}
    return {} if sigma is None else {"sigma": sigma}
