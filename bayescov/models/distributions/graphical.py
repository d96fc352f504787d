"""The G-Wishart distribution, and a bijection onto its support."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions import Continuous
from pymc.distributions.transforms import Transform
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.op import RandomVariable

from bayescov.models.distributions.gaussian import half_log_det
from bayescov.numerics import Array, linalg
from bayescov.numerics.g_wishart import g_wishart, log_normalizer
from bayescov.numerics.graph import Graph
from bayescov.numerics.graph_fit import column_roots


class GraphWishartRV(RandomVariable):
    name = "g_wishart"
    signature = "(p,p),(p,p),(),()->(p,p)"
    dtype = "float64"
    _print_name = ("GWishart", r"\operatorname{GWishart}")

    @classmethod
    def rng_fn(
        cls, rng: np.random.Generator, pattern: Any, matrix: Array, b: Array, _: Any, size: Any
    ) -> Array:
        shape = pattern.shape[-2:]
        sampler = g_wishart(Graph(pattern.reshape(shape)), matrix.reshape(shape), b.item())
        draws = [next(sampler.chain(rng, [1])).precision for _ in np.ndindex(size or ())]
        return np.reshape(draws, (*(size or ()), *shape))


class GraphWishart(Continuous):
    """With fixed parameters. It is normalised if the graph is decomposable."""

    rv_op = GraphWishartRV()

    @classmethod
    def dist(cls, graph: Graph, inverse_scale: Array, b: float, **kwargs: Any) -> TensorVariable:
        constant = log_normalizer(graph, inverse_scale, b) if graph.decomposable else 0
        parameters = [graph.pattern, inverse_scale, *np.array([b, constant], dtype=float)]
        return super().dist(parameters, **kwargs)

    def logp(value, pattern: Any, inverse_scale: Any, b: Any, constant: Any) -> TensorVariable:
        trace = (value * inverse_scale).sum(axis=(-2, -1))
        logp = (b - 2) * half_log_det(pt.linalg.cholesky(value)) - trace / 2 - constant
        return pt.switch((pt.neq(value, 0) & ~pattern).any(axis=(-2, -1)), -np.inf, logp)


class GraphCone(Transform):
    """Onto positive definite matrices with a graph's zeros, through their Cholesky factor.

    The factor's entries on the graph are free, and whitened a column at a time. In a graph that
    is not decomposable, other entries are then solved for, so that the zeros hold.
    """

    name = "graph"
    ndim_supp = 1

    def __init__(self, graph: Graph, centre: Array, dof: Array) -> None:
        p, order, batch = graph.p, graph.order, centre.shape[:-2]
        width, place = max(map(len, graph.families)), np.argsort(order)
        centre = centre[..., order[:, None], order]
        factor, covariance = np.linalg.cholesky(centre), linalg.invert(centre)
        # Column j's members and whitening matrix are padded to one width, to be used in one step.
        self.roots = np.broadcast_to(np.eye(width), (*batch, p, width, width)).copy()
        members, used = np.zeros((p, width), dtype=int), np.zeros((p, width), dtype=bool)
        for families in (place[stack] for stack in graph.family_stacks):
            columns, k = families[:, 0], families.shape[1]
            roots = column_roots(covariance, families) / np.sqrt(dof)[..., None, None, None]
            roots[..., 0] = factor[..., families, columns[:, None]]
            self.roots[..., columns, :k, :k] = roots
            members[columns, :k], used[columns, :k] = families, True
        self.step, self.used = 1 / np.sqrt(2 * dof)[..., None, None], used
        self.members, self.columns = members, np.arange(p)[:, None]
        self.slots = (used.cumsum().reshape(used.shape) - 1) * used
        self.places = np.zeros((p, p), dtype=int)
        self.places[members[used], np.nonzero(used)[0]] = np.flatnonzero(used)
        self.pattern, self.levels = graph.pattern[np.ix_(order, order)], graph.fill_levels()
        self.order, self.place = order, place

    def _on_diagonal(self, first: TensorVariable, others: TensorVariable) -> TensorVariable:
        return pt.where(np.arange(self.used.shape[1]) == 0, first, others)

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        white = value[..., pt.constant(self.slots)] * self.used
        white = self._on_diagonal(pt.exp(self.step * white[..., :1]), white)
        entries = (self.roots * white[..., None, :]).sum(axis=-1)
        flat = entries.reshape((*tuple(value.shape)[:-1], self.used.size))
        factor = flat[..., pt.constant(self.places)] * np.tril(self.pattern)
        for level in self.levels:
            factor -= level * (factor @ factor.mT) / entries[..., None, :, 0]
        return ((factor @ factor.mT) * self.pattern)[..., self.place, :][..., self.place]

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        factor = pt.linalg.cholesky(value[..., self.order, :][..., self.order])
        entries = factor[..., pt.constant(self.members), pt.constant(self.columns)]
        white = (linalg.invert_lower(self.roots) * entries[..., None, :]).sum(axis=-1)
        white = self._on_diagonal(pt.log(white[..., :1]) / self.step, white)
        return white[..., *map(pt.constant, np.nonzero(self.used))]

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        sizes, step = self.used.sum(axis=1), self.step[..., 0]
        constant = np.log(2 * step) + linalg.log_det(self.roots) / 2
        constant += sizes * np.log(self.roots[..., 0, 0])
        return (constant + (sizes + 1) * step * value[..., self.slots[:, 0]]).sum(axis=-1)
