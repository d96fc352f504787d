import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import optimize, special, stats
from support import (
    ENDS,
    Z_LIMIT,
    ar,
    assert_covers,
    assert_moments,
    assert_same_law,
    assert_same_posterior,
    class_table,
    empty_cells,
    fit,
    log_density,
    plain_nuts,
    pressed_bound,
    short_chains,
    simulate,
    table,
)

import bayescov as bc
from bayescov import functionals as F

pytestmark = empty_cells

CYCLE = [(0, 1), (1, 2), (2, 3), (3, 0)]


def emptied(rows, rng, high=0.5, low=0.076):
    """Cells go missing where the first column, which never does, is high."""
    rows = np.asarray(rows)
    chance = np.where(rows[:, :1] > 0.4, high, low)
    return (rng.random(rows.shape) < chance) & (np.arange(rows.shape[1]) > 0)


def with_gaps(data):
    return data.mask(emptied(data, np.random.default_rng(0)))


def log_likelihood(X, means, covariances):
    """Of the observed cells, with a mean and a covariance for each row."""
    total = 0
    for x, mean, covariance in zip(np.asarray(X), means, covariances, strict=True):
        seen = ~np.isnan(x)
        block, offset = covariance[np.ix_(seen, seen)], (x - mean)[seen]
        total -= np.linalg.slogdet(2 * np.pi * block)[1] + offset @ np.linalg.solve(block, offset)
    return total / 2


@pytest.mark.filterwarnings("default:The table has")
def test_the_number_of_empty_cells_is_reported():
    data = table().mask(np.eye(60, 3, dtype=bool) | np.eye(60, 3, k=-5, dtype=bool))
    with pytest.warns(UserWarning, match="6 empty cells .*2 in 'a', 2 in 'b', 2 in 'c'"):
        bc.covariance_model(data)


def test_the_model_has_the_observed_data_likelihood():
    X, y = class_table((8, 9))
    X, means = with_gaps(X), np.array([[0.0, 0, 0], [1, 0, -1]])
    covariances, codes = np.array([ar(3, 0.2), 2 * ar(3, 0.7)]), (y == "v").astype(int)
    for builder, used in ((bc.qda_model, covariances), (bc.lda_model, covariances[[1]])):
        expected = log_likelihood(X, means[codes], used[codes % len(used)])
        expected += sum(stats.wishart(5, np.eye(3)).logpdf(np.linalg.inv(c)) for c in used)
        model = builder(X, y, bc.Wishart(scale=1), mean=means)
        assert log_density(model, precision=np.linalg.inv(used).squeeze()) == pytest.approx(
            expected
        )


def test_a_monotone_pattern_has_its_closed_form_posterior():
    # Under Jeffreys' prior the first variance and the regression on it are independent.
    X = simulate(40, ar(2))
    X[X[:, 0] > 0.3, 1] = np.nan
    both = X[~np.isnan(X[:, 1])]
    omega = fit(X, bc.Jeffreys(), mean=0, draws=4000)["posterior"]["precision"].values
    assert_moments(
        omega[..., 1, 1] * np.linalg.lstsq(both[:, :1], both[:, 1])[1], len(both), 2 * len(both)
    )
    assert_moments((X[:, 0] ** 2).sum() / np.linalg.inv(omega)[..., 0, 0], 39, 2 * 39)


@pytest.mark.parametrize("bandwidth", [1, 2])
def test_the_normal_is_at_the_maximum_with_the_observed_information(bandwidth, tmp_path):
    X, y = class_table((30, 30))
    X, codes, z = with_gaps(X), (y == "v").astype(int), np.array([1.0, 0, 2])
    rows, cols = np.nonzero(np.tri(3) - np.tri(3, k=-bandwidth - 1))

    def unpack(theta):
        omega = np.zeros((3, 3))
        omega[rows, cols] = omega[cols, rows] = theta[6:]
        return theta[:6].reshape(2, 3), omega

    def loss(theta):
        means, omega = unpack(theta)
        if np.linalg.eigvalsh(omega)[0] <= 0:
            return 1e4
        return -log_likelihood(X, means[codes], [np.linalg.inv(omega)] * 60)

    def values(theta):
        means, omega = unpack(theta)
        a, b = z - means
        return np.array(
            [
                b @ omega @ b - a @ omega @ a,
                *np.linalg.inv(omega)[0, ::2],
                -np.log(np.linalg.det(omega)),
            ]
        )

    start = np.append(np.zeros(6), 0.5 * (rows == cols))
    best = optimize.minimize(loss, start, method="BFGS", jac="3-point").x
    hessian = optimize.approx_fprime(best, lambda t: optimize.approx_fprime(t, loss, 1e-5), 1e-4)
    slopes = optimize.approx_fprime(best, values, 1e-7)
    expected = np.sqrt(np.diag(slopes @ np.linalg.solve(hessian, slopes.T)))

    bc.sample(bc.lda_model(X, y, bc.GWishart(bandwidth)), 500, random_seed=1).to_netcdf(
        tmp_path / "a.nc"
    )
    wanted = [F.discriminant(z), F.covariance(0, 0), F.covariance(0, 2), F.log_det()]
    found = bc.summary(xr.load_datatree(tmp_path / "a.nc"), wanted)
    np.testing.assert_allclose(found["bvm_center"], values(best), atol=1e-4)
    np.testing.assert_allclose(found["bvm_sd"], expected, rtol=2e-3)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
@pytest.mark.parametrize(
    ("builder", "prior", "mean"),
    [
        (None, None, None),
        (None, bc.GWishart(graph=CYCLE), None),
        (bc.lda_model, bc.TruncatedGaussian(bound=10), bc.NormalMean()),
        (bc.qda_model, bc.GWishart(1), None),
        (None, bc.LKJ(), None),
    ],
)
def test_augmentation_agrees_with_nuts(builder, prior, mean):
    X, y = class_table(p=4)
    X = with_gaps(X)
    model = builder(X, y, prior, mean) if builder else bc.covariance_model(X, prior, mean)
    ours, theirs = bc.sample(model, 3000, random_seed=1, progressbar=False), plain_nuts(model)
    assert ours.attrs["sampler"].endswith("with data augmentation")
    assert_same_posterior(ours, theirs)
    np.testing.assert_allclose(*(bc.summary(t, F.log_det())["bvm_sd"] for t in (ours, theirs)))
    with model:
        pm.compute_log_likelihood(ours, progressbar=False)
        replicates = pm.sample_posterior_predictive(ours, progressbar=False)
    assert np.isfinite(az.loo(ours).elpd)
    assert np.isfinite(replicates["posterior_predictive"]["x"]).all()


def test_intervals_cover_where_dropping_rows_fails():
    def study(missing, draws):
        rows = bc.coverage(
            [F.covariance(0, 0), F.covariance(1, 2), F.partial_correlation(1, 2), F.log_det()],
            covariance=ar(10), n=500, missing=missing, replicates=100, draws=draws,
            random_seed=0, n_jobs=1, progressbar=False,
        )  # fmt: skip
        return rows.loc[rows["interval"] == "confidence", "coverage"]

    assert study(emptied, 1).min() > 0.95 - Z_LIMIT * np.sqrt(0.95 * 0.05 / 100)
    assert study(lambda *draw: emptied(*draw).any(axis=1), 1).min() < 0.3


def test_units_and_origin_change_nothing():
    data = with_gaps(table(200))
    plain, moved = (
        bc.summary(fit(d), F.partial_correlation())
        for d in (data, data * [1e-9, 1, 1e6] + [0, 1e6, 0])
    )
    pd.testing.assert_frame_equal(plain, moved, rtol=1e-4)


@pytest.mark.filterwarnings("ignore:The chains mixed poorly")
@pytest.mark.parametrize("data", [table(8, 12), table(100).eval("d = a + b")])
def test_singular_tables_with_gaps_are_sampled_and_flagged(data):
    trace = fit(data.mask(np.eye(*data.shape, dtype=bool)), draws=300)
    row = bc.summary(trace, F.log_det()).iloc[0]
    assert trace.attrs["prior"].startswith("Shrinkage")
    assert np.isfinite(row["mean"])
    assert np.isnan(row["bvm_sd"])


def test_what_was_never_seen_is_named():
    X, y = class_table()
    with pytest.raises(ValueError, match=r"improper: the columns \('a', 'c'\) are never observed"):
        bc.covariance_model(X.assign(a=X.a[:50], c=X.c[50:]), bc.Jeffreys())
    with pytest.raises(ValueError, match="'b' has no values in class 'u'"):
        bc.lda_model(X.assign(b=X.b[40:]), y)
    with pytest.raises(ValueError, match="'k' is constant"):
        bc.covariance_model(with_gaps(X.assign(k=0.1)))
    with pytest.raises(ValueError, match="az.loo"):
        bc.log_evidence(bc.covariance_model(with_gaps(X), bc.Wishart()))


@pressed_bound
def test_a_metropolis_step_under_augmentation_matches_importance_sampling():
    rng, X = np.random.default_rng(0), simulate(14, ar(2) / 4)
    X[:4, 0] = X[4:7, 1] = np.nan
    noise = rng.standard_normal((3_000_000, 2, 2))
    omega = (noise + noise.mT) / 2
    half, gap = (
        np.trace(omega, axis1=1, axis2=2) / 2,
        np.hypot(omega[:, 0, 0] / 2 - omega[:, 1, 1] / 2, omega[:, 0, 1]),
    )
    omega = omega[(half - gap >= 1 / 3) & (half + gap < 3)]
    variances = np.diagonal(np.linalg.inv(omega), axis1=1, axis2=2)
    log = 7 * np.linalg.slogdet(omega)[1] - np.tensordot(omega, X[7:].T @ X[7:])
    for j, seen in ((1, X[:4, 1]), (0, X[4:7, 0])):
        log -= len(seen) * np.log(variances[:, j]) + seen @ seen / variances[:, j]
    resampled = omega[rng.choice(len(omega), 4000, p=special.softmax(log / 2))]
    trace = fit(X, bc.TruncatedGaussian(1.5), 0)
    assert trace.attrs["sampler"] == "wishart-proposal with data augmentation"
    assert_same_law(trace["posterior"]["precision"], resampled[None])


@pytest.mark.parametrize(("n", "seen"), [(300, 20), (40_000, 20_000)])
def test_a_short_history_has_the_pivot_of_its_own_regression(n, seen):
    X = simulate(n, ar(4))
    X[:-seen, 3] = np.nan
    design = np.column_stack([np.ones(seen), X[-seen:, :3]])
    squares = np.linalg.lstsq(design, X[-seen:, 3])[1]
    expected = stats.chi2(seen - 4).ppf([0.025, 0.975]) / squares
    trace = fit(X, bc.Jeffreys())
    found = bc.summary(trace, F.precision(3, 3), 0.95)[ENDS].to_numpy()[0]
    # A correction from 400 simulated tables can move an end by a few hundredths of the width.
    np.testing.assert_allclose(found, expected, atol=0.05 * np.ptp(expected))
    # The draws are independent, and ω_33 times the residual sum of squares is χ².
    assert_moments(trace["posterior"]["precision"][..., 3, 3] * squares, seen - 1, 2 * (seen - 1))


def test_tiers_of_histories_agree_with_filling_every_cell():
    X, rng = simulate(120, ar(5)), np.random.default_rng(0)
    X[:80, 1] = X[:45, 3] = X[100:, 4] = X[rng.random(X.shape) < 0.05] = np.nan
    # The G-Wishart on the complete graph is the same prior, and its chain fills every cell.
    tiered, filled = (fit(X, prior) for prior in (bc.Wishart(scale=1), bc.GWishart(4, scale=1)))
    assert tiered.attrs["thinning"] == 1
    assert_same_posterior(tiered, filled)


def test_a_column_in_only_the_last_rows_converges_under_defaults():
    X = simulate(1000, ar(4))
    X[:-50, 3] = np.nan
    rows = bc.summary(fit(X), [F.covariance(), F.precision(), F.log_det()])
    assert "unconverged" not in set(rows["verdict"])


@short_chains
def test_a_half_empty_table_has_a_posterior_that_covers():
    rng, wanted, covered = np.random.default_rng(0), [F.log_det(), F.r_squared(0)], []
    for _ in range(12):
        X = np.where(rng.random((100, 10)) < 0.5, np.nan, simulate(100, ar(10), rng))
        rows = bc.summary(fit(X, draws=499, chains=2), wanted, 0.95, ar(10))
        covered.append(rows["truth"].between(rows["eti95_lb"], rows["eti95_ub"]))
    assert np.mean(covered) >= 0.95 - Z_LIMIT * np.sqrt(0.95 * 0.05 / 24)
    with pytest.raises(ValueError, match="improper: the cells that are not empty are too few"):
        bc.covariance_model(X, bc.Jeffreys())


def listed_at_different_dates(n, p, shortest):
    X, rng = simulate(n, ar(p)), np.random.default_rng(0)
    starts = np.append([0, 0, 0], np.sort(rng.integers(0, (n - shortest) // 2, p - 3)))
    starts[-1] = n - shortest
    return np.where(np.arange(n)[:, None] < starts, np.nan, X)


@short_chains
@pytest.mark.parametrize(("n", "p", "shortest"), [(400, 6, 150), (400, 200, 100), (300, 500, 100)])
def test_only_what_depends_on_a_pair_never_seen_together_is_undefined(n, p, shortest):
    X = listed_at_different_dates(n, p, shortest)
    X[n - shortest :, 0] = np.nan
    wanted = [F.correlation(0, -1), F.log_det(), F.correlation(1, -1), F.covariance(0, 2)]
    rows = bc.summary(fit(X, draws=4, chains=1, functionals=wanted), wanted, 0.95)
    assert (rows["verdict"] == "undefined").tolist() == [True, True, False, False]
    assert rows["conf95_lb"].isna().tolist() == [True, True, False, False]
    assert rows["reason"][:2].str.contains(rf"never observed together: \(0, {p - 1}\)").all()
    assert np.isfinite(rows["mean"]).all()
    if p > 6:  # where the estimate comes from the pair's own rows
        fisher = stats.pearsonr(*X[-shortest:, [1, -1]].T).confidence_interval()
        np.testing.assert_allclose(rows[ENDS].iloc[2], fisher, atol=0.003)


@short_chains
def test_a_wide_table_has_the_variances_of_its_nested_histories():
    X = listed_at_different_dates(900, 120, 500)
    seen, wanted = np.isfinite(X).sum(axis=0), [F.log_det(), F.precision(-1, -1)]
    rows = bc.summary(fit(X, bc.Jeffreys(), draws=4, chains=1), wanted)
    expected = np.sqrt([(2 / seen).sum(), 2 / 500 * rows["bvm_center"].iloc[1] ** 2])
    np.testing.assert_allclose(rows["bvm_sd"], expected)


@pytest.mark.slow
@pytest.mark.parametrize(("n", "p", "tables"), [(300, 10, 100), (200, 20, 50)])
def test_intervals_cover_where_few_rows_are_complete(n, p, tables):
    def build(rng):
        empty = rng.random((n, p)) < 0.2 * (p == 20)
        empty[:-20, -1] |= p == 10
        return {"data": np.where(empty, np.nan, simulate(n, ar(p), rng))}

    assert_covers(build, [F.r_squared(-1), F.precision(-1, -1), F.log_det()], ar(p), tables)
