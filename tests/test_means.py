import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import assert_moments, assert_same_posterior, fit, plain_nuts, simulate, table

import bayescov as bc


def grid_posterior(x, loc, sigma):
    """Moments of μ and ω at p = 1, under Wishart(b=3, scale=1), integrating ω exactly."""
    mu = np.linspace(min(x.min(), loc) - 8, max(x.max(), loc) + 8, 40_001)
    shape, rate = (3 + len(x)) / 2, (1 + ((x - mu[:, None]) ** 2).sum(axis=1)) / 2
    log = stats.norm(loc, sigma).logpdf(mu) - shape * np.log(rate)
    weights = np.exp(log - log.max())
    moments = [mu, mu**2, shape / rate, shape * (shape + 1) / rate**2]
    mu1, mu2, omega1, omega2 = np.average(moments, axis=1, weights=weights)
    return (mu1, mu2 - mu1**2), (omega1, omega2 - omega1**2)


@pytest.mark.parametrize(("loc", "sigma"), [(0, 1), (1.0, 0.2), (0.5, 1e-2)])
def test_independent_normal_mean_matches_quadrature(loc, sigma):
    X = simulate(12, np.eye(1), mean=0.4)
    trace = fit(X, bc.Wishart(scale=1), bc.NormalMean(loc, sigma), draws=10_000)
    assert trace.attrs["sampler"] == "wishart-proposal"
    mu, omega = grid_posterior(X[:, 0], loc, sigma)
    assert_moments(trace["posterior"]["mu"], *mu)
    assert_moments(trace["posterior"]["precision"], *omega)


@pytest.mark.slow
def test_a_conflicting_mean_prior_gets_its_distant_mode():
    # Near the sample mean lies a local mode with even weights and no posterior mass.
    X = simulate(100, np.eye(1), mean=30)
    with pytest.warns(UserWarning, match="column 0 is far outside NormalMean"):
        trace = fit(X, bc.Wishart(scale=1), bc.NormalMean())
    mu, omega = grid_posterior(X[:, 0], 0, 1)
    assert mu[0] < 5
    assert_moments(trace["posterior"]["mu"], *mu)
    assert_moments(trace["posterior"]["precision"], *omega)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prior", "mean"),
    [(bc.Wishart(), 0.2), (bc.Jeffreys(), bc.NormalMean([0, 0.5, 0], [0.3, 0.2, 2]))],
)
def test_known_and_independent_means_agree_with_nuts(prior, mean):
    model = bc.covariance_model(table(25), prior, mean)
    ours = bc.sample(model, random_seed=1, progressbar=False)
    assert ours.attrs["sampler"] != "nuts"
    assert_same_posterior(ours, plain_nuts(model))


def test_a_known_mean_is_aligned_by_name():
    by_position = fit(table(), bc.Jeffreys(), [1, 2, 3], draws=5)
    by_name = fit(table(), bc.Jeffreys(), pd.Series({"c": 3, "a": 1, "b": 2}), draws=5)
    assert by_name["posterior"].equals(by_position["posterior"])


@pytest.mark.parametrize(
    ("prior", "mean", "message"),
    [
        (None, {"a": 1}, "mean lacks the column 'b', 'c'"),
        (None, [1, 2], "one number for each column"),
        (None, np.nan, "mean has empty"),
        (None, bc.NormalMean(sigma=0), "sigma must be positive"),
        (bc.NormalWishart(), 0, "sets the prior on the means itself"),
    ],
)
def test_bad_means_are_refused(prior, mean, message):
    with pytest.raises(ValueError, match=message):
        bc.covariance_model(table(), prior, mean)
