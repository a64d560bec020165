"""From a table and a formula to a Problem to check, or straight to its exact posterior."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath
from typing import Any, Unpack

import numpy as np

import closed_form as cf
from conjucheck.errors import InputError
from conjucheck.inputs.dataset import Dataset, NewRows, open_dataset
from conjucheck.inputs.files import FilePath, existing_file
from conjucheck.inputs.fitted import Fit
from conjucheck.inputs.prior import read_prior
from conjucheck.inputs.tables import TableOptions
from conjucheck.problem import Problem
from conjucheck.progress import progress_bar
from conjucheck.text import printable

type PriorSource = cf.Prior | FilePath | None


def read_problem(
    data: Any,
    formula: str,
    prior: PriorSource = None,
    *,
    noise_sd: float | str | None = None,
    noise_variance: float | None = None,
    noise_precision: float | None = None,
    predict: Any = None,
    progress: bool | None = None,
    **options: Unpack[TableOptions],
) -> Problem:
    """The regression `formula` on `data`, a file or a DataFrame, as a Problem.

    `prior` is a prior or a TOML file; by default `Flat()`. `noise_sd` may name a column.
    `predict` is a table of new rows at which to check the predictive. Rows with a missing value
    are dropped; `problem.notes` lists that, and every other choice made in reading.
    """
    column, noise = _noise(noise_sd, noise_variance, noise_precision, prior)
    with (
        progress_bar(progress) as bar,
        open_dataset(data, formula, column, options, bar) as dataset,
    ):
        chosen = resolve_prior(prior, dataset.names)
        require_compatible(chosen, known_noise=bool(column or noise))
        new = None if predict is None else dataset.new_rows(predict)
        rows = dataset.whole()
    keywords: dict[str, Any] = {
        **({"noise_sd": rows.noise_sd} if column else noise),
        "noise_sd_star": new.noise_sd if new else None,
        "names": dataset.names,
        "label": _label(dataset),
        "rows_dropped": dataset.reader.dropped,
        "notes": _notes(dataset, new, prior, known_noise=bool(column or noise)),
    }
    with as_input_error():
        if rows.x is None:
            return Problem(rows.Phi, rows.t, chosen, Phi_star=new.Phi if new else None, **keywords)
        # With a single input, a report can draw the curve.
        x_star = new.x if new else None
        return Problem.from_basis(rows.x, rows.t, dataset.basis, chosen, x_star=x_star, **keywords)


def fit(
    data: Any,
    formula: str,
    prior: PriorSource = None,
    *,
    noise_sd: float | str | None = None,
    noise_variance: float | None = None,
    noise_precision: float | None = None,
    predict: Any = None,
    level: float = 0.95,
    progress: bool | None = None,
    **options: Unpack[TableOptions],
) -> Fit:
    """The exact posterior of `formula` on `data`, whose rows are streamed and never all held.

    The arguments are those of `read_problem`. `level` is that of the intervals shown.
    """
    if not 0 < level < 1:
        raise InputError(f"level: expected a number between 0 and 1, such as 0.95, got {level}.")
    column, noise = _noise(noise_sd, noise_variance, noise_precision, prior)
    with (
        progress_bar(progress) as bar,
        open_dataset(data, formula, column, options, bar) as dataset,
    ):
        chosen = resolve_prior(prior, dataset.names)
        require_compatible(chosen, known_noise=bool(column or noise))
        new = None if predict is None else dataset.new_rows(predict)

        def chunks() -> Iterator[Any]:
            return (chunk[: 3 if column else 2] for chunk in dataset.chunks())

        with as_input_error():
            posterior = cf.summarize(chunks).posterior(chosen, names=dataset.names, **noise)
    return Fit(
        subject=_label(dataset),
        posterior=posterior,
        rows_dropped=dataset.reader.dropped,
        notes=_notes(dataset, new, prior, known_noise=bool(column or noise)),
        level=level,
        new_rows=new,
        prediction=posterior.predict(new.Phi, new.noise_sd) if new else None,
    )


def resolve_prior(prior: PriorSource, names: tuple[str, ...]) -> cf.Prior:
    if isinstance(prior, str | os.PathLike):
        return read_prior(prior, names)
    return cf.Flat() if prior is None else prior


def require_compatible(prior: cf.Prior, *, known_noise: bool) -> None:
    """Refuse a prior that cannot go with the noise, before a long file is read."""
    if isinstance(prior, cf.Gaussian) and not known_noise:
        raise InputError(
            "A Gaussian prior needs a known noise: pass --noise-sd. For an unknown noise, leave "
            "the prior out, or give a normal-inverse-gamma one with --prior FILE."
        )
    if known_noise and (isinstance(prior, cf.NormalInverseGamma) or prior == cf.Flat("sigma")):
        raise InputError(
            "The noise is given, but the prior is for an unknown noise. Leave out one of the two."
        )


@contextmanager
def as_input_error() -> Iterator[None]:
    """closed_form refuses a bad argument with a plain ValueError."""
    try:
        yield
    except ValueError as error:
        if type(error) is not ValueError:
            raise
        raise InputError(str(error)) from error


def _noise(
    sd: float | str | None, variance: float | None, precision: float | None, prior: PriorSource
) -> tuple[str | None, dict[str, float]]:
    """The noise column or the noise keyword, checked before a long file is read."""
    if isinstance(prior, str | os.PathLike):
        existing_file(prior)
    forms = {"noise_sd": sd, "noise_variance": variance, "noise_precision": precision}
    given: dict[str, Any] = {name: value for name, value in forms.items() if value is not None}
    if len(given) > 1:
        raise InputError(f"Expected one noise, got {' and '.join(given)}.")
    if isinstance(sd, str):
        return sd, {}
    for name, value in given.items():
        if isinstance(value, str) or np.ndim(value) or not 0 < value < np.inf:
            raise InputError(
                f"{name}: expected a positive number, got {value!r}. For a noise that differs "
                "from row to row, pass the name of its column as noise_sd."
            )
    return None, given


def _label(dataset: Dataset) -> str:
    return printable(
        f"{PurePath(dataset.table.name).name}: {' '.join(dataset.formula.text.split())}"
    )


def _notes(
    dataset: Dataset, new: NewRows | None, prior: PriorSource, *, known_noise: bool
) -> tuple[str, ...]:
    reader = dataset.reader
    notes = [*reader.notes(), *reader.lone_categories(), *(new.notes if new else ())]
    if prior is None and known_noise:
        notes.append("No prior was given, so it is Flat(): flat in the weights.")
    elif prior is None:
        notes.append(
            "No prior or noise was given, so the prior is Flat() with unknown noise: "
            "flat in the weights and in log sigma."
        )
    return tuple(map(printable, notes))
