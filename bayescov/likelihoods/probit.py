"""Values of a multivariate ordered probit's parameters."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayescov.data.design import Design
from bayescov.data.levels import Levels
from bayescov.data.sample import Sample
from bayescov.numerics import Array, linalg


@dataclass(frozen=True, eq=False)
class Probit:
    """Latent rows are N(design @ coefficients, covariance), and ``bounds`` cut them into levels.

    Attributes
    ----------
    bounds : (p, levels + 1) array
        Each column's cut points, between infinities.
    coefficients : (pools, d, p) array
    covariances : (pools, p, p) array
    cells : (n, p) array
        Latent cells that lie within their levels.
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

    def sample(self, design: Design) -> Sample:
        """The statistics of Gaussian rows that would give these values as their estimate."""
        d, pools = design.width, range(len(design.members))
        grams = [design.gram(design.rows, pool)[:d, :d] for pool in pools]
        sizes = np.array([*map(len, design.members)])[:, None, None]
        return design.summarise(list(self.coefficients), list(sizes * self.covariances), grams)
