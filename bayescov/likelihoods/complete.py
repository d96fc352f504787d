"""Gaussian rows with no empty cell, or their statistics."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayescov.data.fit import Fit
from bayescov.data.moments import Moments
from bayescov.data.rows import Rows
from bayescov.data.sample import Sample
from bayescov.likelihoods.base import Completion, Likelihood
from bayescov.likelihoods.identification import refuse_unidentified
from bayescov.numerics import Array
from bayescov.numerics.graph import Graph


@dataclass(frozen=True, eq=False)
class CompleteRows(Likelihood):
    """``moments`` are those of each class, if they were given or saved."""

    moments: tuple[Moments, ...] | None = None

    @property
    def has_means(self) -> bool:
        return all(part.mean is not None for part in self.moments or ())

    @property
    def origins(self) -> Array:
        return self.sample.means if self.known_mean is None else self.known_mean

    @cached_property
    def sample(self) -> Sample:
        layout, rows = self.layout, self.rows
        if self.moments:
            return Sample(layout, self.moments, self.known_mean)
        assert rows is not None
        if not rows.is_plain:
            refuse_unidentified(self.design)
            return self._regress(rows)
        parts = [rows.values]
        if layout.classes:
            parts = [rows.values[rows.codes == k] for k in range(layout.n_classes)]
        moments = tuple(Moments.from_rows(part, layout.columns) for part in parts)
        return Sample(layout, moments, self.known_mean)

    def with_mean(self, known_mean: Array) -> Likelihood:
        if not self.has_means:
            return self
        moments = self.sample.moments if self.is_plain else None
        return replace(self, known_mean=known_mean, moments=moments)

    def _regress(self, rows: Rows) -> Sample:
        pools = range(len(self.layout.pools))
        return self.design.least_squares([self.design.gram(rows, pool) for pool in pools])

    def fit(self, graph: Graph | None = None) -> Fit:
        return Fit.of(self.sample, graph)

    def refit(self, rows: Rows, graph: Graph | None) -> Fit:
        return Fit.of(self._regress(rows), graph)

    @property
    def refit_work(self) -> float:
        width = self.design.width + len(self.layout.columns)
        return (len(self.design.rows) + width) * width * (50 + width / 8)

    def completion(self, pool: int) -> Completion:
        sample = self.sample
        design, slopes = sample.regression.grams[pool], sample.regression.slopes[pool]
        cross = design[:, len(design) - len(slopes) :] @ slopes
        explained = slopes.T @ cross[len(design) - len(slopes) :]
        gram = np.block([[design, cross], [cross.T, sample.scatter.matrices[pool] + explained]])
        return lambda *_: gram
