import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats
from support import ar, assert_moments, fit, log_density, simulate, table

import bayescov as bc
from bayescov import functionals as F

SCALE = np.array([[2.0, 0.9, -0.4], [0.9, 1.0, 0.1], [-0.4, 0.1, 0.5]])


def assert_wishart(draws, scale, dof):
    assert_moments(draws, dof * scale, dof * (scale**2 + np.outer(np.diag(scale), np.diag(scale))))


def test_dense_scale_and_fractional_b_match_closed_form():
    X = simulate(6, ar(3))
    trace = fit(X, bc.Wishart(b=0.5, scale=SCALE), mean=0, draws=10_000)
    assert "mu" not in trace["posterior"]
    scale = np.linalg.inv(np.linalg.inv(SCALE) + X.T @ X)
    assert_wishart(trace["posterior"]["precision"], scale, 3 + 0.5 - 1 + 6)


def test_jeffreys_gives_a_wishart_and_a_t():
    n, X = 15, simulate(15, ar(3), mean=5)
    posterior = fit(X, bc.Jeffreys(), draws=10_000)["posterior"]
    scatter = n * np.cov(X.T, ddof=0)
    assert_wishart(posterior["precision"], np.linalg.inv(scatter), n - 1)
    assert_moments(posterior["mu"], X.mean(0), np.diag(scatter) / (n * (n - 3 - 2)))


def test_normal_wishart_matches_closed_form():
    n, count, X = 10, 4.0, simulate(10, ar(3), mean=2)
    loc = np.array([0.0, 1.0, 3.0])
    posterior = fit(X, bc.NormalWishart(4, SCALE, loc, count), draws=10_000)["posterior"]
    offset, dof = X.mean(0) - loc, 3 + 4 - 1 + n
    inverse = np.linalg.inv(SCALE) + n * np.cov(X.T, ddof=0)
    inverse += n * count / (n + count) * np.outer(offset, offset)
    assert_wishart(posterior["precision"], np.linalg.inv(inverse), dof)
    centre = (n * X.mean(0) + count * loc) / (n + count)
    assert_moments(posterior["mu"], centre, np.diag(inverse) / ((n + count) * (dof - 4)))


def test_model_density_is_scipys_with_fractional_b():
    X, omega, mu = simulate(3, ar(3)), np.linalg.inv(ar(3, 0.3)), np.array([0.1, 0.2, -1])
    model = bc.covariance_model(X, bc.NormalWishart(b=1.5, scale=SCALE, loc=1, count=2))
    expected = (
        stats.wishart(3.5, SCALE).logpdf(omega)
        + stats.multivariate_normal(np.ones(3), ar(3, 0.3) / 2).logpdf(mu)
        + stats.multivariate_normal(mu, ar(3, 0.3)).logpdf(X).sum()
    )
    assert log_density(model, precision=omega, mu=mu) == pytest.approx(expected)


def test_density_matches_mcmcpack():
    scale = np.array([[1.848220, 1.899623], [1.899623, 12.751941]])
    omega, X = np.array([[2.011108, -11.20661], [-11.20661, 112.94139]]), simulate(3, ar(2))
    joint = log_density(bc.covariance_model(X, bc.Wishart(2, scale), mean=0), precision=omega)
    likelihood = stats.multivariate_normal(cov=np.linalg.inv(omega)).logpdf(X).sum()
    assert np.exp(joint - likelihood) == pytest.approx(8.658e-07, rel=1e-3)


def test_default_scale_maximises_the_evidence():
    X = simulate(40, ar(4)) * [1, 10, 100, 0.1]
    scatter, dof = X.T @ X, 4 + 3 - 1

    def evidence(log_c):
        inverse = np.exp(log_c) * np.diag(np.diag(scatter) / 40)
        prior, posterior = (np.linalg.slogdet(m)[1] for m in (inverse, inverse + scatter))
        gamma = special.multigammaln((dof + 40) / 2, 4) - special.multigammaln(dof / 2, 4)
        return gamma + dof / 2 * prior - (dof + 40) / 2 * posterior

    best = np.exp(optimize.minimize_scalar(lambda log_c: -evidence(log_c)).x)
    scale = bc.describe(bc.covariance_model(X, bc.Wishart(), mean=0)).prior["scale"]
    np.testing.assert_allclose(scale, 40 / (best * np.diag(scatter)), rtol=1e-5)


def test_the_prior_is_named_and_printed():
    data = table()
    trace = fit(data[:6], bc.Wishart())
    assert "prior: Wishart(b=3)" in repr(bc.summary(trace, F.log_det()))
    record = bc.describe(trace)
    assert f"scale = a {record.prior['scale'][0]:.5g} b" in " ".join(repr(record).split())
    with pytest.raises(ValueError, match="dependent columns.*Shrinkage"):
        fit(data.assign(d=data.a + data.b), bc.Jeffreys())


def test_a_labelled_scale_is_aligned_by_name():
    named = pd.DataFrame(SCALE, index=list("abc"), columns=list("abc"))
    shuffled = named.loc[list("cab"), list("bca")]
    first, second = (fit(table(), bc.Wishart(scale=s), draws=5) for s in (SCALE, shuffled))
    assert first["posterior"].equals(second["posterior"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scale": np.triu(SCALE)}, "scale must be symmetric"),
        ({"scale": SCALE - np.eye(3)}, "positive definite"),
        ({"scale": -1}, "positive definite"),
        ({"scale": np.eye(2)}, "3 × 3"),
        ({"scale": pd.DataFrame(SCALE, columns=list("abz"))}, "no column 'z'"),
        ({"b": 0}, "b must be"),
    ],
)
def test_bad_hyperparameters_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        bc.covariance_model(table(), bc.Wishart(**arguments))
