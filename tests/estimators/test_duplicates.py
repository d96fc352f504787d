"""Copies of a row are no new evidence, but rows that are equal by chance are."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import BaggingClassifier
from sklearn.metrics import log_loss
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold
from sklearn.preprocessing import OneHotEncoder, PolynomialFeatures

import bayescov as bc
from bayescov.estimators.duplicates import independent_rows

KINDS = [bc.BayesianLDA, bc.BayesianQDA, bc.SparseDenseLDA, bc.SparseDenseLDACV]
EVERY = pytest.mark.parametrize("kind", KINDS)


def two_classes(n, p, shift=0.4, seed=0):
    y = np.arange(n) % 2
    return np.random.default_rng(seed).standard_normal((n, p)) + shift * y[:, None], y


def likert(n, p, seed=0):
    """Correlated items with five levels."""
    noise = np.random.default_rng(seed).standard_normal((n, p + 1))
    return np.clip(np.round(3 + 0.8 * (noise[:, 1:] + noise[:, :1])), 1, 5)


def resampled(n):
    return np.sort(np.random.default_rng(1).integers(n, size=n))


@EVERY
@pytest.mark.parametrize("cells", [np.asarray, np.sign], ids=["continuous", "binary"])
@pytest.mark.parametrize(
    "rows",
    [np.tile(range(60), 2), np.repeat(range(60), 3), resampled(60), np.r_[:60, [0] * 30]],
    ids=["stacked", "thrice", "bootstrap", "one row"],
)
def test_copies_count_once(kind, cells, rows):
    (X, y), new = two_classes(60, 50), two_classes(20, 50, seed=1)[0]
    X, once = cells(X), np.unique(rows)
    found = kind().fit(X[rows], y[rows])
    expected = kind(priors=np.bincount(y[rows]) / len(rows)).fit(X[once], y[once])
    np.testing.assert_allclose(found.predict_proba(new), expected.predict_proba(new), atol=1e-9)


def test_doubled_noise_gives_no_confidence():
    (X, y), (new, _) = two_classes(60, 50, shift=0), two_classes(200, 50, shift=0, seed=1)
    for estimator in (
        bc.BayesianQDA(),
        BaggingClassifier(bc.BayesianQDA(), n_estimators=1, random_state=0),
    ):
        found = estimator.fit(np.r_[X, X], np.r_[y, y]).predict_proba(new)
        assert found.max(axis=1).mean() < 0.7  # the truth is a half; counting the twins gives 0.99


@EVERY
def test_a_second_rater_neither_fools_nor_blinds_the_tuning(kind):
    (X, y), (new, truth) = two_classes(80, 200, shift=0.5), two_classes(200, 200, 0.5, seed=1)
    second = np.where(np.random.default_rng(0).random(80) < 0.2, 1 - y, y)
    found = kind().fit(np.r_[X, X], np.r_[y, second]).predict_proba(new)
    assert log_loss(truth, found) < -np.log(0.7)  # the raters themselves agree 80% of the time


@pytest.mark.parametrize("cv", [KFold(4), StratifiedKFold(2), GroupKFold(4)], ids=str)
def test_no_splitter_tests_on_a_copy_of_a_training_row(cv):
    X, y = two_classes(60, 100, shift=0)
    groups = np.arange(120) // 10 if isinstance(cv, GroupKFold) else None
    fitted = bc.SparseDenseLDACV(cv=cv, scoring="accuracy").fit(np.r_[X, X], np.r_[y, y], groups)
    assert fitted.best_score_ < 0.5 + 4 * 0.5 / np.sqrt(60)


def honest_tables():
    items, rng = likert(1500, 5), np.random.default_rng(0)
    yield "binary", 1.0 * (likert(1000, 6) > 3)
    yield "one item", items[:, :1]
    yield "five items", items
    yield "few rows", items[:80]
    yield "total", np.c_[items, items.sum(axis=1)]
    yield "products", PolynomialFeatures().fit_transform(items)
    yield "indicators", OneHotEncoder(sparse_output=False).fit_transform(items)
    yield "empty cells", np.where(rng.random(items.shape) < 0.1, np.nan, items)
    yield "rare events", 1.0 * (rng.random((300, 30)) < 0.05)
    yield "rounded", rng.standard_normal((500, 2)).round(1)
    yield "rows of zeros", rng.exponential(size=(500, 6)) * (rng.random((500, 1)) < 0.7)
    yield "iris", load_iris().data
    yield "virginica", load_iris().data[100:]


@pytest.mark.parametrize("X", [pytest.param(X, id=name) for name, X in honest_tables()])
def test_chance_ties_are_all_kept(X):
    assert pd.DataFrame(X).duplicated().any()
    np.testing.assert_array_equal(independent_rows(X), np.arange(len(X)))


@EVERY
def test_discrete_tables_keep_their_means(kind):
    items = likert(600, 4)
    X, y = items[:, 1:], items[:, 0] > 3
    fitted = kind().fit(X, y)
    found = fitted.mean_ if hasattr(fitted, "mean_") else fitted.priors_ @ fitted.means_
    np.testing.assert_allclose(found, X.mean(axis=0))


def test_replicates_with_their_own_outcomes_are_kept():
    dose = np.repeat([1.0, 2, 4, 8, 16, 32], 8)
    died = np.tile(range(8), 6) < np.repeat([0, 1, 3, 5, 7, 8], 8)
    X = np.c_[dose, np.log(dose)]
    means = [X[~died].mean(axis=0), X[died].mean(axis=0)]
    np.testing.assert_allclose(bc.BayesianLDA().fit(X, died).means_, means)


def test_a_doubled_discrete_table_has_the_intervals_of_the_original():
    items = likert(300, 4)
    X, y = items[:, 1:], items[:, 0] > 3
    once, twice = (bc.BayesianLDA().fit(np.tile(X, (k, 1)), np.tile(y, k)) for k in (1, 2))
    np.testing.assert_allclose(*(fit.predict_proba_interval(X[:5]) for fit in (once, twice)))


def test_among_copies_a_common_row_keeps_its_share():
    X = np.r_[np.zeros((100, 8)), np.random.default_rng(0).exponential(size=(200, 8))]
    sample = X[resampled(300)]
    before, after = (
        np.mean(~rows.any(axis=1)) for rows in (sample, sample[independent_rows(sample)])
    )
    assert after == pytest.approx(before, abs=1 / 150)  # within a row of those kept


def test_a_given_prior_counts_every_row():
    X, y = two_classes(30, 5)
    X, y = X[resampled(30)], y[resampled(30)]
    means = [X[y == k].mean(axis=0) for k in (0, 1)]
    np.testing.assert_allclose(bc.BayesianLDA(bc.Wishart()).fit(X, y).means_, means)


@pytest.mark.filterwarnings("ignore:The table has .* empty cells")
@pytest.mark.parametrize("empty", [False, True])
def test_the_covariance_counts_copies_once(empty):
    X, rows = two_classes(40, 6)[0], resampled(40)
    if empty:
        X[::4, 0] = np.nan
    found, expected = (
        bc.BayesianCovariance(random_state=0).fit(X[part]).covariance_
        for part in (rows, np.unique(rows))
    )
    np.testing.assert_allclose(found, expected)
