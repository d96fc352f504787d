"""The conjugate prior on precision matrices with structural zeros."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayescov.data.scatter import Scatter
from bayescov.models.priors.base import Prior
from bayescov.models.priors.scales import adapted_scale, invert_scale, read_scale
from bayescov.numerics import Array, ArrayLike
from bayescov.numerics.g_wishart import g_wishart, log_normalizer
from bayescov.numerics.graph import Graph
from bayescov.numerics.graph_fit import fit_graph
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.samplers import Target
from bayescov.tables.arguments import keep_copies, require_above, require_integer
from bayescov.tables.graphs import read_graph


@dataclass(frozen=True, eq=False, repr=False)
class GWishart(Prior):
    """Density det(Ω)^((b-2)/2) exp(-tr(scale⁻¹ Ω)/2), with ω_ij = 0 wherever there is no edge.

    Parameters
    ----------
    bandwidth : int, optional
        Join columns that are at most this far apart in the table, as in Gao and Zhou's section 5.6.
    graph : list of pairs, (p, p) adjacency matrix or NetworkX graph, optional
        In place of ``bandwidth``. Columns are named as in functionals; those left out are
        independent of the rest.
    b, scale
        As for `Wishart`, which is the case of the complete graph.
    """

    bandwidth: int | None = None
    graph: ArrayLike = None
    b: float = 3
    scale: ArrayLike = None

    def __post_init__(self) -> None:
        require_above(0, b=self.b)
        if (self.bandwidth is None) == (self.graph is None):
            raise TypeError("GWishart takes either bandwidth= or graph=.")
        if self.graph is None:
            require_integer(0, bandwidth=self.bandwidth)
        if not isinstance(self.graph, Graph):  # which is resolved, and can be large
            keep_copies(self, "graph", "scale")

    def resolve(self, data: Scatter) -> Self:
        if self.bandwidth is None:
            graph = read_graph(self.graph, data.layout.columns)
        else:
            within = np.tri(data.p, k=self.bandwidth, dtype=bool)
            graph = Graph(within & within.T)
        if self.scale is None:
            scale = adapted_scale(data, self.b, graph.regions)
        else:
            scale = read_scale(self.scale, data.layout.columns)
        return replace(self, bandwidth=None, graph=graph, scale=scale)

    def posterior(self, scatter: Matrices, dof: float) -> Target:
        inverse_scale = invert_scale(self.scale) + scatter.covariance
        return Target(g_wishart(self.graph, inverse_scale, self.b + dof))

    def log_evidence(self, scatter: Array, dof: float) -> float | None:
        if not self.graph.decomposable:
            return None
        prior = invert_scale(self.scale)
        posterior = log_normalizer(self.graph, prior + scatter, self.b + dof)
        return posterior - log_normalizer(self.graph, prior, self.b)

    def guess(self, data: Scatter) -> Array:
        covariances = (invert_scale(self.scale) + data.matrices) / (
            self.b + data.dof[:, None, None]
        )
        return fit_graph(self.graph, covariances).precision

    def add_precision(self, data: Scatter) -> Any:
        from bayescov.models.distributions.graphical import GraphCone, GraphWishart
        from bayescov.models.initial_points import add_with_initial_point

        guess, dof = map(data.layout.by_pool, (data.typical, self.b + data.dof))
        prior = GraphWishart.dist(self.graph, invert_scale(self.scale), self.b)
        return add_with_initial_point(
            "precision", prior, guess, GraphCone(self.graph, guess, dof), data.dims
        )

    def hyperparameters(self) -> dict[str, Any]:
        return {"edges": len(self.graph.edges), "b": self.b, "scale": self.scale}

    def record_fields(self) -> dict[str, Any]:
        return {"family": "conjugate", "edges": self.graph.edges}
