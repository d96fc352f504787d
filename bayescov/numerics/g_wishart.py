"""The G-Wishart law: det(Ω)^((δ-2)/2) exp(-tr(DΩ)/2) on matrices with a graph's zeros."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayescov.numerics import Array, linalg
from bayescov.numerics.graph import Graph, blocks_of
from bayescov.numerics.graph_fit import column_roots, fit_graph, from_columns
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.samplers import (
    IndependentSampler,
    Sampler,
    State,
    Target,
    bartlett,
    gamma_ratio,
    wishart_log_normalizer,
)
from bayescov.numerics.threads import blocks, lengths

WARM_UP, PILOT_DRAWS = 50, 200  # in kept draws
GREATEST_AUTOCORRELATION, MOST_SWEEPS = 0.5, 1000


def g_wishart(graph: Graph, inverse_scale: Array, delta: float) -> Sampler:
    return (DecomposableSampler if graph.decomposable else CliqueGibbs)(graph, inverse_scale, delta)


def log_normalizer(graph: Graph, inverse_scale: Array, delta: float) -> float:
    """The log of the density's integral, for a decomposable graph."""
    return sum(
        float(weights @ wishart_log_normalizer(blocks_of(inverse_scale, sets), delta))
        for sets, weights in graph.regions
    )


@dataclass(frozen=True, eq=False)
class GraphSampler(Sampler):
    graph: Graph
    inverse_scale: Array
    delta: float

    def scaling_ratio(self, state: State, growth: float) -> float:
        dof = (self.delta - 2) * self.graph.p + 2 * len(self.graph.free[0])
        return gamma_ratio(dof, self.inverse_scale, state.matrices.precision, growth)


class DecomposableSampler(GraphSampler, IndependentSampler):
    """In a perfect order the columns of the Cholesky factor are independent and sparse."""

    name = "g-wishart"

    @cached_property
    def roots(self) -> list[Array]:
        return [column_roots(self.inverse_scale, families) for families in self.graph.family_stacks]

    def columns(self, rng: np.random.Generator, size: int) -> list[Array]:
        """The factor's non-zeros, as (families, members, size) for each size of family."""
        drawn = []
        for roots in self.roots:
            count, members, _ = roots.shape
            white = np.empty((count, members, size))
            white[:, 0] = np.sqrt(rng.chisquare(self.delta + members - 1, (count, size)))
            white[:, 1:] = rng.standard_normal((count, members - 1, size))
            drawn.append(roots @ white)
        return drawn

    def draw(self, rng: np.random.Generator, size: int) -> Matrices:
        return from_columns(
            self.graph, [np.moveaxis(own, -1, 0) for own in self.columns(rng, size)]
        )


@dataclass(frozen=True, eq=False)
class CliqueGibbs(GraphSampler):
    """Block Gibbs: given the rest, the inverse of Σ's block on a clique is an ordinary Wishart."""

    sweeps: int = 1  # between kept draws
    name = "g-wishart-gibbs"
    compiled = True

    @cached_property
    def start(self) -> Array:
        return fit_graph(self.graph, self.inverse_scale / self.delta).precision

    def tuned(self, rng: np.random.Generator) -> Self | None:
        """With enough sweeps between draws for the slowest entry, or None if that is too many."""
        rows, cols = self.graph.free
        pilot = lengths(blocks(PILOT_DRAWS, self.graph.p**2))
        entries = np.concatenate(
            [
                np.hstack([side[:, rows, cols] for side in (block.precision, block.covariance)])
                for block in self.chain(rng, pilot)
            ]
        )
        entries -= entries.mean(axis=0)
        entries /= abs(entries).max(axis=0)  # or their squares could overflow
        slowest = ((entries[1:] * entries[:-1]).sum(axis=0) / (entries**2).sum(axis=0)).max()
        if slowest < GREATEST_AUTOCORRELATION:
            return self
        sweeps = self.sweeps * int(np.clip(np.ceil(np.log(0.35) / np.log(slowest)), 2, 10))
        return replace(self, sweeps=sweeps).tuned(rng) if sweeps <= MOST_SWEEPS else None

    def advance(self, rng: np.random.Generator, state: State | None, size: int) -> State:
        past = state.matrices.precision if state else self._sweep(rng, self.start, WARM_UP)
        return State(Matrices(precision=self._sweep(rng, past[-1], size)))

    def retargeted(self, target: Target) -> Sampler:
        assert isinstance(target.sampler, CliqueGibbs)
        return replace(target.sampler, sweeps=self.sweeps)

    @cached_property
    def _roots(self) -> list[Array]:
        return [column_roots(self.inverse_scale, cliques) for cliques in self.graph.cliques]

    def _sweep(self, rng: np.random.Generator, state: Array, size: int) -> Array:
        from bayescov.numerics.clique_sweeps import sweep

        stacks, state = self.graph.cliques, state.copy()
        sizes = np.concatenate([np.full(len(cliques), cliques.shape[1]) for cliques in stacks])
        members = np.concatenate([cliques.ravel() for cliques in stacks])
        draws = np.empty((size, *state.shape))
        for part in blocks(size, self.sweeps * (sizes**2).sum()):
            count, wisharts = (part.stop - part.start) * self.sweeps, []
            for roots in self._roots:
                cliques, k, _ = roots.shape
                white = bartlett(rng, self.delta + k - 1, k, count * cliques)
                wisharts.append((roots @ white.reshape(count, cliques, k, k)).reshape(count, -1))
            sweep(state, linalg.invert(state), members, sizes, np.hstack(wisharts), draws[part])
        return draws
