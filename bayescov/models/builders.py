"""The three models."""

import pymc as pm

from bayescov.data.collinearity import warn_of_collinearity
from bayescov.data.intake import Data, read_class_samples, read_sample
from bayescov.data.wandering import warn_of_wandering
from bayescov.likelihoods.choice import Family, likelihood_of
from bayescov.likelihoods.copula import Copula
from bayescov.models.assembly import assemble
from bayescov.models.priors.base import Prior
from bayescov.models.problem import Problem
from bayescov.numerics import ArrayLike
from bayescov.numerics.blas import serial_blas


def covariance_model(
    data: ArrayLike,
    prior: Prior | None = None,
    mean: ArrayLike = None,
    *,
    covariates: ArrayLike = None,
    lags: int = 0,
    weights: ArrayLike = None,
    likelihood: Family = None,
) -> pm.Model:
    """A PyMC model of one Gaussian sample: x ~ N(mu, precision⁻¹).

    Parameters
    ----------
    data : data frame, (n, p) array or Moments
        Empty cells are modelled as missing at random.
    prior : Prior, optional
        By default `Shrinkage`. `Jeffreys` takes its place where n ≥ 8p², as the two then agree,
        and a Wishart above 300 columns or below 5 degrees of freedom.
    mean : float, (p,) array or NormalMean, optional
        A known mean (``0`` is the paper's setting), or a prior independent of the precision.
        By default it is unknown, with a flat or weak prior.
    covariates : table, or list of the data's columns, optional
        What the mean is a linear function of. Text and categories become indicators. The
        covariance is then that of the residuals.
    lags : int
        The order of a vector autoregression, for rows in order of time. The covariance is then
        that of the innovations, and the first ``lags`` rows are taken as given.
    weights : (n,) array or a column's name, optional
        Only their ratios matter: the rows count as (Σw)² / Σw².
    likelihood : StudentT or Copula, optional
        For heavy-tailed rows, or for ordinal, count and skewed columns. By default the rows are
        Gaussian, but a table with an ordered categorical column gets the copula.

    Returns
    -------
    pymc.Model
        With the free variables ``precision`` and, unless the mean is known, ``mu``. With covariates
        or lags it has ``slopes``, and ``mu`` is the mean where those are at their average. The rows
        are the ``pm.Data`` variable ``x_data``.
    """
    rows = read_sample(data, covariates, lags, weights, isinstance(likelihood, Copula))
    return _model(rows, prior, mean, likelihood)


def lda_model(
    X: ArrayLike,
    y: ArrayLike = None,
    prior: Prior | None = None,
    mean: ArrayLike = None,
    *,
    covariates: ArrayLike = None,
    lags: int = 0,
    weights: ArrayLike = None,
    likelihood: Family = None,
) -> pm.Model:
    """A PyMC model of Gaussian classes that share one precision: x ~ N(mu[y], precision⁻¹).

    Parameters
    ----------
    X : data frame, (n, p) array, or dict of each class's Moments
    y : (n,) array
        Class labels; left out if ``X`` holds Moments.
    prior : Prior, optional
        As for `covariance_model`, but with `NormalWishart` below 5 degrees of freedom.
    mean : float, (p,) or (classes, p) array or NormalMean, optional
        As for `covariance_model`. `NormalWishart` sets the means itself, and refuses it.
    covariates, lags, weights, likelihood
        As for `covariance_model`. The classes share their slopes. Each class is a series of its
        own, and has its own effective number of rows.
    """
    rows = read_class_samples(X, y, True, covariates, lags, weights, isinstance(likelihood, Copula))
    return _model(rows, prior, mean, likelihood)


def qda_model(
    X: ArrayLike,
    y: ArrayLike = None,
    prior: Prior | None = None,
    mean: ArrayLike = None,
    *,
    covariates: ArrayLike = None,
    lags: int = 0,
    weights: ArrayLike = None,
    likelihood: Family = None,
) -> pm.Model:
    """A PyMC model of Gaussian classes with a precision each: x ~ N(mu[y], precision[y]⁻¹).

    The arguments are those of `lda_model`. The classes' matrices have the same prior,
    independently, and each class has its own slopes.
    """
    rows = read_class_samples(
        X, y, False, covariates, lags, weights, isinstance(likelihood, Copula)
    )
    return _model(rows, prior, mean, likelihood)


def _model(data: Data, prior: Prior | None, mean: ArrayLike, family: Family) -> pm.Model:
    likelihood = likelihood_of(*data, family)
    if likelihood.is_plain:
        _ = likelihood.sample  # summarises a tall table on all cores
    with serial_blas():
        problem = Problem.pose(likelihood, prior, mean)
        warn_of_wandering(problem.likelihood.rows, problem.sample)
        warn_of_collinearity(problem.likelihood.rows, problem.sample)
        return assemble(problem)
