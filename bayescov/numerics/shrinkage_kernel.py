"""The shrinkage prior in the compiled cycle."""

from math import expm1
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bayescov.numerics import Array, Indices
from bayescov.numerics.shrinkage_steps import run, scaled_prior_ratio
from bayescov.numerics.triangles import factorise

STEPS = 2  # a turn; on a narrow table the likelihood costs more than one of them


class ShrinkageKernel(NamedTuple):
    """A `PriorKernel`. Its arrays are those of `shrinkage_steps.run`."""

    floor: Array
    sd: Array
    dof: Array
    outlier_prob: Array
    vectors: Array
    log_values: Array
    log_scales: Array
    age: Indices
    rows: Array
    records: Array

    def draw(self, rng: Generator, pool: int, scatter: Array, precision: Array) -> None:
        sd, p, root = self.sd[pool], len(scatter), np.empty_like(scatter)
        for i in range(p):
            scatter[i, i] += self.floor[pool, i]
            for j in range(p):
                scatter[i, j] /= sd[i] * sd[j]
        factorise(scatter, root)
        drawn, records = np.empty((STEPS, p, p)), np.zeros((STEPS, 3 + p))
        data = scatter, root, self.dof[pool], self.outlier_prob[pool]
        point = (
            self.vectors[pool],
            self.log_values[pool],
            self.log_scales[pool],
            self.records[pool, 0],
        )
        run(rng, *data, *point, self.age[pool], self.rows[pool], drawn, records)
        self.age[pool] += STEPS
        for k in range(3 + p):
            self.records[pool, k] = records[-1, k]
        for i in range(p):
            for j in range(p):
                precision[i, j] = drawn[-1, i, j] / (sd[i] * sd[j])

    def scaling_ratio(self, pool: int, precision: Array, growth: float) -> float:
        trace = 0.0
        for j in range(len(precision)):
            trace += self.floor[pool, j] * precision[j, j]
        return scaled_prior_ratio(self.log_scales[pool], growth) - expm1(growth) * trace / 2

    def scale(self, pool: int, growth: float) -> None:
        for j in range(self.log_scales.shape[1]):
            self.log_scales[pool, j] -= growth / 2
