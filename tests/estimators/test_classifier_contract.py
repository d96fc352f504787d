"""What every classifier promises: scikit-learn's conventions, and awkward tables."""

import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import datasets
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import bayescov as bc

KINDS = [bc.BayesianLDA, bc.BayesianQDA, bc.SparseDenseLDA, bc.SparseDenseLDACV]


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
def iris():
    X, y = datasets.load_iris(return_X_y=True)
    return pd.DataFrame(np.round(10 * X), columns=["a", "b", "c", "d"]), y


def probabilities(kind, X, y):
    return kind().fit(X, y).predict_proba(X)


def shifted_classes(counts, p, shift, seed=0):
    y = np.repeat(np.arange(len(counts)), counts)
    noise = np.random.default_rng(seed).standard_normal((len(y), p))
    return noise + shift * (np.arange(p) % len(counts) == y[:, None]), y


@parametrize_with_checks([kind() for kind in KINDS])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_pipelines_grid_search_and_pickles(kind, iris):
    grid = {f"{kind.__name__.lower()}__priors": [[0, 0, 1], None]}
    search = GridSearchCV(make_pipeline(StandardScaler(), kind()), grid, cv=3).fit(*iris)
    assert search.best_index_ == 1
    again = pickle.loads(pickle.dumps(search))
    np.testing.assert_array_equal(again.predict_proba(iris[0]), search.predict_proba(iris[0]))


def test_classifiers_do_not_import_pymc():
    script = (
        "import sys, numpy as np, bayescov as bc\n"
        "X, y = np.random.default_rng(0).random((20, 3)), np.arange(20) % 2\n"
        f"for name in {[kind.__name__ for kind in KINDS]}:\n"
        "    getattr(bc, name)().fit(X, y).predict(X)\n"
        "bc.BayesianQDA(bc.Wishart()).fit(X, y).predict_proba_interval(X)\n"
        "assert not {'pymc', 'pytensor'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize(("name", "unit"), [("breast_cancer", 1), ("digits", 1), ("iris", 0.01)])
def test_real_tables_fit_as_they_come(kind, name, unit):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    assert kind().fit(unit * X[::2], y[::2]).score(unit * X[1::2], y[1::2]) > 0.9


@pytest.mark.parametrize(
    "convert",
    [
        np.asarray,
        lambda X: X.to_numpy().tolist(),
        lambda X: X.to_numpy(dtype=object),
        lambda X: X.astype("float32"),
        lambda X: X.astype("int16"),
        lambda X: X.astype("Int64"),
        lambda X: pl.DataFrame(X.to_dict("list")),
        lambda X: pa.table(X.to_dict("list")),
        lambda X: X.set_axis([7, 3, 0, 1], axis=1),
        lambda X: X.set_axis([("a", 1), ("a", 2), ("ü", 1), ("$/<", 1)], axis=1),
        lambda X: X * [1e-9, 1, 1e12, 1e-3] + [0, 1e9, 0, 0],
        lambda X: X.assign(constant=0.1),
    ],
)
def test_the_form_and_units_of_a_table_change_nothing(kind, iris, convert):
    X, y = iris
    expected = probabilities(kind, X, y)
    np.testing.assert_allclose(probabilities(kind, convert(X), y), expected, atol=1e-5)


def test_a_column_constant_in_training_is_ignored_later(kind, iris):
    X, y = iris
    fitted = kind().fit(X.assign(e=0.1), y)
    np.testing.assert_allclose(*(fitted.predict_proba(X.assign(e=e)) for e in (0.1, 1e6)))


def test_empty_rows_change_nothing(kind, iris):
    X, y = iris
    fitted = kind().fit(X.reindex(range(-2, 150)), [None, 0, *y])
    np.testing.assert_allclose(fitted.predict_proba(X), probabilities(kind, X, y))


def test_the_data_are_not_changed(kind, iris):
    X, y = iris[0].to_numpy(copy=True), iris[1]
    probabilities(kind, X, y)
    np.testing.assert_array_equal(X, iris[0])


def test_new_rows_are_aligned_by_name(kind, iris):
    X, y = iris
    fitted = kind().fit(X, y)
    np.testing.assert_allclose(fitted.predict_proba(X.iloc[:, ::-1]), fitted.predict_proba(X))
    with pytest.raises(ValueError, match="lacks the column 'b'"):
        fitted.predict(X.drop(columns="b"))
    with pytest.raises(ValueError, match="training data had none"):
        kind().fit(X.to_numpy(), y).predict(X)


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["a", "A"]),
        np.array([True, False]),
        pd.Categorical(["z", "y"], categories=["z", "unused", "y"]),
        pd.array([9, -1], dtype="Int64"),
        np.array([2.0, 1.0]),
    ],
)
def test_any_labels_work(kind, iris, labels):
    X, codes = iris[0][50:], iris[1][50:] - 1
    fitted = kind().fit(X, labels[codes])
    assert fitted.classes_.tolist() == list(labels)[::-1]
    assert fitted.score(X, labels[codes]) > 0.9
    expected = probabilities(kind, X, codes)[:, ::-1]
    np.testing.assert_allclose(fitted.predict_proba(X), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda X, y: (X.assign(b="word"), y), "'b' holds text"),
        (lambda X, y: (X.assign(b=X["b"].where(y > 0)), y), "50 in 'b'"),
        (lambda X, y: (X.assign(c=np.inf), y), "'c' has infinite"),
        (lambda X, y: (X.set_axis(list("abca"), axis=1), y), "'a' repeats"),
        (lambda X, y: (X, [None, *y[1:]]), "no label at position 0"),
        (lambda X, y: (X, y[1:]), "one label for each"),
        (lambda X, y: (X, y + 0.5), "continuous"),
        (lambda X, y: (X[:50], y[:50]), "one class"),
        (lambda X, y: (X[::50], y[::50]), "single row"),
        (lambda X, y: (X * 0, y), "Every column is constant"),
    ],
)
def test_bad_data_are_refused(kind, iris, spoil, message):
    with pytest.raises((ValueError, TypeError), match=message):
        kind().fit(*spoil(*iris))


def test_class_priors_follow_bayes_rule(kind, iris):
    X, y = iris
    names = np.array(["x", "y", "z"])[y]
    found = kind(priors={"z": 0.7, "x": 0.1, "y": 0.2}).fit(X, names).predict_proba(X)
    expected = probabilities(kind, X, y) * [0.1, 0.2, 0.7]
    np.testing.assert_allclose(found, expected / expected.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("priors", [[0.5, 0.5], [0.5, 0.5, 0.5], [-0.5, 0.5, 1], {0: 1}])
def test_bad_class_priors_are_refused(kind, iris, priors):
    with pytest.raises(ValueError, match="priors"):
        kind(priors=priors).fit(*iris)


@pytest.mark.parametrize("p", [6, 120])
@pytest.mark.parametrize("counts", [(1, 30, 30), (3, 30, 30), (10, 90)], ids=str)
def test_small_classes_are_recognised(kind, counts, p):
    shift = 18 / p**0.5
    fitted = kind().fit(*shifted_classes(counts, p, shift))
    X, y = shifted_classes([40] * len(counts), p, shift, seed=1)
    assert np.isfinite(fitted.predict_log_proba(X)).all()
    assert fitted.score(X[y == 0], y[y == 0]) > 0.5
    assert fitted.score(X[y > 0], y[y > 0]) > 0.95


@pytest.mark.parametrize("flat", [[0], [0, 1]], ids=["one class", "every class"])
def test_classes_with_no_spread(kind, flat):
    X, y = shifted_classes((20, 20), 4, 3)
    for k in flat:
        X[y == k] = X[y == k][0]
    fitted = kind().fit(X, y)
    assert np.isfinite(fitted.predict_log_proba(X + 0.1)).all()
    assert fitted.score(X, y) == 1


@pytest.mark.parametrize(
    "columns",
    [
        lambda X, y: X[["d"]],
        lambda X, y: X.assign(total=X.sum(axis=1)),
        lambda X, y: X.assign(label=y + 0.5),
    ],
    ids=["one", "dependent", "separating"],
)
def test_degenerate_columns(kind, iris, columns):
    X, y = columns(*iris), iris[1]
    assert kind().fit(X[::2], y[::2]).score(X[1::2], y[1::2]) > 0.9


def test_wide_tables_need_no_square_matrix(kind):
    X, y = shifted_classes((12, 12), 8000, 1.5)
    kind().fit(X[:, :50], y)  # imports and compilation are not the subject
    tracemalloc.start()
    try:
        fitted = kind().fit(X, y)
        fitted.predict_proba(X)
        if hasattr(fitted, "predict_proba_interval"):
            fitted.predict_proba_interval(X, 0.9, draws=50)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8000**2  # bytes: an eighth of one p × p matrix
    assert fitted.score(*shifted_classes((12, 12), 8000, 1.5, seed=1)) == 1
