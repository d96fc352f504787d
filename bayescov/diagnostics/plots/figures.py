"""What our figures share, on any backend."""

import html
import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import xarray as xr
from arviz_base import rc_context
from arviz_plots import PlotCollection, visuals

TITLE_WIDTH = 36  # characters
LINE = 0.2  # inches
DOTS = 100  # an inch, on the backends that draw in a browser


@dataclass(frozen=True)
class Grid:
    """Titled panels that keep their size, however much text surrounds them. Lengths are inches."""

    titles: dict[str, str]  # by variable
    panel: tuple[float, float]
    labels: tuple[float, float]  # left of each panel, and below it
    legend: tuple[float, float] = (0, 0)

    def wrap(self, data: xr.Dataset, backend: str, **options: Any) -> PlotCollection:
        """A titled panel for each variable. Options are those of ``PlotCollection.wrap``."""
        count, (left, below) = len(self.titles), self.labels
        across = min(count, options.pop("col_wrap", None) or (2 if count == 4 else 3))
        down = -(-count // across)
        above = LINE * extent(self.titles.values(), TITLE_WIDTH)[1] + 0.1
        width = across * (left + self.panel[0]) + self.legend[0]
        height = max(down * (above + self.panel[1] + below), above + self.legend[1] + below) + 0.3

        figure: dict[str, Any] = {"figsize": (width, height), "figsize_units": "inches"}
        if backend == "matplotlib":
            figure["layout"] = "constrained"
        else:
            dots = [round(DOTS * width), round(DOTS * (height + 0.3))]
            figure = {"figsize": dots, "figsize_units": "dots"}
        if backend == "plotly":  # which makes no room for text between its panels
            gap = above + below
            figure["plot_hspace"] = (across > 1) * left / (width - left - self.legend[0])
            figure["vertical_spacing"] = (down > 1) * gap / (height - 0.3 - gap)
        figure |= options.pop("figure_kwargs", None) or {}
        with rc_context({"plot.max_subplots": None}):  # the caller has chosen the panels
            collection = PlotCollection.wrap(
                data, ["__variable__"], across, backend, figure, **options
            )
        if backend == "plotly":
            margin = {"l": left, "r": 0.2, "t": above + 0.6, "b": below}
            collection.get_viz("figure").layout.margin = {k: DOTS * v for k, v in margin.items()}

        def title(text: xr.DataArray, target: Any) -> Any:
            return visuals.labelled_title(text, target, text=plain(text.item(), backend))

        collection.map(title, data=xr.Dataset(self.titles), ignore_aes="all")
        return collection


def finish(collection: PlotCollection) -> PlotCollection:
    """Call once all the text is in place."""
    if collection.backend == "matplotlib":
        from bayescov.diagnostics.plots.fonts import add_fallback_fonts

        add_fallback_fonts(collection.get_viz("figure"))
    return collection


def extent(texts: Iterable[object], width: int) -> tuple[int, int]:
    """The characters across and the lines down that hold any one of the wrapped texts."""
    blocks = [_lines(text, width) for text in texts]
    return max(len(line) for block in blocks for line in block), max(map(len, blocks))


def plain(text: object, backend: str, width: int = TITLE_WIDTH) -> str:
    """Wrapped text that a plotting backend will not read as mathematics or markup."""
    wrapped = "\n".join(_lines(text, width))
    if backend == "plotly":
        return html.escape(wrapped, quote=False).replace("$", "&#36;").replace("\n", "<br>")
    if backend == "bokeh":  # it has no escapes, but a zero-width space breaks its delimiters
        return re.sub(r"(\$(?=\$)|\\(?=[(\[]))", "\\1\u200b", wrapped)
    return wrapped.replace("$", r"\$") if backend == "matplotlib" else wrapped


def _lines(text: object, width: int) -> list[str]:
    return [line for part in str(text).split("\n") for line in textwrap.wrap(part, width) or [""]]
