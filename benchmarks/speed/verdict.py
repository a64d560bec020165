"""Judging draws, through Python and the pytest plugin."""

import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import conjucheck as cc
from benchmarks.speed import Row, best_of, process
from benchmarks.verdict.samplers import autoregressive
from conjucheck.examples import equicorrelated

WITH_PLUGIN = """
def test_nuts(crosscheck, crosscheck_problem):
    crosscheck.check(crosscheck_problem)
"""
# As many draws as `check` makes, from the fastest sampler, against a fixed tolerance.
BY_HAND = """
import conjucheck as cc, numpy as np, nutpie, pytest

@pytest.mark.parametrize("problem", cc.battery())
def test_nuts(problem):
    compiled = nutpie.compile_pymc_model(problem.pymc_model())
    w = nutpie.sample(compiled, draws=9000, chains=4, progress_bar=False)["posterior"]["w"].values
    assert np.allclose(w.mean(axis=(0, 1)), problem.exact.mean, atol=0.1 * problem.exact.sd)
    assert np.allclose(w.std(axis=(0, 1)), problem.exact.sd, rtol=0.1)
"""


def measure() -> Iterator[Row]:
    yield beside_summary(10, 1000, repeats=10, min_ratio=1)
    yield beside_summary(200, 25_000, repeats=1, note=f"{_in_a_process('wide')[1]}; target 2 GB")
    seconds, memory = _in_a_process("tiny_bias")
    work = "Catch variances 0.4% long in real NUTS, D = 10, `tolerance=0.002`, whole process"
    yield Row(work, "Python", seconds, max_seconds=60, note=memory)
    yield from plugin()


def beside_summary(dim: int, length: int, repeats: int, **options: object) -> Row:
    import arviz as az

    problem = equicorrelated(dim, 0.4)
    tree = az.from_dict({"posterior": autoregressive(problem, length, 0, rho=0.3)})
    ours = best_of(lambda: cc.compare(problem, tree), repeats)
    peer = best_of(lambda: az.summary(tree), repeats)
    work = f"Judge 4 x {length:,} draws, D = {dim}"
    return Row(work, "Python", ours, "`az.summary`", peer, **options)


def plugin() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "test_it.py"

        def run(source: str, *options: str, repeats: int) -> float:
            path.write_text(source)
            return best_of(lambda: process("-m", "pytest", "-q", str(path), *options), repeats)

        ours, peer = run(WITH_PLUGIN, repeats=2), run(BY_HAND, repeats=2)
        yield Row("NUTS on the battery's 9 problems", "pytest", ours, "by hand (nutpie)", peer)
        trivial = "def test_it(): assert True"
        ours, peer = run(trivial, repeats=5), run(trivial, "-pno:conjucheck", repeats=5)
        yield Row("A run that does not use the plugin", "pytest", ours, "without it", peer, None)


def _in_a_process(job: str) -> tuple[float, str]:
    start = time.perf_counter()
    printed = process("-m", __name__, job)
    return time.perf_counter() - start, printed.strip()


def wide() -> cc.PosteriorResult:
    problem = equicorrelated(200, 0.4)
    result = cc.compare(problem, autoregressive(problem, 25_000, 0, rho=0.3))
    assert result, result
    return result


def tiny_bias() -> cc.PosteriorResult:
    import pymc_models

    problem = equicorrelated(10, 0.0)
    nuts, mean = pymc_models.Sampler(problem.regression), problem.exact.mean

    def biased(problem: cc.Problem, draws: int, seed: int) -> np.ndarray:
        return mean + 1.004**0.5 * (nuts.sample(draws, seed)["posterior"]["w"].values - mean)

    result = cc.check(problem, sampler=biased, tolerance=0.002)
    assert result.verdict == "fail", result
    return result


if __name__ == "__main__":
    drawn = {"wide": wide, "tiny_bias": tiny_bias}[sys.argv[1]]().draws_used
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    print(f"{drawn:,} draws, peak memory {int(status['VmHWM'].split()[0]) / 1e6:.2f} GB")
