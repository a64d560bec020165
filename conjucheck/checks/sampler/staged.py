"""Draw in stages, with fresh seeds, until there is a verdict or the budget is spent."""

import math
import secrets
from contextlib import nullcontext
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from closed_form.arithmetic.threads import one_blas_thread
from conjucheck.checks.sampler import sources
from conjucheck.checks.sampler.draws import Draws
from conjucheck.checks.sampler.matching import Variables
from conjucheck.checks.sampler.sources import SamplerFunction, Source
from conjucheck.checks.sampler.verdict import (
    Assessment,
    Obstacle,
    failure,
    require_rates,
    versions,
)
from conjucheck.errors import InputError
from conjucheck.judge import schedule
from conjucheck.judge.bounds import draws_needed
from conjucheck.judge.discrepancy import find_discrepancy
from conjucheck.judge.evidence import Evidence
from conjucheck.judge.mixing import MIN_EFFECTIVE_DRAWS, fingerprints
from conjucheck.posterior_result import PosteriorResult, Stage
from conjucheck.problem import Problem
from conjucheck.progress import Bar, progress_bar
from conjucheck.result import Blame

DEFAULT_MAX_DRAWS = 10_000_000
MOST_DRAWS = 10_000_000_000
_FIRST_LENGTH, _USUAL_CHAINS = 1000, 4
# A stage is drawn in pieces of about this many values, so that memory stays bounded.
_PIECE_VALUES, _LARGEST_PIECE_VALUES = 4_000_000, 30_000_000
_DIAGNOSED_VALUES = 20_000


def check(
    problem: Problem,
    *,
    model: Any = None,
    sampler: SamplerFunction | None = None,
    variables: Variables | None = None,
    seed: int | None = None,
    tolerance: float = 0.05,
    false_alarm: float = 1e-6,
    max_draws: int = DEFAULT_MAX_DRAWS,
    nuts: str = "nutpie",
    literal: bool = False,
    progress: bool | None = None,
) -> PosteriorResult:
    """Hold a sampled posterior against the exact one, drawing more until that can be decided.

    By default our own PyMC model is sampled: the reduced one, or the textbook one if `literal`,
    with the NUTS of "nutpie" or "pymc". `model` is your PyMC model of the problem, and
    `sampler(problem, draws, seed)` your sampler; `variables` says where their weights are.

    A correct sampler fails for at most a share `false_alarm` of seeds. A pass says that, with 99%
    confidence, no mean (in sds), sd (relatively) or correlation is off by more than `tolerance`.
    `max_draws` counts all chains and stages, though a sampler's first call is sized for four
    chains. Without `seed`, a fresh one is drawn and recorded.
    """
    require_rates(tolerance, false_alarm)
    tolerance, false_alarm = float(tolerance), float(false_alarm)
    seed = secrets.randbits(32) if seed is None else _whole("seed", seed, 0, 2**128)
    max_draws = _whole("max_draws", max_draws, 1, MOST_DRAWS)
    if not isinstance(problem, Problem):
        raise InputError(f"problem: expected a Problem; got {type(problem).__name__}")
    if (model is not None) + (sampler is not None) + literal > 1:
        raise InputError("expected at most one of model=, sampler= and literal=True")
    if sampler is not None and nuts != "nutpie":
        raise InputError("nuts: it chooses our sampler, so it cannot go with sampler=")

    with progress_bar(progress) as bar:
        bar.start("Preparing", None)
        source: Source | PosteriorResult
        if sampler is not None:
            source = sources.user_sampler(problem, sampler, variables)
        elif model is not None:
            source = sources.user_model(problem, model, variables, nuts=nuts)
        elif variables:
            raise InputError("variables: expected it together with model= or sampler=")
        else:
            source = sources.own_model(problem, nuts=nuts, literal=literal)
        if isinstance(source, PosteriorResult):
            return replace(source, notes=(*problem.notes, *source.notes))
        run = _Run(source, seed, tolerance, false_alarm, max_draws, bar)
        # BLAS's threads spin after each small product, on the cores that our chains need.
        with one_blas_thread(problem.dim) if sampler is None else nullcontext():
            result = run.decide()

    options = {"tolerance": (tolerance, 0.05), "false_alarm": (false_alarm, 1e-6)}
    options["max_draws"] = max_draws, DEFAULT_MAX_DRAWS
    changed = "".join(f", {name}={a!r}" for name, (a, usual) in options.items() if a != usual)
    return replace(
        result,
        seed=seed,
        sampler=source.description,
        tolerance=tolerance,
        false_alarm=false_alarm,
        stages=tuple(run.stages),
        notes=(*problem.notes, *source.notes),
        versions=versions() | dict(source.versions),
        replay=f"cc.check(problem{source.argument}, seed={seed}{changed})",
    )


def _whole(name: str, value: Any, least: int, most: int) -> int:
    whole = isinstance(value, Integral) or (isinstance(value, float) and value.is_integer())
    if not whole or not least <= int(value) <= most:
        raise InputError(
            f"{name}: expected a whole number from {least} to {most:.3g}; got {value!r}"
        )
    return int(value)


class _ImpossibleDraws(Exception):
    pass


class _Run:
    def __init__(
        self,
        source: Source,
        seed: int,
        tolerance: float,
        false_alarm: float,
        max_draws: int,
        bar: Bar,
    ) -> None:
        self.source, self.tolerance, self.max_draws, self.bar = source, tolerance, max_draws, bar
        self.schedule = schedule.schedule_for(false_alarm)
        self.seeds = np.random.default_rng(seed)
        self.stages: list[Stage] = []
        self.used = 0
        self.chains = _USUAL_CHAINS
        self.timescale = 1.0
        self.seen = np.empty(0, np.uint64)
        self.latest: Draws

    def decide(self) -> PosteriorResult:
        pooled: Evidence | None = None
        size: float = _FIRST_LENGTH * _USUAL_CHAINS
        while True:
            try:
                evidence = self._draw_stage(self._affordable(size))
            except _ImpossibleDraws as error:
                target = self.source.target
                return failure(target, Blame.SAMPLER, str(error), self.latest, draws_used=self.used)
            pooled = pooled.merge(evidence) if pooled else evidence
            stage, count = self.stages[-1], len(self.stages)
            assessment = Assessment(
                self.source.target,
                pooled,
                self.latest,
                self.tolerance,
                _DIAGNOSED_VALUES,
                schedule.miss_rate(count - 1),
            )
            if self._strikes >= self.schedule.strikes:
                return assessment.result(blame=self._blame(pooled))
            obstacle = self._doubt(assessment) or assessment.obstacle()
            needed = draws_needed(pooled, self.tolerance, schedule.miss_rate(count))
            spent = count == schedule.MAX_STAGES or self.max_draws - self.used < self.chains * 20
            hopeless = obstacle and (obstacle.lasting or self._too_slow(evidence))
            if obstacle is None or spent or (hopeless and not stage.suspicious):
                return assessment.result(blame=None, obstacle=self._final(obstacle, spent))
            size = schedule.next_size(
                last=stage.draws,
                used=self.used,
                needed=needed if evidence.measurable else math.inf,
                suspicious=stage.suspicious,
            )
            if self._worst.p_value < schedule.UNFORGIVABLE and not stage.suspicious:
                size = self._worst.draws  # no pass is left to reach, so try many seeds instead

    def _blame(self, evidence: Evidence) -> Blame:
        parameters = {
            (view, family): found
            for (view, family), found in evidence.estimates.items()
            if not view.startswith(("f_star", "t_star"))
        }
        p_value = find_discrepancy(replace(evidence, estimates=parameters)).p_value
        only_predictions = self.source.predicts and p_value > self.schedule.level
        return Blame.DERIVATION if only_predictions else Blame.SAMPLER

    @property
    def _worst(self) -> Stage:
        return min(self.stages, key=lambda stage: stage.p_value)

    @property
    def _strikes(self) -> int:
        return sum(stage.suspicious for stage in self.stages)

    def _affordable(self, size: float) -> int:
        """Keep enough of the budget for the stages that a failure would still need."""
        left = self.max_draws - self.used
        most = left / (self.schedule.strikes - self._strikes)
        if not self.stages or self.stages[-1].suspicious:
            return math.ceil(min(size, most))
        size = min(size, max(most, self.stages[-1].draws))  # but do not dwindle to nothing
        return left if left < 1.5 * size else math.ceil(size)

    def _too_slow(self, evidence: Evidence) -> bool:
        """Whether even the whole budget would hold too few effective draws."""
        most = MIN_EFFECTIVE_DRAWS * self.max_draws / evidence.draws
        return not evidence.measurable and len(self.stages) > 2 and most < 10 / self.tolerance**2

    def _doubt(self, assessment: Assessment) -> Obstacle | None:
        """A discrepancy that is not confirmed yet also rules out a pass."""
        worst = self._worst
        if worst.p_value < schedule.UNFORGIVABLE and not self.stages[-1].suspicious:
            reason = (
                f"those from seed {', '.join(map(str, worst.seeds))} were far off, "
                "though others were not"
            )
            return Obstacle(reason, "Call the sampler with that seed, and compare its draws.")
        if self.stages[-1].suspicious or assessment.p_value <= self.schedule.level:
            reason = "they show a discrepancy that fresh draws have not confirmed"
            return Obstacle(reason, "More draws would confirm or clear it.")
        return None

    def _final(self, obstacle: Obstacle | None, spent: bool) -> Obstacle | None:
        if obstacle is None or obstacle.lasting or not spent:
            return obstacle
        budget = f"The check stopped at {self.used:,} draws; max_draws is {self.max_draws:,}."
        return replace(obstacle, advice=f"{obstacle.advice} {budget}")

    def _draw_stage(self, size: int) -> Evidence:
        self.bar.start(f"Sampling, stage {len(self.stages) + 1}", size)
        pieces = math.ceil(size / self._piece_size())
        length = max(1, size // (pieces * self.chains))
        seeds = tuple(self.seeds.integers(2**32, size=pieces).tolist())
        evidence = self._draw_piece(length, seeds[0])
        for seed in seeds[1:]:
            evidence = evidence.merge(self._draw_piece(length, seed))
        p_value = find_discrepancy(evidence).p_value
        self.stages.append(Stage(seeds, evidence.draws, p_value, p_value <= self.schedule.level))
        return evidence

    @property
    def _values_in_a_draw(self) -> int:
        problem = self.source.target.problem
        assert problem is not None
        return problem.dim + 2 * len(problem.Phi_star)

    def _piece_size(self) -> float:
        """Slow chains need long pieces, or their autocorrelation could not be measured."""
        usual, largest = (
            n / self._values_in_a_draw for n in (_PIECE_VALUES, _LARGEST_PIECE_VALUES)
        )
        return min(max(usual, 1000 * self.timescale), largest)

    def _draw_piece(self, length: int, seed: int) -> Evidence:
        draws = self.source.draw(length, seed, self.bar.advance if self.bar.visible else None)
        self.used += draws.total
        self.chains = draws.chains
        self.latest = draws
        if invalid := self.source.target.impossible(draws):
            raise _ImpossibleDraws(invalid)
        self._require_fresh(draws)
        evidence = self.source.target.evidence(draws)
        self.timescale = evidence.mixing.timescale
        return evidence

    def _require_fresh(self, draws: Draws) -> None:
        start = fingerprints(np.moveaxis(draws.w[:, :250], 2, 0))
        if np.isin(start, self.seen).sum() > max(10, len(start) / draws.chains / 2):
            raise InputError(
                "sampler: two different seeds gave the same draws, so the seed was ignored. "
                "Use it for every random number, as in np.random.default_rng(seed)."
            )
        self.seen = np.concatenate([self.seen, start])
