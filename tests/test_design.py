"""Covariates, lags and weights, against least squares, statsmodels and NUTS."""

import os

import arviz as az
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pymc as pm
import pytest
import statsmodels.api as sm
import xarray as xr
from scipy import optimize, stats
from support import (
    ENDS,
    ar,
    assert_covers,
    assert_mean,
    assert_moments,
    assert_same_posterior,
    autoregression,
    class_table,
    draw,
    empty_cells,
    fit,
    log_density,
    plain_nuts,
    short_chains,
    simulate,
    table,
)

import bayescov as bc
from bayescov import functionals as F

pytestmark = empty_cells

RNG = np.random.default_rng(0)
Z = pd.DataFrame({"age": RNG.normal(40, 9, 100), "site": RNG.choice(["p", "q", "r"], 100)})
DUMMIES = pd.get_dummies(Z, drop_first=True, dtype=float)
X, Y = class_table()
X = X + np.outer(Z["age"], [0.1, 0, -0.05])
WEIGHTS = RNG.gamma(2, size=100)
HOLED = X.mask(RNG.random(X.shape) < 0.12)


def summarise(model, wanted, **options):
    return bc.summary(draw(model, **options), wanted, 0.95)


def test_covariates_reproduce_least_squares():
    trace = draw(bc.covariance_model(X, bc.Jeffreys(), covariates=Z), draws=2000)
    fits = [sm.OLS(X[name], sm.add_constant(DUMMIES)).fit() for name in X]
    rows, derived = bc.summary(trace, F.coefficients(), 0.95), bc.derive(trace, F.coefficients())
    draws = derived["posterior"]["coefficients"]
    assert draws["term"].values.tolist() == ["intercept", "age", "site=q", "site=r"]
    estimates, errors = (np.transpose([getattr(f, key) for f in fits]) for key in ("params", "bse"))
    np.testing.assert_allclose(rows["bvm_center"], estimates.ravel())
    np.testing.assert_allclose(rows[ENDS], np.stack([f.conf_int() for f in fits], 1).reshape(-1, 2))
    # Each is a t with m - p + 1 degrees of freedom, and Ω is a Wishart with m = 96.
    assert_moments(draws, estimates, errors**2 * 96 / 92)
    residuals = np.transpose([f.resid for f in fits])
    assert_mean(trace["posterior"]["precision"], 96 * np.linalg.inv(residuals.T @ residuals))


def test_class_differences_are_those_of_ancova_and_of_welch():
    wanted = F.mean_difference("u", "v")
    design = sm.add_constant(DUMMIES.assign(u=1.0 * (Y == "u")))
    even = X / np.where(Y == "v", 1.3, 1)[:, None]
    rows = summarise(bc.lda_model(even, Y, bc.Jeffreys(), covariates=Z), wanted)
    expected = [sm.OLS(even[name], design).fit().conf_int().loc["u"] for name in X]
    np.testing.assert_allclose(rows[ENDS], expected)
    rows = summarise(bc.qda_model(X, Y, bc.Jeffreys()), wanted)
    welch = stats.ttest_ind(X[Y == "u"], X[Y == "v"], equal_var=False).confidence_interval()
    np.testing.assert_allclose(rows[ENDS].T, welch)


def test_a_known_mean_leaves_no_intercept():
    rows = summarise(
        bc.covariance_model(X, bc.Jeffreys(), 2, covariates=Z["age"]), F.coefficients()
    )
    expected = np.linalg.lstsq(Z[["age"]], X - 2)[0].ravel()
    np.testing.assert_allclose(rows["bvm_center"], [2, 2, 2, *expected])


def test_uneven_spread_gets_whites_standard_error():
    z = np.random.default_rng(1).normal(size=2000)
    data = simulate(2000, np.eye(2)) * np.column_stack([abs(z), np.ones(2000)])
    rows = summarise(bc.covariance_model(data, covariates=z), F.coefficients())
    fits = (sm.OLS(data[:, j], sm.add_constant(z)) for j in range(2))
    expected = [
        f.fit(cov_type=kind).bse[1] for f, kind in zip(fits, ["HC1", "nonrobust"], strict=True)
    ]
    np.testing.assert_allclose(np.diff(rows[ENDS]).ravel()[2:] / 3.92, expected, rtol=0.01)


def assert_reproduces_statsmodels(series):
    """Returns the coefficients, and the residual variances with their usual divisor."""
    trace, theirs = (
        draw(bc.covariance_model(series, bc.Jeffreys(), lags=2)),
        sm.tsa.VAR(series).fit(2),
    )
    rows, p = bc.summary(trace, F.coefficients()), series.shape[1]
    np.testing.assert_allclose(rows["bvm_center"], np.ravel(theirs.params), rtol=1e-6)
    assert_mean(bc.derive(trace, {"b": F.coefficients()})["posterior"]["b"], theirs.params.values)
    assert_mean(trace["posterior"]["precision"], np.linalg.inv(theirs.sigma_u))
    variances = bc.summary(trace, [F.covariance(j, j) for j in range(p)])["bvm_center"]
    return rows["bvm_center"], variances * theirs.nobs / theirs.df_resid


def test_lags_reproduce_a_vector_autoregression():
    macro = sm.datasets.macrodata.load_pandas().data
    assert_reproduces_statsmodels(np.log(macro[["realgdp", "realcons", "realinv"]]))


@pytest.mark.skipif("CANADA_CSV" not in os.environ, reason="needs the Canada data of R's vars")
def test_lags_reproduce_the_figures_of_vars():
    series = pd.read_csv(os.environ["CANADA_CSV"]).drop(columns="time")
    coefficients, variances = assert_reproduces_statsmodels(series)
    assert coefficients["coefficients[e (lag 1), e]"] == pytest.approx(1.6378, abs=5e-5)
    np.testing.assert_allclose(variances, [0.13163, 0.42571, 0.60886, 0.07821], atol=5e-6)


def test_each_class_is_a_series_and_has_its_long_run_mean():
    first, second = autoregression(150, 0.6 * np.eye(2)), 3 + autoregression(150, -0.3 * ar(2), 1)
    interleaved = np.stack([first, second], axis=1).reshape(-1, 2)
    model = bc.qda_model(interleaved, ["a", "b"] * 150, bc.Jeffreys(), lags=1)
    rows = summarise(model, [F.mean_difference("a", "b"), F.coefficients()])
    fits = [sm.tsa.VAR(series).fit(1) for series in (first, second)]
    expected = [*(fits[0].mean() - fits[1].mean()), *np.ravel([f.params for f in fits])]
    np.testing.assert_allclose(rows["bvm_center"], expected)
    # The posterior sd is taken from draws, and the normal's from the gradient.
    np.testing.assert_allclose(rows["sd"], rows["bvm_sd"], rtol=0.1)


def series_log_likelihood(series, intercept, transition, covariance):
    """Of the seen cells after the first row, given it, from their joint normal law."""
    n, p = series[1:].shape
    inverse = np.linalg.inv(np.eye(n * p) - np.kron(np.eye(n, k=-1), transition.T))
    shifts = np.tile(intercept, (n, 1)) + np.outer(np.eye(n, 1), series[0] @ transition)
    joint, seen = (
        inverse @ np.kron(np.eye(n), covariance) @ inverse.T,
        ~np.isnan(series[1:].ravel()),
    )
    law = stats.multivariate_normal((inverse @ shifts.ravel())[seen], joint[seen][:, seen])
    return law.logpdf(series[1:].ravel()[seen])


def test_a_diary_with_gaps_has_its_exact_estimate_and_information():
    diary = autoregression(40, np.array([[0.5, 0.2], [0, 0.4]]))
    diary[[5, 6, 20]] = diary[[9, 10, 30], 0] = diary[[10, 21, 39], 1] = np.nan

    def loss(theta):
        root = np.array([[theta[6], 0], theta[7:]])
        return -series_log_likelihood(diary, theta[:2], theta[2:6].reshape(2, 2), root @ root.T)

    best = optimize.minimize(loss, [0, 0, 0, 0, 0, 0, 1, 0, 1], jac="3-point").x
    hessian = optimize.approx_fprime(best, lambda t: optimize.approx_fprime(t, loss, 1e-5), 1e-4)
    rows = summarise(bc.covariance_model(diary, bc.Jeffreys(), lags=1), F.coefficients())
    np.testing.assert_allclose(rows["bvm_center"], best[:6], atol=1e-4)
    np.testing.assert_allclose(rows["bvm_sd"] ** 2, np.diag(np.linalg.inv(hessian))[:6], rtol=5e-3)

    model, slopes = bc.covariance_model(diary, bc.Jeffreys(), 0, lags=1), ar(2, 0.2) / 2
    found = [
        log_density(model, precision=np.linalg.inv(ar(2)), slopes=s) for s in (slopes, -slopes)
    ]
    expected = [series_log_likelihood(diary, np.zeros(2), s, ar(2)) for s in (slopes, -slopes)]
    assert np.diff(found) == pytest.approx(np.diff(expected))


@pytest.mark.parametrize("data", [X, HOLED], ids=["complete", "holed"])
def test_equal_weights_change_nothing(data):
    plain, weighted = (draw(bc.lda_model(data, Y, weights=w)) for w in (None, np.full(100, 7)))
    assert weighted.equals(plain)


def test_weights_count_as_kishs_number_of_rows():
    n = WEIGHTS.sum() ** 2 / (WEIGHTS**2).sum()
    trace = draw(bc.covariance_model(X.assign(w=1e9 * WEIGHTS), bc.Jeffreys(), weights="w"))
    scatter = n * np.cov(X.T, aweights=WEIGHTS, ddof=0)
    assert_mean(trace["posterior"]["precision"], (n - 1) * np.linalg.inv(scatter))
    centre = np.average(X, axis=0, weights=WEIGHTS)
    assert_moments(trace["posterior"]["mu"], centre, np.diag(scatter) / (n - 5) / n)


@pytest.mark.parametrize("data", [X, HOLED], ids=["complete", "holed"])
def test_a_weight_of_zero_leaves_a_row_out(data):
    kept, wanted = np.arange(100) % 4 > 0, [F.log_det(), F.correlation(), F.coefficients()]
    weighted = summarise(bc.covariance_model(data, bc.Jeffreys(), weights=kept), wanted)
    dropped = summarise(bc.covariance_model(data[kept], bc.Jeffreys()), wanted)
    columns = ["bvm_center", "bvm_sd"]
    np.testing.assert_allclose(weighted[columns], dropped[columns], rtol=1e-4)


@short_chains
@pytest.mark.parametrize(
    "arguments",
    [
        {"data": X.join(Z), "covariates": ["age", "site"]},
        {"data": pl.from_pandas(X.join(Z)), "covariates": ["age", "site"]},
        {"data": pa.table(X.join(Z)), "covariates": ("age", "site")},
        {"data": X, "covariates": Z.astype({"site": pd.CategoricalDtype(list("pqrs"))})},
        {"data": X, "covariates": pl.from_pandas(Z).cast({"site": pl.Categorical})},
        {"data": X, "covariates": Z.to_dict("list")},
        {"data": X, "covariates": DUMMIES.to_numpy() * [1e9, 1, 1] + [5e10, 0, 0]},
        {"data": X.reindex(range(101)), "covariates": Z.reindex(range(101))},
    ],
)
def test_covariates_may_come_in_any_form(arguments):
    found = summarise(bc.covariance_model(**arguments), F.covariance(), draws=5)
    residuals = (
        X - sm.add_constant(DUMMIES).values @ np.linalg.lstsq(sm.add_constant(DUMMIES), X)[0]
    )
    np.testing.assert_allclose(
        found["bvm_center"], residuals.cov(ddof=0).values[np.triu_indices(3)]
    )


DATES = pd.date_range("2020-01-01", periods=100)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"covariates": Z.assign(months=12 * Z["age"])}, "'age', 'months' are collinear"),
        ({"covariates": Z.assign(one=1)}, "'one' is constant"),
        ({"covariates": Z.assign(site="p")}, "'site' is constant"),
        ({"covariates": Z.mask(np.eye(100, 2, dtype=bool))}, "'age' has 1 empty cells"),
        ({"covariates": Z[:99]}, "covariates has 99 rows, but the table has 100"),
        ({"covariates": Z[::-1]}, "covariates has the table's index in another order"),
        ({"data": X.set_index(DATES), "covariates": Z.set_index(DATES.shift(1))}, "not aligned"),
        ({"covariates": Z.assign(day=DATES)}, "'day' holds dates"),
        ({"covariates": Z.astype(str)}, "'age' holds numbers as text"),
        ({"covariates": Z.assign(id=[f"s{i}" for i in range(100)])}, "'id' has 100 levels"),
        ({"covariates": X[["a"]]}, "explain column 'a' exactly"),
        ({"covariates": ["agee"], "data": X.join(Z)}, "Did you mean 'age'"),
        ({"covariates": Z, "data": X.assign(c=X["c"][Z["site"] != "q"])}, "'site=q' .* column 'c'"),
        ({"weights": np.append(-1, WEIGHTS[1:])}, "weights is negative at position 0"),
        (
            {"weights": pd.Series(WEIGHTS).drop(3).reindex(X.index)},
            "empty or infinite at position 3",
        ),
        ({"weights": np.zeros(100)}, "weights is zero for every row"),
        ({"weights": pd.Series(WEIGHTS)[::-1]}, "weights has the table's index in another order"),
        ({"lags": 30}, "91 coefficients for each column, but there are only 70 rows"),
        ({"lags": -1}, "lags must be an integer"),
        ({"lags": 1, "data": X.set_index(DATES[::-1])}, "oldest first"),
        ({"lags": 1, "data": X.set_index(DATES[::-1].astype(str))}, "oldest first"),
        ({"lags": 1, "data": bc.Moments.from_data(X)}, "need the table's rows"),
    ],
)
def test_a_faulty_design_is_refused_by_name(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        bc.covariance_model(**{"data": X} | arguments)


def test_missed_days_draw_a_warning_and_weekends_and_months_none():
    for frequency in ("B", "MS", "W-WED", "h"):
        bc.covariance_model(X.set_index(pd.date_range("2020", periods=100, freq=frequency)), lags=1)
    with pytest.warns(UserWarning, match="evenly spaced.*asfreq"):
        bc.covariance_model(X.set_index(DATES)[np.arange(100) % 5 > 0], lags=1)


def test_what_has_no_meaning_with_a_design_is_refused():
    with pytest.raises(ValueError, match="'v' is constant within each class"):
        bc.lda_model(X, Y, covariates={"v": Y == "v"})
    model = bc.lda_model(X, Y, bc.Wishart(), covariates=Z)
    with pytest.raises(ValueError, match="mean_difference"):
        bc.sample(model, functionals=F.discriminant([0, 0, 0]))
    with pytest.raises(ValueError, match="az.loo"):
        bc.log_evidence(model)


EVERYTHING = {"covariates": Z, "lags": 1, "weights": WEIGHTS}
OF_THE_MEAN = [F.coefficients(), F.mean_difference("u", "v")]
WANTED = [*OF_THE_MEAN, F.regression("a"), F.partial_correlation("a", "b", given="c")]


@short_chains
@pytest.mark.parametrize(
    ("builder", "data", "prior"),
    [
        (bc.lda_model, X, bc.Shrinkage()),
        (bc.qda_model, X, bc.NormalWishart()),
        (bc.lda_model, HOLED, bc.TruncatedGaussian()),
        (bc.lda_model, X, bc.LKJ()),
        (bc.lda_model, X, bc.GWishart(2)),
    ],
)
def test_every_prior_gives_the_overlay_and_an_interval(builder, data, prior, tmp_path):
    trace = draw(builder(data, Y, prior, **EVERYTHING), draws=100, functionals=WANTED)
    trace.to_netcdf(tmp_path / "trace.nc")
    rows = bc.summary(xr.load_datatree(tmp_path / "trace.nc"), WANTED, 0.95)
    assert np.isfinite(rows[["mean", "bvm_sd", "ks"]]).all(axis=None)
    assert rows["bvm_center"].between(*rows[ENDS].values.T).mean() > 0.9
    assert np.median(abs(rows["mean"] - rows["bvm_center"]) / rows["bvm_sd"]) < 0.25


def test_new_functionals_are_plotted():
    trace = draw(bc.lda_model(X, Y, covariates=Z["age"]))
    assert len(bc.plot_bvm(trace, WANTED).data) == 15
    cells = bc.plot_matrix(trace, F.partial_correlation(given="b")).data.to_dataarray()[0, 0]
    assert np.argwhere(np.isfinite(cells.values)).tolist() == [[0, 2], [2, 0]]


def test_regression_and_given_match_least_squares():
    data = table(30, 5)
    trace, line = fit(data), sm.OLS(data["a"], sm.add_constant(data[["d", "b"]])).fit()
    np.testing.assert_allclose(
        bc.summary(trace, F.regression("a", on=["d", "b"]), 0.95)[ENDS], line.conf_int()[1:]
    )
    whole = bc.summary(trace, [F.partial_correlation(0, 1), F.correlation(0, 1)], 0.95)
    given = [F.partial_correlation(0, 1, given=columns) for columns in (["c", "d", "e"], [])]
    np.testing.assert_allclose(
        *(t.select_dtypes(float) for t in (bc.summary(trace, given, 0.95), whole)), rtol=1e-3
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
@pytest.mark.parametrize(
    ("builder", "data", "prior", "options"),
    [
        (bc.lda_model, X, bc.NormalWishart(loc=0, count=5), EVERYTHING),
        (bc.qda_model, X, bc.LKJ(), {"covariates": Z, "mean": bc.NormalMean(1, 3)}),
        (bc.lda_model, HOLED, bc.NormalWishart(loc=0, count=5), {"covariates": Z, "lags": 2}),
        (bc.lda_model, HOLED, bc.GWishart(1), {"covariates": Z, "mean": bc.NormalMean(1, 1)}),
        (bc.qda_model, HOLED, bc.Jeffreys(), {"weights": WEIGHTS}),
    ],
)
def test_direct_samplers_agree_with_nuts(builder, data, prior, options):
    model = builder(data.mask(np.eye(100, 3, dtype=bool) & (data is HOLED)), Y, prior, **options)
    ours, theirs = draw(model, draws=3000), plain_nuts(model, draws=1000)
    assert ours.attrs["sampler"] != "nuts"
    assert_same_posterior(ours, theirs)
    found = (bc.summary(trace, F.coefficients())["bvm_center"] for trace in (ours, theirs))
    np.testing.assert_allclose(*found)
    with model:
        few = pm.compute_log_likelihood(ours.isel(draw=slice(100)), progressbar=False)
        replicates = pm.sample_posterior_predictive(few, progressbar=False)
    assert np.isfinite(az.loo(few).elpd)
    assert np.isfinite(replicates["posterior_predictive"]["x"]).all()


@pytest.mark.slow
@pytest.mark.parametrize("p", [10, 40])
@pytest.mark.parametrize("kind", ["covariates", "lags"])
def test_intervals_cover(kind, p):
    slopes = np.cos(np.arange(5 * p)).reshape(5, p) if kind == "covariates" else 0.5 * np.eye(p)

    def build(rng):
        if kind == "lags":
            return {"data": autoregression(200, slopes, rng), "lags": 1}
        covariates = rng.normal(size=(200, 5))
        return {"data": covariates @ slopes + simulate(200, ar(p), rng), "covariates": covariates}

    wanted = [F.partial_correlation(), F.covariance(), F.coefficients()]
    truth = {"coefficients": np.append(np.zeros(p), slopes)}
    assert_covers(build, wanted, ar(p), 25, within=(0.93, 0.97), truths=truth)
