"""The settings of other libraries, the machine's limits, and extreme units."""

import ast
import importlib
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import arviz as az
import joblib
import numpy as np
import proclimits
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.distributions.transforms import CholeskyCovTransform
from sklearn.model_selection import cross_val_score
from support import (
    ENDS,
    assert_same_posterior,
    class_table,
    draw,
    empty_cells,
    fit,
    short_chains,
    table,
)
from threadpoolctl import threadpool_info, threadpool_limits

import bayescov as bc
from bayescov import functionals as F
from bayescov.numerics.blas import serial_blas
from bayescov.numerics.threads import thread_map


def blas_threads():
    return [one["num_threads"] for one in threadpool_info() if one["user_api"] == "blas"]


def test_blas_stays_serial_until_the_last_caller_leaves():
    before, second_is_in, first_is_out = blas_threads(), threading.Event(), threading.Event()

    def second():
        with serial_blas():
            second_is_in.set()
            first_is_out.wait()
            return blas_threads()

    with ThreadPoolExecutor(1) as pool:
        with serial_blas():
            inside = pool.submit(second)
            second_is_in.wait()
        first_is_out.set()
        assert set(inside.result()) == {1}
        assert blas_threads() == before
        with threadpool_limits(3):  # and no thread of ours has kept the right to set limits
            assert set(blas_threads()) == {3}


def test_cross_validation_on_threads_leaves_blas_as_it_was():
    before = blas_threads()
    with joblib.parallel_config("threading"):
        cross_val_score(bc.BayesianQDA(), *class_table((200, 200), 8), cv=20, n_jobs=4)
    assert blas_threads() == before


def test_blas_is_serial_in_every_worker():
    with threadpool_limits(2):
        assert {*np.ravel(list(thread_map(lambda _: blas_threads(), range(8))))} == {1}


def run(script, **environment):
    return subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | environment, text=True
    )


@pytest.mark.slow
def test_nuts_keeps_to_one_core_if_told_to():
    script = """
import time, numpy as np, bayescov as bc
model = bc.covariance_model(np.random.default_rng(0).normal(size=(200, 12)), bc.Wishart())
bc.sample(model, 10, method="nuts", progressbar=False)
wall, processor = time.perf_counter(), time.process_time()
bc.sample(model, 5000, method="nuts", progressbar=False)
print((time.process_time() - processor) / (time.perf_counter() - wall))
"""
    assert float(run(script, OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")) < 1.2


@pytest.mark.slow
def test_compiled_code_runs_where_no_cache_can_be_written():
    script = """
import numpy as np, bayescov as bc
import bayescov.numerics.clique_sweeps, bayescov.numerics.imputation, bayescov.numerics.log_gas
import bayescov.estimators.classifiers.sparse_dense.moves
X = np.random.default_rng(0).normal(size=(40, 4))
print(bc.BayesianCovariance(random_state=0).fit(X).covariance_[0, 0])
"""
    # The only place that numba may then use is a folder that was never named.
    found = run(script, NUMBA_CACHE_LOCATOR_CLASSES="UserProvidedCacheLocator", NUMBA_CACHE_DIR="")
    X = np.random.default_rng(0).normal(size=(40, 4))
    assert float(found) == pytest.approx(X[:, 0].var(), rel=0.2)


def test_a_containers_limit_counts_and_nuts_needs_more_room(monkeypatch):
    model = bc.covariance_model(table(200, 10), bc.Wishart())
    budget = proclimits.MemoryBudget(limit=10**9, used=8 * 10**8, available=2 * 10**8)
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: budget)
    assert draw(model, draws=25_000)["posterior"].sizes["draw"] == 25_000
    for options in ({"draws": 100_000}, {"draws": 25_000, "method": "nuts"}):
        with pytest.raises(ValueError, match="0.2 GB of memory is free"):
            draw(model, **options)


@empty_cells
@short_chains
@pytest.mark.parametrize(
    "prior", [None, bc.Jeffreys(), bc.Wishart(), bc.LKJ(), bc.TruncatedGaussian(), bc.GWishart(1)]
)
def test_single_precision_in_pytensor_changes_nothing(prior):
    def results():
        data = table().mask(table() > 2)
        models = bc.covariance_model(data, prior, lags=1), bc.qda_model(*class_table(), prior)
        return [bc.summary(draw(one, draws=20), F.custom(pt.trace))["mean"] for one in models]

    with pytensor.config.change_flags(floatX="float32"):
        found = results()
    np.testing.assert_array_equal(np.concatenate(found), np.concatenate(results()))


@pytest.mark.slow
def test_nuts_and_pymc_work_under_single_precision():
    script = """
import sys; sys.path.insert(0, "tests")
from support import *
model = bc.covariance_model(table(), bc.Wishart())
exact = draw(model)
assert_same_posterior(exact, draw(model, method="nuts"))
pm.compute_log_likelihood(exact, model=model, progressbar=False)
pm.sample_posterior_predictive(exact, model, progressbar=False)
pm.set_data({"x_data": table()}, model)
assert_same_posterior(exact, draw(model))
print(model["x_data"].get_value().dtype)
"""
    assert run(script, PYTENSOR_FLAGS="floatX=float32").strip() == "float64"


ARVIZ_SETTINGS = {"data.index_origin": 1, "data.sample_dims": ["sample"], "plot.max_subplots": 2}


def test_arvizs_settings_are_respected():
    wanted = [F.correlation(), F.log_det()]
    expected = bc.summary(fit(table()), wanted)
    with az.rc_context(ARVIZ_SETTINGS):
        trace = fit(table())
        assert trace["posterior"]["chain"].values.tolist() == [1, 2, 3, 4]
        assert bc.summary(trace, wanted).equals(expected)
        assert len(bc.plot_bvm(trace, wanted).get_viz("figure").axes) == 2
        classes = draw(bc.qda_model(*class_table((40, 50, 60)), bc.Jeffreys()))
        assert len(bc.plot_matrix(classes, F.correlation()).data) == 3
        unlabelled = az.from_dict(
            {"posterior": {"m": trace["posterior/precision"].values}}, sample_dims=["chain", "draw"]
        )
        wrapped = bc.from_draws(table(), unlabelled["posterior/m"])
        assert bc.summary(wrapped, wanted)["mean"].equals(expected["mean"])


class LearnedScale(bc.Prior):
    def add_precision(self, data):
        scale = pm.Data("variances", data.variances, dims="feature") * pm.Data("strength", 2.0)
        transform = CholeskyCovTransform(data.p)
        pm.Wishart("precision", 5, pt.diag(1 / scale), dims=data.dims, default_transform=transform)


@pytest.mark.slow
@pytest.mark.parametrize("changed", [False, True])
def test_nuts_traces_pair_draws_with_their_statistics_and_keep_a_priors_data(changed):
    model = bc.covariance_model(table(), LearnedScale())
    if changed:
        pm.set_data({"x_data": table()}, model)
    with az.rc_context(ARVIZ_SETTINGS):
        trace = draw(model, chains=2)
    for dim in ("chain", "draw"):
        assert trace["posterior"][dim].equals(trace["sample_stats"][dim])
    np.testing.assert_allclose(trace["constant_data/variances"], table().var(ddof=0))
    assert trace["constant_data/variances"]["feature"].values.tolist() == list("abc")
    assert trace["constant_data/strength"] == 2
    assert "not checked" not in bc.summary(trace, F.log_det())["reason"].item()
    same = bc.Wishart(scale=1 / (2 * table().var(ddof=0)))
    assert_same_posterior(fit(table(), same), trace)


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_coverage_is_the_same_on_any_joblib_backend(backend):
    study = {"covariance": np.eye(2), "n": 60, "replicates": 50, "draws": 50, "random_seed": 0}
    with joblib.parallel_config(backend):
        found = bc.coverage(F.log_det(), n_jobs=2, **study)
    assert found.equals(bc.coverage(F.log_det(), n_jobs=1, **study))


# Each with its power of the data's unit.
HOMOGENEOUS = [
    (F.covariance(0, 0), 2),
    (F.precision(0, 1), -2),
    (F.eigenvalue(1, of="precision"), -2),
    (F.explained_variance(1), 0),
    (F.r_squared(0), 0),
    (F.regression(0, on=1), 0),
    (F.custom(lambda sigma: sigma[0, 1]), 2),
]


@empty_cells
@pytest.mark.parametrize("unit", [2.0**-400, 2.0**400])
@pytest.mark.parametrize(
    ("prior", "gaps"),
    [
        (bc.Jeffreys(), False),
        (bc.Wishart(), True),
        (bc.GWishart(graph=[(0, 1), (1, 2), (2, 3), (3, 0)]), False),
    ],
)
def test_extreme_units_change_only_the_units_of_a_summary(unit, prior, gaps):
    data = table(200, 4) / np.sqrt(np.random.default_rng(0).chisquare(8, (200, 1)))
    data = data.mask(gaps & (np.random.default_rng(1).random(data.shape) < 0.02))
    wanted, powers = zip(*HOMOGENEOUS, strict=True)
    plain, extreme = (bc.summary(fit(data * one, prior), list(wanted), 0.95) for one in (1, unit))
    columns = ["mean", "sd", "bvm_sd", *ENDS]
    rescaled = extreme[columns].div(unit ** np.array(powers), axis=0)
    np.testing.assert_allclose(rescaled, plain[columns], rtol=1e-3)
    assert extreme["reason"].equals(plain["reason"])


@pytest.mark.parametrize("unit", [1e-160, 1e160])
def test_units_beyond_floating_point_are_refused(unit):
    with pytest.raises(ValueError, match="'b' has values above.*Rescale"):
        bc.covariance_model(table() * [1, unit, 1])


PUBLIC_MODULES = {
    "pymc.distributions",
    "pymc.distributions.shape_utils",
    "pymc.distributions.transforms",
}
PUBLIC_PYTENSOR = {
    "pytensor.gradient",
    "pytensor.graph",
    "pytensor.tensor",
    "pytensor.tensor.random.op",
}


def imported_names():
    for path in Path(bc.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith(("pymc", "pytensor")):
                yield from ((path.stem, node.module, alias.name) for alias in node.names)


def test_private_names_of_pymc_and_pytensor_are_where_we_expect_and_in_one_module():
    for user, module, name in imported_names():
        found = importlib.import_module(module)
        assert hasattr(found, name), f"{module}.{name} has moved. Find it for {user}.py."
        public = module in PUBLIC_PYTENSOR or (module in PUBLIC_MODULES and name in found.__all__)
        assert public or user == "pymc_internals", f"{user}.py uses the private {module}.{name}."
