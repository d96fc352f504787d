"""Rows and models that the plain theory does not describe."""

import copy
import re

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats
from support import (
    ENDS,
    Z_LIMIT,
    ar,
    assert_covers,
    autoregression,
    draw,
    empty_cells,
    fit,
    plain_nuts,
    short_chains,
    simulate,
    table,
)

import bayescov as bc
from bayescov import functionals as F
from bayescov.data.intake import read_sample
from bayescov.diagnostics.reference import Reference
from bayescov.likelihoods.choice import likelihood_of
from bayescov.numerics.graph import Graph

ENTRIES = [F.correlation(), F.covariance(0, 0), F.log_det()]


def summarise(data, wanted=ENTRIES, prior=None, **options):
    return bc.summary(fit(data, prior, **options), wanted, 0.95)


def persistent(n, phi, seed=0):
    return autoregression(n, np.diag(phi), seed, np.eye(len(phi)))


def test_autocorrelation_widens_an_interval_by_bartletts_factor():
    phi = np.array([0.8, 0.8, 0.4, 0, -0.5])
    rows = summarise(persistent(5000, phi), F.correlation())
    products = np.outer(phi, phi)[np.triu_indices(5, 1)]
    widening = np.diff(rows[ENDS]).ravel() / (3.92 * rows["bvm_sd"])
    # 400 simulated tables give a width to 3.5%.
    np.testing.assert_allclose(widening, np.sqrt((1 + products) / (1 - products)), rtol=0.15)


def test_autocorrelated_rows_undercover_until_they_get_lags():
    rows = persistent(300, np.full(5, 0.8))
    found = summarise(rows, F.correlation())
    assert set(found["verdict"]) == {"undercovers"}
    assert found["reason"].str.contains("serial dependence widens .* lags=1").all()
    modelled = bc.summary(draw(bc.covariance_model(rows, lags=1)), F.correlation())
    assert set(modelled["verdict"]) == {"agrees"}


@pytest.mark.parametrize("order", ["shuffled", "sorted", "descending ties"])
def test_an_order_that_is_not_time_changes_nothing(order):
    rng = np.random.default_rng(0)
    rows = rng.permutation(autoregression(300, 0.8 * np.eye(4), 0, ar(4, 0.95)))
    if order == "descending ties":
        rows[:, 1] = rows[:, 1].round()
    if order != "shuffled":
        rows = rows[np.argsort(rows[:, 1] * (1 if order == "sorted" else -1), kind="stable")]
    found, plain = summarise(rows), summarise(bc.Moments.from_data(rows))
    np.testing.assert_allclose(found[ENDS], plain[ENDS])


def test_a_column_of_years_does_not_hide_autocorrelation():
    rows = np.column_stack([persistent(300, [0.8, 0.8]), np.arange(300) // 12])
    assert summarise(rows, F.correlation(0, 1))["verdict"].item() == "undercovers"


def test_a_persistent_common_factor_biases_the_log_determinant_only_once():
    rows = simulate(300, np.eye(10), 3) + persistent(300, [0.8])
    found, plain = (summarise(own, F.log_det()) for own in (rows, bc.Moments.from_data(rows)))
    assert found["estimate"].between(*plain[ENDS].values.T).all()


def test_rows_of_no_weight_show_no_dependence():
    rows = simulate(300, ar(3))
    rows[:60] = 8 + rows[:60].cumsum(axis=0)
    weighted = bc.summary(
        draw(bc.covariance_model(rows, weights=np.arange(300) >= 60)), ENTRIES, 0.95
    )
    np.testing.assert_allclose(weighted[ENDS], summarise(rows[60:])[ENDS])


def test_clustered_volatility_widens_a_variance_and_asks_for_no_lags():
    volatility = np.exp(persistent(3000, [0.98], 1) / 12)
    rows = simulate(3000, ar(3)) * volatility
    shuffled = np.random.default_rng(0).permutation(rows)
    timed, mixed = (summarise(own, F.covariance(0, 0)) for own in (rows, shuffled))
    assert np.diff(timed[ENDS]) > 2 * np.diff(mixed[ENDS])
    assert "clustered volatility" in timed["reason"].item()
    assert "lags" not in timed["reason"].item()


@pytest.mark.slow
@pytest.mark.parametrize("moving_average", [False, True])
@pytest.mark.parametrize("p", [5, 30])
def test_intervals_cover_under_serial_dependence(p, moving_average):
    phi = np.linspace(0.8, 0.3, p)

    def build(rng):
        noise = simulate(301, ar(p), rng)
        if moving_average:
            return {"data": noise[1:] + phi * noise[:-1]}
        return {"data": autoregression(300, np.diag(phi), rng)}

    gain = 1 + np.outer(phi, phi) if moving_average else 1 / (1 - np.outer(phi, phi))
    wanted = [F.correlation(), F.partial_correlation()]
    assert_covers(build, wanted, ar(p) * gain, 600 // p, within=(0.92, 0.98))


@empty_cells
@pytest.mark.parametrize("kind", ["walks", "prices", "totals", "tall", "gaps"])
def test_random_walks_are_a_misfit(kind):
    data = table(50_000 if kind == "tall" else 300, 4)
    steps = data[["a", "b"]]
    data[["a", "b"]] = (steps**2 if kind == "totals" else steps).cumsum()
    if kind == "prices":
        data[["a", "b"]] = 100 * np.exp(data[["a", "b"]] / 50)
    if kind == "gaps":
        data = data.mask(np.random.default_rng(0).random(data.shape) < 0.1)
    with pytest.warns(UserWarning, match="'a', 'b' wanders like a random walk|empty cells") as seen:
        rows = summarise(data, [F.correlation("a", "b"), F.log_det(), F.correlation("c", "d")])
    assert any("wanders" in str(one.message) for one in seen)
    assert (rows["verdict"] == "misfit").tolist() == [True, True, False]
    assert rows["conf95_lb"].isna().tolist() == [True, True, False]
    assert rows["reason"][:2].str.contains("lags=.* differences").all()


def test_random_walks_fit_with_lags():
    rows = bc.summary(draw(bc.covariance_model(table(300).cumsum(), lags=1)), F.correlation())
    assert set(rows["verdict"]) == {"agrees"}


@empty_cells
def test_one_empty_cell_leaves_heavy_tails_as_they_were():
    rows = stats.multivariate_t(shape=ar(4), df=5).rvs(1000, random_state=0)
    holed = rows.copy()
    holed[7, 1] = np.nan
    whole, found = (summarise(own, [*ENTRIES, F.precision(0, 0)]) for own in (rows, holed))
    assert set(whole["verdict"]) <= {"undercovers", "departs"}
    assert found["verdict"].tolist() == whole["verdict"].tolist()
    np.testing.assert_allclose(np.diff(found[ENDS]), np.diff(whole[ENDS]), rtol=0.01)


@empty_cells
def test_heavy_tails_are_found_with_no_complete_row():
    rows = stats.multivariate_t(shape=ar(4), df=9).rvs(20_000, random_state=0)
    rows[np.arange(20_000), np.arange(20_000) % 4] = np.nan
    found = summarise(rows, F.partial_correlation(0, 1), bc.Jeffreys())
    widening = np.diff(found[ENDS]).item() / (3.92 * found["bvm_sd"].item())
    assert widening == pytest.approx(np.sqrt(1 + 2 / (9 - 4)), rel=0.05)


@pytest.mark.parametrize("sd", [1.25, 3])
def test_a_lognormal_variance_is_as_wide_as_the_sandwich_and_as_its_reason(sd):
    column = np.random.default_rng(2).lognormal(0, sd, 5000)
    row = summarise(np.column_stack([column, simulate(5000, ar(2))]), F.covariance(0, 0)).iloc[0]
    error = np.std((column - column.mean()) ** 2) / np.sqrt(5000)
    assert row["conf95_ub"] > column.var() + 1.96 * error
    stated = float(re.search(r"widen the confidence interval (\S+) times", row["reason"])[1])
    assert stated > 3.9
    # A variance's interval is symmetric on the log scale, until it spans a factor of several.
    found = np.log(row["conf95_ub"] / row["conf95_lb"]) / (3.92 * np.sqrt(2 / 5000))
    assert found == pytest.approx(stated, rel=0.1)


@empty_cells
@pytest.mark.parametrize("form", ["rows", "moments", "gaps"])
def test_a_graph_that_lacks_a_strong_edge_is_a_misfit(form):
    omega = np.eye(4) - 0.3 * (np.eye(4, k=1) + np.eye(4, k=-1))
    omega[0, 2] = omega[2, 0] = -0.55
    data = pd.DataFrame(simulate(300, np.linalg.inv(omega)), columns=list("abcd"))
    data = {
        "rows": data,
        "moments": bc.Moments.from_data(data),
        "gaps": data.mask(np.random.default_rng(0).random(data.shape) < 0.1),
    }[form]
    wanted = [F.correlation("a", "c"), F.partial_correlation("a", "c"), F.correlation("a", "b")]
    rows = summarise(data, wanted, bc.GWishart(1))
    assert (rows["verdict"] == "misfit").tolist() == [True, True, False]
    assert rows["conf95_lb"].isna().tolist() == [True, True, False]
    assert rows["reason"][:2].str.contains("lacks an edge between 'a' and 'c'").all()


@pytest.mark.parametrize(("n", "p", "tail_dof"), [(30, 3, None), (40, 25, None), (200, 8, 4)])
@pytest.mark.filterwarnings("ignore:A few rows dominate")  # as t₄ rows now and then do
def test_a_true_graph_is_seldom_a_misfit(n, p, tail_dof):
    rng, graph, alarms = np.random.default_rng(0), Graph(ar(p) >= 0.5), 0
    for _ in range(600):
        scale = np.sqrt(rng.chisquare(tail_dof, (n, 1))) if tail_dof else 1
        likelihood = likelihood_of(*read_sample(simulate(n, ar(p), rng) / scale))
        alarms += any(Reference(likelihood, graph).missing_edges)
    assert alarms <= 0.02 * 600


def add_potential(model):
    with model:
        pm.Potential("pull", -50 * model["precision"][0, 1] ** 2)
    return model


def add_variable(model):
    with model:
        pm.Normal("other", model["mu"][0], 0.1, observed=3.0)
    return model


def add_deterministic(model):
    with model:
        pm.Deterministic("total", model["mu"].sum())
    return model


def replace_rows(model):
    pm.set_data({"x_data": table(80, 2, seed=4).to_numpy()}, model)
    return model


@pytest.mark.slow
@short_chains
@pytest.mark.parametrize(
    ("change", "sampler", "withheld"),
    [
        (add_potential, plain_nuts, True),
        (lambda model: add_potential(model.copy()), draw, True),
        (add_variable, draw, True),
        (lambda model: pm.do(model, {"mu": np.ones(2)}), plain_nuts, True),
        (lambda model: add_deterministic(replace_rows(model)), draw, False),
    ],
)
def test_a_changed_model_has_no_reference(change, sampler, withheld):
    trace = sampler(change(bc.covariance_model(table(p=2), bc.Jeffreys())))
    rows = bc.summary(bc.derive(trace, ENTRIES), ENTRIES, 0.95)
    assert (rows[["bvm_center", "bvm_sd", "ks", "estimate", *ENDS]].isna() == withheld).all(
        axis=None
    )
    assert (rows["reason"].str.contains("the model was changed") == withheld).all()
    assert np.isfinite(rows["mean"]).all()
    bc.plot_bvm(trace, ENTRIES)


def test_a_models_record_follows_its_changes():
    models = [
        change(bc.covariance_model(table(p=2)))
        for change in (add_potential, add_variable, add_deterministic, replace_rows)
    ]
    assert bc.describe(add_potential(copy.deepcopy(models[-1]))).changed
    assert [bc.describe(model).changed for model in models] == [True, True, False, False]


def total_partial(omega):
    scale = pt.sqrt(pt.diag(omega))
    return abs(pt.triu(omega / pt.outer(scale, scale), 1)).sum()


@short_chains
@pytest.mark.parametrize(
    ("kinked", "p"),
    [
        (F.custom(total_partial, "precision"), 25),
        (F.custom(lambda s: pt.sqrt(s[0, 1] ** 2 * s[2, 3] ** 2) + s[0, 0]), 4),
        (F.custom(lambda s: pt.diag(s).max()), 10),
    ],
)
def test_a_kink_gets_an_interval_that_covers_or_none(kinked, p):
    truth, misses, tables = ar(p, 0.5 * (p > 4)), 0, 8
    for seed in range(tables):
        trace = fit(simulate(300, truth, seed), bc.Jeffreys(), draws=4)
        row = bc.summary(trace, kinked, 0.95, truth).iloc[0]
        misses += row["conf95_lb"] > row["truth"] or row["conf95_ub"] < row["truth"]
        assert "kink" in row["reason"] or np.isfinite(row["conf95_lb"])
    assert misses <= 0.05 * tables + Z_LIMIT * np.sqrt(0.05 * 0.95 * tables) / 2


def test_a_kink_out_of_reach_keeps_its_interval():
    rows = summarise(table(300), [F.custom(lambda s: abs(s[0, 1])), F.covariance(0, 1)])
    np.testing.assert_allclose(*rows[ENDS].values, atol=0.08 * np.ptp(rows[ENDS].values))
