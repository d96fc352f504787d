"""The data as a prior on the precision sees them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bayescov.data.layout import Layout
from bayescov.numerics import Array, Mask
from bayescov.numerics.linalg import outer
from bayescov.numerics.matrices import Matrices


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
