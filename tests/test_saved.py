"""Traces saved by earlier releases must open with the same summary.

Never regenerate a file in ``saved/``. A new format version or kind adds files, with this command:

    python tests/test_saved.py
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytensor.tensor as pt
import pytest
import xarray as xr
from support import ENDS, class_table, draw, fit, plain_nuts, table

import bayescov as bc
from bayescov import functionals as F
from bayescov.traces.migrations import FORMAT_VERSION

FOLDER = Path(__file__).parent / "saved"
WANTED = [F.log_det(), F.covariance("a", "c"), F.partial_correlation("a", "b")]
WITH_ARGUMENTS = [F.quadratic_form([0.1, -2, 0]), F.discriminant([1, 0.3, -1]), F.custom(pt.trace)]
SMALL = {"draws": 60, "chains": 2}
OF_THE_MEAN = [F.coefficients(), F.mean_difference("u", "v"), F.regression("a", on="b")]
DESIGN = {"covariates": ["p", "q"] * 50, "lags": 1, "weights": np.linspace(1, 2, 100)}

KINDS = {
    "rows": lambda: fit(table(), **SMALL),
    "moments": lambda: fit(bc.Moments.from_data(table()), bc.TruncatedGaussian(9), 0, **SMALL),
    "covariance": lambda: fit(bc.Moments.from_covariance(table().cov(), 60), **SMALL),
    "functionals": lambda: fit(table(p=6), functionals=WANTED, **SMALL),
    "graph": lambda: fit(table(), bc.GWishart(1), **SMALL),
    "incomplete": lambda: fit(table().mask(np.eye(60, 3, dtype=bool)), **SMALL),
    "lda": lambda: bc.sample(bc.lda_model(*class_table()), random_seed=1, **SMALL),
    "qda": lambda: bc.sample(bc.qda_model(*class_table()), random_seed=1, **SMALL),
    "arguments": lambda: bc.derive(KINDS["lda"](), WITH_ARGUMENTS),
    "shrinkage": lambda: bc.sample(bc.qda_model(*class_table(), bc.Shrinkage()), **SMALL),
    "design": lambda: draw(bc.qda_model(*class_table(), **DESIGN), **SMALL),
    "coefficients": lambda: bc.derive(KINDS["design"](), OF_THE_MEAN),
    "student": lambda: draw(bc.qda_model(*class_table(), likelihood=bc.StudentT()), **SMALL),
    "copula": lambda: draw(bc.covariance_model(table().round(), likelihood=bc.Copula()), **SMALL),
    "pymc": lambda: plain_nuts(bc.covariance_model(table()), 60),
    "wrapped": lambda: bc.from_draws(table(), KINDS["rows"]()["posterior"]["precision"]),
}


def summarise(trace, kind):
    others = {"arguments": WITH_ARGUMENTS, "coefficients": OF_THE_MEAN, "copula": WANTED[2:]}
    wanted = others.get(kind, WANTED)
    return bc.summary(trace, wanted, ci_prob=0.95)


def test_the_current_format_has_a_file_of_each_kind():
    assert {path.stem for path in FOLDER.glob(f"v{FORMAT_VERSION}/*.nc")} == set(KINDS)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*/*.nc")), ids=lambda path: path.stem)
def test_a_saved_trace_opens_with_the_same_summary(path):
    expected = pd.read_csv(path.with_suffix(".csv"), index_col=0)
    found = pd.DataFrame(summarise(xr.load_datatree(path), path.stem))
    # R-hat ranks two values that are equally far from the median, so rounding can move it.
    np.testing.assert_allclose(found["r_hat"], expected.pop("r_hat"), atol=0.005)
    if path == FOLDER / "v1/incomplete.nc":  # whose intervals did not allow for the lost rows' bias
        ends = [expected.pop(end) for end in ENDS]
        assert (abs(found[ENDS].to_numpy().T - ends) < 0.01 * np.ptp(ends, axis=0)).all()
    pd.testing.assert_frame_equal(found[expected.columns], expected, rtol=1e-5)


def test_a_later_format_gets_a_clear_message():
    trace = xr.load_datatree(FOLDER / "v1/rows.nc")
    record = json.loads(trace["constant_data"]["bayescov"].item()) | {"format": 999}
    trace["constant_data"] = trace["constant_data"].dataset.assign_coords(
        bayescov=[json.dumps(record)]
    )
    with pytest.raises(ValueError, match="later bayescov"):
        bc.summary(trace, WANTED)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    (folder := FOLDER / f"v{FORMAT_VERSION}").mkdir(exist_ok=True)
    for kind in set(KINDS) - {path.stem for path in folder.glob("*.nc")}:
        (trace := KINDS[kind]()).to_netcdf(folder / f"{kind}.nc")
        summarise(trace, kind).drop(columns="reason").to_csv(folder / f"{kind}.csv")
