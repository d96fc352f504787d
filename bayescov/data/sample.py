"""The statistics of a model's data: one Gaussian sample, or one for each class."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayescov.data.layout import Layout
from bayescov.data.moments import Moments
from bayescov.data.scatter import Scatter
from bayescov.numerics import Array, Mask
from bayescov.numerics.linalg import diagonal, diagonal_matrix, outer
from bayescov.numerics.student import Efficiency


@dataclass(frozen=True, eq=False)
class Regression:
    """The least-squares fit of the rows to their covariates and lags.

    Attributes
    ----------
    centres : (classes, terms) array
        The regressors at which the classes' means are taken.
    slopes : (pools, terms, p) array
    grams : (pools, d, d) array
        X'X, where the d columns of X are the classes with unknown means, then the terms.
    """

    centres: Array
    slopes: Array
    grams: Array


@dataclass(frozen=True, eq=False)
class Missingness:
    """How much of a table with empty cells was seen.

    Attributes
    ----------
    pair_counts : (pools, p, p) array
        The rows that have both of two columns.
    complete_rows : (pools,) array
    cells : int
        The number of empty cells.
    has_estimate : bool
        Whether the likelihood has a maximum at a covariance that is not singular.
    """

    pair_counts: Array
    complete_rows: Array
    cells: int
    has_estimate: bool

    @property
    def unseen_pairs(self) -> Mask:
        return self.pair_counts == 0

    @cached_property
    def rarest_pair(self) -> Array:
        """In each pool, the fewest rows that any pair has, unless it has none."""
        return np.where(self.unseen_pairs, np.inf, self.pair_counts).min(axis=(1, 2))


@dataclass(frozen=True, eq=False)
class Tails:
    """Each pool's degrees of freedom ν, for t rows, and whether they were estimated."""

    nu: Array
    learned: bool


@dataclass(frozen=True, eq=False)
class Sample:
    """Each class's statistics, of residuals if there are covariates or lags.

    With latent variables they are only expectations, at an estimate. Under the copula,
    ``reliabilities`` are the shares of the latent columns' variances that their levels explain.
    """

    layout: Layout
    moments: tuple[Moments, ...]
    known_mean: Array | None = None
    given_regression: Regression | None = None
    missingness: Missingness | None = None
    tails: Tails | None = None
    reliabilities: Array | None = None

    @property
    def has_latent(self) -> bool:
        return bool(self.missingness or self.tails or self.layout.is_latent)

    @property
    def least_share(self) -> float:
        """The least share of the rows from which, in effect, an entry of Σ is estimated."""
        shares = 1 / np.array([self.efficiency(pool).shape for pool in range(len(self.pool_rows))])
        if self.missingness:
            shares *= self.missingness.rarest_pair / self.pool_rows
        if self.reliabilities is not None:
            shares *= np.sort(self.reliabilities)[:2].prod()
        return float(shares.min())

    def efficiency(self, pool: int) -> Efficiency:
        """How the estimates' variances compare with those from Gaussian rows."""
        if not self.tails:
            return Efficiency(1, 0, 1)
        p, n = len(self.layout.columns), self.pool_rows[pool]
        return Efficiency.of(self.tails.nu[pool], p, n, self.tails.learned)

    @cached_property
    def regression(self) -> Regression:
        if self.given_regression:
            return self.given_regression
        layout, counts = self.layout, self.counts.reshape(len(self.layout.pools), -1)
        return Regression(
            np.empty((layout.n_classes, 0)),
            np.empty((len(counts), 0, len(layout.columns))),
            diagonal_matrix(counts if self.known_mean is None else counts[:, :0]),
        )

    @property
    def constant(self) -> Mask:
        """Which columns vary by no more than rounding error."""
        return self.variances == 0

    @property
    def complete_dof(self) -> Array:
        """Each pool's degrees of freedom in its complete rows alone."""
        if not self.missingness:
            return self.scatter.dof
        return self.scatter.dof - self.pool_rows + self.missingness.complete_rows

    @property
    def augmentation_time(self) -> float:
        """About how many turns of drawing every latent cell it takes to forget the last."""
        if self.layout.is_latent:
            return 2 / self.least_share
        if not self.missingness:
            return 1
        shortest = diagonal(self.missingness.pair_counts).min(axis=1)
        return float((self.pool_rows / shortest).max())

    @property
    def has_dependent_rows(self) -> bool:
        """It cannot be told from a scatter that is only an expectation."""
        data = self.scatter
        return not data.is_expected and bool((data.independent_dof < data.dof).any())

    @property
    def has_means(self) -> bool:
        return all(part.mean is not None for part in self.moments)

    @cached_property
    def counts(self) -> Array:
        return np.array([part.n for part in self.moments], dtype=np.float64)

    @property
    def pool_rows(self) -> Array:
        """The n of each pool's estimate; one less where only a covariance was given."""
        return self.layout.sum_in_pools(self.counts - (not self.has_means))

    @cached_property
    def means(self) -> Array:
        return np.array([part.mean for part in self.moments], dtype=np.float64)

    @cached_property
    def centred_scatters(self) -> Array:
        stack = [part.scatter for part in self.moments]
        return np.array(stack) if len(stack) > 1 else stack[0][None]

    @cached_property
    def variances(self) -> Array:
        offsets = (
            0 if self.known_mean is None else self.counts @ (self.means - self.known_mean) ** 2
        )
        variances = (diagonal(self.centred_scatters).sum(axis=0) + offsets) / self.counts.sum()
        if not self.has_means:
            return variances
        scales = column_scales(within := np.sqrt(variances), self.means)
        return np.where(scales == within, variances, scales**2)

    def coefficients(self, origins: Array) -> Array:
        """Each pool's estimated coefficients, as `Layout.split` takes them."""
        slopes = self.regression.slopes
        if self.known_mean is not None:
            return slopes
        offsets = (self.means - origins).reshape(len(slopes), -1, slopes.shape[-1])
        return np.concatenate([offsets, slopes], axis=1)

    def scatter_about(self, centres: Array | None, weights: Array | None = None) -> Scatter:
        """The likelihood of the precision given the means, or with no centres, over flat means.

        Slopes have a flat prior, and are integrated out.
        """
        layout, matrices = self.layout, self.centred_scatters
        if centres is not None and (offsets := self.means - centres).any():
            weights = self.counts if weights is None else weights
            matrices = matrices + weights[:, None, None] * outer(offsets)
        dof = layout.sum_in_pools(self.counts - (centres is None)) - len(layout.terms)
        is_expected = self.missingness is not None or layout.is_latent
        return Scatter(layout.sum_in_pools(matrices), dof, self.variances, layout, is_expected)

    @cached_property
    def scatter(self) -> Scatter:
        """What the data alone say about the precision."""
        return self.scatter_about(self.known_mean)


def column_scales(within: Array, means: Array) -> Array:
    """Each column's standard deviation ``within`` classes, or zero if it is constant.

    A column that varies only between classes has no other scale than that of their means.
    """
    rounding = 2 * np.finfo(float).eps * abs(means).max(axis=0)
    scales = np.where(within > rounding, within, (means - means[0]).std(axis=0))
    return np.where(scales > rounding, scales, 0)
