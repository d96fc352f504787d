"""Undirected graphs of conditional dependence, and their elimination orders."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayescov.numerics import Array, ArrayLike, Indices, Mask


def by_size(sets: Iterable[Indices]) -> list[Indices]:
    """Sets of vertices stacked by size, so that their blocks of a matrix can be batched."""
    stacks = defaultdict(list)
    for members in sets:
        stacks[len(members)].append(members)
    return [np.array(stack, dtype=np.intp) for size, stack in sorted(stacks.items()) if size]


def blocks_of(matrix: Array, sets: Indices) -> Array:
    """The (..., m, k, k) blocks of (..., p, p) matrices on (m, k) sets of vertices."""
    return matrix[..., sets[:, :, None], sets[:, None, :]]


@dataclass(frozen=True, eq=False)
class Graph:
    """``pattern`` is True on the diagonal and wherever the precision may be non-zero."""

    pattern: Mask

    @classmethod
    def from_edges(cls, p: int, edges: ArrayLike) -> Self:
        pattern, (rows, cols) = np.eye(p, dtype=bool), np.array(edges, np.intp).reshape(-1, 2).T
        pattern[rows, cols] = pattern[cols, rows] = True
        return cls(pattern)

    @property
    def p(self) -> int:
        return len(self.pattern)

    @property
    def edges(self) -> list[list[int]]:
        return np.argwhere(np.triu(self.pattern, 1)).tolist()

    @cached_property
    def free(self) -> tuple[Indices, ...]:
        """Rows and columns of the free entries in the lower triangle."""
        return np.nonzero(np.tril(self.pattern))

    @cached_property
    def order(self) -> Indices:
        """An elimination order by maximum cardinality search: perfect, if there is such a one."""
        order, score = np.empty(self.p, dtype=np.intp), np.zeros(self.p)
        for place in reversed(range(self.p)):
            vertex = order[place] = self.p - 1 - score[::-1].argmax()  # keeps a band in its order
            score += self.pattern[vertex]
            score[vertex] = -np.inf
        return order

    @cached_property
    def families(self) -> list[Indices]:
        """Each vertex, followed by its neighbours that come later in the order."""
        order = self.order
        return [order[place:][self.pattern[j, order[place:]]] for place, j in enumerate(order)]

    @cached_property
    def decomposable(self) -> bool:
        # It is enough that each vertex's first later neighbour is joined to the others.
        return all(self.pattern[family[1:2, None], family[1:]].all() for family in self.families)

    @cached_property
    def family_stacks(self) -> list[Indices]:
        return by_size(self.families)

    @cached_property
    def cliques(self) -> list[Indices]:
        """The maximal cliques, stacked by size."""
        import networkx as nx

        found = nx.find_cliques(nx.from_numpy_array(self.pattern))
        return by_size(map(np.array, sorted(map(sorted, found))))

    @cached_property
    def regions(self) -> list[tuple[Indices, Array]]:
        """Complete sets with weights, over which the G-Wishart's log normaliser is a sum.

        That is exact if the graph is decomposable, and otherwise Bethe's approximation.
        """
        if self.decomposable:
            separators = by_size(family[1:] for family in self.families)
            signed = [(self.family_stacks, 1.0), (separators, -1.0)]
            return [(sets, np.full(len(sets), sign)) for stacks, sign in signed for sets in stacks]
        visits = np.bincount(np.concatenate([sets.ravel() for sets in self.cliques]))
        singles: tuple[Indices, Array] = (
            np.arange(self.p)[:, None],
            np.subtract(1, visits, dtype=np.float64),
        )
        return [*((sets, np.ones(len(sets))) for sets in self.cliques), singles]

    def fill_levels(self) -> list[Mask]:
        """The non-edges at which a Cholesky factor is not zero, with both axes in `order`.

        The entries of one level depend only on those of earlier levels.
        """
        edges = np.tril(self.pattern[np.ix_(self.order, self.order)])
        filled, depth = edges.copy(), np.zeros(self.p, dtype=int)
        for j in range(self.p):
            below = j + 1 + np.flatnonzero(filled[j + 1 :, j])
            filled[np.ix_(below, below)] |= np.tri(len(below), dtype=bool)
            depth[below] = np.maximum(depth[below], depth[j] + (filled[:, j] > edges[:, j]).any())
        levels = [(filled > edges) & (depth == level) for level in range(depth.max() + 1)]
        return [level for level in levels if level.any()]
