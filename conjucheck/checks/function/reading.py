"""One way to read a function: what each parameter is given, and what each result is held to."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Any, Literal

import numpy as np

from conjucheck.checks.function.names import Guess
from conjucheck.checks.function.problems import Family
from conjucheck.checks.function.quantities import INPUTS, OUTPUTS, Input, Width
from conjucheck.checks.mistakes.answer import Answer
from conjucheck.checks.mistakes.case import Case

TRANSPOSED, COLUMN, ROW, NO_ONES = ".T", "[:, None]", "[None]", "[:, 1:]"
LAYOUTS = {
    "": "",
    TRANSPOSED: ", one column for each point",
    COLUMN: ", as a column",
    ROW: ", as a matrix of one row",
    NO_ONES: ", without the column of ones",
}
_VECTORS = ("t", "m0", "m_N", "phi", "phi_star")
_DESIGNS = ("Phi", "Phi_star")
_UNSCALED = {"S0": "V0", "A0": "V0_inv"}
_MOST_ROWS_SQUARED = 5_000


@dataclass(frozen=True)
class Argument:
    name: str
    key: str
    layout: str = ""
    standing: Literal["stated", "usual", "rival", "fallback"] = "stated"
    doubt: str = ""  # why a pass under this reading would be a guess

    @property
    def input(self) -> Input:
        return INPUTS[self.key]

    @property
    def spelling(self) -> str:
        return self.key + self.layout


@dataclass(frozen=True)
class Claim:
    """A part of the return value, and the quantity to which it is held."""

    path: str  # such as "[0]" or "['m_N']"
    name: str
    key: str | None  # None if it is not checked
    slopes: bool = False  # it leaves out the intercept
    doubt: str = ""
    instead: str | None = None  # the key that its name suggests, where that is another


@dataclass(frozen=True)
class Reading:
    arguments: tuple[Argument, ...]
    intercept: bool = False  # the function fits a flat intercept and is not told of it
    claims: tuple[Claim, ...] = ()

    @cached_property
    def slots(self) -> dict[str, Argument]:
        return {argument.input.slot: argument for argument in reversed(self.arguments)}

    @cached_property
    def keys(self) -> set[str]:
        return {argument.key for argument in self.arguments}

    @property
    def checked(self) -> tuple[Claim, ...]:
        return tuple(claim for claim in self.claims if claim.key)

    @property
    def doubtful(self) -> bool:
        return any(a.doubt for a in self.arguments) or any(claim.doubt for claim in self.claims)

    @property
    def takes_posterior(self) -> bool:
        return any(slot.startswith("posterior") for slot in self.slots)

    @property
    def scales_prior(self) -> bool:
        """Whether the prior is given relative to the noise, as a ridge penalty is."""
        return "scale" in self.slots and self.slots["scale"].input.form in ("unscaled", "penalty")

    @cached_property
    def family(self) -> Family:
        slots, keys = self.slots, self.keys
        prior = Width.DENSE if self.takes_posterior else Width.FLAT
        if "scale" in slots:
            prior = min(a.input.width for a in self.arguments if a.input.slot == "scale")
        noise: Literal["known", "each row", "one", "unknown"] = "one"
        if "noise" in slots:
            noise = "each row" if slots["noise"].input.shape else "known"
        elif "a" in slots or keys & {"a_N", "b_N"} or prior is Width.FLAT:
            noise = "unknown"
        return Family(
            prior=prior,
            zero_mean="mean" not in slots and ("scale" in slots or not self.takes_posterior),
            noise=noise,
            ones=self.intercept or any(a.layout == NO_ONES for a in self.arguments),
            flat=(0,) if self.intercept else (),
            N=1 if "phi" in keys else None,
            D=1 + self.intercept if keys & {"x", "x_star"} else None,
            M=1 if "phi_star" in keys else None,
        )

    def values(self, right: Answer) -> dict[str, Any]:
        """The keyword arguments of a call on this problem."""
        with np.errstate(divide="ignore"):
            return {argument.name: self._value(argument, right) for argument in self.arguments}

    def _value(self, argument: Argument, right: Answer) -> Any:
        value, shape = argument.input.value(right), argument.input.shape
        if argument.key == "t" and "phi" in self.keys:
            return float(value[0])
        if argument.key == "D":
            return value - self.intercept
        if not isinstance(value, np.ndarray):
            return value
        if self.intercept and shape:
            value = value[tuple(slice(axis == "D", None) for axis in shape)]
        if argument.layout == NO_ONES:
            return value[..., 1:]
        return {"": value, TRANSPOSED: value.T, COLUMN: value[..., None], ROW: value[None]}[
            argument.layout
        ]

    def complaint(self, has_problem: bool) -> str:
        """Why these arguments describe no regression; "" if they do.

        With a problem of the user's, whatever is not an argument may be fixed inside.
        """
        slots, keys = self.slots.keys(), self.keys
        guessed = any(a.standing == "fallback" and a.key in OUTPUTS for a in self.arguments)
        # S_N may be a name for V_N, but only where the noise is unknown.
        unscaled = any(
            a.key == "V_N" and a.standing != "stated" and "V" not in a.name for a in self.arguments
        )
        posterior, prior = self.takes_posterior, bool(slots & {"mean", "scale", "a"})
        always = {
            "a posterior beside the data": guessed and "targets" in slots,
            "a prior mean, but no targets": "mean" in slots and not slots & {"targets", "moment"},
            "only one of a0 and b0": ("a" in slots) != ("b" in slots),
            "both a known noise and a distribution of the noise": "noise" in slots
            and ("a" in slots or keys & {"a_N", "b_N"} or unscaled),
            "a prior in units of a noise that differs from row to row": self.scales_prior
            and self.family.noise == "each row",
        }
        alone = {
            "no design matrix": not slots & {"design", "gram"} and (prior or not posterior),
            "a posterior, but no new rows": posterior and not slots & {"new", "targets"},
            "a posterior and data, but no prior": posterior and "targets" in slots and not prior,
            "part of a prior, but not its covariance or precision": prior and "scale" not in slots,
        }
        rules = always if has_problem else alone | always
        return next((f"it takes {what}" for what, broken in rules.items() if broken), "")

    def misfit(self, own: Case | None) -> str:
        """Why the user's problem cannot be put into these arguments; "" if it can."""
        reasons = (self._misfit(argument, own) for argument in self.arguments) if own else ()
        return next(filter(None, reasons), "")

    def _misfit(self, argument: Argument, own: Case) -> str:
        key, slot, is_known = argument.key, argument.input.slot, own.noise_variance is not None
        if slot == "noise" and not is_known:
            lack = "its noise is unknown"
        elif (slot in ("a", "b") and own.a0 is None) or (key in ("a_N", "b_N") and is_known):
            lack = "its prior is not normal-inverse-gamma"
        elif slot == "scale" and argument.input.width < Width.of(own):
            lack = f"its prior is {Width.of(own).name.lower()}"
        elif key == "alpha" and "mean" not in self.slots and own.m0.any():
            lack = "its prior mean is not zero"
        elif key in ("S0", "V0") and len(own.flat) > self.intercept:
            lack = "a flat prior has no covariance"
        elif own.noise_varies and (
            self.scales_prior or (slot == "noise" and not argument.input.shape)
        ):
            lack = "its noise differs from row to row"
        elif key == "phi" and own.N != 1:
            lack = "it has several rows"
        elif key == "noise_cov" and own.N > _MOST_ROWS_SQUARED:
            lack = f"it has more than {_MOST_ROWS_SQUARED:,} rows"
        elif key in ("x", "x_star") and getattr(own, key) is None and own.D > 1:
            lack = f"it has no {key}; see Problem.from_basis"
        elif argument.layout == NO_ONES and own.intercept != 0:
            lack = "its first column is not all ones"
        else:
            return ""
        return (
            f"{argument.name} is the {argument.input.meaning}, "
            f"which the problem cannot supply: {lack}"
        )

    def with_argument(self, old: Argument, new: Argument) -> Reading:
        return replace(self, arguments=tuple(new if a is old else a for a in self.arguments))

    def layouts(self) -> Iterator[Reading]:
        """The same quantities in the other arrangements in which people expect them."""
        free = [a for a in self.arguments if a.standing != "stated"]
        vectors = [a.name for a in free if a.key in _VECTORS]
        designs = [a.name for a in free if a.key in _DESIGNS]
        # A lower-case name may stand for one new point.
        points = [a.name for a in free if a.key == "Phi_star" and a.name[0].islower()]
        as_columns = dict.fromkeys(map(tuple, ([], *([name] for name in vectors), vectors)))
        as_designs = ("", TRANSPOSED, NO_ONES) if designs else ("",)
        as_points = (None, "", COLUMN, ROW) if points else (None,)
        for design, point, columns in product(as_designs, as_points, as_columns):
            if not (design or point is not None or columns):
                continue
            arguments = []
            for argument in self.arguments:
                if argument.name in points and point is not None:
                    layout = NO_ONES if design == NO_ONES else point
                    argument = replace(argument, key="phi_star", layout=layout)
                elif argument.name in designs:
                    argument = replace(argument, layout=design)
                elif argument.name in columns:
                    argument = replace(argument, layout=COLUMN)
                arguments.append(argument)
            yield replace(self, arguments=tuple(arguments))


def readings(
    stated: Mapping[str, Argument],
    guesses: Mapping[str, Guess],
    optional: set[str],
    intercept: bool,
    own: Case | None,
) -> tuple[list[Reading], str]:
    """The most plausible readings of the parameters, or none and the reason.

    A reading is the more plausible the fewer things it passes twice, the fewer parameters it
    leaves at their defaults, and the fewer fallbacks it needs.
    """
    choices: list[list[Argument | None]] = [[argument] for argument in stated.values()]
    for name, guess in guesses.items():
        choices.append([*_arguments(name, guess), *([None] if name in optional else [])])
    ranked: dict[tuple[int, ...], list[Reading]] = {}
    complaint = ""
    for choice in product(*choices):
        reading = Reading(tuple(filter(None, choice)), intercept)
        if "a" in reading.slots:  # beside a prior on the noise, a matrix is in units of the noise
            unscaled = (replace(a, key=_UNSCALED.get(a.key, a.key)) for a in reading.arguments)
            reading = Reading(tuple(unscaled), intercept)
        if why_not := reading.complaint(own is not None):
            complaint = complaint or why_not
            continue
        fallbacks = [a for a in reading.arguments if a.standing == "fallback"]
        rank = (
            len(reading.arguments) - len(reading.slots),
            choice.count(None) + 2 * sum(a.name in optional for a in fallbacks),
            len(fallbacks),
        )
        ranked.setdefault(rank, []).append(reading)
    if not ranked:
        return [], complaint
    best = ranked[min(ranked)]
    # Of two optional ways to say one thing, such as S0=None and alpha=1, only the first is used.
    best = [r for r in best if _names(r) == _names(best[0])]
    fitting = [reading for reading in best if not reading.misfit(own)]
    return [_with_doubts(reading, fitting, own) for reading in fitting], best[0].misfit(own)


def _arguments(name: str, guess: Guess) -> Iterator[Argument]:
    yield from (Argument(name, key, standing="usual") for key in guess.usual.split())
    yield from (Argument(name, key, standing="rival") for key in guess.rival.split())
    yield from (Argument(name, key, standing="fallback") for key in guess.fallback.split())


def _names(reading: Reading) -> list[str]:
    return [argument.name for argument in reading.arguments]


def _with_doubts(reading: Reading, all_: list[Reading], own: Case | None) -> Reading:
    """Mark each argument that rests on no convention and could as well be something else."""
    noise_matters = "noise" in reading.slots or (own is not None and own.noise_variance is not None)
    same = {} if noise_matters else {"penalty": "precision", "unscaled": "variance"}

    def sense(argument: Argument) -> tuple[str, str]:
        return argument.input.slot, same.get(argument.input.form, argument.input.form)

    arguments = []
    for place, argument in enumerate(reading.arguments):
        others = {r.arguments[place].input.meaning: r.arguments[place] for r in all_}
        rivals = [meaning for meaning, other in others.items() if sense(other) != sense(argument)]
        settled = own is not None and argument.input.form == "raw"
        if rivals and argument.standing in ("rival", "fallback") and not settled:
            argument = replace(argument, doubt=f"the name may also mean the {rivals[0]}")
        arguments.append(argument)
    return replace(reading, arguments=tuple(arguments))
