"""Simulation-based calibration: the truth's rank among its posterior draws is uniform.

The truth comes from SciPy or from rejection sampling, never from our own samplers. Each case
has a false-alarm rate of 0.1%.
"""

import numpy as np
import pytest
from scipy import stats
from support import ar, fit, pressed_bound, short_chains, shrinkage_prior, simulate

import bayescov as bc

# Among thousands of tables from wide priors, a few look like misread ones.
pytestmark = pytest.mark.filterwarnings("ignore:(A few rows dominate|The columns .* nearly dep)")

REPLICATES, DRAWS, THIN = 300, 49, 4


def wishart(rng):
    return stats.wishart(2 + 2.5 - 1, ar(2)).rvs(random_state=rng)


def truncated_gaussian(rng, bound=3):
    while True:
        noise = rng.standard_normal((2, 2))
        low, high = np.linalg.eigvalsh(omega := (noise + noise.T) / 2)
        if low >= 1 / (2 * bound) and high < 2 * bound:
            return omega


def truncated_covariance(rng):
    return np.linalg.inv(truncated_gaussian(rng))


def no_edges(rng):
    return np.diag(rng.chisquare(3, 2) / np.diag(np.linalg.inv(ar(2))))


def known(rng, omega):
    return np.zeros(2)


def independent(rng, omega):
    return rng.normal(0, 3, 2)


def conjugate(rng, omega):
    return rng.multivariate_normal(np.ones(2), np.linalg.inv(2 * omega))


CASES = {
    "g-wishart": (bc.GWishart(bandwidth=0, scale=ar(2)), 0, no_edges, known),
    "gaussian on covariance": (
        bc.TruncatedGaussian(3, on="covariance"),
        0,
        truncated_covariance,
        known,
    ),
    "wishart": (bc.Wishart(2.5, ar(2)), 0, wishart, known),
    "wishart, normal mean": (bc.Wishart(2.5, ar(2)), bc.NormalMean(0, 3), wishart, independent),
    "normal-wishart": (bc.NormalWishart(2.5, ar(2), 1, 2), None, wishart, conjugate),
    "gaussian": (bc.TruncatedGaussian(3), 0, truncated_gaussian, known),
    "gaussian, normal mean": (
        bc.TruncatedGaussian(3),
        bc.NormalMean(0, 3),
        truncated_gaussian,
        independent,
    ),
}


def quantities(omega, mu, X):
    offsets = X - mu[..., None, :]
    log_det = np.linalg.slogdet(omega)[1]
    likelihood = len(X) * log_det - (offsets @ omega * offsets).sum(axis=(-2, -1))
    return np.array([omega[..., 0, 0], omega.sum(axis=(-2, -1)), log_det, likelihood, mu[..., 0]])


def assert_uniform(ranks):
    p_values = [stats.chisquare(np.bincount(own // 5, minlength=10)).pvalue for own in ranks]
    assert min(p_values) > 0.001 / len(ranks), p_values


@pytest.mark.slow
@pressed_bound
@short_chains
@pytest.mark.parametrize("case", CASES)
def test_ranks_are_uniform(case):
    prior, mean, draw_precision, draw_mean = CASES[case]
    rng, ranks = np.random.default_rng(0), []
    for _ in range(REPLICATES):
        mu = draw_mean(rng, omega := draw_precision(rng))
        X = simulate(12, np.linalg.inv(omega), rng, mu)
        posterior = fit(X, prior, mean, rng, draws=DRAWS * THIN, chains=1)["posterior"]
        posterior = posterior.isel(chain=0, draw=slice(None, None, THIN))
        means = posterior["mu"].values if "mu" in posterior else np.zeros((DRAWS, 2))
        draws = quantities(posterior["precision"].values, means, X)
        ranks.append((quantities(omega, mu, X) > draws.T).sum(axis=0))
    assert_uniform(np.transpose(ranks)[: 5 if "mu" in posterior else 4])


@pytest.mark.slow
@short_chains
@pytest.mark.filterwarnings("ignore:The table has .* empty cells")
@pytest.mark.parametrize(("n", "p", "gaps"), [(15, 6, 0), (4, 6, 0), (30, 20, 0), (12, 3, 3)])
def test_ranks_are_uniform_under_shrinkage(n, p, gaps):
    rng, ranks, prior = np.random.default_rng(0), [], bc.Shrinkage(sd=np.ones(p))
    for omega, spread in zip(*shrinkage_prior(rng, REPLICATES, p, n), strict=True):
        whole = np.linalg.solve(np.linalg.cholesky(omega).T, rng.standard_normal((p, n))).T
        X = np.where(np.eye(n, p) * (np.arange(p) < gaps), np.nan, whole)
        posterior = fit(X, prior, 0, rng, draws=DRAWS * 20, chains=1)["posterior"]
        posterior = posterior.isel(chain=0, draw=slice(None, None, 20))
        both = np.concatenate([omega[None], posterior["precision"].values])
        covariance = np.linalg.inv(both)
        values = [
            *quantities(both, np.zeros((DRAWS + 1, p)), whole[gaps:])[:4],
            covariance[:, 0, 0],
            covariance[:, 0, 1] / np.sqrt(covariance[:, 0, 0] * covariance[:, 1, 1]),
            np.append(spread, posterior["spread"]),
        ]
        ranks.append([(own[0] > own[1:]).sum() for own in values])
    assert_uniform(np.transpose(ranks))
