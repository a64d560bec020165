"""Chooses one reading for the whole document."""

from collections.abc import Hashable, Iterator, Sequence
from itertools import islice

from conjucheck.derivation.reading import Document, Reading
from conjucheck.derivation.rulings import Kind, Ruling, rule, unused_declarations, used_bindings
from conjucheck.derivation.world import SIZES

_MAX_RIVALS = 40  # in one round
_MAX_ROUNDS = 8


def best_reading(document: Document) -> tuple[Reading, list[Ruling]]:
    """Start from the likeliest reading, and depart from it only where more steps then hold."""
    reading = Reading(document, {})
    rulings = rule(reading, document.survey.statements)
    for _ in range(_MAX_ROUNDS):
        gain, rival = max(_rivals(reading, rulings), key=lambda pair: pair[0], default=(0, reading))
        if gain <= 0:
            break
        reading, rulings = rival, rule(rival, document.survey.statements)
    return reading, rulings


def _rivals(reading: Reading, rulings: Sequence[Ruling]) -> Iterator[tuple[int, Reading]]:
    """The readings that differ in one choice and put a troubled step right, with their gains."""
    troubled = [r for r in rulings if r.outcome and r.kind in (Kind.BROKEN, Kind.UNCHECKED)]
    suspects = list(dict.fromkeys(ruling.link.statement for ruling in troubled))
    links = {ruling.link for ruling in troubled}
    holding, broken = _tally(rulings, reading)
    for picks, cost in islice(_departures(reading, troubled), _MAX_RIVALS):
        rival = Reading(reading.document, picks)
        trial = rule(rival, suspects, SIZES[:1])
        if (
            len({r.link.statement for r in trial if r.kind is Kind.HOLDS and r.link in links})
            > cost
        ):
            whole = rule(rival, reading.survey.statements, SIZES[:1])
            its_holding, its_broken = _tally(whole, rival)
            # An error may move to a likelier line, but not vanish into the unchecked.
            if its_holding > holding or (its_holding == holding and its_broken):
                yield its_holding - holding + broken - its_broken, rival


def _departures(
    reading: Reading, troubled: Sequence[Ruling]
) -> Iterator[tuple[dict[Hashable, int], int]]:
    names = {name for ruling in troubled for name in ruling.link.statement.names}
    names.update(*(ruling.outcome.trace.names for ruling in troubled if ruling.outcome))
    picks = reading.choices.picks
    for question, choice in reading.choices.asked.items() if troubled else ():
        if question not in picks and (not choice.about or choice.about & names):
            for answer in range(1, len(choice.options)):
                yield {**picks, question: answer}, choice.cost


def _tally(rulings: Sequence[Ruling], reading: Reading) -> tuple[int, int]:
    """How many links hold and say something, and how many are false."""
    used = used_bindings(rulings)
    holding = [r for r in rulings if r.kind is Kind.HOLDS]
    return (
        sum(not unused_declarations(ruling, used, reading) for ruling in holding),
        sum(ruling.kind in (Kind.BROKEN, Kind.RETURNS) for ruling in rulings),
    )
