"""The one place that looks inside other estimators: what they hold, and what they take."""

# ruff: noqa: F401

from easyadapt._core.meta._abilities import (
    allow_new_categories,
    category_parameter,
    declare_categories,
    declare_input,
    entrances,
    is_imputer,
    may_read_dicts,
    names_column,
    needs_fitting,
    needs_labels,
    reads_columns,
    takes_categories,
    takes_dicts,
    takes_nan,
    takes_sparse,
    takes_text,
    takes_unlabeled,
    takes_weights,
)
from easyadapt._core.meta._calls import call_for_classes, call_model, fit_model
from easyadapt._core.meta._numbered import fit_classifier
from easyadapt._core.meta._parts import (
    CATEGORIES,
    INTERACTIONS,
    PER_COLUMN,
    adapts_source_model,
    check_predictor,
    column_parameters,
    configured,
    convention_for,
    convention_of,
    domains_for,
    final_step,
    find_parameters,
    fitted_steps,
    inverse_l2_penalty,
    is_estimator,
    library_of,
    logistic_regression,
    only_domain,
    parts_of,
    reads_domains,
    searched_values,
    steps_of,
    takes,
    takes_domains,
    task_of,
    tunes_itself,
    unfitted_copy,
)
from easyadapt._core.meta._stand_ins import StandIn
