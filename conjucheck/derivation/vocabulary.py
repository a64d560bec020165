"""What a document's symbols mean before any of its own declarations and definitions."""

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

from conjucheck.derivation.grammar import parse_latex
from conjucheck.derivation.statements import Head
from conjucheck.derivation.survey import ESTIMATES, Survey
from conjucheck.derivation.tree import Name, Node, NotUnderstood, quantity, symbol
from conjucheck.derivation.world import PREDICTIONS, QUANTITIES
from conjucheck.errors import InputError, did_you_mean
from conjucheck.notation import SYMBOLS

NEW = {"*", "new", "test", "pred", "0"}  # subscripts of a new row
INDEX = re.compile(r"([a-zN])([+-]\d)?|(\d)")
ROW_SET = re.compile(r"(-|<|\\leq?|1:|1,?(?:\\l?dots|\.\.\.?),?)?(\(?[a-zN](?:[+-]\d)?\)?|\d)")
SCALES = {"alpha", "beta", "noise_sd", "noise_variance", "prior_sd", "ridge"}
POSTERIORS = {
    "m": "m_N", r"\mu": "m_N", "S": "S_N", r"\Sigma": "S_N", "V": "S_N", "P": "S_N", "A": "A",
    r"\Lambda": "A",
}  # fmt: skip

# Habits that no book fixes. Each is tried in turn, and an author's own definition may replace it.
_HABITS = {
    r"\mu m \mu_w m_w \mu_\theta \mu_\beta \mu_p \mu_* \bar\mu": "m_N m0 pred_mean",
    r"\Sigma S \Sigma_w S_w \Sigma_\theta \Sigma_\beta V": "S_N S0",
    r"\Lambda": "A A0",
    "V_0": "V0 S0",
    "V_N V_n": "V_N S_N",
    r"\lambda": "ridge alpha",
    r"\tau": "prior_sd beta alpha",
    r"\sigma_p \sigma_w \sigma_0 \sigma_\theta \sigma_\beta": "prior_sd",
    r"\sigma_y \sigma_\epsilon \sigma_e \sigma_{noise}": "noise_sd",
    r"\sigma_*": "pred_sd latent_sd",
    r"\mu_* m_* \hat{y}_* \bar{y}_* \hat{f}_*": "pred_mean",
    r"\Sigma_*": "latent_var pred_var",
    "C": "evidence_cov",
    "K": "kernel gram weights",
    "k_* K_*": "kernel_star",
    "k_{**} K_{**}": "kernel_star_star",
    r"\beta_{ML}": "beta_ML",
    r"\sigma_{ML} \sigma_{MLE} \hat\sigma": "sd_ML",
    "E_D": "data_error",
    "E_W": "weight_error",
    "a_0": "a0",
    "b_0": "b0",
    "a_N a_n": "a_N",
    "b_N b_n": "b_N",
}
_quantity = cache(quantity)
_SIZES = "NnMDdpKkmP"
_WEIGHT_LETTERS = ("w", r"\theta", r"\beta", r"\omega", "W", "b")
_BOOKS = {
    "bishop": "Bishop's notation",
    "rasmussen": "Rasmussen and Williams's notation",
    "rasmussen-rows": "Rasmussen and Williams's notation",
    "statistics": "the notation of statistics",
}


@dataclass(frozen=True)
class Choice:
    """A point on which a document can be read in several ways, the likeliest first."""

    options: Sequence[object]
    about: frozenset[Name]  # it can matter only to a step with one of these; empty for any step
    cost: int  # a departure from the first option must put more statements than this right


@dataclass
class Choices:
    """Answers each question from `picks`, or else with its first option, and notes the question."""

    picks: Mapping[Hashable, int] = field(default_factory=dict)
    asked: dict[Hashable, Choice] = field(default_factory=dict)

    def pick[T](
        self, key: Hashable, options: Sequence[T], about: Iterable[Name] = (), cost: int = 0
    ) -> T:
        if len(options) > 1 and key not in self.asked:
            self.asked[key] = Choice(options, frozenset(about), cost)
        return options[min(self.picks.get(key, 0), len(options) - 1)]


@cache
def _table() -> dict[Name, str]:
    """The notation table by symbol. It writes a variance as sigma^2, so that symbol is an sd."""
    table = {}
    for entry in SYMBOLS.values():
        for latex in filter(None, (entry.bishop, entry.rasmussen, *entry.latex)):
            head = Head.of(parse_latex(latex))
            assert head
            table[head.name] = entry.key.replace("_var", "_sd") if head.exponent == 2 else entry.key
    return table


@cache
def _habits() -> dict[Name, list[str]]:
    habits: dict[Name, list[str]] = {}
    for spellings, keys in _HABITS.items():
        habits |= {parse_latex(latex).name: keys.split() for latex in spellings.split()}
    return habits


def user_symbols(symbols: Mapping[str, str]) -> dict[Head, str]:
    """Check the option that maps further symbols to quantities."""
    known = sorted((QUANTITIES.keys() | PREDICTIONS.keys()) - {"pi"})
    heads = {}
    for latex, key in symbols.items():
        try:
            head = Head.of(parse_latex(latex))
        except NotUnderstood:
            head = None
        if head is None:
            raise InputError(rf"symbols: expected one LaTeX symbol such as \Lambda_0, got {latex}.")
        if key not in known:
            raise InputError(
                f"symbols: expected {latex} to mean one of {', '.join(known)}, got {key!r}."
                + did_you_mean(str(key), known)
            )
        heads[head] = key
    return heads


class Vocabulary:
    """The notation table, as one reading of a document applies it."""

    def __init__(
        self, survey: Survey, choices: Choices, notation: str | None, mapped: Mapping[Head, str]
    ) -> None:
        self.survey, self._pick = survey, choices.pick
        self.mapped = {head.name: head.solved(quantity(key)) for head, key in mapped.items()}
        letters = {key: head.name.base for head, key in mapped.items() if not head.name.sub}
        self.weight = letters.get("w") or self._weight_letter(notation)
        self.notation = notation or self._book()
        self.designs = {"X", r"\Phi", letters.get("Phi") or self._design_letter()}
        self.columns = {base: self._in_columns(base, notation) for base in sorted(self.designs)}
        self.row_vectors = self._pick("x as rows", (False, True), self._with_base("x"), cost=1)
        may_be_single = not (
            survey.transposes > 1
            or survey.bold
            or self._with_base(*self.designs, "I", "S", r"\phi", r"\Sigma")
        )
        self.single_weight = may_be_single and self._pick(
            "one weight", (False, True), cost=survey.transposes
        )
        self.families = self._families(letters)
        self.rows_letter = letters.get("rows") or self._rows_letter()
        self.guesses: set[Name] = set()
        self.keys = {name: key for name in (self.w.name, *survey.names) if (key := self._key(name))}
        self.keys |= {head.name: key for head, key in mapped.items()}

    def _with_base(self, *bases: str) -> list[Name]:
        return [name for name in self.survey.names if name.base in bases]

    def _weight_letter(self, notation: str | None) -> str:
        votes = self.survey.weight_votes
        letters = [b for b in _WEIGHT_LETTERS if votes[b] or (b == "w" and self._with_base("w"))]
        if notation == "statistics" and r"\beta" in letters:
            return r"\beta"
        is_precision = notation or (self._with_base("w") and not self.survey.fits["X", r"\beta"])
        letters = [b for b in letters if not (b == r"\beta" and is_precision)] or ["w"]
        return self._pick("weights", sorted(letters, key=lambda b: -votes[b] * (b not in "Wb")))

    def _design_letter(self) -> str:
        if self._with_base("X", r"\Phi"):
            return "X"
        fits = [a for (a, w), _ in self.survey.fits.most_common() if w == self.weight]
        return next((letter for letter in fits if Name(letter).is_capital), "X")

    def _book(self) -> str:
        if self.weight == r"\beta":
            return "statistics"
        table = _table()
        bishop = {Name(r"\beta"), Name(r"\alpha"), Name("t")}
        bishop |= {name for name in table if name.base in ("m", "S")}
        rasmussen = {Name(r"\sigma", "n"), Name(r"\Sigma", "p"), Name("w", accent=r"\bar")}
        found = [len(book & self.survey.names.keys()) for book in (bishop, rasmussen)]
        return "bishop" if found[0] > found[1] else "rasmussen-rows" if found[1] else ""

    def _in_columns(self, base: str, notation: str | None) -> bool:
        if notation:
            return notation == "rasmussen"
        match self.survey.shapes.get(Name(base)):
            case ("N" | "n", "D" | "d" | "M" | "p" | "K" | "k"):
                return False
            case ("D" | "d" | "M" | "p" | "K" | "k", "N" | "n"):
                return True
        if not (names := self._with_base(base)):
            return False
        unusual = self.notation in ("bishop", "statistics")
        return self._pick(("columns", base), (False, True), names, cost=int(unusual))

    def _families(self, letters: Mapping[str, str]) -> dict[str, str]:
        """The letters that stand for one value in each row."""
        families = {"x": "input", r"\phi": "input", "f": "latent", r"\epsilon": "noise"}
        families |= dict.fromkeys(("t", "y", "Y", "T", letters.get("t", "t")), "target")
        if self._with_base("t") and (ys := self._with_base("y")):
            families["y"] = self._pick("y", ("target", "latent"), ys)
        return families | {r"\mathcal{D}": "data"}

    def _rows_letter(self) -> str:
        """The letter that counts rows. Other size letters count weights, except a spare n."""
        votes = Counter(self.survey.sum_limits)
        for name, shape in self.survey.shapes.items():
            if self.families.get(name.base) == "target" and not name.sub:
                votes[shape[0]] += 1
        present = [c for c in "NnmM" if Name(c) in self.survey.names and (c in "Nn" or votes[c])]
        ranked = sorted(present, key=lambda c: -votes[c]) or ["N"]
        return self._pick("rows", ranked, map(Name, ranked))

    def _key(self, name: Name) -> str | None:
        base, sub, accent = name
        if name in self.mapped:
            return None
        if base == self.weight:
            if not (sub or accent):
                return "w"
            if sub in ESTIMATES or (accent == r"\bar" and not sub):
                return ESTIMATES.get(sub, "m_N")
            return self._guess(name, ["estimate"]) if sub in ("*", "", "ridge", "Ridge") else None
        if base in self.designs and not accent and sub in NEW | {"", "train"}:
            return "Phi_star" if sub in NEW else "Phi"
        if base in self.designs and accent == r"\tilde" and not sub:
            return self._guess(name, ["Phi_star", "Phi"])
        if name == Name(r"\pi"):
            return "pi"
        if name in _table() and base not in self.families.keys() - {"f"}:
            return _table()[name]
        habits = _habits().get(name, [])
        if name == Name(base) and base in _SIZES and name not in self.survey.bold:
            if base == self.rows_letter or (base == "n" and self.rows_letter == "N"):
                return "rows"
            if base in "NMDd" and name not in self.survey.equations:
                sizes = ("weights", "degree") if self._has_one_more(name) else ("weights",)
                return self._pick(("size", base), sizes, [name])
            habits = habits if self.survey.is_algebraic(name) else [*habits, "weights"]
        if base == r"\sigma" and sub in ("N+1", "N-1"):
            return "after"
        if base in POSTERIORS and not accent and INDEX.fullmatch(sub.lstrip("-")) and not habits:
            if sub[0] in "Nn" and base != "P":
                return "after"
            habits = ["after"]
        return self._guess(name, habits)

    def _has_one_more(self, size: Name) -> bool:
        """Tell whether the text writes M + 1, as it does if M leaves out the intercept."""
        written = re.compile(rf"{size.base} ?\+ ?1|= ?0}}\^{{?{size.base}(?! ?-)")
        return any(written.search(p.latex) for s in self.survey.statements for p in s.parts)

    def _guess(self, name: Name, keys: Sequence[str]) -> str | None:
        if not keys:
            return None
        self.guesses.add(name)
        return self._pick(("habit", name), [*dict.fromkeys(keys), None], [name])

    def family(self, name: Name) -> str | None:
        """Tell which kind of row-by-row quantity this is, if its subscript selects rows."""
        base, sub, accent = name
        if base in self.designs or base == r"\mathcal{X}":
            return "design" if sub and ROW_SET.fullmatch(sub) else None
        selects = sub in NEW | {"", "'", "train"} or ROW_SET.fullmatch(sub)
        if not selects or accent not in ("", r"\tilde", r"\hat" if base == "x" else ""):
            return None
        return None if name in self.survey.transformed else self.families.get(base)

    def size_key(self, letter: str) -> str:
        """What the subscript of an identity counts, if that is certain."""
        if letter == self.rows_letter and Name(letter) in self.survey.names:
            return "rows"
        return "weights" if letter in ("M", "D", "d", "p") else ""

    def knows(self, name: Name) -> bool:
        return name in self.keys or name.base == "I" or self.family(name) is not None

    def meaning(self, name: Name) -> Node | None:
        key = self.keys.get(name)
        if key is None or key == "after":
            return None
        meaning = self.mapped.get(name) or _quantity(key)
        if key.startswith("Phi") and self.columns.get(name.base):
            return Node("transpose", (meaning,))
        return meaning

    def spelling(self, key: str, default: str) -> str:
        return next((str(name) for name, found in self.keys.items() if found == key), default)

    def describe(self, is_used: Callable[[Name], bool]) -> list[str]:
        parts = [_BOOKS.get(self.notation, "common notation"), f"weights {self.weight}"]
        for base, columns in self.columns.items():
            if is_used(Name(base)):
                parts.append(f"inputs as {'columns' if columns else 'rows'} of {base}")
        parts += ["each x a row vector"] * self.row_vectors + ["one weight"] * self.single_weight
        data = self.survey.conditions & {Name("D")}
        for name, key in self.keys.items():
            telling = (
                name in self.guesses or name in self.mapped or key in ("rows", "weights", "degree")
            )
            is_index = name == Name("n") and self.rows_letter != "n"
            if telling and is_used(name) and key != "after" and not is_index and name not in data:
                parts.append(f"{name} the {describe_quantity(key)}")
        return parts

    @property
    def w(self) -> Node:
        return symbol(Name(self.weight))


def describe_quantity(key: str) -> str:
    others = {
        "rows": "number of rows",
        "weights": "number of weights",
        "degree": "number of weights less one",
        "w_ML": "least-squares estimate",
        "estimate": "posterior mean or least-squares estimate",
        "ridge": "prior precision times the noise variance",
        "evidence_cov": "covariance of the targets",
        "kernel": "prior covariance of f",
        "kernel_star": "prior covariance of f and f_*",
        "kernel_star_star": "prior variance of f_*",
        "gram": "Gram matrix",
    }
    return SYMBOLS[key].meaning if key in SYMBOLS else others.get(key, key.replace("_", " "))
