"""The cache and Ctrl-C, which only whole processes can show."""

import os
import signal
import subprocess
import sys

import pytest

from pymc_models.compiled import store

SAMPLER = """
import sys
from pymc_models import *
sampler = Sampler(Regression([[1, 2]], [3], Prior(1, "sd", 2), ("sd", 0.3), [[2, 1]]))
"""
DRAW = """
print(sampler.sample(5, seed=1)["predictions"]["t_star"].values.tobytes().hex())
print(*sorted({"pymc", "pytensor", "numba", "arviz", "matplotlib"} & set(sys.modules)))
"""


def start(code, **environment):
    return subprocess.Popen(
        [sys.executable, "-W", "error", "-c", SAMPLER + code],
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def test_two_cold_runs_share_a_cache_that_spares_the_next_run_pymc(tmp_path):
    racing = [start(DRAW, CONJUCHECK_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    first, second = (run.communicate()[0].splitlines() for run in racing)
    warm = start(DRAW + "import nutpie", CONJUCHECK_CACHE_DIR=str(tmp_path))
    assert warm.communicate()[0].splitlines() == [first[0], ""]
    assert first[0] == second[0]
    assert "pymc" in first[1] + second[1]
    assert not list(tmp_path.glob("*.*"))


@pytest.mark.parametrize("nuts", ["nutpie", "pymc"])
def test_ctrl_c_ends_a_long_run_promptly(nuts):
    code = f"""
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
sampler = Sampler(Regression([[1, 2]], [3], Prior(1, "sd", 2), ("sd", 0.3)), nuts={nuts!r})
sampler.sample(10**7, seed=1, progress=lambda count: print(count, flush=True))
"""
    with start(code) as run:
        try:
            assert int(run.stdout.readline()) > 0
            run.send_signal(signal.SIGINT)
            assert run.wait(timeout=15) == -signal.SIGINT
        finally:
            run.kill()


class TestStore:
    @pytest.fixture(autouse=True)
    def _own_folder(self, tmp_path, monkeypatch):
        monkeypatch.setenv("CONJUCHECK_CACHE_DIR", str(tmp_path))

    def test_an_entry_is_built_once(self):
        assert store.stored("code", 1, lambda: b"first\n") == b"first\n"
        assert store.stored("code", 1, lambda: b"second") == b"first\n"
        assert store.stored("code", 2, lambda: b"second") == b"second"

    @pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-1], lambda b: b[:-1] + b"?"])
    def test_a_damaged_entry_is_rebuilt(self, tmp_path, damage):
        store.stored("code", 1, lambda: b"first")
        [entry] = tmp_path.iterdir()
        entry.write_bytes(damage(entry.read_bytes()))
        assert store.stored("code", 1, lambda: b"second") == b"second"
        assert store.stored("code", 1, lambda: b"third") == b"second"

    def test_an_entry_under_anothers_name_is_rebuilt(self, tmp_path):
        store.stored("a", 1, lambda: b"of a")
        store.stored("b", 1, lambda: b"of b")
        a, b = sorted(tmp_path.iterdir())
        a.replace(b)
        assert store.stored("b", 1, lambda: b"rebuilt") == b"rebuilt"

    def test_an_entry_from_another_version_is_not_used(self, monkeypatch):
        store.stored("code", 1, lambda: b"old")
        monkeypatch.setattr(store, "installed_version", lambda library: "0.1")
        monkeypatch.setattr(store, "_fingerprint", store._fingerprint.__wrapped__)
        assert store.stored("code", 1, lambda: b"new") == b"new"

    def test_a_folder_that_cannot_be_written_is_done_without(self, tmp_path, monkeypatch):
        (tmp_path / "file").touch()
        monkeypatch.setenv("CONJUCHECK_CACHE_DIR", str(tmp_path / "file" / "cache"))
        assert store.stored("code", 1, lambda: b"first") == b"first"
        assert store.stored("code", 1, lambda: b"second") == b"second"
