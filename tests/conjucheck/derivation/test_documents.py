"""Whole documents: the published ones, our own, and mechanical mutants of ours."""

import json
import random
import subprocess
import sys

import pytest

from benchmarks import mutants
from conjucheck.derivation import check_derivation


def test_published_derivation_has_exactly_its_two_faults(shared):
    result = check_derivation(shared / "derivations/map-estimate.txt")
    assert (result.verdict, result.blame) == ("fail", "derivation")
    transpose, coefficient = (step for step in result.steps if step.status != "ok")
    assert (transpose.status, transpose.line, transpose.tag, transpose.row) == ("wrong", 23, "4", 5)
    assert "add a transpose" in transpose.mend
    assert (coefficient.status, coefficient.tag, coefficient.row) == ("wrong", "4", 6)
    assert "from -2 to +1" in coefficient.mend
    assert {step.tag for step in result.steps if step.status == "ok"} == set("12345678")


def test_published_derivation_with_macros_passes(shared):
    result = check_derivation(shared / "derivations/weight-space.txt")
    assert result.verdict == "pass"
    assert {24, 25, 35, 36, 39, 41, 43, 48, 49, 60, 62} <= {step.line for step in result.steps}
    assert r"inputs as rows of \Phi" in result.reading
    assert "N the number of weights" in result.reading


@pytest.mark.parametrize("path", mutants.DOCUMENTS, ids=lambda path: path.name)
def test_our_derivation_passes_and_its_mutants_do_not(path):
    result = check_derivation(path)
    assert result.verdict == "pass", str(result)
    assert len(result.steps) >= 7
    assert json.loads(json.dumps(result.to_dict()))["counts"]["ok"] == len(result.steps)

    study = mutants.Study(path)
    sample = random.Random(0).sample(list(study.mutants()), 2)
    outcomes = {mutant.latex: study.outcome(mutant) for mutant in sample}
    assert set(outcomes.values()) <= {mutants.CAUGHT, mutants.SAME, mutants.UNREADABLE}, outcomes


def test_loads_nothing_heavy():
    code = (
        "import sys, conjucheck\n"
        f"assert conjucheck.check_derivation({str(mutants.DOCUMENTS[0])!r})\n"
        "print(*{'pymc', 'matplotlib', 'scipy', 'pandas'} & sys.modules.keys())"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not done.stdout.strip()
