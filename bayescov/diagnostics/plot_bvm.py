"""The posterior with the normal approximation laid over it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import xarray as xr
from arviz_base import rcParams
from arviz_plots import PlotCollection, visuals

from bayescov.diagnostics.comparison import Comparison
from bayescov.diagnostics.curves import NOTHING, VIEWS, View
from bayescov.diagnostics.figures import add_titles, figure_options, plain
from bayescov.functionals.derive import Wanted, variable_name
from bayescov.numerics import Array, ArrayLike

WORST_SHOWN = 12  # panels, when there are more than ArviZ allows
# Okabe and Ito's colours, which stay distinct under colour blindness.
COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")


@dataclass(frozen=True, eq=False)
class Series:
    """One legend entry, with its curve in each panel."""

    label: str
    color: str
    curves: list[Array]
    linestyle: str = "C0"
    width: float = 2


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
        are the first fit's; a fit for which they differ gets its own.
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
    if len(names) > (rcParams["plot.max_subplots"] or np.inf):
        ks = np.max([table["ks"].fillna(-1) for table in tables], axis=0)
        shown = np.argsort(-ks, kind="stable")[:WORST_SHOWN].tolist()
    titles = [
        names[i] + ("" if several else "\n" + _finding(*tables[0].iloc[i][["verdict", "ks"]]))
        for i in shown
    ]
    panels = {variable_name(names[i]): title for i, title in zip(shown, titles, strict=True)}
    collection = _draw(_series(fits, shown, view), panels, view, backend, pc_kwargs)
    if len(shown) < len(names):
        collection.add_title(
            f"The {len(shown)} of {len(names)} values that agree worst (largest ks)"
        )
    return collection


def _finding(verdict: str, ks: float) -> str:
    return verdict if np.isnan(ks) else f"{verdict} (ks = {ks:.2f})"


def _series(fits: dict[str, Comparison], shown: list[int], view: View) -> list[Series]:
    colors = {name: COLORS[number % len(COLORS)] for number, name in enumerate(fits)}
    series = [
        Series(name, colors[name], [view.posterior(fit.draws[i]) for i in shown])
        for name, fit in fits.items()
    ]

    def references(label: str, columns: list[str]) -> list[tuple[str, str, Array]]:
        """The first fit's values for the panels, in black, and those of any fit that differs."""
        values = {name: fit.table[columns].to_numpy()[shown] for name, fit in fits.items()}
        first = next(iter(values.values()))
        return [(label, "B1", first)] + [
            (f"{label}, {name}", colors[name], own)
            for name, own in values.items()
            if not np.allclose(first, own, rtol=1e-9, atol=0, equal_nan=True)
        ]

    for label, color, normals in references("normal approximation", ["bvm_center", "bvm_sd"]):
        curves = [view.normal(center, sd) if sd > 0 else NOTHING for center, sd in normals]
        series.append(Series(label, color, curves, "C1", 1.5))
    points = np.concatenate([one.curves for one in series], axis=-1)
    extents = np.nan_to_num([np.fmin.reduce(points, -1), np.fmax.reduce(points, -1)], nan=1.0)
    extents = np.moveaxis(extents, 0, -1)
    first = next(iter(fits.values()))
    ends = [f"conf{first.percent}_lb", f"conf{first.percent}_ub"]
    for row, (label, color, spans) in enumerate(
        references(f"{first.percent}% confidence", ends), 1
    ):
        curves = [
            view.span(span[0], span[1], extent, row)
            for span, extent in zip(spans, extents, strict=True)
        ]
        series.append(Series(label, color, curves, width=4))
    if "truth" in first.table:
        for label, color, values in references("truth", ["truth"]):
            curves = list(map(view.mark, values[:, 0], extents))
            series.append(Series(label, color, curves, "C2", 1.5))
    return series


def _draw(
    series: list[Series], panels: dict[str, str], view: View, backend: str, options: dict[str, Any]
) -> PlotCollection:
    curves = np.array([one.curves for one in series]).swapaxes(0, 1)
    curves[np.isnan(curves).any(axis=(2, 3))] = np.nan
    data = xr.Dataset(
        {
            name: (("curve", "plot_axis", "point"), own)
            for name, own in zip(panels, curves, strict=True)
        },
        coords={
            "curve": [plain(one.label, backend, 80) for one in series],
            "plot_axis": ["x", "y"],
        },
    )
    across = min(len(panels), options.get("col_wrap") or (2 if len(panels) == 4 else 3))
    size = (3.8 * across + 2.2, 3.1 * -(-len(panels) // across) + 0.2)
    figure = figure_options(size, backend)
    collection = PlotCollection.wrap(
        data,
        cols=["__variable__"],
        backend=backend,
        aes={name: ["curve"] for name in ("color", "linestyle", "width")},
        color=[one.color for one in series],
        linestyle=[one.linestyle for one in series],
        width=[one.width for one in series],
        **options
        | {"col_wrap": across, "figure_kwargs": figure | options.get("figure_kwargs", {})},
    )
    collection.map(visuals.line_xy, "curves")
    labelled = {"data": add_titles(collection, panels), "ignore_aes": "all"}
    collection.map(visuals.labelled_y, "ylabel", text=view.ylabel, **labelled)
    collection.map(visuals.labelled_x, "xlabel", text=view.xlabel, **labelled)
    collection.add_legend("curve", title="")
    return collection
