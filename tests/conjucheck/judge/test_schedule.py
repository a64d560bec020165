import pytest

from conjucheck.judge import schedule


@pytest.mark.parametrize("false_alarm", [0.3, 1e-2, 1e-3, 1e-4, 1e-6, 1e-9, 1e-14])
def test_the_false_alarm_rate_follows_from_a_calibrated_level(false_alarm):
    found = schedule.schedule_for(false_alarm)
    assert found.false_alarm <= false_alarm * (1 + 1e-9)
    assert schedule.LOWEST_LEVEL <= found.level <= schedule.HIGHEST_LEVEL


def test_the_stages_together_spend_one_percent_on_the_bounds():
    assert sum(map(schedule.miss_rate, range(schedule.MAX_STAGES))) == pytest.approx(0.01)
