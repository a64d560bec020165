"""The options of a check, validated, and written back in the form in which the user gives them."""

from __future__ import annotations

import shlex
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from conjucheck.checks.function import names
from conjucheck.checks.function.quantities import INPUTS, OUTPUTS
from conjucheck.checks.function.reading import LAYOUTS, Argument, Reading
from conjucheck.checks.function.subject import Returned, Subject
from conjucheck.errors import InputError, did_you_mean

type Inputs = Mapping[str, str | None] | Sequence[str | None]
type Returns = Mapping[Any, Any] | Sequence[str | None] | str
type Keys = Mapping[str, Any]

SKIP = "none"  # None, on the command line


@dataclass(frozen=True)
class Request:
    inputs: Mapping[str, str | None] = field(default_factory=dict)
    returns: Mapping[Any, str | None] | tuple[str | None, ...] = ()
    require: tuple[str, ...] = ()
    intercept: bool = False
    seed: int = 0
    spec: str | None = None  # FILE.py:NAME, if the check came from the command line

    @classmethod
    def of(
        cls,
        subject: Subject,
        inputs: Inputs | None,
        returns: Returns | None,
        require: Iterable[str],
        intercept: bool,
        seed: int | None,
        spec: str | None,
    ) -> Request:
        seed = 0 if seed is None else seed
        if not hasattr(seed, "__index__") or seed < 0:
            raise InputError(f"seed must be a whole number from 0 up, got {seed!r}")
        required = tuple(_key("require", key, OUTPUTS) for key in _listed("require", require))
        fits_one = subject.parameters.get("fit_intercept")
        intercept = intercept or (fits_one is not None and fits_one.default is True)
        return cls(
            _inputs(subject, inputs), _returns(returns), required, intercept, int(seed), spec
        )

    def arguments(self) -> dict[str, Argument]:
        return {name: _argument(name, text) for name, text in self.inputs.items() if text}

    def claims(self, parts: Mapping[str, Returned]) -> dict[str, str | None]:
        """The keys of `returns` by path. A position that the function leaves empty is kept."""
        if not isinstance(self.returns, Mapping):
            by_position = any(path.startswith("[") and path[1].isdigit() for path in parts)
            order = [] if by_position else list(parts)
            order += [f"[{i}]" for i in range(len(order), len(self.returns))]
            return dict(zip(order, self.returns, strict=False))
        labels = {part.label: path for path, part in parts.items() if part.label}
        paths = {path.strip("[]"): path for path in parts} | {p: p for p in parts} | labels
        stated = {}
        for name, key in _oriented(self.returns, paths, OUTPUTS).items() if parts else ():
            if str(name) not in paths:
                raise InputError(
                    f"returns maps {name!r}, but the function returns {list(labels or parts)}."
                    f"{did_you_mean(str(name), labels)}"
                )
            stated[paths[str(name)]] = None if key is None else _key("returns", key, OUTPUTS)
        return stated

    def stating(self, reading: Reading, arguments: Iterable[Argument], returns: bool) -> Request:
        """The request that spells out these arguments, and with `returns` all the claims."""
        inputs = {**self.inputs, **{argument.name: argument.spelling for argument in arguments}}
        claims, stated = reading.claims, self.returns
        if returns and all(c.path in ("", f"[{i}]") for i, c in enumerate(claims)):
            stated = tuple(claim.key for claim in claims)
        elif returns:
            stated = {c.path if c.name.startswith("result") else c.name: c.key for c in claims}
        return replace(self, inputs=inputs, returns=stated, intercept=reading.intercept)

    def options(self) -> str:
        """The options that are not defaults, to paste into a call or a command."""
        if self.spec is None:
            given = {"inputs": self.inputs, "returns": self.returns, "require": self.require}
            given_more = given | {"intercept": self.intercept, "seed": self.seed}
            return ", ".join(f"{name}={value!r}" for name, value in given_more.items() if value)
        words = [w for n, key in self.inputs.items() for w in ("--input", f"{n}={key or SKIP}")]
        if isinstance(self.returns, Mapping):
            returns = [f"{name}={key or SKIP}" for name, key in self.returns.items()]
        else:
            returns = [key or SKIP for key in self.returns]
        words += ["--returns", ",".join(returns)] * bool(returns)
        words += ["--require", ",".join(self.require)] * bool(self.require)
        words += ["--intercept"] * self.intercept + ["--seed", str(self.seed)] * bool(self.seed)
        return shlex.join(words)

    def replay(self, function_name: str, has_problem: bool) -> str:
        if self.spec is not None:
            return f"conjucheck function {shlex.quote(self.spec)} {self.options()}".rstrip()
        arguments = [function_name, "problem=problem" * has_problem, self.options()]
        return f"conjucheck.check_function({', '.join(filter(None, arguments))})"


def _listed(option: str, given: Any) -> list[Any]:
    if isinstance(given, str):
        return given.replace(",", " ").split()
    if not isinstance(given, Iterable):
        raise InputError(f"{option} must be a collection of keys, got {given!r}")
    return list(given)


def _oriented(given: Mapping[Any, Any], own: Container[str], known: Keys) -> Mapping[Any, Any]:
    """From the user's names to keys. A mapping that fits only the other way round is turned."""

    def fits(mapping: Mapping[Any, Any]) -> bool:
        return all(
            str(name) in own and (key is None or _look_up(_split(key)[0], known))
            for name, key in mapping.items()
        )

    turned = {str(name): key for key, name in given.items()}
    return turned if len(turned) == len(given) and fits(turned) and not fits(given) else given


def _look_up(text: str, known: Keys) -> str | None:
    keys = [text, names.TABLE.get(text)]
    if known is INPUTS:  # any name that says what it means, such as prior_std
        keys += names.for_input(text).usual.split()
    return next((key for key in keys if key in known), None)


def _key(option: str, text: Any, known: Keys) -> str:
    key = _look_up(str(text), known)
    if key is None:
        raise InputError(
            f"{option} has the unknown key {text!r}.{did_you_mean(str(text), known)} "
            f"The keys are {', '.join(known)}."
        )
    return key


def _split(text: Any) -> tuple[str, str]:
    """A key and its layout."""
    layout = max((end for end in LAYOUTS if str(text).endswith(end)), key=len)
    return str(text).removesuffix(layout), layout


def _argument(name: str, text: Any) -> Argument:
    key, layout = _split(text)
    return Argument(name, _key("inputs", key, INPUTS), layout)


def _inputs(subject: Subject, inputs: Inputs | None) -> dict[str, str | None]:
    parameters = subject.parameters
    if not isinstance(inputs, Mapping):
        keys = [] if inputs is None else _listed("inputs", inputs)
        if len(keys) > len(parameters):
            raise InputError(f"inputs has {len(keys)} keys for the parameters {list(parameters)}")
        inputs = dict(zip(parameters, keys, strict=False))
    inputs = _oriented(inputs, parameters, INPUTS)
    for name, text in inputs.items():
        if name not in parameters and not subject.takes_keywords:
            raise InputError(
                f"inputs maps {name!r}, but {subject.name} takes {list(parameters)}."
                f"{did_you_mean(str(name), parameters)}"
            )
        if text is None and name not in subject.optional:
            raise InputError(f"inputs leaves {name!r} at its default, but it has none")
    return {n: None if text is None else _argument(n, text).spelling for n, text in inputs.items()}


def _returns(returns: Returns | None) -> Mapping[Any, str | None] | tuple[str | None, ...]:
    if isinstance(returns, Mapping):
        return dict(returns)  # which side holds the keys shows once the function has returned
    keys = [] if returns is None else _listed("returns", returns)
    return tuple(None if key is None else _key("returns", key, OUTPUTS) for key in keys)
