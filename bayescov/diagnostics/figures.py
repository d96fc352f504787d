"""What our figures share, on any backend."""

import html
import textwrap
from typing import Any

import xarray as xr
from arviz_plots import PlotCollection, visuals


def figure_options(inches: tuple[float, float], backend: str) -> dict[str, Any]:
    if backend == "matplotlib":
        return {"figsize": inches, "figsize_units": "inches", "layout": "constrained"}
    width, height = inches  # the other backends keep wide margins above and below
    return {"figsize": [round(100 * width), round(100 * height) + 100], "figsize_units": "dots"}


def add_titles(collection: PlotCollection, titles: dict[str, str]) -> xr.Dataset:
    """Title each variable's panel; return a dataset with one item a panel, for other labels."""
    texts = xr.Dataset({name: plain(title, collection.backend) for name, title in titles.items()})

    def title(text: xr.DataArray, target: Any) -> Any:
        return visuals.labelled_title(text, target, text=text.item())

    collection.map(title, data=texts, ignore_aes="all")
    return texts


def plain(text: object, backend: str, width: int = 36) -> str:
    """Wrapped text that a plotting backend will not read as mathematics or markup."""
    wrapped = "\n".join(textwrap.fill(line, width) for line in str(text).split("\n"))
    if backend == "plotly":
        return html.escape(wrapped, quote=False).replace("$", "&#36;").replace("\n", "<br>")
    return wrapped.replace("$", r"\$") if backend == "matplotlib" else wrapped
