"""Independence Metropolis, which makes a sampler that is nearly the posterior exact."""

from dataclasses import dataclass, replace

import numpy as np

from bayescov.numerics import Array
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.samplers import IndependentSampler, LogWeight, Sampler, State, Target
from bayescov.numerics.threads import blocks, seeded, thread_map

PILOT_DRAWS = 600
LEAST_EFFICIENCY = 0.05  # below this the pilot misses the heavy weights, and the chain sticks
# Weights without a limit can hide in a short pilot, unless it finds them nearly even.
LONG_PILOT_DRAWS, NEARLY_EVEN, LEAST_UNBOUNDED_EFFICIENCY = 6000, 0.7, 0.25


def exact_sampler(target: Target, p: int, rng: np.random.Generator) -> Sampler | None:
    """A sampler for the target, or None if a pilot shows that NUTS would mix better."""
    if not target.log_weights:
        return target.sampler.tuned(rng)
    assert isinstance(target.sampler, IndependentSampler)
    sampler = Metropolis(target.sampler, target.log_weights)
    least = LEAST_EFFICIENCY if target.bounded else LEAST_UNBOUNDED_EFFICIENCY
    efficiency = sampler.efficiency(rng, blocks(PILOT_DRAWS, p * p))
    if not target.bounded and least <= efficiency < NEARLY_EVEN:
        efficiency = sampler.efficiency(rng, blocks(LONG_PILOT_DRAWS, p * p))
    if efficiency < least:
        return None
    # The autocorrelation time is about 2 / efficiency - 1; a rare heavy weight can double it.
    return replace(sampler, thin=round((2 / efficiency - 1) * (1 if target.bounded else 2)))


@dataclass(frozen=True)
class Metropolis(Sampler):
    proposal: IndependentSampler
    log_weights: tuple[LogWeight, ...]
    thin: int = 1
    name = "wishart-proposal"

    def efficiency(self, rng: np.random.Generator, parts: list[slice]) -> float:
        """The effective share of a pilot's proposals, as importance draws."""

        def weigh(job: tuple[np.random.Generator, int]) -> Array:
            return _total(self.log_weights, self.proposal.draw(*job))

        logs = np.concatenate([*thread_map(weigh, seeded(rng, parts))])
        if not np.isfinite(logs.max()):
            return 0
        relative = np.exp(logs - logs.max())
        return relative.mean() ** 2 / (relative**2).mean()

    def advance(self, rng: np.random.Generator, state: State | None, size: int) -> State:
        if state:
            past = state.matrices.precision[-1:]
            level = _total(self.log_weights, Matrices(precision=past)).item()
        else:
            past, level = self.proposal.draw(rng, 1).precision, -np.inf
            while level == -np.inf:  # warm up, until inside the support
                past, level = self._walk(rng, past, level, 10)
        return State(Matrices(precision=self._walk(rng, past, level, size)[0]))

    def scaling_ratio(self, state: State, growth: float) -> float:
        both = np.concatenate([one.matrices.precision for one in (state, state.scaled(growth))])
        before, after = _total(self.log_weights, Matrices(precision=both))
        return self.proposal.scaling_ratio(state, growth) + after - before

    def retargeted(self, target: Target) -> Sampler:
        assert isinstance(target.sampler, IndependentSampler)
        return Metropolis(target.sampler, target.log_weights, self.thin)

    def _walk(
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
