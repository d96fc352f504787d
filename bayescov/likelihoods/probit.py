"""The multivariate ordered probit's estimate, by EM with expectation propagation as its E-step."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayescov.data.design import Design
from bayescov.data.levels import Levels
from bayescov.data.sample import Sample
from bayescov.numerics import Array, linalg
from bayescov.numerics.graph import Graph
from bayescov.numerics.graph_fit import estimate_on_graph

MOST_COUPLED = 100  # columns; a step costs n p³, and wider tables are fitted column by column
DAMPING = 0.5  # of the cut points' Newton steps, which are taken in all columns at once


@dataclass(frozen=True, eq=False)
class Probit:
    """Values of the parameters, and the expectations that go with them.

    Attributes
    ----------
    bounds : (p, levels + 1) array
        Each column's cut points, between infinities.
    coefficients : (pools, d, p) array
    covariances : (pools, p, p) array
    cells : (n, p) array
        The expected latent cells.
    """

    bounds: Array
    coefficients: Array
    covariances: Array
    cells: Array

    @classmethod
    def start(cls, design: Design, levels: Levels) -> Self:
        pools, p = len(design.members), len(levels.bounds)
        coefficients, covariances = (
            np.zeros((pools, design.width, p)),
            np.tile(np.eye(p), (pools, 1, 1)),
        )
        return cls(levels.bounds, coefficients, covariances, levels.look_up(levels.scores))

    @property
    def sds(self) -> Array:
        return np.sqrt(linalg.diagonal(self.covariances))

    def improved(
        self,
        design: Design,
        levels: Levels,
        strength: float,
        tolerance: float,
        steps: int,
        graph: Graph | None = None,
    ) -> Probit:
        """After so many ``steps``, or once nothing moves by ``tolerance`` on the correlation scale.

        ``strength`` adds that many rows of uncorrelated columns, which keeps the estimate finite if
        a pair of levels never meets, or a covariate separates them. Variances average one.
        """
        from bayescov.numerics.propagation import propagate  # which loads numba

        (n, p), d = levels.codes.shape, design.width
        bounds, coefficients = self.bounds.copy(), self.coefficients.copy()
        covariances, cells, coupled = self.covariances.copy(), np.empty((n, p)), p <= MOST_COUPLED
        terms = [design.stack(design.rows, pool)[:, :d] for pool in range(len(design.members))]
        sites, last = [np.zeros((len(own), p, 2)) for own in terms], np.array([np.inf])
        spreads = np.array([np.sqrt((x**2).mean(axis=0)) for x in terms])[..., None]
        for step in range(steps):
            derivatives = np.zeros((3, *bounds.shape))
            for pool, (rows, x) in enumerate(zip(design.members, terms, strict=True)):
                z, scatter, size = x @ coefficients[pool], np.zeros((1, p, p)), len(rows)
                given = covariances[pool] if coupled else covariances[pool] * np.eye(p)
                model = levels.codes[rows], bounds, given, coupled, 1 if step else 2
                propagate(*model, sites[pool], z, scatter, derivatives)
                coefficients[pool] = np.linalg.solve(x.T @ x, x.T @ z) * size / (size + strength)
                scatter = linalg.symmetrize(scatter[0] + z.T @ (z - x @ coefficients[pool])) / size
                scatter *= np.where(np.eye(p), 1, size / (size + strength))
                covariances[pool] = (
                    estimate_on_graph(graph, scatter).covariance if graph else scatter
                )
                cells[rows] = z
            bounds[:, 1:-1] += _cut_step(bounds[:, 1:-1], derivatives[..., 1:-1])
            sds = np.sqrt(linalg.diagonal(covariances))
            now = np.append(
                linalg.to_correlation(covariances), coefficients / sds[:, None] * spreads
            )
            if abs(last - (last := now)).max() < tolerance:
                break
        scale = np.sqrt(linalg.diagonal(covariances).mean(axis=0))
        return Probit(
            bounds / scale[:, None],
            coefficients / scale,
            covariances / linalg.outer(scale),
            cells / scale,
        )

    def sample(self, design: Design) -> Sample:
        """The statistics of Gaussian rows that would give these values as their estimate."""
        d, pools = design.width, range(len(design.members))
        grams = [design.gram(design.rows, pool)[:d, :d] for pool in pools]
        sizes = np.array([*map(len, design.members)])[:, None, None]
        return design.summarise(list(self.coefficients), list(sizes * self.covariances), grams)


def _cut_step(cuts: Array, derivatives: Array) -> Array:
    """Newton's step in each column's cut points, kept short enough to leave them in order.

    It leaves out their common shift and stretch, which the means and variances stand for.
    """
    steps = np.zeros(cuts.shape)
    sizes = np.isfinite(cuts).sum(axis=1)
    for k in np.unique(sizes[sizes > 2]):
        own = sizes == k
        (gradient, diagonal, above), at = derivatives[:, own, :k], cuts[own, :k]
        information = linalg.diagonal_matrix(above) @ np.eye(k, k=1)
        information = information + information.mT + linalg.diagonal_matrix(diagonal)
        affine = np.stack([np.ones_like(at), at], axis=-1)
        part = np.linalg.solve(affine.mT @ information @ affine, affine.mT @ gradient[..., None])
        step = (np.linalg.solve(information, gradient[..., None]) - affine @ part)[..., 0]
        closing = (-np.diff(step) / np.diff(at)).max(axis=1, keepdims=True)
        steps[own, :k] = DAMPING * step / np.maximum(closing, 1)
    return steps
