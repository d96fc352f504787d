"""The copula likelihood, against quadrature, NUTS, calibration and published estimates."""

import os
from pathlib import Path

import cloudpickle
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pymc as pm
import pytensor.tensor as pt
import pytest
import xarray as xr
from scipy import optimize, stats
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.tools.numdiff import approx_hess
from support import (
    ENDS,
    Z_LIMIT,
    ar,
    assert_covers,
    assert_mean,
    assert_same_law,
    assert_same_posterior,
    class_table,
    draw,
    empty_cells,
    plain_nuts,
    pressed_bound,
    short_chains,
    simulate,
    table,
)
from test_calibration import assert_uniform

import bayescov as bc
from bayescov import functionals as F

pytestmark = empty_cells

C = bc.Copula()
CUTS = [[0.6], [-0.2, 1.0], [0, 0.7, 1.3], [-1.3, -0.8, -0.2, 0.5]]
PAIRS = [F.correlation(), F.partial_correlation()]


def items(latent, gaps=0.0, seed=0):
    """Skewed items with two to five levels."""
    latent = pd.DataFrame(latent)
    data = latent.apply(lambda z: np.searchsorted(CUTS[latent.columns.get_loc(z.name) % 4], z))
    empty = np.random.default_rng([seed, 2]).random(data.shape) < gaps
    return data.mask(empty & ~empty.all(axis=1, keepdims=True))


def expand(counts):
    """The rows behind a contingency table, in its order."""
    return np.repeat(np.argwhere(np.ones_like(counts)), np.ravel(counts), axis=0)


def fit(data, prior=None, **options):
    return draw(bc.covariance_model(data, prior, likelihood=C), **options)


def correlations(trace):
    return bc.derive(trace, {"r": F.correlation()})["posterior"]["r"]


def test_two_binary_columns_have_the_posterior_of_quadrature():
    counts, eta = np.array([[50, 12], [20, 18]]), 3
    found = correlations(fit(expand(counts), bc.LKJ(eta), draws=1500))[..., 0]
    rho, cuts = np.linspace(-0.6, 0.95, 63), np.linspace(-0.5, 1.3, 37)
    grid, margins = np.stack(np.meshgrid(cuts, cuts, indexing="ij"), -1), stats.norm.cdf(cuts)
    both = np.array([stats.multivariate_normal(cov=ar(2, r)).cdf(grid) for r in rho])
    first, second = margins[:, None], margins
    cells = np.array([both, first - both, second - both, 1 - first - second + both]).clip(1e-300)
    mass = np.exp(np.tensordot(counts.ravel(), np.log(cells), 1)).sum(axis=(1, 2))
    mass *= (1 - rho**2) ** (eta - 1.5)  # the means' prior, N(m, 100 Σ), divides by √det
    for power in (1, 2):
        assert_mean(found**power, np.average(rho**power, weights=mass))


# Contingency tables of bfi's A1 and A2 (Revelle, Wilt and Rosenthal 2010) and of women_math
# (Fowlkes et al. 1988), with the polychoric correlations that R's psych gives them.
PUBLISHED = [
    (
        [
            [9, 9, 7, 73, 273, 440],
            [7, 25, 39, 152, 333, 163],
            [3, 19, 39, 104, 128, 56],
            [6, 21, 33, 97, 86, 49],
            [6, 26, 15, 46, 61, 38],
            [11, 13, 5, 7, 15, 22],
        ],
        -0.4211,
    ),
    ([[270, 312], [185, 423]], 0.2592),
    ([[300, 282], [436, 172]], -0.3255),
    ([[124, 319], [82, 665]], 0.3852),
    ([[210, 245], [526, 209]], -0.3956),
]


@pytest.mark.parametrize(("counts", "expected"), PUBLISHED)
def test_it_gives_the_polychoric_correlation(counts, expected):
    found = bc.summary(fit(expand(counts)), F.correlation()).iloc[0]
    assert abs(found["mean"] - expected) < found["sd"] / 2
    assert abs(found["bvm_center"] - expected) < found["sd"] / 5
    assert "serial" not in found["reason"]  # the rows are sorted, as they come from counts


FIGURES = {  # psych on complete rows; sbgcop; BGGM
    "bfi": (25, F.correlation, {"A1 A2": -0.4211, "A2 A3": 0.5730, "A3 A5": 0.5820}),
    "gss": (
        7,
        F.correlation,
        {"INCOME DEGREE": 0.486, "CHILDREN AGE": 0.595, "DEGREE PDEGREE": 0.462},
    ),
    "ptsd": (
        5,
        F.partial_correlation,
        {"B1 B2": 0.251, "B2 B3": 0.523, "B1 B4": 0.349, "B4 B5": 0.355},
    ),
}


@pytest.mark.skipif("ORDINAL_CSVS" not in os.environ, reason="needs a folder with R's data sets")
@pytest.mark.parametrize("name", FIGURES)
def test_whole_tables_give_the_figures_of_r(name):
    width, functional, figures = FIGURES[name]
    data = pd.read_csv(Path(os.environ["ORDINAL_CSVS"]) / f"{name}.csv").iloc[:, :width]
    trace = fit(data.dropna() if name == "bfi" else data)
    found = bc.summary(trace, [functional(*pair.split()) for pair in figures])
    assert (abs(found["mean"] - list(figures.values())) < found["sd"] / 2).all()


@short_chains
def test_the_overlay_is_the_normal_at_scipys_maximum():
    """With cells that are missing at random, and a tolerance for the simulated information."""
    data = items(simulate(3000, ar(3, 0.6))).iloc[:, 1:].to_numpy(float, copy=True)
    data[(data[:, 0] == 0) & (np.arange(3000) % 2 == 0), 1] = np.nan
    counts = pd.crosstab(data[:, 0], np.nan_to_num(data[:, 1], nan=4)).to_numpy()

    def loss(point):
        edges = (np.concatenate([[-9], own, [9]]) for own in (point[1:3], point[3:]))
        grid = np.stack(np.meshgrid(*edges, indexing="ij"), -1)
        cells = np.diff(np.diff(stats.multivariate_normal(cov=ar(2, point[0])).cdf(grid)), axis=0)
        return -(counts * np.log(np.column_stack([cells, cells.sum(axis=1)]))).sum()

    best = optimize.minimize(loss, [0.6, *CUTS[1], *CUTS[2]], method="Nelder-Mead", tol=1e-6).x
    sd = np.sqrt(np.linalg.inv(approx_hess(best, loss))[0, 0])
    found = bc.summary(fit(data, draws=5), F.correlation()).iloc[0]
    assert abs(found["bvm_center"] - best[0]) < sd / 4
    assert found["bvm_sd"] == pytest.approx(sd, rel=0.05)


def test_a_column_with_covariates_is_an_ordered_probit():
    covariates = table(800, 2, seed=1)
    latent = covariates @ [0.8, -0.3] + simulate(800, np.eye(1))[:, 0]
    levels = pd.Series(np.searchsorted(CUTS[3], latent), name="y")
    expected = OrderedModel(levels, covariates).fit(method="bfgs", disp=False)
    trace = draw(bc.covariance_model(levels, covariates=covariates, likelihood=C))
    found, errors = bc.summary(trace, F.coefficients()), expected.bse.to_numpy()[:2]
    np.testing.assert_allclose(found["bvm_center"], expected.params[:2], atol=0.05 * errors.min())
    np.testing.assert_allclose(found["mean"], expected.params[:2], atol=0.2 * errors.min())
    np.testing.assert_allclose(found[["sd", "bvm_sd"]].T, [errors, errors], rtol=0.08)


def classes(counts=(40, 60), p=3, gaps=0.0):
    X, y = class_table(counts, p)
    return items(X, gaps), y


MODELS = {
    "wishart": lambda: bc.covariance_model(items(table(40, 4), 0.1), bc.Wishart(), likelihood=C),
    "shrinkage": lambda: bc.covariance_model(
        items(table(50)).assign(c=table(50)["c"]), likelihood=C
    ),
    "graph, covariates": lambda: bc.lda_model(
        *classes(), bc.GWishart(1), covariates=table(100, 1, 5), likelihood=C
    ),
    "qda": lambda: bc.qda_model(*classes(gaps=0.1), bc.NormalWishart(), likelihood=C),
}


@pytest.mark.slow
@pytest.mark.parametrize("build", MODELS.values(), ids=MODELS)
def test_the_sampler_agrees_with_nuts(build):
    model = build()
    direct, nuts = draw(model, draws=2000), plain_nuts(model, target_accept=0.9)
    assert_same_posterior(direct, nuts)
    assert_same_law(correlations(direct), correlations(nuts))
    assert bc.summary(nuts, PAIRS)["bvm_center"].equals(bc.summary(direct, PAIRS)["bvm_center"])


@pytest.mark.slow
@short_chains
def test_ranks_of_the_truth_are_uniform():
    """With its wide prior on the means, LKJ(2.5) gives the correlations the prior LKJ(2)."""
    rng, ranks = np.random.default_rng(0), []
    for seed in range(300):
        covariance = stats.wishart(6, np.eye(3)).rvs(random_state=rng)  # has LKJ(2) correlations
        sds = np.sqrt(np.diag(covariance))
        latent = simulate(60, covariance, rng) / sds + rng.normal(0, 0.3, 3)
        data = items(latent, 0.1, seed).assign(last=latent[:, 2] ** 3).drop(columns=2)
        draws = correlations(fit(data, bc.LKJ(2.5), seed=rng, draws=49 * 3, chains=1))[0, ::3]
        ranks.append(((covariance / np.outer(sds, sds))[np.triu_indices(3, 1)] > draws).sum("draw"))
    assert_uniform(np.transpose(ranks))


@pytest.mark.slow
def test_confidence_intervals_cover():
    def build(rng):
        return {"data": items(simulate(300, ar(4), rng), 0.1, rng.integers(2**32)), "likelihood": C}

    assert_covers(build, PAIRS, ar(4), 150)


@short_chains
def test_a_monotone_change_of_a_column_changes_nothing():
    data = items(table(80, 4), 0.1).assign(e=table(80, 5)["e"])
    changed = data.assign(b=np.exp(3 * data["b"]), d=data["d"] ** 3 - 4, e=np.exp(5 * data["e"]))
    first, second = fit(data, draws=100), fit(changed, draws=100)
    for name in ("precision", "cut_points"):
        np.testing.assert_array_equal(first["posterior"][name], second["posterior"][name])
    pd.testing.assert_frame_equal(bc.summary(first, PAIRS), bc.summary(second, PAIRS))


def test_continuous_columns_lose_little_by_being_grouped():
    data = table(400)
    gaussian, copula = (
        bc.summary(draw(bc.covariance_model(rows, likelihood=family)), PAIRS)
        for rows, family in ((data, None), (np.exp(data), C))
    )
    assert (abs(copula["mean"] - gaussian["mean"]) < gaussian["sd"] / 2).all()
    np.testing.assert_allclose(copula[["sd", "bvm_sd"]], gaussian[["sd", "bvm_sd"]], rtol=0.08)


def test_the_cut_points_give_the_levels_shares():
    data = items(table(2000, 4))
    posterior = fit(data)["posterior"]
    assert posterior["cut"].values[:3].tolist() == ["a <= 0", "b <= 0", "b <= 1"]
    sd = np.sqrt(np.linalg.inv(posterior["precision"].values)[..., 3, 3])
    cuts = (posterior["cut_points"][..., -4:] - posterior["mu"].sel(feature="d")) / sd[..., None]
    shares = data["d"].value_counts(normalize=True).sort_index().cumsum()[:4]
    assert (
        abs(stats.norm.ppf(shares) - cuts.mean(["chain", "draw"])) < cuts.std(["chain", "draw"])
    ).all()


PRIORS = {
    "jeffreys": bc.Jeffreys(),
    "normal-wishart": bc.NormalWishart(),
    "band": bc.GWishart(1),
    "cycle": bc.GWishart(graph=[(0, 1), (1, 2), (2, 3), (3, 0)]),
    "gaussian": bc.TruncatedGaussian(),
    "lkj": bc.LKJ(),
    "shrinkage": bc.Shrinkage(),
}


@short_chains
@pressed_bound
@pytest.mark.parametrize("prior", PRIORS.values(), ids=PRIORS)
@pytest.mark.parametrize("builder", [bc.lda_model, bc.qda_model])
def test_every_prior_has_an_overlay_and_an_interval(prior, builder, tmp_path):
    model = builder(*classes((200, 300), 4, 0.05), prior, covariates=table(500, 1, 9), likelihood=C)
    draw(model, draws=40, chains=1).to_netcdf(tmp_path / "trace.nc")
    wanted = [F.correlation(0, 1), F.r_squared(2), F.coefficients()]
    wanted += [F.mean_difference("v", "u")] * (builder is bc.lda_model)
    found = bc.summary(xr.load_datatree(tmp_path / "trace.nc"), wanted)
    assert (abs(found["mean"] - found["bvm_center"]) < 1.5 * found["bvm_sd"]).all()
    assert found["bvm_center"].between(*found[["conf89_lb", "conf89_ub"]].values.T).all()


def test_shared_cut_points_let_classes_be_compared():
    y, first = np.repeat(["u", "v"], 1000), simulate(1000, ar(4, 0.6), 1)
    shifted, looser = (
        items(np.vstack([first, simulate(1000, own, 2, 0.6)]))
        for own in (ar(4, 0.6), 1.5 * ar(4, 0.2))
    )
    found = bc.summary(draw(bc.lda_model(shifted, y, likelihood=C)), F.mean_difference("v", "u"))
    assert (abs(found["mean"] - 0.6) < Z_LIMIT * found["sd"]).all()
    np.testing.assert_allclose(found["bvm_sd"], found["sd"], rtol=0.1)
    trace = draw(bc.qda_model(looser, y, likelihood=C), draws=500)
    assert trace["posterior"]["cut_points"].dims == ("chain", "draw", "cut")
    found = bc.summary(trace, F.difference(F.correlation(2, 3), "u", "v"))
    assert (abs(found["mean"] - 0.4) < Z_LIMIT * found["sd"]).all()
    with pytest.raises(ValueError, match="Fit lda_model"):
        bc.summary(trace, F.mean_difference("v", "u"))


@short_chains
@pytest.mark.parametrize("agreeing", [3500, 4000, 4500])
def test_strongly_related_binary_items_have_the_estimate_of_sheppards_formula(agreeing):
    """With even margins, ρ = -cos(π share), where the share of agreeing rows is binomial."""
    other, share = 5000 - agreeing, agreeing / 5000
    counts = np.array([[agreeing, other], [other, agreeing]]) // 2
    found = bc.summary(fit(expand(counts), draws=5), F.correlation()).iloc[0]
    sd = np.pi * np.sin(np.pi * share) * np.sqrt(share * (1 - share) / 5000)
    assert abs(found["bvm_center"] + np.cos(np.pi * share)) < sd / 4
    assert found["bvm_sd"] == pytest.approx(sd, rel=0.1)


def test_new_rows_must_keep_to_the_models_levels():
    data = items(table())
    with bc.covariance_model(data, likelihood=C):
        with pytest.raises(ValueError, match="'b' has values that the copula has no level for"):
            pm.set_data({"x_data": data.assign(b=data["b"] + 3)})
        pm.set_data({"x_data": data[:30]})


def ordered_tables():
    codes = items(table(50)).astype(int)
    names = np.array(["never", "often", "always"])[codes["b"]]
    order = ["never", "rarely", "often", "always"]  # nobody chose the second
    frame = codes.assign(b=pd.Categorical(names, order, ordered=True))
    polars = pl.DataFrame(
        {
            "a": codes["a"].values,
            "b": pl.Series(names, dtype=pl.Enum(order)),
            "c": codes["c"].values,
        }
    )
    arrow = pa.Table.from_pandas(frame)
    return codes, {
        "pandas": frame,
        "polars": polars,
        "arrow": arrow,
        "both": arrow.to_pandas(types_mapper=pd.ArrowDtype),
    }


@short_chains
@pytest.mark.parametrize("library", ["pandas", "polars", "arrow", "both"])
def test_ordered_categories_get_the_copula(library):
    codes, tables = ordered_tables()
    trace = draw(bc.covariance_model(tables[library]), draws=20)
    expected = fit(codes, draws=20)["posterior"]["precision"]
    np.testing.assert_array_equal(trace["posterior"]["precision"], expected)
    assert trace["posterior"]["cut"].values[1:3].tolist() == ["b <= never", "b <= often"]
    assert "'rarely'" in repr(bc.describe(trace))


@short_chains
def test_latent_cells_are_stored_only_if_asked_for():
    X, y = classes(gaps=0.1)
    X, y = X[::-1].reset_index(drop=True), y[::-1]
    assert "latent" not in draw(bc.qda_model(X, y, likelihood=C), draws=5)["posterior"]
    posterior = draw(bc.qda_model(X, y, likelihood=bc.Copula(keep_latent=True)), draws=20)[
        "posterior"
    ]
    levels = (posterior["latent"].sel(feature="b") > posterior["cut_points"][..., 1:3]).sum("cut")
    assert ((levels == X["b"].values) | X["b"].isna().values).all()


@pytest.mark.slow
def test_pymc_predicts_in_the_datas_own_levels():
    data = items(table(300), 0.05).assign(b=lambda d: 10 * d["b"] + 5, d=np.exp(table(300, 4)["d"]))
    model = cloudpickle.loads(cloudpickle.dumps(bc.covariance_model(data, likelihood=C)))
    trace = draw(model).isel(draw=slice(None, None, 20))
    options = {"model": model, "random_seed": 1, "progressbar": False}
    new = pm.sample_posterior_predictive(trace, **options)["posterior_predictive"]["x"]
    prior = pm.sample_prior_predictive(20, model=model, random_seed=1)["prior_predictive"]["x"]
    for name, column in data.items():
        assert all(np.isin(own.sel(feature=name), column).all() for own in (new, prior))
    tables = [pd.DataFrame(one) for one in new.values.reshape(-1, 300, 4)]
    for statistic in (
        lambda d: d.rank(pct=True).corr(),
        lambda d: (d > data.median().values).mean(),
    ):
        replicated = np.array([statistic(one) for one in tables])
        assert (
            abs(statistic(data).values - replicated.mean(0)) <= 2 * replicated.std(0) + 1e-9
        ).all()
    with pytest.raises(ValueError, match="no pointwise"):
        pm.compute_log_likelihood(trace, model=model, progressbar=False)


def test_more_columns_than_rows_have_a_posterior():
    found = bc.summary(fit(items(simulate(25, ar(30, 0.8)))), F.correlation(2, 3)).iloc[0]
    assert found["eti89_lb"] > 0
    assert "more rows than columns" in found["reason"]


@short_chains
def test_levels_that_never_meet_and_a_class_at_one_level_have_a_posterior():
    X = pd.DataFrame(expand([[60, 0], [25, 15]])).sample(frac=1, random_state=0)
    X[2] = np.r_[np.ones(10), items(table(90))["a"]]
    trace = draw(bc.lda_model(X, np.arange(100) < 10, likelihood=C))
    found = bc.summary(trace, [F.correlation(0, 1), F.mean_difference(True, False)], 0.95)
    assert found.iloc[[0, 3]]["eti95_lb"].min() > 0.3
    assert found[ENDS].iloc[0].isna().all()
    assert "levels never meet" in found["reason"].iloc[0]
    with pytest.raises(ValueError, match="3 is constant within each class"):
        bc.lda_model(np.c_[X, np.arange(100) < 10], np.arange(100) < 10, likelihood=C)


@short_chains
def test_few_levels_call_for_it_and_marks_are_still_noticed():
    data = items(table(200, 2)).assign(c=table(200)["c"], d=table(200, 4)["d"])
    wanted = [F.correlation("a", "b"), F.covariance("a", "a"), F.correlation("c", "d")]
    reasons = bc.summary(draw(bc.covariance_model(data)), wanted)["reason"]
    assert reasons.str.contains("likelihood=Copula").tolist() == [True, False, False]
    data.loc[:2, "b"] = -99
    with pytest.warns(UserWarning, match="'b' holds -99"):
        bc.covariance_model(data, likelihood=C)


def test_the_estimator_gives_the_latent_correlations():
    data = items(table(1500, 4), 0.1)
    fitted = bc.BayesianCovariance(likelihood=C, random_state=0).fit(data.assign(e=1))
    np.testing.assert_allclose(np.diag(fitted.covariance_), [1, 1, 1, 1, 0])
    np.testing.assert_allclose(fitted.covariance_[:4, :4], ar(4), atol=Z_LIMIT * 0.04)
    with pytest.raises(ValueError, match="no distance or density"):
        fitted.score(data.assign(e=1))


@short_chains
@pytest.mark.parametrize(
    "functional",
    [
        F.covariance(),
        F.precision(0, 1),
        F.log_det(),
        F.eigenvalue(1),
        F.regression(0),
        F.custom(pt.trace),
    ],
)
def test_what_depends_on_the_scales_is_refused(functional):
    model = bc.covariance_model(items(table()), likelihood=C)
    with pytest.raises(ValueError, match="depends on the columns' scales"):
        draw(model, functionals=functional)
    with pytest.raises(ValueError, match="depends on the columns' scales"):
        bc.summary(draw(model, draws=5), functional)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lags": 1}, "lags= or weights="),
        ({"weights": np.arange(60)}, "lags= or weights="),
        ({"mean": 0}, "Leave out mean="),
        ({"mean": bc.NormalMean()}, "Leave out mean="),
        ({"prior": bc.Jeffreys(), "data": items(table(20))}, "improper"),
        ({"data": items(table()).assign(c=2)}, "'c' is constant"),
        (
            {"data": items(table(), 0.1).assign(r=lambda d: -np.exp(d["b"]))},
            "'b', 'r', one repeats",
        ),
        (
            {"data": items(table()).assign(t=lambda d: d["a"] + d["c"])},
            "'a', 'c', 't', one repeats",
        ),
        ({"data": bc.Moments.from_data(table())}, "needs the table's rows"),
        (
            {"data": ordered_tables()[1]["pandas"], "likelihood": bc.StudentT()},
            "ordered categories",
        ),
        ({"data": items(table()).astype({"b": "category"})}, "marked as ordered"),
    ],
)
def test_what_has_no_meaning_is_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bc.covariance_model(**{"data": items(table()), "likelihood": C} | options)
