"""The Gibbs cycle: draw the empty cells, then each precision, then the means."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from bayescov.data.gaussians import Gaussians
from bayescov.data.sample import Sample
from bayescov.data.scatter import Scatter
from bayescov.models.problem import Problem
from bayescov.numerics.laws import Law, State
from bayescov.numerics.matrices import Matrices

WARM_UP = 50  # draws; the chain starts at the posterior's centre, so it need only spread out


def turns(
    problem: Problem, laws: Sequence[Law], given_means: bool, rng: np.random.Generator
) -> Iterator[Gaussians]:
    """One chain, a draw at a time. ``laws`` are those tuned on the expected statistics."""
    sample, layout, filled = problem.sample, problem.sample.layout, problem
    matrices = [
        Matrices(precision=one[None]) for one in problem.prior.guess(_starting_scatter(sample))
    ]
    means = problem.draw_means(rng, matrices)
    past: Sequence[State | None] = [None] * len(laws)
    while True:
        if sample.gaps:
            moments = tuple(
                gaps.moments(means[0, k], matrices[layout.group_of(k)].precision[0], rng)
                for k, gaps in enumerate(sample.gaps)
            )
            filled = replace(problem, sample=replace(sample, moments=moments))
        steps = zip(
            laws, filled.targets(means[0] if given_means else None) or (), past, strict=True
        )
        past = states = [
            law.retargeted(target).advance(rng, state, 1) for law, target, state in steps
        ]
        matrices = [state.matrices for state in states]
        means = filled.draw_means(rng, matrices)
        yield Gaussians.from_states(layout, states, means)


def _starting_scatter(sample: Sample) -> Scatter:
    """EM's, with its correlations halved if too few rows are complete to keep it from singular.

    Cells drawn from a singular matrix keep it singular for hundreds of turns.
    """
    data = sample.scatter
    if not sample.gaps or sample.complete_dof.min() > 2 * data.p:
        return data
    return replace(data, matrices=data.matrices * (1 + np.eye(data.p)) / 2)
