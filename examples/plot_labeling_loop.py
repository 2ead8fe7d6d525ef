"""
Active learning, then a review threshold
========================================

You have labelled reviews of DVDs, and need to sort reviews of kitchen goods. Active learning
picks the rows to label. Selective classification then finds the predictions that are safe to act
on without a person.
"""

# %%
# The data
# --------
# The target's labels stay hidden until we pay for them. The first 200 are drawn at random,
# because only such rows can say how good a model is.

import matplotlib.pyplot as plt
import numpy as np
from _data import load_reviews

from easyadapt import AutoAdaptClassifier, stack_domains
from easyadapt.labeling import ReviewThresholdDisplay, review_threshold, suggest_labels

texts, labels = load_reviews("kitchen", 2000)
X_new, y_new = texts[1000:], labels[1000:]
X, truth, sample_domain = stack_domains(
    source=load_reviews("dvd", 500), target=(texts[:1000], labels[:1000])
)
y = np.where(np.arange(len(X)) < 500 + 200, truth, np.nan)

# %%
# Fit, ask, label, refit
# ----------------------
# Rows that a model asked for are harder than most. ``chosen`` keeps them out of every estimate.

chosen = np.zeros(len(X), dtype=bool)
model = AutoAdaptClassifier().fit(X, y, sample_domain=sample_domain)
print(f"200 random labels: {model.score(X_new, y_new):.1%} right on new reviews")

for _ in range(2):
    asked = suggest_labels(model, X, 50, labeled=~np.isnan(y))
    y[asked], chosen[asked] = truth[asked], True  # here a person would read X[i] for i in asked
    model.fit(X, y, sample_domain=sample_domain, chosen=chosen)
    print(f"and {chosen.sum()} suggested: {model.score(X_new, y_new):.1%}")

# %%
# Decide what to automate
# -----------------------

review = review_threshold(model, X, y, sample_domain, accuracy=0.9, chosen=chosen)
print(f"\n{review}\n")
ReviewThresholdDisplay(review).plot()
plt.show()

# %%
# Did the guarantee hold? Here the new reviews have labels, so we can look.

automatic = ~review.needs_review(model.predict_proba(X_new))
is_right = model.predict(X_new) == y_new
print(
    f"Acted on {automatic.sum()} of {len(y_new)} new reviews, {is_right[automatic].sum()} rightly."
)
