"""Values of a model's parameters: one point, or a block of draws."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from bayescov.data.layout import Layout
from bayescov.numerics import Array
from bayescov.numerics.linalg import diagonal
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
    def probe(cls, layout: Layout) -> Self:
        """Fixed, uneven parameters. Saved traces depend on them, so they must never change."""
        p, matrices = len(layout.columns), []
        for pool in range(len(layout.pools)):
            wave = 1.5 + np.cos(np.arange(p) + pool)
            factor = np.diag(wave)
            factor[1:, 0] = wave[:0:-1] / p
            matrices.append(Matrices(factor=factor))
        means = np.sin(np.arange(layout.n_classes * p)).reshape(-1, p)
        shape = (len(layout.pools), len(layout.terms), p)
        slopes = np.cos(np.arange(np.prod(shape))).reshape(shape) / (1 + len(layout.terms))
        return cls(layout, matrices, means, slopes, np.zeros((layout.n_classes, shape[1])))

    def standardised(self) -> Parameters:
        """With each pool's columns divided by their standard deviations."""
        sds = np.stack([np.sqrt(diagonal(one.covariance)) for one in self.matrices], axis=-2)
        pools = zip(self.matrices, np.moveaxis(sds, -2, 0), strict=True)
        matrices = [Matrices(factor=one.factor * own[..., None]) for one, own in pools]
        return replace(
            self, matrices=matrices, means=self.means / sds, slopes=self.slopes / sds[..., None, :]
        )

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
