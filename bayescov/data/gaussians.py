"""Values of a model's parameters: one point, or a block of draws."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import xarray as xr

from bayescov.data.layout import Layout
from bayescov.data.sample import Sample
from bayescov.data.trace import require_whole
from bayescov.numerics import Array
from bayescov.numerics.graph import Graph
from bayescov.numerics.graph_fit import estimate_on_graph
from bayescov.numerics.laws import State
from bayescov.numerics.matrices import Matrices


@dataclass(frozen=True, eq=False)
class Gaussians:
    """Each group's (..., p, p) matrices, and the (..., classes, p) means, NaN if not known.

    A sampler's ``extras`` have the shape (draws, groups, ...).
    """

    layout: Layout
    matrices: Sequence[Matrices]
    means: Array
    extras: Mapping[str, Array] = field(default_factory=dict)

    @classmethod
    def from_states(cls, layout: Layout, states: Sequence[State], means: Array) -> Self:
        """From each group's sampler."""
        paths = states[0].extras
        extras = {path: np.stack([one.extras[path] for one in states], axis=1) for path in paths}
        return cls(layout, [state.matrices for state in states], means, extras)

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Successive blocks of draws as one."""
        groups = zip(*(part.matrices for part in parts), strict=True)
        matrices = [
            Matrices(precision=np.concatenate([m.precision for m in own])) for own in groups
        ]
        paths = parts[0].extras
        extras = {path: np.concatenate([part.extras[path] for part in parts]) for path in paths}
        return cls(parts[0].layout, matrices, np.concatenate([one.means for one in parts]), extras)

    @classmethod
    def from_precision(cls, layout: Layout, precision: Array, means: Array) -> Self:
        """From (..., groups, p, p) precision matrices."""
        return cls(
            layout, [Matrices(precision=one) for one in np.moveaxis(precision, -3, 0)], means
        )

    @classmethod
    def estimate(cls, sample: Sample, graph: Graph | None = None) -> Self:
        """The maximum likelihood estimate."""
        covariances = sample.scatter.matrices / sample.group_rows[:, None, None]
        means = sample.means if sample.known_mean is None and sample.has_means else None
        matrices = [
            estimate_on_graph(graph, one) if graph else Matrices.estimate(one)
            for one in covariances
        ]
        return cls(sample.layout, matrices, fixed_means(sample.layout, sample.known_mean, means))


def fixed_means(layout: Layout, *candidates: object) -> Array:
    """The first of the candidates that is given, or else NaN, as a (classes, p) array."""
    given = next((means for means in candidates if means is not None), np.nan)
    return np.broadcast_to(np.asarray(given, float), (layout.n_classes, len(layout.columns)))


def has_matrices(trace: xr.DataTree) -> bool:
    """Whether a trace holds whole precision matrices, rather than only functionals of them."""
    if "posterior" not in trace.children:
        raise ValueError("This trace has no posterior group.")
    posterior = trace["posterior"]
    return "precision" in posterior and "feature_bis" in posterior["precision"].dims


@dataclass(frozen=True, eq=False)
class Draws:
    """All of a trace's draws, chain after chain."""

    layout: Layout
    precision: Array  # (draws, groups, p, p)
    means: Array  # (draws, classes, p)

    @classmethod
    def read(cls, trace: xr.DataTree, layout: Layout, known_mean: object) -> Self:
        require_whole(trace.children["posterior"], layout)
        posterior, p = trace.children["posterior"].dataset, len(layout.columns)
        precision = posterior["precision"].transpose("chain", "draw", *layout.precision_dims).values
        precision = precision.reshape(-1, len(layout.groups), p, p)
        shape = (len(precision), layout.n_classes, p)
        if "mu" not in posterior:
            return cls(layout, precision, np.broadcast_to(fixed_means(layout, known_mean), shape))
        means = posterior["mu"].transpose("chain", "draw", *layout.mean_dims).values
        return cls(layout, precision, means.reshape(shape))

    def __len__(self) -> int:
        return len(self.precision)

    def __getitem__(self, block: slice) -> Gaussians:
        return Gaussians.from_precision(self.layout, self.precision[block], self.means[block])
