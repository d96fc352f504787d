import subprocess
import sys
import tracemalloc
from itertools import pairwise

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest
from support import ar, assert_same_law, class_table, fit, simulate

import bayescov as bc
from bayescov import functionals as F

X, Y = class_table((300, 500, 200))
X += 1e6
CUTS = [0, 1, 1, 250, 990, 1000]


def pieces(data):
    return (data[a:b] for a, b in pairwise(CUTS))


def assert_same(found, rows):
    assert found.n == len(rows)
    np.testing.assert_allclose(found.mean, rows.mean(), rtol=1e-14)
    np.testing.assert_allclose(found.scatter, (len(rows) - 1) * (rows - 1e6).cov(), rtol=1e-8)


@pytest.mark.parametrize(
    "split",
    [
        lambda: pieces(X),
        lambda: pieces(pl.from_pandas(X)),
        lambda: iter([X[:400], X[400:][list("cab")], X[:3] * np.nan]),
        lambda: da.from_array(X.to_numpy(), chunks=(37, 2)),
        lambda: dd.from_pandas(X, npartitions=11),
    ],
)
def test_any_split_gives_the_same_moments(split):
    assert_same(bc.Moments.from_data(split()), X)


@pytest.mark.parametrize(
    "split",
    [
        lambda: (X, Y),
        lambda: (X.assign(kind=Y), "kind"),
        lambda: (pieces(X.assign(kind=Y)[::-1]), "kind"),
        lambda: (zip(pieces(X), pieces(Y), strict=True),),
        lambda: (da.from_array(X.to_numpy(), chunks=(37, 2)), Y),
        lambda: (dd.from_pandas(X.assign(kind=Y), npartitions=11), "kind"),
        lambda: (dd.from_pandas(X, npartitions=4), dd.from_pandas(pd.Series(Y), npartitions=4)),
    ],
)
def test_any_split_gives_the_same_moments_for_each_class(split):
    found = bc.Moments.from_data(*split())
    assert list(found) == ["u", "v", "w"]
    for name, moments in found.items():
        assert_same(moments, X[name == Y])


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_parquet_in_batches_and_on_a_cluster(tmp_path):
    from dask.distributed import Client

    X.to_parquet(path := tmp_path / "rows.parquet", row_group_size=100)
    with pq.ParquetFile(path) as file:
        assert_same(bc.Moments.from_data(file.iter_batches(64)), X)
    with Client(n_workers=1, threads_per_worker=2, dashboard_address=None):
        assert_same(bc.Moments.from_data(dd.read_parquet(path, split_row_groups=True)), X)


def test_moments_make_no_copy_of_the_table():
    rows = np.random.default_rng(0).random((400_000, 20))
    for given in (rows, pd.DataFrame(rows)):
        tracemalloc.start()
        bc.Moments.from_data(given)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < rows.nbytes / 4


@pytest.mark.parametrize("p", [7, 14])
def test_draws_without_the_matrix_have_the_joint_law_of_full_draws(p):
    v = np.cos(np.arange(p))
    wanted = [F.covariance(0, 0), F.precision(0, 0), F.log_det(), F.quadratic_form(v)]
    wanted += [
        F.quadratic_form(v, of="precision"),
        F.correlation(0, 1),
        F.partial_correlation(0, 1),
    ]
    data = simulate(p + 6, ar(p))
    traces = [
        bc.derive(fit(data, seed=2, draws=5000), wanted),
        fit(data, draws=5000, functionals=wanted),
    ]
    series = [
        np.arcsinh(t["posterior"].dataset.to_dataarray().values.transpose(1, 2, 0)) for t in traces
    ]
    centre, (rows, cols) = series[0].mean(axis=(0, 1)), np.triu_indices(len(wanted))
    assert_same_law(*series)
    assert_same_law(*((own - centre)[..., rows] * (own - centre)[..., cols] for own in series))


def test_wide_tables_need_no_matrix_draws():
    model = bc.covariance_model(simulate(900, ar(300)), bc.Jeffreys())
    tracemalloc.start()
    bc.sample(model, functionals=[F.log_det(), F.correlation(0, 1)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 * 8 * 300**2


@pytest.mark.skipif(sys.platform != "linux", reason="caps the address space")
def test_requests_beyond_a_memory_cap_are_refused_at_once():
    script = """
import resource, numpy as np, psutil, bayescov as bc
rng = np.random.default_rng(0)
model, F = bc.covariance_model(rng.normal(size=(900, 300)), bc.Jeffreys()), bc.functionals
bc.sample(model, 5, functionals=F.log_det())
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 10**9,) * 2)
for request in (
    lambda: bc.sample(model),
    lambda: bc.sample(model, functionals=F.correlation()),
    lambda: bc.covariance_model(rng.normal(size=(10, 20_000))),
):
    try:
        request()
    except ValueError as error:
        print(error)
print(bc.sample(model, functionals=F.log_det())["posterior"].sizes["draw"])
"""
    whole, pairs, wide, small = subprocess.check_output(
        [sys.executable, "-c", script], text=True
    ).splitlines()
    assert "need 2.9 GB" in whole
    assert "functionals=" in whole
    assert "need 1.4 GB" in pairs
    assert "up to 5,000 columns" in wide
    assert small == "1000"
