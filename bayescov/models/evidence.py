"""The marginal likelihood, where it has a closed form."""

import numpy as np
import pymc as pm

from bayescov.models.model import original_problem


def log_evidence(model: pm.Model) -> float:
    """The log density of the rows, with all parameters integrated out.

    It exists in closed form under `Wishart`, `NormalWishart` and a decomposable `GWishart`, with
    known or conjugate means. Use it to choose a bandwidth, or between graphs or LDA and QDA.
    """
    instead = "Compare the models with az.loo, after pm.compute_log_likelihood."
    if (problem := original_problem(model)) is None:
        raise ValueError(f"The evidence needs a bayescov model as it was built. {instead}")
    if not problem.likelihood.is_plain:
        raise ValueError(
            f"The evidence has no closed form with empty cells, covariates, lags, weights or "
            f"likelihood=. {instead}"
        )
    sample, data = problem.sample, problem.mean.scatter(problem.sample)
    pools = enumerate(zip(data.matrices, data.dof, strict=True))
    terms = [problem.prior.for_pool(pool).log_evidence(*own) for pool, own in pools]
    terms.append(problem.mean.log_evidence(sample))
    if None in terms:
        raise ValueError(
            f"{problem.label} with this prior on the means has no evidence in closed form: that "
            "needs a proper conjugate prior such as prior=NormalWishart(), and any graph must be "
            f"decomposable. {instead}"
        )
    return float(sum(filter(None, terms)) - data.dof.sum() * data.p * np.log(2 * np.pi) / 2)
