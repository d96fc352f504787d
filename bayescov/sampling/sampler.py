"""Chains without gradients: the precision from its law, then the means given it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np

from bayescov.data.gaussians import Gaussians, fixed_means
from bayescov.data.labels import Labels
from bayescov.functionals.base import Functional, Reads
from bayescov.models.problem import Problem
from bayescov.numerics import Array
from bayescov.numerics.laws import IndependentLaw, Law, State, WishartLaw
from bayescov.numerics.matrices import Side
from bayescov.numerics.projected import ProjectedWishart
from bayescov.numerics.threads import blocks, lengths, seeded, serial_blas, thread_map
from bayescov.progress import compiling_notice, progress
from bayescov.sampling import cycle
from bayescov.sampling.metropolis import exact_law

COMPILED_STEPS = 8  # the least in a block, to outweigh setting up a compiled call


@dataclass(frozen=True, eq=False)
class Sampler:
    """A law for each group's precision. A Markov chain keeps one draw in ``thin``."""

    problem: Problem
    laws: Sequence[Law]
    cyclic: bool  # whether empty cells or means are drawn between the laws' steps
    given_means: bool  # whether the laws condition on the means, rather than integrate them out
    thin: int = 1

    @classmethod
    def of(
        cls, problem: Problem, rng: np.random.Generator, only: Iterable[Functional] | None = None
    ) -> Self | None:
        """The direct sampler, or None if the problem needs NUTS.

        Given the ``only`` functionals that are wanted, it may draw less than whole matrices.
        """
        if (targets := problem.targets()) is None:
            return None
        # Metropolis can weigh only independent proposals; otherwise the means join the cycle.
        given_means = any(
            one.log_weights and not isinstance(one.law, IndependentLaw) for one in targets
        )
        laws, columns = [], problem.sample.layout.columns
        for target in problem.targets(problem.sample.means) or () if given_means else targets:
            if (law := exact_law(target, len(columns), rng)) is None:
                return None
            laws.append(law)
        cyclic = given_means or bool(problem.sample.gaps)
        reads = None if only is None or cyclic else _distinct_reads(only, columns)
        wisharts = [law for law in laws if isinstance(law, WishartLaw)]
        if reads is not None and sum(map(len, reads.values())) < len(columns) and wisharts == laws:
            laws = [ProjectedWishart(law, reads) for law in wisharts]
        return cls(problem, laws, cyclic, given_means, 1 if cyclic else laws[0].least_thinning)

    @property
    def name(self) -> str:
        return self.laws[0].name + " with data augmentation" * bool(self.problem.sample.gaps)

    @property
    def independent(self) -> bool:
        return not self.cyclic and all(law.independent for law in self.laws)

    def run[R](
        self,
        shape: tuple[int, int],
        rng: np.random.Generator,
        put: Callable[[slice, Gaussians], R],
        progressbar: bool = False,
        title: str = "Sampling",
    ) -> Iterator[R]:
        """Hand each block of (chains, draws) to ``put``, with its rows among all the draws.

        No task is longer than a block, so Ctrl-C takes effect at once.
        """
        chains, draws = shape
        warm_up = max(self.laws[0].warm_up, cycle.WARM_UP * self.cyclic)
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

        def step(task: tuple[slice, Iterator[Gaussians]]) -> R:
            row, source = task
            result = put(row, next(source))
            if row.stop % draws == 0 or len(rounds) == 1:
                next(source, None)  # ends the stream, which frees its last block
            return result

        # The cycle is many small steps in Python, for which threads only fight over the GIL.
        alone = serial_blas() if self.cyclic else nullcontext()
        notice = compiling_notice() if progressbar and self.laws[0].compiled else nullcontext()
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
        floats = sum(
            law.basis.shape[1] ** 2 + p if isinstance(law, ProjectedWishart) else p * p
            for law in self.laws
        )
        # A turn of the cycle costs about as much as a draw with 50 columns.
        steps = COMPILED_STEPS * self.laws[0].compiled
        return blocks(draws, self.thin * (floats + 2500 * self.cyclic), max(steps // self.thin, 1))

    def stream(self, rng: np.random.Generator, sizes: Sequence[int]) -> Iterator[Gaussians]:
        """Successive blocks of one chain, from its start."""
        problem, layout, thin = self.problem, self.problem.sample.layout, self.thin
        if self.cyclic:
            turns = cycle.turns(problem, self.laws, self.given_means, rng)
            for size in sizes:
                yield Gaussians.join(list(islice(turns, thin - 1, size * thin, thin)))
            return
        past: Sequence[State | None] = [None] * len(self.laws)
        for size in sizes:
            steps = zip(self.laws, past, strict=True)
            past = states = [law.advance(rng, state, size * thin) for law, state in steps]
            states = [state.thinned(thin) for state in states]
            if isinstance(self.laws[0], ProjectedWishart):
                means = fixed_means(layout)
            else:
                means = problem.draw_means(rng, [state.matrices for state in states])
            yield Gaussians.from_states(layout, states, means)


def _distinct_reads(functionals: Iterable[Functional], columns: Labels) -> Reads | None:
    found: dict[Side, dict[bytes, Array]] = defaultdict(dict)
    for functional in functionals:
        if (reads := functional.reads(columns)) is None:
            return None
        for of, directions in reads.items():
            found[of] |= {direction.tobytes(): direction for direction in directions}
    return {of: np.array(list(distinct.values())) for of, distinct in found.items()}
