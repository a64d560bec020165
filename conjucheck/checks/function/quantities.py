"""What a function may ask for and what it may return, by key."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np

from conjucheck.checks.mistakes.answer import Answer
from conjucheck.checks.mistakes.case import Array, Case
from conjucheck.notation import SYMBOLS

type Shape = tuple[str, ...]  # in N rows, D weights and M new rows


class Width(IntEnum):
    """How general a prior is, or how general a one an argument can carry."""

    FLAT = 0
    ISOTROPIC = 1
    DIAGONAL = 2
    DENSE = 3

    @classmethod
    def of(cls, case: Case) -> "Width":
        if not case.has_prior.any():
            return cls.FLAT
        if case.alpha is not None:
            return cls.ISOTROPIC
        return cls.DIAGONAL if case.prior_is_diagonal else cls.DENSE


@dataclass(frozen=True)
class Input:
    slot: str  # inputs of one slot say the same thing in different forms
    shape: Shape
    meaning: str
    value: Callable[[Answer], Any]
    form: str = ""  # inputs of one slot and form differ in shape alone

    @property
    def width(self) -> Width:
        return Width(len(self.shape) + 1)


@dataclass(frozen=True)
class Output:
    shape: Shape
    meaning: str
    needs: str = ""  # "unknown noise", "noise", "evidence" or "intercept"; M axes need new rows


def _said(key: str) -> str:
    return SYMBOLS[key].meaning


def _noise_unit(case: Case) -> Any:
    return 1.0 if case.noise_variance is None else case.noise_variance


def _raw(x: Array | None, Phi: Array) -> Array:
    """Without a basis, the inputs are the one feature."""
    return Phi[:, -1] if x is None else x


def _diagonal(power: float) -> Callable[[Answer], Array]:
    """The prior precisions to a power; a flat weight has precision 0 and variance inf."""
    return lambda r: np.diag(r.case.A0) ** power


def _isotropic(power: float) -> Callable[[Answer], float]:
    return lambda r: float(r.case.A0.max() ** power)


def _noise(power: float) -> Callable[[Answer], Any]:
    return lambda r: _noise_unit(r.case) ** power


def _each_noise(power: float) -> Callable[[Answer], Array]:
    return lambda r: r.case.row_precision**-power


def _result(key: str, shape: Shape, meaning: str = "") -> Input:
    return Input(f"posterior {key}", shape, meaning or _said(key), lambda r: getattr(r, key))


_D, _DD, _N, _M, _MM = ("D",), ("D", "D"), ("N",), ("M",), ("M", "M")
_UNSCALED = "in units of the noise variance"

# fmt: off
INPUTS = {
    "Phi": Input("design", ("N", "D"), _said("Phi"), lambda r: r.case.Phi),
    "phi": Input("design", _D, "one training row", lambda r: r.case.Phi[0], "row"),
    "x": Input("design", _N, "inputs, before any basis",
               lambda r: _raw(r.case.x, r.case.Phi), "raw"),
    "t": Input("targets", _N, _said("t"), lambda r: r.case.t),
    "Phi_star": Input("new", ("M", "D"), _said("Phi_star"), lambda r: r.case.Phi_star),
    "phi_star": Input("new", _D, "one new row", lambda r: r.case.Phi_star[0]),
    "x_star": Input("new", _M, "new inputs, before any basis",
                    lambda r: _raw(r.case.x_star, r.case.Phi_star), "raw"),
    "Phi_Phi": Input("gram", _DD, "Phi' Phi", lambda r: r.case.Phi.T @ r.case.Phi),
    "Phi_t": Input("moment", _D, "Phi' t", lambda r: r.case.Phi.T @ r.case.t),
    "N": Input("N", (), "number of rows", lambda r: r.case.N),
    "D": Input("D", (), "number of weights", lambda r: r.case.D),
    "m0": Input("mean", _D, _said("m0"), lambda r: r.case.m0),
    "S0": Input("scale", _DD, _said("S0"), lambda r: r.case.S0, "variance"),
    "prior_variances": Input("scale", _D, "prior variances", _diagonal(-1), "variance"),
    "prior_variance": Input("scale", (), "variance of an isotropic prior", _isotropic(-1),
                            "variance"),
    "prior_sds": Input("scale", _D, "prior sds", _diagonal(-0.5), "sd"),
    "prior_sd": Input("scale", (), "sd of an isotropic prior", _isotropic(-0.5), "sd"),
    "A0": Input("scale", _DD, _said("A0"), lambda r: r.case.A0, "precision"),
    "prior_precisions": Input("scale", _D, "prior precisions", _diagonal(1), "precision"),
    "alpha": Input("scale", (), "precision of an isotropic prior", _isotropic(1), "precision"),
    "V0": Input("scale", _DD, _said("V0"), lambda r: r.case.S0 / _noise_unit(r.case), "unscaled"),
    "V0_inv": Input("scale", _DD, f"prior precision {_UNSCALED}",
                    lambda r: r.case.A0 * _noise_unit(r.case), "penalty"),
    "ridge": Input("scale", (), "ridge penalty, alpha / beta",
                   lambda r: float(r.case.A0.max() * _noise_unit(r.case)), "penalty"),
    "a0": Input("a", (), _said("a0"), lambda r: r.case.a0),
    "b0": Input("b", (), _said("b0"), lambda r: r.case.b0),
    "nu0": Input("a", (), "prior degrees of freedom, 2 a0", lambda r: 2 * (r.case.a0 or 0), "chi"),
    "s2_0": Input("b", (), "prior guess of the noise variance, b0 / a0",
                  lambda r: (r.case.b0 or 0) / (r.case.a0 or 1), "chi"),
    "noise_sd": Input("noise", (), _said("noise_sd"), _noise(0.5), "sd"),
    "noise_variance": Input("noise", (), _said("noise_variance"), _noise(1), "variance"),
    "beta": Input("noise", (), _said("beta"), _noise(-1), "precision"),
    "noise_sds": Input("noise", _N, "noise sd of each row", _each_noise(0.5), "sd"),
    "noise_variances": Input("noise", _N, "noise variance of each row", _each_noise(1), "variance"),
    "noise_precisions": Input("noise", _N, "noise precision of each row", _each_noise(-1),
                              "precision"),
    "noise_cov": Input("noise", ("N", "N"), "diagonal covariance of the noise",
                       lambda r: np.diag(1 / r.case.row_precision), "variance"),
    "m_N": _result("m_N", _D),
    "S_N": _result("S_N", _DD),
    "A": _result("A", _DD),
    "V_N": _result("V_N", _DD),
    "a_N": _result("a_N", ()),
    "b_N": _result("b_N", ()),
}

# Each key is an attribute of Answer.
OUTPUTS = {
    "m_N": Output(_D, _said("m_N")),
    "S_N": Output(_DD, _said("S_N")),
    "A": Output(_DD, _said("A")),
    "V_N": Output(_DD, _said("V_N")),
    "V_N_inv": Output(_DD, f"posterior precision {_UNSCALED}"),
    "weight_var": Output(_D, "posterior variances"),
    "weight_sd": Output(_D, "posterior sds"),
    "intercept": Output((), "posterior mean of the intercept", "intercept"),
    "a_N": Output((), _said("a_N"), "unknown noise"),
    "b_N": Output((), _said("b_N"), "unknown noise"),
    "df": Output((), "degrees of freedom, 2 a_N", "unknown noise"),
    "s2_N": Output((), "estimate of the noise variance, b_N / a_N", "unknown noise"),
    "scale_matrix": Output(_DD, "Student-t scale matrix of the weights", "unknown noise"),
    "weight_scale": Output(_D, "Student-t scales of the weights", "unknown noise"),
    "pred_mean": Output(_M, _said("pred_mean")),
    "pred_var": Output(_M, _said("pred_var"), "noise"),
    "pred_sd": Output(_M, "sd of the noisy t_*", "noise"),
    "pred_cov": Output(_MM, "covariance of the noisy t_*", "noise"),
    "pred_scale": Output(_M, "Student-t scale of t_*", "unknown noise"),
    "pred_scale2": Output(_M, "squared Student-t scale of t_*", "unknown noise"),
    "latent_var": Output(_M, _said("latent_var")),
    "latent_sd": Output(_M, "sd of the noise-free f_*"),
    "latent_cov": Output(_MM, "covariance of the noise-free f_*"),
    "log_evidence": Output((), _said("log_evidence"), "evidence"),
    "neg_log_evidence": Output((), "negative log marginal likelihood", "evidence"),
    "evidence": Output((), "marginal likelihood", "evidence"),
}
# fmt: on


def size(shape: Shape, case: Case, *, slopes: bool = False) -> tuple[int, ...]:
    """A shape in numbers. With `slopes`, the weights are those after the intercept."""
    lengths = {"N": case.N, "D": case.D - slopes, "M": len(case.Phi_star)}
    return tuple(lengths[axis] for axis in shape)


def fits(value: Array, shape: tuple[int, ...]) -> bool:
    """Whether the shapes agree but for axes of length 1, so that a column counts as a vector."""
    return value.squeeze().shape == tuple(length for length in shape if length != 1)


def expected(key: str, answer: Answer, *, slopes: bool = False) -> tuple[Array, Array]:
    """An output's value, and the size of each entry, against which an error is measured.

    No size depends on the units of a weight. A mean is measured against the largest mean in
    units of its sd, so that an entry which happens to lie near zero asks for no extra digits.
    """
    if slopes:
        answer = answer.but(
            m_N=answer.m_N[1:], C=answer.C[1:, 1:], P=np.linalg.inv(answer.C[1:, 1:])
        )
    value = np.asarray(getattr(answer, key), float)
    if key in ("m_N", "intercept", "pred_mean"):
        unit = answer.but(spread=answer.s2_N) if answer.case.noise_variance is None else answer
        variance = unit.latent_var if key == "pred_mean" else unit.weight_var
        sd = np.sqrt(np.abs(variance[0] if key == "intercept" else variance)) + 1e-300
        return value, sd * max(1.0, np.abs(value / sd).max())
    if key.endswith("log_evidence"):
        return value, np.abs(value) + answer.case.N + 1
    if value.ndim == 2:
        root = np.sqrt(np.abs(np.diag(value)))
        return value, np.outer(root, root) + 1e-300
    return value, np.abs(value) + 1e-300


def error(value: Array, key: str, answer: Answer, *, slopes: bool = False) -> float:
    """The largest relative error of `value` as that output; inf for NaN or a wrong shape."""
    with np.errstate(all="ignore"):
        right, scale = expected(key, answer, slopes=slopes)
        if not fits(value, right.shape):
            return np.inf
        value = value.reshape(right.shape)
        largest = float(np.where(value == right, 0.0, np.abs(value - right) / scale).max())
    return np.inf if np.isnan(largest) else largest
