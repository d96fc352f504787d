"""The plain-data description of a model that travels with its traces."""

import json
from dataclasses import asdict, dataclass, field
from textwrap import indent
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from bayescov.data.layout import Layout
from bayescov.data.sample import Sample
from bayescov.numerics.graph import Graph
from bayescov.tables.labels import Labels
from bayescov.traces.migrations import FORMAT_VERSION, upgrade

RECORD_DIM = "bayescov"  # its one label is the JSON, since PyMC's traces keep no attributes


@dataclass(frozen=True)
class Box:
    """Limits on the precision's eigenvalues, once the data's columns are divided by ``units``."""

    low: float
    high: float
    units: list[float]


@dataclass(frozen=True, repr=False)
class Record:
    """A model's resolved priors, and the facts about them that diagnostics need."""

    label: str  # the prior as the user wrote it
    columns: list[int | str]
    classes: list[int | str] | None
    pooled: bool
    known_mean: list[list[float]] | None
    covariates: list[str]
    lags: int
    prior: dict[str, Any] = field(default_factory=dict)
    mean: dict[str, Any] = field(default_factory=dict)
    likelihood: dict[str, Any] | None = None  # its name and arguments, unless it is Gaussian
    # Which of the paper's regimes applies, and what to advise.
    family: Literal["conjugate", "gaussian", "jeffreys", "matched", "shrinkage"] | None = None
    box: Box | None = None
    edges: list[list[int]] | None = None  # the precision's graph, by column position
    # The terms of a PyMC model's density as it was built, and whether the user changed them.
    variables: list[str] = field(default_factory=list)
    changed: bool = False
    # Of the data, and of earlier data, with the POSIX times at which pm.set_data replaced them.
    checksum: str | None = None
    replaced: list[tuple[float, str | None]] = field(default_factory=list)

    @classmethod
    def of(cls, sample: Sample, label: str, **fields: Any) -> Self:
        layout, known = sample.layout, sample.known_mean
        classes = list(layout.classes) if layout.classes else None
        known_mean = None if known is None else known.tolist()
        design = layout.pooled, known_mean, list(layout.covariates), layout.lags
        return cls(label, list(layout.columns), classes, *design, **fields)

    @property
    def layout(self) -> Layout:
        classes = None if self.classes is None else Labels.of(self.classes, "class")
        design = self.pooled, tuple(self.covariates), self.lags
        is_latent = bool(self.likelihood and self.likelihood["name"] == "Copula")
        return Layout(Labels.of(self.columns), classes, *design, is_latent)

    @property
    def graph(self) -> Graph | None:
        return None if self.edges is None else Graph.from_edges(len(self.columns), self.edges)

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT_VERSION} | vars(self), default=_plain)

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = upgrade(json.loads(text))
        fields["box"] = fields["box"] and Box(**fields["box"])
        return cls(**fields)

    def __repr__(self) -> str:
        lines = []
        for variable, prior in (("precision", self.prior), ("mu", self.mean)):
            lines.append(f"{variable}: {prior.get('name', 'not recorded')}")
            lines += [self._line(key, value) for key, value in prior.items() if key != "name"]
        lines += ["slopes: flat"] * bool(self.covariates or self.lags)
        if self.likelihood and self.layout.is_latent:
            coded = {name: own for name, own in self.likelihood["categories"].items() if own}
            lines += [
                "x: Copula",
                *(f"  {name} = position in {own}" for name, own in coded.items()),
            ]
        elif self.likelihood:
            nu = self.likelihood["nu"]
            lines += ["x: StudentT", f"  nu = {nu}" if nu else "  nu - 2 ~ Gamma(2, rate 0.1)"]
        return "\n".join(lines)

    def _line(self, key: str, value: Any) -> str:
        """A hyperparameter; one that has values for each column gets a row for each."""
        if np.ndim(value) not in (1, 2) or np.shape(value)[-1] != len(self.columns):
            text = np.array2string(np.array(value), precision=4, threshold=50)
            return f"  {key} = {value if isinstance(value, str) else text}"
        table = pd.DataFrame(np.atleast_2d(value).T, self.columns)
        across = self.columns if key == "scale" else self.classes
        if header := across is not None and np.ndim(value) == 2 and len(value) == len(across):
            table.columns = across
        text = table.to_string(header=header, max_rows=20, max_cols=8, float_format="{:.5g}".format)
        return f"  {key} =\n{indent(text, '    ')}"


def _plain(value: Any) -> Any:
    if isinstance(value, Box):
        return asdict(value)
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else repr(value)
