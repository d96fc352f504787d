import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from support import (
    Z_LIMIT,
    ar,
    assert_moments,
    assert_same_posterior,
    class_table,
    fit,
    log_density,
    simulate,
    table,
)

import bayescov as bc
from bayescov import functionals as F
from bayescov.numerics.g_wishart import g_wishart
from bayescov.numerics.graph import Graph

GRID = nx.convert_node_labels_to_integers(nx.grid_2d_graph(3, 3))
GRAPHS = {
    "band": nx.power(nx.path_graph(7), 2),
    "tree": nx.balanced_tree(2, 2),
    "cycle": nx.cycle_graph(4),
    "grid": GRID,
    "wheel and a loner": nx.disjoint_union(nx.wheel_graph(6), nx.empty_graph(1)),
}


def covariance_on(graph):
    adjacency = nx.to_numpy_array(graph, nodelist=sorted(graph))
    return np.linalg.inv(np.eye(len(graph)) - 0.8 * adjacency / np.linalg.norm(adjacency, 2))


@pytest.mark.parametrize("name", GRAPHS)
def test_trace_has_its_exact_chi_squared_law(name):
    p, rng = len(GRAPHS[name]), np.random.default_rng(0)
    graph, scale = Graph.from_edges(p, list(GRAPHS[name].edges)), ar(p, 0.6) + np.diag(np.arange(p))
    law = g_wishart(graph, scale, 3).tuned(rng)
    assert law.independent == (name in ("band", "tree"))
    draws = np.array([next(law.chain(rng, [10_000])).precision for _ in range(4)])
    assert not draws[..., ~graph.pattern].any()
    traces, dof = (draws * scale).sum(axis=(2, 3)), 3 * p + 2 * len(graph.edges)
    assert_moments(traces, dof, 2 * dof)
    assert stats.kstest(traces[:, ::5].ravel(), stats.chi2(dof).cdf).pvalue > 0.001


def test_decomposability_is_networkxs():
    for seed in range(200):
        graph = nx.gnp_random_graph(7, 0.4, seed)
        assert Graph.from_edges(7, list(graph.edges)).decomposable == nx.is_chordal(graph)


def test_the_complete_graph_is_the_wishart():
    data, wanted = table(12, 4), [F.precision(), F.log_det(), F.eigenvalue(1)]
    models = [bc.covariance_model(data, prior) for prior in (bc.GWishart(3, b=4), bc.Wishart(4))]
    np.testing.assert_allclose(*(bc.describe(model).prior["scale"] for model in models))
    assert bc.log_evidence(models[0]) == pytest.approx(bc.log_evidence(models[1]))
    traces = [bc.sample(model, 5000, random_seed=k) for k, model in enumerate(models)]
    assert_same_posterior(*traces)
    normals = [bc.summary(trace, wanted)[["bvm_center", "bvm_sd"]] for trace in traces]
    np.testing.assert_allclose(*normals)


@pytest.mark.parametrize("name", ["tree", "grid"])
def test_shuffling_the_columns_changes_nothing(name):
    graph = nx.relabel_nodes(GRAPHS[name], lambda i: f"x{i}")
    names = [f"x{i}" for i in range(len(graph))]
    data = pd.DataFrame(simulate(30, covariance_on(GRAPHS[name])), columns=names)
    shuffled = data.sample(frac=1, axis=1, random_state=0)
    first, second = (
        fit(d, bc.GWishart(graph=graph), seed=k) for k, d in enumerate([data, shuffled])
    )
    scales = [
        pd.Series(bc.describe(t).prior["scale"], bc.describe(t).columns) for t in (first, second)
    ]
    np.testing.assert_allclose(scales[0], scales[1][names])
    assert_same_posterior(first, second.sel(feature=names, feature_bis=names))
    wanted = [F.log_det(), F.correlation("x0", "x5"), F.eigenvalue(1)]
    np.testing.assert_allclose(
        *(bc.summary(t, wanted)[["bvm_center", "bvm_sd"]] for t in (first, second))
    )


def test_every_form_of_a_graph_means_the_same():
    edges = [("a", "c"), ("d", "c")]
    adjacency = nx.to_pandas_adjacency(nx.Graph(edges)).reindex(list("dcba"), columns=list("dcba"))
    adjacency = adjacency.fillna(0)
    forms = [edges, [[0, 2], [3, 2]], nx.Graph(edges), adjacency, pd.DataFrame(edges)]
    for graph in [*forms, adjacency.to_numpy(bool)[::-1, ::-1]]:
        model = bc.covariance_model(table(p=4), bc.GWishart(graph=graph))
        assert bc.describe(model).edges == [[0, 2], [2, 3]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either bandwidth"),
        ({"bandwidth": -1}, "bandwidth must be"),
        ({"graph": [("a", "z")]}, "no column 'z'"),
        ({"graph": np.tri(3)}, "symmetric"),
        ({"graph": np.eye(4)}, "3 × 3"),
        ({"graph": nx.DiGraph([("a", "b")])}, "undirected"),
    ],
)
def test_bad_graphs_are_refused(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bc.covariance_model(table(), bc.GWishart(**arguments))


@pytest.mark.parametrize("name", GRAPHS)
def test_posterior_deviations_match_the_restricted_variance(name):
    X = simulate(200_000, covariance_on(GRAPHS[name]))
    trace = fit(bc.Moments.from_data(X), bc.GWishart(graph=GRAPHS[name]))
    wanted = [F.covariance(), F.precision(), F.correlation(), F.partial_correlation(), F.log_det()]
    wanted += [F.eigenvalue(1), F.quadratic_form(np.arange(X.shape[1]))]
    rows = bc.summary(trace, wanted)
    free = rows[rows["bvm_sd"] > 0]
    assert set(free["verdict"]) == {"agrees"}
    assert (abs(free["sd"] / free["bvm_sd"] - 1) < Z_LIMIT / np.sqrt(2 * free["ess_bulk"])).all()
    zeros = rows.drop(free.index)
    assert len(zeros) >= 2 * nx.complement(GRAPHS[name]).number_of_edges()
    assert not zeros[["mean", "sd", "bvm_center", "bvm_sd"]].any(axis=None)
    assert zeros["reason"].str.startswith("fixed by the graph").all()


def test_the_estimate_matches_the_sample_on_the_graph():
    X = simulate(50, covariance_on(GRID)) * np.logspace(-6, 6, 9)
    trace = fit(X, bc.GWishart(graph=GRID))
    wanted = [F.covariance(i, j) for i, j in [*GRID.edges, (0, 0), (8, 8)]]
    expected = [np.cov(X.T, ddof=0)[f.i, f.j] for f in wanted]
    np.testing.assert_allclose(bc.summary(trace, wanted)["bvm_center"], expected, rtol=1e-8)


@pytest.mark.parametrize("graph", [nx.path_graph(60), nx.random_labeled_tree(60, seed=0)])
def test_large_sparse_graphs_have_exact_draws_and_estimates(graph):
    X = simulate(80, covariance_on(graph))
    trace = fit(X, bc.GWishart(graph=graph, scale=1), mean=0, draws=500)
    draws, dof = trace["posterior"]["precision"].values, 83 * 60 + 2 * 59
    assert np.count_nonzero(draws.any(axis=(0, 1))) == 60 + 2 * 59
    assert_moments((draws * (np.eye(60) + X.T @ X)).sum(axis=(2, 3)), dof, 2 * dof)
    centres = bc.summary(trace, [F.covariance(i, j) for i, j in graph.edges])["bvm_center"]
    np.testing.assert_allclose(centres, [X[:, i] @ X[:, j] / 80 for i, j in graph.edges])


def test_a_band_works_with_more_columns_than_rows():
    trace = fit(simulate(30, ar(100)), bc.GWishart(bandwidth=1), draws=200)
    rows = bc.summary(trace, [F.partial_correlation(10, 11), F.log_det()])
    assert rows["bvm_sd"].iloc[1] == pytest.approx(np.sqrt(2 * 100 / 30))
    assert abs(rows["mean"].iloc[0] - 0.4) < 3 * rows["sd"].iloc[0]
    wide = bc.summary(fit(simulate(4, ar(9)), bc.GWishart(bandwidth=5)), F.covariance(0, 0))
    assert wide["reason"].item().startswith("the graph has no estimate")


@pytest.mark.slow
def test_nuts_agrees_on_a_grid_that_needs_fill():
    X, prior = simulate(25, covariance_on(GRID)), bc.GWishart(graph=GRID)
    ours, nuts = fit(X, prior), fit(X, prior, method="nuts")
    assert_same_posterior(ours, nuts)


def test_prior_density_is_normalised_and_vanishes_off_the_graph():
    X, omega = simulate(4, ar(2)), np.diag([0.7, 2.0])
    model = bc.covariance_model(X, bc.GWishart(0, b=2.5, scale=[2, 3]), mean=0)
    expected = stats.chi2(2.5, scale=[2, 3]).logpdf([0.7, 2]).sum()
    expected += stats.multivariate_normal(cov=np.linalg.inv(omega)).logpdf(X).sum()
    assert log_density(model, precision=omega) == pytest.approx(expected)
    assert log_density(model, precision=omega + 0.1) == -np.inf


def test_evidence_matches_quadrature():
    x = np.array([0.3, 1.9, -0.4, 1.1])

    grid = np.meshgrid(np.linspace(1e-3, 4, 400) ** 2, np.linspace(-14, 16, 601), indexing="ij")
    omega, mu = (axis[..., None] for axis in grid)
    density = stats.norm.pdf(x, mu, omega**-0.5).prod(axis=-1, keepdims=True)
    density *= stats.norm.pdf(mu, 1, (2 * omega) ** -0.5) * stats.chi2(2.5, scale=0.5).pdf(omega)
    expected = integrate.simpson(integrate.simpson(density[..., 0], grid[1][0]), grid[0][:, 0])
    model = bc.covariance_model(x, bc.NormalWishart(2.5, 0.5, loc=1, count=2))
    assert bc.log_evidence(model) == pytest.approx(np.log(expected), abs=1e-4)


def test_graph_evidence_matches_integration_over_the_free_entries():
    X, rng = simulate(3, ar(3)), np.random.default_rng(0)
    diagonal, off = rng.exponential(3, (3, 2_000_000)), rng.laplace(0, 1.5, (2, 2_000_000))
    proposal = stats.expon.logpdf(diagonal, scale=3).sum(0) + stats.laplace.logpdf(off, 0, 1.5).sum(
        0
    )
    det = diagonal.prod(0) - diagonal[2] * off[0] ** 2 - diagonal[0] * off[1] ** 2
    det = np.where(det > 0, det, 0)

    def integrand(matrix, delta):
        trace = np.diag(matrix) @ diagonal + 2 * np.diag(matrix, 1) @ off
        return det ** (delta / 2 - 1) * np.exp(np.where(det > 0, -trace / 2 - proposal, 0))

    prior, posterior = integrand(np.eye(3), 3), integrand(np.eye(3) + X.T @ X, 6)
    model = bc.covariance_model(X, bc.GWishart(bandwidth=1, scale=1), mean=0)
    ratio = np.exp(bc.log_evidence(model)) * (2 * np.pi) ** (9 / 2)
    errors = posterior - ratio * prior
    assert (
        abs(errors.mean()) < Z_LIMIT * errors.std() / np.sqrt(len(errors)) < 0.1 * posterior.mean()
    )


@pytest.mark.parametrize("builder", [bc.lda_model, bc.qda_model])
def test_class_evidence_obeys_bayes_rule(builder):
    model = builder(*class_table((5, 7)), bc.NormalWishart(scale=ar(3), loc=0.2, count=2))
    X, y = class_table((5, 7))
    scatters = [np.cov(X[y == k].T, ddof=0) * (y == k).sum() for k in "uv"]
    counts, means = np.array([5, 7]), X.groupby(y).mean().to_numpy()
    scatters += (2 * counts / (2 + counts))[:, None, None] * np.einsum(
        "ki,kj->kij", means - 0.2, means - 0.2
    )
    groups = (
        [(sum(scatters), 12)] if builder is bc.lda_model else zip(scatters, counts, strict=True)
    )
    laws = [stats.wishart(5 + n, np.linalg.inv(np.linalg.inv(ar(3)) + s)) for s, n in groups]
    posterior = sum(law.logpdf(np.eye(3)) for law in laws)
    centres = (counts[:, None] * means + 0.4) / (counts[:, None] + 2)
    posterior += stats.norm.logpdf(0, centres, (counts[:, None] + 2) ** -0.5).sum()
    joint = log_density(model, precision=np.squeeze([np.eye(3)] * len(laws)), mu=np.zeros((2, 3)))
    assert bc.log_evidence(model) == pytest.approx(joint - posterior)


@pytest.mark.parametrize("bandwidth", [0, 1, 2])
def test_evidence_finds_the_bandwidth(bandwidth):
    root = np.eye(20) - sum(0.45 * np.eye(20, k=-k) * (-1) ** k for k in range(1, bandwidth + 1))
    for seed in range(5):
        X = simulate(50, np.linalg.inv(root.T @ root), seed)
        evidence = [bc.log_evidence(bc.covariance_model(X, bc.GWishart(k))) for k in range(5)]
        assert np.argmax(evidence) == bandwidth


@pytest.mark.parametrize(
    ("prior", "mean"),
    [
        (bc.Jeffreys(), 0),
        (bc.LKJ(), 0),
        (bc.Wishart(), bc.NormalMean()),
        (bc.GWishart(graph=GRAPHS["cycle"]), 0),
    ],
)
def test_other_priors_are_referred_to_loo(prior, mean):
    with pytest.raises(ValueError, match="az.loo"):
        bc.log_evidence(bc.covariance_model(table(p=4), prior, mean))
