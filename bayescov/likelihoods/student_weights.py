"""One chain's latent weights for t rows, and their ν."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayescov.likelihoods.base import Latent, ScalingRatio
from bayescov.likelihoods.filling import Filling
from bayescov.numerics import Array
from bayescov.numerics import student_steps as steps
from bayescov.numerics.kernels import LatentKernel, stack
from bayescov.numerics.student import NU_RATE, Efficiency

SLICE_WIDTH = 8  # standard deviations


@dataclass(frozen=True)
class StudentWeights(Latent):
    pools: Sequence[PoolWeights]

    @property
    def records(self) -> Array:
        return np.array([own.x for own in self.pools])

    def extras(self, records: Array) -> dict[str, Array]:
        return {"posterior/nu": 2 + np.exp(records)} if self.pools[0].learned else {}

    def kernel(self) -> LatentKernel:
        return stack([own.kernel() for own in self.pools])

    def draw(
        self,
        rng: np.random.Generator,
        coefficients: Array,
        precisions: Array,
        ratios: Sequence[ScalingRatio | None],
    ) -> tuple[Array, Array]:
        pools = zip(self.pools, coefficients, precisions, ratios, strict=True)
        drawn = [own.draw(rng, mean, precision, ratio) for own, mean, precision, ratio in pools]
        grams, growths = zip(*drawn, strict=True)
        return np.array(grams), np.array(growths)


class PoolWeights:
    """A turn moves ν and the precision's size together, then draws the weights and empty cells."""

    def __init__(self, filling: Filling, nu: float, learned: bool) -> None:
        self.filling, self.x, self.learned = filling, np.log(nu - 2), learned
        totals = np.bincount(filling.sizes.astype(np.intp), filling.counts)
        n, p = filling.counts.sum(), len(totals) - 1
        known, unknown = (Efficiency.of(nu, p, n, learned) for learned in (False, True))
        size_sd = np.sqrt((known.scale + 2 * known.shape / p) / n)
        # On the ridge along which the rows fit about as well, the size's log has this slope in x.
        lean = 2 * (p + 2) / (nu * (nu + p))
        x_sd = min(np.sqrt((unknown.scale - known.scale) / n) / lean, 1)
        across, along = [0, size_sd], [x_sd, lean * x_sd]
        # A palindrome of reversible steps is reversible, so it can serve as a proposal.
        joint = SLICE_WIDTH * np.array([along, across, along] if learned else [across])
        alone = SLICE_WIDTH * np.array([[min(size_sd / lean, x_sd), 0]])[: int(learned)]
        self.plan = steps.Plan(filling.sizes, filling.counts, totals, NU_RATE, joint, alone)

    def draw(
        self,
        rng: np.random.Generator,
        coefficients: Array,
        precision: Array,
        scaling_ratio: ScalingRatio | None,
    ) -> tuple[Array, float]:
        squares, growth = self.filling.distances(coefficients, precision).squares, 0.0
        if scaling_ratio:
            proposal = steps.slide(rng, self.x, self.plan.joint, squares, self.plan)
            if scaling_ratio(proposal[1]) > -rng.standard_exponential():
                self.x, growth = proposal
        self.x, weights = steps.weigh(rng, self.x, growth, squares, self.plan)
        self.filling.draw_cells(rng, weights, growth)
        return self.filling.gram(weights), growth

    def kernel(self) -> Any:
        room = np.empty(len(self.plan.sizes)), np.zeros(3)
        return steps.StudentKernel._make([self.filling.stacked, *self.plan, *room, self.x])
