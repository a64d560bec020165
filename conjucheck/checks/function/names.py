"""From the name of a parameter or of a returned value to the quantities that it may stand for."""

import re
from typing import NamedTuple

from conjucheck.checks.function.quantities import INPUTS, OUTPUTS
from conjucheck.notation import SYMBOLS


class Guess(NamedTuple):
    """Keys, separated by spaces.

    A function that is right under a `usual` key passes. Under a `rival` it may be right by
    design or by a slip, which only its author knows. A `fallback` applies where the other
    parameters leave no room for the first two.
    """

    usual: str = ""
    rival: str = ""
    fallback: str = ""


# Letters whose meaning depends on the book, by name without underscores.
_LETTERS = {
    "alpha": Guess("alpha", fallback="a0 beta a_N"),
    "beta": Guess("beta noise_precisions", fallback="b0 b_N m_N"),
    "alpha0": Guess("a0 alpha"),
    "beta0": Guess("m0 b0", fallback="beta"),
    "sigma": Guess("noise_sd noise_sds", fallback="prior_sd S0 S_N"),
    "tau": Guess(rival="prior_sd alpha", fallback="beta"),
    "tau2": Guess("prior_variance", fallback="noise_variance"),
    "tau0": Guess(rival="prior_sd alpha A0"),
    "lam": Guess(rival="ridge alpha", fallback="beta"),
    "lam0": Guess("A0 alpha"),
    "ridge": Guess("ridge"),
    "penalty": Guess(rival="ridge alpha"),
    "noise": Guess(rival="noise_sd noise_variance beta"),
    "V0": Guess("S0", "V0"),  # a plain covariance in Murphy's book, unscaled in many others
    "V0inv": Guess("A0", "V0_inv"),
    "A": Guess("A"),
    "VN": Guess("V_N S_N"),
    "P0": Guess(rival="S0 A0"),
    "a": Guess("a0", fallback="a_N"),
    "b": Guess("b0", fallback="b_N"),
    "nu0": Guess("nu0"),
    "x": Guess("Phi", "phi x", "Phi_star"),
    "X": Guess("Phi", fallback="Phi_star"),
    "Phi": Guess("Phi", fallback="Phi_star"),
    "phi": Guess("Phi", "phi", "Phi_star"),
    "H": Guess("Phi"),
    "XtX": Guess("Phi_Phi"),
    "Xty": Guess("Phi_t"),
    "N": Guess("N"),
    "D": Guess("D"),
}
_SAME_LETTER = {
    "lam": "lambda lmbda lamda lamb lmb lbd",
    "lam0": "lambda0 lmbda0 lambdaprior priorlambda",
    "tau2": "tausq tausquared",
    "penalty": "reg l2 regularization regularisation",
    "noise": "noiselevel obsnoise observationnoise",
    "a": "shape",
    "b": "rate",
    "alpha0": "alphaprior prioralpha",
    "beta0": "betaprior priorbeta",
    "nu0": "df0 dof0 priordf",
    "VN": "Vn",
    "XtX": "XTX PhiTPhi PhiPhi gram",
    "Xty": "XTy PhiTt Phit",
    "N": "n nobs nrows",
    "D": "d dim nfeatures",
}
_LETTERS |= {alias: _LETTERS[name] for name, all_ in _SAME_LETTER.items() for alias in all_.split()}

# The words from which longer names are built, by what they say. Case matters for short ones.
_WORDS = {
    "design": "X x Phi phi design features feature inputs input",
    "target": "y Y t T targets target response responses outputs observations labels",
    "mean": "mean means mu m loc location map MAP hat bar estimate",
    "cov": "cov covar covariance Sigma S C V",
    "var": "var variance v",
    "vars": "vars variances",
    "sd": "sd std stdev stddev dev deviation sigma sig s",
    "sds": "sds stds sigmas",
    "scale": "scale",
    "precision": "precision prec Lambda Lam lambda lam A",
    "precisions": "precisions",
    "a": "a alpha shape",
    "b": "b rate",
    "df": "df dof nu",
    "intercept": "intercept bias",
    "squared": "2 sq sqr square squared",
    "inverse": "inv inverse",
    "unscaled": "unscaled",
    "prior": "prior 0 p init initial prev old",
    "posterior": "posterior post N n updated",
    "weights": "w weight weights coef coefs coeffs coefficients theta beta",
    "noise": "noise obs observation eps epsilon e err error lik likelihood meas measurement",
    "new": "star new test query grid",
    "predictive": "pred preds predictive predicted prediction predictions predict",
    "latent": "latent f epistemic",
    "": "vec vector mat matrix train training data of standard observed",
}
_KINDS = {word: kind for kind, words in _WORDS.items() for word in words.split()}
_GREEK = dict(
    zip(
        "\u03b1\u03b2\u03bc\u03c3\u03a3\u03c4\u03bb\u039b\u03c6\u03a6\u03bd\u03b8",
        "alpha beta mu sigma Sigma tau lambda Lambda phi Phi nu theta".split(),  # noqa: SIM905
        strict=True,
    )
)
TABLE = {name: s.key for s in SYMBOLS.values() for name in (*s.code, s.key)}
_EVIDENCE = re.compile(
    r"evidence|marg.*lik|log.*marg|^n?(lml|mll|ll)$|^(neg)?log(ml|z|ev|p|pt|py|prob)$"
)

_PRIOR_SCALES = {
    "cov": "S0 prior_variances prior_variance",
    "var": "prior_variance S0 prior_variances",
    "vars": "prior_variances",
    "sd": "prior_sd prior_sds",
    "sds": "prior_sds",
    "precision": "A0 alpha prior_precisions",
    "precisions": "prior_precisions",
}
_NOISES = {
    "cov": "noise_cov noise_variance",
    "var": "noise_variance noise_variances",
    "vars": "noise_variances",
    "sd": "noise_sd noise_sds",
    "sds": "noise_sds",
    "precision": "beta noise_precisions",
    "precisions": "noise_precisions",
}


def for_input(name: str, docstring: str = "") -> Guess:
    """What a parameter may be; an empty guess if its name is unknown."""
    name = _latin(name)
    guess = _LETTERS.get(name.replace("_", "")) or _built_input(_words(name))
    if not any(guess) and TABLE.get(name, name) in INPUTS:
        guess = Guess(TABLE.get(name, name))
    return _documented(name, docstring, guess) or guess


def _built_input(words: list[str]) -> Guess:
    kinds, spread = _kinds(words), _spread(words)
    if "?" in kinds:
        return Guess()
    if spread and "design" not in kinds:
        return _spread_input(words, kinds, "sd" if spread == "scale" else spread)
    if "design" in kinds:
        if kinds & {"new", "predictive"} or "s" in words:
            return Guess("Phi_star", "x_star")
        return Guess("Phi", "phi x") if kinds <= {"design", "posterior", "noise"} else Guess()
    if "target" in kinds:
        return Guess("t") if kinds <= {"target", "noise"} or words[1:] == ["n"] else Guess()
    for kind, before, after in (("a", "a0", "a_N"), ("b", "b0", "b_N"), ("mean", "m0", "m_N")):
        if kind in kinds or (kind == "mean" and "weights" in kinds):
            if "posterior" in kinds:
                return Guess(after)
            if "prior" in kinds:
                return Guess(before)
            return Guess(before, fallback=after) if kind in kinds else Guess(fallback=after)
    return Guess()


def _spread_input(words: list[str], kinds: set[str], spread: str) -> Guess:
    capital = words[0][0].isupper()
    posterior = {"cov": "S_N V_N", "precision": "A", "sd": "S_N", "var": "S_N"}.get(spread, "")
    if kinds & {"noise", "target"} or ("n" in words and spread in ("sd", "var")):
        return Guess(_NOISES[spread], fallback=posterior if "n" in words else "")
    if "posterior" in kinds:
        return Guess(posterior)
    if "unscaled" in kinds:
        return Guess("V0_inv" if spread == "precision" else "V0")
    if "prior" in kinds or "weights" in kinds:
        if capital and spread in ("cov", "precision"):
            return Guess(_PRIOR_SCALES[spread].split()[0], fallback=posterior)
        # In lower case, sigma_0 is an sd if it is a number and a covariance if it is a matrix.
        matrix = " S0" if spread == "sd" and {"sigma", "s"} & set(words) else ""
        return Guess(_PRIOR_SCALES[spread] + matrix, fallback="s2_0" if spread == "var" else "")
    if spread == "cov" or capital:
        return Guess(_PRIOR_SCALES[spread].split()[0], fallback=posterior)
    return Guess(_NOISES[spread], fallback=f"{_PRIOR_SCALES[spread]} {posterior}")


def _documented(name: str, docstring: str, guess: Guess) -> Guess | None:
    """A line such as "tau: prior standard deviation" settles what a bare letter leaves open."""
    if name.replace("_", "") not in _LETTERS and any(guess):
        return None
    owner = r"(prior|weights?|(?:observation |measurement )?noise)"
    spread = r"(precision|variance|standard deviation|std|sd)\b"
    entry = (
        rf"(?<![\w.])(?-i:{re.escape(name)})`*\s*(?:\([^)\n]*\))?\s*(?::|--?|=|is)\s*"
        r"(?:(?:float|scalar)\b[^\n]*\n\s*|(?:float|scalar)[,.]?\s+)?(?:the |a |known )*"
    )
    if found := re.search(rf"{entry}{owner} {spread}", docstring, re.I):
        whose, what = found.groups()
    elif found := re.search(rf"{entry}{spread} of (?:the )?(?:Gaussian )?{owner}", docstring, re.I):
        what, whose = found.groups()
    else:
        return None
    kind = _KINDS[what.lower().split()[-1]]
    return Guess((_NOISES if whose.lower().endswith("noise") else _PRIOR_SCALES)[kind])


def for_output(name: str, *, loosely: bool = False) -> Guess:
    """What a returned value may be. Read `loosely`, a name may hold other words, such as a verb."""
    name = _latin(name)
    bare = name.replace("_", "")
    if _EVIDENCE.search(bare.lower()):
        if re.search(r"^n(ll|lml|mll)|neg", bare.lower()):
            return Guess("neg_log_evidence")
        return Guess("log_evidence" if "log" in bare.lower() else "log_evidence evidence")
    if name in OUTPUTS and name not in ("S_N", "V_N", "A", "pred_var", "latent_var"):
        return Guess(name)
    words = _words(name, split=not loosely)
    kinds, spread = _kinds(words), _spread(words)
    if ("?" in kinds and not loosely) or kinds & {"prior", "noise", "design"}:
        return Guess(TABLE[name]) if TABLE.get(name) in OUTPUTS else Guess()
    if "intercept" in kinds:
        return Guess() if spread else Guess("intercept")
    of_weights = not kinds & {"predictive", "target", "latent"}
    of_new_rows = not of_weights or not kinds & {"posterior", "weights"}
    if spread:
        return _spread_output(words, kinds, spread, of_weights, of_new_rows)
    for kind, key in (("a", "a_N"), ("b", "b_N"), ("df", "df")):
        if kind in kinds:
            return Guess(key)
    if "mean" in kinds or (not loosely and kinds & {"weights", "predictive", "target", "latent"}):
        scale = " b_N" if "beta" in words and "mean" not in kinds else ""
        return Guess(("m_N" + scale) * of_weights + " pred_mean" * (of_new_rows or "mean" in kinds))
    return Guess()


def _spread_output(
    words: list[str], kinds: set[str], spread: str, of_weights: bool, of_new_rows: bool
) -> Guess:
    if spread.startswith("precision"):
        if "unscaled" in kinds or "V" in words:
            return Guess("V_N_inv A")
        return Guess("A V_N_inv", "S_N" if words == ["A"] else "")
    # A plain sigma or s is an sd to some and a covariance matrix to others.
    letter = bool({"sigma", "sig", "s"} & set(words))
    weights, noisy, latent = {
        "cov": ("S_N V_N scale_matrix", "pred_cov pred_var", "latent_cov latent_var"),
        "var": ("weight_var S_N V_N s2_N", "pred_var pred_cov", "latent_var latent_cov"),
        "sd": (
            "weight_sd weight_scale" + " S_N V_N" * letter,
            "pred_sd pred_scale" + " pred_cov" * letter,
            "latent_sd" + " latent_cov" * letter,
        ),
        "scale": ("weight_scale scale_matrix weight_sd b_N", "pred_scale pred_scale2 pred_sd", ""),
    }[spread.removesuffix("s")]
    if "unscaled" in kinds or ("V" in words and of_weights):
        return Guess("V_N S_N")
    if "latent" in kinds:
        return Guess(latent)
    if not of_weights:
        return Guess(noisy, "pred_var" if letter and spread == "sd" else "")
    if not of_new_rows:
        return Guess(weights)
    return Guess(f"{weights} {noisy}", latent + " pred_var" * letter)


def _latin(name: str) -> str:
    return "".join(f"_{_GREEK[c]}_" if c in _GREEK else c for c in name).strip("_")


def _words(name: str, *, split: bool = True) -> list[str]:
    """Split "SigmaN_inv" into Sigma, N and inv, and "Xtest" into X and test."""
    words = []
    for chunk in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d", name):
        splits = ([chunk[:i], chunk[i:]] for i in range(len(chunk) - 1, 0, -1) if split)
        options = [[chunk], *([[chunk.lower()]] if len(chunk) > 1 else []), *splits]
        words += next((o for o in options if all(word in _KINDS for word in o)), [chunk])
    return words


def _kinds(words: list[str]) -> set[str]:
    return {_KINDS.get(word, "?") for word in words} - {""} or {"?"}


def _spread(words: list[str]) -> str:
    """The measure of spread that the words name, after "squared" and "inverse"; else ""."""
    kinds = _kinds(words)
    spread = next((kind for kind in (*_NOISES, "scale") if kind in kinds), "")
    if words[1:] == ["s"] and kinds & {"mean", "latent"}:  # mu_s: the s is a star
        return ""
    if "squared" in kinds and spread == "sd":
        spread = "var"
    if "inverse" in kinds:
        spread = {"cov": "precision", "var": "precision", "precision": "cov"}.get(spread, "")
        return spread or ("precision" if "sigma" in words else "")
    return spread
