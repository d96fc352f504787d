import os
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from support import Z_LIMIT, ar

import bayescov as bc
from bayescov import functionals as F

GRID = {"covariance": ar, "p": [2, 4], "n": [30, 60], "draws": 200, "random_seed": 3}
WANTED = [F.log_det(), F.correlation(0, 1)]


def test_the_papers_failure_is_reproduced_and_mended():
    rows = bc.coverage(
        F.log_det(), covariance=ar(10), n=200, prior=bc.Wishart(scale=1e6), mean=0,
        replicates=600, random_seed=0, n_jobs=1,
    ).set_index("interval")  # fmt: skip
    errors = abs(rows["coverage"] - [0.52, 0.86, 0.95]) / rows["coverage_se"]
    assert (errors < Z_LIMIT).all()
    assert rows.loc["normal", "width"] == pytest.approx(2 * 1.959964 * np.sqrt(20 / 200))
    assert rows["agrees"].max() <= 0.05


def test_verdict_agrees_at_large_n():
    wanted = [F.covariance(0, 1), F.precision(0, 0), F.log_det(), F.partial_correlation(1, 2)]
    rows = bc.coverage(
        wanted, covariance=ar(5), n=20_000, replicates=60, draws=4000, random_seed=0, n_jobs=1
    )
    assert rows["agrees"].min() >= 0.95


def test_grids_give_a_tidy_table_on_any_number_of_processes():
    serial, parallel = (bc.coverage(WANTED, replicates=30, n_jobs=k, **GRID) for k in (1, 2))
    pd.testing.assert_frame_equal(serial, parallel, check_exact=True)
    assert len(serial) == len(serial.groupby(["p", "n", "functional", "interval"])) == 24


def test_names_and_classes_come_from_the_truth():
    named = pd.DataFrame(ar(2), index=["x", "y"], columns=["x", "y"])
    rows = bc.coverage(
        [F.correlation("x", "y"), F.discriminant({"y": 0, "x": 1}, ("ill", "well"))],
        covariance={"well": named, "ill": named}, means={"ill": [1, 0], "well": [0, 0]},
        n=40, replicates=3, n_jobs=1,
    )  # fmt: skip
    truths = rows.groupby("functional")["truth"].first()
    assert truths["discriminant(ill, well)"] == pytest.approx(4 / 3)
    assert truths["correlation(x, y)[ill]"] == pytest.approx(0.5)


@pytest.mark.slow
def test_priors_that_need_nuts_can_be_studied():
    prior = bc.LKJ(eta=200)  # too strong for a Wishart proposal
    rows = bc.coverage(
        F.log_det(), covariance=np.eye(2), n=400, prior=prior, replicates=2, random_seed=0
    )
    assert rows["width"].iloc[0] == pytest.approx(rows["width"].iloc[1], rel=0.2)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_a_cluster_gives_the_same_result_though_a_worker_is_killed():
    from dask.distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with (
        LocalCluster(**options) as cluster,
        Client(cluster) as client,
        ThreadPoolExecutor(1) as pool,
    ):
        victim = next(iter(client.run(os.getpid).values()))
        study = pool.submit(bc.coverage, WANTED, replicates=400, client=client, **GRID)
        while not (study.done() or any(client.has_what().values())):
            pass
        assert not study.done()
        os.kill(victim, signal.SIGKILL)
        remote = study.result(timeout=300)
    pd.testing.assert_frame_equal(
        remote, bc.coverage(WANTED, replicates=400, **GRID), check_exact=True
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "n must be"),
        ({"p": 3}, "function of p"),
        ({"covariance": -ar(3)}, "positive definite"),
        ({"tail_dof": 2}, "tail_dof"),
        ({"covariance": [ar(3), ar(3)]}, "means="),
    ],
)
def test_bad_studies_are_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        bc.coverage(F.log_det(), **{"covariance": ar(3), "n": 20} | options)
