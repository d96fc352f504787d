"""What a prior on the means must provide, and the simplest one: a point."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bayescov.data.sample import Sample
from bayescov.data.scatter import Scatter
from bayescov.numerics import Array
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.samplers import LogWeight

type Guess = Callable[[Scatter], Array]


class MeanPrior(ABC):
    """A prior on the (classes, p) means."""

    free: ClassVar[bool] = True  # whether the posterior has a `mu`
    is_conjugate: ClassVar[bool] = True

    @abstractmethod
    def scatter(self, sample: Sample) -> Scatter:
        """The likelihood of the precision with the means integrated out, up to `log_weights`."""

    def log_weights(self, sample: Sample, pool: int) -> tuple[LogWeight, ...]:
        return ()

    def log_evidence(self, sample: Sample) -> float | None:
        """The constant that `scatter` leaves out of the likelihood, if it is one."""
        return None

    def far_mode(self, sample: Sample, guess: Guess) -> Array | None:
        """Where the means lie, if the posterior has a mode that `scatter` knows nothing of."""
        return None

    def as_rows(self, sample: Sample) -> tuple[Array, float]:
        """A conjugate prior as rows added to each class: where they lie, and how many they are."""
        return sample.means, 0

    def draw(
        self, rng: np.random.Generator, k: int, n: float, average: Array, given: Matrices
    ) -> Array:
        """Posterior draws of class k's mean, from n rows' average, for each given precision."""
        raise NotImplementedError

    @abstractmethod
    def add_mean(self, sample: Sample, factor: Any, guess: Array) -> Any:
        """The means in the current PyMC model, given the precision's Cholesky ``factor``."""


@dataclass(frozen=True, eq=False)
class KnownMean(MeanPrior):
    """Fixed means; ``loc`` is None where the data give no sample mean to set against them."""

    loc: Array | None
    free = False

    def log_evidence(self, sample: Sample) -> float:
        return 0.0

    def scatter(self, sample: Sample) -> Scatter:
        return sample.scatter

    def add_mean(self, sample: Sample, factor: Any, guess: Array) -> Any:
        return None if self.loc is None else sample.layout.by_class(self.loc)
