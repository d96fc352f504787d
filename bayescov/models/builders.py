"""The three models."""

import pymc as pm

from bayescov.data.intake import class_samples, one_sample
from bayescov.data.sample import Sample
from bayescov.models.assembly import assemble
from bayescov.models.priors.base import Prior
from bayescov.models.problem import Problem
from bayescov.numerics import ArrayLike
from bayescov.numerics.threads import serial_blas


def covariance_model(
    data: ArrayLike, prior: Prior | None = None, mean: ArrayLike = None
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

    Returns
    -------
    pymc.Model
        With the free variables ``precision`` and, unless the mean is known, ``mu``. The rows are
        the ``pm.Data`` variable ``x_data``.
    """
    return _model(one_sample(data), prior, mean)


def lda_model(
    X: ArrayLike, y: ArrayLike = None, prior: Prior | None = None, mean: ArrayLike = None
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
    """
    return _model(class_samples(X, y, pooled=True), prior, mean)


def qda_model(
    X: ArrayLike, y: ArrayLike = None, prior: Prior | None = None, mean: ArrayLike = None
) -> pm.Model:
    """A PyMC model of Gaussian classes with a precision each: x ~ N(mu[y], precision[y]⁻¹).

    The arguments are those of `lda_model`. The classes' matrices have the same prior,
    independently.
    """
    return _model(class_samples(X, y, pooled=False), prior, mean)


def _model(sample: Sample, prior: Prior | None, mean: ArrayLike) -> pm.Model:
    with serial_blas():
        return assemble(Problem.pose(sample, prior, mean))
