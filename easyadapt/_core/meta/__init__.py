"""The one place that looks inside other estimators: what they hold, and what they take."""

# ruff: noqa: F401

from easyadapt._core.meta._abilities import (
    declare_input,
    entrances,
    is_imputer,
    needs_fitting,
    needs_labels,
    takes_categories,
    takes_nan,
    takes_sparse,
    takes_text,
    takes_unlabeled,
    takes_weights,
)
from easyadapt._core.meta._calls import call_for_classes, call_model, fit_model
from easyadapt._core.meta._logistic import inverse_l2_penalty, logistic_regression
from easyadapt._core.meta._numbered import fit_classifier
from easyadapt._core.meta._parts import (
    check_predictor,
    configured,
    convention_for,
    convention_of,
    domains_for,
    final_step,
    find_settings,
    fitted_steps,
    is_estimator,
    only_domain,
    parts_of,
    reads_domains,
    searched_values,
    steps_of,
    takes,
    takes_domains,
    task_of,
    unfitted_copy,
)
from easyadapt._core.meta._stand_ins import StandIn
from easyadapt._core.meta._tables import (
    allow_new_levels,
    category_setting,
    declare_categories,
    names_column,
    reads_columns,
)
