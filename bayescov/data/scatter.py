"""The data as a prior on the precision sees them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from bayescov.data.layout import Layout
from bayescov.numerics import Array, Mask
from bayescov.numerics.linalg import RANK_TOLERANCE, diagonal, outer, to_correlation
from bayescov.numerics.matrices import Matrices

ROUNDING_GAP = 1e3  # between neighbouring eigenvalues; chance gives it about once in a million
ROWS_PER_COLUMN = 5  # dependent rows that are as likely an explanation as one dependent column


@dataclass(frozen=True, eq=False)
class Scatter:
    """What data say about each precision matrix: det(Ω)^(dof/2) exp(-tr(Ω matrix)/2).

    Attributes
    ----------
    matrices : (pools, p, p) array
    dof : (pools,) array
    variances : (p,) array
        The columns' variances within classes, for priors that adapt to the data's units.
    layout : Layout
    is_expected : bool
        Whether cells are empty or latent, so that the matrices are only expectations.
    typical : (pools, p, p) array
        While a model is built, the prior's `guess`.
    """

    matrices: Array
    dof: Array
    variances: Array
    layout: Layout
    is_expected: bool = False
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

    @cached_property
    def independent_dof(self) -> Array:
        """``dof``, less any rows that are combinations of the others."""
        return np.array(list(map(_independent_dof, self.factorised, self.dof, strict=True)))

    @property
    def standardised(self) -> Array:
        return self.matrices / outer(np.sqrt(self.variances))

    @property
    def dims(self) -> tuple[str, ...]:
        """The dimensions that the ``precision`` variable must have."""
        return self.layout.precision_dims


def _independent_dof(scatter: Matrices, dof: float) -> float:
    """The scatter's rank if the rows are what lowers it, and otherwise ``dof``.

    Repeated rows, and rows from which a trend or confounds were removed, leave every column a
    combination of the others. Dependent columns usually involve only some, or are few.
    """
    if dof < 2 or (dof >= scatter.p and scatter.is_definite):
        return dof
    varied = np.flatnonzero(diagonal(scatter.covariance))
    values, vectors = np.linalg.eigh(to_correlation(scatter.covariance[np.ix_(varied, varied)]))
    p, values = len(varied), values[::-1]
    rank = int((values > RANK_TOLERANCE * values[:1]).sum())
    if dof + 3 <= p:  # no eigenvalue is then near zero by chance, so rounded data show it too
        gaps = np.flatnonzero(values[: rank - 1] > ROUNDING_GAP * values[1:rank]) + 1
        rank = int(gaps[gaps > dof / 2].min(initial=rank))
    all_involved = ((vectors[:, : p - rank] ** 2).sum(axis=1) > 1e-12).all()
    return rank if all_involved and 0 < dof - rank <= ROWS_PER_COLUMN * (p - rank) else dof
