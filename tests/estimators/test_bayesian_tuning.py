"""The default prior: its closed-form leave-one-out, and what the search makes of it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

import bayescov as bc
from bayescov.data.layout import Layout
from bayescov.estimators.classifiers.conjugate import NormalWishartPosterior
from bayescov.estimators.classifiers.leave_one_out import LeaveOneOut, shrinking_prior
from bayescov.estimators.classifiers.training import Training
from bayescov.tables.labels import Labels

BOTH = pytest.mark.parametrize("kind", [bc.BayesianLDA, bc.BayesianQDA])


@pytest.mark.parametrize("pooled", [True, False])
@pytest.mark.parametrize("p", [3, 25])
@pytest.mark.parametrize(("count", "strength", "pooling"), [(0.01, 0.5, 0), (4, 0.1, 2.5)])
def test_leave_one_out_equals_refitting(pooled, p, count, strength, pooling):
    y = np.repeat([0, 1, 2], [2, 5, 9])
    X = np.random.default_rng(0).standard_normal((16, p)) + y[:, None]
    layout = Layout(Labels.of(range(p)), Labels.of(range(3)), pooled)

    def posed(keep):
        sample = Training.of(X[keep], y[keep]).summarise(layout)
        return sample, shrinking_prior(sample, count, strength, pooling)

    found = LeaveOneOut(*posed(slice(None)), X, y, p).log_densities(b=2.5)
    for row in range(16):
        sample, prior = posed(np.arange(16) != row)
        refitted = NormalWishartPosterior.of(sample, replace(prior, b=2.5), p)
        expected = refitted.log_predictive(X[[row]], np.zeros(1))[0]
        np.testing.assert_allclose(found[:, row], expected, rtol=1e-8)


@BOTH
@pytest.mark.parametrize("p", [200, 3000])
def test_wide_noise_does_not_look_separable(kind, p):
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    confidence = [
        kind().fit(X[:40], y).predict_proba(X[40:]).max(axis=1).mean()
        for X in rng.standard_normal((6, 100, p))
    ]
    assert np.mean(confidence) < 0.7  # the prior chosen by evidence is above 0.9 at p = 3,000


@BOTH
def test_with_many_rows_the_probabilities_are_the_true_ones(kind):
    rng, theta = np.random.default_rng(0), np.array([1, -0.5, 0, 0.5])
    y = rng.random(40_000) < 0.3
    X = rng.standard_normal((40_000, 4)) + np.outer(y, theta)
    truth = expit(X[20_000:] @ theta - theta @ theta / 2 + np.log(3 / 7))
    found = kind().fit(X[:20_000], y[:20_000]).predict_proba(X[20_000:])
    # Four hyperparameters fitted to 4,000 rows cost about χ²(4) / 8,000; 18.5 is its 0.999 point.
    assert log_loss(y[20_000:], found) - log_loss(y[20_000:], truth) < 18.5 / 8000


def test_qda_pools_only_where_the_covariances_agree():
    y = np.arange(300) % 2
    X = np.random.default_rng(0).standard_normal((300, 8))
    stretched = X * np.where(y[:, None] == np.arange(8) % 2, 2, 1)
    assert bc.BayesianQDA().fit(stretched, y).hyperparameters_["pooling"] < 0.3
    mixed = X @ np.triu(np.ones((8, 8))) + y[:, None]
    assert bc.BayesianQDA().fit(mixed, y).hyperparameters_["pooling"] > 0.3
