"""From a gradient to n times its variance, by the Fisher information about one matrix."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescov.functionals.gradient import Gradient
from bayescov.numerics import Array, Indices, linalg
from bayescov.numerics.graph import Graph
from bayescov.numerics.graph_fit import column_roots, information
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.threads import blocks


@dataclass(frozen=True, eq=False)
class Information(ABC):
    at: Matrices

    @abstractmethod
    def variance(self, gradient: Gradient) -> Array: ...


def information_at(at: Matrices, graph: Graph | None) -> Information:
    if graph is None or not at.rank:
        return Unrestricted(at)
    if graph.decomposable:
        return Decomposable(at, graph)
    return FreeEntries(at, graph.free)


class Unrestricted(Information):
    """The paper's 2 tr(ΦMΦM), with M the matrix that the gradient Φ refers to."""

    def variance(self, gradient: Gradient) -> Array:
        product = gradient.product(self.at)
        square, trace = np.einsum("mij,mji->m", product, product), np.einsum("mii->m", product)
        return 2 * (square + 2 * gradient.log_det * trace + gradient.log_det**2 * self.at.p)


@dataclass(frozen=True, eq=False)
class Decomposable(Information):
    """The columns of the precision's Cholesky factor are independent, so their variances add."""

    graph: Graph

    def variance(self, gradient: Gradient) -> Array:
        total = np.zeros(len(gradient))
        for families in self.graph.family_stacks:
            roots = column_roots(self.at.covariance, families)
            for part in blocks(len(total), gradient.rank * max(families.size, self.at.p)):
                slope = gradient[part].in_precision(self.at)
                white = np.einsum("mrck,ckl->mrcl", slope.directions[..., families], roots)
                column = np.einsum("mrc,mrcl->mcl", slope.core @ white[..., 0], white)
                column[..., 0] = (column[..., 0] + slope.log_det) / np.sqrt(2)
                total[part] += 4 * (column**2).sum(axis=(1, 2))
        return total


@dataclass(frozen=True, eq=False)
class FreeEntries(Information):
    """The information for the precision's ``free`` (rows, columns), on the correlation scale."""

    free: tuple[Indices, ...]

    @cached_property
    def factor(self) -> Array:
        correlation = linalg.to_correlation(self.at.covariance)
        return np.linalg.cholesky(information(correlation, *self.free))

    def variance(self, gradient: Gradient) -> Array:
        (rows, cols), variances = self.free, []
        scales = np.sqrt(linalg.diagonal(self.at.covariance))
        weights = (1 + (rows != cols)) / (scales[rows] * scales[cols])
        for part in blocks(len(gradient), gradient.rank * len(rows), at_least=32):
            slope = gradient[part].in_precision(self.at)
            left, right = slope.core @ slope.directions[..., rows], slope.directions[..., cols]
            entries = (left * right).sum(axis=1) + slope.log_det * self.at.covariance[rows, cols]
            white = linalg.solve_lower(self.factor, (entries * weights).T)
            variances.append((white**2).sum(axis=0))
        return np.concatenate(variances)
