"""Which prior a model gets by default, and that its answers do not jump where that changes."""

import numpy as np
import pytest
from scipy import signal, stats
from support import (
    Z_LIMIT,
    ar,
    class_table,
    fit,
    log_density,
    mean_and_error,
    short_chains,
    simulate,
    table,
)

import bayescov as bc
from bayescov import functionals as F

WIDE = "Wishart matched to the variances"


def label(model):
    return bc.describe(model).label


@pytest.mark.parametrize(
    ("n", "p", "expected"),
    [
        (5, 3, "Wishart(b=3)"),
        (6, 3, "Shrinkage()"),
        (72, 3, "Shrinkage()"),
        (73, 3, "Jeffreys()"),
        (20, 300, "Shrinkage()"),
        (20, 301, WIDE),
    ],
)
def test_the_default_follows_the_shape_of_the_table(n, p, expected):
    assert label(bc.covariance_model(simulate(n, ar(p)))) == expected


def test_the_default_for_classes_and_dependent_columns():
    assert label(bc.covariance_model(table(500).eval("d = a + b"))) == "Shrinkage()"
    small = class_table((3, 60))
    assert label(bc.lda_model(*small)) == "Shrinkage()"
    assert label(bc.qda_model(*small)) == "NormalWishart(b=3)"
    assert label(bc.qda_model(*small, mean=0)) == "Wishart(b=3)"
    assert label(bc.qda_model(*class_table((80, 80)))) == "Jeffreys()"
    assert label(bc.covariance_model(table(500), bc.Shrinkage())) == "Shrinkage()"


def inflations(X, columns=3, draws=400):
    """Some variances' posterior means over the sample's, and the Monte Carlo errors of those."""
    wanted = {str(j): F.covariance(j, j) for j in range(columns)}
    posterior = fit(X, functionals=wanted, draws=draws, chains=2)["posterior"]
    values = np.stack([posterior[name] for name in wanted], axis=-1)
    return mean_and_error(values / X[:, :columns].var(axis=0, ddof=1))


def assert_no_jump(before, after, n):
    """Beyond what the sample variance itself did, by more than its standard error."""
    (first, first_error), (second, second_error) = before, after
    allowed = np.sqrt(2 / (n - 1)) + Z_LIMIT * np.hypot(first_error, second_error)
    assert np.all(abs(second - first) <= allowed), (n, first, second)


@short_chains
@pytest.mark.parametrize(
    ("p", "sizes"),
    [(4, range(2, 14)), (4, range(126, 133)), (12, range(6, 32)), (30, range(15, 40))],
)
@pytest.mark.parametrize("rho", [0, 0.9])
def test_one_more_row_moves_no_variance_by_more_than_its_sampling_error(p, sizes, rho):
    X = simulate(max(sizes), ar(p, rho))
    found = [inflations(X[:n]) for n in sizes]
    for n, before, after in zip(sizes, found, found[1:], strict=False):
        assert_no_jump(before, after, n)


@pytest.mark.slow
@short_chains
@pytest.mark.parametrize("n", [150, 305, 900])
def test_one_more_column_moves_no_variance_where_the_table_becomes_wide(n):
    X = simulate(n, ar(301))
    assert_no_jump(inflations(X[:, :300], draws=200), inflations(X), n)


def test_a_wide_table_has_each_classs_own_variances_as_posterior_means():
    X, y = simulate(300, ar(301)) * np.repeat([[1], [10]], 150, axis=0), np.repeat([0, 1], 150)
    model = bc.qda_model(X, y)
    trace = bc.sample(model, random_seed=1, functionals={"v": F.covariance(7, 7)})
    found, error = mean_and_error(trace["posterior"]["v"])
    assert np.all(abs(found - [X[y == k, 7].var(ddof=1) for k in (0, 1)]) <= Z_LIMIT * error)


def test_the_wide_default_is_the_wishart_that_it_describes():
    X = simulate(40, ar(301))
    model = bc.covariance_model(X, mean=0)
    prior = bc.describe(model).prior
    np.testing.assert_allclose(1 / np.array(prior["scale"]), (prior["b"] - 2) * (X**2).mean(axis=0))
    named = bc.covariance_model(X, bc.Wishart(prior["b"], prior["scale"]), mean=0)
    assert bc.log_evidence(model) == pytest.approx(bc.log_evidence(named))
    expected = stats.wishart(300 + prior["b"], np.diag(prior["scale"])).logpdf(np.eye(301))
    expected += stats.norm.logpdf(X).sum()
    assert log_density(model, precision=np.eye(301)) == pytest.approx(expected)


def test_a_wide_table_keeps_its_strong_correlations():
    n, truth = 400, 0.8 + 0.2 * np.eye(301)
    X = simulate(n, truth)
    row = bc.summary(fit(X, functionals=F.correlation(0, 1)), F.correlation(0, 1)).iloc[0]
    assert abs(row["mean"] - row["bvm_center"]) < row["bvm_sd"]


def with_dependent_rows(kind):
    """Rows of independent standard normal columns, less informative than their number says."""
    rng = np.random.default_rng(0)
    wide, tall = rng.normal(size=(24, 40)), rng.normal(size=(60, 40))
    confounds = np.linalg.qr(rng.normal(size=(60, 30))).Q
    return {
        "one repeat": np.vstack([wide, wide[:1]]),
        "rounded repeat": np.vstack([wide, wide[:1].round(2)]),
        "detrended": signal.detrend(wide, axis=0),
        "bootstrap": tall[rng.integers(45, size=45)],
        "confounds removed": (tall - confounds @ confounds.T @ tall) * np.sqrt(2),
    }[kind]


@pytest.mark.parametrize(
    "kind", ["one repeat", "rounded repeat", "detrended", "bootstrap", "confounds removed"]
)
def test_dependent_rows_are_named_and_do_not_collapse_the_spectrum(kind):
    X = with_dependent_rows(kind)
    with pytest.warns(UserWarning, match="rows, .* are combinations of the others"):
        assert label(bc.covariance_model(X)) == WIDE
    with pytest.raises(ValueError, match="Drop the repeats"):
        bc.covariance_model(X, bc.Shrinkage())
    spectrum = np.linalg.eigvalsh(bc.BayesianCovariance(random_state=0).fit(X).covariance_)
    assert 0.2 < spectrum[0] < spectrum[-1] < 4


def test_dependent_columns_are_not_taken_for_dependent_rows():
    data, wide = table(14, 10), simulate(12, ar(30))
    shares = np.exp(table(40, 10)).pipe(lambda part: part.div(part.sum(axis=1), axis=0))
    factors = simulate(30, np.eye(3)) @ simulate(3, np.eye(60), seed=1)
    for X in (
        data.eval("s = a + b").eval("t = c + d"),
        shares,
        np.hstack([wide, wide[:, :2]]),
        factors + 1e-3 * simulate(30, np.eye(60), seed=2),
    ):
        assert label(bc.covariance_model(X)) == "Shrinkage()"


def test_a_wide_table_is_told_not_to_report_its_precision():
    trace = fit(simulate(50, np.eye(301)), functionals=F.precision(0, 0))
    assert (
        "fit again with prior=Shrinkage()" in bc.summary(trace, F.precision(0, 0))["reason"].item()
    )
