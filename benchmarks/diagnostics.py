"""The cost of summaries and coverage studies.

Usage: python benchmarks/diagnostics.py [SECTION ...]
"""

import sys

import arviz as az
from timing import ar, ar_rows, run_sections, timed

import bayescov as bc
from bayescov import functionals as F

FIVE = [
    F.covariance(0, 1),
    F.partial_correlation(0, 1),
    F.log_det(),
    F.eigenvalue(1),
    F.r_squared(0),
]


def summaries():
    trace = bc.sample(bc.covariance_model(ar_rows(1000, 50), bc.Jeffreys()), random_seed=1)
    derive, summary = (timed(lambda: call(trace, FIVE))[0] for call in (bc.derive, bc.summary))
    print(f"Five functionals at p = 50: derive {derive:.2f} s, summary {summary:.2f} s")
    pairs = bc.derive(trace, F.partial_correlation())
    ours, _ = timed(lambda: bc.summary(trace, F.partial_correlation()))
    peer, _ = timed(lambda: az.summary(pairs), 1, warm_up=False)
    print(f"All 1,225 pairs: {ours:.2f} s against ArviZ's {peer:.2f}: {peer / ours:.1f} times")


def studies():
    """Both sides take 1,000 draws for each table."""
    for p, wanted in ((10, FIVE[:3]), (50, FIVE[:3]), (10, FIVE)):

        def loop():
            for seed in range(30):
                model = bc.covariance_model(ar_rows(200, p, seed), bc.Wishart())
                bc.summary(bc.sample(model, 1000, 1, seed), wanted, truth=ar(p))

        def study():
            bc.coverage(
                wanted,
                covariance=ar(p),
                n=200,
                prior=bc.Wishart(),
                replicates=500,
                progressbar=False,
            )

        ours, peer = timed(study, 2)[0] / 500, timed(loop, 2)[0] / 30
        print(
            f"p = {p}, {len(wanted)} functionals: {1e3 * ours:.1f} ms a replicate "
            f"against {1e3 * peer:.0f} in a loop: {peer / ours:.1f} times"
        )


if __name__ == "__main__":
    run_sections([summaries, studies], sys.argv[1:])
