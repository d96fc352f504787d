import arviz as az
import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest
from scipy import stats
from sklearn.datasets import load_breast_cancer, load_iris
from support import ar, fit, short_chains, simulate, table

import bayescov as bc
from bayescov import functionals as F


def judged(trace, functional, **options):
    row = bc.summary(trace, functional, **options).iloc[0]
    return row["verdict"], row["reason"]


@pytest.mark.parametrize("prior", [bc.Wishart(b=3, scale=1), bc.TruncatedGaussian(bound=10)])
def test_the_theorems_hold_at_large_n(prior):
    v, u = [1, -1, 2, 0, 1], [0, 1, 1, 1, -2]
    wanted = [F.covariance(), F.precision(), F.log_det(), F.entropy()]
    for of in ("covariance", "precision"):
        wanted += [F.quadratic_form(v, of=of), F.quadratic_form(v, u, of)]
        wanted += [F.eigenvalue(m, of) for m in range(1, 6)]
    trace = fit(simulate(20_000, ar(5)), prior, mean=0, draws=5000)
    for truth in (ar(5), None):
        rows = bc.summary(trace, wanted, truth=truth)
        assert rows["ess_bulk"].min() >= 4000
        assert rows["ks"].max() < 0.05
        assert set(rows["verdict"]) == {"agrees"}


def test_columns_match_arviz_and_scipy():
    trace = fit(table())
    rows = bc.summary(trace, {"x": F.eigenvalue(1)})
    derived = bc.derive(trace, {"x": F.eigenvalue(1)})
    theirs = az.summary(derived, round_to="none")
    shared = ["mean", "sd", "eti89_lb", "eti89_ub", "ess_bulk", "r_hat"]
    np.testing.assert_allclose(rows[shared], theirs[shared].astype(float), rtol=1e-3)
    normal = stats.norm(rows["bvm_center"].item(), rows["bvm_sd"].item())
    ks = stats.kstest(derived["posterior"]["x"].values.ravel(), normal.cdf).statistic
    assert rows["ks"].item() == pytest.approx(ks)
    assert "eti97.5_ub" in bc.summary(trace, F.log_det(), ci_prob=0.975)
    with pytest.raises(ValueError, match="ci_prob"):
        bc.summary(trace, F.log_det(), ci_prob=95)


def test_centres_match_heplots_on_iris():
    X, y = load_iris(return_X_y=True)
    wanted = [F.log_det(), F.eigenvalue(1)]
    for k, expected in enumerate([(-13.067360, 0.2364557), (-10.874325, 0.4878739)]):
        trace = fit(bc.Moments.from_covariance(np.cov(X[y == k].T), 50))
        np.testing.assert_allclose(bc.summary(trace, wanted)["bvm_center"], expected, rtol=1e-6)


@pytest.mark.parametrize("seed", range(5))
def test_the_dimension_is_named_with_its_regime(seed):
    X = simulate(200, ar(20), seed)
    verdict, reason = judged(fit(X, bc.Wishart(b=3, scale=1), mean=0), F.log_det())
    assert verdict == "departs"
    assert reason.startswith("dimension")
    assert "conjugate prior the theory needs p³ ≪ n" in reason
    _, reason = judged(fit(X, bc.TruncatedGaussian(), mean=0), F.precision(0, 0))
    assert "Gaussian prior the theory needs p³ ≪ n" in reason


def test_the_priors_pull_is_named():
    cancer = load_breast_cancer(as_frame=True).data
    assert judged(fit(cancer, bc.Wishart(scale=1)), F.log_det())[1].startswith("prior's pull")
    rows = bc.summary(fit(cancer, bc.Wishart()), F.partial_correlation())
    assert rows["reason"].iloc[rows["ks"].argmax()].startswith("prior's pull: Wishart")
    strong = bc.Wishart(b=300, scale=1)
    assert judged(fit(table(200), strong), F.covariance(0, 0))[1].startswith("prior's pull")


def test_a_small_sample_is_named():
    verdict, reason = judged(fit(table(12, 2)), F.covariance(0, 0))
    assert (verdict, reason[:12]) == ("departs", "small sample")


def test_close_and_tied_eigenvalues_are_named():
    def with_spectrum(*spectrum):
        return fit(bc.Moments.from_covariance(np.diag(spectrum), 5000), draws=20_000)

    verdict, reason = judged(with_spectrum(1.09, 1, 0.99), F.eigenvalue(1))
    assert (verdict, reason[:14]) == ("departs", "small eigengap")
    assert bc.summary(with_spectrum(1, 1, 0.5), F.eigenvalue(2))["bvm_sd"].isna().all()
    trace = fit(simulate(5000, np.diag([1, 1, 0.3])))
    for truth in (None, np.diag([1, 1, 0.3])):
        verdict, reason = judged(trace, F.eigenvalue(1), truth=truth)
        assert verdict == "undefined"
        assert "does not apply" in reason
        assert judged(trace, F.eigenvalue(3), truth=truth)[0] == "agrees"


@pytest.mark.parametrize(
    ("data", "cause"),
    [(table(500).eval("d = a + b"), "columns are dependent"), (table(8, 12), "too few rows")],
)
def test_a_singular_estimate_undefines_only_what_needs_its_inverse(data, cause):
    trace = fit(data)
    needs_inverse = [F.log_det(), F.precision(), F.partial_correlation(0, 1)]
    rows = bc.summary(trace, [*needs_inverse, F.eigenvalue(1, "precision")])
    assert np.isfinite(rows["mean"]).all()
    assert rows[["bvm_center", "bvm_sd", "ks"]].isna().all(axis=None)
    assert set(rows["verdict"]) == {"undefined"}
    assert rows["reason"].str.contains(cause).all()
    rows = bc.summary(trace, [F.correlation(0, 1), F.covariance(0, 0), F.eigenvalue(1)])
    expected = [data.a.corr(data.b), data.a.var(ddof=0), np.linalg.eigvalsh(data.cov(ddof=0))[-1]]
    np.testing.assert_allclose(rows["bvm_center"], expected)
    assert np.isfinite(rows["ks"]).all()


@pytest.mark.parametrize(("unit", "exponent"), [(1e-9, "e-1"), (1e6, "e+1")])
def test_tiny_and_huge_values_keep_their_diagnostics_and_digits(unit, exponent):
    plain, scaled = (bc.summary(fit(table() * s), F.covariance(0, 0)) for s in (1, unit))
    unitless = ["ks", "ess_bulk", "r_hat", "verdict"]
    pd.testing.assert_frame_equal(scaled[unitless], plain[unitless])
    printed = f"{plain['mean'].item() * unit**2:.5g}"
    assert exponent in printed
    assert printed in repr(scaled)
    assert printed in scaled._repr_html_()


def test_divergences_and_stuck_chains_are_unconverged():
    trace = fit(table(500))
    apart = trace["posterior"]["precision"].values * np.array([1, 1, 1, 1.1])[:, None, None, None]
    assert judged(bc.from_draws(table(500), apart), F.log_det())[0] == "unconverged"
    trace["sample_stats"] = az.dict_to_dataset({"diverging": np.eye(4, 1000, dtype=bool)})
    assert judged(trace, F.log_det()) == (
        "unconverged",
        "NUTS diverged 4 times; raise target_accept",
    )


def test_a_zero_gradient_is_undefined():
    assert judged(fit(table()), F.quadratic_form([0, 0, 0]))[0] == "undefined"


@pytest.mark.filterwarnings("ignore:invalid value encountered:RuntimeWarning")
def test_a_functional_that_some_draws_lack_is_undefined():
    trace = fit(table())
    limit = np.quantile(bc.derive(trace, {"s": F.covariance(0, 1)})["posterior"]["s"], 0.02)
    row = bc.summary(trace, F.custom(lambda s: pt.log(s[0, 1] - limit)), ci_prob=0.9).iloc[0]
    assert row["verdict"] == "undefined"
    assert "NaN or infinite in some draws" in row["reason"]
    assert row[["mean", "eti90_lb", "eti90_ub", "ess_bulk", "r_hat"]].isna().all()


def test_an_indicators_mean_is_a_posterior_probability():
    trace = fit(table())
    share = (bc.derive(trace, {"s": F.covariance(0, 1)})["posterior"]["s"] > 0.5).mean()
    row = bc.summary(trace, F.custom(lambda s: s[0, 1] > 0.5)).iloc[0]
    assert 0.1 < row["mean"] == pytest.approx(share.item())
    assert row["verdict"] == "undefined"


def test_the_estimate_is_the_middle_of_the_confidence_distribution():
    data = table(20, 8)
    wanted = [F.covariance("a", "a"), F.precision("a", "a"), F.correlation("a", "b"), F.log_det()]
    rows, scatter = bc.summary(fit(data), wanted, ci_prob=1e-9), 19 * data.cov().to_numpy()
    exact = [
        scatter[0, 0] / stats.chi2(19).median(),
        np.linalg.inv(scatter)[0, 0] * stats.chi2(12).median(),
    ]
    np.testing.assert_allclose(rows["estimate"][:2], exact)
    np.testing.assert_allclose(rows["estimate"], rows["conf1e-07_lb"], rtol=1e-6)
    assert bc.summary(fit(table(6, 8)), F.log_det())["estimate"].isna().all()


@short_chains
@pytest.mark.filterwarnings("ignore:The data press against")
def test_every_reason_ends_with_what_to_do():
    heavy = table(300) / np.sqrt(np.random.default_rng(0).chisquare(4, (300, 1)))
    traces = [
        *(fit(table(30, 12), prior) for prior in (None, bc.Jeffreys(), bc.GWishart(1))),
        *map(fit, (table(8, 12), heavy, bc.Moments.from_data(table(5000)))),
        fit(table(), draws=20),
        fit(table(400), bc.TruncatedGaussian(bound=1)),
    ]
    wanted = [F.precision(), F.partial_correlation(), F.eigenvalue(2), F.log_det()]
    rows = pd.concat([bc.summary(trace, wanted) for trace in traces])
    assert set(rows["verdict"]) == {"agrees", "departs", "undercovers", "undefined", "unconverged"}
    assert (rows["reason"] != "")[rows["verdict"] != "agrees"].all()
    endings = rows["reason"][rows["reason"] != ""].str.split("; ").str[-1]
    assert endings.str.match("report |raise |take ").all()
    assert (
        endings[rows["verdict"][rows["reason"] != ""] == "undercovers"]
        .str.contains("the confidence")
        .all()
    )


def test_the_advice_names_the_interval_that_covers():
    truth = ar(30)
    X = simulate(75, truth)
    assert judged(fit(X, bc.Jeffreys()), F.covariance(0, 0))[1].endswith(
        "report the confidence interval, or try prior=Shrinkage()"
    )
    trace = fit(X)
    assert judged(trace, F.log_det())[1].endswith("report either interval, as the two agree")
    shrunk = bc.summary(trace, [F.partial_correlation(j, j + 1) for j in range(29)])
    assert shrunk["reason"].str.match("prior's pull: Shrinkage.*report the confidence").mean() > 0.8


def test_only_a_conjugate_prior_is_called_conjugate():
    X = simulate(400, ar(10))
    draws = fit(X, bc.Wishart(scale=1), mean=0)["posterior"]["precision"]
    for trace in (fit(X, bc.LKJ()), bc.from_draws(X, draws), fit(X)):
        reason = judged(trace, F.log_det())[1]
        assert "the theory needs at least p³ ≪ n" in reason
        assert "conjugate" not in reason
