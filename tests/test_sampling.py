import signal
import subprocess
import sys
import tracemalloc

import arviz as az
import numpy as np
import pymc as pm
import pytest
import xarray as xr
from support import (
    ar,
    assert_mean,
    assert_same_posterior,
    fit,
    plain_nuts,
    short_chains,
    simulate,
    table,
)
from threadpoolctl import threadpool_limits

import bayescov as bc
from bayescov import functionals as F
from bayescov.models.model import original_problem
from bayescov.numerics.convergence import ess_and_r_hat


@short_chains
@pytest.mark.parametrize("prior", [bc.Wishart(), bc.TruncatedGaussian(), bc.Shrinkage()])
def test_a_seed_gives_the_same_draws_on_any_number_of_threads(prior):
    X, traces = simulate(9000, ar(130)), []
    for threads in (1, 2, 5):
        with threadpool_limits(threads):
            traces.append(fit(X, prior, draws=20)["posterior"])
    assert traces[0].equals(traces[1])
    assert traces[0].equals(traces[2])
    assert not traces[0].equals(fit(X, prior, seed=2, draws=20)["posterior"])
    assert len(np.unique(traces[0]["mu"][..., 0])) == 80


def test_memory_stays_near_that_of_the_draws():
    model = bc.covariance_model(simulate(300, ar(80)), bc.Jeffreys())
    tracemalloc.start()
    trace = bc.sample(model, 500, progressbar=False)
    bc.derive(trace, [F.covariance(0, 1), F.eigenvalue(1)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * trace["posterior"].nbytes


def add_potential(model):
    pm.Potential("pin", -50 * (model["mu"][0] - 3) ** 2)


def add_variable(model):
    pm.Normal("extra")


def add_observation(model):
    pm.Normal("more", model["mu"][0], observed=3.0)


def add_deterministic(model):
    pm.Deterministic("first", model["mu"][0])


def replace_rows(model):
    pm.set_data({"x_data": 3 * table(90, seed=5).to_numpy()})


def replace_transform(model):
    model.rvs_to_transforms[model["mu"]] = None


@pytest.mark.parametrize(
    "change",
    [
        add_potential,
        add_variable,
        add_observation,
        add_deterministic,
        replace_rows,
        replace_transform,
    ],
)
def test_any_change_to_a_model_is_noticed(change):
    with bc.covariance_model(table()) as model:
        assert original_problem(model) is not None
        change(model)
    assert original_problem(model) is None


@short_chains
def test_copies_and_edits_in_place_cannot_go_unseen():
    data = table().to_numpy().copy()
    model = bc.covariance_model(data)
    before = bc.sample(model, 5, random_seed=1)
    data *= 10
    assert bc.sample(model, 5, random_seed=1).equals(before)
    with pytest.raises(ValueError, match="read-only"):
        model["x_data"].get_value(borrow=True)[0] = 1
    assert original_problem(pm.do(model, {"mu": np.zeros(3)})) is None


def test_new_data_get_their_own_posterior_and_summary():
    with bc.covariance_model(table(), bc.Jeffreys()) as model:
        replace_rows(model)
    trace, fresh = bc.sample(model, random_seed=1, progressbar=False), fit(3 * table(90, seed=5))
    assert trace.attrs["sampler"] == "nuts"
    assert_same_posterior(trace, fresh)
    ours, expected = (bc.summary(one, F.log_det())["bvm_center"].item() for one in (trace, fresh))
    assert ours == pytest.approx(expected)


@pytest.mark.slow
def test_an_extended_model_gets_its_own_posterior():
    with bc.covariance_model(table(), bc.Jeffreys()) as model:
        add_potential(model)
    trace = bc.sample(model, random_seed=1, progressbar=False)
    assert trace["posterior"]["mu"].sel(feature="a").mean() > 2.5


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_forced_nuts_copes_with_raw_collinear_data_and_keeps_the_rows():
    from sklearn.datasets import load_breast_cancer

    model = bc.covariance_model(
        load_breast_cancer(as_frame=True).data.iloc[:, :12], bc.Wishart(scale=1)
    )
    trace = bc.sample(model, random_seed=1, method="nuts", progressbar=False)
    assert_same_posterior(trace, bc.sample(model, random_seed=1, progressbar=False))
    pm.compute_log_likelihood(trace, model=model, progressbar=False)
    assert az.loo(trace).n_data_points == 569


def test_moments_say_that_a_log_likelihood_needs_rows():
    model = bc.covariance_model(bc.Moments.from_data(table()), bc.Wishart())
    with pytest.raises(ValueError, match="needs rows"):
        pm.compute_log_likelihood(bc.sample(model, 5), model=model)


@pytest.mark.slow
@pytest.mark.parametrize("n", [3, 60])
def test_a_moments_model_samples_and_replicates_its_statistics(n):
    model = bc.covariance_model(bc.Moments.from_data(table(n)), bc.Wishart(b=9, scale=0.1))
    ours, theirs = bc.sample(model, random_seed=1), plain_nuts(model)
    assert_same_posterior(ours, theirs)
    centres = [bc.summary(trace, F.covariance())["bvm_center"] for trace in (ours, theirs)]
    np.testing.assert_allclose(*centres)
    with model:
        assert "prior" in pm.sample_prior_predictive(5).children
        replicates = pm.sample_posterior_predictive(ours, random_seed=1, progressbar=False)
    covariance = np.linalg.inv(ours["posterior"]["precision"].values)
    assert_mean(replicates["posterior_predictive"]["scatter"].values - (n - 1) * covariance, 0)


def test_a_bare_covariance_gives_the_same_precision_as_its_rows():
    data = table()
    bare = fit(bc.Moments.from_covariance(data.cov(), len(data)), bc.Jeffreys())
    assert list(bare["posterior"]) == ["precision"]
    rows = fit(data, bc.Jeffreys())
    np.testing.assert_allclose(bare["posterior"]["precision"], rows["posterior"]["precision"])
    assert bc.summary(bare, F.covariance("a", "a"))["bvm_center"].item() == pytest.approx(
        data.a.var()
    )


def test_poor_mixing_is_reported():
    with pytest.warns(UserWarning, match="mixed poorly.*Raise draws="):
        trace = fit(table(), bc.TruncatedGaussian(bound=10), draws=30)
    assert bc.summary(trace, F.log_det())["verdict"].item() == "unconverged"


@pytest.mark.parametrize("draws", [1000, 301, 10])
def test_ess_and_r_hat_are_arvizs(draws):
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((4, draws))
    series = [noise, noise.cumsum(axis=1), noise.round(), noise + np.roll(noise, 1, axis=1)]
    series.append(noise * np.arange(1, 5)[:, None])
    ess, r_hat = ess_and_r_hat(np.array(series))
    labelled = xr.DataArray(series, dims=["series", "chain", "draw"])
    np.testing.assert_allclose(ess, az.ess(labelled), rtol=1e-3)
    np.testing.assert_allclose(r_hat, az.rhat(labelled), rtol=1e-9)


@pytest.mark.parametrize(
    ("prior", "options"),
    [
        ("Wishart", "functionals=bc.functionals.eigenvalue(1)"),
        ("TruncatedGaussian", "functionals=bc.functionals.eigenvalue(1)"),
        ("Shrinkage", "functionals=bc.functionals.eigenvalue(1)"),
        pytest.param("Wishart", "method='nuts'", marks=pytest.mark.slow),
    ],
)
def test_a_long_run_shows_progress_and_stops_on_ctrl_c(prior, options, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    p = 3 if "nuts" in options else 60
    script = f"""
import signal, numpy as np, bayescov as bc
signal.signal(signal.SIGINT, signal.default_int_handler)
model = bc.covariance_model(np.random.default_rng(0).normal(size=(900, {p})), bc.{prior}())
bc.sample(model, 500_000, {options})
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as run:
        shown = b""
        while shown.count(b"Sampling") + shown.count(b"Progress") < 4 and run.poll() is None:
            shown += run.stdout.read1()
        run.send_signal(signal.SIGINT)
        try:
            _, errors = run.communicate(timeout=30)
        finally:
            run.kill()
    assert b"KeyboardInterrupt" in errors


def test_wishart_routes_compile_nothing_and_reading_a_trace_needs_no_pymc(tmp_path):
    sample = """
import sys, numpy as np, bayescov as bc
for prior in (bc.Jeffreys(), bc.Wishart(), bc.TruncatedGaussian()):
    trace = bc.sample(bc.covariance_model(np.random.default_rng(0).normal(size=(50, 3)), prior))
trace.to_netcdf(sys.argv[1])
assert "numba" not in sys.modules
"""
    read = """
import sys, xarray as xr, bayescov as bc
bc.summary(xr.load_datatree(sys.argv[1]), bc.functionals.log_det())
assert "pymc" not in sys.modules and "pytensor" not in sys.modules
"""
    for script in (sample, read):
        subprocess.run([sys.executable, "-c", script, tmp_path / "fit.nc"], check=True)


def test_classifiers_need_no_pymc():
    script = """
import sys, numpy as np, bayescov as bc
X, y = np.random.default_rng(0).normal(size=(60, 3)), np.arange(60) % 2
for make in (bc.BayesianLDA, bc.BayesianQDA, bc.SparseDenseLDA, bc.SparseDenseLDACV):
    make().fit(X, y).predict_proba(X)
bc.BayesianQDA(bc.NormalWishart()).fit(X, y).predict_proba(X)
assert "pymc" not in sys.modules and "pytensor" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("options", [{"draws": 0}, {"chains": 1.5}, {"method": "gibbs"}])
def test_bad_options_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        fit(table(), **options)


@pytest.mark.slow
def test_a_second_nuts_fit_of_the_same_shape_reuses_the_compiled_density():
    from bayescov.sampling import compiled

    fit(table(), bc.Wishart(b=2.3, scale=0.7), method="nuts")
    shapes = len(compiled._compiled)
    data, prior = (
        table(25, seed=3, mean=5).set_axis(list("xyz"), axis=1) * 9,
        bc.Wishart(b=7.1, scale=0.2),
    )
    second = fit(data, prior, method="nuts")
    assert len(compiled._compiled) == shapes
    assert second["posterior"]["feature"].values.tolist() == list("xyz")
    assert_same_posterior(second, fit(data, prior))
    assert second["posterior"].equals(fit(data, prior, method="nuts")["posterior"])
