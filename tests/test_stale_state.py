"""Models that are copied or given new data, and traces that change after the fit."""

import copy

import cloudpickle
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import stats
from support import ENDS, class_table, draw, empty_cells, log_density, plain_nuts, table

import bayescov as bc
from bayescov import functionals as F

PRECISION = np.diag([1, 1 / 4, 1 / 9])


def test_new_rows_are_aligned_by_name():
    new = table(25, seed=1) * [1, 2, 3]
    with bc.covariance_model(table(), bc.Jeffreys(), mean=0) as model:
        pm.set_data({"x_data": new[list("cab")]})
    expected = stats.norm(0, [1, 2, 3]).logpdf(new).sum() - 2 * np.linalg.slogdet(PRECISION)[1]
    assert log_density(model, precision=PRECISION) == pytest.approx(expected)


@pytest.mark.parametrize("names", [list("cab"), [2, 1, 0]])
def test_a_model_of_an_array_reads_named_rows_by_position(names):
    with bc.covariance_model(table().to_numpy()) as model:
        pm.set_data({"x_data": table(9).set_axis(names, axis=1)})
    np.testing.assert_array_equal(model["x_data"].get_value(), table(9))


@empty_cells
def test_new_rows_may_have_empty_cells_if_the_first_did():
    new = table(25, seed=1)
    new = new.mask(new > 1)
    with bc.covariance_model(table().mask(table() > 1.5), bc.Jeffreys(), mean=0) as model:
        pm.set_data({"x_data": new[list("bca")]})
    expected = np.nansum(stats.norm(0, [1, 2, 3]).logpdf(new)) - 2 * np.log(1 / 36)
    assert log_density(model, precision=PRECISION) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (table().mask(table() > 2), r"empty cells .* in 'b'.*Build a new model"),
        (table().rename(columns={"c": "z"}), "no column 'z'"),
        (table(p=4).to_numpy(), "needs 3 columns"),
        (table().assign(a="text"), "'a' holds text"),
    ],
)
def test_bad_new_rows_are_refused_and_change_nothing(rows, message):
    model = bc.covariance_model(table(), bc.Jeffreys())
    with pytest.raises((TypeError, ValueError), match=message):
        pm.set_data({"x_data": rows}, model)
    assert draw(model).attrs["sampler"] != "nuts"


def test_every_new_variable_is_read_as_a_builder_would():
    def arguments(n, seed):
        data, rng = table(n, 5, seed), np.random.default_rng(seed)
        return data[list("abc")], 1 + np.arange(n) % 2, data[list("de")], 100 * rng.random(n)

    def build(X, y, covariates, weights):
        return bc.lda_model(X, y, bc.Wishart(), covariates=covariates, weights=weights)

    model, (X, y, covariates, weights) = build(*arguments(60, 0)), arguments(40, 1)
    new = {"x_data": X[list("cba")], "y": y, "covariates": covariates[list("ed")]}
    pm.set_data(new | {"row_weights": weights}, model)
    for name in (*new, "row_weights"):
        expected = build(X, y, covariates, weights)[name].get_value()
        np.testing.assert_allclose(model[name].get_value(), expected)


def test_new_statistics_are_aligned_by_name():
    new, order = table(30, seed=1), list("cab")
    with bc.covariance_model(bc.Moments.from_data(table())) as model:
        given = {"scatter_data": 29 * new[order].cov(), "sample_mean_data": new[order].mean()}
        pm.set_data(given | {"n": 30})
    np.testing.assert_allclose(model["scatter_data"].get_value(), 29 * new.cov())
    np.testing.assert_allclose(model["sample_mean_data"].get_value(), new.mean())


COPIES = {
    "method": lambda model: model.copy(),
    "deepcopy": copy.deepcopy,
    "pickle": lambda model: cloudpickle.loads(cloudpickle.dumps(model, protocol=4)),
}


@empty_cells
@pytest.mark.parametrize("duplicate", COPIES.values(), ids=COPIES)
def test_a_copy_keeps_the_sampler_and_the_evidence(duplicate):
    plain = bc.qda_model(*class_table(), bc.NormalWishart())
    assert bc.log_evidence(duplicate(plain)) == bc.log_evidence(plain)
    gaps = bc.covariance_model(table().mask(table() > 1.5), bc.Wishart(), lags=1)
    for model in (plain, gaps, bc.covariance_model(table())):
        trace = draw(model)
        assert draw(duplicate(model)).identical(trace)


@pytest.mark.parametrize("duplicate", COPIES.values(), ids=COPIES)
def test_a_copy_changes_on_its_own(duplicate):
    model = bc.covariance_model(table(), bc.Wishart())
    evidence, clone = bc.log_evidence(model), duplicate(model)
    with pytest.raises(ValueError, match="read-only"):
        clone["x_data"].get_value(borrow=True)[0] = 1
    pm.set_data({"x_data": table(seed=1)}, clone)
    for changed in (clone, duplicate(clone)):
        with pytest.raises(ValueError, match="as it was built"):
            bc.log_evidence(changed)
    assert bc.log_evidence(model) == evidence


@pytest.mark.parametrize("prior", [bc.Wishart(), bc.Shrinkage()])
@pytest.mark.parametrize(
    "options", [{}, {"var_names": ["x", "mu", "precision"]}, {"predictions": True}]
)
def test_a_trace_of_functionals_gives_no_posterior_predictive(prior, options):
    model = bc.covariance_model(table(), prior)
    trace = draw(model, functionals={"spread": F.log_det()})
    with pytest.raises(ValueError, match="no draws of .*'precision', 'mu'.*without functionals="):
        pm.sample_posterior_predictive(trace, model, **options)


def edited(trace):
    trace = trace.copy(deep=True)
    trace["observed_data/x"].values[:3] *= 30
    return trace


def test_edited_rows_give_way_to_the_statistics_of_the_fit():
    trace = draw(bc.covariance_model(table()))
    before, after = (bc.summary(one, F.log_det(), 0.95) for one in (trace, edited(trace)))
    pd.testing.assert_frame_equal(after[ENDS], before[ENDS])
    assert "heavy tails were not checked" in after["reason"].item()


@empty_cells
@pytest.mark.parametrize("options", [{"lags": 1}, {"weights": np.arange(60)}, {}])
def test_edited_rows_without_statistics_give_no_interval(options, tmp_path):
    data = table().mask(table() > 1.8, -np.nan)
    draw(bc.covariance_model(data, bc.Wishart(), **options)).to_netcdf(tmp_path / "trace.nc")
    trace = xr.load_datatree(tmp_path / "trace.nc")
    assert bc.summary(trace, F.log_det(), 0.95)[ENDS].notna().all(axis=None)
    for changed in (
        edited(trace),
        trace.isel(row=slice(30)),
        bc.derive(edited(trace), F.log_det()),
    ):
        found = bc.summary(changed, F.log_det(), 0.95)
        assert found[ENDS].isna().all(axis=None)
        assert "data were changed after the fit" in found["reason"].item()


@pytest.mark.slow
@pytest.mark.parametrize("sample", [draw, plain_nuts])
def test_rows_that_a_posterior_predictive_brings_in_are_not_the_fits(sample):
    model, new = bc.covariance_model(table(), bc.Wishart()), 3 * table(seed=1)
    trace, wanted = sample(model), F.covariance("a", "a")
    assert bc.summary(edited(trace), wanted)["bvm_center"].fillna(0).item() < 2
    options = {"extend_inferencedata": True, "progressbar": False}
    pm.sample_posterior_predictive(trace, model, **options)
    assert bc.summary(trace, wanted)["bvm_center"].item() == pytest.approx(table().a.var(ddof=0))
    del trace["posterior_predictive"]
    pm.set_data({"x_data": new}, model)
    pm.sample_posterior_predictive(trace, model, **options)
    assert bc.summary(trace, wanted)["bvm_center"].fillna(0).item() < 2
    del trace["posterior_predictive"]
    pm.set_data({"x_data": table()}, model)
    pm.sample_posterior_predictive(trace, model, **options)
    assert bc.summary(trace, wanted)["bvm_center"].item() == pytest.approx(table().a.var(ddof=0))
    pm.set_data({"x_data": new}, model)
    refitted = bc.summary(sample(model), wanted)
    assert refitted["bvm_center"].item() == pytest.approx(new.a.var(ddof=0))
