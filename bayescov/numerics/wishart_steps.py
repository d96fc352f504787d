"""A Wishart prior in the compiled cycle."""

from math import expm1, sqrt
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayescov.numerics import Array
from bayescov.numerics.triangles import factorise, solve_transposed


class WishartKernel(NamedTuple):
    """A `PriorKernel`."""

    inverse_scale: Array  # of the prior
    prior_dof: Array
    dof: Array  # of the posterior
    records: Array

    def draw(self, rng: Generator, pool: int, scatter: Array, precision: Array) -> None:
        """Ω = TT', where T = L⁻ᵀA for a Bartlett factor A, and LL' is the inverse scale."""
        p, lines = len(scatter), np.zeros_like(scatter)
        for i in range(p):
            for j in range(p):
                scatter[i, j] += self.inverse_scale[pool, i, j]
        factorise(scatter, scatter)
        for j in range(p):
            for k in range(j):
                lines[j, k] = rng.standard_normal()
            lines[j, j] = sqrt(2 * rng.standard_gamma((self.dof[pool] - p + j + 1) / 2))
            solve_transposed(scatter, lines[j, : j + 1])
        np.dot(lines.T, lines, precision)
        for i in range(p):
            for j in range(i):
                precision[j, i] = precision[i, j]

    def scaling_ratio(self, pool: int, precision: Array, growth: float) -> float:
        trace = np.dot(self.inverse_scale[pool].reshape(-1), precision.reshape(-1))
        return (len(precision) * self.prior_dof[pool] * growth - expm1(growth) * trace) / 2

    def scale(self, pool: int, growth: float) -> None:
        pass
