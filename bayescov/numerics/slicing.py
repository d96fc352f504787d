"""Slice sampling, for compiled code."""

from collections.abc import Callable
from math import log
from typing import Any

from numpy.random import Generator

from bayescov.numerics.jit import inlined


def slice_sampler(log_density: Callable[..., float]) -> Callable[..., float]:
    """From the log density of a change t to the current value, a compiled draw of t.

    This is Neal's (2003) slice sampler, which shrinks a randomly placed interval of a given width.
    """
    density = inlined(log_density)

    @inlined
    def draw(rng: Generator, width: float, given: Any) -> float:
        level = density(0.0, *given) + log(rng.random())
        low = -width * rng.random()
        high = low + width
        while high - low > 1e-14:
            t = low + (high - low) * rng.random()
            if density(t, *given) > level:
                return t
            low, high = (t, high) if t < 0 else (low, t)
        return 0.0

    return draw
