"""How much heavy tails inflate the variance of an estimate."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from bayescov.data.gaussians import Gaussians
from bayescov.data.sample import Sample
from bayescov.functionals.gradient import Gradient
from bayescov.numerics import Array, linalg
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.threads import blocks

MOST_ROWS, MOST_CELLS = 20_000, 1_000_000  # evenly spaced rows that are looked at
# Standard errors above Gaussian data; each is passed by chance about once in a hundred.
OVERALL_LIMIT, OWN_LIMIT = 2.6, 4.0


@dataclass(frozen=True, eq=False)
class Tails:
    """One group's centred rows.

    ``share`` is the expected fourth moment of rows whitened by their own estimate, as a share of
    the Gaussian one.
    """

    rows: Array
    matrix: Matrices
    share: float

    @classmethod
    def of(cls, sample: Sample, estimate: Gaussians, group: int) -> Self:
        assert sample.rows is not None
        classes = sample.layout.groups[group]
        codes = np.zeros(len(sample.rows), dtype=np.intp) if sample.codes is None else sample.codes
        members = np.flatnonzero(np.isin(codes, classes))
        members = members[:: 1 + len(members) // min(MOST_ROWS, MOST_CELLS // sample.scatter.p)]
        counts, dof = sample.counts[classes], sample.scatter.dof[group]
        kept = 1 - (sample.known_mean is None) / counts
        share = counts.sum() * (counts @ kept**2) / max(dof * (dof + 2), 1)
        rows = sample.rows[members] - estimate.means[codes[members]]
        return cls(rows, estimate.matrices[group], float(share))

    @cached_property
    def _white(self) -> Array:
        return self.rows @ self.matrix.factor

    @cached_property
    def _distances(self) -> Array:
        return np.einsum("np,np->n", self._white, self._white)

    @cached_property
    def overall_kurtosis(self) -> float:
        """The excess κ of an elliptical law, by Mardia's test; zero unless it stands out."""
        (n, p), share = self.rows.shape, self.share
        expected = 2 * p * share - (1 - share) * p**2
        if self.matrix.rank < p or expected <= 0.1 * p:
            return self.marginal_kurtosis
        excess = self._distances.var() / expected - 1
        return 2 * excess / (p + 2) * (excess > OVERALL_LIMIT * np.sqrt(2 * (p + 2) / (p * n)))

    @cached_property
    def marginal_kurtosis(self) -> float:
        """The same from each column alone, which needs no inverse."""
        varied = self.rows[:, self.rows.any(axis=0)]
        if not varied.size:
            return 0.0
        unit = varied / np.sqrt((varied**2).mean(axis=0))
        excess = np.square(unit**2).mean() / (3 * self.share) - 1
        error = np.sqrt(8 / 3 * (linalg.to_correlation(unit.T @ unit) ** 4).mean() / len(unit))
        return excess * (excess > OVERALL_LIMIT * error)

    def inflation(self, gradient: Gradient, variance: Array, on_graph: bool) -> Array:
        """The factor on n times each scalar's Gaussian ``variance``: 1 unless the rows object."""
        product = gradient.product(self.matrix)
        trace = np.einsum("mii->m", product) + gradient.log_det * self.matrix.p
        kurtosis = self.marginal_kurtosis if on_graph else self.overall_kurtosis
        with np.errstate(invalid="ignore", divide="ignore"):
            elliptical = np.fmax(1 + kurtosis * (1 + trace**2 / variance), 1)
            if on_graph:
                return elliptical
            expected = self.share * variance - (1 - self.share) * trace**2
            own = np.where(expected > 0.05 * variance, self._spread(gradient) / expected, 1)
        stands_out = own > 1 + OWN_LIMIT * np.sqrt(6 / len(self.rows))
        return np.fmax(elliptical, np.where(stands_out | (kurtosis > 0), own, 1))

    def _spread(self, gradient: Gradient) -> Array:
        """The variance over rows of each row's influence, x'Φx."""
        columns = np.ascontiguousarray(
            (self.rows if gradient.of == "covariance" else self._white).T
        )
        spreads = []
        for part in blocks(len(gradient), gradient.rank * len(self.rows)):
            if gradient.of == "covariance":
                projected = gradient[part].project(columns)
            else:
                projected = np.tensordot(
                    gradient[part].project(self.matrix.factor), columns, axes=1
                )
            influence = np.einsum("mrn,mrn->mn", gradient[part].core @ projected, projected)
            if gradient.log_det:
                influence += gradient.log_det * self._distances
            spreads.append(influence.var(axis=1))
        return np.concatenate(spreads)
