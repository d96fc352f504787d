"""A heat map of an all-pairs functional."""

from typing import Any

import numpy as np
import xarray as xr
from arviz_base import rcParams
from arviz_plots import PlotCollection

from bayescov.data.trace import read_layout
from bayescov.diagnostics.comparison import read_ci_prob
from bayescov.diagnostics.figures import add_titles, figure_options, plain
from bayescov.functionals.base import Functional
from bayescov.functionals.derive import derive, variable_name
from bayescov.numerics import Array, Mask

NUMBERED_UP_TO, MOST_TICKS = 12, 50  # columns
DIAGONAL_OFFSET = {"pair": 1, "entry": 0}


def plot_matrix(
    idata: xr.DataTree,
    functional: Functional,
    *,
    ci_prob: float | None = None,
    backend: str | None = None,
) -> PlotCollection:
    """Map the posterior means of all pairs, with a dot where the credible interval excludes zero.

    Parameters
    ----------
    idata : DataTree
    functional : Functional
        One without columns, such as ``F.partial_correlation()``, or a `difference` of one. A QDA
        trace gets a panel for each class.
    ci_prob : float, optional
    backend : "matplotlib" or "plotly", optional
    """
    backend, ci_prob = backend or rcParams["plot.backend"], read_ci_prob(ci_prob)
    if backend not in PAINTERS:
        raise ValueError(f"plot_matrix draws with 'matplotlib' or 'plotly', not {backend!r}.")
    layout = read_layout(idata)
    draws = derive(idata, {"value": functional}).children["posterior"].dataset["value"]
    if draws.dims[-1] not in DIAGONAL_OFFSET:
        raise ValueError("plot_matrix needs all pairs, such as F.correlation() with no columns.")
    p, name = len(layout.columns), functional.name(layout)
    titles = [name] if draws.ndim == 3 else [f"{name}[{k}]" for k in layout.coords["group"]]
    values = draws.values.reshape(-1, len(titles), draws.shape[-1])
    lower, upper = np.quantile(values, [(1 - ci_prob) / 2, (1 + ci_prob) / 2], axis=0)
    rows, cols = np.triu_indices(p, DIAGONAL_OFFSET[str(draws.dims[-1])])
    cells = np.full((len(titles), 2, p, p), np.nan)
    both = np.stack([values.mean(axis=0), (lower > 0) | (upper < 0)], axis=1)
    cells[..., rows, cols] = cells[..., cols, rows] = both

    panels = dict(zip(map(variable_name, titles), titles, strict=True))
    dims = ("layer", "feature", "feature_bis")
    data = xr.Dataset({key: (dims, own) for key, own in zip(panels, cells, strict=True)})
    side, across = float(np.clip(3.5 + 0.25 * p, 5, 10)), min(len(panels), 3)
    size = (across * (side + 1), -(-len(panels) // across) * (side + 0.3))
    collection = PlotCollection.wrap(
        data, ["__variable__"], across, backend, figure_options(size, backend)
    )
    ticks = {i: plain(layout.columns.names[i], backend) for i in range(0, p, -(-p // MOST_TICKS))}
    limit = float(np.nanmax(abs(cells[:, 0]))) or 1.0

    def paint(own: xr.DataArray, target: Any) -> None:
        PAINTERS[backend](target, own.values[0], own.values[1] == 1, ticks, limit, side)

    collection.map(paint, store_artist=False)
    add_titles(collection, panels)
    collection.add_title(f"Posterior means; a dot if the {ci_prob:.0%} interval excludes zero")
    return collection


def _with_matplotlib(
    axes: Any, means: Array, marked: Mask, ticks: dict[int, str], limit: float, side: float
) -> None:
    p, (rows, cols) = len(means), np.nonzero(marked)
    axes.set_facecolor("0.85")
    image = axes.imshow(means, cmap="RdBu_r", vmin=-limit, vmax=limit, interpolation="nearest")
    axes.figure.colorbar(image, ax=axes, shrink=0.6)
    ink, numbered = np.where(abs(means) > 0.6 * limit, "white", "black"), p <= NUMBERED_UP_TO
    dot = min(4, 22 * side / p) ** 2
    axes.scatter(cols, rows + 0.28 * numbered, s=dot, c=ink[rows, cols].tolist(), linewidths=0)
    for row, col in np.argwhere(abs(means) > 0) if numbered else ():
        text = f"{means[row, col]:.2f}" if 0.1 < limit < 10 else f"{means[row, col]:.2g}"
        axes.text(col, row, text, ha="center", va="center", size=8, color=ink[row, col])
    axes.set_xticks(list(ticks), list(ticks.values()), rotation=90, size=8)
    axes.set_yticks(list(ticks), list(ticks.values()), size=8)
    axes.grid(False)


def _with_plotly(
    plot: Any, means: Array, marked: Mask, ticks: dict[int, str], limit: float, side: float
) -> None:
    rows, cols = np.nonzero(marked)
    plot.add_heatmap(z=means, colorscale="RdBu_r", zmin=-limit, zmax=limit)
    ink = np.where(abs(means[rows, cols]) > 0.6 * limit, "white", "black")
    marker = {"color": ink.tolist(), "size": min(6, 30 * side / len(means))}
    plot.add_scatter(x=cols, y=rows, mode="markers", marker=marker, showlegend=False)
    labels = {"tickvals": list(ticks), "ticktext": list(ticks.values()), "showgrid": False}
    labels |= {"zeroline": False}
    plot.update_xaxes(tickangle=-90, range=[-0.5, len(means) - 0.5], **labels)
    plot.update_yaxes(range=[len(means) - 0.5, -0.5], **labels)


PAINTERS = {"matplotlib": _with_matplotlib, "plotly": _with_plotly}
