import numpy as np
import pymc as pm
import pytest
from scipy import stats
from support import (
    ar,
    assert_mean,
    assert_moments,
    assert_same_law,
    fit,
    log_density,
    pressed_bound,
    simulate,
)

import bayescov as bc
from bayescov.numerics.convergence import ess_and_r_hat
from bayescov.numerics.log_gas import truncated_gaussian


def quadrature(X, bound, on="precision", nodes=90):
    """Posterior mean and variance of Ω for p = 1 or 2, over eigenvalues and a rotation."""
    (n, p), scatter = X.shape, X.T @ X
    low, high = 1 / (2 * bound), min(2 * bound, 10)
    unit, weight = np.polynomial.legendre.leggauss(nodes)
    unit = (unit + 1) / 2
    if p == 1:
        omega, mass = (low + (high - low) * unit)[:, None, None], weight
    else:
        u, v, angle = np.meshgrid(unit, unit, np.arange(nodes) * np.pi / nodes, indexing="ij")
        large = low + (high - low) * u
        small = low + (large - low) * v
        axis = np.stack([np.cos(angle), np.sin(angle)], axis=-1)
        omega = (large - small)[..., None, None] * axis[..., :, None] * axis[..., None, :]
        omega = (omega + small[..., None, None] * np.eye(2)).reshape(-1, 2, 2)
        mass = ((large - small) * (large - low) * np.outer(weight, weight)[..., None]).ravel()
    log = -(omega**2).sum(axis=(1, 2))
    omega = omega if on == "precision" else np.linalg.inv(omega)
    log += n * np.linalg.slogdet(omega)[1] - (omega * scatter).sum(axis=(1, 2))
    mass = mass * np.exp((log - log.max()) / 2)
    mean = np.average(omega, axis=0, weights=mass)
    return mean, np.average((omega - mean) ** 2, axis=0, weights=mass)


@pressed_bound
@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize(
    ("bound", "variance", "method", "sampler"),
    [
        (10, 1, "auto", "wishart-proposal"),
        (1, 0.7, "auto", "wishart-proposal"),
        pytest.param(10, 1, "nuts", "nuts", marks=pytest.mark.slow),
        pytest.param(0.7, 0.1, "auto", "nuts", marks=pytest.mark.slow),
        pytest.param(0.7, 5, "auto", "nuts", marks=pytest.mark.slow),
    ],
)
def test_posterior_matches_quadrature(p, bound, variance, method, sampler):
    X = simulate(30, variance * ar(p))
    trace = fit(X, bc.TruncatedGaussian(bound=bound), mean=0, draws=5000, method=method)
    assert trace.attrs["sampler"] == sampler
    assert_moments(trace["posterior"]["precision"], *quadrature(X, bound))


@pressed_bound
@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize(
    ("bound", "method"),
    [(4, "auto"), (1.2, "auto"), pytest.param(0.9, "nuts", marks=pytest.mark.slow)],
)
def test_prior_on_the_covariance_matches_quadrature(p, bound, method):
    X = simulate(30, 1.3 * ar(p))
    prior = bc.TruncatedGaussian(bound=bound, on="covariance")
    trace = fit(X, prior, mean=0, draws=5000, method=method)
    assert (trace.attrs["sampler"] == "nuts") == (method == "nuts")
    assert_moments(trace["posterior"]["precision"], *quadrature(X, bound, "covariance"))


@pytest.mark.parametrize("n", [200, pytest.param(20_000, marks=pytest.mark.slow)])
def test_a_binding_bound_is_sampled_cleanly_and_reported(n):
    with pytest.warns(UserWarning, match="press against.*Raise bound="):
        trace = fit(simulate(n, ar(10)), bc.TruncatedGaussian(bound=1), mean=0)
    draws = trace["posterior"]["precision"].values
    spectrum = np.linalg.eigvalsh(draws)
    assert trace.attrs["sampler"] == "nuts"
    assert not trace["sample_stats"]["diverging"].any()
    assert 0.5 <= spectrum.min() <= spectrum.max() < 2
    series = np.concatenate([draws.reshape(4, 1000, -1), spectrum], axis=-1)
    assert ess_and_r_hat(np.moveaxis(series, -1, 0))[0].min() >= 400
    row = bc.summary(trace, bc.functionals.precision(4, 4)).iloc[0]
    assert (row["verdict"], row["reason"][:6]) == ("departs", "bound:")


def test_density_counts_each_entry_and_vanishes_outside_the_bound():
    X = simulate(5, ar(2))
    model = bc.covariance_model(X, bc.TruncatedGaussian(bound=2, sigma=0.7), mean=0)
    omega = np.linalg.inv(ar(2))
    likelihood = stats.multivariate_normal(cov=ar(2)).logpdf(X).sum()
    expected = likelihood - (omega**2).sum() / (2 * 0.7**2)
    assert log_density(model, precision=omega) == pytest.approx(expected)
    assert log_density(model, precision=2.1 * omega) == -np.inf
    assert log_density(model, precision=0.3 * omega) == -np.inf


def test_prior_draws_match_rejection_sampling():
    rng = np.random.default_rng(0)
    noise = rng.standard_normal((1_000_000, 3, 3))
    proposals = (noise + noise.mT) / 2
    spectrum = np.linalg.eigvalsh(proposals)
    accepted = proposals[(spectrum[:, 0] > 0.1) & (spectrum[:, -1] < 2.5)]
    ours = np.array([truncated_gaussian(rng, 3, 0.1, 2.5) for _ in range(3000)])
    assert_same_law(ours[None], accepted[None])


def test_prior_draws_have_the_exact_radius_on_the_whole_cone():
    rng, p = np.random.default_rng(0), 25
    squares = [(truncated_gaussian(rng, p, 1e-9, 1e9) ** 2).sum() for _ in range(600)]
    assert_moments(np.array([squares]), p * (p + 1) / 2, p * (p + 1))


@pytest.mark.slow
def test_prior_predictive_respects_sigma_and_units():
    prior = bc.TruncatedGaussian(bound=1e6, sigma=3, units=[1, 10])
    model = bc.covariance_model(simulate(5, ar(2)), prior, mean=0)
    draws = pm.sample_prior_predictive(1000, model=model, random_seed=0)["prior"]["precision"]
    assert_mean(((draws.values * np.outer([1, 10], [1, 10]) / 3) ** 2).sum(axis=(2, 3)), 3)


def test_default_leaves_collinear_real_data_to_speak():
    from sklearn.datasets import load_breast_cancer

    trace = fit(load_breast_cancer(as_frame=True).data, bc.TruncatedGaussian())
    rows = bc.summary(trace, bc.functionals.partial_correlation())
    assert trace.attrs["sampler"] == "wishart-proposal"
    assert (abs(rows["mean"] - rows["bvm_center"]) < 0.2 * rows["bvm_sd"]).all()


def test_an_empty_support_is_refused():
    with pytest.raises(ValueError, match="bound must be a finite number above 0.5"):
        bc.TruncatedGaussian(bound=0.5)
