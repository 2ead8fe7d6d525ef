"""Regression for a new site with 40 outcomes, helped by 30 other sites. The data is generated."""

from sklearn.linear_model import Ridge

from easyadapt import CoRegularizedRegressor
from easyadapt.datasets import make_shifted_domains
from easyadapt.model_selection import compare_methods

X, y, site, X_new, y_new = make_shifted_domains(
    task="regression",
    n_sources=30,
    n_source=60,
    n_target=40,
    n_unlabeled=0,
    n_test=1000,
    n_features=20,
    noise=0.7,
    random_state=0,
)
print("Generated data: 30 sites with 60 rows each, and a new site with 40.\n")

# A small domain_scale holds each site close to the shared weights.
model = CoRegularizedRegressor(alpha=10, domain_scale=0.5)
# R² is erratic on folds of eight rows, so compare absolute errors.
print(compare_methods(model, X, y, site, scoring="neg_mean_absolute_error"))

model.fit(X, y, sample_domain=site)
print(f"\nOne model for each site: domain_coef_ has shape {model.domain_coef_.shape}.")
print("R² on 1,000 further rows of the new site:")
print(f"  EA      {model.score(X_new, y_new):.3f}")
print(f"  pooled  {Ridge(alpha=10).fit(X, y).score(X_new, y_new):.3f}")
