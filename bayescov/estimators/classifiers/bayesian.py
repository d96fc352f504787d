"""Linear and quadratic discriminant analysis by the exact posterior predictive."""

from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np
from scipy.special import softmax
from sklearn.utils.validation import check_is_fitted

from bayescov.data.layout import Layout
from bayescov.estimators.base import atomic
from bayescov.estimators.classifiers.base import TableClassifier
from bayescov.estimators.classifiers.fitting import fit_conjugate
from bayescov.estimators.classifiers.probability_draws import PoolDraws
from bayescov.estimators.classifiers.training import Training
from bayescov.estimators.duplicates import without_copies
from bayescov.models.priors.base import Prior
from bayescov.models.priors.jeffreys import Jeffreys
from bayescov.models.priors.normal_wishart import NormalWishart
from bayescov.models.priors.wishart import Wishart
from bayescov.numerics import Array, ArrayLike, Seed
from bayescov.numerics.blas import serial_blas
from bayescov.numerics.threads import blocks, thread_map
from bayescov.tables.arguments import read_ci_prob, require_integer

if TYPE_CHECKING:
    import pymc as pm


class _BayesianDiscriminant(TableClassifier):
    _pooled: ClassVar[bool]

    def __init__(self, prior: Prior | None = None, *, priors: ArrayLike = None) -> None:
        self.prior = prior
        self.priors = priors

    @atomic
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Compute the posterior from a data frame or (n, p) array, and its n class labels."""
        if self.prior is not None and type(self.prior) not in (Jeffreys, Wishart, NormalWishart):
            raise TypeError(
                f"prior must be None, Jeffreys, Wishart or NormalWishart, not {self.prior!r}. "
                "For other priors, sample bayescov.lda_model(X, y, prior) or qda_model. "
                "The classes' probabilities go in priors=."
            )
        rows, codes = self._read_training(X, y)
        if self.prior is None:  # a given prior has the posterior of `lda_model` or `qda_model`
            rows, codes = without_copies(rows, codes)
        layout = Layout(self._columns, self._class_labels, self._pooled)
        with serial_blas():
            data = Training.of(rows, codes)
            self._fit = fit_conjugate(data, layout, self.prior)
        self.means_ = data.means
        self.hyperparameters_ = {
            name: getattr(self._fit.prior, name) for name in ("b", "count", "strength", "pooling")
        }
        return self

    def _log_densities(self, rows: Array) -> Array:
        def predict(block: slice) -> Array:
            return self._fit.posterior.log_predictive(*self._fit.project(rows[block]))

        return np.concatenate(list(thread_map(predict, blocks(len(rows), rows.shape[1], 256))))

    def predict_proba_interval(
        self, X: ArrayLike, ci_prob: float | None = None, draws: int = 2000, random_seed: Seed = 0
    ) -> Array:
        """Equal-tailed posterior intervals of the class probabilities.

        Given the true means and precisions, a row has one probability for each class. A wide
        interval says that the training data leave it unsettled; a narrow one near a half, that
        the classes overlap there.

        Parameters
        ----------
        X : data frame or (rows, p) array
        ci_prob : float, optional
            The interval's probability; ArviZ's ``stats.ci_prob`` by default.
        draws : int
            How many independent posterior draws the quantiles come from.
        random_seed : int or Generator

        Returns
        -------
        (rows, classes, 2) array
            The lower and upper ends.
        """
        rows, ci_prob = self._read_new(X), read_ci_prob(ci_prob)
        require_integer(2, draws=draws)
        rng, posterior = np.random.default_rng(random_seed), self._fit.posterior
        pools = [PoolDraws.draw(rng, posterior, g, draws) for g in range(len(posterior.dof))]
        levels = (1 - ci_prob) / 2, (1 + ci_prob) / 2

        def interval(block: slice) -> Array:
            projected = self._fit.project(rows[block])
            densities = np.concatenate([pool.log_densities(*projected) for pool in pools], -1)
            probabilities = softmax(self._with_priors(densities), axis=-1)
            return np.moveaxis(np.quantile(probabilities, levels, axis=1), 0, -1)

        parts = blocks(len(rows), draws * len(self.classes_))
        return np.concatenate(list(thread_map(interval, parts)))

    def to_pymc(self) -> pm.Model:
        """The PyMC model whose posterior predictive this classifier computes.

        It holds each class's `Moments` and the prior with every hyperparameter set. Constant
        columns are left out. Unlike the classifier, it needs p × p matrices.
        """
        check_is_fitted(self)
        from bayescov.models.builders import lda_model, qda_model

        build = lda_model if self._pooled else qda_model
        return build(self._fit.moments(), prior=self._fit.model_prior())


class BayesianLDA(_BayesianDiscriminant):
    """Gaussian classes that share a covariance, with means and covariance integrated out.

    Each class's predictive density is a multivariate t, so nothing is sampled. With more columns
    than rows, no p × p matrix is formed. Constant columns are ignored.

    Parameters
    ----------
    prior : Jeffreys, Wishart or NormalWishart, optional
        As in `lda_model`. By default a `NormalWishart` is tuned by leave-one-out log loss, and the
        result does not depend on the columns' units. Copies of a row, as in a bootstrap sample,
        then count once.
    priors : (classes,) array or dict, optional
        The classes' probabilities before a row is seen; by default their shares of the rows.

    Attributes
    ----------
    classes_, priors_ : (classes,) array
    means_ : (classes, p) array
        The sample means, without any copies that were left out.
    hyperparameters_ : dict
        The prior's ``b`` and ``count``. Unless a scale was given, its inverse is ``strength`` times
        the columns' variances, plus ``pooling`` times the pooled scatter.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> BayesianLDA().fit(X, y).predict(X[[0, 50, 100]])
    array([0, 1, 2])
    """

    _pooled = True


class BayesianQDA(_BayesianDiscriminant):
    """Gaussian classes with a covariance each, with means and covariances integrated out.

    The parameters and attributes are those of `BayesianLDA`, with ``prior`` as in `qda_model`. The
    tuned prior shrinks each covariance towards the pooled one, as far as that helps, so a
    class may have fewer rows than columns.
    """

    _pooled = False
