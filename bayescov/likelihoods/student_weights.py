"""One chain's latent weights for t rows, and their ν."""

import numpy as np

from bayescov.likelihoods.base import Latent, ScalingRatio
from bayescov.likelihoods.filling import Filling
from bayescov.numerics import Array
from bayescov.numerics.student import NU_RATE, Efficiency

SLICE_WIDTH = 8  # standard deviations


class StudentWeights(Latent):
    """A turn moves ν and the precision's size together, then draws the weights and empty cells."""

    def __init__(self, filling: Filling, nu: float, learned: bool) -> None:
        self.filling, self.nu, self.learned = filling, nu, learned
        self.totals = np.bincount(filling.sizes.astype(np.intp), filling.counts)
        n, p = filling.counts.sum(), len(self.totals) - 1
        known, unknown = (Efficiency.of(nu, p, n, learned) for learned in (False, True))
        size_sd = np.sqrt((known.scale + 2 * known.shape / p) / n)
        # Along the ridge on which the rows fit equally well, the size changes by `lean` for each x.
        lean = 2 * (p + 2) / (nu * (nu + p))
        nu_sd = min(np.sqrt((unknown.scale - known.scale) / n) / lean, 1)
        across, along = [0, size_sd], [nu_sd, lean * nu_sd]
        # A palindrome of reversible steps is reversible, so it can serve as a proposal.
        self.joint = SLICE_WIDTH * np.array([along, across, along] if learned else [across])
        self.alone = SLICE_WIDTH * np.array([[min(size_sd / lean, nu_sd), 0]])

    @property
    def extras(self) -> dict[str, Array]:
        return {"posterior/nu": np.array([self.nu])} if self.learned else {}

    def draw(
        self,
        rng: np.random.Generator,
        coefficients: Array,
        precision: Array,
        scaling_ratio: ScalingRatio | None,
    ) -> tuple[Array, float]:
        from bayescov.numerics.student_steps import slide

        squares, sizes, counts = self.filling.distances(coefficients, precision)
        x, growth, rest = np.log(self.nu - 2), 0.0, (sizes, counts, self.totals, NU_RATE)
        if scaling_ratio:
            proposal = slide(rng, x, self.joint, squares, *rest)
            if scaling_ratio(proposal[1]) > -rng.standard_exponential():
                x, growth = proposal
                squares *= np.exp(growth)
        if self.learned:  # which still moves where the prior holds the size fast
            self.nu = 2 + np.exp(slide(rng, x, self.alone, squares, *rest)[0])
        # A row's density to the power of its count is a mixture of normals too.
        weights = 2 * rng.standard_gamma(counts * (self.nu + sizes) / 2) / (self.nu - 2 + squares)
        weights = np.divide(weights, counts, np.ones(len(counts)), where=counts * weights > 1e-200)
        self.filling.draw_cells(rng, weights * np.exp(growth))
        return self.filling.gram(weights), growth
