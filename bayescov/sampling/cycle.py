"""The Gibbs cycle: the likelihood completes the rows, the mean regresses them, and the prior draws
the precision from the residual scatter. Pools share no parameter, so each has its own cycle.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bayescov.data.parameters import Parameters
from bayescov.data.sample import Sample
from bayescov.data.scatter import Scatter
from bayescov.models.means.regression import PoolRegression
from bayescov.models.problem import Problem
from bayescov.numerics import Array
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.samplers import Sampler, State, WishartSampler, gamma_ratio

WARM_UP = 50  # draws; the chain starts at the posterior's centre, so it need only spread out
CHEAP_STEPS = 4  # a turn, if a step costs much less than the rest of the turn

type Blocks = Iterator[tuple[Array, State]]  # of one pool's coefficients and precisions


def is_compiled(problem: Problem, samplers: Sequence[Sampler]) -> bool:
    """Whether all but the latent variables is conjugate, so that one compiled loop serves."""
    wisharts = all(isinstance(sampler, WishartSampler) for sampler in samplers)
    return problem.likelihood.has_conjugate_chain and wisharts and problem.mean.is_conjugate


def stream(
    problem: Problem,
    samplers: Sequence[Sampler],
    rng: np.random.Generator,
    sizes: Sequence[int],
    thin: int,
) -> Iterator[Parameters]:
    """Successive blocks of one chain. ``samplers`` were tuned on the expected statistics."""
    sample, likelihood = problem.sample, problem.likelihood
    run = _compiled_blocks if is_compiled(problem, samplers) else _blocks
    starts = problem.prior.guess(_starting_scatter(sample))
    pools = []
    for pool, sampler in enumerate(samplers):
        mean = PoolRegression.of(sample, problem.mean, likelihood.origins, pool)
        start = sample.coefficients(likelihood.origins)[pool], starts[pool]
        pools.append(run(problem, pool, mean, sampler, start, rng, sizes, thin))
    for blocks in zip(*pools, strict=True):
        coefficients, states = zip(*blocks, strict=True)
        means, slopes = sample.layout.split(np.stack(coefficients, axis=1), likelihood.origins)
        centres = sample.regression.centres
        yield Parameters.from_states(sample.layout, states, means, slopes, centres)


def _blocks(
    problem: Problem,
    pool: int,
    mean: PoolRegression,
    sampler: Sampler,
    start: tuple[Array, Array],
    rng: np.random.Generator,
    sizes: Sequence[int],
    thin: int,
) -> Blocks:
    latent, prior = problem.likelihood.latent(pool), problem.prior.for_pool(pool)
    (coefficients, precision), state, ratio = start, None, None
    steps = CHEAP_STEPS if sampler.least_thinning > thin else 1
    for size in sizes:
        kept = []
        for _ in range(size):
            for _ in range(thin):
                gram, growth = latent.draw(rng, coefficients, precision, ratio)
                state = state.scaled(growth) if state and growth else state
                scatter, *fitted = mean.reduce(gram, coefficients)
                if (target := prior.posterior(Matrices(covariance=scatter), mean.dof)) is None:
                    raise ValueError("The direct sampler does not suit this. Use method='nuts'.")
                state = (current := sampler.retargeted(target)).advance(rng, state, steps).last()
                coefficients = mean.draw(rng, gram, fitted[0], fitted[1], state.matrices)
                precision = state.matrices.precision[0]
                ratio = partial(priors_ratio, current, state, scatter, mean, coefficients)
            assert state is not None
            kept.append((coefficients, State(state.matrices, {**state.extras, **latent.extras})))
        drawn, states = zip(*kept, strict=True)
        yield np.array(drawn), State.join(states)


def priors_ratio(
    sampler: Sampler,
    state: State,
    scatter: Array,
    mean: PoolRegression,
    coefficients: Array,
    growth: float,
) -> float:
    """A `ScalingRatio`. The precision's prior is the last target, less that turn's likelihood."""
    precision = state.matrices.precision[0]
    likelihood = gamma_ratio(mean.dof * len(scatter), scatter, precision, growth)
    own = sampler.scaling_ratio(state, growth) - likelihood
    return own + mean.scaling_ratio(coefficients, precision, growth)


def _compiled_blocks(
    problem: Problem,
    pool: int,
    mean: PoolRegression,
    sampler: Sampler,
    start: tuple[Array, Array],
    rng: np.random.Generator,
    sizes: Sequence[int],
    thin: int,
) -> Blocks:
    p, prior_gram = len(start[1]), mean.prior_gram.copy()
    no_rows = problem.prior.for_pool(pool).posterior(Matrices(covariance=np.zeros((p, p))), 0)
    assert no_rows is not None
    prior = no_rows.sampler
    assert isinstance(prior, WishartSampler)
    prior_gram[-p:, -p:] += prior.inverse_scale.covariance
    extra_dof = prior.dof + mean.dof - problem.sample.pool_rows[pool]
    chain = problem.likelihood.conjugate_chain(pool, prior_gram, extra_dof, *start)
    for size in sizes:
        yield chain(rng, size, thin)


def _starting_scatter(sample: Sample) -> Scatter:
    """With its correlations halved if too few rows are complete to keep it from singular.

    Cells drawn from a singular matrix keep it singular for hundreds of turns.
    """
    data = sample.scatter
    if not sample.missingness or sample.complete_dof.min() > 2 * data.p:
        return data
    return replace(data, matrices=data.matrices * (1 + np.eye(data.p)) / 2)
