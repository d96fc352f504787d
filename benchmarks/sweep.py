"""Every public call on small and large inputs, beside the same job done by hand.

Usage: python benchmarks/sweep.py [SECTION ...]
"""

import io
import sys
import warnings

import arviz as az
import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pymc as pm
import pytensor.tensor as pt
import xarray as xr
from classifiers_peers import shrunk
from scipy import stats
from timing import factor_table, in_new_process, race, run_sections, timed

import bayescov as bc
from bayescov import functionals as F

SHAPES = [(300, 7), (2500, 35), (6000, 120)]
FORMS = {"array": np.asarray, "pandas": pd.DataFrame, "Polars": pl.DataFrame}


def sample(model, **options):
    return bc.sample(model, random_seed=1, progressbar=False, **options)


def plain_model(X):
    X = np.asarray(X)
    p = X.shape[1]
    with pm.Model() as model:
        omega = pm.Wishart("omega", nu=p + 2, V=np.eye(p))
        pm.MvNormal("x", pm.Normal("mu", shape=p), tau=omega, observed=X)
    return model, np.cov(X.T)


def tables():
    """Beside np.cov; for a model, np.cov and the plainest PyMC model of the rows."""
    for n, p in [(300, 7), (400_000, 40), (3000, 700)]:
        rows, y = factor_table(n, p, 3)
        y = np.array(["red", "green", "blue"])[y]
        for form, convert in FORMS.items():
            X, at = convert(rows), f"{form}, {n:,} × {p}"
            race(f"Moments, {at}", lambda: bc.Moments.from_data(X), lambda: np.cov(np.asarray(X).T))
            race(
                f"covariance_model, {at}",
                lambda: bc.covariance_model(X, bc.Jeffreys()),
                lambda: plain_model(X),
            )
            for build in (bc.lda_model, bc.qda_model):
                race(
                    f"{build.__name__}, {at}",
                    lambda: build(X, y, bc.NormalWishart()),
                    lambda: plain_model(X),
                )


def scipy_draws(X):
    """4,000 draws under Jeffreys' prior, the least work that any posterior could take."""
    n, rng = len(X), np.random.default_rng(1)
    precision = stats.wishart(n - 1, np.linalg.inv((n - 1) * np.cov(X.T))).rvs(4000, rng)
    noise = rng.standard_normal((*precision.shape[:2], 1))
    return precision, np.linalg.solve(np.linalg.cholesky(n * precision).mT, noise)


def priors():
    """From a table to 4,000 draws of precision and mean, beside SciPy's for Jeffreys' prior."""
    for n, p in SHAPES:
        X = factor_table(n, p, classes=1)[0]
        for name, arguments in {
            "Jeffreys": (X, bc.Jeffreys()),
            "Wishart": (X, bc.Wishart()),
            "Wishart, NormalMean": (X, bc.Wishart(), bc.NormalMean()),
            "NormalWishart": (X, bc.NormalWishart()),
            "TruncatedGaussian": (X, bc.TruncatedGaussian()),
            "TruncatedGaussian on Σ": (X, bc.TruncatedGaussian(on="covariance")),
            "GWishart, band": (X, bc.GWishart(3)),
            "GWishart, tree": (X, bc.GWishart(graph=nx.random_labeled_tree(p, seed=0))),
            "GWishart, cycle": (X, bc.GWishart(graph=nx.cycle_graph(p))),
        }.items():
            race(
                f"{name}, {n:,} × {p}",
                lambda: sample(bc.covariance_model(*arguments)),
                lambda: scipy_draws(X),
            )


def by_hand(p):
    """Each functional, and NumPy's shortest way to it from draws of the precision."""
    inv, spectrum, v, (i, j) = np.linalg.inv, np.linalg.eigvalsh, np.ones(p), np.triu_indices(p, 1)

    def log_det(matrix):
        return np.linalg.slogdet(matrix)[1]

    def scaled(matrix, i, j):
        return matrix[..., i, j] / np.sqrt(matrix[..., i, i] * matrix[..., j, j])

    def information(sigma):
        return log_det(sigma[..., :2, :2]) + log_det(sigma[..., 2:4, 2:4]) - log_det(sigma)

    def share(values):
        return values[..., :2].sum(-1) / values.sum(-1)

    return {
        "covariance": (F.covariance(0, 1), lambda w: inv(w)[..., 0, 1]),
        "precision": (F.precision(0, 1), lambda w: w[..., 0, 1].copy()),
        "correlation": (F.correlation(0, 1), lambda w: scaled(inv(w), 0, 1)),
        "partial_correlation": (F.partial_correlation(0, 1), lambda w: -scaled(w, 0, 1)),
        "correlation()": (F.correlation(), lambda w: scaled(inv(w), i, j)),
        "partial_correlation()": (F.partial_correlation(), lambda w: -scaled(w, i, j)),
        "quadratic_form": (F.quadratic_form(v), lambda w: np.linalg.solve(w, v) @ v),
        "log_det": (F.log_det(), lambda w: -log_det(w)),
        "entropy": (F.entropy(), lambda w: -log_det(w / (2 * np.pi * np.e)) / 2),
        "eigenvalue": (F.eigenvalue(1), lambda w: 1 / spectrum(w)[..., 0]),
        "explained_variance": (F.explained_variance(2), lambda w: share(1 / spectrum(w))),
        "r_squared": (F.r_squared(0), lambda w: 1 - 1 / (inv(w)[..., 0, 0] * w[..., 0, 0])),
        "mutual_information": (
            F.mutual_information([0, 1], [2, 3]),
            lambda w: information(inv(w)[..., :4, :4]) / 2,
        ),
        "min_variance_weights": (
            F.min_variance_weights(),
            lambda w: w @ v / (w @ v @ v)[..., None],
        ),
        "custom": (F.custom(pt.trace), lambda w: np.linalg.trace(inv(w))),
    }


def as_trace(values):
    return az.from_dict({"posterior": {"value": values}})


def race_functional(label, trace, functional, peer):
    race(f"derive {label}", lambda: bc.derive(trace, functional), lambda: as_trace(peer()))
    if peer()[0, 0].size < 1000:  # ArviZ takes minutes over more
        race(
            f"summary {label}",
            lambda: bc.summary(trace, functional),
            lambda: az.summary(as_trace(peer())),
        )


def functionals():
    """Beside NumPy and az.from_dict, then az.summary, which has no normal or confidence limits."""
    for n, p in SHAPES:
        trace = sample(
            bc.covariance_model(factor_table(n, p, classes=1)[0], bc.Jeffreys()),
            draws=1000 if p < 100 else 250,
        )
        draws = trace["posterior"]["precision"].values
        for name, (functional, peer) in by_hand(p).items():
            race_functional(f"{name}, p = {p}", trace, functional, lambda: peer(draws))


def classes():
    """The same for functionals of two classes; Δ is for 200 new rows."""
    for n, p in SHAPES[:2]:
        X, y = factor_table(n, p)
        for build in (bc.lda_model, bc.qda_model):
            trace = sample(build(X, y, bc.NormalWishart()))
            w, mu = (trace["posterior"][name].values for name in ("precision", "mu"))
            w = w.reshape(4, 1000, -1, p, p)

            def delta():
                offsets = X[:200] - mu[..., None, :]
                squares = np.vecdot(offsets @ w, offsets) - np.linalg.slogdet(w)[1][..., None]
                return squares[:, :, 1] - squares[:, :, 0]

            label = f"discriminant, {build.__name__}, p = {p}"
            race_functional(label, trace, F.discriminant(X[:200]), delta)
        gap = F.difference(F.log_det(), 0, 1)
        race_functional(
            f"difference, p = {p}", trace, gap, lambda: np.diff(np.linalg.slogdet(w)[1])
        )


def others():
    """Beside the least that each must do."""
    for n, p in SHAPES:
        X = factor_table(n, p, classes=1)[0]
        model, graph = (bc.covariance_model(X, prior) for prior in (bc.Wishart(), bc.GWishart(3)))
        trace, banded = (sample(one, draws=250) for one in (model, graph))
        draws, scatter = trace["posterior"]["precision"].values, np.cov(X.T)
        race(
            f"from_draws against a factorisation of each, p = {p}",
            lambda: bc.from_draws(X, precision=draws),
            lambda: as_trace(np.linalg.cholesky(draws)),
        )
        race(
            f"log_evidence against two SciPy densities, p = {p}",
            lambda: bc.log_evidence(model),
            lambda: [stats.wishart(n, scatter).logpdf(scatter) for _ in range(2)],
        )
        race(
            f"describe against str_repr, p = {p}",
            lambda: repr(bc.describe(model)),
            model.str_repr,
        )
        race(
            f"summary under a band against no graph, p = {p}",
            lambda: bc.summary(banded, F.partial_correlation(0, 1)),
            lambda: bc.summary(trace, F.partial_correlation(0, 1)),
        )
        race(
            f"save and load against a plain trace, p = {p}",
            lambda: xr.load_datatree(trace.to_netcdf(engine="h5netcdf")),
            lambda: xr.load_datatree(as_trace(draws).to_netcdf(engine="h5netcdf")),
        )


def rendered(plot):
    plot()
    plt.savefig(io.BytesIO(), format="png")
    plt.close("all")


def plots():
    """Drawn and saved, beside ArviZ's densities of the derived values, and bare matplotlib."""
    wanted = [F.log_det(), F.eigenvalue(1), F.partial_correlation(0, 1)]
    for n, p in SHAPES[:2]:
        trace = sample(bc.covariance_model(factor_table(n, p, classes=1)[0], bc.Jeffreys()))
        draws = trace["posterior"]["precision"].values
        for kind in ("kde", "ecdf", "qq"):
            race(
                f"plot_bvm, {kind}, p = {p}",
                lambda: rendered(lambda: bc.plot_bvm(trace, wanted, kind)),
                lambda: rendered(lambda: az.plot_dist(bc.derive(trace, wanted))),
            )

        def heat_map():
            lower, upper = np.quantile(draws, [0.05, 0.95], axis=(0, 1))
            plt.colorbar(plt.matshow(draws.mean(axis=(0, 1))))
            plt.scatter(*np.nonzero(lower * upper > 0))

        race(
            f"plot_matrix, p = {p}",
            lambda: rendered(lambda: bc.plot_matrix(trace, F.precision())),
            lambda: rendered(heat_map),
        )
    fitted = bc.SparseDenseLDACV().fit(*factor_table(80, 3000))
    for plot, peer in (
        (bc.plot_direction, lambda: plt.plot(fitted.directions_[0], "o")),
        (bc.plot_cv_surface, lambda: plt.colorbar(plt.matshow(np.eye(8)))),
    ):
        race(plot.__name__, lambda: rendered(lambda: plot(fitted)), lambda: rendered(peer))


def classifiers():
    """Fit and predict_proba, beside one untuned fit of scikit-learn's shrinkage LDA or QDA."""
    ours = [bc.BayesianLDA(), bc.BayesianLDA(bc.Wishart()), bc.BayesianQDA()]
    ours += [bc.BayesianQDA(bc.Wishart()), bc.SparseDenseLDA(), bc.SparseDenseLDACV()]
    for n, p, forms in [
        (300, 7, FORMS),
        (1500, 150, ["array"]),
        (60_000, 30, FORMS),
        (90, 900, FORMS),
    ]:
        rows, y = factor_table(n, p, 3)
        for form in forms:
            X = FORMS[form](rows)
            for model in ours:
                peer = shrunk(pooled=not isinstance(model, bc.BayesianQDA))
                name = f"{type(model).__name__}({getattr(model, 'prior', '') or ''})"
                race(
                    f"{name}, {form}, {n:,} × {p}",
                    lambda: model.fit(X, y).predict_proba(X),
                    lambda: peer.fit(X, y).predict_proba(X),
                )


def first_calls():
    """A new process that imports, calls once and exits, beside one that only imports the peers."""
    setup = "import bayescov as bc, numpy as np; F = bc.functionals; y = np.arange(300) % 3; "
    setup += "X = np.random.default_rng(0).normal(size=(300, 7)); "
    fit = "trace = bc.sample(bc.covariance_model(X, {}), progressbar=False); ".format
    holes, cycle = "X[::10, 0] = np.nan; ", "bc.GWishart(graph=[(0, 1), (1, 2), (2, 3), (3, 0)])"
    summary, sklearn = "bc.summary(trace, F.log_det())", "sklearn.discriminant_analysis, pandas"
    for name, (call, needed) in {
        "import": ("", "numpy, scipy.linalg, xarray"),
        "Moments": ("bc.Moments.from_data(X)", "pandas, scipy.linalg"),
        "sample and summary": (fit("bc.Jeffreys()") + summary, "pymc"),
        "TruncatedGaussian": (fit("bc.TruncatedGaussian()") + summary, "pymc"),
        "LKJ": (fit("bc.LKJ()") + summary, "pymc"),
        "GWishart, cycle": (fit(cycle) + summary, "pymc, numba, networkx"),
        "empty cells": (holes + fit("bc.Jeffreys()") + summary, "pymc, numba"),
        "custom": (fit("bc.Jeffreys()") + "bc.summary(trace, F.custom(lambda s: s[0, 0]))", "pymc"),
        "plot_bvm": (
            fit("bc.Jeffreys()") + "bc.plot_bvm(trace, F.log_det())",
            "pymc, arviz, pylab",
        ),
        "BayesianLDA": ("bc.BayesianLDA().fit(X, y).predict(X)", sklearn),
        "SparseDenseLDACV": ("bc.SparseDenseLDACV().fit(X, y).predict(X)", sklearn + ", numba"),
    }.items():
        race(
            f"{name} against import {needed}",
            lambda: in_new_process(setup + call, PYTHONWARNINGS="ignore"),
            lambda: in_new_process(f"import {needed}"),
        )


def nuts():
    """The second fit of a shape, to other data, beside the first."""
    for prior in (bc.Wishart(), bc.LKJ(), bc.TruncatedGaussian(), bc.GWishart(2)):
        models = [bc.covariance_model(factor_table(n, 6, seed=n)[0], prior) for n in (200, 350)]
        first, second = (
            timed(lambda m=model: sample(m, method="nuts"), 1, warm_up=False)[0] for model in models
        )
        print(f"NUTS, {prior}: {first:.1f} s, then {second:.2f} s", flush=True)


if __name__ == "__main__":
    plt.switch_backend("agg")
    warnings.filterwarnings("ignore", message=".*empty cells")
    calls = [tables, priors, functionals, classes, others, plots, classifiers]
    run_sections([*calls, first_calls, nuts], sys.argv[1:])
