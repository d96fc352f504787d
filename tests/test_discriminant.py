import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from support import (
    ar,
    assert_mean,
    assert_moments,
    assert_same_posterior,
    class_table,
    log_density,
    plain_nuts,
    short_chains,
    simulate,
)

import bayescov as bc
from bayescov import functionals as F

pytestmark = short_chains  # a few draws of the default prior serve most of these

BUILDERS = [bc.lda_model, bc.qda_model]
PAPER = {"prior": bc.TruncatedGaussian(bound=10), "mean": bc.NormalMean()}


def sample(model, **options):
    return bc.sample(model, random_seed=1, progressbar=False, **options)


def score(z, means, covariances):
    first, second = (
        stats.multivariate_normal(*law).logpdf(z) for law in zip(means, covariances, strict=True)
    )
    return 2 * (first - second)


@pytest.mark.parametrize("priors", [{}, PAPER])
@pytest.mark.parametrize("builder", BUILDERS)
def test_posterior_deviation_matches_the_formula(builder, priors):
    p, counts = 4, np.array([3000, 9000])
    parts = [simulate(3000, ar(p, 0.7), 0), simulate(9000, np.diag([4, 0.5, 2, 1.0]), 1, mean=1)]
    z = np.array([[0.5, 0.5, 0.5, 0.5], [2, -1, 0, 1]])
    trace = sample(builder(np.concatenate(parts), np.repeat([0, 1], counts), **priors), draws=2000)
    rows = bc.summary(trace, F.discriminant(z))

    means, covariances = [x.mean(0) for x in parts], [np.cov(x.T, ddof=0) for x in parts]
    if builder is bc.lda_model:
        covariances = [np.average(covariances, axis=0, weights=counts)] * 2
    offsets = np.array([z - mean for mean in means])
    whitened = offsets @ np.linalg.inv(covariances)
    d = (whitened * offsets).sum(-1)
    if builder is bc.lda_model:
        cross = (whitened[0] * offsets[1]).sum(-1)
        variance = 2 * ((d**2).sum(0) - 2 * cross**2) / counts.sum() + 4 / counts @ d
    else:
        variance = 1 / counts @ (2 * (p - 2 * d + d**2) + 4 * d)
    np.testing.assert_allclose(rows["bvm_center"], score(z, means, covariances))
    np.testing.assert_allclose(rows["bvm_sd"] ** 2, variance)
    draws = bc.derive(trace, {"delta": F.discriminant(z)})["posterior"]["delta"].values
    assert_mean((draws - draws.mean(axis=(0, 1))) ** 2, variance)


@pytest.mark.parametrize("builder", BUILDERS)
def test_draws_are_twice_the_log_likelihood_ratio(builder):
    X, y = class_table((20, 30, 25))
    trace, z = sample(builder(X + 1e6, y), draws=3), X[:40] + 1e6
    draws = bc.derive(trace, {"delta": F.discriminant(z[list("cab")], ("w", "u"))})["posterior"]
    one = trace["posterior"].dataset.isel(chain=1, draw=2).sel(group=["w", "u"])
    covariances = np.broadcast_to(np.linalg.inv(one["precision"]), (2, 3, 3))
    expected = score(z, one["mu"].values, covariances)
    np.testing.assert_allclose(draws["delta"][1, 2], expected, atol=1e-7)
    for row in (z.iloc[7], z.iloc[7].to_dict(), z.to_numpy()[7]):
        single = bc.derive(trace, {"delta": F.discriminant(row, ("w", "u"))})["posterior"]["delta"]
        np.testing.assert_allclose(single, draws["delta"].sel(point=7), atol=1e-7)


@pytest.mark.parametrize("builder", BUILDERS)
def test_known_means_add_no_variance(builder):
    X, y = class_table((4000, 5000))
    known = pd.DataFrame([[0.65] * 3, [0.0] * 3], index=["v", "u"], columns=list("abc"))
    trace = sample(builder(X, y, bc.Jeffreys(), mean=known))
    wanted = {"delta": F.discriminant([1, 0, 2])}
    assert "mu" not in trace["posterior"]
    assert bc.describe(trace).known_mean[0] == [0, 0, 0]
    draws = bc.derive(trace, wanted)["posterior"]["delta"]
    assert_mean((draws - draws.mean()) ** 2, bc.summary(trace, wanted)["bvm_sd"].item() ** 2)


def test_qda_density_is_right_with_as_many_rows_as_columns():
    X, y, mu = simulate(3, ar(3)), [0, 1, 1], np.array([[0.0, 0, 0], [1, 0, -1]])
    covariances = np.array([ar(3, 0.2), 2 * ar(3, 0.7)])
    model = bc.qda_model(X, y, bc.Wishart(scale=1), mean=mu)
    expected = sum(
        stats.multivariate_normal(mu[k], covariances[k]).logpdf(x)
        for x, k in zip(X, y, strict=True)
    )
    expected += sum(stats.wishart(5, np.eye(3)).logpdf(np.linalg.inv(c)) for c in covariances)
    assert log_density(model, precision=np.linalg.inv(covariances)) == pytest.approx(expected)


def test_lda_pools_the_scatters():
    X, y = class_table((5, 9, 7))
    scatter = sum((len(part) - 1) * part.cov().to_numpy() for _, part in X.groupby(y))
    scale = np.linalg.inv(scatter)
    draws = sample(bc.lda_model(X, y, bc.Jeffreys()), draws=5000)["posterior"]["precision"]
    assert_moments(draws, 18 * scale, 18 * (scale**2 + np.outer(np.diag(scale), np.diag(scale))))


def test_matrix_functionals_give_a_value_a_class_and_differences(tmp_path):
    X, y = class_table((300, 500, 200))
    sample(bc.qda_model(X, y)).to_netcdf(tmp_path / "qda.nc")
    trace, rho = xr.load_datatree(tmp_path / "qda.nc"), F.partial_correlation()
    derived = bc.derive(trace, {"rho": rho, "gap": F.difference(rho, "w", "u")})["posterior"]
    assert derived["rho"].dims == ("chain", "draw", "group", "pair")
    np.testing.assert_allclose(
        derived["gap"], derived["rho"].sel(group="w") - derived["rho"].sel(group="u")
    )
    truth = {"w": 1.6**2 * ar(3), "u": ar(3), "v": 1.3**2 * ar(3)}
    rows = bc.summary(trace, [F.log_det(), F.difference(F.log_det(), "w", "u")], truth=truth)
    assert list(rows.index) == [
        "log_det[u]",
        "log_det[v]",
        "log_det[w]",
        "difference(log_det, w, u)",
    ]
    np.testing.assert_allclose(rows["bvm_sd"] ** 2, [6 / 300, 6 / 500, 6 / 200, 6 / 300 + 6 / 200])
    assert rows["truth"].iloc[-1] == pytest.approx(6 * np.log(1.6))


def test_the_true_score_needs_true_means():
    X, y = class_table()
    trace, delta, means = sample(bc.lda_model(X, y)), F.discriminant([1, 1, 0]), [[0] * 3, [1] * 3]
    assert np.isnan(bc.summary(trace, delta, truth=ar(3))["truth"].item())
    truth = bc.summary(trace, delta, truth=(ar(3), means))["truth"].item()
    assert truth == pytest.approx(score([1, 1, 0], means, [ar(3)] * 2))


@pytest.mark.slow
@pytest.mark.parametrize("builder", BUILDERS)
def test_the_papers_priors_agree_with_nuts(builder):
    model = builder(*class_table((25, 40, 30)), **PAPER)
    ours = sample(model)
    assert ours.attrs["sampler"] == "wishart-proposal"
    assert_same_posterior(ours, plain_nuts(model))
    assert_same_posterior(ours, sample(model, method="nuts"))


@pytest.mark.parametrize("builder", BUILDERS)
def test_moments_stand_in_for_each_class(builder):
    X, y = class_table()
    parts = {
        "u": bc.Moments.from_data(X[y == "u"]),
        "v": bc.Moments.from_data(X[y == "v"][list("cba")]),
    }
    rows, moments = (
        bc.summary(sample(m), F.discriminant(X[:2])) for m in (builder(X, y), builder(parts))
    )
    pd.testing.assert_frame_equal(rows.drop(columns="reason"), moments.drop(columns="reason"))


@pytest.mark.parametrize("builder", BUILDERS)
@pytest.mark.parametrize("counts", [(1, 30), (2, 30), (10, 90)])
@pytest.mark.parametrize("spread", [0, 1])
def test_small_and_flat_classes_give_finite_posteriors(builder, counts, spread):
    X, y = class_table(counts)
    X[y == "u"] *= spread
    rows = bc.summary(
        sample(builder(X, y)), [F.discriminant(X[:2]), F.correlation(), F.eigenvalue(1)]
    )
    assert np.isfinite(rows["mean"]).all()
    assert (rows["verdict"] == "undefined")[rows["ks"].isna()].all()


@pytest.mark.parametrize(
    "labels",
    [
        ["a", "A"],
        [True, False],
        [7, 3],
        [2.0, 1.0],
        pd.Categorical(["x", "y"]),
        pd.array([1, 0], dtype="Int64"),
    ],
)
def test_labels_of_any_type_stay_distinct(labels, tmp_path):
    X, y = class_table()
    given = pd.Series(labels).iloc[(y == "v").astype(int)]
    sample(bc.qda_model(X, given), draws=50).to_netcdf(tmp_path / "qda.nc")
    trace = xr.load_datatree(tmp_path / "qda.nc")
    ours = bc.summary(trace, F.discriminant(X[:2], (labels[0], labels[1])))
    expected = bc.summary(sample(bc.qda_model(X, y), draws=50), F.discriminant(X[:2]))
    np.testing.assert_allclose(ours["bvm_center"], expected["bvm_center"])


def test_bad_classes_are_refused():
    X, y = class_table((10, 10, 10))
    for labels, message in [
        ([None, *y[1:]], "no label at position 0"),
        (y[1:], "one label"),
        (["u"] * 30, "two"),
    ]:
        with pytest.raises(ValueError, match=message):
            bc.lda_model(X, labels)
    trace = sample(bc.lda_model(X, y), draws=5)
    for functional, message in [
        (F.discriminant(X), "classes=\\(a, b\\)"),
        (F.discriminant(X, ("u", "q")), "no class 'q'"),
        (F.discriminant(X, ("u", "u")), "different classes"),
        (F.discriminant(X[["a", "b"]], ("u", "v")), "z lacks the column 'c'"),
        (F.difference(F.log_det(), "u", "v"), "qda_model"),
    ]:
        with pytest.raises(ValueError, match=message):
            bc.derive(trace, functional)
    with pytest.raises(ValueError, match="lda_model"):
        bc.derive(sample(bc.covariance_model(X), draws=5), F.discriminant(X))
