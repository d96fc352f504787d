import arviz as az
import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest
import xarray as xr
from support import class_table, fit, short_chains, table

import bayescov as bc
from bayescov import functionals as F

pytestmark = short_chains  # a few draws of the default prior serve most of these

WANTED = [F.log_det(), F.partial_correlation(), F.covariance(), F.quadratic_form([1, 2, 3])]


def reloaded(trace, path):
    trace.to_netcdf(path / "trace.nc")
    return xr.load_datatree(path / "trace.nc")


@pytest.mark.parametrize("data", [table(), table().to_numpy(), bc.Moments.from_data(table())])
@pytest.mark.parametrize(("prior", "mean"), [(None, None), (bc.TruncatedGaussian(bound=9), 0)])
def test_a_saved_trace_gives_the_same_summary(data, prior, mean, tmp_path):
    trace = fit(data, prior, mean)
    expected = bc.summary(trace, WANTED)
    assert reloaded(trace, tmp_path).identical(trace)
    for kept in (trace, bc.derive(trace, WANTED), fit(data, prior, mean, functionals=WANTED)):
        pd.testing.assert_frame_equal(bc.summary(reloaded(kept, tmp_path), WANTED), expected)


def test_derive_names_variables_and_leaves_the_trace_alone():
    trace = fit(table()).sel(draw=slice(100, None))
    before = trace.copy(deep=True)
    derived = bc.derive(trace, {"volume": F.log_det(), "rho": F.correlation()})
    assert trace.identical(before)
    assert derived["posterior"]["rho"]["pair"].values.tolist() == ["a, b", "a, c", "b, c"]
    assert derived["posterior"]["draw"][0] == 100
    assert list(az.summary(derived).index) == ["volume", "rho[a, b]", "rho[a, c]", "rho[b, c]"]
    assert list(bc.summary(derived, F.log_det()).index) == ["log_det"]


@pytest.mark.parametrize("other", [F.eigenvalue(1), F.quadratic_form([3, 2, 1]), F.precision()])
def test_a_trace_of_functionals_says_how_to_get_another(other):
    with pytest.raises(ValueError, match="Sample again with it among functionals="):
        bc.summary(fit(table(), functionals=WANTED), other)


def test_from_draws_takes_either_matrix_in_any_labelled_order():
    data = table()
    trace = fit(data)
    precision, mu = trace["posterior"]["precision"], trace["posterior"]["mu"]
    shuffled = precision.sel(feature=list("cab"), feature_bis=list("bca"))
    for given in (
        {"precision": precision.values},
        {"precision": shuffled.transpose("feature", "feature_bis", ...), "mean": mu},
        {"covariance": np.linalg.inv(precision.values)},
    ):
        rows = bc.summary(bc.from_draws(data, **given), WANTED)
        pd.testing.assert_frame_equal(rows, bc.summary(trace, WANTED))
    known = bc.from_draws(data, precision.values[0], mean=1)
    centre = bc.summary(known, F.covariance(0, 0))["bvm_center"].item()
    assert centre == pytest.approx(((data.a - 1) ** 2).mean())


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "either precision"),
        ({"precision": np.eye(3)}, "must have shape"),
        ({"covariance": -np.eye(3)[None]}, "positive definite"),
        ({"precision": np.tri(3)[None] + 2 * np.eye(3)}, "symmetric"),
    ],
)
def test_from_draws_refuses_what_is_not_draws(given, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bc.from_draws(table(), **given)


def test_a_trace_without_its_record_or_columns_gets_a_clear_message():
    trace = fit(table())
    with pytest.raises(ValueError, match="from_draws"):
        bc.derive(xr.DataTree.from_dict({"posterior": trace["posterior"].dataset}), F.log_det())
    with pytest.raises(TypeError, match="DataTree"):
        bc.derive(az.extract(trace), F.log_det())
    with pytest.raises(ValueError, match="selected or reordered"):
        bc.derive(trace.sel(feature=list("ab"), feature_bis=list("ab")), F.log_det())


# Pairs that share a name, and their value at the parameters on which a trace checks them.
LOOK_ALIKES = {
    "signs": [F.quadratic_form({"c": 1, "d": sign}) for sign in (1, -1)],
    "units": [F.quadratic_form({"a": tiny, "d": 1}) for tiny in (1e-9, 2e-8)],
    "bilinear": [F.quadratic_form({"b": 1}, {other: 1}) for other in "cd"],
    "slopes": [F.custom(lambda s, j=j: s[1, j] / s[1, 1]) for j in (2, 3)],
    "indicators": [F.custom(lambda s, limit=limit: s[1, 2] > limit) for limit in (0.3, 0.5)],
    "operations": [F.custom(lambda s, f=f: f(s[1, 2])) for f in (pt.tanh, pt.expm1)],
}


@pytest.mark.parametrize("pair", LOOK_ALIKES.values(), ids=LOOK_ALIKES)
def test_a_trace_of_functionals_tells_look_alikes_apart(pair, tmp_path):
    whole = fit(table(p=4), draws=100)
    both = reloaded(bc.derive(whole, pair), tmp_path)
    for one in pair:
        assert bc.derive(both, one)["posterior"].equals(bc.derive(whole, one)["posterior"])
    with pytest.raises(ValueError, match="Sample again with it"):
        bc.derive(bc.derive(whole, pair[0]), pair[1])


def test_weights_that_differ_by_rounding_are_the_same_functional():
    weights = np.array([0.1, 0.2, 0.7])
    trace = fit(table(), functionals=F.quadratic_form(weights), draws=100)
    again = bc.derive(trace, F.quadratic_form(np.nextafter(weights, 1)))
    assert again["posterior"].equals(trace["posterior"])


def test_look_alikes_without_marks_go_by_the_users_names_or_are_refused():
    pair = LOOK_ALIKES["signs"]
    named = dict(zip(["sum", "spread"], pair, strict=True))
    by_name, by_order = (fit(table(p=4), functionals=one, draws=100) for one in (named, pair))
    for trace in (by_name, by_order):
        for draws in trace["posterior"].data_vars.values():
            del draws.attrs["weights"]
    assert bc.derive(by_name, named)["posterior"].equals(by_name["posterior"])
    with pytest.raises(ValueError, match="does not record which"):
        bc.derive(by_order, pair[1])


@pytest.mark.parametrize("builder", [bc.lda_model, bc.qda_model])
@pytest.mark.parametrize("functionals", [None, F.log_det()])
@pytest.mark.parametrize("classes", [list("wvu"), list("uw")])
def test_a_trace_whose_classes_were_selected_is_refused(builder, functionals, classes):
    model = builder(*class_table((40, 50, 60)))
    trace = bc.sample(model, 50, random_seed=1, functionals=functionals, progressbar=False)
    with pytest.raises(ValueError, match="classes were selected or reordered"):
        bc.summary(trace.sel(group=classes), F.log_det())


def test_a_trace_without_draws_says_so():
    with pytest.raises(ValueError, match="no draws"):
        bc.summary(fit(table(), draws=50).sel(draw=slice(900, None)), F.log_det())


def test_a_posterior_is_judged_by_the_rows_it_was_fitted_to():
    trace = fit(table())
    whole, cut = (bc.summary(one, F.log_det()) for one in (trace, trace.isel(row=slice(20))))
    assert cut["bvm_center"].equals(whole["bvm_center"])
    assert "heavy tails were not checked" in cut["reason"].item()
