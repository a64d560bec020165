"""The main job as a whole process: by conjucheck, or by a hand-written PyMC script.

    python -m benchmarks.speed._main_job conjucheck PROBLEMS
    python -m benchmarks.speed._main_job pymc|nutpie|low_rank PROBLEMS DRAWS [WARM_UP]

PROBLEMS is a JSON list of [N, D]. Each prints one JSON record for each problem.
"""

import json
import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

NOISE_SD, PRIOR_SD = 0.7, 3.0


def problem(N: int, D: int) -> tuple[Any, Any]:
    """An intercept and correlated predictors."""
    rng = np.random.default_rng([N, D])
    Phi = rng.normal(size=(N, D)) + 0.8 * rng.normal(size=(N, 1)) + 0.3
    Phi[:, 0] = 1
    return Phi, Phi @ rng.normal(size=D) + NOISE_SD * rng.normal(size=N)


def effective_share(w: Any) -> float:
    """Effective draws for each draw: of the mean or of the sd, whichever has fewer."""
    from arviz_stats.base import array_stats

    w = np.moveaxis(np.asarray(w), 2, 0)
    return min(array_stats.ess(w, method=m).mean() for m in ("mean", "sd")).item() / w[0].size


def check(N: int, D: int) -> Any:
    import closed_form as cf
    import conjucheck as cc

    result = cc.check(
        cc.Problem(*problem(N, D), cf.Gaussian(0, sd=PRIOR_SD), noise_sd=NOISE_SD), seed=1
    )
    assert result, result
    return result


def by_hand(sampler: str, N: int, D: int, draws: int, warm_up: int | None) -> dict[str, float]:
    """Sample the literal model, then hold its moments against the textbook's."""
    import pymc as pm

    start = time.perf_counter()
    Phi, t = problem(N, D)
    with pm.Model() as model:
        pm.Normal("t", Phi @ pm.Normal("w", 0, PRIOR_SD, shape=D), NOISE_SD, observed=t)
    if sampler == "pymc":
        tree = pm.sample(
            draws,
            tune=warm_up,
            chains=4,
            cores=2,
            model=model,
            nuts_sampler="pymc",
            random_seed=1,
            quiet=True,
            discard_tuned_samples=False,
            compute_convergence_checks=False,
        )
        sampling = tree["posterior"].attrs["sampling_time"]
    else:
        import nutpie

        compiled = nutpie.compile_pymc_model(model)
        compiled_at = time.perf_counter()
        adaptation = "low_rank" if sampler == "low_rank" else "diag"
        tree = nutpie.sample(
            compiled,
            draws=draws,
            tune=warm_up,
            chains=4,
            seed=1,
            adaptation=adaptation,
            progress_bar=False,
        )
        sampling = time.perf_counter() - compiled_at

    S_N = np.linalg.inv(np.eye(D) / PRIOR_SD**2 + Phi.T @ Phi / NOISE_SD**2)
    m_N, w = S_N @ Phi.T @ t / NOISE_SD**2, tree["posterior"]["w"].values
    error = abs(w.mean(axis=(0, 1)) - m_N) / np.sqrt(S_N.diagonal())
    kept, warming = (float(tree[f"{g}sample_stats"]["n_steps"].sum()) for g in ("", "warmup_"))
    return {
        "error": error.max(),
        "effective_draws": effective_share(w) * 4 * draws,
        "drawing_seconds": sampling * kept / (kept + warming),
        "seconds": time.perf_counter() - start,
    }


def records(who: str, problems: str, draws: str = "", warm_up: str = "") -> Iterator[object]:
    for N, D in json.loads(problems):
        if who == "conjucheck":
            yield {"draws": check(N, D).draws_used}
        else:
            yield by_hand(who, N, D, int(draws), int(warm_up) if warm_up else None)


if __name__ == "__main__":
    print(json.dumps(list(records(*sys.argv[1:]))))
