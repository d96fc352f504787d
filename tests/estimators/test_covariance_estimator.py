"""BayesianCovariance, by scikit-learn's conventions and inside other libraries."""

import subprocess
import sys
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
from nilearn.connectome import ConnectivityMeasure
from scipy import stats
from sklearn.covariance import LedoitWolf
from sklearn.datasets import load_digits
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import Z_LIMIT, ar, fit, mean_and_error, simulate, table

import bayescov as bc

pytestmark = pytest.mark.filterwarnings("ignore:The table has .* empty cells")


def fitted(X, prior=None, seed=0):
    return bc.BayesianCovariance(prior, random_state=seed).fit(X)


@parametrize_with_checks([bc.BayesianCovariance()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("data", "prior"),
    [
        (table(20, 6, mean=5), None),
        (table(40, 4).mask(np.tri(40, 4, k=-25, dtype=bool) & [True, False, False, False]), None),
        (table(), bc.GWishart(1)),
        (table(), bc.Wishart()),
        pytest.param(table(12), bc.LKJ(eta=20), marks=pytest.mark.slow),  # which needs NUTS
    ],
)
def test_it_holds_the_posterior_means_of_the_model(data, prior):
    estimator, posterior = fitted(data, prior), fit(data, prior, draws=2500)["posterior"]
    for found, draws in (
        (estimator.covariance_, np.linalg.inv(posterior["precision"].values)),
        (estimator.location_, posterior["mu"].values),
    ):
        mean, error = mean_and_error(draws)
        assert np.all(abs(found - mean) <= Z_LIMIT * error * np.sqrt(1 + 10))  # a tenth the draws
    np.testing.assert_allclose(
        estimator.precision_ @ estimator.covariance_, np.eye(data.shape[1]), atol=1e-12
    )


def test_a_wishart_posterior_needs_no_draws():
    data = table(200)
    np.testing.assert_allclose(fitted(data).covariance_, data.cov() * 199 / (199 - 3 - 1))
    with pytest.raises(ValueError, match="no posterior mean"):
        fitted(data[:5], bc.Jeffreys())


def test_scores_are_the_gaussians_by_name_and_in_the_cells_that_rows_have():
    estimator, new = fitted(table()), table(4, seed=1)
    new.iloc[1, 0] = new.iloc[2, 1] = new.iloc[2, 2] = np.nan
    densities, distances = [], []
    for row in new.to_numpy():
        seen = ~np.isnan(row)
        offset, block = (row - estimator.location_)[seen], estimator.covariance_[seen][:, seen]
        densities.append(stats.multivariate_normal(cov=block).logpdf(offset))
        distances.append(offset @ np.linalg.solve(block, offset))
    assert estimator.score(new[list("cab")]) == pytest.approx(np.mean(densities))
    np.testing.assert_allclose(estimator.mahalanobis(new[list("cab")]), distances)
    assert estimator.score(new.reindex(range(9))) == estimator.score(new)  # with empty rows
    with pytest.raises(ValueError, match="infinite"):
        estimator.score(new.fillna(np.inf))


def test_a_constant_column_is_set_aside():
    data = table()
    plain, padded = fitted(data), fitted(data.assign(k=7.0))
    np.testing.assert_allclose(padded.covariance_, np.pad(plain.covariance_, (0, 1)), atol=1e-6)
    assert padded.location_[-1] == 7
    assert padded.score(data.assign(k=7.0)) == pytest.approx(plain.score(data))


def test_a_refit_that_fails_changes_nothing():
    estimator = fitted(table(), bc.Jeffreys())
    with pytest.raises(ValueError, match="improper"):
        estimator.fit(table(4, 6))
    assert estimator.n_features_in_ == len(estimator.covariance_) == 3


@pytest.mark.parametrize("seed", [3, np.random.RandomState(3), np.random.default_rng(3)])
def test_a_seed_of_any_kind_fixes_the_result(seed):
    first, second = (fitted(table(), seed=deepcopy(seed)).covariance_ for _ in range(2))
    np.testing.assert_array_equal(first, second)


def test_it_predicts_new_rows_better_than_ledoit_wolf_in_any_units():
    truth = 0.6 + 0.4 * ar(30)
    X, new = simulate(40, truth), simulate(5000, truth, seed=1)
    units = np.logspace(-3, 3, 30)
    ours = fitted(X * units).score(new * units) + np.log(units).sum()
    assert ours > LedoitWolf().fit(X).score(new)


@pytest.mark.filterwarnings("ignore:.*marks empty cells")
def test_it_serves_scikit_learns_lda():
    X, y = load_digits(return_X_y=True)  # many pixels are constant within a class
    X, y = X[y < 3, 16:48], y[y < 3]
    scores = [
        LinearDiscriminantAnalysis("lsqr", covariance_estimator=one)
        .fit(X[:36], y[:36])
        .score(X[36:], y[36:])
        for one in (bc.BayesianCovariance(random_state=0), None)
    ]
    assert scores[0] > max(scores[1], 0.8)


@pytest.mark.parametrize("kind", ["correlation", "partial correlation", "tangent"])
def test_it_serves_nilearn(kind):
    subjects = [simulate(30, ar(8), seed) for seed in range(3)]
    estimator = bc.BayesianCovariance(random_state=0)
    matrices = ConnectivityMeasure(estimator, kind=kind).fit_transform(subjects)
    assert matrices.shape == (3, 8, 8)
    assert np.isfinite(matrices).all()
    if kind == "correlation":
        own = pd.DataFrame(fitted(subjects[0]).covariance_)
        sd = np.sqrt(np.diag(own))
        # nilearn standardises first; two runs differ by Monte Carlo error, sd / √(about 500) each.
        np.testing.assert_allclose(
            matrices[0], own / np.outer(sd, sd), atol=Z_LIMIT * np.sqrt(2 / 30 / 500)
        )


def test_it_imports_no_pymc():
    script = """
import sys, numpy as np, bayescov as bc
for shape in ((20, 5), (300, 2), (10, 400)):
    X = np.random.default_rng(0).normal(size=shape)
    bc.BayesianCovariance().fit(X).score(X)
assert "pymc" not in sys.modules and "pytensor" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("truth", [np.eye(400), ar(400), 0.3 + 0.7 * ar(400)])
def test_a_wide_table_is_predicted_about_as_well_as_by_ledoit_wolf(truth):
    X, new = simulate(150, truth), simulate(1000, truth, seed=1)
    sd = X.std(axis=0)
    peer = LedoitWolf().fit(X / sd).score(new / sd) - np.log(sd).sum()
    best = stats.multivariate_normal(cov=truth).logpdf(new).mean()
    assert best - fitted(X).score(new) < 1.02 * (best - peer)  # their Kullback-Leibler losses
