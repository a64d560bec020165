"""When a staged check stops, and how it spends its two error budgets over the stages."""

import math
from dataclasses import dataclass

from conjucheck.judge.bounds import MISS_RATE

MAX_STAGES = 12
# Calibration measures the rate of suspicious stages between these levels, and only there.
LOWEST_LEVEL, HIGHEST_LEVEL = 1e-3, 1e-2
# A stage this far out was wrong, even if the sampler is right on its other seeds.
UNFORGIVABLE = 1e-9


@dataclass(frozen=True)
class Schedule:
    """A check fails once `strikes` of its stages have a p-value of at most `level`.

    Stages have fresh seeds, so a correct sampler fails with a probability of at most
    C(MAX_STAGES, strikes) * level^strikes, however the stages' sizes are chosen.
    """

    strikes: int
    level: float

    @property
    def false_alarm(self) -> float:
        return math.comb(MAX_STAGES, self.strikes) * self.level**self.strikes


def schedule_for(false_alarm: float) -> Schedule:
    """The fewest strikes that keep to `false_alarm` at a level that has been measured."""
    for strikes in range(1, MAX_STAGES // 2 + 1):
        level = (false_alarm / math.comb(MAX_STAGES, strikes)) ** (1 / strikes)
        if level >= LOWEST_LEVEL:
            break
    return Schedule(strikes, min(level, HIGHEST_LEVEL))


def miss_rate(stage: int) -> float:
    """The share of the bounds' 1% that stage 0, 1, ... may spend. Most runs end at stage 1."""
    return MISS_RATE * {0: 0.05, 1: 0.45, 2: 0.14}.get(stage, 0.36 / (MAX_STAGES - 3))


def next_size(*, last: int, used: int, needed: float, suspicious: bool) -> float:
    """The draws of the next stage, given those of the last and of all stages so far."""
    if suspicious:
        return 1.5 * last
    if needed > 40 * used:  # a fault would show long before a pass could
        return 3 * used
    return max(needed - used, used / 2)
