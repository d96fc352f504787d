"""The data of a model: one Gaussian sample, or one for each class."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bayescov.data.gaps import Gaps
from bayescov.data.labels import Labels
from bayescov.data.moments import Moments
from bayescov.numerics import Array, Indices, Mask
from bayescov.numerics.linalg import diagonal, outer
from bayescov.numerics.matrices import Matrices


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
        return stack.sum(axis=0, keepdims=True) if self.pooled and len(stack) > 1 else stack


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
    typical : (groups, p, p) array
        While a model is built, the prior's `guess`.
    """

    matrices: Array
    dof: Array
    variances: Array
    layout: Layout
    typical: Array = field(default_factory=lambda: np.empty(0))

    @property
    def p(self) -> int:
        return len(self.variances)

    @cached_property
    def factorised(self) -> list[Matrices]:
        """Each scatter as the covariance of a `Matrices`, which factorises it at most once."""
        return [Matrices(covariance=matrix) for matrix in self.matrices]

    @property
    def singular(self) -> Mask:
        return np.array([not matrix.is_definite for matrix in self.factorised])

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
