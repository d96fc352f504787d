"""A user's graph, in any of its usual forms, aligned with the columns."""

import numpy as np

from bayescov.numerics import ArrayLike
from bayescov.numerics.graph import Graph
from bayescov.tables.labels import Labels, column_names, in_memory


def read_graph(graph: ArrayLike, columns: Labels) -> Graph:
    """From a NetworkX graph, a list of pairs of columns, or an adjacency matrix."""
    p, graph = len(columns), in_memory(graph)
    if hasattr(graph, "is_directed"):
        if graph.is_directed():
            raise ValueError("graph must be undirected. Convert it with .to_undirected().")
        columns.positions(graph.nodes, "graph", complete=False)
        graph = list(graph.edges())
    elif _is_adjacency(graph, p):
        return Graph((columns.matrix(graph, "graph") != 0) | np.eye(p, dtype=bool))
    edges = list(np.asarray(graph) if column_names(graph) else graph)
    if any(
        isinstance(edge, str) or not hasattr(edge, "__len__") or len(edge) != 2 for edge in edges
    ):
        raise ValueError(f"graph must be a list of pairs of columns, or a {p} × {p} matrix.")
    return Graph.from_edges(p, [columns.positions(edge, "graph", complete=False) for edge in edges])


def _is_adjacency(graph: ArrayLike, p: int) -> bool:
    if isinstance(graph, list | tuple | set):
        return len(graph) == p and all(isinstance(row, list) and len(row) == p for row in graph)
    return getattr(graph, "shape", None) == (p, p)
