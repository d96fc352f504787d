"""Student's t with ν > 2 degrees of freedom, in terms of its covariance Σ.

A row is N(mean, Σ / w), where its weight w is Gamma(ν/2, rate (ν - 2)/2). The scale matrix is
Σ (ν - 2) / ν. Only each row's squared Mahalanobis distance under Σ bears on ν and the weights.
"""

from typing import NamedTuple

import numpy as np
import scipy  # loads scipy.optimize only if it is used
from scipy.special import digamma, gammaln, polygamma

from bayescov.numerics import Array

NU_RATE = 0.1  # ν - 2 is Gamma(2, rate 0.1), after Juárez and Steel (2010)


def log_kernel(nu: float, squares: Array, sizes: Array) -> Array:
    """The log density of rows with these squared distances and numbers of cells, if det Σ = 1."""
    if np.isinf(nu):
        return -(squares + sizes * np.log(2 * np.pi)) / 2
    constant = gammaln((nu + sizes) / 2) - gammaln(nu / 2) - sizes / 2 * np.log(np.pi * (nu - 2))
    return constant - (nu + sizes) / 2 * np.log1p(squares / (nu - 2))


class Distances(NamedTuple):
    """For each row: its squared distance, how many cells that is over, and how much it counts."""

    squares: Array
    sizes: Array
    counts: Array

    def weights(self, nu: float) -> Array:
        """The rows' expected weights."""
        return (nu + self.sizes) / (nu - 2 + self.squares)

    def best_nu(self, current: float | None = None) -> float:
        """The ν that maximises likelihood times prior.

        Σ is held fixed, or given the ``current`` ν, the scale matrix.
        """
        totals = np.bincount(self.sizes.astype(np.intp), self.counts)
        sizes = np.flatnonzero(totals)

        def slope(log_excess: float) -> float:
            excess = np.exp(log_excess)
            nu = excess + 2
            width = excess if current is None else nu * (current - 2) / current
            rate = 1 / (excess if current is None else nu)  # of the log of that width
            shares = self.squares / (width + self.squares)
            constant = digamma((nu + sizes) / 2) - digamma(nu / 2) - sizes * rate
            rows = (nu + self.sizes) * shares * rate - np.log1p(self.squares / width)
            return (totals[sizes] @ constant + self.counts @ rows) / 2 + 1 / excess - NU_RATE

        return 2 + float(np.exp(scipy.optimize.brentq(slope, -25, 12, xtol=1e-14)))


class Efficiency(NamedTuple):
    """The asymptotic variances of the estimates from complete t rows (Lange, Little, Taylor 1989).

    A scalar with gradient Φ in Σ has n times the variance ``shape`` 2 tr(ΦΣΦΣ) + ``scale`` tr(ΦΣ)².
    A coefficient has ``mean`` times the variance of least squares.
    """

    shape: float
    scale: float
    mean: float

    @classmethod
    def of(cls, nu: float, p: int, n: float, learned: bool) -> Efficiency:
        total, shape = nu + p, (nu + p + 2) / (nu + p)
        # The information about the log of the scale matrix's size, and about ν.
        size, cross = p * nu / (2 * (total + 2)), -p / (total * (total + 2))
        own = (polygamma(1, nu / 2) - polygamma(1, total / 2)) / 4
        own += cross * (total + 4) / (2 * nu) + 1 / (n * (nu - 2) ** 2)
        variance = 1 / size  # of the log of Σ's size
        if learned:
            variance += (2 / (nu * (nu - 2)) + cross / size) ** 2 / (own - cross**2 / size)
        return cls(shape, float(variance - 2 * shape / p), shape * (nu - 2) / nu)
