"""Data augmentation: draw the empty cells, then the parameters as if the table were complete."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bayescov.data.gaussians import Gaussians
from bayescov.models.problem import Problem
from bayescov.numerics import Array
from bayescov.numerics.laws import Law
from bayescov.numerics.matrices import Matrices

WARM_UP = 50  # steps; the chain starts at the posterior's centre, so it need only spread out


def augmented_stream(
    problem: Problem, laws: Sequence[Law], rng: np.random.Generator, sizes: Sequence[int]
) -> Iterator[Gaussians]:
    """Successive blocks of one chain. ``laws`` are those tuned on the expected statistics."""
    steps = _steps(problem, laws, rng)
    for _ in range(WARM_UP):
        next(steps)
    for size in sizes:
        precision, means = map(np.array, zip(*(next(steps) for _ in range(size)), strict=True))
        yield Gaussians.from_precision(problem.sample.layout, precision, means)


def _steps(
    problem: Problem, laws: Sequence[Law], rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    sample, layout = problem.sample, problem.sample.layout
    matrices = [Matrices(precision=one[None]) for one in problem.prior.guess(sample.scatter)]
    means = problem.draw_means(rng, matrices)[0]
    while True:
        moments = tuple(
            gaps.moments(means[k], matrices[layout.group_of(k)].precision[0], rng)
            for k, gaps in enumerate(sample.gaps or ())
        )
        filled = replace(problem, sample=replace(sample, moments=moments))
        updates = zip(laws, filled.targets() or (), matrices, strict=True)
        matrices = [law.follow(rng, target, current) for law, target, current in updates]
        means = filled.draw_means(rng, matrices)[0]
        yield np.concatenate([one.precision for one in matrices]), means
