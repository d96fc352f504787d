"""The data of a model: one Gaussian sample, or one for each class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescov.data.gaps import Gaps
from bayescov.data.layout import Layout
from bayescov.data.moments import Moments
from bayescov.data.scatter import Scatter
from bayescov.numerics import Array, Indices, Mask
from bayescov.numerics.linalg import diagonal, outer


@dataclass(frozen=True, eq=False)
class Sample:
    """The statistics of each class, with the rows and their classes if those are at hand."""

    layout: Layout
    moments: tuple[Moments, ...]
    known_mean: Array | None = None
    rows: Array | None = None
    codes: Indices | None = None
    gaps: tuple[Gaps, ...] | None = None  # with empty cells, `moments` are only expectations

    @property
    def constant(self) -> Mask:
        """Which columns vary by no more than rounding error."""
        size = abs(self.means).max(axis=0) if self.has_means else 0
        return np.sqrt(self.variances) <= 2 * np.finfo(float).eps * size

    @property
    def complete_dof(self) -> Array:
        """Each group's degrees of freedom in its complete rows alone."""
        partial = np.array([len(own.rows) for own in self.gaps or ()] or [0] * len(self.moments))
        return self.scatter.dof - self.layout.pool(partial)

    @property
    def has_dependent_rows(self) -> bool:
        """With empty cells it cannot be told, since EM's estimate can be singular regardless."""
        return not self.gaps and bool((self.scatter.independent_dof < self.scatter.dof).any())

    @property
    def has_means(self) -> bool:
        return all(part.mean is not None for part in self.moments)

    @cached_property
    def counts(self) -> Array:
        return np.array([part.n for part in self.moments], dtype=np.float64)

    @property
    def group_rows(self) -> Array:
        """The n of each group's estimate; one less where only a covariance was given."""
        return self.layout.pool(self.counts - (not self.has_means))

    @cached_property
    def means(self) -> Array:
        return np.array([part.mean for part in self.moments], dtype=np.float64)

    @cached_property
    def centred_scatters(self) -> Array:
        stack = [part.scatter for part in self.moments]
        return np.array(stack) if len(stack) > 1 else stack[0][None]

    @cached_property
    def variances(self) -> Array:
        offsets = (
            0 if self.known_mean is None else self.counts @ (self.means - self.known_mean) ** 2
        )
        variances = (diagonal(self.centred_scatters).sum(axis=0) + offsets) / self.counts.sum()
        if variances.all():
            return variances
        # A column that varies only between classes has no other scale.
        return np.where(variances > 0, variances, self.means.var(axis=0) if self.has_means else 0)

    def scatter_about(self, centres: Array | None, weights: Array | None = None) -> Scatter:
        """The likelihood of the precision given the means, or with no centres, over flat means."""
        matrices = self.centred_scatters
        if centres is not None and (offsets := self.means - centres).any():
            matrices = matrices + (self.counts if weights is None else weights)[
                :, None, None
            ] * outer(offsets)
        dof = self.layout.pool(self.counts - (centres is None))
        return Scatter(self.layout.pool(matrices), dof, self.variances, self.layout)

    @cached_property
    def scatter(self) -> Scatter:
        """What the data alone say about the precision."""
        return self.scatter_about(self.known_mean)
