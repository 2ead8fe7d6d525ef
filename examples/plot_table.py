"""
Covariate shift and conformal intervals on a table
==================================================

You have tasting scores for 1,500 white wines and only 100 red ones, and need them for more reds.
"""

import matplotlib.pyplot as plt
import pandas as pd
from _data import load_wines
from sklearn.ensemble import HistGradientBoostingRegressor

from easyadapt import EnsembleAdaptRegressor
from easyadapt.model_selection import ColumnShiftDisplay, column_shifts

wines = load_wines()
white, red = wines[wines["colour"] == "white"], wines[wines["colour"] == "red"]
X, X_new = pd.concat([white[:1500], red[:100]]), red[100:].copy()
y, y_new = X.pop("quality"), X_new.pop("quality")

# %%
# How do red wines differ?
# ------------------------
# The longer its bar, the further a column has shifted. This needs no labels and no model.

ColumnShiftDisplay(column_shifts(X, domain_column="colour", target_domain="red")).plot()
plt.show()

# %%
# Fit, and compare with pooling
# -----------------------------

model = EnsembleAdaptRegressor(domain_column="colour", target_domain="red").fit(X, y)
print(*model.decisions_, sep="\n")

categories = {"colour": pd.CategoricalDtype(["white", "red"])}
pooled = HistGradientBoostingRegressor(early_stopping=True, random_state=0)
pooled.fit(X.astype(categories), y)
print(f"\nR2 on {len(y_new):,} new red wines: {model.score(X_new, y_new):.3f}")
print(f"Pooled gradient boosting: {pooled.score(X_new.astype(categories), y_new):.3f}")

# %%
# How far off may a prediction be?
# --------------------------------
# A 90% conformal prediction interval should hold about nine new outcomes in ten.

low, high = model.predict_interval(X_new, coverage=0.9).T
print(f"The 90% intervals hold {y_new.between(low, high).mean():.0%} of the true scores.")
print(f"They are {(high - low).mean():.1f} points wide on average.")
