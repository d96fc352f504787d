"""The Gaussian copula: cut points, and rows whose levels they separate.

The probability of a row is an integral over its latent cells. Those are written as functions of
the cut points and of ``cell_noise``, a free variable that the posterior predictive does not read.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.transforms import Transform
from pytensor.tensor import TensorVariable

from bayescov.data.levels import EMPTY
from bayescov.likelihoods.anchors import Anchors
from bayescov.likelihoods.copula import CopulaRows
from bayescov.models.distributions.gaussian import FactorNormal, is_given_directly
from bayescov.models.initial_points import add_with_initial_point
from bayescov.numerics import Array, Indices, Mask
from bayescov.traces.groups import NOISE


class CutPoints(Transform):
    """All columns' cut points, end to end, with the prior of `Anchors`.

    A column's free values are its middle cut point, and then the logs of its gaps.
    """

    name = "ordered"
    ndim_supp = 1

    def __init__(self, is_cut: Mask, anchors: Anchors) -> None:
        self.anchors, self.counts = anchors, is_cut.sum(axis=1)
        self.firsts = self.counts.cumsum() - self.counts
        self.columns, places = is_cut.nonzero()
        self.is_gap, self.middles = places > 0, self.firsts + anchors.middles

    def _from_gaps(self, middles: Any, gaps: Any) -> TensorVariable:
        totals = pt.cumsum(gaps * self.is_gap, axis=-1)
        return totals + (middles - totals[..., self.middles])[..., self.columns]

    def _gaps(self, cuts: Any) -> TensorVariable:
        return pt.where(self.is_gap, cuts - cuts[..., np.arange(len(self.is_gap)) - 1], 1)

    def backward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return self._from_gaps(value[..., self.firsts], pt.exp(value * self.is_gap))

    def forward(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return pt.where(
            self.is_gap, pt.log(self._gaps(value)), value[..., self.middles[self.columns]]
        )

    def log_jac_det(self, value: TensorVariable, *inputs: Any) -> TensorVariable:
        return (value * self.is_gap).sum(axis=-1)

    def _priors(self, gaps: Any) -> tuple[TensorVariable, TensorVariable]:
        middles = pm.Normal.dist(self.anchors.centres, tau=self.anchors.precisions)
        return middles, pm.Exponential.dist(scale=gaps)

    def draw(self, gaps: Any, size: Any) -> TensorVariable:
        return self._from_gaps(*self._priors(gaps))

    def logp(self, cuts: Any, gaps: Any) -> TensorVariable:
        middles, between = self._priors(gaps)
        own = pm.logp(between, self._gaps(cuts)) * self.is_gap
        return pm.logp(middles, cuts[..., self.middles]).sum(axis=-1) + own.sum(axis=-1)


@dataclass(frozen=True, eq=False)
class OrdinalRows:
    """The observed rows' distribution.

    ``ordered`` has each column's values in order, and ``starts`` where each level begins in them.
    """

    cuts: CutPoints
    tops: Array
    ordered: Array
    starts: Indices
    pool_rows: Array

    @classmethod
    def of(cls, likelihood: CopulaRows) -> Self:
        assert likelihood.rows is not None
        levels, ordered = likelihood.levels, np.sort(likelihood.rows.values, axis=0)
        starts = np.pad(levels.counts().cumsum(axis=1), [(0, 0), (1, 0)]).astype(np.intp)
        cuts = CutPoints(levels.is_cut, likelihood.anchors)
        return cls(cuts, levels.tops, ordered, starts, likelihood.sample.pool_rows)

    def draw(self, loc: Any, factor: Any, cuts: Any, noise: Any, pools: Any, size: Any) -> Any:
        """A level that groups several values gives one of them, at random."""
        latent, columns = (
            FactorNormal.dist(loc + pt.zeros_like(noise), factor),
            np.arange(len(self.tops)),
        )
        bounds = pt.full(self.tops.shape, np.inf)[np.isfinite(self.tops).nonzero()].set(
            cuts.ravel()
        )
        levels = (latent[..., None] > bounds).sum(axis=-1)
        first, last = (pt.as_tensor(self.starts)[columns, levels + k] for k in (0, 1))
        places = first + pt.floor(pm.Uniform.dist(size=noise.shape) * (last - first)).astype(
            "int64"
        )
        return pt.as_tensor(self.ordered)[places, columns]

    def _levels(self, value: Any) -> TensorVariable:
        return pt.where(pt.isnan(value), EMPTY, (value[..., None] > self.tops).sum(axis=-1))

    def cells(self, value: Any, cuts: Any, noise: Any) -> tuple[TensorVariable, TensorVariable]:
        """The latent cells, and the logs of their derivatives in the noise."""
        levels, last, firsts = self._levels(value), self.cuts.counts, self.cuts.firsts
        low, high = (cuts.ravel()[firsts + pt.clip(levels + k, 0, last - 1)] for k in (-1, 0))
        empty, inner = pt.eq(levels, EMPTY), (levels > 0) & (levels < last)
        width, outward = pt.where(inner, high - low, 1), pt.where(levels > 0, 1, -1)
        cells = low + pt.where(inner, width * pt.sigmoid(noise), outward * pt.softplus(noise))
        slopes = pt.log(width) - pt.softplus(-noise) - inner * pt.softplus(noise)
        return pt.where(empty, noise, cells), pt.where(empty, 0, slopes)

    def logp(self, value: Any, loc: Any, factor: Any, cuts: Any, noise: Any, pools: Any) -> Any:
        if is_given_directly(cuts):
            raise ValueError(
                "Under Copula() a row's likelihood has no closed form, so there is no pointwise "
                "log-likelihood. Check the model with pm.sample_posterior_predictive."
            )
        (cells, slopes), anchors = self.cells(value, cuts, noise), self.cuts.anchors
        pools, columns = pools + pt.zeros(value.shape[0], "int64"), np.arange(len(self.tops))
        scores = pt.as_tensor(anchors.scores)[pools[:, None], columns, self._levels(value)]
        members = 1.0 * pt.eq(np.arange(len(self.pool_rows))[:, None], pools)
        members *= self.pool_rows[:, None] / pt.maximum(members.sum(axis=1, keepdims=True), 1)
        anchored = (anchors.weights * (members @ (scores * cells) - anchors.targets) ** 2).sum() / 2
        change = (slopes - pm.logp(pm.Normal.dist(), noise)).sum(axis=-1)
        return pm.logp(FactorNormal.dist(loc, factor), cells) + change - anchored / value.shape[0]


def add_ordinal_rows(likelihood: CopulaRows, x: Any, loc: Any, factor: Any, pools: Any) -> None:
    """Add ``cut_points``, and observe the rows ``x``, in the current model."""
    rows, dims = OrdinalRows.of(likelihood), ("row", "feature")
    order, start = rows.cuts, likelihood.start.bounds[:, 1:-1][likelihood.levels.is_cut]
    gaps = order.anchors.gaps[order.columns]
    prior = pm.CustomDist.dist(gaps, dist=order.draw, logp=order.logp, signature="(c)->(c)")
    cuts = add_with_initial_point("cut_points", prior, start, order, ("cut",))
    noise = pm.Normal(NOISE, shape=x.shape, dims=dims)
    law = {"dist": rows.draw, "logp": rows.logp, "signature": "(p),(p,p),(c),(p),()->(p)"}
    pm.CustomDist("x", loc, factor, cuts, noise, pools, **law, observed=x, dims=dims)
    if likelihood.family.keep_latent:
        pm.Deterministic("latent", rows.cells(x, cuts, noise)[0], dims=dims)
