"""The data convention: who is source, target and unlabelled, and what all estimators share."""

# ruff: noqa: F401

from easyadapt._core import meta
from easyadapt._core._base import DomainEstimator, DomainReader
from easyadapt._core._checks import (
    as_floats,
    check_flag,
    check_length,
    check_n_jobs,
    check_number,
    check_numeric,
    check_option,
    check_sample_weight,
    list_values,
    make_rng,
    refuse,
    warn_of_unseen,
    without_refusals,
)
from easyadapt._core._containers import (
    as_array,
    as_rows,
    category_columns,
    column_names,
    count_rows,
    declared_categories,
    frame_library,
    is_frame,
    is_missing,
    split_column,
    stack_rows,
    take_rows,
    without_saved_index,
)
from easyadapt._core._dates import LAST_YEAR, THREE_NUMBERS, is_numeral_of_a_date, parse_date
from easyadapt._core._domains import (
    SOURCE,
    TARGET,
    Domain,
    as_domain,
    check_no_domain_column,
    encode_domains,
    factorize_domains,
    find_domains,
    read_domain_scales,
    read_groups,
    read_mask,
    read_times,
    split_domain_column,
)
from easyadapt._core._labels import (
    as_label_column,
    check_classes,
    check_comparable,
    choose_positive,
    find_class,
    find_labeled,
    read_classes,
    read_labels,
    read_target_classes,
)
from easyadapt._core._linear_model import (
    LinearModel,
    ScoringModel,
    find_head,
    pick_classes,
    positive_classes,
    read_weights,
    score_rows,
)
from easyadapt._core._memory import (
    MAX_ARRAY_BYTES,
    check_array_size,
    check_memory,
    check_model_size,
    memory_left,
)
from easyadapt._core._names import (
    find_columns,
    fold_text,
    is_error_mark,
    is_missing_word,
    is_short_code,
    read_records,
    same_names,
    verbatim,
)
from easyadapt._core._objective import (
    Layout,
    check_shared_parameters,
    check_some_weight,
    class_totals,
    labeled_map,
    lay_out,
    mean_outcome,
    unlabeled_map,
    weigh_classes,
    weigh_rows,
)
from easyadapt._core._preprocessing import (
    apply_preprocessor,
    fit_on_partly_labeled,
    fit_preprocessor,
    input_for,
    transform_rows,
)
from easyadapt._core._report import Report, choose_decimals
from easyadapt._core._rows import Rows, read_batch, read_rows, read_stacked
from easyadapt._core._shares import match_class_shares, most_confident
from easyadapt._core._stacking import stack_domains
from easyadapt._core._weak_labels import read_weak_labels
