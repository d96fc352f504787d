"""Quantities derived from a covariance matrix: ``from bayescov import functionals as F``.

Columns are given by name or position. Functions of one matrix give a value for each class of a
QDA model.
"""

from bayescov.functionals.base import Functional
from bayescov.functionals.coefficients import coefficients, mean_difference
from bayescov.functionals.custom import custom
from bayescov.functionals.dependence import mutual_information, r_squared
from bayescov.functionals.determinant import entropy, log_det
from bayescov.functionals.difference import difference
from bayescov.functionals.discriminant import discriminant
from bayescov.functionals.eigenvalues import eigenvalue, explained_variance
from bayescov.functionals.entries import correlation, covariance, partial_correlation, precision
from bayescov.functionals.forms import quadratic_form
from bayescov.functionals.portfolio import min_variance_weights
from bayescov.functionals.regression import regression

__all__ = [
    "Functional",
    "coefficients",
    "correlation",
    "covariance",
    "custom",
    "difference",
    "discriminant",
    "eigenvalue",
    "entropy",
    "explained_variance",
    "log_det",
    "mean_difference",
    "min_variance_weights",
    "mutual_information",
    "partial_correlation",
    "precision",
    "quadratic_form",
    "r_squared",
    "regression",
]
