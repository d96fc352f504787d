"""Unlabelled float64 routines with leading batch axes, shared by every layer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[np.float64]
type Indices = NDArray[np.intp]
type Mask = NDArray[np.bool_]
type Seed = int | np.random.Generator | None
type ArrayLike = Any
