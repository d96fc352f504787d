"""The data of a model: one Gaussian sample, or one for each class."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayescov.data.labels import Labels
from bayescov.data.moments import Moments
from bayescov.numerics import Array, Indices
from bayescov.numerics.linalg import diagonal, outer


@dataclass(frozen=True)
class Layout:
    """Which means and precision matrices a model has. A *group* is the classes of one matrix."""

    columns: Labels
    classes: Labels | None = None
    pooled: bool = True

    @property
    def n_classes(self) -> int:
        return len(self.classes) if self.classes else 1

    @property
    def groups(self) -> list[list[int]]:
        members = range(self.n_classes)
        return [list(members)] if self.pooled else [[k] for k in members]

    def group_of(self, k: int) -> int:
        return 0 if self.pooled else k

    def class_pair(self, a: object, b: object) -> tuple[int, int]:
        assert self.classes is not None
        first, second = self.classes.index(a), self.classes.index(b)
        if first == second:
            raise ValueError(f"Name two different classes, not {a!r} twice.")
        return first, second

    @property
    def coords(self) -> dict[str, list[int | str]]:
        features = {"feature": list(self.columns), "feature_bis": list(self.columns)}
        return features | ({"group": list(self.classes)} if self.classes else {})

    @property
    def class_dims(self) -> tuple[str, ...]:
        return ("group",) if self.classes else ()

    @property
    def mean_dims(self) -> tuple[str, ...]:
        return (*self.class_dims, "feature")

    @property
    def precision_dims(self) -> tuple[str, ...]:
        return (*(() if self.pooled else self.class_dims), "feature", "feature_bis")

    def by_class(self, stack: Array) -> Array:
        """Drop the leading class axis where the model has none."""
        return stack if self.classes else stack[0]

    def by_group(self, stack: Array) -> Array:
        """Drop the leading group axis where the model has one matrix."""
        return stack[0] if self.pooled else stack

    def pool(self, stack: Array) -> Array:
        """Add up a quantity of each class within groups."""
        return stack.sum(axis=0, keepdims=True) if self.pooled else stack


@dataclass(frozen=True, eq=False)
class Scatter:
    """What data say about each precision matrix: det(Ω)^(dof/2) exp(-tr(Ω matrix)/2).

    Attributes
    ----------
    matrices : (groups, p, p) array
    dof : (groups,) array
    variances : (p,) array
        The columns' variances within classes, for priors that adapt to the data's units.
    layout : Layout
    """

    matrices: Array
    dof: Array
    variances: Array
    layout: Layout

    @property
    def p(self) -> int:
        return len(self.variances)

    @property
    def standardised(self) -> Array:
        return self.matrices / outer(np.sqrt(self.variances))

    @property
    def dims(self) -> tuple[str, ...]:
        """The dimensions that the ``precision`` variable must have."""
        return self.layout.precision_dims


@dataclass(frozen=True, eq=False)
class Sample:
    """The statistics of each class, with the rows and their classes if those are at hand."""

    layout: Layout
    moments: tuple[Moments, ...]
    known_mean: Array | None = None
    rows: Array | None = None
    codes: Indices | None = None

    @classmethod
    def from_rows(
        cls, layout: Layout, rows: Array, codes: Indices | None, known_mean: Array | None
    ) -> Self:
        parts = [rows[codes == k] for k in range(len(layout.classes))] if layout.classes else [rows]
        moments = tuple(Moments.from_rows(part, layout.columns) for part in parts)
        return cls(layout, moments, known_mean, rows, codes)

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
        return np.array([part.scatter for part in self.moments])

    @cached_property
    def variances(self) -> Array:
        within = self.scatter_matrices(self.known_mean, self.counts)
        variances = diagonal(within).sum(axis=0) / self.counts.sum()
        # A column that varies only between classes has no other scale.
        return np.where(variances > 0, variances, self.means.var(axis=0) if self.has_means else 0)

    def scatter_matrices(self, centres: Array | None, weights: Array) -> Array:
        """Each group's scatter, plus its means' weighted offsets from ``centres``."""
        offsets = 0 if centres is None else weights[:, None, None] * outer(self.means - centres)
        return self.layout.pool(self.centred_scatters + offsets)

    def scatter_about(self, centres: Array | None, weights: Array | None = None) -> Scatter:
        """The likelihood of the precision given the means, or with no centres, over flat means."""
        matrices = self.scatter_matrices(centres, self.counts if weights is None else weights)
        dof = self.layout.pool(self.counts - (centres is None))
        return Scatter(matrices, dof, self.variances, self.layout)

    @cached_property
    def scatter(self) -> Scatter:
        """What the data alone say about the precision."""
        return self.scatter_about(self.known_mean)
