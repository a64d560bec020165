"""Which prior and which noise are in force at each statement."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from conjucheck.derivation.statements import Part, Statement
from conjucheck.derivation.tree import Node
from conjucheck.derivation.world import Noise

if TYPE_CHECKING:
    from conjucheck.derivation.reading import Reading

ZERO_MEAN_PRIOR = re.compile(
    r"(?i)zero[- ]mean(?!\W+(?:\w+\W+){0,2}(?:noise|error))|mean (?:is |of |to )?zero"
    r"|centred|centered|moyenne nulle|centrée|media (?:cero|nul+a)|média (?:zero|nula)"
    r"|mittelwertfrei|mittelwert null|нулев\w+ средн|零均值|均值为[零0]|平均(?:が|を)?(?:ゼロ|0)"
    r"|ゼロ平均|평균이 0"
)
_OF_ISOTROPY = {"alpha", "prior_sd", "prior_variance", "ridge"}
_OF_GENERAL_COV = {"S0", "A0", "V0"}


@dataclass(frozen=True)
class Assumptions:
    zero_mean: bool = False
    isotropic: bool = False
    stated_cov: Node | None = None
    noise: Noise = "equal"

    def __str__(self) -> str:
        kinds = ["zero-mean"] * self.zero_mean + ["isotropic"] * self.isotropic
        prior = f"{' '.join(kinds or ['general'])} prior".replace("general", "Gaussian")
        prior = f"{'an' if prior[0] == 'i' else 'a'} {prior}"
        prior += " of the stated covariance" * bool(self.stated_cov)
        return prior + {"equal": "", "per row": " and noise by row"}.get(
            self.noise, " and correlated noise"
        )


@dataclass(frozen=True)
class Change:
    """What one statement assumes. None leaves a point as it was."""

    statement: Statement
    part: Part
    zero_mean: bool | None = None
    isotropic: bool | None = None
    stated_cov: Node | None = None
    noise: Noise | None = None
    is_declaration: bool = False  # of the whole prior

    def apply(self, old: Assumptions) -> Assumptions:
        new = replace(old, noise=self.noise or old.noise)
        if self.zero_mean is not None:
            new = replace(new, zero_mean=self.zero_mean)
        if self.isotropic is not None:
            new = replace(new, isotropic=self.isotropic, stated_cov=self.stated_cov)
        return new


def timeline(reading: Reading) -> list[Assumptions]:
    """What is stated holds until the next such statement; alpha implies its usual prior."""
    statements = reading.survey.statements
    keys = [{reading.key(name, s.position) for name in s.names} for s in statements]
    in_formula: dict[int, set[str]] = defaultdict(set)
    for statement, found in zip(statements, keys, strict=True):
        in_formula[statement.chain.formula.start] |= found
    changes = sorted(reading.changes, key=lambda change: change.statement.position)
    first_prior = [change for change in changes if change.is_declaration][:1]
    first_noise = [change for change in changes if change.noise][:1]
    state = _unstated(reading, set().union(*keys))
    for change in first_prior + first_noise:
        state = change.apply(state)
    due = defaultdict(list)
    for change in changes:
        if change not in first_prior:
            due[change.statement.position].append(change)

    result = []
    implied_in = None  # the section in which alpha last appeared under a general prior
    for statement, found in zip(statements, keys, strict=True):
        for change in due[statement.position]:
            state = change.apply(state)
        nearby = in_formula[statement.chain.formula.start]
        if nearby & _OF_ISOTROPY and (len(statement.parts) > 1 or len(statement.names) > 1):
            implied_in = statement.section
        elif found & (_OF_GENERAL_COV | {"m0"}) or due[statement.position]:
            implied_in = None
        general = not (state.isotropic or state.stated_cov)
        if general and implied_in == statement.section:
            isotropic = bool(found & _OF_ISOTROPY) or not found & _OF_GENERAL_COV
            zero_mean = state.zero_mean or "m0" not in nearby
            result.append(replace(state, isotropic=isotropic, zero_mean=zero_mean))
        else:
            result.append(state)
    return result


def _unstated(reading: Reading, keys: set[str]) -> Assumptions:
    """The prior of a document that declares none, from the symbols that it uses."""
    isotropic = bool(keys & _OF_ISOTROPY) and not keys & _OF_GENERAL_COV
    has_own_symbol_for_mean = reading.words.notation == "bishop" and not isotropic
    said = bool(ZERO_MEAN_PRIOR.search(reading.document.source.text))
    return Assumptions("m0" not in keys and (said or not has_own_symbol_for_mean), isotropic)
