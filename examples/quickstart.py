"""The covariance of 13 measurements on one cultivar of wine: a summary and an overlay."""

from sklearn.datasets import load_wine

import bayescov as bc
from bayescov import functionals as F

wines, cultivar = load_wine(return_X_y=True, as_frame=True)
table = wines[cultivar == 1]

model = bc.covariance_model(table)
idata = bc.sample(model, random_seed=1)
wanted = [F.log_det(), F.eigenvalue(1), F.partial_correlation("alcohol", "proline")]
print(bc.summary(idata, wanted, ci_prob=0.95), flush=True)

bc.plot_bvm(idata, wanted, ci_prob=0.95).savefig("overlay.png")
print("Saved overlay.png")
