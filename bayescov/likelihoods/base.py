"""What a likelihood must provide."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from bayescov.data.design import Design
from bayescov.data.fit import Fit
from bayescov.data.layout import Layout
from bayescov.data.parameters import Parameters
from bayescov.data.rows import Rows
from bayescov.data.sample import Sample
from bayescov.numerics import Array
from bayescov.numerics.graph import Graph
from bayescov.numerics.kernels import LatentKernel
from bayescov.numerics.samplers import State

# Draws whatever is latent, given one pool's coefficients and precision, and returns the Gram
# matrix of its stacked table. Without a generator, it returns that matrix's expectation.
type Completion = Callable[[np.random.Generator | None, Array, Array], Array]
# Makes one pool's next draws of coefficients and precision, given their number and the thinning.
type Chain = Callable[[np.random.Generator, int, int], tuple[Array, State]]
# The log ratio of the priors, with its Jacobian, if the precision is multiplied by exp(argument).
type ScalingRatio = Callable[[float], float]


class Latent(ABC):
    """What one chain keeps of the latent variables."""

    @property
    def records(self) -> Array:
        """A copy of what is kept of the last draw."""
        return np.empty(0)

    def extras(self, records: Array) -> dict[str, Array]:
        """The likelihood's parameters, by their paths in the trace, from (draws, ...) records."""
        return {}

    def kernel(self) -> LatentKernel:
        """The same steps for the compiled cycle, if the likelihood `has_kernel`."""
        raise NotImplementedError

    @abstractmethod
    def draw(
        self,
        rng: np.random.Generator,
        coefficients: Array,
        precisions: Array,
        ratios: Sequence[ScalingRatio | None],
    ) -> tuple[Array, Array]:
        """Each pool's completed Gram matrix, and the log of a factor by which Ω was first moved."""


@dataclass(frozen=True)
class LatentCells(Latent):
    completions: Sequence[Completion]

    def draw(
        self, rng: np.random.Generator, coefficients: Array, precisions: Array, ratios: object
    ) -> tuple[Array, Array]:
        pools = zip(self.completions, coefficients, precisions, strict=True)
        return np.array([complete(rng, *given) for complete, *given in pools]), np.zeros(
            len(precisions)
        )


@dataclass(frozen=True, eq=False)
class Likelihood(ABC):
    """A model's data, and how they were observed. ``centres`` are as in `Design`."""

    layout: Layout
    rows: Rows | None
    known_mean: Array | None = None
    centres: Array | None = None

    @cached_property
    def design(self) -> Design:
        assert self.rows is not None
        return Design(self.layout, self.rows, self.known_mean, self.centres)

    @property
    def is_plain(self) -> bool:
        """Whether each class's mean and scatter say all that the data do."""
        return self.rows is None or self.rows.is_plain

    @property
    def gaussian(self) -> Likelihood:
        """The same data, taken as Gaussian."""
        return self

    @property
    def estimable(self) -> Likelihood:
        """This likelihood, or if it has no estimate, one that still answers something."""
        return self

    @property
    def record_fields(self) -> dict[str, Any]:
        return {}

    @cached_property
    def coords(self) -> dict[str, list[Any]]:
        return self.layout.coords

    @property
    def shared_dims(self) -> dict[str, tuple[str, ...]]:
        """The dimensions of any `Latent.extras` that all pools share."""
        return {}

    @property
    def has_means(self) -> bool:
        return True

    @property
    def origins(self) -> Array:
        """The (classes, p) points from which a `Completion` measures the rows."""
        return self.design.origins

    @property
    def variances(self) -> Array:
        """A scale for each column."""
        return self.sample.variances

    def with_mean(self, known_mean: Array) -> Likelihood:
        return replace(self, known_mean=known_mean)

    @property
    @abstractmethod
    def sample(self) -> Sample:
        """The statistics that priors adapt to, and that chains start from."""

    @abstractmethod
    def fit(self, graph: Graph | None = None) -> Fit:
        """The maximum likelihood estimate. If there is none, its matrices have rank zero."""

    def refit(self, rows: Rows, graph: Graph | None) -> Fit:
        """The same for rows from `simulate`, if `refit_work` is finite."""
        raise NotImplementedError

    def completion(self, pool: int) -> Completion:
        raise NotImplementedError

    def latent(self) -> Latent:
        return LatentCells([*map(self.completion, range(len(self.layout.pools)))])

    def pattern(self, pool: int) -> Any:
        """The `Pattern` of a pool's empty cells, if the table has any."""
        return None

    def row_weights(self, fit: Fit, rows: Rows, pool: int) -> Array | None:
        """What the estimate multiplies each row's outer product by, for the rows of one pool."""
        return None

    def white_noise(self, rng: np.random.Generator, pool: int, shape: tuple[int, ...]) -> Array:
        """Simulated rows with mean zero and an identity covariance."""
        return rng.standard_normal(shape)

    @property
    def has_kernel(self) -> bool:
        return False

    @property
    def has_conjugate_chain(self) -> bool:
        return False

    def conjugate_chain(
        self, pool: int, prior_gram: Array, extra_dof: float, coefficients: Array, precision: Array
    ) -> Chain:
        """A cycle of its own, for a conjugate prior. See `Augmentation` for the prior."""
        raise NotImplementedError

    def turn_work(self, conjugate: bool) -> tuple[float, int]:
        """The multiplications and the random numbers that completing the rows once takes."""
        return 0, 0

    def shrunk(self, strength: float) -> Sample:
        """The estimate once ``strength`` rows of uncorrelated columns are added."""
        return self.sample

    @property
    def refit_work(self) -> float:
        """About how many multiplications `refit` takes."""
        return np.inf

    def simulate(self, truth: Parameters, errors: Array) -> list[Rows]:
        """Tables with these rows' design, weights and empty cells, from (tables, n, p) errors."""
        rows = self.design.rows
        tables = rows.simulate(truth, errors)
        tables[:, np.isnan(rows.values)] = np.nan
        return [replace(rows, values=values) for values in tables]
