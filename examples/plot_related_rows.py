"""
Conformal intervals for new patients
====================================

Generated patients with seven visits each. A model that has seen a patient's other visits predicts a
held-out one too well, so its prediction intervals are too narrow for new patients. ``groups=``
stops that data leakage.
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from easyadapt import EnsembleAdaptRegressor

rng, patient = np.random.default_rng(0), np.repeat(np.arange(500), 7)
X = pd.DataFrame(rng.normal(size=(500, 3))[patient], columns=["age", "weight", "height"])
X[["dose", "pulse"]] = rng.normal(size=(len(X), 2))
y = X["age"] + X["dose"] + rng.normal(size=500)[patient] + 0.3 * rng.normal(size=len(X))
seen, new = patient < 120, patient >= 120
site = np.where(patient[seen] < 60, "source", "target")

# %%
# Each point is the fraction of the new patients' visits that fall within their intervals.
asked = np.array([0.5, 0.7, 0.8, 0.9, 0.95])
ax = plt.subplots(figsize=(5, 4.5), layout="constrained")[1]
ax.plot([40, 100], [40, 100], color="black", linestyle="--", linewidth=1, label="as asked for")
for name, groups in ("with groups", patient[seen]), ("without", None):
    model = EnsembleAdaptRegressor().fit(X[seen], y[seen], sample_domain=site, groups=groups)
    ends = [model.predict_interval(X[new], coverage).T for coverage in asked]
    covered = [np.mean((low <= y[new]) & (y[new] <= high)) for low, high in ends]
    ax.plot(100 * asked, 100 * np.array(covered), "o-", label=name)
ax.set(xlabel="coverage asked for (%)", ylabel="coverage on new patients (%)")
ax.legend()
plt.show()
