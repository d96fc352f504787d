"""One chain's latent cells and cut points, under the copula."""

from collections.abc import Iterator, Sequence

import numpy as np

from bayescov.data.design import Design
from bayescov.data.levels import Levels
from bayescov.likelihoods.anchors import Anchors
from bayescov.likelihoods.base import Latent, ScalingRatio
from bayescov.likelihoods.probit import Probit
from bayescov.numerics import Array
from bayescov.numerics.ordinal_steps import OrdinalKernel


class OrdinalCells(Latent):
    """The pools share their cut points, so a turn takes them all together."""

    def __init__(
        self, design: Design, levels: Levels, anchors: Anchors, start: Probit, keep: bool
    ) -> None:
        self.members, self.is_cut, self.keep = design.members, levels.is_cut, keep
        p, d = len(start.bounds), design.width
        sizes = np.array([*map(len, self.members)])
        stacked = np.zeros((len(sizes), d + p, sizes.max()))
        codes = np.zeros((len(sizes), p, sizes.max()), dtype=np.uint8)
        for pool, rows in enumerate(self.members):
            terms = design.stack(design.rows, pool)[:, :d]
            stacked[pool, :, : len(rows)] = np.hstack([terms, start.cells[rows]]).T
            codes[pool, :, : len(rows)] = levels.codes[rows].T
        cuts, counts = self.is_cut.sum(axis=1), levels.counts()
        moves, curvatures = np.zeros((p, cuts.max(), cuts.max())), np.zeros((p, cuts.max()))
        for j, k in enumerate(cuts):
            at = start.bounds[j, 1 : k + 1]
            middle = anchors.middles[j]
            moves[j, :k, :k] = [np.ones(k), *_hats(at, -1, middle), *_hats(at, middle, k)]
            curvatures[j] = (np.diff(moves[j, :, :k]) / np.diff(at)) ** 2 @ counts[j, 1:k]
        priors = np.column_stack([anchors.centres, anchors.precisions, 1 / anchors.gaps])
        held = anchors.scores, anchors.targets, anchors.weights, anchors.middles, priors
        self.table = OrdinalKernel(
            stacked, start.bounds.copy(), codes, sizes, cuts, counts, *held, moves, curvatures
        )

    @property
    def cells(self) -> Array:
        """The (n, p) latent cells, in the order of the table's rows."""
        p = len(self.table.records)
        cells = np.empty((self.table.rows.sum(), p), order="F")
        for stacked, rows in zip(self.table.stacked, self.members, strict=True):
            cells[rows] = stacked[-p:, : len(rows)].T
        return cells

    @property
    def records(self) -> Array:
        """The bounds, with the latent columns beside them if those are kept."""
        bounds = self.table.records
        return np.hstack([bounds, self.cells.T]) if self.keep else bounds.copy()

    def extras(self, records: Array) -> dict[str, Array]:
        bounds, cells = np.split(records, [self.table.records.shape[1]], axis=-1)
        extras = {"posterior/cut_points": bounds[..., 1:-1][:, self.is_cut]}
        return extras | ({"posterior/latent": cells.mT} if self.keep else {})

    def kernel(self) -> OrdinalKernel:
        return self.table

    def draw(
        self,
        rng: np.random.Generator,
        coefficients: Array,
        precisions: Array,
        ratios: Sequence[ScalingRatio | None],
    ) -> tuple[Array, Array]:
        pools, width, _ = self.table.stacked.shape
        grams = np.empty((pools, width, width))
        self.table.complete(rng, coefficients, precisions, grams)
        return grams, np.zeros(pools)


def _hats(cuts: Array, before: int, after: int) -> Iterator[Array]:
    """Hat functions on the cut points between two places: the widest, then those of its halves.

    The cut points vary like a Brownian bridge, whose parts in this basis are independent.
    """
    if after - before > 1:
        middle = (before + after) // 2
        knots = [k for k in (before, middle, after) if 0 <= k < len(cuts)]
        yield np.interp(cuts, cuts[knots], np.equal(knots, middle))
        yield from _hats(cuts, before, middle)
        yield from _hats(cuts, middle, after)
