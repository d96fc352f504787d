"""The posterior mean of the covariance, as a scikit-learn estimator."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from scipy.stats import hmean
from sklearn.covariance import EmpiricalCovariance

from bayescov.data.collinearity import warn_of_collinearity
from bayescov.data.intake import read_model_table
from bayescov.data.layout import Layout
from bayescov.data.parameters import Parameters
from bayescov.data.rows import Rows
from bayescov.estimators.base import TableEstimator, atomic, read_training_table
from bayescov.estimators.duplicates import independent_rows
from bayescov.likelihoods.base import Likelihood
from bayescov.likelihoods.choice import Family, likelihood_of
from bayescov.likelihoods.copula import Copula
from bayescov.models.means.conjugate import ConjugateMean
from bayescov.models.priors.base import Prior
from bayescov.models.priors.default import MOST_COLUMNS
from bayescov.models.priors.matched_wishart import MatchedWishart
from bayescov.models.priors.shrinkage import Shrinkage
from bayescov.models.problem import Problem
from bayescov.numerics import Array, ArrayLike, linalg
from bayescov.numerics.blas import serial_blas
from bayescov.numerics.samplers import WishartSampler
from bayescov.numerics.student import log_kernel
from bayescov.sampling.chains import Chains
from bayescov.sampling.routes import sample_problem
from bayescov.tables.categories import code_categories
from bayescov.tables.labels import Labels
from bayescov.traces.draws import Draws

CHAINS, DRAWS = 2, 500  # a variance's Monte Carlo error is then about 5% of its posterior sd


class BayesianCovariance(TableEstimator, EmpiricalCovariance):
    """The posterior mean of the covariance, for use wherever `LedoitWolf` is.

    Of all estimates, it has the least expected Kullback-Leibler divergence from the truth. It
    follows the columns' units, so they need no standardising. Empty cells are modelled as missing
    at random. A constant column gets zeros in both matrices, and is left out of the scores. Under
    the default prior or `Shrinkage`, rows that are copies or combinations of the others, as after
    resampling or detrending, are not counted.

    Parameters
    ----------
    prior : Prior, optional
    likelihood : StudentT or Copula, optional
        Both as in `covariance_model`. Under `Copula`, ``covariance_`` is the latent correlation
        matrix, which gives rows no distance or score.
    random_state : int, Generator or RandomState, optional
        The mean is that of 1,000 draws, unless the posterior is a Wishart.

    Attributes
    ----------
    covariance_ : (p, p) array
    precision_ : (p, p) array
        The inverse of ``covariance_``.
    location_ : (p,) array
    nu_ : float
        The degrees of freedom of a `StudentT`, or infinity. If they are learned, this is the value
        whose ratio of covariance to scale matrix, ν / (ν - 2), is the posterior's mean.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(20, 30))
    >>> fitted = BayesianCovariance(random_state=0).fit(X)
    >>> bool(np.linalg.cond(fitted.covariance_) < 10)
    True
    """

    store_precision = True  # which scikit-learn's get_precision reads

    def __init__(
        self,
        prior: Prior | None = None,
        likelihood: Family = None,
        *,
        random_state: Any = None,
    ) -> None:
        self.prior = prior
        self.likelihood = likelihood
        self.random_state = random_state

    @atomic
    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Fit to the rows of a data frame or array. ``y`` is ignored."""
        if by_rank := isinstance(self.likelihood, Copula):
            X = code_categories(X)[0]
        table = read_training_table(X, read_model_table)
        if len(table.values) == 1:
            raise ValueError("A covariance needs at least 2 rows, but X has 1 sample.")
        table.warn_of_outliers(by_rank=by_rank)
        rows = table.values
        if _discounts_rows(self.prior) and not by_rank:
            rows = rows[kept] if len(kept := independent_rows(rows)) < len(rows) else rows
        likelihood, p = _likelihood(table.columns, rows, self.likelihood), len(table.columns)
        plain = _likelihood(table.columns, rows, None) if by_rank else likelihood.gaussian
        sample, nu = plain.sample, np.inf
        varied, location = ~sample.constant, sample.means[0].copy()
        covariance, precision, block = np.zeros((p, p)), np.zeros((p, p)), np.ix_(varied, varied)
        if varied.any():
            if not varied.all():
                columns = Labels.of(table.columns.where(varied))
                likelihood = _likelihood(columns, rows[:, varied], self.likelihood)
            # A RandomState cannot spawn the chains' generators.
            rng = np.random.default_rng(np.random.default_rng(self.random_state).integers(2**63))
            with serial_blas():
                problem = _pose(likelihood, self.prior)
                warn_of_collinearity(likelihood.rows, problem.sample)
            location[varied], covariance[block], nu = _posterior_means(problem, rng)
            precision[block] = linalg.invert(covariance[block])
        self._record_columns(table)
        self.location_, self.covariance_, self.precision_ = location, covariance, precision
        self.nu_ = nu
        return self

    def mahalanobis(self, X: ArrayLike) -> Array:
        """Each row's squared Mahalanobis distance from ``location_``, in the cells that it has."""
        return self._terms(self._read_new(X, allow_gaps=True))[0]

    def score(self, X_test: ArrayLike, y: None = None) -> float:
        """The mean log density of the rows, Gaussian or t, in the cells that they have."""
        rows = self._read_new(X_test, allow_gaps=True)
        rows = rows[~np.isnan(rows).all(axis=1)]  # wholly empty rows change nothing
        squares, log_dets, sizes = self._terms(rows)
        total = (log_kernel(self.nu_, squares, sizes) - log_dets / 2).sum()
        return float(total) / max(len(rows), 1)

    def _terms(self, new: Array) -> Array:
        """For each row: its squared distance, log det Σ and the number of cells in those."""
        if isinstance(self.likelihood, Copula):
            raise ValueError(
                "Under Copula() the rows are only levels, with no distance or density."
            )
        offsets = new - self.location_
        seen = ~np.isnan(offsets) & (np.diag(self.covariance_) > 0)
        terms = np.zeros((3, len(offsets)))
        _, firsts, patterns = np.unique(
            np.packbits(seen, axis=1), axis=0, return_index=True, return_inverse=True
        )
        for pattern, cells in enumerate(seen[firsts]):
            if not cells.any():
                continue
            rows, factor = patterns == pattern, linalg.cholesky(self.covariance_[cells][:, cells])
            white = linalg.solve_lower(factor, offsets[rows][:, cells].T)
            terms[0, rows] = (white**2).sum(axis=0)
            terms[1, rows], terms[2, rows] = linalg.log_det(factor), cells.sum()
        return terms

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _likelihood(columns: Labels, values: Array, family: Family) -> Likelihood:
    return likelihood_of(Layout(columns), Rows(values, bool(np.isnan(values).any())), family)


def _discounts_rows(prior: Prior | None) -> bool:
    """Whether to count only independent rows. These priors learn from the rows how to shrink."""
    return prior is None or isinstance(prior, Shrinkage)


def _pose(likelihood: Likelihood, prior: Prior | None) -> Problem:
    """As a model would be, but for two choices that a point estimate can make better."""
    sample = likelihood.sample
    if _discounts_rows(prior) and likelihood.is_plain and sample.has_dependent_rows:
        (moments,), (dof,) = sample.moments, sample.scatter.independent_dof
        fewer = replace(moments, n=int(dof) + 1, scatter=moments.scatter * dof / (moments.n - 1))
        likelihood = likelihood_of(sample.layout, (fewer,))
    if prior is None and sample.scatter.p > MOST_COLUMNS:
        prior = MatchedWishart(for_intervals=False)
    return Problem.pose(likelihood, prior, None)


def _posterior_means(problem: Problem, rng: np.random.Generator) -> tuple[Array, Array, float]:
    """Of the mean and of the covariance, and the ν that goes with them."""
    sample, chains = problem.sample, Chains.of(problem, rng)
    assert isinstance(problem.mean, ConjugateMean)
    if chains and chains.independent and isinstance(wishart := chains.samplers[0], WishartSampler):
        if (excess := wishart.dof - sample.scatter.p - 1) <= 0:
            raise ValueError(
                f"Under {problem.label}, so few rows leave the covariance no posterior mean. "
                "Use the default prior."
            )
        return problem.mean.centres(sample)[0], wishart.inverse_scale.covariance / excess, np.inf

    def add_up(_: slice, block: Parameters) -> tuple[Array, Array, Any]:
        block = block.standardised() if sample.layout.is_latent else block
        sums = block.means.sum(axis=(0, 1)), block.matrices[0].covariance.sum(axis=0)
        return *sums, block.extras.get("posterior/nu")

    if chains:
        means, covariances, nus = zip(*chains.run((CHAINS, DRAWS), rng, add_up), strict=True)
    else:
        trace, _ = sample_problem(problem, None, (CHAINS, DRAWS), rng)
        means, covariances, _ = zip(add_up(slice(None), Draws.read(trace, sample.layout, None)[:]))
        nus = tuple(trace["posterior"].data_vars.get("nu", ()))
    mean, nu = np.sum(means, axis=0) / (CHAINS * DRAWS), np.inf
    if tails := sample.tails:
        nu = 2 + hmean(np.concatenate(nus) - 2, axis=None) if tails.learned else tails.nu[0]
    mean = mean if sample.has_latent else problem.mean.centres(sample)[0]
    return mean, np.sum(covariances, axis=0) / (CHAINS * DRAWS), float(nu)
