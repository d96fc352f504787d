"""What fixes the latent columns' origins and scales, of which ordinal data say nothing."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bayescov.data.levels import EMPTY, Levels
from bayescov.likelihoods.probit import Probit
from bayescov.numerics import Array, Indices

# Precisions. Looser anchors let the origins and scales drift; a tighter scale slows the cut points.
SCALE_WEIGHT, ORIGIN_WEIGHT = 3.0, 25.0


@dataclass(frozen=True, eq=False)
class Anchors:
    """Priors that hold each latent column near a mean of zero and a residual variance of one.

    They are centred on a rough estimate. A prior on Σ then means what it does for a standardised
    Gaussian table, and given the latent cells z its posterior is the same as there.

    - The scale. For each matrix, Σ_i scores[level of i] z_i ~ N(target, 1 / weight). The scores are
      the levels' normal scores, centred and of unit length, and the target is that sum at the rough
      estimate. In `qda_model`, shared cut points tie together the scales of classes that have three
      levels or more, so all but one of those get a weight near zero.
    - The origin. The ``middles`` cut point is N(centre, 1 / precision).
    - The gaps between cut points are exponential, with a mean of ``gaps``.
    """

    scores: Array  # (pools, p, levels + 1)
    targets: Array  # (pools, p)
    weights: Array
    middles: Indices  # (p,)
    centres: Array
    precisions: Array
    gaps: Array

    @classmethod
    def of(cls, levels: Levels, members: list[Indices], start: Probit) -> Self:
        counts = np.array([levels.counts(rows) for rows in members])
        sizes, shared = counts.sum(axis=-1, keepdims=True), levels.scores[:, :EMPTY]
        scores = shared - (counts * shared).sum(axis=-1, keepdims=True) / sizes
        scores /= np.sqrt((counts * scores**2).sum(axis=-1, keepdims=True))
        scores = np.pad(scores, [(0, 0), (0, 0), (0, 1)])
        pools = zip(scores, members, strict=True)
        targets = np.array(
            [(levels.look_up(own, rows) * start.cells[rows]).sum(axis=0) for own, rows in pools]
        )
        tied = sizes[..., 0] * ((counts > 0).sum(axis=-1) > 2)
        loose = (tied > 0) & (np.arange(len(members))[:, None] != tied.argmax(axis=0))
        middles = abs(levels.bounds[:, 1:-1]).argmin(axis=1)
        return cls(
            scores,
            targets,
            np.where(loose, 1 / targets**2, SCALE_WEIGHT),
            middles,
            start.bounds[np.arange(len(middles)), middles + 1],
            ORIGIN_WEIGHT * sizes.sum(axis=0)[:, 0],
            np.maximum(start.cells.std(axis=0), 1),
        )
