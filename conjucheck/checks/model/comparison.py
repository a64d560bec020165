"""One reading of a model's variables, held against the problem across the range of the noise."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from conjucheck.checks.model.density import Conditional, Term, plain_tensors
from conjucheck.checks.model.forms import Array
from conjucheck.checks.model.noise import Noise
from conjucheck.checks.model.probes import Pairs, Probe, agree, joint_pairs, part_pairs
from conjucheck.checks.model.reference import Reference
from conjucheck.checks.model.weights import Weights

# Multiples of a typical sigma.
_NEAR = (1.0, 0.7, 1.4)
_FAR = tuple(10.0 ** (sign * decades) for decades in (0.5, 1, 2, 4, 8, 24) for sign in (1, -1))
_MOST_POTENTIALS_SORTED = 6


@dataclass(frozen=True)
class Comparison:
    reference: Reference
    conditional: Conditional
    weights: Weights
    noise: Noise | None = None

    @cached_property
    def agrees(self) -> bool:
        """Whether the model's density is the problem's, up to a constant and to rounding."""
        if self.out_of_reach or not self.near or not agree(joint_pairs(self.near)):
            return False
        if self.dead_ends or not agree(joint_pairs(self.probes)):
            return False
        # The rounding of one part can hide an error in the other, such as a very wide prior.
        separable = self.observed == len(self.reference.problem.t) and not self.has_extras
        return not (separable and len(self.off) == 1)

    @cached_property
    def near(self) -> list[Probe]:
        return list(filter(None, self._near.values()))

    @cached_property
    def probes(self) -> list[Probe]:
        return self.near + list(filter(None, self._far.values()))

    @property
    def dead_ends(self) -> list[float]:
        """Values of sigma at which the model's density is zero, or no longer Gaussian in w."""
        return [sigma for sigma, probe in (self._near | self._far).items() if probe is None]

    @property
    def span(self) -> tuple[float, float]:
        """The range of sigma to probe. Its squares must fit the model's floats."""
        single = any(variable.value.dtype == "float32" for variable in self.conditional.held)
        most = 1e8 if single else max(_FAR)
        return self.reference.sigma / most, self.reference.sigma * most

    @property
    def typical_sigma(self) -> float:
        """The problem's, or the nearest that leaves the model some room."""
        least, most = self.noise.reach() if self.noise else (0, np.inf)
        if 4 * least > most:
            return (least + most) / 2
        return min(max(self.reference.sigma, 2 * least), most / 2)

    @property
    def out_of_reach(self) -> bool:
        """Whether the model's sigma is confined to a part of that range."""
        if not self.noise:
            return False
        least, most = self.noise.reach()
        return least > self.span[0] or most < self.span[1]

    @property
    def is_confined(self) -> bool:
        return self.out_of_reach or bool(self.dead_ends)

    @property
    def has_extras(self) -> bool:
        return self.conditional.dim > self.reference.dim

    @cached_property
    def observed(self) -> int:
        """How many values the model's observed variables score."""
        model, values = self.conditional.density.model, self.conditional.values
        terms = [term for term in self.conditional.density.terms if term.role == "likelihood"]
        data = plain_tensors([model.rvs_to_values[rv] for rv in model.observed_RVs])
        return sum(
            max(np.size(values[term.graph].array), np.size(values[observations].array))
            for term, observations in zip(terms, data, strict=True)
        )

    @cached_property
    def likelihood_terms(self) -> list[Term]:
        """The observed variables, and whichever Potentials do the likelihood's work."""
        terms = self.conditional.density.terms
        observed = [term for term in terms if term.role == "likelihood"]
        potentials = [term for term in terms if term.role == "Potential"]
        largest = sorted(potentials, key=lambda term: -self.conditional.quadratics[term].count)
        choices: list[Sequence[Term]] = [[] if observed else largest[:1], potentials]
        if len(potentials) <= _MOST_POTENTIALS_SORTED:
            choices += [c for k in range(len(potentials)) for c in combinations(potentials, k)]
        return max(
            ([*observed, *choice] for choice in choices),
            key=lambda terms: sum(map(agree, part_pairs(self.probes, terms).values())),
        )

    @cached_property
    def parts(self) -> dict[str, Pairs]:
        return part_pairs(self.probes, self.likelihood_terms)

    @cached_property
    def off(self) -> list[str]:
        """Which of "prior" and "likelihood" differ."""
        off = [part for part, pairs in self.parts.items() if not agree(pairs)]
        # Through a further variable, a wrong likelihood also bends the prior's terms.
        return off[-1:] if self.has_extras else off

    def probe(
        self,
        conditional: Conditional,
        sigma: float,
        slope: float = 1.0,
        target: Array | None = None,
    ) -> Probe | None:
        W = None if conditional.broken or conditional.not_finite else self.weights.rows(conditional)
        if W is None or not 0 < abs(slope * sigma) < np.inf:
            return None
        stretch = float(np.log(abs(slope)) + np.log(sigma))
        return Probe.take(self.reference, conditional, W, sigma, stretch, target=target)

    def _at(self, multiples: Sequence[float]) -> dict[float, Probe | None]:
        """Probes at multiples of a typical sigma, as far as the model can follow."""
        assert self.noise
        least, most = np.clip(self.noise.reach(), *self.span) * (1 - 1e-9, 1 + 1e-9)
        found = {}
        for sigma in self.typical_sigma * np.array(multiples):
            if least <= sigma <= most:
                v = self.noise.near(sigma)
                conditional = self.conditional.at(v)
                probe = self.probe(conditional, *self.noise.at(v))
                # Far out, even a right model may overflow, as in a determinant.
                if multiples is _NEAR or not conditional.values.overflowed:
                    found[float(sigma)] = probe
        return found

    @cached_property
    def _near(self) -> dict[float, Probe | None]:
        sigma = self.reference.sigma
        return self._at(_NEAR) if self.noise else {sigma: self.probe(self.conditional, sigma)}

    @cached_property
    def _far(self) -> dict[float, Probe | None]:
        return self._at(_FAR) if self.noise else {}
