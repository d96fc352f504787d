"""Tables that are not what they seem get the clean result, or a message that names the cause."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from support import ENDS, ar, empty_cells, fit, simulate, table

import bayescov as bc
from bayescov import functionals as F

READERS = {
    "model": bc.covariance_model,
    "lda": lambda X: bc.lda_model(X, np.arange(len(X)) % 2),
    "moments": bc.Moments.from_data,
    "classifier": lambda X: bc.BayesianLDA().fit(X, np.arange(len(X)) % 2),
    "covariance": lambda X: bc.BayesianCovariance(bc.Wishart()).fit(X),
    "from_draws": lambda X: bc.from_draws(X, np.eye(X.shape[1])[None]),
}
every_reader = pytest.mark.parametrize("read", READERS.values(), ids=READERS)


@every_reader
@pytest.mark.parametrize("mark", [-998, -32768, 9.96921e36])
@pytest.mark.parametrize("rows", [[17], [3, 50, 51, 120, 199]])
def test_any_mark_is_named_with_its_column_and_rows(read, mark, rows):
    data = table(200, mean=20)
    data.loc[rows, "b"] = mark
    named = f"'b' holds {mark:g}".replace("+", r"\+") + f".*position {', '.join(map(str, rows))}\\."
    with pytest.warns(UserWarning, match=named):
        read(data)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("row", [0, 123_457, 200_002])
def test_every_row_of_a_tall_table_is_searched(order, row):
    data = np.array(simulate(200_003, ar(5)), order=order)
    data[row, 3] = -999
    with pytest.warns(UserWarning, match=f"3 holds -999.*position {row}\\."):
        bc.Moments.from_data(data)


@empty_cells
def test_positions_count_the_empty_rows_too():
    data = table(50)
    data.iloc[:5], data.iloc[9, 0], data.iloc[30, 0] = np.nan, np.nan, 999
    with pytest.warns(UserWarning, match="'a' holds 999.*position 30"):
        bc.covariance_model(data, bc.Wishart())


def test_subtotals_and_a_total_above_a_mean_are_named():
    sales = np.exp(table(120, p=5) / 2)
    regions = np.array_split(sales.to_numpy(), 6)
    with pytest.warns(UserWarning, match="position 20, 41, 62, 83, 104, 125\\."):
        bc.Moments.from_data(np.vstack([part for one in regions for part in (one, one.sum(0))]))
    with pytest.warns(UserWarning, match="position 120\\."):
        bc.Moments.from_data(np.vstack([sales, sales.sum(), sales.mean()]))


@pytest.mark.parametrize("n", [30, 300, 5000])
def test_skewed_and_rare_columns_seldom_draw_a_warning(n, recwarn):
    rng = np.random.default_rng(n)
    for _ in range(100):
        skewed, rare = rng.lognormal(0, [1, 1.25, 2], (n, 3)), rng.random((n, 2)) < [0.002, 0.03]
        spending = rng.lognormal(size=n) * (rng.random(n) < 0.1)
        bc.Moments.from_data(np.column_stack([skewed, rare, spending, rng.poisson(0.1, n)]))
    assert len(recwarn) <= 2


@pytest.mark.parametrize("load", [load_breast_cancer, load_digits, load_iris, load_wine])
def test_real_tables_draw_no_warning(load):
    X, y = load(return_X_y=True)
    assert bc.lda_model(X[:, X.std(axis=0) > 0], y, bc.Wishart()).named_vars


@pytest.mark.filterwarnings("ignore:A few rows dominate")
@pytest.mark.parametrize("row", [50, 150, 250])  # only one of these is in a run of rows
def test_one_wild_row_of_a_tall_table_widens_the_interval_as_a_sandwich_does(row):
    data = simulate(50_000, ar(5))
    data[row, :2] = 300, -300
    found = bc.summary(fit(data), F.covariance(0, 1), 0.95).iloc[0]
    products = (data[:, :2] - data[:, :2].mean(axis=0)).prod(axis=1)
    width = 2 * 1.96 * products.std() / np.sqrt(len(data))
    assert found["verdict"] == "undercovers"
    assert found["conf95_lb"] < 0.5 < found["conf95_ub"]
    assert width < np.ptp(found[ENDS].values) < 2 * width


def test_a_row_that_is_wild_only_across_columns_is_found_too():
    data = simulate(60_000, ar(3, 0.9999))
    data[150] = 2, -2, 2
    found = bc.summary(fit(data), F.precision(1, 1)).iloc[0]
    assert "heavy tails widen" in found["reason"]


def test_a_tall_table_of_t_rows_is_widened_by_their_kurtosis():
    rng, nu = np.random.default_rng(0), 12
    data = simulate(200_000, ar(4)) / np.sqrt(rng.chisquare(nu, (200_000, 1)))
    found = bc.summary(fit(data), F.correlation(0, 1), 0.95).iloc[0]
    widening = np.ptp(found[ENDS].values) / (2 * 1.96 * found["bvm_sd"])
    assert widening == pytest.approx(np.sqrt((nu - 2) / (nu - 4)), rel=0.03)


CORRELATIONS = table(p=6).corr()


@every_reader
@pytest.mark.parametrize(
    "matrix",
    [
        CORRELATIONS,
        CORRELATIONS.round(2).where(np.tri(6, dtype=bool)),
        CORRELATIONS[::-1],
        CORRELATIONS.to_numpy(),
        pl.from_pandas(table(p=6).cov()),
    ],
)
def test_a_covariance_matrix_is_not_read_as_rows(read, matrix):
    with pytest.raises(ValueError, match="Moments.from_covariance"):
        read(matrix)


def test_other_square_tables_are_rows():
    assert bc.Moments.from_data(table(6, 6)).n == 6


def with_total(digits, scale=1, n=300):
    items = scale * (table(n, 5) + 4)
    return items.assign(total=items.a + items.b + items.c).round(digits)


def shares(n=300):
    parts = np.exp(table(n, 4) / 2)
    return parts.div(parts.sum(axis=1), axis=0).round(3).assign(other=table(n, seed=1).a)


@pytest.mark.parametrize(
    ("data", "names"),
    [
        (with_total(2), "'a', 'b', 'c', 'total'"),
        (with_total(1), "'a', 'b', 'c', 'total'"),
        (with_total(0, scale=15), "'a', 'b', 'c', 'total'"),
        (with_total(2, n=30), "'a', 'b', 'c', 'total'"),
        (with_total(1) / [0.3, 7, 1e6, 1, 1, 0.01], "'a', 'b', 'c', 'total'"),
        (shares(), "'a', 'b', 'c', 'd'"),
        (
            with_total(1).mask(
                np.arange(300)[:, None] * np.ones(6) == 3, with_total(1).mean(), axis=1
            ),
            "'a', 'b', 'c', 'total'",
        ),
        (bc.Moments.from_data(shares()), "'a', 'b', 'c', 'd'"),
    ],
)
def test_columns_that_are_dependent_but_for_rounding_are_named(data, names):
    with pytest.warns(UserWarning, match=f"columns {names} are nearly dependent"):
        trace = fit(data, bc.Jeffreys())
    found = bc.summary(
        trace, [F.partial_correlation("a", "b"), F.log_det(), F.correlation("a", "b")]
    )
    assert list(found["verdict"] == "undefined") == [True, True, False]
    assert f"columns {names} are nearly" in found["reason"].iloc[0]


def test_a_total_of_many_items_is_named_with_them():
    items = np.random.default_rng(0).normal(5, 1, (300, 30))
    data = np.column_stack([items, items.sum(axis=1)]).round(1)
    with pytest.warns(UserWarning, match="columns 0, 1, .* and 23 more are nearly dependent"):
        bc.covariance_model(bc.Moments.from_data(data))
    with pytest.warns(UserWarning, match="nearly dependent"):
        found = bc.summary(fit(data, bc.Jeffreys()), F.partial_correlation(0, 1))
    assert found["verdict"].item() == "undefined"


def test_precise_columns_may_be_as_dependent_as_they_like():
    rng = np.random.default_rng(0)
    dose, noise = rng.integers(1, 6, 300), rng.normal(size=(300, 4))
    for data in (noise[:, :1] + 0.003 * noise[:, 1:], np.c_[dose, dose + 0.1 * noise[:, 0]]):
        assert bc.summary(fit(data), F.correlation(0, 1))["verdict"].item() != "undefined"


@pytest.mark.parametrize(("mark", "count"), [(-999, 40), (99, 30), (-9, 30), (-9, 1)])
def test_marks_among_a_few_levels_are_named_however_many(mark, count):
    items = np.random.default_rng(0).integers(1, 6, (100, 3))
    items[:count, 1] = mark
    with pytest.warns(UserWarning, match=f"1 holds {mark} at"):
        bc.Moments.from_data(items)


def test_a_small_class_far_from_the_rest_is_no_outlier():
    y = np.arange(100) % 5 == 0
    X = table(100) + 15 * y[:, None]
    with pytest.warns(UserWarning, match="A few rows dominate"):
        bc.Moments.from_data(X)
    assert bc.BayesianLDA().fit(X, y).score(X, y) == 1
    assert bc.Moments.from_data(X, y)[True].n == 20
    assert bc.lda_model(X, y).named_vars
    assert bc.covariance_model(X, covariates=pd.Series(y, name="kind")).named_vars


def test_a_batch_is_not_judged_as_a_whole_table():
    last, data = [[1, 0, 1], [0, 0, 0], [1, 0, 0]], table(100).to_numpy().copy()
    data[70, 1] = -999
    with pytest.warns(UserWarning, match="position 20 of a batch"):
        assert bc.Moments.from_data(iter([data[:50], data[50:], last])).n == 103


def test_the_covariance_estimator_names_them_too():
    with pytest.warns(UserWarning, match="'total' are nearly dependent"):
        bc.BayesianCovariance(bc.Wishart()).fit(with_total(2))


@pytest.mark.parametrize("spare", [1, 2, 5])
def test_few_rows_are_not_taken_for_dependent_columns(spare):
    for seed in range(20):
        data = simulate(20 + spare, ar(20, 0.9), seed).round(1)
        assert bc.covariance_model(data, bc.Wishart()).named_vars


@pytest.mark.parametrize("index", [None, "subject", [None, None]])
def test_an_index_saved_to_parquet_is_no_measurement(index, tmp_path):
    data = table(80).sample(50, random_state=0)
    saved = data.set_axis([data.index, data.index * 7]) if isinstance(index, list) else data
    saved.rename_axis(index).to_parquet(tmp_path / "rows.parquet")
    readers = [pq.read_table, pl.read_parquet, pl.scan_parquet][: 1 if index == "subject" else 3]
    classifier = bc.BayesianLDA().fit(data, np.arange(50) % 2)
    for read in readers:
        found = read(tmp_path / "rows.parquet")
        np.testing.assert_allclose(bc.Moments.from_data(found).scatter, 49 * data.cov())
        assert bc.covariance_model(found).coords["feature"] == tuple("abc")
        np.testing.assert_allclose(classifier.predict_proba(found), classifier.predict_proba(data))


FRAMES = {
    "batch": pa.RecordBatch.from_pandas,
    "dask": lambda frame: dd.from_pandas(frame, npartitions=3),
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
}


@pytest.mark.parametrize("kind", FRAMES.values(), ids=FRAMES)
def test_every_kind_of_frame_keeps_its_names(kind):
    X, y = load_iris(return_X_y=True, as_frame=True)
    reverse = X[X.columns[::-1]]
    expected = bc.BayesianLDA().fit(X, y)
    found = bc.BayesianLDA().fit(kind(X), y)
    np.testing.assert_allclose(found.predict_proba(kind(reverse)), expected.predict_proba(X))
    trace = bc.sample(bc.lda_model(X, y, bc.Jeffreys()), 10, random_seed=0)
    scores = [
        bc.derive(trace, F.discriminant(z, (0, 1)))["posterior"] for z in (X[:3], kind(reverse[:3]))
    ]
    assert scores[0].equals(scores[1])
    moments = bc.Moments.from_covariance(kind(reverse.cov().reset_index(drop=True)), 150)
    np.testing.assert_allclose(moments.aligned(expected._columns).scatter, 149 * X.cov())


def test_a_lazy_frame_can_name_its_covariates():
    data = table(p=4)
    lazy, eager = (bc.covariance_model(x, covariates=["d"]) for x in (FRAMES["lazy"](data), data))
    np.testing.assert_array_equal(lazy["x_data"].get_value(), eager["x_data"].get_value())


def test_labels_split_from_several_parquet_files_keep_to_their_rows(tmp_path):
    data = table(600, 8).assign(label=np.random.default_rng(0).integers(2, size=600))
    for part in range(6):
        data[100 * part :][:100].to_parquet(tmp_path / f"{part}.parquet", index=False)
    lazy = dd.read_parquet(tmp_path)
    for source, as_array in ((lazy, False), (dd.from_pandas(data, npartitions=3), True)):
        y = source["label"].values if as_array else source["label"]
        found = bc.Moments.from_data(source.drop(columns="label"), y)
        for label, rows in data.groupby("label"):
            expected = (len(rows) - 1) * rows.drop(columns="label").cov()
            np.testing.assert_allclose(found[label].scatter, expected)


def test_copies_that_differ_by_floating_point_error_count_once():
    X, y = table(60, 12).to_numpy(), np.arange(60) % 2
    twice = bc.BayesianQDA().fit(np.vstack([X, X * (1 + 1e-15)]), np.tile(y, 2))
    np.testing.assert_allclose(twice.predict_proba(X), bc.BayesianQDA().fit(X, y).predict_proba(X))


def test_a_class_called_minus_one_is_not_the_last():
    with pytest.raises(ValueError, match="no class -1"):
        bc.BayesianLDA(priors={0: 0.3, -1: 0.7}).fit(table(), pd.Series(np.arange(60) % 2))
