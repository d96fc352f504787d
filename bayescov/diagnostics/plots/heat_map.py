"""A heat map of an all-pairs functional."""

import re
from dataclasses import dataclass
from itertools import count, product
from typing import Any

import numpy as np
import xarray as xr
from arviz_base import rcParams
from arviz_plots import PlotCollection

from bayescov.diagnostics.plots.figures import Grid, extent, finish, plain
from bayescov.functionals.base import Functional
from bayescov.functionals.derive import derive
from bayescov.functionals.difference import difference
from bayescov.functionals.entries import Pairwise
from bayescov.functionals.naming import variable_name
from bayescov.numerics import Array
from bayescov.numerics.threads import blocks, thread_map
from bayescov.tables.arguments import read_ci_prob
from bayescov.traces.groups import read_layout

NUMBERED_UP_TO, MOST_TICKS = 12, 50  # columns
LETTER, LINE = 0.065, 0.16  # inches, in a tick's label


def plot_matrix(
    idata: xr.DataTree,
    functional: Functional,
    *,
    ci_prob: float | None = None,
    backend: str | None = None,
) -> PlotCollection:
    """Map the posterior means of all pairs, marking those whose credible interval excludes zero.

    The mark is a dot for an interval above zero, and a dash for one below.

    Parameters
    ----------
    idata : DataTree
    functional : Functional
        One without columns, such as ``F.partial_correlation()``, or a `difference` of one. A QDA
        trace gets a panel for each class.
    ci_prob : float, optional
    backend : "matplotlib" or "plotly", optional

    Returns
    -------
    arviz_plots.PlotCollection
    """
    backend, ci_prob = backend or rcParams["plot.backend"], read_ci_prob(ci_prob)
    if backend not in PAINTERS:
        raise ValueError(f"plot_matrix draws with 'matplotlib' or 'plotly', not {backend!r}.")
    layout = read_layout(idata)
    draws = derive(idata, {"value": functional}).children["posterior"].dataset["value"]
    pairwise = functional.functional if isinstance(functional, difference) else functional
    if not isinstance(pairwise, Pairwise) or pairwise.i is not None:
        raise ValueError("plot_matrix needs all pairs, such as F.correlation() with no columns.")
    p, name = len(layout.columns), functional.name(layout)
    titles = [name] if draws.ndim == 3 else [f"{name}[{k}]" for k in layout.coords["group"]]
    values = draws.values.reshape(-1, len(titles), draws.shape[-1])
    rows, cols = pairwise.pairs(layout.columns).T
    cells = np.full((len(titles), 2, p, p), np.nan)
    both = np.stack([values.mean(axis=0), _signs(values, ci_prob)], axis=1)
    cells[..., rows, cols] = cells[..., cols, rows] = both

    panels = dict(zip(map(variable_name, titles), titles, strict=True))
    dims = ("layer", "feature", "feature_bis")
    data = xr.Dataset({key: (dims, own) for key, own in zip(panels, cells, strict=True)})
    side, step = float(np.clip(3 + 0.25 * p, 4.5, 8.5)), -(-p // MOST_TICKS)
    names = {i: " ".join(str(layout.columns.names[i]).split()) for i in range(0, p, step)}
    # Wrap no name to more lines than fit between two ticks.
    lines = max(1, side * step / p // LINE)
    width = next(width for width in count(30, 4) if extent(names.values(), width)[1] <= lines)
    margin = 0.3 + LETTER * extent(names.values(), width)[0]
    collection = Grid(panels, (side + 1, side), (margin, margin)).wrap(data, backend)
    ticks = {i: plain(name, backend, width) for i, name in names.items()}
    limit = float(np.nanmax(abs(cells[:, 0]))) or 1.0

    def paint(own: xr.DataArray, target: Any) -> None:
        PAINTERS[backend](target, Panel(own.values[0], own.values[1], ticks, limit, side))

    collection.map(paint, store_artist=False)
    key = f"{100 * ci_prob:g}% interval above (•) or below (–) zero"
    collection.add_title(f"Posterior means; {key}")
    return finish(collection)


def _signs(values: Array, ci_prob: float) -> Array:
    """1 where the interval of (draws, panels, pairs) values is above zero, -1 below, or else 0."""

    def of_block(block: slice) -> Array:
        ordered = np.moveaxis(values[..., block], 0, -1).copy()
        ordered.sort()  # which is faster than leaving the selection to NumPy's quantile
        lower, upper = np.quantile(ordered, [(1 - ci_prob) / 2, (1 + ci_prob) / 2], axis=-1)
        return 1.0 * (lower > 0) - (upper < 0)

    parts = blocks(values.shape[-1], values[..., 0].size)
    return np.concatenate(list(thread_map(of_block, parts)), axis=-1)


@dataclass(frozen=True, eq=False)
class Panel:
    """One matrix, as either backend draws it."""

    means: Array
    signs: Array
    ticks: dict[int, str]
    limit: float  # of the colour scale
    side: float  # inches

    @property
    def ink(self) -> Array:
        return np.where(abs(self.means) > 0.6 * self.limit, "white", "black")

    def marks(self) -> list[tuple[int, str, Array, Array]]:
        """The x and y of the marks of each sign and ink. In grey, only a mark shows the sign."""
        marks, below_number = [], 0.28 * (len(self.means) <= NUMBERED_UP_TO)
        for sign, ink in product((1, -1), ("black", "white")):
            rows, cols = np.nonzero((self.signs == sign) & (self.ink == ink))
            marks.append((sign, ink, cols, rows + below_number))
        return marks

    def numbers(self) -> list[tuple[int, int, str, str]]:
        """The x, y, text and ink of each cell's number."""
        shown = np.argwhere(abs(self.means) > 0) if len(self.means) <= NUMBERED_UP_TO else ()
        return [(x, y, self._short(self.means[y, x]), self.ink[y, x]) for y, x in shown]

    def _short(self, value: float) -> str:
        if 0.1 < self.limit < 10:
            return f"{value:z.2f}"
        if 10 <= abs(value) < 1e5:
            return f"{value:.0f}"
        return re.sub(
            r"e\+?(-?)0*", r"e\1", f"{value:.1e}" if abs(value) < 0.01 else f"{value:.2g}"
        )


def _with_matplotlib(axes: Any, panel: Panel) -> None:
    axes.set_facecolor("0.85")
    scale = {"cmap": "RdBu_r", "vmin": -panel.limit, "vmax": panel.limit}
    image = axes.imshow(panel.means, interpolation="nearest", **scale)
    axes.figure.colorbar(image, ax=axes, shrink=0.6)
    size = min(4, 26 * panel.side / len(panel.means))
    shapes: dict[int, dict[str, Any]] = {
        1: {"marker": "o", "markersize": size, "markeredgewidth": 0},
        -1: {"marker": "_", "markersize": 1.7 * size, "markeredgewidth": 0.35 * size},
    }
    for sign, ink, x, y in panel.marks():
        axes.plot(x, y, linestyle="", color=ink, scalex=False, scaley=False, **shapes[sign])
    for col, row, text, ink in panel.numbers():
        axes.text(col, row, text, ha="center", va="center", size=8, color=ink, in_layout=False)
    axes.set_xticks(list(panel.ticks), list(panel.ticks.values()), rotation=90, size=8)
    axes.set_yticks(list(panel.ticks), list(panel.ticks.values()), size=8)
    axes.grid(False)


def _with_plotly(plot: Any, panel: Panel) -> None:
    p, quiet = len(panel.means), {"showlegend": False, "hoverinfo": "skip"}
    plot.add_heatmap(z=panel.means, coloraxis="coloraxis", name="")
    plot.update_layout(
        coloraxis={"colorscale": "RdBu_r", "cmin": -panel.limit, "cmax": panel.limit}
    )
    size = min(6, 36 * panel.side / p)
    shapes: dict[int, dict[str, Any]] = {
        1: {"size": size},
        -1: {"size": 1.2 * size, "symbol": "line-ew-open", "line_width": 0.35 * size},
    }
    for sign, ink, x, y in panel.marks():
        plot.add_scatter(x=x, y=y, mode="markers", marker={"color": ink, **shapes[sign]}, **quiet)
    if numbers := panel.numbers():
        cols, rows, texts, inks = zip(*numbers, strict=True)
        font = {"color": inks, "size": 11}
        plot.add_scatter(x=cols, y=rows, mode="text", text=texts, textfont=font, **quiet)
    labels = {"tickvals": list(panel.ticks), "ticktext": list(panel.ticks.values())}
    bare = {"showgrid": False, "zeroline": False, "tickfont_size": 11}
    plot.update_xaxes(tickangle=-90, range=[-0.5, p - 0.5], **labels, **bare)
    plot.update_yaxes(range=[p - 0.5, -0.5], **labels, **bare)


PAINTERS = {"matplotlib": _with_matplotlib, "plotly": _with_plotly}
