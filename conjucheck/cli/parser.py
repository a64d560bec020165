"""An argument parser that answers a mistake with one line and a suggestion."""

import argparse
import math
import re
from collections.abc import Callable, Iterable
from typing import Any, NoReturn

from conjucheck.errors import InputError, did_you_mean


class Parser(argparse.ArgumentParser):
    def __init__(self, **keywords: Any) -> None:
        # An abbreviation would turn --prior-s into a guess, and break when an option is added.
        super().__init__(
            allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **keywords
        )
        self.register("action", None, _Once)

    def parse_known_args(self, args: Iterable[str] | None = None, namespace: Any = None) -> Any:
        """Name an unknown option first: argparse would report what seems missing because of it."""
        words = list(args or ())
        has_commands = any(action.nargs == argparse.PARSER for action in self._actions)
        if has_commands and not words:
            self.error("expected a command, such as check, fit or compare")
        for word in words[:1] if has_commands else words:
            if word == "--":
                break
            option = word.partition("=")[0]
            if re.fullmatch(r"--?[^\W\d][\w-]*", option) and option not in self._options():
                self.error(f"there is no option {option}.{did_you_mean(option, self._options())}")
        namespace, extras = super().parse_known_args(words, namespace)
        if extras:
            quote = " Put a formula in quotes." if "--formula" in words else ""
            self.error(f"did not expect {' '.join(extras)!r}.{quote}")
        return namespace, extras

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}{'.' * (message[-1] not in '.?')} See '{self.prog} --help'.")

    def _options(self) -> list[str]:
        return [option for action in self._actions for option in action.option_strings]

    def _check_value(self, action: argparse.Action, value: Any) -> None:
        if action.choices is not None and value not in action.choices:
            choices = list(action.choices)
            raise argparse.ArgumentError(
                action,
                f"expected one of {', '.join(choices)}; got {value!r}."
                + did_you_mean(value, choices),
            )


class _Once(argparse.Action):
    """Store a value. argparse would let a second one silently replace the first."""

    def __call__(
        self, parser: Any, namespace: Any, values: Any, option_string: str | None = None
    ) -> None:
        if option_string and getattr(namespace, self.dest) is not None:
            raise argparse.ArgumentError(self, "given twice")
        setattr(namespace, self.dest, values)


def number(expected: str, accepts: Callable[[float], bool]) -> Callable[[str], float]:
    """An argument type whose message says what was expected."""

    def convert(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not (math.isfinite(value) and accepts(value)):
            raise argparse.ArgumentTypeError(f"expected {expected}, got {text!r}")
        return value

    return convert


def whole(least: int) -> Callable[[str], int]:
    """Takes 1e6 too, and keeps every digit of a long seed."""
    check = number(f"a whole number from {least}", lambda x: x >= least and x.is_integer())

    def convert(text: str) -> int:
        value = check(text)
        return int(text) if text.isdecimal() else int(value)

    return convert


def pair(text: str) -> tuple[str, str]:
    """NAME=VALUE. The name may itself hold an equals sign, as LaTeX does."""
    name, _, value = text.rpartition("=")
    if not (name.strip() and value.strip()):
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, got {text!r}")
    return name.strip(), value.strip()


def names(text: str) -> list[str]:
    """A,B,C. A comma within brackets, as in B[0,1], separates nothing."""
    return [name.strip() for name in re.split(r",(?![^\[(]*[\])])", text)]
