"""The two halves of Jeffreys' prior. Their one parameter only gives them a shape."""

from typing import Any, NoReturn

import pytensor.tensor as pt
from pymc.distributions import Continuous
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.op import RandomVariable

from bayescov.models.distributions.gaussian import half_log_det


class ImproperRV(RandomVariable):
    dtype = "float64"

    @classmethod
    def rng_fn(cls, *_: Any) -> NoReturn:
        raise ValueError(
            "Jeffreys() is an improper prior: it has infinite mass, so there are no prior draws. "
            "Use prior=Shrinkage() or Wishart() for a prior predictive check."
        )


class JeffreysRV(ImproperRV):
    name = "jeffreys"
    signature = "(p,p)->(p,p)"
    _print_name = ("Jeffreys", r"\operatorname{Jeffreys}")


class FlatMeanRV(ImproperRV):
    name = "flat_mean"
    signature = "(p)->(p)"
    _print_name = ("Flat", r"\operatorname{Flat}")


class Improper(Continuous):
    @classmethod
    def dist(cls, like: Any, **kwargs: Any) -> TensorVariable:
        return super().dist([like], **kwargs)


class JeffreysPrecision(Improper):
    rv_op = JeffreysRV()

    def logp(value, like: Any) -> TensorVariable:
        return -(value.shape[-1] + 1) * half_log_det(pt.linalg.cholesky(value))


class FlatMean(Improper):
    rv_op = FlatMeanRV()

    def logp(value, like: Any) -> TensorVariable:
        return pt.zeros(value.shape[:-1])
