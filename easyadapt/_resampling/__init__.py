"""Which rows belong together, every fold, out-of-fold scores, calibration and intervals."""

# ruff: noqa: F401

from easyadapt._resampling._calibration import (
    Calibration,
    as_outputs,
    calibrate,
    log_loss,
    per_class,
)
from easyadapt._resampling._copies import Table, find_copies, find_equal_rows, find_identical_rows
from easyadapt._resampling._folds import (
    Fold,
    check_responds,
    deal_folds,
    find_testable,
    fit_clone,
    make_folds,
    may_train,
    predict_out_of_fold,
    read_for,
    respond,
    run_folds,
    target_folds,
    time_blocks,
    with_classes_of,
)
from easyadapt._resampling._intervals import Residuals, natural_limits, wilson_interval
from easyadapt._resampling._related import (
    FEWEST_GROUPS,
    check_enough_groups,
    effective_size,
    find_related,
    relate,
)
