"""The Student-t likelihood, against SciPy, quadrature, NUTS and published estimates."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import statsmodels.api as sm
import xarray as xr
from scipy import optimize, stats
from sklearn.base import clone
from support import (
    ENDS,
    Z_LIMIT,
    ar,
    assert_covers,
    assert_mean,
    assert_same_posterior,
    class_table,
    draw,
    empty_cells,
    heavy_tailed,
    log_density,
    plain_nuts,
    pressed_bound,
    short_chains,
    simulate,
    table,
)

import bayescov as bc
from bayescov import functionals as F
from bayescov.models.model import original_problem

pytestmark = [empty_cells, pytest.mark.filterwarnings("ignore:A few rows dominate")]

T = bc.StudentT()
CYCLE = [(0, 1), (1, 2), (2, 3), (3, 0)]


def t_table(n=60, p=3, nu=4, seed=0, gaps=0.0):
    data = heavy_tailed(table(n, p, seed), nu, seed)
    empty = np.random.default_rng([seed, 2]).random(data.shape) < gaps
    return data.mask(empty & ~empty.all(axis=1, keepdims=True))


def scipy_logpdf(rows, mean, covariance, nu):
    """Of each row, in the cells that it has."""
    scale = covariance * (nu - 2) / nu
    return np.array(
        [
            stats.multivariate_t(mean[seen], scale[np.ix_(seen, seen)], nu).logpdf(row[seen])
            for row, seen in zip(np.asarray(rows), ~np.isnan(np.asarray(rows)), strict=True)
        ]
    )


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_the_models_density_is_scipys(gaps):
    data, weights, mean = t_table(20, gaps=gaps), np.linspace(1, 3, 20), np.array([0.1, 0, -0.3])
    model = bc.covariance_model(data, bc.Jeffreys(), weights=weights, likelihood=T)
    counts = weights * weights.sum() / (weights @ weights)
    expected = counts @ scipy_logpdf(data, mean, ar(3), 5.5) + 2 * np.linalg.slogdet(ar(3))[1]
    found = log_density(model, precision=np.linalg.inv(ar(3)), mu=mean, nu=5.5)
    assert found == pytest.approx(expected + stats.gamma(2, loc=2, scale=10).logpdf(5.5))


def test_the_estimate_is_that_of_cov_trob():
    """From R's MASS, with ν = 5, on Brownlee's stack loss data."""
    data = sm.datasets.stackloss.load_pandas().data.iloc[:, [1, 2, 3, 0]]
    data = data.sample(frac=1, random_state=0)  # it is sorted
    model = bc.covariance_model(data, bc.Jeffreys(), likelihood=bc.StudentT(5))
    wanted = [F.coefficients(), *(F.covariance(j, j) for j in range(4))]
    centres = bc.summary(draw(model), wanted)["bvm_center"].to_numpy()
    np.testing.assert_allclose(centres[:4], [58.9518, 20.7882, 86.0529, 16.0697], atol=5e-5)
    np.testing.assert_allclose(centres[4:] * 3 / 5, [60.1830, 8.0628, 24.4216, 72.3824], atol=5e-5)


@short_chains
@pytest.mark.parametrize(("gaps", "nu"), [(0, None), (0.2, None), (0.2, 6)])
def test_the_overlay_is_the_normal_at_scipys_maximum(gaps, nu):
    """With complete rows the information is the expected one, which is only near the observed."""
    rows = t_table(1500, 2, gaps=gaps).to_numpy()
    patterns = [(seen, rows[(seen == ~np.isnan(rows)).all(axis=1)][:, seen]) for seen in SEEN]

    def loss(point):
        mean, (a, b, c), df = point[:2], point[2:5], nu or point[5]
        scale = np.array([[a, b], [b, c]]) * (df - 2) / df
        laws = (stats.multivariate_t(mean[s], scale[np.ix_(s, s)], df) for s, _ in patterns)
        total = sum(law.logpdf(own).sum() for law, (_, own) in zip(laws, patterns, strict=True))
        return -total - stats.gamma(2, loc=2, scale=10).logpdf(df)

    start = [0, 0, 1, 0.5, 1, 4][: 5 if nu else 6]
    best = optimize.minimize(loss, start, method="SLSQP", bounds=BOUNDS[: len(start)], tol=1e-12).x
    sd = np.sqrt(np.diag(np.linalg.inv(sm.tools.numdiff.approx_hess(best, loss))))
    model = bc.covariance_model(rows, bc.Jeffreys(), likelihood=bc.StudentT(nu))
    found = bc.summary(draw(model, draws=5), [F.coefficients(), F.covariance()])
    np.testing.assert_allclose(found["bvm_center"], best[:5], atol=1e-4)
    np.testing.assert_allclose(found["bvm_sd"], sd[:5], rtol=1e-3 if gaps else 0.06)


SEEN = np.array([[True, True], [True, False], [False, True]])
BOUNDS = [(-1, 1), (-1, 1), (0.7, 3), (0, 0.69), (0.7, 3), (2.5, 20)]


@pytest.mark.parametrize("weighted", [False, True])
def test_one_column_has_the_posterior_of_quadrature(weighted):
    x, weights = t_table(25, 1, nu=3).to_numpy().ravel(), 1 + weighted * np.arange(25)
    prior = bc.Wishart(b=4, scale=0.5)
    posterior = draw(bc.covariance_model(x, prior, 0, weights=weights, likelihood=T), draws=3000)
    omega, excess = np.meshgrid(np.geomspace(1e-3, 30, 300), np.geomspace(1e-3, 300, 300))
    rows = stats.t(2 + excess, scale=np.sqrt(excess / (2 + excess) / omega)).logpdf(
        x[:, None, None]
    )
    log = np.tensordot(weights * weights.sum() / (weights @ weights), rows, 1)
    log += stats.gamma(2, scale=1).logpdf(omega) + stats.gamma(2, scale=10).logpdf(excess)
    mass = np.exp(log - log.max()) * omega * excess
    found = posterior["posterior"]["precision"][..., 0, 0], posterior["posterior"]["nu"] - 2
    for draws, grid in zip(found, (omega, excess), strict=True):
        for power in (1, 2):
            assert_mean(np.log(draws) ** power, np.average(np.log(grid) ** power, weights=mass))


PRIORS = {
    "jeffreys": bc.Jeffreys(),
    "normal-wishart": bc.NormalWishart(loc=0.3, count=5),
    "band": bc.GWishart(1),
    "cycle": bc.GWishart(graph=CYCLE),
    "gaussian": bc.TruncatedGaussian(on="covariance"),
    "lkj": bc.LKJ(),
    "shrinkage": bc.Shrinkage(),
}


@pytest.mark.parametrize("name", PRIORS)
def test_a_move_of_the_precisions_size_is_weighed_by_the_models_own_priors(name):
    from bayescov.models.means.regression import PoolRegression
    from bayescov.sampling.chains import Chains
    from bayescov.sampling.cycle import priors_ratio

    model, rng, growth = (
        bc.covariance_model(t_table(200, 4), PRIORS[name], likelihood=T),
        np.random.default_rng(0),
        0.3,
    )
    problem, mu = original_problem(model), np.array([0.1, 0, -0.2, 0.3])
    sample, origins = problem.sample, problem.likelihood.origins
    sampler = Chains.of(problem, rng).samplers[0]
    state, mean = sampler.advance(rng, None, 1), PoolRegression.of(sample, problem.mean, origins, 0)
    scatter = problem.mean.scatter(sample).matrices[0]
    found = priors_ratio(sampler, state, scatter, mean, mu - origins, growth)

    def log_prior(one):
        values = {"precision": one.matrices.precision[0], "mu": mu, "nu": 5}
        if name == "shrinkage":
            values["spread"] = state.extras["posterior/spread"][0]
            values["log_scale"] = one.point.log_scales + np.log(problem.prior.sd)
        covariance = np.linalg.inv(values["precision"])
        return log_density(model, **values) - scipy_logpdf(t_table(200, 4), mu, covariance, 5).sum()

    free_entries = np.count_nonzero(np.triu(state.matrices.precision[0]))
    expected = log_prior(state.scaled(growth)) - log_prior(state) + free_entries * growth
    assert found == pytest.approx(expected, abs=1e-6)


def classes(gaps=0.0):
    X, y = class_table((70, 90), 4)
    X = heavy_tailed(X, 5)
    return X.mask(np.random.default_rng(0).random(X.shape) < gaps), y


MODELS = {
    "gaps, covariates": lambda: bc.covariance_model(
        t_table(80, gaps=0.15), bc.Wishart(), covariates=table(80, 1, 5), likelihood=T
    ),
    "lags, weights": lambda: bc.covariance_model(
        t_table(80), bc.Jeffreys(), lags=1, weights=np.linspace(1, 4, 80), likelihood=T
    ),
    "qda, band": lambda: bc.qda_model(*classes(), bc.GWishart(1), likelihood=T),
    "lda, lkj, given nu": lambda: bc.lda_model(
        *classes(0.1), bc.LKJ(), bc.NormalMean(), likelihood=bc.StudentT(5)
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("build", MODELS.values(), ids=MODELS)
def test_the_sampler_agrees_with_nuts(build):
    ours, theirs = draw(build()), plain_nuts(build(), target_accept=0.9)
    assert ours.attrs["sampler"].endswith("data augmentation")
    assert set(ours["posterior"]) == set(theirs["posterior"])
    assert_same_posterior(ours, theirs)
    centres = [bc.summary(trace, F.log_det())["bvm_center"] for trace in (ours, theirs)]
    np.testing.assert_allclose(*centres)


@pytest.mark.slow
@short_chains
@pytest.mark.parametrize("gaps", [False, True])
def test_ranks_of_the_truth_are_uniform(gaps):
    """Simulation-based calibration, at a false-alarm rate of 0.1%."""
    rng, prior, ranks = np.random.default_rng(0), bc.NormalWishart(4, ar(2), 1, 2), []
    for seed in range(300):
        omega, nu = stats.wishart(5, ar(2)).rvs(random_state=rng), 2 + rng.gamma(2, 10)
        sigma = np.linalg.inv(omega)
        mean = rng.multivariate_normal(np.ones(2), sigma / 2)
        rows = stats.multivariate_t(mean, sigma * (nu - 2) / nu, nu).rvs(40, random_state=rng)
        if gaps:
            rows[:4, 0] = rows[4:9, 1] = np.nan
        model = bc.covariance_model(rows, prior, likelihood=T)
        found = draw(model, seed, draws=196, chains=1)["posterior"].isel(draw=slice(3, None, 4))
        truths = {"precision": omega, "mu": mean, "nu": nu}
        below = [(found[name].values[0] < truth).sum(axis=0) for name, truth in truths.items()]
        ranks.append(np.hstack([np.ravel(one) for one in below]))
    tests = [stats.chisquare(np.bincount(own // 5, minlength=10)) for own in np.transpose(ranks)]
    assert min(test.pvalue for test in tests) > 0.001 / len(tests)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_loo_prefers_it_and_its_replicates_have_its_tails():
    data, traces = t_table(300), {}
    for name, likelihood in {"gaussian": None, "student": T}.items():
        model = bc.covariance_model(data, bc.Wishart(), likelihood=likelihood)
        traces[name] = pm.compute_log_likelihood(draw(model), model=model, progressbar=False)
    assert az.compare(traces).index[0] == "student"
    one = traces["student"]["posterior"].isel(chain=0, draw=0)
    given = one["mu"].values, np.linalg.inv(one["precision"].values), one["nu"].item()
    found = traces["student"]["log_likelihood"]["x"].values[0, 0]
    np.testing.assert_allclose(found, scipy_logpdf(data, *given))

    some = traces["student"].isel(draw=slice(20))
    new = pm.sample_posterior_predictive(some, model, random_seed=0, progressbar=False)
    post, nu = some["posterior"], some["posterior"]["nu"].values[..., None]
    offsets = new["posterior_predictive"]["x"].values - post["mu"].values[:, :, None]
    squares = np.vecdot(offsets @ post["precision"].values, offsets)
    assert (
        stats.kstest(stats.f(3, nu).cdf(squares * nu / (nu - 2) / 3).ravel(), "uniform")[1] > 1e-3
    )
    assert pm.sample_prior_predictive(5, model)["prior"]["nu"].min() > 2


@pressed_bound
@short_chains
@pytest.mark.parametrize("prior", PRIORS.values(), ids=PRIORS)
@pytest.mark.parametrize("builder", [bc.lda_model, bc.qda_model])
def test_every_prior_has_an_overlay_and_an_interval(prior, builder, tmp_path):
    X, y = class_table((300, 400), 4)
    trace = draw(
        builder(heavy_tailed(X - X.groupby(y).transform("mean"), 6), y, prior, likelihood=T),
        draws=100,
        chains=2,
    )
    trace.to_netcdf(tmp_path / "trace.nc")
    wanted = [F.correlation(0, 1), F.covariance(0, 0), F.mean_difference("u", "v")]
    found = bc.summary(xr.load_datatree(tmp_path / "trace.nc"), wanted, 0.95)
    assert trace["posterior"]["nu"].ndim == 2 + (builder is bc.qda_model)
    assert found["mean"].between(*found[ENDS].values.T).all()
    assert (found["sd"] / found["bvm_sd"]).between(0.7, 1.3).all()
    assert "StudentT" in repr(bc.describe(trace))


def test_units_origin_and_order_change_only_the_labels_of_the_answer():
    data, units = t_table(200, gaps=0.05), pd.Series({"a": 1e-6, "b": 1, "c": 1e8})
    moved = ((data + 1000) * units)[list("cab")]
    wanted = [F.correlation("a", "c"), F.partial_correlation("a", "b")]
    plain, other = (draw(bc.covariance_model(one, likelihood=T)) for one in (data, moved))
    first, second = (bc.summary(one, wanted, 0.95) for one in (plain, other))
    np.testing.assert_allclose(
        first[["bvm_center", "bvm_sd"]], second[["bvm_center", "bvm_sd"]], rtol=1e-4
    )
    errors = np.sqrt(first["sd"] ** 2 / first["ess_bulk"] + second["sd"] ** 2 / second["ess_bulk"])
    assert (abs(first["mean"] - second["mean"]) < Z_LIMIT * errors).all()


def test_gross_outliers_hardly_move_a_correlation():
    clean = simulate(500, ar(5))
    dirty = np.vstack([clean[10:], 30 * np.random.default_rng(1).normal(size=(10, 5))])
    found = bc.summary(draw(bc.covariance_model(dirty, likelihood=T)), F.correlation())
    expected = np.corrcoef(clean.T)[np.triu_indices(5, 1)]
    assert abs(np.corrcoef(dirty.T)[np.triu_indices(5, 1)] - expected).max() > 0.3
    np.testing.assert_allclose(found[["mean", "estimate"]].T, [expected] * 2, atol=0.05)


@short_chains
def test_gaussian_rows_lose_little_and_heavy_tails_call_for_it():
    def summary(rows, likelihood):
        trace = draw(bc.covariance_model(rows, bc.Jeffreys(), likelihood=likelihood), draws=300)
        return bc.summary(trace, [F.covariance(0, 0), F.correlation(0, 1)], 0.95)

    plain, robust = (np.ptp(summary(table(500, 10), one)[ENDS].values, axis=1) for one in (None, T))
    assert (robust < 1.05 * plain).all()
    assert summary(t_table(2000), None)["reason"].str.endswith("likelihood=StudentT()").all()
    assert not summary(t_table(2000), T)["reason"].str.contains("heavy tails").any()


@pytest.mark.slow
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_confidence_intervals_cover(gaps):
    def build(rng):
        return {"data": t_table(300, 4, seed=rng.integers(2**32), gaps=gaps), "likelihood": T}

    wanted = [F.covariance(0, 0), F.correlation(), F.partial_correlation(), F.log_det()]
    assert_covers(build, wanted, ar(4), 300)


def test_tails_too_heavy_for_a_variance_leave_only_correlations():
    cauchy = table(400) / abs(np.random.default_rng(1).normal(size=(400, 1)))
    trace = draw(bc.covariance_model(cauchy, likelihood=T))
    found = bc.summary(trace, [F.covariance(0, 0), F.log_det(), F.correlation(0, 1)], 0.95)
    assert found["reason"].str.contains("nu = 2").tolist() == [True, True, False]
    assert found["conf95_lb"].isna().tolist() == [True, True, False]
    assert found["conf95_lb"].iloc[2] < 0.5 < found["conf95_ub"].iloc[2]


def test_more_columns_than_rows_have_a_posterior_and_the_gaussian_estimate():
    rows = heavy_tailed(simulate(25, ar(30)), 4)
    trace = draw(bc.covariance_model(rows, bc.Wishart(), likelihood=T))
    found = bc.summary(trace, [F.covariance(0, 0), F.log_det()])
    assert found["bvm_center"].iloc[0] == pytest.approx(rows[:, 0].var())
    assert found["verdict"].iloc[1] == "undefined"
    assert trace["posterior"]["nu"].median() < 10


@pytest.mark.parametrize("nu", [None, 5])
def test_the_estimator_scores_rows_by_their_t_density(nu):
    train, test = t_table(400), t_table(300, seed=1, gaps=0.1)
    fitted = clone(bc.BayesianCovariance(likelihood=bc.StudentT(nu), random_state=0)).fit(train)
    expected = scipy_logpdf(test, fitted.location_, fitted.covariance_, fitted.nu_).mean()
    assert fitted.score(test) == pytest.approx(expected)
    assert fitted.score(test) > bc.BayesianCovariance(random_state=0).fit(train).score(test)
    assert fitted.nu_ == pytest.approx(nu or 4, abs=0 if nu else 1.5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bc.StudentT(2), "nu must be a finite number above 2"),
        (lambda: bc.covariance_model(table(), likelihood="t"), "likelihood must be"),
        (
            lambda: bc.covariance_model(bc.Moments.from_data(table()), likelihood=T),
            "needs the table's rows",
        ),
        (
            lambda: bc.covariance_model(t_table(gaps=0.1), lags=1, likelihood=T),
            "both lags= and empty",
        ),
        (
            lambda: bc.covariance_model(table().assign(rare=np.arange(60) % 20 == 0), likelihood=T),
            "'rare' has the same value",
        ),
        (
            lambda: bc.covariance_model(table().eval("total = a + b"), likelihood=T),
            "exact combinations",
        ),
        (lambda: bc.covariance_model(table().assign(k=1), likelihood=T), "'k' is constant"),
        (lambda: bc.covariance_model(table(3, 4), bc.Jeffreys(), likelihood=T), "improper"),
        (
            lambda: bc.log_evidence(bc.covariance_model(table(), bc.Wishart(), likelihood=T)),
            "no closed form",
        ),
    ],
)
def test_what_has_no_meaning_is_refused(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()
