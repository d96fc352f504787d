"""Values of a model's parameters: one point, or a block of draws."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from bayescov.data.layout import Layout
from bayescov.numerics import Array
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.samplers import State


@dataclass(frozen=True, eq=False)
class Parameters:
    """A row of class k has the mean ``means[k] + (regressors - centres[k]) @ slopes[its pool]``.

    Attributes
    ----------
    matrices : list of Matrices
        Each pool's, of shape (..., p, p).
    means : (..., classes, p) array
        NaN if they are not known.
    slopes : (..., pools, terms, p) array
    centres : (classes, terms) array
    extras : dict of (draws, pools, ...) arrays
        Whatever else a sampler drew, by its path in the trace.
    """

    layout: Layout
    matrices: Sequence[Matrices]
    means: Array
    slopes: Array
    centres: Array
    extras: Mapping[str, Array] = field(default_factory=dict)

    @classmethod
    def without_slopes(cls, layout: Layout, matrices: Sequence[Matrices], means: Array) -> Self:
        """With NaN for any slopes that the model has."""
        terms, p = len(layout.terms), len(layout.columns)
        slopes = np.broadcast_to(np.nan, (*means.shape[:-2], len(matrices), terms, p))
        return cls(layout, matrices, means, slopes, np.zeros((layout.n_classes, terms)))

    @classmethod
    def from_states(
        cls, layout: Layout, states: Sequence[State], means: Array, slopes: Array, centres: Array
    ) -> Self:
        """From each pool's sampler."""
        paths = states[0].extras
        extras = {path: np.stack([one.extras[path] for one in states], axis=1) for path in paths}
        return cls(layout, [state.matrices for state in states], means, slopes, centres, extras)

    @classmethod
    def stack(cls, points: Sequence[Self]) -> Self:
        """Single points as one block."""
        matrices = [
            Matrices(
                min(one.rank for one in own), covariance=np.array([one.covariance for one in own])
            )
            for own in zip(*(point.matrices for point in points), strict=True)
        ]
        means = np.array([point.means for point in points])
        slopes = np.array([point.slopes for point in points])
        return cls(points[0].layout, matrices, means, slopes, points[0].centres)


def pool_matrices(precision: Array) -> list[Matrices]:
    """From (..., pools, p, p) precision matrices."""
    return [Matrices(precision=one) for one in np.moveaxis(precision, -3, 0)]


def fixed_means(layout: Layout, *candidates: object) -> Array:
    """The first of the candidates that is given, or else NaN, as a (classes, p) array."""
    given = next((means for means in candidates if means is not None), np.nan)
    return np.broadcast_to(np.asarray(given, float), (layout.n_classes, len(layout.columns)))
