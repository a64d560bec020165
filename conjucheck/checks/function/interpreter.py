"""Settles how to read a function, by calling it on a first problem under each plausible reading."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from conjucheck.checks.function import names
from conjucheck.checks.function.claims import Sorter
from conjucheck.checks.function.diagnosis import Diagnosis
from conjucheck.checks.function.names import Guess
from conjucheck.checks.function.problems import PROBES, Exercise, generate
from conjucheck.checks.function.quantities import INPUTS, OUTPUTS
from conjucheck.checks.function.reading import COLUMN, TRANSPOSED, Argument, Reading, readings
from conjucheck.checks.function.request import Request
from conjucheck.checks.function.subject import Subject
from conjucheck.checks.function.trial import Trial
from conjucheck.errors import InputError

_ANY = "m0 S0 A0 alpha noise_sd noise_variance beta Phi_star a0 b0 Phi t"
_MOST_UNKNOWN = 3  # beyond the first two parameters; more are too many to try
_INTERCEPT_SLIPS = {"intercept-known", "prediction-not-centred"}
_CLASS = """{0} is a class. Check a function that builds it, fits it and returns the results, as in
    def fitted(X, y, alpha, beta):
        model = {0}(alpha, beta)
        model.fit(X, y)
        return {{"m_N": model.mean, "S_N": model.cov}}"""


class Interpreter:
    def __init__(self, subject: Subject, request: Request, own: Exercise | None) -> None:
        self._subject, self._request, self._own = subject, request, own
        self._own_case = own.case if own else None

    def best(self) -> Trial:
        """The first trial under the best reading. InputError if the names allow none."""
        guesses = self._guesses()
        if isinstance(self._subject.function, type) and hasattr(self._subject.function, "fit"):
            raise InputError(_CLASS.format(self._subject.name))
        if unknown := [name for name, guess in guesses.items() if not any(guess)]:
            raise InputError(self._unknown_names(guesses, unknown))
        candidates, complaint = self._readings(guesses)
        if not candidates:
            stating = self._request.stating(Reading(()), _first_guesses(guesses), returns=False)
            raise InputError(
                f"{self._subject.name} cannot be checked: {complaint}. Its parameters were read "
                f"as {stating.options() or 'nothing'}. Correct that, or where values are fixed "
                "inside the function, give it a problem that has them with problem=."
            )
        for number in range(1 if self._own else len(PROBES)):
            trial = self._choose(candidates, number)
            if not trial.call.raised:
                return trial
        return self._probe(candidates[0])

    def other_reading(self, trial: Trial) -> Trial | None:
        """A reading that the names do not suggest, but under which the numbers are right."""
        reading = trial.reading
        others = (*self._swaps(reading), *reading.layouts(), *self._with_intercept(reading))
        trials = map(self._probe, filter(self._admits, others))
        whole = (t for t in trials if t.right_claims >= len(reading.checked))
        return next((t for t in whole if t.agrees and not t.faults), None)

    def _guesses(self) -> dict[str, Guess]:
        subject, guesses = self._subject, {}
        for name, parameter in subject.parameters.items():
            guess = names.for_input(name, subject.docstring)
            counts = guess.usual in ("N", "D")
            is_option = isinstance(parameter.default, bool | str) or counts or not any(guess)
            if name not in self._request.inputs and not (name in subject.optional and is_option):
                guesses[name] = guess
        return guesses

    def _readings(self, guesses: dict[str, Guess]) -> tuple[list[Reading], str]:
        request, own = self._request, self._own_case
        return readings(
            request.arguments(), guesses, self._subject.optional, request.intercept, own
        )

    def _unknown_names(self, guesses: dict[str, Guess], unknown: list[str]) -> str:
        first = dict(zip(self._subject.parameters, ("Phi", "t"), strict=False))
        tried = guesses | {name: Guess(rival=first.get(name, _ANY)) for name in unknown}
        few = len(set(unknown) - set(first)) <= _MOST_UNKNOWN
        trials = map(self._probe, self._readings(tried)[0] if few else [])
        best = max((t for t in trials if t.agrees), key=lambda t: t.right_claims, default=None)
        arguments = [Argument(name, "KEY") for name in unknown]
        if best:
            arguments = [a for a in best.reading.arguments if a.name in unknown or a.doubt]
        mapping = self._request.stating(Reading((), self._request.intercept), arguments, False)
        return (
            f"cannot tell what {', '.join(map(repr, unknown))} of {self._subject.name} stands "
            f"for. {'If this is what you mean, pass' if best else 'Fill in and pass'}\n"
            f"    {mapping.options()}\n"
            f"The keys are {', '.join(INPUTS)}. Give any other parameter a default."
        )

    def _choose(self, candidates: list[Reading], number: int) -> Trial:
        trials: list[Trial] = []
        for trial in (t for reading in candidates for t in self._arrangements(reading, number)):
            if trials and trials[0].well_formed:
                if _hides(trial.reading, trials[0].reading):
                    continue
                trial = _doubting_diagonal(trial, trials[0].reading)
            if trial.agrees and not trial.reading.doubtful:
                return trial
            trials.append(trial)
        if agreeing := [trial for trial in trials if trial.agrees]:
            return max(agreeing, key=lambda trial: trial.right_claims)
        best = max(trials, key=_merit) if len(trials) > 1 else trials[0]
        on_vector = any("x" in t.reading.keys and not t.call.raised for t in trials)
        if self._own is None and trials[0].call.raised and on_vector and not _slips(best):
            raise InputError(
                f"{self._subject.name} runs on a vector of inputs and not on a design matrix. If "
                "it builds its own basis, give it problem=Problem.from_basis(x, t, basis, ...) "
                "with the same one, or let it take the design matrix as Phi."
            )
        # A name without a convention must not cause a failure, whatever its author meant by it.
        for swap in self._swaps(best.reading):
            changed = [a for a in swap.arguments if a not in best.reading.arguments]
            guessed = {
                a.name for a in best.reading.arguments if a.standing in ("rival", "fallback")
            }
            if {a.name for a in changed} <= guessed and (trial := self._probe(swap, number)).agrees:
                return _doubting(trial, changed, "the name does not say so")
        for reading in self._with_intercept(best.reading):
            trial = self._probe(reading, number)
            if trial.well_formed and _slips(trial) & _INTERCEPT_SLIPS:
                return trial
        return best

    def _arrangements(self, reading: Reading, number: int) -> Iterator[Trial]:
        """The reading as it is, and only if that gives no answer, its other layouts."""
        plain = self._probe(reading, number)
        yield plain
        returns_intercept = any(part.label == "intercept" for part in plain.call.parts.values())
        if plain.well_formed and not returns_intercept:
            return
        for other in (*reading.layouts(), *self._with_intercept(reading)):
            if not self._admits(other):
                continue
            trial = self._probe(other, number)
            if len(trial.reading.checked) < len(plain.reading.checked):
                continue  # a layout must mend a result, not put it out of reach
            turned = [
                a
                for a in other.arguments
                if a.layout in (COLUMN, TRANSPOSED) and a.key != "phi_star"
            ]
            if turned and not plain.call.raised and "phi_star" not in other.keys:
                if trial.agrees and "t" in other.keys and {a.key for a in turned} == {"m0"}:
                    return  # it makes a column of t and not of m0, which is no convention
                trial = _doubting(trial, turned, "otherwise it silently returns a wrong shape")
            if trial.well_formed and (trial.right_claims or _slips(trial)):
                yield trial

    def _swaps(self, reading: Reading) -> Iterator[Reading]:
        """The readings in which one number or matrix has another meaning, or two trade places."""
        hyper = [a for a in reading.arguments if a.input.slot in ("scale", "noise")]
        free = [argument for argument in hyper if argument.standing != "stated"]
        swaps = [
            reading.with_argument(argument, replace(argument, key=key))
            for argument in free
            for key, other in INPUTS.items()
            if key != argument.key
            and (other.slot, other.shape) == (argument.input.slot, argument.input.shape)
        ]
        if len(free) == 2 and not any(argument.input.shape for argument in free):
            one, two = free
            half = reading.with_argument(one, replace(one, key=two.key))
            swaps.append(half.with_argument(two, replace(two, key=one.key)))
        return filter(self._admits, swaps)

    def _admits(self, reading: Reading) -> bool:
        own = self._own_case
        return not reading.complaint(own is not None) and not reading.misfit(own)

    def _with_intercept(self, reading: Reading) -> Iterator[Reading]:
        own = self._own_case
        if not reading.intercept and (own is None or (own.intercept == 0 and 0 in own.flat)):
            yield replace(reading, intercept=True)

    def _probe(self, reading: Reading, number: int = 0) -> Trial:
        family = reading.family
        if self._own:
            exercise = self._own.one_new_row(0) if family.M else self._own
        else:
            exercise = generate(family, PROBES[number], self._request.seed)
        call = self._subject.call(reading.values(exercise.right))
        sorter = Sorter(self._subject.name, reading, exercise, self._request.require)
        claims = () if call.raised else sorter.claims(call.parts, self._request.claims(call.parts))
        return Trial(replace(reading, claims=claims), exercise, call)


def _first_guesses(guesses: dict[str, Guess]) -> Iterator[Argument]:
    return (Argument(name, " ".join(guess).split()[0]) for name, guess in guesses.items())


def _hides(other: Reading, first: Reading) -> bool:
    """Whether another reading would put a result out of reach, and so excuse it unseen."""
    held, still = ({c.path for c in r.claims if c.key or c.doubt} for r in (first, other))
    meant = {key for claim in first.claims for key in (claim.key, claim.instead) if key}
    noisy = any(OUTPUTS[key].needs == "noise" for key in meant)
    # With a noise for each row, that of a new row is open.
    return not held <= still or (noisy and other.family.noise == "each row")


def _doubting_diagonal(trial: Trial, first: Reading) -> Trial:
    """To accept a covariance matrix and be right only without one may well be a slip."""
    matrices = {argument.name for argument in first.arguments if argument.key == "S0"}
    narrowed = [a for a in trial.reading.arguments if a.name in matrices and a.key != "S0"]
    narrowed = [argument for argument in narrowed if not argument.doubt]
    return _doubting(trial, narrowed, "given a covariance matrix it silently goes wrong")


def _slips(trial: Trial) -> set[str]:
    """The single slips that between them reproduce all of a trial's wrong numbers, if any do."""
    wrong = [fault.claim for fault in trial.faults if fault.kind == "value" and fault.claim]
    causes = Diagnosis([trial]).causes(wrong, pairs=False)
    if sum(len(cause.claims) for cause in causes) < len(wrong):
        return set()
    return {slip.key for cause in causes for slip in cause.slips}


def _merit(trial: Trial) -> tuple[bool, int, bool, int]:
    """Among readings that are all wrong, prefer the one that is nearest to right."""
    slips = _slips(trial) if trial.well_formed else set()
    return trial.well_formed, trial.right_claims, bool(slips), -len(slips)


def _doubting(trial: Trial, arguments: list[Argument], doubt: str) -> Trial:
    marked = (replace(a, doubt=doubt) if a in arguments else a for a in trial.reading.arguments)
    return replace(trial, reading=replace(trial.reading, arguments=tuple(marked)))
