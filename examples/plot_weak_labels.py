"""
Weak labels beside a few gold ones
==================================

A simulated labeller gives 1,000 reviews a label that is often wrong. Sixty of them also have a gold
label, from which the model learns how far to trust it.
"""

import matplotlib.pyplot as plt
import numpy as np
from _data import load_reviews

from easyadapt import AutoAdaptClassifier

texts, truth = load_reviews("books", 2000)
X, test = texts[:1000], (texts[1000:], truth[1000:])
y = np.where(np.arange(1000) < 60, truth[:1000], np.nan)
chance = np.random.default_rng(0).random(1000)


def error(y, weak_labels=None):
    model = AutoAdaptClassifier().fit(X, y, sample_domain="target", weak_labels=weak_labels)
    return 100 * (1 - model.score(*test))


accuracies, errors = [50, 70, 90], {"weak labels taken for true": [], "weak_labels=": []}
for accuracy in accuracies:
    weak = np.where(100 * chance < accuracy, truth[:1000], 1 - truth[:1000])
    errors["weak labels taken for true"].append(error(np.where(np.isnan(y), weak, y)))
    errors["weak_labels="].append(error(y, weak))

# %%
# A labeller that guesses is ignored, and a good one is worth hundreds of gold labels.
ax = plt.subplots(figsize=(5, 3.2), layout="constrained")[1]
for name, values in errors.items():
    ax.plot(accuracies, values, "o-", label=name)
ax.axhline(error(y), color="gray", linestyle="--", label="gold labels only")
ax.set(xlabel="accuracy of the labeller (%)", ylabel="error on new reviews (%)", xticks=accuracies)
ax.legend()
plt.show()
