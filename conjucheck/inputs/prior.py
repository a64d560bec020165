"""A prior from a TOML file, whose keys are the arguments of closed_form's priors."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import closed_form as cf
from conjucheck.errors import InputError, did_you_mean
from conjucheck.inputs.files import FilePath, existing_file, unreadable
from conjucheck.inputs.limits import MAX_NESTING, MAX_PRIOR_BYTES
from conjucheck.inputs.spelling import tidy

_KEYS = {
    "gaussian": ("mean", "sd", "cov", "precision", "flat", "names"),
    "normal-inverse-gamma": (
        *("mean", "unscaled_cov", "unscaled_precision", "a", "b", "flat", "names"),
    ),
    "flat": ("noise",),
}
_FAMILY_NAMES = {name.replace("-", ""): name for name in _KEYS} | {
    "normal": "gaussian",
    "nig": "normal-inverse-gamma",
}
_MATRICES = {"cov", "precision", "unscaled_cov", "unscaled_precision"}
_TEXT = re.compile(r"""#.*|"[^"\n]*"|'[^'\n]*'""")
_LONG_DOTTED_KEY = re.compile(rf"(?:\.[^.,\n]*+){{{MAX_NESTING}}}")


def read_prior(path: FilePath, names: Sequence[str] | None = None) -> cf.Prior:
    """Read a prior. Given the weights' `names`, the file may refer to weights by name."""
    file = existing_file(path)
    if file.stat().st_size > MAX_PRIOR_BYTES:
        raise InputError(f"{file}: a prior file may hold at most {MAX_PRIOR_BYTES:,} bytes.")
    with unreadable(file, "UTF-8 text", UnicodeError):
        text = file.read_text(encoding="utf-8-sig")
    if _nests_too_deep(text):
        raise InputError(f"{file}: arrays and tables may nest at most {MAX_NESTING} deep.")
    try:
        document = tomllib.loads(text)
    except ValueError as error:
        line = re.search(r"line (\d+)", str(error))
        shown = text.split("\n")[int(line[1]) - 1][:80] if line else text.rstrip()[-80:]
        raise InputError(f"{file} is not valid TOML. {error}: {shown!r}") from None
    try:
        return _prior(document, names)
    except ValueError as error:
        message = str(error)
        raise InputError(f"{file}: {message}{'.' * (message[-1] not in '.?')}") from None


def _nests_too_deep(text: str) -> bool:
    structure = _TEXT.sub("", text)
    steps = (1 if bracket in "[{" else -1 for bracket in re.findall(r"[][{}]", structure))
    depth = max(accumulate(steps), default=0)
    return depth > MAX_NESTING or bool(_LONG_DOTTED_KEY.search(structure))


def _prior(document: Mapping[str, Any], names: Sequence[str] | None) -> cf.Prior:
    entries = _entries(document)
    family = _family(entries)
    for key in entries:
        if key not in _KEYS[family]:
            raise ValueError(
                f"a {family} prior takes {', '.join(_KEYS[family])}; got {key!r}."
                + _advice(key, family)
            )
    if family == "flat":
        return cf.Flat(**entries)

    listed = entries.pop("names", None)
    if listed is not None and not (
        isinstance(listed, list) and all(isinstance(name, str) for name in listed)
    ):
        raise ValueError(f"names must be a list of the weights' names, got {listed!r}")
    weights = _Weights(names or listed, listed, entries.pop("flat", []))
    if family == "normal-inverse-gamma" and (absent := [k for k in "ab" if k not in entries]):
        raise ValueError(f"a {family} prior needs {' and '.join(absent)}")
    arguments = {key: weights.value(key, value) for key, value in entries.items()}
    kind: Any = cf.Gaussian if family == "gaussian" else cf.NormalInverseGamma
    prior: cf.Prior = kind(arguments.pop("mean", 0.0), flat=weights.flat, **arguments)
    return prior.broadcast(len(names)) if names else prior


def _advice(key: str, family: str) -> str:
    if key in {"noise_sd", "noise_variance", "noise_precision", "sigma", "beta"}:
        return " A known noise is no part of the prior: pass it as in --noise-sd 0.2."
    if family == "normal-inverse-gamma" and key in {"sd", "cov", "precision"}:
        return " The weights' covariance is sigma^2 times unscaled_cov."
    return did_you_mean(key, ["family", *_KEYS[family]])


def _entries(document: Mapping[str, Any]) -> dict[str, Any]:
    """The keys in one spelling, whether or not they stand under [prior]."""
    entries: dict[str, Any] = {}
    for key, value in document.items():
        plain = re.sub("[- ]", "_", key.strip().casefold())
        found = _entries(value) if plain == "prior" and isinstance(value, dict) else {plain: value}
        if twice := entries.keys() & found:
            raise ValueError(f"{min(twice)} is given twice")
        entries |= found
    if not entries:
        raise ValueError("expected a prior, such as the line `sd = 10`, got no keys")
    return entries


def _family(entries: dict[str, Any]) -> str:
    if "family" not in entries:
        return max(_KEYS, key=lambda family: len(entries.keys() & _KEYS[family]))
    given = entries.pop("family")
    if family := _FAMILY_NAMES.get(re.sub(r"[\W_]", "", str(given).casefold())):
        return family
    raise ValueError(
        f"family must be one of {', '.join(_KEYS)}; got {given!r}.{did_you_mean(str(given), _KEYS)}"
    )


class _Weights:
    """Puts what the file says by name, or in an order of its own, into the weights' order."""

    def __init__(
        self, names: Sequence[str] | None, listed: Sequence[str] | None, flat: object
    ) -> None:
        self._names = names
        self._positions = [self._position("names", name) for name in listed or ()]
        if names and self._positions and sorted(self._positions) != list(range(len(names))):
            raise ValueError(f"names must list each of {self._listing()} once")
        items: list[Any] = flat if isinstance(flat, list) else [flat]
        if any(type(item) not in (int, str) for item in items):
            raise ValueError(f"flat must list weights by name or by position, got {flat!r}")
        own_order = dict(enumerate(self._positions))
        self.flat = [
            self._position("flat", item) if isinstance(item, str) else own_order.get(item, item)
            for item in items
        ]

    def value(self, key: str, value: Any) -> Any:
        """A number, a vector or a matrix, as closed_form takes it."""
        if key in {"a", "b"} or not isinstance(value, list | dict):
            return _number(key, value)
        if isinstance(value, dict):
            return self._by_name(key, value)
        if key in _MATRICES and value and all(isinstance(row, list) for row in value):
            rows = [
                self._ordered(f"each row of {key}", [_number(key, x) for x in r]) for r in value
            ]
            if any(len(row) != len(rows) for row in rows):
                raise ValueError(f"{key} must be square, got rows of {[len(r) for r in rows][:20]}")
            return self._ordered(key, rows)
        return self._ordered(key, [_number(key, item) for item in value])

    def _ordered[T](self, key: str, items: list[T]) -> list[T]:
        if self._names and len(items) != len(self._names):
            raise ValueError(
                f"{key} must have {len(self._names)} entries, for {self._listing()}; "
                f"got {len(items)}"
            )
        if not self._positions:
            return items
        return [item for _, item in sorted(zip(self._positions, items, strict=True))]

    def _by_name(self, key: str, table: Mapping[str, Any]) -> list[float]:
        given = dict(table)
        default = given.pop("*", 0.0 if key == "mean" else None)
        values = {self._position(key, name): value for name, value in given.items()}
        if len(values) < len(given):
            raise ValueError(f"{key} names a weight twice")
        result = []
        for position, name in enumerate(self._known(key)):
            value = values.get(
                position, 1.0 if default is None and position in self.flat else default
            )
            if value is None:
                raise ValueError(f'{key} has no entry for {name!r}. Add one, or "*" for all others')
            result.append(_number(f"{key} of {name}", value))
        return result

    def _known(self, key: str) -> Sequence[str]:
        if self._names is None:
            raise ValueError(f"{key} refers to weights by name, so pass their names to read_prior")
        return self._names

    def _position(self, key: str, name: str) -> int:
        names, name = self._known(key), tidy(name)
        alike = [i for i, other in enumerate(names) if other.casefold() == name.casefold()]
        if name in names or len(alike) == 1:
            return names.index(name) if name in names else alike[0]
        raise ValueError(
            f"{key} names {name!r}, but the weights are {self._listing()}."
            + did_you_mean(name, names)
        )

    def _listing(self) -> str:
        names = self._names or ()
        return ", ".join(names[:20]) + ", ..." * (len(names) > 20)


def _number(key: str, value: object) -> float:
    if isinstance(value, float) or (type(value) is int and abs(value) < 2**1023):
        return float(value)
    hint = " Write it without quotes." if isinstance(value, str) else ""
    raise ValueError(f"{key} must be a number, got {str(value)[:60]!r}.{hint}")
