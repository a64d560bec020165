"""The `crosscheck` fixture. pytest loads this in every run, so it imports nothing heavy."""

from __future__ import annotations

import hashlib
import os
import random
import re
import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

import conjucheck

if TYPE_CHECKING:
    from conjucheck.posterior_result import PosteriorResult
    from conjucheck.result import Result


@dataclass
class _Session:
    seed: int
    false_alarm: float
    reports: Path | None
    tests: frozenset[str] = frozenset()  # those that use the fixture


_SESSION = pytest.StashKey[_Session]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("crosscheck", "checks against an exact posterior (conjucheck)")
    group.addoption(
        "--crosscheck-seed", type=int, metavar="N", help="replay a run (default: a fresh seed)"
    )
    group.addoption(
        "--crosscheck-false-alarm",
        type=float,
        default=1e-4,
        metavar="RATE",
        help="the chance that any correct sampler fails, over the whole run (default: 1e-4)",
    )
    group.addoption(
        "--crosscheck-report", metavar="DIR", help="write each check's report, and an index, here"
    )


def pytest_configure(config: pytest.Config) -> None:
    false_alarm = config.getoption("crosscheck_false_alarm")
    if not 0 < false_alarm < 0.5:
        raise pytest.UsageError(
            f"--crosscheck-false-alarm: expected a rate above 0 and below 0.5; got {false_alarm}"
        )
    seed = getattr(config, "workerinput", {}).get(
        "crosscheck_seed", config.getoption("crosscheck_seed")
    )
    folder = config.getoption("crosscheck_report")
    config.stash[_SESSION] = _Session(
        seed=random.SystemRandom().getrandbits(32) if seed is None else seed,
        false_alarm=false_alarm,
        reports=config.invocation_params.dir / folder if folder else None,
    )


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node: Any) -> None:
    """Give every pytest-xdist worker the run's one seed."""
    node.workerinput["crosscheck_seed"] = node.config.stash[_SESSION].seed


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """The battery, unless the test brings its own problems."""
    marks = metafunc.definition.iter_markers("parametrize")
    own = any("crosscheck_problem" in str(m.args[0] if m.args else m.kwargs) for m in marks)
    if "crosscheck_problem" in metafunc.fixturenames and not own:
        metafunc.parametrize("crosscheck_problem", conjucheck.battery(), ids=lambda p: p.label)


def pytest_collection_finish(session: pytest.Session) -> None:
    session.config.stash[_SESSION].tests = frozenset(
        item.nodeid for item in session.items if "crosscheck" in getattr(item, "fixturenames", ())
    )


def pytest_terminal_summary(
    terminalreporter: pytest.TerminalReporter, config: pytest.Config
) -> None:
    folder = config.stash[_SESSION].reports
    if folder and folder.is_dir() and not hasattr(config, "workerinput"):
        from conjucheck.report import write_index

        terminalreporter.write_line(f"crosscheck reports: {write_index(folder)}")


@pytest.fixture
def crosscheck(request: pytest.FixtureRequest) -> Crosscheck:
    """conjucheck's checks, each of which fails the test on anything but a pass."""
    session = request.config.stash[_SESSION]
    if request.node.nodeid not in session.tests:
        pytest.fail(
            "Name `crosscheck` as an argument of the test or of one of its fixtures: the run's "
            "false-alarm budget is shared among the tests that do.",
            pytrace=False,
        )
    fixture = Crosscheck(request.node, session)
    # Shown whenever the test fails, also if it is the sampler that raises.
    request.node.add_report_section("setup", "crosscheck replay", fixture.replay)
    return fixture


class Crosscheck:
    """Each method takes the arguments of the conjucheck function of the same name.

    `seed` is fresh in every run and differs between tests: use it for draws that you make
    yourself, so that the replay command reproduces them too.
    """

    def __init__(self, item: pytest.Item, session: _Session) -> None:
        self._test, self._session = item.nodeid, session
        self._false_alarm = session.false_alarm / len(session.tests)
        self._calls = 0
        self.seed = self._seed()
        path = os.path.relpath(item.path, item.config.invocation_params.dir)
        self.replay = shlex.join(
            [
                "pytest",
                f"{path}::{item.nodeid.partition('::')[2]}",
                f"--crosscheck-seed={session.seed}",
                f"--crosscheck-false-alarm={self._false_alarm!r}",
            ]
        )

    def check(self, problem: conjucheck.Problem, **options: Any) -> PosteriorResult:
        __tracebackhide__ = True
        defaults: dict[str, Any] = {
            "false_alarm": self._next_share(),
            "seed": self._seed(),
            "progress": False,
        }
        return self._require_pass(conjucheck.check(problem, **defaults | options))

    def compare(self, target: Any, draws: Any, **options: Any) -> PosteriorResult:
        __tracebackhide__ = True
        defaults: dict[str, Any] = {"false_alarm": self._next_share()}
        return self._require_pass(conjucheck.compare(target, draws, **defaults | options))

    def check_function(self, function: Any, **options: Any) -> Result:
        __tracebackhide__ = True
        self._calls += 1
        defaults: dict[str, Any] = {"seed": self._seed()}
        return self._require_pass(conjucheck.check_function(function, **defaults | options))

    def check_derivation(self, path: str | Path, **options: Any) -> Result:
        __tracebackhide__ = True
        self._calls += 1
        return self._require_pass(conjucheck.check_derivation(path, **options))

    def _next_share(self) -> float:
        """1/2, 1/6, 1/12, ... of this test's budget, which add up to it however many there are."""
        self._calls += 1
        return self._false_alarm / (self._calls * (self._calls + 1))

    def _seed(self) -> int:
        return int(_digest(f"{self._session.seed} {self._test} {self._calls}"), 16)

    def _require_pass[R: Result](self, result: R) -> R:
        __tracebackhide__ = True
        result = replace(result, replay=self.replay)
        if self._session.reports:
            readable = re.sub(r"\W+", "-", self._test.rpartition("/")[2]).strip("-")[:60]
            folder = self._session.reports / f"{readable}-{_digest(self._test)}-{self._calls}"
            replace(result, subject=f"{self._test}: {result.subject}").save_report(folder)
        if not result:
            pytest.fail(str(result), pytrace=False)
        return result


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
