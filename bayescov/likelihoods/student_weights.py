"""One chain's latent weights for t rows, and their ν."""

import numpy as np

from bayescov.likelihoods.base import Chain, Latent, ScalingRatio
from bayescov.likelihoods.filling import Filling
from bayescov.numerics import Array, linalg
from bayescov.numerics import student_steps as steps
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.samplers import State
from bayescov.numerics.student import NU_RATE, Efficiency

SLICE_WIDTH = 8  # standard deviations


class StudentWeights(Latent):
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

    @property
    def extras(self) -> dict[str, Array]:
        return self._extras(np.array([self.x]))

    def _extras(self, xs: Array) -> dict[str, Array]:
        return {"posterior/nu": 2 + np.exp(xs)} if self.learned else {}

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

    def conjugate_chain(
        self, prior_gram: Array, extra_dof: float, coefficients: Array, precision: Array
    ) -> Chain:
        """As in `Likelihood.conjugate_chain`, for complete rows."""
        lower = linalg.invert_lower(linalg.cholesky(linalg.invert(precision)))
        lines = np.ascontiguousarray(np.hstack([-lower @ coefficients.T, lower]))
        rows = np.ascontiguousarray(self.filling.stacked)
        fixed = lines, rows, self.plan, prior_gram, float(extra_dof + len(coefficients))

        def chain(rng: np.random.Generator, size: int, thin: int) -> tuple[Array, State]:
            xs, precisions = np.empty(size), np.empty((size, *precision.shape))
            drawn = np.empty((size, *coefficients.shape))
            steps.iterate(rng, self.x, *fixed, thin, xs, precisions, drawn)
            self.x = xs[-1]
            return drawn, State(Matrices(precision=precisions), self._extras(xs))

        return chain
