"""
A model for each of many sites
==============================

Forty schools each have too few pupils for a model of their own, yet they differ. With no target,
every domain gets its own weights, held close to the shared ones. This is multi-task learning, or
partial pooling.
"""

import matplotlib.pyplot as plt
import pandas as pd
from _data import load_schools
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import train_test_split

from easyadapt import AutoAdaptRegressor

X, y, school = load_schools(40)
X, X_new, y, y_new, school, school_new = train_test_split(
    X, y, school, test_size=0.5, stratify=school, random_state=0
)

model = AutoAdaptRegressor().fit(X, y, sample_domain=school)
print("Weights for each school:", model.domain_coef_.shape)

# %%
# Pass each new row's school to ``predict``. The baseline is one ridge model for all schools.

errors = pd.DataFrame(
    {
        "adapted": model.predict(X_new, sample_domain=school_new) - y_new,
        "pooled": RidgeCV().fit(X, y).predict(X_new) - y_new,
    }
)
print(errors.abs().mean().round(2).to_string())

by_school = errors.abs().groupby(school_new).mean()
_, ax = plt.subplots(layout="constrained")
ax.scatter(by_school["pooled"], by_school["adapted"])
ax.axline([by_school["pooled"].mean()] * 2, slope=1, color="grey", linewidth=1)
ax.set(xlabel="One pooled model", ylabel="AutoAdaptRegressor")
ax.set_title("Mean absolute error in each school: below the line, adapting helped")
plt.show()
