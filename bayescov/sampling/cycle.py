"""The Gibbs cycle: the likelihood completes the rows, the mean regresses them, and the prior draws
the precision from the residual scatter.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bayescov.data.parameters import Parameters
from bayescov.data.sample import Sample
from bayescov.data.scatter import Scatter
from bayescov.likelihoods.base import Chain, Latent, ScalingRatio
from bayescov.models.means.regression import PoolRegression
from bayescov.models.problem import Problem
from bayescov.numerics import Array
from bayescov.numerics.kernels import stack
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.samplers import Sampler, State, WishartSampler, gamma_ratio

WARM_UP = 50  # draws; the chain starts at the posterior's centre, so it need only spread out
CHEAP_STEPS = 4  # a turn, if a step costs much less than the rest of the turn

type Block = tuple[Array, Sequence[State], dict[str, Array]]  # coefficients, precisions and extras


def is_conjugate(problem: Problem, samplers: Sequence[Sampler]) -> bool:
    """Whether the likelihood's own cycle for conjugate priors serves."""
    wisharts = all(isinstance(sampler, WishartSampler) for sampler in samplers)
    return problem.likelihood.has_conjugate_chain and wisharts and problem.mean.is_conjugate


def is_compiled(problem: Problem, samplers: Sequence[Sampler]) -> bool:
    kernels = problem.likelihood.has_kernel and all(one.has_kernel for one in samplers)
    return (kernels and problem.mean.is_conjugate) or is_conjugate(problem, samplers)


def stream(
    problem: Problem,
    samplers: Sequence[Sampler],
    rng: np.random.Generator,
    sizes: Sequence[int],
    thin: int,
) -> Iterator[Parameters]:
    """Successive blocks of one chain. ``samplers`` were tuned on the expected statistics."""
    sample, likelihood = problem.sample, problem.likelihood
    starts = zip(
        sample.coefficients(likelihood.origins),
        problem.prior.guess(_starting_scatter(sample)),
        strict=True,
    )
    pools = [Pool(problem, k, samplers[k], *start) for k, start in enumerate(starts)]
    if is_conjugate(problem, samplers):
        blocks = _conjugate_blocks([pool.conjugate_chain() for pool in pools], rng, sizes, thin)
    else:
        run = _compiled_blocks if is_compiled(problem, samplers) else _blocks
        blocks = run(likelihood.latent(), pools, rng, sizes, thin)
    for coefficients, states, extras in blocks:
        means, slopes = sample.layout.split(coefficients, likelihood.origins)
        centres = sample.regression.centres
        block = Parameters.from_states(sample.layout, states, means, slopes, centres)
        yield replace(block, extras={**block.extras, **extras})


class Pool:
    """One pool's coefficients and precision in a chain."""

    def __init__(
        self, problem: Problem, index: int, sampler: Sampler, coefficients: Array, precision: Array
    ) -> None:
        self.problem, self.index, self.prior = problem, index, problem.prior.for_pool(index)
        self.mean = PoolRegression.of(
            problem.sample, problem.mean, problem.likelihood.origins, index
        )
        self.sampler, self.coefficients, self.precision = sampler, coefficients, precision
        self.state: State | None = None
        self.scaling_ratio: ScalingRatio | None = None

    def draw(self, rng: np.random.Generator, gram: Array, growth: float, steps: int) -> None:
        """Given the completed rows, once the precision is multiplied by exp(growth)."""
        state = self.state.scaled(growth) if self.state and growth else self.state
        scatter, root, explained = self.mean.reduce(gram, self.coefficients)
        if (target := self.prior.posterior(Matrices(covariance=scatter), self.mean.dof)) is None:
            raise ValueError("The direct sampler does not suit this. Use method='nuts'.")
        sampler = self.sampler.retargeted(target)
        self.state = sampler.advance(rng, state, steps).last()
        self.coefficients = self.mean.draw(rng, gram, root, explained, self.state.matrices)
        self.precision = self.state.matrices.precision[0]
        given = sampler, self.state, scatter, self.mean, self.coefficients
        self.scaling_ratio = partial(priors_ratio, *given)

    @property
    def without_rows(self) -> Sampler:
        """The sampler of the prior alone."""
        target = self.prior.posterior(Matrices(covariance=np.zeros_like(self.precision)), 0)
        assert target is not None
        return target.sampler

    def conjugate_chain(self) -> Chain:
        p, prior_gram, prior = len(self.precision), self.mean.prior_gram.copy(), self.without_rows
        assert isinstance(prior, WishartSampler)
        prior_gram[-p:, -p:] += prior.inverse_scale.covariance
        extra_dof = prior.dof + self.mean.dof - self.problem.sample.pool_rows[self.index]
        start = self.coefficients, self.precision
        return self.problem.likelihood.conjugate_chain(self.index, prior_gram, extra_dof, *start)


def _blocks(
    latent: Latent, pools: Sequence[Pool], rng: np.random.Generator, sizes: Sequence[int], thin: int
) -> Iterator[Block]:
    steps = CHEAP_STEPS if pools[0].sampler.least_thinning > thin else 1
    for size in sizes:
        kept = []
        for _ in range(size):
            for _ in range(thin):
                coefficients = np.array([pool.coefficients for pool in pools])
                precisions = np.array([pool.precision for pool in pools])
                ratios = [pool.scaling_ratio for pool in pools]
                grams, growths = latent.draw(rng, coefficients, precisions, ratios)
                for pool, gram, growth in zip(pools, grams, growths, strict=True):
                    pool.draw(rng, gram, growth, steps)
            states = [pool.state for pool in pools]
            kept.append(([pool.coefficients for pool in pools], states, latent.records))
        drawn, chains, records = zip(*kept, strict=True)
        joined = [*map(State.join, zip(*chains, strict=True))]
        yield np.array(drawn), joined, latent.extras(np.array(records))


def _compiled_blocks(
    latent: Latent, pools: Sequence[Pool], rng: np.random.Generator, sizes: Sequence[int], thin: int
) -> Iterator[Block]:
    from bayescov.numerics.turns import run  # which loads numba

    kernels = latent.kernel(), stack([pool.sampler.kernel(pool.without_rows) for pool in pools])
    means = np.array([pool.mean.prior_gram for pool in pools]), float(pools[0].mean.prior_dof)
    last = (
        np.array([pool.coefficients for pool in pools]),
        np.array([pool.precision for pool in pools]),
    )
    for size in sizes:
        kept = [np.empty((size, *own.shape)) for own in (*last, *(one.records for one in kernels))]
        run(rng, *kernels, *means, *last, thin, tuple(kept))
        states = [
            State(Matrices(precision=kept[1][:, k]), pool.sampler.extras(kept[3][:, k]))
            for k, pool in enumerate(pools)
        ]
        yield kept[0], states, latent.extras(kept[2])


def _conjugate_blocks(
    chains: Sequence[Chain], rng: np.random.Generator, sizes: Sequence[int], thin: int
) -> Iterator[Block]:
    for size in sizes:
        coefficients, states = zip(*(chain(rng, size, thin) for chain in chains), strict=True)
        yield np.stack(coefficients, axis=1), states, {}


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


def _starting_scatter(sample: Sample) -> Scatter:
    """With its correlations halved if too few rows are complete to keep it from singular.

    Cells drawn from a singular matrix keep it singular for hundreds of turns.
    """
    data = sample.scatter
    if not sample.missingness or sample.complete_dof.min() > 2 * data.p:
        return data
    return replace(data, matrices=data.matrices * (1 + np.eye(data.p)) / 2)
