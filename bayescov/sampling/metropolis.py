"""Independence Metropolis, which makes a law that is nearly the posterior exact."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from bayescov.numerics import Array
from bayescov.numerics.laws import IndependentLaw, Law, LogWeight, Target
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.threads import blocks, seeded, thread_map

PILOT_DRAWS = 600
LEAST_EFFICIENCY = 0.05  # below this the pilot misses the heavy weights, and the chain sticks


def exact_law(target: Target, p: int, rng: np.random.Generator) -> Law | None:
    """A sampler for the target, or None if a pilot shows that NUTS would mix better."""
    proposal, weights = target.law, target.log_weights
    if not weights:
        return proposal.tuned(rng)
    if not isinstance(proposal, IndependentLaw):
        return None
    pilots = seeded(rng, blocks(PILOT_DRAWS, p * p))
    logs = np.concatenate([*thread_map(lambda job: _total(weights, proposal.draw(*job)), pilots)])
    if not np.isfinite(logs.max()):
        return None
    relative = np.exp(logs - logs.max())
    efficiency = relative.mean() ** 2 / (relative**2).mean()
    if efficiency < LEAST_EFFICIENCY:
        return None
    # The chain's autocorrelation time is about 2 / efficiency - 1.
    return Metropolis(proposal, weights, thin=round(2 / efficiency - 1))


@dataclass(frozen=True)
class Metropolis(Law):
    proposal: IndependentLaw
    log_weights: tuple[LogWeight, ...]
    thin: int
    name = "wishart-proposal"

    def chain(self, rng: np.random.Generator, sizes: Iterable[int]) -> Iterator[Matrices]:
        state, level = self.proposal.draw(rng, 1).precision, -np.inf
        while level == -np.inf:  # warm up, until inside the support
            state, level = self._advance(rng, state, level, 10)
        for size in sizes:
            state, level = self._advance(rng, state, level, size)
            yield Matrices(precision=state)

    def follow(self, rng: np.random.Generator, target: Target, current: Matrices) -> Matrices:
        assert isinstance(target.law, IndependentLaw)
        law = Metropolis(target.law, target.log_weights, self.thin)
        level = _total(target.log_weights, current).item()
        return Matrices(precision=law._advance(rng, current.precision, level, 1)[0])

    def _advance(
        self, rng: np.random.Generator, past: Array, level: float, size: int
    ) -> tuple[Array, float]:
        """The next ``size`` kept draws after those of ``past``, and the last one's log weight."""
        proposals = self.proposal.draw(rng, size * self.thin)
        logs = _total(self.log_weights, proposals)
        hurdles = logs + rng.exponential(size=len(logs))
        current, visited = 0, []
        for step, (log, hurdle) in enumerate(zip(logs.tolist(), hurdles.tolist(), strict=True), 1):
            if hurdle > level:
                current, level = step, log
            visited.append(current)
        kept = visited[self.thin - 1 :: self.thin]
        return np.concatenate([past[-1:], proposals.precision])[kept], level


def _total(log_weights: tuple[LogWeight, ...], draws: Matrices) -> Array:
    return np.sum([log_weight(draws) for log_weight in log_weights], axis=0)
