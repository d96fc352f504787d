"""Checks and copies of what users pass as options."""

from collections.abc import Iterator, MappingView
from copy import deepcopy
from numbers import Integral, Real

import numpy as np


def require_above(limit: float, **arguments: object) -> None:
    """Refuse arguments that are given but are not finite numbers above a limit."""
    for name, value in arguments.items():
        if value is not None and not (isinstance(value, Real) and limit < float(value) < np.inf):
            raise ValueError(f"{name} must be a finite number above {limit}, not {value!r}.")


def require_integer(least: int, **arguments: object) -> None:
    for name, value in arguments.items():
        if not (isinstance(value, Integral) and int(value) >= least):
            raise ValueError(f"{name} must be an integer of at least {least}, not {value!r}.")


def keep_copies(owner: object, *names: str) -> None:
    """Arguments are read later, and repeatedly: by then a loop may have changed or spent them."""
    for name in names:
        value = getattr(owner, name)
        once = isinstance(value, Iterator | MappingView)
        object.__setattr__(owner, name, list(value) if once else deepcopy(value))


def read_ci_prob(ci_prob: float | None) -> float:
    """An interval's probability; by default ArviZ's."""
    if ci_prob is None:
        from arviz_base import rcParams

        return rcParams["stats.ci_prob"]
    if not (isinstance(ci_prob, Real) and 0 < float(ci_prob) < 1):
        raise ValueError(f"ci_prob must lie between 0 and 1, not {ci_prob!r}.")
    return ci_prob
