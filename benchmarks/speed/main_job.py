"""Time to the verdict, against a hand-written PyMC script that makes as many effective draws.

The script is run with PyMC's NUTS, nutpie and nutpie's low-rank adaptation, and the fastest counts.
It makes no predictive draws and reads no file, which conjucheck's times include.
"""

import json
import math
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.speed import Row, _main_job, best_of, process

type Shapes = list[tuple[int, int]]

SAMPLERS = {"pymc": "PyMC's NUTS", "nutpie": "nutpie", "low_rank": "nutpie, low rank"}
SMALL, LARGE = (100, 4), (100_000, 20)
# N rises from 20 to 20,000, while D takes the values from 2 to 20 in a scattered order.
SUITE = [(round(N), 2 + 7 * i % 19) for i, N in enumerate(np.geomspace(20, 20_000, 30))]
STRIDE = 6  # the script is timed on the middle one of each six problems of the suite


def measure() -> Iterator[Row]:
    yield from small()
    yield suite()
    yield large()


def small() -> Iterator[Row]:
    wanted = effective_draws(SMALL)
    times, draws = {}, {}
    for sampler in SAMPLERS:  # the first run warms the caches and finds how many draws it takes
        _, [trial] = run(sampler, [SMALL], 1000)
        draws[sampler] = math.ceil(1000 * wanted / trial["effective_draws"])
        times[sampler], _ = run(sampler, [SMALL], draws[sampler])
    peer = fastest(times)
    work = "One small problem (N = 100, D = 4), whole process"
    yield Row(work, "Python", warm([SMALL]), *peer, note=f"{wanted:,.0f} effective draws")

    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "data.csv"
        Phi, t = _main_job.problem(*SMALL)
        np.savetxt(table, np.c_[Phi[:, 1:], t], delimiter=",", header="a,b,c,y", comments="")
        command = ["-m", "conjucheck", "check", str(table), "--formula", "y ~ a + b + c"]
        command += ["--noise-sd", str(_main_job.NOISE_SD), "--prior-sd", str(_main_job.PRIOR_SD)]
        seconds = best_of(lambda: process(*command, "--seed", "1", "--no-report"))
        yield Row(work, "command line", seconds, *peer)

    best = min(times, key=times.__getitem__)
    peer = fastest({best: cold(best, [SMALL], draws[best])})
    yield Row(f"{work}, cold caches", "Python", cold("conjucheck", [SMALL]), *peer, min_ratio=None)


def suite() -> Row:
    timed = SUITE[STRIDE // 2 :: STRIDE]
    wanted = [effective_draws(shape) for shape in timed]
    each = []
    for sampler in SAMPLERS:
        # The small problem goes first, to take the costs that a process pays only once.
        _, [_, *found] = run(sampler, [SMALL, *timed], 250)
        each.append([r["seconds"] + rest(r, n) for r, n in zip(found, wanted, strict=True)])
    return Row(
        "30 problems (N from 20 to 20,000, D from 2 to 20) in one process",
        "Python",
        warm(SUITE, repeats=2),
        "by hand (the fastest for each)",
        STRIDE * float(np.min(each, axis=0).sum()),
        min_ratio=20,
        note=f"peer scaled up from {len(timed)} of the problems at 4 x 250 draws",
    )


def large() -> Row:
    wanted, times = effective_draws(LARGE), {}
    for sampler in SAMPLERS:
        seconds, [found] = run(sampler, [LARGE], 100, 150)
        times[sampler] = seconds + rest(found, wanted)
    return Row(
        "N = 100,000, D = 20, whole process",
        "Python",
        warm([LARGE]),
        *fastest(times),
        min_ratio=50,
        note=f"{wanted:,.0f} effective draws; peer scaled up from 4 x 100 draws; "
        f"{cold('conjucheck', [LARGE]):.2g} s with cold caches",
    )


def run(
    who: str, shapes: Shapes, *sizes: int, caches: str | None = None
) -> tuple[float, list[dict[str, float]]]:
    """The wall time of the whole process, and its records."""
    env = dict(os.environ)
    if caches:
        env |= {"CONJUCHECK_CACHE_DIR": caches, "PYTENSOR_FLAGS": f"base_compiledir={caches}"}
    start = time.perf_counter()
    printed = process("-m", _main_job.__name__, who, json.dumps(shapes), *map(str, sizes), env=env)
    return time.perf_counter() - start, json.loads(printed)


def warm(shapes: Shapes, repeats: int = 3) -> float:
    return best_of(lambda: run("conjucheck", shapes), repeats)


def cold(who: str, shapes: Shapes, *sizes: int) -> float:
    with tempfile.TemporaryDirectory() as caches:
        return run(who, shapes, *sizes, caches=caches)[0]


def effective_draws(shape: tuple[int, int]) -> float:
    """How many conjucheck makes on its way to the verdict."""
    result = _main_job.check(*shape)
    return float(result.draws_used * _main_job.effective_share(result.draws["posterior"]["w"]))


def rest(found: dict[str, float], wanted: float) -> float:
    """The further seconds that a short run would need to reach `wanted` effective draws."""
    return found["drawing_seconds"] * (wanted / found["effective_draws"] - 1)


def fastest(times: dict[str, float]) -> tuple[str, float]:
    best = min(times, key=times.__getitem__)
    return f"by hand ({SAMPLERS[best]})", times[best]
