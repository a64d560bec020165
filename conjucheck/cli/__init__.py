"""The command line: parse, run one command, and turn whatever happens into an exit status."""

import gc
import io
import json
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from typing import TextIO

from conjucheck.cli.options import build_parser
from conjucheck.cli.status import Status
from conjucheck.errors import InputError


def main(argv: Sequence[str] | None = None) -> int:
    """Run `conjucheck` with `argv`, by default the process's arguments; return the exit status."""
    if argv is not None:
        return _run(list(argv))
    # The process is ours. Collecting garbage during imports and at exit costs a tenth of a run.
    gc.set_threshold(100_000)
    logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)  # "building the cache"
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    if "--json" in sys.argv:
        _reserve_standard_output()
    status = _run(sys.argv[1:])
    gc.freeze()
    return status


def _reserve_standard_output() -> None:
    """Compiled code and child processes write past sys.stdout. Send that to standard error."""
    with suppress(OSError):  # one of them is closed
        reserved = os.dup(1)
        os.dup2(2, 1)
        sys.stdout = os.fdopen(reserved, "w", closefd=False)


def _run(argv: list[str]) -> int:
    try:
        try:
            arguments = build_parser().parse_args(argv)
        except SystemExit:  # after --help or --version
            return Status.PASS
        from conjucheck.cli import commands

        # With --json nothing but the object may reach standard output, whoever prints.
        with redirect_stdout(sys.stderr if getattr(arguments, "json", False) else sys.stdout):
            outcome = commands.run(arguments, argv)
        with suppress(BrokenPipeError):  # as under `| head`. The verdict still sets the status.
            _print(outcome.output, sys.stdout)
        return _complain(outcome.error, outcome.status) if outcome.error else outcome.status
    except KeyboardInterrupt:
        return _complain("Interrupted.", Status.INTERRUPTED)
    except BaseException as error:  # a stray sys.exit(0), or a Rust panic, is no verdict
        message, status = _explain(error)
        if "--json" in argv:
            from conjucheck.result import SCHEMA_VERSION

            with suppress(OSError):
                _print(json.dumps({"schema_version": SCHEMA_VERSION, "error": message}), sys.stdout)
        return _complain(message, status)


def _explain(error: BaseException) -> tuple[str, Status]:
    if isinstance(error, InputError):
        return str(error), Status.BAD_INPUT
    if isinstance(error, MemoryError):
        return "Out of memory: the input is too large for this machine.", Status.BAD_INPUT
    if isinstance(error, OSError) and error.strerror:
        place = f"{error.filename}: " if error.filename else ""
        return f"{place}{error.strerror}.", Status.BAD_INPUT
    import traceback

    from closed_form import AccuracyError, ImproperPosteriorError

    if isinstance(error, AccuracyError | ImproperPosteriorError):
        return str(error), Status.BAD_INPUT
    traceback.print_exception(error)
    return f"This is a bug in conjucheck, not in your input: {error!r}", Status.INTERNAL_ERROR


def _print(text: str, stream: TextIO) -> None:
    try:
        print(text, end="\n" if text else "", file=stream, flush=True)
    except OSError as error:
        # Python would try again as it exits, and then put its own status in place of ours.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        error.filename = "standard output"  # of standard error, no one will hear
        raise


def _complain(message: str, status: Status) -> int:
    from conjucheck.text import printable

    lines = "\n".join(map(printable, message.split("\n")))
    with suppress(OSError):  # the status is then all that can be told
        _print(f"conjucheck: {'error: ' * (status != Status.INTERRUPTED)}{lines}", sys.stderr)
    return status
