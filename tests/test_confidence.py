import numpy as np
import pytensor.tensor as pt
import pytest
from scipy import stats
from support import ENDS, Z_LIMIT, ar, fit, simulate, table

import bayescov as bc
from bayescov import functionals as F
from bayescov.data.intake import read_class_samples
from bayescov.likelihoods.choice import likelihood_of
from bayescov.numerics import pivots


def interval(trace, functional):
    return bc.summary(trace, functional, ci_prob=0.95)[ENDS].to_numpy().squeeze()


def assert_nominal(wanted, replicates=400, draws=4, least=None, **setting):
    """Coverage within binomial error of 95%, in nearly every replicate."""
    rows = bc.coverage(
        wanted,
        replicates=replicates,
        draws=draws,
        random_seed=0,
        n_jobs=1,
        progressbar=False,
        **setting,
    )
    rows = rows[rows["interval"] == "confidence"].set_index("functional")
    error = Z_LIMIT * np.sqrt(0.95 * 0.05 / replicates)
    assert (rows["defined"] > 0.9).all(), rows["defined"]
    assert rows["coverage"].between(least or 0.95 - error, 0.95 + error).all(), rows["coverage"]


def spiked(p):
    basis = stats.ortho_group.rvs(p, random_state=0)
    return basis * [20, 6, *np.ones(p - 3), 0.1] @ basis.T


def forms(p):
    v, u = np.cos(np.arange(p)), np.ones(p)
    wanted = [
        F.covariance(0, 1),
        F.precision(0, 1),
        F.correlation(0, 1),
        F.partial_correlation(0, 1),
    ]
    wanted += [F.quadratic_form(v, w, of) for w in (None, u) for of in ("covariance", "precision")]
    return [*wanted, F.log_det()]


def test_exact_pivots_match_their_textbook_intervals():
    data, tails = table(30, 4), [0.975, 0.025]
    trace, scatter = fit(data), 29 * data.cov().to_numpy()
    expected = scatter[0, 0] / stats.chi2(29).ppf(tails)
    np.testing.assert_allclose(interval(trace, F.covariance(0, 0)), expected)
    np.testing.assert_allclose(interval(fit(data["a"]), F.log_det()), np.log(expected), atol=1e-4)
    expected = np.linalg.inv(scatter)[1, 1] * stats.chi2(29 - 3).ppf(tails[::-1])
    np.testing.assert_allclose(interval(trace, F.precision(1, 1)), expected)
    slope = stats.linregress(data.b - data.a, data.b)
    expected = slope.slope + slope.stderr * stats.t(28).ppf(tails[::-1])
    np.testing.assert_allclose(
        interval(fit(data[["a", "b"]]), F.min_variance_weights())[0], expected
    )


def test_a_partial_correlation_has_fishers_degrees_of_freedom():
    # Given k columns, Fisher's z has the variance 1 / (n - k - 3).
    trace = fit(table(12, 6))
    for k, given in ((4, None), (2, ["c", "f"])):
        width = np.ptp(np.arctanh(interval(trace, F.partial_correlation("a", "b", given))))
        assert width == pytest.approx(2 * stats.norm.ppf(0.975) / np.sqrt(12 - k - 3))


@pytest.mark.parametrize("pooled", [True, False])
def test_the_estimate_of_a_discriminant_score_is_unbiased(pooled):
    rng, y, z = np.random.default_rng(0), np.repeat([0, 1], 8 if pooled else 15), np.full(3, 2.0)
    score, estimates = F.discriminant(z), []
    for _ in range(3000):
        rows = rng.standard_normal((len(y), 3)) + 2 * y[:, None]
        fitted = likelihood_of(*read_class_samples(rows, y, pooled)).fit()
        estimates.append(score.confidence(fitted, np.zeros((1, 1))).item())
    assert np.mean(estimates) == pytest.approx(-z @ z, abs=Z_LIMIT * stats.sem(estimates))


def test_log_determinant_constants_are_cai_liang_and_zhous():
    mean, variance, _ = pivots.log_det_cumulants(50, 4)
    assert mean - 4 * np.log(50) == pytest.approx(-0.20598584)
    # Their standard error is the first-order form of the exact one.
    assert np.sqrt(variance) == pytest.approx(0.4062465, rel=0.011)


def test_the_interval_does_not_depend_on_the_prior():
    wanted = [*forms(3), F.custom(pt.trace)]
    ends = [interval(fit(table(), prior), wanted) for prior in (None, bc.Wishart(b=50, scale=9))]
    np.testing.assert_array_equal(*ends)


def test_pivots_cover_with_half_as_many_columns_as_rows():
    wanted = [*forms(30), F.r_squared(0), F.mutual_information([0, 2, 4], [1, 3, 5])]
    assert_nominal(wanted, covariance=ar(30), n=60)


def test_separated_eigenvalues_cover():
    wanted = [F.eigenvalue(1), F.eigenvalue(30), F.explained_variance(2), F.explained_variance(29)]
    assert_nominal([*wanted, F.eigenvalue(1, "precision")], covariance=spiked(30), n=120)


@pytest.mark.parametrize("covariance", [ar(20), [ar(20), spiked(20)]], ids=["lda", "qda"])
def test_discriminant_scores_cover(covariance):
    wanted = [F.discriminant(np.cos(np.arange(20)))]
    if np.ndim(covariance) == 3:
        wanted += [F.difference(one, 0, 1) for one in (F.log_det(), F.partial_correlation(0, 1))]
    assert_nominal(wanted, covariance=covariance, means=[np.zeros(20), np.full(20, 0.4)], n=60)


def test_heavy_tails_are_covered():
    assert_nominal(forms(10), covariance=ar(10), n=1000, tail_dof=8, least=0.92)


def test_one_heavy_column_widens_only_its_own_interval():
    X = simulate(500, np.eye(30))
    X[:, 0] = np.random.default_rng(0).laplace(size=500)
    wanted = [F.covariance(0, 0), F.covariance(1, 1)]
    rows, moments = (bc.summary(fit(d), wanted, 0.95) for d in (X, bc.Moments.from_data(X)))
    widening = np.diff(rows[ENDS]).ravel() / np.diff(moments[ENDS]).ravel()
    np.testing.assert_allclose(widening, [np.sqrt((stats.kurtosis(X[:, 0]) + 2) / 2), 1], rtol=0.02)
    assert "heavy tails widen" in rows["reason"].iloc[0]
    assert moments["reason"].str.contains("heavy tails were not checked").all()


@pytest.mark.slow
def test_the_bootstrap_covers_custom_functionals():
    wanted = [F.custom(pt.trace, "precision"), F.custom(lambda s: s[0, 0] / s[1, 1])]
    assert_nominal(wanted, covariance=ar(20), n=80)


@pytest.mark.slow
@pytest.mark.parametrize(
    "prior", [bc.GWishart(1), bc.GWishart(graph=[(0, 1), (1, 2), (2, 3), (3, 0)])]
)
def test_the_bootstrap_covers_under_a_graph(prior):
    assert_nominal([*forms(4), F.covariance(0, 3)], covariance=ar(4), n=60, prior=prior)


def test_the_bootstrap_reproduces_a_pivot():
    trace = fit(table(40, 8))
    for exact, custom in [
        (F.precision(0, 0), F.custom(lambda omega: omega[0, 0], "precision")),
        (F.log_det(), F.custom(lambda sigma: pt.linalg.slogdet(sigma)[1])),
    ]:
        expected = interval(trace, exact)
        # With 1,000 resamples an end has a standard error of about 3% of the width.
        np.testing.assert_allclose(interval(trace, custom), expected, atol=0.08 * np.ptp(expected))


def test_the_interval_respects_the_graph():
    X, far = simulate(2000, ar(10, 0.3)), F.covariance(0, 9)
    banded = fit(X, bc.GWishart(1))
    assert np.ptp(interval(banded, far)) < 0.01 * np.ptp(interval(fit(X), far))


def test_ends_stay_in_range():
    trace = fit(simulate(14, ar(3, 0.98)))
    own = F.custom(lambda s: s[0, 1] / pt.sqrt(s[0, 0] * s[1, 1]))
    ends = interval(trace, [F.correlation(), F.r_squared(1), F.explained_variance(1), own])
    assert ((ends > 0) & (ends < 1)).all()
    noise = fit(simulate(30, np.eye(6), seed=1))
    ends = interval(noise, [F.r_squared(0), F.mutual_information([0, 1], [2, 3])])
    assert (ends[:, 0] == 0).all()


def test_no_interval_is_given_where_none_is_honest():
    trace = fit(table(8, 12))
    needs_inverse = F.custom(lambda s: pt.trace(pt.linalg.inv(s)))
    rows = bc.summary(trace, [F.precision(0, 0), F.r_squared(0), needs_inverse], 0.95)
    assert rows[[*ENDS, "bvm_center"]].isna().all(axis=None)
    assert rows["reason"].str.contains("singular").all()
    ratio = F.custom(lambda s: s[0, 0] / s[1, 1])
    assert np.isfinite(interval(trace, [F.covariance(0, 1), F.correlation(0, 1), ratio])).all()

    tied = fit(simulate(200, np.eye(30)))
    assert np.isnan(interval(tied, [F.eigenvalue(1), F.explained_variance(3)])).all()
    row = bc.summary(tied, F.custom(lambda s: pt.linalg.eigvalsh(s)[-1]), 0.95).iloc[0]
    assert np.isnan(row["conf95_lb"])
    assert "bootstrap cannot be trusted" in row["reason"]


def test_posterior_and_normal_can_agree_and_both_mislead():
    trace = fit(simulate(200, ar(100)), bc.Jeffreys())
    row = bc.summary(trace, F.partial_correlation(0, 50)).iloc[0]
    assert row["ks"] < 0.05
    assert row["verdict"] == "undercovers"
    assert "dimension" in row["reason"]


def test_an_inflated_estimate_undercovers_though_its_interval_is_wide():
    rows = bc.coverage(
        F.discriminant(np.cos(np.arange(40))), covariance=ar(40), n=40, replicates=40,
        means=[np.zeros(40), np.full(40, 0.3)], prior=bc.Jeffreys(), random_seed=0, n_jobs=1,
    ).set_index("interval")  # fmt: skip
    assert rows.loc["credible", "width"] > rows.loc["confidence", "width"]
    assert rows["agrees"].max() <= 0.05
