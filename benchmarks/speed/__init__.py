"""Every feature beside its peer. Each module here has a `measure()` that yields rows."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    work: str
    door: str  # "Python", "command line" or "pytest"
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    min_ratio: float | None = 2.0  # the target for peer_seconds / seconds
    max_seconds: float | None = None  # the target, where it is a time
    note: str = ""  # such as peak memory, or that the peer was scaled up from a shorter run


def best_of(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest wall time of `work`."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def process(*arguments: str, status: int = 0, env: dict[str, str] | None = None) -> str:
    """Run this Python with `arguments`, insist on an exit status and return what it printed."""
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=env)
    if done.returncode != status:
        raise RuntimeError(f"{arguments} ended with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout
