"""Labelled rows as a classifier learns from them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from bayescov.data.layout import Layout
from bayescov.data.moments import Moments, centre
from bayescov.data.sample import Sample, column_scales
from bayescov.numerics import Array, Indices
from bayescov.tables.labels import Labels


@dataclass(frozen=True, eq=False)
class Training:
    """Rows in order of class, each as its class's mean plus a residual. Every class has a row."""

    codes: Indices
    counts: Array
    means: Array
    residuals: Array

    @classmethod
    def of(cls, rows: Array, codes: Indices) -> Self:
        counts = np.bincount(codes)
        order = np.concatenate([np.flatnonzero(codes == k) for k in range(len(counts))])
        residuals = np.take(rows, order, axis=0)
        means = np.array([centre(part, out=part) for part in _by_class(residuals, counts)])
        return cls(codes[order], counts.astype(np.float64), means, residuals)

    @cached_property
    def grand_mean(self) -> Array:
        return self.counts @ self.means / len(self.codes)

    @cached_property
    def within(self) -> Array:
        """Each column's standard deviation within classes."""
        return np.sqrt(np.einsum("ij,ij->j", self.residuals, self.residuals) / len(self.codes))

    @cached_property
    def spread(self) -> Array:
        """A scale for each column: `within` where there is any, and zero if it is constant."""
        return column_scales(self.within, self.means)

    def refuse_all_constant(self) -> None:
        if not self.spread.any():
            raise ValueError("Every column is constant, so nothing tells the classes apart.")

    def without_constants(self) -> Self:
        varies = self.spread > 0
        if varies.all():
            return self
        return type(self)(self.codes, self.counts, self.means[:, varies], self.residuals[:, varies])

    def summarise(self, layout: Layout) -> Sample:
        """Each class's statistics, with the columns numbered afresh."""
        columns = Labels.of(range(self.means.shape[1]))
        moments = tuple(
            Moments(len(part), mean, part.T @ part, columns)
            for mean, part in zip(self.means, _by_class(self.residuals, self.counts), strict=True)
        )
        return Sample(replace(layout, columns=columns), moments)


def _by_class(rows: Array, counts: Array | Indices) -> list[Array]:
    return np.split(rows, np.cumsum(counts[:-1], dtype=np.intp))
