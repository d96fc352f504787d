import numpy as np
import pymc as pm
import pytest
from scipy import stats
from scipy.special import softmax
from sklearn.datasets import load_breast_cancer
from support import ar, assert_moments, assert_same_law, fit, log_density, plain_nuts, simulate

import bayescov as bc
from bayescov.models.model import original_problem
from bayescov.sampling.chains import Chains


def test_density_at_two_columns_matches_a_change_of_variables():
    X, sd, rho, eta = simulate(3, ar(2)), np.array([0.7, 2.0]), -0.3, 1.5
    covariance = np.outer(sd, sd) * [[1, rho], [rho, 1]]
    expected = stats.beta(eta, eta, -1, 2).logpdf(rho) + stats.expon(scale=[1, 3]).logpdf(sd).sum()
    expected += 3 * np.linalg.slogdet(covariance)[1] - np.log(4 * sd.prod() ** 2)
    expected += stats.multivariate_normal(cov=covariance).logpdf(X).sum()
    model = bc.covariance_model(X, bc.LKJ(eta, sd=[1, 3]), mean=0)
    assert log_density(model, precision=np.linalg.inv(covariance)) == pytest.approx(expected)


@pytest.mark.parametrize(("n", "eta", "scales"), [(14, 2, [1, 3]), (20, 0.5, [0.1, 1])])
def test_the_proposal_sampler_matches_quadrature(n, eta, scales):
    X = simulate(n, ar(2, 0.8)) * [1, 2]
    grid = np.geomspace(0.2, 12, 120)
    a, b, r = np.meshgrid(grid, grid, np.tanh(np.linspace(-3, 4, 120)), indexing="ij")
    (aa, ab), (_, bb) = X.T @ X
    squares = (aa / a**2 - 2 * r * ab / (a * b) + bb / b**2) / (1 - r**2)
    log = -squares / 2 - a / scales[0] - b / scales[1]
    log += (1 - n) * np.log(a * b) + (eta - n / 2) * np.log1p(-(r**2))  # with the grid's Jacobian
    weights, values = softmax(log).ravel(), np.reshape([a, b, r], (3, -1))
    mean = values @ weights

    trace = fit(X, bc.LKJ(eta, sd=scales), mean=0, draws=10_000)
    assert trace.attrs["sampler"] == "wishart-proposal"
    sigma = np.linalg.inv(trace["posterior"]["precision"].values)
    sd = np.sqrt(np.diagonal(sigma, axis1=2, axis2=3))
    draws = np.dstack([sd, sigma[..., 0, 1] / sd.prod(axis=-1)])
    assert_moments(draws, mean, values**2 @ weights - mean**2)


def test_uneven_weights_are_left_to_nuts():
    problem = original_problem(bc.covariance_model(load_breast_cancer().data, bc.LKJ()))
    assert not any(Chains.of(problem, np.random.default_rng(seed)) for seed in range(10))


@pytest.mark.slow
@pytest.mark.parametrize(("n", "sampler"), [(10, "nuts"), (25, "wishart-proposal")])
def test_posterior_agrees_with_pymcs_own_lkj(n, sampler):
    X = simulate(n, ar(3)) * [1, 2, 0.5]
    trace = fit(X, bc.LKJ(eta=3), mean=0)
    assert trace.attrs["sampler"] == sampler
    ours = trace["posterior"]["precision"].values
    with pm.Model() as model:
        deviations = pm.Exponential.dist(scale=np.sqrt((X**2).mean(axis=0)))
        root, _, _ = pm.LKJCholeskyCov("root", eta=3, n=3, sd_dist=deviations)
        pm.Deterministic("covariance", root @ root.T)
        pm.MvNormal("x", 0, chol=root, observed=X)
    assert_same_law(ours, np.linalg.inv(plain_nuts(model)["posterior"]["covariance"].values))


@pytest.mark.slow
def test_prior_draws_have_the_lkj_marginals():
    model = bc.covariance_model(simulate(5, ar(4)), bc.LKJ(eta=2, sd=[1, 2, 3, 4]), mean=0)
    draws = pm.sample_prior_predictive(4000, model=model, random_seed=0)["prior"]["precision"]
    covariance = np.linalg.inv(draws.values)
    sd = np.sqrt(np.diagonal(covariance, axis1=2, axis2=3))
    assert_moments(sd, np.arange(1, 5), np.arange(1, 5) ** 2)
    assert_moments(covariance[..., 0, 3] / (sd[..., 0] * sd[..., 3]), 0, 1 / (2 * 2 + 4 - 1))
