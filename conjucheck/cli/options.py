"""Every command and its options. Nothing heavy is imported, so that --help is quick."""

import argparse
from typing import Any

from conjucheck import __version__
from conjucheck.cli.parser import Parser, names, number, pair, whole

_POSITIVE = number("a positive number", lambda x: x > 0)
_SHARE = number("a number between 0 and 1", lambda x: 0 < x < 1)

_EPILOG = """\
examples:
  conjucheck check
  conjucheck check data.csv --formula 'y ~ x1 + x2' --noise-sd 0.3 --prior-sd 10
  conjucheck compare data.csv --formula 'y ~ x' --flat sigma --draws output_*.csv
  conjucheck derivation notes.tex

exit status: 0 pass, 1 fail, 2 bad input, 3 inconclusive, 4 internal error"""

# The table options that a message about a file of draws may advise, each with its metavar.
DRAWS_OPTIONS = {
    "decimal": "MARK",
    "delimiter": "C",
    "encoding": "NAME",
    "last-line": "N",
    "sheet": "NAME",
}


def build_parser() -> Parser:
    parser = Parser(
        prog="conjucheck",
        description="Is my posterior right? Hold a sampler, a formula or a derivation against\n"
        "the exact posterior of Bayesian linear regression.",
        epilog=_EPILOG,
    )
    parser.add_argument("--version", action="version", version=f"conjucheck {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for add, usage, summary in (
        (_check, "[DATA --formula F]", "sample with PyMC's model and NUTS, and judge the draws"),
        (_fit, "DATA --formula F", "print the exact posterior, for any number of rows"),
        (_compare, "DATA --formula F --draws FILE...", "judge draws that exist already"),
        (_function, "FILE.py:NAME", "test a NumPy function that computes a posterior"),
        (_derivation, "FILE", "find the wrong line in a LaTeX or Markdown derivation"),
        (_lesson, "", "open the interactive lesson on conjugacy"),
    ):
        name = add.__name__.lstrip("_")
        command = commands.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            usage=" ".join(filter(None, ["%(prog)s", usage, "[options]"])),
        )
        add(command)
    return parser


def _check(parser: argparse.ArgumentParser) -> None:
    _regression(parser, builtin=True)
    group = _verdict(parser, tolerance="0.05", false_alarm="1e-6")
    group.add_argument(
        "--max-draws", type=whole(1), metavar="N", help="stop at N draws in all (default 1e7)"
    )
    group.add_argument("--seed", type=whole(0), metavar="N", help="default: a fresh one, recorded")
    group.add_argument("--nuts", choices=["nutpie", "pymc"], help="whose NUTS (default nutpie)")
    group.add_argument(
        "--literal", action="store_true", help="sample the textbook model, with a term for each row"
    )
    _output(parser)
    _table(parser)


def _fit(parser: argparse.ArgumentParser) -> None:
    _regression(parser)
    group = parser.add_argument_group("output")
    group.add_argument("--level", type=_SHARE, metavar="P", help="of the intervals (default 0.95)")
    _json(group)
    _table(parser)


def _compare(parser: argparse.ArgumentParser) -> None:
    _regression(parser)
    group = parser.add_argument_group("draws")
    group.add_argument(
        "--draws",
        nargs="+",
        action="extend",
        required=True,
        metavar="FILE",
        help="netCDF, CmdStan CSV, .npy, .npz or a table; further files are further chains",
    )
    group.add_argument(
        "--variable",
        type=pair,
        action="append",
        metavar="KEY=NAMES",
        help="where names leave doubt: w=alpha,beta or sigma=s; also noise_variance=, "
        "noise_precision=, log_sigma=",
    )
    for option, metavar in DRAWS_OPTIONS.items():
        group.add_argument(
            f"--draws-{option}",
            type=whole(1) if metavar == "N" else str,
            metavar=metavar,
            help=f"as --{option}, for the draws",
        )
    group = _verdict(parser, tolerance="0.25", false_alarm="1e-3")
    group.add_argument("--seed", type=whole(0), metavar="N", help="no effect: nothing is drawn")
    _output(parser)
    _table(parser)


def _function(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", metavar="FILE.py:NAME", help="the file is run, as on import")
    parser.add_argument(
        "--input",
        type=pair,
        action="append",
        metavar="NAME=KEY",
        help="what a parameter means, as in lam=alpha",
    )
    parser.add_argument(
        "--returns", type=names, metavar="A,B", help="what is returned, as in m_N,S_N"
    )
    parser.add_argument("--require", type=names, metavar="A,B", help="outputs that must be present")
    parser.add_argument(
        "--intercept", action="store_true", help="the function fits a flat intercept of its own"
    )
    parser.add_argument("--seed", type=whole(0), metavar="N", help="of the generated problems")
    _output(parser)


def _derivation(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help=".tex, Markdown, plain text or a notebook")
    parser.add_argument(
        "--notation",
        metavar="NAME",
        help="bishop, rasmussen, rasmussen-rows or statistics (default: chosen from the text)",
    )
    parser.add_argument(
        "--symbol",
        type=pair,
        action="append",
        metavar="LATEX=KEY",
        help=r"what a symbol means, as in '\Lambda=A'",
    )
    _output(parser)


def _lesson(parser: argparse.ArgumentParser) -> None:
    instead = parser.add_mutually_exclusive_group()
    instead.add_argument("--export", metavar="FILE", help="write a handout, as one HTML file")
    instead.add_argument("--copy", metavar="DIR", help="copy the lesson's source, to adapt it")
    instead.add_argument("--port", type=whole(0), metavar="N", help="on loopback (default: any)")
    parser.add_argument("--source", metavar="DIR", help="serve or export a copy that you adapted")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")


def _regression(parser: argparse.ArgumentParser, *, builtin: bool = False) -> None:
    parser.add_argument(
        "data",
        metavar="DATA",
        nargs="?" if builtin else None,
        help="a table: CSV, TSV, text, xlsx or Parquet"
        + " (default: a built-in problem)" * builtin,
    )
    parser.add_argument(
        "--formula", metavar="F", required=not builtin, help="such as 'y ~ x + log(z) + C(group)'"
    )
    parser.add_argument("--predict", metavar="FILE", help="a table of new rows to predict at")

    noise = parser.add_argument_group("noise (default: unknown)").add_mutually_exclusive_group()
    noise.add_argument("--noise-sd", type=_POSITIVE, metavar="S", help="its standard deviation")
    noise.add_argument("--noise-variance", type=_POSITIVE, metavar="V", help="its variance")
    noise.add_argument("--noise-precision", type=_POSITIVE, metavar="BETA", help="1 / its variance")
    noise.add_argument("--noise-sd-column", metavar="NAME", help="a column with each row's own sd")

    prior = parser.add_argument_group("prior (default: flat)").add_mutually_exclusive_group()
    prior.add_argument("--prior-sd", type=_POSITIVE, metavar="S", help="N(0, S^2 I)")
    prior.add_argument("--prior-precision", type=_POSITIVE, metavar="ALPHA", help="N(0, I / ALPHA)")
    prior.add_argument("--prior", metavar="FILE", help="any conjugate prior, from a TOML file")
    prior.add_argument(
        "--flat",
        choices=["log_sigma", "sigma"],
        help="flat in the weights and in this; Stan without priors is flat in sigma",
    )


def _verdict(parser: argparse.ArgumentParser, *, tolerance: str, false_alarm: str) -> Any:
    group = parser.add_argument_group("verdict")
    group.add_argument(
        "--tolerance",
        type=_POSITIVE,
        metavar="T",
        help=f"the largest error that a pass leaves open, in sds (default {tolerance})",
    )
    group.add_argument(
        "--false-alarm",
        type=_SHARE,
        metavar="P",
        help=f"how often correct draws may fail (default {false_alarm})",
    )
    return group


def _output(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("output")
    report = group.add_mutually_exclusive_group()
    report.add_argument("--out", metavar="DIR", help="the report's folder (default reports/NAME)")
    report.add_argument("--no-report", action="store_true", help="write no files")
    _json(group)


def _json(group: Any) -> None:
    group.add_argument("--json", action="store_true", help="print one JSON object and nothing else")


def _table(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading DATA (a message says when one is needed)")
    dests: list[str] = []
    parser.set_defaults(table_options=dests)

    def add(option: str, **keywords: Any) -> None:
        dests.append(group.add_argument(option, **keywords).dest)

    add("--delimiter", metavar="C", help="one character, 'tab' or 'space'")
    add("--decimal", metavar="MARK", help="'.' or ','; the other mark then separates thousands")
    add("--encoding", metavar="NAME", help="default utf-8")
    add("--header-line", type=whole(1), metavar="N", help="the line that names the columns")
    add("--last-line", type=whole(1), metavar="N", help="the last line of data, above a footer")
    add("--columns", type=names, metavar="A,B", help="names for a file that has no header")
    add("--no-header", action="store_true", help="call the columns x1, x2, ...")
    add("--missing", action="append", metavar="TEXT", help="a further mark of a missing value")
    add("--not-missing", action="append", metavar="TEXT", help="such as NA, where it is a category")
    add("--sheet", metavar="NAME", help="of a workbook")
