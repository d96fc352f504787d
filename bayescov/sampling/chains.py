"""Chains without gradients: the precision from its sampler, then the means given it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayescov.data.parameters import Parameters, fixed_means
from bayescov.functionals.base import Directions, Functional
from bayescov.models.problem import Problem
from bayescov.numerics import Array
from bayescov.numerics.blas import serial_blas
from bayescov.numerics.matrices import Side
from bayescov.numerics.projected import ProjectedWishart
from bayescov.numerics.samplers import IndependentSampler, Sampler, State, WishartSampler
from bayescov.numerics.threads import blocks, lengths, seeded, thread_map
from bayescov.progress import compiling_notice, progress
from bayescov.sampling import cycle
from bayescov.sampling.metropolis import exact_sampler
from bayescov.tables.labels import Labels

COMPILED_STEPS = 8  # the least in a block, to outweigh setting up a compiled call
# A chain that fills every empty cell starts with this much thinning for each turn of its memory.
THINNING_PER_TURN = 0.8
MOST_THINNING, MOST_WORK = 100, 24 * 300**3  # the multiplications for a kept draw
THREADED_WORK = 5e5  # multiplications in a step, from which little of its time is spent in Python


@dataclass(frozen=True, eq=False)
class Chains:
    """A sampler for each pool's precision. A Markov chain keeps one draw in ``thin``."""

    problem: Problem
    samplers: Sequence[Sampler]
    cyclic: bool  # whether latent variables or means are drawn between the samplers' steps
    thin: int = 1

    @classmethod
    def of(
        cls, problem: Problem, rng: np.random.Generator, only: Iterable[Functional] | None = None
    ) -> Self | None:
        """The direct chains, or None if the problem needs NUTS.

        Given the ``only`` functionals that are wanted, they may draw less than whole matrices.
        """
        if (targets := problem.targets()) is None:
            return None
        sample, columns, samplers = problem.sample, problem.sample.layout.columns, []
        # Metropolis can weigh only independent proposals; otherwise the means join the cycle.
        cyclic = sample.has_latent or any(
            one.log_weights and not isinstance(one.sampler, IndependentSampler) for one in targets
        )
        if cyclic and not problem.mean.is_conjugate:
            targets = problem.targets(sample.means) or []
        for target in targets:
            if (sampler := exact_sampler(target, len(columns), rng)) is None:
                return None
            samplers.append(sampler)
        if not samplers:
            return None
        if cyclic:
            chains = cls(problem, samplers, True)
            if (
                cycle.is_conjugate(problem, samplers) and not sample.layout.lags
            ):  # short histories cost it nothing
                return chains
            return chains.thinned(round(THINNING_PER_TURN * sample.augmentation_time))
        directions = None if only is None else _distinct_directions(only, columns)
        wisharts = [one for one in samplers if isinstance(one, WishartSampler)]
        few = directions is not None and sum(map(len, directions.values())) < len(columns)
        if directions is not None and few and wisharts == samplers:
            samplers = [ProjectedWishart(one, directions) for one in wisharts]
        return cls(problem, samplers, False, samplers[0].least_thinning)

    @property
    def name(self) -> str:
        return self.samplers[0].name + " with data augmentation" * self.problem.sample.has_latent

    @property
    def independent(self) -> bool:
        return not self.cyclic and all(sampler.independent for sampler in self.samplers)

    @property
    def partial_means(self) -> Array | None:
        """Each pool's mean precision, if the draws are not whole matrices and have no means."""
        means = [one.partial_mean for one in self.samplers]
        return None if means[0] is None else np.array(means)

    @cached_property
    def compiled_cycle(self) -> bool:
        return cycle.is_compiled(self.problem, self.samplers)

    @cached_property
    def step_work(self) -> float:
        """About how many multiplications a step takes."""
        p = len(self.problem.sample.layout.columns)
        return len(self.samplers) * p**3 + self.problem.likelihood.turn_work(self.compiled_cycle)[0]

    def thinned(self, thin: int) -> Self:
        """Keeping one draw in that many, or as near to it as can be afforded, but no more often."""
        affordable = min(thin, MOST_THINNING, int(MOST_WORK / self.step_work))
        return replace(self, thin=max(affordable, self.thin))

    def run[R](
        self,
        shape: tuple[int, int],
        rng: np.random.Generator,
        put: Callable[[slice, Parameters], R],
        progressbar: bool = False,
        title: str = "Sampling",
    ) -> Iterator[R]:
        """Hand each block of (chains, draws) to ``put``, with its rows among all the draws.

        No task is longer than a block, so Ctrl-C takes effect at once.
        """
        chains, draws = shape
        warm_up = max(self.samplers[0].warm_up, cycle.WARM_UP * self.cyclic)
        discarded, kept = self.block_slices(warm_up), self.block_slices(draws)
        rows = [
            [slice(c * draws + b.start, c * draws + b.stop) for c in range(chains)] for b in kept
        ]
        if self.independent:
            flat = [row for across in rows for row in across]
            streams = [self.stream(own, [size]) for own, size in seeded(rng, flat)]
            rounds = [list(zip(flat, streams, strict=True))]
        else:
            streams = [self.stream(own, lengths(discarded + kept)) for own in rng.spawn(chains)]
            rounds = [list(zip(across, streams, strict=True)) for across in rows]

        def step(task: tuple[slice, Iterator[Parameters]]) -> R:
            row, source = task
            result = put(row, next(source))
            if row.stop % draws == 0 or len(rounds) == 1:
                next(source, None)  # ends the stream, which frees its last block
            return result

        # Over many small steps in Python, threads only fight for the GIL.
        in_python = self.cyclic and not self.compiled_cycle and self.step_work < THREADED_WORK
        alone = serial_blas() if in_python else nullcontext()
        compiled = self.samplers[0].compiled or self.problem.sample.has_latent
        notice = compiling_notice() if progressbar and compiled else nullcontext()
        with alone, notice, progress(title, chains * (warm_up + draws), progressbar) as advance:
            for size in lengths(discarded):
                for _ in thread_map(next, streams):
                    advance(size)
            for tasks in rounds:
                for result, (row, _) in zip(thread_map(step, tasks), tasks, strict=True):
                    advance(row.stop - row.start)
                    yield result

    def block_slices(self, draws: int) -> list[slice]:
        """The blocks in which a chain is drawn."""
        p = len(self.problem.sample.layout.columns)
        floats = sum(sampler.floats(p) for sampler in self.samplers)
        floats += self.problem.likelihood.turn_work(self.compiled_cycle)[1]
        # A turn of the cycle in Python costs about as much as a draw with 50 columns.
        floats += 2500 * (self.cyclic and not self.compiled_cycle)
        steps = COMPILED_STEPS * self.samplers[0].compiled
        return blocks(draws, self.thin * floats, max(steps // self.thin, 1))

    def stream(self, rng: np.random.Generator, sizes: Sequence[int]) -> Iterator[Parameters]:
        """Successive blocks of one chain, from its start."""
        problem, layout, thin = self.problem, self.problem.sample.layout, self.thin
        if self.cyclic:
            yield from cycle.stream(problem, self.samplers, rng, sizes, thin)
            return
        past: Sequence[State | None] = [None] * len(self.samplers)
        partial = self.partial_means is not None
        for size in sizes:
            steps = zip(self.samplers, past, strict=True)
            past = states = [sampler.advance(rng, state, size * thin) for sampler, state in steps]
            states = [state.thinned(thin) for state in states]
            if partial:
                matrices = [state.matrices for state in states]
                yield Parameters.without_slopes(layout, matrices, fixed_means(layout))
            else:
                yield problem.draw_mean(rng, states)


def _distinct_directions(functionals: Iterable[Functional], columns: Labels) -> Directions | None:
    found: dict[Side, dict[bytes, Array]] = defaultdict(dict)
    for functional in functionals:
        if (own := functional.directions(columns)) is None:
            return None
        for of, directions in own.items():
            found[of] |= {direction.tobytes(): direction for direction in directions}
    return {of: np.array(list(distinct.values())) for of, distinct in found.items()}
