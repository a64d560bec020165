"""One table of symbols for code, LaTeX and reports."""

from dataclasses import dataclass
from enum import StrEnum

NOTATIONS = ("bishop", "rasmussen", "rasmussen-rows", "statistics")


class Role(StrEnum):
    DATA = "data"
    PRIOR = "prior"
    NOISE = "noise"
    RESULT = "result"


@dataclass(frozen=True)
class Symbol:
    """A quantity of the regression and the ways in which people write it.

    `shape` is in terms of N rows, D weights and M new rows. `bishop` and `rasmussen` are the
    LaTeX of those books, empty where a book has none. `code` lists further names in programs,
    and `latex` further spellings that a derivation can mean in only one way.
    """

    key: str
    role: Role
    meaning: str
    shape: tuple[str, ...]
    bishop: str = ""
    rasmussen: str = ""
    code: tuple[str, ...] = ()
    latex: tuple[str, ...] = ()


_D, _P, _N, _R = Role.DATA, Role.PRIOR, Role.NOISE, Role.RESULT

# fmt: off
_TABLE = (
    Symbol("Phi", _D, "design matrix", ("N", "D"), r"\mathbf{\Phi}", "X",
           ("X", "design", "design_matrix", "features", "X_train", "Phi_train")),
    Symbol("t", _D, "targets", ("N",), r"\mathbf{t}", r"\mathbf{y}",
           ("y", "Y", "targets", "target", "y_train", "t_train", "y_obs")),
    Symbol("Phi_star", _D, "design matrix of new rows", ("M", "D"), r"\mathbf{\Phi}_*", "X_*",
           ("X_star", "X_new", "X_test", "X_pred", "Phi_new", "Phi_test", "Phi_pred", "Xs")),
    Symbol("m0", _P, "prior mean", ("D",), r"\mathbf{m}_0", "",
           ("m_0", "mu0", "mu_0", "w0", "w_0", "prior_mean", "prior_mu", "mu_prior"),
           (r"\mu_0", r"\mu_{prior}")),
    Symbol("S0", _P, "prior covariance", ("D", "D"), r"\mathbf{S}_0", r"\Sigma_p",
           ("S_0", "Sigma0", "Sigma_0", "Sigma_p", "prior_cov", "prior_covariance", "cov0"),
           (r"\Sigma_0", r"\Sigma_{prior}")),
    Symbol("A0", _P, "prior precision", ("D", "D"), "", "",
           ("A_0", "Lambda0", "Lambda_0", "S0_inv", "Sigma0_inv", "prior_precision", "prior_prec"),
           (r"\Lambda_0", "A_0")),
    Symbol("alpha", _P, "precision of a zero-mean isotropic prior", (), r"\alpha", ""),
    Symbol("V0", _P, "prior covariance in units of the noise variance", ("D", "D"), "", "",
           ("V_0", "unscaled_cov")),
    Symbol("a0", _P, "prior shape of the noise variance", (), "", "", ("a_0",)),
    Symbol("b0", _P, "prior scale of the noise variance", (), "", "", ("b_0",)),
    Symbol("beta", _N, "noise precision", (), r"\beta", "", ("noise_precision", "noise_prec")),
    Symbol("noise_sd", _N, "noise standard deviation", (), r"\sigma", r"\sigma_n",
           ("sigma", "sigma_n", "noise_std", "sigma_noise", "sigma_y")),
    Symbol("noise_variance", _N, "noise variance", (), "", "",
           ("sigma2", "sigma_n2", "sigma_sq", "sigma_squared", "noise_var", "s2")),
    Symbol("m_N", _R, "posterior mean", ("D",), r"\mathbf{m}_N", r"\bar{\mathbf{w}}",
           ("mN", "mu_N", "mu", "w_bar", "w_N", "w_map", "mean", "post_mean", "posterior_mean"),
           (r"\mu_{post}", "m_{post}")),
    Symbol("S_N", _R, "posterior covariance", ("D", "D"), r"\mathbf{S}_N", "",
           ("SN", "Sigma_N", "Sigma", "cov", "post_cov", "posterior_cov"),
           (r"\Sigma_{post}", "S_{post}")),
    Symbol("A", _R, "posterior precision", ("D", "D"), r"\mathbf{A}", "A",
           ("A_N", "Lambda_N", "S_N_inv", "precision", "posterior_precision")),
    Symbol("V_N", _R, "posterior covariance in units of the noise variance", ("D", "D"), "", "",
           ("VN",)),
    Symbol("a_N", _R, "posterior shape of the noise variance", (), "", "", ("aN",)),
    Symbol("b_N", _R, "posterior scale of the noise variance", (), "", "", ("bN",)),
    Symbol("pred_mean", _R, "predictive mean", ("M",), "", r"\bar{f}_*",
           ("y_mean", "y_pred", "mu_star", "predictive_mean")),
    Symbol("pred_var", _R, "variance of the noisy t_*", ("M",), r"\sigma_N^2", "",
           ("y_var", "predictive_var", "predictive_variance")),
    Symbol("latent_var", _R, "variance of the noise-free f_*", ("M",), "", "", ("f_var",)),
    Symbol("log_evidence", _R, "log marginal likelihood", (), "", "",
           ("log_marginal_likelihood", "log_marginal", "lml", "log_ml")),
)
# fmt: on

SYMBOLS: dict[str, Symbol] = {symbol.key: symbol for symbol in _TABLE}
