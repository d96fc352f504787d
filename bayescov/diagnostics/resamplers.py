"""Two levels of resampled estimates: from the user's estimate, and from each of those."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayescov.data.fit import Fit
from bayescov.data.parameters import Parameters
from bayescov.diagnostics.simulation import Simulation
from bayescov.numerics import Array, linalg
from bayescov.numerics.graph import Graph
from bayescov.numerics.graph_fit import fit_graph
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.samplers import scatter_root
from bayescov.numerics.threads import blocks, lengths

FEWEST, MOST, BUDGET = 200, 1000, 2e9  # resamples, and resamples times the cube of a fit's size
MOST_FREE_ENTRIES = 500  # of a graph that is not decomposable, whose every fit is iterative


class Resampler(ABC):
    @property
    @abstractmethod
    def sizes(self) -> list[int]:
        """Of the batches of resamples; none if they cannot be made or afforded."""

    @abstractmethod
    def levels(self, rng: np.random.Generator, size: int) -> tuple[Parameters, Parameters]:
        """A batch of resamples, and a resample of each that reuses the noise of the one before.

        The same noise again, in other pairs, makes the levels identical for an exact pivot.
        """


@dataclass(frozen=True, eq=False)
class StatisticResampler(Resampler):
    """For complete, independent rows, with a Wishart scatter and normal coefficients."""

    fit: Fit
    graph: Graph | None

    @property
    def sizes(self) -> list[int]:
        iterative = self.graph is not None and not self.graph.decomposable
        size = len(self.graph.free[0]) if self.graph and iterative else self.fit.sample.scatter.p
        fitted = all(matrix.rank for matrix in self.fit.estimate.matrices)
        if not fitted or (iterative and size > MOST_FREE_ENTRIES):
            return []
        return lengths(blocks(int(np.clip(BUDGET / size**3, FEWEST, MOST)), size**2, at_least=4))

    @cached_property
    def _roots(self) -> list[Array]:
        return [matrix.covariance_root for matrix in self.fit.estimate.matrices]

    def levels(self, rng: np.random.Generator, size: int) -> tuple[Parameters, Parameters]:
        dof, layout = self.fit.sample.scatter.dof, self.fit.sample.layout
        noise = [
            scatter_root(rng, round(m), r.shape[-1], size)
            for r, m in zip(self._roots, dof, strict=True)
        ]
        p = len(layout.columns)
        noise.append(rng.standard_normal((size, layout.n_classes, p, 1)))
        noise.append(rng.standard_normal((size, len(layout.pools), p, len(layout.terms))))
        first, roots = self._resample(self._roots, self.fit.estimate, noise)
        return first, self._resample(roots, first, [np.roll(own, 1, axis=0) for own in noise])[0]

    def _resample(
        self, roots: list[Array], truth: Parameters, noise: list[Array]
    ) -> tuple[Parameters, list[Array]]:
        """Estimates from new data with these covariance roots and means, and their own roots."""
        sample, layout, (*scatters, shifts, tilts) = self.fit.sample, truth.layout, noise
        means = np.broadcast_to(truth.means, shifts.shape[:-1]).copy()
        for k, n in enumerate(sample.counts) if sample.known_mean is None else ():
            root = roots[layout.pool_of(k)]
            means[:, k] += (root @ shifts[:, k, : root.shape[-1]])[..., 0] / np.sqrt(n)
        slopes, terms = np.broadcast_to(truth.slopes, tilts.mT.shape).copy(), len(layout.terms)
        for pool, root in enumerate(roots) if terms else ():
            across = linalg.cholesky(self.fit.leverage(pool)[-terms:, -terms:])
            slopes[:, pool] += across @ (root @ tilts[:, pool, : root.shape[-1]]).mT
        roots = [
            r @ a / np.sqrt(n) for r, a, n in zip(roots, scatters, sample.pool_rows, strict=True)
        ]
        if self.graph is None:
            fits = [Matrices(covariance=root @ root.mT, rank=root.shape[-1]) for root in roots]
        else:
            pairs = zip(roots, self.fit.estimate.matrices, strict=True)
            fits = [fit_graph(self.graph, root @ root.mT, start.precision) for root, start in pairs]
            roots = [fit.covariance_root for fit in fits]
        return replace(truth, matrices=fits, means=means, slopes=slopes), roots


@dataclass(frozen=True, eq=False)
class TableResampler(Resampler):
    """For any rows, by simulating whole tables."""

    simulation: Simulation

    @property
    def sizes(self) -> list[int]:
        return self.simulation.sizes(self.simulation.count)

    def levels(self, rng: np.random.Generator, size: int) -> tuple[Parameters, Parameters]:
        noise = self.simulation.noise(rng, size)
        first = self._resample(self.simulation.fit.estimate, noise)
        return first, self._resample(first, [np.roll(own, 1, axis=0) for own in noise])

    def _resample(self, truth: Parameters, noise: list[Array]) -> Parameters:
        """A table with no estimate takes another's, as long as those are few."""
        fits = [*map(self.simulation.refit, self.simulation.tables(truth, noise))]
        found = [fit.estimate for fit in fits if fit]
        if len(found) < 0.9 * len(fits):
            raise np.linalg.LinAlgError("Too many resampled tables have no estimate.")
        return Parameters.stack(
            [fit.estimate if fit else found[i % len(found)] for i, fit in enumerate(fits)]
        )
