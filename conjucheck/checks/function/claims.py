"""Which quantity each part of a return value claims to be.

A name decides where it can. Where it leaves a choice, the shape and then the value decide, and a
choice that could hide a slip is marked as in doubt.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from conjucheck.checks.function import names
from conjucheck.checks.function.names import Guess
from conjucheck.checks.function.problems import Exercise
from conjucheck.checks.function.quantities import OUTPUTS, Width, error, fits, size
from conjucheck.checks.function.reading import Claim, Reading
from conjucheck.checks.function.subject import Returned
from conjucheck.errors import InputError
from conjucheck.text import printable

_UNNAMED = Guess(
    usual="m_N S_N V_N pred_mean pred_var pred_cov a_N b_N log_evidence intercept "
    "pred_sd pred_scale pred_scale2 scale_matrix weight_sd weight_scale df s2_N",
    rival="A V_N_inv weight_var latent_var latent_sd latent_cov neg_log_evidence evidence",
)
_MAIN = _UNNAMED.usual.split()[:10]  # what an unnamed value that matches nothing is held to
_ALIKE = ({"S_N", "V_N"}, {"pred_var", "pred_sd", "pred_cov", "pred_scale", "pred_scale2"})
_UNDEFINED = "does not exist for the prior and the noise that the function takes"


@dataclass(frozen=True)
class Sorter:
    """Sorts the parts that one call returned."""

    function_name: str
    reading: Reading
    exercise: Exercise
    require: Sequence[str]

    def claims(
        self, parts: Mapping[str, Returned], stated: Mapping[str, str | None]
    ) -> tuple[Claim, ...]:
        """`stated` holds the user's own keys, by path."""
        guesses = {path: self._guess(path, part) for path, part in parts.items()}
        claims: dict[str, Claim] = {}
        for path in sorted(parts, key=lambda p: (p not in stated, not any(guesses[p]))):
            part, taken = parts[path], {claim.key for claim in claims.values() if claim.key}
            claim = Claim(path, printable(part.label or f"result{path}"), None)
            if path in stated:
                claim = self._stated(claim, part, stated[path])
            elif part.blank:
                if not self._possible(guesses[path].usual.split()):
                    continue
                claim = replace(claim, doubt="it is not a number")
            elif any(guesses[path]):
                claim = self._named(claim, part, guesses[path], taken)
            else:
                claim = self._unnamed(claim, part, taken)
            claims[path] = claim
        anchored = bool(stated) or any(any(guesses[path]) and c.key for path, c in claims.items())
        settled = [
            self._settle(claims[p], parts[p], claims, anchored) for p in parts if p in claims
        ]
        absent = [Claim(p, f"result{p}", key) for p, key in stated.items() if p not in parts]
        return (*settled, *absent)

    def available(self, key: str) -> bool:
        """Whether this quantity exists, and follows from what the function is given."""
        case, output = self.exercise.case, OUTPUTS[key]
        if key in ("V_N", "V_N_inv") and case.noise_varies:
            return False
        return {
            "": True,
            "noise": not np.isnan(self.exercise.right.noise_term).any(),
            "unknown noise": case.noise_variance is None,
            "evidence": not case.flat,
            "intercept": case.intercept == 0,
        }[output.needs]

    def _possible(self, keys: Iterable[str]) -> list[str]:
        """The available keys. A function that takes no new rows predicts at rows of its own."""
        predicts = "new" in self.reading.slots
        return [k for k in keys if self.available(k) and (predicts or "M" not in OUTPUTS[k].shape)]

    def _guess(self, path: str, part: Returned) -> Guess:
        guess = names.for_output(self.function_name, loosely=True) if not path else Guess()
        if not self._fitting(guess.usual, part):
            guess = names.for_output(part.label) if part.label else Guess()
        if part.source == "key" and part.label == "A":
            guess = guess._replace(rival="")
        usual = guess.usual.split()
        if self.exercise.case.a0 is None or len(usual) < 2:
            return guess
        # With a prior on the noise, V_N, a covariance and a Student-t scale are three things.
        if usual[0].startswith("V_N"):
            return Guess(usual[0])
        scales = [] if "scale" in usual[0] else [key for key in usual if "scale" in key]
        return Guess(
            " ".join(k for k in usual if k not in scales), " ".join([*scales, guess.rival])
        )

    def _fitting(self, keys: str, part: Returned) -> list[str]:
        """The keys that are available and have the part's shape, in the order of preference."""
        case, family = self.exercise.case, self.reading.family
        found = [
            key
            for key in self._possible(keys.split())
            if fits(part.value, size(OUTPUTS[key].shape, case)) or self._leaves_intercept(key, part)
        ]
        # One matrix, two meanings: V_N is the update's own matrix only when the noise is unknown.
        if case.noise_variance is None:
            first = "scale_matrix" if family.prior is Width.FLAT else "V_N"
            return sorted(found, key=lambda key: key not in (first, "V_N_inv", "m_N", "pred_mean"))
        if self.reading.scales_prior and (part.label or "").startswith("V"):
            return found
        return [key for key in found if not key.startswith("V_N")]

    def _leaves_intercept(self, key: str, part: Returned) -> bool:
        case, shape = self.exercise.case, OUTPUTS[key].shape
        may = "D" in shape and case.intercept == 0 and 0 in case.flat and case.D > 1
        return may and fits(part.value, size(shape, case, slopes=True))

    def _as(self, claim: Claim, part: Returned, key: str | None) -> Claim:
        return replace(claim, key=key, slopes=key is not None and self._leaves_intercept(key, part))

    def _stated(self, claim: Claim, part: Returned, key: str | None) -> Claim:
        if key is not None and not self.available(key):
            raise InputError(f"returns has {key}, the {OUTPUTS[key].meaning}, which {_UNDEFINED}")
        return self._as(claim, part, key)

    def _error(self, part: Returned, key: str) -> float:
        return error(part.value, key, self.exercise.right, slopes=self._leaves_intercept(key, part))

    def _match(self, part: Returned, keys: list[str]) -> str | None:
        best = min(keys, key=lambda key: max(self._error(part, key), 1e-12), default=None)
        return best if best and self._error(part, best) < self.exercise.close else None

    def _named(self, claim: Claim, part: Returned, guess: Guess, taken: set[str]) -> Claim:
        usual, rivals = self._fitting(guess.usual, part), self._fitting(guess.rival, part)
        if self.reading.family.noise == "one" and self.reading.takes_posterior:
            usual, rivals = rivals + usual, []  # it is told no noise, so it can add none
        if key := self._match(part, usual):
            return self._as(claim, part, key)
        if key := self._match(part, rivals):
            return replace(self._as(claim, part, key), instead=next(iter(usual), None))
        if usual or rivals:
            key = min(usual or rivals, key=lambda key: key in taken)
            return self._as(claim, part, key)
        other = self._unnamed(claim, part, taken)
        if part.source == "position" and other.key and self._match(part, [other.key]):
            return other
        # No meaning of the name has this shape. A number may be an input handed back.
        keys = self._possible(guess.usual.split())
        echo = part.value.size == 1 and part.label in {a.name for a in self.reading.arguments}
        if part.source == "key" and part.label in OUTPUTS and not self._possible([part.label]):
            exists = self.available(part.label)
            why = "the function takes no new rows" if exists else f"it {_UNDEFINED}"
            return replace(claim, doubt=why)
        if part.source == "attribute" or echo or not keys:
            return claim
        predicts = "m_N" not in taken and "pred_mean" in taken
        return replace(claim, key=min(keys, key=lambda k: ("M" in OUTPUTS[k].shape) != predicts))

    def _unnamed(self, claim: Claim, part: Returned, taken: set[str]) -> Claim:
        usual, rivals = (self._fitting(keys, part) for keys in _UNNAMED[:2])
        covered = taken.union(*(alike for alike in _ALIKE if alike & taken))
        default = next((key for key in usual if key in _MAIN and key not in covered), None)
        if key := self._match(part, usual):
            return self._as(claim, part, key)
        if key := self._match(part, rivals):
            scale = self.reading.slots.get("scale")
            in_kind = key in ("A", "V_N_inv") and scale and scale.key in ("A0", "V0_inv")
            in_kind = in_kind or (key.startswith("latent") and self.reading.family.noise == "one")
            default = "S_N" if key == "weight_var" else default
            return replace(self._as(claim, part, key), instead=None if in_kind else default)

        value, case = part.value.squeeze(), self.exercise.case
        triangular = value.ndim == 2 and np.triu(value, 1).any() != np.tril(value, -1).any()
        positional = part.source == "position"
        if positional and not triangular and (not part.label or not claim.path or value.ndim):
            if default:
                return self._as(claim, part, default)
            if not part.label or not claim.path:  # a result of no known shape
                free = (key for key in self._possible(_MAIN) if key not in covered)
                key = next((k for k in free if len(OUTPUTS[k].shape) == value.ndim > 0), None)
                if key and not (taken and fits(value, (case.N,))):
                    return replace(claim, key=key)
        beside = fits(value, (case.N,)) or not value.ndim
        if (default and (value.ndim or positional)) or (positional and not beside):
            return replace(claim, doubt="it equals no known quantity", instead=default)
        return claim

    def _settle(
        self, claim: Claim, part: Returned, claims: Mapping[str, Claim], anchored: bool
    ) -> Claim:
        """Raise or lay doubts now that every part is known."""
        keys = {other.key for other in claims.values()}
        if claim.instead in set(self.require) - keys and claim.key not in self.require:
            return self._as(replace(claim, doubt="", instead=None), part, claim.instead)
        if claim.key is None or claim.key in self.require:
            return claim
        if claim.instead and claim.instead not in keys:
            return replace(claim, doubt=f"it may be meant as the {OUTPUTS[claim.instead].meaning}")
        if part.source == "key" and not anchored:
            return replace(claim, doubt="its name is unknown")
        return claim
