"""What a prior on the precision matrix must provide, and what it may."""

from abc import ABC, abstractmethod
from numbers import Real
from typing import Any, Self

import numpy as np

from bayescov.data.sample import Sample
from bayescov.data.scatter import Scatter
from bayescov.models.means.base import MeanPrior
from bayescov.models.means.conjugate import ConjugateMean
from bayescov.numerics import Array
from bayescov.numerics.linalg import invert
from bayescov.numerics.matrices import Matrices
from bayescov.numerics.samplers import Target

WEAK_COUNT = 0.01  # the default prior on a mean is worth this many rows


class Prior(ABC):
    """A prior on the precision matrix. A subclass needs only ``add_precision``."""

    @abstractmethod
    def add_precision(self, data: Scatter) -> Any:
        """Add the variable ``"precision"``, with ``dims=data.dims``, to the current PyMC model."""

    def check(self, sample: Sample) -> None:  # noqa: B027  (optional)
        """Refuse rows under which this prior's posterior would mislead."""

    def resolve(self, data: Scatter) -> Self:
        """This prior with every hyperparameter set, checked and aligned with the columns."""
        return self

    def for_pool(self, pool: int) -> Prior:
        """The resolved prior of one precision matrix, where a model has several."""
        return self

    def posterior(self, scatter: Matrices, dof: float) -> Target | None:
        """This prior times det(Ω)^(dof/2) exp(-tr(ΩS)/2), if NUTS is not needed for it.

        The scatter S is ``scatter.covariance``.
        """
        return None

    def log_evidence(self, scatter: Array, dof: float) -> float | None:
        """The log of that product's integral, if it has a closed form."""
        return None

    def guess(self, data: Scatter) -> Array:
        """A typical posterior precision for each pool, where NUTS starts and takes its scales."""
        return (data.dof[:, None, None] + 1) * invert(data.matrices + np.diag(data.variances))

    def mean_prior(self, sample: Sample, given: MeanPrior | None) -> MeanPrior:
        """The prior on the means, given the user's choice."""
        return given or ConjugateMean(sample.means, WEAK_COUNT)

    def hyperparameters(self) -> dict[str, Any]:
        """What a trace stores, and `describe` prints, of this resolved prior."""
        return {key: value for key, value in vars(self).items() if value is not None}

    def record_fields(self) -> dict[str, Any]:
        """Fields of the trace's ``Record`` that this resolved prior sets."""
        return {}

    def __repr__(self) -> str:
        given = Prior.hyperparameters(self)
        shown = (
            f"{key}={value!r}" if isinstance(value, Real | str) else f"{key}=…"
            for key, value in given.items()
        )
        return f"{type(self).__name__}({', '.join(shown)})"
