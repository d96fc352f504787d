"""Predictions, tuning and plots of the sparse-and-dense classifiers."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.optimize import nnls
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GroupKFold, KFold, RepeatedStratifiedKFold

import bayescov as bc
from bayescov.estimators.classifiers.sparse_dense import objective

BOTH = pytest.mark.parametrize("kind", [bc.SparseDenseLDA, bc.SparseDenseLDACV])
MIXED = 1.2 * (np.arange(300) < 3) + 0.12


def two_classes(counts, seed=0, theta=MIXED):
    y = np.repeat([0, 1], counts)
    return np.random.default_rng(seed).standard_normal((len(y), len(theta))) + np.outer(y, theta), y


def four_classes():
    y = np.repeat([0, 1, 2, 3], [8, 12, 20, 23])
    return np.random.default_rng(0).standard_normal((63, 120)) + 2 * np.eye(4, 120)[y], y


@BOTH
def test_names_and_order_of_classes_do_not_matter(kind):
    (X, y), order = four_classes(), np.array([2, 0, 3, 1])
    first, second = kind().fit(X, y), kind().fit(X, order[y])
    assert first.selected_features_ == second.selected_features_
    np.testing.assert_allclose(first.directions_, second.directions_[order], atol=1e-6)
    np.testing.assert_allclose(first.predict_proba(X), second.predict_proba(X)[:, order], atol=1e-6)


@BOTH
def test_strong_features_are_selected_by_name(kind):
    X, y = two_classes(100)
    fitted = kind().fit(pd.DataFrame(X).add_prefix("g"), y)
    assert set(fitted.selected_features_[:3]) == {"g0", "g1", "g2"}
    assert len(fitted.selected_features_) == fitted.sparse_coef_.any(axis=0).sum()


@BOTH
def test_transform_projects_on_the_directions(kind):
    X, y = four_classes()
    fitted = kind(baseline=2).fit(X, y)
    assert fitted.direction_classes_.tolist() == [0, 1, 3]
    expected = (X - X.mean(axis=0)) @ (fitted.sparse_coef_ + fitted.dense_coef_).T
    np.testing.assert_allclose(fitted.set_output(transform="pandas").transform(X), expected)


def mean_and_error(values):
    return np.mean(values), np.std(values, ddof=1) / np.sqrt(len(values))


@BOTH
def test_ten_against_ninety_beats_the_majority_rule(kind):
    new = two_classes((300, 2700), seed=99)
    errors = [1 - kind().fit(*two_classes((10, 90), seed)).score(*new) for seed in range(12)]
    mean, error = mean_and_error(errors)
    assert mean + 3 * error < 0.1


@BOTH
def test_probabilities_are_calibrated(kind):
    X, y = two_classes(1000, seed=99)
    fits = [kind().fit(*two_classes(50, seed)) for seed in range(12)]
    gaps = [fit.predict_proba(X).max(axis=1).mean() - fit.score(X, y) for fit in fits]
    mean, error = mean_and_error(gaps)
    assert abs(mean) < 3 * error


def test_tuning_finds_the_kind_of_signal():
    def sparse_share(theta):
        fitted = bc.SparseDenseLDACV().fit(*two_classes(60, theta=theta))
        return (fitted.sparse_coef_**2).sum() / (fitted.directions_**2).sum()

    assert sparse_share(np.full(300, 0.2)) < 0.2
    assert sparse_share(1.5 * (np.arange(300) < 3)) > 0.8


def test_the_average_mixes_the_solutions_that_have_weight():
    X, y = four_classes()
    fitted = bc.SparseDenseLDACV().fit(X, y)
    used = pd.DataFrame(fitted.cv_results_).query("weight > 0")
    assert len(used) > 1
    assert used["weight"].sum() == pytest.approx(1)
    solutions = [
        bc.SparseDenseLDA(point.lambda1, point.lambda2).fit(X, y).directions_.ravel()
        for point in used.itertuples()
    ]
    _, misfit = nnls(np.transpose(solutions), fitted.directions_.ravel())
    assert misfit < 1e-6


def test_the_best_point_is_the_plain_estimator():
    X, y = four_classes()
    tuned = bc.SparseDenseLDACV(average=False).fit(X, y)
    assert tuned.cv_results_["rank_test_score"][tuned.best_index_] == 1
    plain = bc.SparseDenseLDA(tuned.lambda1_, tuned.lambda2_).fit(X, y)
    np.testing.assert_allclose(tuned.predict_proba(X), plain.predict_proba(X), atol=1e-6)


def test_one_svd_a_fold(monkeypatch):
    calls, original = [], objective._thin_svd
    monkeypatch.setattr(objective, "_thin_svd", lambda *args: calls.append(1) or original(*args))
    bc.SparseDenseLDACV(cv=3).fit(*four_classes())
    assert len(calls) == 3 + 1


def scores(groups=None, **options):
    results = bc.SparseDenseLDACV(**options).fit(*four_classes(), groups=groups).cv_results_
    return pd.DataFrame(results).filter(like="split").to_numpy()


def test_cv_and_groups_are_honoured():
    assert scores(cv=RepeatedStratifiedKFold(n_splits=3, n_repeats=2)).shape == (64, 6)
    groups = np.arange(63) % 3
    splits = list(GroupKFold(3).split(groups, groups=groups))
    np.testing.assert_array_equal(scores(groups, cv=GroupKFold(3)), scores(cv=splits))


def test_scoring_is_honoured():
    def negative_brier(classifier, X, y):
        return -((classifier.predict_proba(X) - np.eye(4)[y]) ** 2).sum(axis=1).mean()

    np.testing.assert_allclose(scores(scoring=negative_brier), scores())
    right = scores(scoring="accuracy", cv=3) * 21
    np.testing.assert_allclose(right, right.round())
    assert scores(scoring="roc_auc_ovr", cv=3).mean(axis=1).max() > 0.8


def test_only_the_seed_changes_the_folds():
    np.testing.assert_array_equal(scores(random_state=1), scores(random_state=1, n_jobs=2))
    assert not np.allclose(scores(random_state=1), scores(random_state=2))


@pytest.mark.parametrize(("spreads", "rule"), [([1, 1, 1], "linear"), ([0.3, 1, 3], "quadratic")])
def test_the_rule_is_quadratic_only_if_the_spreads_differ(spreads, rule):
    y = np.arange(1200) % 3
    X = np.random.default_rng(0).standard_normal((1200, 5)) * np.c_[spreads][y] + np.eye(3, 5)[y]
    auto, linear = (bc.SparseDenseLDACV(rule=r).fit(X[:600], y[:600]) for r in ("auto", "linear"))
    assert (auto.rule_, linear.rule_) == (rule, "linear")
    assert auto.score(X[600:], y[600:]) >= linear.score(X[600:], y[600:])


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (bc.SparseDenseLDA(lambda1=-1), "lambda1"),
        (bc.SparseDenseLDA(lambda2=0), "lambda2"),
        (bc.SparseDenseLDA(baseline="none"), "baseline"),
        (bc.SparseDenseLDA(standardize="no"), "standardize"),
        (bc.SparseDenseLDA(tol=0), "tol"),
        (bc.SparseDenseLDA(max_iter=0), "max_iter"),
        (bc.SparseDenseLDACV(lambda1_fractions=[2]), "lambda1_fractions"),
        (bc.SparseDenseLDACV(lambda2_multiples=[]), "lambda2_multiples"),
        (bc.SparseDenseLDACV(rule="cubic"), "rule"),
        (bc.SparseDenseLDACV(scoring="acuracy"), "acuracy"),
        (bc.SparseDenseLDACV(cv=1), "cv"),
        (bc.SparseDenseLDACV(cv=KFold(5)), "misses class 0"),
    ],
    ids=repr,
)
def test_bad_arguments_are_refused_by_name(estimator, message):
    with pytest.raises((ValueError, TypeError), match=message):
        estimator.fit(*four_classes())


def test_direction_plot_shows_both_parts_with_names_as_text():
    X, y = two_classes(60)
    names = [f"$\\bad{{{j}$" for j in range(300)]
    fitted = bc.SparseDenseLDA(standardize=False)
    fitted.fit(pd.DataFrame(X, columns=names), np.array(["$\\no_$", "$\\yes_$"])[y])
    ax = bc.plot_direction(fitted, "$\\no_$", ax=Figure().subplots())
    ax.figure.savefig(io.BytesIO())  # fails if a name is read as mathematics
    _, dense, sparse = (line.get_ydata() for line in ax.lines)
    np.testing.assert_allclose(dense, fitted.dense_coef_[0])
    np.testing.assert_allclose(sparse, fitted.sparse_coef_[0][fitted.sparse_coef_[0] != 0])
    assert ax.texts[0].get_text() == fitted.selected_features_[0]


def test_surface_plot_marks_the_best_cell():
    fitted = bc.SparseDenseLDACV(lambda2_multiples=[0.1, 1, 10]).fit(*two_classes(50))
    ax = bc.plot_cv_surface(fitted, ax=Figure().subplots())
    surface, (column, row) = ax.images[0].get_array(), ax.collections[-1].get_offsets()[0]
    assert surface.shape == (8, 3)
    assert surface[int(row), int(column)] == surface.max() == fitted.best_score_


def test_plots_refuse_other_estimators():
    with pytest.raises(NotFittedError):
        bc.plot_direction(bc.SparseDenseLDA())
    with pytest.raises(TypeError, match="SparseDenseLDACV"):
        bc.plot_cv_surface(bc.SparseDenseLDA().fit(*two_classes(20)))
