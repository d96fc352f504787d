"""All that is used of PyMC's and PyTensor's private names. A release of either may move them."""

from pymc.distributions.shape_utils import implicit_size_from_params
from pymc.logprob.abstract import ValuedRV
from pymc.pytensorf import normalize_rng_param
from pytensor.graph.traversal import toposort
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.random.utils import normalize_size_param

__all__ = [
    "DimShuffle",
    "ValuedRV",
    "implicit_size_from_params",
    "normalize_rng_param",
    "normalize_size_param",
    "toposort",
]
