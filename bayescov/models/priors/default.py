"""The prior of a model that names none."""

from bayescov.data.sample import Sample
from bayescov.models.priors.base import Prior
from bayescov.models.priors.jeffreys import Jeffreys
from bayescov.models.priors.matched_wishart import MatchedWishart
from bayescov.models.priors.normal_wishart import NormalWishart
from bayescov.models.priors.shrinkage import Shrinkage, describe_dependent_rows
from bayescov.models.priors.wishart import Wishart
from bayescov.tables.input_warnings import warn

LEAST_DOF = 5  # with fewer, a variance has no finite posterior sd unless the prior is strong
MOST_COLUMNS = 300  # a step of Shrinkage costs p³, and a default fit of this width half a minute


def default_prior(sample: Sample, mean_is_given: bool) -> Prior:
    """`Shrinkage`, unless a faster prior gives the same answer, or it cannot be learned or run."""
    data = sample.scatter
    if data.dof.min() < LEAST_DOF:
        return NormalWishart() if sample.layout.classes and not mean_is_given else Wishart()
    # Jeffreys' prior inflates a variance by p/n, here at most a quarter of its standard error.
    regular = sample.missingness.has_estimate if sample.missingness else not data.singular.any()
    if 8 * data.p**2 <= sample.complete_dof.min() and regular and not sample.layout.is_latent:
        return Jeffreys()
    if data.p > MOST_COLUMNS:
        return MatchedWishart()
    if sample.has_dependent_rows:
        warn(
            f"{describe_dependent_rows(sample)} Until then, the prior is one that suits only "
            "variances and correlations."
        )
        return MatchedWishart()
    return Shrinkage()
