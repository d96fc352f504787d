"""What the parts of the compiled cycle must provide.

A kernel is one part's Markov step with its state. A turn is one pass through the cycle, and
``records`` are the values of a kernel that go into the trace. Arrays have a leading axis of pools.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.random import Generator

from bayescov.numerics import Array


class LatentKernel(Protocol):
    @property
    def records(self) -> Array:
        """What `Latent.extras` reads."""

    def propose(self, rng: Generator, pool: int, coefficients: Array, precision: Array) -> float:
        """The log of a factor for Ω, by a move that is reversible under a flat prior; or zero."""

    def accept(self, pool: int) -> None:
        """Take that move."""

    def complete(
        self, rng: Generator, coefficients: Array, precisions: Array, grams: Array
    ) -> None:
        """Draw the latent variables, and write each pool's Gram matrix."""


class PriorKernel(Protocol):
    @property
    def records(self) -> Array:
        """What `Sampler.extras` reads."""

    def draw(self, rng: Generator, pool: int, scatter: Array, precision: Array) -> None:
        """Update the ``precision``, given a residual ``scatter``, which it may overwrite."""

    def scaling_ratio(self, pool: int, precision: Array, growth: float) -> float:
        """The log ratio of the prior, with its Jacobian, if Ω is multiplied by exp(growth)."""

    def scale(self, pool: int, growth: float) -> None:
        """Follow that move."""


def stack(pools: Sequence[Any]) -> Any:
    """One kernel from each pool's part of it. Shorter arrays are padded with zeros."""
    fields = []
    for parts in zip(*pools, strict=True):
        field = np.zeros((len(parts), *max(map(np.shape, parts))), np.asarray(parts[0]).dtype)
        for pool, part in enumerate(parts):
            corner: Any = (pool, *map(slice, np.shape(part)))
            field[corner] = part
        fields.append(field)
    return type(pools[0])(*fields)
