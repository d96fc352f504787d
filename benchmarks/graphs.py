"""The G-Wishart samplers beside BDgraph's rgwish, if R has it (Debian: r-cran-bdgraph).

Usage: python benchmarks/graphs.py [SECTION ...]
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
from timing import ar_rows, least_ess, run_sections, timed

import bayescov as bc
from bayescov.numerics.g_wishart import DecomposableSampler
from bayescov.numerics.graph import Graph

R_SCRIPT = """
adj <- as.matrix(read.table("adj")); D <- unname(as.matrix(read.table("D")))
draw <- function(n) BDgraph::rgwish(n, adj, b = {b}, D = D)
invisible(draw(10))
cat(min(replicate(3, system.time(draw({draws}))[["elapsed"]])))
"""


def against_bdgraph(title, graph, X, peer_draws):
    def ours():
        model = bc.covariance_model(X, bc.GWishart(graph=graph, scale=1), mean=0)
        return bc.sample(model, random_seed=1, progressbar=False)["posterior"]["precision"].values

    seconds, draws = timed(ours)
    adjacency, p = nx.to_numpy_array(graph, nodelist=range(len(graph))), len(graph)
    ess = least_ess(draws[..., np.triu(adjacency + np.eye(p)) > 0])
    print(f"{title}: {4000 / seconds:,.0f} draws/s, {ess / seconds:,.0f} least ESS/s")
    if not shutil.which("Rscript"):
        return
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(Path(folder) / "adj", np.triu(adjacency))
        np.savetxt(Path(folder) / "D", np.eye(p) + X.T @ X)
        script = R_SCRIPT.format(b=3 + len(X), draws=peer_draws)
        peer = peer_draws / float(subprocess.check_output(["Rscript", "-e", script], cwd=folder))
    print(
        f"  rgwish: {peer:,.0f} draws/s; our least ESS/s is {ess / seconds / peer:.1f} times that"
    )


def band():
    against_bdgraph("Bandwidth 2, p = 100", nx.power(nx.path_graph(100), 2), ar_rows(500, 100), 400)


def grid():
    graph = nx.convert_node_labels_to_integers(nx.grid_2d_graph(5, 5))
    precision = np.eye(25) - 0.24 * nx.to_numpy_array(graph)
    X = np.random.default_rng(0).multivariate_normal(np.zeros(25), np.linalg.inv(precision), 500)
    against_bdgraph("5 × 5 grid", graph, X, 4000)


def factors():
    rng = np.random.default_rng(0)
    for p in (100, 1000, 4000):
        graph = Graph.from_edges(p, list(nx.power(nx.path_graph(p), 2).edges))
        law = DecomposableSampler(graph, np.eye(p), 500)
        seconds, _ = timed(lambda: [law.columns(rng, 100) for _ in range(10)])
        print(f"Factor draws at p = {p}: {1e6 * seconds / p:.0f} ns a draw and column")


if __name__ == "__main__":
    run_sections([band, grid, factors], sys.argv[1:])
