"""The posterior with the normal approximation laid over it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import xarray as xr
from arviz_base import rcParams
from arviz_plots import PlotCollection, visuals

from bayescov.diagnostics.comparison import Comparison
from bayescov.diagnostics.plots.curves import NOTHING, VIEWS, View
from bayescov.diagnostics.plots.figures import Grid, extent, finish, plain
from bayescov.functionals.naming import Wanted, variable_name
from bayescov.numerics import Array, ArrayLike

WORST_SHOWN = 12  # panels, when there are more than ArviZ allows
# Okabe and Ito's colours, which stay distinct under colour blindness.
COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
MARKERS = {
    "matplotlib": ("o", "s", "^", "D", "v", "P", "X", "*"),
    "plotly": ("circle", "square", "triangle-up", "diamond", "triangle-down", "cross", "x", "star"),
}
LEGEND_WIDTH = 48  # characters
DIMS = ("curve", "plot_axis", "point")


@dataclass(frozen=True, eq=False)
class Series:
    """One legend entry, with its curve in each panel."""

    label: str
    fit: int | None  # its position, or None for what the fits share
    curves: list[Array]
    linestyle: str = "C0"
    width: float = 2

    @property
    def color(self) -> str:
        return "B1" if self.fit is None else COLORS[self.fit % len(COLORS)]


def plot_bvm(
    idata: xr.DataTree | Mapping[str, xr.DataTree],
    functionals: Wanted,
    kind: Literal["kde", "ecdf", "qq"] = "kde",
    truth: ArrayLike = None,
    *,
    ci_prob: float | None = None,
    backend: str | None = None,
    **pc_kwargs: Any,
) -> PlotCollection:
    """Plot each functional's posterior with its Bernstein-von Mises normal approximation.

    Parameters
    ----------
    idata : DataTree or dict of DataTree
        A dict compares several fits, such as one for each prior. The black normal and interval
        are the first fit's; a fit for which they differ gets its own. Each fit has a colour and,
        except on bokeh, a marker.
    functionals : Functional, list or dict
        Given more scalars than ArviZ allows panels, it shows the twelve that agree worst.
    kind : "kde", "ecdf" or "qq"
    truth, ci_prob
        As for `summary`.
    backend : "matplotlib", "plotly" or "bokeh", optional
    **pc_kwargs
        Passed to ``PlotCollection.wrap``, such as ``col_wrap`` and ``figure_kwargs``.

    Returns
    -------
    arviz_plots.PlotCollection
    """
    if kind not in VIEWS:
        raise ValueError(f"kind must be 'kde', 'ecdf' or 'qq', not {kind!r}.")
    view, backend = VIEWS[kind], backend or rcParams["plot.backend"]
    several = isinstance(idata, Mapping) and not isinstance(idata, xr.DataTree | xr.Dataset)
    traces: Any = idata if several else {"posterior": idata}
    fits = {
        str(name): Comparison.of(one, functionals, ci_prob, truth) for name, one in traces.items()
    }
    tables = [fit.table for fit in fits.values()]
    if not tables or any(not table.index.equals(tables[0].index) for table in tables):
        raise ValueError("The traces must have the same columns and classes, in the same order.")

    names, shown = tables[0].index, list(range(len(tables[0])))
    if len(names) > (most := rcParams["plot.max_subplots"] or np.inf):
        ks = np.max([table["ks"].fillna(-1) for table in tables], axis=0)
        shown = np.argsort(-ks, kind="stable")[: min(WORST_SHOWN, most)].tolist()
    titles = [
        names[i] + ("" if several else "\n" + _finding(*tables[0].iloc[i][["verdict", "ks"]]))
        for i in shown
    ]
    # A variable cannot share the name of a dimension.
    keys = [variable_name(names[i]) + " " * (names[i] in DIMS) for i in shown]
    panels = dict(zip(keys, titles, strict=True))
    collection = _draw(_series(fits, shown, view), panels, view, backend, pc_kwargs)
    if len(shown) < len(names):
        collection.add_title(
            f"The {len(shown)} of {len(names)} values that agree worst (largest ks)"
        )
    return collection


def _finding(verdict: str, ks: float) -> str:
    return verdict if np.isnan(ks) else f"{verdict} (ks = {ks:.2f})"


def _series(fits: dict[str, Comparison], shown: list[int], view: View) -> list[Series]:
    numbers = {name: number for number, name in enumerate(fits)}
    series = [
        Series(name, numbers[name], [view.posterior(fit.draws[i]) for i in shown])
        for name, fit in fits.items()
    ]

    def references(label: str, columns: list[str]) -> list[tuple[str, int | None, Array]]:
        """The first fit's values for the panels, in black, and those of any fit that differs."""
        values = {name: fit.table[columns].to_numpy()[shown] for name, fit in fits.items()}
        first = next(iter(values.values()))
        return [
            (label, None, first),
            *(
                (f"{label}, {name}", numbers[name], own)
                for name, own in values.items()
                if not np.allclose(first, own, rtol=1e-9, atol=0, equal_nan=True)
            ),
        ]

    for label, number, normals in references("normal approximation", ["bvm_center", "bvm_sd"]):
        curves = [view.normal(center, sd) if sd > 0 else NOTHING for center, sd in normals]
        series.append(Series(label, number, curves, "C1", 1.5))
    points = np.concatenate([one.curves for one in series], axis=-1)
    extents = np.nan_to_num([np.fmin.reduce(points, -1), np.fmax.reduce(points, -1)], nan=1.0)
    extents = np.moveaxis(extents, 0, -1)
    first = next(iter(fits.values()))
    ends = [f"conf{first.percent}_lb", f"conf{first.percent}_ub"]
    for row, (label, number, spans) in enumerate(
        references(f"{first.percent}% confidence", ends), 1
    ):
        curves = [
            view.span(span[0], span[1], box, row) for span, box in zip(spans, extents, strict=True)
        ]
        series.append(Series(label, number, curves, width=4))
    if "truth" in first.table:
        for label, number, values in references("truth", ["truth"]):
            curves = list(map(view.mark, values[:, 0], extents, strict=True))
            series.append(Series(label, number, curves, "C2", 1.5))
    return series


def _draw(
    series: list[Series], panels: dict[str, str], view: View, backend: str, options: dict[str, Any]
) -> PlotCollection:
    curves = np.array([one.curves for one in series]).swapaxes(0, 1)
    curves[np.isnan(curves).any(axis=(2, 3))] = np.nan
    data = xr.Dataset(
        {name: (DIMS, own) for name, own in zip(panels, curves, strict=True)},
        coords={
            "curve": [plain(one.label, backend, LEGEND_WIDTH) for one in series],
            "plot_axis": ["x", "y"],
        },
    )
    styles: dict[str, list[Any]] = {
        name: [getattr(one, name) for one in series] for name in ("color", "linestyle", "width")
    }
    styles |= _markers(series, backend)
    sizes = [extent([one.label], LEGEND_WIDTH) for one in series]
    legend = (
        0.7 + 0.08 * max(size[0] for size in sizes),
        sum(0.17 * size[1] + 0.13 for size in sizes),
    )
    collection = Grid(panels, (3.0, 2.2), (0.8, 0.6), legend).wrap(
        data, backend, aes={name: ["curve"] for name in styles}, **styles, **options
    )
    collection.map(visuals.line_xy, "curves")
    labelled = {"data": xr.Dataset(panels), "ignore_aes": "all"}
    collection.map(visuals.labelled_y, "ylabel", text=view.ylabel, **labelled)
    collection.map(visuals.labelled_x, "xlabel", text=view.xlabel, **labelled)
    collection.add_legend("curve", title="")
    if backend == "matplotlib":  # whose own count suits only short numbers
        for axes in collection.get_viz("figure").axes:
            axes.locator_params(axis="x", nbins=5)
    if backend == "plotly":
        figure = collection.get_viz("figure")
        figure.update_traces(mode="lines")  # ArviZ gives every entry of the legend a marker
        figure.update_traces(
            {"mode": "lines+markers", "marker": {"maxdisplayed": 8, "size": 8}},
            selector=lambda trace: trace.marker.symbol is not None,
        )
    return finish(collection)


def _markers(series: list[Series], backend: str) -> dict[str, list[Any]]:
    """A shape for each of several fits, so that none is known by its colour alone."""
    fits, known = [one.fit for one in series], MARKERS.get(backend)
    if not any(fits) or known is None:
        return {}
    shapes = [None if fit is None else known[fit % len(known)] for fit in fits]
    if backend == "plotly":
        return {"marker_symbol": shapes}
    # Unequal steps keep the markers of like curves apart.
    return {"marker": shapes, "markevery": [0.2 + 0.015 * (fit or 0) for fit in fits]}
