"""Rows from a multivariate t, with or without empty cells."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayescov.data.design import Design
from bayescov.data.fit import Fit
from bayescov.data.rows import Rows
from bayescov.data.sample import Sample, Tails
from bayescov.likelihoods.base import Completion, Likelihood
from bayescov.likelihoods.filling import Filling
from bayescov.likelihoods.identification import refuse_flat_rows
from bayescov.numerics import Array, linalg
from bayescov.numerics.graph import Graph
from bayescov.numerics.matrices import Matrices
from bayescov.tables.arguments import require_above

if TYPE_CHECKING:
    from bayescov.likelihoods.student_weights import StudentWeights

TOLERANCE, ROUGH_TOLERANCE = 1e-9, 1e-3  # of EM, on the correlation scale
MOST_EM_STEPS, TYPICAL_EM_STEPS, FIRST_NU = 500, 8, 5.0


@dataclass(frozen=True)
class StudentT:
    """Heavy-tailed rows: a multivariate t, whose covariance is the model's Σ.

    A residual r has a density proportional to det(Ω)^(1/2) (1 + r'Ωr / (ν - 2))^(-(ν + p)/2), so
    the scale matrix is Σ (ν - 2) / ν. Rows far from the rest count for little (Lange, Little and
    Taylor 1989).

    Parameters
    ----------
    nu : float, optional
        The degrees of freedom, above 2. By default they are learned, as the trace's ``nu``, with
        the prior ν - 2 ~ Gamma(2, rate 0.1). In `qda_model` each class has its own.
    """

    nu: float | None = None

    def __post_init__(self) -> None:
        require_above(2, nu=self.nu)


@dataclass(frozen=True, eq=False)
class StudentRows(Likelihood):
    """The rows of a ``gaussian`` likelihood, each with a latent weight."""

    family: StudentT = field(kw_only=True)
    unweighted: Likelihood = field(kw_only=True)

    def __post_init__(self) -> None:
        if self.layout.lags and self.design.rows.has_gaps:
            raise ValueError(
                "StudentT() cannot be combined with both lags= and empty cells, whose likelihood "
                "has no closed form. Fill the cells, or leave out one of the two."
            )

    @cached_property
    def gaussian(self) -> Likelihood:
        return replace(self.unweighted, known_mean=self.known_mean, centres=self.centres)

    @cached_property
    def design(self) -> Design:
        return self.gaussian.design

    @property
    def is_plain(self) -> bool:
        return False

    @property
    def estimable(self) -> Likelihood:
        return self if self._best else self.gaussian

    @property
    def record_fields(self) -> dict[str, Any]:
        return {"likelihood": {"name": "StudentT", "nu": self.family.nu}}

    def _filling(self, rows: Rows, pool: int) -> Filling:
        return Filling(self.design, rows, pool, self.gaussian.pattern(pool))

    @cached_property
    def sample(self) -> Sample:
        """Weighted statistics: at the estimate, or if that is missing or unsafe, a shrunk one."""
        plain = self.gaussian.sample
        if plain.constant.any():
            return plain
        refuse_flat_rows(self.design, self.family.nu or 2)
        p = len(self.layout.columns)
        ample = plain.complete_dof.min() >= 2 * p or not plain.missingness
        return self._best if self._best and ample else self.shrunk(2 + np.sqrt(p))

    def shrunk(self, strength: float) -> Sample:
        if not self.gaussian.sample.missingness and self._best:
            return self._best
        found = self._maximise(self.design.rows, None, ROUGH_TOLERANCE, strength)
        assert found is not None
        return found

    @cached_property
    def _best(self) -> Sample | None:
        regular = all(one.rank == one.p for one in self.gaussian.fit().estimate.matrices)
        return self._maximise(self.design.rows, None, TOLERANCE) if regular else None

    def _maximise(
        self, rows: Rows, graph: Graph | None, tolerance: float, strength: float = 0
    ) -> Sample | None:
        """The expected statistics at the estimate, by ECME (Liu and Rubin 1995).

        Dividing by the sum of the weights, not by n, converges faster to the same point (Kent,
        Tyler and Vardi 1994). ``strength`` adds that many rows of uncorrelated columns.
        """
        fillings = [self._filling(rows, pool) for pool in range(len(self.layout.pools))]
        sample = self.gaussian.sample if rows is self.rows else self.sample
        nus = sample.tails.nu.copy() if sample.tails else np.full(len(fillings), FIRST_NU)
        nus = nus if self.family.nu is None else np.full(len(fillings), float(self.family.nu))
        for _ in range(MOST_EM_STEPS):
            matrices, grams = self._maximisation(sample, graph, strength), []
            if not all(one.rank == one.p for one in matrices):
                return None
            given = zip(fillings, sample.coefficients(self.origins), matrices, strict=True)
            for pool, (filling, coefficients, matrix) in enumerate(given):
                distances, nu = filling.distances(coefficients, matrix.precision), nus[pool]
                if self.family.nu is None:
                    nus[pool] = distances.best_nu(nu)
                # The scale matrix stays as it is when ν changes.
                growth = nu * (nus[pool] - 2) / (nus[pool] * (nu - 2))
                weights = distances._replace(squares=distances.squares * growth).weights(nus[pool])
                mean_weight = np.average(weights, weights=filling.counts) * (1 - 2 / nus[pool])
                grams.append(filling.expected_gram(weights * growth) / (growth * mean_weight))
            last, sample = sample, self.design.least_squares(grams)
            units = linalg.outer(np.sqrt(linalg.diagonal(sample.scatter.matrices)))
            if (abs(sample.scatter.matrices - last.scatter.matrices) / units).max() < tolerance:
                break
        else:
            if not strength:
                return None
        plain = self.gaussian.sample
        regression = replace(sample.regression, grams=plain.regression.grams)
        tails = Tails(nus, self.family.nu is None)
        return replace(
            sample, given_regression=regression, missingness=plain.missingness, tails=tails
        )

    def _maximisation(self, sample: Sample, graph: Graph | None, strength: float) -> list[Matrices]:
        if not strength:
            return list(Fit.of(sample, graph).estimate.matrices)
        ridge = strength * np.diag(sample.variances)
        pools = zip(sample.scatter.matrices, sample.pool_rows, strict=True)
        return [Matrices(covariance=(scatter + ridge) / (n + strength)) for scatter, n in pools]

    def fit(self, graph: Graph | None = None) -> Fit:
        best = self._maximise(self.design.rows, graph, TOLERANCE) if graph else self._best
        return Fit.of(best, graph) if best else Fit.failed(self.sample)

    def refit(self, rows: Rows, graph: Graph | None) -> Fit:
        best = self._maximise(rows, graph, ROUGH_TOLERANCE)
        return Fit.of(best, graph) if best else Fit.failed(self.sample)

    @property
    def refit_work(self) -> float:
        return TYPICAL_EM_STEPS * (self.turn_work(False)[0] + 2e6 + 1000 * len(self.design.rows))

    def turn_work(self, conjugate: bool) -> tuple[float, int]:
        (work, cells), n = self.gaussian.turn_work(False), len(self.design.rows)
        return 2 * work + n * (self.design.width + len(self.layout.columns)) ** 2 / 8, cells + n

    def completion(self, pool: int) -> Completion:
        """Only the expectation, with ν at its best for the given parameters."""
        filling = self._filling(self.design.rows, pool)

        def expect(_: object, coefficients: Array, precision: Array) -> Array:
            distances = filling.distances(coefficients, precision)
            return filling.expected_gram(distances.weights(self.family.nu or distances.best_nu()))

        return expect

    def latent(self) -> StudentWeights:
        from bayescov.likelihoods.student_weights import PoolWeights, StudentWeights  # loads numba

        tails, rows = self.sample.tails, self.design.rows
        assert tails is not None
        pools = enumerate(tails.nu)
        return StudentWeights(
            [PoolWeights(self._filling(rows, k), nu, tails.learned) for k, nu in pools]
        )

    @property
    def has_kernel(self) -> bool:
        return not self.design.rows.has_gaps

    def row_weights(self, fit: Fit, rows: Rows, pool: int) -> Array:
        assert fit.sample.tails is not None
        coefficients, matrix = fit.sample.coefficients(self.origins), fit.estimate.matrices[pool]
        distances = self._filling(rows, pool).distances(coefficients[pool], matrix.precision)
        weights = np.ones(len(rows))
        weights[self.design.members[pool]] = distances.weights(fit.sample.tails.nu[pool])
        return weights

    def white_noise(self, rng: np.random.Generator, pool: int, shape: tuple[int, ...]) -> Array:
        assert self.sample.tails is not None
        nu = self.sample.tails.nu[pool]
        return rng.standard_normal(shape) * np.sqrt((nu - 2) / rng.chisquare(nu, (*shape[:-1], 1)))
