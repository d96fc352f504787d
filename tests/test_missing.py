import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from scipy import optimize, stats
from support import (
    Z_LIMIT,
    ar,
    assert_moments,
    assert_same_posterior,
    class_table,
    fit,
    log_density,
    plain_nuts,
    simulate,
    table,
)

import bayescov as bc
from bayescov import functionals as F

pytestmark = pytest.mark.filterwarnings("ignore:The table has .* empty cells")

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
    with pytest.raises(ValueError, match=r"\('a', 'c'\) are never observed together"):
        bc.covariance_model(X.assign(a=X.a[:50], c=X.c[50:]))
    with pytest.raises(ValueError, match="'b' has no values in class 'u'"):
        bc.lda_model(X.assign(b=X.b[40:]), y)
    with pytest.raises(ValueError, match="'k' is constant"):
        bc.covariance_model(with_gaps(X.assign(k=0.1)))
    with pytest.raises(ValueError, match="az.loo"):
        bc.log_evidence(bc.covariance_model(with_gaps(X), bc.Wishart()))
