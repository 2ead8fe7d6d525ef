"""
Sensors that have drifted
=========================

Twelve sensors tell four gases apart. A year later each has another gain and offset, one gas has
become common and one is gone, and nobody has labelled the new readings.
"""

import warnings

import matplotlib.pyplot as plt
import numpy as np
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler, scale

from easyadapt import EnsembleAdaptClassifier, stack_domains

rng = np.random.default_rng(0)
gases, responses = np.array(["ammonia", "acetone", "ethanol", "toluene"]), rng.normal(size=(4, 12))


def read(proportions, gain=1.0, offset=0.0):
    codes = rng.choice(4, 400, p=proportions)
    return gain * (1.2 * responses[codes] + rng.normal(size=(400, 12))) + offset, gases[codes]


drift = {"gain": rng.uniform(0.6, 1.6, 12), "offset": rng.normal(0, 3, 12)}
X_old, y_old = read([0.25] * 4)
(X_unlabeled, _), (X_new, y_new) = (read([0.65, 0.2, 0.15, 0], **drift) for _ in range(2))

X, y, sample_domain = stack_domains(source=(X_old, y_old), unlabeled=X_unlabeled)
warnings.filterwarnings("ignore", "The unlabelled rows seem")  # decisions_ says so too
model = EnsembleAdaptClassifier().fit(X, y, sample_domain=sample_domain)
print(*model.decisions_, sep="\n")

# %%
# The old model fails on the new readings. Standardising each year by itself undoes the drift,
# but takes the change in the gases' proportions for drift too.

old_model = LogisticRegression().fit(scale(X_old), y_old)
predictions = {
    "The old model": old_model.predict(StandardScaler().fit(X_old).transform(X_new)),
    "Each year standardised": old_model.predict(StandardScaler().fit(X_unlabeled).transform(X_new)),
    "EnsembleAdaptClassifier": model.predict(X_new),
}
points = PCA(2).fit_transform(scale(X_new))
figure, axes = plt.subplots(1, 3, figsize=(10, 3.8), layout="constrained")
for ax, (name, predicted) in zip(axes, predictions.items(), strict=True):
    for gas in gases:
        ax.scatter(*points[predicted == gas].T, s=12, label=gas)
    ax.set(title=f"{name}\n{np.mean(predicted != y_new):.0%} wrong", xticks=[], yticks=[])
figure.legend(
    *ax.get_legend_handles_labels(), loc="outside lower center", ncols=4, title="Predicted gas"
)
plt.show()
