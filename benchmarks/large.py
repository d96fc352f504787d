"""More rows than memory, and thousands of columns.

Usage: python benchmarks/large.py [SECTION ...]
"""

import sys
import tempfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from timing import ar_rows, in_new_process, run_sections, timed

import bayescov as bc
from bayescov import functionals as F


def tall():
    for n, p in ((100_000, 100), (1_000_000, 100), (1_000_000, 10)):
        X = np.random.default_rng(0).standard_normal((n, p))
        ours, peer = timed(lambda: bc.Moments.from_data(X))[0], timed(lambda: np.cov(X.T))[0]
        moments = bc.Moments.from_data(X)
        rest, _ = timed(lambda: fit(moments, p))
        print(
            f"n = {n:,}, p = {p}: Moments {ours:.3f} s against np.cov's {peer:.3f}: "
            f"{peer / ours:.1f} times; model, sample and summary {rest:.3f} s"
        )


def parquet():
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        for part in range(100):
            columns = {f"x{j}": rng.standard_normal(200_000) for j in range(50)}
            pq.write_table(pa.table(columns), f"{folder}/{part}.parquet", use_dictionary=False)
        in_new_process(f"""
import time, timing, dask.dataframe as dd, bayescov as bc
start = time.perf_counter()
moments = bc.Moments.from_data(dd.read_parquet({folder!r}))
print(f"{{moments}}: {{time.perf_counter() - start:.0f}} s")
print(f"Peak memory {{timing.peak_bytes() / 1e9:.2f}} GB")
""")


def fit(data, p):
    wanted = [F.covariance(0, 1), F.precision(0, 0), F.partial_correlation(0, 1), F.log_det()]
    wanted.append(F.quadratic_form(np.ones(p)))
    trace = bc.sample(
        bc.covariance_model(data, bc.Jeffreys()),
        functionals=wanted,
        random_seed=1,
        progressbar=False,
    )
    return bc.summary(trace, wanted)


def wide():
    for p in (200, 2000):
        X = ar_rows(10_000, p)
        ours, peer = timed(lambda: fit(X, p))[0], timed(lambda: np.linalg.inv(X.T @ X))[0]
        print(
            f"p = {p}: {ours:.2f} s, {ours / peer:.1f} times X'X and one inverse ({peer:.2f} s)",
            flush=True,
        )
    in_new_process("""
import large, timing
large.fit(large.np.random.default_rng(0).standard_normal((10_000, 2000)), 2000)
print(f"Peak memory, with the table and the imports: {timing.peak_bytes() / 1e9:.2f} GB")
""")


if __name__ == "__main__":
    run_sections([tall, parquet, wide], sys.argv[1:])
