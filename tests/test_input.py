import io
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from support import fit, short_chains, table

import bayescov as bc
from bayescov import functionals as F
from bayescov.data.intake import read_class_samples, read_means

COUNTS = pd.DataFrame({"a": [1, 4, 2, 8, 5, 7], "b": [0, 1, 1, 0, 1, 1], "c": [3, 3, 9, 1, 2, 6]})
WITH_EMPTY_ROWS = COUNTS.reindex([0, -1, 1, 2, 3, 4, 5, -2])


@pytest.mark.parametrize(
    "data",
    [
        COUNTS,
        COUNTS.astype("float32"),
        COUNTS.astype({"b": bool}),
        COUNTS.astype({"a": "Int64", "b": "boolean", "c": "Float32"}),
        COUNTS.astype("int64[pyarrow]"),
        COUNTS.astype(object),
        COUNTS.map(Decimal),
        COUNTS.to_numpy(),
        COUNTS.to_numpy(dtype=object),
        COUNTS.to_numpy().tolist(),
        COUNTS.to_records(index=False),
        COUNTS.to_dict("list"),
        pl.from_pandas(COUNTS.astype({"b": bool})),
        pl.from_pandas(COUNTS).cast({"a": pl.Decimal(9, 2)}),
        pa.Table.from_pandas(COUNTS),
        pa.RecordBatch.from_pandas(COUNTS),
        pl.from_pandas(COUNTS).lazy(),
        WITH_EMPTY_ROWS,
        WITH_EMPTY_ROWS.astype("Int64"),
        WITH_EMPTY_ROWS.astype({"b": "boolean"}),
        pl.from_pandas(WITH_EMPTY_ROWS),
        pa.Table.from_pandas(WITH_EMPTY_ROWS, preserve_index=False),
        np.ma.masked_invalid(WITH_EMPTY_ROWS.to_numpy()),
    ],
)
def test_every_kind_of_table_gives_the_float64_answer(data):
    moments = bc.Moments.from_data(data)
    assert moments.n == 6
    np.testing.assert_allclose(moments.mean, COUNTS.mean(), rtol=1e-14)
    np.testing.assert_allclose(moments.scatter, 5 * COUNTS.cov(), rtol=1e-14)


def read(text, **options):
    return pd.read_csv(io.StringIO(text), **options)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (COUNTS.assign(city=list("xyzxyz")), "'city' holds text"),
        (pl.from_pandas(COUNTS.assign(city=list("xyzxyz"))), "'city' holds text"),
        (COUNTS.assign(day=pd.date_range("2020", periods=6)), "'day' holds dates"),
        (COUNTS.astype({"b": "category"}), "'b' holds categories"),
        (COUNTS.assign(z=1j), "'z' holds complex"),
        (read("a;b\n1,5;2\n2,5;3", sep=";"), "'a' holds numbers as text with commas.*decimal=','"),
        (read("a;b\n1;2\n2;3"), "sep=';'"),
        (read("a;b\n1,5;2,5\n2,5;3,1"), "sep=';'"),
        (read("Report,\na,b\n1,2\n2,3\n5,1"), "skiprows"),
        (read("a,b\n1,2\n?,3\n5,1"), r"'a' has text such as '\?'"),
        (read("a,b\n?,2\n?,3\n5,1\n?,4\n?,4"), r"'a' has text such as '\?'"),
        (read("a,b\n1,2\n.,3\n5,1"), r"'a' has text such as '\.'"),
        (read("a,b\n1.5%,2%\n-3%,4%"), "'a', 'b' holds numbers with % signs"),
        (read("a,b\n$1.50,2\n($3),4"), "'a' holds numbers with currency"),
        (read("a;b\nx;2\ny;3", index_col=0), "sep=';'"),
        (read("a,b\n1,2,\n2,3,\n5,1,"), "index_col=False"),
        (pl.read_csv(b"a;b\n1;2\n2;3"), "separator=';'"),
        (pl.read_csv(b"a,b\n1,2\nNA,3\n5,1"), "'NA'.*null_values="),
        (pl.read_csv(b"a;b\n1,5;2\n2,5;3", separator=";"), "decimal_comma=True"),
        (read(COUNTS.to_csv()), "index_col=0"),
        (COUNTS.set_axis(list("aba"), axis=1), "'a' repeats"),
        (pa.table([[1, 2], [3, 5]], names=["a", "a"]), "'a' repeats"),
        (COUNTS.assign(k=0.1), "'k' is constant"),
        (COUNTS.assign(k=[0.1 + 0.2, 0.3] * 3), "'k' is constant"),
        (COUNTS.assign(r=[1, np.inf, 2, 3, 4, 5]), "'r' has infinite"),
        (COUNTS.assign(blank=np.nan), "'blank' has no values"),
        (COUNTS[:0], "empty"),
        (COUNTS * np.nan, "empty"),
        (COUNTS[:1], "at least 2 rows"),
        ([[1, 2], [3]], "different lengths"),
        ([[1, "x"], [3, "y"]], "Column 1 holds text"),
        (np.zeros((2, 2, 2)), "3 dimensions"),
        ("table.csv", "data frame"),
    ],
)
def test_bad_tables_are_refused_by_name(data, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bc.covariance_model(data)


def test_empty_cells_are_counted_by_column():
    with pytest.raises(ValueError, match="2 in 'a', 1 in 'c'"):
        bc.Moments.from_data(COUNTS.mask(COUNTS.isin([4, 5, 9])))


@short_chains
def test_the_users_data_is_never_changed():
    data = table().to_numpy().copy()
    fit(data, draws=5)
    assert data.flags.writeable
    np.testing.assert_array_equal(data, table())


@pytest.mark.parametrize(
    "names",
    [
        [2010, 2011, 2012],
        [2, 0, 1],
        [("x", 1), ("x", 2), ("y", 1)],
        ["größe", "体重", "a b"],
        ["$a$", "km/h", "<b>"],
        ["a, b", "a", "b[0]"],
        [1, "one", 1.5],
    ],
)
def test_odd_names_work_in_summaries_and_saved_traces(names, tmp_path):
    data = table()
    expected = data.a.corr(data.b)
    trace = fit(data.set_axis(names, axis=1))
    wanted = [F.correlation(names[0], names[1]), F.correlation()]
    for kept in (trace, bc.derive(trace, wanted)):
        kept.to_netcdf(tmp_path / "trace.nc")
        rows = bc.summary(xr.load_datatree(tmp_path / "trace.nc"), wanted)
        np.testing.assert_allclose(rows["bvm_center"].iloc[:2], expected)
        assert rows.index.is_unique
        assert str(names[1]) in rows.index[0].replace("\\", "")


def test_integer_names_are_never_read_as_positions():
    with pytest.raises(ValueError, match="no column 0"):
        bc.summary(fit(table().set_axis([1, 2, 3], axis=1)), F.covariance(0, 1))


def test_moments_add_up_in_any_column_order_far_from_zero():
    data = table(10_000, mean=1e9)
    total = bc.Moments.from_data(data[:17]) + bc.Moments.from_data(data[17:][list("cab")])
    assert total.n == 10_000
    np.testing.assert_allclose(total.scatter, 9999 * (data - 1e9).cov(), rtol=1e-7)
    same = bc.Moments.from_covariance(data.cov(), 10_000, mean=data.mean()[::-1])
    np.testing.assert_allclose(same.scatter, total.scatter, rtol=1e-6)
    np.testing.assert_allclose(same.mean, total.mean, rtol=1e-14)


def test_bad_moments_are_refused():
    with pytest.raises(ValueError, match="positive semi-definite"):
        bc.Moments.from_covariance([[1, 2], [2, 1]], 10)
    with pytest.raises(ValueError, match="n must be"):
        bc.Moments.from_covariance(np.eye(2), 1)
    with pytest.raises(ValueError, match="needs their means"):
        bc.Moments.from_covariance(np.eye(2), 5) + bc.Moments.from_covariance(np.eye(2), 5)
    with pytest.raises(ValueError, match="no column 'z'"):
        bc.Moments.from_data(COUNTS) + bc.Moments.from_data(COUNTS.rename(columns={"c": "z"}))


@pytest.mark.parametrize("kind", [dict, pd.Series])
def test_named_weights_keep_their_fractions(kind):
    data = table()
    found = bc.summary(fit(data), F.quadratic_form(kind({"c": 0.25, "a": 1.5})))
    np.testing.assert_allclose(found["bvm_center"], (0.25 * data.c + 1.5 * data.a).var(ddof=0))


def test_classes_read_as_floats_are_found_by_value_not_position():
    X, y = table(60), np.repeat([1.0, 2.0, 3.0], 20)
    trace = bc.sample(bc.qda_model(X, y), random_seed=1)
    found = bc.summary(trace, F.difference(F.covariance("a", "a"), 1, 2))
    np.testing.assert_allclose(found["bvm_center"], X.a[:20].var(ddof=0) - X.a[20:40].var(ddof=0))
    fitted = bc.BayesianLDA(priors={3: 0.5, 1: 0.2, 2: 0.3}).fit(X, y)
    np.testing.assert_allclose(fitted.priors_, [0.2, 0.3, 0.5])
    with pytest.raises(ValueError, match="no class 0"):
        bc.summary(trace, F.difference(F.log_det(), 0, 1))


def test_class_means_in_reverse_order_are_aligned():
    layout = read_class_samples(COUNTS, [0, 1, 2] * 2, pooled=True)[0]
    np.testing.assert_array_equal(read_means(COUNTS[:3][::-1], layout, "mean"), COUNTS[:3])


@pytest.mark.parametrize("names", [("z", "B", "b"), (7, -1, 3), (2.0, 0.0, 1.0)])
@pytest.mark.parametrize(
    "kind",
    [
        list,
        np.array,
        lambda y: np.array(y)[:, None],
        pd.Series,
        lambda y: pd.Series(y).convert_dtypes(),
        lambda y: pd.Series(y, dtype=pd.CategoricalDtype(list(dict.fromkeys(y)))),
        pl.Series,
        lambda y: pl.Series([*y[:-1], None]),
        lambda y: pa.chunked_array([y]),
    ],
)
def test_every_kind_of_labels_gives_sorted_classes(names, kind):
    first, second, only_on_empty_rows = names
    y = [first, only_on_empty_rows, second, second, first, first, first, only_on_empty_rows]
    found = bc.Moments.from_data(WITH_EMPTY_ROWS.to_numpy(), kind(y))
    assert list(found) == [second, first]
    np.testing.assert_allclose(found[second].mean, COUNTS[1:3].mean())
    np.testing.assert_allclose(found[first].mean, COUNTS.drop([1, 2]).mean())


@pytest.mark.parametrize("kind", [list, pd.Series, pd.Categorical, pl.Series])
@pytest.mark.parametrize("y", [["u", "v", None] * 2, [1, 2, None] * 2, [True, False, None] * 2])
def test_missing_labels_are_refused_by_position(kind, y):
    with pytest.raises(ValueError, match="no label at position 2, 5"):
        bc.lda_model(COUNTS, kind(y))


@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["z", "unused", "b"])])
def test_long_polars_labels_keep_to_their_rows(dtype):
    X, y = table(6000), pl.Series(["z", "b", "z"] * 2000, dtype=dtype)
    found = bc.Moments.from_data(X, y)
    assert list(found) == ["b", "z"]
    np.testing.assert_allclose(found["b"].mean, X[1::3].mean())
    with pytest.raises(ValueError, match="no label at position 4"):
        bc.Moments.from_data(X, y.scatter(4, None))


LABELS = pd.Series(np.arange(40) % 2, name="kind")
WITH_LABELS = [
    bc.lda_model,
    bc.qda_model,
    bc.Moments.from_data,
    lambda X, y: bc.BayesianLDA().fit(X, y),
]
LEARNERS = [lambda X, y: bc.covariance_model(X), *WITH_LABELS]


@pytest.mark.parametrize("learn", WITH_LABELS)
def test_labels_whose_index_is_in_another_order_are_refused(learn):
    with pytest.raises(ValueError, match=r"another order.*y.loc\[X.index\]"):
        learn(table(40).sort_values("a"), LABELS)


def test_labels_with_an_unrelated_index_pair_by_position():
    X = table(40)
    found = bc.Moments.from_data(X, LABELS.set_axis(range(79, 0, -2)))
    np.testing.assert_allclose(found[1].mean, X[1::2].mean())


@pytest.mark.parametrize("learn", WITH_LABELS)
def test_labels_left_among_the_columns_are_named(learn):
    with pytest.warns(UserWarning, match="'kind' equals y"):
        learn(table(40).assign(kind=LABELS), LABELS.to_numpy())


def with_totals(data):
    return pd.concat([data, data.sum().to_frame().T], ignore_index=True)


@pytest.mark.parametrize("learn", LEARNERS)
@pytest.mark.parametrize(
    ("data", "message"),
    [
        (with_totals(table(39, mean=5)).round(2), "position 39. .*drop rows of totals"),
        (with_totals(table(39, mean=-2))[::-1], "position 0. .*drop rows of totals"),
        (table(40).assign(b=lambda t: t.b.mask(t.index == 7, -99.99)), "'b' holds -99.99"),
        (table(40).assign(item=[1, 2, 5, 99, 3] * 8), "'item' holds 99"),
        (table(40).reset_index(), "'index' counts the rows"),
        (read("0.5,-0.25,0.1\n" + table(40).to_csv(header=False, index=False)), "header=None"),
        (pl.from_pandas(table(40)).with_row_index("id", 1), "'id' counts the rows"),
    ],
)
def test_numbers_that_are_no_measurements_are_named_at_the_users_line(learn, data, message):
    with pytest.warns(UserWarning, match=message) as caught:
        learn(data, LABELS.to_numpy())
    assert [warning.filename for warning in caught] == [__file__]


def test_honest_numbers_draw_no_warning():
    data = table(40).assign(mark=np.linspace(21, 99, 40), change=np.linspace(-9, 9, 40))
    for honest in (data, data - data.mean(), data.cumsum(), data.set_axis(list("01234"), axis=1)):
        assert bc.Moments.from_data(honest).n == 40


def test_faults_in_new_rows_are_named():
    X = table(40)
    fitted = bc.BayesianLDA().fit(X, LABELS)
    with pytest.raises(ValueError, match="1 in 'b'. Fill them, or drop their rows"):
        fitted.predict(X[:1].assign(b=np.nan)[list("bca")])
    with pytest.raises(ValueError, match="index_col=0"):
        fitted.predict(read(X.to_csv()))
    with pytest.warns(UserWarning, match="'c' holds -999"):
        fitted.predict(X.assign(c=X.c.mask(X.index == 3, -999)))
    with pytest.raises(ValueError, match="no column 'kind'. Drop it"):
        fitted.predict(X.assign(kind=LABELS))


def test_a_dict_of_columns_is_predicted_like_a_data_frame():
    X = table(40)
    fitted = bc.BayesianLDA().fit(X.to_dict("list"), LABELS)
    np.testing.assert_allclose(fitted.predict_proba(X.to_dict("list")), fitted.predict_proba(X))


def test_a_name_in_place_of_the_labels_is_explained():
    with pytest.raises(TypeError, match=r"Pass X\['b'\]"):
        bc.lda_model(COUNTS, "b")
