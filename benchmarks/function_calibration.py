"""How far honest formulas stay below the function check's limits, and wrong ones above them.

Usage: python -m benchmarks.function_calibration [SEEDS]
"""

import sys

import conjucheck as cc
from conjucheck.checks.function import problems
from conjucheck.checks.function.interpreter import Interpreter
from conjucheck.checks.function.request import Request
from conjucheck.checks.function.subject import Subject
from conjucheck.checks.function.trial import Trial
from tests.conjucheck.checks.function import right

ARGUMENTS = ("Phi", "t", "m0", "S0", "beta", "Phi_star")


def honest(function, seeds: int) -> tuple[int, float]:
    """The seeds that fail, and the largest share of its allowance that an error takes."""
    subject = Subject(function)
    request = Request.of(subject, None, None, (), False, 0, None)
    reading = Interpreter(subject, request, None).best().reading
    failures, share = 0, 0.0
    for seed in range(seeds):
        trials = [Trial.run(subject, reading, e) for e in problems.exercises(reading.family, seed)]
        failures += any(trial.faults for trial in trials)
        for trial in trials:
            for claim, error in trial.errors.items():
                if trial.exercise.allowance < 1e-2 and not trial.excused(claim):
                    share = max(share, error / trial.exercise.allowance)
    return failures, share


def off_by_a_millionth(name: str):
    def function(Phi, t, m0, S0, beta, Phi_star):
        given = dict(zip(ARGUMENTS, (Phi, t, m0, S0, beta, Phi_star), strict=True))
        return right.bishop(**given | {name: given[name] * (1 + 1e-6)})

    return function


def main(seeds: int) -> None:
    print("| Honest function | Seeds that fail | Largest error / allowance |\n|---|---|---|")
    for function in right.FUNCTIONS:
        failures, share = honest(function, seeds)
        print(f"| {function.__name__} | {failures} of {seeds} | {share:.2g} |", flush=True)
    print("\n| Off by one part in a million | Seeds that pass |\n|---|---|")
    for name in ARGUMENTS:
        wrong = off_by_a_millionth(name)
        passes = sum(bool(cc.check_function(wrong, seed=seed)) for seed in range(seeds))
        print(f"| {name} | {passes} of {seeds} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 50)
