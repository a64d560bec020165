"""What each command does: call the function that a Python user would, and present its result."""

import json
import re
import shlex
from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from conjucheck.cli.options import DRAWS_OPTIONS
from conjucheck.cli.parser import names
from conjucheck.cli.status import Status
from conjucheck.errors import InputError
from conjucheck.result import Result
from conjucheck.text import printable

if TYPE_CHECKING:
    from conjucheck.problem import Problem

_NOISE_OPTIONS = ("noise_sd", "noise_variance", "noise_precision")


@dataclass(frozen=True)
class Outcome:
    output: str
    status: Status = Status.PASS
    error: str = ""  # a failure that came after the result, which is still shown


def run(arguments: Namespace, argv: Sequence[str]) -> Outcome:
    match arguments.command:
        case "fit":
            return _fit(arguments)
        case "lesson":
            return _lesson(arguments)
        case "check":
            name = _stem(arguments.data or "built-in")
            return _judge(arguments, name, lambda: _check(arguments, argv))
        case "compare":
            name = f"{_stem(arguments.data)}-{_stem(arguments.draws[0])}"
            return _judge(arguments, name, lambda: _compare(arguments, argv))
        case "function":
            file, _, function = arguments.target.rpartition(":")
            return _judge(arguments, f"{_stem(file)}-{function}", lambda: _function(arguments))
        case _:
            return _judge(arguments, _stem(arguments.file), lambda: _derivation(arguments))


def _judge(arguments: Namespace, name: str, check: Callable[[], Result]) -> Outcome:
    """Run a check, write its report and show its verdict."""
    folder = None
    if not arguments.no_report:
        from conjucheck.report import check_folder

        safe_name = re.sub(r"[^\w.-]+", "-", name).strip(".-")[:60] or "report"
        folder = Path(arguments.out or Path("reports", safe_name)).expanduser()
        check_folder(folder, draws=arguments.command in {"check", "compare"})  # before the work
    result = check()
    status, page, error = Status[result.verdict.name], None, ""
    try:
        page = folder and result.save_report(folder)
    except OSError as failure:
        status = Status.BAD_INPUT
        error = (
            f"Cannot write the report to {folder}: {failure.strerror or failure}. "
            "Choose another folder with --out, or pass --no-report."
        )
    if arguments.json:
        return Outcome(_json(result.to_dict() | {"report": page and str(page)}), status, error)
    return Outcome(
        f"{result}" + (f"\nReport: {printable(str(page))}" if page else ""), status, error
    )


def _check(arguments: Namespace, argv: Sequence[str]) -> Result:
    from conjucheck.checks.sampler.staged import check

    problem = _problem(arguments)
    options = _given(arguments, "seed", "tolerance", "false_alarm", "max_draws", "nuts", "literal")
    result = check(problem, **options)
    seed = ["--seed", str(result.seed)] if arguments.seed is None else []
    return _with_replay(result, argv, seed)


def _compare(arguments: Namespace, argv: Sequence[str]) -> Result:
    from conjucheck.checks.sampler.compare import compare
    from conjucheck.inputs import read_draws

    problem = _problem(arguments)
    reading = _given(arguments, *(f"draws_{name}".replace("-", "_") for name in DRAWS_OPTIONS))
    try:
        draws = read_draws(
            *arguments.draws, **{k.removeprefix("draws_"): v for k, v in reading.items()}
        )
    except InputError as error:
        # Advice to pass --last-line, if followed as it stands, would cut the data instead.
        message = re.sub(f"--({'|'.join(DRAWS_OPTIONS)})", r"--draws-\1", str(error))
        raise InputError(message) from error
    variables: dict[str, list[str]] = {}
    for key, value in arguments.variable or ():
        variables.setdefault(key, []).extend(names(value))
    options = _given(arguments, "tolerance", "false_alarm")
    result = compare(problem, draws, variables=variables or None, **options)
    return _with_replay(result, argv)


def _with_replay(result: Result, argv: Sequence[str], more: Sequence[str] = ()) -> Result:
    end = argv.index("--") if "--" in argv else len(argv)
    return replace(result, replay=shlex.join(["conjucheck", *argv[:end], *more, *argv[end:]]))


def _fit(arguments: Namespace) -> Outcome:
    from conjucheck.inputs import fit

    fitted = fit(**_regression(arguments), **_given(arguments, "level"))
    return Outcome(_json(fitted.to_dict()) if arguments.json else str(fitted))


def _function(arguments: Namespace) -> Result:
    from conjucheck.checks.function import check_file

    options = _given(arguments, "returns", "require", "intercept", "seed")
    return check_file(arguments.target, inputs=dict(arguments.input or ()) or None, **options)


def _derivation(arguments: Namespace) -> Result:
    from conjucheck.derivation import check_derivation

    symbols = dict(arguments.symbol or ()) or None
    return check_derivation(arguments.file, notation=arguments.notation, symbols=symbols)


def _lesson(arguments: Namespace) -> Outcome:
    from conjucheck import lesson

    if arguments.export:
        return Outcome(f"Handout: {lesson.export(arguments.export, source=arguments.source)}")
    if arguments.copy:
        return Outcome(f"Lesson: {lesson.copy(arguments.copy)}")
    lesson.serve(port=arguments.port, browser=not arguments.no_browser, source=arguments.source)
    return Outcome("")


def _problem(arguments: Namespace) -> "Problem":
    if arguments.data is None:
        return _builtin_problem(arguments)
    if arguments.formula is None:
        raise InputError(f"{arguments.data} needs a formula, as in --formula 'y ~ x'.")
    from conjucheck.inputs import read_problem

    return read_problem(**_regression(arguments))


def _builtin_problem(arguments: Namespace) -> "Problem":
    """The built-in data, under any prior and noise that the options give in place of its own."""
    from conjucheck.examples import builtin_problem

    problem = builtin_problem()
    prior, noise = _prior(arguments), _given(arguments, *_NOISE_OPTIONS)
    needs_data = _given(
        arguments, "formula", "predict", "noise_sd_column", *arguments.table_options
    )
    if needs_data:
        raise InputError(f"--{next(iter(needs_data)).replace('_', '-')} needs a DATA file.")
    if prior is None and not noise:
        return problem

    import closed_form as cf
    from conjucheck.inputs.regression import require_compatible, resolve_prior
    from conjucheck.problem import Problem

    prior = resolve_prior(prior or problem.prior, problem.names)
    if isinstance(prior, cf.Gaussian):
        noise = noise or problem.noise_keywords
    require_compatible(prior, known_noise=bool(noise))
    return Problem(problem.Phi, problem.t, prior, names=problem.names, label=problem.label, **noise)


def _regression(arguments: Namespace) -> dict[str, Any]:
    """The arguments of `read_problem` and `fit`."""
    keywords = _given(
        arguments, "data", "formula", "predict", *_NOISE_OPTIONS, *arguments.table_options
    )
    if arguments.noise_sd_column is not None:
        keywords["noise_sd"] = arguments.noise_sd_column
    return keywords | {"prior": _prior(arguments)}


def _prior(arguments: Namespace) -> Any:
    import closed_form as cf

    if arguments.prior_sd or arguments.prior_precision:
        return cf.Gaussian(0, sd=arguments.prior_sd, precision=arguments.prior_precision)
    return cf.Flat(arguments.flat) if arguments.flat else arguments.prior


def _given(arguments: Namespace, *options: str) -> dict[str, Any]:
    """The options that were typed. Defaults live in the functions, and only there."""
    values = {option: getattr(arguments, option) for option in options}
    return {key: value for key, value in values.items() if value is not None and value is not False}


def _stem(path: str) -> str:
    return Path(re.sub(r"\.(gz|bz2|xz)$", "", path)).stem


def _json(record: dict[str, Any]) -> str:
    return json.dumps(record, indent=1, allow_nan=False)
