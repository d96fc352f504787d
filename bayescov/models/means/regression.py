"""One pool's mean in the Gibbs cycle: from the Gram matrix of completed rows to a residual
scatter, and from a precision to the coefficients."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtrs

from bayescov.data.sample import Sample
from bayescov.models.means.base import MeanPrior
from bayescov.models.means.normal import NormalMean
from bayescov.numerics import Array
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.samplers import gamma_ratio


@dataclass(frozen=True, eq=False)
class PoolRegression:
    """The coefficients are those of `Design`: any unknown means less ``origins``, then the slopes.

    A conjugate prior on the means acts as rows of its own, whose Gram matrix is ``prior_gram``,
    and the means are integrated out with the slopes. Any other prior is ``independent``: its means
    are held fixed while the precision and the slopes are drawn, and are drawn after them.
    """

    classes: list[int]  # those with unknown means
    origins: Array
    prior_gram: Array
    dof: float  # of the residual scatter
    independent: NormalMean | None

    @classmethod
    def of(cls, sample: Sample, prior: MeanPrior, origins: Array, pool: int) -> Self:
        layout, p = sample.layout, len(sample.layout.columns)
        classes = layout.pools[pool] if prior.free else []
        rows = np.eye(len(classes), len(classes) + len(layout.terms) + p)
        if isinstance(prior, NormalMean):
            dof = sample.scatter_about(sample.means).dof[pool]
            return cls(classes, origins, 0 * rows.T @ rows, dof, prior)
        loc, count = prior.as_rows(sample)
        rows[:, -p:] = (loc - origins)[classes]
        return cls(classes, origins, count * rows.T @ rows, prior.scatter(sample).dof[pool], None)

    @property
    def prior_dof(self) -> int:
        """The cells of the prior's own rows."""
        return len(self.classes) * self.origins.shape[1] * bool(self.prior_gram.any())

    def reduce(self, gram: Array, coefficients: Array) -> tuple[Array, Array, Array]:
        """The residual scatter, L with LL' = X'X, and L⁻¹X'Y, for the columns X that are drawn."""
        d, held = len(coefficients), len(self.classes) * bool(self.independent)
        gram = gram + self.prior_gram
        if held:
            shift = np.eye(len(gram))[:, held:]
            shift[:held, d - held :] = -coefficients[:held]
            gram, d = shift.T @ gram @ shift, d - held
        if not d:
            return gram, np.empty((0, 0)), gram[:0]
        root = dpotrf(gram[:d, :d], lower=1)[0]
        explained = dtrtrs(root, gram[:d, d:], lower=1)[0]
        return gram[d:, d:] - explained.T @ explained, root, explained

    def scaling_ratio(self, coefficients: Array, precision: Array, growth: float) -> float:
        """The log ratio of the coefficients' prior, if Ω is multiplied by exp(growth)."""
        if not self.prior_gram.any():
            return 0
        residual = np.concatenate([-coefficients, np.eye(len(precision))])
        scatter = residual.T @ self.prior_gram @ residual
        return gamma_ratio(self.prior_dof, scatter, precision, growth)

    def draw(
        self, rng: np.random.Generator, gram: Array, root: Array, explained: Array, given: Matrices
    ) -> Array:
        """The coefficients, given one precision and what `reduce` made of the Gram matrix."""
        drawn = explained
        if len(root):
            noise = rng.standard_normal(explained.T.shape)
            spread = dtrtrs(dpotrf(given.precision[0])[0], noise)[0]
            drawn = dtrtrs(root, explained + spread.T, lower=1, trans=1)[0]
        if not self.independent:
            return drawn
        d, means = len(self.classes) + len(drawn), []
        for i, k in enumerate(self.classes):
            n, sums = gram[i, i], gram[i, d:] - gram[i, len(self.classes) : d] @ drawn
            average = self.origins[k] + sums / n
            means.append(self.independent.draw(rng, k, n, average, given)[0] - self.origins[k])
        return np.vstack([means, drawn])
