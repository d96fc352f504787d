"""Coverage and accuracy of the default prior, beside Ledoit and Wolf's estimators.

Usage: python benchmarks/default_prior.py DATA TABLES [SECTION ...]; truths.py describes DATA.
"""

import sys
from dataclasses import replace

import numpy as np
import truths
from joblib import Parallel, delayed
from timing import run_sections

import bayescov as bc
from bayescov import functionals as F
from bayescov.functionals.naming import name_all
from bayescov.models.model import original_problem
from bayescov.sampling.chains import Chains
from bayescov.sampling.direct import sample_directly

PEERS = truths.linear_shrinkage, truths.quadratic_inverse_shrinkage
ALL = {
    "covariance": F.covariance(),
    "correlation": F.correlation(),
    "precision": F.precision(),
    "partial": F.partial_correlation(),
    "log det": F.log_det(),
}


def in_units(correlation):
    """With standard deviations from a thousandth to a thousand."""
    units = np.random.default_rng(0).permutation(np.logspace(-3, 3, len(correlation)))
    return correlation * np.outer(units, units)


def narrow_truths():
    named = truths.simulated_truths(40) | truths.real_truths(FOLDER)
    return {name: in_units(truth) for name, truth in named.items()}


def simulate(truth, n, rng):
    return rng.standard_normal((n, len(truth))) @ np.linalg.cholesky(truth).T


def over_tables(job, *arguments):
    """What a job returns for each seed, as a dict of arrays."""
    results = Parallel(-1)(
        delayed(job)(np.random.default_rng(s), *arguments) for s in range(TABLES)
    )
    return {key: np.array([one[key] for one in results]) for key in results[0]}


def fit(model, rng, functionals=None, thin=2):
    """One chain of 999 draws. Fixed thinning costs a fraction of a default fit's."""
    problem = original_problem(model)
    wanted = functionals and name_all(functionals, problem.sample.layout)
    sampler = Chains.of(problem, rng, wanted and wanted.values())
    sampler = sampler if sampler.independent else replace(sampler, thin=thin)
    return sample_directly(sampler, (1, 999), rng, wanted, progressbar=False)[0]


def covered(draws, true):
    lower, upper = np.quantile(draws.values[0], [0.025, 0.975], axis=0)
    return (lower <= true) & (true <= upper)


def variances(p, columns=None):
    return {f"variance {j}": F.covariance(j, j) for j in (range(p) if columns is None else columns)}


def variances_covered(posterior, truth):
    names = [name for name in posterior if name.startswith("variance")]
    columns = [int(name.split()[1]) for name in names]
    pairs = zip(names, columns, strict=True)
    return np.array([covered(posterior[name], truth[..., j, j]) for name, j in pairs])


def correlations(covariance):
    sd = np.sqrt(np.diag(covariance))
    return covariance / np.outer(sd, sd)


def kullback_leibler(truth, estimate):
    sd = np.outer(*[np.sqrt(np.diag(truth))] * 2)
    ratio = np.linalg.solve(estimate / sd, truth / sd)
    return (np.trace(ratio) - np.linalg.slogdet(ratio)[1] - len(truth)) / 2


def true_values(truth):
    """Of the functionals in ALL."""
    units = np.outer(*[np.sqrt(np.diag(truth))] * 2)
    precision = np.linalg.inv(truth / units) / units
    entries, pairs = np.triu_indices(len(truth)), np.triu_indices(len(truth), 1)
    sides = [truth[entries], correlations(truth)[pairs], precision[entries]]
    return np.hstack([*sides, -correlations(precision)[pairs], np.linalg.slogdet(truth)[1]])


def whole_table(rng, truth, n, thin):
    X, p, true = simulate(truth, n, rng), len(truth), true_values(truth)
    rows = bc.summary(fit(bc.covariance_model(X), rng, thin=thin), ALL, ci_prob=0.95)
    mean = np.zeros((p, p))
    mean[np.triu_indices(p)] = rows["mean"].iloc[: p * (p + 1) // 2]
    mean += np.triu(mean, 1).T
    estimates = [mean, *(truths.standardised(peer)(X) for peer in PEERS)]
    return {
        "covered": (rows["eti95_lb"] <= true) & (true <= rows["eti95_ub"]),
        "verdict": rows["verdict"].to_numpy(),
        "bias": (np.diag(mean) - X.var(axis=0, ddof=1)) / np.diag(truth),  # less the table's luck
        "losses": [kullback_leibler(truth, estimate) for estimate in estimates],
    }


def every_entry(rows, thin):
    print("| truth | σ_ii | correlation | ω_ii | partial | log det | bias, % | loss | ", end="")
    print("Ledoit-Wolf | QIS | ratio | entries under 80% | agree, % | at most |")
    for name, truth in narrow_truths().items():
        found, p = over_tables(whole_table, truth, rows(len(truth)), thin), len(truth)
        coverage, diagonal = found["covered"].mean(axis=0), np.equal(*np.triu_indices(p))
        parts = np.split(coverage, np.cumsum([len(diagonal), (~diagonal).sum()] * 2))
        parts[0], parts[2] = parts[0][diagonal], parts[2][diagonal]
        verdicts = found["verdict"][:, coverage < 0.8]
        agree = (verdicts == "agrees").sum(axis=0) / (verdicts != "unconverged").sum(axis=0).clip(1)
        losses = found["losses"].mean(axis=0)
        cells = [f"{100 * part.mean():.1f}" for part in (*parts, found["bias"])]
        cells += [f"{loss:.3f}" for loss in (*losses, losses[0] / losses[1:].min())]
        cells += [str(len(agree))]
        cells += [f"{100 * share(agree):.1f}" if len(agree) else "" for share in (np.mean, np.max)]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def many_rows():
    print("n = 2.5p")
    every_entry(lambda p: int(2.5 * p), thin=4)


def few_rows():
    print("n = p + 5")
    every_entry(lambda p: p + 5, thin=8)


def some_columns(rng, truth, n, count):
    """The variances and correlations of ``count`` columns, chosen anew for each table."""
    columns = rng.permutation(len(truth))[:count].tolist()
    pairs = [(i, j) for k, i in enumerate(columns) for j in columns[max(k - 3, 0) : k]]
    wanted = variances(len(truth), columns) | {f"r {i} {j}": F.correlation(i, j) for i, j in pairs}
    posterior = fit(bc.covariance_model(simulate(truth, n, rng)), rng, wanted)["posterior"]
    true = correlations(truth)
    return {
        "variances": variances_covered(posterior, truth),
        "correlations": [covered(posterior[f"r {i} {j}"], true[i, j]) for i, j in pairs],
    }


def report(name, found):
    cells = ", ".join(f"{key} {100 * values.mean():.1f}" for key, values in found.items())
    print(f"{name}: {cells}", flush=True)


def half_as_many_rows():
    for name, truth in narrow_truths().items():
        report(f"{name}, n = p/2", over_tables(some_columns, truth, len(truth) // 2, len(truth)))


def wide():
    for name, truth in truths.simulated_truths(600).items():
        for n in (300, 1200, 6000):
            report(f"{name}, p = 600, n = {n}", over_tables(some_columns, in_units(truth), n, 20))


def two_classes(rng, truth, pooled):
    """The means are 2 apart in Mahalanobis distance; for QDA, one class has twice the variance."""
    p, n = len(truth), int(2.5 * len(truth))
    covariances = np.array([truth, truth * (1 if pooled else 2)])
    direction = rng.standard_normal(p)
    means = np.outer([0, 2], np.linalg.cholesky(truth) @ direction / np.linalg.norm(direction))
    X, z = (
        np.vstack(
            [mean + simulate(own, count, rng) for mean, own in zip(means, covariances, strict=True)]
        )
        for count in (n, 5)
    )
    distances = [
        np.linalg.slogdet(own)[1] + ((z - mean).T * np.linalg.solve(own, (z - mean).T)).sum(axis=0)
        for mean, own in zip(means, covariances, strict=True)
    ]
    build, found = bc.lda_model if pooled else bc.qda_model, {}
    wanted = variances(p) | {"score": F.discriminant(z)}
    for name, prior in (("default", None), ("NormalWishart", bc.NormalWishart())):
        posterior = fit(build(X, np.repeat([0, 1], n), prior), rng, wanted)["posterior"]
        found[f"{name} σ_ii"] = variances_covered(posterior, truth if pooled else covariances)
        found[f"{name} Δ"] = covered(posterior["score"], distances[1] - distances[0])
    return found


def classes():
    for name, truth in narrow_truths().items():
        for model, pooled in (("LDA", True), ("QDA", False)):
            report(f"{name}, {model}", over_tables(two_classes, truth, pooled))


def realised_volatility(estimate, returns, window, held):
    """Of minimum-variance portfolios, each fitted to a window and held for the next periods."""
    gains = []
    for start in range(window, len(returns) - held + 1, held):
        weights = np.linalg.solve(
            estimate(returns[start - window : start]), np.ones(returns.shape[1])
        )
        gains.append(returns[start : start + held] @ weights / weights.sum())
    return np.concatenate(gains).std(ddof=1)


def portfolios():
    estimates = {
        "BayesianCovariance": lambda X: bc.BayesianCovariance(random_state=0).fit(X).covariance_,
        "sample": lambda X: np.cov(X.T),
        **{peer.__name__: peer for peer in PEERS},
        **{f"standardised {peer.__name__}": truths.standardised(peer) for peer in PEERS},
    }
    daily, monthly = truths.stocks(FOLDER) * 252**0.5 / 100, truths.french(FOLDER) * 12**0.5 * 100
    for name, *case in (
        ("100 stocks", daily[:, :100], 252, 63),
        ("200 stocks", daily, 252, 63),
        ("French portfolios", monthly, 60, 12),
    ):
        cells = (f"{key} {realised_volatility(one, *case):.2f}" for key, one in estimates.items())
        print(f"{name}, annual %: {', '.join(cells)}", flush=True)


if __name__ == "__main__":
    FOLDER, TABLES = sys.argv[1], int(sys.argv[2])
    run_sections([many_rows, few_rows, half_as_many_rows, wide, classes, portfolios], sys.argv[3:])
