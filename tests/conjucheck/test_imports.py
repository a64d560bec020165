import subprocess
import sys

import pytest

HEAVY = ("pymc", "pytensor", "matplotlib")
A_SAMPLER_CHECK = """
import conjucheck as cc
draws = lambda problem, n, seed: problem.exact.sample(n, seed=seed)
assert cc.check(cc.builtin_problem(), sampler=draws, seed=0)
"""


@pytest.mark.parametrize(
    ("code", "absent"),
    [
        ("import closed_form, conjucheck, pymc_models", HEAVY),
        ("import conjucheck.pytest_plugin", ("numpy", *HEAVY)),
        (A_SAMPLER_CHECK, HEAVY),
    ],
    ids=["packages", "plugin", "sampler"],
)
def test_nothing_heavy_is_loaded_before_it_is_needed(code, absent):
    report = f"\nimport sys; print([name for name in {absent} if name in sys.modules])"
    done = subprocess.run([sys.executable, "-c", code + report], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[]\n", "")
